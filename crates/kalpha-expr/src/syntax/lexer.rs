//! From text to tokens.

use super::literal;
use crate::diagnostic::{Result, Span, problem};
use crate::types::Scalar;

/// The longest first.
const SYMBOLS: &str = "<<= >>= << >> <= >= == != && || ++ -- += -= *= /= %= &= |= ^= \
    + - * / % & | ^ ~ ! < > = ? : ; , . ( ) [ ] { }";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Symbol(&'a str),
    Number(Scalar, u64),
    End,
}

pub(crate) fn is_word_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// The tokens of `text`, then the `;` that a line may leave out, then the end.
pub(super) fn tokens(text: &str) -> Result<Vec<(Token<'_>, Span)>> {
    let mut tokens = Vec::new();
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let span = |length: usize| Span { start, end: start + length };
        let is_number =
            rest.strip_prefix('.').unwrap_or(rest).starts_with(|next: char| next.is_ascii_digit());
        let is_joint = rest.starts_with("\\\n") || rest.starts_with("\\\r\n");
        let (token, length) = if first.is_whitespace() || first == '\u{feff}' || is_joint {
            (None, first.len_utf8())
        } else if rest.starts_with("//") || rest.starts_with("#pragma unroll") {
            (None, rest.find(['\n', '\r']).unwrap_or(rest.len()))
        } else if let Some(comment) = rest.strip_prefix("/*") {
            (
                None,
                4 + comment
                    .find("*/")
                    .ok_or_else(|| problem!(span(2), "this comment is not closed with */"))?,
            )
        } else if is_number || first == '\'' {
            let length = literal::length(rest);
            let (scalar, bits) =
                literal::parse(&rest[..length]).map_err(|why| problem!(span(length), "{why}"))?;
            (Some(Token::Number(scalar, bits)), length)
        } else if is_word_letter(first) {
            let length = rest.find(|letter| !is_word_letter(letter)).unwrap_or(rest.len());
            (Some(Token::Word(&rest[..length])), length)
        } else if let Some(symbol) = SYMBOLS.split(' ').find(|symbol| rest.starts_with(symbol)) {
            (Some(Token::Symbol(symbol)), symbol.len())
        } else {
            return Err(problem!(span(first.len_utf8()), "{}", why_not(first)));
        };
        tokens.extend(token.map(|token| (token, span(length))));
        start += length;
    }
    let end = tokens.last().map_or(0, |(_, span)| span.end);
    tokens.extend([Token::Symbol(";"), Token::End].map(|token| (token, Span { start: end, end })));
    Ok(tokens)
}

fn why_not(letter: char) -> String {
    match letter {
        '#' => "a line has no preprocessor. Name a number with --define, or declare a local".into(),
        '"' | '‘' | '’' | '“' | '”' => "a line has no strings. Remove the quotes".into(),
        '−' | '–' | '—' => "this dash is not a minus sign. Type a plain -".into(),
        _ => format!("the character {letter:?} has no meaning in a line. Remove or retype it"),
    }
}
