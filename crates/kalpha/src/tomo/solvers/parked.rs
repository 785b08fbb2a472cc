//! Total variation of a volume that is larger than the device. Its slabs are parked in the host's memory, and each
//! comes to the device once an iteration.

use std::cell::Cell;
use std::ops::{ControlFlow, Range};

use super::tv::{Neighbours, Step, Swept, Tv};
use super::{Iteration, MethodState, Origin, Slab, Solver, Tally};
use crate::array::HostCopy;
use crate::device::Footprint;
use crate::error::{Error, Result, error};
use crate::{Array, Geometry, ReconPlan};

/// One slab's data, estimate and duals, on the host.
struct HostSlab {
    origin: Origin,
    slices: usize,
    data: HostCopy,
    volume: HostCopy,
    ray_duals: HostCopy,
    gradient_duals: HostCopy,
}

/// The slabs of a volume that is solved by total variation. Call `add` for each slab in order, and then `solve`.
pub(crate) struct Parked {
    /// The numbers of all slices.
    all: Range<usize>,
    slabs: Vec<HostSlab>,
    tally: Tally,
}

fn not_total_variation() -> Error {
    error!(Argument, "only total variation joins slabs")
}

impl Parked {
    /// The host's memory for `all_rows`, in slabs with the geometry `slab`.
    pub fn footprint(slab: &Geometry, all_rows: usize) -> Footprint {
        let [views, rows, columns] = slab.projections_shape();
        let [height, width] = slab.shape();
        // A row has its data and their duals, and its slice has the estimate and three duals of the gradient.
        let values_per_row = 2 * views * columns + 4 * height * width;
        Footprint::on_host(&[all_rows.next_multiple_of(rows), values_per_row, 4])
    }

    pub fn new(all: Range<usize>) -> Self {
        Self { all, slabs: Vec::new(), tally: Tally::default() }
    }

    /// Takes the next `slices` from `data`. `volume` is scratch.
    pub fn add(
        &mut self,
        plan: &mut ReconPlan,
        data: &Array<f32>,
        volume: &mut Array<f32>,
        slices: usize,
    ) -> Result<()> {
        let first: usize = self.slabs.iter().map(|slab| slab.slices).sum();
        let origin = Origin::at(self.all.start + first);
        plan.place(origin)?;
        let is_started = plan.start(data, volume, slices)?;
        let Some(Solver { state: Some(MethodState::Tv(tv)), problem, .. }) = &mut plan.solver else {
            return Err(not_total_variation());
        };
        problem.begin(&mut Slab { data, volume, slices }, is_started, &mut self.tally)?;
        tv.begin(problem, data, first..first + slices, self.all.len())?;
        self.slabs.push(HostSlab {
            origin,
            slices,
            ray_duals: HostCopy::of(&tv.ray_duals)?,
            gradient_duals: HostCopy::of(&tv.gradient_duals)?,
            data: HostCopy::of(data)?,
            volume: HostCopy::of(volume)?,
        });
        Ok(())
    }

    /// Runs all iterations. `data` and `volume` are scratch. Before each slab, `tell` is called with the latest
    /// iteration that has ended, and its error stops the work.
    pub fn solve(
        &mut self,
        plan: &mut ReconPlan,
        data: &mut Array<f32>,
        volume: &mut Array<f32>,
        tell: &mut dyn FnMut(Option<Iteration>) -> Result<()>,
    ) -> Result<Tally> {
        let Some(Solver { state: Some(MethodState::Tv(tv)), problem, solving, geometry, origin }) =
            &mut plan.solver
        else {
            return Err(not_total_variation());
        };
        let latest = Cell::new(None);
        let sweep = |tv: &mut Tv, step: Option<&Step>| {
            let mut swept = Swept::default();
            for number in 0..self.slabs.len() {
                tell(latest.get())?;
                let neighbours =
                    Neighbours { has_previous: number > 0, has_next: number + 1 < self.slabs.len() };
                if let Some(next) = self.slabs.get(number + 1) {
                    tv.next_slice.upload(&next.volume[..tv.next_slice.count()])?;
                }
                let on_host = &mut self.slabs[number];
                if solving.has_3d_weights() {
                    problem.place(geometry, solving, on_host.origin)?;
                    *origin = on_host.origin;
                }
                data.upload(&on_host.data)?;
                volume.upload(&on_host.volume)?;
                let slab = &mut Slab { data, volume, slices: on_host.slices };
                swept.residual += problem.measure(slab)?.iter().sum::<f64>();

                let Some(step) = step else { continue };
                tv.ray_duals.upload(&on_host.ray_duals)?;
                tv.gradient_duals.upload(&on_host.gradient_duals)?;
                swept.change += tv.step(problem, slab, step, neighbours)?;
                volume.download(&mut on_host.volume)?;
                tv.ray_duals.download(&mut on_host.ray_duals)?;
                tv.gradient_duals.download(&mut on_host.gradient_duals)?;
            }
            Ok(swept)
        };
        let mut note_iteration = |iteration| {
            latest.set(Some(iteration));
            ControlFlow::Continue(())
        };
        tv.iterate(solving, std::mem::take(&mut self.tally), &mut note_iteration, sweep)
    }

    /// The slices of the slab with this number.
    pub fn volume(&self, slab: usize) -> &[f32] {
        &self.slabs[slab].volume
    }
}
