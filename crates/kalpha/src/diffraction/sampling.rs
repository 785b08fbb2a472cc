//! How finely the pixels of a crystal's pattern are sampled at first.

use super::experiment::Experiment;
use super::shot::Pulse;
use super::{Crystal, Gradients, Profile};
use crate::error::{Result, error};
use crate::ops::laue::{Adaptive, Sampling, TEAM, gauss_legendre};

/// Gauss-Legendre nodes along a pixel's side, besides those for its fringes.
const SPARE_NODES: f64 = 1.2;
/// Up to this many, all pixels can have them for the price of choosing.
const CHEAP_NODES: f64 = 5.0;
const MOST_BLOCKS: f64 = 1024.0;
/// Sampling then adds at most a twentieth to the variance of the photons' own noise.
const COARSEST_GRAIN: f64 = 0.05;

pub(super) fn sampling(experiment: &Experiment, pulse: &Pulse, crystal: &Crystal) -> Result<Sampling> {
    let options = &experiment.options;
    let pixel = experiment.widest_pixel;
    if let Some(side) = options.oversample {
        return Ok(Sampling::Grid(
            (0..side).map(|point| [(point as f32 + 0.5) / side as f32, 1.0 / side as f32]).collect(),
        ));
    }
    let q_a_pixel = pulse.wavenumbers()[1] * pixel;
    let lengths = super::cell::lengths(crystal.cell);
    let fringes = q_a_pixel * crystal.diameter();
    // The sphere may cut a mere sliver from a lobe that ends sharply, but then few pixels are lit.
    let (nodes_a_fringe, blocks_a_fringe) = match options.profile {
        Profile::Full => (1.5, 0.25),
        Profile::NoFringes => (6.0, 1.0),
        Profile::Flat => (60.0, 4.0),
    };
    // A step in the integrand is met only to about a node's share of the pixel. These nodes hold that to a percent.
    let has_steps = match experiment.reflections {
        Some(_) => options.gradients == Gradients::Mosaic,
        None => !experiment.has_equal_intensities(),
    };
    let for_steps = if options.profile == Profile::Flat {
        60.0 * fringes.min(1.0).sqrt()
    } else if has_steps {
        30.0 * (q_a_pixel * lengths / crystal.counts()).element_sum().min(1.0).sqrt()
    } else {
        0.0
    };
    let nodes = (nodes_a_fringe * fringes + SPARE_NODES).max(for_steps).ceil();
    if nodes <= CHEAP_NODES {
        return Ok(Sampling::Grid(gauss_legendre(nodes as usize)));
    }
    if fringes * blocks_a_fringe > MOST_BLOCKS {
        return Err(error!(
            Argument,
            "a pixel spans {fringes:.0} fringes of this crystal, and --oversample auto resolves {:.0}. Make the crystal \
             smaller, or give --oversample a number",
            MOST_BLOCKS / blocks_a_fringe
        ));
    }
    Ok(Sampling::Adaptive(Adaptive {
        per_photon: (1.0 / COARSEST_GRAIN) as f32,
        blocks_a_fringe: blocks_a_fringe as f32,
        least_blocks: (for_steps / TEAM as f64).max(1.0) as f32,
        bend: (q_a_pixel * lengths.max_element() * pixel) as f32,
    }))
}
