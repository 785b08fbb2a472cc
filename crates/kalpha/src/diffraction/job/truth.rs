//! The group `/truth` of a file: a row for each pattern, and the flaws of the detector.

use std::collections::HashMap;

use kalpha_io::{SeriesId, Tree};

use super::images::put;
use crate::diffraction::experiment::Experiment;
use crate::diffraction::{Crystal, Peak, PixelFlaws, Shot};
use crate::{Element, Result};

/// A peak as it is stored.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct PeakRow {
    indices: [i32; 3],
    /// The panel's number in the lower 16 bits, and the crystal's in the upper.
    panel_and_crystal: u32,
    /// Along fast and slow scan, and the photons.
    values: [f32; 3],
}

impl PeakRow {
    pub fn of_all(peaks: &[Peak]) -> Vec<Self> {
        let row = |peak: &Peak| Self {
            indices: peak.indices,
            panel_and_crystal: (peak.panel | peak.crystal << 16) as u32,
            values: [peak.position[0], peak.position[1], peak.photons].map(|value| value as f32),
        };
        peaks.iter().map(row).collect()
    }
}

/// The growing datasets of one file's `/truth`.
pub(super) struct Truth<'a> {
    experiment: &'a Experiment,
    series: HashMap<String, SeriesId>,
    /// The rows that `/truth/peaks` has so far.
    peaks: u64,
}

impl<'a> Truth<'a> {
    pub fn new(experiment: &'a Experiment) -> Self {
        Self { experiment, series: HashMap::new(), peaks: 0 }
    }

    /// Writes the flaws of the detector, if it has any. Works on the current thread pool.
    pub fn put_flaws(&self, file: &mut Tree) -> Result<()> {
        if !self.experiment.options.readout.has_flaws() {
            return Ok(());
        }
        let flaws = PixelFlaws::draw(self.experiment)?;
        let states: Vec<_> = flaws.states.iter().map(|&state| state as u8).collect();
        let shape = self.experiment.detector.shape();
        put(file, "/truth/gain", &shape, &flaws.gains, "")?;
        put(file, "/truth/pixel_state", &shape, &states, "")
    }

    pub fn append(&mut self, file: &mut Tree, shot: &Shot, peaks: &[PeakRow]) -> Result<()> {
        let options = &self.experiment.options;
        self.add(file, "number", &[], &[shot.number], "")?;
        self.add(file, "photons", &[], &[shot.photons()], "")?;
        self.add(file, "wavelength", &[], &[shot.wavelength()], "m")?;
        self.add(file, "detector_shift", &[3], &shot.detector_shift(), "m")?;
        let mut spectrum = shot.spectrum();
        spectrum.resize(options.wavelengths, [spectrum[0][0], 0.0]);
        let column = |place: usize| spectrum.iter().map(|row| row[place]).collect::<Vec<_>>();
        self.add(file, "wavelengths", &[spectrum.len()], &column(0), "m")?;
        self.add(file, "weights", &[spectrum.len()], &column(1), "")?;

        self.add(file, "crystal_count", &[], &[shot.crystals.len() as u32], "")?;
        self.append_crystals(file, "", &[], &[shot.crystal(0)])?;
        let most_crystals = *options.variation.crystals.end();
        if most_crystals > 1 {
            let crystals: Vec<_> = (0..most_crystals).map(|number| shot.crystal(number)).collect();
            self.append_crystals(file, "crystals/", &[most_crystals], &crystals)?;
        }
        self.append_peaks(file, peaks)
    }

    /// Appends one row to each dataset of a `group`. The `crystals` fill the row's first `axes`.
    fn append_crystals(
        &mut self,
        file: &mut Tree,
        group: &str,
        axes: &[usize],
        crystals: &[&Crystal],
    ) -> Result<()> {
        let cells: Vec<_> = crystals.iter().flat_map(|crystal| crystal.cells).collect();
        self.add(file, &format!("{group}cells"), &[axes, &[3]].concat(), &cells, "")?;
        let mosaic = self.experiment.options.mosaic;
        let mut add = |name: &str, shape: &[usize], unit: &str, of: &dyn Fn(&Crystal) -> Vec<f64>| {
            let values: Vec<_> = crystals.iter().flat_map(|crystal| of(crystal)).collect();
            self.add(file, &format!("{group}{name}"), &[axes, shape].concat(), &values, unit)
        };
        add("quaternion", &[4], "", &|crystal| crystal.quaternion.into())?;
        for (axis, name) in ["astar", "bstar", "cstar"].into_iter().enumerate() {
            add(name, &[3], "1/m", &|crystal| crystal.reciprocal()[axis].into())?;
        }
        add("size", &[3], "m", &|crystal| crystal.size().to_array().into())?;
        let Some(mosaic) = mosaic else { return Ok(()) };
        add("domains", &[mosaic.samples, 3], "rad", &|crystal| {
            let mut turns = crystal.domains().concat();
            turns.resize(3 * mosaic.samples, f64::NAN);
            turns
        })
    }

    fn append_peaks(&mut self, file: &mut Tree, peaks: &[PeakRow]) -> Result<()> {
        self.add(file, "first_peak", &[], &[self.peaks], "")?;
        self.add(file, "peak_count", &[], &[peaks.len() as u64], "")?;
        self.peaks += peaks.len() as u64;
        let indices: Vec<_> = peaks.iter().flat_map(|peak| peak.indices).collect();
        self.add(file, "peaks/hkl", &[3], &indices, "")?;
        for (name, lowest_bit) in [("peaks/panel", 0), ("peaks/crystal", 16)] {
            let numbers: Vec<_> =
                peaks.iter().map(|peak| peak.panel_and_crystal >> lowest_bit & 0xffff).collect();
            self.add(file, name, &[], &numbers, "")?;
        }
        for (column, name) in ["peaks/fs", "peaks/ss", "peaks/photons"].into_iter().enumerate() {
            let values: Vec<_> = peaks.iter().map(|peak| peak.values[column]).collect();
            self.add(file, name, &[], &values, "")?;
        }
        Ok(())
    }

    /// Appends rows of the shape `row` to a dataset, which the first use makes.
    fn add<T: Element>(
        &mut self,
        file: &mut Tree,
        name: &str,
        row: &[usize],
        values: &[T],
        unit: &str,
    ) -> Result<()> {
        if !self.series.contains_key(name) {
            self.series.insert(name.to_owned(), file.series(&format!("/truth/{name}"), row, T::DTYPE, unit)?);
        }
        Ok(file.append(self.series[name], &[bytemuck::cast_slice(values)])?)
    }
}
