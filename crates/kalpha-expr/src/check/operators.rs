//! Operators on values that have been computed.

use super::Checker;
use super::value::{Value, common_type};
use crate::diagnostic::{Diagnostic, Result, Span, problem};
use crate::program::{Op, Register, Step};
use crate::syntax::{Binary, Unary};
use crate::types::{Scalar, Type};

/// A scalar is computed as an `int` at least. A vector keeps its type.
pub(super) fn promoted(of: Type) -> Type {
    if of.width == 1 { of.scalar.promoted().into() } else { of }
}

impl Checker<'_> {
    pub fn unary(&mut self, operator: Unary, operand: &Value, span: Span) -> Result<Value> {
        if operand.is_complex && operator == Unary::Minus {
            return self.complex_formula("(cfloat)(-a, -b)", &[operand], span);
        }
        operand.check_number()?;
        if operator == Unary::Not {
            let flags = operand.parts.iter().map(|&part| self.code.with_number(Op::Equal, part, 0)).collect();
            return Ok(self.truths(span, operand.scalar, flags));
        } else if operator == Unary::Complement {
            operand.check_integer("the operand of ~")?;
        }
        let scalar = promoted(operand.of()).scalar;
        let parts = operand.parts.iter().map(|&part| {
            let result = match operator {
                Unary::Minus => self.code.apply(Op::Neg, &[part]),
                Unary::Complement => self.code.with_number(Op::Xor, part, -1),
                _ => part,
            };
            self.cut_to(result, scalar)
        });
        Ok(Value { defines: operand.defines, ..Value::new(span, scalar, parts.collect()) })
    }

    /// The result of a test on values of type `tested`: 0 or 1 for a scalar, and 0 or -1 in a vector.
    pub fn truths(&mut self, span: Span, tested: Scalar, flags: Vec<Register>) -> Value {
        if flags.len() == 1 {
            return Value::new(span, Scalar::Int, flags);
        }
        let parts = flags.into_iter().map(|flag| {
            let wide = self.code.convert(flag, tested.signed().promoted());
            self.code.apply(Op::Neg, &[wide])
        });
        Value::new(span, tested.signed(), parts.collect())
    }

    /// Any operator but the comma. `&&` and `||` come here only with vectors.
    pub fn binary(&mut self, operator: Binary, left: &Value, right: &Value) -> Result<Value> {
        use Binary::*;
        let span = left.span.to(right.span);
        if (left.is_complex || right.is_complex)
            && let Some(result) = self.complex_binary(operator, left, right)?
        {
            return Ok(result);
        }
        match (operator, left.image, right.image) {
            (Add | Sub, Some(_), None) => return self.move_pointer(left, operator, right, span),
            (Add, None, Some(_)) => return self.move_pointer(right, operator, left, span),
            (Sub | Less | AtMost | Greater | AtLeast | Equal | Unequal, Some(one), Some(other))
                if one == other =>
            {
                let [left, right] = [left, right].map(|pointer| Value { image: None, ..pointer.clone() });
                return self.binary(operator, &left, &right);
            }
            (Shl | Shr, None, None) => return self.shift(operator, left, right, span),
            _ => {}
        }
        let (common, defines) = common_type(&[left, right])?;
        if let (Rem | BitAnd | BitOr | BitXor, true) = (operator, common.scalar.is_real()) {
            let message = match operator {
                Rem => "% takes integers. For the remainder of a real number, write fmod(a, b)",
                BitXor => "^ is the exclusive or of integers. For a power, write pow(base, exponent)",
                _ => "& and | take integers. To join conditions, write && or ||",
            };
            return Err(Diagnostic {
                wanted_integers: left.defines | right.defines,
                ..problem!(span, "{message}")
            });
        }
        let common = promoted(common);
        let a = self.convert(left, common)?;
        let b = self.convert(right, common)?;
        if matches!(operator, Div | Rem | Less | AtMost | Greater | AtLeast) {
            for (before, after) in [(left, &a), (right, &b)] {
                self.watch(after);
                // As in `x > -1`.
                if !common.scalar.is_signed()
                    && !self.scope.is_library
                    && self.code.known(before.parts[0]).is_some_and(|value| value < 0)
                {
                    self.code.push(Step::Watch(after.parts[0], after.span));
                }
            }
        }
        let (op, is_swapped) = match operator {
            Add => (Op::Add, false),
            Sub => (Op::Sub, false),
            Mul => (Op::Mul, false),
            Div => (Op::Div, false),
            Rem => (Op::Rem, false),
            BitAnd | And => (Op::And, false),
            BitOr | Or => (Op::Or, false),
            BitXor => (Op::Xor, false),
            Less | Greater => (Op::Less, operator == Greater),
            AtMost | AtLeast => (Op::AtMost, operator == AtLeast),
            Equal => (Op::Equal, false),
            Unequal | Shl | Shr | Comma => (Op::Unequal, false),
        };
        let is_logical = matches!(operator, And | Or);
        let is_test = is_logical || matches!(op, Op::Less | Op::AtMost | Op::Equal | Op::Unequal);
        let parts = a.parts.iter().zip(&b.parts).map(|(&a, &b)| {
            let operands = if is_swapped { [b, a] } else { [a, b] };
            let operands =
                operands.map(|operand| if is_logical { self.code.truth(operand) } else { operand });
            let result = self.code.apply(op, &operands);
            if is_test { result } else { self.cut_to(result, common.scalar) }
        });
        let parts = parts.collect();
        Ok(if is_test {
            self.truths(span, common.scalar, parts)
        } else {
            Value { defines, ..Value::new(span, common.scalar, parts) }
        })
    }

    fn shift(&mut self, operator: Binary, value: &Value, count: &Value, span: Span) -> Result<Value> {
        value.check_integer("what is shifted")?;
        count.check_integer("the count of a shift")?;
        if count.parts.len() != value.parts.len() {
            count.single("the count of a shift")?;
        }
        if operator == Binary::Shr {
            self.watch(value);
        }
        let scalar = promoted(value.of()).scalar;
        let parts = value.parts.iter().enumerate().map(|(number, &part)| {
            let count = self.code.convert(count.part(number), scalar.promoted());
            let count = self.code.with_number(Op::And, count, (scalar.bits() - 1).into());
            let shifted =
                self.code.apply(if operator == Binary::Shl { Op::Shl } else { Op::Shr }, &[part, count]);
            self.cut_to(shifted, scalar)
        });
        Ok(Value::new(span, scalar, parts.collect()))
    }

    fn move_pointer(&mut self, pointer: &Value, operator: Binary, by: &Value, span: Span) -> Result<Value> {
        // `in_0 + v` is far more likely to mean the pixel than to be a slip in an index.
        if by.scalar.is_real() && by.defines == 0 {
            pointer.check_number()?;
        }
        let by = self.index(by)?;
        let offset =
            self.code.apply(if operator == Binary::Add { Op::Add } else { Op::Sub }, &[pointer.parts[0], by]);
        Ok(Value { span, parts: vec![offset], ..pointer.clone() })
    }

    /// An integer as a `long`, in which an unsigned `x - 1` is -1 again.
    pub fn index(&mut self, value: &Value) -> Result<Register> {
        let register = value.single("an index")?;
        value.check_integer("an index")?;
        if value.scalar == Scalar::UInt {
            self.watch(value);
        }
        Ok(self.code.convert(register, Scalar::Long))
    }

    /// Picks each component from values that have both been computed. In a vector, the top bit decides.
    pub fn select(
        &mut self,
        condition: &Value,
        chosen: &Value,
        otherwise: &Value,
        span: Span,
    ) -> Result<Value> {
        condition.check_number()?;
        let (mut common, mut defines) = common_type(&[chosen, otherwise])?;
        if condition.is_vector() {
            condition.check_integer("a vector of conditions")?;
            (common.width, defines) = (condition.parts.len(), 0);
        }
        let chosen = self.convert(chosen, common)?;
        let otherwise = self.convert(otherwise, common)?;
        let parts = (0..common.width).map(|number| {
            let flag = match condition.is_vector() {
                true => self.top_bit(condition, number),
                false => self.code.truth(condition.parts[0]),
            };
            self.code.apply(Op::Select, &[chosen.parts[number], otherwise.parts[number], flag])
        });
        Ok(Value { defines, ..Value::new(span, common.scalar, parts.collect()) })
    }

    pub fn top_bit(&mut self, integers: &Value, number: usize) -> Register {
        let signed = self.convert_register(integers.parts[number], integers.scalar, integers.scalar.signed());
        self.code.with_number(Op::Less, signed, 0)
    }
}
