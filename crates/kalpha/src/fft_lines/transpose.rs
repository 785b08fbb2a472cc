//! Turning the rows of a block in host memory into its columns.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, f64x4};

/// Of the squares that are turned in registers, if a value has eight bytes.
const SIDE: usize = 4;

/// Each array comes with the values from one of its rows to the next. `rows` and `columns` are those of `from`.
pub(crate) fn transpose<A: Pod>(
    level: Level,
    (from, from_pitch): (&[A], usize),
    (to, to_pitch): (&mut [A], usize),
    [rows, columns]: [usize; 2],
) {
    let whole = [rows, columns].map(|count| if size_of::<A>() == 8 { count / SIDE * SIDE } else { 0 });
    if !whole.contains(&0) {
        let from = (cast_slice(from), 2 * from_pitch);
        let to = (cast_slice_mut(to), 2 * to_pitch);
        dispatch!(level, simd => squares(simd, from, to, whole));
    }
    for column in if whole[0] == rows { whole[1] } else { 0 }..columns {
        for row in if column < whole[1] { whole[0] } else { 0 }..rows {
            to[column * to_pitch + row] = from[row * from_pitch + column];
        }
    }
}

#[inline(always)]
fn squares<S: Simd>(
    simd: S,
    (from, from_pitch): (&[f32], usize),
    (to, to_pitch): (&mut [f32], usize),
    [rows, columns]: [usize; 2],
) {
    // The short side is the inner loop, so that its cache lines are used at once.
    for long in (0..rows.max(columns)).step_by(SIDE) {
        for short in (0..rows.min(columns)).step_by(SIDE) {
            let [row, column] = if rows > columns { [long, short] } else { [short, long] };
            let from = &from[row * from_pitch + 2 * column..];
            let to = &mut to[column * to_pitch + 2 * row..];
            let mut square = [f64x4::splat(simd, 0.0); SIDE];
            for (line, values) in square.iter_mut().enumerate() {
                *values = f32x8::from_slice(simd, &from[line * from_pitch..][..2 * SIDE]).bitcast();
            }
            for _ in 0..2 {
                let [a, b, c, d] = square;
                square = [a.zip_low(c), a.zip_high(c), b.zip_low(d), b.zip_high(d)];
            }
            for (line, values) in square.into_iter().enumerate() {
                values.bitcast::<f32x8<S>>().store_slice(&mut to[line * to_pitch..][..2 * SIDE]);
            }
        }
    }
}
