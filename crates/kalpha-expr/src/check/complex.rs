//! Complex numbers, whose type is `cfloat`. Each operation is spelled out on the real and the imaginary parts.
//!
//! In the formulas here, the first operand is a + ib, and the second is c + id.

use super::Checker;
use super::calls::check_count;
use super::value::Value;
use crate::diagnostic::{Result, Span, problem};
use crate::program::Register;
use crate::syntax::{Binary, Expr};
use crate::types::{Scalar, Type};

/// One part of a complex number.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Part {
    Real,
    Imaginary,
}

/// The name and the formula of each function. They are named as in C, and take a real number too.
pub(super) const FUNCTIONS: [(&str, &str); 6] = [
    ("creal", "a"),
    ("cimag", "b"),
    ("cabs", "hypot(a, b)"),
    ("carg", "atan2(b, a)"),
    ("conj", "(cfloat)(a, -b)"),
    ("cexp", "float size = exp(a); (cfloat)(size * cos(b), size * sin(b))"),
];

/// The divisor is scaled first, so that its square neither overflows nor vanishes.
const QUOTIENT: &str = "float scale = fmax(fabs(c), fabs(d)), e = c / scale, f = d / scale, square = (e * e + f * f) * scale; \
                        (cfloat)((a * e + b * f) / square, (b * e - a * f) / square)";

impl Checker<'_> {
    /// A real or complex number as a complex one.
    pub fn complex(&mut self, value: &Value) -> Result<Value> {
        if value.is_complex {
            return Ok(value.clone());
        }
        let real = self.convert(value, Scalar::Float.into())?.parts[0];
        Ok(Value::of_type(value.span, Type::COMPLEX, vec![real, self.code.number(Scalar::Float, 0)]))
    }

    pub fn complex_formula(&mut self, text: &str, operands: &[&Value], span: Span) -> Result<Value> {
        let mut parts = Vec::new();
        for operand in operands {
            parts.extend(self.complex(operand)?.parts);
        }
        let named = ["a", "b", "c", "d"]
            .into_iter()
            .zip(parts)
            .map(|(name, part)| (name, Value::new(span, Scalar::Float, vec![part])));
        Ok(self.with_values(text, named.collect(), span)?.0)
    }

    /// It is nothing for an operator that complex numbers do not have.
    pub fn complex_binary(&mut self, operator: Binary, left: &Value, right: &Value) -> Result<Option<Value>> {
        let text = match (operator, left.is_complex, right.is_complex) {
            (Binary::Add, ..) => "(cfloat)(a + c, b + d)",
            (Binary::Sub, ..) => "(cfloat)(a - c, b - d)",
            (Binary::Mul, true, false) => "(cfloat)(a * c, b * c)",
            (Binary::Mul, false, true) => "(cfloat)(a * c, a * d)",
            (Binary::Mul, ..) => "(cfloat)(a * c - b * d, a * d + b * c)",
            (Binary::Div, _, false) => "(cfloat)(a / c, b / c)",
            (Binary::Div, ..) => QUOTIENT,
            (Binary::Equal, ..) => "(a == c) & (b == d)",
            (Binary::Unequal, ..) => "(a != c) | (b != d)",
            _ => return Ok(None),
        };
        self.complex_formula(text, &[left, right], left.span.to(right.span)).map(Some)
    }

    /// It is nothing if `name` is no function of complex numbers.
    pub fn call_complex(&mut self, name: &str, arguments: &[Expr], span: Span) -> Result<Option<Value>> {
        let Some((_, text)) = FUNCTIONS.iter().find(|(own, _)| *own == name) else { return Ok(None) };
        check_count(name, 1, arguments.len(), span)?;
        let operand = self.operand(&arguments[0])?;
        self.complex_formula(text, &[&operand], span).map(Some)
    }

    /// The part of a float or of a complex number that this program is to store.
    pub fn part_of_result(&mut self, value: &Value) -> Result<Register> {
        self.code.program.has_complex_result |= value.is_complex;
        match self.settings.part {
            None if value.is_complex => Err(problem!(
                value.span,
                "this is complex, and the result must be real here. Take creal(), cimag(), cabs() or carg() of it"
            )),
            Some(Part::Imaginary) => Ok(self.complex(value)?.parts[1]),
            _ => Ok(value.parts[0]),
        }
    }
}
