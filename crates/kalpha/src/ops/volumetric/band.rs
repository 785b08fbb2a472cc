//! A *band* of filtered rows of all views, from which slices are summed.
//!
//! All other rows count as zero. So the sums of a detector's bands add up to the sum of the whole detector.

use std::ops::Range;

use rayon::prelude::*;

use super::Rig;
use super::lanes::{Axis, SLACK};
use crate::device::{Backend, Footprint, arguments, index};
use crate::{Array, Device, Layout, Result};

const THREADS: usize = 256;

pub(crate) struct Band {
    /// `[view, row, column]`, but on the CPU `[view, column, row]` with a border.
    values: Array<f32>,
    /// Those of the padded rows that the volume's shadow covers.
    columns: Range<isize>,
    /// The detector rows that it holds now.
    rows: Range<usize>,
    capacity: usize,
}

/// What an array has of each view. All else counts as zero.
pub(crate) struct Frames<'a> {
    pub values: &'a Array<f32>,
    pub first_column: isize,
    pub rows: Range<usize>,
    /// Beyond these, the first and the last row repeat.
    pub repeated: Option<Range<usize>>,
}

impl Frames<'_> {
    /// The first and the last row, to which any other is clamped before it is looked up.
    pub(super) fn row_limits(&self) -> [i32; 2] {
        self.repeated.as_ref().map_or([i32::MIN, i32::MAX], |rows| [rows.start as i32, rows.end as i32 - 1])
    }

    /// The axes of the columns and of the rows of a band on the CPU.
    pub(super) fn axes_on_cpu(&self) -> [Axis; 2] {
        let [stored_columns, pitch] = [1, 2].map(|axis| self.values.shape()[axis]);
        let columns =
            Axis::bordered(self.first_column, stored_columns - bordered_shape([0, pitch - 3, 0])[1]);
        let rows = Axis::bordered(self.rows.start as isize, self.rows.len());
        let Some(repeated) = &self.repeated else { return [columns, rows] };
        let position = |row: usize| (row as f32 - rows.origin).clamp(rows.lowest, rows.highest);
        [columns, Axis { lowest: position(repeated.start), highest: position(repeated.end - 1), ..rows }]
    }

    /// The rows that a band on the CPU has of one detector column. There are none if it lacks that column.
    pub(super) fn column_on_cpu<'v>(&self, values: &'v [f32], view: usize, column: isize) -> &'v [f32] {
        let stored_columns = self.values.shape()[1];
        let pitch = self.values.shape()[2];
        match usize::try_from(1 + column - self.first_column) {
            Ok(stored) if stored < stored_columns => {
                &values[(view * stored_columns + stored) * pitch + 1..][..self.rows.len()]
            }
            _ => &[],
        }
    }
}

/// The shape `[view, column, row]` of a band on the CPU. Each view has a border of zeros, so that interpolation needs no tests.
pub(super) fn bordered_shape([views, rows, columns]: [usize; 3]) -> [usize; 3] {
    let pitch = rows + 3;
    [views, columns + 3 + SLACK.div_ceil(pitch), pitch]
}

/// The columns of a row of the length `padded` that the volume's shadow covers. Those below 0 are at the row's end.
pub(crate) fn shadowed_columns(rig: &Rig, padded: usize) -> Range<isize> {
    let [least, most] = rig.shadow(0..rig.poses.len(), &rig.corners(&rig.all_slices(), 0.0));
    let end = ((padded + rig.detector[1]) / 2) as isize;
    let start = (least.x as isize - 2).clamp(end - padded as isize, end - 1);
    start..(most.x as isize + 3).clamp(start + 1, end)
}

fn shape(device: &Device, rig: &Rig, capacity: usize, padded: usize) -> [usize; 3] {
    let views = rig.poses.len();
    let columns = shadowed_columns(rig, padded).len();
    match device.backend() {
        Backend::Cpu(_) => bordered_shape([views, capacity, columns]),
        // Kernels load four pixels at once.
        Backend::Gpu(_) => [views, capacity, columns.next_multiple_of(4)],
    }
}

impl Band {
    pub fn footprint(device: &Device, rig: &Rig, capacity: usize, padded: usize) -> Footprint {
        Footprint::on_device(&[&shape(device, rig, capacity, padded)[..], &[4]].concat())
    }

    /// An empty band with room for `capacity` rows, which are `padded` long.
    pub fn new(device: &Device, rig: &Rig, capacity: usize, padded: usize) -> Result<Self> {
        Ok(Self {
            values: Array::zeros(device, &shape(device, rig, capacity, padded))?,
            columns: shadowed_columns(rig, padded),
            rows: 0..0,
            capacity,
        })
    }

    pub fn has_room_for(&self, rows: usize) -> bool {
        self.rows.len() + rows <= self.capacity
    }

    pub fn clear(&mut self) {
        self.rows = 0..0;
    }

    /// Its rows. Beyond those that are `repeated`, the first and the last of them stand in.
    pub fn frames(&self, repeated: Option<Range<usize>>) -> Frames<'_> {
        Frames { values: &self.values, first_column: self.columns.start, rows: self.rows.clone(), repeated }
    }

    /// Appends the detector's next `rows` from the start of `cells`, which is `[view, padded column, row]`.
    pub fn push(&mut self, cells: &Array<f32>, rows: Range<usize>) -> Result<()> {
        let places = self.rows.len()..self.rows.len() + rows.len();
        self.rows = rows.start - places.start..rows.end;
        match cells.device().backend() {
            Backend::Cpu(_) => self.copy_on_cpu(cells, places),
            Backend::Gpu(_) => self.copy_on_gpu(cells, places),
        }
    }

    /// Makes room by dropping the rows before `first_kept`. Only a band on a GPU can do that.
    pub fn drop_before(&mut self, first_kept: usize) -> Result<()> {
        let dropped = first_kept.clamp(self.rows.start, self.rows.end) - self.rows.start;
        if dropped == 0 {
            return Ok(());
        }
        self.rows.start += dropped;
        let gpu = self.values.device().gpu()?;
        let kernel = gpu.kernel("move_up", "", || include_str!("band.cl").into())?;
        let columns = self.values.shape()[2];
        let groups = self.values.shape()[0] * columns.div_ceil(THREADS);
        let all = arguments![
            self.values.buffer()?,
            index(self.capacity)?,
            index(columns)?,
            index(dropped)?,
            index(self.rows.len())?
        ];
        gpu.launch(&kernel, groups, THREADS, &all)
    }

    fn copy_on_gpu(&mut self, cells: &Array<f32>, places: Range<usize>) -> Result<()> {
        let band = self.values.layout().permute(&[0, 2, 1])?;
        let Range { start, end } = self.columns;
        let padded = cells.shape()[1] as isize;
        // The padding to the left is at the end.
        for part in [start..end.min(0), start.max(0)..end].into_iter().filter(|part| !part.is_empty()) {
            let of = |all: Layout, first: isize, rows| {
                all.slice(1, first as usize..first as usize + part.len())?.slice(2, rows)
            };
            let from = of(cells.layout(), part.start.rem_euclid(padded), 0..places.len())?;
            self.values.copy_part(&of(band.clone(), part.start - start, places.clone())?, cells, &from)?;
        }
        Ok(())
    }

    fn copy_on_cpu(&mut self, cells: &Array<f32>, places: Range<usize>) -> Result<()> {
        let padded = cells.shape()[1];
        let batch = cells.shape()[2];
        let pitch = self.values.shape()[2];
        let frame_length = self.values.shape()[1] * pitch;
        let copy_view = |(frame, cells): (&mut [f32], &[f32])| {
            for (line, column) in frame[pitch..].chunks_mut(pitch).zip(self.columns.clone()) {
                // The padding to the left is at the end.
                let column = if column < 0 { column + padded as isize } else { column } as usize;
                let (new, after) = line[1 + places.start..].split_at_mut(places.len());
                new.copy_from_slice(&cells[column * batch..][..places.len()]);
                after[..2].fill(0.0);
            }
        };
        let frames = self.values.host_mut()?.par_chunks_mut(frame_length);
        let views = frames.zip(cells.host()?.par_chunks(padded * batch));
        cells.device().cpu().pool.install(|| views.for_each(copy_view));
        Ok(())
    }
}
