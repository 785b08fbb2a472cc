//! Opening a virtual dataset: finding its shape and its sources, and checking each mapping.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use rust_hdf5::VirtualMapping;

use super::hyperslab::{HyperslabAxis, axes_of, value_count};
use super::mapping::{Mapping, pair_axes};
use super::{SourceName, VirtualDataset};
use crate::hdf5::Dataset;
use crate::hdf5::links::Target;
use crate::hdf5::search::{Reference, find_file};
use crate::source::is_possible;
use crate::unwritten::UnwrittenChunks;
use crate::{Error, InputFile, Result};

const MOST_NESTED: usize = 8;
const MOST_MAPPINGS: usize = 1 << 22;
/// The search for numbered sources ends once this many in a row are missing.
const LONGEST_GAP: usize = 100;

impl VirtualDataset {
    /// The shape of a virtual dataset, given the one that the library `found`. The library ends a numbered series of sources
    /// at the first that it does not find, so this takes the shape that the file states, or the last source that exists.
    pub fn whole_shape(
        target: &Target,
        found: Vec<usize>,
        mappings: &[VirtualMapping],
    ) -> Result<Vec<usize>> {
        let mut shape = found;
        let holder = target.file.input();
        for mapping in mappings {
            let Some(axis) = mapping.virtual_selection.unlim_dim().filter(|&axis| axis < shape.len()) else {
                continue;
            };
            let stated = target.file.stated_shape(&target.name)?.get(axis).copied().unwrap_or(0);
            shape[axis] = shape[axis].max(stated as usize);
            if let Some(axes) = axes_of(&mapping.virtual_selection, &shape)
                && is_numbered(&mapping.source_file_name)
                && let Some(end) = end_of_further_sources(holder, &mapping.source_file_name, axes[axis])
            {
                shape[axis] = end;
            }
        }
        if !is_possible(shape.iter().map(|&length| length as u64)) {
            return Err(
                holder.error(format_args!("claims the impossible shape {shape:?}. The file is damaged"))
            );
        }
        Ok(shape)
    }

    /// Opens each source once, to check it. `refuse` names the virtual dataset in an error.
    pub fn new(
        holder: &InputFile,
        shape: &[usize],
        mappings: Vec<VirtualMapping>,
        depth: usize,
        unwritten: UnwrittenChunks,
        refuse: &dyn Fn(String) -> Error,
    ) -> Result<Self> {
        if depth > MOST_NESTED {
            return Err(refuse("is a virtual dataset that leads in a circle".into()));
        }
        let dataset = Self {
            sources: Vec::new(),
            mappings: Vec::new(),
            open_sources: Mutex::default(),
            depth,
            chunk: None,
            is_filtered: false,
            files: Vec::new(),
            opening_warnings: Vec::new(),
            unwritten,
        };
        let mut builder =
            Builder { dataset, holder, refuse, source_indices: HashMap::new(), substitution_warning: None };
        for mapping in &mappings {
            builder.add_stated_mapping(mapping, shape)?;
        }
        builder.dataset.opening_warnings.extend(builder.substitution_warning);
        Ok(builder.dataset)
    }

    /// Takes over a source's chunk shape, filters and warnings, and its files if the source `is_new`.
    fn inherit_from(&mut self, source: &Dataset, paired_axes: &[Option<usize>], is_new: bool) {
        self.is_filtered |= source.is_filtered;
        if self.chunk.is_none()
            && let Some(chunk) = source.chunk()
        {
            self.chunk =
                Some(paired_axes.iter().map(|paired| paired.map_or(1, |axis| chunk[axis])).collect());
        }
        if is_new {
            self.files.extend(source.files.iter().cloned());
        }
        // Thousands of sources may have the same fault, so only the first one's warnings are kept.
        if self.opening_warnings.is_empty() {
            self.opening_warnings.clone_from(&source.opening_warnings);
        }
    }
}

/// A virtual dataset whose mappings are being added.
struct Builder<'a> {
    dataset: VirtualDataset,
    /// The file that holds the virtual dataset.
    holder: &'a InputFile,
    refuse: &'a dyn Fn(String) -> Error,
    /// The index of each source, by its file and its dataset's name.
    source_indices: HashMap<(PathBuf, String), usize>,
    /// The warning about the first source file that stands in for a missing one.
    substitution_warning: Option<String>,
}

impl Builder<'_> {
    /// Adds a mapping as the file states it. With `%b` in a name, each block along the unlimited axis has its own source.
    fn add_stated_mapping(&mut self, stated: &VirtualMapping, shape: &[usize]) -> Result<()> {
        let virtual_axes = axes_of(&stated.virtual_selection, shape).ok_or_else(|| self.irregular())?;
        let unlimited_axis = stated.virtual_selection.unlim_dim().filter(|&axis| axis < virtual_axes.len());
        let has_numbered_sources =
            is_numbered(&stated.source_file_name) || is_numbered(&stated.source_dset_name);
        let Some(axis) = unlimited_axis.filter(|_| has_numbered_sources) else {
            return self.add_mapping(stated, 0, virtual_axes, unlimited_axis);
        };
        for block in 0..virtual_axes[axis].block_count() {
            let mut block_axes = virtual_axes.clone();
            block_axes[axis] = virtual_axes[axis].only_block(block);
            self.add_mapping(stated, block, block_axes, unlimited_axis)?;
        }
        Ok(())
    }

    /// Opens the source with the number `block`, checks that it can fill `virtual_axes`, and maps it there.
    fn add_mapping(
        &mut self,
        stated: &VirtualMapping,
        block: usize,
        mut virtual_axes: Vec<HyperslabAxis>,
        unlimited_axis: Option<usize>,
    ) -> Result<()> {
        let file = name_for_block(&stated.source_file_name, block);
        let name = name_for_block(&stated.source_dset_name, block);
        let start = virtual_axes.first().map_or(0, |frames| frames.start);
        let end = virtual_axes.first().map_or(0, |frames| frames.index(frames.length.max(1) - 1) + 1);
        let refuse = self.refuse;
        let unreadable = |why: &str| {
            refuse(format!(
                "takes frames {start}:{end} from {name} in {file}, which cannot be read whole ({why}). {}",
                Reference::VirtualSource.remedy()
            ))
        };

        let linked = find_file(self.holder, &file, Reference::VirtualSource)
            .ok_or_else(|| unreadable("it is missing"))?;
        if self.substitution_warning.is_none() {
            self.substitution_warning = linked.warning(self.holder, &file);
        }
        let known_sources = self.dataset.sources.len();
        let index = self.source_index(linked.path, &name);
        let source = self.dataset.open_source(index).map_err(|cause| unreadable(&cause.to_string()))?;

        let mut source_axes =
            axes_of(&stated.source_selection, &source.shape).ok_or_else(|| self.irregular())?;
        let unlimited_source_axis =
            stated.source_selection.unlim_dim().filter(|&axis| axis < source_axes.len());
        if let Some((virtual_axis, source_axis)) = unlimited_axis.zip(unlimited_source_axis) {
            let length = virtual_axes[virtual_axis].length.min(source_axes[source_axis].length);
            virtual_axes[virtual_axis].length = length;
            source_axes[source_axis].length = length;
        }
        let exceeds_source = source_axes
            .iter()
            .zip(&source.shape)
            .any(|(axis, &extent)| axis.count_below(extent) < axis.length);
        if exceeds_source || value_count(&source_axes) < value_count(&virtual_axes) {
            return Err(unreadable(&format!("its shape is only {:?}", source.shape)));
        }
        let paired_axes = pair_axes(&virtual_axes, &source_axes)
            .filter(|_| self.dataset.mappings.len() < MOST_MAPPINGS)
            .ok_or_else(|| self.irregular())?;

        let is_new = index == known_sources;
        self.dataset.inherit_from(&source, &paired_axes, is_new);
        self.dataset.mappings.push(Mapping { source: index, virtual_axes, source_axes, paired_axes });
        Ok(())
    }

    /// The index of a source in the dataset's list, to which it is added if it is new.
    fn source_index(&mut self, file: PathBuf, dataset: &str) -> usize {
        let sources = &mut self.dataset.sources;
        *self.source_indices.entry((file, dataset.to_owned())).or_insert_with_key(|(file, dataset)| {
            sources.push(SourceName { file: self.holder.linked(file), dataset: dataset.clone() });
            sources.len() - 1
        })
    }

    fn irregular(&self) -> Error {
        (self.refuse)(
            "is virtual, with a mapping that is not a regular grid. Copy it to a plain dataset".into(),
        )
    }
}

/// Where the last numbered source file ends along `axis`, if there are files beyond the blocks that `axis` selects.
fn end_of_further_sources(holder: &InputFile, file_pattern: &str, axis: HyperslabAxis) -> Option<usize> {
    let exists = |&block: &usize| {
        find_file(holder, &name_for_block(file_pattern, block), Reference::VirtualSource).is_some()
    };
    let mut end = None;
    let mut next_block = axis.block_count();
    while let Some(block) = (next_block..next_block + LONGEST_GAP).find(exists) {
        next_block = block + 1;
        end = Some(axis.start + block * axis.stride + axis.block);
    }
    end
}

/// Whether a source's name has `%b`, which stands for the number of a block.
fn is_numbered(name: &str) -> bool {
    name.replace("%%", "").contains("%b")
}

/// The name of the source of one block.
fn name_for_block(name: &str, block: usize) -> String {
    let parts: Vec<_> = name.split("%%").map(|part| part.replace("%b", &block.to_string())).collect();
    parts.join("%")
}
