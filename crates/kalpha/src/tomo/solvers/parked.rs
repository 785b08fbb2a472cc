//! Total variation of a volume that is larger than the device. Its slabs are parked in the host's memory, and each
//! comes to the device once an iteration.

use std::cell::Cell;
use std::ops::ControlFlow;

use super::tv::Tv;
use super::{Iteration, Problem, Slab, Solver, Solving, Steps, Tally};
use crate::array::HostCopy;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::{Array, Geometry, ReconPlan};

/// One slab on the host.
struct State {
    slices: usize,
    data: HostCopy,
    volume: HostCopy,
    ray_duals: HostCopy,
    field: HostCopy,
}

pub(crate) struct Parked {
    all_rows: usize,
    states: Vec<State>,
    tally: Tally,
}

fn parts_of(plan: &mut ReconPlan) -> Result<(&mut Tv, &mut Problem, &Solving)> {
    match &mut plan.solver {
        Some(Solver { steps: Steps::Tv(tv), problem, solving }) => Ok((tv, problem, solving)),
        _ => Err(error!(Argument, "only total variation joins slabs")),
    }
}

impl Parked {
    /// On the host, for slabs with the geometry `slab`.
    pub fn footprint(slab: &Geometry, all_rows: usize) -> Footprint {
        let ([views, rows, columns], [height, width]) = (slab.projections_shape(), slab.shape());
        Footprint::on_host(&[all_rows.next_multiple_of(rows), 2 * views * columns + 4 * height * width, 4])
    }

    pub fn new(all_rows: usize) -> Self {
        Self { all_rows, states: Vec::new(), tally: Tally::default() }
    }

    /// Takes the next `slices` from `data`. `volume` is scratch.
    pub fn add(
        &mut self,
        plan: &mut ReconPlan,
        data: &Array<f32>,
        volume: &mut Array<f32>,
        slices: usize,
    ) -> Result<()> {
        let (first, is_started) =
            (self.states.iter().map(|state| state.slices).sum(), plan.start(data, volume, slices)?);
        let (tv, problem, solving) = parts_of(plan)?;
        problem.begin(&mut Slab { data, volume, slices }, is_started, &mut self.tally)?;
        tv.begin(problem, solving, data, first..first + slices, self.all_rows)?;
        let (ray_duals, field) = (HostCopy::of(&tv.ray_duals)?, HostCopy::of(&tv.field)?);
        self.states.push(State {
            slices,
            data: HostCopy::of(data)?,
            volume: HostCopy::of(volume)?,
            ray_duals,
            field,
        });
        Ok(())
    }

    /// `data` and `volume` are scratch. Before each slab, `tell` hears of the latest iteration, and may fail.
    pub fn solve(
        &mut self,
        plan: &mut ReconPlan,
        data: &mut Array<f32>,
        volume: &mut Array<f32>,
        tell: &mut dyn FnMut(Option<Iteration>) -> Result<()>,
    ) -> Result<Tally> {
        let ((tv, problem, solving), latest) = (parts_of(plan)?, Cell::new(None));
        let sweep = |tv: &mut Tv, weight: Option<f64>| {
            let mut squares = 0.0;
            for number in 0..self.states.len() {
                tell(latest.get())?;
                let next = self
                    .states
                    .get(number + 1)
                    .map(|next| tv.next.upload(&next.volume[..tv.next.count()]))
                    .transpose()?;
                let state = &mut self.states[number];
                data.upload(&state.data)?;
                volume.upload(&state.volume)?;
                let slab = &mut Slab { data, volume, slices: state.slices };
                squares += problem.measure(slab)?.iter().sum::<f64>();
                let Some(weight) = weight else { continue };
                tv.ray_duals.upload(&state.ray_duals)?;
                tv.field.upload(&state.field)?;
                tv.step(problem, slab, weight, [number > 0, next.is_some()])?;
                volume.download(&mut state.volume)?;
                tv.ray_duals.download(&mut state.ray_duals)?;
                tv.field.download(&mut state.field)?;
            }
            Ok(squares)
        };
        let mut note = |iteration| {
            latest.set(Some(iteration));
            ControlFlow::Continue(())
        };
        tv.iterate(solving, std::mem::take(&mut self.tally), &mut note, sweep)
    }

    /// The result for a slab.
    pub fn volume(&self, slab: usize) -> &[f32] {
        &self.states[slab].volume
    }
}
