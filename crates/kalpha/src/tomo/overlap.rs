//! A full turn whose axis is off the detector's middle. It sees the lines near the axis twice, and the others once.

use std::f64::consts::FRAC_PI_2;

use glam::DVec3;

use super::Geometry;
use super::coverage::Coverage;
use crate::ops::volumetric::Profile;

/// The halves are weighted if the axis is within this share of the detector from an edge, and the slice is widened
/// within the second.
const OFF_MIDDLE: f64 = 0.475;
const NEAR_EDGE: f64 = 0.4;
/// With fewer columns on either side of the axis, the halves meet in a spike.
const LEAST_RADIUS: f64 = 4.0;
/// In degrees. Rows that are turned by more shade the slices of a wide scan by over 2%.
const MOST_ROLL: f64 = 0.5;
const FEWEST_VIEWS: usize = 9;
/// Of a [`Profile`], for each column.
const SAMPLES: f64 = 32.0;

#[derive(Clone, Copy)]
pub(crate) struct Overlap {
    /// The columns from the axis to the near edge.
    pub radius: f64,
    center: f64,
    /// 1 if the far edge is the right one, and else -1.
    outwards: f64,
    columns: f64,
}

impl Geometry {
    pub(crate) fn is_full_turn(&self) -> bool {
        self.angles.len() >= FEWEST_VIEWS && Coverage::of_turn(&self.angles).missing == 0.0
    }

    /// The columns from the axis to the nearer edge.
    pub(super) fn near_reach(&self) -> f64 {
        (self.axis_column() + 0.5).min(self.columns as f64 - 0.5 - self.axis_column())
    }

    pub(crate) fn overlap(&self) -> Option<Overlap> {
        let (radius, center, columns) = (self.near_reach(), self.axis_column(), self.columns as f64);
        let outwards = if 2.0 * center < columns - 1.0 { 1.0 } else { -1.0 };
        (radius < OFF_MIDDLE * columns && self.is_full_turn() && !self.is_laminar()).then_some(Overlap {
            radius,
            center,
            outwards,
            columns,
        })
    }

    /// Where rays cross slices, the axis may lean or move on the detector. This is what overlaps in every row and view, on the
    /// detector of the `orbit`. Its columns grow with [`Self::distance_from_axis`].
    pub(super) fn narrowest_overlap(&self, orbit: &Self) -> Option<Overlap> {
        let (overlap, [top, left]) =
            (orbit.overlap()?, [self.rows, self.columns].map(|count| (1.0 - count as f64) / 2.0));
        let edge = overlap.outwards * left;
        let outwards =
            (self.distance_from_axis(0, -edge, 0.0) - self.distance_from_axis(0, edge, 0.0)).signum();
        let reach = |view: usize, row: f64| {
            -outwards * orbit.columns_from_axis(self.distance_from_axis(view, edge, row))
        };
        let least =
            (0..self.views()).map(|view| reach(view, top).min(reach(view, -top))).fold(f64::MAX, f64::min);
        Some(Overlap { radius: (least + 0.5).clamp(0.0, overlap.columns), outwards, ..overlap })
    }

    /// The weights of that overlap.
    pub(super) fn overlap_profile(&self, orbit: &Self) -> Option<Profile> {
        let (overlap, steps) = (self.narrowest_overlap(orbit)?, self.voxel_steps());
        let (half, step) = ((SAMPLES * (overlap.radius + 1.0)) as i32, orbit.pixel_at_axis() / SAMPLES);
        let weight =
            |sample: i32| overlap.weight_at(orbit.columns_from_axis(f64::from(sample) * step)) as f32;
        Some(Profile {
            axis: (-self.volume_middle() / steps).truncate(),
            density: steps.y / step,
            values: (-half..=half).map(weight).collect(),
        })
    }

    /// The most that such a profile has. A slanted detector's half may cover more columns at the axis than it has.
    pub(super) fn profile_samples(columns: usize) -> usize {
        2 * SAMPLES as usize * (columns + 2)
    }

    /// Of a pixel's ray, seen from above. It is the same for the opposite ray, but for its sign.
    fn distance_from_axis(&self, view: usize, column: f64, row: f64) -> f64 {
        let [source, middle, across, down] = self.vectors_of(view).map(DVec3::truncate);
        let pixel = middle + column * across + row * down;
        pixel.perp_dot(if self.is_fan() { pixel - source } else { source }.normalize())
    }

    fn columns_from_axis(&self, distance: f64) -> f64 {
        let sine = self.distances.map_or(0.0, |[axis, _]| distance / axis);
        distance / (1.0 - sine * sine).max(1e-9).sqrt() / self.pixel_at_axis()
    }

    /// With slices that reach to the far edge, if the axis is near the other. Voxels keep their places.
    pub(crate) fn widened(self) -> Self {
        let Some(overlap) = self.overlap().filter(|overlap| overlap.radius < NEAR_EDGE * overlap.columns)
        else {
            return self;
        };
        let side = self.shape()[1];
        self.size(side + 2 * (side as f64 * (0.5 - overlap.radius / overlap.columns)).ceil() as usize)
    }
}

impl Overlap {
    /// From 0 at the near edge to 2 where a line is seen once. Those of two opposite rays sum to 2.
    pub fn weight(&self, column: usize) -> f64 {
        self.weight_at(column as f64 - self.center)
    }

    fn weight_at(&self, from_axis: f64) -> f64 {
        let (off, rise) =
            (self.outwards * from_axis, (2.0 * self.radius - 1.0).min(self.columns / 4.0).max(1e-3));
        // The pixel at the edge has exactly 0, since the filter may repeat it.
        let [own, opposite] = [off, -off]
            .map(|off| (FRAC_PI_2 * ((off + self.radius - 0.5) / rise).clamp(0.0, 1.0)).sin().powi(2));
        if own > 0.0 { 2.0 * own / (own + opposite) } else { 0.0 }
    }

    /// Only where both halves count alike does the error of filtering along turned rows cancel between them.
    pub(super) fn roll_warning(&self, sine: f64) -> Option<String> {
        let roll = sine.asin().to_degrees();
        (roll > MOST_ROLL && self.radius < NEAR_EDGE * self.columns).then(|| {
            format!(
                "the detector is offset and its rows are tilted by {roll:.1} degrees, so slices are shaded by up to 4% for each \
                 degree. Check the tilt; a solver such as --method cgls has no such error"
            )
        })
    }

    pub(super) fn warning(&self) -> Option<String> {
        (self.radius < LEAST_RADIUS).then(|| {
            format!("the two halves of this 360-degree scan overlap by only {:.1} columns, so the voxels around the axis are wrong", 2.0 * self.radius)
        })
    }
}
