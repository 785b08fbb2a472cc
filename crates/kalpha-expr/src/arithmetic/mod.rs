//! What each operation means, on rows of values. The interpreter, the folding of constants and the lint all
//! come here. The loops are simple enough for the compiler to vectorise.

mod functions;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

pub(crate) use self::functions::Function;
pub use self::functions::{exponential, log_of_normal};
use crate::program::Op;
use crate::types::Scalar;

/// Evaluates `$body` with `$T` as the Rust type of a register.
macro_rules! with_register {
    ($scalar:expr, $T:ident => $body:expr) => {
        with_register!(@each $scalar, $T, $body, UInt => u32, Long => i64, ULong => u64, Float => f32, Double => f64)
    };
    (@each $scalar:expr, $T:ident, $body:expr, $($variant:ident => $rust:ty),*) => {
        match $scalar {
            $(Scalar::$variant => {
                type $T = $rust;
                $body
            })*
            _ => {
                type $T = i32;
                $body
            }
        }
    };
}

/// The operands and the result of an operation, each aligned for its type.
pub(crate) struct Rows<'a> {
    pub operands: [&'a [u8]; 3],
    pub out: &'a mut [u8],
}

impl Rows<'_> {
    #[inline(always)]
    fn one<A: Pod, R: Pod>(self, operation: impl Fn(A) -> R) {
        for (out, &a) in cast_slice_mut(self.out).iter_mut().zip(cast_slice(self.operands[0])) {
            *out = operation(a);
        }
    }

    #[inline(always)]
    fn two<A: Pod, B: Pod, R: Pod>(self, operation: impl Fn(A, B) -> R) {
        let [a, b, _] = self.operands;
        for ((out, &a), &b) in cast_slice_mut(self.out).iter_mut().zip(cast_slice(a)).zip(cast_slice(b)) {
            *out = operation(a, b);
        }
    }

    #[inline(always)]
    fn three<A: Pod, C: Pod>(self, operation: impl Fn(A, A, C) -> A) {
        let [a, b, c] = self.operands;
        let operands = cast_slice(a).iter().zip(cast_slice(b)).zip(cast_slice(c));
        for (out, ((&a, &b), &c)) in cast_slice_mut(self.out).iter_mut().zip(operands) {
            *out = operation(a, b, c);
        }
    }
}

trait Number: Pod + PartialOrd {
    fn arithmetic(op: Op, rows: Rows);
}

macro_rules! integers {
    ($($T:ty),*) => { $(
        impl Number for $T {
            #[inline(always)]
            fn arithmetic(op: Op, rows: Rows) {
                match op {
                    Op::Add => rows.two(Self::wrapping_add),
                    Op::Sub => rows.two(Self::wrapping_sub),
                    Op::Mul => rows.two(Self::wrapping_mul),
                    Op::Div => rows.two(|a: Self, b| if b == 0 { 0 } else { a.wrapping_div(b) }),
                    Op::Rem => rows.two(|a: Self, b| if b == 0 { 0 } else { a.wrapping_rem(b) }),
                    Op::Neg => rows.one(Self::wrapping_neg),
                    Op::And => rows.two(|a: Self, b: Self| a & b),
                    Op::Or => rows.two(|a: Self, b: Self| a | b),
                    Op::Xor => rows.two(|a: Self, b: Self| a ^ b),
                    Op::Shl => rows.two(|a: Self, b: Self| a.wrapping_shl(b as u32)),
                    Op::Shr => rows.two(|a: Self, b: Self| a.wrapping_shr(b as u32)),
                    Op::Min => rows.two(<Self as Ord>::min),
                    Op::Max => rows.two(<Self as Ord>::max),
                    _ => unreachable!("the checker gives {op:?} no integers"),
                }
            }
        }
    )* };
}
integers!(i32, u32, i64, u64);

macro_rules! reals {
    ($($T:ty: $call:ident),*) => { $(
        impl Number for $T {
            #[inline(always)]
            fn arithmetic(op: Op, rows: Rows) {
                match op {
                    Op::Add => rows.two(|a: Self, b: Self| a + b),
                    Op::Sub => rows.two(|a: Self, b: Self| a - b),
                    Op::Mul => rows.two(|a: Self, b: Self| a * b),
                    Op::Div => rows.two(|a: Self, b: Self| a / b),
                    Op::Neg => rows.one(|a: Self| -a),
                    Op::Min => rows.two(|a: Self, b: Self| if (b < a) | a.is_nan() { b } else { a }),
                    Op::Max => rows.two(|a: Self, b: Self| if (b > a) | a.is_nan() { b } else { a }),
                    Op::Fma => rows.three(Self::mul_add),
                    Op::Ldexp => rows.two(libm::Libm::<Self>::ldexp),
                    Op::Call(function) => function.$call(rows),
                    _ => unreachable!("the checker gives {op:?} no reals"),
                }
            }
        }
    )* };
}
reals!(f32: on_floats, f64: on_doubles);

#[inline(always)]
fn apply_to<T: Number>(op: Op, rows: Rows) {
    match op {
        Op::Less => rows.two(|a: T, b: T| i32::from(a < b)),
        Op::AtMost => rows.two(|a: T, b: T| i32::from(a <= b)),
        Op::Equal => rows.two(|a: T, b: T| i32::from(a == b)),
        Op::Unequal => rows.two(|a: T, b: T| i32::from(a != b)),
        Op::Select => rows.three(|a: T, b, condition: i32| if condition != 0 { a } else { b }),
        Op::Reinterpret => rows.one(|a: T| a),
        _ => T::arithmetic(op, rows),
    }
}

/// `from` is the type of the first operand, and `to` that of the result.
#[inline(always)]
#[allow(clippy::unnecessary_cast)]
pub(crate) fn apply(op: Op, [from, to]: [Scalar; 2], rows: Rows) {
    match op {
        Op::Convert => with_register!(from, A => with_register!(to, B => rows.one(|a: A| a as B))),
        _ => with_register!(from, T => apply_to::<T>(op, rows)),
    }
}

/// The operation on single values, each in the low bits of its word.
pub(crate) fn fold(op: Op, types: [Scalar; 2], operands: [u64; 3]) -> u64 {
    let mut result = 0u64;
    let out = &mut bytemuck::bytes_of_mut(&mut result)[..types[1].bytes()];
    apply(op, types, Rows { operands: operands.each_ref().map(bytemuck::bytes_of), out });
    result
}

const _: () =
    assert!(cfg!(target_endian = "little"), "`fold` takes the first bytes of a word for its low bits");
