use glam::{Vec3, Vec4};
use rayon::prelude::*;

use super::{Packed, Reading, Rig, RowsRead, half};
use crate::{Array, Result};

/// The two pixels between which a place lies, each with its weight.
#[inline(always)]
fn neighbours(place: f32) -> [(isize, f32); 2] {
    let before = place as isize - isize::from(place < 0.0);
    let share = place - before as f32;
    [(before, 1.0 - share), (before + 1, share)]
}

pub(super) fn splat(
    rig: &Rig,
    poses: &[Packed],
    reading: &Reading,
    volume: &Array<f32>,
    lines: &mut Array<f32>,
) -> Result<()> {
    let [depth, height, width] = rig.shape;
    let rows = rig.detector[0] as isize;
    let [middle_row, middle_column] = rig.detector.map(|count| half(count) as f32);
    let middle = Vec3::from([width, height, depth].map(|count| half(count) as f32));
    let padded = lines.shape()[2];
    let values = volume.host()?;

    let splat_view = |(frame, pose): (&mut [f32], &Packed)| {
        let mut add_to_row = |row: isize, column: f32, value: f32| {
            let row = if reading.rows == RowsRead::WithEdges { row.clamp(0, rows - 1) } else { row };
            for (column, weight) in neighbours(column) {
                if reading.columns.contains(&column) && (0..rows).contains(&row) {
                    let stored = if column < 0 { column + padded as isize } else { column };
                    frame[row as usize * padded + stored as usize] += weight * value;
                }
            }
        };
        let matrix = pose.matrix.map(Vec4::from);
        for (number, line) in values.chunks(width).enumerate() {
            let slice = number / height;
            let first = Vec3::new(0.0, (number % height) as f32, slice as f32) - middle;
            let start = Vec3::from(matrix.map(|row| row.dot(first.extend(1.0))));
            let step = Vec3::from(matrix.map(|row| row.x));
            for (x, value) in line.iter().enumerate() {
                let seen = start + x as f32 * step;
                let scale = seen.z.recip();
                let column = seen.x * scale + middle_column;
                if column < reading.limits[0] || column > reading.limits[1] {
                    continue;
                }
                let value = value * scale * scale;
                if reading.rows == RowsRead::Own {
                    add_to_row(slice as isize, column, value);
                    continue;
                }
                for (row, weight) in neighbours(seen.y * scale + middle_row) {
                    add_to_row(row, column, weight * value);
                }
            }
        }
    };
    let frames = lines.host_mut()?.par_chunks_mut(rig.detector[0] * padded).zip(poses);
    volume.device().cpu().pool.install(|| frames.for_each(splat_view));
    Ok(())
}
