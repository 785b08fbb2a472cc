//! Which reflections a shot excites, where they land and how bright they are.
//!
//! Around its point of the lattice, a peak's main lobe is a box in hkl. Each ray's Ewald sphere cuts it nearly as a
//! plane does. The integral over that cut gives the photons, and its centroid the direction. A sphere that misses the
//! box still cuts the row of side lobes along the axis that is steepest to it, and a bright reflection shows a spot there.

use std::f64::consts::PI;

use glam::{DMat3, DVec2, DVec3};
use rayon::prelude::*;

use super::detector::first_met;
use super::experiment::Experiment;
use super::shot::Pulse;
use super::{Crystal, Profile, Shot, cell};
use crate::error::{Result, error};

/// Points along each side of a cut, and in the table of half a lobe.
const SIDE: usize = 12;
const TABLE: usize = 256;
/// A reflection is listed if this many photons are expected in it.
const LEAST_PHOTONS: f64 = 1.0;
/// A fainter reflection is listed once a cut passes through this share of its main lobe's height.
const LEAST_HEIGHT: f64 = 0.01;
/// A cut that touches the main lobe stays within this many of its half widths.
const TABULATED_LOBES: usize = 5;
const MOST_CANDIDATES: f64 = 1e8;

/// A Bragg peak on the detector.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Peak {
    /// h, k and l.
    pub indices: [i32; 3],
    /// The crystal's number in its shot, from 0.
    pub crystal: usize,
    /// The panel's number in the geometry, from 0.
    pub panel: usize,
    /// Its centroid in the data array, along fast and slow scan. The middles of pixels lie on integers.
    pub position: [f64; 2],
    /// The photons that are expected in its spot, before gain, saturation and noise.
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
    /// The unit cells along a, b and c.
    counts: DVec3,
    has_fringes: bool,
    /// Along each axis from the lobe's top, through its first side lobes.
    heights: [Vec<f64>; 3],
}

/// The peaks of all crystals of a shot, one crystal after another.
pub(super) fn find(experiment: &Experiment, shot: &Shot) -> Result<Vec<Peak>> {
    let of_each = shot
        .crystals
        .iter()
        .enumerate()
        .map(|(number, crystal)| of_crystal(experiment, &shot.pulse, crystal, number));
    Ok(of_each.collect::<Result<Vec<_>>>()?.concat())
}

fn of_crystal(experiment: &Experiment, pulse: &Pulse, crystal: &Crystal, number: usize) -> Result<Vec<Peak>> {
    let detector = &experiment.detector;
    let panels: Vec<_> = detector.panels.iter().map(|panel| panel.shifted(pulse.detector_shift)).collect();
    let rays = experiment
        .domains_and_rays(crystal)
        .map(|(cell, incident)| Ray { reciprocal: cell.inverse().transpose(), incident });
    let rays: Vec<_> = rays.collect();
    let lobe = Lobe::new(crystal, experiment.options.profile);
    let peak_height = experiment.peak_height(pulse, crystal);
    let scale = peak_height / rays.len() as f64;
    let peak = |indices: [i32; 3]| {
        let intensity = Some(experiment.intensity(indices)).filter(|&intensity| intensity > 0.0)?;
        let mut solid_angle = 0.0;
        let mut direction = DVec3::ZERO;
        let mut highest = 0f64;
        for (ray, &[wavenumber, weight]) in
            rays.iter().flat_map(|ray| pulse.colours.iter().map(move |colour| (ray, colour)))
        {
            let Some(cut) = lobe.cut(ray, wavenumber, DVec3::from(indices.map(f64::from))) else { continue };
            solid_angle += weight * cut.solid_angle;
            direction += weight * cut.solid_angle * cut.direction;
            highest = highest.max(cut.highest);
        }
        let direction = direction.try_normalize()?;
        let (panel, place) = first_met(&panels, direction)?;
        if experiment.is_behind_beam_stop(detector.panels[panel].position(place)) {
            return None;
        }
        let first =
            DVec2::from(detector.file.panels[panel].ranges.each_ref().map(|range| range.start as f64));
        let photons = scale * intensity * solid_angle * experiment.polarisation(direction);
        let is_listed = photons >= LEAST_PHOTONS || highest >= LEAST_HEIGHT;
        is_listed.then(|| Peak {
            indices,
            crystal: number,
            panel,
            position: (first + place - 0.5).into(),
            photons,
        })
    };
    let side_lobes = visible_side_lobes(pulse, crystal, &lobe, peak_height * experiment.brightest());
    Ok(candidates(experiment, pulse, crystal, &lobe, side_lobes)?.into_par_iter().filter_map(peak).collect())
}

/// The points of the lattice in the shell that holds all Ewald spheres, but the origin. The shell is widened by the
/// reach of the `side_lobes`, in m⁻¹.
fn candidates(
    experiment: &Experiment,
    pulse: &Pulse,
    crystal: &Crystal,
    lobe: &Lobe,
    side_lobes: f64,
) -> Result<Vec<[i32; 3]>> {
    let reciprocal = crystal.cell.inverse().transpose();
    let [low, high] = pulse.wavenumbers();
    let lobe_radius = cell::lengths(reciprocal).dot(lobe.reach).max(side_lobes);
    let farthest = experiment.largest_q(pulse) + lobe_radius;
    let widest_domain = crystal.domains.iter().map(|turn| turn.length()).fold(0.0, f64::max);
    let margin = lobe_radius
        + farthest * (widest_domain + experiment.options.divergence.map_or(0.0, |cone| cone.width / 2.0));
    let [most_h, most_k, most_l] =
        experiment.listed_within(experiment.reach(pulse, crystal)).map(|most| most as i32);

    let thickness = 2.0 * margin + (high - low) * (farthest / high).powi(2) / 2.0;
    let rows = 4.0 * f64::from(most_h) * f64::from(most_k);
    let in_shell = PI * farthest.powi(2) * thickness * crystal.cell.determinant().abs();
    if rows.max(in_shell.min(2.0 * rows * f64::from(most_l))) > MOST_CANDIDATES {
        return Err(error!(
            Argument,
            "a pattern has too many Bragg peaks to list. Give a smaller cell, or --intensities to a lower resolution"
        ));
    }
    let mut found = Vec::new();
    for (h, k) in (-most_h..=most_h).flat_map(|h| (-most_k..=most_k).map(move |k| (h, k))) {
        let start = reciprocal * DVec3::new(h.into(), k.into(), 0.0);
        let step = reciprocal.z_axis;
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
        let first = seen[0].max(outer[0]).max(-most_l);
        let last = seen[1].min(outer[1]).min(most_l);
        let [inner_first, inner_last] = within(low, low - margin).unwrap_or([last.saturating_add(1), last]);
        let ends = (first..=last.min(inner_first.saturating_sub(1)))
            .chain(first.max(inner_last.saturating_add(1))..=last);
        found.extend(ends.map(|l| [h, k, l]).filter(|&indices| indices != [0; 3]));
    }
    Ok(found)
}

/// How far from its point of the lattice the side lobes of the brightest reflection can give a spot that is listed, in m⁻¹.
/// That reflection has `top` photons in a steradian at its highest.
fn visible_side_lobes(pulse: &Pulse, crystal: &Crystal, lobe: &Lobe, top: f64) -> f64 {
    if !lobe.has_fringes {
        return 0.0;
    }
    let steps = cell::lengths(crystal.cell.inverse().transpose());
    let half_widths = steps * lobe.reach;
    // No cut through the main lobe has more photons than this.
    let photons = top * (half_widths.length() / pulse.wavenumbers()[0]).powi(2);
    // At x half widths from the top, the side lobes are no higher than 1 / (2x)².
    let lobes = (photons / LEAST_PHOTONS).sqrt() / 2.0;
    (half_widths * lobes).min(steps / 2.0).max_element()
}

struct Cut {
    /// The integral of the lobe, whose top is 1.
    solid_angle: f64,
    direction: DVec3,
    highest: f64,
}

impl Lobe {
    fn new(crystal: &Crystal, profile: Profile) -> Self {
        let counts = crystal.counts();
        let reach = counts.max(DVec3::splat(2.0)).recip();
        let height = |axis: usize, step: usize| {
            let phase = PI * reach[axis] * (step as f64 + 0.5) / TABLE as f64;
            if (step >= TABLE && profile != Profile::Full) || phase > PI / 2.0 {
                0.0
            } else if profile == Profile::Flat {
                1.0
            } else {
                ((counts[axis] * phase).sin() / (counts[axis] * phase.sin())).powi(2)
            }
        };
        let heights =
            [0, 1, 2].map(|axis| (0..TABULATED_LOBES * TABLE).map(|step| height(axis, step)).collect());
        Self { reach, counts, has_fringes: profile == Profile::Full, heights }
    }

    /// `place` runs from -1 to 1 across the main lobe.
    fn height(&self, axis: usize, place: f64) -> f64 {
        self.heights[axis].get((place.abs() * TABLE as f64) as usize).copied().unwrap_or(0.0)
    }

    fn cut(&self, ray: &Ray, wavenumber: f64, indices: DVec3) -> Option<Cut> {
        let outgoing = ray.reciprocal * indices + wavenumber * ray.incident;
        let (normal, length) = outgoing.normalize_and_length();
        // The sphere is where the places in the lobe, times these slopes, add up to the excitation error.
        let slopes = ray.reciprocal.transpose_mul_vec3(normal) * self.reach;
        let error = wavenumber - length;
        let steepest = slopes.abs().max_position();
        let tilts = [1, 2].map(|step| slopes[(steepest + step) % 3] / slopes[steepest]);
        let plane = Plane { steepest, level: error / slopes[steepest], tilts };
        let touches_main_lobe = error.abs() < slopes.abs().element_sum();
        let section = if touches_main_lobe { self.near_section(&plane) } else { self.far_section(&plane)? };
        let centroid = DVec3::from([0, 1, 2].map(|axis| section.centroid[(axis + 3 - steepest) % 3]));
        let area = ray.reciprocal.determinant().abs() * self.reach.element_product() / slopes[steepest].abs();
        let direction = (outgoing + ray.reciprocal * (centroid * self.reach)).try_normalize()?;
        Some(Cut {
            solid_angle: section.integral * area / wavenumber.powi(2),
            direction,
            highest: section.highest,
        })
    }

    /// The section by a plane that touches the main lobe, as a sum over points.
    fn near_section(&self, plane: &Plane) -> Section {
        let places: [f64; SIDE] = std::array::from_fn(|point| (2 * point + 1) as f64 / SIDE as f64 - 1.0);
        let [along_one, along_other] = [0, 1].map(|other| {
            let axis = (plane.steepest + 1 + other) % 3;
            places.map(|place| (place, self.height(axis, place)))
        });
        let mut total = 0.0;
        let mut moments = DVec3::ZERO;
        let mut highest = 0f64;
        for (first, first_height) in along_one {
            for (second, second_height) in along_other {
                let last = plane.level - plane.tilts[0] * first - plane.tilts[1] * second;
                let height = first_height * second_height * self.height(plane.steepest, last);
                total += height;
                moments += height * DVec3::new(last, first, second);
                highest = highest.max(if last.abs() < 1.0 { height } else { 0.0 });
            }
        }
        Section { integral: total * (2.0 / SIDE as f64).powi(2), centroid: moments / total, highest }
    }

    /// The section by a plane that meets only side lobes, whose envelope is nearly constant across it. Beyond half a step of the
    /// lattice there is none, since those lobes belong to the next reflection.
    fn far_section(&self, plane: &Plane) -> Option<Section> {
        /// The integral of sinc² over its main lobe.
        const MAIN_LOBE: f64 = 0.903;
        let steps = plane.level * self.reach[plane.steepest];
        if !self.has_fringes || steps.abs() > 0.5 {
            return None;
        }
        let envelope = (self.counts[plane.steepest] * (PI * steps).sin()).powi(-2);
        // A tilted plane crosses bright and dark fringes, and so sees less of their contrast.
        let contrast: f64 = plane.tilts.iter().map(|tilt| 1.0 - tilt.abs()).product();
        let fringes = (1.0 - contrast * (2.0 * PI * plane.level).cos()) / 2.0;
        Some(Section {
            integral: MAIN_LOBE.powi(2) * envelope * fringes,
            centroid: DVec3::X * plane.level,
            highest: 0.0,
        })
    }
}

/// An Ewald sphere near a peak, in half widths of the main lobe.
struct Plane {
    /// The axis that is nearest to the plane's normal.
    steepest: usize,
    /// Where the plane meets that axis.
    level: f64,
    /// How much it falls along each of the next two axes.
    tilts: [f64; 2],
}

/// What a plane cuts from a peak whose top is 1, within the main lobe of its two flatter axes.
struct Section {
    integral: f64,
    /// Along the steepest axis, and the next two.
    centroid: DVec3,
    /// The greatest height within the main lobe.
    highest: f64,
}
