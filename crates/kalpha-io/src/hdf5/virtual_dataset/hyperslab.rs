//! Regular hyperslabs: selections that are evenly spaced blocks along each axis.

use std::collections::BTreeSet;

use rust_hdf5::{Hyperslab, Selection};

/// The count or block size of a selection that grows with its dataset.
const UNLIMITED: u64 = u64::MAX;

/// The indices that a hyperslab selects along one axis: blocks of `block` indices, which start `stride` apart.
#[derive(Clone, Copy)]
pub(super) struct HyperslabAxis {
    pub start: usize,
    pub stride: usize,
    pub block: usize,
    /// The number of selected indices in all blocks together.
    pub length: usize,
}

impl HyperslabAxis {
    fn single_block(start: u64, length: u64) -> Self {
        let block = length.max(1) as usize;
        Self { start: start as usize, stride: block, block, length: length as usize }
    }

    /// An axis as HDF5 describes it. An unlimited one is cut at `extent`, the dataset's length along the axis.
    fn regular(start: u64, stride: u64, count: u64, block: u64, extent: usize) -> Option<Self> {
        if !are_plausible(&[start, stride, count, block]) || start == UNLIMITED {
            return None;
        }
        if block == UNLIMITED {
            return Some(Self::single_block(start, (extent as u64).saturating_sub(start)));
        }
        if count == 1 {
            return Some(Self::single_block(start, block));
        }
        if block == 0 || stride < block || stride == UNLIMITED {
            return None;
        }
        let mut axis = Self {
            start: start as usize,
            stride: stride as usize,
            block: block as usize,
            length: count.saturating_mul(block) as usize,
        };
        if count == UNLIMITED {
            axis.length = axis.count_below(extent);
        }
        Some(axis)
    }

    /// An axis from the start and the size of each block, if the blocks are of one size and evenly spaced.
    fn of_blocks(blocks: &BTreeSet<(u64, u64)>) -> Option<Self> {
        let &(start, block) = blocks.first()?;
        let stride = blocks.iter().nth(1).map_or(block, |(second_start, _)| second_start - start);
        let is_even = (0..).zip(blocks).all(|(number, &(own_start, own_size))| {
            are_plausible(&[own_start, own_size]) && own_start == start + number * stride && own_size == block
        });
        if !is_even || stride < block || start.max(block) == UNLIMITED {
            return None;
        }
        Some(Self {
            stride: stride.max(1) as usize,
            length: blocks.len() * block as usize,
            ..Self::single_block(start, block)
        })
    }

    /// The `number`th selected index, counted from 0.
    pub fn index(self, number: usize) -> usize {
        self.start + number / self.block * self.stride + number % self.block
    }

    /// How many of the selected indices are below `index`.
    pub fn count_below(self, index: usize) -> usize {
        let beyond = index.saturating_sub(self.start);
        (beyond / self.stride * self.block + (beyond % self.stride).min(self.block)).min(self.length)
    }

    pub fn block_count(self) -> usize {
        self.length.div_ceil(self.block)
    }

    /// This axis with only its `number`th block selected.
    pub fn only_block(self, number: usize) -> Self {
        Self { start: self.start + number * self.stride, length: self.block, ..self }
    }
}

fn are_plausible(numbers: &[u64]) -> bool {
    numbers.iter().all(|&number| number < 1 << 31 || number == UNLIMITED)
}

/// The axes of a selection in a dataset of this `shape`, or `None` if the selection is not a regular hyperslab.
pub(super) fn axes_of(selection: &Selection, shape: &[usize]) -> Option<Vec<HyperslabAxis>> {
    match selection {
        Selection::Hyperslab { rank, form: Hyperslab::Regular(grid) } if *rank == shape.len() => {
            let along = |axis: usize| {
                HyperslabAxis::regular(
                    grid.start[axis],
                    grid.stride[axis],
                    grid.count[axis],
                    grid.block[axis],
                    shape[axis],
                )
            };
            (0..*rank).map(along).collect()
        }
        _ => axes_of_listed_blocks(selection, shape),
    }
}

/// Recognises a regular hyperslab whose blocks are listed one by one, as they are in older files.
fn axes_of_listed_blocks(selection: &Selection, shape: &[usize]) -> Option<Vec<HyperslabAxis>> {
    let extents: Vec<_> = shape.iter().map(|&length| length as u64).collect();
    let boxes = selection.to_boxes(&extents).ok()?;
    let along = |axis: usize| {
        let blocks = boxes.iter().map(|(start, count)| (start[axis], count[axis])).collect();
        HyperslabAxis::of_blocks(&blocks)
    };
    let axes = (0..shape.len()).map(along).collect::<Option<Vec<_>>>()?;
    let blocks_in_grid: f64 = axes.iter().map(|axis| axis.block_count().max(1) as f64).product();
    (blocks_in_grid == boxes.len() as f64).then_some(axes)
}

/// The number of values that a hyperslab selects. It is a float, so that a damaged file cannot make it overflow.
pub(super) fn value_count(axes: &[HyperslabAxis]) -> f64 {
    axes.iter().map(|axis| axis.length as f64).product()
}
