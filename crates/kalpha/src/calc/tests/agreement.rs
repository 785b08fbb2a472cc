//! Runs many snippets as one line on every device, and also gives their text to OpenCL's own compiler, as UFO does.

use super::{Line, run};
use crate::testing::{devices, gpus, noise, skipped};
use crate::{Array, Device, DeviceId, DeviceKind, Program};

const SHAPE: [usize; 2] = [24, 24];
const EDGES: [f32; 19] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -0.5,
    1.5,
    2.5,
    -2.5,
    2.0,
    3.0,
    255.5,
    -129.0,
    3e9,
    -1e19,
    1e-30,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NAN,
];

/// Three images. The first two have every pair of awkward values.
fn images() -> [Vec<f32>; 3] {
    let random = noise(3 * SHAPE[0] * SHAPE[1], 4);
    let pixel = |image: usize, at: usize| {
        let place = [at % SHAPE[1], at / SHAPE[1], at % 31][image];
        EDGES.get(place).copied().unwrap_or(9.0 * random[3 * at + image])
    };
    [0, 1, 2].map(|image| (0..SHAPE[0] * SHAPE[1]).map(|at| pixel(image, at)).collect())
}

#[allow(unsafe_code)]
fn as_opencl_runs_it(device: &Device, text: &str, frames: usize) -> Vec<f32> {
    let source = format!(
        "{}\n#define IMG_VAL(column, row, image) image[(column) + (row) * sizeX]\n#define out_px out[px_index]\n\
         kernel void line(global const float* in_0, global const float* in_1, global const float* in_2, global float* out) {{\n\
         size_t x = get_global_id(0), y = get_global_id(1), sizeX = get_global_size(0), sizeY = get_global_size(1);\n\
         size_t px_index = x + y * sizeX; long frame = get_global_id(2); out += frame * sizeX * sizeY;\n\
         const float in_0_px = in_0[px_index], in_1_px = in_1[px_index], in_2_px = in_2[px_index];\n{text}; }}",
        kalpha_gpu::EXACT_ARITHMETIC
    );
    let kernel = Program::from_source(device, &source)
        .unwrap_or_else(|error| panic!("{error}"))
        .kernel("line")
        .unwrap();
    let [a, b, c] = images().map(|image| Array::from_slice(device, &SHAPE, &image).unwrap());
    let mut out = Array::<f32>::zeros(device, &[frames, SHAPE[0], SHAPE[1]]).unwrap();
    let arguments = [(&a).into(), (&b).into(), (&c).into(), (&mut out).into()];
    // SAFETY: the snippets read within their images, or kalpha's run of them would have failed.
    unsafe { kernel.launch([SHAPE[1], SHAPE[0], frames], [1, 1, 1], &arguments) }.unwrap();
    out.to_vec().unwrap()
}

/// Each snippet assigns out_px from the floats `a`, `b` and `c`. One that `is_standard` means something in OpenCL C.
pub fn check(snippets: &[String], is_standard: bool, tolerance: f32) {
    let cases: String = snippets
        .iter()
        .enumerate()
        .map(|(frame, code)| format!("case {frame}: {{ {code}; }} break;\n"))
        .collect();
    let text = format!("const float a = in_0_px, b = in_1_px, c = in_2_px;\nswitch (frame) {{\n{cases}}}");
    let line = Line::new(&text).unwrap_or_else(|error| panic!("{error}"));
    let images = images();
    let inputs = images.each_ref().map(|image| (&SHAPE[..], &image[..]));
    let on = |device: &Device| {
        run(device, &line, &inputs, &[snippets.len(), SHAPE[0], SHAPE[1]])
            .unwrap_or_else(|error| panic!("{error}"))
    };
    let mut results: Vec<_> = devices().iter().map(|device| (format!("{device:?}"), on(device))).collect();
    // UFO's answers are PoCL's. NVIDIA's built-ins depart from the standard in places, such as the sign of `lgamma_r`.
    for device in gpus().iter().filter(|device| is_standard && device.properties().kind != DeviceKind::Gpu) {
        results.push(("OpenCL's own compiler".into(), as_opencl_runs_it(device, &text, snippets.len())));
    }
    if gpus().iter().all(|device| !matches!(device.id(), DeviceId::Cuda(_))) {
        let nvrtc = kalpha_gpu::Nvrtc::find(i32::MAX, 90).inspect_err(|error| skipped(error));
        nvrtc.iter().for_each(|nvrtc| {
            _ = nvrtc.compile(&line.source(&[]), 90).unwrap_or_else(|error| panic!("{error}"))
        });
    }

    let (first, expected) = &results[0];
    let pixels = SHAPE[0] * SHAPE[1];
    let agree = |a: f32, b: f32| {
        a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() < tolerance * a.abs().min(b.abs()).max(0.1)
    };
    let mut differences = Vec::new();
    for ((other, got), (frame, code)) in
        results.iter().flat_map(|result| snippets.iter().enumerate().map(move |snippet| (result, snippet)))
    {
        if let Some(at) = (frame * pixels..(frame + 1) * pixels).find(|&at| !agree(got[at], expected[at])) {
            let operands = images.each_ref().map(|image| image[at % pixels]);
            differences.push(format!(
                "{code}\n  of {operands:?} at {}: {} on {other}, {} on {first}",
                at % pixels,
                got[at],
                expected[at]
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
