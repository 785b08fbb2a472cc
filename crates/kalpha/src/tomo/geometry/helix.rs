//! Recognises a helix about the z axis, in angles with a feed or in vectors.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use glam::DVec3;

use super::{Geometry, Kind};
use crate::ops::volumetric::WIDEST_SINE;

/// Vectors are on a helix if no view's source or detector strays from it by more than this many pixels.
const MOST_STRAY: f64 = 0.1;
/// A step against the sense of rotation is taken for one, and not for a gap, up to this many radians.
const MOST_STEP_BACK: f64 = 0.2;
/// A step that is over this many times the usual one is a gap.
const STEPS_IN_GAP: f64 = 4.0;

/// The climb of a path at angles.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Feed {
    /// The length along z for each turn of growing angle.
    pub per_turn: f64,
    /// The angle at which the source is at z = 0.
    pub level_angle: f64,
}

/// A helical scan with an upright detector. Lengths are in the widths of a pixel at the axis.
///
/// A ray is placed by its *fan angle*, at the source, from the ray through the axis towards the side to which the source moves
/// as the angle grows. In parallel beam all fan angles are 0, so rays are placed by their *offset*, which is their distance from
/// the axis towards that side.
#[derive(Debug, Clone)]
pub(crate) struct Helix {
    /// The angle of each view. They all rise, or all fall.
    pub angles: Vec<f64>,
    /// The width of a pixel at the axis, in the geometry's unit.
    pub pixel: f64,
    /// The z of the source at the angle 0.
    pub height: f64,
    /// What that z gains in one radian.
    pub climb: f64,
    /// One over the distance from the source to the axis. It is 0 in parallel beam.
    pub curvature: f64,
    /// The angle by which the detector is farther from the source on the side of the positive offsets.
    pub yaw: f64,
    /// The column in which the axis is seen.
    pub axis_column: f64,
    /// 1 if later columns have greater offsets, and else -1.
    pub column_sign: f64,
    /// The row in which the source's own height is seen.
    pub level_row: f64,
    /// The rows for each unit along z at the axis. It is negative if later rows are lower.
    pub row_density: f64,
    /// The detector's rows and columns.
    pub detector: [usize; 2],
}

impl Geometry {
    /// Makes the path a helix, whose source and detector climb by this length along +z in each turn of growing angle. They are at
    /// z = 0 midway. It is for parallel beam or a cone, at angles, which count on beyond a turn wherever they wrap around.
    pub fn feed(mut self, per_turn: f64) -> Self {
        let mut level_angle = 0.0;
        if let Kind::Circle { angles, .. } = &mut self.kind {
            unwrap(angles);
            level_angle =
                angles.first().zip(angles.last()).map_or(0.0, |(first, last)| first.midpoint(*last));
        }
        self.in_space(|space| space.feed = Some(Feed { per_turn, level_angle }))
    }

    /// The length by which the path climbs in each turn, if it is a helix at angles.
    pub(crate) fn feed_per_turn(&self) -> Option<f64> {
        self.space.as_ref()?.feed.map(|feed| feed.per_turn)
    }

    /// The z of the source at an angle.
    pub(super) fn height_at(&self, angle: f64) -> f64 {
        let feed = self.space.as_ref().and_then(|space| space.feed);
        feed.map_or(0.0, |feed| feed.per_turn * (angle - feed.level_angle) / TAU)
    }

    /// This geometry with only a range of its views, and the same volume. Its rays must cross slices.
    pub(crate) fn of_views(&self, views: Range<usize>) -> Self {
        let mut part = self.clone().slices(self.depth());
        match &mut part.kind {
            Kind::Circle { angles, .. } => *angles = angles[views].to_vec(),
            Kind::SpaceVectors { vectors, .. } => *vectors = vectors[views].to_vec(),
            Kind::PlaneVectors { .. } => unreachable!("the check refuses vectors in 2D that cross slices"),
        }
        part
    }

    /// The helix that the views are on, if they are on one and not on a circle.
    pub(crate) fn helix(&self) -> Option<Helix> {
        let may_be_helix =
            self.feed_per_turn().is_some() || self.has_volumetric_vectors() && self.orbit().is_none();
        if !may_be_helix || self.views() < 2 {
            return None;
        }
        // The ray that leaves a source towards the axis, or any ray of parallel beam.
        let ray_of = |view: usize| self.vectors_of(view)[0] * if self.is_fan() { -1.0 } else { 1.0 };
        let mut angles: Vec<_> = (0..self.views()).map(ray_of).map(|ray| (-ray.x).atan2(ray.y)).collect();
        unwrap(&mut angles);
        let height_of = |view: usize| self.vectors_of(view)[usize::from(!self.is_fan())].z;
        add_missing_turns(&mut angles, &Vec::from_iter((0..self.views()).map(height_of)));
        let last = angles.len() - 1;
        let sense = (angles[last] - angles[0]).signum();
        let climb = (height_of(last) - height_of(0)) / (angles[last] - angles[0]);
        let height = height_of(0) - climb * angles[0];

        // Each view as if it were at the angle 0 and at z = 0.
        let turned_back = |view: usize| {
            let [source, middle, across, down] =
                self.vectors_of(view).map(|vector| vector.rotate_z(-angles[view]));
            let rise = DVec3::Z * (height + climb * angles[view]);
            [if self.is_fan() { source - rise } else { source.normalize() }, middle - rise, across, down]
        };
        let first @ [source, middle, across, down] = turned_back(0);
        let reaches = [
            if self.is_fan() { 1.0 } else { across.length() * self.columns as f64 },
            1.0,
            self.columns as f64,
            self.rows as f64,
        ];
        let tolerance = MOST_STRAY * across.length();
        let is_like_first = |view: usize| {
            (turned_back(view).iter().zip(first).zip(reaches))
                .all(|((own, first), reach)| reach * own.distance(first) <= tolerance)
        };
        let leans = [if self.is_fan() { 0.0 } else { source.z }, 0.0, across.z, down.truncate().length()];
        let is_upright = leans.iter().zip(reaches).all(|(lean, reach)| reach * lean.abs() <= tolerance);
        let is_in_order = angles.windows(2).all(|pair| sense * (pair[1] - pair[0]) > 0.0);
        if !(is_in_order && is_upright && climb.is_normal() && (0..=last).all(is_like_first)) {
            return None;
        }

        // The ray through the axis now runs along y.
        let columns_to_axis = -middle.x / across.x;
        let reduction =
            if self.is_fan() { source.y / (source.y - middle.y - columns_to_axis * across.y) } else { 1.0 };
        let pixel = reduction * across.length();
        let column_sign = across.x.signum();
        (pixel > 0.0).then(|| Helix {
            angles,
            pixel,
            height: height / pixel,
            climb: climb / pixel,
            curvature: if self.is_fan() { -pixel / source.y } else { 0.0 },
            yaw: (across.y / across.x).atan(),
            axis_column: (self.columns - 1) as f64 / 2.0 + columns_to_axis,
            column_sign,
            level_row: (self.rows - 1) as f64 / 2.0 - middle.z / down.z,
            row_density: across.length() / down.z,
            detector: [self.rows, self.columns],
        })
    }
}

/// Whether some angles all rise, or all fall.
fn are_in_order(angles: &[f64]) -> bool {
    angles.is_sorted() || angles.is_sorted_by(|one, next| one >= next)
}

/// Adds whole turns to angles that wrap around, so that they go on as most of their steps do. A gap then has less than a turn.
fn unwrap(angles: &mut [f64]) {
    if are_in_order(angles) {
        return;
    }
    let sense = angles.windows(2).map(|pair| (pair[1] - pair[0]).sin().signum()).sum::<f64>().signum();
    for view in 1..angles.len() {
        let step = sense * (angles[view] - angles[view - 1]);
        angles[view] -= sense * TAU * ((step + MOST_STEP_BACK) / TAU).floor();
    }
}

/// Adds the whole turns that the `heights` of the views show to lie in a gap between their `angles`.
fn add_missing_turns(angles: &mut [f64], heights: &[f64]) {
    let steps: Vec<_> = angles.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let rises: Vec<_> = heights.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let mut climbs: Vec<_> = rises.iter().zip(&steps).map(|(rise, step)| rise / step).collect();
    climbs.sort_by(f64::total_cmp);
    let climb = climbs[climbs.len() / 2];
    let mut missing_turns = 0.0;
    for (angle, (rise, step)) in angles[1..].iter_mut().zip(rises.iter().zip(steps)) {
        missing_turns += ((rise / climb - step) / TAU).round();
        *angle += TAU * missing_turns;
    }
}

impl Helix {
    pub fn fan_angle(&self, offset: f64) -> f64 {
        (offset * self.curvature).clamp(-WIDEST_SINE, WIDEST_SINE).asin()
    }

    /// The offset of the rays that a column has.
    pub fn offset_at(&self, column: f64) -> f64 {
        let along = self.column_sign * (column - self.axis_column);
        let (sin, cos) = self.yaw.sin_cos();
        along * cos / (along * cos * self.curvature).hypot(1.0 + along * sin * self.curvature)
    }

    /// The column that has the rays with an offset.
    pub fn column_at(&self, offset: f64) -> f64 {
        self.axis_column + self.column_sign * offset / (self.fan_angle(offset) + self.yaw).cos()
    }

    /// By how much a ray with an offset rises for each unit that it advances, and for each row beyond the level one.
    pub fn slope_of_row(&self, offset: f64) -> f64 {
        self.curvature * (self.fan_angle(offset) + self.yaw).cos() / (self.yaw.cos() * self.row_density)
    }

    /// The least and the greatest offset that the detector has.
    pub fn offsets(&self) -> [f64; 2] {
        let [one, other] = [0.0, (self.detector[1] - 1) as f64].map(|column| self.offset_at(column));
        [one.min(other), one.max(other)]
    }

    /// The least and the greatest angle of the views.
    pub fn ends(&self) -> [f64; 2] {
        let [first, last] = [self.angles[0], self.angles[self.angles.len() - 1]];
        [first.min(last), first.max(last)]
    }

    /// The number of the view at an angle, with a fraction between two. Beyond the views, it is that of the nearest.
    pub fn view_at(&self, angle: f64) -> f64 {
        let sense = (self.angles[1] - self.angles[0]).signum();
        let next =
            self.angles.partition_point(|&own| sense * own < sense * angle).clamp(1, self.angles.len() - 1);
        let share = (angle - self.angles[next - 1]) / (self.angles[next] - self.angles[next - 1]);
        (next - 1) as f64 + share.clamp(0.0, 1.0)
    }

    /// The number of the view before the widest gap, and that gap in radians, if it is many steps wide.
    pub fn gap(&self) -> Option<(usize, f64)> {
        const LEAST_GAP: f64 = 0.15;
        let widest = self.steps().enumerate().max_by(|one, other| one.1.total_cmp(&other.1));
        widest.filter(|&(_, gap)| gap > LEAST_GAP.max(STEPS_IN_GAP * self.step()))
    }

    fn steps(&self) -> impl Iterator<Item = f64> {
        self.angles.windows(2).map(|pair| (pair[1] - pair[0]).abs())
    }

    /// The mean angle between two views, apart from gaps.
    pub fn step(&self) -> f64 {
        let mut steps: Vec<_> = self.steps().collect();
        steps.sort_by(f64::total_cmp);
        let median = steps[(steps.len() - 1) / 2];
        steps.retain(|&step| step <= STEPS_IN_GAP * median);
        steps.iter().sum::<f64>() / steps.len() as f64
    }

    /// The lowest and the highest z that a view sees above its source, at a distance `beyond` the axis.
    pub fn reach(&self, beyond: f64) -> [f64; 2] {
        let of_row = |row: f64| (row - self.level_row) / self.row_density * (1.0 + beyond * self.curvature);
        let [one, other] = [of_row(-0.5), of_row(self.detector[0] as f64 - 0.5)];
        [one.min(other), one.max(other)]
    }

    /// The least and the greatest angle from which any point is seen between two `heights`, within a `radius` of the axis.
    pub fn angles_seeing(&self, [low, high]: [f64; 2], radius: f64) -> [f64; 2] {
        let [far, near] = [radius, -radius].map(|beyond| self.reach(beyond));
        let of_source = [low - far[1].max(near[1]), high - far[0].min(near[0])];
        let [one, other] = of_source.map(|z| (z - self.height) / self.climb);
        [one.min(other), one.max(other)]
    }

    /// The widest fan angle of the detector.
    pub fn half_fan(&self) -> f64 {
        self.offsets().into_iter().map(|offset| self.fan_angle(offset).abs()).fold(0.0, f64::max)
    }

    /// The most that the path may climb in a turn, if every voxel within a `radius` is to be seen from all directions.
    pub fn greatest_feed(&self, radius: f64) -> f64 {
        let [low, high] = self.reach(0.0);
        let fan_angle = self.fan_angle(radius);
        TAU * (high - low) * fan_angle.cos().powi(2) / (PI + 2.0 * fan_angle)
    }
}
