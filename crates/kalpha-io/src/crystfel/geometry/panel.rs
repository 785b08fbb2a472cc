//! The values of one panel, or of one bad region.

use std::ops::Range;

use super::keys::Section;
use super::{Dim, LENGTHS, Setting, setting};
use crate::Result;
use crate::crystfel::text::{excerpt, integer, number, quantity};

/// How many detector units a photon gives.
#[derive(Debug, Clone, Copy)]
pub enum Gain {
    /// The detector units for each photon.
    PerPhoton(f64),
    /// The detector units for each eV of a photon's energy.
    PerElectronVolt(f64),
}

/// A flat, even grid of pixels.
#[derive(Debug, Clone)]
pub struct Panel {
    /// The panel's name in the file.
    pub name: String,
    /// The line that first mentions the panel.
    pub line: usize,
    /// The panel's indices in its array, along fast scan and slow scan.
    pub ranges: [Range<usize>; 2],
    /// The outer corner of the first pixel, in pixels from the beam.
    pub corner: [f64; 2],
    /// One step along fast scan and slow scan, in pixels.
    pub steps: [[f64; 3]; 2],
    /// The size of a pixel, in metres.
    pub pitch: f64,
    /// The camera length, if the file states it.
    pub clen: Option<Setting>,
    /// The offset that is added to `clen`, in metres.
    pub coffset: f64,
    /// The detector units that a photon gives.
    pub gain: Gain,
    /// The value at which a pixel saturates. It is infinite unless the file gives it.
    pub max_adu: f64,
    /// What each axis of the panel's array means.
    pub dims: Vec<Dim>,
    /// The index of the panel's array among the file's blocks.
    pub block: usize,
    /// Where the panel's first pixel is in a frame.
    pub start: usize,
    /// The distances in a frame between neighbours along fast scan and slow scan.
    pub strides: [usize; 2],
}

/// Reads all of a panel but its place in a frame, which `layout::place` fills in.
pub(super) fn read(keys: &Section) -> Result<Panel> {
    let ranges = [index_range(keys, "fs")?, index_range(keys, "ss")?];
    let corner = [keys.required("corner_x", number)?, keys.required("corner_y", number)?];
    let steps @ [fast, slow] = [keys.required("fs", direction)?, keys.required("ss", direction)?];
    let dot = |one: [f64; 3], other: [f64; 3]| (0..3).map(|axis| one[axis] * other[axis]).sum::<f64>();
    if dot(fast, slow).powi(2) > 0.9999 * dot(fast, fast) * dot(slow, slow) {
        return Err(keys.error("ss", "is parallel to fs, so the panel has no area. Correct one of them"));
    }
    let Some(gain) = keys.get("adu_per_photon") else {
        return Err(keys.error("", "has no gain. Give `adu_per_photon` or `adu_per_eV`, above the panels"));
    };
    let kind = if gain.key.ends_with("eV") { Gain::PerElectronVolt } else { Gain::PerPhoton };
    let max_adu =
        |text: &str| if text.parse() == Ok(f64::INFINITY) { Ok(f64::INFINITY) } else { positive(text) };
    Ok(Panel {
        name: keys.name.to_owned(),
        line: keys.line,
        pitch: 1.0 / keys.required("res", pixels_a_metre)?,
        clen: keys.get("clen").map(|entry| setting(keys.text, entry, LENGTHS, Some(1e-3))).transpose()?,
        coffset: keys.optional("coffset", |text| quantity(text, LENGTHS))?.unwrap_or(0.0),
        gain: kind(keys.required("adu_per_photon", positive)?),
        max_adu: keys.optional("max_adu", max_adu)?.unwrap_or(f64::INFINITY),
        dims: super::layout::dims(keys)?,
        block: 0,
        start: 0,
        strides: [0; 2],
        ranges,
        corner,
        steps,
    })
}

/// Checks that a bad region is complete. Its pixels are simulated like any others, but a program that reads the result
/// needs the region.
pub(super) fn check_bad_region(keys: &Section, panels: &[Panel]) -> Result<()> {
    let laboratory = ["min_x", "max_x", "min_y", "max_y"];
    let array = ["min_fs", "max_fs", "min_ss", "max_ss"];
    let in_array = array.iter().any(|key| keys.get(key).is_some());
    if in_array && let Some(key) = laboratory.iter().find(|key| keys.get(key).is_some()) {
        return Err(keys.error(key, "a bad region is given in x and y, or in fs and ss. Keep one"));
    }
    for key in if in_array { array } else { laboratory } {
        keys.required(key, number)?;
    }
    let known = |name: &str| match panels.iter().any(|panel| panel.name == name) {
        true => Ok(()),
        false => Err(format!("there is no panel `{}`", excerpt(name))),
    };
    if in_array && panels.len() > 1 {
        keys.required("panel", known)
    } else {
        keys.optional("panel", known).map(drop)
    }
}

fn positive(text: &str) -> std::result::Result<f64, String> {
    Some(number(text)?).filter(|&value| value > 0.0).ok_or("must be above 0".into())
}

fn pixels_a_metre(text: &str) -> std::result::Result<f64, String> {
    let remedy = "give the pixels in a metre, from 1 to 1e9: 10000 for pixels of 100 um";
    Some(number(text)?).filter(|value| (1.0..=1e9).contains(value)).ok_or(remedy.into())
}

pub(super) fn index(text: &str) -> std::result::Result<usize, String> {
    usize::try_from(integer(text)?).map_err(|_| "an index cannot be negative".into())
}

fn index_range(keys: &Section, axis: &str) -> Result<Range<usize>> {
    let min = format!("min_{axis}");
    let max = format!("max_{axis}");
    let range = keys.required(&min, index)?..keys.required(&max, index)? + 1;
    if range.is_empty() { Err(keys.error(&max, format_args!("is below {min}"))) } else { Ok(range) }
}

/// Reads a direction, which is a sum such as `-y` or `+0.0027x -1e-5z`.
fn direction(text: &str) -> std::result::Result<[f64; 3], String> {
    let packed = text.split_whitespace().collect::<String>();
    let mut vector = [0.0; 3];
    let refusal = || format!("`{}` is not a direction, such as `-y` or `+0.003x -0.999y`", excerpt(text));
    for (place, term) in packed.split_inclusive(['x', 'y', 'z']).enumerate() {
        let axis = ['x', 'y', 'z'].iter().position(|&axis| term.ends_with(axis));
        let axis = axis.filter(|_| place == 0 || term.starts_with(['+', '-'])).ok_or_else(refusal)?;
        vector[axis] += match &term[..term.len() - 1] {
            "" | "+" => 1.0,
            "-" => -1.0,
            size => number(size.strip_prefix('+').unwrap_or(size)).map_err(|_| refusal())?,
        };
    }
    let length = vector.iter().map(|part| part * part).sum::<f64>().sqrt();
    if (1e-3..=1e3).contains(&length) {
        Ok(vector)
    } else {
        Err(format!("{}, about one pixel long", refusal()))
    }
}
