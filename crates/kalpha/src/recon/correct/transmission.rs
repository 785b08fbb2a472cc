//! Running the steps that work on the transmission, between the division by the flat and the logarithm.
//!
//! Without such steps the flat field's primitive does both at once, and this is not used.

use super::pre::ViewOneLiner;
use super::{Operator, SlabSize, Stage, TransmissionFilter, wrong_operator};
use crate::calc::Line;
use crate::device::Footprint;
use crate::ops::flat_field::{FlatField, RawRows, Repairs, Values};
use crate::recon::read::RawSlab;
use crate::recon::setup::{Setup, widened};
use crate::{Array, Data, Device, Result};

pub(super) struct TransmissionSteps {
    filters: Vec<Filter>,
    /// Each filter reads `current` and fills `next`, and then the two change places.
    current: Array<f32>,
    next: Array<f32>,
    logarithm: FlatField,
}

struct Filter {
    operator: Box<dyn TransmissionFilter>,
    halo: usize,
}

/// What was mended in each raw row of a slab. Either list may be empty.
#[derive(Default)]
pub(super) struct Mended {
    pub repairs: Vec<Repairs>,
    pub zingers: Vec<u32>,
}

impl TransmissionSteps {
    /// The shape of the buffers for slabs of `rows`, if the setup has any such step.
    fn shape(setup: &Setup, rows: usize) -> Option<[usize; 3]> {
        let [views, _, columns] = setup.scan.shape();
        setup
            .corrections
            .has_step_at(Stage::Transmission)
            .then(|| [views, setup.raw_slab_rows(rows), columns])
    }

    pub fn footprint(setup: &Setup, device: &Device, rows: usize) -> Footprint {
        let Some([views, raw_rows, columns]) = Self::shape(setup, rows) else { return Footprint::default() };
        Footprint::on_device(&[views, raw_rows, columns, 4]).times(2)
            + super::footprint(setup, Stage::Transmission, device, SlabSize::of_all_views(setup, rows))
    }

    /// For slabs of up to `rows`. It is nothing if the setup has no such step.
    pub fn new(setup: &Setup, device: &Device, rows: usize) -> Result<Option<Self>> {
        let Some(shape @ [views, raw_rows, columns]) = Self::shape(setup, rows) else { return Ok(None) };
        let mut filters = Vec::new();
        if setup.scan.data == Data::Attenuation {
            let to_transmission = ViewOneLiner::new(setup, device, &Line::new("exp(-v)")?)?;
            filters.push(Filter { operator: Box::new(to_transmission), halo: 0 });
        }
        for step in setup.corrections.at(Stage::Transmission) {
            match step.build(setup, device, SlabSize::of_all_views(setup, rows))? {
                Operator::Transmission(operator) => filters.push(Filter { operator, halo: step.halo() }),
                _ => wrong_operator(step),
            }
        }
        let orbit = (setup.scan.angles(), setup.center());
        Ok(Some(Self {
            filters,
            current: Array::zeros(device, &shape)?,
            next: Array::zeros(device, &shape)?,
            logarithm: FlatField::new(
                device,
                Values::Transmission,
                orbit,
                &vec![0.0; views],
                [raw_rows, columns],
            )?,
        }))
    }

    /// Divides a slab by its flat, runs the filters, and takes the logarithm into `attenuation`.
    pub fn run(
        &mut self,
        flat_field: &FlatField,
        slab: &RawSlab,
        attenuation: &mut Array<f32>,
    ) -> Result<Mended> {
        let raw = slab.on_device();
        let mut held = slab.held.clone();
        flat_field.divide(&raw, &mut self.current, held.len())?;
        let mut zingers = Vec::new();
        // Each filter uses up its own halo, and keeps that of the filters after it.
        let mut halo: usize = self.filters.iter().map(|filter| filter.halo).sum();
        for filter in &mut self.filters {
            halo -= filter.halo;
            let wanted = widened(&slab.rows, halo, &held);
            let replaced = filter.operator.run(&self.current, held, wanted.clone(), &mut self.next)?;
            if !replaced.is_empty() {
                zingers = replaced[slab.rows.start - wanted.start..][..slab.rows.len()].to_vec();
            }
            std::mem::swap(&mut self.current, &mut self.next);
            held = wanted;
        }
        let filtered = RawRows {
            values: self.current.bytes(),
            rows: slab.rows.len(),
            skipped: slab.rows.start - slab.held.start,
            factors: None,
            ..raw
        };
        Ok(Mended { repairs: self.logarithm.run(&filtered, attenuation)?, zingers })
    }
}
