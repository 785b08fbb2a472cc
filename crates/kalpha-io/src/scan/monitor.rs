//! The strength of the beam through a scan.

use std::path::{Path, PathBuf};

use super::Notes;
use super::views::{FLAT, VIEW};
use crate::{Error, Result, StoredAngles};

/// What the monitor read. A value may make no sense.
pub struct Monitor {
    /// Where the values are.
    pub name: PathBuf,
    /// One for each view.
    pub views: Vec<f64>,
    /// The mean of each series of flats, if it was read then.
    pub series: Option<Vec<f64>>,
}

/// `keys` are those of all frames, and `has_own_flats` says that the flats are among those.
pub(super) fn read(
    (name, readings): (&Path, Option<Vec<f64>>),
    keys: &[i8],
    has_own_flats: bool,
    notes: &mut Notes,
) -> Result<Monitor> {
    let values = readings
        .map_or_else(|| StoredAngles::read(name).map(|stored| stored.values), Ok)
        .map_err(|cause| Error::Input(format!("the monitor: {cause}")))?;
    let views = keys.iter().filter(|&&key| key == VIEW).count();
    notes.found.push(("monitor", name.display().to_string()));
    if values.len() == views {
        return Ok(Monitor { name: name.to_owned(), views: values, series: None });
    } else if values.len() != keys.len() {
        let (count, frames) = (values.len(), keys.len());
        let problem = format!(
            "has {count} value(s), but a monitor needs one for each of the {views} views or {frames} frames"
        );
        return Err(Error::input(name, format_args!("{problem}. Give another --monitor, or use --air")));
    }
    let (mut of_views, mut of_flats) = (Vec::new(), Vec::new());
    for (&key, value) in keys.iter().zip(values) {
        match key {
            VIEW => of_views.push(value),
            FLAT => of_flats.push((of_views.len(), value)),
            _ => {}
        }
    }
    let mean = |run: &[(usize, f64)]| run.iter().map(|(_, value)| value).sum::<f64>() / run.len() as f64;
    let series = has_own_flats.then(|| of_flats.chunk_by(|one, next| one.0 == next.0).map(mean).collect());
    Ok(Monitor { name: name.to_owned(), views: of_views, series })
}
