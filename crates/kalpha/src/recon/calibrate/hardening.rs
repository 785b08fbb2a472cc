//! `--hardening auto`: reconstructs a few binned slices for each power of the line integrals, and fits the polynomial to those.

use std::ops::{ControlFlow, Range};

use super::contrast::{all_rows_with_sample, contrasts};
use crate::align::Interruption;
use crate::error::{Result, error};
use crate::hardening::{Bases, Hardening, POWERS};
use crate::recon::ReconOptions;
use crate::recon::output::to_vec;
use crate::recon::run::{JobHints, Workers};
use crate::recon::setup::Setup;
use crate::{Algorithm, Beam, Check, Device, Units};

/// The slices are binned to at most this many voxels a side.
const MOST_SIDE: usize = 256;
const SLICES: usize = 6;

/// The `setup` must have its axis.
pub(super) fn fit_hardening(setup: &Setup, device: &Device, interruption: Interruption) -> Result<Hardening> {
    let [_, rows, columns] = setup.scan.shape();
    if setup.geometry.is_laminar() {
        return Err(error!(
            Argument,
            "--hardening auto is not for laminography, in which no material is even. Give the coefficients"
        ));
    } else if rows < 2 {
        return Err(error!(
            Argument,
            "--hardening auto needs two rows, to tell noise from shading. Give the coefficients"
        ));
    } else if setup.examination.findings.iter().any(|finding| finding.check == Check::Truncated) {
        return Ok(Hardening::not_found(
            "a sample that is wider than the view has a bright rim for that reason too",
        ));
    }
    let bin = columns.div_ceil(MOST_SIDE).min(rows / 2);
    let mut options = ReconOptions {
        center: setup.axis.center,
        bin: Some(bin),
        beam: setup.options.beam.with_usual_voxels(),
        algorithm: Algorithm::default(),
        units: Units::PerVoxel,
        size: None,
        slice_box: None,
        slices: None,
        bits: None,
        range: None,
        compress: false,
        report: None,
        post: None,
        line_options: setup.options.line_options.for_fewer_lines(),
        ..ReconOptions::clone(&setup.options).tilt(setup.axis.tilt)
    };
    options.late.finds_hardening = false;
    options.rows = Some(device.cpu().pool.install(|| rows_to_fit(setup, &options, bin))?);

    let mut workers = Workers::new(device);
    let mut side = 0;
    // A polynomial must have a term in p, so each volume is that of p plus one higher power.
    let mut reconstruct = |power: usize| {
        let mut options = options.clone();
        options.late.hardening =
            (power > 1).then(|| (1..=power).map(|own| f64::from(own == 1 || own == power)).collect());
        let setup = Setup::of_shared(setup.scan.clone(), &options)?;
        let progress = &mut |_| interruption().map_or(ControlFlow::Break(()), ControlFlow::Continue);
        let job = workers.prepare(&setup, JobHints::default(), progress)?;
        side = job.setup.slice_shape()[1];
        to_vec(&job, &mut workers, progress).map(|(volume, _)| volume)
    };
    let mut volumes = [const { Vec::new() }; POWERS];
    volumes[0] = reconstruct(1)?;
    for power in 2..=POWERS {
        volumes[power - 1] =
            reconstruct(power)?.iter().zip(&volumes[0]).map(|(sum, plain)| sum - plain).collect();
    }
    Ok(Bases::new(volumes, side).fit())
}

/// The `--rows` of a few slices: those with the most contrast, or in a cone those with the sample that are nearest to its orbit.
fn rows_to_fit(setup: &Setup, options: &ReconOptions, bin: usize) -> Result<Range<usize>> {
    let scan = &setup.scan;
    let height = options.height(scan)?;
    let count = (SLICES * bin).min(height / bin * bin);
    let middle = if setup.row_map.is_some() && !setup.geometry.is_level() {
        height / 2
    } else if options.beam.shape() == Beam::Cone {
        let level = options.beam.center_row.unwrap_or((height - 1) as f64 / 2.0);
        let rows = all_rows_with_sample(scan)?;
        let nearest = rows.iter().min_by_key(|&&row| (row as f64 - level).abs() as usize).unwrap_or(&rows[0]);
        (*nearest)
            .max(rows[0] + count)
            .min(rows[rows.len() - 1].saturating_sub(count).max(rows[0].midpoint(rows[rows.len() - 1])))
    } else {
        let sums: Vec<f32> = contrasts(scan)?.windows(count).map(|run| run.iter().sum()).collect();
        (0..sums.len()).max_by(|&one, &other| sums[one].total_cmp(&sums[other])).unwrap_or(0) + count / 2
    };
    let first = middle.saturating_sub(count / 2).min(height - count) / bin * bin;
    Ok(first..first + count)
}
