//! Removing the stripes of sinograms that become rings in slices.
//!
//! | File | Job |
//! |---|---|
//! | `filter` | The order of the work on a row |
//! | `steps` | The differences between neighbouring columns, in each sector of angles |
//! | `evidence` | Which of those steps the detector makes, and how high the row's population of stripes is |
//! | `dead` | The columns that are stuck or that flicker |
//! | `estimates` | The stripes as each of the three methods sees them |
//! | `limits` | How much of an estimate the evidence allows |
//! | `smoothing` | Medians and other filters along a row |

mod dead;
mod estimates;
mod evidence;
mod filter;
mod limits;
mod smoothing;
mod steps;
#[cfg(test)]
mod tests;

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
