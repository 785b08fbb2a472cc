//! How the beam's strength changes through a scan, by its flats and its monitor.

use kalpha_io::scan::{Monitor, Notes};

use crate::error::{Result, error};

/// Readings that change no view by this share are as good as constant.
const LEAST_CORRECTION: f32 = 1e-3;

/// A correction for the beam's strength and the exposure of each view.
#[derive(Clone, Default)]
pub(crate) struct Flux {
    /// What each view's transmission is multiplied by. It is empty if nothing is corrected.
    pub factors: Vec<f32>,
    /// What the factors come from, in the words of the report's steps.
    pub sources: Vec<&'static str>,
}

impl Flux {
    /// The correction by some `readings` that the user did not ask for, unless they make no sense or never change.
    pub(super) fn offered(
        source: &'static str,
        readings: Option<&Monitor>,
        series: &[(usize, usize)],
        kept: &[usize],
    ) -> Option<Self> {
        let factors = factors(readings?, series, kept, &mut Notes::default()).ok()?;
        factors
            .iter()
            .any(|factor| (factor - 1.0).abs() > LEAST_CORRECTION)
            .then(|| Self { factors, sources: vec![source] })
    }

    /// This correction and another, one after the other.
    pub fn times(&self, other: &Self) -> Self {
        let factor = |flux: &Self, view: usize| flux.factors.get(view).copied().unwrap_or(1.0);
        let views = 0..self.factors.len().max(other.factors.len());
        Self {
            factors: views.map(|view| factor(self, view) * factor(other, view)).collect(),
            sources: [&self.sources[..], &other.sources].concat(),
        }
    }
}

/// A view's place among the series of flats: 0 at the first series, 1 at the second, and so on.
///
/// Each series is given as its number of flats and the number of views before it. It lies halfway between two views.
pub(super) fn among_flats(series: &[(usize, usize)], view: usize) -> f32 {
    match series.partition_point(|&(_, before)| before <= view) {
        0 => 0.0,
        next if next == series.len() => (next - 1) as f32,
        next => {
            (next - 1) as f32
                + ((view - series[next - 1].1) as f32 + 0.5) / (series[next].1 - series[next - 1].1) as f32
        }
    }
}

/// For each of the `kept` views: the monitor's reading for its flat, over its own.
pub(super) fn factors(
    monitor: &Monitor,
    series: &[(usize, usize)],
    kept: &[usize],
    notes: &mut Notes,
) -> Result<Vec<f32>> {
    let name = &monitor.name;
    let is_sound = |value: f64| (value as f32).is_normal() && value > 0.0;
    if let Some(&view) = kept.iter().find(|&&view| !is_sound(monitor.views[view])) {
        return Err(error!(
            Input,
            "{name}: the monitor reads {} in view {view}, but must be above 0. Leave that out with --views, give another --monitor, or use --air",
            monitor.views[view]
        ));
    }
    // Views that are left out count too, since they may be far nearer to the flats.
    let nearest = |before: usize| {
        let (earlier, later) = monitor.views.split_at(before.min(monitor.views.len()));
        let mut outwards = later.iter().chain(earlier.iter().rev()).copied();
        outwards.find(|&reading| is_sound(reading)).unwrap_or(1.0)
    };
    let of_flats = match monitor
        .series
        .clone()
        .filter(|own| own.len() == series.len() && own.iter().copied().all(is_sound))
    {
        Some(own) => own,
        None if series.is_empty() => vec![nearest(0)],
        None => {
            notes.warnings.push("the monitor has no readings for the flats, so each series is taken to have the beam of the view beside it".into());
            series.iter().map(|&(_, before)| nearest(before)).collect()
        }
    };
    let factor = |&view: &usize| {
        let place = among_flats(series, view);
        let [before, after] = [place, place.ceil()].map(|series| of_flats[series as usize]);
        ((before + f64::from(place.fract()) * (after - before)) / monitor.views[view]) as f32
    };
    let factors: Vec<_> = kept.iter().map(factor).collect();
    if factors.iter().all(|&factor| factor == 1.0) {
        return Err(error!(
            Input,
            "{name}: the monitor never changes, so it corrects nothing. Leave out --monitor, or use --air"
        ));
    } else if let Some(factor) = factors.iter().find(|factor| !(0.1..=10.0).contains(*factor)) {
        notes.warnings.push(format!("by the monitor, a view has {:.1e} times the beam of its flat. Check that {name} is the beam's strength", 1.0 / factor));
    }
    Ok(factors)
}
