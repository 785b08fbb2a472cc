//! The kinds of value that options take, each with its parser for a flag's word and for a keyword's JSON.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Given;
use super::quantities::{self, DEGREES};
use super::syntax::{Kind, Parsed, from_json};
use super::values::{AngleRange, GivenAngles, OrFile};
use crate::scan::Span;
use crate::{AngleUnit, Check, Mask, Orient, RayWeights, Remedy};

/// A bare energy that is greater is likely to be in eV.
const MOST_KEV: f64 = 1000.0;

fn trimmed<T: FromStr>(text: &str) -> Option<T> {
    text.trim().parse().ok()
}

/// The parts of `A:B` or `A:B:C`, of which any may be left out.
fn parts<T: FromStr>(text: &str) -> Option<Vec<Option<T>>> {
    text.split(':')
        .map(|part| if part.trim().is_empty() { Some(None) } else { trimmed(part).map(Some) })
        .collect()
}

fn pair<T: FromStr>(text: &str) -> Option<[Option<T>; 2]> {
    parts(text)?.try_into().ok()
}

pub(super) fn switch() -> Kind<bool> {
    Kind::new("", "bool", |given| given.plain(|_| Some(true), "")).with(|syntax| syntax.value_name = None)
}

pub(super) fn count<T: FromStr + DeserializeOwned>(value_name: &'static str) -> Kind<T> {
    Kind::new(value_name, "int | None", |given| {
        given.plain(trimmed, "give a whole number that is not negative")
    })
}

pub(super) fn number(value_name: &'static str) -> Kind<f64> {
    Kind::new(value_name, "float | None", |given| {
        given.plain(trimmed, "give a number, with a point for any decimals")
    })
    .signed()
}

pub(super) fn name() -> Kind<String> {
    Kind::new("NAME", "str | None", |given| given.plain(|text| Some(text.into()), "give text in UTF-8"))
}

/// The code of a one-liner.
pub(super) fn line() -> Kind<String> {
    name().signed().with(|syntax| syntax.value_name = Some("LINE"))
}

pub(super) fn path(value_name: &'static str) -> Kind<PathBuf> {
    Kind::new(value_name, "Path | None", |given| given.path()).of_files()
}

/// The file of some frames. Python hands over frames in an array by itself.
pub(super) fn frames() -> Kind<PathBuf> {
    path("ARRAY").with(|syntax| syntax.python_type = "Array")
}

/// Flats or darks: the file of their frames, or one level for all pixels. A file whose name is a number stays a file.
pub(super) fn frames_or_level() -> Kind<OrFile<f64>> {
    fn level_in(text: &str) -> Option<f64> {
        trimmed(text).filter(|level: &f64| level.is_finite() && !Path::new(text).exists())
    }
    let parse = |given: Given| match given {
        Given::Keyword(Value::Number(level)) => Ok(OrFile::Value(level.as_f64().unwrap_or_default())),
        Given::Word(_) if let Some(level) = given.text().and_then(level_in) => Ok(OrFile::Value(level)),
        _ => given.path().map(OrFile::File),
    };
    Kind::new("ARRAY|LEVEL", "Array", parse)
        .signed()
        .with(|syntax| syntax.is_file = |text| level_in(text).is_none())
}

/// One of `all`, by its name.
pub(super) fn choice<T: FromStr<Err = crate::Error> + Copy>(
    value_name: &'static str,
    all: &[T],
    name: fn(T) -> &'static str,
) -> Kind<T> {
    let parse = |given: Given| {
        given
            .plain(|text| Some(text.to_owned()), "give text in UTF-8")?
            .parse()
            .map_err(|error: crate::Error| error.to_string())
    };
    Kind::new(value_name, "str | None", parse)
        .with(|syntax| syntax.choices = all.iter().copied().map(name).collect())
}

/// Some names, which a flag or a keyword joins with commas, or a keyword lists.
fn names(given: Given) -> Parsed<Vec<String>> {
    match given.text() {
        Some(text) => Ok(text.split(',').map(|name| name.trim().to_owned()).collect()),
        None => given.plain(|_| None, "give text in UTF-8"),
    }
}

fn choices<T: FromStr<Err = crate::Error>>(names: &[String]) -> Parsed<Vec<T>> {
    names.iter().map(|name| name.parse().map_err(|error: crate::Error| error.to_string())).collect()
}

/// A list of choices, of which Python's messages show any of the `words` as a value.
fn list<T>(
    value_name: &'static str,
    words: Vec<&'static str>,
    parse: fn(Given) -> Parsed<Vec<T>>,
) -> Kind<Vec<T>> {
    Kind::new(value_name, "str | Sequence[str] | None", parse)
        .or_words(words.leak())
        .with(|syntax| syntax.separator = ",")
}

pub(super) fn orientation() -> Kind<Vec<Orient>> {
    list("CHANGE,...", Orient::ALL.iter().map(|change| change.name()).collect(), |given| {
        choices(&names(given)?)
    })
}

pub(super) fn checks() -> Kind<Vec<Check>> {
    list("CHECK,...|all", Check::ALL.iter().map(|check| check.name()).chain(["all"]).collect(), |given| {
        some_or_all(given, Check::ALL)
    })
}

pub(super) fn remedies() -> Kind<Vec<Remedy>> {
    list("REMEDY,...|all", Remedy::ALL.iter().map(|remedy| remedy.name()).chain(["all"]).collect(), |given| {
        some_or_all(given, Remedy::ALL)
    })
}

/// The choices that a list names, or `every` one if it has the word "all".
fn some_or_all<T: FromStr<Err = crate::Error> + Clone>(given: Given, every: &[T]) -> Parsed<Vec<T>> {
    let (all, named): (Vec<_>, Vec<_>) =
        names(given)?.into_iter().partition(|name| name.eq_ignore_ascii_case("all"));
    let chosen = choices(&named).map_err(|remedy| remedy + ", or all")?;
    Ok(if all.is_empty() { chosen } else { every.to_vec() })
}

pub(super) fn angle_unit() -> Kind<AngleUnit> {
    let parse =
        |given: Given| AngleUnit::named(given.text().unwrap_or_default()).map_err(|error| error.to_string());
    Kind::new("UNIT", "AngleUnit | None", parse).with(|syntax| syntax.choices = vec!["deg", "rad"])
}

/// A length, which is stored in metres.
pub(super) fn length() -> Kind<f64> {
    Kind::new("LENGTH", "Quantity | None", |given| given.quantity(quantities::length)).signed()
}

pub(super) fn signed_length() -> Kind<f64> {
    Kind::new("LENGTH", "Quantity | None", |given| given.quantity(quantities::signed_length)).signed()
}

/// A unit of length, which is stored as its metres.
pub(super) fn unit_of_length() -> Kind<f64> {
    Kind::new("UNIT", "str | None", |given| quantities::unit_of_length(given.text().unwrap_or_default()))
}

/// Parses an energy, and gives it in keV.
pub fn parse_energy(given: Given) -> Result<f64, String> {
    match (given.quantity(quantities::energy)?, given.text()) {
        (energy, None) if energy > MOST_KEV => {
            Err(format!("a number is in keV, and {energy} is beyond X-rays. For eV, give '{energy}eV'"))
        }
        (energy, _) => Ok(energy),
    }
}

pub(super) fn energy() -> Kind<f64> {
    Kind::new("ENERGY", "Quantity | None", parse_energy).signed()
}

fn parse_angle(given: Given) -> Parsed<f64> {
    match given {
        Given::Word(_) => given.quantity(quantities::quantity(DEGREES)).map(f64::to_radians),
        Given::Keyword(_) => given.quantity(quantities::angle),
    }
}

/// An angle, which is stored in radians.
pub(super) fn angle() -> Kind<f64> {
    Kind::new("DEGREES", "Quantity | None", parse_angle).signed()
}

/// Takes `auto` as nothing, and anything else by `parse`.
fn unless_auto<T>(given: Given, parse: impl FnOnce(Given) -> Parsed<T>) -> Parsed<Option<T>> {
    if given.is("auto") { Ok(None) } else { parse(given).map(Some).map_err(|remedy| remedy + ", or auto") }
}

pub(super) fn angle_or_auto() -> Kind<Option<f64>> {
    Kind::new("DEGREES|auto", "Quantity | None", |given| unless_auto(given, parse_angle))
        .signed()
        .or_words(&["auto"])
}

pub(super) fn column_or_auto() -> Kind<Option<f64>> {
    const REMEDY: &str = "give the detector column of the rotation axis as a number, such as 1023.5";
    let parse = |given: Given| unless_auto(given, |given| given.plain(trimmed, REMEDY));
    Kind::new("COLUMN|auto", r#"float | Literal["auto"] | None"#, parse).signed().or_words(&["auto"])
}

/// A Python slice crosses as `[start, stop, step]`, of which any may be null.
type Slice = [Option<isize>; 3];

/// Some rows or columns.
pub(super) fn span() -> Kind<Span> {
    const REMEDY: &str = "give START:STOP, which leaves out STOP. Number 5 alone is 5:6";
    Kind::new("START:STOP", "slice | None", |given| span_of(given.plain(slice_of_word, REMEDY)?)).signed()
}

fn slice_of_word(text: &str) -> Option<Slice> {
    pair(text).map(|[start, stop]| [start, stop, None])
}

fn span_of(slice: Slice) -> Parsed<Span> {
    match slice {
        [start, stop, None | Some(1)] => Ok(Span { start, stop }),
        _ => Err("give a slice with no step".into()),
    }
}

/// Some rows and some columns of a slice.
pub(super) fn slice_box() -> Kind<[Span; 2]> {
    fn parse(given: Given) -> Parsed<[Span; 2]> {
        let slices = match given {
            Given::Keyword(value) if value.is_array() => from_json(value).ok(),
            _ => given
                .text()
                .and_then(|text| text.split_once(','))
                .and_then(|(rows, columns)| Some([slice_of_word(rows)?, slice_of_word(columns)?])),
        };
        let [rows, columns] = slices.ok_or(
            "give the rows and the columns as two ranges, each without its STOP, such as 100:300,512:513",
        )?;
        Ok([span_of(rows)?, span_of(columns)?])
    }
    Kind::new("Y0:Y1,X0:X1", "tuple[slice, slice] | str | None", parse)
        .signed()
        .with(|syntax| syntax.separator = ",")
}

pub(super) fn views() -> Kind<Slice> {
    Kind::new("START:STOP[:STEP]", "slice | None", parse_slice).signed()
}

/// The start, the stop and the step of a slice as Python has them.
pub(super) fn parse_slice(given: Given) -> Parsed<Slice> {
    fn of_word(text: &str) -> Option<Slice> {
        match parts(text)?[..] {
            [start, stop] => Some([start, stop, None]),
            [start, stop, step @ (None | Some(1..))] => Some([start, stop, step]),
            _ => None,
        }
    }
    given
        .plain(of_word, "give START:STOP or START:STOP:STEP, which leaves out STOP. A STEP must be 1 or more")
}

/// Runs of views. Python gives the number of each view.
pub(super) fn runs_of_views() -> Kind<Vec<Range<usize>>> {
    fn run(text: &str) -> Option<Range<usize>> {
        match parts::<usize>(text)?[..] {
            [Some(view)] => Some(view..view.checked_add(1)?),
            [start, Some(stop)] => Some(start.unwrap_or(0)..stop),
            _ => None,
        }
    }
    let parse = |given: Given| {
        match given {
        Given::Word(_) => given
            .text()
            .and_then(|text| text.split(',').map(run).collect())
            .ok_or("give views and runs of views with commas between them, such as 100:120,305. A run leaves out its STOP".into()),
        Given::Keyword(value) => Ok(from_json::<Vec<usize>>(value)?.into_iter().map(|view| view..view.saturating_add(1)).collect()),
    }
    };
    Kind::new("VIEWS", "Sequence[int] | None", parse)
}

/// The columns that see only air.
pub(super) enum AirColumns {
    AtEachEdge(usize),
    Within(Range<usize>),
}

pub(super) fn air() -> Kind<AirColumns> {
    fn parse(given: Given) -> Parsed<AirColumns> {
        let numbers = match given {
            Given::Word(_) => given.text().and_then(parts),
            Given::Keyword(value) if value.is_array() => from_json(value).ok(),
            Given::Keyword(value) => Some(vec![from_json(value)?]),
        };
        match numbers.unwrap_or_default()[..] {
            [Some(count)] => Ok(AirColumns::AtEachEdge(count)),
            [start, Some(stop)] | [start, Some(stop), None] => {
                Ok(AirColumns::Within(start.unwrap_or(0)..stop))
            }
            _ => Err(
                "give the number of columns at each edge, such as 30, or a range of columns, such as 0:30"
                    .into(),
            ),
        }
    }
    Kind::new("N|A:B", "int | slice | None", parse)
}

fn array_or_file_unless_auto<T: DeserializeOwned>(given: Given) -> Parsed<Option<OrFile<T>>> {
    if given.is("auto") { Ok(None) } else { given.array_or_file(from_json).map(Some) }
}

/// The readings of a monitor, or nothing for the scan's own.
pub(super) fn monitor() -> Kind<Option<OrFile<Vec<f64>>>> {
    Kind::new("auto|ARRAY", "Array", array_or_file_unless_auto).of_files().or_words(&["auto"])
}

/// Whether a word is meant as a range of angles, be it a valid one or not.
fn is_like_range(text: &str) -> bool {
    (text.contains(':') && !text.contains("::") || text.parse::<f64>().is_ok()) && !Path::new(text).exists()
}

fn parse_angle_range(text: &str) -> Parsed<GivenAngles> {
    let range = text.strip_suffix(":inclusive");
    let inclusive = range.is_some();
    let numbers =
        parts::<f64>(range.unwrap_or(text)).and_then(|parts| parts.into_iter().collect::<Option<Vec<_>>>());
    match numbers.filter(|numbers| numbers.iter().all(|number| number.is_finite())).as_deref() {
        Some(&[start, stop]) => Ok(GivenAngles::Range(AngleRange { start, stop, inclusive })),
        Some(&[start, stop, step]) => AngleRange { start, stop, inclusive }.in_steps(step),
        _ => {
            Err("give START:STOP or START:STOP:STEP in degrees, with :inclusive if the last view is at STOP"
                .into())
        }
    }
}

pub(super) fn angles() -> Kind<GivenAngles> {
    let parse = |given: Given| match (given, given.text()) {
        (Given::Word(_), Some(text)) if is_like_range(text) => parse_angle_range(text),
        (Given::Keyword(value), _) if value.is_array() => from_json(value).map(GivenAngles::Array),
        _ => given.path().map(GivenAngles::File),
    };
    Kind::new("ANGLES", "Array", parse).signed().with(|syntax| syntax.is_file = |text| !is_like_range(text))
}

pub(super) fn vectors() -> Kind<OrFile<Vec<[f64; 12]>>> {
    Kind::new("FILE", "Array", |given| given.array_or_file(from_json)).of_files()
}

/// The shifts of the views, or nothing if they are to be found.
pub(super) fn shifts() -> Kind<Option<OrFile<Vec<[f64; 2]>>>> {
    Kind::new("FILE|auto", "Array", array_or_file_unless_auto).of_files().or_words(&["auto"])
}

/// A mask from Python crosses as its shape, and a digit for each value.
pub(super) fn mask(value_name: &'static str) -> Kind<OrFile<Mask>> {
    fn of_digits(value: &Value) -> Parsed<Mask> {
        let (shape, digits) = from_json::<(Vec<usize>, String)>(value)?;
        Ok(Mask::of_any_shape(shape, &digits.bytes().map(|digit| digit == b'1').collect::<Vec<_>>()))
    }
    let parse = |given: Given| match given.is("disc") || given.is("disk") {
        true => Ok(OrFile::Value(Mask::disc())),
        false => given.array_or_file(of_digits),
    };
    Kind::new(value_name, "Array", parse).of_files().or_words(&["disc", "disk"])
}

/// Weights from Python cross as their shape, and their little-endian floats in Base64.
pub(super) fn ray_weights() -> Kind<OrFile<RayWeights>> {
    fn of_base64(value: &Value) -> Parsed<RayWeights> {
        let (shape, text) = from_json::<(Vec<usize>, String)>(value)?;
        let bytes = BASE64_STANDARD.decode(text).map_err(|cause| cause.to_string())?;
        let weights: Vec<_> = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        Ok(RayWeights::new(&shape, &weights))
    }
    let parse = |given: Given| match given.is("equal") {
        true => Ok(OrFile::Value(RayWeights::equal())),
        false => given.array_or_file(of_base64),
    };
    Kind::new("equal|FILE", "Array", parse).of_files().or_words(&["equal"])
}

/// Gives the least and the greatest value. One that is left out is infinite.
pub(super) fn bounds() -> Kind<[f64; 2]> {
    fn parse(given: Given) -> Parsed<[f64; 2]> {
        let has_finite_end = |ends: &[Option<f64>; 2]| ends.iter().flatten().any(|end| end.is_finite());
        let [low, high] = given.plain(
            |text| pair(text).filter(has_finite_end),
            "give LOW:HIGH, or 0: for all that is positive",
        )?;
        Ok([low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY)])
    }
    Kind::new("LOW:HIGH", "tuple[float | None, float | None] | None", parse).signed()
}

/// Two numbers, such as `0.1:99.9`.
pub(super) fn parse_ends(given: Given, remedy: &str) -> Parsed<[f64; 2]> {
    given.plain(|text| pair(text).and_then(|[low, high]| Some([low?, high?])), remedy)
}

pub(super) fn value_range() -> Kind<[f64; 2]> {
    const REMEDY: &str =
        "give LOW:HIGH, the values of the least and the greatest integer, as in -0.001:0.005";
    Kind::new("LOW:HIGH", "tuple[float, float] | None", |given| parse_ends(given, REMEDY)).signed()
}

pub(super) fn unsharp_mask() -> Kind<[f64; 2]> {
    const REMEDY: &str = "give the strength and the standard deviation in pixels, as in 1,1.5";
    let parse = |given: Given| {
        given.plain(
            |text| {
                pair(&text.replace(',', ":")).and_then(|[strength, deviation]| Some([strength?, deviation?]))
            },
            REMEDY,
        )
    };
    Kind::new("C,SIGMA", "tuple[float, float] | None", parse).with(|syntax| syntax.separator = ",")
}

pub(super) fn coefficients_or_auto() -> Kind<Option<Vec<f64>>> {
    const REMEDY: &str = "give the coefficients of p, p² and so on, as in 1,0.05";
    let parse = |given: Given| {
        unless_auto(given, |given| given.plain(|text| text.split(',').map(trimmed).collect(), REMEDY))
    };
    Kind::new("A1,A2,...|auto", r#"Sequence[float] | Literal["auto"] | None"#, parse)
        .signed()
        .or_words(&["auto"])
        .with(|syntax| syntax.separator = ",")
}

/// A flag has one `NAME=VALUE`, with the number as C or Python would write it. A keyword has any number of them.
pub(super) fn defines() -> Kind<BTreeMap<String, f64>> {
    fn parse(given: Given) -> Parsed<BTreeMap<String, f64>> {
        if let Given::Keyword(value) = given {
            return from_json(value);
        }
        let (name, value) =
            given.text().and_then(|text| text.split_once('=')).ok_or("give NAME=VALUE, such as gain=2.5")?;
        let value = value.trim().to_ascii_lowercase().replace('−', "-");
        let number = match value.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok().map(|number| number as f64),
            None => value.parse().ok().or_else(|| value.strip_suffix('f')?.parse().ok()),
        };
        let number = number.ok_or("the value must be one number, such as 3, 2.5, 1e-6 or 0xFF")?;
        Ok([(name.trim().to_owned(), number)].into())
    }
    Kind::new("NAME=VALUE", "Mapping[str, float] | None", parse).with(|syntax| syntax.repeats = true)
}
