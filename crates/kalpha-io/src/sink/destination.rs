//! What an output's name asks for, and whether it may be written.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::flat::{Flat, npy_header};
use super::{Contents, Draft, Sink, Store, Workplace, checksum, disk, folder, nexus, partial, tiff, zarr};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Format {
    TiffFolder,
    TiffStack,
    Npy,
    Nexus,
    Zarr,
}

/// An output's name, checked: its format is known, and writing there destroys nothing unasked.
#[derive(Debug)]
pub struct Destination {
    path: PathBuf,
    format: Format,
    replace: bool,
    /// Whether the caller asked for that, which alone may drop another command's work.
    force: bool,
}

impl Destination {
    /// Checks `path`. A finished output is refused unless `force` is set, and one of the `inputs` always.
    pub fn new(path: &Path, force: bool, inputs: &[PathBuf]) -> Result<Self> {
        let format = format_of(path)?;
        check_not_inputs([&workplace_of(path, format)], inputs)?;
        // What is there may be this output's own, from a run that was stopped at its very end.
        let replace = force || Workplace::is_publishing(&workplace_of(path, format));
        // Without the slash that may end a Zarr's name, a suffix can follow it.
        let path = if format == Format::Zarr { path.components().collect() } else { path.to_owned() };
        match format {
            Format::TiffFolder => check_slices(&path, replace, inputs),
            Format::Zarr => check_store(&path, replace, inputs),
            Format::Nexus => {
                check_parts(&path, replace, inputs).and_then(|()| check_file(&path, replace, inputs))
            }
            Format::TiffStack | Format::Npy => check_file(&path, replace, inputs),
        }?;
        Ok(Self { path, format, replace, force })
    }

    /// Whether `path` names a folder of slices.
    pub fn is_folder(path: &Path) -> Result<bool> {
        Ok(format_of(path)? == Format::TiffFolder)
    }

    /// Whether this is TIFF or Zarr, which take an array only in whole real images.
    pub fn takes_whole_images(&self) -> bool {
        matches!(self.format, Format::TiffFolder | Format::TiffStack | Format::Zarr)
    }

    /// The output's name.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where it is made.
    pub fn workplace(&self) -> PathBuf {
        workplace_of(&self.path, self.format)
    }

    /// Refuses at the start what would fail near the end. `bytes` are those of the values that are still to come.
    pub fn check_space(&self, bytes: u64) -> Result<()> {
        disk::check_space(
            &self.path,
            bytes.saturating_add(if self.format == Format::Zarr { bytes / 7 } else { 0 }),
        )
    }

    /// Starts writing from the start to the end, unless the disk is too small or another process is writing here.
    pub fn create(&self, contents: Contents) -> Result<Sink> {
        let (whole, bytes) = (0..contents.shape.first().copied().unwrap_or(1), contents.bytes());
        let draft = self.draft(contents, &[whole])?;
        self.check_space(bytes)?;
        let place = Workplace::claim(&self.workplace(), &self.path, None)?;
        if !self.force && !Workplace::entries_in(place.path()).is_empty() {
            return Err(Error::output(
                &self.path,
                "is being made by another command, which was stopped. Run that again, or add --force to drop its work",
            ));
        }
        place.clear().map(|()| Sink { draft, place, written: 0 })
    }

    /// `parts` are the steps of each shard. It writes nothing yet.
    pub fn draft(&self, contents: Contents, parts: &[Range<usize>]) -> Result<Draft> {
        let (path, work, shape) = (&self.path, self.workplace(), &contents.shape);
        if self.takes_whole_images() && !(2..=3).contains(&shape.len()) {
            return Err(Error::Name(format!(
                "{}: TIFF and Zarr hold two or three axes, not {shape:?}. Write .npy or .h5",
                path.display()
            )));
        }
        let (failed, flat) =
            (|cause| Error::writing(path, &cause), |header| Flat { path: work.join("whole"), header });
        let store: Box<dyn Store> = match self.format {
            Format::TiffFolder => Box::new(folder::Folder::new(&work, &contents).map_err(failed)?),
            Format::TiffStack => Box::new(flat(
                tiff::header(&contents, if shape.len() == 3 { shape[0] } else { 1 }).map_err(failed)?,
            )),
            Format::Npy => Box::new(flat(npy_header(&contents))),
            Format::Nexus => {
                let mark = checksum(&Workplace::record_in(&work)?.unwrap_or_default());
                Box::new(nexus::Nexus::new(&work, path, contents.clone(), parts, mark))
            }
            Format::Zarr => Box::new(zarr::Zarr::new(&work, path, contents.clone())),
        };
        let sidecar =
            (self.format == Format::Npy && contents.volume.is_some()).then(|| self.sidecar()).transpose()?;
        Ok(Draft { store, contents, path: path.clone(), sidecar })
    }

    /// A .npy file has no room for the settings, so they go beside it. Older ones are of no use without their array.
    fn sidecar(&self) -> Result<PathBuf> {
        let path = self.path.with_added_extension("json");
        let is_ours = std::fs::read_to_string(&path).is_ok_and(|text| text.contains("\"kalpha_format\""));
        check_file(&path, self.replace || is_ours, &[]).map(|()| path)
    }
}

fn workplace_of(path: &Path, format: Format) -> PathBuf {
    match format {
        Format::TiffFolder => partial::name_for(&path.join(partial::MARKER)),
        _ => Workplace::beside(&path.components().collect::<PathBuf>()),
    }
}

/// Checks that one file can be written: an older one is refused unless `replace` is set, and one of the `inputs` always.
pub fn check_file(path: &Path, replace: bool, inputs: &[PathBuf]) -> Result<()> {
    if path.exists() && !path.is_file() {
        return Err(Error::output(path, "exists, and is not a file. Choose another name"));
    }
    check_not_inputs([&path.to_owned(), &partial::name_for(path)], inputs)?;
    if path.exists() && !replace {
        return Err(Error::output(path, "already exists. Add --force to replace it, or choose another name"));
    }
    Ok(())
}

/// The same for a folder of slices.
fn check_slices(path: &Path, replace: bool, inputs: &[PathBuf]) -> Result<()> {
    if path.exists() && !path.is_dir() {
        return Err(Error::output(
            path,
            "is a file, so it cannot be a folder of slices. Choose another name",
        ));
    }
    let doomed = folder::finished_slices(path).map_err(|cause| Error::writing(path, &cause))?;
    check_not_inputs(&doomed, inputs)?;
    if !doomed.is_empty() && !replace {
        let problem = format!("already holds {} slice(s). Add --force to replace them all", doomed.len());
        return Err(Error::output(path, format_args!("{problem}, or choose another name")));
    }
    Ok(())
}

/// The same for the folder behind a virtual dataset, which goes with the file at `path`.
fn check_parts(path: &Path, replace: bool, inputs: &[PathBuf]) -> Result<()> {
    let parts = nexus::parts_beside(path);
    check_not_inputs([&parts], inputs)?;
    if parts.exists() && !replace && !path.exists() {
        return Err(Error::output(
            &parts,
            "holds the parts of an older output. Add --force to replace them, or choose another name",
        ));
    }
    let foreign = disk::names_in(&parts).into_iter().filter(|name| replace && !nexus::is_part(name)).min();
    foreign.map_or(Ok(()), |entry| Err(not_ours(&parts, &entry)))
}

fn not_ours(folder: &Path, entry: &str) -> Error {
    Error::output(
        folder,
        format_args!(
            "holds {entry}, which kalpha did not write, and --force would remove. Move that, or choose another name"
        ),
    )
}

/// The same for Zarr. Replacing a folder removes all that is in it, so it must be Zarr too.
fn check_store(path: &Path, replace: bool, inputs: &[PathBuf]) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    check_not_inputs([&path.to_owned()], inputs)?;
    match crate::source::zarr::is_store(path) {
        true if replace => foreign_entry(path).map_or(Ok(()), |entry| Err(not_ours(path, &entry))),
        true => Err(Error::output(path, "already exists. Add --force to replace it, or choose another name")),
        false if path.read_dir().is_ok_and(|mut entries| entries.next().is_none()) => Ok(()),
        false => Err(Error::output(path, "exists, and is not Zarr. Choose another name")),
    }
}

/// Such as the labels that a viewer has added.
fn foreign_entry(store: &Path) -> Option<String> {
    let is_ours =
        std::fs::read_to_string(store.join("zarr.json")).is_ok_and(|text| text.contains("\"kalpha\""));
    let names = disk::names_in(store).into_iter();
    names.filter(|name| !is_ours || name != "zarr.json" && name.parse::<u8>().is_err()).min()
}

fn check_not_inputs<'a>(files: impl IntoIterator<Item = &'a PathBuf>, inputs: &[PathBuf]) -> Result<()> {
    // Mostly none of them exists, and a scan may have thousands of files to resolve.
    let existing: Vec<_> =
        files.into_iter().filter_map(|file| Some((file, file.canonicalize().ok()?))).collect();
    if existing.is_empty() {
        return Ok(());
    }
    let inputs: Vec<_> = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
    let kept: HashSet<_> = inputs.iter().flat_map(|input| input.ancestors()).collect();
    match existing.iter().find(|(_, real)| kept.contains(&**real)).map(|&(file, _)| file) {
        Some(folder) if folder.is_dir() => Err(Error::output(
            folder,
            "is an input, or holds one, and is never replaced. Choose another output",
        )),
        Some(input) => Err(Error::output(input, "is an input, and is never replaced. Choose another output")),
        None => Ok(()),
    }
}

pub(super) fn format_of(path: &Path) -> Result<Format> {
    if path.as_os_str().is_empty() {
        return Err(Error::Name("the output's name is empty. Give a file or folder with -o".into()));
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    match name.rsplit_once('.').map(|(_, extension)| extension) {
        Some("zarr") => Ok(Format::Zarr),
        _ if path.to_string_lossy().ends_with(std::path::is_separator) => Ok(Format::TiffFolder),
        None => Ok(Format::TiffFolder),
        Some("tif" | "tiff") => Ok(Format::TiffStack),
        Some("npy") => Ok(Format::Npy),
        Some("h5" | "hdf5" | "hdf" | "nx" | "nxs") => Ok(Format::Nexus),
        Some(other) => Err(Error::Name(format!(
            "{}: cannot write .{other}. Use .h5, .nx, .npy, .tif or .zarr, or end the name with / for a folder of TIFF slices",
            path.display()
        ))),
    }
}
