//! Statements and declarations.

use super::lexer::Token;
use super::parser::Parser;
use super::{Declaration, Expr, Loop, Statement, Tree};
use crate::diagnostic::{Result, nearest, problem};
use crate::types::{Scalar, Type};

const KEYWORDS: [&str; 12] = [
    "if", "else", "for", "while", "do", "switch", "case", "default", "break", "continue", "return", "sizeof",
];
/// These may also start with two underscores.
const QUALIFIERS: [&str; 7] = ["const", "constant", "global", "private", "restrict", "static", "volatile"];
const UNSUPPORTED: [&str; 9] =
    ["enum", "goto", "half", "local", "__local", "struct", "typedef", "union", "void"];

pub(crate) fn parse(text: &str) -> Result<Tree> {
    let mut parser = Parser::new(text)?;
    let mut statements = Vec::new();
    while parser.peek() != Token::End {
        if !parser.take(";") {
            statements.push(parser.statement()?);
        }
    }
    Ok(Tree { statements, assigned: parser.assigned })
}

pub(crate) fn is_reserved(word: &str) -> bool {
    KEYWORDS.contains(&word) || is_of_type(word)
}

fn qualifier(word: &str) -> Option<&str> {
    Some(word.strip_prefix("__").unwrap_or(word)).filter(|word| QUALIFIERS.contains(word))
}

fn is_of_type(word: &str) -> bool {
    qualifier(word).is_some()
        || ["signed", "unsigned"].contains(&word)
        || UNSUPPORTED.contains(&word)
        || Type::named(word).is_some()
}

impl Parser<'_> {
    fn statement(&mut self) -> Result<Statement> {
        self.nested(|parser| match parser.peek() {
            Token::Symbol("{") => parser.block().map(Statement::Block),
            Token::Symbol(";") => parser.ended(Statement::Block(Vec::new())),
            Token::Word(word) if KEYWORDS.contains(&word) && word != "sizeof" => parser.control(word),
            _ => parser.simple_statement(),
        })
    }

    /// The last statement in braces may leave out its `;`, as that of the line may.
    fn ended(&mut self, statement: Statement) -> Result<Statement> {
        if self.take(";") || self.peek() == Token::Symbol("}") {
            return Ok(statement);
        }
        Err(self.unexpected("an operator or `;`"))
    }

    fn simple_statement(&mut self) -> Result<Statement> {
        if let (Token::Word(word), Token::Word(_), false) = (self.peek(), self.ahead(1), self.starts_type(0))
            && let Some(meant) =
                nearest(word, Scalar::ALL.map(Scalar::name).into_iter().chain(["size_t", "const"]))
        {
            return Err(problem!(self.span(), "`{word}` is not a type. Did you mean `{meant}`?"));
        }
        let statement = if self.starts_type(0) {
            Statement::Declare(self.declarations()?)
        } else {
            Statement::Expr(self.expression()?)
        };
        self.ended(statement)
    }

    fn block(&mut self) -> Result<Vec<Statement>> {
        let opening = self.span();
        let mut statements = Vec::new();
        self.expect("{")?;
        while !self.take("}") {
            if self.peek() == Token::End {
                return Err(problem!(opening, "this `{{` is not closed with `}}`"));
            }
            statements.push(self.statement()?);
        }
        Ok(statements)
    }

    fn condition(&mut self) -> Result<Expr> {
        self.expect("(")?;
        let condition = self.expression()?;
        self.expect(")").map(|()| condition)
    }

    fn expression_before(&mut self, closing: &str) -> Result<Option<Expr>> {
        let expression = (self.peek() != Token::Symbol(closing)).then(|| self.expression()).transpose()?;
        self.expect(closing).map(|()| expression)
    }

    fn control(&mut self, keyword: &str) -> Result<Statement> {
        let span = self.span();
        self.advance();
        let round = |body| Loop { span, start: None, entry: None, body, step: None, repeat: None };
        match keyword {
            "if" => {
                let condition = self.condition()?;
                let chosen = self.statement()?;
                let otherwise = self.take("else").then(|| self.statement()).transpose()?;
                Ok(Statement::If(condition, Box::new(chosen), otherwise.map(Box::new)))
            }
            "while" => {
                let entry = Some(self.condition()?);
                Ok(Statement::Loop(Box::new(Loop { entry, ..round(self.statement()?) })))
            }
            "do" => {
                let body = self.statement()?;
                self.expect("while")?;
                let repeat = Some(self.condition()?);
                self.ended(Statement::Loop(Box::new(Loop { repeat, ..round(body) })))
            }
            "for" => {
                self.expect("(")?;
                let start = (!self.take(";")).then(|| self.simple_statement()).transpose()?;
                let entry = self.expression_before(";")?;
                let step = self.expression_before(")")?;
                Ok(Statement::Loop(Box::new(Loop { start, entry, step, ..round(self.statement()?) })))
            }
            "switch" => Ok(Statement::Switch(self.condition()?, self.block()?)),
            "case" | "default" => {
                let value = (keyword == "case").then(|| self.assignment()).transpose()?;
                self.expect(":").map(|()| Statement::Case(span, value))
            }
            "break" => self.ended(Statement::Break(span)),
            "continue" => self.ended(Statement::Continue(span)),
            "return" => self
                .ended(Statement::Return)
                .map_err(|_| problem!(self.span(), "`return` takes no value. Write `out_px = ...; return;`")),
            _ => Err(problem!(span, "this `else` follows no `if`")),
        }
    }

    pub fn starts_type(&self, ahead: usize) -> bool {
        matches!(self.ahead(ahead), Token::Word(word) if is_of_type(word))
    }

    /// A type, and whether it is constant.
    fn qualified_type(&mut self) -> Result<(Type, bool)> {
        let start = self.span();
        let mut words = Vec::new();
        let mut is_const = false;
        while let Token::Word(word) = self.peek()
            && is_of_type(word)
        {
            match qualifier(word) {
                Some(qualifier) => is_const |= qualifier.starts_with("const"),
                None if UNSUPPORTED.contains(&word) => {
                    let instead = "It has numbers, vectors, arrays, if, switch and loops";
                    return Err(problem!(self.span(), "a line cannot use `{word}`. {instead}"));
                }
                None => words.push(word),
            }
            self.advance();
        }
        let sign = words.iter().position(|word| word.ends_with("signed")).map(|at| words.remove(at));
        let named = match words[..] {
            [] => sign.map(|_| Scalar::Int.into()),
            [name] | [name @ ("short" | "long"), "int"] | ["int", name @ ("short" | "long")] => {
                Type::named(name)
            }
            ["long", "long"] | ["long", "long", "int"] => Some(Scalar::Long.into()),
            _ => None,
        };
        let takes_sign =
            |named: &Type| named.width == 1 && named.scalar.is_signed() && !named.scalar.is_real();
        let named = named.filter(|named| sign.is_none() || takes_sign(named));
        let named = named.ok_or_else(|| {
            problem!(self.since(start), "this is not a type. Write one such as float or int")
        })?;
        Ok((if sign == Some("unsigned") { named.scalar.unsigned().into() } else { named }, is_const))
    }

    pub fn type_in_parentheses(&mut self) -> Result<Type> {
        self.expect("(")?;
        let (named, _) = self.qualified_type()?;
        if self.peek() == Token::Symbol("*") {
            return Err(problem!(
                self.span(),
                "a line cannot cast pointers. For the bits of a pixel, write as_int(v)"
            ));
        }
        self.expect(")").map(|()| named)
    }

    fn declarations(&mut self) -> Result<Vec<Declaration>> {
        let (of, is_const) = self.qualified_type()?;
        let mut declarations = Vec::new();
        while declarations.is_empty() || self.take(",") {
            let is_pointer = self.take("*");
            while is_pointer && matches!(self.peek(), Token::Word(word) if qualifier(word).is_some()) {
                self.advance();
            }
            let (span, name) = match self.peek() {
                Token::Word(name) if !is_reserved(name) => (self.span(), name.to_owned()),
                _ => return Err(self.unexpected("a name")),
            };
            self.advance();
            let mut lengths = Vec::new();
            while self.take("[") {
                lengths.push(self.expression_before("]")?);
            }
            let initialiser = self.take("=").then(|| self.initialiser()).transpose()?;
            let is_const = is_const && !is_pointer;
            declarations.push(Declaration { span, name, of, is_const, is_pointer, lengths, initialiser });
        }
        Ok(declarations)
    }
}
