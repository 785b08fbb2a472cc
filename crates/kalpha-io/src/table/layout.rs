//! Finding the column titles and the rows of a table in text.

use super::numbers::is_number;
use super::subject::{Subject, is_unit};
use crate::text::excerpt;

/// The column titles are looked for within this many lines of the start.
const MOST_LEADING_LINES: usize = 200;

/// A table, cut into cells. All rows have one width, and so have the titles if there are any.
pub(super) struct Layout {
    /// The lines above the table, and its comments.
    pub remarks: Vec<String>,
    pub titles: Option<Vec<String>>,
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    /// The number of the row's line in the file, from 1.
    pub line: usize,
    pub cells: Vec<String>,
}

/// A line that is not blank.
struct Line<'a> {
    number: usize,
    /// The line's text, without the `#` that starts a comment, or without a comment that ends the line.
    text: &'a str,
    is_comment: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Separator {
    Byte(u8),
    Spaces,
}

/// A line of column titles.
struct TitleLine {
    /// The line's index among those that are not blank.
    place: usize,
    separator: Separator,
    titles: Vec<String>,
}

impl Layout {
    pub fn of(text: &str, subject: Subject) -> Result<Self, String> {
        let text = text.replace("\r\n", "\n").replace('−', "-");
        let lines: Vec<_> = (1..).zip(text.split(['\n', '\r'])).filter_map(Line::new).collect();
        let layout = match Self::under_titles(&lines, subject) {
            Some(layout) => layout,
            None => Self::without_titles(&lines, subject)?,
        };
        if layout.rows.is_empty() {
            return Err(format!("has no {}. {}", subject.plural(), subject.needs()));
        }
        let is_summary = |cell: &String| {
            ["total", "sum", "mean", "average"].contains(&cell.to_lowercase().trim_end_matches(':'))
        };
        if let Some(row) = layout.rows.iter().find(|row| row.cells.first().is_some_and(is_summary)) {
            return Err(format!(
                "line {} sums up the table, and is no row of it. Remove that line",
                row.line
            ));
        }
        match layout.rows.iter().find(|row| row.cells.len() != layout.width()) {
            Some(row) => Err(format!(
                "line {} has {} entries, but the table has {} column(s). {}",
                row.line,
                row.cells.len(),
                layout.width(),
                subject.needs()
            )),
            None => Ok(layout),
        }
    }

    pub fn width(&self) -> usize {
        self.titles.as_ref().map_or(self.rows[0].cells.len(), Vec::len)
    }

    /// A table of several columns, if a line of as many titles stands above its first row.
    fn under_titles(lines: &[Line], subject: Subject) -> Option<Self> {
        let leading = lines.iter().take(MOST_LEADING_LINES).take_while(|line| !line.is_all_numbers());
        let candidates = (0..leading.count()).filter_map(|place| Self::titled_at(lines, place));
        let mut chosen = None;
        for candidate in candidates {
            let names_subject = subject.is_named_in(&candidate.titles);
            chosen = Some(candidate);
            if names_subject {
                break;
            }
        }
        let TitleLine { place, separator, titles } = chosen?;
        let body = lines[place + 1..].iter().filter(|line| !line.is_comment);
        let mut rows: Vec<_> = body.map(|line| separator.row(line, titles.len())).collect();
        let titles = match rows.first().filter(|row| is_row_of_units(&row.cells)) {
            Some(_) => {
                let units = rows.remove(0).cells;
                titles.iter().zip(units).map(|(title, unit)| format!("{title} {unit}")).collect()
            }
            None => titles,
        };
        let remarks = lines[..place].iter().map(|line| line.text.to_owned()).collect();
        Some(Self { remarks, titles: Some(titles), rows })
    }

    /// The separator and the titles of the line at `place`, if it is a line of titles that fits the row below.
    fn titled_at(lines: &[Line], place: usize) -> Option<TitleLine> {
        let mut below = lines[place + 1..].iter().filter(|line| !line.is_comment);
        let next = below.next()?;
        let after_next = below.next();
        let of_separator = |separator: Separator| {
            let titles = separator.titles(lines[place].text);
            let mut row = separator.row(next, titles.len()).cells;
            if row.len() == titles.len() && is_row_of_units(&row) {
                row = separator.row(after_next?, titles.len()).cells;
            }
            let fits = titles.len() > 1
                && row.len() == titles.len()
                && row.iter().any(|cell| is_number(cell))
                && !titles.iter().any(|title| is_number(title));
            fits.then_some(TitleLine { place, separator, titles })
        };
        [Separator::Byte(b'\t'), Separator::Byte(b';'), Separator::Byte(b','), Separator::Spaces]
            .into_iter()
            .find_map(of_separator)
    }

    /// A table whose rows are nothing but numbers. A single row is taken as a column, unless the subject has several
    /// columns.
    fn without_titles(lines: &[Line], subject: Subject) -> Result<Self, String> {
        let first = lines.iter().position(Line::starts_as_number).unwrap_or(lines.len());
        let is_remark = |(place, line): &(usize, &Line)| *place < first || line.is_comment;
        let (remarks, body): (Vec<_>, Vec<_>) = lines.iter().enumerate().partition(is_remark);
        let remarks: Vec<_> = remarks.iter().map(|(_, line)| line.text.to_owned()).collect();
        let body: Vec<_> = body.into_iter().map(|(_, line)| line).collect();
        let commas_separate = body.iter().any(|line| line.has_separating_commas(body.len() == 1));
        let is_separator =
            |letter: char| letter.is_whitespace() || letter == ';' || (commas_separate && letter == ',');
        let row = |line: &&Line| {
            let parts = line.bare().split('"').enumerate();
            let cells = parts.flat_map(|(number, part)| match number % 2 {
                0 => part.split(is_separator).collect(),
                _ => vec![part],
            });
            let cells = cells.map(|cell| cell.trim_matches(is_padding)).filter(|cell| !cell.is_empty());
            Row { line: line.number, cells: cells.map(String::from).collect() }
        };
        let mut rows: Vec<_> = body.iter().map(row).collect();
        if subject.width() == 1
            && let [Row { line, cells }] = &rows[..]
        {
            rows = cells.iter().map(|cell| Row { line: *line, cells: vec![cell.clone()] }).collect();
        }
        let has_own_title =
            remarks.last().is_some_and(|title| subject.is_named_in(std::slice::from_ref(title)));
        let is_quoted = body.iter().all(|line| line.text.contains('"'));
        if !has_own_title && !is_quoted && may_be_two_columns(&rows) {
            return Err(format!(
                "its commas may be decimal, or may part two columns, as in `{}`. Give each column a title, such as `{}`",
                excerpt(&rows[rows.len() - 1].cells[0]),
                subject.usual_title()
            ));
        }
        Ok(Self { remarks, titles: None, rows })
    }
}

impl<'a> Line<'a> {
    fn new((number, whole): (usize, &'a str)) -> Option<Self> {
        let line = match whole.trim_start().strip_prefix('#').filter(|rest| !is_spreadsheet_error(rest)) {
            Some(comment) => Self { number, text: comment.trim_start_matches(['#', ' ']), is_comment: true },
            None => Self { number, text: without_comment(whole), is_comment: false },
        };
        (!line.text.chars().all(|letter| is_padding(letter) || letter == '"')).then_some(line)
    }

    /// The line's text, without the empty cells at its ends.
    fn bare(&self) -> &str {
        self.text.trim_matches(is_padding)
    }

    fn starts_as_number(&self) -> bool {
        let text = self.bare().trim_start_matches('"');
        let has_digit_first = text.trim_start_matches(['-', '+', '.']).starts_with(char::is_numeric);
        !self.is_comment && (has_digit_first || text.parse::<f64>().is_ok())
    }

    fn is_all_numbers(&self) -> bool {
        let cells = self.text.split(|letter| is_padding(letter) || letter == '"');
        !self.is_comment && cells.filter(|cell| !cell.is_empty()).all(is_number)
    }

    /// Whether the line's commas separate cells. They are decimal commas, unless the line has points, or nothing else
    /// parts its numbers.
    fn has_separating_commas(&self, is_only_row: bool) -> bool {
        let unquoted: String = self.bare().split('"').step_by(2).collect();
        let has_other_separator = unquoted.contains([' ', '\t', ';']);
        let has_many = is_only_row || unquoted.matches(',').count() > 1 || self.text.contains('"');
        unquoted.contains('.') || unquoted.contains(", ") || (has_many && !has_other_separator)
    }
}

impl Separator {
    fn cells(self, text: &str) -> Vec<String> {
        let Self::Byte(delimiter) = self else {
            return text.split_whitespace().map(|cell| cell.trim_matches('"').to_owned()).collect();
        };
        let cells: Vec<_> = if text.contains('"') {
            let mut builder = csv::ReaderBuilder::new();
            builder.has_headers(false).delimiter(delimiter).buffer_capacity(text.len());
            let record = builder.from_reader(text.as_bytes()).into_records().flatten().next();
            record.iter().flatten().map(String::from).collect()
        } else {
            text.split(char::from(delimiter)).map(String::from).collect()
        };
        cells.iter().map(|cell| cell.trim().trim_matches('"').to_owned()).collect()
    }

    /// Cuts a line into cells. Empty cells beyond the table's `width` are left out.
    fn row(self, line: &Line, width: usize) -> Row {
        let mut cells = self.cells(line.text);
        while cells.len() > width && cells.pop_if(|cell| cell.is_empty()).is_some() {}
        Row { line: line.number, cells }
    }

    /// Cuts a line into titles. A unit belongs to the title before it, as in `angle [deg]` or `angle, deg`.
    fn titles(self, text: &str) -> Vec<String> {
        let mut titles: Vec<String> = Vec::new();
        let mut is_in_brackets = false;
        for cell in self.cells(text) {
            let is_joining_word = self == Self::Spaces && ["in", "/"].contains(&cell.as_str());
            let continues =
                is_in_brackets || cell.starts_with(['(', '[']) || is_joining_word || is_unit(&cell);
            match titles.last_mut().filter(|title| continues && !title.is_empty()) {
                Some(title) => *title = format!("{title} {cell}"),
                None => titles.push(cell),
            }
            let title = &titles[titles.len() - 1];
            is_in_brackets = title.matches(['(', '[']).count() > title.matches([')', ']']).count();
        }
        while titles.pop_if(|title| title.is_empty()).is_some() {}
        titles
    }
}

fn is_padding(letter: char) -> bool {
    letter.is_whitespace() || letter == ',' || letter == ';'
}

/// A line without the comment that ends it. A `#` starts a comment only after a number, so `Frame #` stays a title.
fn without_comment(line: &str) -> &str {
    let ends_in_number = |before: &str| {
        before.trim_end_matches(is_padding).ends_with(|letter: char| letter.is_numeric() || letter == '°')
    };
    line.split_once('#')
        .filter(|(before, rest)| ends_in_number(before) && !is_spreadsheet_error(rest))
        .map_or(line, |(before, _)| before)
}

/// Whether the text after a `#` is what a spreadsheet writes in a cell that has no value, and so no comment.
fn is_spreadsheet_error(text: &str) -> bool {
    ["N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"].iter().any(|error| text.starts_with(error))
}

fn is_row_of_units(cells: &[String]) -> bool {
    let is_blank = |cell: &String| ["", "-"].contains(&cell.as_str());
    let has_units = cells.iter().any(|cell| is_unit(cell)) || cells.iter().all(is_blank);
    has_units && !cells.iter().any(|cell| is_number(cell))
}

/// Whether rows such as `3,15` may as well be an evenly rising count, and a second number.
fn may_be_two_columns(rows: &[Row]) -> bool {
    let halves = |row: &Row| {
        let [cell] = &row.cells[..] else { return None };
        let (whole, fraction) = cell.split_once(',')?;
        let is_padded = fraction.len() > 1 && fraction.starts_with('0');
        whole.parse::<i64>().ok().zip(fraction.parse::<u64>().ok()).filter(|_| !is_padded)
    };
    let Some(pairs) = rows.iter().map(halves).collect::<Option<Vec<_>>>() else { return false };
    let mut steps = pairs.windows(2).map(|pair| pair[1].0.saturating_sub(pair[0].0));
    let is_even = steps.next().is_some_and(|first| first != 0 && steps.all(|step| step == first));
    is_even && pairs.iter().any(|&(_, fraction)| fraction != 0)
}
