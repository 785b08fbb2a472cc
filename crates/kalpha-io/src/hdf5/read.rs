//! Finding things in an HDF5 file.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use rust_hdf5::{DatasetAccess, H5File, H5Group, Hdf5Error, LinkClass};

use super::Dataset;
use super::superblock::Superblock;
use crate::{Error, InputFile, Result};

/// How deep groups are searched. There must be a limit, since a group can hold itself.
const DEEPEST_GROUP: usize = 8;

#[derive(Clone)]
pub(crate) struct Reader {
    file: Arc<H5File>,
    input: InputFile,
    is_unclosed: bool,
}

/// Runs a library call on a file that may be damaged in any way.
pub(super) fn guarded<T>(path: &Path, what: &str, call: impl FnOnce() -> rust_hdf5::Result<T>) -> Result<T> {
    let damaged = "The file is damaged or incomplete: copy it again, or wait until it has been written";
    let problem = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error @ Hdf5Error::Unsupported(_))) => format!("{error}. Rewrite the file with h5repack"),
        Ok(Err(error)) => format!("{error}. {damaged}"),
        Err(_) => format!("its structure makes no sense. {damaged}"),
    };
    Err(Error::input(path, format_args!("cannot read {what}: {problem}")))
}

/// The paths of the links to other files under `group`, whose own path is `prefix`.
fn external_links(group: &H5Group, prefix: &str, depth: usize) -> Vec<String> {
    let under = |name: String| match group.link_class(&name) {
        Ok(LinkClass::External { .. }) => vec![format!("{prefix}/{name}")],
        Ok(LinkClass::Hard) if depth < DEEPEST_GROUP => group
            .group(&name)
            .map_or(Vec::new(), |inner| external_links(&inner, &format!("{prefix}/{name}"), depth + 1)),
        _ => Vec::new(),
    };
    group.link_names().unwrap_or_default().into_iter().flat_map(under).collect()
}

impl Reader {
    pub fn open(input: &InputFile) -> Result<Self> {
        let superblock = Superblock::of(input)?.ok_or_else(|| input.error("not an HDF5 file"))?;
        // Facilities' file systems often have no locks.
        let file = guarded(input.name(), "the file", || H5File::options().no_locking().open(input.path()))?;
        Ok(Self { file: Arc::new(file), input: input.clone(), is_unclosed: superblock.writer.is_some() })
    }

    pub fn input(&self) -> &InputFile {
        &self.input
    }

    /// The file's name, for messages.
    pub fn path(&self) -> &Path {
        self.input.name()
    }

    /// Whether a writer has the file open, or ended without closing it.
    pub(super) fn is_unclosed(&self) -> bool {
        self.is_unclosed
    }

    /// The shape that the file states for a dataset. For a virtual one without a limit, the library works out another from
    /// the sources that it finds, and gives the stated one only once the file is closed.
    pub(super) fn stated_shape(&self, name: &str) -> Result<Vec<u64>> {
        guarded(self.path(), name, || {
            let file = H5File::options().no_locking().open(self.input.path())?;
            let dataset = file.dataset(name)?;
            file.close()?;
            dataset.shape()
        })
    }

    pub(super) fn guarded<T>(
        &self,
        what: &str,
        call: impl FnOnce(&H5File) -> rust_hdf5::Result<T>,
    ) -> Result<T> {
        guarded(self.path(), what, || call(&self.file))
    }

    /// Whether the name is there, though it may be a link that leads nowhere.
    pub fn has(&self, name: &str) -> bool {
        !matches!(self.follow(name), Ok(None))
    }

    /// The paths of a group's members, in order. A group that cannot be reached has no members.
    pub fn members(&self, name: &str) -> Vec<String> {
        let mut names = self.in_group(name, H5Group::link_names).unwrap_or_default();
        names.sort();
        names.iter().map(|member| format!("{}/{member}", name.trim_end_matches('/'))).collect()
    }

    /// A group's text attribute. The strings of an array are joined by colons.
    pub fn group_attribute(&self, name: &str, attribute: &str) -> Option<String> {
        let texts = self.in_group(name, |group| group.attr(attribute)?.read_strings_lossy())?;
        Some(texts.join(":").trim().to_owned())
    }

    fn in_group<T>(&self, name: &str, call: impl FnOnce(&H5Group) -> rust_hdf5::Result<T>) -> Option<T> {
        let target = self.follow(name).ok()??;
        let mut parts = target.name.split('/').filter(|part| !["", "."].contains(part));
        target
            .file
            .guarded(name, |file| call(&parts.try_fold(file.root_group(), |group, part| group.group(part))?))
            .ok()
    }

    /// A group's attribute that is one number.
    pub fn group_number(&self, name: &str, attribute: &str) -> Option<f64> {
        let numbers = self.in_group(name, |group| group.attr(attribute)?.read_numeric_as::<f64>());
        numbers.and_then(|numbers| numbers.first().copied())
    }

    /// The strings of a dataset, unless it has more than `most`.
    pub fn texts(&self, name: &str, most: u64) -> Option<Vec<String>> {
        let target = self.follow(name).ok()??;
        let read = |file: &H5File| {
            let dataset = file.dataset(&target.name)?;
            (dataset.total_elements()? <= most).then(|| dataset.read_strings_lossy()).transpose()
        };
        let texts = target.file.guarded(name, read).ok()??;
        Some(texts.iter().map(|text| text.trim_matches(['\0', ' ']).to_owned()).collect())
    }

    /// Whether a dataset is one true value: a number, h5py's enum, or a word.
    pub fn is_true(&self, name: &str) -> bool {
        let is_set = |file: &H5File, name: &str| {
            let dataset = file.dataset(name)?;
            Ok(dataset.total_elements()? == 1 && dataset.read_raw_bytes()?.iter().any(|&byte| byte != 0))
        };
        match (self.text(name), self.follow(name)) {
            (Some(word), _) => ["true", "1"].contains(&word.to_lowercase().as_str()),
            (None, Ok(Some(target))) => {
                target.file.guarded(name, |file| is_set(file, &target.name)).unwrap_or(false)
            }
            _ => false,
        }
    }

    /// The one string of a dataset, which may be a scalar or an array of one.
    pub fn text(&self, name: &str) -> Option<String> {
        self.texts(name, 1)?.pop()
    }

    /// The paths of all datasets, and of all links to other files, whatever those lead to.
    pub fn dataset_names(&self) -> Vec<String> {
        let all =
            || Ok([self.file.dataset_names()?, external_links(&self.file.root_group(), "", 0)].concat());
        let names = guarded(self.path(), "the file", all).unwrap_or_default();
        names.iter().map(|name| format!("/{}", name.trim_start_matches('/'))).collect()
    }

    /// A sentence for an error, which lists the first few datasets.
    pub fn listing(&self) -> String {
        let names = self.dataset_names();
        format!(
            "Its datasets are [{}{}]",
            names[..names.len().min(8)].join(", "),
            if names.len() > 8 { ", ..." } else { "" }
        )
    }

    /// Whether a dataset may be an array of numbers. It is false only for what is known to be text or a single number.
    pub fn may_be_array(&self, name: &str) -> bool {
        let is_array = || {
            let dataset = self.file.dataset(name)?;
            Ok(dataset.ndims()? > 0
                && dataset
                    .read_strings_slice(&vec![0; dataset.ndims()?], &vec![1; dataset.ndims()?])
                    .is_err())
        };
        guarded(self.path(), name, is_array).unwrap_or(true)
    }

    /// Opens a numeric dataset, if there is one of that name.
    pub fn dataset(&self, name: &str) -> Result<Option<Dataset>> {
        self.nested_dataset(name, 0)
    }

    /// Opens a numeric dataset, if there is one of that name. `depth` counts the virtual datasets that led to it.
    pub(super) fn nested_dataset(&self, name: &str, depth: usize) -> Result<Option<Dataset>> {
        let Some(target) = self.follow(name)? else { return Ok(None) };
        // Raw files are beside their holder, and not in the working folder, unless HDF5_EXTFILE_PREFIX says otherwise.
        let access = DatasetAccess::new().efile_prefix("${ORIGIN}");
        let found = target.file.guarded(name, |file| match file.dataset_with(&target.name, access) {
            Err(Hdf5Error::NotFound(_)) => Ok(None),
            found => found.map(Some),
        })?;
        found.map(|inner| Dataset::new(inner, name, target, depth)).transpose()
    }
}
