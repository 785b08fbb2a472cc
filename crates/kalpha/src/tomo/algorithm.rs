//! The choices that make up a reconstruction method.

use crate::choices::named_choices;

named_choices! {
    /// How filtered views become slices. Both give the same values and sharpness, and within 10% the same noise.
    Method, "method" {
        /// Gridding in Fourier space: by far the faster.
        #[default]
        Fourier = "fourier",
        /// Direct backprojection with linear interpolation.
        Fbp = "fbp",
    }
}

named_choices! {
    /// The ramp, times a window that trades sharpness for noise. `s` is the frequency over Nyquist's.
    Filter, "filter" {
        /// No window.
        #[default]
        Ramp = "ramp",
        /// sin(πs/2) / (πs/2).
        SheppLogan = "shepp-logan",
        /// cos(πs/2).
        Cosine = "cosine",
        /// 0.54 + 0.46 cos(πs).
        Hamming = "hamming",
        /// (1 + cos(πs)) / 2.
        Hann = "hann",
        /// 1 - 6s²(1 - s) up to s = 1/2, and 2(1 - s)³ above.
        Parzen = "parzen",
    }
}

named_choices! {
    /// What lies beyond the ends of a detector row.
    Padding, "padding" {
        /// Its end values, which suits a sample that is wider than the view.
        #[default]
        Edge = "edge",
        /// Air.
        Zero = "zero",
    }
}

/// A method with its filter and padding. The default is Fourier, ramp and edge.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Algorithm {
    pub(crate) method: Method,
    pub(crate) filter: Filter,
    pub(crate) padding: Padding,
}

impl Algorithm {
    /// Sets the method.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Sets the filter.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Sets the padding.
    pub fn padding(self, padding: Padding) -> Self {
        Self { padding, ..self }
    }
}
