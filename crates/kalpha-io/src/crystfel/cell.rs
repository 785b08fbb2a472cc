//! The six parameters and the centring of a unit cell, from CrystFEL's own file, or from a PDB, mmCIF or MTZ file.

use std::f64::consts::PI;
use std::path::Path;

use super::Centring;
use super::text::{Text, Units, at_line, number, quantity, starts_with_words};
use crate::models::{MOST_MEBIBYTES, Mtz, is_cif, mmcif};
use crate::{Error, Result};

const MOST_WARNINGS: usize = 10;
const HEADING: &str = "CrystFEL unit cell file";
const PARAMETERS: [&str; 6] = ["a", "b", "c", "al", "be", "ga"];
const OTHER_KEYS: [&str; 3] = ["lattice_type", CENTRING, "unique_axis"];
const CENTRING: &str = "centering";
const LENGTHS: &Units = &[("A", 1e-10), ("Å", 1e-10), ("nm", 1e-9)];
const ANGLES: &Units = &[("deg", PI / 180.0), ("rad", 1.0)];

/// A cell as a file states it.
struct StatedCell {
    /// a, b and c in metres, and then α, β and γ in radians.
    parameters: [f64; 6],
    centring: Centring,
    /// The lines that state them, for errors.
    location: String,
}

impl StatedCell {
    /// The cell with a, b and c in Å and its angles in degrees, and with the centring that a space group's symbol starts with.
    fn of_crystal(numbers: [f64; 6], space_group: &str, location: String) -> Self {
        let [a, b, c, alpha, beta, gamma] = numbers;
        let angles = [alpha, beta, gamma].map(f64::to_radians);
        let centring = space_group.chars().find_map(|letter| Centring::of_letter(letter, angles));
        Self {
            parameters: [a * 1e-10, b * 1e-10, c * 1e-10, angles[0], angles[1], angles[2]],
            centring: centring.unwrap_or_default(),
            location,
        }
    }
}

/// One parameter of a CrystFEL cell file.
#[derive(Clone, Copy)]
struct Parameter {
    value: f64,
    line: usize,
}

/// Reads a cell, and gives what `build` makes of a, b, c, of α, β, γ and of the centring, with any warnings. If `build` refuses them, the
/// error names the file and the lines.
pub fn read_cell<C>(
    path: &Path,
    build: impl FnOnce([f64; 3], [f64; 3], Centring) -> std::result::Result<C, String>,
) -> Result<(C, Vec<String>)> {
    let mut warnings = Vec::new();
    let stated = read_stated(path, &mut warnings)?;
    let refuse = |problem: &str| Error::input(path, format_args!("{}: {problem}", stated.location));
    let [a, b, c, alpha, beta, gamma] = stated.parameters;
    if [a, b, c] == [1e-10; 3] {
        return Err(refuse("a cube of 1 Å marks a structure that has no crystal. Give the crystal's cell"));
    }
    let cell = build([a, b, c], [alpha, beta, gamma], stated.centring).map_err(|problem| refuse(&problem))?;
    Ok((cell, warnings))
}

fn read_stated(path: &Path, warnings: &mut Vec<String>) -> Result<StatedCell> {
    if Mtz::knows(path) {
        let mtz = Mtz::read(path)?;
        return Ok(StatedCell::of_crystal(mtz.cell, &mtz.space_group, "CELL".into()));
    }
    let text = Text::read(path, MOST_MEBIBYTES)?;
    if text.lines().any(|(_, line)| starts_with_words(line, HEADING)) {
        from_keys(&text, warnings)
    } else if is_cif(&text) {
        let (numbers, space_group) = mmcif::read_cell(&text)?;
        Ok(StatedCell::of_crystal(numbers, &space_group, "_cell".into()))
    } else {
        from_pdb(&text)
    }
}

/// Reads CrystFEL's own cell file, which must give all six parameters.
fn from_keys(text: &Text, warnings: &mut Vec<String>) -> Result<StatedCell> {
    let found = find_parameters(text, warnings)?;
    let mut parameters = [0.0; 6];
    for (index, key) in PARAMETERS.into_iter().enumerate() {
        let missing =
            || text.error(format_args!("has no `{key}`. Give a, b, c, al, be and ga, each with its unit"));
        parameters[index] = found[index].ok_or_else(missing)?.value;
    }
    let lines = found.iter().flatten().map(|parameter| parameter.line);
    let first_line = lines.clone().min().unwrap_or(0);
    let last_line = lines.max().unwrap_or(0);
    let [.., alpha, beta, gamma] = parameters;
    let mut centring = Centring::default();
    for assignment in text.assignments().flatten().filter(|assignment| assignment.key == CENTRING) {
        centring = (assignment.value.parse().ok())
            .and_then(|letter| Centring::of_letter(letter, [alpha, beta, gamma]))
            .ok_or_else(|| text.error_in(&assignment, "give one of the letters P, A, B, C, I, F, R and H"))?;
    }
    Ok(StatedCell { parameters, centring, location: format!("lines {first_line} to {last_line}") })
}

/// Checks the heading, and gives each of the [`PARAMETERS`] that a line states.
fn find_parameters(text: &Text, warnings: &mut Vec<String>) -> Result<[Option<Parameter>; 6]> {
    let uncommented = text.lines().filter(|(_, line)| !line.trim_start().starts_with(';'));
    let mut lines = uncommented.zip(text.assignments());
    if let Some(((number, heading), _)) = lines.next()
        && !starts_with_words(heading, &format!("{HEADING} version 1.0"))
    {
        return Err(at_line(
            &text.path,
            number,
            format_args!("the first line must be `{HEADING} version 1.0`"),
        ));
    }
    let mut found: [Option<Parameter>; 6] = [None; 6];
    for ((line, _), assignment) in lines {
        let assignment = assignment?;
        let refuse = |problem| text.error_in(&assignment, problem);
        let Some(index) = PARAMETERS.iter().position(|&key| key == assignment.key) else {
            if !OTHER_KEYS.contains(&assignment.key) && warnings.len() < MOST_WARNINGS {
                warnings.push(refuse("this key is not known, and is ignored".into()).to_string());
            }
            continue;
        };
        let units = if index < 3 { LENGTHS } else { ANGLES };
        let value = quantity(assignment.value, units).map_err(refuse)?;
        if let Some(earlier) = found[index].filter(|earlier| earlier.value != value) {
            return Err(refuse(format!("line {} gives another value. Keep one", earlier.line)));
        }
        found[index] = Some(Parameter { value, line });
    }
    Ok(found)
}

/// Reads the CRYST1 record of a PDB file.
fn from_pdb(text: &Text) -> Result<StatedCell> {
    let Some((line, record)) = text.lines().find(|(_, line)| line.trim_start().starts_with("CRYST1")) else {
        return Err(text.error(format_args!(
            "has no CRYST1 record, and does not start with `{HEADING} version 1.0`. Give such a cell file, or a PDB, mmCIF or MTZ file"
        )));
    };
    let record = record.trim_start();
    let six_numbers = |fields: Vec<&str>| {
        <[f64; 6]>::try_from(fields.into_iter().flat_map(number).collect::<Vec<_>>()).ok()
    };
    // Wide numbers fill their columns and touch, so the fixed columns are tried if splitting at spaces fails.
    let columns =
        [6, 15, 24, 33, 40, 47, 54].windows(2).flat_map(|ends| record.get(ends[0]..ends[1])).collect();
    let refuse = |problem| at_line(&text.path, line, format_args!("CRYST1: {problem}"));
    let numbers = six_numbers(record[6..].split_whitespace().take(6).collect())
        .or_else(|| six_numbers(columns))
        .ok_or_else(|| refuse("six numbers must follow: a, b and c in Å, and the three angles in degrees"))?;
    // The space group follows the numbers, and ends by column 66.
    let space_group: String = record.chars().take(66).skip(6).collect();
    Ok(StatedCell::of_crystal(numbers, &space_group, format!("line {line}: CRYST1")))
}
