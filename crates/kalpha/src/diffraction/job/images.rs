//! Files of one image, as pattern_sim wrote them, and what every file holds for its geometry's sake.

use std::path::Path;

use glam::DVec3;
use kalpha_io::{Dtype, Tree};
use rayon::prelude::*;

use super::truth::{PeakRow, Truth};
use crate::array::zeroed_vec;
use crate::diffraction::experiment::Experiment;
use crate::diffraction::{Detector, Peak, PixelType, Shot};
use crate::{Element, Result};

const SPECTRUM_POINTS: usize = 1024;

pub(super) struct Layout<'a> {
    pub experiment: &'a Experiment,
    two_theta: Option<Vec<f32>>,
    provenance: String,
}

/// A dataset that the geometry has asked for keeps its place.
pub(super) fn put<T: Element>(
    file: &mut Tree,
    path: &str,
    shape: &[usize],
    values: &[T],
    unit: &str,
) -> Result<()> {
    if file.has(path) {
        Ok(())
    } else {
        Ok(file.array(path, shape, T::DTYPE, bytemuck::cast_slice(values), unit)?)
    }
}

impl<'a> Layout<'a> {
    /// Works on the current thread pool.
    pub fn new(experiment: &'a Experiment, has_two_theta: bool, orientations: &str) -> Result<Self> {
        let two_theta = has_two_theta.then(|| scattering_angles(&experiment.detector)).transpose()?;
        Ok(Self {
            experiment,
            two_theta,
            provenance: crate::files::provenance(experiment.settings(orientations)),
        })
    }

    /// Writes the file of one pattern. That of a training set has its truth, with the `peaks`, and the first also has the detector's flaws.
    pub fn write_pattern(&self, path: &Path, values: &[f32], shot: &Shot, peaks: &[Peak]) -> Result<()> {
        let options = &self.experiment.options;
        let mut file = self.create(path, values, options.readout.pixel_type)?;
        put_shot(&mut file, shot)?;
        if options.is_for_training() {
            let mut truth = Truth::new(self.experiment);
            truth.append(&mut file, shot, &PeakRow::of_all(peaks))?;
            if shot.number == 0 {
                truth.put_flaws(&mut file)?;
            }
        }
        Ok(file.finish()?)
    }

    /// Writes the file of a sum of patterns.
    pub fn write_sum(&self, path: &Path, values: &[f32]) -> Result<()> {
        Ok(self.create(path, values, PixelType::F32)?.finish()?)
    }

    fn create(&self, path: &Path, values: &[f32], pixel_type: PixelType) -> Result<Tree> {
        let mut file = Tree::create(path)?;
        for block in &self.experiment.detector.file.blocks {
            file.array(
                &block.path,
                &block.shape,
                pixel_type.dtype(),
                &pixel_type.encode(&values[block.values.clone()]),
                "",
            )?;
        }
        self.describe(&mut file, false).map(|()| file)
    }

    /// All that is the same for each pattern.
    pub fn describe(&self, file: &mut Tree, is_stack: bool) -> Result<()> {
        let detector = &self.experiment.detector;
        for (path, value) in &detector.headers {
            file.array(path, &[1], Dtype::F64, bytemuck::bytes_of(value), "")?;
        }
        for marks in &detector.file.marks {
            let block = &detector.file.blocks[marks.block];
            let shape = if is_stack { &block.image_shape } else { &block.shape };
            match marks.good_bits {
                Some(bits) => file.uniform(&marks.path, shape, Dtype::U32, &bits.to_ne_bytes())?,
                None => file.uniform(&marks.path, shape, Dtype::F32, &f32::MAX.to_ne_bytes())?,
            }
        }
        put(file, "/wavelength", &[1], &[1.0 / detector.wavenumber()], "m")?;
        for (angles, (number, block)) in self
            .two_theta
            .iter()
            .flat_map(|angles| (1..).zip(&detector.file.blocks).map(move |block| (angles, block)))
        {
            let path = if number == 1 { "/two_theta".into() } else { format!("/two_theta_{number}") };
            file.array(
                &path,
                &block.image_shape,
                Dtype::F32,
                bytemuck::cast_slice(&angles[block.values.clone()]),
                "rad",
            )?;
        }
        Ok(file.text("/kalpha/settings", &self.provenance)?)
    }
}

/// Writes what pattern_sim recorded of a shot, and its number and size.
fn put_shot(file: &mut Tree, shot: &Shot) -> Result<()> {
    let grid: Vec<_> = shot.pulse.density.grid(SPECTRUM_POINTS).collect();
    let on_grid = |of: &dyn Fn(f64) -> f64| grid.iter().map(|&wavenumber| of(wavenumber)).collect::<Vec<_>>();
    put(
        file,
        "/spectrum/wavelengths_A",
        &[SPECTRUM_POINTS],
        &on_grid(&|wavenumber| 1e10 / wavenumber),
        "angstrom",
    )?;
    put(
        file,
        "/spectrum/pdf",
        &[SPECTRUM_POINTS],
        &on_grid(&|wavenumber| shot.pulse.density.at(wavenumber)),
        "m",
    )?;
    put(file, "/pattern_sim/quaternion", &[4], &shot.quaternion().map(|part| part as f32), "")?;
    for (name, vector) in ["astar", "bstar", "cstar"].into_iter().zip(shot.reciprocal()) {
        put(file, &format!("/pattern_sim/{name}"), &[3], &vector.map(|part| part as f32), "1/m")?;
    }
    put(file, "/kalpha/number", &[1], &[shot.number], "")?;
    put(file, "/kalpha/cells", &[3], &shot.cells(), "")
}

/// At the middle of each pixel, and NaN where there is none.
fn scattering_angles(detector: &Detector) -> Result<Vec<f32>> {
    let mut panels = zeroed_vec(detector.values())?;
    detector.panel_numbers(&mut panels);
    let angle = |(place, panel)| {
        let position: Option<DVec3> =
            detector.pixel(panel, place).map(|(panel, middle)| panel.position(middle));
        position.map_or(f32::NAN, |position| position.truncate().length().atan2(position.z) as f32)
    };
    Ok(panels.into_par_iter().enumerate().map(angle).collect())
}
