//! How much may be subtracted from each column of a row, given the evidence for its stripes.

use super::evidence::{Evidence, NARROW, VerifiedStep};
use super::smoothing::{Line, combined, ramp, running_max, running_median};
use crate::ops::stripes::{BANDS, Bands};

/// A row's background is the height of its population of stripes, and at least this multiple of its usual step.
const BACKGROUND_PER_USUAL: f32 = 8.0;
/// The shares of the background that a verified step has: to be subtracted by itself at all, and in full.
const ABOVE_BACKGROUND: [f32; 2] = [0.5, 1.0];
/// The shares of a step that no partner beside it undoes: to count as the edge of a wide stripe at all, and in full.
const UNPAIRED: [f32; 2] = [0.2, 0.4];
/// The multiples of the population's height that an estimate has: to raise a doubt, and to show that it is the sample's.
const BEYOND_POPULATION: [f32; 2] = [1.0, 2.0];
/// The columns on each side to which that doubt extends, for the flanks of a wide feature of the sample.
const WIDE_FLANK: usize = 8;
/// The same for a narrow feature.
const NARROW_FLANK: usize = 3;
/// The steps on each side of a column that can vouch for a narrow stripe in it.
const EDGE_REACH: usize = 2;
/// The ratio of the highest narrow stripe to the peak of the step that vouches for it.
const STRIPE_PER_EDGE: f32 = 1.5;

/// The stripes of up to `width` columns that lie between verified steps, as one offset for each column.
///
/// The running sum of the steps is those stripes, on a level that jumps at each step without a partner. A running median
/// follows that level. Narrow stripes are taken first, so that their edges cannot pair with those of wide ones.
#[inline(always)]
pub(super) fn verified_offsets(evidence: &Evidence, width: usize) -> Line<BANDS> {
    let background = evidence.population.max(BACKGROUND_PER_USUAL * evidence.usual_size);
    let outstanding =
        |step: &VerifiedStep| [step.height * ramp(step.height.abs(), background, ABOVE_BACKGROUND)];
    let steps: Line<1> = evidence.steps.iter().map(outstanding).collect();
    let sums = running_sum(&steps);
    let level = running_median(&sums, width.min(NARROW));
    let narrow = combined(&sums, &level, |sum, level| sum - level);

    // The two edges of a narrow stripe differ a little, and that difference is no edge of a wide stripe.
    let jumps = combined(&level[1..], &level, |right, left| right - left);
    let greatest_steps = running_max(&steps.iter().map(|[step]| [step.abs()]).collect::<Line<1>>(), NARROW);
    let wide_steps = combined(&jumps, &greatest_steps, |jump, step| jump * ramp(jump.abs(), step, UNPAIRED));
    let wide_sums = running_sum(&wide_steps);
    let wide = combined(&wide_sums, &running_median(&wide_sums, width), |sum, level| sum - level);
    narrow.iter().zip(wide).map(|([narrow], [wide])| [narrow + wide; BANDS]).collect()
}

/// The sum of the steps before each column.
fn running_sum(steps: &[[f32; 1]]) -> Line<1> {
    let mut sums = vec![[0.0]];
    for (place, [step]) in steps.iter().enumerate() {
        sums.push([sums[place][0] + step]);
    }
    sums
}

/// Keeps what the row's population of stripes accounts for, of an estimate of its wide stripes.
#[inline(always)]
pub(super) fn limit_wide(estimate: &[Bands], evidence: &Evidence) -> Line<BANDS> {
    limited(estimate, &vec![[0.0; BANDS]; estimate.len()], evidence.population, WIDE_FLANK)
}

/// Keeps what the population or a verified step nearby accounts for, of an estimate of a row's narrow stripes.
#[inline(always)]
pub(super) fn limit_narrow(estimate: &[Bands], evidence: &Evidence) -> Line<BANDS> {
    let steps = &evidence.steps;
    let vouched_for = |column: usize| {
        let nearby = &steps[column.saturating_sub(EDGE_REACH)..steps.len().min(column + EDGE_REACH)];
        [STRIPE_PER_EDGE * nearby.iter().map(|step| step.peak).fold(0.0, f32::max); BANDS]
    };
    let verified: Line<BANDS> = (0..estimate.len()).map(vouched_for).collect();
    limited(estimate, &verified, evidence.population, NARROW_FLANK)
}

/// Clips an estimate at its `verified` size plus the `population`. Within `flank` columns of where the estimate is far
/// above that bound, it shows the sample, and so the population does not count.
#[inline(always)]
fn limited(estimate: &[Bands], verified: &[Bands], population: f32, flank: usize) -> Line<BANDS> {
    let unverified = combined(estimate, verified, |value, verified| value.abs() - verified);
    let bounds = combined(verified, &running_max(&unverified, flank), |verified, unverified| {
        verified + population * (1.0 - ramp(unverified, population, BEYOND_POPULATION))
    });
    combined(estimate, &bounds, |value, bound| value.max(-bound).min(bound))
}
