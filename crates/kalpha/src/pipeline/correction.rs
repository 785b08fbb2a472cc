//! From a slab as it was read to its attenuation, binned and without stripes. No step here looks far across rows.

use super::editing::Editing;
use super::report::Tally;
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
    side: usize,
    unbinned: Option<Array<f32>>,
    rings: Option<RingFilter>,
    pub tally: Tally,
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
            side,
            unbinned: (side > 1)
                .then(|| Array::zeros(device, &[views, lines * side, columns]))
                .transpose()?,
            rings: corrections.rings.map(rings).transpose()?,
            tally: Tally::new(request.lines.pre.is_some()),
        })
    }

    pub fn into_tally(self) -> Tally {
        self.tally
    }

    /// Fills the first lines of `attenuation`.
    pub fn run(&mut self, slab: &RawSlab, attenuation: &mut Array<f32>) -> Result<()> {
        let (raw, lines, logged) =
            (slab.on_device(), slab.rows.len() / self.side, self.unbinned.as_mut().unwrap_or(attenuation));
        let height = logged.shape()[1];
        let (repairs, zingers) = match &mut self.editing {
            Some(editing) => editing.run(&self.flat_field, slab, logged)?,
            // The reference of corrected views is 1, so this only moves them.
            None if self.data == Data::Attenuation => {
                self.flat_field.divide(&raw, logged, height).map(|()| (Vec::new(), 0))?
            }
            None => (self.flat_field.run(&raw, logged)?, 0),
        };
        self.tally.add_slab(slab, &repairs, zingers)?;
        self.unbinned.iter().try_for_each(|unbinned| bin(unbinned, self.side, lines, attenuation))?;
        self.rings.iter_mut().try_for_each(|rings| rings.run(attenuation, lines))
    }
}
