//! Lines on every device. The language's own tests are in `kalpha-expr`.

mod agreement;
mod builtins;
mod random;

use super::{Border, Line, LineOptions, LinePlan};
use crate::testing::{devices, noise, skipped};
use crate::{Array, ArrayFile, Device, ErrorKind, Real, Result};

/// Runs a line on inputs of floats, each with its shape.
fn run(device: &Device, line: &Line, inputs: &[(&[usize], &[f32])], shape: &[usize]) -> Result<Vec<f32>> {
    let arrays: Vec<_> =
        inputs.iter().map(|(shape, values)| Array::from_slice(device, shape, values).unwrap()).collect();
    let mut out = Array::zeros(device, shape)?;
    LinePlan::new(device, line).run(&arrays.iter().map(Into::into).collect::<Vec<_>>(), &mut out)?;
    out.to_vec()
}

fn ramp(count: usize) -> Vec<f32> {
    (0..count).map(|value| value as f32).collect()
}

#[test]
fn lines_give_what_ufo_gave() {
    let Some(folder) = std::env::var_os("KALPHA_TEST_DATA") else {
        return skipped("KALPHA_TEST_DATA is not set");
    };
    let folder = std::path::Path::new(&folder).join("one-liners");
    let read = |name: &serde_json::Value| {
        let file = ArrayFile::open(folder.join(name.as_str().unwrap())).unwrap();
        let mut values = vec![0f32; file.shape().iter().product()];
        file.read(0..file.shape()[0], &mut values).unwrap();
        (file.shape().to_vec(), values)
    };
    let listed: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.join("cases.json")).unwrap()).unwrap();
    let cases = listed.as_array().or(listed["cases"].as_array()).unwrap();
    assert!(cases.len() > 30);
    for case in cases {
        let line = Line::new(case["line"].as_str().unwrap()).unwrap();
        let inputs: Vec<_> = case["inputs"].as_array().unwrap().iter().map(read).collect();
        let inputs: Vec<_> = inputs.iter().map(|(shape, values)| (&shape[..], &values[..])).collect();
        let (shape, expected) = read(&case["expected"]);
        let [rtol, atol] = ["rtol", "atol"].map(|key| case[key].as_f64().unwrap() as f32);
        for device in devices() {
            for (got, &expected) in run(&device, &line, &inputs, &shape).unwrap().into_iter().zip(&expected) {
                let is_close = expected.is_finite() && (got - expected).abs() <= atol + rtol * expected.abs();
                assert!(
                    is_close || got == expected || (got.is_nan() && expected.is_nan()),
                    "{line:?} on {device:?}: {got}, not {expected}"
                );
            }
        }
        let wraps = case["name"].as_str().unwrap().starts_with("unsigned_");
        assert_eq!(line.warnings(&shape).len(), usize::from(wraps), "{line:?}");
    }
}

#[test]
fn every_type_is_read_and_a_single_frame_serves_all() {
    fn stack<T: Real>(device: &Device, value: impl Fn(usize) -> T) -> Array<T> {
        Array::from_slice(
            device,
            &[2, 3, 5, 211],
            &(0..6 * 1055).map(|at| value(at % 101)).collect::<Vec<_>>(),
        )
        .unwrap()
    }
    let line = Line::new("v + in1_px + in2_px + in3_px + in4_px + in5_px + in6_px + in7_px + in8[px_index / 2] * in9_px + frame").unwrap();
    for device in devices() {
        let unsigned = (
            stack(&device, |n| n as u8),
            stack(&device, |n| n as u16 * 600),
            stack(&device, |n| n as u32),
            stack(&device, |n| n as u64),
        );
        let signed = (
            stack(&device, |n| -(n as i8)),
            stack(&device, |n| -(n as i16)),
            stack(&device, |n| -(n as i32)),
            stack(&device, |n| -(n as i64)),
        );
        let doubles = stack(&device, |n| n as f64 / 2.0);
        let single = Array::from_slice(&device, &[5, 211], &ramp(1055)).unwrap();
        let inputs = [
            (&unsigned.0).into(),
            (&unsigned.1).into(),
            (&unsigned.2).into(),
            (&unsigned.3).into(),
            (&signed.0).into(),
            (&signed.1).into(),
            (&signed.2).into(),
            (&signed.3).into(),
            (&doubles).into(),
            (&single).into(),
        ];
        let mut out = Array::zeros(&device, &[2, 3, 5, 211]).unwrap();
        LinePlan::new(&device, &line).run(&inputs, &mut out).unwrap();
        for (at, got) in out.to_vec().unwrap().into_iter().enumerate() {
            let frame = at / 1055;
            let pixel = at % 1055;
            let halfway = (frame * 1055 + pixel / 2) % 101;
            assert_eq!(got, (at % 101 * 599 + frame) as f32 + (halfway * pixel) as f32 / 2.0, "{device:?}");
        }
    }
}

#[test]
fn there_may_be_64_inputs() {
    let names: Vec<_> = (0..64).map(|input| format!("in_{input}_px * {input}")).collect();
    let line = Line::new(&names.join(" + ")).unwrap();
    let values = ramp(12);
    let inputs: Vec<(&[usize], &[f32])> = (0..65)
        .map(|input| if input == 63 { (&[6][..], &values[..6]) } else { (&[2, 1, 6][..], &values[..]) })
        .collect();
    for device in devices() {
        let expected: Vec<_> = (0..12).map(|at| (at * 63 * 31 + at % 6 * 63) as f32).collect();
        assert_eq!(run(&device, &line, &inputs[..64], &[2, 1, 6]).unwrap(), expected);
        assert!(
            run(&device, &line, &inputs, &[2, 1, 6]).unwrap_err().to_string().contains("64 inputs, not 65")
        );
    }
}

#[test]
fn borders_follow_their_rule_along_each_axis() {
    let [rows, columns] = [3i64, 5];
    let image = noise(15, 1);
    for device in devices() {
        for border in [Border::Zero, Border::Clamp, Border::Wrap] {
            let text = "IMG_VAL(x + frame % 13 - 7, y + frame / 13 - 5, in_0 + sizeX + 1) + 10 * in_0[px_index + frame - 50]";
            let line = Line::with(text, &LineOptions::default().border(border)).unwrap();
            let along = |at: i64, length: i64| match border {
                Border::Zero => Some(at).filter(|at| (0..length).contains(at)),
                Border::Clamp => Some(at.clamp(0, length - 1)),
                _ => Some(at.rem_euclid(length)),
            };
            let pixel = |x, y| {
                along(x, columns).zip(along(y, rows)).map_or(0.0, |(x, y)| image[(y * columns + x) as usize])
            };
            for (at, got) in (0..).zip(run(&device, &line, &[(&[3, 5], &image)], &[117, 3, 5]).unwrap()) {
                let frame = at / 15;
                let flat = at % 15 + at / 15 - 50;
                let shifted = pixel(at % 5 + frame % 13 - 6, at % 15 / 5 + frame / 13 - 4);
                assert_eq!(
                    got,
                    shifted + 10.0 * pixel(flat.rem_euclid(5), flat.div_euclid(5)),
                    "{border} on {device:?}"
                );
            }
        }
    }
}

#[test]
fn every_device_reports_the_first_pixel_that_fails() {
    let shape = [3, 200, 300];
    let image = ramp(180_000);
    let strict = LineOptions::default().border(Border::Error);
    let cases = [
        ("IMG_VAL(x + frame, y, in_1) + v", None, "frame 1, at pixel x=299, y=199, this reads outside in_1"),
        (
            "IMG_VAL(x + frame, y, in_1) + v",
            Some(&strict),
            "frame 1, at pixel x=299, y=0, this reads outside in_1",
        ),
        (
            "v > 100000 ? in_0[-1] : v == 70000 ? in_1[1l << 32] : 0",
            None,
            "frame 1, at pixel x=100, y=33, this reads outside in_1",
        ),
        (
            "float k[3]; k[x / 100 + y / 150 * frame] = v; k[0]",
            None,
            "frame 1, at pixel x=200, y=150, this index is outside",
        ),
        ("while (v > 9) {} v", None, "frame 0, at pixel x=10, y=0, the line's loops pass 100000 rounds"),
    ];
    for device in devices() {
        for (text, options, expected) in cases {
            let line = Line::with(text, options.unwrap_or(&LineOptions::default())).unwrap();
            let error = run(&device, &line, &[(&shape[..], &image[..]); 2], &shape).unwrap_err();
            assert!(error.to_string().contains(expected), "{device:?}: {error}");
            assert_eq!(error.kind(), ErrorKind::Input);
        }
    }
}

#[test]
fn a_define_changes_without_compiling_and_a_fault_is_forgotten() {
    let options = LineOptions::default().define("step", 1.0).define("gain", 2.0);
    let line = Line::with("in_0[x / 2 * step] / gain + 1 / gain", &options).unwrap();
    for device in devices() {
        let device = Device::open(device.id()).unwrap();
        let image = Array::from_slice(&device, &[4], &ramp(4)).unwrap();
        let mut out = Array::zeros(&device, &[4]).unwrap();
        let mut plan = LinePlan::new(&device, &line);
        let mut with = |step, gain| {
            plan.define("step", step).and(plan.define("gain", gain))?;
            plan.run(&[(&image).into()], &mut out).and_then(|()| out.to_vec())
        };
        assert_eq!(with(1.0, 2.0).unwrap(), [0.5, 0.5, 1.0, 1.0]);
        assert!(with(4.0, 2.0).unwrap_err().to_string().contains("x=2, y=0"));
        assert_eq!(with(3.0, 0.5).unwrap(), [2.0, 2.0, 8.0, 8.0]);
        assert!(with(1.5, 1.0).unwrap_err().to_string().contains("cannot be 1.5"));
        plan.first_frame(5);
        assert!(
            plan.define("step", 4.0)
                .and_then(|()| plan.run(&[(&image).into()], &mut out))
                .unwrap_err()
                .to_string()
                .contains("frame 5")
        );
        assert!(device.gpu().map_or(1, |gpu| gpu.sources().len()) == 1);
    }
}

#[test]
fn shapes_that_do_not_match_are_refused() {
    let device = &devices()[0];
    let line = Line::new("v + in_1_px").unwrap();
    let values = ramp(24);
    for (second, out, expected) in [
        (&[2, 4, 3][..], &[2, 3, 4][..], "in_1 has frames of 4 rows x 3 columns, but in_0 has 3 x 4"),
        (&[1, 2, 3, 4], &[2, 3, 4], "in_1 has 1 x 2 frames, but in_0 has 2 frames"),
        (&[2, 3, 4], &[3, 3, 4], "`out` has 3 frames"),
        (&[2, 3, 4], &[3, 4], "`out` has the shape [3, 4], but needs [2, 3, 4]"),
    ] {
        let error = run(device, &line, &[(&[2, 3, 4], &values), (second, &values)], out).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert!(
        run(device, &line, &[(&[24], &values)], &[24])
            .unwrap_err()
            .to_string()
            .contains("needs 2 input(s), not 1")
    );
    assert_eq!(run(device, &line, &[(&[0, 3][..], &[][..]); 2], &[0, 3]).unwrap(), [0f32; 0]);
}
