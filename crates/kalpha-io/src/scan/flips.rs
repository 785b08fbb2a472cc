//! How a NeXus file says that its detector's rows or columns are stored in reverse.

use super::Notes;
use super::metadata::number;
use super::nexus::is_tomo;
use crate::frames::Flips;
use crate::hdf5::{Dataset, Reader};

/// The coordinate system in which a file states how its detector is turned.
#[derive(Clone, Copy, PartialEq)]
enum Coordinates {
    /// The system of NeXus, and of NXtomo from version 2.0: z is along the beam, and y is up.
    McStas,
    /// The system of earlier NXtomo: x is along the beam, and z is up.
    Esrf,
}

impl Coordinates {
    fn of(file: &Reader, entry: &str, detector: &str) -> Self {
        let gravity = file.dataset(&format!("{detector}/transformations/gravity")).ok().flatten();
        let falls_along_y = gravity
            .and_then(|gravity| gravity.number_attribute("vector"))
            .is_some_and(|vector| matches!(vector[..], [_, y, _] if y != 0.0));
        let version = file
            .group_number(entry, "version")
            .or_else(|| file.group_attribute(entry, "version")?.parse().ok());
        let is_stated = file.group_attribute(entry, "NeXus_Coordinate_System").is_some();
        let is_mcstas = is_stated
            || falls_along_y
            || version.is_some_and(|version| version >= 2.0)
            || !is_tomo(file, entry);
        if is_mcstas { Self::McStas } else { Self::Esrf }
    }

    /// What half a turn about x, y or z reverses.
    fn flips_by_half_turn(self, [x, y, z]: [bool; 3]) -> Flips {
        let [about_beam, about_vertical, about_horizontal] =
            if self == Self::McStas { [z, y, x] } else { [x, z, y] };
        Flips { rows: about_beam || about_horizontal, columns: about_beam || about_vertical }
    }
}

/// The flips that a detector's rotations state. If it has no rotations, `y_flipped` and `x_flipped` state them.
pub(super) fn of_detector(file: &Reader, entry: &str, detector: &str, notes: &mut Notes) -> Flips {
    let coordinates = Coordinates::of(file, entry, detector);
    let mut flips = Flips::default();
    let mut has_rotations = false;
    for name in file.members(&format!("{detector}/transformations")) {
        let Some(rotation) = file.dataset(&name).ok().flatten().filter(is_rotation) else { continue };
        has_rotations = true;
        let added = of_rotation(file, &name, &rotation, coordinates, notes);
        flips.rows ^= added.rows;
        flips.columns ^= added.columns;
    }
    if !has_rotations {
        flips.rows = file.is_true(&format!("{detector}/y_flipped"));
        flips.columns = file.is_true(&format!("{detector}/x_flipped"));
    }
    notes.found.extend(flips.described(detector));
    flips
}

fn is_rotation(transformation: &Dataset) -> bool {
    transformation.text_attribute("transformation_type").as_deref() == Some("rotation")
}

/// The flips that one rotation causes. Anything but whole turns, or half a turn about one axis, is ignored with a warning.
fn of_rotation(
    file: &Reader,
    name: &str,
    rotation: &Dataset,
    coordinates: Coordinates,
    notes: &mut Notes,
) -> Flips {
    let is_radians = rotation.text_attribute("units").is_some_and(|unit| unit.starts_with("rad"));
    let angle = number(file, name).unwrap_or(f64::NAN);
    let degrees = if is_radians { angle.to_degrees() } else { angle };
    let vector = rotation.number_attribute("vector").unwrap_or_default();
    let is_along: Vec<_> = vector.iter().map(|&part| part != 0.0).collect();

    let half_turns = degrees / 180.0;
    let is_odd = half_turns.round().rem_euclid(2.0) == 1.0;
    if !is_odd && (half_turns - half_turns.round()).abs() < 1e-5 {
        return Flips::default();
    }
    let is_half_turn = is_odd && (degrees.abs() % 360.0 - 180.0).abs() < 1e-3;
    let is_about_one_axis = is_along.iter().filter(|&&is_along| is_along).count() == 1;
    if is_half_turn
        && is_about_one_axis
        && let [x, y, z] = is_along[..]
    {
        if coordinates == Coordinates::Esrf {
            notes.readings.push("a flip in the ESRF's frame".into());
        }
        return coordinates.flips_by_half_turn([x, y, z]);
    }
    notes
        .warnings
        .push(format!("{name} turns the detector by {degrees} degrees, which is no flip, and is ignored"));
    Flips::default()
}
