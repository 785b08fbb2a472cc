//! Many patterns in one file, with the truth about each.

use std::path::Path;

use kalpha_io::{PartialFile, SeriesId, Tree};

use super::files::geometry_beside;
use super::images::Layout;
use super::truth::{PeakRow, Truth};
use crate::Result;
use crate::diffraction::{Peak, Shot};

pub(super) struct Stack<'a> {
    layout: &'a Layout<'a>,
    file: Tree,
    blocks: Vec<SeriesId>,
    truth: Truth<'a>,
    geometry: (PartialFile, String),
}

impl<'a> Stack<'a> {
    /// It is to be called `path`, and is `made_at` that or at another.
    pub fn create(path: &Path, made_at: &Path, layout: &'a Layout) -> Result<Self> {
        let mut file = Tree::create(made_at)?;
        let detector = &layout.experiment.detector;
        let dtype = layout.experiment.options.readout.pixel_type.dtype();
        let blocks =
            detector.file.blocks.iter().map(|block| file.series(&block.path, &block.image_shape, dtype, ""));
        let blocks = blocks.collect::<kalpha_io::Result<_>>()?;
        layout.describe(&mut file, true)?;
        let clens: Vec<_> = detector.panels.iter().map(|panel| panel.clen).collect();
        let geometry =
            (PartialFile::create(&geometry_beside(path))?, detector.file.for_stack(detector.energy, &clens));
        file.text("/kalpha/geometry", &geometry.1)?;
        let truth = Truth::new(layout.experiment);
        truth.put_flaws(&mut file)?;
        Ok(Self { layout, file, blocks, truth, geometry })
    }

    /// Compresses on the current thread pool.
    pub fn append(&mut self, patterns: &[f32], shots: &[(Shot, Vec<Peak>)]) -> Result<()> {
        let detector = &self.layout.experiment.detector;
        let pixel_type = self.layout.experiment.options.readout.pixel_type;
        for (&series, block) in self.blocks.iter().zip(&detector.file.blocks) {
            let parts: Vec<_> = patterns
                .chunks(detector.values())
                .map(|pattern| pixel_type.encode(&pattern[block.values.clone()]))
                .collect();
            self.file.append(series, &parts.iter().map(|part| &**part).collect::<Vec<_>>())?;
        }
        shots
            .iter()
            .try_for_each(|(shot, peaks)| self.truth.append(&mut self.file, shot, &PeakRow::of_all(peaks)))
    }

    /// One pattern, from the pieces of each block.
    pub fn append_packed(&mut self, blocks: &[&[&[u8]]], shot: &Shot, peaks: &[PeakRow]) -> Result<()> {
        self.blocks
            .iter()
            .zip(blocks)
            .try_for_each(|(&series, pieces)| self.file.append_packed(series, pieces))?;
        self.truth.append(&mut self.file, shot, peaks)
    }

    pub fn finish(self) -> Result<()> {
        let (geometry, text) = self.geometry;
        self.file.finish()?;
        Ok(geometry.publish_with(text.as_bytes())?)
    }
}
