//! Removing the stripes of sinograms that become rings in slices.

mod filter;
mod smoothing;

pub(crate) use self::filter::RingFilter;
use crate::choices::named_choices;

named_choices! {
    /// A way to remove the stripes in sinograms that become rings in slices.
    Rings, "way to remove rings" {
        /// Rings are not removed.
        #[default]
        None = "none",
        /// After Vo, Atwood and Drakopoulos: dead columns are interpolated, and each column's sorted values are made like
        /// those of its neighbours. It treats stripes that depend on the intensity.
        Vo = "vo",
        /// After Münch and others: what hardly changes with the angle is damped, at each scale of a wavelet transform.
        Wavelet = "wavelet",
        /// Each column's mean is made like that of its neighbours.
        Mean = "mean",
    }
}
