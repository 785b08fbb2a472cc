//! The numbers in the cells of a table, with a decimal point or a decimal comma.

use super::Subject;
use crate::text::excerpt;

/// Whether a cell is a finite number in any spelling.
pub(super) fn is_number(cell: &str) -> bool {
    parse(cell).is_some()
}

/// Reads cells, each of which comes with the number of its line.
pub(super) fn parse_all(cells: &[(usize, &str)], subject: Subject) -> Result<Vec<f64>, String> {
    if let Some((line, cell)) = mark_that_may_group_thousands(cells) {
        return Err(format!(
            "line {line} has `{cell}`, whose mark may be decimal or may group thousands. Save the numbers without grouping"
        ));
    }
    let number = |&(line, cell): &(usize, &str)| {
        parse(cell)
            .ok_or_else(|| format!("line {line} has `{}`, which is not {}", excerpt(cell), subject.one()))
    };
    cells.iter().map(number).collect()
}

/// Reads a finite number. If it has both a point and a comma, the later is the decimal mark and the other groups
/// thousands.
fn parse(cell: &str) -> Option<f64> {
    // Spreadsheets group thousands with spaces that do not break.
    let cell = &cell.trim_end_matches('°').trim().replace(['\u{a0}', '\u{202f}'], "");
    let plain = match (cell.rfind('.'), cell.rfind(',')) {
        (Some(point), Some(comma)) if point > comma && is_grouped(&cell[..point], ',') => {
            cell.replace(',', "")
        }
        (Some(_), Some(comma)) if is_grouped(&cell[..comma], '.') => cell.replace('.', "").replace(',', "."),
        _ => cell.replace(',', "."),
    };
    plain.parse().ok().filter(|value: &f64| value.is_finite())
}

/// Whether a whole number is written in groups of three digits, as `12,345` is.
fn is_grouped(number: &str, mark: char) -> bool {
    let mut groups = number.trim_start_matches(['-', '+']).split(mark);
    let leads = groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
    leads
        && number.contains(mark)
        && groups.all(|group| group.len() == 3 && group.bytes().all(|digit| digit.is_ascii_digit()))
}

/// The first cell whose point or comma may group thousands, with its line. Among numbers such as `998`, the cell
/// `1,002` is more likely a thousand and two than one and a bit.
fn mark_that_may_group_thousands<'a>(cells: &[(usize, &'a str)]) -> Option<(usize, &'a str)> {
    let (marked, plain): (Vec<_>, Vec<_>) = cells.iter().partition(|(_, cell)| cell.contains(['.', ',']));
    let all_may_be_grouped = marked.iter().all(|&&(_, cell)| is_grouped(cell, ',') || is_grouped(cell, '.'));
    let has_hundreds = plain.iter().any(|&&(_, cell)| parse(cell).is_some_and(|value| value.abs() >= 100.0));
    marked.first().filter(|_| all_may_be_grouped && has_hundreds).map(|&&cell| cell)
}
