//! Rebins the rows of a cone, so that the rays of each view are parallel when seen from above. The interpolation is linear between
//! views and cubic along rows. Each value is multiplied by the cosine of its ray's climb.

use std::ops::Range;

use kalpha_gpu::Buffer;
use rayon::prelude::*;

use crate::device::{Backend, Footprint, arguments, index};
use crate::ops::OnDevice;
use crate::ops::cubic::{self, cubic};
use crate::{Array, Device, Result};

const THREADS: usize = 256;

/// Where one rebinned column comes from.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct RebinnedColumn {
    /// The measured column.
    pub column: f32,
    /// The steps between rebinned views by which the measured view's angle is greater.
    pub views_later: f32,
    /// The slope of its rays, for each row beyond the level one.
    pub slope_of_row: f32,
}

pub(crate) struct Rebinning {
    pub columns: Vec<RebinnedColumn>,
    /// The measured view, with a fraction, at the angle of each rebinned one, and at `margin` more steps on either side.
    pub measured_views: Vec<f64>,
    pub margin: usize,
    pub level_row: f32,
}

/// One of [`Rebinning::measured_views`]. A single float would lose the fraction in a long scan.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Step {
    view: i32,
    fraction: f32,
    /// What the next step's view is greater by.
    to_next: f32,
}

pub(crate) struct Rebinner {
    rebinning: Rebinning,
    steps: OnDevice<Vec<Step>, [Buffer; 2]>,
}

impl Rebinner {
    pub fn footprint(views: usize) -> Footprint {
        Footprint::on_device(&[2 * views, size_of::<Step>()])
    }

    pub fn new(device: &Device, rebinning: Rebinning) -> Result<Self> {
        let step = |pair: &[f64]| Step {
            view: pair[0] as i32,
            fraction: pair[0].fract() as f32,
            to_next: (pair[1] - pair[0]) as f32,
        };
        let steps: Vec<_> = rebinning.measured_views.windows(2).map(step).collect();
        let steps = match device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(steps),
            Backend::Gpu(gpu) => OnDevice::Gpu([gpu.table(&rebinning.columns)?, gpu.table(&steps)?]),
        };
        Ok(Self { rebinning, steps })
    }

    /// Takes the detector's `rows`, which `source` has from its row `first` on, to the start of `target`.
    pub fn run(
        &self,
        (source, first): (&Array<f32>, usize),
        rows: Range<usize>,
        target: &mut Array<f32>,
    ) -> Result<()> {
        let Rebinning { margin, level_row, .. } = self.rebinning;
        let top = rows.start as f32 - level_row;
        let [columns, steps] = match &self.steps {
            OnDevice::Cpu(steps) => {
                return self.run_on_cpu(steps, (source, first), (top, rows.len()), target);
            }
            OnDevice::Gpu(tables) => tables,
        };
        let gpu = source.device().gpu()?;
        let kernel = gpu.kernel("rebin", "", || [cubic::SOURCE, include_str!("rebin.cl")].concat())?;
        let all = arguments![
            source.buffer()?,
            target.buffer()?,
            columns,
            steps,
            index(source.shape()[0])?,
            index(source.shape()[1])?,
            index(source.shape()[2])?,
            index(target.shape()[1])?,
            index(target.shape()[2])?,
            index(first)?,
            index(rows.len())?,
            index(margin)?,
            top
        ];
        gpu.launch(&kernel, target.shape()[0], THREADS, &all)
    }

    /// `top` is the first of so many `rows`, counted from the level one.
    fn run_on_cpu(
        &self,
        steps: &[Step],
        (source, first): (&Array<f32>, usize),
        (top, rows): (f32, usize),
        target: &mut Array<f32>,
    ) -> Result<()> {
        let [views, source_rows, source_columns] = [0, 1, 2].map(|axis| source.shape()[axis]);
        let Rebinning { columns, margin, .. } = &self.rebinning;
        let taps_of = |own: &RebinnedColumn| {
            let place = own.column.clamp(0.0, (source_columns - 1) as f32);
            [0, 1, 2, 3]
                .map(|tap| ((place as usize + tap).clamp(1, source_columns) - 1, cubic(tap, place.fract())))
        };
        let taps: Vec<_> = columns.iter().map(taps_of).collect();
        let cosine =
            |row: usize, own: &RebinnedColumn| ((top + row as f32) * own.slope_of_row).hypot(1.0).recip();
        let cosines: Vec<_> =
            columns.iter().flat_map(|own| (0..rows).map(move |row| cosine(row, own))).collect();
        let values = source.host()?;
        let frame_length = target.shape()[1] * columns.len();
        let fill_view = |(view, frame): (usize, &mut [f32])| {
            for (column, ((own, taps), cosines)) in
                columns.iter().zip(&taps).zip(cosines.chunks(rows)).enumerate()
            {
                let whole_steps = own.views_later.floor();
                let step = steps[(view + margin).wrapping_add_signed(whole_steps as isize)];
                let beyond = step.fraction + step.to_next * (own.views_later - whole_steps);
                let before = (step.view + beyond.floor() as i32).clamp(0, views as i32 - 2);
                let share = beyond - (before - step.view) as f32;
                let [one, next] = [0, 1].map(|later| {
                    &values[((before as usize + later) * source_rows + first) * source_columns..]
                });
                for (row, cosine) in cosines.iter().enumerate() {
                    let at = |column: usize| row * source_columns + column;
                    let terms = taps.map(|(column, weight)| {
                        weight * (one[at(column)] + share * (next[at(column)] - one[at(column)]))
                    });
                    frame[row * columns.len() + column] = cosine * terms.iter().sum::<f32>();
                }
            }
        };
        let frames = target.host_mut()?.par_chunks_mut(frame_length).enumerate();
        source.device().cpu().pool.install(|| frames.for_each(fill_view));
        Ok(())
    }
}
