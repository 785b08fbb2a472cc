//! From a slab as it was read to its attenuation, binned and without stripes. No step here looks far across rows.

use std::ops::Range;

use super::binning::Binning;
use super::editing::Editing;
use super::repairs::{RepairCounts, check_row};
use super::request::Request;
use super::source::RawSlab;
use crate::corrections::rings::RingFilter;
use crate::device::Footprint;
use crate::ops::bin::bin;
use crate::ops::flat_field::{FlatField, Values};
use crate::{Array, Data, Device, Result};

pub(super) struct Correction {
    data: Data,
    flat_field: FlatField,
    editing: Option<Editing>,
    unbinned: Option<Array<f32>>,
    rings: Option<RingFilter>,
    is_edited: bool,
    binning: Binning,
}

impl Correction {
    pub fn footprint(request: &Request, lines: usize) -> Footprint {
        let ([views, _, columns], side) = (request.scan.shape(), request.binning.side);
        Editing::footprint(request, lines)
            + Footprint::on_device(&[views, lines * side, columns, 4 * usize::from(side > 1)])
            + request
                .corrections
                .rings
                .map(|_| RingFilter::footprint([lines, request.geometry.columns]))
                .unwrap_or_default()
    }

    /// For slabs of up to `lines`.
    pub fn new(device: &Device, request: &Request, lines: usize) -> Result<Self> {
        let (Request { scan, geometry, corrections, .. }, side) = (request, request.binning.side);
        let (values, [views, _, columns]) = (Values::Counts(scan.views.dtype()), scan.shape());
        let rings = |(method, width): (_, usize)| {
            RingFilter::new(device, (method, width.div_ceil(side)), scan.angles(), [lines, geometry.columns])
        };
        Ok(Self {
            data: scan.data,
            flat_field: FlatField::new(
                device,
                values,
                (scan.angles(), request.center),
                &scan.among_flats,
                [lines * side, columns],
            )?,
            editing: Editing::new(device, request, lines)?,
            binning: request.binning,
            unbinned: (side > 1)
                .then(|| Array::zeros(device, &[views, lines * side, columns]))
                .transpose()?,
            rings: corrections.rings.map(rings).transpose()?,
            is_edited: request.lines.pre.is_some(),
        })
    }

    /// Fills the first lines of `attenuation`, and adds to `counts` what was repaired in those that are `counted`.
    pub fn run(
        &mut self,
        slab: &RawSlab,
        attenuation: &mut Array<f32>,
        (counted, counts): (&Range<usize>, &mut RepairCounts),
    ) -> Result<()> {
        let (raw, lines, logged) = (
            slab.on_device(),
            slab.rows.len() / self.binning.side,
            self.unbinned.as_mut().unwrap_or(attenuation),
        );
        let height = logged.shape()[1];
        let (repairs, zingers) = match &mut self.editing {
            Some(editing) => editing.run(&self.flat_field, slab, logged)?,
            // The reference of corrected views is 1, so this only moves them.
            None if self.data == Data::Attenuation => {
                self.flat_field.divide(&raw, logged, height).map(|()| Default::default())?
            }
            None => (self.flat_field.run(&raw, logged)?, Vec::new()),
        };
        for (place, (row, repairs)) in slab.rows.clone().zip(repairs).enumerate() {
            check_row(row, repairs, self.is_edited)?;
            if self.binning.rows(counted).contains(&row) {
                counts.add_row(
                    row,
                    slab.flaws[row - slab.held.start],
                    repairs,
                    zingers.get(place).copied().unwrap_or(0),
                );
            }
        }
        if let Some(unbinned) = &self.unbinned {
            bin(unbinned, self.binning.side, lines, attenuation)?;
        }
        self.rings.as_mut().map_or(Ok(()), |rings| rings.run(attenuation, lines))
    }
}
