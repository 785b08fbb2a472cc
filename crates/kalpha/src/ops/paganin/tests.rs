use super::*;
use crate::Array;
use crate::testing::devices;

#[test]
fn each_wave_of_the_transmission_is_damped_as_the_formula_says() {
    // Wide frames take the transform that is split into stages.
    for (views, columns, sharpening) in [(3, 91, 0.0), (3, 91, 0.8), (1, 13_000, 0.0)] {
        let response @ Response { length, deviation, .. } =
            Response { length: 1.5, sharpening, deviation: 0.8 };
        let rows = 80;
        let own = 30..50;
        let margin = response.reach();
        let attenuation = |is_damped: bool, view: usize, row: usize, column: usize| {
            let [down, along] = [0.3 + 0.2 * view as f64, 0.7];
            let square = down * down + along * along;
            let unsharp = 1.0 + sharpening - sharpening * (-0.5 * deviation * deviation * square).exp();
            let damping = if is_damped { (1.0 + length * length * square) / unsharp } else { 1.0 };
            -(0.6 + 0.3 * (down * row as f64 + along * column as f64).cos() / damping).ln() as f32
        };
        let values: Vec<_> = (0..views * rows * columns)
            .map(|at| attenuation(false, at / columns / rows, at / columns % rows, at % columns))
            .collect();
        for device in devices() {
            let source = HeldRows {
                array: Array::from_slice(&device, &[views, rows, columns], &values).unwrap(),
                extent: 0..rows,
            };
            let mut target =
                HeldRows { array: Array::zeros(&device, &[views, 23, columns]).unwrap(), extent: 0..rows };
            let filter =
                Paganin::new(&device, Sizes { response, block: own.len(), held: rows, columns }).unwrap();
            assert_eq!(filter.run(&source, views, own.clone(), &mut target).unwrap(), 0);
            let filtered = target.array.to_vec().unwrap();
            for (view, row) in (0..views).flat_map(|view| own.clone().map(move |row| (view, row))) {
                for column in margin..columns - margin {
                    let error = filtered[(view * 23 + row % 23) * columns + column]
                        - attenuation(true, view, row, column);
                    assert!(error.abs() < 2e-5, "{device:?}: {error} at {view}, {row}, {column}");
                }
            }
        }
    }
}

#[test]
fn what_has_no_logarithm_keeps_its_value() {
    for device in devices() {
        let held = |value| HeldRows {
            array: Array::from_slice(&device, &[2, 3, 5], &[value; 30]).unwrap(),
            extent: 0..3,
        };
        let filter = Paganin::new(
            &device,
            Sizes {
                response: Response { length: 2.0, ..Response::default() },
                block: 3,
                held: 3,
                columns: 5,
            },
        )
        .unwrap();
        let mut target = held(0.0);
        assert_eq!(filter.run(&held(40.0), 2, 0..3, &mut target).unwrap(), 30);
        assert_eq!(target.array.to_vec().unwrap(), [40.0; 30]);
    }
}
