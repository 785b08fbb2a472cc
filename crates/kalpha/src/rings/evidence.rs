//! Telling the steps that the detector makes from those of the sample.
//!
//! A step of the detector stays in its column at every angle. So does the edge of a tube or a wire about the rotation
//! axis. But such an edge shows on both sides of the axis, and the slope of the sinogram changes at it.

use super::smoothing::ramp;
use super::steps::{SLOPE_REACH, Step, measure_steps};
use crate::ops::stripes::Profile;
use crate::rank::{median, quantile};

/// The shares of its size that a step keeps in nearly all sectors: to count at all, and to count in full.
const LASTING: [f32; 2] = [0.15, 0.35];
/// The shares of its size that a step's mirror image has: to raise a doubt, and to show that it is the sample's.
const MIRRORED: [f32; 2] = [0.2, 0.4];
/// The same two shares for the bend at a step, and for the other measures of its surroundings.
const SHAPED_LIKE_SAMPLE: [f32; 2] = [0.1, 0.2];
/// The same two shares for the peaks around a step, which include the noise of single sectors.
const CROWDED: [f32; 2] = [0.2, 0.4];
/// How many columns a mirror image may be from its place. That allows for a tube that is not quite centred.
const MIRROR_REACH: f64 = 3.5;
/// The reach that takes in only the two steps beside the place of a mirror image.
const EXACT_REACH: f64 = 1.0;
/// A row has a population of stripes if more of its steps are stripes than this quantile leaves above it.
const POPULATION_QUANTILE: f64 = 0.85;
/// The fewest steps with mirror images from which that quantile is taken.
const FEWEST_MIRRORED: usize = 24;
/// The ratio of the highest stripes of a population to that quantile of its steps. Real neutron and X-ray scans give it.
const POPULATION_RANGE: f32 = 8.0;
/// A size of step is common in a row if one step in this many is verified and has it.
const STEPS_PER_COMMON: usize = 50;
/// The fewest verified steps that make their size common. They are the edges of three stripes.
const FEWEST_COMMON: usize = 6;
/// The shares of a step's size that the common size has: to speak for it at all, and in full.
const LIKE_COMMON: [f32; 2] = [0.2, 0.4];
/// The same two shares for a verified step of the other sign beside it.
const LIKE_PARTNER: [f32; 2] = [0.5, 0.75];
/// The most columns of a narrow stripe.
pub(super) const NARROW: usize = 3;

/// What speaks for stripes in one row.
pub(super) struct Evidence {
    /// The part of each step that is the detector's. Step `i` leads from column `i` to column `i + 1`.
    pub steps: Vec<VerifiedStep>,
    /// The height of the stripes that are all over the row, such as those of an imperfect flat field. It is 0 in a row
    /// that has only noise and single stripes.
    pub population: f32,
    /// The median size of all steps, which noise and faint stripes give.
    pub usual_size: f32,
}

/// The measures of a step, each times the trust that the detector makes the step.
pub(super) struct VerifiedStep {
    pub height: f32,
    /// The greatest size that it reaches.
    pub peak: f32,
    /// Its peak, as far as the step stands alone. A mirror image does not lessen this.
    pub sharp_peak: f32,
}

impl Evidence {
    /// Weighs the evidence in a row of two columns or more, which the rotation axis crosses in the column `axis`.
    #[inline(always)]
    pub fn new(profiles: &[Profile], axis: Option<f64>) -> Self {
        let steps = measure_steps(profiles);
        let mirror = Mirror { steps: &steps, axis };
        let mut trusts: Vec<_> = (0..steps.len())
            .map(|place| Trust::new(&steps[place], mirror.image(place, MIRROR_REACH)))
            .collect();
        trust_common_steps(&steps, &mut trusts);
        trust_partners(&steps, &mut trusts);
        let verified = |(step, trust): (&Step, &Trust)| VerifiedStep {
            height: trust.of_height(step),
            peak: (trust.steady * step.size()).max(trust.erratic * step.peak()),
            sharp_peak: isolation(step) * step.peak(),
        };
        Self {
            steps: steps.iter().zip(&trusts).map(verified).collect(),
            population: population(&mirror),
            usual_size: median(&mut steps.iter().map(Step::size).collect::<Vec<_>>()),
        }
    }
}

/// The steps of a row, with the column about which the sample's steps have mirror images.
struct Mirror<'a> {
    steps: &'a [Step],
    axis: Option<f64>,
}

/// What lies at the mirror image of a step.
#[derive(Clone, Copy, Default)]
struct Image<'a> {
    /// The steps there. An image that is off the detector has none.
    steps: &'a [Step],
    /// Whether an edge of the sample would show there. Near the ends of a row it may not, since the slope is not known.
    is_clear: bool,
}

impl Mirror<'_> {
    /// The mirror image of the step at `place`, with the steps that are within `reach` of it.
    #[inline(always)]
    fn image(&self, place: usize, reach: f64) -> Image<'_> {
        let last = self.steps.len() - 1;
        let image = self.axis.map(|axis| 2.0 * axis - 1.0 - place as f64);
        let Some(image) = image.filter(|image| (0.0..=last as f64).contains(image)) else {
            return Image::default();
        };
        Image {
            steps: &self.steps[(image - reach).ceil() as usize..=last.min((image + reach) as usize)],
            is_clear: image.min(last as f64 - image) >= SLOPE_REACH as f64,
        }
    }
}

/// The trust, from 0 to 1, that a step is the edge of each of two kinds of stripe.
struct Trust {
    /// A stripe that has one sign at all angles.
    steady: f32,
    /// A faulty column whose error comes and goes, or changes its sign. Only its sharp edges give it away.
    erratic: f32,
    /// How far its mirror image or its shape shows that the step is the sample's, also from 0 to 1.
    doubt: f32,
}

impl Trust {
    /// Where the mirror image is not clear, the step's shape can also show that it is the sample's.
    #[inline(always)]
    fn new(step: &Step, image: Image) -> Self {
        let size = step.size();
        // The mirror image of a rise is a fall.
        let opposite = |image: &Step| if step.height > 0.0 { image.fall } else { image.rise };
        let by_image = ramp(greatest(image.steps, opposite), size, MIRRORED);
        let by_shape = ramp(step.bend.max(step.third_size), size, SHAPED_LIKE_SAMPLE);
        let doubt = if image.is_clear { by_image } else { by_image.max(by_shape) };
        // No solid casts a shadow with one sharp edge between two even slopes, so a mirror image of that is a stripe too.
        let doubt = doubt * ramp(step.unevenness, size, SHAPED_LIKE_SAMPLE);
        let mirrored_peak = greatest(image.steps, Step::peak);
        Self {
            steady: ramp(step.lasting, size, LASTING) * (1.0 - doubt),
            erratic: isolation(step) * (1.0 - ramp(mirrored_peak, step.peak(), MIRRORED)),
            doubt,
        }
    }

    /// The part of a step's height that is trusted.
    #[inline(always)]
    fn of_height(&self, step: &Step) -> f32 {
        self.steady.max(self.erratic) * step.height
    }

    /// Raises the trust in a step to the `support` that other steps give it, if it has one sign in most sectors.
    #[inline(always)]
    fn raise_if_steady(&mut self, step: &Step, support: f32) {
        self.steady = self.steady.max(support * ramp(step.above_noise, step.size(), LASTING));
    }
}

/// The greatest `measure` of some steps, or 0.
#[inline(always)]
fn greatest(steps: &[Step], measure: impl Fn(&Step) -> f32) -> f32 {
    steps.iter().map(measure).fold(0.0, f32::max)
}

/// Is 1 for a step that stands alone or with one other, on an even slope. An edge that moves makes more steps than two.
#[inline(always)]
fn isolation(step: &Step) -> f32 {
    let crowding = ramp(step.third_peak, step.peak(), CROWDED);
    1.0 - crowding.max(ramp(step.bend, step.peak(), SHAPED_LIKE_SAMPLE))
}

/// Asks less of the steps whose size many verified steps of the row reach. Among many stripes, some lie on the axis or
/// mirror others by chance, and some are crossed by edges of the sample.
#[inline(always)]
fn trust_common_steps(steps: &[Step], trusts: &mut [Trust]) {
    let count = (steps.len() / STEPS_PER_COMMON).max(FEWEST_COMMON);
    let Some(rank) = steps.len().checked_sub(count) else { return };
    let mut sizes: Vec<_> =
        steps.iter().zip(&*trusts).map(|(step, trust)| trust.of_height(step).abs()).collect();
    let common_size = *sizes.select_nth_unstable_by(rank, f32::total_cmp).1;
    for (step, trust) in steps.iter().zip(trusts) {
        let doubt = trust.doubt.min(ramp(step.bend, step.size(), SHAPED_LIKE_SAMPLE));
        trust.raise_if_steady(step, (1.0 - doubt) * ramp(common_size, step.size(), LIKE_COMMON));
    }
}

/// Asks less of a step that undoes a verified step beside it, since the two are the edges of one narrow stripe.
#[inline(always)]
fn trust_partners(steps: &[Step], trusts: &mut [Trust]) {
    let heights: Vec<_> = steps.iter().zip(&*trusts).map(|(step, trust)| trust.of_height(step)).collect();
    for (place, (step, trust)) in steps.iter().zip(trusts).enumerate() {
        let nearby = &heights[place.saturating_sub(NARROW)..heights.len().min(place + NARROW + 1)];
        let partner = nearby.iter().map(|height| -height * step.height.signum()).fold(0.0, f32::max);
        trust.raise_if_steady(step, ramp(partner, step.size(), LIKE_PARTNER));
    }
}

/// The height of the stripes that are all over a row. It goes by the steps that neither noise nor the sample explains.
#[inline(always)]
fn population(mirror: &Mirror) -> f32 {
    let unexplained = |(place, step): (usize, &Step)| {
        let opposite = |image: &Step| -image.height * step.height.signum();
        let image = mirror.image(place, EXACT_REACH);
        let mirrored = greatest(image.steps, opposite);
        let of_sample = if image.is_clear { mirrored } else { mirrored.max(step.bend) };
        // The pixels may split a mirror image into two steps of half its size.
        (step.size() - 2.0 * of_sample).min(step.above_noise).max(0.0)
    };
    // Only a mirror image tells stripes from the layers of a sample, so the steps that have one decide, if there are enough.
    let all = || mirror.steps.iter().enumerate();
    let has_image = |(place, _): &(usize, &Step)| mirror.image(*place, EXACT_REACH).is_clear;
    let mut sizes: Vec<_> = all().filter(has_image).map(unexplained).collect();
    if sizes.len() < FEWEST_MIRRORED {
        sizes = all().map(unexplained).collect();
    }
    POPULATION_RANGE * quantile(&mut sizes, POPULATION_QUANTILE)
}
