//! What is done to the transmission, between the division by the flat and the logarithm. So what it spoils is repaired.

use super::binning::widened;
use super::lines::Pre;
use super::request::Request;
use super::source::RawSlab;
use crate::device::Footprint;
use crate::ops::flat_field::{FlatField, RawRows, Repairs, Values};
use crate::ops::zingers::Zingers;
use crate::{Array, Data, Device, Result};

pub(super) struct Editing {
    /// For views that are attenuation already.
    exponential: Option<Pre>,
    zingers: Option<Zingers>,
    pre: Option<Pre>,
    /// The rows beside its own that the line reads.
    margin: usize,
    /// Each step reads the first and fills the second, and then they change places.
    frames: [Array<f32>; 2],
    logarithm: FlatField,
}

fn shape(request: &Request, lines: usize) -> Option<[usize; 3]> {
    let [views, _, columns] = request.scan.shape();
    (request.lines.pre.is_some() || request.corrections.zingers.is_some())
        .then(|| [views, request.held_rows(lines), columns])
}

impl Editing {
    pub fn footprint(request: &Request, lines: usize) -> Footprint {
        shape(request, lines)
            .map(|shape| Footprint::on_device(&[&shape[..], &[4]].concat()).times(2))
            .unwrap_or_default()
    }

    pub fn new(device: &Device, request: &Request, lines: usize) -> Result<Option<Self>> {
        let (Some(shape @ [views, rows, columns]), angles) = (shape(request, lines), request.scan.angles())
        else {
            return Ok(None);
        };
        let zingers =
            request.corrections.zingers.map(|threshold| Zingers::new(device, angles, rows, threshold as f32));
        Ok(Some(Self {
            exponential: (request.scan.data == Data::Attenuation)
                .then(|| Pre::exponential(device, &request.lines))
                .transpose()?,
            zingers: zingers.transpose()?,
            pre: Pre::new(device, &request.lines)?,
            margin: request.lines.margin(),
            frames: [Array::zeros(device, &shape)?, Array::zeros(device, &shape)?],
            logarithm: FlatField::new(
                device,
                Values::Transmission,
                (angles, request.center),
                &vec![0.0; views],
                [rows, columns],
            )?,
        }))
    }

    /// Takes the place of [`FlatField::run`], and counts each row's zingers too.
    pub fn run(
        &mut self,
        flat_field: &FlatField,
        slab: &RawSlab,
        attenuation: &mut Array<f32>,
    ) -> Result<(Vec<Repairs>, Vec<u32>)> {
        let (raw, [edited, spare], mut held, mut replaced) =
            (slab.on_device(), &mut self.frames, slab.held.clone(), Vec::new());
        flat_field.divide(&raw, edited, held.len())?;
        if let Some(exponential) = &mut self.exponential {
            exponential.run((edited, held.clone()), held.clone(), spare)?;
            std::mem::swap(edited, spare);
        }
        if let Some(zingers) = &mut self.zingers {
            let rows = widened(&slab.rows, self.margin, &held);
            let counts =
                zingers.run((edited, held.len()), rows.start - held.start..rows.end - held.start, spare)?;
            replaced = counts[slab.rows.start - rows.start..][..slab.rows.len()].to_vec();
            std::mem::swap(edited, spare);
            held = rows;
        }
        if let Some(pre) = &mut self.pre {
            pre.run((edited, held), slab.rows.clone(), spare)?;
            std::mem::swap(edited, spare);
        }
        let own = RawRows {
            values: edited.bytes(),
            rows: slab.rows.len(),
            skipped: slab.rows.start - slab.held.start,
            factors: None,
            ..raw
        };
        Ok((self.logarithm.run(&own, attenuation)?, replaced))
    }
}
