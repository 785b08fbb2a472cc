//! `convert_TYPE` and `as_TYPE`.

use super::Checker;
use super::value::Value;
use crate::arithmetic::Function;
use crate::diagnostic::{Result, Span, problem};
use crate::program::{Op, Register};
use crate::syntax::Expr;
use crate::types::{Scalar, Type};

/// Each suffix, with the function that rounds so to a whole number.
const ROUNDINGS: [(&str, Function); 4] = [
    ("_rte", Function::rint),
    ("_rtz", Function::trunc),
    ("_rtp", Function::ceil),
    ("_rtn", Function::floor),
];

impl Checker<'_> {
    /// Nothing, if `name` is no conversion.
    pub fn call_conversion(&mut self, name: &str, arguments: &[Expr], span: Span) -> Result<Option<Value>> {
        let target = |name: &str| {
            Type::named(name).filter(|target| target.scalar != Scalar::Bool && !target.is_complex)
        };
        if let Some(to) = name.strip_prefix("as_").and_then(target) {
            let [value] = self.numbers(name, arguments, span)?;
            return self.reinterpret(&value, to, span).map(Some);
        }
        let Some(rest) = name.strip_prefix("convert_") else { return Ok(None) };
        let rounded = ROUNDINGS
            .iter()
            .find_map(|(suffix, function)| Some((rest.strip_suffix(suffix)?, Some(*function))));
        let (rest, rounding) = rounded.unwrap_or((rest, None));
        let saturated = rest.strip_suffix("_sat");
        let Some(to) =
            target(saturated.unwrap_or(rest)).filter(|to| saturated.is_none() || !to.scalar.is_real())
        else {
            return Ok(None);
        };
        let [mut value] = self.numbers(name, arguments, span)?;
        if value.parts.len() != to.width {
            return Err(problem!(
                value.span,
                "{name}() takes {} number(s), and this is a {}",
                to.width,
                value.of()
            ));
        }
        if saturated.is_some() {
            self.watch(&value);
        }
        for part in &mut value.parts {
            *part = match (value.scalar.is_real(), to.scalar.is_real(), rounding) {
                (true, false, Some(function)) => self.code.apply(Op::Call(function), &[*part]),
                (false, false, _) if saturated.is_some() => self.saturate(*part, to.scalar),
                _ => *part,
            };
        }
        let mut converted = self.convert_parts(&value, to.scalar);
        if let Some(direction) =
            rounding.filter(|&rounding| to.scalar.is_real() && rounding != Function::rint)
        {
            for (nearest, &exact) in converted.parts.iter_mut().zip(&value.parts) {
                *nearest = self.redirect(exact, *nearest, direction, span)?;
            }
        }
        Ok(Some(converted))
    }

    /// Moves a real that was rounded to the nearest by one place, if that is on the wrong side.
    fn redirect(
        &mut self,
        exact: Register,
        nearest: Register,
        direction: Function,
        span: Span,
    ) -> Result<Register> {
        let from = self.code.type_of(exact);
        // A real just above all integers saturates on its way back, and then looks equal.
        let is_beyond =
            if from.is_real() { "0".into() } else { format!("nearest >= {}.f", from.limits()[1] + 1) };
        let (is_wrong, towards) = match direction {
            Function::ceil => ("is_below", "INFINITY"),
            Function::floor => ("is_above", "-INFINITY"),
            _ => ("exact < 0 ? is_below : is_above", "0"),
        };
        let text = format!(
            "{} back = nearest; int is_below = back < exact, is_above = (back > exact) | ({is_beyond}); \
             ({is_wrong}) ? nextafter(nearest, {towards}) : nearest",
            from.name()
        );
        self.with_registers(&text, &[("exact", exact), ("nearest", nearest)], span)
    }

    fn reinterpret(&mut self, value: &Value, to: Type, span: Span) -> Result<Value> {
        let from_bits = value.scalar.bits() as usize;
        let to_bits = to.scalar.bits() as usize;
        if value.of().bytes() != to.bytes() {
            let sizes =
                format!("a {} has {} bytes, and a {to} has {}", value.of(), value.of().bytes(), to.bytes());
            return Err(problem!(value.span, "{sizes}. Cast it to a type of the same size first"));
        }
        let word = from_bits.max(to_bits).max(32) as u32;
        let word = Scalar::integer(word, false);
        let unsigned = value.scalar.unsigned();
        let pieces = value.parts.iter().map(|&part| {
            let bits = self.code.reinterpret(part, unsigned.promoted());
            let bits = self.cut_to(bits, unsigned);
            self.code.convert(bits, word)
        });
        let pieces: Vec<_> = pieces.collect();
        let parts = (0..to.width).map(|number| {
            let start = number * to_bits;
            let mut bits = self.code.number(word, 0);
            for (place, &piece) in
                pieces.iter().enumerate().skip(start / from_bits).take(to_bits.div_ceil(from_bits))
            {
                let shifted = match (place * from_bits) as i128 - start as i128 {
                    0 => piece,
                    up @ 1.. => self.code.with_number(Op::Shl, piece, up),
                    down => self.code.with_number(Op::Shr, piece, -down),
                };
                bits = self.code.apply(Op::Add, &[bits, shifted]);
            }
            let signed = self.convert_register(bits, word, to.scalar.signed());
            match to.scalar.is_real() {
                true => self.code.reinterpret(signed, to.scalar),
                false => self.convert_register(signed, to.scalar.signed(), to.scalar),
            }
        });
        Ok(Value::new(span, to.scalar, parts.collect()))
    }
}
