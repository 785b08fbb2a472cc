//! Which detector rows each slice needs, where rays cross slices.

use std::f64::consts::FRAC_PI_8;
use std::ops::Range;
use std::sync::Arc;

use glam::DVec3;

use crate::Geometry;
use crate::ops::volumetric::Rig;
use crate::recon::ReconOptions;
use crate::tomo::{Helical, Settings, SummedViews, lit_rows};

/// Beyond each end of the volume, a solver takes at most as many slices as the volume has, or this many.
const MOST_BEYOND: isize = 16;

#[derive(Clone)]
pub(in crate::recon) struct RowMap {
    /// The geometry of all slices that there are, and of whole frames that have been turned back by the tilt.
    pub whole: Geometry,
    rig: Arc<Rig>,
    /// The views that filtered backprojection would sum.
    summed: Arc<SummedViews>,
    /// Whether the sample is taken to go on above and below those slices.
    is_sample_longer: bool,
    /// Whether the views are only those that see one block of a helical scan.
    pub is_window: bool,
}

/// The slices and the rows that a method's plan works on.
pub(in crate::recon) struct PlanDomain {
    pub geometry: Geometry,
    /// Numbered as those of the whole volume. A solver's may lie beyond either end of it.
    pub slices: Range<isize>,
    pub rows: Range<usize>,
}

impl RowMap {
    /// `whole` must have been checked.
    pub fn new(whole: Geometry, options: &ReconOptions, method: &Settings) -> Self {
        let summed = SummedViews::of(&whole, method.has_tiles(&whole)).into();
        let is_sample_longer = options.slices.is_none() && whole.is_level();
        Self { rig: whole.rig().into(), summed, is_sample_longer, is_window: false, whole }
    }

    pub fn helical(&self) -> Option<&Helical> {
        self.summed.helical.as_ref()
    }

    /// The rows, among the `usable` ones, that filtered backprojection makes some slices from.
    pub fn rows(&self, slices: &Range<usize>, usable: &Range<usize>) -> Range<usize> {
        self.summed.measured_rows(slices, usable)
    }

    /// The rows in which the slices' part of the rotation axis is seen. There is at least one.
    pub fn central_rows(&self, slices: &Range<usize>) -> Range<usize> {
        let corners = self.rig.corners(&signed(slices), 0.0);
        let axis_ends = [corners[0], corners[7]].map(|corner| DVec3::Z * corner.z);
        let [first, last] = match self.whole.has_angles() && self.whole.feed_per_turn().is_none() {
            true => self.rig.shadow(0..1, &axis_ends).map(|end| end.y.round() as usize),
            false => [self.whole.rows / 2; 2],
        };
        let last_row = self.whole.rows - 1;
        first.min(last_row)..last.min(last_row) + 1
    }

    /// The slices whose [central rows](Self::central_rows) are among `rows`.
    pub fn slices_within(&self, rows: &Range<usize>) -> Range<usize> {
        let is_within = |&slice: &usize| rows.contains(&self.central_rows(&(slice..slice + 1)).start);
        let all = 0..self.rig.shape[0];
        all.clone().find(is_within).unwrap_or(0)..all.rev().find(is_within).map_or(0, |last| last + 1)
    }

    /// What a plan needs to make the `wanted` slices. A solver must account for all that their rays cross, so it takes more.
    pub fn domain(&self, wanted: &Range<usize>, usable: &Range<usize>, is_iterative: bool) -> PlanDomain {
        let all = self.rig.all_slices();
        if !is_iterative {
            return PlanDomain { geometry: self.whole.clone(), slices: all, rows: usable.clone() };
        }
        let wanted = signed(wanted);
        // In laminography and on other paths, every ray may cross every slice.
        let is_level = self.whole.is_level();
        let rows =
            lit_rows(self.rig.rows(0..self.whole.views(), if is_level { &wanted } else { &all }), usable);
        let slices = if is_level { self.slices_crossed(&wanted, &rows) } else { all };
        PlanDomain { geometry: self.whole.cropped(&slices, &rows), slices, rows }
    }

    /// The `wanted` slices, and those on either side that the rays of these `rows` pass through.
    fn slices_crossed(&self, wanted: &Range<isize>, rows: &Range<usize>) -> Range<isize> {
        let is_crossed = |slice: &isize| {
            let own = self.rig.rows(0..self.whole.views(), &(*slice..slice + 1));
            own.start + 1 < rows.end as isize && own.end - 1 > rows.start as isize
        };
        let count = self.rig.all_slices().end;
        let beyond = if self.is_sample_longer { count.max(MOST_BEYOND) } else { 0 };
        let below: Vec<_> = (-beyond..wanted.start).rev().collect();
        let above: Vec<_> = (wanted.end..count + beyond).collect();
        wanted.start - below.partition_point(is_crossed) as isize
            ..wanted.end + above.partition_point(is_crossed) as isize
    }

    /// How many of some slices have their whole inner circle within the detector's rows, on an orbit, or are seen from all directions, on a helix.
    pub fn count_wholly_seen(&self, slices: &Range<usize>) -> usize {
        if let Some(helical) = self.helical() {
            return slices.clone().filter(|&slice| helical.is_complete(slice)).count();
        }
        let radius = self.whole.shape().into_iter().min().unwrap_or(0) as f64 / 2.0;
        let is_seen = |&slice: &usize| {
            let middle = DVec3::Z * self.rig.corners(&signed(&(slice..slice + 1)), 0.0)[0].z;
            let on_rim = |step: u32| DVec3::X.rotate_z(f64::from(step) * FRAC_PI_8) * radius + middle;
            let rim: Vec<_> = (0..16).map(on_rim).collect();
            let [least, most] = self.rig.shadow(0..1, &rim);
            least.y >= -0.5 && most.y <= self.whole.rows as f64 - 0.5
        };
        slices.clone().filter(is_seen).count()
    }
}

pub(super) fn signed(range: &Range<usize>) -> Range<isize> {
    range.start as isize..range.end as isize
}
