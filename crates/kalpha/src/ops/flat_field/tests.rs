use kalpha_io::with_dtype;

use super::*;
use crate::testing::{devices, noise};

const VIEWS: usize = 40;
const COLUMNS: usize = 150;
const DARK: f32 = 10.0;
const FLAT: f32 = 2010.0;

/// Converts one row into an array with room for two. The even views come first in angle, then the odd ones.
fn convert(device: &Device, dtype: Dtype, counts: &[u8], flats: &[f32]) -> (Vec<Vec<f32>>, Repairs) {
    let angles: Vec<_> = (0..VIEWS).map(|view| (view / 2 + view % 2 * VIEWS) as f64 * 0.04).collect();
    let reference: Vec<_> = [DARK; COLUMNS]
        .into_iter()
        .chain(flats.iter().map(|&flat| if flat > DARK { 1.0 / (flat - DARK) } else { f32::NAN }))
        .collect();
    let counts = Array::from_slice(device, &[counts.len()], counts).unwrap();
    let reference = Array::from_slice(device, &[2, COLUMNS], &reference).unwrap();
    let mut attenuation = Array::zeros(device, &[VIEWS, 2, COLUMNS]).unwrap();
    let plan = FlatField::new(
        device,
        Values::Counts(dtype),
        (&angles, 74.5),
        &vec![0.0; angles.len()],
        [2, COLUMNS],
    )
    .unwrap();
    let repairs = plan
        .run(
            &RawRows { values: counts.bytes(), skipped: 0, factors: None, reference: &reference, rows: 1 },
            &mut attenuation,
        )
        .unwrap();
    let lines =
        attenuation.to_vec().unwrap().chunks(2 * COLUMNS).map(|frame| frame[..COLUMNS].to_vec()).collect();
    (lines, repairs[0])
}

/// An attenuation that is linear along a line, so that interpolation restores it exactly.
fn truth(view: usize, column: usize) -> f32 {
    0.01 * view as f32 + 0.002 * column as f32
}

fn damaged(device: &Device, damage: impl Fn(&mut [[f32; COLUMNS]], &mut [f32])) -> (Vec<Vec<f32>>, Repairs) {
    let count = |view, column| DARK + (FLAT - DARK) * (-truth(view, column)).exp();
    let mut counts: Vec<_> =
        (0..VIEWS).map(|view| std::array::from_fn(|column| count(view, column))).collect();
    let mut flats = [FLAT; COLUMNS];
    damage(&mut counts, &mut flats);
    convert(device, Dtype::F32, bytemuck::cast_slice(&counts), &flats)
}

fn assert_near(value: f32, expected: f32, device: &Device) {
    assert!((value - expected).abs() < 2e-6, "{device:?}: {value} is not {expected}");
}

#[test]
#[allow(clippy::unnecessary_cast)]
fn every_type_gives_the_logarithm() {
    for device in devices() {
        for (dtype, most) in [(Dtype::U8, 240.0), (Dtype::U16, 65000.0), (Dtype::I32, 2e9), (Dtype::F32, 1e5)]
        {
            let counts =
                noise(VIEWS * COLUMNS, 3).into_iter().map(|value| (11.0 + value.abs() * most).floor());
            let bytes: Vec<u8> = with_dtype!(dtype, T => counts.clone().flat_map(|count| (count as T).to_ne_bytes()).collect());
            let (lines, repairs) = convert(&device, dtype, &bytes, &[FLAT; COLUMNS]);
            assert_eq!(repairs, Repairs::default());
            for (&value, count) in lines.iter().flatten().zip(counts) {
                assert_near(value, -(f64::from(count - DARK) / f64::from(FLAT - DARK)).ln() as f32, &device);
            }
        }
    }
}

#[test]
fn dead_pixels_gaps_and_glitches_are_interpolated() {
    for device in devices() {
        let (lines, repairs) = damaged(&device, |counts, flats| {
            flats[20..30].fill(DARK);
            flats[40] = f32::NAN;
            counts.iter_mut().for_each(|line| line[127] = 0.0);
            counts[5][60..66].fill(DARK);
            counts[7][90..93].copy_from_slice(&[f32::NAN, f32::INFINITY, f32::NEG_INFINITY]);
            counts.iter_mut().for_each(|line| line[100..104].fill(DARK));
            counts[9][0] = -1.0;
            counts[9][COLUMNS - 1] = f32::NAN;
        });
        assert_eq!(repairs, Repairs { interpolated: 16 * VIEWS as u32 + 11, ..Repairs::default() });
        for (view, line) in lines.iter().enumerate() {
            for (column, &value) in line.iter().enumerate() {
                let nearest = if view == 9 { column.clamp(1, COLUMNS - 2) } else { column };
                assert_near(value, truth(view, nearest), &device);
            }
        }
    }
}

#[test]
fn an_opaque_rod_in_air_stays_opaque() {
    for device in devices() {
        let (lines, repairs) = damaged(&device, |counts, _| {
            counts.iter_mut().enumerate().for_each(|(view, line)| line[50 + view..][..4].fill(DARK));
        });
        assert_eq!(repairs, Repairs { opaque: 4 * VIEWS as u32, ..Repairs::default() });
        assert_near(lines[8][59], (2.0 * (FLAT - DARK)).ln(), &device);
        assert_near(lines[8][57], truth(8, 57), &device);
    }
}

#[test]
fn a_dropped_frame_takes_the_nearest_angle_and_a_long_dropout_is_lost() {
    for device in devices() {
        let (lines, repairs) =
            damaged(&device, |counts, _| (counts[0], counts[11]) = ([f32::NAN; COLUMNS], [0.0; COLUMNS]));
        assert_eq!(repairs, Repairs { copied_lines: 2, ..Repairs::default() });
        assert_eq!((&lines[0], &lines[11]), (&lines[2], &lines[9]));
        let (_, repairs) = damaged(&device, |counts, _| {
            counts.iter_mut().skip(1).step_by(2).for_each(|line| line.fill(0.0))
        });
        assert_eq!(repairs, Repairs { copied_lines: 8, lost_lines: 12, ..Repairs::default() });
    }
}

#[test]
fn zeros_are_opaque_only_if_they_last_and_fixed_columns_only_on_the_axis() {
    for device in devices() {
        let (lines, repairs) = damaged(&device, |counts, _| {
            [12, 14].into_iter().for_each(|view| counts[view][45..55].fill(0.0))
        });
        assert_eq!(repairs, Repairs { interpolated: 20, ..Repairs::default() });
        assert_near(lines[12][50], truth(12, 50), &device);
        let (_, repairs) =
            damaged(&device, |counts, _| counts.iter_mut().for_each(|line| line[70..80].fill(0.0)));
        assert_eq!(repairs, Repairs { opaque: 10 * VIEWS as u32, ..Repairs::default() });
    }
}

#[test]
fn dark_noise_and_a_mostly_unknown_line_are_blank() {
    for device in devices() {
        let (lines, repairs) = damaged(&device, |counts, _| {
            counts[2]
                .iter_mut()
                .zip(noise(COLUMNS, 1))
                .for_each(|(count, noise)| *count = DARK + 3.0 * noise);
            counts[11][20..].fill(f32::NAN);
        });
        assert_eq!(repairs, Repairs { copied_lines: 2, ..Repairs::default() });
        assert_eq!((&lines[2], &lines[11]), (&lines[0], &lines[9]));
    }
}

#[test]
fn a_masked_count_is_unknown() {
    let counts: Vec<_> =
        (0..VIEWS * COLUMNS).map(|at| if at % COLUMNS == 5 { u32::MAX } else { 1010 }).collect();
    for device in devices() {
        let (lines, repairs) = convert(&device, Dtype::U32, bytemuck::cast_slice(&counts), &[FLAT; COLUMNS]);
        assert_eq!(repairs.interpolated, VIEWS as u32);
        assert_near(lines[3][5], 2f32.ln(), &device);
    }
}
