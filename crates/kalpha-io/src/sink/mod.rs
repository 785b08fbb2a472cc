//! Writing an array piece by piece.
//!
//! Nothing has its final name until all of it is written, so unfinished output cannot be taken for
//! finished. A sink that is dropped before [`Sink::finish`] removes what it wrote.

mod disk;
mod folder;
mod nexus;
mod npy;
mod partial;
mod tiff;
mod tree;
mod zarr;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use self::disk::check_space;
pub use self::partial::PartialFile;
pub use self::tree::{SeriesId, Tree};
use crate::{Dtype, Error, Result};

/// What is to be written.
#[derive(Debug, Clone)]
pub struct Contents {
    /// The array's shape. The last two axes make an image.
    pub shape: Vec<usize>,
    /// The type of its values.
    pub dtype: Dtype,
    /// The number in the name of the first file of a folder.
    pub first_index: usize,
    /// How the array was made, as JSON, for the formats that have room for it.
    pub provenance: String,
    /// What is known of a reconstructed volume.
    pub volume: Option<Volume>,
}

/// What a volume's voxels and values are.
#[derive(Debug, Clone)]
pub struct Volume {
    /// The sides of a voxel along z, y and x.
    pub micrometres: Option<[f64; 3]>,
    /// That of the values, such as `1/mm`, unless they are per voxel.
    pub unit: Option<&'static str>,
    /// For integers: the value of 0, and what each 1 adds to it.
    pub levels: Option<[f64; 2]>,
}

impl Contents {
    fn bytes(&self) -> u64 {
        self.shape.iter().fold(self.dtype.size() as u64, |bytes, &length| bytes.saturating_mul(length as u64))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Format {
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
}

impl Destination {
    /// Checks `path`. A finished output is refused unless `replace` is set, and one of the `inputs` always.
    pub fn new(path: &Path, replace: bool, inputs: &[PathBuf]) -> Result<Self> {
        let format = format_of(path)?;
        let doomed = match format {
            Format::TiffFolder if path.exists() && !path.is_dir() => {
                return Err(Error::output(
                    path,
                    "is a file, so it cannot be a folder of slices. Choose another name",
                ));
            }
            Format::TiffFolder => {
                folder::finished_slices(path).map_err(|cause| Error::writing(path, &cause))?
            }
            Format::Zarr => {
                // Without the slash that may end the name, a suffix can follow it.
                let path: PathBuf = path.components().collect();
                return check_store(&path, replace, inputs).map(|()| Self { path, format, replace });
            }
            _ => {
                return check_file(path, replace, inputs).map(|()| Self {
                    path: path.to_owned(),
                    format,
                    replace,
                });
            }
        };
        check_not_inputs(doomed.iter().chain([&partial::name_for(path)]), inputs)?;
        if !doomed.is_empty() && !replace {
            let problem = format!("already holds {} slice(s). Add --force to replace them all", doomed.len());
            return Err(Error::output(path, format_args!("{problem}, or choose another name")));
        }
        Ok(Self { path: path.to_owned(), format, replace })
    }

    /// Whether `path` names a folder of slices.
    pub fn is_folder(path: &Path) -> Result<bool> {
        Ok(format_of(path)? == Format::TiffFolder)
    }

    /// Whether this is TIFF or Zarr, which take an array only in whole real images.
    pub fn takes_whole_images(&self) -> bool {
        matches!(self.format, Format::TiffFolder | Format::TiffStack | Format::Zarr)
    }

    /// Starts writing, unless the disk is too small or another process is writing here.
    pub fn create(&self, contents: Contents) -> Result<Sink> {
        let path = &self.path;
        if self.takes_whole_images() && !(2..=3).contains(&contents.shape.len()) {
            let shape = &contents.shape;
            return Err(Error::Name(format!(
                "{}: TIFF and Zarr hold two or three axes, not {shape:?}. Write .npy or .h5",
                path.display()
            )));
        }
        let coarser_levels = if self.format == Format::Zarr { contents.bytes() / 7 } else { 0 };
        disk::check_space(path, contents.bytes().saturating_add(coarser_levels))?;
        let remaining = contents.bytes();
        let failed = |cause| Error::writing(path, &cause);
        let is_file = !matches!(self.format, Format::TiffFolder | Format::Zarr);
        let partial = is_file.then(|| PartialFile::create(path)).transpose()?;
        let has_sidecar = self.format == Format::Npy && contents.volume.is_some();
        let sidecar = has_sidecar.then(|| self.sidecar(&contents.provenance)).transpose()?;
        let encoder: Box<dyn Encoder> = match (&partial, self.format) {
            (Some(file), Format::Npy) => Box::new(npy::Npy::create(file.path(), &contents).map_err(failed)?),
            (Some(file), Format::Nexus) => {
                Box::new(nexus::Nexus::create(file.path(), &contents).map_err(failed)?)
            }
            (Some(file), _) => Box::new(tiff::Stack::create(file.path(), contents).map_err(failed)?),
            (None, Format::Zarr) => Box::new(zarr::Zarr::create(path, contents)?),
            (None, _) => Box::new(folder::Folder::create(path, contents)?),
        };
        Ok(Sink {
            encoder,
            files: sidecar.into_iter().chain(partial).collect(),
            path: path.clone(),
            remaining,
        })
    }

    /// A .npy file has no room for the settings, so they go beside it. Older ones are of no use without their array.
    fn sidecar(&self, provenance: &str) -> Result<PartialFile> {
        let path = self.path.with_added_extension("json");
        let is_ours = std::fs::read_to_string(&path).is_ok_and(|text| text.contains("\"kalpha_format\""));
        check_file(&path, self.replace || is_ours, &[])?;
        PartialFile::create(&path)?.fill(format!("{provenance}\n").as_bytes())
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

/// The same for Zarr. Replacing a folder removes all that is in it, so it must be Zarr too.
fn check_store(path: &Path, replace: bool, inputs: &[PathBuf]) -> Result<()> {
    let Ok(store) = path.canonicalize() else { return Ok(()) };
    if inputs.iter().filter_map(|input| input.canonicalize().ok()).any(|input| input.starts_with(&store)) {
        return Err(Error::output(
            path,
            "is an input, or holds one, and is never replaced. Choose another output",
        ));
    }
    match crate::source::zarr::is_store(path) {
        true if replace => Ok(()),
        true => Err(Error::output(path, "already exists. Add --force to replace it, or choose another name")),
        false if path.read_dir().is_ok_and(|mut entries| entries.next().is_none()) => Ok(()),
        false => Err(Error::output(path, "exists, and is not Zarr. Choose another name")),
    }
}

fn check_not_inputs<'a>(files: impl IntoIterator<Item = &'a PathBuf>, inputs: &[PathBuf]) -> Result<()> {
    let inputs: HashSet<_> = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
    match files.into_iter().find(|file| file.canonicalize().is_ok_and(|file| inputs.contains(&file))) {
        Some(input) => Err(Error::output(input, "is an input, and is never replaced. Choose another output")),
        None => Ok(()),
    }
}

fn format_of(path: &Path) -> Result<Format> {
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

/// One format's way to store bytes that come in order.
trait Encoder: Send {
    fn append(&mut self, bytes: &[u8]) -> std::io::Result<()>;
    fn finish(self: Box<Self>) -> std::io::Result<()>;
}

/// An output that is being written.
pub struct Sink {
    encoder: Box<dyn Encoder>,
    files: Vec<PartialFile>,
    path: PathBuf,
    remaining: u64,
}

impl Sink {
    /// Appends whole steps along the first axis, on the current thread pool. `bytes` must be aligned for the type.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let remaining = self.remaining.checked_sub(bytes.len() as u64);
        self.remaining =
            remaining.ok_or_else(|| Error::output(&self.path, "was given more data than it has room for"))?;
        self.encoder.append(bytes).map_err(|cause| Error::writing(&self.path, &cause))
    }

    /// Gives the output its name, in place of any older one.
    pub fn finish(self) -> Result<()> {
        if self.remaining != 0 {
            return Err(Error::output(&self.path, format_args!("still lacks {} bytes", self.remaining)));
        }
        self.encoder.finish().map_err(|cause| Error::writing(&self.path, &cause))?;
        self.files.into_iter().try_for_each(PartialFile::publish)
    }
}

#[cfg(test)]
mod tests;
