//! The types that arrays hold.

use kalpha_gpu::Scalar;
use kalpha_io::Dtype;
use num_complex::Complex;

/// What the library needs of the types. Users can neither see nor implement it.
pub(crate) mod sealed {
    pub trait Stored: bytemuck::Pod + Send + Sync {
        const DTYPE: super::Dtype;
        /// The name in OpenCL C of the type, or of each part of a complex number.
        const PART: &'static str;
    }

    pub trait Number: Stored {
        /// Whether a kernel needs `double` to hold every value.
        const NEEDS_DOUBLE: bool;
        fn widen(self) -> f64;
    }

    pub trait Floating: Number + kalpha_fft::Precision {
        const COMPLEX: super::Dtype;
        fn narrow(value: f64) -> Self;
    }
}

/// A type that an [`Array`](crate::Array) can hold: a [`Real`], or a [`Complex`] of a [`Float`].
pub trait Element: sealed::Stored {}

/// An integer of 8 to 64 bits, `f32` or `f64`.
pub trait Real: Element + sealed::Number {}

/// `f32` or `f64`.
pub trait Float: Real + sealed::Floating {}

macro_rules! reals {
    ($($T:ty: $dtype:ident, $needs_double:literal;)*) => { $(
        impl sealed::Stored for $T {
            const DTYPE: Dtype = Dtype::$dtype;
            const PART: &'static str = <$T as Scalar>::NAME;
        }

        impl sealed::Number for $T {
            const NEEDS_DOUBLE: bool = $needs_double;

            #[inline(always)]
            fn widen(self) -> f64 {
                self as f64
            }
        }

        impl Element for $T {}
        impl Real for $T {}
    )* };
}
reals! {
    u8: U8, false; i8: I8, false; u16: U16, false; i16: I16, false; f32: F32, false;
    u32: U32, true; i32: I32, true; u64: U64, true; i64: I64, true; f64: F64, true;
}

macro_rules! floats {
    ($($T:ty: $complex:ident;)*) => { $(
        impl sealed::Floating for $T {
            const COMPLEX: Dtype = Dtype::$complex;

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as $T
            }
        }

        impl Float for $T {}
    )* };
}
floats! { f32: C64; f64: C128; }

impl<T: Float> sealed::Stored for Complex<T> {
    const DTYPE: Dtype = T::COMPLEX;
    const PART: &'static str = T::PART;
}

impl<T: Float> Element for Complex<T> {}
