//! Slices that need many lines. A direct method sums a block of them as its lines come, and a solver first gathers all lines.

use std::ops::{ControlFlow, Range};

use super::field::Domain;
use super::report::Counts;
use super::schedule::Turn;
use crate::device::Footprint;
use crate::tomo::Portion;
use crate::{Array, Geometry, Iteration, Layout, ReconPlan, Result};

pub(super) struct Assembly {
    /// A solver's.
    data: Option<Array<f32>>,
    volume: Array<f32>,
    /// The number of its first slice, and the lines that there are.
    first: isize,
    lines: Range<usize>,
}

/// Either array may be on the host.
fn transfer((target, to): (&mut Array<f32>, Layout), (source, from): (&Array<f32>, Layout)) -> Result<()> {
    match (target.device().is(source.device()), source.host()) {
        (true, _) => target.copy_part(&to, source, &from),
        (false, Ok(values)) => target.upload_part(&to, values, &from),
        (false, Err(_)) => source.download_part(&from, target.host_mut()?, &to),
    }
}

impl Assembly {
    pub fn footprint(geometry: &Geometry, Portion { batch, blocks }: Portion, is_solved: bool) -> Footprint {
        let ([depth, height, width], [views, rows, columns]) =
            (geometry.volume_shape(), geometry.projections_shape());
        let both = |[slices, rows]: [usize; 2]| {
            [[slices, height, width, 4], [views, rows, columns, 4]]
                .map(|factors| Footprint::on_device(&factors))
        };
        let ([volume, data], [slices, lines]) = (both([depth, rows]), both([batch; 2]));
        match (is_solved, blocks.is_parked) {
            (false, _) => both([blocks.slices, 0])[0],
            (true, false) => volume + data,
            (true, true) => (volume + data).parked() + slices.max(lines) + slices.max(lines).parked(),
        }
    }

    pub fn new(
        plan: &mut ReconPlan,
        Domain { geometry, slices, lines }: Domain,
        portion: Portion,
    ) -> Result<Self> {
        let (is_solved, mut shape) = (plan.streamed().is_none(), geometry.volume_shape());
        if !is_solved {
            shape[0] = portion.blocks.slices;
        }
        Ok(Self {
            data: is_solved.then(|| Array::zeros(plan.home(), &geometry.projections_shape())).transpose()?,
            volume: Array::zeros(plan.home(), &shape)?,
            first: slices.start,
            lines,
        })
    }

    /// Takes the lines that a turn gives from `attenuation`, and leaves the slices that it makes at the start of `slices`.
    pub fn run(
        &mut self,
        plan: &mut ReconPlan,
        Turn { given, made, block, is_first, .. }: &Turn,
        (attenuation, slices): (&Array<f32>, &mut Array<f32>),
        counts: &mut Counts,
        progress: &mut dyn FnMut(Iteration) -> ControlFlow<()>,
    ) -> Result<()> {
        let is_complete = !made.is_empty() && made.start == block.start;
        if let Some(fdk) = plan.streamed() {
            if *is_first {
                fdk.begin(block.clone(), self.lines.clone());
                self.first = block.start as isize;
            }
            fdk.add((attenuation, 0), given.clone(), &mut self.volume)?;
            if is_complete {
                fdk.flush(&mut self.volume)?;
            }
        } else if let Some(data) = &mut self.data {
            if is_complete {
                counts.solver.add(plan.run_rows(data, &mut self.volume, 1, progress)?);
            } else if !given.is_empty() {
                let to =
                    data.layout().slice(1, given.start - self.lines.start..given.end - self.lines.start)?;
                transfer((data, to), (attenuation, attenuation.layout().slice(1, 0..given.len())?))?;
            }
        }
        if made.is_empty() {
            return Ok(());
        }
        let (first, to) =
            ((made.start as isize - self.first) as usize, slices.layout().slice(0, 0..made.len())?);
        transfer((slices, to), (&self.volume, self.volume.layout().slice(0, first..first + made.len())?))
    }
}
