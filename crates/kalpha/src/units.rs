//! Units, and conversions between them.

use crate::choices::named_choices;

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

impl Units {
    /// The unit as NeXus writes it. Values per voxel have none.
    pub(crate) fn nexus_name(self) -> Option<&'static str> {
        match self {
            Self::PerVoxel => None,
            Self::PerMillimetre => Some("1/mm"),
            Self::PerCentimetre => Some("1/cm"),
        }
    }
}

/// Planck's constant times the speed of light, in eV m.
pub(crate) const PLANCK_TIMES_LIGHT: f64 = 6.626_070_15e-34 * 299_792_458.0 / 1.602_176_634e-19;

/// Without the noise of the conversion.
pub fn degrees(radians: f64) -> f64 {
    (1e9 * radians.to_degrees()).round() / 1e9
}
