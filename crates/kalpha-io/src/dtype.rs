//! The types of number that files hold.

use rayon::prelude::*;

/// A number type, in this machine's byte order. The complex ones are named by their whole size, as in NumPy.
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
    C64,
    C128,
}

/// Evaluates `$body` with `$T` as the Rust type of a [`Dtype`], or of each part of a complex one.
#[macro_export]
macro_rules! with_dtype {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_dtype!(@each $dtype, $T, $body, U8 => u8, I8 => i8, U16 => u16, I16 => i16, U32 => u32,
            I32 => i32, U64 => u64, I64 => i64, F32 | C64 => f32, F64 | C128 => f64)
    };
    (@each $dtype:expr, $T:ident, $body:expr, $($($variant:ident)|+ => $rust:ty),*) => {
        match $dtype {
            $($($crate::Dtype::$variant)|+ => {
                type $T = $rust;
                $body
            })*
        }
    };
}

impl Dtype {
    pub(crate) const ALL: [Self; 12] = {
        use Dtype::*;
        [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64, C64, C128]
    };

    /// Bytes in one value.
    pub fn size(self) -> usize {
        self.parts() * self.part_size()
    }

    /// Whether a value has a real and an imaginary part.
    pub fn is_complex(self) -> bool {
        self.family() == 'c'
    }

    /// NumPy's name for the type.
    pub fn name(self) -> String {
        let family = match self.family() {
            'u' => "uint",
            'i' => "int",
            'f' => "float",
            _ => "complex",
        };
        format!("{family}{}", 8 * self.size())
    }

    fn parts(self) -> usize {
        1 + usize::from(self.is_complex())
    }

    pub(crate) fn part_size(self) -> usize {
        with_dtype!(self, T => size_of::<T>())
    }

    /// NumPy's letter for the type's family.
    pub(crate) fn family(self) -> char {
        match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => 'u',
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => 'i',
            Self::F32 | Self::F64 => 'f',
            Self::C64 | Self::C128 => 'c',
        }
    }

    pub(crate) fn of(family: char, size: usize) -> Option<Self> {
        Self::ALL.into_iter().find(|dtype| (dtype.family(), dtype.size()) == (family, size))
    }

    /// The real type that has this [name](Self::name).
    pub(crate) fn real_named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|dtype| dtype.name() == name && !dtype.is_complex())
    }

    /// The type that carries the bits of a NumPy type such as `f4`. Booleans are `U8`, and 16-bit floats are `U16`.
    pub(crate) fn of_numpy_code(code: &str) -> Option<Self> {
        let mut letters = code.chars();
        let family = letters.next()?;
        let size = letters.as_str().parse().ok()?;
        match (family, size) {
            ('b', 1) => Some(Self::U8),
            ('f', 2) => Some(Self::U16),
            _ => Self::of(family, size),
        }
    }

    /// Whether values can become `target`, losing at most precision.
    pub(crate) fn converts_to(self, target: Self) -> bool {
        self == target || target.is_complex() || (target.family() == 'f' && !self.is_complex())
    }

    /// The real value that `bytes` hold, which need not be aligned.
    #[allow(clippy::unnecessary_cast)]
    pub(crate) fn number_in(self, bytes: &[u8]) -> f64 {
        with_dtype!(self, T => bytemuck::pod_read_unaligned::<T>(&bytes[..size_of::<T>()]) as f64)
    }

    /// Fills `out` with values of `target`, from a `read` that gives this type.
    pub(crate) fn read_as(
        self,
        target: Self,
        out: &mut [u8],
        read: impl FnOnce(&mut [u8]) -> crate::Result<()>,
    ) -> crate::Result<()> {
        if self == target {
            return read(out);
        }
        with_aligned(out.len() / target.size() * self.size(), |stored| {
            read(stored)?;
            self.convert(stored, target, out);
            Ok(())
        })
    }

    /// Converts `from` into `to`, of a floating or complex `target`. Both must be aligned for their types.
    #[allow(clippy::unnecessary_cast)]
    pub(crate) fn convert(self, from: &[u8], target: Self, to: &mut [u8]) {
        const VALUES_A_TASK: usize = 1 << 16;
        fn spread<A: bytemuck::Pod, B: bytemuck::Pod>(
            from: &[u8],
            to: &mut [u8],
            gains_part: bool,
            cast: impl Fn(A) -> B,
        ) {
            let from = bytemuck::cast_slice::<u8, A>(from).iter().map(|&value| cast(value));
            match gains_part {
                true => bytemuck::cast_slice_mut(to)
                    .iter_mut()
                    .zip(from)
                    .for_each(|(to, re)| *to = [re, B::zeroed()]),
                false => bytemuck::cast_slice_mut(to).iter_mut().zip(from).for_each(|(to, from)| *to = from),
            }
        }
        let gains_part = target.parts() > self.parts();
        let tasks = from
            .par_chunks(VALUES_A_TASK * self.size())
            .zip(to.par_chunks_mut(VALUES_A_TASK * target.size()));
        tasks.for_each(|(from, to)| {
            with_dtype!(self, T => match target.part_size() {
                4 => spread(from, to, gains_part, |value: T| value as f32),
                _ => spread(from, to, gains_part, |value: T| value as f64),
            })
        });
    }
}

/// Turns 16-bit floats into as many of 32 bits. Both are in this machine's byte order, and neither need be aligned.
pub(crate) fn widen_float16(from: &[u8], to: &mut [u8]) {
    for (from, to) in from.as_chunks().0.iter().zip(to.as_chunks_mut().0) {
        *to = half::f16::from_ne_bytes(*from).to_f32().to_ne_bytes();
    }
}

/// Runs `work` on zeroed bytes that are aligned for any type, if there is memory for them.
pub(crate) fn with_aligned<R>(
    bytes: usize,
    work: impl FnOnce(&mut [u8]) -> crate::Result<R>,
) -> crate::Result<R> {
    let refusal = |()| crate::Error::Input(format!("out of memory while reading {bytes} bytes at once"));
    let mut words = bytemuck::try_zeroed_vec::<u64>(bytes.div_ceil(8)).map_err(refusal)?;
    work(&mut bytemuck::cast_slice_mut(&mut words)[..bytes])
}
