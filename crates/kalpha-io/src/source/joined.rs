//! Several stacks of frames as one, such as the numbered HDF5 files of a detector.

use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Decoder, Found, RowCost, Source};
use crate::hdf5::Reader;
use crate::paths::{expand_glob, is_glob, split_name};
use crate::{Error, InputFile, Result};

struct Joined {
    stacks: Vec<Source>,
}

/// The files and the dataset of a name like `lima_*.h5::/entry_0000/measurement/data`. Any other name gives `None`.
pub(crate) fn hdf5_files_in(name: &Path) -> Result<Option<(Vec<PathBuf>, &str)>> {
    let (glob, Some(dataset)) = split_name(name) else { return Ok(None) };
    if !is_glob(name) || super::raw::layout_of(name).is_some() {
        return Ok(None);
    }
    match expand_glob(glob)? {
        files if files.is_empty() => Err(Error::input(glob, "matches no file. Check the path")),
        files => Ok(Some((files, dataset))),
    }
}

impl Source {
    /// One `dataset` of all `files`, in that order. `whole` names them together.
    pub(crate) fn of_hdf5_files(whole: InputFile, files: &[PathBuf], dataset: &str) -> Result<Self> {
        let open = |file: &PathBuf| Self::of_dataset(&Reader::open(&InputFile::new(file))?, Some(dataset));
        Self::joined(whole, files.iter().map(open).collect::<Result<_>>()?)
    }

    /// The frames of one or more `stacks`, one after another.
    pub(crate) fn joined(whole: InputFile, stacks: Vec<Self>) -> Result<Self> {
        let first = &stacks[0];
        let is_unlike_first = |stack: &&Self| {
            stack.shape().len() != 3
                || stack.shape()[1..] != first.shape()[1..]
                || stack.dtype() != first.dtype()
        };
        if let Some(odd) = stacks.iter().find(is_unlike_first) {
            return Err(Error::Input(format!(
                "{} has {} of shape {:?}, but must be a stack of frames like {}",
                odd.name(),
                odd.dtype().name(),
                odd.shape(),
                first.name()
            )));
        }
        let mut shape = first.shape().to_vec();
        shape[0] = stacks.iter().fold(0, |count: usize, stack| count.saturating_add(stack.shape()[0]));
        if !super::is_possible(shape.iter().map(|&length| length as u64)) {
            return Err(whole.error(format_args!("claims the impossible shape {shape:?}")));
        }
        let dtype = first.dtype();
        let linked = stacks.iter().flat_map(Self::files).collect();
        Ok(Self { file: whole, found: Found { linked, ..Found::new(shape, dtype, Joined { stacks }) } })
    }
}

impl Decoder for Joined {
    fn read(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.read_rows(&[], steps, 0..self.stacks[0].shape()[1], out)
    }

    fn read_rows(
        &self,
        _: &[usize],
        steps: Range<usize>,
        rows: Range<usize>,
        mut out: &mut [u8],
    ) -> Result<()> {
        let frame_bytes = out.len() / steps.len();
        let mut reads = Vec::new();
        let mut first = 0;
        for stack in &self.stacks {
            let end = first + stack.shape()[0];
            let own = steps.start.clamp(first, end) - first..steps.end.clamp(first, end) - first;
            if !own.is_empty() {
                let (own_out, rest) = out.split_at_mut(own.len() * frame_bytes);
                out = rest;
                reads.push((stack, own, own_out));
            }
            first = end;
        }
        reads
            .into_par_iter()
            .try_for_each(|(stack, own, out)| stack.read_rows(own, rows.clone(), stack.dtype(), out))
    }

    fn row_cost(&self) -> RowCost {
        self.stacks.iter().map(Source::row_cost).fold(RowCost::Nothing, RowCost::max)
    }

    fn chunk(&self) -> Option<Vec<usize>> {
        self.stacks[0].chunk()
    }

    fn decodes_whole_chunks(&self) -> bool {
        self.stacks[0].found.decoder.decodes_whole_chunks()
    }

    fn fill(&self) -> Option<f64> {
        self.stacks[0].found.decoder.fill()
    }

    fn warnings(&self) -> Vec<String> {
        self.stacks.iter().flat_map(Source::warnings).collect()
    }
}
