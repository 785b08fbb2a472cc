//! Single values that describe a scan. One that makes no sense is ignored, with a warning.

use super::Notes;
use crate::hdf5::Reader;

/// Each is there if the files state it.
#[derive(Debug, Clone, Default)]
pub struct Quantities {
    /// At the sample, in micrometres.
    pub pixel_size: Option<Quantity>,
    /// From the sample to the detector, in micrometres.
    pub distance: Option<Quantity>,
    /// In keV.
    pub energy: Option<Quantity>,
}

/// A value from a file.
#[derive(Debug, Clone)]
pub struct Quantity {
    /// In the unit that [`Quantities`] gives.
    pub value: f64,
    /// What was assumed, if the file has no unit for it.
    pub assumed: Option<String>,
}

/// A kind of quantity: the unit in which it is shown, the sizes of others in that, and what it can be.
pub(super) struct Kind(&'static str, &'static [(&'static str, f64)], std::ops::RangeInclusive<f64>);

const IN_MICROMETRES: &[(&str, f64)] = &[
    ("nm", 1e-3),
    ("um", 1.0),
    ("µm", 1.0),
    ("μm", 1.0),
    ("micron", 1.0),
    ("micrometer", 1.0),
    ("micrometre", 1.0),
    ("mm", 1e3),
    ("millimeter", 1e3),
    ("cm", 1e4),
    ("m", 1e6),
    ("meter", 1e6),
    ("metre", 1e6),
];
pub(super) const PIXEL: Kind = Kind("um", IN_MICROMETRES, 1e-4..=1e4);
pub(super) const DISTANCE: Kind = Kind("um", IN_MICROMETRES, 0.0..=1e9);
pub(super) const ENERGY: Kind =
    Kind("keV", &[("kev", 1.0), ("ev", 1e-3), ("kiloelectron_volt", 1.0)], 0.05..=2e4);

/// The first number of a small dataset.
pub(super) fn number(file: &Reader, name: &str) -> Option<f64> {
    file.dataset(name).ok()??.numbers(1 << 24).ok()?.first().copied().filter(|value| value.is_finite())
}

/// Notes the first of `names` that is there. `usual` is the unit of one that has none.
pub(super) fn note(
    file: &Reader,
    what: &'static str,
    names: &[String],
    (kind, usual): (&Kind, &str),
    notes: &mut Notes,
) -> Option<Quantity> {
    let name = names.iter().find(|name| file.has(name))?;
    let unit = file
        .dataset(name)
        .ok()
        .flatten()
        .and_then(|dataset| dataset.text_attribute("units"))
        .filter(|unit| !unit.is_empty());
    let spelled = unit.as_deref().unwrap_or(usual).to_lowercase();
    let size = kind
        .1
        .iter()
        .find(|(known, _)| *known == spelled || Some(*known) == spelled.strip_suffix('s'))
        .map(|(_, size)| size);
    match number(file, name)
        .zip(size)
        .map(|(value, size)| value * size)
        .filter(|value| kind.2.contains(value))
    {
        Some(value) => {
            let shown = if value >= 1e3 && kind.0 == "um" {
                format!("{} mm", (value / 1e3) as f32)
            } else {
                format!("{} {}", value as f32, kind.0)
            };
            notes.found.push((what, format!("{shown}, from {name}")));
            let assumed = unit.is_none().then(|| format!("{name} is in {usual}"));
            notes.assumed.extend(assumed.clone());
            // Seven digits drop the noise of a float's conversion.
            Some(Quantity { value: format!("{value:.6e}").parse().unwrap_or(value), assumed })
        }
        None => {
            let value = file
                .text(name)
                .or(number(file, name).map(|value| format!("{value} {}", unit.unwrap_or_default())))
                .unwrap_or_default();
            let value: String = value.trim().chars().filter(|letter| !letter.is_control()).take(60).collect();
            notes
                .warnings
                .push(format!("{name} is `{value}`, which makes no sense as the {what}, and is ignored"));
            None
        }
    }
}

/// Warns if the first of `heights` that exists is not the pixels' width.
pub(super) fn check_square(
    file: &Reader,
    quantities: &Quantities,
    (heights, usual): (&[String], &str),
    notes: &mut Notes,
) {
    let height = note(file, "pixel height", heights, (&PIXEL, usual), &mut Notes::default());
    if let Some((wide, high)) = quantities
        .pixel_size
        .as_ref()
        .zip(height)
        .filter(|(wide, high)| (high.value / wide.value - 1.0).abs() > 0.01)
    {
        notes.warnings.push(format!(
            "the pixels are {} um wide and {} um high, but are taken as square. So the spacing of the slices, a tilt and phase retrieval are off",
            wide.value, high.value
        ));
    }
}
