//! The unit and the type that were asked for the values.

use super::ReconOptions;
use crate::Geometry;
use crate::choices::named_choices;
use crate::error::{Result, error};

named_choices! {
    /// The length that attenuation is stated for.
    Units, "unit" {
        /// The width of a voxel.
        #[default]
        PerVoxel = "per-voxel",
        /// A millimetre.
        PerMillimetre = "per-mm",
        /// A centimetre.
        PerCentimetre = "per-cm",
    }
}

pub(super) struct Values {
    pub units: Units,
    /// From attenuation per voxel to those, unless they are the same.
    pub scale: Option<f64>,
    /// Those of an integer. Floats have none.
    pub bits: Option<u32>,
    pub range: Option<[f64; 2]>,
}

impl Values {
    pub fn new(options: &ReconOptions, geometry: &Geometry) -> Result<Self> {
        let (units, range, bits) = (options.units, options.range, options.bits.filter(|&bits| bits != 32));
        let length = match units {
            Units::PerVoxel => None,
            Units::PerMillimetre => Some(1e-3),
            Units::PerCentimetre => Some(1e-2),
        };
        if length.is_some() && !geometry.has_scale() {
            Err(error!(
                Argument,
                "--units {units} needs --pixel-size, such as 0.65um, or with vectors --voxel-size, since the scan does not state it"
            ))
        } else if let Some(bits) = bits.filter(|bits| ![8, 16].contains(bits)) {
            Err(error!(Argument, "--bits must be 8, 16 or 32, not {bits}"))
        } else if range.is_some() && bits.is_none() {
            Err(error!(Argument, "--range does nothing with floats. Add --bits 8 or --bits 16"))
        } else if let Some([low, high]) = range.filter(|[low, high]| {
            !(low < high && ((high - low) as f32).is_normal() && (*low as f32).is_finite())
        }) {
            Err(error!(Argument, "--range must have LOW below HIGH, and both finite, not {low}:{high}"))
        } else {
            Ok(Self { units, scale: length.map(|length| length / geometry.voxel()[0]), bits, range })
        }
    }

    /// As NeXus writes it.
    pub fn unit(&self) -> Option<&'static str> {
        self.scale.map(|_| if self.units == Units::PerMillimetre { "1/mm" } else { "1/cm" })
    }
}
