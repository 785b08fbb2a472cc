//! What a viewer keeps of a volume whose slices go by once: the voxels near two vertical planes, and a binned copy.

use std::ops::Range;

use rayon::prelude::*;

use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::{Device, Result};

/// A volume is kept whole if it has no more voxels than this, and fits the budget.
const MOST_WHOLE_VOXELS: usize = 1 << 28;
/// Of a larger volume, this many planes are kept on each side of one that was asked for.
const NEIGHBOURS: usize = 8;
/// The longest side of the binned copy. The second one is for a small budget.
const BINNED_SIDES: [usize; 2] = [256, 64];

/// One plane of a volume, or one frame.
pub struct Image {
    /// The rows and the columns of `values`.
    pub shape: [usize; 2],
    /// How many voxels or pixels each value stands for, along each side.
    pub bin: usize,
    /// The values, with the columns fastest.
    pub values: Vec<f32>,
}

impl Image {
    pub(crate) fn new(shape: [usize; 2], values: Vec<f32>) -> Self {
        Self { shape, bin: 1, values }
    }

    /// The same image, binned until no side is longer than `most_side`.
    #[must_use]
    pub fn within(self, most_side: usize) -> Self {
        let [rows, columns] = self.shape;
        if rows.max(columns) <= most_side {
            return self;
        }
        let mut copy = BinnedCopy::new([1, rows, columns], most_side);
        copy.add(0, &self.values);
        Self { shape: [copy.shape[1], copy.shape[2]], bin: self.bin * copy.bin, values: copy.values }
    }
}

/// The means of a volume over cubes of voxels. The cubes at its far ends may be cut short.
pub struct BinnedCopy {
    /// The cubes along z, y and x.
    pub shape: [usize; 3],
    /// The voxels along each side of a cube.
    pub bin: usize,
    /// The means, as `[z, y, x]`. A value that is not finite counts as 0.
    pub values: Vec<f32>,
    whole: [usize; 3],
}

impl BinnedCopy {
    fn bin_for(whole: [usize; 3], most_side: usize) -> usize {
        whole.into_iter().fold(1, usize::max).div_ceil(most_side.max(1))
    }

    fn new(whole: [usize; 3], most_side: usize) -> Self {
        let bin = Self::bin_for(whole, most_side);
        let shape = whole.map(|side| side.div_ceil(bin));
        Self { shape, bin, values: vec![0.0; shape.iter().product()], whole }
    }

    fn add(&mut self, z: usize, slice: &[f32]) {
        let bin = self.bin;
        let [depth, _, width] = self.whole;
        let [_, rows, columns] = self.shape;
        let slices_in_cube = bin.min(depth - z / bin * bin);
        let layer = &mut self.values[z / bin * rows * columns..][..rows * columns];
        layer.par_chunks_mut(columns).zip(slice.par_chunks(bin * width)).for_each(|(means, band)| {
            let share = 1.0 / (slices_in_cube * band.len() / width) as f32;
            for line in band.chunks(width) {
                for (mean, run) in means.iter_mut().zip(line.chunks(bin)) {
                    let sum: f32 = run.iter().filter(|value| value.is_finite()).sum();
                    *mean += share * sum / run.len() as f32;
                }
            }
        });
    }

    fn plane(&self, axis: usize, index: usize) -> Image {
        Image { bin: self.bin, ..plane_of(&self.values, self.shape, axis, index / self.bin) }
    }
}

/// The plane of an array `[z, y, x]` at an `index` along an `axis`.
fn plane_of(values: &[f32], shape: [usize; 3], axis: usize, index: usize) -> Image {
    let strides = [shape[1] * shape[2], shape[2], 1];
    let [down, across] = [[1, 2], [0, 2], [0, 1]][axis];
    let line = |row: usize| {
        let first = index * strides[axis] + row * strides[down];
        values[first..].iter().step_by(strides[across]).take(shape[across]).copied()
    };
    Image::new([shape[down], shape[across]], (0..shape[down]).flat_map(line).collect())
}

/// Some rows and columns of all slices.
struct Block {
    ranges: [Range<usize>; 2],
    values: Vec<f32>,
}

/// Which parts of a volume to keep.
#[derive(Clone)]
pub(crate) struct Selection {
    shape: [usize; 3],
    /// The rows and the columns of each block.
    pub blocks: Vec<[Range<usize>; 2]>,
    binned_side: usize,
}

impl Selection {
    /// The least that shows the vertical planes through a `place`, which is its y and its x.
    pub fn least(shape: [usize; 3], place: [usize; 2]) -> Self {
        Self::near(shape, place, 0, BINNED_SIDES[1])
    }

    fn near(shape: [usize; 3], [y, x]: [usize; 2], neighbours: usize, binned_side: usize) -> Self {
        let [_, height, width] = shape;
        let around =
            |middle: usize, end: usize| middle.saturating_sub(neighbours)..end.min(middle + neighbours + 1);
        let blocks = vec![[around(y, height), 0..width], [0..height, around(x, width)]];
        Self { shape, blocks, binned_side }
    }

    /// The most that fits on a device, with what is needed `besides`.
    pub fn most(shape: [usize; 3], place: [usize; 2], device: &Device, besides: Footprint) -> Result<Self> {
        let [depth, height, width] = shape;
        let whole = Self { shape, blocks: vec![[0..height, 0..width]], binned_side: BINNED_SIDES[0] };
        let is_small = depth.saturating_mul(height).saturating_mul(width) <= MOST_WHOLE_VOXELS;
        let parts = [Self::near(shape, place, NEIGHBOURS, BINNED_SIDES[0]), Self::least(shape, place)];
        let choices = is_small.then_some(whole).into_iter().chain(parts);
        device.first_that_fits(choices, |choice| besides + choice.footprint(), "look at a smaller part")
    }

    pub fn is_whole(&self) -> bool {
        self.blocks.len() == 1
    }

    /// The memory for what is kept, and for two copies of a plane on their way to the viewer.
    pub fn footprint(&self) -> Footprint {
        let [depth, height, width] = self.shape;
        let of_block =
            |[rows, columns]: &[Range<usize>; 2]| Footprint::on_host(&[depth, rows.len(), columns.len(), 4]);
        let bin = BinnedCopy::bin_for(self.shape, self.binned_side);
        let [binned_depth, binned_height, binned_width] = self.shape.map(|side| side.div_ceil(bin));
        self.blocks.iter().map(of_block).sum::<Footprint>()
            + Footprint::on_host(&[binned_depth, binned_height, binned_width, 6])
            + Footprint::on_host(&[2, depth.max(height), width.max(height), 4])
    }
}

pub(crate) struct Sections {
    pub selection: Selection,
    blocks: Vec<Block>,
    /// There is a copy only if whole slices have been added.
    binned: Option<BinnedCopy>,
}

impl Sections {
    pub fn new(selection: Selection) -> Result<Self> {
        let block = |ranges: &[Range<usize>; 2]| {
            let values = zeroed_vec(selection.shape[0] * ranges[0].len() * ranges[1].len())?;
            Ok(Block { ranges: ranges.clone(), values })
        };
        Ok(Self {
            blocks: selection.blocks.iter().map(block).collect::<Result<_>>()?,
            binned: None,
            selection,
        })
    }

    /// Takes the whole slice number `z`.
    pub fn add(&mut self, z: usize, slice: &[f32]) {
        let Selection { shape, binned_side, .. } = self.selection;
        self.binned.get_or_insert_with(|| BinnedCopy::new(shape, binned_side)).add(z, slice);
        for Block { ranges: [rows, columns], values } in &mut self.blocks {
            let places = values[z * rows.len() * columns.len()..].chunks_mut(columns.len());
            for (row, place) in rows.clone().zip(places) {
                place.copy_from_slice(&slice[row * shape[2]..][columns.clone()]);
            }
        }
    }

    /// Takes only that part of the slice number `z` which one `block` keeps.
    pub fn add_to_block(&mut self, block: usize, z: usize, part: &[f32]) {
        self.blocks[block].values[z * part.len()..][..part.len()].copy_from_slice(part);
    }

    fn block_with(&self, axis: usize, index: usize) -> Option<&Block> {
        let [_, height, width] = self.selection.shape;
        self.blocks.iter().find(|Block { ranges: [rows, columns], .. }| match axis {
            0 => rows.len() == height && columns.len() == width,
            1 => rows.contains(&index) && columns.len() == width,
            _ => rows.len() == height && columns.contains(&index),
        })
    }

    pub fn has_plane(&self, axis: usize, index: usize) -> bool {
        self.block_with(axis, index).is_some()
    }

    /// The plane at an `index` along an `axis`, if it has been kept.
    pub fn plane(&self, axis: usize, index: usize) -> Option<Image> {
        let Block { ranges: [rows, columns], values } = self.block_with(axis, index)?;
        let first = [0, rows.start, columns.start][axis];
        Some(plane_of(values, [self.selection.shape[0], rows.len(), columns.len()], axis, index - first))
    }

    /// The same plane of the binned copy.
    pub fn binned_plane(&self, axis: usize, index: usize) -> Option<Image> {
        Some(self.binned.as_ref()?.plane(axis, index))
    }

    pub fn binned(&self) -> Option<&BinnedCopy> {
        self.binned.as_ref()
    }
}

/// A plane that a viewer asks for.
#[derive(Debug, Clone, Copy)]
pub struct PlaneRequest {
    /// The axis that is square to the plane: 0 for z, 1 for y and 2 for x.
    pub axis: usize,
    /// The z, y and x of a voxel in the plane. A place beyond the volume is moved into it, and none is the middle.
    pub place: Option<[usize; 3]>,
    /// Whether a binned plane that is at hand will do, in place of a pass through the whole volume.
    pub accepts_binned: bool,
}

/// A request whose place is within its volume.
#[derive(Clone, Copy)]
pub(crate) struct Plane {
    pub axis: usize,
    place: [usize; 3],
    accepts_binned: bool,
}

impl PlaneRequest {
    pub(crate) fn within(self, shape: [usize; 3]) -> Plane {
        let index =
            |axis: usize| self.place.map_or(shape[axis] / 2, |place| place[axis].min(shape[axis] - 1));
        Plane {
            axis: self.axis.min(2),
            place: std::array::from_fn(index),
            accepts_binned: self.accepts_binned,
        }
    }
}

impl Plane {
    pub(crate) fn index(self) -> usize {
        self.place[self.axis]
    }

    pub(crate) fn y_and_x(self) -> [usize; 2] {
        [self.place[1], self.place[2]]
    }

    /// The plane, if what has been kept of a volume answers the request.
    pub(crate) fn answer_from(self, sections: &Sections) -> Option<Image> {
        let binned = || {
            sections.binned_plane(self.axis, self.index()).filter(|_| self.accepts_binned && self.axis > 0)
        };
        sections.plane(self.axis, self.index()).or_else(binned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kept_planes_are_those_of_the_volume_and_the_binned_copy_has_its_means() {
        let shape = [5, 40, 131];
        let value = |z: usize, y: usize, x: usize| (10_000 * z + 200 * y + x) as f32;
        let mut sections = Sections::new(Selection::near(shape, [3, 100], NEIGHBOURS, 64)).unwrap();
        for z in [4, 0, 2, 1, 3] {
            sections.add(z, &Vec::from_iter((0..40 * 131).map(|at| value(z, at / 131, at % 131))));
        }
        assert_eq!(sections.plane(1, 11).unwrap().values[2 * 131 + 7], value(2, 11, 7));
        assert_eq!(sections.plane(2, 92).unwrap().values[4 * 40 + 39], value(4, 39, 92));
        assert!(!sections.has_plane(1, 12) && !sections.has_plane(2, 91) && !sections.has_plane(0, 1));
        let binned = sections.binned().unwrap();
        assert_eq!(binned.shape, [2, 14, 44]);
        // The last cube has two slices, one row and two columns.
        assert!((binned.values.last().unwrap() - (35_000.0 + 200.0 * 39.0 + 129.5)).abs() < 0.01);
    }
}
