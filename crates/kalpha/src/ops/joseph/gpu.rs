use std::ops::Range;

use kalpha_gpu::{Buffer, Kernel};

use super::rays::{FRACTION_BITS, Rays, View};
use super::{Packing, Purpose, Sizes};
use crate::device::{Gpu, arguments, defines, index};
use crate::ops::{Subset, matrix};
use crate::{Array, Result};

const THREADS: usize = 256;
/// More rays in step share more of their voxels.
const FORWARD_THREADS: usize = 512;
/// As many as fit one compute unit with 80 registers each. OpenCL has no other way to ask for that.
const BACKWARD_THREADS: usize = 768;
/// Teams along a row of a tile of `backward`.
const TEAMS_ABREAST: usize = 8;

pub(super) struct Joseph {
    pack: Kernel,
    forward: Kernel,
    backward: Kernel,
    views: Buffer,
    table: Buffer,
    forward_threads: usize,
    backward_threads: usize,
    /// The threads that take a cell together.
    team: usize,
    /// These take over where they can, for all views at once.
    matrix_forward: Option<matrix::Forward>,
    matrix_backward: Option<matrix::Backward>,
}

impl Joseph {
    pub fn new(gpu: &Gpu, sizes: Sizes, rays: &Rays, purpose: Purpose) -> Result<Self> {
        let team = (sizes.batch / 4).min(8);
        let most = gpu.properties().max_work_group_size.unwrap_or(THREADS);
        let allowed = |threads: usize| if threads <= most { threads } else { THREADS };
        // The tile of a small batch would be larger than most slices.
        let forward_threads = allowed(FORWARD_THREADS);
        let backward_threads = allowed(if team == 8 { BACKWARD_THREADS } else { THREADS });
        let names = defines!(
            THREADS = THREADS,
            BATCH = sizes.batch,
            FRACTION_BITS = FRACTION_BITS,
            FAN = u8::from(sizes.is_fan),
            FILTERED = u8::from(purpose != Purpose::Pair),
            FORWARD_THREADS = forward_threads,
            TEAMS_ABREAST = TEAMS_ABREAST,
            TEAM = team,
            BACKWARD_THREADS = backward_threads,
            BACKWARD_GROUPS = BACKWARD_THREADS / backward_threads,
        );
        let program = gpu.build(&(names + include_str!("kernel.cl")))?;
        let mut matrix_forward = None;
        let mut matrix_backward = None;
        if purpose == Purpose::Pair && !sizes.is_fan {
            let (slants, shape): (Vec<_>, _) =
                (rays.views.iter().map(View::slant).collect(), [sizes.height, sizes.width]);
            matrix_backward = matrix::Backward::new(gpu, &slants, (sizes.columns, None), shape, sizes.batch)?;
            if matrix_backward.is_some() {
                matrix_forward = matrix::Forward::new(gpu, &slants, sizes.columns, shape, sizes.batch)?;
            }
        }
        Ok(Self {
            matrix_forward,
            matrix_backward,
            pack: program.kernel("pack")?,
            forward: program.kernel("forward")?,
            backward: program.kernel("backward")?,
            views: gpu.table(&rays.views)?,
            table: gpu.table(&rays.table)?,
            forward_threads,
            backward_threads,
            team,
        })
    }

    pub fn pack(
        &self,
        gpu: &Gpu,
        source: &Array<f32>,
        slices: Range<usize>,
        packing: Packing,
        cells: &Array<f32>,
    ) -> Result<()> {
        let Packing { slice_pitch, line_pitch, subset, lines, length, border, pitch } = packing;
        let groups = subset.of(lines + 2 * border).len();
        let [first_slice, count, first, stride, lines, length, border, pitch] =
            [slices.start, slices.len(), subset.first, subset.stride, lines, length, border, pitch]
                .map(index);
        let all = arguments![
            source.buffer()?,
            cells.buffer()?,
            slice_pitch as u64,
            line_pitch as u64,
            first_slice?,
            count?,
            first?,
            stride?,
            lines?,
            length?,
            border?,
            pitch?
        ];
        gpu.launch(&self.pack, groups, THREADS, &all)
    }

    pub fn forward(
        &self,
        gpu: &Gpu,
        sizes: Sizes,
        cells: &Array<f32>,
        (rows, subset): (Range<usize>, Subset),
        projections: &Array<f32>,
    ) -> Result<()> {
        if let Some(forward) = self.matrix_forward.as_ref().filter(|_| subset == Subset::ALL) {
            return forward.run(gpu, (cells.buffer()?, sizes.pitch()), rows, projections);
        }
        // A group's rays are closest together if its views spread about as wide as its columns.
        let teams = self.forward_threads / self.team;
        let views = subset.of(sizes.views).len();
        let spread = sizes.height.max(sizes.width) as f64 / views as f64;
        let across = (((teams as f64 * spread).sqrt() / 2.0) as usize)
            .max(teams.div_ceil(views))
            .next_power_of_two()
            .clamp(4, teams);
        let groups = views.div_ceil(teams / across) * sizes.columns.div_ceil(across);
        let counts = [
            sizes.pitch(),
            subset.first,
            subset.stride,
            projections.shape()[1],
            rows.start,
            rows.len(),
            across,
        ];
        self.launch(gpu, (&self.forward, groups, self.forward_threads), [cells, projections], sizes, &counts)
    }

    pub fn backward(
        &self,
        gpu: &Gpu,
        sizes: Sizes,
        (cells, purpose): (&Array<f32>, Purpose),
        (slices, subset): (Range<usize>, Subset),
        volume: &Array<f32>,
    ) -> Result<()> {
        if let Some(backward) = self.matrix_backward.as_ref().filter(|_| subset == Subset::ALL) {
            return backward.run(gpu, cells.buffer()?, volume.buffer()?, slices);
        }
        let groups = sizes.height.div_ceil(2 * self.backward_threads / self.team / TEAMS_ABREAST)
            * sizes.width.div_ceil(2 * TEAMS_ABREAST);
        let length = if let Purpose::Filtered(padded) = purpose { padded } else { sizes.columns };
        self.launch(
            gpu,
            (&self.backward, groups, self.backward_threads),
            [cells, volume],
            sizes,
            &[length, subset.first, subset.stride, slices.start, slices.len()],
        )
    }

    /// `counts` are the kernel's last arguments.
    fn launch(
        &self,
        gpu: &Gpu,
        (kernel, groups, threads): (&Kernel, usize, usize),
        [from, to]: [&Array<f32>; 2],
        sizes: Sizes,
        counts: &[usize],
    ) -> Result<()> {
        let mut all = arguments![from.buffer()?, to.buffer()?, &self.views, &self.table].to_vec();
        for &count in [sizes.views, sizes.columns, sizes.height, sizes.width].iter().chain(counts) {
            all.extend(arguments![index(count)?]);
        }
        gpu.launch(kernel, groups, threads, &all)
    }
}
