//! What the formats share: numbered lines, numbers with units, and errors that say where.

use std::fmt::Display;

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

pub(crate) use crate::text::excerpt;
use crate::{Error, Result, decode_text, read_text};

const LONGEST_LINE: usize = 1 << 20;

/// The names of units, and their sizes. The empty name is a bare number.
pub(super) type Units = [(&'static str, f64)];

/// The text of a whole file.
pub(crate) struct Text {
    pub path: PathBuf,
    text: String,
}

impl Text {
    pub fn read(path: &Path, most_mebibytes: u64) -> Result<Self> {
        let text = read_text(path, most_mebibytes)?.replace("\r\n", "\n").replace('−', "-");
        Ok(Self { path: path.to_owned(), text })
    }

    /// The lines that are not blank, each with its number from 1, and trimmed at the end.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> + Clone {
        (1..).zip(self.text.split(['\n', '\r']).map(str::trim_end)).filter(|(_, line)| !line.is_empty())
    }

    /// The lines of `key = value`, without their comments.
    pub fn assignments(&self) -> impl Iterator<Item = Result<Assignment<'_>>> {
        self.lines().filter_map(|(line, text)| {
            let text = text.split(';').next().unwrap_or_default().trim();
            let parts = text.split_once('=').map(|(key, value)| Assignment {
                line,
                key: key.trim(),
                value: value.trim(),
            });
            let problem = || format!("`{}` is not `key = value`. A comment starts with ;", excerpt(text));
            (!text.is_empty()).then(|| parts.ok_or_else(|| at_line(&self.path, line, problem())))
        })
    }

    pub fn error(&self, problem: impl Display) -> Error {
        Error::input(&self.path, problem)
    }

    pub fn error_in(&self, assignment: &Assignment, problem: impl Display) -> Error {
        at_line(&self.path, assignment.line, format_args!("{}: {problem}", excerpt(assignment.key)))
    }
}

/// One line of `key = value`.
#[derive(Clone, Copy)]
pub(crate) struct Assignment<'a> {
    pub line: usize,
    pub key: &'a str,
    pub value: &'a str,
}

/// Lines that are read only as they are needed, so that there can be any number of them.
pub(super) struct Lines {
    pub path: PathBuf,
    pub number: usize,
    reader: Box<dyn BufRead + Send>,
    bytes: Vec<u8>,
}

impl Lines {
    pub fn new(path: &Path, reader: impl BufRead + Send + 'static) -> Self {
        Self { path: path.to_owned(), number: 0, reader: Box::new(reader), bytes: Vec::new() }
    }

    /// The next line that is not blank, trimmed.
    pub fn next(&mut self) -> Result<Option<String>> {
        loop {
            self.bytes.clear();
            self.number += 1;
            let read = self.reader.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut self.bytes);
            match read.map_err(|cause| Error::reading(&self.path, &cause))? {
                0 => return Ok(None),
                LONGEST_LINE => {
                    return Err(self.error("is over 1 MiB long, so this is not the right kind of file"));
                }
                _ => {}
            }
            let line = decode_text(&self.bytes);
            if !line.trim().is_empty() {
                return Ok(Some(line.trim().replace('−', "-")));
            }
        }
    }

    pub fn error(&self, problem: impl Display) -> Error {
        at_line(&self.path, self.number, problem)
    }
}

pub(crate) fn at_line(path: &Path, line: usize, problem: impl Display) -> Error {
    Error::input(path, format_args!("line {line}: {problem}"))
}

/// Whether a line starts with these words, however it is spaced.
pub(super) fn starts_with_words(line: &str, words: &str) -> bool {
    let mut found = line.split_whitespace();
    words.split(' ').all(|word| found.next().is_some_and(|found| found.eq_ignore_ascii_case(word)))
}

pub(crate) fn number(text: &str) -> std::result::Result<f64, String> {
    let hint = if text.contains(',') { ". Use a decimal point" } else { "" };
    let parsed = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    parsed.ok_or_else(|| format!("`{}` is not a finite number{hint}", excerpt(text)))
}

/// Reads a whole number, which some programs write as `12.0`.
pub(super) fn integer(text: &str) -> std::result::Result<i32, String> {
    let whole = number(text).ok().filter(|number| number.fract() == 0.0 && number.abs() <= 1e9);
    whole
        .map(|number| number as i32)
        .ok_or_else(|| format!("`{}` is not a whole number within ±1e9", excerpt(text)))
}

/// Reads a number with one of the `units`, and multiplies it by that unit's size.
pub(super) fn quantity(text: &str, units: &Units) -> std::result::Result<f64, String> {
    let scaled = |(unit, size): &(&str, f64)| Some(number(text.strip_suffix(unit)?).ok()? * size);
    units.iter().find_map(scaled).filter(|value| value.is_finite()).ok_or_else(|| match units {
        [("", _)] => number(text).err().unwrap_or_default(),
        _ => format!("`{}` is not a number with {}", excerpt(text), unit_names(units)),
    })
}

pub(super) fn unit_names(units: &Units) -> String {
    let names: Vec<_> = units.iter().map(|&(name, _)| if name.is_empty() { "none" } else { name }).collect();
    format!("one of the units {}", names.join(", "))
}
