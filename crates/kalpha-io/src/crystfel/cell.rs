//! The six parameters of a unit cell, from CrystFEL's own file or from a PDB file.

use std::f64::consts::PI;
use std::path::Path;

use super::text::{Text, Units, at_line, number, quantity, starts_with_words};
use crate::Result;

const MOST_MEBIBYTES: u64 = 256;
const HEADING: &str = "CrystFEL unit cell file";
const PARAMETERS: [&str; 6] = ["a", "b", "c", "al", "be", "ga"];
const WITHOUT_EFFECT: [&str; 3] = ["lattice_type", "centering", "unique_axis"];
const LENGTHS: &Units = &[("A", 1e-10), ("Å", 1e-10), ("nm", 1e-9)];
const ANGLES: &Units = &[("deg", PI / 180.0), ("rad", 1.0)];

/// Gives what `build` makes of a, b, c and α, β, γ, with any warnings. Its refusal is given the file and the line.
pub fn read_cell<C>(
    path: &Path,
    build: impl FnOnce([f64; 3], [f64; 3]) -> std::result::Result<C, String>,
) -> Result<(C, Vec<String>)> {
    let (text, mut warnings) = (Text::read(path, MOST_MEBIBYTES)?, Vec::new());
    let is_crystfel = text.lines().any(|(_, line)| starts_with_words(line, HEADING));
    let ([a, b, c, alpha, beta, gamma], place) =
        if is_crystfel { from_keys(&text, &mut warnings)? } else { from_pdb(&text)? };
    let cell = build([a, b, c], [alpha, beta, gamma])
        .map_err(|problem| text.error(format_args!("{place}: {problem}")))?;
    Ok((cell, warnings))
}

fn from_keys(text: &Text, warnings: &mut Vec<String>) -> Result<([f64; 6], String)> {
    let (mut found, mut has_heading) = ([None; 6], false);
    let lines = text.lines().filter(|(_, line)| !line.trim_start().starts_with(';'));
    for ((number, line), assignment) in lines.zip(text.assignments()) {
        if !std::mem::replace(&mut has_heading, true) {
            if !starts_with_words(line, &format!("{HEADING} version 1.0")) {
                return Err(at_line(
                    &text.path,
                    number,
                    format_args!("the first line must be `{HEADING} version 1.0`"),
                ));
            }
            continue;
        }
        let assignment = assignment?;
        let refuse = |problem| text.error_in(&assignment, problem);
        match PARAMETERS.iter().position(|&key| key == assignment.key) {
            Some(place) => {
                let value =
                    quantity(assignment.value, if place < 3 { LENGTHS } else { ANGLES }).map_err(refuse)?;
                if let Some((_, line)) =
                    found[place].replace((value, number)).filter(|&(old, _)| old != value)
                {
                    return Err(refuse(format!("line {line} gives another value. Keep one")));
                }
            }
            None if WITHOUT_EFFECT.contains(&assignment.key) || warnings.len() > 9 => {}
            None => warnings.push(refuse("this key is not known, and is ignored".into()).to_string()),
        }
    }
    let mut values = [0.0; 6];
    for ((value, found), key) in values.iter_mut().zip(found).zip(PARAMETERS) {
        let missing =
            || text.error(format_args!("has no `{key}`. Give a, b, c, al, be and ga, each with its unit"));
        *value = found.ok_or_else(missing)?.0;
    }
    let lines = found.iter().flatten().map(|&(_, line)| line);
    Ok((values, format!("lines {} to {}", lines.clone().min().unwrap_or(0), lines.max().unwrap_or(0))))
}

fn from_pdb(text: &Text) -> Result<([f64; 6], String)> {
    let Some((line, record)) = text.lines().find(|(_, line)| line.trim_start().starts_with("CRYST1")) else {
        return Err(text.error(format_args!(
            "has no CRYST1 record, and does not start with `{HEADING} version 1.0`. Give a PDB file or such a cell file"
        )));
    };
    let record = record.trim_start();
    let six = |fields: Vec<&str>| {
        <[f64; 6]>::try_from(fields.into_iter().flat_map(number).collect::<Vec<_>>()).ok()
    };
    // Wide numbers fill their columns, and touch.
    let columns =
        [6, 15, 24, 33, 40, 47, 54].windows(2).flat_map(|ends| record.get(ends[0]..ends[1])).collect();
    let refuse = |problem| at_line(&text.path, line, format_args!("CRYST1: {problem}"));
    let [a, b, c, alpha, beta, gamma] = six(record[6..].split_whitespace().take(6).collect())
        .or_else(|| six(columns))
        .ok_or_else(|| refuse("six numbers must follow: a, b and c in Å, and the three angles in degrees"))?;
    if [a, b, c] == [1.0; 3] {
        return Err(refuse("a cube of 1 Å marks a structure that has no crystal. Give the crystal's cell"));
    }
    let values = [a * 1e-10, b * 1e-10, c * 1e-10, alpha.to_radians(), beta.to_radians(), gamma.to_radians()];
    Ok((values, format!("line {line}: CRYST1")))
}
