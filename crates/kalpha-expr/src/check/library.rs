//! The built-in functions of `library.txt`, which are spelled out at each call.

use std::sync::LazyLock;

use super::calls::{self, check_count};
use super::places::Place;
use super::value::{Value, common_type};
use super::{Checker, Scope};
use crate::arithmetic::Function;
use crate::diagnostic::{Diagnostic, Result, Span, problem};
use crate::program::{Op, Register};
use crate::syntax::{Expr, ExprKind, Statement, Unary, is_word_letter, parse};
use crate::types::{Scalar, Type};

struct Builtin {
    name: &'static str,
    /// `real` and `integer` work on each component, and `vector` on the whole.
    family: &'static str,
    result: &'static str,
    /// The type and name of each.
    parameters: Vec<(&'static str, &'static str)>,
    body: Body,
}

enum Body {
    Op(Op),
    Text(&'static str),
}

static BUILTINS: LazyLock<Vec<Builtin>> = LazyLock::new(|| {
    let of_machine = Function::ALL.iter().map(|&function| {
        let parameters = vec![("T", ""); function.operands()];
        Builtin {
            name: function.name(),
            family: "real",
            result: "T",
            parameters,
            body: Body::Op(Op::Call(function)),
        }
    });
    let mut family = "";
    let written = include_str!("library.txt").lines().filter_map(|line| {
        family = line.strip_prefix('[').map_or(family, |header| header.trim_end_matches(']'));
        let (signature, body) = line.split_once(") = ")?;
        let (head, parameters) = signature.split_once('(')?;
        let (result, name) = head.split_once(' ')?;
        let body = match body {
            "@min" => Body::Op(Op::Min),
            "@max" => Body::Op(Op::Max),
            "@fma" => Body::Op(Op::Fma),
            "@ldexp" => Body::Op(Op::Ldexp),
            text => Body::Text(text),
        };
        let parameters = parameters.split(", ").filter_map(|parameter| parameter.split_once(' ')).collect();
        Some(Builtin { name, family, result, parameters, body })
    });
    of_machine.chain(written).collect()
});

/// What to suggest for a slip.
pub(super) fn function_names() -> Vec<String> {
    let plain = BUILTINS
        .iter()
        .map(|builtin| builtin.name)
        .chain(calls::NAMES)
        .chain(super::complex::FUNCTIONS.map(|(name, _)| name))
        .map(String::from);
    let conversions = Scalar::ALL[1..].iter().flat_map(|scalar| {
        let saturated = (!scalar.is_real()).then(|| format!("convert_{}_sat", scalar.name()));
        [format!("as_{}", scalar.name()), format!("convert_{}", scalar.name())].into_iter().chain(saturated)
    });
    plain.chain(calls::WITH_PREFIX.map(|name| format!("native_{name}"))).chain(conversions).collect()
}

/// The type in which a real function takes values. As in C, an integer becomes a `double`.
pub(super) fn real(of: Type) -> Type {
    if of.scalar.is_real() { of } else { Type { scalar: Scalar::Double, ..of } }
}

/// Replaces the placeholders that `library.txt` explains.
fn specialise(text: &str, of: Type) -> String {
    let Type { scalar, .. } = of;
    let meaning = |word: &str| {
        Some(match word {
            "T" => of.to_string(),
            "S" => scalar.signed().name().into(),
            "U" => scalar.unsigned().name().into(),
            "L" => Scalar::integer(64, scalar.is_signed()).name().into(),
            "D" => Scalar::integer(2 * scalar.bits(), scalar.is_signed()).name().into(),
            "AS_T" => format!("as_{of}"),
            "AS_S" => format!("as_{}", scalar.signed().name()),
            "BITS" => scalar.bits().to_string(),
            "PI" => format!("(({of})M_PI)"),
            "LOWEST" | "HIGHEST" => {
                format!("(({of}){:#x})", scalar.limits()[usize::from(word == "HIGHEST")] as u64)
            }
            _ => return None,
        })
    };
    let pieces = text.split_inclusive(|letter| !is_word_letter(letter)).map(|piece| {
        let word = piece.trim_end_matches(|letter| !is_word_letter(letter));
        meaning(word).unwrap_or_else(|| word.to_owned()) + &piece[word.len()..]
    });
    pieces.collect()
}

/// The type of a parameter or result, with as many components as `of`.
fn declared(name: &str, of: Type) -> Type {
    let named = Type::named(&specialise(name.trim_end_matches('*'), of.scalar.into()));
    Type { scalar: named.map_or(Scalar::Int, |named| named.scalar), ..of }
}

impl Checker<'_> {
    /// Nothing, if there is no such function. A `quick` one, such as `native_log`, takes only floats.
    pub fn call_library(
        &mut self,
        name: &str,
        is_quick: bool,
        arguments: &[Expr],
        span: Span,
    ) -> Result<Option<Value>> {
        let overloads: Vec<_> = BUILTINS.iter().filter(|builtin| builtin.name == name).collect();
        let Some(&first) = overloads.first() else { return Ok(None) };
        check_count(name, first.parameters.len(), arguments.len(), span)?;
        let mut values = Vec::new();
        let mut second_result = None;
        for (argument, (kind, _)) in arguments.iter().zip(&first.parameters) {
            match (&argument.kind, kind.ends_with('*')) {
                (_, false) => values.push(self.operand(argument)?),
                (ExprKind::Unary(Unary::Address, target), true) => {
                    second_result = Some((self.place(target)?, target.span))
                }
                (_, true) => {
                    return Err(problem!(
                        argument.span,
                        "{name}() stores a second result here. Give a local as &name"
                    ));
                }
            }
        }
        let generic: Vec<_> = values
            .iter()
            .zip(&first.parameters)
            .filter(|(_, (kind, _))| *kind == "T")
            .map(|(value, _)| value)
            .collect();
        let (mut of, defines) = common_type(&generic)?;
        let builtin = *overloads
            .iter()
            .find(|builtin| (builtin.family == "integer") != of.scalar.is_real())
            .unwrap_or(&first);
        if builtin.family == "integer" {
            values.iter().try_for_each(|value| value.check_integer(&format!("an argument of {name}()")))?;
        } else {
            of = if is_quick { Type { scalar: Scalar::Float, ..of } } else { real(of) };
        }
        if (name == "upsample" && of.scalar.bits() == 64) || (name == "cross" && !(3..=4).contains(&of.width))
        {
            return Err(problem!(span, "{name}() cannot take a {of}"));
        }
        for (value, (kind, _)) in values.iter_mut().zip(&builtin.parameters) {
            if *kind == "int" && value.defines != 0 {
                value.check_integer("this argument")?;
            }
            *value = self.convert(value, declared(kind, of))?;
            if ["min", "max", "clamp", "abs", "abs_diff"].contains(&name) {
                self.watch(value);
            }
        }
        let (result, second) = self.expand(builtin, of, &values, span)?;
        if let Some(((place, span), second)) = second_result.zip(second) {
            self.store(&place, span, &second)?;
        }
        Ok(Some(Value { defines: if result.scalar == Scalar::Double { defines } else { 0 }, ..result }))
    }

    /// The result, and the one that goes to a pointer.
    fn expand(
        &mut self,
        builtin: &Builtin,
        of: Type,
        values: &[Value],
        span: Span,
    ) -> Result<(Value, Option<Value>)> {
        let named = |values: Vec<Value>| {
            builtin.parameters.iter().map(|(_, name)| *name).zip(values).collect::<Vec<_>>()
        };
        if let ("vector", Body::Text(text)) = (builtin.family, &builtin.body) {
            return Ok((self.with_values(&specialise(text, of), named(values.to_vec()), span)?.0, None));
        }
        let empty = |kind| Value::new(span, declared(kind, of).scalar, Vec::new());
        let pointer = builtin.parameters.last().filter(|(kind, _)| kind.ends_with('*'));
        let mut result = empty(builtin.result);
        let mut second = pointer.map(|(kind, _)| empty(kind));
        for number in 0..of.width {
            let operands: Vec<_> = values.iter().map(|value| value.parts[number]).collect();
            result.parts.push(match builtin.body {
                Body::Op(op) => self.code.apply(op, &operands),
                Body::Text(text) => {
                    let mut parts: Vec<_> = values
                        .iter()
                        .zip(operands)
                        .map(|(value, part)| Value::new(span, value.scalar, vec![part]))
                        .collect();
                    parts.extend(second.as_ref().map(|second| {
                        Value::new(span, second.scalar, vec![self.code.number(second.scalar, 0)])
                    }));
                    let (value, last) =
                        self.with_values(&specialise(text, of.scalar.into()), named(parts), span)?;
                    if let Some(second) = &mut second {
                        second.parts.extend(self.load(&last, span)?.parts);
                    }
                    self.convert_register(value.parts[0], value.scalar, result.scalar)
                }
            });
        }
        Ok((
            if builtin.result == "test" { self.truths(span, of.scalar, result.parts) } else { result },
            second,
        ))
    }

    /// Runs code of our own on registers. Its last expression is the result.
    pub fn with_registers(&mut self, text: &str, names: &[(&str, Register)], span: Span) -> Result<Register> {
        let values = names
            .iter()
            .map(|&(name, register)| (name, Value::new(span, self.code.type_of(register), vec![register])));
        Ok(self.with_values(text, values.collect(), span)?.0.parts[0])
    }

    /// Gives the value of the last expression, and the place of the last name.
    pub fn with_values(
        &mut self,
        text: &str,
        names: Vec<(&str, Value)>,
        span: Span,
    ) -> Result<(Value, Place)> {
        let run = |this: &mut Self| {
            let tree = parse(text)?;
            this.scope.assigned = tree.assigned;
            names.into_iter().for_each(|(name, value)| this.bind(name, value, false));
            let (Some((_, last_name)), [before @ .., Statement::Expr(last)]) =
                (this.scope.locals.last().cloned(), &tree.statements[..])
            else {
                unreachable!("our own code has a name, and ends in an expression");
            };
            before.iter().try_for_each(|statement| this.statement(statement))?;
            Ok((Value { span, ..this.operand(last)? }, last_name))
        };
        let outer = std::mem::replace(&mut self.scope, Scope { is_library: true, ..Scope::default() });
        let result = run(self);
        self.scope = outer;
        result.map_err(|problem| Diagnostic { span, ..problem })
    }
}
