//! Calls, and the built-in functions that do not work component by component.

use super::value::{Value, common_type};
use super::{Checker, library, names};
use crate::arithmetic::Function;
use crate::diagnostic::{Result, Span, problem};
use crate::program::{Given, Op};
use crate::syntax::Expr;
use crate::types::{Scalar, Type};

pub(super) const NAMES: [&str; 9] =
    ["IMG_VAL", "all", "any", "dot", "length", "select", "get_global_id", "get_global_size", "get_work_dim"];

/// Those that may also start with `native_` or `half_`. They are computed in full accuracy all the same.
pub(super) const WITH_PREFIX: [&str; 14] = [
    "cos", "divide", "exp", "exp10", "exp2", "log", "log10", "log2", "powr", "recip", "rsqrt", "sin", "sqrt",
    "tan",
];

pub(super) fn check_count(name: &str, wanted: usize, given: usize, span: Span) -> Result<()> {
    if wanted == given {
        return Ok(());
    }
    Err(problem!(span, "{name}() takes {wanted} argument{}, not {given}", if wanted == 1 { "" } else { "s" }))
}

impl Checker<'_> {
    pub fn call(&mut self, name: &str, arguments: &[Expr], span: Span) -> Result<Value> {
        let name = name
            .strip_prefix("fast_")
            .filter(|name| ["distance", "length", "normalize"].contains(name))
            .unwrap_or(name);
        let quick = name
            .strip_prefix("native_")
            .or(name.strip_prefix("half_"))
            .filter(|name| WITH_PREFIX.contains(name));
        if let Some(value) = self.call_library(quick.unwrap_or(name), quick.is_some(), arguments, span)? {
            return Ok(value);
        } else if let Some(value) = self.call_complex(name, arguments, span)? {
            return Ok(value);
        } else if let Some(value) = self.call_conversion(name, arguments, span)? {
            return Ok(value);
        }
        let loaded = name
            .strip_prefix("vload")
            .and_then(|width| Type::named(&format!("float{width}")))
            .filter(|of| of.width > 1);
        match name {
            "any" | "all" => {
                let [integers] = self.numbers(name, arguments, span)?;
                integers.check_integer("the argument")?;
                // Of a scalar too, only the top bit counts.
                let flags: Vec<_> =
                    (0..integers.parts.len()).map(|number| self.top_bit(&integers, number)).collect();
                let op = if name == "any" { Op::Or } else { Op::And };
                Ok(Value::new(
                    span,
                    Scalar::Int,
                    Vec::from_iter(flags.into_iter().reduce(|a, b| self.code.apply(op, &[a, b]))),
                ))
            }
            "select" => {
                let [otherwise, chosen, condition] = self.numbers(name, arguments, span)?;
                self.select(&condition, &chosen, &otherwise, span)
            }
            "dot" => {
                let [a, b] = self.reals(name, arguments, span)?;
                let products: Vec<_> =
                    a.parts.iter().zip(&b.parts).map(|(&a, &b)| self.code.apply(Op::Mul, &[a, b])).collect();
                Ok(Value::new(
                    span,
                    a.scalar,
                    Vec::from_iter(products.into_iter().reduce(|a, b| self.code.apply(Op::Add, &[a, b]))),
                ))
            }
            "length" => {
                let [a] = self.reals(name, arguments, span)?;
                let first = self.code.apply(Op::Call(Function::fabs), &a.parts[..1]);
                let length = a.parts[1..]
                    .iter()
                    .fold(first, |length, &part| self.code.apply(Op::Call(Function::hypot), &[length, part]));
                Ok(Value::new(span, a.scalar, vec![length]))
            }
            "get_global_id" => self.along_axis(name, [Given::Column, Given::Row], 0, arguments, span),
            "get_global_size" => self.along_axis(name, [Given::Width, Given::Height], 1, arguments, span),
            "get_work_dim" => {
                check_count(name, 0, arguments.len(), span)?;
                Ok(Value::new(span, Scalar::UInt, vec![self.code.number(Scalar::UInt, 2)]))
            }
            _ if let Some(of) = loaded => self.load_vector(name, of, arguments, span),
            _ => {
                let remedy = "A line has OpenCL's maths, common, integer, relational, geometric and conversion functions";
                Err(names::unknown(
                    "function",
                    name,
                    Span { end: span.start + name.len().min(span.end - span.start), ..span },
                    library::function_names(),
                    remedy,
                ))
            }
        }
    }

    pub fn numbers<const N: usize>(
        &mut self,
        name: &str,
        arguments: &[Expr],
        span: Span,
    ) -> Result<[Value; N]> {
        check_count(name, N, arguments.len(), span)?;
        let values = self.operands(arguments)?;
        values.iter().try_for_each(Value::check_number)?;
        Ok(std::array::from_fn(|number| values[number].clone()))
    }

    fn reals<const N: usize>(&mut self, name: &str, arguments: &[Expr], span: Span) -> Result<[Value; N]> {
        let mut values = self.numbers(name, arguments, span)?;
        let common = library::real(common_type(&values.each_ref())?.0);
        for value in &mut values {
            *value = self.convert(value, common)?;
        }
        Ok(values)
    }

    fn along_axis(
        &mut self,
        name: &str,
        givens: [Given; 2],
        beyond: u8,
        arguments: &[Expr],
        span: Span,
    ) -> Result<Value> {
        let [axis] = self.numbers(name, arguments, span)?;
        let axis = self.convert(&axis, Scalar::UInt.into())?.parts[0];
        let [first, second] = givens.map(|given| self.code.given(Scalar::Int, given));
        let text = format!("(size_t)(axis == 0 ? first : axis == 1 ? second : {beyond})");
        let result =
            self.with_registers(&text, &[("axis", axis), ("first", first), ("second", second)], span)?;
        Ok(Value::new(span, Scalar::ULong, vec![result]))
    }

    /// `vloadN(offset, pointer)`
    fn load_vector(&mut self, name: &str, of: Type, arguments: &[Expr], span: Span) -> Result<Value> {
        check_count(name, 2, arguments.len(), span)?;
        let offset = self.operand(&arguments[0])?;
        let whole = self.place(&arguments[1])?;
        let offset = self.index(&offset)?;
        let first = self.code.with_number(Op::Mul, offset, of.width as i128);
        let mut vector = Value::new(span, of.scalar, Vec::new());
        for number in 0..of.width {
            let index =
                Value::new(span, Scalar::Long, vec![self.code.with_number(Op::Add, first, number as i128)]);
            let element = self
                .element(whole.clone(), arguments[1].span, &index)
                .and_then(|element| self.load(&element, span))?;
            vector.scalar = element.scalar;
            vector.parts.push(element.single("each element")?);
        }
        Ok(vector)
    }
}
