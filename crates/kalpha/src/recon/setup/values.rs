//! The unit and the number type of the slices.

use crate::error::{Error, Result, error};
use crate::recon::ReconOptions;
use crate::tomo::Settings;
use crate::{Geometry, Units};

#[derive(Clone, Copy)]
pub(in crate::recon) struct Values {
    pub units: Units,
    /// The factor from attenuation per voxel to `units`, unless they are the same.
    pub scale: Option<f64>,
    /// The bits of an integer, if integers are written.
    pub bits: Option<u32>,
    /// The values of the least and the greatest integer, if they were given.
    pub range: Option<[f64; 2]>,
}

impl Values {
    pub fn new(options: &ReconOptions, geometry: &Geometry) -> Result<Self> {
        let ReconOptions { units, range, .. } = *options;
        let bits = options.bits.filter(|&bits| bits != 32);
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
            Err(Error::unused("--range", "with floats. Add --bits 8 or --bits 16"))
        } else if let Some([low, high]) = range.filter(|[low, high]| {
            !(low < high && ((high - low) as f32).is_normal() && (*low as f32).is_finite())
        }) {
            Err(error!(Argument, "--range must have LOW below HIGH, and both finite, not {low}:{high}"))
        } else {
            Ok(Self { units, scale: length.map(|length| length / geometry.voxel()[0]), bits, range })
        }
    }

    /// A solver works per voxel, and its bounds are given in `units`.
    pub fn with_bounds_per_voxel(self, mut method: Settings) -> Settings {
        if let (Some(solving), Some(scale)) = (&mut method.solving, self.scale) {
            solving.bounds = solving.bounds.map(|bound| bound / scale as f32);
        }
        method
    }
}
