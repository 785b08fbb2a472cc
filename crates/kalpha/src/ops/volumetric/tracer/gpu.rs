use std::collections::HashMap;
use std::ops::Range;

use kalpha_gpu::{Buffer, Kernel};

use super::{Views, bundles};
use crate::device::{arguments, defines, index};
use crate::error::error;
use crate::ops::cut;
use crate::ops::volumetric::band::Frames;
use crate::ops::volumetric::gather::{Gather, Weights};
use crate::ops::volumetric::{POSE, Rig};
use crate::{Array, Device, Result};

/// The columns of a group. Each has a warp, whose threads are rows.
const COLUMNS: usize = 8;
/// The rows of a thread, where they share their way across the slices.
const UPRIGHT_ROWS: usize = 4;
/// Views whose groups start one after another, and so find one another's voxels in the cache.
const VIEW_RUN: usize = 16;

pub(super) struct Tracer {
    forward: Kernel,
    rows_each: usize,
    /// The faster kernel, if the views are of its kind.
    in_bundles: Option<Kernel>,
    /// Whether the views with this first, stride and end are close enough together for that kernel.
    are_close: HashMap<[usize; 3], bool>,
    gather: Gather,
    poses: Buffer,
    /// `[y, x, z]`, with one zero before each. At least two zeros follow each.
    packed: Array<f32>,
    depth: usize,
}

/// The most values that a vertical line of the packed volume can have, since the kernels' indices have 32 bits.
fn longest_line([_, height, width]: [usize; 3]) -> usize {
    u32::MAX as usize / (height + 3) / (width + 3)
}

/// The values of a line with `depth` voxels, in whole runs of four. The last run is zero.
fn padded_line(depth: usize) -> usize {
    (depth + 1).next_multiple_of(4) + 4
}

pub(super) fn packed_shape(shape @ [depth, height, width]: [usize; 3]) -> [usize; 3] {
    [height + 3, width + 3, padded_line(depth).min(longest_line(shape))]
}

impl Tracer {
    pub fn new(device: &Device, rig: &Rig, depth: usize) -> Result<Self> {
        let gpu = device.gpu()?;
        let longest = longest_line(rig.shape);
        // The very widest slices leave no room for padding, and are not traced in bundles.
        let is_padded = longest >= padded_line(1);
        let depth = depth.min(if is_padded { longest / 4 * 4 - 5 } else { longest.saturating_sub(3) });
        if depth == 0 {
            return Err(error!(
                Argument,
                "these slices are too large to project on a GPU. Set --size below 32765, or --device cpu"
            ));
        }
        let gather = Gather::new(gpu, rig, Weights::Joseph)?;
        let rows_each = if gather.is_staged { UPRIGHT_ROWS } else { 1 };
        let names = defines!(
            COLUMNS = COLUMNS,
            ROWS_EACH = rows_each,
            VIEW_RUN = VIEW_RUN,
            UPRIGHT = u8::from(gather.is_staged)
        );
        Ok(Self {
            forward: gpu.build(&(names + POSE + include_str!("forward.cl")))?.kernel("forward")?,
            poses: gpu.table(&rig.packed())?,
            packed: Array::zeros(device, &packed_shape([depth, rig.shape[1], rig.shape[2]]))?,
            rows_each,
            in_bundles: if gather.is_staged && is_padded { bundles::kernel(gpu)? } else { None },
            are_close: HashMap::new(),
            gather,
            depth,
        })
    }

    pub fn forward(
        &mut self,
        rig: &Rig,
        (volume, slices): (&Array<f32>, Range<usize>),
        (projections, views): (&mut Array<f32>, &Views),
        is_added: bool,
    ) -> Result<()> {
        let [depth, height, width] = rig.shape;
        let [rows, columns] = rig.detector;
        let traced = views.traced();
        let count = traced.of(views.held.end).len();
        let gpu = volume.device().gpu()?;
        let are_close = || {
            let all = rig.packed();
            let poses: Vec<_> = traced.of(views.held.end).map(|view| all[view]).collect();
            volume.device().cpu().pool.install(|| bundles::can_trace(rig, &poses))
        };
        let key = [traced.first, traced.stride, views.held.end];
        let in_bundles =
            self.in_bundles.as_ref().filter(|_| *self.are_close.entry(key).or_insert_with(are_close));
        for part in cut(0..slices.len(), self.depth).filter(|_| count > 0) {
            if part.len() < self.depth {
                self.packed.zero()?;
            }
            let inside = self
                .packed
                .layout()
                .slice(0, 1..height + 1)?
                .slice(1, 1..width + 1)?
                .slice(2, 1..part.len() + 1)?;
            self.packed.copy_part(
                &inside,
                volume,
                &volume.layout().slice(0, part.clone())?.permute(&[1, 2, 0])?,
            )?;
            let counts = [
                traced.first,
                traced.stride,
                count,
                views.held.start,
                rows,
                columns,
                width,
                height,
                depth,
                slices.start + part.start,
                part.len(),
                self.packed.shape()[2],
                usize::from(is_added || part.start > 0),
            ];
            let counts = counts
                .into_iter()
                .map(|count| Ok(arguments![index(count)?][0]))
                .collect::<Result<Vec<_>>>()?;
            let own = arguments![
                self.packed.buffer()?,
                projections.buffer()?,
                &self.poses,
                rig.aspects.y as f32,
                rig.aspects.z as f32
            ];
            let all = [&own[..], &counts].concat();
            if let Some(kernel) = in_bundles {
                gpu.launch(kernel, bundles::groups(rig, count), bundles::THREADS, &all)?;
            } else {
                let of_view = columns.div_ceil(COLUMNS) * rows.div_ceil(32 * self.rows_each);
                gpu.launch(&self.forward, count.next_multiple_of(VIEW_RUN) * of_view, 32 * COLUMNS, &all)?;
            }
        }
        Ok(())
    }

    pub fn adjoint(
        &self,
        rig: &Rig,
        (values, views): (&Array<f32>, &Views),
        volume: (&mut Array<f32>, Range<usize>),
        is_added: bool,
    ) -> Result<()> {
        let frames = Frames { values, first_column: 0, rows: 0..rig.detector[0], repeated: None };
        self.gather.run((rig, &self.poses), (&frames, views), volume, is_added)
    }
}
