//! The length of Paganin's filter, from physical quantities: ℓ² = λ z (δ/β) / 4π.

use std::f64::consts::PI;
use std::path::Path;

use kalpha_io::scan::{Quantities, Quantity};
use serde_json::{Value, json};

use super::Choices;
use crate::Geometry;
use crate::error::{Result, error};
use crate::units::PLANCK_TIMES_LIGHT;

/// In pixels. A shorter filter does nothing that floats can show, and a longer one blurs any frame away.
const LENGTHS: std::ops::RangeInclusive<f64> = 1e-3..=1000.0;
/// In ℓ, from the axis of a wide scan to the near edge.
const LEAST_OVERLAP: f64 = 3.0;

#[derive(Debug, Clone)]
pub(crate) struct Phase {
    delta_beta: f64,
    /// In keV.
    energy: f64,
    /// From the sample to the detector, in metres.
    distance: f64,
    /// ℓ, in the pixels that are filtered.
    pub length: f64,
    /// The units that were taken as usual.
    pub assumed: Vec<String>,
}

impl Phase {
    pub(super) fn new(
        choices: &Choices,
        (scan, stated): (&Path, &Quantities),
        geometry: &Geometry,
    ) -> Result<Option<Self>> {
        let Some(delta_beta) = choices.delta_beta else {
            return match choices.energy.or(choices.distance) {
                Some(_) => Err(error!(
                    Argument,
                    "--energy and --distance are for phase retrieval, which needs --delta-beta too, such as 100"
                )),
                None => Ok(None),
            };
        };
        if !geometry.has_angles() {
            return Err(error!(
                Argument,
                "phase retrieval needs the distances, which --vectors do not give. Describe the orbit with --beam and --angles"
            ));
        }
        let mut assumed = Vec::new();
        let mut stored = |quantity: &Option<Quantity>, per_unit: f64| {
            let Quantity { value, assumed: unit } =
                quantity.as_ref().filter(|quantity| quantity.value > 0.0)?;
            assumed.extend(unit.clone());
            Some(value / per_unit)
        };
        let behind = geometry.distances().map(|[axis, detector]| detector - axis);
        if behind.is_some() && choices.distance.is_some() {
            return Err(error!(
                Argument,
                "in a fan or a cone, the distance follows from --source-axis and --source-detector. Leave out --distance"
            ));
        }
        let energy = choices.energy.or_else(|| stored(&stated.energy, 1.0));
        let distance = behind.or(choices.distance).or_else(|| stored(&stated.distance, 1e6));
        let pixel = geometry.has_pixel_size().then(|| geometry.pixel_at_axis());
        let (Some(energy), Some(distance), Some(pixel)) = (energy, distance, pixel) else {
            let needed = [
                (energy, "--energy, such as 20keV"),
                (distance, "--distance, such as 50mm"),
                (pixel, "--pixel-size, such as 0.65um"),
            ];
            let missing: Vec<_> =
                needed.into_iter().filter(|(value, _)| value.is_none()).map(|(_, flag)| flag).collect();
            return Err(error!(
                Argument,
                "--delta-beta needs what {} does not state: {}",
                scan.display(),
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
        let phase = Self { delta_beta, energy, distance, length, assumed };
        if LENGTHS.contains(&length) {
            return Ok(Some(phase));
        }
        Err(error!(
            Argument,
            "{}, with pixels of {} um, makes no sense. Check those values and their units",
            phase.describe(),
            (1e6 * pixel) as f32
        ))
    }

    /// In a wide scan the near edge cuts the sample, and the filter can only guess what is beyond it.
    pub fn warning(&self, geometry: &Geometry) -> Option<String> {
        let (radius, needed) = (geometry.overlap()?.radius, LEAST_OVERLAP * self.length);
        (radius < needed).then(|| {
            format!(
                "the axis is {radius:.0} pixels from the detector's edge, and phase retrieval needs {needed:.0}, so values near the axis may be several percent off. Lower --delta-beta, or scan with more overlap"
            )
        })
    }

    pub fn describe(&self) -> String {
        let Self { delta_beta, energy, distance, length, .. } = self;
        let length = if LENGTHS.contains(length) { format!("{length:.2}") } else { format!("{length:.1e}") };
        format!("Paganin (δ/β {delta_beta}, {energy} keV, {} mm: {length} pixels)", (1e3 * distance) as f32)
    }

    pub(super) fn provenance(&self) -> Value {
        json!({ "delta_beta": self.delta_beta, "energy": self.energy, "distance": self.distance })
    }
}
