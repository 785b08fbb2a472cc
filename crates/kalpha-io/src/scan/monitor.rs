//! The strength of the beam through a scan.

use super::Notes;
use super::views::{FLAT, VIEW};
use crate::{Error, InputFile, Result, Table};

/// Readings that never fall, and grow by more than this factor, are a running total and no beam's strength.
const MOST_GROWTH: f64 = 3.0;
/// The steps of a running total are even if they are within this factor of their median.
const MOST_UNEVENNESS: f64 = 2.0;
/// Fewer readings than this may rise by chance.
const FEWEST_OF_A_TOTAL: usize = 8;

/// The readings of the beam monitor. They are not checked, so a value may make no sense.
#[derive(Clone)]
pub struct Monitor {
    /// Where the readings are stored, for messages.
    pub name: String,
    /// The reading for each view.
    pub views: Vec<f64>,
    /// The mean reading during each series of flats, if the monitor was read then.
    pub series: Option<Vec<f64>>,
    pub(super) files: Vec<InputFile>,
}

/// Sorts readings by the `keys` of all frames. `has_own_flats` says that the flats are among those frames.
pub(super) fn sort(
    name: String,
    readings: Table,
    keys: &[i8],
    has_own_flats: bool,
    notes: &mut Notes,
) -> Result<Monitor> {
    let Table { mut values, files, warnings, is_chosen_by_title, .. } = readings;
    let views = keys.iter().filter(|&&key| key == VIEW).count();
    let refuse =
        |problem: String| Error::Input(format!("{name}: {problem}. Give another --monitor, or use --air"));
    notes.warn_once(warnings);
    notes.readings.extend(is_chosen_by_title.then(|| "a monitor's column by its title".into()));
    if is_running_total(&values) {
        values = increments(&values, &[views, keys.len()]).map_err(refuse)?;
        notes.found.push(("monitor", format!("{name}, a running total, whose increments are used")));
        notes.readings.push("the increments of a monitor's running total".into());
    } else {
        notes.found.push(("monitor", name.clone()));
    }
    if values.len() == views {
        return Ok(Monitor { name, views: values, series: None, files });
    } else if values.len() != keys.len() {
        let count = values.len();
        let frames = keys.len();
        return Err(refuse(format!(
            "has {count} value(s), but a monitor needs one for each of the {views} views or {frames} frames"
        )));
    }
    let mut of_views = Vec::new();
    let mut of_flats = Vec::new();
    for (&key, value) in keys.iter().zip(values) {
        match key {
            VIEW => of_views.push(value),
            FLAT => of_flats.push((of_views.len(), value)),
            _ => {}
        }
    }
    let mean = |run: &[(usize, f64)]| run.iter().map(|(_, value)| value).sum::<f64>() / run.len() as f64;
    let series = has_own_flats.then(|| of_flats.chunk_by(|one, next| one.0 == next.0).map(mean).collect());
    Ok(Monitor { name, views: of_views, series, files })
}

fn is_running_total(values: &[f64]) -> bool {
    let rises = values.windows(2).filter(|pair| pair[1] > pair[0]).count();
    values.len() >= FEWEST_OF_A_TOTAL
        && values.is_sorted()
        && 2 * rises > values.len()
        && (values[values.len() - 1] > MOST_GROWTH * values[0] || rises_evenly(values))
}

/// Whether nine in ten steps between readings are nearly even, as those of a counter that was not reset are. The noise
/// of a beam's strength makes its steps uneven. The remaining steps may be those of darks and flats.
fn rises_evenly(values: &[f64]) -> bool {
    let mut steps: Vec<_> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
    steps.sort_by(f64::total_cmp);
    let Some(&median) = steps.get(steps.len() / 2) else { return false };
    let even = median / MOST_UNEVENNESS..=median * MOST_UNEVENNESS;
    10 * steps.iter().filter(|step| even.contains(step)).count() >= 9 * steps.len()
}

/// What a running total gained in each exposure. `counts` are the numbers of exposures that a monitor may have.
fn increments(totals: &[f64], counts: &[usize]) -> std::result::Result<Vec<f64>, String> {
    let steps: Vec<_> = totals.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let starts_with_first_exposure = (0.5 * steps[0]..=2.0 * steps[0]).contains(&totals[0]);
    if counts.contains(&steps.len()) && !counts.contains(&totals.len()) {
        Ok(steps)
    } else if starts_with_first_exposure {
        Ok([&totals[..1], &steps].concat())
    } else {
        Err("its values only rise, so they are a cumulative count and not the beam's strength, and what the first or the \
             last exposure added is not among them. Save the count of each exposure"
            .into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_running_total_is_recognised_wherever_it_starts() {
        let counts: Vec<_> = (0..60).map(|view| 1000.0 - 5.0 * f64::from(view)).collect();
        let totals: Vec<_> = (0..=60).map(|views| 1e6 + counts[..views].iter().sum::<f64>()).collect();
        assert!(is_running_total(&totals));
        assert_eq!(increments(&totals, &[60]), Ok(counts));
        assert!(increments(&totals[1..], &[60]).unwrap_err().contains("cumulative"));
    }

    #[test]
    fn a_beam_that_grows_stronger_is_no_running_total() {
        let noisy = (0..60).map(|view| 1e6 + f64::from(100 * view + 300 * (view % 3)));
        let warming_up = (0..60).map(|view| 1e6 - 1e5 * (-f64::from(view) / 15.0).exp());
        assert!(!is_running_total(&noisy.collect::<Vec<_>>()));
        assert!(!is_running_total(&warming_up.collect::<Vec<_>>()));
    }
}
