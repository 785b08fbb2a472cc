//! All that is the same for each pattern.

use std::f64::consts::PI;

use glam::{DMat3, DQuat, DVec2, DVec3};

use kalpha_io::InputFile;
use kalpha_io::crystfel::Centring;

use super::detector::Panel;
use super::flaws::GainMap;
use super::illumination::lit_share;
use super::options::{MOST_CELLS, Size, Spread};
use super::shot::Pulse;
use super::spectrum::Density;
use super::{Cell, Crystal, Detector, ELECTRON_RADIUS, Orientations, Reflections, Shot, SimulatorOptions};
use crate::error::{Result, error};

/// Of each reflection, without a list.
const EQUAL_INTENSITY: f64 = 100.0;
/// Beyond this many fringes from the beam, single precision no longer finds a peak.
const MOST_FRINGES: f64 = 2e6;

pub(super) struct Experiment {
    pub detector: Detector,
    pub cell: Cell,
    pub reflections: Option<Reflections>,
    pub options: SimulatorOptions,
    pub density: Density,
    pub gain_map: Option<GainMap>,
    /// The directions of the incident rays.
    pub directions: Vec<DVec3>,
    /// The least and the most cells along each axis.
    pub cells: [[u32; 2]; 3],
    /// The largest difference of the directions to a pixel and of a ray.
    pub widest_turn: f64,
    /// The largest angle that the side of a pixel subtends.
    pub widest_pixel: f64,
    /// The files that all this was read from.
    files: Vec<InputFile>,
}

impl Experiment {
    pub fn new(
        detector: &Detector,
        cell: &Cell,
        reflections: Option<&Reflections>,
        options: &SimulatorOptions,
    ) -> Result<Self> {
        options.check()?;
        options.variation.check(detector.panels.iter().map(Panel::clearance).fold(f64::MAX, f64::min))?;
        let cells = match options.size {
            Size::Cells(cells) => cells.map(|count| [count; 2]),
            Size::Between(least, most) => cell.lengths().map(|length| {
                // A size that is a whole number of cells must not lose one to rounding.
                let [least, end] = [least, most].map(|size| ((size / length * (1.0 + 1e-12)) as u32).max(1));
                [least, least.max(end - 1)]
            }),
        };
        if cells.iter().any(|&[_, most]| most > MOST_CELLS) {
            return Err(error!(
                Argument,
                "--max-size is over {MOST_CELLS} unit cells. Lower it: a bare number is in nm"
            ));
        }
        let shift = options.variation.largest_jitter().detector_shift;
        let extreme_shifts =
            [-1.0, 1.0].map(|x| [-1.0, 1.0].map(|y| [-1.0, 1.0].map(|z| shift * DVec3::new(x, y, z))));
        let most = |of: fn(&Panel) -> f64| {
            let shifts = extreme_shifts.as_flattened().as_flattened().iter();
            shifts
                .flat_map(|&shift| detector.panels.iter().map(move |panel| of(&panel.shifted(shift))))
                .fold(0.0, f64::max)
        };
        let gain_map =
            options.readout.gain_map.as_ref().map(|name| GainMap::read(name, detector)).transpose()?;
        let list = reflections.and_then(|list| list.origin.path());
        let paths = [Some(&detector.file.path), cell.path.as_ref(), list, options.spectrum_file.as_ref()];
        let mut files: Vec<_> = paths.into_iter().flatten().map(|path| InputFile::new(path)).collect();
        files.extend(gain_map.iter().flat_map(|map| map.files.clone()));
        Ok(Self {
            files,
            gain_map,
            density: Density::new(detector, options)?,
            directions: options.divergence.map_or(vec![DVec3::Z], cone),
            widest_turn: most(widest_turn) + options.divergence.map_or(0.0, |cone| cone.width / 2.0),
            widest_pixel: most(widest_pixel),
            detector: detector.clone(),
            cell: cell.clone(),
            reflections: reflections.cloned(),
            options: options.clone(),
            cells,
        })
    }

    pub fn check(&self, shot: &Shot) -> Result<()> {
        for crystal in &shot.crystals {
            let fringes = self.fringes_to_the_edge(&shot.pulse, crystal);
            if fringes > MOST_FRINGES || fringes.is_nan() {
                return Err(error!(
                    Argument,
                    "a crystal of {:.0} um has {fringes:.1e} fringes out to the detector's edge, and single precision allows \
                 {MOST_FRINGES:.0e}. Make it smaller",
                    1e6 * crystal.size().max_element()
                ));
            }
        }
        Ok(())
    }

    pub fn fringes_to_the_edge(&self, pulse: &Pulse, crystal: &Crystal) -> f64 {
        crystal.size().max_element() * self.largest_q(pulse)
    }

    pub fn largest_q(&self, pulse: &Pulse) -> f64 {
        pulse.wavenumbers()[1] * self.widest_turn
    }

    /// The longest scattering vector of any reflection that can add to a pixel, in any pulse.
    pub fn farthest_reflection(&self) -> f64 {
        let wavenumber = self.density.span()[1] * self.options.variation.largest_jitter().energy_ratio;
        let steps = super::cell::lengths(self.cell.vectors.inverse().transpose());
        wavenumber * self.widest_turn + steps.element_sum()
    }

    /// The largest h, k and l that a pixel can see.
    pub fn reach(&self, pulse: &Pulse, crystal: &Crystal) -> [u32; 3] {
        (super::cell::lengths(crystal.cell) * self.largest_q(pulse)).to_array().map(|index| index as u32 + 2)
    }

    /// Each domain's cell, with each direction of the beam.
    pub fn domains_and_rays(&self, crystal: &Crystal) -> impl Iterator<Item = (DMat3, DVec3)> {
        let cells = crystal
            .domains
            .iter()
            .map(|&turn| DMat3::from_quat(DQuat::from_scaled_axis(turn)) * crystal.cell);
        cells.flat_map(|cell| self.directions.iter().map(move |&direction| (cell, direction)))
    }

    /// Whether the beam stop covers a point of the detector, where the geometry puts it.
    pub fn is_behind_beam_stop(&self, position: DVec3) -> bool {
        position.z > 0.0 && position.truncate().length() < self.options.readout.beam_stop
    }

    pub fn intensity(&self, indices: [i32; 3]) -> f64 {
        if !self.cell.centring.allows(indices) {
            return 0.0;
        }
        self.reflections.as_ref().map_or(EQUAL_INTENSITY, |list| list.intensity(indices))
    }

    /// Whether all reflections have one intensity, and so need no table.
    pub fn has_equal_intensities(&self) -> bool {
        self.reflections.is_none() && self.cell.centring == Centring::Primitive
    }

    /// The largest h, k and l up to `reach` that have any intensity.
    pub fn listed_within(&self, reach: [u32; 3]) -> [u32; 3] {
        self.reflections.as_ref().map_or(reach, |list| list.reach_within(reach))
    }

    pub fn brightest(&self) -> f64 {
        self.reflections.as_ref().map_or(EQUAL_INTENSITY, |list| list.brightest)
    }

    /// The photons in a steradian at the top of a peak whose intensity is 1.
    pub fn peak_height(&self, pulse: &Pulse, crystal: &Crystal) -> f64 {
        let fluence = pulse.photons / (PI * self.options.beam_radius.powi(2));
        let lit = lit_share(crystal, self.options.beam_radius);
        fluence * lit * (ELECTRON_RADIUS * crystal.counts().element_product()).powi(2)
    }

    /// The version of the model that these patterns need. Those that the first version gave alike keep its number, so that their
    /// unfinished stacks go on.
    fn model(&self) -> u32 {
        let may_pass_the_beam =
            self.largest_shot().is_ok_and(|shot| shot.crystal(0).diameter() > 2.0 * self.options.beam_radius);
        let has_added_mates = self.reflections.as_ref().is_some_and(|list| list.has_added_mates);
        let is_centred = self.cell.centring != Centring::Primitive;
        1 + u32::from(may_pass_the_beam || has_added_mates || is_centred || self.options.water > 0.0)
    }

    /// The shares of the beam that are polarised along x and along y. Without a polarisation factor, both are 0.
    pub fn polarised_shares(&self) -> [f64; 2] {
        self.options.polarisation.map_or([0.0; 2], |horizontal| [horizontal, 1.0 - horizontal])
    }

    pub fn polarisation(&self, direction: DVec3) -> f64 {
        let [along_x, along_y] = self.polarised_shares();
        (1.0 - along_x * direction.x.powi(2) - along_y * direction.y.powi(2)).max(0.0)
    }

    /// The files that no output may replace.
    pub fn inputs(&self, orientations: &Orientations) -> Vec<InputFile> {
        self.files.iter().cloned().chain(orientations.file().map(|path| InputFile::new(&path))).collect()
    }

    /// The settings that are stored with the patterns.
    pub fn settings(&self, orientations: &str) -> serde_json::Value {
        let mut settings = self.options.provenance();
        let list = self.reflections.as_ref();
        settings["geometry"] = self.detector.file.path.to_string_lossy().into();
        settings["photon_energy_eV"] = self.detector.energy.into();
        settings["clen_m"] = self.detector.panels[0].clen.into();
        settings["cell_lengths_m"] = self.cell.lengths().to_vec().into();
        settings["cell_angles_rad"] = self.cell.angles().to_vec().into();
        settings["intensities"] =
            list.and_then(|list| list.origin.path()).map(|path| path.to_string_lossy()).into();
        if let Some((key, value)) = list.and_then(|list| list.origin.provenance()) {
            settings[key] = value;
        }
        settings["orientations"] = orientations.into();
        settings["symmetry"] = list.map(Reflections::symmetry).into();
        let model = self.model();
        if model > 1 {
            settings["model"] = model.into();
        }
        settings
    }
}

/// In front of the crystal the largest angle is at a corner. Behind it, it may be anywhere.
fn widest_turn(panel: &Panel) -> f64 {
    let turn = |corner: DVec3| if corner.z > 0.0 { (corner.normalize() - DVec3::Z).length() } else { 2.0 };
    panel.corners().into_iter().map(turn).fold(0.0, f64::max)
}

fn widest_pixel(panel: &Panel) -> f64 {
    let edges = [panel.vectors.x_axis, panel.vectors.y_axis];
    let corners = panel.corners();
    let normal = edges[0].cross(edges[1]).normalize();
    let foot = normal * normal.dot(corners[0]);
    let to_side = |side: usize| {
        let from = corners[side];
        let along = corners[(side + 1) % 4] - corners[side];
        (from + along * (-from.dot(along) / along.length_squared()).clamp(0.0, 1.0)).length()
    };
    let nearest =
        if panel.meet(foot).is_some() { foot.length() } else { (0..4).map(to_side).fold(f64::MAX, f64::min) };
    edges[0].length().max(edges[1].length()) / nearest
}

/// Opposite pairs keep the mean at zero. An odd one out is zero itself.
pub(super) fn in_pairs(count: usize, one_of_pair: impl FnMut(usize) -> DVec3) -> impl Iterator<Item = DVec3> {
    (0..count / 2).map(one_of_pair).flat_map(|one| [one, -one]).chain((count % 2 == 1).then_some(DVec3::ZERO))
}

/// Equal areas, on a spiral.
fn cone(Spread { width, samples }: Spread) -> Vec<DVec3> {
    let golden_half_turn = PI * (5f64.sqrt() - 1.0) / 2.0;
    let tilts = in_pairs(samples, |pair| {
        let radius = ((2 * pair + 1 + samples % 2) as f64 / samples as f64).sqrt() * (width / 2.0).sin();
        (DVec2::from_angle(pair as f64 * golden_half_turn) * radius).extend(0.0)
    });
    // A few points of a spiral are no circle, so they are sheared and scaled to the moments of one.
    let tilts: Vec<_> = tilts.collect();
    let mean = |of: &dyn Fn(&DVec3) -> f64| tilts.iter().map(of).sum::<f64>() / samples as f64;
    let shear = mean(&|tilt| tilt.x * tilt.y) / mean(&|tilt| tilt.x.powi(2));
    let deviation = (width / 2.0).sin() / 2.0;
    let sheared = |tilt: &DVec3| DVec2::new(tilt.x, tilt.y - shear * tilt.x);
    let scale = deviation / DVec2::from([0, 1].map(|axis| mean(&|tilt| sheared(tilt)[axis].powi(2)).sqrt()));
    tilts
        .iter()
        .map(|tilt| sheared(tilt) * scale)
        .map(|tilt| tilt.extend((1.0 - tilt.length_squared()).sqrt()))
        .collect()
}
