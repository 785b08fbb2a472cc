//! What an integer is in terms of the pixel's place, which proves that an index is the pixel's own.

use crate::program::Op;

/// The factors of 1, x, y, the width, and y times the width.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Form([i64; 5]);

impl Form {
    pub const COLUMN: Self = Self([0, 1, 0, 0, 0]);
    pub const ROW: Self = Self([0, 0, 1, 0, 0]);
    pub const WIDTH: Self = Self([0, 0, 0, 1, 0]);
    pub const INDEX: Self = Self([0, 1, 0, 0, 1]);
    const ROW_START: Self = Self([0, 0, 0, 0, 1]);

    pub fn constant(value: i64) -> Self {
        Self([value, 0, 0, 0, 0])
    }

    /// Whether the value fits an `int` in every frame, so that a change of type keeps it.
    pub fn is_small(self) -> bool {
        [Self::COLUMN, Self::ROW, Self::WIDTH, Self::INDEX, Self::ROW_START].contains(&self)
    }

    /// These hold in wrapping arithmetic of any width.
    pub fn combine(op: Op, Self(a): Self, Self(b): Self) -> Option<Self> {
        let each = |factor: &dyn Fn(usize) -> i64| Self(std::array::from_fn(factor));
        let product = |a: [i64; 5], b: [i64; 5]| match (a, b) {
            ([factor, 0, 0, 0, 0], _) => Some(each(&|term| b[term].wrapping_mul(factor))),
            ([0, 0, 0, 1, 0], [constant, 0, row, 0, 0]) => Some(Self([0, 0, 0, constant, row])),
            _ => None,
        };
        match op {
            Op::Add => Some(each(&|term| a[term].wrapping_add(b[term]))),
            Op::Sub => Some(each(&|term| a[term].wrapping_sub(b[term]))),
            Op::Mul => product(a, b).or(product(b, a)),
            _ => None,
        }
    }
}
