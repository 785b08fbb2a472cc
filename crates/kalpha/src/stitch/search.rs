//! The search for the place of each part in the one before it.

use glam::DVec3;

use super::coarse::{Binning, Copy, Overlap, candidates, shared_slices};
use super::part::Part;
use super::{Interruption, LEAST_OVERLAP, Placement, Pose, Reading, StitchOptions, StitchReport, fine};
use crate::error::{Result, error};

/// The least correlation of two parts' detail along z, for them to count as overlapping.
const LEAST_CORRELATION: f64 = 0.6;
/// Another offset makes the best one doubtful if it has this share of its merit.
const NEARLY_AS_GOOD: f64 = 0.95;
/// A given overlap may be off by this share, or by as many slices as [`LEAST_OVERLAP`].
const OVERLAP_SLACK: f64 = 0.2;

/// The search for the places of all parts.
pub(super) struct Search<'a> {
    pub parts: &'a [Part],
    pub options: &'a StitchOptions,
    pub binning: Binning,
    pub reading: Reading<'a>,
    pub report: StitchReport,
}

impl Search<'_> {
    /// How the part after number `earlier` goes into that one, from the binned `copies` of the two.
    fn place(&mut self, earlier: usize, copies: [&Copy; 2], interruption: Interruption) -> Result<Placement> {
        let Self { binning, reading, .. } = *self;
        let pair @ [one, other] = [&self.parts[earlier], &self.parts[earlier + 1]];
        let names = format!("{} and {}", one.file.name(), other.file.name());
        let overlap_at = |offset: DVec3| Overlap::at(offset, &copies[0].block, &copies[1].block);
        let expected = self.options.overlap.map(|slices| {
            [one.shape[0] as f64 - slices as f64, (OVERLAP_SLACK * slices as f64).max(LEAST_OVERLAP as f64)]
        });
        if self.options.overlap.is_some_and(|slices| slices >= one.shape[0].min(other.shape[0])) {
            return Err(error!(Argument, "--overlap must be less than the slices of each of {names}"));
        }
        let allows = |z: f64| expected.is_none_or(|[offset, slack]| (z - offset).abs() <= slack);
        let offsets = candidates(&copies[0].block, &copies[1].block, binning, allows, reading)?;
        let mut ranked: Vec<_> =
            offsets.into_iter().map(|offset| (overlap_at(offset).merit(), offset)).collect();
        ranked.sort_by(|one, other| other.0.total_cmp(&one.0));

        let found = ranked
            .first()
            .map(|&(_, offset)| fine::refine(pair, &overlap_at(offset), binning, reading, interruption))
            .transpose()?;
        let correlation = found.map_or(0.0, |pose| overlap_at(pose.offset / binning.sides()).correlation());
        let pose = match (found.filter(|_| correlation >= LEAST_CORRELATION), expected) {
            (Some(pose), _) => pose,
            (None, Some([offset, _])) => {
                self.report.warnings.push(format!("{names} show no common detail near --overlap, so that is taken as it is, with no sideways shift"));
                Pose { offset: DVec3::X * offset, turn: 0.0 }
            }
            (None, None) => {
                return Err(error!(
                    Input,
                    "{names} do not overlap: at no offset do they share {LEAST_OVERLAP} or more slices with the same detail (the best correlation is {correlation:.2}). \
                     Check their order. If the sample has no detail along z, give kalpha stitch the shared slices as --overlap"
                ));
            }
        };
        if let [(best, _), (second, offset), ..] = ranked[..]
            && second > NEARLY_AS_GOOD * best
            && correlation >= LEAST_CORRELATION
        {
            let slices =
                shared_slices(offset.x * binning.along_z as f64, [one.shape[0], other.shape[0]]).len();
            self.report.warnings.push(format!("{names} fit nearly as well with an overlap of {slices} slices, as a sample that repeats along z does. If that is the right one, give --overlap {slices}"));
        }
        if pose.turn.abs() >= fine::MOST_TURN {
            return Err(error!(
                Input,
                "{names} are turned against each other by more than {:.0} degrees. Reconstruct them with --angles that start alike",
                fine::MOST_TURN.to_degrees()
            ));
        }
        let shared = shared_slices(pose.offset.x.round(), [one.shape[0], other.shape[0]]).len();
        if shared >= one.shape[0].min(other.shape[0]) {
            return Err(error!(Input, "of {names}, one lies wholly within the other. Leave that one out"));
        }
        self.report.overlaps.push(shared);
        self.report.correlations.push((1e3 * correlation).round() / 1e3);
        Ok(Placement { pose, greys: overlap_at(pose.offset / binning.sides()).greys() })
    }

    /// The placement of each part, and the extremes of all values once they are matched. The progress counts the slices that are read.
    pub fn place_all(
        &mut self,
        progress: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<(Vec<Placement>, [f32; 2])> {
        let mut placements = Vec::<Placement>::new();
        let mut extremes = [f32::MAX, f32::MIN];
        let mut last_copy = None;
        let mut read_slices = 0;
        for (number, part) in self.parts.iter().enumerate() {
            let interruption =
                &mut |slice: Option<usize>| progress(read_slices + slice.unwrap_or(part.shape[0]));
            let copy = Copy::read(part, self.binning, self.reading, interruption)?;
            let placement = match placements.last().zip(last_copy.as_ref()) {
                Some((&Placement { pose, greys: [factor, constant] }, last_copy)) => {
                    let next = self.place(number - 1, [last_copy, &copy], interruption)?;
                    if number > 1 && next.pose.offset.x * pose.offset.x < 0.0 {
                        return Err(error!(
                            Input,
                            "{} lies back towards the first part. Give the parts in their order along z",
                            part.file.name()
                        ));
                    }
                    Placement {
                        pose: pose.then(next.pose).tidied(Pose::center_of(part.shape)),
                        greys: [factor * next.greys[0], constant + factor * next.greys[1]],
                    }
                }
                None => Placement { pose: Pose::default(), greys: [1.0, 0.0] },
            };
            let [least, most] = copy
                .extremes
                .map(|value| (placement.greys[0] * f64::from(value) + placement.greys[1]) as f32);
            extremes = [extremes[0].min(least), extremes[1].max(most)];
            placements.push(placement);
            last_copy = Some(copy);
            read_slices += part.shape[0];
        }
        Ok((placements, extremes))
    }
}
