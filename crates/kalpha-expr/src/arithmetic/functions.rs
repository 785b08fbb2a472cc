//! The mathematical functions that OpenCL and CUDA both have, under the same names.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::Rows;

/// A function that is passed by its name is not inlined, and then not vectorised.
macro_rules! call {
    ($rows:ident.one, $function:path) => {
        $rows.one(
            #[inline(always)]
            |a| $function(a),
        )
    };
    ($rows:ident.two, $function:path) => {
        $rows.two(
            #[inline(always)]
            |a, b| $function(a, b),
        )
    };
}

macro_rules! functions {
    ($($rows:ident $count:literal { $($name:ident: $on_float:path, $on_double:path;)* })*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[allow(non_camel_case_types)]
        pub(crate) enum Function {
            $($($name,)*)*
        }

        impl Function {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$name => stringify!($name),)*)*
                }
            }

            pub fn operands(self) -> usize {
                match self {
                    $($(Self::$name)|* => $count,)*
                }
            }

            #[inline(always)]
            pub(super) fn on_floats(self, rows: Rows) {
                match self {
                    Self::log if are_positive_and_normal(rows.operands[0]) => call!(rows.one, log_of_normal),
                    $($(Self::$name => call!(rows.$rows, $on_float),)*)*
                }
            }

            #[inline(always)]
            pub(super) fn on_doubles(self, rows: Rows) {
                match self {
                    $($(Self::$name => call!(rows.$rows, $on_double),)*)*
                }
            }
        }
    };
}

functions! {
    one 1 {
        acos: f32::acos, f64::acos;
        acosh: area_cosine_of_float, area_cosine;
        asin: f32::asin, f64::asin;
        asinh: libm::asinhf, libm::asinh;
        atan: f32::atan, f64::atan;
        atanh: libm::atanhf, libm::atanh;
        cbrt: f32::cbrt, f64::cbrt;
        ceil: f32::ceil, f64::ceil;
        cos: f32::cos, f64::cos;
        cosh: f32::cosh, f64::cosh;
        erf: libm::erff, libm::erf;
        erfc: libm::erfcf, libm::erfc;
        exp: exponential, f64::exp;
        exp10: libm::exp10f, libm::exp10;
        exp2: f32::exp2, f64::exp2;
        expm1: f32::exp_m1, f64::exp_m1;
        fabs: f32::abs, f64::abs;
        floor: f32::floor, f64::floor;
        lgamma: libm::lgammaf, libm::lgamma;
        log: logarithm, f64::ln;
        log10: f32::log10, f64::log10;
        log1p: f32::ln_1p, f64::ln_1p;
        log2: f32::log2, f64::log2;
        logb: exponent_of_float, exponent;
        rint: f32::round_ties_even, f64::round_ties_even;
        round: f32::round, f64::round;
        sin: f32::sin, f64::sin;
        sinh: f32::sinh, f64::sinh;
        sqrt: f32::sqrt, f64::sqrt;
        tan: f32::tan, f64::tan;
        tanh: f32::tanh, f64::tanh;
        tgamma: libm::tgammaf, libm::tgamma;
        trunc: f32::trunc, f64::trunc;
    }
    two 2 {
        atan2: f32::atan2, f64::atan2;
        copysign: f32::copysign, f64::copysign;
        fmod: libm::fmodf, libm::fmod;
        hypot: length, f64::hypot;
        nextafter: libm::nextafterf, libm::nextafter;
        pow: f32::powf, f64::powf;
        remainder: libm::remainderf, libm::remainder;
    }
}

/// `libm` gives numbers for some negative values.
fn area_cosine(value: f64) -> f64 {
    if value < 1.0 { f64::NAN } else { libm::acosh(value) }
}

fn area_cosine_of_float(value: f32) -> f32 {
    area_cosine(value.into()) as f32
}

fn exponent(value: f64) -> f64 {
    match value {
        0.0 => f64::NEG_INFINITY,
        _ if value.is_finite() => libm::ilogb(value).into(),
        _ => value.abs(),
    }
}

fn exponent_of_float(value: f32) -> f32 {
    exponent(value.into()) as f32
}

// The system's functions are calls, which keep a loop from being vectorised. These are the ones that images meet most.

#[inline(always)]
fn length(a: f32, b: f32) -> f32 {
    let squares = f64::from(a) * f64::from(a) + f64::from(b) * f64::from(b);
    if a.is_infinite() | b.is_infinite() { f32::INFINITY } else { squares.sqrt() as f32 }
}

#[inline(always)]
fn are_positive_and_normal(floats: &[u8]) -> bool {
    let lowest = f32::MIN_POSITIVE.to_bits();
    let beyond = f32::INFINITY.to_bits();
    bytemuck::cast_slice(floats).iter().fold(0, |most, bits: &u32| bits.wrapping_sub(lowest).max(most))
        < beyond - lowest
}

/// The natural logarithm of a positive, normal and finite number, within 3 units in the last place.
#[inline(always)]
pub fn log_of_normal(value: f32) -> f32 {
    log_with_power(value, 0)
}

/// The logarithm of `value` times two to the `extra`.
#[inline(always)]
fn log_with_power(value: f32, extra: i32) -> f32 {
    // The value is 2^power times a number m between the roots of 1/2 and 2, and ln m = 2 atanh((m - 1) / (m + 1)).
    let power = (value.to_bits() as i32).wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let m = f32::from_bits(value.to_bits().wrapping_sub((power << 23) as u32));
    let ratio = (m - 1.0) / (m + 1.0);
    let square = ratio * ratio;
    let fourth = square * square;
    // In this order, few steps wait for one another.
    let series =
        2.0 + (square * (2.0 / 3.0) + fourth * (2.0 / 5.0 + square * (2.0 / 7.0) + fourth * (2.0 / 9.0)));
    (power + extra) as f32 * LN_2 + ratio * series
}

#[inline(always)]
fn logarithm(value: f32) -> f32 {
    let is_tiny = value < f32::MIN_POSITIVE;
    let finite =
        log_with_power(if is_tiny { value * (1 << 24) as f32 } else { value }, if is_tiny { -24 } else { 0 });
    let at_the_ends = if value == 0.0 { f32::NEG_INFINITY } else { value };
    let defined = if (value > 0.0) & (value < f32::INFINITY) { finite } else { at_the_ends };
    if value < 0.0 { f32::NAN } else { defined }
}

/// e to a power, in a form that vectorises.
#[inline(always)]
pub fn exponential(value: f32) -> f32 {
    // Adding this rounds to a whole number, which is then found in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    // ln 2 in two parts, the first so short that its products with a power are exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    let value = value.clamp(-110.0, 90.0);
    let rounded = value * LOG2_E + ROUNDER;
    let rest = value - (rounded - ROUNDER) * LN_2_HIGH - (rounded - ROUNDER) * LN_2_LOW;
    let tail = [720.0, 120.0, 24.0, 6.0, 2.0]
        .iter()
        .fold(1.0 / 5040.0, |sum, factorial| sum * rest + 1.0 / factorial);
    // Two factors reach the subnormal and infinite results that one cannot.
    let power = (rounded.to_bits() as i32).wrapping_sub(ROUNDER.to_bits() as i32);
    let two_to = |power: i32| f32::from_bits((power.wrapping_add(127) << 23) as u32);
    (1.0 + (rest + rest * rest * tail)) * two_to(power >> 1) * two_to(power - (power >> 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vectorised_functions_meet_the_accuracy_of_opencl() {
        let edges =
            [0.0, -0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, 88.722_83, 88.722_84, -103.97];
        for value in (0..=u32::MAX).step_by(1021).map(f32::from_bits).chain(edges) {
            let exact = f64::from(value);
            for (got, exact) in [(logarithm(value), exact.ln()), (exponential(value), exact.exp())] {
                let nearest = exact as f32;
                let unit = f64::from(nearest.abs().next_up() - nearest.abs());
                let is_close = got == nearest || (f64::from(got) - exact).abs() <= 3.0 * unit;
                assert!(
                    is_close || (got.is_nan() && exact.is_nan()),
                    "{value:e} gives {got:e}, not {exact:e}"
                );
            }
        }
    }
}
