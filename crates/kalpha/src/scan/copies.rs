//! Telling the sound flats and darks from those with the wrong beam. A row's *copies* are that row in each of the frames.

/// A copy of a flat is left out below this share of the brightest in its series: it was not written, or the shutter was closed.
const DIMMEST_FLAT: f64 = 0.5;
/// A whole series is left out below this share of the brightest series.
const DIMMEST_SERIES: f64 = 0.1;
/// A copy of a dark has the beam on if it is this share of the way from the darkest to the flat.
const BRIGHTEST_DARK: f64 = 0.02;

/// The mean of a copy's finite values.
fn level(copy: &[f32]) -> f64 {
    let finite = copy.iter().filter(|value| value.is_finite());
    finite.clone().map(|&value| f64::from(value)).sum::<f64>() / finite.count() as f64
}

pub(crate) fn brightest_level(copies: &[&[f32]]) -> f64 {
    copies.iter().map(|copy| level(copy)).fold(0.0, f64::max)
}

/// Whether each copy in one series of flats has the beam. `flat_level` is that of the brightest copy of all series.
pub(crate) fn bright_flats(series: &[&[f32]], flat_level: f64) -> Vec<bool> {
    let least = (DIMMEST_FLAT * brightest_level(series)).max(DIMMEST_SERIES * flat_level);
    series.iter().map(|copy| flat_level == 0.0 || (least - level(copy)).max(0.0) == 0.0).collect()
}

/// The copies of a dark that do not have the beam on.
pub(crate) fn unlit_darks<'a>(darks: &[&'a [f32]], flat_level: Option<f64>) -> Vec<&'a [f32]> {
    let darkest = darks.iter().map(|copy| level(copy)).filter(|&level| level != 0.0).fold(f64::MAX, f64::min);
    let towards_flat = BRIGHTEST_DARK * (flat_level.unwrap_or(0.0) - darkest);
    // Without flats, only the darks themselves give a scale.
    let allowed = towards_flat.max(darkest.abs() * if flat_level.is_some() { 0.1 } else { 1.0 });
    darks.iter().copied().filter(|copy| (level(copy) - darkest).max(0.0) <= allowed).collect()
}
