//! The last stage of a series: its files, its sum and its picture.

use std::path::{Path, PathBuf};

use kalpha_io::PartialFile;
use rayon::prelude::*;

use super::files::{Images, numbered};
use super::images::Layout;
use super::preview;
use super::stack::Stack;
use super::truth::PeakRow;
use crate::array::zeroed_vec;
use crate::diffraction::{PatternFiles, Peak, Shot};
use crate::error::{Result, error};

pub(super) struct Writer<'a> {
    layout: &'a Layout<'a>,
    files: &'a PatternFiles,
    pub stack: Option<Stack<'a>>,
    /// Of all patterns for a powder, or else the one pattern of a preview.
    sum: Vec<f64>,
    /// The number of that one pattern, and whether it is a hit. It is the first hit, or until there is one the first blank.
    previewed: Option<(u64, bool)>,
    pub patterns: usize,
    pub has_counts: bool,
}

impl<'a> Writer<'a> {
    /// A stack may be `made_at` another name than its own, which the caller then gives it.
    pub fn new(layout: &'a Layout, files: &'a PatternFiles, made_at: Option<&Path>) -> Result<Self> {
        // A place that cannot be written must not be found only at the end.
        files.powder.iter().chain(&files.preview).try_for_each(|path| PartialFile::create(path).map(drop))?;
        let stack = if let Some(Images::Stack(path)) = &files.images {
            Some(Stack::create(path, made_at.unwrap_or(path), layout)?)
        } else {
            None
        };
        let sum = zeroed_vec(if files.powder.is_some() || files.preview.is_some() {
            layout.experiment.detector.values()
        } else {
            0
        })?;
        Ok(Self { layout, files, stack, sum, previewed: None, patterns: 0, has_counts: false })
    }

    pub fn append(&mut self, patterns: &[f32], shots: &[(Shot, Vec<Peak>)]) -> Result<()> {
        let values = self.layout.experiment.detector.values();
        let write = |(pattern, (shot, peaks)): (&[f32], &(Shot, Vec<Peak>))| match &self.files.images {
            Some(Images::Single(path)) => self.layout.write_pattern(path, pattern, shot, peaks),
            Some(Images::Numbered(prefix)) => {
                self.layout.write_pattern(&numbered(prefix, shot.number), pattern, shot, peaks)
            }
            _ => Ok(()),
        };
        patterns.par_chunks(values).zip(shots).try_for_each(write)?;
        self.stack.iter_mut().try_for_each(|stack| stack.append(patterns, shots))?;
        self.has_counts = self.has_counts || patterns.iter().any(|&value| value > 0.0);
        patterns.chunks(values).zip(shots).for_each(|(pattern, (shot, _))| self.add_up(pattern, shot));
        Ok(())
    }

    /// Whether the sum takes the pattern of the next `shot`.
    pub fn needs_values(&self, shot: &Shot) -> bool {
        let is_better = self.previewed.is_none_or(|(_, is_hit)| !is_hit && !shot.crystals.is_empty());
        self.files.powder.is_some() || self.files.preview.is_some() && is_better
    }

    /// One pattern of a stack, whose `values` count only if they are needed.
    pub fn append_packed(
        &mut self,
        values: &[f32],
        blocks: &[&[&[u8]]],
        shot: &Shot,
        peaks: &[PeakRow],
    ) -> Result<()> {
        self.add_up(values, shot);
        self.stack.as_mut().map_or(Ok(()), |stack| stack.append_packed(blocks, shot, peaks))
    }

    fn add_up(&mut self, pattern: &[f32], shot: &Shot) {
        self.patterns += 1;
        if !self.needs_values(shot) {
            return;
        }
        if self.files.powder.is_none() {
            self.sum.fill(0.0);
            self.previewed = Some((shot.number, !shot.crystals.is_empty()));
        }
        let pairs = self.sum.par_iter_mut().zip(pattern).with_min_len(1 << 14);
        pairs.for_each(|(sum, &value)| *sum += f64::from(value));
    }

    pub fn interruption(&self) -> crate::Error {
        let kept = if matches!(self.files.images, Some(Images::Numbered(_))) {
            "their own files were"
        } else {
            "no output was"
        };
        error!(Interrupted, "interrupted after {} pattern(s); {kept} kept", self.patterns)
    }

    pub fn finish(self, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>> {
        let sum: Vec<_> = self.sum.into_iter().map(|sum| sum as f32).collect();
        if let Some(path) = &self.files.powder {
            if sum.iter().any(|value| !value.is_finite()) {
                return Err(error!(
                    Argument,
                    "the powder has pixels that are not finite, since they pass the 3e38 of float32. Lower --nphotons"
                ));
            }
            self.layout.write_sum(path, &sum)?;
        }
        self.stack.map_or(Ok(()), Stack::finish)?;
        if let Some(path) = &self.files.preview {
            let title = match self.previewed {
                None => format!("Sum of {} patterns", self.patterns),
                Some((number, true)) => format!("Pattern {}", number + 1),
                Some((number, false)) => format!("Pattern {}, a blank", number + 1),
            };
            preview::draw(&self.layout.experiment.detector, &sum, &title).save(path)?;
        }
        if !self.has_counts {
            warnings.push("every pixel is zero. Raise --nphotons or the crystal's size, and check that the list reaches the detector".into());
        }
        let mut files = Vec::new();
        if let Some(Images::Numbered(prefix)) = &self.files.images {
            files.extend([0, self.patterns as u64 - 1].map(|number| numbered(prefix, number)));
            files.dedup();
        }
        Ok([files, self.files.named()].concat())
    }
}
