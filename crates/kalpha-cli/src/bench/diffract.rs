//! A 500 nm crystal of a small protein, on two megapixels.

use std::f64::consts::{FRAC_PI_2, PI};
use std::fmt::Write;
use std::ops::ControlFlow;
use std::path::Path;

use kalpha::diffraction::{
    Cell, Detector, DetectorOptions, Orientations, PatternFiles, PixelType, Reflections, Simulator,
    SimulatorOptions,
};
use kalpha::{Array, DeviceKind};
use serde_json::Value;

use super::inputs::random_values;
use super::{Measurement, Setup, scratch_folder};
use crate::failure::{Failure, Result};

const EDGES: [f64; 3] = [7.9e-9, 7.9e-9, 3.8e-9];
const CELLS: [u32; 3] = [63, 63, 131];
/// The side of the square that the panels fill, and the distance, in pixels of 110 µm.
const SIDE: usize = 1440;
const DISTANCE: f64 = 1364.0;

pub(super) fn run(setup: &Setup, scratch: Option<&Path>) -> Result<Vec<Value>> {
    let device = &setup.device;
    let folder = scratch_folder(scratch)?;
    let file = |name: &str, text: String| {
        let path = folder.path().join(name);
        std::fs::write(&path, text).map(|()| path.clone()).map_err(Failure::at(&path))
    };
    let (wavelengths, count) = if device.properties().kind == DeviceKind::Gpu { (10, 400) } else { (3, 6) };
    let cell = Cell::new(EDGES, [FRAC_PI_2; 3])?;
    let list = Reflections::open(file("list.hkl", reflections())?, None)?;
    let simulator = |panels_a_side, options: &SimulatorOptions| {
        let detector =
            Detector::open(file("detector.geom", geometry(panels_a_side))?, &DetectorOptions::default())?;
        Result::Ok(Simulator::new(device, &detector, &cell, Some(&list), options)?)
    };
    let auto = SimulatorOptions::default().cells(CELLS).wavelengths(wavelengths);
    let fixed = auto.clone().oversample(4);
    let wet = fixed.clone().water(2e-6);
    let training = for_training(wet.clone());
    let error = error(setup, &mut simulator(2, &fixed.clone().noise(false))?, &list)?;

    setup.console.print(format_args!(
        "\n{:32}{:>12}{:>9}{:>9}",
        format!("diffract, {wavelengths} wavelengths"),
        "ms a pattern",
        "patterns",
        "error"
    ));
    let nothing = PatternFiles::default();
    let output = folder.path().join("patterns");
    let cases = [
        ("diffract", "4 x 4, 4 panels", 2, &fixed, nothing.clone(), count),
        ("diffract-64-panels", "4 x 4, 64 panels", 8, &fixed, nothing.clone(), count),
        ("diffract-auto", "auto", 2, &auto, nothing.clone(), count),
        (
            "diffract-stack",
            "4 x 4, to a stack",
            2,
            &fixed,
            nothing.clone().stack(output.join("all.h5")),
            count,
        ),
        ("diffract-training", "4 x 4, jitter and flaws", 2, &training, nothing.clone(), count),
        (
            "diffract-water-stack",
            "4 x 4, water, to a stack",
            2,
            &wet,
            nothing.clone().stack(output.join("all.h5")),
            count,
        ),
        (
            "diffract-training-stack",
            "the same with jitter and flaws",
            2,
            &training,
            nothing.clone().stack(output.join("all.h5")),
            count,
        ),
        (
            "diffract-files",
            "4 x 4, to a file each",
            2,
            &fixed,
            nothing.clone().numbered(output.join("one")),
            count.min(200),
        ),
    ];
    let measure =
        |(workload, title, panels_a_side, options, files, count): (_, &str, _, _, PatternFiles, usize)| {
            let mut simulator = simulator(panels_a_side, options)?;
            let mut run = || {
                Ok(simulator
                    .write(Orientations::random(), Some(count), &files, |_| {
                        setup.console.check_interrupt().map_or(ControlFlow::Break(()), ControlFlow::Continue)
                    })
                    .map(drop)?)
            };
            let clear = || {
                if output.exists() {
                    std::fs::remove_dir_all(&output).map_err(Failure::at(&output))
                } else {
                    Ok(())
                }
            };
            let measurement = Measurement { seconds: setup.time(clear, &mut run)?, error };
            let ms = 1e3 * measurement.median() / count as f64;
            setup.console.print(format_args!("{title:32}{ms:>12.3}{count:>9}{error:>9.1e}"));
            let mut result = measurement.to_json(workload, &[count, SIDE, SIDE]);
            result["ms_per_pattern"] = ms.into();
            Ok(result)
        };
    cases.into_iter().map(measure).collect()
}

/// Adds every kind of jitter and every flaw of a detector.
fn for_training(options: SimulatorOptions) -> SimulatorOptions {
    let varying =
        options.pulse_jitter(0.2).wavelength_jitter(0.001).distance_jitter(1e-4).center_jitter(5e-5);
    let flawed = varying.gain_spread(0.03).dead_pixels(0.001).hot_pixels(0.0001).beam_stop(2e-3);
    flawed.read_noise(0.3).pixel_type(PixelType::I16)
}

/// The array is the detector's picture, with the beam in its middle.
fn geometry(panels_a_side: usize) -> String {
    let side = SIDE / panels_a_side;
    let res = 1.0 / 110e-6;
    let mut text = format!(
        "photon_energy = 9000\nbandwidth = 0.002\nadu_per_photon = 1\nres = {res}\nclen = {}\nfs = x\nss = y\n",
        DISTANCE / res
    );
    for panel in 0..panels_a_side.pow(2) {
        for (scan, axis, first) in
            [("fs", 'x', panel % panels_a_side * side), ("ss", 'y', panel / panels_a_side * side)]
        {
            let last = first + side - 1;
            let corner = first as f64 - SIDE as f64 / 2.0;
            let _ = write!(
                text,
                "p{panel}/min_{scan} = {first}\np{panel}/max_{scan} = {last}\np{panel}/corner_{axis} = {corner}\n"
            );
        }
    }
    text
}

/// To 1.7 Å, with Wilson's statistics.
fn reflections() -> String {
    let mut text =
        "CrystFEL reflection list version 2.0\nSymmetry: 4/mmm\nh k l I phase sigma(I) nmeas\n".to_owned();
    let all = (0..47).flat_map(|h| (0..=h).flat_map(move |k| (0..23).map(move |l| [h, k, l])));
    for ([h, k, l], random) in all.skip(1).zip(random_values()) {
        let q_squared: f64 =
            [h, k, l].iter().zip(EDGES).map(|(&index, edge)| (f64::from(index) * 1e-10 / edge).powi(2)).sum();
        let _ = writeln!(
            text,
            "{h} {k} {l} {:.2} - 1 1",
            -1e6 * (-7.5 * q_squared).exp() * (0.5 + 0.499 * random).ln()
        );
    }
    text + "End of reflections\n"
}

/// Against the formula in double precision, on every 50th row and on that of the brightest pixel.
fn error(setup: &Setup, simulator: &mut Simulator, list: &Reflections) -> Result<f64> {
    let shot = simulator.shot(0, None)?;
    let mut pattern = Array::zeros(&setup.device, &[SIDE, SIDE])?;
    simulator.render(&shot, &mut pattern)?;
    let pattern = pattern.to_vec()?;
    let spectrum = shot.spectrum();
    // In a rectangular cell, each edge lies along its reciprocal.
    let edges = [0, 1, 2].map(|axis| shot.reciprocal()[axis].map(|part| part * EDGES[axis].powi(2)));
    let position = |place: usize, [across, down]: [f64; 2]| {
        let [x, y] =
            [(place % SIDE) as f64 + across, (place / SIDE) as f64 + down].map(|at| at - SIDE as f64 / 2.0);
        (x, y, (x * x + y * y + DISTANCE * DISTANCE).sqrt())
    };
    let exact = |place: usize| {
        let samples = (0..16).flat_map(|point| spectrum.iter().map(move |colour| (point, colour))).map(
            |(point, [wavelength, weight])| {
                let (x, y, length) =
                    position(place, [point % 4, point / 4].map(|step| (f64::from(step) + 0.5) / 4.0));
                let hkl = edges.map(|edge| {
                    (edge[0] * x + edge[1] * y + edge[2] * (DISTANCE - length)) / (length * wavelength)
                });
                let amplitudes = hkl
                    .iter()
                    .zip(CELLS)
                    .map(|(index, cells)| (PI * index * f64::from(cells)).sin() / (PI * index).sin());
                weight / 16.0
                    * list.intensity(hkl.map(|index| index.round() as i32))
                    * amplitudes.product::<f64>().powi(2)
            },
        );
        1e24 / PI * 2.817_94e-15f64.powi(2) * DISTANCE / position(place, [0.5; 2]).2.powi(3)
            * samples.sum::<f64>()
    };
    let brightest =
        (0..pattern.len()).max_by(|&one, &other| pattern[one].total_cmp(&pattern[other])).unwrap_or(0);
    let places = (0..SIDE).step_by(50).chain([brightest / SIDE]).flat_map(|row| row * SIDE..(row + 1) * SIDE);
    let (errors, total) = places.fold((0.0, 0.0), |(errors, total), place| {
        let exact = exact(place);
        (errors + (f64::from(pattern[place]) - exact).powi(2), total + exact * exact)
    });
    match f64::sqrt(errors / total) {
        error @ ..5e-3 => Ok(error),
        error => Err(Failure::new(format!(
            "the pattern is {error:.1e} from the right answer on {:?}. Use another --device",
            setup.device
        ))),
    }
}
