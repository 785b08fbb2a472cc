//! Many patterns in one file, with the truth about each.

use std::collections::HashMap;
use std::path::Path;

use kalpha_io::{Dtype, PartialFile, SeriesId, Tree};

use super::files::geometry_beside;
use super::images::Layout;
use crate::diffraction::{Peak, Shot};
use crate::{Element, Result};

pub(super) struct Stack<'a> {
    layout: &'a Layout<'a>,
    file: Tree,
    blocks: Vec<SeriesId>,
    truth: HashMap<&'static str, SeriesId>,
    geometry: (PartialFile, String),
    peaks: u64,
}

/// A peak as it is stored.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct PeakRow {
    indices: [i32; 3],
    panel: u32,
    /// Along fast and slow scan, and the photons.
    values: [f32; 3],
}

impl PeakRow {
    pub fn of(peak: &Peak) -> Self {
        Self {
            indices: peak.indices,
            panel: peak.panel as u32,
            values: [peak.position[0], peak.position[1], peak.photons].map(|value| value as f32),
        }
    }
}

impl<'a> Stack<'a> {
    /// It is to be called `path`, and is `made_at` that or at another.
    pub fn create(path: &Path, made_at: &Path, layout: &'a Layout) -> Result<Self> {
        let mut file = Tree::create(made_at)?;
        let detector = &layout.experiment.detector;
        let blocks = detector
            .file
            .blocks
            .iter()
            .map(|block| file.series(&block.path, &block.image_shape, Dtype::F32, ""));
        let blocks = blocks.collect::<kalpha_io::Result<_>>()?;
        layout.describe(&mut file, true)?;
        let clens: Vec<_> = detector.panels.iter().map(|panel| panel.clen).collect();
        let geometry =
            (PartialFile::create(&geometry_beside(path))?, detector.file.for_stack(detector.energy, &clens));
        file.text("/kalpha/geometry", &geometry.1)?;
        Ok(Self { layout, file, blocks, truth: HashMap::new(), geometry, peaks: 0 })
    }

    /// Compresses on the current thread pool.
    pub fn append(&mut self, patterns: &[f32], shots: &[(Shot, Vec<Peak>)]) -> Result<()> {
        let detector = &self.layout.experiment.detector;
        for (&series, block) in self.blocks.iter().zip(&detector.file.blocks) {
            let parts = patterns
                .chunks(detector.values())
                .map(|pattern| bytemuck::cast_slice(&pattern[block.values.clone()]));
            self.file.append(series, &parts.collect::<Vec<_>>())?;
        }
        shots.iter().try_for_each(|(shot, peaks)| {
            self.append_shot(shot)
                .and_then(|()| self.append_peaks(&peaks.iter().map(PeakRow::of).collect::<Vec<_>>()))
        })
    }

    /// One pattern, from the pieces of each block.
    pub fn append_packed(&mut self, blocks: &[&[&[u8]]], shot: &Shot, peaks: &[PeakRow]) -> Result<()> {
        self.blocks
            .iter()
            .zip(blocks)
            .try_for_each(|(&series, pieces)| self.file.append_packed(series, pieces))?;
        self.append_shot(shot).and_then(|()| self.append_peaks(peaks))
    }

    pub fn finish(self) -> Result<()> {
        let (geometry, text) = self.geometry;
        self.file.finish()?;
        Ok(geometry.publish_with(text.as_bytes())?)
    }

    fn append_shot(&mut self, shot: &Shot) -> Result<()> {
        let options = &self.layout.experiment.options;
        self.add("number", &[], &[shot.number], "")?;
        self.add("quaternion", &[4], &shot.quaternion, "")?;
        for (name, vector) in ["astar", "bstar", "cstar"].into_iter().zip(shot.reciprocal()) {
            self.add(name, &[3], &vector, "1/m")?;
        }
        self.add("cells", &[3], &shot.cells, "")?;
        self.add("size", &[3], &shot.size().to_array(), "m")?;
        let mut spectrum = shot.spectrum();
        spectrum.resize(options.wavelengths, [spectrum[0][0], 0.0]);
        for (column, (name, unit)) in [("wavelengths", "m"), ("weights", "")].into_iter().enumerate() {
            self.add(
                name,
                &[spectrum.len()],
                &spectrum.iter().map(|row| row[column]).collect::<Vec<_>>(),
                unit,
            )?;
        }
        let turns: Vec<_> = shot.domains().concat();
        if options.mosaic.is_some() {
            self.add("domains", &[shot.domains.len(), 3], &turns, "rad")
        } else {
            Ok(())
        }
    }

    fn append_peaks(&mut self, peaks: &[PeakRow]) -> Result<()> {
        self.add("first_peak", &[], &[self.peaks], "")?;
        self.add("peak_count", &[], &[peaks.len() as u64], "")?;
        self.peaks += peaks.len() as u64;
        let column = |place: usize| peaks.iter().map(|peak| peak.values[place]).collect::<Vec<_>>();
        self.add("peaks/hkl", &[3], &peaks.iter().flat_map(|peak| peak.indices).collect::<Vec<_>>(), "")?;
        self.add("peaks/panel", &[], &peaks.iter().map(|peak| peak.panel).collect::<Vec<_>>(), "")?;
        self.add("peaks/fs", &[], &column(0), "")?;
        self.add("peaks/ss", &[], &column(1), "")?;
        self.add("peaks/photons", &[], &column(2), "")
    }

    /// Appends steps to a dataset of the truth, which the first use makes.
    fn add<T: Element>(
        &mut self,
        name: &'static str,
        step: &[usize],
        values: &[T],
        unit: &str,
    ) -> Result<()> {
        if !self.truth.contains_key(name) {
            self.truth.insert(name, self.file.series(&format!("/truth/{name}"), step, T::DTYPE, unit)?);
        }
        Ok(self.file.append(self.truth[name], &[bytemuck::cast_slice(values)])?)
    }
}
