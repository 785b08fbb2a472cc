//! From a slab as it was read to its attenuation.

use super::lines::Pre;
use super::report::Tally;
use super::request::Request;
use super::source::RawSlab;
use crate::ops::flat_field::{FlatField, Values};
use crate::{Array, Data, Device, Result};

pub(super) struct Correction {
    data: Data,
    flat_field: FlatField,
    pre: Option<Pre>,
    pub tally: Tally,
}

impl Correction {
    pub fn new(device: &Device, request: &Request, rows: usize) -> Result<Self> {
        let Request { scan, geometry, lines, .. } = request;
        let values = Values::Counts(scan.views.dtype());
        Ok(Self {
            data: scan.data,
            flat_field: FlatField::new(
                device,
                values,
                (scan.angles(), geometry.axis_column()),
                &scan.among_flats,
                [rows, geometry.columns],
            )?,
            pre: Pre::new(device, lines, geometry, rows)?,
            tally: Tally::new(lines.pre.is_some()),
        })
    }

    /// Fills the first rows of `attenuation`.
    pub fn run(&mut self, slab: &RawSlab, attenuation: &mut Array<f32>) -> Result<()> {
        let (raw, height) = (slab.on_device(), attenuation.shape()[1]);
        let repairs = match &mut self.pre {
            // The reference of corrected views is 1, so this only moves them.
            _ if self.data == Data::Attenuation => return self.flat_field.divide(&raw, attenuation, height),
            Some(pre) => pre.run(&self.flat_field, slab, attenuation),
            None => self.flat_field.run(&raw, attenuation),
        }?;
        self.tally.dead_rows.extend(&slab.dead_rows);
        self.tally.rows_with_blanks += slab.rows_with_blanks;
        self.tally.rows_with_lit_darks += slab.rows_with_lit_darks;
        self.tally.rows_without_air += slab.rows_without_air;
        slab.rows.clone().zip(repairs).try_for_each(|(row, repairs)| self.tally.add(row, repairs))
    }
}
