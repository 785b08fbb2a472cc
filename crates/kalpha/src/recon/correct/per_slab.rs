//! The corrections that each slab gets by itself: from raw counts to binned attenuation, and the steps on its sinograms.

use std::ops::Range;

use super::continuation::Continuation;
use super::repairs::{RepairCounts, check_row};
use super::transmission::{Mended, TransmissionSteps};
use super::{InPlaceSteps, SlabSize, Stage};
use crate::device::Footprint;
use crate::ops::bin::bin;
use crate::ops::flat_field::{FlatField, Values};
use crate::recon::read::RawSlab;
use crate::recon::setup::{Binning, Setup};
use crate::{Array, Data, Device, Result};

pub(in crate::recon) struct SlabCorrector {
    measured: MeasuredColumns,
    continuation: Option<Continuation>,
}

/// The corrections up to the steps on sinograms, which see only the columns that the detector has.
struct MeasuredColumns {
    data: Data,
    binning: Binning,
    flat_field: FlatField,
    transmission_steps: Option<TransmissionSteps>,
    /// The attenuation of the raw rows, if those are binned.
    unbinned: Option<Array<f32>>,
    sinogram_steps: InPlaceSteps,
    /// Whether `--pre` runs, which may be what leaves a pixel without a logarithm.
    has_pre: bool,
}

impl SlabCorrector {
    pub fn footprint(setup: &Setup, device: &Device, rows: usize) -> Footprint {
        let [views, _, columns] = setup.scan.shape();
        let side = setup.binning.side;
        let unbinned = Footprint::on_device(&[views, rows * side, columns, 4 * usize::from(side > 1)]);
        TransmissionSteps::footprint(setup, device, rows)
            + unbinned
            + Continuation::footprint(setup, rows)
            + super::footprint(setup, Stage::Sinogram, device, SlabSize::of_all_views(setup, rows))
    }

    /// For slabs of up to `rows`.
    pub fn new(setup: &Setup, device: &Device, rows: usize) -> Result<Self> {
        Ok(Self {
            measured: MeasuredColumns::new(setup, device, rows)?,
            continuation: Continuation::new(setup, device, rows)?,
        })
    }

    /// Fills the first rows of `attenuation`, which has the [columns of a frame](Setup::frame_columns). Adds to `counts`
    /// what was repaired in the `counted` rows.
    pub fn run(
        &mut self,
        slab: &RawSlab,
        attenuation: &mut Array<f32>,
        counted: &Range<usize>,
        counts: &mut RepairCounts,
    ) -> Result<()> {
        let Some(continuation) = &mut self.continuation else {
            return self.measured.run(slab, attenuation, counted, counts);
        };
        self.measured.run(slab, &mut continuation.measured, counted, counts)?;
        continuation.run(self.measured.binning.rows_within(&slab.rows), attenuation)
    }

    /// Like [`Self::run`], for a caller that has no use for the counts.
    pub fn run_uncounted(&mut self, slab: &RawSlab, attenuation: &mut Array<f32>) -> Result<()> {
        self.run(slab, attenuation, &(0..0), &mut RepairCounts::default())
    }
}

impl MeasuredColumns {
    fn new(setup: &Setup, device: &Device, rows: usize) -> Result<Self> {
        let Setup { scan, binning, .. } = setup;
        let [views, _, columns] = scan.shape();
        let raw_rows = rows * binning.side;
        let orbit = (scan.angles(), setup.center());
        let counts = Values::Counts(scan.views.dtype());
        Ok(Self {
            data: scan.data,
            binning: *binning,
            flat_field: FlatField::new(device, counts, orbit, &scan.among_flats, [raw_rows, columns])?,
            transmission_steps: TransmissionSteps::new(setup, device, rows)?,
            unbinned: (binning.side > 1)
                .then(|| Array::zeros(device, &[views, raw_rows, columns]))
                .transpose()?,
            sinogram_steps: InPlaceSteps::new(setup, Stage::Sinogram, device, rows)?,
            has_pre: setup.options.early.pre.is_some(),
        })
    }

    fn run(
        &mut self,
        slab: &RawSlab,
        attenuation: &mut Array<f32>,
        counted: &Range<usize>,
        counts: &mut RepairCounts,
    ) -> Result<()> {
        let mended = self.take_logarithm(slab, attenuation)?;
        let counted = self.binning.raw_rows(counted);
        for (place, (raw_row, repairs)) in slab.rows.clone().zip(mended.repairs).enumerate() {
            check_row(raw_row, repairs, self.has_pre)?;
            if counted.contains(&raw_row) {
                let zingers = mended.zingers.get(place).copied().unwrap_or(0);
                counts.add_row(raw_row, slab.flaws[raw_row - slab.held.start], repairs, zingers);
            }
        }
        let rows = self.binning.rows_within(&slab.rows);
        if let Some(unbinned) = &self.unbinned {
            bin(unbinned, self.binning.side, rows.len(), attenuation)?;
        }
        self.sinogram_steps.run(attenuation, rows)
    }

    /// Leaves the attenuation of the raw rows in `unbinned`, or without binning in `attenuation`.
    fn take_logarithm(&mut self, slab: &RawSlab, attenuation: &mut Array<f32>) -> Result<Mended> {
        let target = self.unbinned.as_mut().unwrap_or(attenuation);
        match &mut self.transmission_steps {
            Some(steps) => steps.run(&self.flat_field, slab, target),
            None if self.data == Data::Attenuation => {
                // Such views have a flat of 1 and a dark of 0, so dividing only copies them.
                let height = target.shape()[1];
                self.flat_field.divide(&slab.on_device(), target, height).map(|()| Mended::default())
            }
            None => {
                Ok(Mended { repairs: self.flat_field.run(&slab.on_device(), target)?, zingers: Vec::new() })
            }
        }
    }
}
