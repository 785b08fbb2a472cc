//! Writing the corrected views to files.
//!
//! The corrections give a few rows of all views at a time, and files take whole views. So all rows go through a scratch file.

use std::ops::Range;

use kalpha_io::{Contents, Destination, Dtype};
use rayon::prelude::*;
use serde_json::json;

use super::memory::for_each_corrected_slab;
use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::files::provenance;
use crate::ops::cut;
use crate::recon::Report;
use crate::recon::read::Scratch;
use crate::recon::run::Job;
use crate::recon::setup::Setup;
use crate::stream::{Watcher, tell};
use crate::units::degrees;
use crate::{BeamOptions, Layout, Progress, Result};

/// What the files of the corrected views say of them. The job's own geometry is flat, so the true one is that of `asked`.
fn contents(job: &Job, asked: &Setup) -> Contents {
    let setup = &job.setup;
    let raw_rows = setup.binning.raw_rows(&setup.slices);
    let has_angles = asked.scan.vectors.is_empty();
    let raw_beam = asked.options.beam;
    let mut beam = BeamOptions::default().beam(raw_beam.shape());
    if has_angles {
        beam = raw_beam.binned(setup.binning.side, setup.scan.stated_pixel_size());
        let raw_row = setup.axis.central_row(&setup.scan, &raw_beam) - raw_rows.start as f64;
        beam.center_row = raw_beam.is_volumetric().then(|| setup.binning.place(raw_row));
    }
    let mut settings = json!({
        "command": "correct",
        "scan": setup.scan.provenance,
        "rows": [raw_rows.start, raw_rows.end],
        "bin": setup.binning.side,
        "degrees": has_angles.then(|| Vec::from_iter(setup.scan.angles().iter().map(|&angle| degrees(angle)))),
        "beam": beam.record(),
    });
    for (key, value) in setup.corrections.records_of_views() {
        settings[key] = value;
    }
    let shape = setup.geometry.projections_shape().to_vec();
    Contents { shape, dtype: Dtype::F32, first_index: 0, provenance: provenance(settings), volume: None }
}

/// Writes the line integrals as `[view, row, column]`. The progress counts the rows, and then as many again for the writing.
pub(in crate::recon) fn views_to_files(
    job: &Job,
    asked: &Setup,
    destination: &Destination,
    progress: Watcher,
) -> Result<Report> {
    let [views, rows, columns] = job.setup.geometry.projections_shape();
    let device = job.first_device();
    // The buffer of a slab later takes whole views, of which it must hold one.
    let buffer_values = (views * job.slabs.rows).max(rows) * columns;
    let needed = job.slabs.footprint(&job.setup, device) + Footprint::on_host(&[buffer_values, 4]);
    device.first_that_fits([()], |()| needed, "use fewer --views")?;
    let contents = contents(job, asked);
    let reason = "the corrected rows must be sorted into whole views";
    let scratch = Scratch::new(job.setup.options.scratch.as_deref(), contents.bytes(), reason)?;
    let mut sink = destination.create(contents)?;
    let mut buffer = zeroed_vec::<f32>(buffer_values)?;

    let mut slabs: Vec<Range<usize>> = Vec::new();
    let of_rows = &mut |own: Progress| progress(Progress { total: 2 * rows, ..own });
    let report = for_each_corrected_slab(job, of_rows, |attenuation, own_rows| {
        let shape = [views, own_rows.len(), columns];
        let values = &mut buffer[..shape.iter().product()];
        attenuation.download_part(
            &attenuation.layout().slice(1, 0..own_rows.len())?,
            values,
            &Layout::contiguous(&shape),
        )?;
        slabs.push(own_rows.clone());
        scratch.write(4 * views * own_rows.start * columns, bytemuck::cast_slice(values))
    })?;

    let read_view = |(frame, view): (&mut [f32], usize)| {
        slabs.iter().try_for_each(|slab| {
            let at = (views * slab.start + view * slab.len()) * columns;
            scratch
                .read(4 * at, bytemuck::cast_slice_mut(&mut frame[slab.start * columns..slab.end * columns]))
        })
    };
    for batch in cut(0..views, buffer_values / (rows * columns)) {
        tell(progress, [rows + rows * batch.start / views, 2 * rows], None)?;
        let frames = &mut buffer[..batch.len() * rows * columns];
        device.cpu().pool.install(|| {
            frames.par_chunks_mut(rows * columns).zip(batch).try_for_each(read_view)?;
            Result::Ok(sink.append(bytemuck::cast_slice(frames))?)
        })?;
    }
    device.cpu().pool.install(|| sink.finish())?;
    Ok(report)
}
