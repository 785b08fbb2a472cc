//! Arrays in files, as every command reads and writes them.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use kalpha_io::{Destination, InputFile, Sink, Source, ValueUnits};
use serde_json::Value;

use crate::device::Footprint;
use crate::error::{Result, error};
use crate::{Device, Element, Share};

/// The version of the settings that are stored with an output.
const PROVENANCE_FORMAT: u32 = 1;

/// An array in one file, in Zarr, or in many files of frames. Values are read only when they are asked for.
pub struct ArrayFile(pub(crate) Source);

impl ArrayFile {
    /// Opens a NumPy, MRC, NRRD, TIFF, EDF, PNG, FITS, Xradia or raw file, a folder or glob of frames, Zarr, or `file.h5::/dataset`.
    /// The dataset may be left out if it is `/exchange/data`, `/entry/data/data`, or the file's only array.
    pub fn open(name: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(Source::open(name.as_ref())?))
    }

    /// The file and, in HDF5, the dataset that was taken.
    pub fn name(&self) -> String {
        self.0.name()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// NumPy's name for the type that is stored, such as `uint16`.
    pub fn dtype(&self) -> String {
        self.0.dtype().name()
    }

    /// Reads `steps` along the first axis, with the last axis fastest. `T` is the stored type, or a floating or
    /// complex type to convert to. The integers of a reconstructed volume are given as they are stored.
    pub fn read<T: Element>(&self, steps: Range<usize>, values: &mut [T]) -> Result<()> {
        self.check_size(&steps, values)?;
        Ok(self.0.read(steps, T::DTYPE, bytemuck::cast_slice_mut(values))?)
    }

    /// What is amiss with the file, as far as it has been read: chunks that were never written, a writer that has not closed
    /// it, or a linked file that was found elsewhere. Show these to the user after reading.
    pub fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }

    /// As [`ArrayFile::read`] into a floating or complex `T`, but gives the values that a reconstructed volume stands for.
    pub(crate) fn read_values<T: Element>(
        &self,
        steps: Range<usize>,
        units: ValueUnits,
        values: &mut [T],
    ) -> Result<()> {
        self.check_size(&steps, values)?;
        Ok(self.0.read_values(steps, units, T::DTYPE, bytemuck::cast_slice_mut(values))?)
    }

    fn check_size<T>(&self, steps: &Range<usize>, values: &[T]) -> Result<()> {
        let fits = self.shape().split_first().is_some_and(|(&length, rest)| {
            steps.start <= steps.end
                && steps.end <= length
                && values.len() == steps.len() * rest.iter().product::<usize>()
        });
        if !fits {
            return Err(error!(
                Argument,
                "steps {steps:?} of the shape {:?} are not {} values",
                self.shape(),
                values.len()
            ));
        }
        Ok(())
    }

    /// Steps that are decoded together, however few of them are read. The array is not empty.
    pub(crate) fn chunk_steps(&self) -> usize {
        self.0.chunk().and_then(|chunk| chunk.first().copied()).unwrap_or(1).clamp(1, self.shape()[0])
    }

    /// What reading `steps` at once takes, besides the room for their values.
    pub(crate) fn reading_footprint(&self, steps: usize, device: &Device) -> Footprint {
        let size = self.0.dtype().size();
        let decoders =
            device.cpu().threads().min(steps.div_ceil(self.chunk_steps()) + 1) * usize::from(steps > 0);
        let chunks =
            self.0.chunk().map(|chunk| Footprint::on_host(&[&chunk[..], &[2 * decoders, size]].concat()));
        Footprint::on_host(&[&self.shape()[1..], &[2 * steps, size]].concat()) + chunks.unwrap_or_default()
    }
}

impl fmt::Debug for ArrayFile {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} of shape {:?} in {}", self.dtype(), self.shape(), self.name())
    }
}

/// The text that is stored with an output, from an object of settings.
pub(crate) fn provenance(mut settings: Value) -> String {
    settings["kalpha_format"] = PROVENANCE_FORMAT.into();
    settings["kalpha_version"] = env!("CARGO_PKG_VERSION").into();
    kalpha_io::ascii_json(&settings)
}

/// Converts a length from metres. Nine digits drop the noise of the conversion.
pub(crate) fn in_micrometres(length: f64) -> f64 {
    format!("{:.8e}", 1e6 * length).parse().unwrap_or(1e6 * length)
}

/// Refuses `--compress` for a format that cannot be compressed.
pub(crate) fn check_compression(is_compressed: bool, destination: &Destination) -> Result<()> {
    if is_compressed && !destination.can_compress() {
        let name = destination.path().file_name().unwrap_or_default().display();
        return Err(error!(
            Argument,
            "--compress is for .zarr and .h5, and not for {name}. Choose one of those"
        ));
    }
    Ok(())
}

/// Ends a job that has streamed some `inputs` into a file: gives the file its name, and gathers all warnings, with the job's `own` last.
pub(crate) fn finish_file<'a>(
    sink: Sink,
    device: &Device,
    inputs: impl IntoIterator<Item = &'a ArrayFile>,
    own: impl IntoIterator<Item = String>,
) -> Result<Vec<String>> {
    device.cpu().pool.install(|| sink.finish())?;
    let about_inputs = inputs.into_iter().flat_map(ArrayFile::warnings);
    Ok(device.warnings().iter().cloned().chain(about_inputs).chain(own).collect())
}

/// Where to write an array. A symbolic link is followed. The name decides the format, in any letter case:
///
/// | Name | Format |
/// |---|---|
/// | no extension, or ending in `/` | a folder of TIFF slices, `slice_00000.tif` and on, numbered by detector row |
/// | `.h5`, `.hdf5`, `.hdf`, `.nx`, `.nxs` | NeXus HDF5, at `/entry/data/data` |
/// | `.npy` | NumPy |
/// | `.mrc` | MRC 2014 |
/// | `.nrrd` | NRRD |
/// | `.raw`, `.vol`, `.vgi` | bare values, and a `.vgi` file that describes them |
/// | `.tif`, `.tiff` | one TIFF stack |
/// | `.zarr` | OME-Zarr, with coarser levels |
///
/// A [time series](crate::ReconOptions::window) goes to Zarr, HDF5 or NumPy as `[t, z, y, x]`. If the name has `{time}`, each of its
/// volumes is an output of its own, in any format.
#[derive(Debug, Clone)]
#[must_use]
pub struct Output {
    path: PathBuf,
    replace: bool,
    share: Share,
    skips_finished: bool,
}

impl Output {
    /// An output that must not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), replace: false, share: Share::All, skips_finished: false }
    }

    /// Whether a finished output of this name may be replaced. An input never is.
    pub fn force(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// Does only a part of the work on the output. Only a reconstruction can be shared.
    pub fn share(self, share: Share) -> Self {
        Self { share, ..self }
    }

    /// Whether a reconstruction that is finished already, from the same input and settings, is left alone and counts as a
    /// success. [`force`](Output::force) makes it anew all the same. The command does this for each scan of a batch.
    pub fn skip_finished(self, skips_finished: bool) -> Self {
        Self { skips_finished, ..self }
    }

    /// Whether its name stands for a volume at each time of a series.
    pub(crate) fn has_time(&self) -> bool {
        self.path.to_string_lossy().contains(kalpha_io::TIME)
    }

    /// Refuses now what would be refused only once a scan has arrived: an output that exists, or a name that is of no format.
    #[doc(hidden)]
    pub fn check_ahead(&self) -> Result<()> {
        let first = Destination::name_at(&self.path, 0);
        Ok(Destination::new(&first, self.replace, &[]).map(drop)?)
    }

    /// The destination of a reconstruction, which is a series of so many `times` if there are any.
    pub(crate) fn check_volumes(&self, times: Option<usize>, inputs: &[InputFile]) -> Result<Destination> {
        match times {
            Some(count) => Ok(Destination::of_series(&self.path, count, self.replace, inputs)?),
            None if self.has_time() => Err(error!(
                Argument,
                "{} in the output's name is for a time series, so it needs --window, such as 180",
                kalpha_io::TIME
            )),
            None => self.check_shared(inputs),
        }
    }

    pub(crate) fn skips_finished(&self) -> bool {
        self.skips_finished
    }

    pub(crate) fn part(&self) -> Share {
        self.share
    }

    pub(crate) fn replaces(&self) -> bool {
        self.replace
    }

    #[doc(hidden)]
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Another output that may be replaced as this may.
    pub(crate) fn beside(&self, path: PathBuf) -> Self {
        Self { path, ..*self }
    }

    pub(crate) fn check_file(&self, inputs: &[InputFile]) -> Result<()> {
        Ok(kalpha_io::check_file(&self.path, self.replace, inputs)?)
    }

    pub(crate) fn check(&self, inputs: &[InputFile]) -> Result<Destination> {
        if self.share != Share::All {
            return Err(error!(Argument, "only a reconstruction can be shared. Leave out the share"));
        }
        self.check_shared(inputs)
    }

    fn check_shared(&self, inputs: &[InputFile]) -> Result<Destination> {
        Ok(Destination::new(&self.path, self.replace, inputs)?)
    }
}
