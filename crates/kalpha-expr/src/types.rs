//! OpenCL C's numbers and vectors.

use std::fmt;

/// A scalar type, in the order of C's ranks. `size_t` is `ULong`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Scalar {
    Bool,
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Float,
    Double,
}

use Scalar::*;

/// A scalar, or a vector if it is wider than one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Type {
    pub scalar: Scalar,
    pub width: usize,
    /// Whether its two floats are the real and the imaginary part of one number.
    pub is_complex: bool,
}

impl Scalar {
    pub(crate) const ALL: [Self; 11] =
        [Bool, Char, UChar, Short, UShort, Int, UInt, Long, ULong, Float, Double];

    /// Its name in OpenCL C.
    pub fn name(self) -> &'static str {
        ["bool", "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"]
            [self as usize]
    }

    pub(crate) fn bits(self) -> u32 {
        match self {
            Bool | Char | UChar => 8,
            Short | UShort => 16,
            Int | UInt | Float => 32,
            Long | ULong | Double => 64,
        }
    }

    pub(crate) fn bytes(self) -> usize {
        self.bits() as usize / 8
    }

    pub(crate) fn is_real(self) -> bool {
        self >= Float
    }

    pub(crate) fn is_signed(self) -> bool {
        !matches!(self, Bool | UChar | UShort | UInt | ULong)
    }

    /// The type that C computes in, which is also how a register holds it.
    pub(crate) fn promoted(self) -> Self {
        self.max(Int)
    }

    pub(crate) fn integer(bits: u32, is_signed: bool) -> Self {
        let fitting = |scalar: &Self| scalar.bits() == bits && scalar.is_signed() == is_signed;
        Self::ALL[1..].iter().copied().find(fitting).unwrap_or(ULong)
    }

    pub(crate) fn signed(self) -> Self {
        Self::integer(self.bits(), true)
    }

    pub(crate) fn unsigned(self) -> Self {
        Self::integer(self.bits(), false)
    }

    /// The lowest and highest values of an integer type.
    pub(crate) fn limits(self) -> [i128; 2] {
        match self {
            Bool => [0, 1],
            _ if self.is_signed() => [-1 << (self.bits() - 1), (1 << (self.bits() - 1)) - 1],
            _ => [0, (1 << self.bits()) - 1],
        }
    }

    /// How a register holds a whole number as this type.
    pub(crate) fn encode(self, value: i128) -> u64 {
        match self.promoted() {
            Float => (value as f32).to_bits().into(),
            Double => (value as f64).to_bits(),
            Int | UInt => (value as u32).into(),
            _ => value as u64,
        }
    }

    /// The value of an integer register.
    pub(crate) fn decode(self, bits: u64) -> i128 {
        match self.promoted() {
            Int => (bits as i32).into(),
            Long => (bits as i64).into(),
            _ => bits.into(),
        }
    }
}

impl Type {
    pub const COMPLEX: Self = Self { scalar: Float, width: 2, is_complex: true };
    pub const WIDTHS: [usize; 5] = [2, 3, 4, 8, 16];

    pub fn named(name: &str) -> Option<Self> {
        match name {
            "cfloat" => return Some(Self::COMPLEX),
            "size_t" | "uintptr_t" => return Some(ULong.into()),
            "ptrdiff_t" | "intptr_t" => return Some(Long.into()),
            _ => {}
        }
        let (stem, digits) =
            name.split_at(name.find(|letter: char| letter.is_ascii_digit()).unwrap_or(name.len()));
        let scalar = Scalar::ALL.into_iter().find(|scalar| scalar.name() == stem)?;
        let width = match digits {
            "" => 1,
            _ => Self::WIDTHS.into_iter().find(|width| width.to_string() == digits && scalar != Bool)?,
        };
        Some(Self { scalar, width, is_complex: false })
    }

    /// A vector of three takes the room of four.
    pub fn bytes(self) -> usize {
        self.scalar.bytes() * self.width.next_power_of_two()
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self { scalar, width: 1, is_complex: false }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.is_complex {
            return out.write_str("cfloat");
        }
        out.write_str(self.scalar.name())?;
        if self.width > 1 { write!(out, "{}", self.width) } else { Ok(()) }
    }
}
