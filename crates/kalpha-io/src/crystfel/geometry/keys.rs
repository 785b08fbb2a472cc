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
    /// Of its first mention.
    pub line: usize,
    entries: BTreeMap<String, Assignment<'a>>,
}

impl<'a> Section<'a> {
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

    /// At the line of `key`, or else at the section's first.
    pub fn error(&self, key: &str, problem: impl std::fmt::Display) -> Error {
        let first = Assignment { line: self.line, key: self.name, value: "" };
        self.text.error_in(self.get(key).unwrap_or(&first), problem)
    }
}

pub(super) struct Keys<'a> {
    pub top: Section<'a>,
    pub panels: Vec<Section<'a>>,
    pub bad_regions: Vec<Section<'a>>,
    pub warnings: Vec<String>,
}

impl<'a> Keys<'a> {
    pub fn sort(text: &'a Text) -> Result<Self> {
        let top = Section { text, name: "", line: 0, entries: BTreeMap::new() };
        let (mut defaults, mut unused_defaults, mut places) = (top.clone(), Vec::new(), HashMap::new());
        let mut keys = Self { top, panels: Vec::new(), bad_regions: Vec::new(), warnings: Vec::new() };
        for entry in text.assignments() {
            let entry = entry?;
            let (section, key) = match entry.key.split_once('/').map(|(name, key)| (name.trim(), key.trim()))
            {
                None if entry.key.starts_with("group") || entry.key.starts_with("rigid_group") => continue,
                None if is_among(entry.key, OF_THE_FILE) => (&mut keys.top, Some(entry.key.to_owned())),
                None => {
                    if let Some(key) = panel_key(entry.key) {
                        defaults.entries.insert(key, entry);
                        unused_defaults.push(entry);
                        continue;
                    }
                    (&mut keys.top, None)
                }
                Some((name, key)) if name.starts_with("bad") => {
                    let place = *places.entry(name).or_insert_with(|| {
                        keys.bad_regions.push(Section {
                            text,
                            name,
                            line: entry.line,
                            entries: BTreeMap::new(),
                        });
                        keys.bad_regions.len() - 1
                    });
                    (&mut keys.bad_regions[place], is_among(key, OF_A_BAD_REGION).then(|| key.to_owned()))
                }
                Some((name, key)) => {
                    let place = *places.entry(name).or_insert_with(|| {
                        unused_defaults.clear();
                        keys.panels.push(Section { name, line: entry.line, ..defaults.clone() });
                        keys.panels.len() - 1
                    });
                    if place == MOST_PANELS {
                        return Err(
                            text.error_in(&entry, format_args!("a detector may have {MOST_PANELS} panels"))
                        );
                    }
                    (&mut keys.panels[place], panel_key(key))
                }
            };
            let warning = match key.map(|key| (key.starts_with("flag_"), section.entries.insert(key, entry)))
            {
                None => "this key is not known, and is ignored".to_owned(),
                Some((false, Some(old))) if old.line >= section.line && old.value != entry.value => {
                    format!("this replaces the value of line {}", old.line)
                }
                Some(_) => continue,
            };
            if keys.warnings.len() < MOST_WARNINGS {
                keys.warnings.push(text.error_in(&entry, warning).to_string());
            }
        }
        if keys.panels.is_empty() {
            return Err(
                text.error("has no panels. Give a CrystFEL geometry, with lines such as `p0/min_fs = 0`")
            );
        }
        unused_defaults.into_iter().try_for_each(|entry| keys.take_trailing(entry))?;
        Ok(keys)
    }

    /// Newer versions of CrystFEL have one distance for the file, which may stand anywhere.
    fn take_trailing(&mut self, entry: Assignment<'a>) -> Result<()> {
        if entry.key != "clen" || self.panels.iter().any(|panel| panel.get("clen").is_some()) {
            let problem =
                "a default holds only for panels that are first mentioned after it, and none is. Move it up";
            return Err(self.top.text.error_in(&entry, problem));
        }
        self.panels.iter_mut().for_each(|panel| _ = panel.entries.insert("clen".into(), entry));
        Ok(())
    }
}

fn is_among(key: &str, keys: &str) -> bool {
    keys.split(' ').any(|known| known == key)
}

/// One name for all the ways to give a value, if a panel has such a value.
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
