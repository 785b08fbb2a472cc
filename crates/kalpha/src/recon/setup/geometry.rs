//! The geometry that a scan's options and its rotation axis give, in binned pixels.

use std::f64::consts::TAU;
use std::ops::Range;

use super::row_map::signed;
use super::{Binning, RowMap, SliceBox, Surround};
use crate::error::{Result, error};
use crate::recon::ReconOptions;
use crate::scan::Span;
use crate::tomo::Settings;
use crate::{Beam, BeamOptions, Geometry, Scan};

/// The slice is never widened for an axis that is nearer to the detector's middle than this share of its width.
const LEAST_OFFSET: f64 = 0.025;
/// A sample that is cut off in some views is taken to reach this many times as far as it is seen to.
const UNSEEN_REACH: f64 = 1.1;

/// Where the rotation axis is seen on the detector.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::recon) struct Axis {
    /// Its detector column in the middle row, unless that is still to be found.
    pub center: Option<f64>,
    /// Its tilt in radians.
    pub tilt: f64,
}

impl Axis {
    pub fn given(options: &ReconOptions) -> Self {
        Self { center: options.center, tilt: options.tilt }
    }

    /// The raw column of the centre, if that is known.
    pub fn known_column(self, scan: &Scan) -> Option<f64> {
        self.center.map(|center| center - scan.first_column as f64)
    }

    /// The raw column of the centre, or that of the frames' middle while it is not known.
    pub fn column(self, scan: &Scan) -> f64 {
        self.known_column(scan).unwrap_or(scan.middle_column())
    }

    /// The same as a column of the whole detector.
    pub fn detector_column(self, scan: &Scan) -> f64 {
        self.center.unwrap_or(scan.first_column as f64 + scan.middle_column())
    }

    /// The raw row of the central ray, once the frames have been turned back by the tilt.
    pub fn central_row(self, scan: &Scan, beam: &BeamOptions) -> f64 {
        let middle = (scan.shape()[1] - 1) as f64 / 2.0;
        middle + beam.center_row.map_or(0.0, |row| (row - middle) / self.tilt.cos())
    }
}

/// The part of a setup that depends on the axis.
pub(super) struct Placed {
    pub geometry: Geometry,
    pub row_map: Option<RowMap>,
    /// The method, checked against the geometry.
    pub method: Settings,
    pub whole_slice_shape: [usize; 2],
    pub slice_box: Option<SliceBox>,
    pub surround: Surround,
}

impl Placed {
    /// The height and the width of the slices that are wanted.
    pub fn slice_shape(&self) -> [usize; 2] {
        self.slice_box.as_ref().map_or(self.whole_slice_shape, SliceBox::shape)
    }
}

pub(super) fn rays_cross_slices(scan: &Scan, options: &ReconOptions) -> bool {
    options.beam.is_volumetric() || !scan.vectors.is_empty()
}

/// Places some `slices` about an axis.
pub(super) fn place(
    scan: &Scan,
    options: &ReconOptions,
    binning: Binning,
    slices: &Range<usize>,
    axis: Axis,
) -> Result<Placed> {
    scan.check_center(axis.detector_column(scan))?;
    let is_volumetric = rays_cross_slices(scan, options);
    let unsized_geometry = match is_volumetric {
        true => of_whole_volume(scan, options, binning, axis)?,
        false => of_separate_slices(scan, options, binning, slices.len(), axis)?,
    };
    let mut whole = sized(unsized_geometry.clone(), scan, options, axis);
    let settings_for = |geometry: &Geometry| match is_volumetric {
        true => options.algorithm.settings_for_slices(geometry, slices),
        false => options.algorithm.settings(geometry),
    };
    let mut method = settings_for(&whole)?;
    let [rows, columns] = binning.frame();
    let [depth, height, width] = whole.volume_shape();
    method.check_whole(
        [if is_volumetric { depth } else { rows }, height, width],
        [whole.views(), rows, columns],
    )?;
    let slice_box = options
        .slice_box
        .map(|spans| SliceBox::new(spans, &whole, &options.algorithm, &method))
        .transpose()?;
    let whole_slice_shape = whole.shape();
    // A mask says where the sample is. Vectors state no axis, from which its reach could be measured.
    let needs_room =
        whole.has_angles() && method.solving.as_ref().is_some_and(|solving| solving.mask.is_none());
    let mut surround = Surround::default();
    if needs_room {
        let usual_side = of_usual_size(unsized_geometry, scan, axis).shape()[1];
        surround = Surround::new(scan, &whole, usual_side, binning, axis);
    }
    if surround.width > 0 {
        surround = surround.narrowed(&whole, |wider| settings_for(wider).is_ok());
        whole = surround.added_to(whole);
        method = settings_for(&whole)?;
    }
    if let Some(part) = slice_box.as_ref().filter(|part| !part.is_cut) {
        whole = part.geometry_in(whole);
        method = settings_for(&whole)?;
    }
    if !is_volumetric {
        return Ok(Placed { method, geometry: whole, row_map: None, whole_slice_shape, slice_box, surround });
    }
    let geometry = whole.cropped(&signed(slices), &binning.all_rows());
    if !geometry.is_met() {
        let height = options.height(scan)?;
        let Range { start, end } = options.rows.clone().unwrap_or(0..height);
        let middle = height / 2;
        return Err(error!(
            Argument,
            "no ray meets the slices of --rows {start}:{end}. Choose some nearer to {middle}, the volume's middle"
        ));
    }
    let row_map = Some(RowMap::new(whole, options, &method));
    Ok(Placed { geometry, row_map, method, whole_slice_shape, slice_box, surround })
}

/// A geometry with the side of its whole slices.
fn sized(geometry: Geometry, scan: &Scan, options: &ReconOptions, axis: Axis) -> Geometry {
    if let Some(size) = options.size {
        return geometry.size(size);
    }
    if !scan.vectors.is_empty() {
        let [_, side] = geometry.extent_of_path();
        return geometry.size(side);
    }
    // Until the centre is found, a box may lie where only the slices of a wide scan reach.
    let is_beyond = |spans: [Span; 2]| spans.iter().any(|span| span.part_of(geometry.shape()[1]).is_none());
    if axis.center.is_none() && options.slice_box.is_some_and(is_beyond) {
        let widest = geometry.clone().center(0.0).widened_to_far_edge().shape()[1];
        if options.slice_box.is_some_and(|spans| spans.iter().all(|span| span.part_of(widest).is_some())) {
            return geometry.size(widest);
        }
    }
    of_usual_size(geometry, scan, axis)
}

/// An orbit's geometry with slices as wide as the detector, or wider if an offset axis lets it see more of the sample.
fn of_usual_size(geometry: Geometry, scan: &Scan, axis: Axis) -> Geometry {
    if is_sample_cropped(scan, &geometry, axis) { geometry.widened_to_far_edge() } else { geometry.widened() }
}

/// Whether the detector sees the sample farther from the axis than a slice as wide as the detector reaches.
pub(super) fn is_sample_cropped(scan: &Scan, geometry: &Geometry, axis: Axis) -> bool {
    let Some(center) =
        axis.known_column(scan).filter(|_| geometry.is_level() && center_is_off_middle(scan, axis))
    else {
        return false;
    };
    scan.extent().is_some_and(|extent| {
        let allowance = if extent.is_whole { 1.0 } else { UNSEEN_REACH };
        let is_beyond_slice = |end: &f64| allowance * (end - center).abs() > scan.shape()[2] as f64 / 2.0;
        // Of a sample that is cut off, only joined halves give more than the circle that is always in view.
        extent.columns.iter().any(is_beyond_slice) && (extent.is_whole || geometry.overlap().is_some())
    })
}

fn center_is_off_middle(scan: &Scan, axis: Axis) -> bool {
    (axis.column(scan) - scan.middle_column()).abs() > LEAST_OFFSET * scan.shape()[2] as f64
}

/// The beam with binned pixels. Parallel beam takes the scan's own pixel size if none is given.
fn binned_beam(scan: &Scan, options: &ReconOptions, binning: Binning) -> BeamOptions {
    options.beam.binned(binning.side, scan.stated_pixel_size())
}

/// Parallel or fan beam, in which each row is a slice.
fn of_separate_slices(
    scan: &Scan,
    options: &ReconOptions,
    binning: Binning,
    slices: usize,
    axis: Axis,
) -> Result<Geometry> {
    if options.slices.is_some() {
        return Err(error!(
            Argument,
            "--slices is for a cone, laminography and vectors. Here each row is a slice: use --rows"
        ));
    }
    let geometry =
        binned_beam(scan, options, binning).geometry(scan.angles(), [slices, binning.frame()[1]])?;
    Ok(geometry.center(binning.place(axis.column(scan))))
}

/// All slices of a volume whose slices share rays, seen in whole frames. It has no size yet, and is not checked.
pub(super) fn of_whole_volume(
    scan: &Scan,
    options: &ReconOptions,
    binning: Binning,
    axis: Axis,
) -> Result<Geometry> {
    let geometry = if scan.vectors.is_empty() {
        of_orbit(scan, options, binning, axis)?
    } else if options.center.is_some() || options.tilt != 0.0 || options.finds_tilt() {
        return Err(error!(
            Argument,
            "--vectors place the detector themselves. Leave out --center and --tilt"
        ));
    } else {
        of_vectors(scan, options, binning)?
    };
    Ok(match options.slices {
        Some(count) => geometry.slices(count),
        None if scan.vectors.is_empty() => geometry,
        None => {
            let [slices, _] = geometry.extent_of_path();
            geometry.slices(slices)
        }
    })
}

fn of_orbit(scan: &Scan, options: &ReconOptions, binning: Binning, axis: Axis) -> Result<Geometry> {
    if options.beam.feed.is_some() {
        check_no_hidden_turn(scan)?;
    }
    let center_row = axis.central_row(scan, &options.beam);
    let geometry = binned_beam(scan, options, binning).geometry(scan.angles(), binning.frame())?;
    Ok(geometry.center(binning.place(axis.column(scan))).center_row(binning.place(center_row)))
}

/// Refuses a helix whose angles wrap around and skip so many views that they cannot tell how far it has turned meanwhile.
fn check_no_hidden_turn(scan: &Scan) -> Result<()> {
    let angles = scan.angles();
    let counts_on = angles.iter().any(|angle| (angle - angles[0]).abs() > 1.01 * TAU);
    let skipped = |view: usize| scan.numbers[view].abs_diff(scan.numbers[view - 1]) as f64;
    let step_of = |view: usize| (angles[view] - angles[view - 1]).abs() / skipped(view);
    let mut steps: Vec<_> = (1..angles.len()).map(step_of).collect();
    steps.sort_by(f64::total_cmp);
    match (1..angles.len()).find(|&view| !counts_on && skipped(view) * steps[steps.len() / 2] > 0.95 * TAU) {
        Some(view) => Err(error!(
            Argument,
            "a turn or more is left out before view {}, and the angles wrap around. Give --angles that count on from turn to turn",
            scan.numbers[view]
        )),
        None => Ok(()),
    }
}

fn of_vectors(scan: &Scan, options: &ReconOptions, binning: Binning) -> Result<Geometry> {
    let [_, raw_rows, raw_columns] = scan.shape();
    let [rows, columns] = binning.frame();
    let side = binning.side as f64;
    // Binning drops what is left over at the ends, which moves the detector's middle.
    let up = (raw_rows - rows * binning.side) as f64 / 2.0;
    let left = (raw_columns - columns * binning.side) as f64 / 2.0;
    // Vectors are in voxels, which grow with the pixels. So places shrink, and directions and steps stay.
    let binned = |view: &[f64; 12]| {
        std::array::from_fn(|at| match at {
            0..3 if options.beam.shape() == Beam::Cone => view[at] / side,
            3..6 => (view[at] - left * view[at + 3] - up * view[at + 6]) / side,
            _ => view[at],
        })
    };
    let (beam, vectors) = options.beam.in_voxels(&scan.vectors, [raw_rows, raw_columns])?;
    let vectors: Vec<_> = vectors.iter().map(binned).collect();
    beam.with_voxels_times(side).geometry_of_vectors(&vectors, [rows, columns])
}
