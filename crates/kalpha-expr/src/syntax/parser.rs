//! A place in the tokens.

use std::collections::HashSet;

use super::lexer::{Token, tokens};
use crate::diagnostic::{Diagnostic, Result, Span, problem};
use crate::{MOST_BYTES, MOST_DEPTH};

pub(super) struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token<'a>, Span)>,
    at: usize,
    depth: usize,
    pub assigned: HashSet<String>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        if text.len() > MOST_BYTES {
            let start = text.floor_char_boundary(MOST_BYTES);
            let length = text.len();
            let span = Span { start, end: start };
            return Err(problem!(
                span,
                "a line may have {MOST_BYTES} bytes, and this has {length}. Shorten it"
            ));
        }
        Ok(Self { text, tokens: tokens(text)?, at: 0, depth: 0, assigned: HashSet::new() })
    }

    pub fn ahead(&self, count: usize) -> Token<'a> {
        self.tokens.get(self.at + count).map_or(Token::End, |(token, _)| *token)
    }

    pub fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    /// Of the next token.
    pub fn span(&self) -> Span {
        self.tokens[self.at].1
    }

    /// From `first` to the last token that was taken.
    pub fn since(&self, first: Span) -> Span {
        first.to(self.tokens[self.at.saturating_sub(1)].1)
    }

    pub fn advance(&mut self) {
        self.at = (self.at + 1).min(self.tokens.len() - 1);
    }

    /// Takes a symbol or word, if it comes next.
    pub fn take(&mut self, text: &str) -> bool {
        let is_next = matches!(self.peek(), Token::Symbol(next) | Token::Word(next) if next == text);
        if is_next {
            self.advance();
        }
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.take(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    pub fn unexpected(&self, wanted: &str) -> Diagnostic {
        let span = self.span();
        match (self.peek(), &self.text[span.start..span.end]) {
            (_, "") => problem!(span, "expected {wanted}, but the line ends"),
            (Token::Word("and" | "or"), _) => {
                problem!(span, "expected {wanted}. Join conditions with && or ||")
            }
            (_, found) => problem!(span, "expected {wanted}, not `{found}`"),
        }
    }

    /// Counts one more level of the tree. The limit also bounds the stack of all that walks it.
    pub fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MOST_DEPTH {
            return Err(problem!(
                self.span(),
                "this is nested more than {MOST_DEPTH} levels deep. Name its parts as locals"
            ));
        }
        Ok(())
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        self.deepen()?;
        let parsed = parse(self);
        self.depth = depth;
        parsed
    }
}
