//! Numbers that are typed with a unit. Each parser's error says what to give instead.

/// The names of units, and the size of each in the unit of a bare number.
type UnitNames = &'static [(&'static str, f64)];

/// Lengths, in metres.
pub const METRES: UnitNames = &[("nm", 1e-9), ("um", 1e-6), ("mm", 1e-3), ("cm", 1e-2), ("m", 1.0)];
/// Lengths, in nanometres.
pub const NANOMETRES: UnitNames = &[("A", 0.1), ("nm", 1.0), ("um", 1e3), ("mm", 1e6), ("m", 1e9)];
/// Units of length, in Å.
pub const ANGSTROMS: UnitNames = &[("A", 1.0), ("Å", 1.0), ("nm", 10.0)];
/// Energies, in electron volts.
pub const ELECTRON_VOLTS: UnitNames = &[("keV", 1e3), ("eV", 1.0)];
/// Reciprocal lengths, per metre.
pub const PER_METRE: UnitNames = &[("/nm", 1e9), ("/um", 1e6), ("/m", 1.0)];
/// Angles, in degrees.
pub const DEGREES: UnitNames = {
    const RADIAN: f64 = 180.0 / std::f64::consts::PI;
    &[("deg", 1.0), ("urad", 1e-6 * RADIAN), ("mrad", 1e-3 * RADIAN), ("rad", RADIAN)]
};

/// A finite number that ends in one of `units`.
pub fn with_unit(text: &str, units: UnitNames) -> Option<f64> {
    let text = text.trim().replace(['µ', 'μ'], "u").replace('Å', "A");
    let scaled = |&(unit, size): &(&str, f64)| {
        let number = text.strip_suffix(unit)?.trim().parse::<f64>().ok()?;
        // Dividing by a power of ten gives the same bits as typing the small number.
        Some(if size < 1.0 && size.log10().fract() == 0.0 {
            number / size.recip().round()
        } else {
            number * size
        })
    };
    units.iter().find_map(scaled).filter(|value| value.is_finite())
}

/// A parser for a number that is bare, or ends in one of `units`.
pub fn quantity(units: UnitNames) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let names = || units.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ");
        with_unit(text, units)
            .or(with_unit(text, &[("", 1.0)]))
            .ok_or_else(|| format!("give a number, which may end in {}", names()))
    }
}

/// A length such as `50mm` or `0.65 um`, in metres.
pub fn length(text: &str) -> Result<f64, String> {
    let length = with_unit(text, METRES).filter(|length| length.is_normal() && *length > 0.0);
    length.ok_or("give a length above 0 with its unit: nm, um, mm, cm or m, as in 0.2mm".into())
}

/// A length that may be 0 or negative, in metres.
pub fn signed_length(text: &str) -> Result<f64, String> {
    let length = with_unit(text, METRES).or(with_unit(text, &[("", 1.0)]).filter(|&bare| bare == 0.0));
    length
        .filter(|length| length.is_finite())
        .ok_or("give a length with its unit: nm, um, mm, cm or m, as in -12.5mm".into())
}

/// The metres in a unit such as `mm`.
pub fn unit_of_length(text: &str) -> Result<f64, String> {
    let is_word = text.trim().chars().all(char::is_alphabetic);
    with_unit(&format!("1{text}"), METRES).filter(|_| is_word).ok_or("give nm, um, mm, cm or m".into())
}

/// An energy such as `20keV`, in keV.
pub fn energy(text: &str) -> Result<f64, String> {
    let energy = with_unit(text, ELECTRON_VOLTS).filter(|&energy| energy > 0.0);
    energy
        .map(|energy| energy / 1e3)
        .ok_or("give an energy above 0 with its unit: keV or eV, as in 20keV".into())
}

/// An angle such as `30deg`, in radians.
pub fn angle(text: &str) -> Result<f64, String> {
    with_unit(text, DEGREES)
        .map(f64::to_radians)
        .ok_or("give an angle with its unit: deg, rad, mrad or urad".into())
}

/// A size such as `8GiB` or `1.5 GB`, in bytes.
pub fn bytes(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) =
        lower.split_at(lower.find(|letter: char| letter.is_ascii_alphabetic()).unwrap_or(lower.len()));
    let power = |prefix: &str| {
        ["k", "m", "g", "t"].iter().position(|&known| known == prefix).map(|place| place as i32 + 1)
    };
    let scale = match unit {
        "b" => Some(1.0),
        // A bare letter is binary, as in Slurm.
        _ if unit.len() == 1 || unit.ends_with("ib") => {
            power(unit.trim_end_matches("ib")).map(|n| 1024f64.powi(n))
        }
        _ => unit.strip_suffix('b').and_then(power).map(|n| 1000f64.powi(n)),
    };
    let number = number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0);
    let bytes = number.zip(scale).map(|(number, scale)| (number * scale) as u64);
    bytes.ok_or("give a size with its unit, such as 8GiB or 500MB".into())
}
