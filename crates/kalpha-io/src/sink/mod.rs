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
}

/// An output's name, checked: its format is known, and writing there destroys nothing unasked.
#[derive(Debug)]
pub struct Destination {
    path: PathBuf,
    format: Format,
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
            _ => return check_file(path, replace, inputs).map(|()| Self { path: path.to_owned(), format }),
        };
        check_not_inputs(doomed.iter().chain([&partial::name_for(path)]), inputs)?;
        if !doomed.is_empty() && !replace {
            let problem = format!("already holds {} slice(s). Add --force to replace them all", doomed.len());
            return Err(Error::output(path, format_args!("{problem}, or choose another name")));
        }
        Ok(Self { path: path.to_owned(), format })
    }

    /// Whether `path` names a folder of slices.
    pub fn is_folder(path: &Path) -> Result<bool> {
        Ok(format_of(path)? == Format::TiffFolder)
    }

    /// Whether this is TIFF, which takes an array only in whole real images.
    pub fn takes_whole_images(&self) -> bool {
        matches!(self.format, Format::TiffFolder | Format::TiffStack)
    }

    /// Starts writing, unless the disk is too small or another process is writing here.
    pub fn create(&self, contents: Contents) -> Result<Sink> {
        let path = &self.path;
        if self.takes_whole_images() && !(2..=3).contains(&contents.shape.len()) {
            let shape = &contents.shape;
            return Err(Error::Name(format!(
                "{}: TIFF holds two or three axes, not {shape:?}. Write .npy or .h5",
                path.display()
            )));
        }
        disk::check_space(path, contents.bytes())?;
        let remaining = contents.bytes();
        let failed = |cause| Error::writing(path, &cause);
        let partial = (self.format != Format::TiffFolder).then(|| PartialFile::create(path)).transpose()?;
        let encoder: Box<dyn Encoder> = match (&partial, self.format) {
            (Some(file), Format::Npy) => Box::new(npy::Npy::create(file.path(), &contents).map_err(failed)?),
            (Some(file), Format::Nexus) => {
                Box::new(nexus::Nexus::create(file.path(), &contents).map_err(failed)?)
            }
            (Some(file), _) => Box::new(tiff::Stack::create(file.path(), contents).map_err(failed)?),
            (None, _) => Box::new(folder::Folder::create(path, contents)?),
        };
        Ok(Sink { encoder, partial, path: path.clone(), remaining })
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
    if path.to_string_lossy().ends_with(std::path::is_separator) {
        return Ok(Format::TiffFolder);
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    match name.rsplit_once('.').map(|(_, extension)| extension) {
        None => Ok(Format::TiffFolder),
        Some("tif" | "tiff") => Ok(Format::TiffStack),
        Some("npy") => Ok(Format::Npy),
        Some("h5" | "hdf5" | "hdf" | "nx" | "nxs") => Ok(Format::Nexus),
        Some(other) => Err(Error::Name(format!(
            "{}: cannot write .{other}. Use .h5, .nx, .npy or .tif, or end the name with / for a folder of TIFF slices",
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
    partial: Option<PartialFile>,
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
        self.partial.map_or(Ok(()), PartialFile::publish)
    }
}

#[cfg(test)]
mod tests;
