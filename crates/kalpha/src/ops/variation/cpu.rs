use fearless_simd::dispatch;
use rayon::prelude::*;

use super::{Ascent, Descent};
use crate::device::Cpu;

pub(super) fn ascend(
    cpu: &Cpu,
    [slices, height, width]: [usize; 3],
    field: &mut [f32],
    volume: &[f32],
    next: Option<&[f32]>,
    ascent: Ascent,
) {
    let area = height * width;
    let ascend_slice = |(z, field): (usize, &mut [f32])| {
        let slice = &volume[z * area..];
        let behind = if z + 1 < slices { &slice[area..] } else { next.unwrap_or(slice) };
        let (along_z, rest) = field.split_at_mut(area);
        let (along_y, along_x) = rest.split_at_mut(area);
        let rows =
            (along_z.par_chunks_mut(width), along_y.par_chunks_mut(width), along_x.par_chunks_mut(width));
        rows.into_par_iter().enumerate().for_each(|(y, (along_z, along_y, along_x))| {
            let [row, behind, below] =
                [&slice[y * width..], &behind[y * width..], &slice[(y + 1).min(height - 1) * width..]]
                    .map(|values| &values[..width]);
            let last = width - 1;
            let (along_z, last_z) = along_z.split_at_mut(last);
            let (along_y, last_y) = along_y.split_at_mut(last);
            let (along_x, last_x) = along_x.split_at_mut(last);
            let gradient = [behind[last] - row[last], below[last] - row[last], 0.0];
            ascend_voxel([&mut last_z[0], &mut last_y[0], &mut last_x[0]], gradient, ascent);
            dispatch!(cpu.level, _ => ascend_row([along_z, along_y, along_x], [row, behind, below], ascent));
        });
    };
    cpu.pool.install(|| field.par_chunks_mut(3 * area).take(slices).enumerate().for_each(ascend_slice));
}

/// Steps the field of all voxels of a row but its last.
#[inline(always)]
fn ascend_row(
    [along_z, along_y, along_x]: [&mut [f32]; 3],
    [row, behind, below]: [&[f32]; 3],
    ascent: Ascent,
) {
    let fields = along_z.iter_mut().zip(along_y).zip(along_x);
    let voxels = row.iter().zip(&row[1..]).zip(behind).zip(below);
    for (((z, y), x), (((own, right), behind), below)) in fields.zip(voxels) {
        ascend_voxel([z, y, x], [behind - own, below - own, right - own], ascent);
    }
}

#[inline(always)]
fn ascend_voxel([z, y, x]: [&mut f32; 3], gradient: [f32; 3], Ascent { step, radius, relaxation }: Ascent) {
    let moved = [*z + step * gradient[0], *y + step * gradient[1], *x + step * gradient[2]];
    let length = (moved[0] * moved[0] + moved[1] * moved[1] + moved[2] * moved[2]).sqrt();
    let scale = if length > radius { radius / length } else { 1.0 };
    *z += relaxation * (moved[0] * scale - *z);
    *y += relaxation * (moved[1] * scale - *y);
    *x += relaxation * (moved[2] * scale - *x);
}

pub(super) fn descend(
    cpu: &Cpu,
    width: usize,
    volume: &mut [f32],
    slope: &mut [f32],
    mask: &[f32],
    descent: Descent,
) {
    let Descent { step, relaxation, bounds: [low, high] } = descent;
    let descend_row = |(number, (voxels, slopes)): (usize, (&mut [f32], &mut [f32]))| {
        for ((voxel, slope), &weight) in
            voxels.iter_mut().zip(slopes).zip(&mask[number * width % mask.len()..])
        {
            let change = (*voxel - step * *slope).clamp(low, high) - *voxel;
            *slope = if weight != 0.0 { change } else { 0.0 };
            *voxel = if weight != 0.0 { (*voxel + relaxation * change).clamp(low, high) } else { *voxel };
        }
    };
    let rows = volume.par_chunks_mut(width).zip(slope.par_chunks_mut(width));
    cpu.pool.install(|| rows.enumerate().with_min_len(16).for_each(descend_row));
}

pub(super) fn add_transposed(
    cpu: &Cpu,
    [slices, height, width]: [usize; 3],
    volume: &mut [f32],
    field: &[f32],
    previous: Option<&[f32]>,
    factor: f32,
) {
    let area = height * width;
    let zeros = vec![0.0; width];
    let add_row = |(number, row): (usize, &mut [f32])| {
        let z = number / height;
        let y = number % height;
        let [along_z, along_y, along_x] =
            [0, 1, 2].map(|axis| &field[(3 * z + axis) * area + y * width..][..width]);
        let before = if z > 0 { Some(&field[3 * (z - 1) * area..]) } else { previous }
            .map_or(&zeros[..], |slice| &slice[y * width..][..width]);
        let above = if y > 0 { &field[(3 * z + 1) * area + (y - 1) * width..][..width] } else { &zeros };
        let term =
            |x: usize, left: f32| (before[x] - along_z[x]) + (above[x] - along_y[x]) + (left - along_x[x]);
        let row = &mut row[..width];
        row[0] += factor * term(0, 0.0);
        for x in 1..width {
            row[x] += factor * term(x, along_x[x - 1]);
        }
    };
    cpu.pool.install(|| volume.par_chunks_mut(width).take(slices * height).enumerate().for_each(add_row));
}
