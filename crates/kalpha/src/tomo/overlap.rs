//! The weights of an offset detector: a turn whose axis is off the detector's middle.
//!
//! Such a scan sees the lines near the axis twice, once in each half of the turn, and the other lines once. The
//! weights rise smoothly across the columns where the halves overlap, so that every line counts equally.
//! `incomplete_turn` changes these weights where views are missing.

use std::f64::consts::TAU;

use glam::DVec3;

use super::Geometry;
use super::coverage::Coverage;
use super::incomplete_turn::{IncompleteTurn, RayColumn};
use super::weights::rise;
use crate::Result;
use crate::array::zeroed_vec;
use crate::ops::volumetric::Profile;

/// The halves are weighted if the axis is within this share of the detector from an edge.
const OFF_MIDDLE: f64 = 0.475;
/// The slice is widened if the axis is within this share of the detector from an edge.
const NEAR_EDGE: f64 = 0.4;
/// With fewer columns on either side of the axis, the halves meet in a spike.
const LEAST_RADIUS: f64 = 4.0;
/// The halves are joined only if no gap in the turn is wider than this, in radians. A shorter arc is half a turn
/// with some views to spare.
const WIDEST_GAP: f64 = 135.01f64.to_radians();
/// Over this share of the detector at each end of the overlap, a ray ceases to stand in for an opposite that was not
/// measured. A steeper change leaves a ring, since the views sample it too coarsely.
const REDUNDANCY_TAPER: f64 = 1.0 / 32.0;
/// The fewest columns of that taper.
const LEAST_REDUNDANCY_TAPER: f64 = 4.0;
/// With fewer views than this, a scan never counts as a turn.
const FEWEST_VIEWS: usize = 9;
/// The samples for each column in a [`Profile`] that all views share.
const SHARED_SAMPLES: f64 = 32.0;
/// The samples for each column in a [`Profile`] that has a table for each view.
const VIEW_SAMPLES: f64 = 4.0;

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

    /// Whether the angles cover enough of a turn to join its halves, if the detector is offset.
    pub(crate) fn can_join_halves(&self) -> bool {
        // The angles of a turn's wedges are halved.
        let has_wide_gap =
            || Coverage::of_turn(self.angles()).wedges.iter().any(|wedge| 2.0 * wedge.length > WIDEST_GAP);
        self.angles().len() >= FEWEST_VIEWS
            && !self.is_laminar()
            && self.feed_per_turn().is_none()
            && !has_wide_gap()
    }

    /// The columns from the axis to the nearer edge.
    pub(super) fn near_reach(&self) -> f64 {
        (self.axis_column() + 0.5).min(self.columns as f64 - 0.5 - self.axis_column())
    }

    /// The overlap of the two halves, if they are joined: in tomography with an offset detector, over a full turn or
    /// most of one.
    pub(crate) fn overlap(&self) -> Option<Overlap> {
        let radius = self.near_reach();
        let center = self.axis_column();
        let columns = self.columns as f64;
        let outwards = if 2.0 * center < columns - 1.0 { 1.0 } else { -1.0 };
        let has_overlap = radius < OFF_MIDDLE * columns && self.can_join_halves();
        let near_pixel = if outwards > 0.0 { 0.0 } else { columns - 1.0 };
        let is_yawed_fan = self.yaw() != 0.0 && !self.is_volumetric();
        let radius = if is_yawed_fan { 0.5 - outwards * self.square_columns(near_pixel) } else { radius };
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

    /// The weights of the narrowest overlap, over a ray's distance from the axis. If there is a `turn`, the `orbit` must
    /// have been completed with it, and each of its views has a table.
    pub(super) fn overlap_profile(
        &self,
        orbit: &Self,
        turn: Option<&IncompleteTurn>,
    ) -> Result<Option<Profile>> {
        let (Some(overlap), Some(on_orbit)) = (self.narrowest_overlap(orbit), orbit.overlap()) else {
            return Ok(None);
        };
        let samples_in_column = if turn.is_some() { VIEW_SAMPLES } else { SHARED_SAMPLES };
        let last_sample = (samples_in_column * (overlap.radius + 1.0)) as i32;
        let spacing = orbit.pixel_at_axis() / samples_in_column;
        // Distances from the axis may grow against the orbit's columns.
        let direction = overlap.outwards * on_orbit.outwards;
        let ray_column = |sample: i32| {
            let from_axis = orbit.columns_from_axis(f64::from(sample) * spacing);
            RayColumn {
                fan_angle: orbit.fan_angle_at(direction * from_axis),
                full_turn_weight: overlap.weight_at(from_axis),
                redundancy: overlap.redundancy(from_axis),
            }
        };
        let columns: Vec<_> = (-last_sample..=last_sample).map(ray_column).collect();
        let values = match turn {
            Some(turn) => {
                let mut values = zeroed_vec(orbit.views() * columns.len())?;
                for (view, table) in values.chunks_mut(columns.len()).enumerate() {
                    turn.fill_ray_weights(view, &columns, table);
                }
                values
            }
            None => columns.iter().map(|column| column.full_turn_weight as f32).collect(),
        };
        let voxel_steps = self.voxel_steps();
        Ok(Some(Profile {
            axis: (-self.volume_middle() / voxel_steps).truncate(),
            density: voxel_steps.y / spacing,
            samples: columns.len(),
            values,
        }))
    }

    /// The most values that the overlap's profile can have on this completed orbit. Half of a slanted detector may cover more
    /// columns at the axis than it has.
    pub(super) fn profile_values(&self, turn: Option<&IncompleteTurn>) -> usize {
        let has_view_tables = turn.is_some() && self.overlap().is_some();
        let samples_in_column =
            if has_view_tables { VIEW_SAMPLES * self.views() as f64 } else { SHARED_SAMPLES };
        2 * samples_in_column as usize * (self.columns + 2)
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

    /// This geometry with slices that reach to the detector's far edge, if the axis of a full turn is near the other
    /// edge. Voxels keep their places.
    pub(crate) fn widened(self) -> Self {
        if self.is_wide_turn() { self.widened_to_far_edge() } else { self }
    }

    /// Whether it is a full turn with the axis near one edge of the detector.
    pub(crate) fn is_wide_turn(&self) -> bool {
        self.overlap().is_some_and(|overlap| overlap.is_near_edge() && self.is_full_turn())
    }

    /// This geometry with slices that reach to the detector's far edge. Voxels keep their places.
    pub(crate) fn widened_to_far_edge(self) -> Self {
        let side = self.shape()[1];
        let margin = (side as f64 * (0.5 - self.near_reach() / self.columns as f64)).ceil() as usize;
        self.size(side + 2 * margin)
    }
}

impl Overlap {
    pub(super) fn is_near_edge(&self) -> bool {
        self.radius < NEAR_EDGE * self.columns
    }

    /// Whether the near edge is the left one.
    pub fn is_at_left(&self) -> bool {
        self.outwards > 0.0
    }

    /// A column's weight: from 0 at the near edge to 2 where a line is seen once. The weights of two opposite rays
    /// sum to 2.
    pub fn weight(&self, column: usize) -> f64 {
        self.weight_at(column as f64 - self.center)
    }

    /// How far a ray can stand in for its opposite: 1 within the overlap, and 0 from the detector's edge on.
    pub(super) fn redundancy(&self, columns_from_axis: f64) -> f64 {
        let to_edge = self.radius - 0.5;
        let taper = (REDUNDANCY_TAPER * self.columns).max(LEAST_REDUNDANCY_TAPER).min(to_edge).max(1e-3);
        let share = ((to_edge - columns_from_axis.abs()) / taper).clamp(0.0, 1.0);
        // Unlike `rise`, this step has a continuous curvature, so the pixels sample it with far less aliasing.
        share - (TAU * share).sin() / TAU
    }

    pub(super) fn weight_at(&self, columns_from_axis: f64) -> f64 {
        let outward_columns = self.outwards * columns_from_axis;
        let rise_width = (2.0 * self.radius - 1.0).min(self.columns / 4.0).max(1e-3);
        // The pixel at the edge has exactly 0, since the filter may repeat it.
        let from_edge = |columns: f64| rise((columns + self.radius - 0.5) / rise_width);
        let own = from_edge(outward_columns);
        let opposite = from_edge(-outward_columns);
        if own > 0.0 { 2.0 * own / (own + opposite) } else { 0.0 }
    }

    /// Warns of an overlap that is too narrow to join the halves.
    pub(super) fn warning(&self) -> Option<String> {
        (self.radius < LEAST_RADIUS).then(|| {
            format!("the two halves of this turn overlap by only {:.1} columns, so the voxels around the axis are wrong", 2.0 * self.radius)
        })
    }
}
