//! Numbers with units.

/// The names of units, and their sizes in that of a bare number.
type Units = &'static [(&'static str, f64)];

pub const METRES: Units = &[("nm", 1e-9), ("um", 1e-6), ("mm", 1e-3), ("cm", 1e-2), ("m", 1.0)];
pub const NANOMETRES: Units = &[("A", 0.1), ("nm", 1.0), ("um", 1e3), ("mm", 1e6), ("m", 1e9)];
pub const ELECTRON_VOLTS: Units = &[("keV", 1e3), ("eV", 1.0)];
pub const PER_METRE: Units = &[("/nm", 1e9), ("/um", 1e6), ("/m", 1.0)];
pub const DEGREES: Units = {
    const RADIAN: f64 = 180.0 / std::f64::consts::PI;
    &[("deg", 1.0), ("urad", 1e-6 * RADIAN), ("mrad", 1e-3 * RADIAN), ("rad", RADIAN)]
};

/// A finite number with one of `units`.
pub fn with_unit(text: &str, units: Units) -> Option<f64> {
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

/// A parser for such a number, or a bare one.
pub fn quantity(units: Units) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let names = || units.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ");
        with_unit(text, units)
            .or(with_unit(text, &[("", 1.0)]))
            .ok_or_else(|| format!("give a number, which may end in {}", names()))
    }
}
