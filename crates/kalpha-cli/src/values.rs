//! The values of flags.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::units::{METRES, with_unit};

type Parsed<T> = Result<T, String>;

/// A parser that lists the library's names for a choice in the help and in its errors.
macro_rules! one_of {
    ($choice:ty) => {{
        use clap::builder::{PossibleValuesParser, TypedValueParser};
        PossibleValuesParser::new(<$choice>::ALL.iter().map(|choice| choice.name()))
            .try_map(|name| name.parse::<$choice>())
    }};
}
pub(crate) use one_of;

pub fn parse_center(text: &str) -> Parsed<f64> {
    text.parse()
        .map_err(|_| "give the detector column of the rotation axis as a number, such as 1023.5".into())
}

/// `NAME=VALUE`, with a number as C or Python would write it.
pub fn parse_define(text: &str) -> Parsed<(String, f64)> {
    let (name, value) = text.split_once('=').ok_or("give NAME=VALUE, such as gain=2.5")?;
    let value = value.trim().to_ascii_lowercase().replace('−', "-");
    let number = match value.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|number| number as f64),
        None => value.parse().ok().or_else(|| value.strip_suffix('f')?.parse().ok()),
    };
    Ok((name.trim().to_owned(), number.ok_or("the value must be one number, such as 3, 2.5, 1e-6 or 0xFF")?))
}

/// In bytes, from a size with its unit, such as `8GiB` or `1.5 GB`.
pub fn parse_bytes(text: &str) -> Parsed<u64> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) =
        lower.split_at(lower.find(|letter: char| letter.is_ascii_alphabetic()).unwrap_or(lower.len()));
    let power = |prefix: &str| {
        ["k", "m", "g", "t"].iter().position(|&known| known == prefix).map(|place| place as i32 + 1)
    };
    let scale = match unit {
        "b" => Some(1.0),
        // A bare letter is binary, as in Slurm.
        _ if unit.len() == 1 || unit.ends_with("ib") => {
            power(unit.trim_end_matches("ib")).map(|n| 1024f64.powi(n))
        }
        _ => unit.strip_suffix('b').and_then(power).map(|n| 1000f64.powi(n)),
    };
    let number = number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0);
    number
        .zip(scale)
        .map(|(number, scale)| (number * scale) as u64)
        .ok_or("give a size with its unit, such as 8GiB or 500MB".into())
}

/// A length with its unit, such as `50mm` or `0.65 um`, in metres.
pub fn parse_length(text: &str) -> Parsed<f64> {
    let length = with_unit(text, METRES).filter(|length| length.is_normal() && *length > 0.0);
    length.ok_or("give a length above 0 with its unit: nm, um, mm, cm or m, as in 0.2mm".into())
}

/// `LOW:HIGH`, of which one may be left out.
pub fn parse_bounds(text: &str) -> Parsed<[f64; 2]> {
    let end =
        |text: &str, open: f64| if text.trim().is_empty() { Some(open) } else { text.trim().parse().ok() };
    let ends = text
        .split_once(':')
        .and_then(|(low, high)| Some([end(low, f64::NEG_INFINITY)?, end(high, f64::INFINITY)?]));
    ends.filter(|ends| ends.iter().any(|end| end.is_finite()))
        .ok_or("give LOW:HIGH, or 0: for all that is positive".into())
}

/// A range as in Python: either end may be left out, or be counted back from the end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span(Option<i64>, Option<i64>);

impl Span {
    pub fn parse(text: &str) -> Parsed<Self> {
        let end =
            |text: &str| if text.trim().is_empty() { Some(None) } else { text.trim().parse().ok().map(Some) };
        let span = text.split_once(':').and_then(|(start, stop)| Some(Self(end(start)?, end(stop)?)));
        span.ok_or("give START:STOP, which leaves out STOP. Row 5 alone is 5:6".into())
    }

    /// Nothing, if an end lies before the start of `length` items.
    pub fn within(self, length: usize) -> Option<Range<usize>> {
        let place = |at: i64| if at < 0 { length.checked_add_signed(at as isize) } else { Some(at as usize) };
        Some(self.0.map_or(Some(0), place)?..self.1.map_or(Some(length), place)?)
    }
}

/// Evenly spaced angles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sweep {
    pub start: f64,
    pub stop: f64,
    pub inclusive: bool,
}

impl Sweep {
    pub fn parse(text: &str) -> Parsed<Self> {
        let range = text.strip_suffix(":inclusive");
        let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
        let ends =
            range.unwrap_or(text).split_once(':').and_then(|(start, stop)| number(start).zip(number(stop)));
        let sweep = ends.map(|(start, stop)| Self { start, stop, inclusive: range.is_some() });
        sweep.ok_or("give START:STOP in degrees, or START:STOP:inclusive if the last view is at STOP".into())
    }
}

/// The value of `--angles`.
#[derive(Clone, Debug)]
pub enum Angles {
    Sweep(Sweep),
    File(PathBuf),
}

impl Angles {
    pub fn parse(word: OsString) -> Parsed<Self> {
        let is_like_sweep = |text: &&str| {
            (text.contains(':') && !text.contains("::") || text.parse::<f64>().is_ok())
                && !Path::new(text).exists()
        };
        match word.to_str().filter(is_like_sweep) {
            Some(text) => Sweep::parse(text).map(Self::Sweep),
            None => Ok(Self::File(word.into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_need_their_unit() {
        for (text, bytes) in [("8GiB", 8 << 30), ("1.5 gb", 1_500_000_000), ("64M", 64 << 20), ("12B", 12)] {
            assert_eq!(parse_bytes(text), Ok(bytes));
        }
        for text in ["8", "", "GiB", "-1GiB", "8ib", "8 bits", "nanGB", "8µB"] {
            assert!(parse_bytes(text).is_err(), "{text}");
        }
    }

    #[test]
    fn lengths_need_their_unit() {
        for (text, metres) in [("50mm", 0.05), (" 0.5 µm", 5e-7), ("2m", 2.0), ("1e3nm", 1e-6)] {
            assert_eq!(parse_length(text), Ok(metres));
        }
        assert!(
            ["50", "mm", "-1mm", "0mm", "infm", "0,2mm", "3km"]
                .iter()
                .all(|text| parse_length(text).is_err())
        );
    }

    #[test]
    fn spans_are_as_in_python() {
        let of_ten = |text| Span::parse(text).ok().and_then(|span| span.within(10));
        assert_eq!(
            [of_ten("2:5"), of_ten(":"), of_ten("-3:"), of_ten(":-1")],
            [2..5, 0..10, 7..10, 0..9].map(Some)
        );
        assert_eq!([of_ten("5"), of_ten("1:2:3"), of_ten("-11:")], [None, None, None]);
    }

    #[test]
    fn sweeps_may_include_their_end() {
        assert_eq!(
            Sweep::parse("-88.2:91.8:inclusive"),
            Ok(Sweep { start: -88.2, stop: 91.8, inclusive: true })
        );
        assert_eq!(Sweep::parse("180:0"), Ok(Sweep { start: 180.0, stop: 0.0, inclusive: false }));
        assert!(["180", "0:inf", "0:180:1"].iter().all(|text| Sweep::parse(text).is_err()));
    }
}
