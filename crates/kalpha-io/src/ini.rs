//! Files of `key = value` lines in `[sections]`, as scanners and volume viewers write them.
//!
//! Names are compared by their letters and digits alone, in any case, since writers vary the rest from model to model.

use std::fmt::Display;
use std::path::Path;

use ini_core::{Item, Parser};

use crate::text::excerpt;
use crate::{Error, InputFile, Result, read_text};

const LARGEST_MEBIBYTES: u64 = 16;

pub(crate) struct Ini {
    pub file: InputFile,
    entries: Vec<Entry>,
}

struct Entry {
    section: String,
    key: String,
    value: String,
}

/// The keys of one section, or of the whole file.
#[derive(Clone, Copy)]
pub(crate) struct Section<'a> {
    pub ini: &'a Ini,
    name: Option<&'a str>,
}

fn normalised(name: &str) -> String {
    let letters = name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase);
    letters.map(|letter| if ['µ', 'μ'].contains(&letter) { 'u' } else { letter }).collect()
}

impl Ini {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::parse(InputFile::new(path), &read_text(path, LARGEST_MEBIBYTES)?))
    }

    /// A line without `=` may be `key : value`. Any other line is passed over.
    pub fn parse(file: InputFile, text: &str) -> Self {
        let lines: Vec<_> =
            text.split(['\n', '\r']).map(str::trim).filter(|line| !line.starts_with('#')).collect();
        let mut section = String::new();
        let mut entries = Vec::new();
        for item in Parser::new(&lines.join("\n")) {
            let pair = match item {
                Item::Property(key, Some(value)) => Some((key, value)),
                Item::Property(line, None) => line.split_once(':'),
                // A title with a comment after it is an error to the parser.
                Item::Section(title) | Item::Error(title) => {
                    section = normalised(title.split(']').next().unwrap_or(title));
                    None
                }
                _ => None,
            };
            entries.extend(pair.map(|(key, value)| Entry {
                section: section.clone(),
                key: normalised(key),
                value: value.trim().trim_matches('"').trim().to_owned(),
            }));
        }
        Self { file, entries }
    }

    /// Drops the first section or key of this name, and all that follows it.
    pub fn end_at(&mut self, name: &str) {
        let name = normalised(name);
        let end = self.entries.iter().position(|entry| entry.section == name || entry.key == name);
        self.entries.truncate(end.unwrap_or(usize::MAX));
    }

    pub fn section<'a>(&'a self, name: &'a str) -> Section<'a> {
        Section { ini: self, name: Some(name) }
    }

    pub fn all_sections(&self) -> Section<'_> {
        Section { ini: self, name: None }
    }

    /// Whether any value is a number whose comma cannot be a separator of thousands.
    fn has_decimal_commas(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| with_decimal_comma(&entry.value).is_some() && !may_have_thousands(&entry.value))
    }
}

fn with_decimal_comma(text: &str) -> Option<f64> {
    text.contains(',').then(|| text.replace(',', ".").parse().ok())?
}

fn may_have_thousands(text: &str) -> bool {
    text.trim_start_matches('-').split_once(',').is_some_and(|(before, after)| {
        after.len() == 3 && (1..=3).contains(&before.len()) && !before.starts_with('0')
    })
}

impl<'a> Section<'a> {
    fn entries(self) -> impl Iterator<Item = &'a Entry> {
        let name = self.name.map(normalised);
        self.ini.entries.iter().filter(move |entry| name.as_ref().is_none_or(|name| entry.section == *name))
    }

    pub fn exists(self) -> bool {
        self.entries().next().is_some()
    }

    /// A key with its section, for messages.
    pub fn label(self, key: &str) -> String {
        self.name.map_or(key.to_owned(), |name| format!("[{name}] {key}"))
    }

    /// An error that names the file and the key, which the `problem` goes on from.
    pub fn error(self, key: &str, problem: impl Display) -> Error {
        self.ini.file.error(format_args!("{} {problem}", self.label(key)))
    }

    /// The value of a key, unless it is missing or empty. A key that has two different values is an error.
    pub fn text(self, key: &str) -> Result<Option<&'a str>> {
        let wanted = normalised(key);
        let mut values = self.entries().filter(|entry| entry.key == wanted).map(|entry| &entry.value[..]);
        let first = values.next();
        match first.zip(values.find(|&other| Some(other) != first)) {
            Some((one, other)) => {
                let [one, other] = [one, other].map(excerpt);
                Err(self.error(key, format_args!("is both `{one}` and `{other}`. Remove the wrong line")))
            }
            None => Ok(first.filter(|value| !value.is_empty())),
        }
    }

    /// The value of a key, without any comment that follows it.
    pub fn word(self, key: &str) -> Result<Option<&'a str>> {
        let before_comment =
            |text: &'a str| text.split([';', '#']).next().unwrap_or(text).trim().trim_matches('"');
        Ok(self.text(key)?.map(before_comment).filter(|word| !word.is_empty()))
    }

    /// Whether a key is there, and says yes in any of the usual words.
    pub fn is_on(self, key: &str) -> Result<bool> {
        let word = self.word(key)?.unwrap_or_default().to_lowercase();
        Ok(["on", "yes", "true"].contains(&&word[..]) || word.parse().is_ok_and(|number: f64| number != 0.0))
    }

    pub fn number(self, key: &str) -> Result<Option<f64>> {
        let Some(word) = self.word(key)? else { return Ok(None) };
        let word = word.replace('−', "-");
        if may_have_thousands(&word) && !self.ini.has_decimal_commas() {
            return Err(self.error(
                key,
                format_args!(
                    "is `{word}`, whose comma may part thousands or decimals. Write it with a decimal point"
                ),
            ));
        }
        match word.parse().ok().or(with_decimal_comma(&word)) {
            Some(number) if f64::is_finite(number) => Ok(Some(number)),
            _ => {
                Err(self
                    .error(key, format_args!("is `{}`, which is not a number. Correct it", excerpt(&word))))
            }
        }
    }

    pub fn number_or_zero(self, key: &str) -> Result<f64> {
        Ok(self.number(key)?.unwrap_or(0.0))
    }

    pub fn required(self, key: &str) -> Result<f64> {
        self.number(key)?.ok_or_else(|| self.error(key, "is missing. Restore that line"))
    }

    pub fn positive(self, key: &str) -> Result<f64> {
        match self.required(key)? {
            number if (1e-12..1e12).contains(&number) => Ok(number),
            number => Err(self
                .error(key, format_args!("is {number:?}, but must be a usual number above 0. Correct it"))),
        }
    }

    /// A whole number from 1 to 2²⁴.
    pub fn count(self, key: &str) -> Result<usize> {
        match self.required(key)? {
            number if number.fract() == 0.0 && (1.0..=f64::from(1 << 24)).contains(&number) => {
                Ok(number as usize)
            }
            number => Err(self
                .error(key, format_args!("is {number:?}, but must be a count from 1 to 2^24. Correct it"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ini(text: &str) -> Ini {
        Ini::parse(InputFile::unnamed("scan.ini".as_ref()), text)
    }

    #[test]
    fn keys_are_found_in_their_own_section_however_they_are_spelt() {
        let ini = ini(
            " [CT] ; main\rNumber Of Files=  12 ; views\n[Other]\nNumberOfFiles=\"3\"\nXml=<a b=\"c\">\nSOD : 66,5",
        );
        assert_eq!(ini.section("ct").count("Number of Files").unwrap(), 12);
        assert_eq!(ini.section("Other").count("Number of Files").unwrap(), 3);
        assert_eq!(ini.all_sections().positive("SOD").unwrap(), 66.5);
        assert!(ini.all_sections().count("Number of Files").unwrap_err().to_string().contains("is both"));
        assert_eq!(
            ini.section("CT").required("SOD").unwrap_err().to_string(),
            "scan.ini: [CT] SOD is missing. Restore that line"
        );
    }

    #[test]
    fn a_comma_before_three_digits_is_decimal_only_if_another_shows_that() {
        assert!(
            ini("White=60,000")
                .all_sections()
                .required("White")
                .unwrap_err()
                .to_string()
                .contains("thousands")
        );
        assert_eq!(ini("SOD=183,012\nPitch=0,2").all_sections().required("SOD").unwrap(), 183.012);
    }
}
