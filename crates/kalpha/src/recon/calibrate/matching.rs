//! Reading the binned copy of a scan that projection matching works on, and starting that search.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::binned::{BinnedFrames, all_lit_rows};
use super::calibration::FoundTilt;
use super::center::CenterSearch;
use super::contrast::MOST_ROWS;
use crate::center::tilt::{MOST_TILT, stated_tilt};
use crate::center::{COVERAGE, MATCHING};
use crate::align::{Grid, Interruption, Level, MARGIN, Placement, Problem, Verdict};
use crate::array::zeroed_vec;
use crate::checks::spread;
use crate::device::Footprint;
use crate::error::{ErrorKind, Result, error};
use crate::recon::ReconOptions;
use crate::recon::read::FrameReader;
use crate::recon::setup::Setup;
use crate::{Center, Device, Estimate, Rings, Scan};

const FEWEST_VIEWS: usize = 8;
/// The most pixels in all views of the copy.
const MOST_PIXELS: usize = 1 << 26;
/// The axis alone needs no more pixels and views than these.
const MOST_PIXELS_FOR_AXIS: usize = 1 << 22;
const MOST_VIEWS_FOR_AXIS: usize = 256;
/// The copy has at most this many columns for each view of half a turn. With more, each view would fit the volume wherever it lay.
const COLUMNS_FOR_EACH_VIEW: f64 = 1.5;
/// However few the views are, the copy may have this many columns.
const COLUMNS_FOR_ANY_VIEWS: f64 = 48.0;
/// The errors of all views count as those of this many independent ones.
const INDEPENDENT_VIEWS: f64 = 16.0;
/// The axis is never placed better than this many pixels of the copy.
const LEAST_DEVIATION: f64 = 0.03;
const REMEDY_OF_MEMORY: &str = "use fewer --views";

/// The result of projection matching.
pub(super) struct Matched {
    pub verdict: Verdict,
    /// The raw column of the axis, once the views have been moved back.
    center: f64,
    /// The raw rows that were matched.
    raw_rows: Range<usize>,
    /// The raw pixels along the frame's longer side.
    longer_side: usize,
    views: usize,
    /// The raw columns in one of the copy's.
    pub bin: usize,
    /// The same, had there been enough memory.
    pub wanted_bin: usize,
}

impl Matched {
    /// The standard deviation of what all views have in common, from that of one view. Few of their errors are independent.
    fn pooled(&self, deviation: f64) -> f64 {
        deviation / (self.views as f64).min(INDEPENDENT_VIEWS).sqrt()
    }

    /// The tilt, unless the views cannot show it.
    pub fn tilt(&self) -> Result<FoundTilt> {
        let angle = self.verdict.placement.tilt;
        let least = LEAST_DEVIATION * self.bin as f64 / (self.raw_rows.len() as f64 / 2.0);
        let deviation = self.pooled(self.verdict.doubt.tilt).hypot(least);
        if !self.verdict.doubt.has_rows || !deviation.is_finite() || angle.abs() >= MOST_TILT {
            return Err(super::tilt::refusal("within 10 degrees, since no tilt makes the views fit one volume clearly better"));
        }
        Ok(FoundTilt::new(stated_tilt(angle, deviation), self.longer_side))
    }

    pub fn found_center(&self) -> Center {
        let hundredths = |value: f64| (100.0 * value).round() / 100.0;
        let deviation = self.pooled(self.verdict.doubt.shifts[1]).hypot(LEAST_DEVIATION * self.bin as f64);
        let center = hundredths(self.center);
        let uncertainty = hundredths((COVERAGE * deviation + 0.005).min(self.longer_side as f64 / 2.0));
        let warning = (uncertainty > 1.0).then(|| {
            format!("the centre is not well confirmed ({center} ± {uncertainty}). Check it with `kalpha center --sweep`")
        });
        Center {
            center,
            uncertainty,
            tilt: self.verdict.placement.tilt,
            tilt_uncertainty: None,
            rows: spread(&Vec::from_iter(self.raw_rows.clone()), MOST_ROWS),
            estimates: vec![Estimate { method: MATCHING, center, uncertainty }],
            warnings: warning.into_iter().collect(),
            findings: Vec::new(),
        }
    }
}

/// Finds the shifts if the scan asks for that, the tilt if the options do, and the centre in any case.
pub(super) fn match_projections(setup: &Setup, device: &Device, interruption: Interruption) -> Result<Matched> {
    let Setup { scan: whole_scan, options, .. } = setup;
    let finds_shifts = whole_scan.finds_shifts;
    let flag = match (finds_shifts, options.finds_tilt) {
        (true, _) => "--shifts auto",
        (false, true) => "--tilt auto",
        (false, false) => "--center auto",
    };
    if !whole_scan.vectors.is_empty() {
        return Err(error!(Argument, "{flag} needs views at angles, and --vectors place each view themselves. Leave one out"));
    }
    let all_views = Vec::from_iter(0..whole_scan.shape()[0]);
    let scan = whole_scan.of_views(&if finds_shifts { all_views } else { spread(&all_views, MOST_VIEWS_FOR_AXIS) });
    let [views, height, columns] = scan.shape();
    let problem = Problem {
        angles: scan.angles(),
        beam: options.beam,
        pivot: [(height - 1) as f64 / 2.0, first_center(setup, device)?],
        finds_shifts,
        finds_tilt: options.finds_tilt,
        has_air_beside: whole_scan.extent().is_some_and(|extent| extent.is_whole),
    };
    let host = device.host()?;
    let raw_rows = all_lit_rows(&FrameReader::new(whole_scan.clone()), &host)?;
    let grids = grids(&problem, &raw_rows, columns, options);
    let Some(wanted) = grids.first().filter(|_| views >= FEWEST_VIEWS) else {
        return Err(error!(
            Input,
            "{flag} needs {FEWEST_VIEWS} views of 16 columns, and in laminography 8 rows. This scan has {views} of {} x {columns}",
            raw_rows.len()
        ));
    };
    let sized = grids.iter().map(|&grid| Ok((grid, problem.footprint(grid, device)?))).collect::<Result<Vec<_>>>()?;
    let (grid, _) = device.first_that_fits(sized, |&(_, footprint)| footprint, REMEDY_OF_MEMORY)?;

    let copy = read_copy(&scan, options, grid, &host, interruption)?;
    let known = if scan.shifts.is_empty() { vec![[0.0; 2]; views] } else { scan.shifts.clone() };
    let verdict = problem.solve(copy, &Placement { shifts: known, tilt: setup.axis.tilt }, device, interruption)?;
    let center = problem.pivot[1] + verdict.center_offset;
    let longer_side = raw_rows.len().max(columns);
    Ok(Matched { verdict, center, raw_rows, longer_side, views, bin: grid.bin[1], wanted_bin: wanted.bin[1] })
}

/// The centre to start from: the given one, or else the one that the views show as they are, or else the detector's middle.
fn first_center(setup: &Setup, device: &Device) -> Result<f64> {
    if let Some(center) = setup.axis.center {
        return Ok(center);
    }
    let in_sinograms = |search: CenterSearch| (!search.needs_matching()).then(|| search.run_alone(setup, device)).transpose();
    match CenterSearch::new(setup, device).and_then(in_sinograms) {
        Ok(found) => Ok(found.map_or(setup.center(), |found| found.center)),
        // Frames that cannot be read give the same error again when the copy is made.
        Err(error) if matches!(error.kind(), ErrorKind::Input | ErrorKind::Memory) => Ok(setup.center()),
        Err(error) => Err(error),
    }
}

/// The grids that the copy may have, from the finest to the coarsest.
fn grids(problem: &Problem, raw_rows: &Range<usize>, columns: usize, options: &ReconOptions) -> Vec<Grid> {
    let most_pixels = if problem.finds_shifts { MOST_PIXELS } else { MOST_PIXELS_FOR_AXIS };
    let most_columns = COLUMNS_FOR_ANY_VIEWS.max(COLUMNS_FOR_EACH_VIEW * problem.views_in_half_turn());
    let is_too_fine = |grid: &Grid| {
        grid.bin[1] < options.bin.unwrap_or(1)
            || grid.measured_columns() as f64 > most_columns
            || grid.pixels() * problem.angles.len() > most_pixels
    };
    let mut grids: Vec<_> = (1..=columns).filter_map(|bin| problem.grid(raw_rows, columns, bin)).collect();
    let too_fine = grids.iter().take_while(|grid| is_too_fine(grid)).count();
    grids.split_off(too_fine.min(grids.len().saturating_sub(1)))
}

/// The attenuation of all views as they were recorded. Stripes are always removed, since they would hold the views in place.
fn read_copy(scan: &Scan, options: &ReconOptions, grid: Grid, host: &Device, interruption: Interruption) -> Result<Level> {
    let ReconOptions { zingers, zinger_threshold, rings, ring_width, pre, post, line_options, scratch, .. } = options.clone();
    let [rows, columns] = grid.shape;
    let [side, column_bin] = grid.bin;
    let corrections = ReconOptions {
        rows: Some(grid.first_raw_row..grid.first_raw_row + rows * side),
        bin: Some(side),
        rings: if rings == Rings::None { Rings::Mean } else { rings },
        zingers,
        zinger_threshold,
        ring_width,
        pre,
        // It is never run, but may be what uses a define.
        post,
        line_options,
        scratch,
        ..ReconOptions::default()
    };
    let setup = Setup::of_shared(Arc::new(scan.with_shifts(Vec::new())), &corrections)?;
    let views = scan.shape()[0];
    let size = Footprint::on_host(&[views, grid.pixels(), 4]);
    let frames = BinnedFrames::new(&setup, host, size, REMEDY_OF_MEMORY)?;
    let mut values = zeroed_vec::<f32>(views * grid.pixels())?;
    // The columns may be binned further than the rows.
    let joined = column_bin / side;
    frames.for_each_slab(size, interruption, |slab| {
        values.par_chunks_mut(grid.pixels()).enumerate().for_each(|(view, frame)| {
            let lines = frame.chunks_mut(columns).skip(slab.rows.start);
            for (line, source) in lines.zip(slab.of_view(view).chunks(setup.geometry.columns)) {
                let runs = line[MARGIN..columns - MARGIN].iter_mut().zip(source.chunks(joined));
                runs.for_each(|(value, run)| *value = run.iter().sum::<f32>() / joined as f32);
            }
        });
    })?;
    Ok(Level { grid, values })
}
