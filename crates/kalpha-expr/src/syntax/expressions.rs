//! Expressions, by C's precedence.

use super::lexer::Token;
use super::parser::Parser;
use super::{Binary, Expr, ExprKind, Unary, is_reserved};
use crate::diagnostic::{Result, Span, problem};
use crate::types::Scalar;

/// An operator between two operands, and how tightly it binds.
fn binary(symbol: &str) -> Option<(Binary, u8)> {
    Some(match symbol {
        "*" => (Binary::Mul, 10),
        "/" => (Binary::Div, 10),
        "%" => (Binary::Rem, 10),
        "+" => (Binary::Add, 9),
        "-" => (Binary::Sub, 9),
        "<<" => (Binary::Shl, 8),
        ">>" => (Binary::Shr, 8),
        "<" => (Binary::Less, 7),
        "<=" => (Binary::AtMost, 7),
        ">" => (Binary::Greater, 7),
        ">=" => (Binary::AtLeast, 7),
        "==" => (Binary::Equal, 6),
        "!=" => (Binary::Unequal, 6),
        "&" => (Binary::BitAnd, 5),
        "^" => (Binary::BitXor, 4),
        "|" => (Binary::BitOr, 3),
        "&&" => (Binary::And, 2),
        "||" => (Binary::Or, 1),
        _ => return None,
    })
}

fn unary(token: Token) -> Option<Unary> {
    Some(match token {
        Token::Symbol("+") => Unary::Plus,
        Token::Symbol("-") => Unary::Minus,
        Token::Symbol("!") => Unary::Not,
        Token::Symbol("~") => Unary::Complement,
        Token::Symbol("*") => Unary::Dereference,
        Token::Symbol("&") => Unary::Address,
        Token::Word("sizeof") => Unary::SizeOf,
        _ => return None,
    })
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Result<Expr> {
        let first = self.assignment()?;
        let mut rest = Vec::new();
        while self.take(",") {
            rest.push((Binary::Comma, self.assignment()?));
        }
        Ok(self.chain(first, rest))
    }

    /// An expression without a bare comma.
    pub fn assignment(&mut self) -> Result<Expr> {
        let left = self.operators(1)?;
        let start = left.span;
        if self.take("?") {
            let chosen = self.nested(Self::expression)?;
            self.expect(":")?;
            let otherwise = self.nested(Self::assignment)?;
            return Ok(self.made(start, ExprKind::Choice(Box::new([left, chosen, otherwise]))));
        }
        let Token::Symbol(symbol) = self.peek() else { return Ok(left) };
        let Some(operator) = symbol.strip_suffix('=') else { return Ok(left) };
        self.advance();
        self.note_assignment(&left);
        let right = self.nested(Self::assignment)?;
        Ok(self.made(
            start,
            ExprKind::Assign(binary(operator).map(|(operator, _)| operator), Box::new([left, right])),
        ))
    }

    fn made(&self, start: Span, kind: ExprKind) -> Expr {
        Expr { span: self.since(start), kind }
    }

    fn chain(&self, first: Expr, rest: Vec<(Binary, Expr)>) -> Expr {
        if rest.is_empty() { first } else { self.made(first.span, ExprKind::Chain(Box::new(first), rest)) }
    }

    fn note_assignment(&mut self, target: &Expr) {
        match &target.kind {
            ExprKind::Name(name) => _ = self.assigned.insert(name.clone()),
            ExprKind::Components(whole, _) => self.note_assignment(whole),
            _ => {}
        }
    }

    fn operators(&mut self, loosest: u8) -> Result<Expr> {
        let first = self.nested(Self::prefixed)?;
        let mut rest = Vec::new();
        while let Token::Symbol(symbol) = self.peek()
            && let Some((operator, binding)) = binary(symbol).filter(|(_, binding)| *binding >= loosest)
        {
            let span = self.span();
            self.advance();
            if operator == Binary::Mul && self.peek() == Token::Symbol("*") && self.span().start == span.end {
                return Err(problem!(
                    span.to(self.span()),
                    "there is no operator **. Write pow(base, exponent)"
                ));
            }
            rest.push((operator, self.nested(|parser| parser.operators(binding + 1))?));
        }
        Ok(self.chain(first, rest))
    }

    fn step(&mut self) -> Option<Binary> {
        if self.take("++") { Some(Binary::Add) } else { self.take("--").then_some(Binary::Sub) }
    }

    fn starts_cast(&self) -> bool {
        self.peek() == Token::Symbol("(") && self.starts_type(1)
    }

    fn prefixed(&mut self) -> Result<Expr> {
        let start = self.span();
        if let Some(operator) = self.step() {
            let target = self.nested(Self::prefixed)?;
            self.note_assignment(&target);
            let one = Expr { span: start, kind: ExprKind::Number(Scalar::Int, 1) };
            return Ok(self.made(start, ExprKind::Assign(Some(operator), Box::new([target, one]))));
        }
        if let Some(operator) = unary(self.peek()) {
            self.advance();
            if operator == Unary::SizeOf && self.starts_cast() {
                let bytes = self.type_in_parentheses()?.bytes();
                return Ok(self.made(start, ExprKind::Number(Scalar::ULong, bytes as u64)));
            }
            let operand = self.nested(Self::prefixed)?;
            if operator == Unary::Address {
                self.note_assignment(&operand);
            }
            return Ok(self.made(start, ExprKind::Unary(operator, Box::new(operand))));
        }
        let primary = if self.starts_cast() {
            let target = self.type_in_parentheses()?;
            if target.width == 1 || self.starts_cast() || !self.take("(") {
                let operand = self.nested(Self::prefixed)?;
                return Ok(self.made(start, ExprKind::Cast(target, Box::new(operand))));
            }
            ExprKind::Vector(target, self.arguments()?)
        } else {
            self.primary()?
        };
        let primary = self.made(start, primary);
        self.suffixed(primary)
    }

    fn primary(&mut self) -> Result<ExprKind> {
        match self.peek() {
            Token::Number(scalar, bits) => {
                self.advance();
                Ok(ExprKind::Number(scalar, bits))
            }
            Token::Word(name) if self.starts_type(0) && self.ahead(1) == Token::Symbol("(") => {
                Err(problem!(self.span(), "a type is not a function. Write the cast as ({name})(...)"))
            }
            Token::Word(name) if !is_reserved(name) => {
                self.advance();
                Ok(if self.take("(") {
                    ExprKind::Call(name.into(), self.arguments()?)
                } else {
                    ExprKind::Name(name.into())
                })
            }
            Token::Symbol("(") => {
                self.advance();
                let inner = self.expression()?;
                self.expect(")")?;
                Ok(inner.kind)
            }
            _ => Err(self.unexpected("a value")),
        }
    }

    fn suffixed(&mut self, mut operand: Expr) -> Result<Expr> {
        loop {
            let start = operand.span;
            let kind = if let Some(operator) = self.step() {
                self.note_assignment(&operand);
                ExprKind::PostStep(operator, Box::new(operand))
            } else if self.take("[") {
                let index = self.expression()?;
                self.expect("]")?;
                ExprKind::Index(Box::new([operand, index]))
            } else if self.take(".") {
                let Token::Word(names) = self.peek() else {
                    return Err(self.unexpected("components, such as .x"));
                };
                self.advance();
                ExprKind::Components(Box::new(operand), names.into())
            } else {
                return Ok(operand);
            };
            self.deepen()?;
            operand = self.made(start, kind);
        }
    }

    /// What follows an opening parenthesis.
    fn arguments(&mut self) -> Result<Vec<Expr>> {
        let mut arguments = Vec::new();
        while !self.take(")") {
            if !arguments.is_empty() && !self.take(",") {
                return Err(self.unexpected("`,` or `)`"));
            }
            arguments.push(self.assignment()?);
        }
        Ok(arguments)
    }

    pub fn initialiser(&mut self) -> Result<Expr> {
        let start = self.span();
        let mut items = Vec::new();
        if !self.take("{") {
            return self.assignment();
        }
        while !self.take("}") {
            items.push(self.nested(Self::initialiser)?);
            if !self.take(",") && self.peek() != Token::Symbol("}") {
                return Err(self.unexpected("`,` or `}`"));
            }
        }
        Ok(self.made(start, ExprKind::List(items)))
    }
}
