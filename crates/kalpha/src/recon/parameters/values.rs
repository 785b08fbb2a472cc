//! The values of options that mean something only with a scan, another option, or a file that is still to be read.

use std::path::{Path, PathBuf};

use crate::error::{Result, error};
use crate::scan::check_usual_unit;
use crate::tomo::MOST_VIEWS;
use crate::{AngleUnit, ArrayFile, Mask, RayWeights, read_angles};

/// The most values of a mask or of weights, which are held whole in memory.
const LARGEST_MASK: usize = u32::MAX as usize;

/// A value that is given itself, or by the name of a file that holds it.
#[derive(Clone)]
pub(super) enum OrFile<T> {
    Value(T),
    File(PathBuf),
}

impl<T: Clone> OrFile<T> {
    pub fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    pub fn get(&self, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        match self {
            Self::Value(value) => Ok(value.clone()),
            Self::File(path) => read(path),
        }
    }
}

/// Evenly spaced angles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AngleRange {
    /// The angle of the first view.
    pub start: f64,
    /// The angle at which the range ends.
    pub stop: f64,
    /// Whether the last view is at `stop`, and not one step short of it.
    pub inclusive: bool,
}

impl AngleRange {
    /// The range in steps of this size, as Python's `range` has them. The error says what to give instead.
    pub(super) fn in_steps(self, step: f64) -> std::result::Result<GivenAngles, String> {
        // A stop that is a whole number of steps away must stay so in spite of rounding.
        let steps = ((self.stop - self.start) / step * 1e6).round() / 1e6;
        let count = if self.inclusive { steps.floor() + 1.0 } else { steps.ceil() };
        if !(1.0..=MOST_VIEWS as f64).contains(&count) {
            return Err(format!("give a STEP that leads from START to STOP in 1 to {MOST_VIEWS} views"));
        }
        Ok(GivenAngles::Steps { range: self, step, count: count as usize })
    }
}

/// The angles of the views, in a unit that is still to be settled.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum GivenAngles {
    /// A range from the command line, where degrees are usual.
    Range(AngleRange),
    /// A range from the command line that has a step, and so states the number of views too.
    Steps {
        range: AngleRange,
        step: f64,
        count: usize,
    },
    /// An array from Python, where radians are usual.
    Array(Vec<f64>),
    File(PathBuf),
}

/// The angles of the views, in radians.
pub enum Radians {
    /// The angles are evenly spaced, however many views there are.
    Range(AngleRange),
    /// Each view has its own angle.
    List(Vec<f64>),
}

impl GivenAngles {
    pub fn in_radians(&self, unit: Option<AngleUnit>) -> Result<Radians> {
        match *self {
            Self::File(ref path) => read_angles(path, unit).map(Radians::List),
            Self::Array(ref angles) => array_in_radians(angles, unit).map(Radians::List),
            Self::Steps { range, step, count } => {
                Self::Range(range).in_radians(unit)?;
                let angles: Vec<_> = (0..count).map(|view| range.start + step * view as f64).collect();
                array_in_radians(&angles, unit.or(Some(AngleUnit::Degrees))).map(Radians::List)
            }
            Self::Range(range) if unit == Some(AngleUnit::Radians) => Ok(Radians::Range(range)),
            Self::Range(AngleRange { start, stop, inclusive }) => {
                if unit.is_none() {
                    check_usual_unit(&[start, stop], AngleUnit::Degrees).map_err(|problem| {
                        error!(Argument, "--angles {start}:{stop}: these angles {problem}")
                    })?;
                }
                Ok(Radians::Range(AngleRange {
                    start: start.to_radians(),
                    stop: stop.to_radians(),
                    inclusive,
                }))
            }
        }
    }
}

/// Converts an array of angles. Without a `unit` they are radians, and are refused if they look like degrees.
pub fn array_in_radians(angles: &[f64], unit: Option<AngleUnit>) -> Result<Vec<f64>> {
    match unit {
        Some(AngleUnit::Degrees) => return Ok(angles.iter().map(|angle| angle.to_radians()).collect()),
        Some(AngleUnit::Radians) => {}
        None => check_usual_unit(angles, AngleUnit::Radians)
            .map_err(|problem| error!(Argument, "the angles {problem}"))?,
    }
    Ok(angles.to_vec())
}

/// Reads an array of two or three axes. A stack of one image counts as that image.
fn read_table(path: &Path) -> Result<(Vec<usize>, Vec<f32>)> {
    let refusal = |problem: &str| error!(Input, "{}: {problem}", path.display());
    let file = ArrayFile::open(path)?;
    let shape = match *file.shape() {
        [height, width] | [1, height, width] => vec![height, width],
        [depth, height, width] => vec![depth, height, width],
        _ => return Err(refusal(&format!("has the shape {:?}, but needs two or three axes", file.shape()))),
    };
    let count = shape.iter().copied().fold(1, usize::saturating_mul);
    if count > LARGEST_MASK {
        return Err(refusal(&format!(
            "has over {LARGEST_MASK} values, which is too many for a mask or for weights"
        )));
    }
    let mut values = crate::array::zeroed_vec::<f32>(count)?;
    file.read(0..file.shape()[0], &mut values)?;
    Ok((shape, values))
}

/// Reads an array that is 0 for what is left out.
pub(super) fn read_mask(path: &Path) -> Result<Mask> {
    let (shape, values) = read_table(path)?;
    if values.iter().any(|value| value.is_nan()) {
        let problem = "holds NaN. A mask is 0 for what is left out, and any other number for the rest";
        return Err(error!(Input, "{}: {problem}", path.display()));
    }
    Ok(Mask::of_any_shape(shape, &values.iter().map(|&value| value != 0.0).collect::<Vec<_>>()))
}

pub(super) fn read_ray_weights(path: &Path) -> Result<RayWeights> {
    read_table(path).map(|(shape, values)| RayWeights::new(&shape, &values))
}
