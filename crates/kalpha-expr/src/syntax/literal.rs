//! Numbers and characters, with the types that C gives them.

use super::is_word_letter;
use crate::types::Scalar::{self, *};

type Parsed = Result<(Scalar, u64), String>;

/// The bytes of the literal that `text` starts with, and of any letters stuck to it.
pub(super) fn length(text: &str) -> usize {
    if let Some(quoted) = text.strip_prefix('\'') {
        return quoted.find('\'').filter(|&length| length <= 2).map_or(1, |length| length + 2);
    }
    let exponent = if text.starts_with("0x") || text.starts_with("0X") { ['p', 'P'] } else { ['e', 'E'] };
    let belongs = |&(at, letter): &(usize, char)| {
        is_word_letter(letter) || letter == '.' || ("+-".contains(letter) && text[..at].ends_with(exponent))
    };
    text.char_indices().take_while(belongs).count()
}

pub(super) fn parse(text: &str) -> Parsed {
    if text.starts_with('\'') {
        return match *text.as_bytes() {
            [_, letter, _] if letter != b'\\' => Ok((Int, letter.into())),
            _ => Err("quotes hold one plain character. Remove them, or write its number".into()),
        };
    }
    let lower = text.to_ascii_lowercase();
    let parsed = match lower.strip_prefix("0x") {
        Some(digits) if digits.contains('p') => hexadecimal_real(digits),
        Some(digits) => integer(digits, 16),
        None if lower.contains(['.', 'e']) => match lower.strip_suffix('f') {
            Some(digits) => digits.parse::<f32>().ok().map(|value| (Float, value.to_bits().into())),
            None => lower.parse::<f64>().ok().map(|value| (Double, value.to_bits())),
        },
        // C refuses `2f`, whose meaning is plain.
        None if lower.ends_with('f') => return parse(&lower.replace('f', ".f")).map_err(|_| malformed(text)),
        None => integer(&lower, if lower.starts_with('0') { 8 } else { 10 }),
    };
    parsed.ok_or_else(|| malformed(text))
}

fn malformed(text: &str) -> String {
    match text.bytes().all(|letter| letter.is_ascii_digit()) {
        true if text.starts_with('0') => "a leading 0 makes a number octal. Leave it out".into(),
        true => "this integer does not fit 64 bits. Add a decimal point".into(),
        false => "this is not a number. Write one such as 2, 2.5f, 1e-6 or 0xFF, and * for a product".into(),
    }
}

fn integer(text: &str, radix: u32) -> Option<(Scalar, u64)> {
    let digits = text.trim_end_matches(['u', 'l']);
    let suffix = &text[digits.len()..];
    ["", "u", "l", "ul", "lu", "ll", "ull", "llu"].contains(&suffix).then_some(())?;
    let value = u64::from_str_radix(digits, radix).ok()?;
    let is_allowed = |scalar: Scalar| match scalar {
        Int => suffix.is_empty(),
        UInt => suffix == "u" || (suffix.is_empty() && radix != 10),
        Long => !suffix.contains('u'),
        _ => true,
    };
    let fits = |&scalar: &Scalar| is_allowed(scalar) && i128::from(value) <= scalar.limits()[1];
    Some(([Int, UInt, Long, ULong].into_iter().find(fits)?, value))
}

fn hexadecimal_real(text: &str) -> Option<(Scalar, u64)> {
    let (digits, power) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent: i16 = power.strip_suffix('f').unwrap_or(power).parse().ok()?;
    let value = libm::ldexp(mantissa as f64, i32::from(exponent) - 4 * fraction.len() as i32);
    Some(if power.ends_with('f') {
        (Float, (value as f32).to_bits().into())
    } else {
        (Double, value.to_bits())
    })
}
