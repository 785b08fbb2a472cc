//! Numbers in text, as people save it.

use std::io::Read;
use std::path::Path;

use crate::{Error, Result, Source};

const MOST_BYTES: u64 = 1 << 26;

/// The file's text, unless it is an array's.
pub(crate) fn text_of(path: &Path) -> Result<Option<String>> {
    if !path.is_file() || Source::knows(path)? {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::reading(path, &cause))?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(Error::input(path, "is too long for a list of numbers, at over 64 MiB"));
    }
    Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}

pub(crate) struct Table {
    /// The comments and the lines before the numbers, in lower case.
    pub title: String,
    /// Each line's number, and its values.
    pub rows: Vec<(usize, Vec<f64>)>,
    /// Whether each line has a comma, which was taken as a decimal one.
    pub is_full_of_commas: bool,
}

impl Table {
    /// `one` names an entry, for errors.
    pub fn parse(text: &str, one: &str) -> std::result::Result<Self, String> {
        let text = text.replace("\r\n", "\n").replace('−', "-").replace(['"', '°'], "");
        let is_separator = |letter: char| letter.is_whitespace() || ",;".contains(letter);
        let lines = (1..)
            .zip(text.split(['\n', '\r']))
            .map(|(number, line)| (number, line.trim_matches(is_separator)));
        let starts_as_number = |line: &str| {
            line.trim_start_matches(['-', '+', '.']).starts_with(char::is_numeric)
                || line.parse::<f64>().is_ok()
        };
        let (mut title, mut rows) = (String::new(), Vec::new());
        for (number, line) in lines.filter(|(_, line)| !line.is_empty()) {
            if line.starts_with('#') || (rows.is_empty() && !starts_as_number(line)) {
                title += &format!(" {}", line.to_lowercase());
            } else {
                rows.push((
                    number,
                    line.split('#').next().unwrap_or_default().trim_end_matches(is_separator),
                ));
            }
        }
        // A comma is a decimal one, unless there are points or it is all that parts the numbers of a row.
        let parts_numbers = |line: &str| {
            line.contains('.')
                || line.contains(", ")
                || ((rows.len() == 1 || line.matches(',').count() > 1) && !line.contains([' ', '\t', ';']))
        };
        let has_decimal_commas = !rows.iter().any(|(_, line)| parts_numbers(line));
        let values = |&(number, line): &(usize, &str)| {
            let spelled = if has_decimal_commas { line.replace(',', ".") } else { line.to_owned() };
            let words = spelled.split(is_separator).filter(|word| !word.is_empty());
            let values = words.map(|word| {
                word.parse::<f64>().ok().filter(|value| value.is_finite()).ok_or_else(|| {
                    format!(
                        "line {number} has `{}`, which is not {one}",
                        word.chars().take(30).collect::<String>()
                    )
                })
            });
            Ok((number, values.collect::<std::result::Result<_, String>>()?))
        };
        Ok(Self {
            title,
            is_full_of_commas: has_decimal_commas && rows.iter().all(|(_, line)| line.contains(',')),
            rows: rows.iter().map(values).collect::<std::result::Result<_, String>>()?,
        })
    }
}
