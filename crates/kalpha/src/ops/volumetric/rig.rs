//! Where each view's rays go, and where it sees each point.

use std::ops::Range;

use glam::{DMat3, DVec2, DVec3, DVec4};

/// Vectors that have been through single precision are upright within this.
const UPRIGHT: f64 = 1e-6;

/// One view. Its detector has been moved along the rays, to pass through the origin.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pose {
    /// The ray of a pixel passes through P = `middle` + column `across` + row `down`, along `direction` + `spread` P.
    middle: DVec3,
    across: DVec3,
    down: DVec3,
    direction: DVec3,
    spread: f64,
    /// Their products with a point are its column and row times its depth, and that depth, which is 1 at the origin.
    matrix: [DVec4; 3],
}

/// A [`Pose`] as kernels have it.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Packed {
    /// The fourth is the spread.
    pub middle: [f32; 4],
    pub across: [f32; 4],
    pub down: [f32; 4],
    pub direction: [f32; 4],
    pub matrix: [[f32; 4]; 3],
}

#[derive(Debug, Clone)]
pub(crate) struct Rig {
    pub poses: Vec<Pose>,
    /// Rows and columns.
    pub detector: [usize; 2],
    /// `[z, y, x]`.
    pub shape: [usize; 3],
    /// A voxel's sides over its width.
    pub aspects: DVec3,
}

impl Pose {
    /// From the source or the rays' direction, the detector's middle, and the steps to the next column and row.
    pub fn new(is_cone: bool, [source, middle, across, down]: [DVec3; 4]) -> Self {
        let upright =
            |down: DVec3| (down.truncate().length() <= UPRIGHT * down.z.abs()).then_some(DVec3::Z * down.z);
        let inverse_rows = |columns: [DVec3; 3], from: DVec3| {
            let rows = DMat3::from_cols(columns[0], columns[1], columns[2]).inverse().transpose();
            [0, 1, 2].map(|row| rows.col(row).extend(-rows.col(row).dot(from)))
        };
        if is_cone {
            let normal = across.cross(down);
            let scale = -source.dot(normal) / (middle - source).dot(normal);
            let [ray, across, down] =
                [middle - source, across, upright(down).unwrap_or(down)].map(|v| v * scale);
            // With the origin behind the source, no depth is a number.
            let matrix = inverse_rows([across, down, ray], source).map(|row| row * scale.sqrt().signum());
            let spread = source.length_recip();
            return Self { middle: source + ray, across, down, direction: -source * spread, spread, matrix };
        }
        let direction = source.normalize();
        let level = source.normalize().truncate();
        let down =
            upright(down - direction * down.truncate().dot(level) / level.length_squared()).unwrap_or(down);
        let middle = middle.reject_from(direction);
        let [column, row, _] = inverse_rows([across, down, direction], middle);
        Self { middle, across, down, direction, spread: 0.0, matrix: [column, row, DVec4::W] }
    }

    pub fn depth(&self, point: DVec3) -> f64 {
        self.matrix[2].dot(point.extend(1.0))
    }

    /// By how much a step of up to 1 along each axis changes the depth.
    pub fn nearness(&self) -> f64 {
        self.matrix[2].truncate().abs().element_sum()
    }

    /// The column and the row of a point.
    pub fn pixel(&self, point: DVec3) -> DVec2 {
        DVec2::from([0, 1].map(|axis| self.matrix[axis].dot(point.extend(1.0)))) / self.depth(point)
    }

    /// How these two change along each axis there.
    pub fn slopes(&self, point: DVec3) -> [DVec3; 2] {
        let pixel = self.pixel(point);
        [0, 1].map(|axis| (self.matrix[axis] - pixel[axis] * self.matrix[2]).truncate() / self.depth(point))
    }

    /// The same from a detector whose columns are numbered higher by this.
    pub fn shifted(mut self, columns: f64) -> Self {
        self.middle -= columns * self.across;
        self.matrix[0] += columns * self.matrix[2];
        self
    }

    fn packed(&self) -> Packed {
        let [middle, across, down, direction] = [self.middle, self.across, self.down, self.direction]
            .map(|vector| vector.extend(self.spread).as_vec4().to_array());
        Packed { middle, across, down, direction, matrix: self.matrix.map(|row| row.as_vec4().to_array()) }
    }
}

impl Packed {
    #[inline(always)]
    pub fn spread(&self) -> f32 {
        self.middle[3]
    }

    /// A point of a pixel's ray, and its direction.
    #[inline(always)]
    pub fn ray(&self, column: f32, row: f32) -> [[f32; 3]; 2] {
        let point =
            [0, 1, 2].map(|axis| row * self.down[axis] + (column * self.across[axis] + self.middle[axis]));
        [point, [0, 1, 2].map(|axis| point[axis] * self.spread() + self.direction[axis])]
    }
}

pub(super) fn half(count: usize) -> f64 {
    (count as f64 - 1.0) / 2.0
}

impl Rig {
    pub(super) fn packed(&self) -> Vec<Packed> {
        self.poses.iter().map(Pose::packed).collect()
    }

    /// The middles of the outermost voxels of some slices, each moved out by `margin`.
    pub fn corners(&self, slices: &Range<isize>, margin: f64) -> [DVec3; 8] {
        let [_, height, width] = self.shape;
        self.signed_box_corners([slices.clone(), 0..height as isize, 0..width as isize], margin)
    }

    /// The middles of the outermost voxels of a box with these `indices` along z, y and x, each moved out by `margin`.
    pub(super) fn box_corners(&self, indices: [&Range<usize>; 3], margin: f64) -> [DVec3; 8] {
        self.signed_box_corners(indices.map(|range| range.start as isize..range.end as isize), margin)
    }

    /// Like [`Self::box_corners`], for a box that may start before the volume.
    fn signed_box_corners(&self, indices: [Range<isize>; 3], margin: f64) -> [DVec3; 8] {
        let [z, y, x] = [0, 1, 2].map(|axis| {
            let middle = half(self.shape[axis]);
            [indices[axis].start as f64 - middle - margin, (indices[axis].end - 1) as f64 - middle + margin]
        });
        std::array::from_fn(|corner| DVec3::new(x[corner % 2], y[corner / 2 % 2], z[corner / 4]))
    }

    pub fn all_slices(&self) -> Range<isize> {
        0..self.shape[0] as isize
    }

    /// The least and the most column and row at which some views see any of `points`, counted from the first pixel.
    pub fn shadow(&self, views: Range<usize>, points: &[DVec3]) -> [DVec2; 2] {
        let pixels = self.poses[views].iter().flat_map(|pose| points.iter().map(|&point| pose.pixel(point)));
        let ends = pixels.fold([DVec2::MAX, DVec2::MIN], |[least, most], at| [least.min(at), most.max(at)]);
        ends.map(|end| end + DVec2::new(half(self.detector[1]), half(self.detector[0])))
    }

    /// The rows that some views need for some slices, by either primitive. They may be off the detector.
    pub fn rows(&self, views: Range<usize>, slices: &Range<isize>) -> Range<isize> {
        let [least, most] = self.shadow(views, &self.corners(slices, 1.0));
        (least.y - 0.1).floor() as isize..((most.y + 0.1).ceil() as isize).saturating_add(1)
    }

    /// Whether a vertical line has one column and one depth in each view.
    pub(super) fn is_upright(&self) -> bool {
        self.poses.iter().all(|pose| pose.down.truncate() == DVec2::ZERO)
    }

    /// Whether all rays of an upright rig climb less than they advance along x or y.
    pub(super) fn is_shallow(&self) -> bool {
        let [rows, columns] = self.detector.map(half);
        self.poses.iter().all(|pose| {
            let middle = pose.direction + pose.spread * pose.middle;
            let across = pose.spread * pose.across;
            let climb = middle.z.abs() + columns * across.z.abs() + rows * (pose.spread * pose.down.z).abs();
            let level = middle.truncate();
            climb
                <= 0.7
                    * across
                        .truncate()
                        .try_normalize()
                        .map_or(level.length(), |along| along.perp_dot(level).abs())
        })
    }

    /// The most columns and rows that the shadow of a box with these `sides` covers, anywhere in `slices`.
    pub(super) fn widest_shadow(&self, sides: DVec3, slices: &Range<isize>) -> [f64; 2] {
        // In a cone, the steepest slopes are not at the nearest points. Smaller parts of the volume keep the two apart.
        let parts = if self.poses.iter().all(|pose| pose.spread == 0.0) { 1 } else { 4 };
        let [_, height, width] = self.shape;
        let share = |count: usize, part: usize| {
            (count * part / parts) as isize..(count * (part + 1)).div_ceil(parts) as isize
        };
        let mut widest = [0.0f64; 2];
        for part in 0..parts * parts {
            let indices = [slices.clone(), share(height, part / parts), share(width, part % parts)];
            let corners = self.signed_box_corners(indices, 1.0);
            for pose in &self.poses {
                let nearest = corners.iter().map(|&corner| pose.depth(corner)).fold(f64::MAX, f64::min);
                for corner in corners {
                    let scale = pose.depth(corner) / nearest;
                    for (widest, slopes) in widest.iter_mut().zip(pose.slopes(corner)) {
                        *widest = widest.max(slopes.abs().dot(sides) * scale);
                    }
                }
            }
        }
        widest
    }
}
