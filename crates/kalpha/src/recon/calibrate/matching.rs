//! Reading the binned copy of a scan that projection matching works on, and starting that search.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::binned::{BinnedFrames, all_lit_rows};
use super::calibration::FoundTilt;
use super::center::CenterSearch;
use super::contrast::MOST_ROWS;
use crate::align::{Grid, Interruption, Level, MARGIN, Placement, Problem, Search, Verdict};
use crate::array::zeroed_vec;
use crate::center::tilt::{MOST_TILT, stated_tilt};
use crate::center::{COVERAGE, MATCHING, views_off_level};
use crate::checks::spread;
use crate::device::Footprint;
use crate::error::{ErrorKind, Result, error};
use crate::rank::finite_mean;
use crate::recon::ReconOptions;
use crate::recon::read::FrameReader;
use crate::recon::setup::Setup;
use crate::{Center, Device, Estimate, Rings, Scan};

const FEWEST_VIEWS: usize = 8;
/// The copy has at most this many columns for each view of half a turn. With more, each view would fit the volume wherever it lay.
const COLUMNS_FOR_EACH_VIEW: f64 = 1.5;
/// However few the views are, the copy may have this many columns.
const COLUMNS_FOR_ANY_VIEWS: f64 = 48.0;
/// The errors of all views count as those of this many independent ones.
const INDEPENDENT_VIEWS: f64 = 16.0;
/// The axis is never placed better than this many pixels of the copy.
const LEAST_DEVIATION: f64 = 0.03;
const REMEDY_OF_MEMORY: &str = "use fewer --views";

/// What projection matching is used for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// Finding the shifts and the centre, and the tilt if the options ask for that.
    Shifts,
    /// Finding the tilt and the centre.
    Tilt,
    Center,
    /// Comparing the ways in which the stage may have moved.
    Stage,
}

impl Purpose {
    /// The most views of the copy, and the most pixels in all of them.
    fn limits(self) -> [usize; 2] {
        match self {
            Self::Shifts => [usize::MAX, 1 << 26],
            Self::Tilt | Self::Center => [256, 1 << 22],
            Self::Stage => [128, 1 << 20],
        }
    }

    fn subject(self) -> &'static str {
        match self {
            Self::Shifts | Self::Stage => "the search for the shifts",
            Self::Tilt => "the search for the tilt",
            Self::Center => "the search for the centre",
        }
    }
}

/// A search with its copy of the scan.
pub(super) struct Prepared {
    pub search: Search,
    /// The views that the copy has.
    pub views: Vec<usize>,
    /// The views that were left out, since they are far darker or brighter than their neighbours.
    odd_views: Vec<usize>,
    grid: Grid,
    /// The grid that the copy would have in any amount of memory.
    wanted_grid: Grid,
}

/// The result of projection matching.
pub(super) struct Matched {
    pub verdict: Verdict,
    /// The detector column of the axis, once the views have been moved back.
    center: f64,
    /// The numbers in the whole scan of the views that were too dark or too bright to be matched.
    pub odd_views: Vec<usize>,
    /// The raw rows that were matched.
    raw_rows: Range<usize>,
    /// The raw pixels along the frame's longer side.
    longer_side: usize,
    views: usize,
    /// Whether the centre is only the rough one that the search began with.
    pub is_center_rough: bool,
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
            return Err(super::tilt::refusal(
                "within 10 degrees, since no tilt makes the views fit one volume clearly better",
            ));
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

pub(super) fn match_projections(
    setup: &Setup,
    purpose: Purpose,
    device: &Device,
    interruption: Interruption,
) -> Result<Matched> {
    let Prepared { search, views, odd_views, grid, wanted_grid } =
        Prepared::new(setup, purpose, device, interruption)?;
    let shifts = views.iter().map(|&view| setup.scan.shifts.get(view).copied().unwrap_or_default()).collect();
    let mut verdict = search.solve(&Placement { shifts, tilt: setup.axis.tilt }, interruption)?;
    if purpose == Purpose::Shifts {
        // A view that was left out takes the shift of the one before it.
        let shifts = &mut verdict.placement.shifts;
        odd_views.iter().for_each(|&view| shifts.insert(view, shifts[view.saturating_sub(1)]));
    }
    let raw_rows = grid.raw_rows();
    Ok(Matched {
        center: setup.scan.first_column as f64 + search.problem.pivot[1] + verdict.center_offset,
        longer_side: raw_rows.len().max(setup.scan.shape()[2]),
        views: views.len(),
        odd_views: odd_views.iter().map(|&view| setup.scan.numbers[view]).collect(),
        is_center_rough: search.holds_center(),
        bin: grid.bin[1],
        wanted_bin: wanted_grid.bin[1],
        verdict,
        raw_rows,
    })
}

impl Prepared {
    pub fn new(setup: &Setup, purpose: Purpose, device: &Device, interruption: Interruption) -> Result<Self> {
        let Setup { scan, options, .. } = setup;
        let subject = purpose.subject();
        if !scan.vectors.is_empty() {
            return Err(error!(
                Argument,
                "{subject} needs views at angles, and --vectors place each view themselves. Give --angles in their place"
            ));
        }
        if options.beam.feed.is_some() {
            return Err(error!(
                Input,
                "{subject} is not for a helical scan. If its shifts or its tilt are known, give them to recon"
            ));
        }
        let [all_views, height, columns] = scan.shape();
        let [most_views, most_pixels] = purpose.limits();
        let mut views = spread(&Vec::from_iter(0..all_views), most_views);
        let center = rough_center(setup, device)?;
        let mut problem = Problem {
            angles: views.iter().map(|&view| scan.angles()[view]).collect(),
            beam: options.beam,
            pivot: [(height - 1) as f64 / 2.0, center.unwrap_or(scan.middle_column())],
            is_axis_near_pivot: center.is_some(),
            finds_shifts: purpose == Purpose::Shifts,
            finds_tilt: purpose == Purpose::Tilt || purpose == Purpose::Shifts && options.finds_tilt(),
            has_air_beside: scan.extent().is_some_and(|extent| extent.is_whole),
        };
        let host = device.host()?;
        let raw_rows = all_lit_rows(&FrameReader::new(scan.clone()), &host)?;
        let least_bin = options.bin.filter(|_| purpose == Purpose::Shifts).unwrap_or(1);
        let grids = grids(&problem, &raw_rows, columns, least_bin, most_pixels);
        let Some(&wanted_grid) = grids.first().filter(|_| all_views >= FEWEST_VIEWS) else {
            let rows = raw_rows.len();
            return Err(error!(
                Input,
                "{subject} needs {FEWEST_VIEWS} views of 16 columns, and this scan has {all_views} of {rows} x {columns}. Reconstruct it without that search"
            ));
        };
        let with_footprint = |&grid: &Grid| Ok((grid, Search::footprint(&problem, grid, device)?));
        let choices = grids.iter().map(with_footprint).collect::<Result<Vec<_>>>()?;
        let (grid, _) = device.first_that_fits(choices, |&(_, footprint)| footprint, REMEDY_OF_MEMORY)?;
        let mut copy = read_copy(&scan.of_views(&views), options, grid, &host, interruption)?;
        let mut is_odd = drop_odd_views(&mut copy).into_iter();
        let odd_views = views.extract_if(.., |_| is_odd.next() == Some(true)).collect();
        problem.angles = views.iter().map(|&view| scan.angles()[view]).collect();
        Ok(Self { search: Search::new(problem, copy, device)?, views, odd_views, grid, wanted_grid })
    }
}

/// Drops the views that are far darker or brighter than their neighbours, as with a closed shutter, since no volume explains them.
/// Says of each view whether it was dropped. None is if a tenth of all would be.
fn drop_odd_views(copy: &mut Level) -> Vec<bool> {
    let pixels = copy.grid.pixels();
    let means: Vec<_> = copy.values.par_chunks(pixels).map(finite_mean).collect();
    let is_odd = views_off_level(&means);
    let kept: Vec<_> = (0..means.len()).filter(|&view| !is_odd[view]).collect();
    if 10 * (means.len() - kept.len()) >= means.len() {
        return vec![false; means.len()];
    }
    for (place, &view) in kept.iter().enumerate().filter(|&(place, &view)| place != view) {
        copy.values.copy_within(view * pixels..(view + 1) * pixels, place * pixels);
    }
    copy.values.truncate(kept.len() * pixels);
    is_odd
}

/// The raw column of the axis, if it is given or the sinograms show it as they are.
fn rough_center(setup: &Setup, device: &Device) -> Result<Option<f64>> {
    if setup.axis.center.is_some() {
        return Ok(Some(setup.center()));
    }
    let in_sinograms = |search: CenterSearch| {
        (!search.needs_matching()).then(|| search.run_alone(setup, device)).transpose()
    };
    match CenterSearch::new(setup, device).and_then(in_sinograms) {
        Ok(found) => Ok(found.map(|found| found.center - setup.scan.first_column as f64)),
        // Frames that cannot be read give the same error again when the copy is made.
        Err(error) if matches!(error.kind(), ErrorKind::Input | ErrorKind::Memory) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The grids that the copy may have, from the finest to the coarsest.
fn grids(
    problem: &Problem,
    raw_rows: &Range<usize>,
    columns: usize,
    least_bin: usize,
    most_pixels: usize,
) -> Vec<Grid> {
    let most_columns = COLUMNS_FOR_ANY_VIEWS.max(COLUMNS_FOR_EACH_VIEW * problem.views_in_half_turn());
    let is_too_fine = |grid: &Grid| {
        grid.bin[1] < least_bin
            || grid.measured_columns() as f64 > most_columns
            || grid.pixels() * problem.angles.len() > most_pixels
    };
    let mut grids: Vec<_> = (1..=columns).filter_map(|bin| problem.grid(raw_rows, columns, bin)).collect();
    let too_fine = grids.iter().take_while(|grid| is_too_fine(grid)).count();
    grids.split_off(too_fine.min(grids.len().saturating_sub(1)))
}

/// The attenuation of all views as they were recorded. Stripes are always removed, since they would hold the views in place.
fn read_copy(
    scan: &Scan,
    options: &ReconOptions,
    grid: Grid,
    host: &Device,
    interruption: Interruption,
) -> Result<Level> {
    let mut early = options.early.clone();
    if early.rings == Rings::None {
        early.rings = Rings::Mean;
    }
    let columns = grid.shape[1];
    let [side, column_bin] = grid.bin;
    let corrections = ReconOptions {
        rows: Some(grid.raw_rows()),
        bin: Some(side),
        early,
        line_options: options.line_options.for_fewer_lines(),
        scratch: options.scratch.clone(),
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
