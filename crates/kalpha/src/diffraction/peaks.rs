//! Which reflections a shot excites, where they land and how bright they are.
//!
//! Around its point of the lattice, a peak's main lobe is a box in hkl. Each ray's Ewald sphere cuts it nearly as a
//! plane does. The integral over that cut gives the photons, and its centroid the direction.

use std::f64::consts::PI;

use glam::{DMat3, DVec2, DVec3};
use rayon::prelude::*;

use super::experiment::Experiment;
use super::{Profile, Shot, cell};
use crate::error::{Result, error};

/// Points along each side of a cut, and in the table of half a lobe.
const SIDE: usize = 12;
const TABLE: usize = 256;
/// A cut counts once it passes through this share of the lobe's height.
const LEAST_HEIGHT: f64 = 0.01;
const MOST_CANDIDATES: f64 = 1e8;

/// A Bragg peak on the detector.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Peak {
    /// h, k and l.
    pub indices: [i32; 3],
    /// The panel's number in the geometry, from 0.
    pub panel: usize,
    /// Its centroid in the data array, along fast and slow scan. The middles of pixels lie on integers.
    pub position: [f64; 2],
    /// The photons that are expected in its main lobe, before gain, saturation and noise.
    pub photons: f64,
}

struct Ray {
    /// a*, b* and c* of its domain.
    reciprocal: DMat3,
    incident: DVec3,
}

struct Lobe {
    /// Half its width along h, k and l.
    reach: DVec3,
    heights: [[f64; TABLE]; 3],
}

pub(super) fn find(experiment: &Experiment, shot: &Shot) -> Result<Vec<Peak>> {
    let rays = experiment
        .crystals_and_rays(shot)
        .map(|(cell, incident)| Ray { reciprocal: cell.inverse().transpose(), incident });
    let (rays, lobe) = (rays.collect::<Vec<_>>(), Lobe::new(shot, experiment.options.profile));
    let scale = experiment.peak_height(shot) / rays.len() as f64;
    let peak = |indices: [i32; 3]| {
        let intensity = Some(experiment.intensity(indices)).filter(|&intensity| intensity > 0.0)?;
        let (mut solid_angle, mut direction, mut highest) = (0.0, DVec3::ZERO, 0f64);
        for (ray, &[wavenumber, weight]) in
            rays.iter().flat_map(|ray| shot.colours.iter().map(move |colour| (ray, colour)))
        {
            let Some(cut) = lobe.cut(ray, wavenumber, DVec3::from(indices.map(f64::from))) else { continue };
            solid_angle += weight * cut.solid_angle;
            direction += weight * cut.solid_angle * cut.direction;
            highest = highest.max(cut.highest);
        }
        let direction = direction.try_normalize().filter(|_| highest >= LEAST_HEIGHT)?;
        let (panel, place) = experiment.detector.meet(direction)?;
        let first = DVec2::from(
            experiment.detector.file.panels[panel].ranges.each_ref().map(|range| range.start as f64),
        );
        let photons = scale * intensity * solid_angle * experiment.polarisation(direction);
        Some(Peak { indices, panel, position: (first + place - 0.5).into(), photons })
    };
    Ok(candidates(experiment, shot, &lobe)?.into_par_iter().filter_map(peak).collect())
}

/// The points of the lattice in the shell that holds all Ewald spheres, but the origin.
fn candidates(experiment: &Experiment, shot: &Shot, lobe: &Lobe) -> Result<Vec<[i32; 3]>> {
    let (reciprocal, [low, high]) = (shot.cell.inverse().transpose(), shot.wavenumbers());
    let lobe_radius = cell::lengths(reciprocal).dot(lobe.reach);
    let farthest = experiment.largest_q(shot) + lobe_radius;
    let widest_domain = shot.domains.iter().map(|turn| turn.length()).fold(0.0, f64::max);
    let margin = lobe_radius
        + farthest * (widest_domain + experiment.options.divergence.map_or(0.0, |cone| cone.width / 2.0));
    let reach = experiment.reach(shot);
    let [most_h, most_k, most_l] = experiment
        .reflections
        .as_ref()
        .map_or(reach, |list| list.reach_within(reach))
        .map(|most| most as i32);

    let thickness = 2.0 * margin + (high - low) * (farthest / high).powi(2) / 2.0;
    let (rows, in_shell) = (
        4.0 * f64::from(most_h) * f64::from(most_k),
        PI * farthest.powi(2) * thickness * shot.cell.determinant().abs(),
    );
    if rows.max(in_shell.min(2.0 * rows * f64::from(most_l))) > MOST_CANDIDATES {
        return Err(error!(
            Argument,
            "a pattern has too many Bragg peaks to list. Give a smaller cell, or --intensities to a lower resolution"
        ));
    }
    let mut found = Vec::new();
    for (h, k) in (-most_h..=most_h).flat_map(|h| (-most_k..=most_k).map(move |k| (h, k))) {
        let (start, step) = (reciprocal * DVec3::new(h.into(), k.into(), 0.0), reciprocal.z_axis);
        // The l within a sphere about (0, 0, -depth).
        let within = |depth: f64, radius: f64| {
            let from_middle = start + depth * DVec3::Z;
            let nearest = -from_middle.dot(step) / step.length_squared();
            let half = ((radius.max(0.0).powi(2) - (from_middle + nearest * step).length_squared())
                / step.length_squared())
            .sqrt();
            (half >= 0.0).then(|| [(nearest - half).ceil() as i32, (nearest + half).floor() as i32])
        };
        let (Some(seen), Some(outer)) = (within(0.0, farthest), within(high, high + margin)) else {
            continue;
        };
        let (first, last) = (seen[0].max(outer[0]).max(-most_l), seen[1].min(outer[1]).min(most_l));
        let [inner_first, inner_last] = within(low, low - margin).unwrap_or([last.saturating_add(1), last]);
        let ends = (first..=last.min(inner_first.saturating_sub(1)))
            .chain(first.max(inner_last.saturating_add(1))..=last);
        found.extend(ends.map(|l| [h, k, l]).filter(|&indices| indices != [0; 3]));
    }
    Ok(found)
}

struct Cut {
    /// The integral of the lobe, whose top is 1.
    solid_angle: f64,
    direction: DVec3,
    highest: f64,
}

impl Lobe {
    fn new(shot: &Shot, profile: Profile) -> Self {
        let (counts, reach) = (shot.counts(), shot.counts().max(DVec3::splat(2.0)).recip());
        let height = |axis: usize, step: usize| {
            let phase = PI * reach[axis] * (step as f64 + 0.5) / TABLE as f64;
            if profile == Profile::Flat {
                1.0
            } else {
                ((counts[axis] * phase).sin() / (counts[axis] * phase.sin())).powi(2)
            }
        };
        Self { reach, heights: [0, 1, 2].map(|axis| std::array::from_fn(|step| height(axis, step))) }
    }

    /// `place` runs from -1 to 1 across it.
    fn height(&self, axis: usize, place: f64) -> f64 {
        self.heights[axis].get((place.abs() * TABLE as f64) as usize).copied().unwrap_or(0.0)
    }

    fn cut(&self, ray: &Ray, wavenumber: f64, indices: DVec3) -> Option<Cut> {
        let outgoing = ray.reciprocal * indices + wavenumber * ray.incident;
        let (normal, length) = outgoing.normalize_and_length();
        // The sphere is where the places in the lobe, times these slopes, add up to the excitation error.
        let (slopes, error) = (ray.reciprocal.transpose_mul_vec3(normal) * self.reach, wavenumber - length);
        if error.abs() >= slopes.abs().element_sum() {
            return None;
        }
        let steepest = slopes.abs().max_position();
        let [one, other] = [1, 2].map(|step| (steepest + step) % 3);
        let places: [f64; SIDE] = std::array::from_fn(|point| (2 * point + 1) as f64 / SIDE as f64 - 1.0);
        let [along_one, along_other] = [one, other].map(|axis| {
            places.map(|place| (place, self.height(axis, place), slopes[axis] * place / slopes[steepest]))
        });
        let (mut total, mut moments, mut highest, level) = (0.0, DVec3::ZERO, 0f64, error / slopes[steepest]);
        for (first, second) in
            along_one.iter().flat_map(|first| along_other.iter().map(move |second| (first, second)))
        {
            let last = level - first.2 - second.2;
            let height = first.1 * second.1 * self.height(steepest, last);
            (total, highest) = (total + height, highest.max(height));
            moments += height * DVec3::new(last, first.0, second.0);
        }
        let centroid = DVec3::from([0, 1, 2].map(|axis| moments[(axis + 3 - steepest) % 3])) / total;
        let area =
            ray.reciprocal.determinant().abs() * self.reach.element_product() * (2.0 / SIDE as f64).powi(2)
                / slopes[steepest].abs();
        let direction = (outgoing + ray.reciprocal * (centroid * self.reach)).try_normalize()?;
        Some(Cut { solid_angle: total * area / wavenumber.powi(2), direction, highest })
    }
}
