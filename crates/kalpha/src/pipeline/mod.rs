//! From a scan on disk to slices, one slab of rows at a time.

mod lines;
mod options;
mod reference;
mod report;
mod slabs;
mod source;

use std::ops::{ControlFlow, Range};
use std::time::Instant;

use kalpha_io::{Contents, Dtype};

use self::lines::{Lines, Post, Pre};
pub use self::options::ReconOptions;
pub use self::report::Report;
use self::report::Tally;
use self::slabs::Slabs;
use self::source::RawSlab;
use crate::array::zeroed_vec;
use crate::calc::Line;
use crate::error::{Result, error};
use crate::ops::flat_field::{FlatField, Values};
use crate::stream::{Flow, count};
use crate::{Algorithm, Array, Device, Output, ParallelBeam, Progress, ReconPlan, Scan};

/// Reconstructs a scan into memory, as `[z, y, x]`. The volume does not count towards the memory budget.
pub fn reconstruct(scan: &Scan, options: &ReconOptions, device: &Device) -> Result<(Vec<f32>, Report)> {
    let job = Job::new(scan, options, device)?;
    let mut volume = zeroed_vec(job.shape().iter().fold(1, |count, &length| length.saturating_mul(count)))?;
    let mut filled = 0;
    let append = |slices: &[f32]| {
        volume[filled..][..slices.len()].copy_from_slice(slices);
        filled += slices.len();
        Ok(())
    };
    let report = job.run(append, |_| ControlFlow::Continue(()))?;
    Ok((volume, report))
}

/// Reconstructs a scan into files, in memory that does not grow with its rows.
///
/// `progress` is called on this thread about ten times a second, and can stop the work. After a failure or a
/// stop nothing of the new output is left, and an older one is still whole.
pub fn reconstruct_to(
    scan: &Scan,
    options: &ReconOptions,
    device: &Device,
    output: &Output,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Report> {
    let destination = output.check(&scan.file.files())?;
    let job = Job::new(scan, options, device)?;
    let (shape, first_index) = (job.shape().to_vec(), job.rows.start);
    let mut sink = destination.create(Contents {
        shape,
        dtype: Dtype::F32,
        first_index,
        provenance: job.provenance(),
    })?;
    let report = job.run(|slices| Ok(sink.append(bytemuck::cast_slice(slices))?), progress)?;
    device.cpu().pool.install(|| sink.finish())?;
    Ok(Report { elapsed: job.started.elapsed(), ..report })
}

/// A reconstruction that has been checked, and fits its budgets.
struct Job<'a> {
    scan: &'a Scan,
    device: &'a Device,
    algorithm: Algorithm,
    rows: Range<usize>,
    /// The geometry of all of `rows`.
    beam: ParallelBeam,
    lines: Lines,
    slabs: Slabs,
    started: Instant,
}

impl<'a> Job<'a> {
    fn new(scan: &'a Scan, options: &ReconOptions, device: &'a Device) -> Result<Self> {
        let started = Instant::now();
        let [_, height, columns] = scan.shape();
        let center = options.center.ok_or_else(|| {
            error!(
                Argument,
                "the centre is needed: give the detector column of the rotation axis with --center. The middle of \
                 this detector is {}",
                (columns - 1) as f64 / 2.0
            )
        })?;
        let rows = options.rows.clone().unwrap_or(0..height);
        if rows.is_empty() || rows.end > height {
            let Range { start, end } = rows;
            return Err(error!(
                Argument,
                "--rows {start}:{end} must be one or more of this scan's rows, 0:{height}"
            ));
        }
        let beam = ParallelBeam::new(scan.angles(), [rows.len(), columns])
            .center(center)
            .size(options.size.unwrap_or(columns));
        beam.check()?;
        let lines = Lines::new(options, scan, &beam)?;
        let slabs = Slabs::choose(scan, &beam, options.algorithm.method, &lines, device)?;
        device.cpu().pool.install(|| source::check_last_row(scan, rows.end - 1, slabs.rows))?;
        Ok(Self { scan, device, algorithm: options.algorithm, rows, beam, lines, slabs, started })
    }

    fn shape(&self) -> [usize; 3] {
        self.beam.volume_shape()
    }

    fn provenance(&self) -> String {
        let Algorithm { method, filter, padding } = self.algorithm;
        crate::files::provenance(serde_json::json!({
            "command": "recon",
            "center": self.beam.center,
            "rows": [self.rows.start, self.rows.end],
            "method": method.name(),
            "filter": filter.name(),
            "pad": padding.name(),
            "pre": self.lines.pre.as_ref().map(Line::provenance),
            "post": self.lines.post.as_ref().map(Line::provenance),
            "units": "per-voxel",
        }))
    }

    /// Reconstructs the rows, and gives their slices to `write` in order.
    fn run(
        &self,
        mut write: impl FnMut(&[f32]) -> Result<()> + Send,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Report> {
        let Self { scan, device, slabs, .. } = *self;
        let ([views, rows, columns], size) = (self.beam.projections_shape(), self.beam.size);
        let mut attenuation = Array::zeros(device, &[views, slabs.rows, columns])?;
        let flat_field = FlatField::new(
            device,
            Values::Counts(scan.file.projections.dtype()),
            (scan.angles(), self.beam.center),
            [slabs.rows, columns],
        )?;
        let mut plan = ReconPlan::with_batch(device, &self.beam, self.algorithm, slabs.batch)?;
        let (mut pre, mut post) = (
            Pre::new(device, &self.lines, &self.beam, slabs.rows)?,
            Post::new(device, &self.lines, slabs.rows)?,
        );
        let planned = ("plan", self.started.elapsed());

        let mut tally = Tally::new(pre.is_some());
        let compute = |slab: &mut RawSlab, slices: &mut Array<f32>| {
            let repairs = match &mut pre {
                Some(pre) => pre.run(&flat_field, slab, &mut attenuation),
                None => flat_field.run(&slab.on_device(), &mut attenuation),
            }?;
            tally.dead_rows.extend(&slab.dead_rows);
            tally.rows_with_blanks += slab.rows_with_blanks;
            slab.rows.clone().zip(repairs).try_for_each(|(row, repairs)| tally.add(row, repairs))?;
            plan.run_rows(&attenuation, slices, 0..slab.rows.len())?;
            post.iter_mut().try_for_each(|post| post.run(slices, slab.rows.clone()))
        };
        let output_shape = &[slabs.rows, size, size];
        let flow = Flow {
            device,
            steps: self.rows.clone(),
            batch: slabs.rows,
            buffers: slabs.buffers,
            output_shape,
        };
        let new_slab = || RawSlab::new(scan, device, self.lines.held_rows(slabs.rows));
        let (margin, mut not_finite) = (self.lines.margin(), 0);
        let write = |slices: &[f32]| {
            if self.lines.post.is_some() {
                not_finite += count(slices, |value| !value.is_finite());
            }
            write(slices)
        };
        let stages =
            flow.run(new_slab, |slab, rows| slab.read(scan, rows, margin), compute, write, progress)?;

        let mut about_pixels = tally.warnings(views * rows * columns);
        about_pixels
            .extend((not_finite > 0).then(|| format!("--post: {not_finite} result(s) are NaN or infinite")));
        Ok(Report {
            shape: self.shape(),
            rows: self.rows.clone(),
            center: self.beam.center,
            slab_rows: self.slabs.rows,
            repaired_pixels: tally.repaired_pixels([views, columns]),
            warnings: [
                self.device.warnings(),
                &self.scan.warnings,
                &self.beam.warnings(),
                &self.lines.warnings(views, &self.rows),
                &about_pixels,
            ]
            .concat(),
            elapsed: self.started.elapsed(),
            stages: [vec![planned], stages].concat(),
        })
    }
}
