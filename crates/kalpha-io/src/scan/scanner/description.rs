//! What the scanners that describe a scan in text have in common. A [`Description`] is filled in step by step, and notes which
//! key each value came from.

use std::path::{Path, PathBuf};

use super::{AxisPlace, Cone, Scanner};
use crate::ini::Section;
use crate::paths::{entries, has_ending};
use crate::scan::{Angles, Notes, Place, Places, Quantity};
use crate::{Error, Result, Source, Table};

pub(super) const MILLIMETRE: f64 = 1e-3;
pub(super) const MICROMETRE: f64 = 1e-6;
/// A last view repeats the first if it is a full turn on, within this share of a step.
const REPEAT_TOLERANCE: f64 = 0.1;
/// Pixels count as square if their sides differ by less than this share.
const SQUARE_TOLERANCE: f64 = 0.01;

/// One key of a scanner's file.
#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    pub section: Section<'a>,
    pub name: &'a str,
}

impl<'a> Key<'a> {
    pub fn of(section: Section<'a>, name: &'a str) -> Self {
        Self { section, name }
    }

    pub fn label(self) -> String {
        self.section.label(self.name)
    }

    pub fn error(self, problem: impl std::fmt::Display) -> Error {
        self.section.error(self.name, problem)
    }

    /// The refusal of a mode that this key switches on.
    pub fn refusal(self, mode: &str) -> Error {
        self.error(format_args!(
            "says that this is {mode}, which kalpha cannot take from this scanner's file. Give the frames by a quoted glob, with the geometry as flags"
        ))
    }

    /// The key's positive value. If it has none, the error offers the `flag`.
    fn positive_or(self, flag: &str) -> Result<f64> {
        self.section.positive(self.name).map_err(|cause| Error::Input(format!("{cause}, or give {flag}")))
    }
}

/// How the files of the frames are named: a prefix, a number, and `.tif`.
pub(super) struct Naming<'a> {
    /// The folders to try, in order.
    pub folders: Vec<PathBuf>,
    /// The prefixes to try, in order.
    pub prefixes: Vec<String>,
    /// The key that gives the first of those.
    pub prefix_key: Key<'a>,
    /// The digits of the number, if that is known.
    pub digits: Option<usize>,
    /// The highest number that the first frame may have.
    pub first_number: u64,
}

impl Naming<'_> {
    fn number_of(&self, file: &Path, prefix: &str) -> Option<u64> {
        let stem = file.file_stem()?.to_string_lossy().to_lowercase();
        let digits = stem.strip_prefix(&prefix.to_lowercase())?;
        let fits = digits.bytes().all(|byte| byte.is_ascii_digit())
            && self.digits.is_none_or(|count| count == digits.len());
        digits.parse().ok().filter(|_| fits && has_ending(file, &["tif", "tiff"]))
    }

    /// The files with their numbers, in order. There is at least one.
    fn find(&self) -> Result<Vec<(u64, PathBuf)>> {
        for folder in &self.folders {
            let files = entries(folder).unwrap_or_default();
            for prefix in &self.prefixes {
                let mut found: Vec<_> = files
                    .iter()
                    .filter_map(|file| Some((self.number_of(file, prefix)?, file.clone())))
                    .collect();
                found.sort();
                if !found.is_empty() {
                    return Ok(found);
                }
            }
        }
        let example = format!(
            "{}{:03$}.{}",
            self.prefixes[0],
            self.first_number,
            "tif",
            self.digits.unwrap_or(5).min(12)
        );
        Err(self.prefix_key.error(format_args!(
            "names frames such as {example}, but there are none beside this file. Copy them there"
        )))
    }
}

/// The folder of a scanner's file.
pub(super) fn folder_of(file: &Path) -> PathBuf {
    file.parent().unwrap_or(Path::new("")).to_owned()
}

/// The name of a scanner's file without its ending. Frames often start with that.
pub(super) fn stem_of(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether the last of some even angles, in degrees, repeats the first.
fn ends_in_repeat(degrees: &[f64]) -> bool {
    let [first, second, .., last] = degrees else { return false };
    ((last - first).abs() - 360.0).abs() < REPEAT_TOLERANCE * (second - first).abs()
}

pub(super) struct Description<'a> {
    pub places: Places,
    pub scanner: Scanner,
    pub notes: &'a mut Notes,
    /// The rows and the columns of the frames.
    pub size: [usize; 2],
    /// Why the frames are not of the size that the file states, if they are not.
    mismatch: Option<Error>,
}

impl<'a> Description<'a> {
    /// Finds the frames. The key `count` has their number, to which the scanner may add some `spare` ones.
    pub fn new(
        maker: &str,
        naming: &Naming,
        count: Key,
        spare_frames: u64,
        notes: &'a mut Notes,
    ) -> Result<Self> {
        let file = &count.section.ini.file;
        let stated = count.section.count(count.name)?;
        let (numbers, files): (Vec<_>, Vec<_>) = naming.find()?.into_iter().unzip();
        let [first, last] = [&files[0], &files[files.len() - 1]].map(|file| file.display());
        if numbers[0] > naming.first_number {
            return Err(count.error(format_args!(
                "counts frames from number {}, but the first is {first}. Restore those before it",
                naming.first_number
            )));
        } else if numbers[numbers.len() - 1] - numbers[0] >= stated as u64 + spare_frames {
            return Err(count.error(format_args!(
                "is {stated}, but the frames run from {first} to {last}, so they are of another scan. Give that scan's file"
            )));
        }
        let size = match *Source::open(&files[0])?.shape() {
            [rows, columns] | [1, rows, columns] => [rows, columns],
            ref shape => {
                return Err(Error::input(
                    &files[0],
                    format_args!("has the shape {shape:?}, but must be one frame. Restore it"),
                ));
            }
        };
        let mut places =
            Places::new(format!("{maker}, described by {}", file.name().display()), Place::Files(files));
        places.most_views = Some(stated);
        Ok(Self { places, scanner: Scanner::new(file), notes, size, mismatch: None })
    }

    pub fn note(&mut self, subject: &'static str, value: impl std::fmt::Display, origin: &str) {
        self.notes.found.push((subject, format!("{value}, from {origin}")));
    }

    /// Compares the frames' size with those of the `keys` for rows and for columns that the file has. One of each must agree.
    pub fn check_size(&mut self, section: Section, keys: [&[&str]; 2]) -> Result<()> {
        for (keys, (side, what)) in keys.into_iter().zip(self.size.into_iter().zip(["rows", "columns"])) {
            let mut stated = Vec::new();
            for &key in keys {
                stated.extend(section.number(key)?.map(|number| (key, number)));
            }
            if let Some((key, number)) =
                stated.first().filter(|_| stated.iter().all(|&(_, number)| number != side as f64))
            {
                self.mismatch = Some(section.error(
                    key,
                    format_args!("is {number}, but the frames have {side} {what}. Give the frames that the scanner wrote, or if these were binned or cropped from those, their --pixel-size"),
                ));
            }
        }
        Ok(())
    }

    /// Takes the angle of each frame that the file counts, in degrees. `origin` names their keys.
    pub fn set_angles(&mut self, degrees: Result<Vec<f64>>, origin: &str) {
        self.places.angles = match degrees {
            Ok(mut degrees) => {
                degrees.truncate(degrees.len() - usize::from(ends_in_repeat(&degrees)));
                self.places.most_views = Some(degrees.len());
                Angles::Stated(
                    Table::of_degrees(degrees),
                    format!("{} ({origin})", self.scanner.file.name().display()),
                )
            }
            Err(cause) => Angles::Unreadable(cause),
        };
    }

    /// Even angles for all frames that the file counts. The key `step_key` has given the step.
    pub fn even_angles(&self, first: f64, step: f64, step_key: Key) -> Result<Vec<f64>> {
        if !(1e-6..=180.0).contains(&step.abs()) || first.abs() > 1e6 {
            return Err(step_key.error(format_args!(
                "gives steps of {step:?} degrees from {first:?}, which is no scan. Correct it"
            )));
        }
        Ok((0..self.places.most_views.unwrap_or(0)).map(|view| first + step * view as f64).collect())
    }

    /// Takes the level of the open beam in frames that the scanner has corrected.
    pub fn set_white_level(&mut self, key: Key) {
        let level = key.positive_or("--flats");
        level.iter().for_each(|level| self.note("white level", level, &key.label()));
        self.places.flat_level = Some(level);
    }

    /// The metres that a key has in some `unit`.
    fn length(&mut self, subject: &'static str, key: Key, unit: f64, flag: &str) -> Result<f64> {
        let metres = unit * key.positive_or(flag)?;
        self.note(subject, format_args!("{} mm", (metres / MILLIMETRE) as f32), &key.label());
        Ok(metres)
    }

    /// Takes the distances from the source to the axis and to the detector, which are in some `unit`, and the size of the pixels.
    pub fn set_cone(&mut self, [to_axis, to_detector]: [Key; 2], unit: f64, pixel: PixelKey) {
        let source_axis = self.length("source to axis", to_axis, unit, "--source-axis");
        let mut source_detector = self.length("to detector", to_detector, unit, "--source-detector");
        if source_axis.iter().zip(&source_detector).any(|(axis, detector)| axis > detector) {
            source_detector = Err(to_detector.error(format_args!(
                "is less than {}. Correct them, or give --source-detector",
                to_axis.name
            )));
        }
        let magnification = source_axis.clone().and_then(|axis| Ok(source_detector.clone()? / axis));
        let pixel_size = match pixel {
            PixelKey::OnDetector(key, unit) => self.length("pixel size", key, unit, "--pixel-size"),
            PixelKey::AtAxis(key, unit) => {
                self.length("voxel size", key, unit, "--pixel-size").and_then(|voxel| {
                    let size = voxel
                        * magnification
                            .clone()
                            .map_err(|cause| Error::Input(format!("{cause} and --pixel-size")))?;
                    self.note(
                        "pixel size",
                        format_args!("{} mm", (size / MILLIMETRE) as f32),
                        "the voxel size and the distances",
                    );
                    Ok(size)
                })
            }
        };
        let pixel_size = self.mismatch.clone().map_or(pixel_size, Err);
        let at_axis =
            pixel_size.iter().zip(magnification).map(|(size, magnification)| size / magnification).next();
        self.places.quantities.pixel_size =
            at_axis.map(|metres| Quantity { value: metres / MICROMETRE, assumed: None });
        self.scanner.cone = Some(Cone { source_axis, source_detector, pixel_size });
    }

    /// The width of a pixel on the detector in metres, if the file's places count in the pixels of these frames.
    pub fn pixel_size(&self) -> Option<f64> {
        self.scanner.cone.as_ref()?.pixel_size.clone().ok()
    }

    /// The same at the axis.
    pub fn voxel_size(&self) -> Option<f64> {
        self.places.quantities.pixel_size.as_ref().map(|size| size.value * MICROMETRE)
    }

    /// The middle row and column.
    pub fn middle(&self) -> [f64; 2] {
        self.size.map(|side| (side - 1) as f64 / 2.0)
    }

    /// Says so if a pixel's height is `ratio` times its width, and that is not 1.
    pub fn note_aspect(&mut self, ratio: f64, key: Key) {
        let words = format!(
            "by {}, the sides of a pixel differ by {:.1}%. They are taken as equal, so heights are off by that share",
            key.label(),
            100.0 * (ratio - 1.0).abs()
        );
        match (ratio - 1.0).abs() {
            ..1e-6 => {}
            ..SQUARE_TOLERANCE => self.notes.assumed.push(words),
            _ => self.notes.warnings.push(words),
        }
    }

    pub fn set_center_row(&mut self, row: f64, key: Key) {
        if self.mismatch.is_some() {
            return;
        }
        if (row - self.middle()[0]).abs() > self.size[0] as f64 {
            self.notes.warnings.push(format!(
                "{} puts the central ray far beyond the frames, and is ignored. Give --center-row",
                key.label()
            ));
            return;
        }
        self.note("central row", row as f32, &key.label());
        self.scanner.center_row = Some(row);
    }

    /// Takes the column that the central ray meets, and the `columns` from there to where the axis is seen.
    /// `shift` is the part of the first that comes from a detector which was moved. The signs of both may be wrong.
    pub fn set_axis(&mut self, central_column: f64, shift: f64, columns: f64, origin: &str) {
        let Some(voxel) = self.voxel_size() else { return };
        self.note(
            "axis",
            format_args!("near column {:.2}", central_column + columns),
            &format!("{origin}; the centre is found in the views"),
        );
        if columns != 0.0 {
            let unshifted_column = central_column - shift;
            let place = |[sign_of_shift, sign_of_offset]: [f64; 2]| AxisPlace {
                column: unshifted_column + sign_of_shift * shift + sign_of_offset * columns,
                offset: sign_of_offset * columns * voxel,
            };
            self.scanner.axis_places = [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]].map(place).into();
        }
    }

    pub fn set_tilt(&mut self, degrees: f64, origin: &str) {
        if degrees != 0.0 {
            self.note("tilt", format_args!("{} degrees", degrees as f32), origin);
            self.scanner.tilt = degrees.to_radians();
        }
    }

    /// Takes the angle by which the axis leans along the beam. A small one is left alone.
    pub fn check_lean(&mut self, key: Key) -> Result<()> {
        const LEAST_LAMINO: f64 = 0.5;
        match key.section.number_or_zero(key.name)?.abs() {
            0.0 => {}
            degrees @ ..LEAST_LAMINO => {
                self.notes.assumed.push(format!("the lean of {degrees} degrees in {} is not applied, since its sign is not known. --lamino applies it", key.label()));
            }
            degrees => {
                self.scanner.need_of_lamino = Some(key.error(format_args!(
                    "says that this is laminography, but its sign is not known. Give --lamino {degrees} or --lamino -{degrees}, whichever is sharper"
                )));
            }
        }
        Ok(())
    }

    /// Tells of a setting of the scanner's own reconstruction, which is not applied, and of the flags that apply it.
    pub fn offer(&mut self, subject: &'static str, setting: &str, flags: &str) {
        self.notes.found.push((subject, format!("the operator chose {setting}. To apply that, add {flags}")));
    }

    /// Tells of a correction of beam hardening whose formula is not known, if the key has one.
    pub fn offer_unknown_hardening(&mut self, key: Key) {
        if let Ok(Some(strength @ 1e-9..)) = key.section.number(key.name) {
            let words = format!(
                "the operator chose {strength} in {}, whose formula is not known. Try --hardening auto",
                key.label()
            );
            self.notes.found.push(("hardening", words));
        }
    }

    /// The flag for a box whose `ends` along y and x are in voxels from a slice's edges. Nothing is given for all or none of it.
    pub fn box_flag(&self, ends: [[f64; 2]; 2]) -> Option<String> {
        let [rows, columns] = ends.map(|ends| span_within(ends, self.size[1]));
        let whole = Some(format!("0:{}", self.size[1]));
        (rows != whole || columns != whole).then_some(format!("--box {},{}", rows?, columns?))
    }

    pub fn finish(self) -> Places {
        Places { scanner: Some(self.scanner), ..self.places }
    }
}

/// The key that has the size of a pixel, with the metres in its unit.
pub(super) enum PixelKey<'a> {
    OnDetector(Key<'a>, f64),
    AtAxis(Key<'a>, f64),
}

/// The part of `0:length` between two `ends`, as a flag has it.
pub(super) fn span_within(ends: [f64; 2], length: usize) -> Option<String> {
    let [start, stop] = ends.map(|end| (end.round() as usize).min(length));
    (start < stop).then(|| format!("{start}:{stop}"))
}
