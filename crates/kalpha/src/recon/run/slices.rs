//! From corrected rows to finished slices on one device: the method, the box, and the steps on slices.

use std::ops::ControlFlow;

use super::{Accumulator, Cutter, Job};
use crate::recon::correct::{InPlaceSteps, Stage};
use crate::recon::report::Counts;
use crate::recon::schedule::Pass;
use crate::tomo::{Origin, Portion, Settings};
use crate::{Array, Device, Geometry, Iteration, ReconPlan, Result};

/// A device's last plan, which serves again for the same geometry, method and portion.
#[derive(Default)]
pub(in crate::recon) struct PlanCache(Option<(PlanKey, ReconPlan)>);

#[derive(PartialEq)]
struct PlanKey {
    geometry: Geometry,
    method: Settings,
    portion: Portion,
}

impl PlanCache {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The plan that was made last.
    pub(super) fn plan(&mut self) -> &mut ReconPlan {
        &mut self.0.as_mut().expect("a maker of slices has filled its cache").1
    }

    fn plan_for(&mut self, device: &Device, key: PlanKey) -> Result<&mut ReconPlan> {
        let plan = match self.0.take() {
            Some((cached, plan)) if cached == key => plan,
            other => ReconPlan::replacing(
                other.map(|(_, plan)| plan),
                device,
                &key.geometry,
                &key.method,
                key.portion,
            )?,
        };
        Ok(&mut self.0.insert((key, plan)).1)
    }
}

pub(in crate::recon) struct SliceMaker<'a> {
    pub(super) cache: &'a mut PlanCache,
    /// There is one only where rays cross slices.
    accumulator: Option<Accumulator>,
    pub(super) cutter: Cutter,
    pub(super) slice_steps: InPlaceSteps,
}

impl<'a> SliceMaker<'a> {
    pub fn new(job: &Job, device: &Device, cache: &'a mut PlanCache) -> Result<Self> {
        let Job { setup, slabs, usable_rows, .. } = job;
        let domain = setup.domain(usable_rows);
        let geometry = slabs.plan_geometry(setup, domain.as_ref());
        let plan = cache
            .plan_for(device, PlanKey { geometry, method: setup.method.clone(), portion: slabs.portion() })?;
        Ok(Self {
            cutter: Cutter::new(setup, device, slabs.rows)?,
            slice_steps: InPlaceSteps::new(setup, Stage::Slice, device, slabs.rows)?,
            accumulator: domain.map(|domain| Accumulator::new(plan, domain, slabs.portion())).transpose()?,
            cache,
        })
    }

    /// Frees all but the plan.
    pub(super) fn into_cache(self) -> &'a mut PlanCache {
        self.cache
    }

    /// Takes the ready rows of a pass from the start of `attenuation`, and leaves the slices that it makes at the start of `slices`.
    pub fn run(
        &mut self,
        pass: &Pass,
        attenuation: &Array<f32>,
        slices: &mut Array<f32>,
        counts: &mut Counts,
        progress: &mut dyn FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<()> {
        let plan = self.cache.plan();
        if let Some(accumulator) = &mut self.accumulator {
            accumulator.add(plan, pass, attenuation, counts, progress)?;
        }
        let numbers = &pass.slices;
        let made = self.cutter.target(slices);
        match &self.accumulator {
            _ if numbers.is_empty() => return Ok(()),
            Some(accumulator) => {
                accumulator.get(numbers, made)?;
                plan.mask(made, numbers.len())?;
            }
            None => {
                plan.place(Origin::at(numbers.start))?;
                counts.solver.add(plan.run_rows(attenuation, made, numbers.len(), progress)?);
            }
        }
        self.cutter.run(slices)?;
        self.slice_steps.run(slices, numbers.clone())
    }
}
