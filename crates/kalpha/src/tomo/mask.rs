//! Which voxels or rays a method uses.

use std::fmt;
use std::sync::Arc;

use crate::error::{Result, error};

/// Whether an array belongs to the voxels, `[z, y, x]`, or to the rays, `[view, row, column]`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Elements {
    Voxels,
    Rays,
}

impl Elements {
    /// The axis of the slices or rows, which an array that holds for all of them lacks.
    fn slice_axis(self) -> usize {
        usize::from(self == Self::Rays)
    }
}

/// A number for each voxel or ray. With two axes, it holds for every slice or row.
#[derive(Clone, PartialEq)]
pub(super) struct Table<T> {
    pub shape: Vec<usize>,
    pub values: Arc<[T]>,
}

impl<T: Copy + Into<f32>> Table<T> {
    pub fn is_3d(&self) -> bool {
        self.shape.len() == 3
    }

    /// Refuses a table that does not suit an array of the `needed` shape. A table in 3D is compared only with an array that
    /// `is_whole`. `flag` names the table in the message.
    pub fn check(&self, flag: &str, elements: Elements, needed: [usize; 3], is_whole: bool) -> Result<()> {
        let Self { shape, values } = self;
        let axis = elements.slice_axis();
        let plane = [needed[1 - axis], needed[2]];
        let is_suitable = if self.is_3d() { !is_whole || shape[..] == needed } else { shape[..] == plane };
        if !is_suitable || values.len() != shape.iter().product::<usize>() {
            let needed = if self.is_3d() { &needed[..] } else { &plane };
            let count = values.len();
            return Err(error!(
                Argument,
                "{flag} has the shape {shape:?} and {count} values, but needs the shape {needed:?}"
            ));
        }
        if !is_whole && values.iter().all(|&value| value.into() == 0.0) {
            return Err(error!(
                Argument,
                "{flag} leaves nothing. It must be 0 only where nothing is to be used"
            ));
        }
        Ok(())
    }

    /// Multiplies the `weights` of a `part` by the table's numbers and by `factor`. Slices beyond the table take its nearest slice.
    pub fn weigh(&self, weights: &mut [f32], part: Part, factor: f32) {
        let [_, inner, length] = part.shape;
        let axis = part.elements.slice_axis();
        for (number, weights) in weights.chunks_mut(length).enumerate() {
            let mut place = [number / inner, number % inner];
            let line = if self.is_3d() {
                place[axis] = place[axis].saturating_add_signed(part.first).min(self.shape[axis] - 1);
                place[0] * self.shape[1] + place[1]
            } else {
                place[1 - axis]
            };
            for (weight, &value) in weights.iter_mut().zip(&self.values[line * length..]) {
                *weight *= factor * value.into();
            }
        }
    }
}

impl<T> Table<T> {
    pub fn sides(&self) -> String {
        self.shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ")
    }
}

/// Some slices of a volume, or some rows of its projections.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub elements: Elements,
    pub shape: [usize; 3],
    /// The number of the first slice or row.
    pub first: isize,
}

/// A choice among the voxels or among the rays.
#[derive(Clone, PartialEq)]
pub struct Mask(Selection);

#[derive(Clone, PartialEq)]
enum Selection {
    /// The largest disc that fits the slice.
    Disc,
    Array(Table<bool>),
}

impl Mask {
    /// The voxels whose middles are in the largest disc that fits the slice.
    pub fn disc() -> Self {
        Self(Selection::Disc)
    }

    /// The voxels or rays that are `true` in an array of `[y, x]` or `[view, column]`. It holds for every slice.
    pub fn new(shape: [usize; 2], is_used: &[bool]) -> Self {
        Self::of_any_shape(shape.into(), is_used)
    }

    /// The voxels or rays that are `true` in an array of `[z, y, x]` or `[view, row, column]`.
    pub fn new_3d(shape: [usize; 3], is_used: &[bool]) -> Self {
        Self::of_any_shape(shape.into(), is_used)
    }

    pub(crate) fn of_any_shape(shape: Vec<usize>, is_used: &[bool]) -> Self {
        Self(Selection::Array(Table { shape, values: is_used.into() }))
    }

    fn table(&self) -> Option<&Table<bool>> {
        if let Selection::Array(table) = &self.0 { Some(table) } else { None }
    }

    pub(super) fn is_disc(&self) -> bool {
        self.0 == Selection::Disc
    }

    pub(super) fn is_3d(&self) -> bool {
        self.table().is_some_and(Table::is_3d)
    }

    pub(super) fn bytes(&self) -> usize {
        self.table().map_or(0, |table| table.values.len())
    }

    /// Refuses a mask that selects nothing, or that does not suit an array of the `needed` shape. A mask in 3D is
    /// compared only with an array that `is_whole`. `flag` names the mask in the message.
    pub(super) fn check(
        &self,
        flag: &str,
        elements: Elements,
        needed: [usize; 3],
        is_whole: bool,
    ) -> Result<()> {
        self.table().map_or(Ok(()), |table| table.check(flag, elements, needed, is_whole))
    }

    /// Clears the `weights` of all that the mask leaves out of a `part`.
    pub(super) fn weigh(&self, weights: &mut [f32], part: Part) {
        if let Some(table) = self.table() {
            return table.weigh(weights, part, 1.0);
        }
        let [_, height, width] = part.shape;
        for (index, weight) in weights.iter_mut().enumerate() {
            // Distances from the middle are in half voxels, which makes them whole numbers.
            let y = (2 * (index / width % height) + 1).abs_diff(height);
            let x = (2 * (index % width) + 1).abs_diff(width);
            *weight *= f32::from(x * x + y * y <= height.min(width).pow(2));
        }
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some(table) = self.table() else { return out.write_str("disc") };
        let count = table.values.iter().filter(|&&is_used| is_used).count();
        let sum = kalpha_io::checksum(bytemuck::cast_slice(&table.values));
        write!(out, "{count} of {}, checksum {sum:08x}", table.sides())
    }
}
