//! From text to a tree. Names and types are not looked at here.

mod expressions;
mod lexer;
mod literal;
mod parser;
mod statements;

use std::collections::HashSet;

pub(crate) use self::lexer::is_word_letter;
pub(crate) use self::statements::{is_reserved, parse};
use crate::diagnostic::Span;
use crate::types::{Scalar, Type};

pub(crate) struct Tree {
    pub statements: Vec<Statement>,
    /// Every name that is assigned to anywhere. A local of another name keeps its first value.
    pub assigned: HashSet<String>,
}

pub(crate) enum Statement {
    Expr(Expr),
    Declare(Vec<Declaration>),
    Block(Vec<Statement>),
    If(Expr, Box<Statement>, Option<Box<Statement>>),
    Loop(Box<Loop>),
    Switch(Expr, Vec<Statement>),
    /// A `case`, or `default`.
    Case(Span, Option<Expr>),
    Break(Span),
    Continue(Span),
    Return,
}

pub(crate) struct Loop {
    pub span: Span,
    pub start: Option<Statement>,
    /// Tested before each round.
    pub entry: Option<Expr>,
    pub body: Statement,
    pub step: Option<Expr>,
    /// Tested after each round.
    pub repeat: Option<Expr>,
}

pub(crate) struct Declaration {
    pub span: Span,
    pub name: String,
    pub of: Type,
    pub is_const: bool,
    pub is_pointer: bool,
    /// An array's axes. The first may be left to the initialiser.
    pub lengths: Vec<Option<Expr>>,
    pub initialiser: Option<Expr>,
}

pub(crate) struct Expr {
    pub span: Span,
    pub kind: ExprKind,
}

pub(crate) enum ExprKind {
    /// With its bits as a register holds them.
    Number(Scalar, u64),
    Name(String),
    Unary(Unary, Box<Expr>),
    /// Operators that apply from left to right. A long sum is no deeper than a short one.
    Chain(Box<Expr>, Vec<(Binary, Expr)>),
    /// `?:`
    Choice(Box<[Expr; 3]>),
    /// `=`, `+=` and the like, and `++` before its operand.
    Assign(Option<Binary>, Box<[Expr; 2]>),
    /// `++` or `--` after its operand.
    PostStep(Binary, Box<Expr>),
    Cast(Type, Box<Expr>),
    Vector(Type, Vec<Expr>),
    Call(String, Vec<Expr>),
    Index(Box<[Expr; 2]>),
    Components(Box<Expr>, String),
    /// An initialiser in braces.
    List(Vec<Expr>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unary {
    Plus,
    Minus,
    Not,
    Complement,
    Dereference,
    Address,
    SizeOf,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    And,
    Or,
    Comma,
}
