//! Sorts a file's lines by what they belong to, and hands down the defaults.

use std::collections::{BTreeMap, HashMap};

use crate::crystfel::text::{Assignment, Text, excerpt};
use crate::{Error, Result};

const MOST_PANELS: usize = 1 << 14;
const MOST_WARNINGS: usize = 10;
pub(super) const MOST_DIMS: usize = 16;
pub(super) const MOST_MASKS: usize = 8;

const OF_THE_FILE: &str = "photon_energy wavelength electron_voltage bandwidth detector_shift_x detector_shift_y \
    peak_list peak_list_type";
const OF_A_PANEL: &str = "min_fs max_fs min_ss max_ss corner_x corner_y fs ss res clen coffset max_adu data \
    mask_edge_pixels flag_lessthan flag_morethan flag_equal no_index saturation_map saturation_map_file \
    badrow_direction rigid_group rail_direction clen_for_centering";
const OF_A_BAD_REGION: &str = "min_x max_x min_y max_y min_fs max_fs min_ss max_ss panel";

/// The keys of a panel, of a bad region, or of the whole file.
#[derive(Clone)]
pub(super) struct Section<'a> {
    pub text: &'a Text,
    pub name: &'a str,
    /// The line that first mentions the section.
    pub line: usize,
    entries: BTreeMap<String, Assignment<'a>>,
}

impl<'a> Section<'a> {
    fn empty(text: &'a Text, name: &'a str, line: usize) -> Self {
        Self { text, name, line, entries: BTreeMap::new() }
    }

    /// Stores an entry under `key`, which is `None` if the section has no such key. Gives a warning if one is due.
    fn store(&mut self, key: Option<String>, entry: Assignment<'a>) -> Option<String> {
        let Some(key) = key else { return Some("this key is not known, and is ignored".to_owned()) };
        let may_repeat = key.starts_with("flag_");
        let old = self.entries.insert(key, entry)?;
        let was_default = old.line < self.line;
        (!may_repeat && !was_default && old.value != entry.value)
            .then(|| format!("this replaces the value of line {}", old.line))
    }

    pub fn get(&self, key: &str) -> Option<&Assignment<'a>> {
        self.entries.get(key)
    }

    pub fn optional<T>(
        &self,
        key: &str,
        parse: impl Fn(&'a str) -> std::result::Result<T, String>,
    ) -> Result<Option<T>> {
        let parse =
            |entry: &Assignment<'a>| parse(entry.value).map_err(|problem| self.text.error_in(entry, problem));
        self.get(key).map(parse).transpose()
    }

    pub fn required<T>(
        &self,
        key: &str,
        parse: impl Fn(&'a str) -> std::result::Result<T, String>,
    ) -> Result<T> {
        let missing = || format!("has no `{key}`. Add `{}/{key} = ...`", excerpt(self.name));
        self.optional(key, parse)?.ok_or_else(|| self.error(key, missing()))
    }

    /// An error at the line of `key`, or at the section's first line if it has no such key.
    pub fn error(&self, key: &str, problem: impl std::fmt::Display) -> Error {
        let first = Assignment { line: self.line, key: self.name, value: "" };
        self.text.error_in(self.get(key).unwrap_or(&first), problem)
    }
}

/// The keys of a geometry file, sorted into sections.
pub(super) struct Keys<'a> {
    /// The keys of the file as a whole.
    pub top: Section<'a>,
    pub panels: Vec<Section<'a>>,
    pub bad_regions: Vec<Section<'a>>,
    pub warnings: Vec<String>,
}

impl<'a> Keys<'a> {
    pub fn sort(text: &'a Text) -> Result<Self> {
        let top = Section::empty(text, "", 0);
        let mut sorter = Sorter {
            text,
            defaults: top.clone(),
            unused_defaults: Vec::new(),
            indices: HashMap::new(),
            keys: Self { top, panels: Vec::new(), bad_regions: Vec::new(), warnings: Vec::new() },
        };
        for entry in text.assignments() {
            sorter.add(entry?)?;
        }
        let Sorter { mut keys, unused_defaults, .. } = sorter;
        if keys.panels.is_empty() {
            return Err(
                text.error("has no panels. Give a CrystFEL geometry, with lines such as `p0/min_fs = 0`")
            );
        }
        unused_defaults.into_iter().try_for_each(|entry| keys.take_trailing(entry))?;
        Ok(keys)
    }

    /// Takes a default that stands after all panels. Only `clen` may, since newer versions of CrystFEL have one
    /// distance for the file, which may stand anywhere.
    fn take_trailing(&mut self, entry: Assignment<'a>) -> Result<()> {
        if entry.key != "clen" || self.panels.iter().any(|panel| panel.get("clen").is_some()) {
            let problem =
                "a default holds only for panels that are first mentioned after it, and none is. Move it up";
            return Err(self.top.text.error_in(&entry, problem));
        }
        for panel in &mut self.panels {
            panel.entries.insert("clen".into(), entry);
        }
        Ok(())
    }
}

/// Puts the lines of a file into their sections, one at a time.
struct Sorter<'a> {
    text: &'a Text,
    keys: Keys<'a>,
    /// The keys with which a panel starts when it is first mentioned.
    defaults: Section<'a>,
    /// The defaults that no new panel has followed yet.
    unused_defaults: Vec<Assignment<'a>>,
    /// The index of each panel and of each bad region in its list, by name.
    indices: HashMap<&'a str, usize>,
}

impl<'a> Sorter<'a> {
    fn add(&mut self, entry: Assignment<'a>) -> Result<()> {
        let warning = match entry.key.split_once('/').map(|(name, key)| (name.trim(), key.trim())) {
            None => self.add_at_top(entry),
            Some((name, key)) if name.starts_with("bad") => {
                let key = is_among(key, OF_A_BAD_REGION).then(|| key.to_owned());
                self.bad_region(name, entry.line).store(key, entry)
            }
            Some((name, key)) => self.panel(name, &entry)?.store(panel_key(key), entry),
        };
        if let Some(warning) = warning
            && self.keys.warnings.len() < MOST_WARNINGS
        {
            self.keys.warnings.push(self.text.error_in(&entry, warning).to_string());
        }
        Ok(())
    }

    /// Takes a line that names no panel or bad region. Gives a warning if one is due.
    fn add_at_top(&mut self, entry: Assignment<'a>) -> Option<String> {
        if entry.key.starts_with("group") || entry.key.starts_with("rigid_group") {
            None
        } else if is_among(entry.key, OF_THE_FILE) {
            self.keys.top.store(Some(entry.key.to_owned()), entry)
        } else if let Some(key) = panel_key(entry.key) {
            self.defaults.entries.insert(key, entry);
            self.unused_defaults.push(entry);
            None
        } else {
            self.keys.top.store(None, entry)
        }
    }

    /// The bad region of this name, which begins at `line` if it is new.
    fn bad_region(&mut self, name: &'a str, line: usize) -> &mut Section<'a> {
        let regions = &mut self.keys.bad_regions;
        let index = *self.indices.entry(name).or_insert_with(|| {
            regions.push(Section::empty(self.text, name, line));
            regions.len() - 1
        });
        &mut regions[index]
    }

    /// The panel of this name, which begins at `entry` with the present defaults if it is new.
    fn panel(&mut self, name: &'a str, entry: &Assignment) -> Result<&mut Section<'a>> {
        let panels = &mut self.keys.panels;
        let index = *self.indices.entry(name).or_insert_with(|| {
            self.unused_defaults.clear();
            panels.push(Section { name, line: entry.line, ..self.defaults.clone() });
            panels.len() - 1
        });
        if index == MOST_PANELS {
            return Err(self.text.error_in(entry, format_args!("a detector may have {MOST_PANELS} panels")));
        }
        Ok(&mut panels[index])
    }
}

fn is_among(key: &str, keys: &str) -> bool {
    keys.split(' ').any(|known| known == key)
}

/// The one name for all spellings of a panel's key, or `None` if panels have no such key.
pub(super) fn panel_key(key: &str) -> Option<String> {
    let name = match key {
        "adu_per_photon" | "adu_per_eV" => "adu_per_photon",
        "mask" => "mask0_data",
        "mask_file" => "mask0_file",
        "mask_good" => "mask0_goodbits",
        "mask_bad" => "mask0_badbits",
        _ => {
            let is_below = |digits: &str, end: usize| {
                digits.parse().is_ok_and(|n: usize| n < end && n.to_string() == digits)
            };
            let is_dim = key.strip_prefix("dim").is_some_and(|digits| is_below(digits, MOST_DIMS));
            let is_mask = key.strip_prefix("mask").and_then(|rest| rest.split_once('_')).is_some_and(
                |(digits, part)| is_below(digits, MOST_MASKS) && is_among(part, "data file goodbits badbits"),
            );
            (is_dim || is_mask || is_among(key, OF_A_PANEL)).then_some(key)?
        }
    };
    Some(name.to_owned())
}
