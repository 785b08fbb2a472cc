//! Permutes floats with x86's own instructions. The portable vectors can only permute bytes, which takes several times as long.

use std::arch::x86_64::*;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, i32x8, i32x16, kernel};

use super::{Floats, Integers, lane_count};

kernel!(
    #[inline(always)]
    fn pick_16(token: Avx512, low: __m512, high: __m512, indices: __m512i) -> __m512 {
        _mm512_permutex2var_ps(low, indices, high)
    }
);

kernel!(
    #[inline(always)]
    fn pick_8(token: Avx2, low: __m256, high: __m256, indices: __m256i) -> __m256 {
        let is_high = _mm256_castsi256_ps(_mm256_slli_epi32::<28>(indices));
        _mm256_blendv_ps(
            _mm256_permutevar8x32_ps(low, indices),
            _mm256_permutevar8x32_ps(high, indices),
            is_high,
        )
    }
);

#[inline(always)]
pub fn pick<S: Simd>(simd: S, [low, high]: [Floats<S>; 2], indices: Integers<S>) -> Option<Floats<S>> {
    if lane_count::<S>() == 16 {
        let token = simd.level().as_avx512()?;
        let low = f32x16::from_slice(token, low.as_slice()).into();
        let high = f32x16::from_slice(token, high.as_slice()).into();
        let indices = i32x16::from_slice(token, indices.as_slice()).into();
        let picked: f32x16<_> = pick_16(token, low, high, indices).simd_into(token);
        Some(Floats::<S>::from_slice(simd, picked.as_slice()))
    } else if lane_count::<S>() == 8 {
        let token = simd.level().as_avx2()?;
        let low = f32x8::from_slice(token, low.as_slice()).into();
        let high = f32x8::from_slice(token, high.as_slice()).into();
        let indices = i32x8::from_slice(token, indices.as_slice()).into();
        let picked: f32x8<_> = pick_8(token, low, high, indices).simd_into(token);
        Some(Floats::<S>::from_slice(simd, picked.as_slice()))
    } else {
        None
    }
}
