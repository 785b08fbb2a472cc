//! All corrections of a slab on one device, from what was read to the line integrals that are reconstructed.

use super::Job;
use super::source::{InputRows, InputSlab};
use crate::recon::correct::{
    Cropping, HaloWindow, InPlaceSteps, RepairCounts, SlabCorrector, SlabSize, Stage,
};
use crate::recon::schedule::Halo;
use crate::{Array, Device, Result};

pub(in crate::recon) struct RowCorrector {
    /// Rows from a spill file need neither this nor the window.
    per_slab: Option<SlabCorrector>,
    window: Option<HaloWindow>,
    cropping: Option<Cropping>,
    line_integral_steps: InPlaceSteps,
    /// `[view, row, column]`. It starts with the rows that the last pass has made ready.
    pub attenuation: Array<f32>,
}

impl RowCorrector {
    pub fn new(job: &Job, device: &Device) -> Result<Self> {
        Self::reusing(None, job, device)
    }

    /// It takes a `spare` array for the attenuation if that has the right shape.
    pub fn reusing(
        spare: Option<Array<f32>>,
        Job { setup, slabs, usable_rows, .. }: &Job,
        device: &Device,
    ) -> Result<Self> {
        let [views, _, columns] = setup.geometry.projections_shape();
        let shape = [views, slabs.rows, columns];
        let spare = spare.filter(|spare| spare.shape() == shape);
        let window = match slabs.halo {
            Halo::Window { filtered_rows } => {
                let size = SlabSize { views, rows: slabs.rows, filtered_rows };
                Some(HaloWindow::new(setup, device, size, usable_rows)?)
            }
            Halo::None | Halo::Spilled { .. } => None,
        };
        Ok(Self {
            per_slab: (!slabs.is_spilled())
                .then(|| SlabCorrector::new(setup, device, slabs.rows))
                .transpose()?,
            window,
            cropping: Cropping::new(setup, device, slabs.rows)?,
            line_integral_steps: InPlaceSteps::new(setup, Stage::LineIntegral, device, slabs.rows)?,
            attenuation: spare.map_or_else(|| Array::zeros(device, &shape), Ok)?,
        })
    }

    /// Frees all but the array of the attenuation.
    pub fn into_attenuation(self) -> Array<f32> {
        self.attenuation
    }

    /// Takes the rows that a pass has read, and makes its ready ones. Adds what was repaired to `counts`.
    pub fn run(
        &mut self,
        InputSlab { pass, rows, .. }: &mut InputSlab,
        counts: &mut RepairCounts,
    ) -> Result<()> {
        let attenuation =
            self.cropping.as_mut().map_or(&mut self.attenuation, |cropping| &mut cropping.continued);
        match (rows, &mut self.per_slab) {
            (InputRows::Raw(raw), Some(per_slab)) if !pass.read.is_empty() => {
                per_slab.run(raw, attenuation, &pass.counted_rows, counts)?;
            }
            (InputRows::Corrected(staged), _) => std::mem::swap(&mut staged.array, attenuation),
            _ => {}
        }
        let has_rows = !(pass.read.is_empty() && pass.ready.is_empty());
        if let Some(window) = self.window.as_mut().filter(|_| has_rows) {
            if pass.starts_block {
                window.begin(&pass.block_rows);
            }
            window.put(attenuation, pass.read.clone())?;
            if !pass.ready.is_empty() {
                counts.unfiltered +=
                    window.take(0..attenuation.shape()[0], pass.ready.clone(), attenuation)?;
            }
        }
        if pass.ready.is_empty() {
            return Ok(());
        }
        if let Some(cropping) = &self.cropping {
            cropping.run(&mut self.attenuation)?;
        }
        self.line_integral_steps.run(&mut self.attenuation, pass.ready.clone())
    }
}
