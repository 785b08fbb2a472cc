//! A CSV table with settings for each scan.
//!
//! Its first line names the columns: `scan`, and any options. An empty cell leaves an option as the command has it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kalpha::internal::parameters::{self, Arguments, Given, Parameter};
use kalpha::internal::read_text;

use super::names;
use crate::failure::{Failure, Result};
use crate::recon::config::{folder_of, word_in};
use crate::settings::{Settings, nearest_key, usual_spelling};

const MOST_MEBIBYTES: u64 = 16;
const SCAN_KEYS: [&str; 3] = ["scan", "input", "name"];
const COMMENT_KEYS: [&str; 6] = ["comment", "comments", "note", "notes", "remark", "remarks"];

pub struct Table {
    path: PathBuf,
    lines: Vec<Line>,
}

struct Line {
    number: u64,
    /// The end of the scan's path, with or without its extension.
    scan: PathBuf,
    /// The entry of the scan's file that the line is for. Without one, it is for all.
    entry: Option<String>,
    /// The words of each option that has a cell. A switch that is off has none.
    options: Vec<(&'static Parameter, Vec<OsString>)>,
}

enum Column {
    Scan,
    Entry,
    Option(&'static Parameter),
    Comment,
    Unnamed,
}

impl Column {
    fn named(name: &str) -> std::result::Result<Self, String> {
        let key = usual_spelling(name).replace(' ', "-");
        let is_named =
            |parameter: &&Parameter| parameter.key == key || parameter.syntax.aliases.contains(&key.as_str());
        match (key.as_str(), parameters::all().iter().find(is_named)) {
            ("", _) => Ok(Self::Unnamed),
            ("entry", _) => Ok(Self::Entry),
            (_, Some(parameter)) => Ok(Self::Option(parameter)),
            (key, None) if SCAN_KEYS.contains(&key) => Ok(Self::Scan),
            (key, None) if COMMENT_KEYS.contains(&key) => Ok(Self::Comment),
            (key, None) => {
                Err(match nearest_key(key, parameters::all().iter().map(|parameter| parameter.key)) {
                    Some(near) => format!("the column `{name}` is no option. Did you mean `{near}`?"),
                    None => format!(
                        "the column `{name}` is no option. The first line names the columns: `scan`, flags of `kalpha recon --help`, and `comment`"
                    ),
                })
            }
        }
    }
}

/// The words that a cell gives its option. Files count from the table's `folder`.
fn words_of(parameter: &Parameter, cell: &str, folder: &Path) -> std::result::Result<Vec<OsString>, String> {
    if parameter.syntax.value_name.is_none() {
        return match cell.to_lowercase().as_str() {
            "true" | "yes" | "1" | "x" => Ok(vec![OsString::new()]),
            "false" | "no" | "0" => Ok(Vec::new()),
            _ => Err("give yes or no".into()),
        };
    }
    let texts = if parameter.syntax.repeats { cell.split_whitespace().collect() } else { vec![cell] };
    let checked = |text: &str| {
        let word = word_in(folder, parameter.key, text);
        parameter.set(&mut Arguments::default(), Given::Word(&word)).map(|()| word)
    };
    texts.into_iter().map(checked).collect()
}

impl Line {
    fn new(
        number: u64,
        cells: &csv::StringRecord,
        columns: &[Column],
        folder: &Path,
    ) -> std::result::Result<Self, String> {
        let mut line = Self { number, scan: PathBuf::new(), entry: None, options: Vec::new() };
        for (place, cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            match columns.get(place).unwrap_or(&Column::Unnamed) {
                Column::Scan => line.scan = cell.trim_start_matches("./").into(),
                Column::Entry => line.entry = Some(cell.trim_matches('/').into()),
                Column::Option(parameter) => {
                    let words = words_of(parameter, cell, folder)
                        .map_err(|remedy| format!("{} `{cell}`: {remedy}", parameter.key))?;
                    line.options.push((parameter, words));
                }
                Column::Comment => {}
                Column::Unnamed => {
                    return Err(format!(
                        "`{cell}` is in no named column. Put a value that has a comma in quotes"
                    ));
                }
            }
        }
        if line.scan.as_os_str().is_empty() { Err("the scan is not named".into()) } else { Ok(line) }
    }

    fn is_for(&self, home: &Path, folder: &Path) -> bool {
        let is_same_file = || {
            folder
                .join(&self.scan)
                .canonicalize()
                .is_ok_and(|own| home.canonicalize().is_ok_and(|home| home == own))
        };
        home.ends_with(&self.scan)
            || home.with_file_name(names::name_of(home)).ends_with(&self.scan)
            || self.scan.starts_with("..") && is_same_file()
    }
}

fn parse(text: &str, folder: &Path) -> std::result::Result<Vec<Line>, String> {
    // No name of a column has any of these, so the first one in the text parts the cells.
    let separator = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .flat_map(str::bytes)
        .find(|byte| b",;\t".contains(byte));
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator.unwrap_or(b','))
        .comment(Some(b'#'))
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let mut records = reader
        .records()
        .filter(|record| record.as_ref().map_or(true, |cells| cells.iter().any(|cell| !cell.is_empty())));
    let names = records.next().transpose().map_err(|cause| cause.to_string())?.unwrap_or_default();
    let columns = names.iter().map(Column::named).collect::<std::result::Result<Vec<_>, _>>()?;
    if columns.iter().filter(|column| matches!(column, Column::Scan)).count() != 1 {
        return Err("needs one column that is named `scan`, as in: scan,center,rings".into());
    }
    let mut keys = std::collections::HashSet::new();
    for column in &columns {
        if let Column::Option(parameter) = column
            && !keys.insert(parameter.key)
        {
            return Err(format!("has two columns for `{}`. Remove one", parameter.key));
        }
    }
    let line = |record: csv::Result<csv::StringRecord>| {
        let cells = record.map_err(|cause| cause.to_string())?;
        let number = cells.position().map_or(0, csv::Position::line);
        Line::new(number, &cells, &columns, folder).map_err(|problem| format!("line {number}: {problem}"))
    };
    records.map(line).collect()
}

impl Table {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, MOST_MEBIBYTES).map_err(|cause| Failure::usage(cause.to_string()))?;
        let lines = parse(&text, folder_of(path))
            .map_err(|problem| Failure::usage(format!("{}: {problem}", path.display())))?;
        Ok(Self { path: path.to_owned(), lines })
    }

    fn lines_for(&self, inputs: &[PathBuf]) -> impl Iterator<Item = &Line> {
        let home = names::home_of(inputs);
        self.lines.iter().filter(move |line| line.is_for(&home, folder_of(&self.path)))
    }

    pub fn has_line_for(&self, inputs: &[PathBuf]) -> bool {
        self.lines_for(inputs).next().is_some()
    }

    /// The entries that it names for a scan.
    pub fn entries_for(&self, inputs: &[PathBuf]) -> Vec<String> {
        self.lines_for(inputs).filter_map(|line| line.entry.clone()).collect()
    }

    /// Changes the `settings` as the lines for a scan say: first the line for all of its entries, and then that for its own `entry`.
    pub fn apply(&self, inputs: &[PathBuf], entry: Option<&str>, settings: &mut Settings) -> Result<()> {
        for wanted in [None].into_iter().chain(entry.map(|entry| Some(entry.trim_matches('/')))) {
            let lines: Vec<_> =
                self.lines_for(inputs).filter(|line| line.entry.as_deref() == wanted).collect();
            if let [one, other, ..] = lines[..] {
                return Err(Failure::usage(format!(
                    "{}: the lines {} and {} are both for {}. Remove one",
                    self.path.display(),
                    one.number,
                    other.number,
                    inputs[0].display()
                )));
            }
            for (parameter, words) in lines.into_iter().flat_map(|line| &line.options) {
                settings.replace(parameter, words.clone());
            }
        }
        Ok(())
    }

    /// The warning that some of the `scans` have no line while some lines have no scan, as happens when a name is misspelt.
    pub fn doubt(&self, scans: &[&[PathBuf]]) -> Option<String> {
        let without_line = scans.iter().find(|scan| !self.has_line_for(scan))?;
        let used: std::collections::HashSet<_> =
            scans.iter().flat_map(|scan| self.lines_for(scan)).map(|line| line.number).collect();
        let unused = self.lines.iter().find(|line| !used.contains(&line.number))?;
        Some(format!(
            "{} has no line for {}, and its line {} is for `{}`, which is none of these scans. Check the spelling",
            self.path.display(),
            without_line[0].display(),
            unused.number,
            unused.scan.display()
        ))
    }
}
