//! The syntax of CIF files: a data block of named items, each with one value or with a column of a loop.

use std::collections::HashMap;

use crate::Result;
use crate::crystfel::text::{Text, at_line, excerpt, number};

/// A word or a quoted text.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub text: &'a str,
    pub line: usize,
    is_quoted: bool,
}

impl Value<'_> {
    fn starts_with(&self, keyword: &str) -> bool {
        !self.is_quoted
            && self.text.get(..keyword.len()).is_some_and(|start| start.eq_ignore_ascii_case(keyword))
    }

    fn is_keyword(&self) -> bool {
        ["_", "loop_", "data_"].iter().any(|keyword| self.starts_with(keyword))
    }

    /// CIF writes `?` for a value that is not known, and `.` for one that does not apply.
    pub fn is_known(&self) -> bool {
        self.is_quoted || !["?", "."].contains(&self.text)
    }
}

/// The first data block of a file that has a cell. Blocks before it may describe ligands.
pub(super) struct Block<'a> {
    file: &'a Text,
    /// The values of each item, by its name in lower case.
    items: HashMap<String, Vec<Value<'a>>>,
}

/// Whether a text starts a data block, after any comments.
pub(crate) fn is_cif(text: &Text) -> bool {
    let first = text.lines().map(|(_, line)| line.trim_start()).find(|line| !line.starts_with('#'));
    first.and_then(|line| line.get(..5)).is_some_and(|start| start.eq_ignore_ascii_case("data_"))
}

impl<'a> Block<'a> {
    pub fn read(file: &'a Text) -> Result<Self> {
        let all = split(file)?;
        let mut blocks = all.split(|word| word.starts_with("data_"));
        let of_crystal = blocks.find(|words| words.iter().any(|word| word.starts_with("_cell.")));
        let mut words = of_crystal.unwrap_or_default().iter().copied().peekable();
        let mut items = HashMap::new();
        while let Some(first) = words.next() {
            let refuse = |problem: String| at_line(&file.path, first.line, problem);
            let names: Vec<_> = if first.starts_with("loop_") {
                std::iter::from_fn(|| words.next_if(|word| word.starts_with("_"))).collect()
            } else {
                Vec::from_iter(first.starts_with("_").then_some(first))
            };
            if names.is_empty() {
                return Err(refuse(format!(
                    "`{}` stands where the name of an item must",
                    excerpt(first.text)
                )));
            }
            let values: Vec<_> = std::iter::from_fn(|| words.next_if(|word| !word.is_keyword())).collect();
            if values.len() % names.len() != 0 {
                let columns = names.len();
                return Err(refuse(format!(
                    "the values of this loop do not fill its {columns} columns, so the file is damaged or cut short. Copy it again"
                )));
            }
            for (column, name) in names.iter().enumerate() {
                let own = values.iter().skip(column).step_by(names.len());
                items.insert(name.text.to_ascii_lowercase(), own.copied().collect());
            }
        }
        Ok(Self { file, items })
    }

    /// The values of an item, whose `name` is in lower case. An absent item has none.
    pub fn column(&self, name: &str) -> &[Value<'a>] {
        self.items.get(name).map_or(&[], Vec::as_slice)
    }

    /// One value of an item, if it is known.
    pub fn text(&self, name: &str, row: usize) -> Option<&'a str> {
        self.column(name).get(row).filter(|value| value.is_known()).map(|value| value.text)
    }

    /// One value of an item that must be a number. An uncertainty in brackets may follow it.
    pub fn number(&self, name: &str, row: usize) -> Result<f64> {
        let value = self.column(name).get(row).ok_or_else(|| {
            self.file.error(format_args!("lacks {name}. Give a crystal's model in mmCIF or PDB format"))
        })?;
        number(value.text.split('(').next().unwrap_or_default())
            .map_err(|problem| self.error(value, name, problem))
    }

    /// One value of each of several items.
    pub fn numbers<const N: usize>(&self, names: [impl AsRef<str>; N], row: usize) -> Result<[f64; N]> {
        let mut numbers = [0.0; N];
        for (value, name) in numbers.iter_mut().zip(names) {
            *value = self.number(name.as_ref(), row)?;
        }
        Ok(numbers)
    }

    pub fn error(&self, value: &Value, name: &str, problem: String) -> crate::Error {
        at_line(&self.file.path, value.line, format_args!("{name}: {problem}"))
    }
}

/// The words of a file, without its comments. Of a text of several lines, only the first is kept.
fn split(file: &Text) -> Result<Vec<Value<'_>>> {
    let mut words = Vec::new();
    let mut lines = file.lines();
    while let Some((line, mut rest)) = lines.next() {
        let unclosed =
            |mark: char| at_line(&file.path, line, format_args!("a text that starts with {mark} has no end"));
        if let Some(text) = rest.strip_prefix(';') {
            words.push(Value { text: text.trim(), line, is_quoted: true });
            rest = lines.find_map(|(_, later)| later.strip_prefix(';')).ok_or_else(|| unclosed(';'))?;
        }
        while let Some(first) = rest.trim_start().chars().next().filter(|&first| first != '#') {
            rest = rest.trim_start();
            let is_quoted = ['"', '\''].contains(&first);
            let (text, after) = if is_quoted {
                split_at_quote(&rest[1..], first).ok_or_else(|| unclosed(first))?
            } else {
                rest.split_once(char::is_whitespace).unwrap_or((rest, ""))
            };
            words.push(Value { text, line, is_quoted });
            rest = after;
        }
    }
    Ok(words)
}

/// The text before and after the closing quote, which is the first that ends a word.
fn split_at_quote(text: &str, quote: char) -> Option<(&str, &str)> {
    let mut splits = text.match_indices(quote).map(|(place, _)| (&text[..place], &text[place + 1..]));
    splits.find(|(_, after)| after.chars().next().is_none_or(char::is_whitespace))
}
