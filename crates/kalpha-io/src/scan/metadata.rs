//! Single values that describe a scan. One that makes no sense is ignored, with a warning.

use super::Notes;
use crate::hdf5::Reader;

/// What the files say of the set-up. A quantity that they do not state is `None`.
#[derive(Debug, Clone, Default)]
pub struct Quantities {
    /// The pixel size at the sample, in micrometres.
    pub pixel_size: Option<Quantity>,
    /// The distance from the sample to the detector, in micrometres.
    pub distance: Option<Quantity>,
    /// The energy of the beam, in keV.
    pub energy: Option<Quantity>,
}

/// A value from a file.
#[derive(Debug, Clone)]
pub struct Quantity {
    /// The value, in the unit that its field of [`Quantities`] names.
    pub value: f64,
    /// What was assumed, if the file has no unit for it.
    pub assumed: Option<String>,
}

/// A kind of quantity.
pub(super) struct Kind {
    /// The unit in which the quantity is kept.
    unit: &'static str,
    /// The size of each known unit, measured in `unit`.
    sizes: &'static [(&'static str, f64)],
    possible: std::ops::RangeInclusive<f64>,
    /// Whether a file may give the quantity as a coordinate, whose sign says only which way the axis points.
    may_be_signed: bool,
}

impl Kind {
    pub fn is_possible(&self, value: f64) -> bool {
        self.possible.contains(&value)
    }

    /// A value with its unit.
    pub fn shown(&self, value: f64) -> String {
        if value >= 1e3 && self.unit == "um" {
            format!("{} mm", (value / 1e3) as f32)
        } else {
            format!("{} {}", value as f32, self.unit)
        }
    }

    /// The size of `unit`, measured in the unit in which the quantity is kept.
    pub fn size_of(&self, unit: &str) -> Option<f64> {
        let unit = unit.to_lowercase();
        let is_spelled = |known: &str| known == unit || Some(known) == unit.strip_suffix('s');
        self.sizes.iter().find(|(known, _)| is_spelled(known)).map(|&(_, size)| size)
    }
}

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
pub(super) const PIXEL: Kind =
    Kind { unit: "um", sizes: IN_MICROMETRES, possible: 1e-4..=1e4, may_be_signed: false };
pub(super) const DISTANCE: Kind =
    Kind { unit: "um", sizes: IN_MICROMETRES, possible: 0.0..=1e9, may_be_signed: true };
pub(super) const ENERGY: Kind = Kind {
    unit: "keV",
    sizes: &[("kev", 1.0), ("ev", 1e-3), ("kiloelectron_volt", 1.0)],
    possible: 0.05..=2e4,
    may_be_signed: false,
};

/// The micrometres in a unit of length.
pub(super) fn micrometres_in(unit: &str) -> Option<f64> {
    PIXEL.size_of(unit)
}

/// The first number of a small dataset.
pub(super) fn number(file: &Reader, name: &str) -> Option<f64> {
    file.dataset(name).ok()??.numbers(1 << 24).ok()?.first().copied().filter(|value| value.is_finite())
}

/// Reads and notes the quantity `what`, from the first of the datasets `names` that exists. `usual` is the unit of a
/// dataset that states none.
pub(super) fn note(
    file: &Reader,
    what: &'static str,
    names: &[String],
    kind: &Kind,
    usual: &str,
    notes: &mut Notes,
) -> Option<Quantity> {
    let name = names.iter().find(|name| file.has(name))?;
    let unit = file
        .dataset(name)
        .ok()
        .flatten()
        .and_then(|dataset| dataset.text_attribute("units"))
        .filter(|unit| !unit.is_empty());
    // Some writers put exactly -1 for a value that they do not know.
    let magnitude = |value: f64| if kind.may_be_signed && value != -1.0 { value.abs() } else { value };
    let size = kind.size_of(unit.as_deref().unwrap_or(usual));
    let converted = number(file, name).zip(size).map(|(value, size)| magnitude(value) * size);
    match converted.filter(|&value| kind.is_possible(value)) {
        Some(value) => {
            notes.found.push((what, format!("{}, from {name}", kind.shown(value))));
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

/// Splits a value such as `0.65 um` into its finite number and its unit, which may be empty or in brackets.
pub(super) fn number_and_unit(value: &str) -> Option<(f64, &str)> {
    let digits = value.trim_end_matches(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let number: f64 = digits.replace('−', "-").replace(',', ".").parse().ok()?;
    let unit = value[digits.len()..].trim().trim_matches(['(', ')', '[', ']']);
    number.is_finite().then_some((number, unit))
}

/// Reads and notes the quantity `what` from a `text` at `origin`. `usual` is the unit of a bare number.
pub(super) fn note_text(
    what: &'static str,
    text: &str,
    origin: &str,
    kind: &Kind,
    usual: &str,
    notes: &mut Notes,
) -> Option<Quantity> {
    let converted = number_and_unit(text)
        .and_then(|(number, unit)| Some(number * kind.size_of(if unit.is_empty() { usual } else { unit })?));
    // A quantity that was not set is written as 0.
    if converted == Some(0.0) {
        return None;
    }
    let Some(value) = converted.filter(|&value| kind.is_possible(value)) else {
        notes.warnings.push(format!("{origin} makes no sense as the {what}, and is ignored"));
        return None;
    };
    notes.found.push((what, format!("{}, from {origin}", kind.shown(value))));
    Some(Quantity { value, assumed: None })
}

/// Warns if the pixels' height, in the first of the datasets `heights` that exists, is not their `width`.
pub(super) fn check_square(
    file: &Reader,
    width: Option<&Quantity>,
    heights: &[String],
    usual: &str,
    notes: &mut Notes,
) {
    let height = note(file, "pixel height", heights, &PIXEL, usual, &mut Notes::default());
    if let Some((wide, high)) = width.zip(height)
        && (high.value / wide.value - 1.0).abs() > 0.01
    {
        notes.warnings.push(format!(
            "the pixels are {} um wide and {} um high, but are taken as square. So the spacing of the slices, a tilt and phase retrieval are off",
            wide.value, high.value
        ));
    }
}
