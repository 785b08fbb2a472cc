//! The unit of a column of angles, as its title or the remarks around the table state it.
//!
//! Remarks also tell of other things that are measured in units of angle, such as a stage's wobble. So a remark counts
//! only where it plainly states the column's unit, and never where its unit belongs to a number.

use super::layout::Layout;
use super::subject::{Subject, is_other_quantity, usual_angle_unit, words};
use crate::text::excerpt;

/// The words that a plain statement of the unit may have, beside names of the angles, units and numbers.
const PLAIN_WORDS: [&str; 24] = [
    "in",
    "unit",
    "units",
    "is",
    "are",
    "the",
    "all",
    "of",
    "for",
    "each",
    "given",
    "measured",
    "value",
    "values",
    "list",
    "column",
    "view",
    "views",
    "projection",
    "projections",
    "sample",
    "stage",
    "scan",
    "position",
];

/// The unit of the column with the `title`, or of the only column of a table that has no titles. Where there is doubt,
/// several units are joined by `or`. That is no unit, so the user is asked.
pub(super) fn stated(layout: &Layout, title: Option<&str>) -> Result<Option<String>, String> {
    if let Some(title) = title {
        refuse_factor(title)?;
    }
    let last_remark = layout.remarks.last().filter(|_| title.is_none());
    let own_unit = match title {
        Some(title) => unit_in_title(title),
        None => last_remark.filter(|remark| is_title(remark)).and_then(|remark| unit_in_title(remark)),
    };
    let clauses: Vec<_> = layout.remarks.iter().flat_map(|remark| clauses(remark)).collect();
    let own_clauses = clauses.iter().filter(|clause| !names_other_column(clause, layout, title));
    let (plain, others): (Vec<_>, Vec<_>) = own_clauses.partition(|clause| foreign_words(clause).is_empty());
    if title.is_none() || own_unit.is_none() {
        plain.iter().try_for_each(|clause| refuse_factor(clause))?;
    }
    let plain_units = plain.iter().flat_map(|clause| units_without_number(clause));
    Ok(own_unit.or_else(|| joined(plain_units.collect())).or_else(|| doubtful_unit(&others)))
}

/// What `clauses` that are not plain leave open. One such as `angles of the goniometer in mrad` may be about the column.
fn doubtful_unit(clauses: &[&String]) -> Option<String> {
    let may_be_about_column = |clause: &str| {
        let words = words(clause);
        words.iter().any(|word| Subject::Angles.is_name(word))
            && !words.iter().any(|word| is_other_quantity(word))
    };
    let about_column = clauses.iter().filter(|clause| may_be_about_column(clause));
    let units: Vec<_> = about_column.flat_map(|clause| units_without_number(clause)).collect();
    units.iter().any(|&unit| unit != "deg").then(|| joined([&units[..], &["deg"]].concat()))?
}

/// The parts of a remark between commas and semicolons. A unit stays with what it follows, as in `angle, deg`.
fn clauses(remark: &str) -> Vec<String> {
    let mut clauses: Vec<String> = Vec::new();
    for part in remark.split(';').flat_map(|part| part.split(", ")) {
        let is_bare_unit = words(part).iter().all(|word| word == "in" || usual_angle_unit(word).is_some());
        match clauses.last_mut().filter(|_| is_bare_unit) {
            Some(clause) => clause.extend([" ", part]),
            None => clauses.push(part.to_owned()),
        }
    }
    clauses
}

fn starts_with_digit(word: &str) -> bool {
    word.starts_with(char::is_numeric)
}

/// The words of a text that have no place in a plain statement of the angles' unit.
fn foreign_words(text: &str) -> Vec<String> {
    let is_plain = |word: &str| {
        Subject::Angles.is_name(word)
            || usual_angle_unit(word).is_some()
            || starts_with_digit(word.trim_start_matches('x'))
            || word == "x"
            || PLAIN_WORDS.contains(&word)
    };
    words(text).into_iter().filter(|word| !is_plain(word)).collect()
}

/// Whether the remark above a single column is that column's title, such as `theta [steps]` or `samrot_mrad`.
fn is_title(remark: &str) -> bool {
    let foreign = foreign_words(remark);
    let words = words(remark);
    let is_short = foreign.is_empty() || words.len() <= 2 + usize::from(remark.contains(['(', '[', '_']));
    is_short
        && !words.iter().any(|word| starts_with_digit(word) || word == "from")
        && !foreign.iter().any(|word| is_other_quantity(word))
        && (words.iter().any(|word| Subject::Angles.is_name(word))
            || !units_without_number(remark).is_empty())
}

/// Whether a clause names the angle of a column other than the one with the `title`.
fn names_other_column(clause: &str, layout: &Layout, title: Option<&str>) -> bool {
    let own_words = words(title.unwrap_or_default());
    let is_in_a_title =
        |word: &String| layout.titles.iter().flatten().any(|title| words(title).contains(word));
    words(clause)
        .iter()
        .any(|word| Subject::Angles.is_name(word) && !own_words.contains(word) && is_in_a_title(word))
}

/// The units of angle in a clause, without those of quantities such as `10 mrad` or `tilt (mrad): 10`.
fn units_without_number(clause: &str) -> Vec<&'static str> {
    let words = words(clause);
    let is_number = |at: usize| words.get(at).is_some_and(|word| starts_with_digit(word));
    // A number that further words follow counts something else, as in `angles in rad (900 views)`.
    let has_value_after = |at: usize| is_number(at + 1) && (at + 1..words.len()).all(is_number);
    let is_of_quantity = |at: usize| at.checked_sub(1).is_some_and(is_number) || has_value_after(at);
    (0..words.len()).filter_map(|at| usual_angle_unit(&words[at]).filter(|_| !is_of_quantity(at))).collect()
}

fn joined(mut units: Vec<&str>) -> Option<String> {
    units.sort_unstable();
    units.dedup();
    (!units.is_empty()).then(|| units.join(" or "))
}

/// A unit of angle in a title, or else the one word that it has in brackets, as in `theta (steps)`.
fn unit_in_title(title: &str) -> Option<String> {
    let bracketed = || {
        let (_, rest) = title.split_once(['(', '['])?;
        let (word, _) = rest.split_once([')', ']'])?;
        (!word.is_empty() && word.chars().all(char::is_alphabetic)).then(|| excerpt(word))
    };
    joined(words(title).iter().filter_map(|word| usual_angle_unit(word)).collect()).or_else(bracketed)
}

/// Refuses a text such as `angle (0.1 deg)` or `angle x100`. Its number may be a step, a multiplier or a divisor.
fn refuse_factor(text: &str) -> Result<(), String> {
    let lower = text.to_lowercase();
    let is_in_number = |letter: char| letter.is_numeric() || ".,e-^⁻".contains(letter);
    let mut starts = lower.match_indices(|letter: char| letter.is_ascii_digit()).map(|(at, _)| at);
    let has_factor = starts.any(|at| {
        let (before, rest) = lower.split_at(at);
        let after = rest.trim_start_matches(is_in_number);
        !before.ends_with(char::is_numeric) && is_factor(before, &rest[..rest.len() - after.len()], after)
    });
    if has_factor {
        return Err(format!(
            "`{}` gives the angles with a factor, which can be read in several ways. Save them in plain degrees or \
             radians, under a title such as `angle (deg)`",
            excerpt(text)
        ));
    }
    Ok(())
}

/// Whether a `number` scales the unit, to judge by the text `before` and `after` it.
fn is_factor(before: &str, number: &str, after: &str) -> bool {
    let is_unit = |word: &String| usual_angle_unit(word).is_some();
    let lead = before.trim_end_matches([' ', ':', '=']);
    let lead_words = words(lead);
    let last_word = lead_words.last().map_or("", String::as_str);
    let precedes_unit = words(after).first().is_some_and(is_unit);
    if lead.ends_with(['*', '×']) || (last_word == "x" && lead.ends_with('x')) {
        return true;
    } else if lead.ends_with('/') {
        return precedes_unit || lead_words.last().is_some_and(is_unit);
    }
    // Any other number is an amount, as in `rotation (180 deg)`.
    let is_scale = |value: f64| (value > 0.0 && value < 1.0) || [1e1, 1e2, 1e3].contains(&value);
    let is_power = number.starts_with("10") && number.contains(['^', '⁻']);
    let is_in_place_of_unit = lead.ends_with(['(', '['])
        || ["in", "unit", "units"].contains(&last_word)
        || lead.ends_with("units of");
    let value = number.replace(',', ".").parse::<f64>().ok();
    let is_in_name = lead.ends_with('_') && value.is_some_and(|value| value < 1.0);
    precedes_unit && (is_in_place_of_unit || is_in_name) && (is_power || value.is_some_and(is_scale))
}
