//! The weights of an offset detector: a full turn whose axis is off the detector's middle.
//!
//! Such a scan sees the lines near the axis twice, once in each half of the turn, and the other lines once. The
//! weights rise smoothly across the columns where the halves overlap, so that every line counts equally.

use std::f64::consts::FRAC_PI_2;

use glam::DVec3;

use super::Geometry;
use super::coverage::Coverage;
use crate::ops::volumetric::Profile;

/// The halves are weighted if the axis is within this share of the detector from an edge.
const OFF_MIDDLE: f64 = 0.475;
/// The slice is widened if the axis is within this share of the detector from an edge.
const NEAR_EDGE: f64 = 0.4;
/// With fewer columns on either side of the axis, the halves meet in a spike.
const LEAST_RADIUS: f64 = 4.0;
/// Rows that are turned by more than this many degrees shade the slices of a wide scan by over 2%.
const MOST_ROLL: f64 = 0.5;
/// With fewer views than this, a scan never counts as a full turn.
const FEWEST_VIEWS: usize = 9;
/// The samples that a [`Profile`] has for each column.
const SAMPLES: f64 = 32.0;

/// The columns around the axis that both halves of the turn see.
#[derive(Clone, Copy)]
pub(crate) struct Overlap {
    /// The columns from the axis to the near edge.
    pub radius: f64,
    /// The column of the axis.
    center: f64,
    /// 1 if the far edge is the right one, and else -1.
    outwards: f64,
    /// The detector's width.
    columns: f64,
}

impl Geometry {
    /// Whether the angles cover 360 degrees without a missing wedge.
    pub(crate) fn is_full_turn(&self) -> bool {
        self.angles().len() >= FEWEST_VIEWS && Coverage::of_turn(self.angles()).missing == 0.0
    }

    /// The columns from the axis to the nearer edge.
    pub(super) fn near_reach(&self) -> f64 {
        (self.axis_column() + 0.5).min(self.columns as f64 - 0.5 - self.axis_column())
    }

    /// The overlap of the two halves, if this is a full turn of tomography with an offset detector.
    pub(crate) fn overlap(&self) -> Option<Overlap> {
        let radius = self.near_reach();
        let center = self.axis_column();
        let columns = self.columns as f64;
        let outwards = if 2.0 * center < columns - 1.0 { 1.0 } else { -1.0 };
        let has_overlap = radius < OFF_MIDDLE * columns && self.is_full_turn() && !self.is_laminar();
        has_overlap.then_some(Overlap { radius, center, outwards, columns })
    }

    /// The overlap that every row and view has, on the detector of the `orbit`. Where rays cross slices, the axis
    /// may lean or move on the detector. The result's columns grow with [`Self::distance_from_axis`].
    pub(super) fn narrowest_overlap(&self, orbit: &Self) -> Option<Overlap> {
        let overlap = orbit.overlap()?;
        // Rows and columns count from the detector's middle here.
        let [top, left] = [self.rows, self.columns].map(|count| (1.0 - count as f64) / 2.0);
        let near_edge = overlap.outwards * left;
        let outwards = (self.distance_from_axis(0, -near_edge, 0.0)
            - self.distance_from_axis(0, near_edge, 0.0))
        .signum();
        let reach = |view: usize, row: f64| {
            -outwards * orbit.columns_from_axis(self.distance_from_axis(view, near_edge, row))
        };
        let least_reach =
            (0..self.views()).map(|view| reach(view, top).min(reach(view, -top))).fold(f64::MAX, f64::min);
        Some(Overlap { radius: (least_reach + 0.5).clamp(0.0, overlap.columns), outwards, ..overlap })
    }

    /// The weights of the narrowest overlap, as a table over a ray's distance from the axis.
    pub(super) fn overlap_profile(&self, orbit: &Self) -> Option<Profile> {
        let overlap = self.narrowest_overlap(orbit)?;
        let voxel_steps = self.voxel_steps();
        let last_sample = (SAMPLES * (overlap.radius + 1.0)) as i32;
        let spacing = orbit.pixel_at_axis() / SAMPLES;
        let weight =
            |sample: i32| overlap.weight_at(orbit.columns_from_axis(f64::from(sample) * spacing)) as f32;
        Some(Profile {
            axis: (-self.volume_middle() / voxel_steps).truncate(),
            density: voxel_steps.y / spacing,
            values: (-last_sample..=last_sample).map(weight).collect(),
        })
    }

    /// The most samples that an overlap's profile can have. Half of a slanted detector may cover more columns at
    /// the axis than it has.
    pub(super) fn profile_samples(columns: usize) -> usize {
        2 * SAMPLES as usize * (columns + 2)
    }

    /// The signed distance from the axis to a pixel's ray, seen from above. The opposite ray has the opposite sign.
    fn distance_from_axis(&self, view: usize, column: f64, row: f64) -> f64 {
        let [source, middle, across, down] = self.vectors_of(view).map(DVec3::truncate);
        let pixel = middle + column * across + row * down;
        let direction = if self.is_fan() { pixel - source } else { source };
        pixel.perp_dot(direction.normalize())
    }

    /// The columns from the axis to the ray that passes it at a signed distance.
    fn columns_from_axis(&self, distance: f64) -> f64 {
        let sine = self.source_axis().map_or(0.0, |source_axis| distance / source_axis);
        distance / (1.0 - sine * sine).max(1e-9).sqrt() / self.pixel_at_axis()
    }

    /// This geometry with slices that reach to the detector's far edge, if the axis is near the other edge. Voxels
    /// keep their places.
    pub(crate) fn widened(self) -> Self {
        if self.overlap().is_some_and(|overlap| overlap.is_near_edge()) {
            self.widened_to_far_edge()
        } else {
            self
        }
    }

    /// This geometry with slices that reach to the detector's far edge. Voxels keep their places.
    pub(crate) fn widened_to_far_edge(self) -> Self {
        let side = self.shape()[1];
        let margin = (side as f64 * (0.5 - self.near_reach() / self.columns as f64)).ceil() as usize;
        self.size(side + 2 * margin)
    }
}

impl Overlap {
    fn is_near_edge(&self) -> bool {
        self.radius < NEAR_EDGE * self.columns
    }

    /// A column's weight: from 0 at the near edge to 2 where a line is seen once. The weights of two opposite rays
    /// sum to 2.
    pub fn weight(&self, column: usize) -> f64 {
        self.weight_at(column as f64 - self.center)
    }

    fn weight_at(&self, columns_from_axis: f64) -> f64 {
        let outward_columns = self.outwards * columns_from_axis;
        let rise_width = (2.0 * self.radius - 1.0).min(self.columns / 4.0).max(1e-3);
        // The pixel at the edge has exactly 0, since the filter may repeat it.
        let rise = |columns: f64| {
            let share = ((columns + self.radius - 0.5) / rise_width).clamp(0.0, 1.0);
            (FRAC_PI_2 * share).sin().powi(2)
        };
        let own = rise(outward_columns);
        let opposite = rise(-outward_columns);
        if own > 0.0 { 2.0 * own / (own + opposite) } else { 0.0 }
    }

    /// Warns of rows that are turned against the orbit, by an angle with this sine. The error of filtering along
    /// such rows cancels only where both halves count alike.
    pub(super) fn roll_warning(&self, sine: f64) -> Option<String> {
        let roll = sine.asin().to_degrees();
        (roll > MOST_ROLL && self.is_near_edge()).then(|| {
            format!(
                "the detector is offset and its rows are tilted by {roll:.1} degrees, so slices are shaded by up to 4% for each \
                 degree. Check the tilt; a solver such as --method cgls has no such error"
            )
        })
    }

    /// Warns of an overlap that is too narrow to join the halves.
    pub(super) fn warning(&self) -> Option<String> {
        (self.radius < LEAST_RADIUS).then(|| {
            format!("the two halves of this 360-degree scan overlap by only {:.1} columns, so the voxels around the axis are wrong", 2.0 * self.radius)
        })
    }
}
