//! Weighted filtered backprojection of a helical scan, after Stierstorfer and others, Phys. Med. Biol. 49 (2004) 2209.
//!
//! The views are rebinned, so that the rays of each are parallel when seen from above. Rows are then filtered as in parallel
//! beam. Each voxel sums the views with weights that fall to 0 at the detector's top and bottom, over the sum of those weights
//! for all views of the same or the opposite direction. This file makes the tables; the rest is shared with FDK.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use glam::DVec3;

use super::Geometry;
use super::geometry::Helix;
use crate::ops::volumetric::{HelicalRig, RebinnedColumn, RebinnedView, Rebinning};

/// Beyond this angle between the outermost row and the level one, in degrees, the method is noticeably inexact.
const STEEP_DEGREES: f64 = 10.0;
/// An axis within this share of the detector from an edge shows that a wide field was meant.
const NEAR_EDGE: f64 = 0.4;

/// A helical scan with its rebinned views.
pub(crate) struct Helical {
    helix: Helix,
    /// The geometry of the scan itself.
    measured: Geometry,
    /// The rebinned views in half a turn.
    half_turn_views: usize,
    /// The numbers of the rebinned views. View 0 has the angle 0.
    views: Range<i64>,
    /// The offsets of the rebinned columns, which are one pixel apart.
    offsets: Range<i64>,
}

impl Helical {
    /// It is nothing unless the views are on a helix, and are enough for one rebinned view.
    pub fn of(measured: &Geometry) -> Option<Self> {
        let helix = measured.helix()?;
        let half_turn_views = (PI / helix.step()).round().max(1.0);
        let [least_offset, most_offset] = helix.offsets();
        let [least_angle, most_angle] = helix.ends();
        // The ray with a fan angle γ comes from the view that is γ later.
        let first = (least_angle - helix.fan_angle(least_offset)) * half_turn_views / PI;
        let last = (most_angle - helix.fan_angle(most_offset)) * half_turn_views / PI;
        let views = (first - 1e-6).ceil() as i64..(last + 1e-6).floor() as i64 + 1;
        let offsets = least_offset.floor() as i64..most_offset.ceil() as i64 + 1;
        (!views.is_empty() && offsets.contains(&0)).then(|| Self {
            helix,
            measured: measured.clone(),
            half_turn_views: half_turn_views as usize,
            views,
            offsets,
        })
    }

    /// The angle between two rebinned views.
    fn step(&self) -> f64 {
        PI / self.half_turn_views as f64
    }

    /// The weight of each rebinned view, for values per voxel.
    pub(super) fn view_weights(&self) -> Vec<f64> {
        self.views.clone().map(|_| self.step() * self.measured.voxel()[0] / self.helix.pixel).collect()
    }

    fn angles(&self) -> impl Iterator<Item = f64> {
        self.views.clone().map(|view| view as f64 * self.step())
    }

    /// The rebinned views as parallel beam, which they are when seen from above.
    pub(super) fn rebinned(&self) -> Geometry {
        let measured = &self.measured;
        let [depth, height, width] = measured.volume_shape();
        let [voxel_width, voxel_height] = measured.voxel();
        let middle = measured.volume_middle();
        Geometry::parallel(&Vec::from_iter(self.angles()), [measured.rows, self.offsets.clone().count()])
            .center(-self.offsets.start as f64)
            .pixel_size(self.helix.pixel)
            .slice_shape([height, width])
            .slices(depth)
            .voxel_size_xy(voxel_width, voxel_height)
            .offset_xy(middle.x, middle.y)
    }

    pub(super) fn rebinning(&self) -> Rebinning {
        let helix = &self.helix;
        let column = |offset: i64| RebinnedColumn {
            column: helix.column_at(offset as f64) as f32,
            views_later: (helix.fan_angle(offset as f64) / self.step()) as f32,
            slope_of_row: helix.slope_of_row(offset as f64) as f32,
        };
        // The fan angles reach this many steps before the first view, and as many after the last.
        let margin = (helix.half_fan() / self.step()).ceil() as i64 + 2;
        let steps = self.views.start - margin..self.views.end + margin;
        Rebinning {
            columns: self.offsets.clone().map(column).collect(),
            measured_views: steps.map(|step| helix.view_at(step as f64 * self.step())).collect(),
            margin: margin as usize,
            level_row: helix.level_row as f32,
        }
    }

    /// The middle of the first voxel, and the steps to the next along x, y and z, in pixels at the axis.
    fn voxels(&self) -> [DVec3; 2] {
        let [depth, height, width] = self.measured.volume_shape();
        let steps = self.measured.voxel_steps();
        let to_middle = (DVec3::new(width as f64, height as f64, depth as f64) - 1.0) / 2.0 * steps;
        [self.measured.volume_middle() - to_middle, steps].map(|vector| vector / self.helix.pixel)
    }

    /// The distance from the axis to the farthest voxel.
    fn radius_of_volume(&self) -> f64 {
        let [first, _] = self.voxels();
        let last = 2.0 * self.measured.volume_middle() / self.helix.pixel - first;
        first.abs().max(last.abs()).truncate().length()
    }

    /// The radius within which every view sees every voxel of the right height.
    fn radius_of_field(&self) -> f64 {
        let [least, most] = self.helix.offsets();
        most.min(-least)
    }

    pub(super) fn rig(&self) -> HelicalRig {
        let helix = &self.helix;
        let [first, steps] = self.voxels();
        let [from, to] = helix.angles_seeing([0.0; 2], self.radius_of_volume());
        let farthest_half_turn = ((to - from + 2.0 * helix.fan_angle(self.radius_of_volume())) / PI).ceil();
        let half_turns_in =
            |views: i64| ((views / self.half_turn_views as i64) as f64).min(farthest_half_turn) as i32;
        let view = |(number, angle): (i64, f64)| RebinnedView {
            cos: angle.cos() as f32,
            sin: angle.sin() as f32,
            source_slice: ((helix.height + helix.climb * angle - first.z) / steps.z) as f32,
            half_turns: [
                -half_turns_in(number - self.views.start),
                half_turns_in(self.views.end - 1 - number),
            ],
        };
        HelicalRig {
            views: self.views.clone().zip(self.angles()).map(view).collect(),
            shape: self.measured.volume_shape(),
            first_voxel: first.truncate().as_vec2(),
            voxel_steps: steps.truncate().as_vec2(),
            axis_column: -self.offsets.start as f32,
            level_row: helix.level_row as f32,
            curvature: helix.curvature as f32,
            yaw_slope: helix.yaw.tan() as f32,
            rows_per_slice: (helix.row_density * steps.z) as f32,
            climb: (helix.climb / steps.z) as f32,
        }
    }

    /// The z of the first and the last of some slices.
    fn heights_of(&self, slices: &Range<usize>) -> [f64; 2] {
        let [first, steps] = self.voxels();
        [slices.start, slices.end - 1].map(|slice| first.z + steps.z * slice as f64)
    }

    /// The measured views that some slices are made from. They are enough for a rebinned view, even if no view sees the slices.
    pub fn views_for(&self, slices: &Range<usize>) -> Range<usize> {
        let helix = &self.helix;
        let radius = self.radius_of_volume();
        let margin = helix.fan_angle(radius) + helix.half_fan() + 3.0 * self.step();
        let [least, most] = helix.ends();
        let [from, to] =
            helix.angles_seeing(self.heights_of(slices), radius).map(|angle| angle.clamp(least, most));
        let ends = [(from - margin).min(most - 2.0 * margin), (to + margin).max(least + 2.0 * margin)];
        let [one, other] = ends.map(|angle| helix.view_at(angle));
        one.min(other).floor() as usize..one.max(other).ceil() as usize + 1
    }

    /// Whether the scan has the views that see a slice from all directions, as far as its feed allows.
    pub fn is_complete(&self, slice: usize) -> bool {
        let helix = &self.helix;
        let [z, _] = self.heights_of(&(slice..slice + 1));
        let [one, other] =
            helix.reach(-self.radius_of_field()).map(|reach| (z - reach - helix.height) / helix.climb);
        let [first, last] = [self.views.start, self.views.end - 1].map(|view| view as f64 * self.step());
        let [from, to] = [one.min(other), one.max(other)];
        to.min(last) - from.max(first) >= (PI + 2.0 * helix.half_fan()).min(to - from)
    }

    /// The warnings for a solver if `is_solved`, and else for this method.
    pub(super) fn warnings(&self, is_solved: bool) -> Vec<String> {
        let helix = &self.helix;
        let radius = self.radius_of_field();
        let mut warnings = Vec::new();
        let excess = TAU * helix.climb.abs() / helix.greatest_feed(radius);
        if excess > 1.0 {
            warnings.push(format!(
                "the feed is {excess:.2} times the most with which this detector sees the whole field from all directions, so slices have streaks, \
                 and most at the rim. Check --feed"
            ));
        }
        if ((self.views.end - self.views.start) as usize) < self.half_turn_views {
            warnings.push("the helix has less than half a turn plus the fan, so slices have streaks. If the scan was longer, check --angles".into());
        }
        if let Some((view, gap)) = helix.gap() {
            let remedy = if is_solved { "" } else { ". A solver does better" };
            warnings.push(format!(
                "the helix has a gap of {:.0} degrees after view {view}, so the slices that were to be seen there are blurred{remedy}",
                gap.to_degrees()
            ));
        }
        let steepest = helix
            .reach(0.0)
            .into_iter()
            .map(|reach| (reach * helix.curvature).atan().abs())
            .fold(0.0, f64::max)
            .to_degrees();
        if !is_solved && steepest > STEEP_DEGREES {
            warnings.push(format!("rays climb by up to {steepest:.0} degrees, at which weighted backprojection leaves shadows beside level edges. A solver does better"));
        }
        if !is_solved && radius < NEAR_EDGE * helix.detector[1] as f64 * helix.half_fan().cos() {
            warnings.push(format!(
                "the axis is far from the middle of the detector, and the halves of a helix are not joined. So slices are right only if the sample is within {radius:.0} \
                 pixels of the axis; a solver does better"
            ));
        }
        warnings
    }
}
