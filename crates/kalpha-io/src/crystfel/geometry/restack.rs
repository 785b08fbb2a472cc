//! The geometry of a file in which the first axis of each array counts the images.

use super::keys::panel_key;
use super::{Dim, GeometryFile};
use crate::crystfel::text::Text;

const REWRITTEN: [&str; 8] = [
    "data",
    "clen",
    "coffset",
    "photon_energy",
    "wavelength",
    "electron_voltage",
    "peak_list",
    "peak_list_type",
];

/// A key that describes a mask.
struct MaskKey<'a> {
    /// It is `None` for a key that holds for all panels.
    panel: Option<&'a str>,
    /// Such as `mask0`.
    mask: String,
    /// Whether the key names the mask's dataset.
    is_data: bool,
}

impl<'a> MaskKey<'a> {
    fn of(key: &'a str) -> Option<Self> {
        let (panel, name) =
            key.rsplit_once('/').map_or((None, key), |(panel, name)| (Some(panel.trim()), name));
        let name = panel_key(name.trim())?;
        let (mask, part) = name.split_once('_')?;
        let is_of_mask = mask.starts_with("mask") && ["data", "goodbits", "badbits"].contains(&part);
        is_of_mask.then(|| Self { panel, mask: mask.to_owned(), is_data: part == "data" })
    }

    fn is_of_same_mask(&self, other: &Self) -> bool {
        self.mask == other.mask && self.panel.zip(other.panel).is_none_or(|(one, other)| one == other)
    }
}

/// The lines that a stack's geometry takes over from the file, each with its number.
pub(super) fn other_lines(text: &Text) -> Vec<(usize, String)> {
    let masks: Vec<_> = text
        .assignments()
        .flatten()
        .filter_map(|entry| MaskKey::of(entry.key))
        .filter(|key| key.is_data)
        .collect();
    // CrystFEL refuses the bits of a mask that has no data.
    let lacks_data = |key: MaskKey| !masks.iter().any(|data| data.is_of_same_mask(&key));
    let kept = text.assignments().flatten().filter(|entry| {
        let key = entry.key.rsplit('/').next().unwrap_or_default().trim();
        !key.starts_with("dim")
            && !REWRITTEN.contains(&key)
            && !MaskKey::of(entry.key).is_some_and(lacks_data)
    });
    let tidy = |key: &str| key.split('/').map(str::trim).collect::<Vec<_>>().join("/");
    kept.map(|entry| (entry.line, format!("{} = {}\n", tidy(entry.key), entry.value.replace('%', "0"))))
        .collect()
}

/// The first line of the geometry file that is written beside a stack.
pub const STACK_GEOMETRY_HEADING: &str = "; For a stack of patterns that kalpha has simulated";

impl GeometryFile {
    /// The file's text for a stack, with the energy in eV and each panel's `clen` written out.
    pub fn for_stack(&self, energy: f64, clens: &[f64]) -> String {
        let heading = format!(
            "{STACK_GEOMETRY_HEADING}\nphoton_energy = {energy} eV\nclen = {} m\ndim0 = %\n",
            clens[0]
        );
        let mut lines = vec![(0, heading)];
        // Each panel is first mentioned where it was, and so takes the same defaults.
        for (panel, clen) in self.panels.iter().zip(clens) {
            let name = &panel.name;
            let path = &self.blocks[panel.block].path;
            let coffset = panel.coffset + (clen - clens[0]);
            lines.push((panel.line, format!("\n{name}/data = {path}\n{name}/coffset = {coffset}\n")));
            let dims = (1..).zip(panel.dims.iter().filter(|&&dim| dim != Dim::Event));
            lines.extend(dims.map(|(axis, dim)| (panel.line, format!("{name}/dim{axis} = {dim}\n"))));
        }
        lines.extend(self.other_lines.iter().cloned());
        lines.sort_by_key(|&(line, _)| line);
        lines.into_iter().map(|(_, text)| text).collect()
    }
}
