//! The types of number that files hold.

/// A number type, in this machine's byte order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Dtype {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

/// Evaluates `$body` with `$T` as the Rust type of a [`Dtype`].
#[macro_export]
macro_rules! with_dtype {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_dtype!(@each $dtype, $T, $body,
            U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64)
    };
    (@each $dtype:expr, $T:ident, $body:expr, $($variant:ident $rust:ty),*) => {
        match $dtype {
            $($crate::Dtype::$variant => {
                type $T = $rust;
                $body
            })*
        }
    };
}

impl Dtype {
    const ALL: [Self; 10] = {
        use Dtype::*;
        [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64]
    };

    /// Bytes in one value.
    pub fn size(self) -> usize {
        with_dtype!(self, T => size_of::<T>())
    }

    /// NumPy's letter for the type's family.
    pub(crate) fn family(self) -> char {
        match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => 'u',
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => 'i',
            Self::F32 | Self::F64 => 'f',
        }
    }

    pub(crate) fn of(family: char, size: usize) -> Option<Self> {
        Self::ALL.into_iter().find(|dtype| (dtype.family(), dtype.size()) == (family, size))
    }

    /// Converts `bytes`, which hold this type and are aligned for it, to the nearest `f64` values.
    #[allow(clippy::unnecessary_cast)]
    pub(crate) fn widen(self, bytes: &[u8]) -> Vec<f64> {
        with_dtype!(self, T => bytemuck::cast_slice::<u8, T>(bytes).iter().map(|&value| value as f64).collect())
    }
}
