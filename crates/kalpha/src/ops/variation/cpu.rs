use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::device::Cpu;

pub(super) fn ascend(
    cpu: &Cpu,
    [slices, height, width]: [usize; 3],
    field: &mut [f32],
    volume: &[f32],
    next: Option<&[f32]>,
    [step, radius]: [f32; 2],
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
            let [row, behind, below] = [&slice[y * width..], &behind[y * width..], &slice[(y + 1).min(height - 1) * width..]].map(|values| &values[..width]);
            dispatch!(cpu.level, _ => {
                for (field, others) in [(&mut *along_z, behind), (&mut *along_y, below), (&mut *along_x, &row[1..])] {
                    field.iter_mut().zip(others).zip(row).for_each(|((field, other), own)| *field += step * (other - own));
                }
                for ((z, y), x) in along_z.iter_mut().zip(along_y).zip(along_x) {
                    let length = (*z * *z + *y * *y + *x * *x).sqrt();
                    let scale = if length > radius { radius / length } else { 1.0 };
                    (*z, *y, *x) = (*z * scale, *y * scale, *x * scale);
                }
            });
        });
    };
    cpu.pool.install(|| field.par_chunks_mut(3 * area).take(slices).enumerate().for_each(ascend_slice));
}

pub(super) fn add_transposed(
    cpu: &Cpu,
    [slices, height, width]: [usize; 3],
    volume: &mut [f32],
    field: &[f32],
    previous: Option<&[f32]>,
    factor: f32,
) {
    let (area, zeros) = (height * width, vec![0.0; width]);
    let add_row = |(number, row): (usize, &mut [f32])| {
        let (z, y) = (number / height, number % height);
        let [along_z, along_y, along_x] =
            [0, 1, 2].map(|axis| &field[(3 * z + axis) * area + y * width..][..width]);
        let before = if z > 0 { Some(&field[3 * (z - 1) * area..]) } else { previous }
            .map_or(&zeros[..], |slice| &slice[y * width..][..width]);
        let above = if y > 0 { &field[(3 * z + 1) * area + (y - 1) * width..][..width] } else { &zeros };
        for x in 0..width {
            let left = if x > 0 { along_x[x - 1] } else { 0.0 };
            row[x] += factor * ((before[x] - along_z[x]) + (above[x] - along_y[x]) + (left - along_x[x]));
        }
    };
    cpu.pool.install(|| volume.par_chunks_mut(width).take(slices * height).enumerate().for_each(add_row));
}
