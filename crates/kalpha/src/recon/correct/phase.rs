//! `--delta-beta`: phase retrieval by Paganin's filter, whose length ℓ is given by ℓ² = λ z (δ/β) / 4π.
//! `--unsharp` is a part of the same filter.

use std::f64::consts::PI;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use kalpha_io::scan::Quantity;
use serde_json::{Value, json};

use super::{Context, FrameFilter, Operator, Resolved, SlabSize, Stage, Step};
use crate::Device;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::ops::HeldRows;
use crate::ops::paganin::{Paganin, Response, Sizes};
use crate::recon::setup::{Setup, assumed_unit_warning};
use crate::units::PLANCK_TIMES_LIGHT;

/// The sensible values of ℓ, in pixels. A shorter filter does nothing that floats can show, and a longer one blurs any frame away.
const LENGTHS: RangeInclusive<f64> = 1e-3..=1000.0;
/// The rows of a wide scan are continued by this many ℓ. The filter has about a thousandth of its weight beyond them.
const MARGIN_LENGTHS: f64 = 6.0;
/// The sensible strengths of the unsharp mask, and its sensible standard deviations in raw pixels.
const UNSHARP_VALUES: RangeInclusive<f64> = 0.01..=100.0;

struct PhaseRetrieval {
    delta_beta: f64,
    /// The beam's energy in keV.
    energy: f64,
    /// From the sample to the detector, in metres.
    distance: f64,
    /// The strength of the unsharp mask, and its standard deviation in raw pixels.
    unsharp: Option<[f64; 2]>,
    /// The filter, in binned pixels.
    response: Response,
    /// The units that the file leaves out, and that were taken as usual.
    assumed: Vec<String>,
}

pub(super) fn resolve(context @ Context { options, geometry, .. }: &Context) -> Resolved {
    match options.late.delta_beta {
        None if options.late.unsharp.is_some() => Err(error!(
            Argument,
            "--unsharp sharpens what phase retrieval has blurred, so it needs --delta-beta too, such as 100"
        )),
        None if options.late.energy.or(options.late.distance).is_none() => Ok(None),
        None => Err(error!(
            Argument,
            "--energy and --distance are for phase retrieval, which needs --delta-beta too, such as 100"
        )),
        Some(_) if !geometry.has_angles() => Err(error!(
            Argument,
            "phase retrieval needs the distances, which --vectors do not give. Describe the orbit with --beam and --angles"
        )),
        Some(_) if geometry.distances().is_some() && options.late.distance.is_some() => Err(error!(
            Argument,
            "in a fan or a cone, the distance follows from --source-axis and --source-detector. Leave out --distance"
        )),
        Some(delta_beta) => Ok(Some(Arc::new(PhaseRetrieval::new(delta_beta, context)?))),
    }
}

impl PhaseRetrieval {
    /// Takes from the scan what the options leave out.
    fn new(delta_beta: f64, Context { scan, options, geometry, binning, .. }: &Context) -> Result<Self> {
        let mut assumed = Vec::new();
        let mut stated = |quantity: &Option<Quantity>, per_unit: f64| {
            let quantity = quantity.as_ref().filter(|quantity| quantity.value > 0.0)?;
            assumed.extend(quantity.assumed.clone());
            Some(quantity.value / per_unit)
        };
        let behind_axis = geometry.distances().map(|[axis, detector]| detector - axis);
        let energy = options.late.energy.or_else(|| stated(&scan.quantities.energy, 1.0));
        let distance =
            behind_axis.or(options.late.distance).or_else(|| stated(&scan.quantities.distance, 1e6));
        let pixel = geometry.has_pixel_size().then(|| geometry.pixel_at_axis());
        let (Some(energy), Some(distance), Some(pixel)) = (energy, distance, pixel) else {
            let needed = [
                (energy, "--energy, such as 20keV"),
                (distance, "--distance, such as 50mm"),
                (pixel, "--pixel-size, such as 0.65um"),
            ];
            let missing: Vec<_> =
                needed.into_iter().filter(|(value, _)| value.is_none()).map(|(_, flag)| flag).collect();
            let name = scan.path().display();
            return Err(error!(
                Argument,
                "--delta-beta needs what {name} does not state: {}",
                missing.join(", and ")
            ));
        };
        for (flag, value) in [("--delta-beta", delta_beta), ("--energy", energy), ("--distance", distance)] {
            if !(value.is_normal() && value > 0.0) {
                return Err(error!(Argument, "{flag} must be above 0 and finite, not {value}"));
            }
        }
        // By Fresnel's scaling theorem, a magnified image is that of a shorter distance.
        let effective = distance * geometry.distances().map_or(1.0, |[axis, detector]| axis / detector);
        let length =
            (1e-3 * PLANCK_TIMES_LIGHT / energy * effective * delta_beta / (4.0 * PI)).sqrt() / pixel;
        if !options.late.unsharp.iter().flatten().all(|value| UNSHARP_VALUES.contains(value)) {
            return Err(error!(
                Argument,
                "--unsharp takes a strength and a standard deviation in pixels, each from 0.01 to 100, such as 1,1.5"
            ));
        }
        let [sharpening, deviation] = options.late.unsharp.unwrap_or_default();
        let response = Response { length, sharpening, deviation: deviation / binning.side as f64 };
        let retrieval =
            Self { delta_beta, energy, distance, unsharp: options.late.unsharp, response, assumed };
        if LENGTHS.contains(&length) {
            return Ok(retrieval);
        }
        let micrometres = (1e6 * pixel) as f32;
        Err(error!(
            Argument,
            "{}, with pixels of {micrometres} um, makes no sense. Check those values and their units",
            retrieval.describe()
        ))
    }

    fn sizes(&self, setup: &Setup, size: SlabSize) -> Sizes {
        let held = (size.filtered_rows + 2 * self.halo()).min(setup.binning.frame()[0]);
        Sizes { response: self.response, block: size.filtered_rows, held, columns: setup.frame_columns() }
    }
}

impl Step for PhaseRetrieval {
    fn stage(&self) -> Stage {
        Stage::FrameFilter
    }

    fn describe(&self) -> String {
        let Self { delta_beta, energy, distance, response: Response { length, .. }, .. } = self;
        let length = if LENGTHS.contains(length) { format!("{length:.2}") } else { format!("{length:.1e}") };
        let unsharp = self
            .unsharp
            .map(|[strength, deviation]| format!(" and unsharp mask ({strength}, {deviation} pixels)"))
            .unwrap_or_default();
        format!(
            "Paganin (δ/β {delta_beta}, {energy} keV, {} mm: {length} pixels){unsharp}",
            (1e3 * distance) as f32
        )
    }

    fn record(&self) -> (&'static str, Value) {
        let mut record =
            json!({ "delta_beta": self.delta_beta, "energy": self.energy, "distance": self.distance });
        if let Some(unsharp) = self.unsharp {
            record["unsharp"] = unsharp.into();
        }
        ("paganin", record)
    }

    fn halo(&self) -> usize {
        self.response.reach()
    }

    fn margin(&self) -> usize {
        (MARGIN_LENGTHS * self.response.length + 3.0 * self.response.deviation).ceil() as usize
    }

    fn footprint(&self, setup: &Setup, device: &Device, size: SlabSize) -> Footprint {
        Paganin::footprint(device, self.sizes(setup, size))
    }

    fn warnings(&self, _: &Setup) -> Vec<String> {
        self.assumed.iter().map(|assumed| assumed_unit_warning(assumed)).collect()
    }

    fn build(&self, setup: &Setup, device: &Device, size: SlabSize) -> Result<Operator> {
        Ok(Operator::FrameFilter(Box::new(Paganin::new(device, self.sizes(setup, size))?)))
    }
}

impl FrameFilter for Paganin {
    fn run(&self, source: &HeldRows, views: usize, rows: Range<usize>, target: &mut HeldRows) -> Result<u64> {
        Paganin::run(self, source, views, rows, target)
    }
}
