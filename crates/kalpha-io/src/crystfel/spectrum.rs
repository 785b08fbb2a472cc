//! A measured spectrum, as two columns.

use std::path::Path;

use super::text::{Text, at_line, number, starts_with_words};
use crate::Result;

const MOST_MEBIBYTES: u64 = 16;
const HEADING: &str = "# energy/keV current/A";

struct Row {
    energy: f64,
    weight: f64,
    line: usize,
}

/// Gives pairs of an energy in keV and a weight, by rising energy. Some weight is above 0.
pub fn read_spectrum(path: &Path) -> Result<Vec<[f64; 2]>> {
    let text = Text::read(path, MOST_MEBIBYTES)?;
    let mut lines = text.lines();
    let (first, heading) = lines.next().unwrap_or((1, ""));
    if !heading.trim_start().strip_prefix('#').is_some_and(|rest| starts_with_words(rest, &HEADING[2..])) {
        return Err(at_line(
            path,
            first,
            format_args!("a spectrum starts with `{HEADING}`, which gives its units"),
        ));
    }
    let mut rows = Vec::new();
    for (line, row) in lines.filter(|(_, row)| !row.trim_start().starts_with('#')) {
        let numbers = row.split_whitespace().map(number).collect::<std::result::Result<Vec<_>, _>>();
        match numbers.map_err(|problem| at_line(path, line, problem))?[..] {
            [energy, weight] if energy > 0.0 && weight >= 0.0 => rows.push(Row { energy, weight, line }),
            _ => {
                return Err(at_line(
                    path,
                    line,
                    "give an energy in keV above 0, and then a weight of 0 or more",
                ));
            }
        }
    }
    rows.sort_by(|one, other| one.energy.total_cmp(&other.energy));
    if let Some([earlier, later]) = rows.array_windows().find(|[one, other]| one.energy == other.energy) {
        return Err(at_line(
            path,
            later.line,
            format_args!("has the same energy as line {}. Keep one", earlier.line),
        ));
    }
    if rows.len() < 2 || rows.iter().all(|row| row.weight == 0.0) {
        return Err(text.error("needs at least two energies, and a weight above 0"));
    }
    Ok(rows.into_iter().map(|row| [row.energy, row.weight]).collect())
}
