//! Detector geometry files: where each panel is in the laboratory, and where in the data.

mod keys;
mod layout;
mod panel;
mod restack;

use std::path::{Path, PathBuf};

use self::keys::Keys;
pub use self::layout::{Block, Dim, Marks};
pub use self::panel::{Gain, Panel};
pub use self::restack::STACK_GEOMETRY_HEADING;
use super::text::{Assignment, Text, Units, excerpt, number, quantity, unit_names};
use crate::Result;

const MOST_MEBIBYTES: u64 = 16;
const LENGTHS: &Units = &[("mm", 1e-3), ("m", 1.0), ("", 1.0)];

/// A value that is in the file, or is left to each image.
#[derive(Debug, Clone, PartialEq)]
pub enum Setting {
    /// The value itself, in metres, eV or volts.
    Value(f64),
    /// Where the value is in each image's file.
    Header(Header),
}

/// A number in an image's file.
#[derive(Debug, Clone, PartialEq)]
pub struct Header {
    /// The path of the number's dataset.
    pub path: String,
    /// The size of the number's unit, in metres, eV or volts.
    pub unit: f64,
    /// The line of the geometry file that asks for the number.
    pub line: usize,
}

/// How the radiation is stated.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BeamQuantity {
    /// The energy of a photon, in eV.
    PhotonEnergy,
    /// The wavelength, in metres.
    Wavelength,
    /// The voltage that accelerates electrons, in volts.
    ElectronVoltage,
}

/// A .geom file.
#[derive(Debug, Clone)]
pub struct GeometryFile {
    /// Where the file was read from.
    pub path: PathBuf,
    /// The panels, in the order of their first mention.
    pub panels: Vec<Panel>,
    /// The arrays that the panels lie in. A *frame* is one event of each array, one after another.
    pub blocks: Vec<Block>,
    /// The masks and saturation maps that each image's file must hold.
    pub marks: Vec<Marks>,
    /// How many regions are marked as bad.
    pub bad_regions: usize,
    /// The radiation, if the file states it.
    pub beam: Option<(BeamQuantity, Setting)>,
    /// The bandwidth of the radiation, as a fraction.
    pub bandwidth: Option<f64>,
    /// The shift of all panels, along x and y.
    pub shifts: [Option<Setting>; 2],
    /// Warnings about the lines that were ignored or replaced.
    pub warnings: Vec<String>,
    /// The lines that say nothing of the data's layout, the distance or the beam.
    other_lines: Vec<(usize, String)>,
}

impl GeometryFile {
    /// Reads and checks a file.
    pub fn read(path: &Path) -> Result<Self> {
        let text = Text::read(path, MOST_MEBIBYTES)?;
        let keys = Keys::sort(&text)?;
        let mut panels = keys.panels.iter().map(panel::read).collect::<Result<Vec<_>>>()?;
        let blocks = layout::place(&keys.panels, &mut panels)?;
        keys.bad_regions.iter().try_for_each(|region| panel::check_bad_region(region, &panels))?;
        let fraction = |text: &str| match number(text)? {
            value @ 0.0..1.0 => Ok(value),
            _ => Err("give a fraction from 0 to below 1, such as 0.002".into()),
        };
        let [shift_x, shift_y] = ["detector_shift_x", "detector_shift_y"]
            .map(|key| keys.top.get(key).map(|entry| setting(&text, entry, LENGTHS, Some(1.0))).transpose());
        Ok(Self {
            path: path.to_owned(),
            marks: layout::marks(&keys.panels, &panels)?,
            bad_regions: keys.bad_regions.len(),
            beam: beam(&text, &keys)?,
            bandwidth: keys.top.optional("bandwidth", fraction)?,
            shifts: [shift_x?, shift_y?],
            other_lines: restack::other_lines(&text),
            warnings: keys.warnings,
            panels,
            blocks,
        })
    }
}

fn beam(text: &Text, keys: &Keys) -> Result<Option<(BeamQuantity, Setting)>> {
    let forms: [(_, _, &Units); 3] = [
        ("photon_energy", BeamQuantity::PhotonEnergy, &[("keV", 1e3), ("eV", 1.0), ("", 1.0)]),
        ("wavelength", BeamQuantity::Wavelength, &[("A", 1e-10), ("Å", 1e-10), ("m", 1.0)]),
        ("electron_voltage", BeamQuantity::ElectronVoltage, &[("kV", 1e3), ("V", 1.0)]),
    ];
    let mut given =
        forms.into_iter().filter_map(|(key, kind, units)| Some((keys.top.get(key)?, kind, units)));
    let Some((entry, kind, units)) = given.next() else { return Ok(None) };
    if let Some((other, ..)) = given.next() {
        return Err(
            text.error_in(other, format_args!("line {} gives {} too. Keep one", entry.line, entry.key))
        );
    }
    match setting(text, entry, units, (kind == BeamQuantity::PhotonEnergy).then_some(1.0))? {
        Setting::Value(..=0.0) => Err(text.error_in(entry, "must be above 0")),
        Setting::Value(..100.0) if kind == BeamQuantity::PhotonEnergy => {
            Err(text.error_in(entry, "is below 100 eV. Give its unit: a bare photon_energy is in eV"))
        }
        setting => Ok(Some((kind, setting))),
    }
}

/// Reads a number with one of the `units`, or the path of such a number in each image's file. `header_unit` is the unit
/// of a path that names none.
fn setting(text: &Text, entry: &Assignment, units: &Units, header_unit: Option<f64>) -> Result<Setting> {
    let words: Vec<_> = entry.value.split_whitespace().collect();
    let (path, unit) = match words[..] {
        [path] if path.contains('/') => (path, header_unit),
        [path, unit] if path.contains('/') => {
            (path, units.iter().find(|known| known.0 == unit).map(|known| known.1))
        }
        _ => {
            return quantity(entry.value, units)
                .map(Setting::Value)
                .map_err(|problem| text.error_in(entry, problem));
        }
    };
    let unit = unit.ok_or_else(|| format!("`{}` must be followed by {}", excerpt(path), unit_names(units)));
    let header =
        unit.and_then(|unit| Ok(Header { path: layout::dataset_path(path)?, unit, line: entry.line }));
    header.map(Setting::Header).map_err(|problem| text.error_in(entry, problem))
}
