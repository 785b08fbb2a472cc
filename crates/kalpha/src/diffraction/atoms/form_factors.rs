//! The X-ray form factors of the elements.

use std::collections::HashMap;
use std::sync::LazyLock;

/// A form factor as a sum of Gaussians. Each is `electrons · exp(-b s²)`, where s is sin θ/λ in Å⁻¹.
#[derive(Debug)]
pub(super) struct FormFactor {
    pub electrons: [f64; 5],
    pub b: [f64; 5],
}

static ELEMENTS: LazyLock<HashMap<String, FormFactor>> = LazyLock::new(|| {
    let parse = |line: &str| {
        let (symbol, numbers) = line.split_once(' ')?;
        let numbers: Vec<f64> = numbers.split(' ').flat_map(str::parse).collect();
        let [a1, a2, a3, a4, b1, b2, b3, b4, c] = numbers[..] else { return None };
        Some((
            symbol.to_ascii_uppercase(),
            FormFactor { electrons: [a1, a2, a3, a4, c], b: [b1, b2, b3, b4, 0.0] },
        ))
    };
    include_str!("form_factors.txt").lines().filter_map(parse).collect()
});

impl FormFactor {
    /// The form factor of the element with this symbol, in upper case.
    pub fn of(symbol: &str) -> Option<&'static Self> {
        ELEMENTS.get(match symbol {
            "D" => "H",
            // The Protein Data Bank marks an unknown atom with X. Oxygen is the usual guess.
            "X" => "O",
            _ => symbol,
        })
    }
}
