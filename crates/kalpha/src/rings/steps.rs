//! Measuring the steps of a row.
//!
//! A *step* is the difference between two neighbouring columns, less the slope of the sample there. Step `i` leads from
//! column `i` to column `i + 1`, and has one value in each sector of angles. Each edge of a stripe is a step.

use super::smoothing::{Line, at, combined, inner_mean, running_median, sorted};
use crate::ops::stripes::{Profile, SECTORS};

/// The sample's slope is the median of the differences within this reach. A blurred edge fills less than half of them.
pub(super) const SLOPE_REACH: usize = 5;
/// The steps on each side of a step that count as its neighbours.
const NEIGHBOUR_REACH: usize = 3;
/// The slope on each side of a step is the median of the differences within this reach of a place on that side.
const SIDE_REACH: usize = 3;
/// The sectors that are left out at each end of the sorted values for the height of a step.
const TRIMMED_SECTORS: usize = SECTORS / 4;
/// The sectors in which a step that lasts may be hidden, by an edge of the sample that passes.
const HIDDEN_SECTORS: usize = 1;
/// The sectors in which a weak step may be hidden by noise. Noise alone has one sign in all others at one step in 50.
const NOISY_SECTORS: usize = 3;
/// A step must reach a value in this many sectors for that to be its peak.
const PEAK_SECTORS: usize = 3;

/// What was measured of one step, and of its surroundings. Only the height can be negative.
pub(super) struct Step {
    /// A robust mean over the sectors. It is positive where the attenuation rises.
    pub height: f32,
    /// The size that it has with one sign in nearly all sectors.
    pub lasting: f32,
    /// The size that it has with one sign in more sectors than noise would give.
    pub above_noise: f32,
    /// The most that it rises in a few sectors.
    pub rise: f32,
    /// The most that it falls in a few sectors.
    pub fall: f32,
    /// How much the slope differs between its two sides. A stripe leaves the slope alone, and the edge of a rod does not.
    pub bend: f32,
    /// The range of the differences between the neighbouring columns. It is nil beside the sharp edge of a wide stripe.
    pub unevenness: f32,
    /// The third greatest size among itself and its neighbours. It is nil at a sharp stripe, which has only two edges.
    pub third_size: f32,
    /// The third greatest peak among itself and its neighbours.
    pub third_peak: f32,
}

impl Step {
    /// The height without its sign.
    pub fn size(&self) -> f32 {
        self.height.abs()
    }

    /// The greatest size that it reaches in a few sectors, with either sign.
    pub fn peak(&self) -> f32 {
        self.rise.max(self.fall)
    }

    /// The step with these values in its sectors, which are sorted. Its surroundings are still to be filled in.
    #[inline(always)]
    fn of_sectors(values: &[f32; SECTORS]) -> Self {
        let with_one_sign =
            |excused: usize| values[excused].max(0.0) - values[SECTORS - 1 - excused].min(0.0);
        Self {
            height: inner_mean(values, TRIMMED_SECTORS),
            lasting: with_one_sign(HIDDEN_SECTORS),
            above_noise: with_one_sign(NOISY_SECTORS),
            rise: values[SECTORS - PEAK_SECTORS].max(0.0),
            fall: (-values[PEAK_SECTORS - 1]).max(0.0),
            bend: 0.0,
            unevenness: 0.0,
            third_size: 0.0,
            third_peak: 0.0,
        }
    }
}

/// The steps of a row, which must have two columns or more.
#[inline(always)]
pub(super) fn measure_steps(profiles: &[Profile]) -> Vec<Step> {
    let sectors: Line<SECTORS> = profiles.iter().map(|profile| profile.sectors).collect();
    let differences = combined(&sectors[1..], &sectors, |right, left| right - left);
    let slopes = running_median(&differences, SLOPE_REACH);
    let excesses = combined(&differences, &slopes, |difference, slope| difference - slope);
    let mut steps: Vec<_> = sorted(&excesses).iter().map(Step::of_sectors).collect();

    let mean_differences: Line<1> =
        sorted(&differences).iter().map(|values| [inner_mean(values, TRIMMED_SECTORS)]).collect();
    let side_slopes = running_median(&mean_differences, SIDE_REACH);
    let third_sizes = third_greatest(&steps.iter().map(|step| [step.size()]).collect::<Line<1>>());
    let third_peaks = third_greatest(&steps.iter().map(|step| [step.peak()]).collect::<Line<1>>());
    for (place, step) in steps.iter_mut().enumerate() {
        let [left_slope] = at(&side_slopes, place, SIDE_REACH + 1);
        let [right_slope] = at(&side_slopes, place + SIDE_REACH + 1, 0);
        step.bend = (right_slope - left_slope).abs();
        step.unevenness = range_of_neighbours(&mean_differences, place);
        step.third_size = third_sizes[place];
        step.third_peak = third_peaks[place];
    }
    steps
}

/// For each place, the third greatest value among itself and its neighbours.
#[inline(always)]
fn third_greatest(line: &[[f32; 1]]) -> Vec<f32> {
    const WINDOW: usize = 2 * NEIGHBOUR_REACH + 1;
    let window = |place: usize| std::array::from_fn(|tap| at(line, place + tap, NEIGHBOUR_REACH)[0]);
    let windows: Line<WINDOW> = (0..line.len()).map(window).collect();
    sorted(&windows).iter().map(|values| values[WINDOW - 3]).collect()
}

/// The greatest less the least value among the neighbours of a place, without that place itself.
#[inline(always)]
fn range_of_neighbours(line: &[[f32; 1]], place: usize) -> f32 {
    let neighbours =
        (1..=NEIGHBOUR_REACH).flat_map(|apart| [at(line, place, apart)[0], at(line, place + apart, 0)[0]]);
    neighbours.clone().fold(f32::MIN, f32::max) - neighbours.fold(f32::MAX, f32::min)
}
