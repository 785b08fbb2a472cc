//! How slices and the detector's lines belong together where rays cross slices.

use std::ops::Range;

use glam::DVec3;

use super::ReconOptions;
use super::binning::Binning;
use crate::error::{Result, error};
use crate::ops::volumetric::Rig;
use crate::tomo::rows_for;
use crate::{Beam, Geometry, Scan};

/// A solver takes at most as many slices beyond each end as there are, or this many.
const MOST_BEYOND: isize = 16;

pub(super) struct Field {
    /// Of all slices that there are, and of whole frames that have been turned back by the tilt.
    pub whole: Geometry,
    rig: Rig,
    /// Whether the sample is taken to go on beyond those slices.
    is_open: bool,
}

/// What a plan works on.
pub(super) struct Domain {
    pub geometry: Geometry,
    /// In the numbers of the whole.
    pub slices: Range<isize>,
    pub lines: Range<usize>,
}

pub(super) fn is_volumetric(scan: &Scan, options: &ReconOptions) -> bool {
    options.beam.is_volumetric() || !scan.vectors.is_empty()
}

/// Without a size, and not checked.
pub(super) fn whole_geometry(
    scan: &Scan,
    options: &ReconOptions,
    binning: Binning,
    center: f64,
) -> Result<Geometry> {
    let ([_, rows, columns], side, frame) = (scan.shape(), binning.side as f64, binning.frame());
    let geometry = if scan.vectors.is_empty() {
        let beam = options
            .beam
            .binned(binning.side, scan.quantities.pixel_size.as_ref().map(|size| size.value / 1e6));
        let middle = (rows - 1) as f64 / 2.0;
        let turned = middle + options.beam.center_row.map_or(0.0, |row| (row - middle) / options.tilt.cos());
        beam.geometry(scan.angles(), frame)?.center(binning.column(center)).center_row(binning.column(turned))
    } else if options.center.is_some() || options.tilt != 0.0 || options.finds_tilt {
        return Err(error!(
            Argument,
            "--vectors place the detector themselves. Leave out --center and --tilt"
        ));
    } else {
        // Bins drop what is left over, which moves the detector's middle. Voxels grow with the pixels.
        let [up, left] = [(rows, frame[0]), (columns, frame[1])]
            .map(|(raw, binned)| (raw - binned * binning.side) as f64 / 2.0);
        let binned = |view: &[f64; 12]| {
            std::array::from_fn(|at| match at {
                0..3 if options.beam.shape() == Beam::Cone => view[at] / side,
                3..6 => (view[at] - left * view[at + 3] - up * view[at + 6]) / side,
                _ => view[at],
            })
        };
        options
            .beam
            .with_voxels_times(side)
            .geometry_of_vectors(&scan.vectors.iter().map(binned).collect::<Vec<_>>(), frame)?
    };
    Ok(options.slices.into_iter().fold(geometry, Geometry::slices))
}

impl Field {
    /// `whole` must have been checked.
    pub fn new(whole: Geometry, options: &ReconOptions) -> Self {
        Self { rig: whole.rig(), is_open: options.slices.is_none() && whole.is_level(), whole }
    }

    /// The lines among the `lit` whose rays touch some slices.
    pub fn lines(&self, slices: &Range<usize>, lit: &Range<usize>) -> Range<usize> {
        rows_for(&self.rig, &signed(slices), lit)
    }

    /// Those in which their part of the axis is seen. They must have beam, and there is at least one.
    pub fn core(&self, slices: &Range<usize>) -> Range<usize> {
        let ends = [0, 7].map(|corner| DVec3::Z * self.rig.corners(&signed(slices), 0.0)[corner].z);
        let [first, last] = match self.whole.has_angles() {
            true => self.rig.shadow(0..1, &ends).map(|end| end.y.round() as usize),
            false => [self.whole.rows / 2; 2],
        };
        first.min(self.whole.rows - 1)..last.min(self.whole.rows - 1) + 1
    }

    /// The slices whose core is among the `lit`.
    pub fn slices_within(&self, lit: &Range<usize>) -> Range<usize> {
        let is_lit = |&slice: &usize| lit.contains(&self.core(&(slice..slice + 1)).start);
        let all = 0..self.rig.shape[0];
        all.clone().find(is_lit).unwrap_or(0)..all.rev().find(is_lit).map_or(0, |last| last + 1)
    }

    /// A solver must account for all that the rays through the wanted slices cross, so it takes more than those.
    pub fn domain(&self, slices: &Range<usize>, lit: &Range<usize>, is_solved: bool) -> Domain {
        let (all, wanted) = (self.rig.all_slices(), signed(slices));
        if !is_solved {
            return Domain { geometry: self.whole.clone(), slices: all, lines: lit.clone() };
        }
        let is_local = self.whole.is_level();
        let lines = rows_for(&self.rig, if is_local { &wanted } else { &all }, lit);
        let is_crossed = |slice: &isize| {
            let rows = self.rig.rows(0..self.whole.views(), &(*slice..slice + 1));
            rows.start + 1 < lines.end as isize && rows.end - 1 > lines.start as isize
        };
        let room = if self.is_open { all.end.max(MOST_BEYOND) } else { 0 };
        let [below, above]: [Vec<_>; 2] =
            [(-room..wanted.start).rev().collect(), (wanted.end..all.end + room).collect()];
        let slices = match is_local {
            true => {
                wanted.start - below.partition_point(is_crossed) as isize
                    ..wanted.end + above.partition_point(is_crossed) as isize
            }
            false => all,
        };
        Domain { geometry: self.whole.cropped(&slices, &lines), slices, lines }
    }

    /// How many of some slices have all of their inner circle on the detector's lines, on an orbit.
    pub fn wholly_seen(&self, slices: &Range<usize>) -> usize {
        let radius = self.whole.shape().into_iter().min().unwrap_or(0) as f64 / 2.0;
        let is_seen = |slice: &usize| {
            let middle = DVec3::Z * self.rig.corners(&signed(&(*slice..slice + 1)), 0.0)[0].z;
            let rim: Vec<_> = (0..16)
                .map(|step| {
                    DVec3::X.rotate_z(f64::from(step) * std::f64::consts::FRAC_PI_8) * radius + middle
                })
                .collect();
            let [least, most] = self.rig.shadow(0..1, &rim);
            least.y >= -0.5 && most.y <= self.whole.rows as f64 - 0.5
        };
        slices.clone().filter(is_seen).count()
    }
}

pub(super) fn signed(range: &Range<usize>) -> Range<isize> {
    range.start as isize..range.end as isize
}
