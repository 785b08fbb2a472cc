//! Symmetry operations, as text such as `-x+1/2, y, -z`.

use std::str::FromStr;

use crate::text::excerpt;

/// An operation of a space group, on fractional coordinates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SymmetryOperation {
    /// The rows of the rotation's matrix.
    pub rotation: [[i32; 3]; 3],
    /// The translation that follows the rotation, in [`SymmetryOperation::STEPS`] of a cell's edge. It lies within one cell.
    pub translation: [i32; 3],
}

impl SymmetryOperation {
    /// Every translation of a space group is a whole number of these parts of an edge.
    pub const STEPS: i32 = 24;
}

impl FromStr for SymmetryOperation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = text.to_ascii_lowercase().replace(char::is_whitespace, "");
        let rows: Option<Vec<_>> = plain.split(',').map(parse_row).collect();
        let rows: [_; 3] = rows
            .and_then(|rows| rows.try_into().ok())
            .ok_or_else(|| format!("`{}` is not a symmetry operation such as -x,y+1/2,-z", excerpt(text)))?;
        Ok(Self { rotation: rows.map(|(factors, _)| factors), translation: rows.map(|(_, steps)| steps) })
    }
}

/// The factors of x, y and z in a sum, and its constant in steps.
fn parse_row(sum: &str) -> Option<([i32; 3], i32)> {
    let mut factors = [0; 3];
    let mut constant = 0.0;
    for term in sum.replace('-', "+-").split('+').filter(|term| !term.is_empty()) {
        let (sign, magnitude) = term.strip_prefix('-').map_or((1, term), |magnitude| (-1, magnitude));
        match ["x", "y", "z"].iter().position(|&axis| axis == magnitude) {
            Some(axis) if factors[axis] == 0 => factors[axis] = sign,
            Some(_) => return None,
            None => {
                let (numerator, denominator) = magnitude.split_once('/').unwrap_or((magnitude, "1"));
                constant +=
                    f64::from(sign) * numerator.parse::<f64>().ok()? / denominator.parse::<f64>().ok()?;
            }
        }
    }
    let steps = constant * f64::from(SymmetryOperation::STEPS);
    let is_whole = (steps - steps.round()).abs() < 0.1;
    (is_whole && factors != [0; 3])
        .then(|| (factors, (steps.round() as i32).rem_euclid(SymmetryOperation::STEPS)))
}
