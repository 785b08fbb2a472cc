//! The methods of reconstruction, and their named options.

use crate::choices::named_choices;

named_choices! {
    /// How views become slices. All give the same values. The first two filter and backproject, and the others are
    /// solvers, which improve a slice until its projections fit the data.
    Method, "method" {
        /// Gridding in Fourier space: by far the fastest, for parallel beam, in tomography and laminography.
        #[default]
        Fourier = "fourier",
        /// Direct backprojection with linear interpolation. It has the sharpness of gridding, and its noise within 10%.
        Fbp = "fbp",
        /// Steps along the weighted residual of all views. Slow and smooth.
        Sirt = "sirt",
        /// Steps along the weighted residual of one subset of the views at a time.
        Sart = "sart",
        /// Conjugate gradients for least squares. Quick, but it takes no bounds.
        Cgls = "cgls",
        /// Expectation maximisation, which stays positive.
        Mlem = "mlem",
        /// Least squares plus the total variation in 3D, for few or noisy views.
        Tv = "tv",
    }
}

named_choices! {
    /// Where a solver starts.
    Start, "start" {
        /// From zero, or for MLEM from an even slice.
        #[default]
        Zero = "zero",
        /// From filtered backprojection. TV starts so unasked, where it can.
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

impl Method {
    /// A solver's default number of iterations. A direct method has none.
    pub(super) fn usual_iterations(self) -> Option<usize> {
        match self {
            Self::Fourier | Self::Fbp => None,
            Self::Sirt => Some(100),
            Self::Sart => Some(10),
            Self::Cgls => Some(20),
            Self::Mlem => Some(50),
            Self::Tv => Some(200),
        }
    }
}
