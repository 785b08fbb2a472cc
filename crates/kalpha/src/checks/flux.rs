//! Deciding, by the air beside the sample, whether to use the exposure times and the monitor that a file has.

use super::levels::drift_of;
use super::outline::Outline;
use super::sinograms::Sinograms;
use super::verdict::root_mean_square;
use super::{Change, Check, Finding};
use crate::Scan;
use crate::rank::finite_mean;
use crate::scan::Flux;

/// A monitor is confirmed if it leaves less than this share of the air's change through the scan.
const CONFIRMING: f64 = 0.5;
/// A monitor is not used for a change of less than this attenuation, as a root mean square.
const LEAST_CHANGE: f64 = 0.002;
/// Within this attenuation of 0, the edges are air that needs no correction.
const TRUE_AIR: f64 = 0.05;
/// Where no true air is seen, exposure times are refused if they make an edge's attenuation more negative than this.
const MOST_NEGATIVE: f64 = -0.05;

/// How the views of a scan change with the beam.
struct Levels {
    /// The number of each sampled view.
    views: Vec<usize>,
    /// The attenuation of the air in each of them, or where no air is seen, that of the whole rows.
    levels: Vec<f64>,
    outline: Outline,
}

impl Levels {
    fn read(scan: &Scan) -> Option<Self> {
        let sinograms = Sinograms::sampled(scan)?;
        let outline = Outline::new(&sinograms);
        let level = |view: usize| match outline.air.get(view) {
            Some(&air) => air,
            None => {
                sinograms
                    .rows
                    .iter()
                    .map(|row| finite_mean(&row[view * sinograms.width()..][..sinograms.width()]))
                    .sum::<f32>()
                    / sinograms.rows.len() as f32
            }
        };
        let levels = (0..sinograms.views.len()).map(|view| level(view).into()).collect();
        Some(Self { views: sinograms.views, levels, outline })
    }

    /// The levels after a further correction.
    fn after(&self, flux: &Flux) -> Vec<f64> {
        let factor = |view: usize| f64::from(flux.factors.get(view).copied().unwrap_or(1.0));
        self.levels.iter().zip(&self.views).map(|(level, &view)| level - factor(view).ln()).collect()
    }

    /// How far the levels are from right after a correction. Air should be 0, and a sample's mean should not change.
    fn error(&self, flux: &Flux) -> f64 {
        if self.outline.air.is_empty() { self.change(flux) } else { root_mean_square(&self.after(flux)) }
    }

    /// How much the levels change through the scan after a correction.
    fn change(&self, flux: &Flux) -> f64 {
        let levels = self.after(flux);
        let mean = levels.iter().sum::<f64>() / levels.len() as f64;
        root_mean_square(&levels.iter().map(|level| level - mean).collect::<Vec<_>>())
    }

    /// Whether the views do not contradict some exposure times. A detector may have divided by them already.
    fn allow(&self, exposures: &Flux) -> bool {
        let unchanged = Flux::default();
        let is_steadier = self.change(exposures) <= self.change(&unchanged) + LEAST_CHANGE;
        if self.outline.air.is_empty() {
            let mean_gain = exposures.factors.iter().map(|&factor| f64::from(factor).ln()).sum::<f64>()
                / exposures.factors.len() as f64;
            let brighter_edge = f64::from(self.outline.edges[0].min(self.outline.edges[1]));
            return is_steadier && brighter_edge - mean_gain > MOST_NEGATIVE;
        }
        // What is taken for air may be a bath, which is darker than air but never brighter.
        let may_be_bath = self.error(&unchanged) > TRUE_AIR
            && self.after(exposures).iter().all(|&level| level > MOST_NEGATIVE);
        self.error(exposures) <= self.error(&unchanged) + 1e-6 || may_be_bath && is_steadier
    }
}

/// The correction for the `exposures` and the scan's own `monitor`, as far as its views bear them out. It comes on top of any
/// that the scan has already. The finding tells of a monitor that mends a drift which would else be warned of.
pub(crate) fn confirmed_flux(
    scan: &Scan,
    exposures: Option<Flux>,
    monitor: Option<Flux>,
) -> (Flux, Option<Finding>) {
    let Some(levels) = (exposures.is_some() || monitor.is_some()).then(|| Levels::read(scan)).flatten()
    else {
        return (exposures.unwrap_or_default(), None);
    };
    let timed = exposures.filter(|exposures| levels.allow(exposures)).unwrap_or_default();
    // A monitor may read the beam's strength, or count through each exposure, which then needs no times.
    let with_monitor = monitor.into_iter().flat_map(|monitor| [timed.times(&monitor), monitor]);
    let best = with_monitor.min_by(|one, other| levels.error(one).total_cmp(&levels.error(other)));
    let change = levels.change(&timed);
    let is_confirmed = |flux: &Flux| {
        change > LEAST_CHANGE
            && levels.change(flux) < CONFIRMING * change
            && levels.error(flux) < levels.error(&timed) + change
    };
    let Some(confirmed) = best.filter(is_confirmed) else { return (timed, None) };
    let air: Vec<_> = levels.after(&timed).into_iter().map(|level| level as f32).collect();
    let drift = drift_of(&air, &levels.outline);
    // A monitor behind the sample would follow the views just as well.
    if levels.outline.air.is_empty() {
        let finding = drift.map(|percent| {
            let message = format!(
                "the views and the scan's monitor change together by {percent:.0}%, which shades the slices if it is the beam that changes. \
                 No air is in view to confirm that. If the monitor is before the sample, add --monitor auto"
            );
            Finding::warning(Check::BeamDrift, message).mended_by([Change::set("monitor", "auto")])
        });
        return (timed, finding);
    }
    let finding = drift.map(|percent| {
        let message = format!(
            "the beam changes by {percent:.0}% through the scan, which would shade the slices. The scan's own monitor agrees with \
             that, so it is used, as with --monitor auto"
        );
        Finding::warning(Check::BeamDrift, message)
    });
    (confirmed, finding)
}
