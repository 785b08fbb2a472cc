//! Making slices whose rays cross many rows.
//!
//! A direct method sums a block of slices as its rows come. A solver first gathers all rows.

use std::ops::{ControlFlow, Range};

use crate::device::Footprint;
use crate::recon::report::Counts;
use crate::recon::schedule::Pass;
use crate::recon::setup::PlanDomain;
use crate::tomo::{Origin, Portion};
use crate::{Array, Geometry, Iteration, Layout, ReconPlan, Result};

pub(in crate::recon) struct Accumulator {
    /// All rows of all views. Only a solver has them.
    projections: Option<Array<f32>>,
    /// The block that is being summed, or a solver's whole volume.
    volume: Array<f32>,
    /// The number of the first slice in `volume`.
    first_slice: isize,
    /// The rows that the plan works on.
    rows: Range<usize>,
}

impl Accumulator {
    pub fn footprint(
        geometry: &Geometry,
        Portion { batch, blocks }: Portion,
        is_iterative: bool,
    ) -> Footprint {
        let [depth, height, width] = geometry.volume_shape();
        let [views, all_rows, columns] = geometry.projections_shape();
        let of_slices = |slices: usize| Footprint::on_device(&[slices, height, width, 4]);
        let of_rows = |rows: usize| Footprint::on_device(&[views, rows, columns, 4]);
        let whole = of_slices(depth) + of_rows(all_rows);
        let in_transit = of_slices(batch).max(of_rows(batch));
        match (is_iterative, blocks.is_parked) {
            (false, _) => of_slices(blocks.slices),
            (true, false) => whole,
            (true, true) => whole.parked() + in_transit + in_transit.parked(),
        }
    }

    pub fn new(plan: &mut ReconPlan, domain: PlanDomain, portion: Portion) -> Result<Self> {
        let is_iterative = plan.streamed().is_none();
        plan.place(Origin { slice: domain.slices.start, row: domain.rows.start })?;
        let [depth, height, width] = domain.geometry.volume_shape();
        let held_slices = if is_iterative { depth } else { portion.blocks.slices };
        Ok(Self {
            projections: is_iterative
                .then(|| Array::zeros(plan.home(), &domain.geometry.projections_shape()))
                .transpose()?,
            volume: Array::zeros(plan.home(), &[held_slices, height, width])?,
            first_slice: domain.slices.start,
            rows: domain.rows,
        })
    }

    /// Takes a pass's ready rows from the start of `attenuation`. It completes the slices that the pass gives.
    pub fn add(
        &mut self,
        plan: &mut ReconPlan,
        pass: &Pass,
        attenuation: &Array<f32>,
        counts: &mut Counts,
        progress: &mut dyn FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<()> {
        if let Some(direct) = plan.streamed() {
            if pass.starts_block {
                if pass.continues_band {
                    direct.begin_with_band(pass.block.clone(), self.rows.clone());
                } else {
                    direct.begin(pass.block.clone(), self.rows.clone());
                }
                self.first_slice = pass.block.start as isize;
            }
            direct.add((attenuation, 0), pass.ready.clone(), &mut self.volume)?;
            if !pass.slices.is_empty() {
                direct.finish(pass.slices.end, &mut self.volume)?;
            }
        } else if let Some(projections) = &mut self.projections {
            if !pass.slices.is_empty() && pass.slices.start == pass.block.start {
                counts.solver.add(plan.run_rows(projections, &mut self.volume, 1, progress)?);
            } else if !pass.ready.is_empty() {
                let first = pass.ready.start - self.rows.start;
                let to = projections.layout().slice(1, first..first + pass.ready.len())?;
                copy_part(
                    attenuation,
                    &attenuation.layout().slice(1, 0..pass.ready.len())?,
                    projections,
                    &to,
                )?;
            }
        }
        Ok(())
    }

    /// Copies the slices of these `numbers`, which are complete, to the start of `slices`.
    pub fn get(&self, numbers: &Range<usize>, slices: &mut Array<f32>) -> Result<()> {
        let first = (numbers.start as isize - self.first_slice) as usize;
        let from = self.volume.layout().slice(0, first..first + numbers.len())?;
        copy_part(&self.volume, &from, slices, &slices.layout().slice(0, 0..numbers.len())?)
    }
}

/// Either array may be on the host.
fn copy_part(source: &Array<f32>, from: &Layout, target: &mut Array<f32>, to: &Layout) -> Result<()> {
    match (target.device().is(source.device()), source.host()) {
        (true, _) => target.copy_part(to, source, from),
        (false, Ok(values)) => target.upload_part(to, values, from),
        (false, Err(_)) => source.download_part(from, target.host_mut()?, to),
    }
}
