use crate::testing::{devices, noise};
use crate::{Array, Device, Layout, Real};

fn array<T: Real>(device: &Device, values: &[T]) -> Array<T> {
    Array::from_slice(device, &[values.len()], values).unwrap()
}

fn assert_near(value: f64, expected: f64, bound: f64, device: &Device) {
    assert!((value / expected - 1.0).abs() < bound, "{device:?}: {value} is not {expected}");
}

#[test]
fn noise_matches_sums_in_f64_and_repeats() {
    for count in [1, 17, 70_001, 3_000_000] {
        let a = noise(count, 1);
        let b = noise(count, 2);
        let dot =
            |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>();
        let sum = dot(&a, &vec![1.0; count]);
        let product = dot(&a, &b);
        let norm = dot(&a, &a).sqrt();
        let [least, greatest] =
            [f32::min, f32::max].map(|pick| f64::from(a.iter().copied().reduce(pick).unwrap()));
        for device in devices() {
            let a = array(&device, &a);
            let b = array(&device, &b);
            assert_near(a.sum().unwrap(), sum, 1e-9, &device);
            assert_near(a.dot(&b).unwrap(), product, 1e-6, &device);
            assert_near(a.norm().unwrap(), norm, 1e-7, &device);
            assert_eq!((a.min().unwrap(), a.max().unwrap()), (least, greatest));
            assert_eq!(a.dot(&b).unwrap().to_bits(), a.dot(&b).unwrap().to_bits());
        }
    }
}

#[test]
fn integers_and_doubles_keep_their_digits() {
    for device in devices() {
        assert_eq!(array(&device, &vec![65535u16; 1_000_001]).sum().unwrap(), 65535.0 * 1_000_001.0);
        assert_eq!(
            array(&device, &[i32::MAX, i32::MAX - 1, -5]).sum().unwrap(),
            2.0 * f64::from(i32::MAX) - 6.0
        );
        assert_eq!(array(&device, &[i32::MAX, i32::MAX - 1]).min().unwrap(), f64::from(i32::MAX - 1));
        assert_near(array(&device, &vec![0.1f64; 1_000_000]).sum().unwrap(), 1e5, 1e-13, &device);
    }
}

#[test]
fn extreme_magnitudes_and_special_values_are_honest() {
    for device in devices() {
        for unit in [1e-30f32, 1e30] {
            let sides = array(&device, &[3.0 * unit, -4.0 * unit]);
            assert_near(sides.norm().unwrap(), 5.0 * f64::from(unit), 1e-6, &device);
            assert_near(sides.dot(&sides).unwrap(), 25.0 * f64::from(unit).powi(2), 1e-6, &device);
        }
        assert_near(array(&device, &[3e300, 4e300]).norm().unwrap(), 5e300, 1e-15, &device);
        assert_near(
            array(&device, &[1e30f32, 1e-20]).dot(&array(&device, &[0.0, 1e-5])).unwrap(),
            1e-25,
            1e-6,
            &device,
        );
        assert_near(array(&device, &[3e38f32; 4]).sum().unwrap(), 12e38, 1e-6, &device);
        assert_eq!(array(&device, &[1.0, f32::INFINITY, 2.0]).sum().unwrap(), f64::INFINITY);
        let mut spoiled = noise(100_000, 3);
        spoiled[54_321] = f32::NAN;
        let spoiled = array(&device, &spoiled);
        assert!(
            [spoiled.sum(), spoiled.norm(), spoiled.min(), spoiled.max()]
                .iter()
                .all(|result| result.as_ref().unwrap().is_nan())
        );
        let empty = array::<f32>(&device, &[]);
        assert_eq!((empty.sum().unwrap(), array(&device, &[0f32; 9]).norm().unwrap()), (0.0, 0.0));
        assert!(empty.max().is_err() && empty.dot(&spoiled).is_err());
    }
}

#[test]
#[ignore = "needs 4 GB on each device"]
fn a_billion_values_keep_six_digits() {
    const REPEATS: usize = 1000;
    let block: Vec<_> = noise(1_000_003, 4).iter().map(|value| value + 0.3).collect();
    let power_sum =
        |power| REPEATS as f64 * block.iter().map(|&value| f64::from(value).powi(power)).sum::<f64>();
    for device in devices() {
        let mut all = Array::zeros(&device, &[REPEATS, block.len()]).unwrap();
        all.copy_part(
            &all.layout(),
            &array(&device, &block),
            &Layout::strided(0, all.shape(), &[0, 1]).unwrap(),
        )
        .unwrap();
        assert_near(all.sum().unwrap(), power_sum(1), 1e-8, &device);
        assert_near(all.dot(&all).unwrap(), power_sum(2), 1e-8, &device);
        let mut counts = [0; 2];
        all.histogram(-2.0..=2.0, &mut counts).unwrap();
        assert_eq!(counts[0], (REPEATS * block.iter().filter(|&&value| value < 0.0).count()) as u64);
    }
}
