//! What an output's name asks for, and whether it may be written.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::compressed_nexus::CompressedNexus;
use super::flat::{Flat, npy_header};
use super::replacing::{self, check_file, follow_links, has_own_settings};
use super::times::EachTime;
use super::{
    Contents, Draft, Sink, Store, UNFINISHED_MARKER, Workplace, checksum, disk, folder, mrc, nexus, nrrd,
    tiff, vgi, zarr,
};
use crate::paths::{has_ending, replace_in_path};
use crate::{Error, InputFile, Result, Source, check_unchanged};

/// What stands for the number of each volume in the name of a time series.
pub const TIME: &str = "{time}";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Format {
    TiffFolder,
    TiffStack,
    Npy,
    Mrc,
    Nrrd,
    /// Bare values, with a `.vgi` file.
    Raw,
    Nexus,
    Zarr,
}

/// An output's name, checked: its format is known, and writing there destroys nothing unasked.
#[derive(Debug, Clone)]
pub struct Destination {
    /// The output's absolute path, with links followed.
    path: PathBuf,
    format: Format,
    /// Whether a finished output at `path` may be replaced.
    replace: bool,
    /// Whether the caller gave `--force`, without which another command's unfinished work is never dropped.
    force: bool,
    inputs: Vec<InputFile>,
    /// The output of each volume, if `path` only stands for those of a time series.
    volumes: Vec<Destination>,
}

impl Destination {
    /// Checks `name`. A finished output is refused unless `force` is set, and one of the `inputs` always.
    pub fn new(name: &Path, force: bool, inputs: &[InputFile]) -> Result<Self> {
        let (path, format) = resolve(name)?;
        if has_ending(name, &["vgi"]) && path.exists() && !vgi::is_own(name) {
            return Err(Error::output(
                &path,
                "is where the values would go, but kalpha did not write it. Move it, or choose another name",
            ));
        }
        // What is there may be this output's own, from a run that was stopped at its very end.
        let replace = force || Workplace::is_publishing(&workplace_of(&path, format));
        let destination = Self { path, format, replace, force, inputs: inputs.to_vec(), volumes: Vec::new() };
        destination.check().map(|()| destination)
    }

    /// As [`Destination::new`], for a time series of `count` volumes. Each is an output of its own if `name` has [`TIME`].
    pub fn of_series(name: &Path, count: usize, force: bool, inputs: &[InputFile]) -> Result<Self> {
        let has_time = |path: &&Path| path.to_string_lossy().contains(TIME);
        let Some(outermost) = name.ancestors().take_while(has_time).last() else {
            let whole = Self::new(name, force, inputs)?;
            return match whole.format {
                Format::Zarr | Format::Nexus | Format::Npy => Ok(whole),
                _ => Err(Error::Name(format!(
                    "{}: this format has no axis of time. Write .zarr, .h5 or .npy, or put {TIME} in the name for a volume each",
                    name.display()
                ))),
            };
        };
        // Only the workplace is named after this.
        let path = follow_links(&replace_in_path(outermost, TIME, "series".as_ref()))?;
        let replace = force || Workplace::is_publishing(&Workplace::beside(&path));
        let of_time = |time| Self::new(&Self::name_at(name, time), replace, &[]);
        let volumes: Vec<_> = (0..count).map(of_time).collect::<Result<_>>()?;
        let series =
            Self { path, format: resolve(name)?.1, replace, force, inputs: inputs.to_vec(), volumes };
        series.check().map(|()| series)
    }

    /// The name of one volume of a time series.
    pub fn name_at(name: &Path, time: usize) -> PathBuf {
        replace_in_path(name, TIME, format!("{time:04}").as_ref())
    }

    /// The folder into which the output's files are moved.
    pub(super) fn folder(&self) -> &Path {
        if self.format == Format::TiffFolder { &self.path } else { self.path.parent().unwrap_or(&self.path) }
    }

    /// Checks the inputs, and what is at the output's name. Either may have changed since the last check.
    pub fn check(&self) -> Result<()> {
        let inputs = &self.inputs;
        check_unchanged(inputs)?;
        replacing::check_not_inputs([&self.workplace()], inputs)?;
        if self.volumes.is_empty() {
            return self.check_name(inputs);
        }
        // A name at which nothing is cannot be an input, and a scan may have thousands of those.
        self.volumes
            .iter()
            .try_for_each(|volume| volume.check_name(if volume.path.exists() { inputs } else { &[] }))
    }

    /// Checks what is at the output's name.
    fn check_name(&self, inputs: &[InputFile]) -> Result<()> {
        let Self { path, replace, .. } = self;
        match self.format {
            Format::TiffFolder => replacing::check_slices(path, *replace, inputs),
            Format::Zarr => replacing::check_store(path, *replace, inputs),
            Format::Nexus => replacing::check_parts(path, *replace, inputs)
                .and_then(|()| check_file(path, *replace, inputs)),
            Format::Raw => {
                check_file(path, *replace, inputs).and_then(|()| vgi::check(path, *replace, inputs))
            }
            Format::TiffStack | Format::Npy | Format::Mrc | Format::Nrrd => {
                check_file(path, *replace, inputs)
            }
        }
    }

    /// The finished output that is at `name`, if there is one that opens whole and no other is being made there.
    pub fn finished(name: &Path) -> Option<Source> {
        let (path, format) = resolve(name).ok()?;
        if !path.exists() || workplace_of(&path, format).exists() {
            return None;
        }
        // A Zarr output stores every chunk, even one of zeros, but it opens on its metadata alone.
        Source::open(&path).ok().filter(|source| !source.lacks_chunk_files())
    }

    /// The files and folders that are there of the output at `name`, or of all volumes if that has [`TIME`].
    pub fn files_at(name: &Path) -> Vec<PathBuf> {
        if name.to_string_lossy().contains(TIME) {
            let of_times = (0..).map(|time| Self::files_at(&Self::name_at(name, time)));
            return of_times.take_while(|files| !files.is_empty()).flatten().collect();
        }
        let Ok((path, format)) = resolve(name) else { return Vec::new() };
        let beside = match format {
            Format::Nexus => Some(nexus::parts_beside(&path)),
            Format::Raw => Some(vgi::beside(&path)),
            _ => None,
        };
        let sidecar = Some(path.with_added_extension("json")).filter(|sidecar| has_own_settings(sidecar));
        [path].into_iter().chain(beside).chain(sidecar).filter(|path| path.exists()).collect()
    }

    /// Whether `path` names a folder of slices.
    pub fn is_folder(path: &Path) -> Result<bool> {
        Ok(resolve(path)?.1 == Format::TiffFolder)
    }

    /// Whether the format takes an array only in whole real images. All but .npy and HDF5 do.
    pub fn takes_whole_images(&self) -> bool {
        !matches!(self.format, Format::Npy | Format::Nexus)
    }

    /// Whether this is HDF5 or Zarr, whose values can be compressed.
    pub fn can_compress(&self) -> bool {
        matches!(self.format, Format::Nexus | Format::Zarr)
    }

    /// Where the output goes.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder in which the output is made.
    pub fn workplace(&self) -> PathBuf {
        if self.volumes.is_empty() {
            workplace_of(&self.path, self.format)
        } else {
            Workplace::beside(&self.path)
        }
    }

    /// Refuses at the start what would fail near the end. `bytes` are those of the values that are still to come.
    pub fn check_space(&self, bytes: u64) -> Result<()> {
        // The coarser levels of Zarr add 1/8 + 1/64 + ... of the finest.
        let coarser_levels = if self.format == Format::Zarr { bytes / 7 } else { 0 };
        disk::check_space(&self.path, bytes.saturating_add(coarser_levels))
    }

    /// Starts writing from the start to the end, unless the disk is too small or another process is writing here.
    pub fn create(&self, contents: Contents) -> Result<Sink> {
        let whole = 0..contents.shape.first().copied().unwrap_or(1);
        let bytes = contents.bytes();
        let draft = self.draft(contents, &[whole])?;
        self.check_space(bytes)?;
        let place = Workplace::claim(&self.workplace(), &self.path, None)?;
        if !self.force && place.holds_work()? {
            return Err(Error::output(
                &self.path,
                "is being made by another command, which was stopped. Run that again, or add --force to drop its work",
            ));
        }
        place.clear().map(|()| Sink::new(draft, place))
    }

    /// Prepares an output that is written in any order. `parts` are the slices of each shard, which are whole volumes in a
    /// time series. Nothing is written yet.
    pub fn draft(&self, contents: Contents, parts: &[Range<usize>]) -> Result<Draft> {
        if self.volumes.is_empty() {
            return self.draft_in(&self.workplace(), contents, parts);
        }
        let of_time = |(time, volume): (usize, &Self)| {
            let work = self.workplace().join(format!("time-{time}"));
            let whole = 0..contents.shape[1];
            Ok((volume.draft_in(&work, contents.at_time(time), &[whole])?, work))
        };
        let volumes = self.volumes.iter().enumerate().map(of_time).collect::<Result<_>>()?;
        let store = Box::new(EachTime { volumes, volume_bytes: contents.bytes() / contents.shape[0] as u64 });
        Ok(Draft { store, contents, destination: self.clone(), sidecar: None })
    }

    /// A draft whose files are in the folder `work`.
    fn draft_in(&self, work: &Path, contents: Contents, parts: &[Range<usize>]) -> Result<Draft> {
        let shape = &contents.shape[usize::from(!contents.times().is_empty())..];
        if self.takes_whole_images() && !(2..=3).contains(&shape.len()) {
            return Err(Error::Name(format!(
                "{}: this format holds two or three axes, not {shape:?}. Write .npy or .h5",
                self.path.display()
            )));
        }
        if self.takes_whole_images() && contents.dtype.is_complex() {
            return Err(Error::Name(format!(
                "{}: this format cannot hold complex values. Write .npy or .h5, or write real values",
                self.path.display()
            )));
        }
        let store = self.store(work, &contents, parts)?;
        let sidecar = self.sidecar(&contents)?;
        Ok(Draft { store, contents, destination: self.clone(), sidecar })
    }

    /// The store that keeps `contents` in this output's format.
    fn store(&self, work: &Path, contents: &Contents, parts: &[Range<usize>]) -> Result<Box<dyn Store>> {
        let path = &self.path;
        let failed = |cause| Error::writing(path, &cause);
        let flat = |header| Flat { path: work.join("whole"), header };
        Ok(match self.format {
            Format::TiffFolder => {
                let folder = folder::Folder::new(work, contents).map_err(failed)?;
                replacing::check_slice_names(path, folder.numbers.clone())?;
                Box::new(folder)
            }
            Format::TiffStack => {
                let images = if contents.shape.len() == 3 { contents.shape[0] } else { 1 };
                Box::new(flat(tiff::header(contents, images).map_err(failed)?))
            }
            Format::Npy => Box::new(flat(npy_header(contents))),
            Format::Mrc => Box::new(flat(mrc::header(path, contents)?)),
            Format::Nrrd => Box::new(flat(nrrd::header(path, contents)?)),
            Format::Raw => Box::new(vgi::Described::new(work, path, contents)?),
            Format::Nexus if contents.is_compressed() => {
                Box::new(CompressedNexus::new(work, contents.clone()))
            }
            Format::Nexus if parts.len() > 1 && path.file_name().and_then(|name| name.to_str()).is_none() => {
                return Err(Error::Name(format!(
                    "{}: HDF5 joins shards by the name of their folder, which must be valid UTF-8. Choose another name",
                    path.display()
                )));
            }
            Format::Nexus => {
                let mark = checksum(&Workplace::record_in(work)?.unwrap_or_default());
                let slices_a_step = if contents.times().is_empty() { 1 } else { contents.shape[1] };
                let steps: Vec<_> =
                    parts.iter().map(|part| part.start / slices_a_step..part.end / slices_a_step).collect();
                Box::new(nexus::Nexus::new(work, path, contents.clone(), &steps, mark))
            }
            Format::Zarr if !contents.times().is_empty() => {
                Box::new(zarr::series(work, path, contents, parts.len() > 1))
            }
            Format::Zarr => Box::new(zarr::Zarr::new(work, path, contents.clone(), parts.len() > 1)),
        })
    }

    /// The JSON file beside an output that has no room of its own for a volume's settings.
    fn sidecar(&self, contents: &Contents) -> Result<Option<PathBuf>> {
        let sidecar = matches!(self.format, Format::Npy | Format::Mrc | Format::Nrrd | Format::Raw)
            .then(|| self.path.with_added_extension("json"));
        let is_in_the_way =
            |sidecar: &&PathBuf| sidecar.symlink_metadata().is_ok() && !has_own_settings(sidecar);
        if let Some(sidecar) = sidecar.as_ref().filter(|_| contents.volume.is_some()).filter(is_in_the_way) {
            return Err(Error::output(
                sidecar,
                "is where the settings would go, but kalpha did not write it. Move it, or choose another name",
            ));
        }
        Ok(sidecar)
    }
}

/// The place that a name leads to. The name itself decides the format. That of a `.vgi` file leads to its values.
fn resolve(name: &Path) -> Result<(PathBuf, Format)> {
    if name.as_os_str().is_empty() {
        return Err(Error::Name("the output's name is empty. Give a file or folder with -o".into()));
    }
    let values = if has_ending(name, &["vgi"]) { &name.with_extension("raw") } else { name };
    Ok((follow_links(values)?, format_of(values)?))
}

fn workplace_of(path: &Path, format: Format) -> PathBuf {
    if format == Format::TiffFolder { path.join(UNFINISHED_MARKER) } else { Workplace::beside(path) }
}

pub(super) fn format_of(path: &Path) -> Result<Format> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    match name.rsplit_once('.').map(|(_, extension)| extension) {
        Some("zarr") => Ok(Format::Zarr),
        _ if path.to_string_lossy().ends_with(std::path::is_separator) => Ok(Format::TiffFolder),
        None => Ok(Format::TiffFolder),
        Some("tif" | "tiff") => Ok(Format::TiffStack),
        Some("npy") => Ok(Format::Npy),
        Some("mrc") => Ok(Format::Mrc),
        Some("nrrd") => Ok(Format::Nrrd),
        Some("raw" | "vol") => Ok(Format::Raw),
        Some("h5" | "hdf5" | "hdf" | "nx" | "nxs") => Ok(Format::Nexus),
        Some(other) => Err(Error::Name(format!(
            "{}: cannot write .{other}. Use .h5, .nx, .npy, .tif, .mrc, .nrrd, .raw or .zarr, or end the name with / for a folder of TIFF slices",
            path.display()
        ))),
    }
}
