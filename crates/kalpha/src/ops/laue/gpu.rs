use kalpha_gpu::Buffer;

use super::{
    CENTRE, Exposure, GAP, Gradients, Intensities, Pixels, SINE, STEPS, Sampling, TEAM, gauss_legendre,
};
use crate::device::{Gpu, arguments, defines, index};
use crate::{Array, Result};

const THREADS: usize = 128;
/// A kernel is compiled for each profile and each kind of intensities.
const VARIANTS: [[&str; 4]; 3] = [
    ["FULL EQUAL", "FULL MOSAIC", "FULL INTERPOLATE", "FULL PHASED"],
    ["NO_FRINGES EQUAL", "NO_FRINGES MOSAIC", "NO_FRINGES INTERPOLATE", "NO_FRINGES PHASED"],
    ["FLAT EQUAL", "FLAT MOSAIC", "FLAT INTERPOLATE", "FLAT PHASED"],
];

/// A pattern's frames, colours and nodes, one after another, and the room that there is for them.
#[derive(Default)]
pub(super) struct Tables(Option<(Buffer, usize)>);

fn source(variant: &str) -> String {
    let flags: String = variant.split(' ').map(|name| format!("#define {name}\n")).collect();
    let [sine_0, sine_1, sine_2, sine_3, centre] =
        [SINE[0], SINE[1], SINE[2], SINE[3], CENTRE].map(|value| format!("({value:?}f)"));
    let [fast_step, slow_step, gap] = [STEPS[0], STEPS[1], GAP].map(|word| format!("{word}u"));
    let names = defines!(
        THREADS = THREADS,
        TEAM = TEAM,
        GAP = gap,
        CENTRE = centre,
        FAST_STEP = fast_step,
        SLOW_STEP = slow_step,
        SINE_0 = sine_0,
        SINE_1 = sine_1,
        SINE_2 = sine_2,
        SINE_3 = sine_3,
    );
    flags + &names + include_str!("integrand.cl") + include_str!("kernel.cl")
}

impl Tables {
    pub fn run(
        &mut self,
        gpu: &Gpu,
        pixels: &Pixels,
        intensities: Option<&Intensities>,
        exposure: &Exposure,
        sampling: &Sampling,
        photons: &Array<f32>,
    ) -> Result<()> {
        let (name, nodes, threads_a_pixel, rule) = match sampling {
            Sampling::Grid(nodes) => ("on_grid", nodes, 1, [0.0; 4]),
            Sampling::Adaptive(rule) => (
                "adaptively",
                &gauss_legendre(TEAM),
                TEAM,
                [rule.per_photon, rule.blocks_a_fringe, rule.least_blocks, rule.bend],
            ),
        };
        let kind = intensities
            .map_or(0, |of| 1 + Gradients::ALL.iter().take_while(|&&kind| kind != of.gradients).count());
        let variant = VARIANTS[exposure.profile as usize][kind];
        let kernel = gpu.kernel(name, variant, || source(variant))?;

        let [a, b, c] = exposure.cells.map(|count| count as f32);
        let [h, k, l] = intensities.map_or([0.0; 3], |of| of.reach.map(|reach| reach as f32));
        let heading = [[a, b, c, exposure.scale], [h, k, l, 0.0], rule];
        let parts = [
            heading.as_flattened(),
            exposure.frames.as_flattened().as_flattened(),
            exposure.colours.as_flattened(),
            nodes.as_flattened(),
        ];
        let values = parts.concat();
        let (tables, _) = match &mut self.0 {
            Some(held) if held.1 >= values.len() => held,
            lacking => lacking.insert((gpu.zeroed(8 * values.len())?, 2 * values.len())),
        };
        gpu.stream.upload(bytemuck::cast_slice(&values), tables)?;
        let all = arguments![
            photons.buffer()?,
            pixels.panels.buffer()?,
            pixels.weights.buffer()?,
            pixels.geometry.buffer()?,
            intensities.map_or(&pixels.weights, |of| &of.values).buffer()?,
            &*tables,
            index(photons.count())?,
            index(exposure.frames.len())?,
            index(exposure.colours.len())?,
            index(nodes.len())?
        ];
        gpu.launch(&kernel, (photons.count() * threads_a_pixel).div_ceil(THREADS), THREADS, &all)
    }
}
