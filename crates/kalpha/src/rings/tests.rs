use std::f64::consts::{PI, TAU};

use super::{RingFilter, Rings};
use crate::testing::{devices, distance, noise};
use crate::{Array, Device, DeviceId};

const METHODS: [Rings; 3] = [Rings::Vo, Rings::Wavelet, Rings::Mean];
const WIDTH: usize = 30;

/// A cylinder parallel to the axis: x, y, radius and attenuation, with half the detector's width as the unit of length.
type Rod = [f64; 4];

const BODY: [Rod; 3] = [[0.06, -0.04, 0.6, 1.0], [0.25, 0.2, 0.15, 1.0], [-0.3, 0.1, 0.07, -0.7]];
const WIRE: [Rod; 1] = [[0.004, 0.008, 0.05, 5.0]];
const TUBE: [Rod; 2] = [[0.0, 0.0, 0.88, 2.0], [0.0, 0.0, 0.8, -2.0]];
const THIN_TUBE: [Rod; 2] = [[0.0, 0.02, 0.85, 3.0], [0.0, 0.02, 0.83, -3.0]];

/// One row of a scan in parallel beam.
#[derive(Clone)]
struct Sinogram {
    columns: usize,
    axis: Option<f64>,
    angles: Vec<f64>,
    values: Vec<f32>,
}

impl Sinogram {
    /// The exact line integrals of the body and some `rods`, in `[views, columns]` over a `turn`.
    fn new(rods: &[Rod], [views, columns]: [usize; 2], turn: f64, axis: f64) -> Self {
        let angles: Vec<_> = (0..views).map(|view| turn * view as f64 / views as f64).collect();
        let integral = |angle: f64, column: f64| {
            let place = (column - axis) * 2.0 / columns as f64;
            let chord = |&[x, y, radius, value]: &Rod| {
                let miss = place - x * angle.cos() - y * angle.sin();
                2.0 * value * (radius * radius - miss * miss).max(0.0).sqrt()
            };
            BODY.iter().chain(rods).map(chord).sum::<f64>()
        };
        let pixel = |index: usize| {
            let ray = |shift: f64| integral(angles[index / columns], (index % columns) as f64 + shift);
            ((ray(-0.25) + ray(0.25)) / 2.0) as f32
        };
        let values = (0..views * columns).map(pixel).collect();
        Self { columns, axis: Some(axis), angles, values }
    }

    /// The same row, with each value replaced by `change(view, column, value)`.
    fn changed(&self, change: impl Fn(usize, usize, f32) -> f32) -> Self {
        let changed = |(index, &value)| change(index / self.columns, index % self.columns, value);
        Self { values: self.values.iter().enumerate().map(changed).collect(), ..self.clone() }
    }

    fn with_noise(&self, size: f32) -> Self {
        let noise = noise(self.values.len(), 3);
        self.changed(|view, column, value| value + size * noise[view * self.columns + column])
    }

    fn filtered_on(&self, device: &Device, method: Rings) -> Vec<f32> {
        let mut array =
            Array::from_slice(device, &[self.angles.len(), 1, self.columns], &self.values).unwrap();
        let mut filter = RingFilter::new(device, method, WIDTH, &self.angles, [1, self.columns]).unwrap();
        filter.run(&mut array, &[self.axis]).unwrap();
        array.to_vec().unwrap()
    }

    fn filtered(&self, method: Rings) -> Vec<f32> {
        self.filtered_on(&Device::open(DeviceId::Cpu).unwrap(), method)
    }

    /// The share that a filter leaves of the difference between this row and a `sound` one.
    fn share_left(&self, method: Rings, sound: &Self) -> f64 {
        distance(&self.filtered(method), &sound.values) / distance(&self.values, &sound.values)
    }
}

/// A noisy row with a centred tube, whose axis is in column 129.3.
fn usual_row() -> Sinogram {
    Sinogram::new(&TUBE, [200, 256], PI, 129.3).with_noise(0.005)
}

/// The differences between neighbouring values. They weigh narrow stripes more than wide ones, as a reconstruction does.
fn differences(values: &[f32]) -> Vec<f32> {
    values.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

#[test]
fn a_row_without_stripes_is_left_alone() {
    let scans =
        [([90, 64], PI, 32.2), ([24, 128], PI, 63.5), ([240, 200], TAU, 170.4), ([64, 2048], PI, 1030.0)];
    for (shape, turn, axis) in scans {
        for rods in [&[][..], &WIRE, &TUBE, &THIN_TUBE] {
            let exact = Sinogram::new(rods, shape, turn, axis);
            for row in [exact.with_noise(0.01), exact] {
                for method in METHODS {
                    let harm = distance(&row.filtered(method), &row.values);
                    assert!(harm < 3e-3, "{method} on {rods:?} in {shape:?}: {harm}");
                }
            }
        }
    }
}

#[test]
fn without_the_axis_a_thick_wire_and_a_tube_hardly_change() {
    for rods in [&WIRE[..], &TUBE] {
        let row = Sinogram { axis: None, ..Sinogram::new(rods, [200, 256], PI, 129.3) };
        for method in METHODS {
            assert!(distance(&row.filtered(method), &row.values) < 1e-2, "{method} on {rods:?}");
        }
    }
}

#[test]
fn single_stripes_go_and_the_tube_beside_them_stays() {
    let sound = usual_row();
    // The last stripe is its own mirror image.
    let striped = sound.changed(|_, column, value| match column {
        45 | 190..=191 => value + 0.1,
        80..=94 => value - 0.06,
        124..=135 => value + 0.05,
        _ => value,
    });
    for (axis, bound) in [(sound.axis, 0.2), (None, 0.4)] {
        for method in METHODS {
            let left = Sinogram { axis, ..striped.clone() }.share_left(method, &sound);
            assert!(left < bound, "{method} about {axis:?}: {left}");
        }
    }
}

#[test]
fn vo_interpolates_columns_that_are_stuck_or_flicker() {
    let sound = usual_row();
    let flicker = noise(200, 5);
    let stuck_on_axis = sound.changed(|_, column, value| if column == 129 { 0.3 } else { value });
    let stuck = sound.changed(|_, column, value| if (100..103).contains(&column) { 0.3 } else { value });
    let flickering =
        sound.changed(|view, column, value| if column == 150 { value + flicker[view] } else { value });
    for (number, row) in [stuck_on_axis, stuck, flickering].iter().enumerate() {
        let left = row.share_left(Rings::Vo, &sound);
        assert!(left < 0.05, "row {number}: {left}");
    }
}

#[test]
fn stripes_in_every_column_shrink_alike_on_all_devices() {
    let sound = Sinogram::new(&[], [200, 256], PI, 129.3).with_noise(0.005);
    let offsets = noise(256, 7);
    let striped = sound.changed(|_, column, value| value + 0.02 * offsets[column]);
    for method in METHODS {
        let expected = striped.filtered(method);
        let left = distance(&differences(&expected), &differences(&sound.values))
            / distance(&differences(&striped.values), &differences(&sound.values));
        assert!(left < 0.3, "{method}: {left}");
        for device in devices() {
            assert!(
                distance(&striped.filtered_on(&device, method), &expected) < 1e-5,
                "{method} on {device:?}"
            );
        }
    }
}

#[test]
fn the_smallest_rows_can_be_filtered() {
    for shape in [[1, 1], [1, 9], [5, 2], [3, 3]] {
        for axis in [-4.0, 0.0, 0.5, 20.0] {
            let row = Sinogram::new(&[], shape, PI, axis).with_noise(0.1);
            for method in METHODS {
                assert!(row.filtered(method).iter().all(|value| value.is_finite()));
            }
        }
    }
}
