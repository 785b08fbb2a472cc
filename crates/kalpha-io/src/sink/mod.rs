//! Writing an array piece by piece.
//!
//! All is made in a [`Workplace`], and gets its name only once it is whole. So unfinished output cannot be taken for
//! finished. A [`Sink`] is written in order by one process, and a [`Draft`] in any order by any number.

mod compressed_nexus;
mod destination;
mod disk;
mod draft;
mod flat;
mod folder;
mod journal;
mod mrc;
mod nexus;
mod nrrd;
mod partial;
#[cfg(target_os = "linux")]
mod ram_disk;
mod replacing;
mod spool;
mod tiff;
mod times;
mod tree;
mod vgi;
mod workplace;
mod zarr;

use std::io;
use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

pub use self::destination::{Destination, TIME};
pub use self::disk::{check_space, publish_file};
pub use self::draft::{Draft, checksum};
pub(crate) use self::folder::is_slice_name;
pub use self::journal::Entry;
pub use self::partial::PartialFile;
pub use self::replacing::{check_file, follow_links};
pub use self::spool::Spool;
pub use self::tree::{SeriesId, Tree};
pub use self::workplace::Workplace;
use crate::{Dtype, Error, Result};

/// The workplace within a folder of slices, which marks that folder as not finished.
pub(crate) const UNFINISHED_MARKER: &str = "UNFINISHED.partial";
/// The most bytes of each piece that a [`Sink`] reads back, where the format does not need a whole line.
const PROBE_BYTES: usize = 4096;

/// What is to be written.
#[derive(Debug, Clone)]
pub struct Contents {
    /// The array's shape. The last two axes make an image.
    pub shape: Vec<usize>,
    /// The type of the array's values.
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
    /// Where the middle of the first slice is along z, in voxels.
    pub first_height: f64,
    /// The unit of the values, such as `1/mm`. Values per voxel have none.
    pub unit: Option<&'static str>,
    /// For a volume of integers: the value that 0 stands for, and what each further 1 adds to it.
    pub levels: Option<[f64; 2]>,
    /// Whether a TIFF stack tells ImageJ of its slices. That moves its values, so unfinished work must keep its choice.
    pub is_described_to_imagej: bool,
    /// Whether the values are compressed without loss. Only HDF5 and Zarr can be.
    pub is_compressed: bool,
    /// For a time series, `[t, z, y, x]`: the angle in the middle of each volume's views, in degrees. Else it is empty.
    pub times: Vec<f64>,
}

impl Contents {
    fn is_compressed(&self) -> bool {
        self.volume.as_ref().is_some_and(|volume| volume.is_compressed)
    }

    /// The sides of a voxel along z, y and x, if they are known. Nine digits drop the noise of their conversion.
    fn millimetres(&self) -> Option<[f64; 3]> {
        let rounded = |side: f64| format!("{side:.8e}").parse().unwrap_or(side);
        Some(self.volume.as_ref()?.micrometres?.map(|side| rounded(side / 1e3)))
    }

    fn times(&self) -> &[f64] {
        self.volume.as_ref().map_or(&[], |volume| &volume.times)
    }

    /// What one volume of a time series holds.
    fn at_time(&self, time: usize) -> Self {
        let mut settings: serde_json::Value = serde_json::from_str(&self.provenance).unwrap_or_default();
        settings["time"] = time.into();
        let volume = self.volume.as_ref().map(|volume| Volume { times: Vec::new(), ..*volume });
        Self { shape: self.shape[1..].to_vec(), provenance: ascii_json(&settings), volume, ..*self }
    }

    /// The height and the width of an image.
    pub fn image_shape(&self) -> [usize; 2] {
        [1, 0].map(|back| self.shape.iter().nth_back(back).map_or(1, |&side| side))
    }

    fn image_count(&self) -> usize {
        self.shape.iter().rev().skip(2).product()
    }

    fn image_bytes(&self) -> usize {
        self.shape.iter().rev().take(2).product::<usize>() * self.dtype.size()
    }

    /// The bytes that all values take together.
    pub fn bytes(&self) -> u64 {
        self.shape.iter().fold(self.dtype.size() as u64, |bytes, &length| bytes.saturating_mul(length as u64))
    }
}

/// Settings as text that has only ASCII, as TIFF needs.
pub fn ascii_json(settings: &serde_json::Value) -> String {
    let escaped =
        |unit: u16| if unit < 0x7f { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
    settings.to_string().encode_utf16().map(escaped).collect()
}

/// One format's way to keep values, by the place of their first byte in the whole array. What is written is whole steps
/// of one part, and what is read is whole lines of one image.
trait Store: Send + Sync {
    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()>;
    fn read(&self, at: u64, out: &mut [u8]) -> io::Result<()>;

    /// Adds what can only be made of all values. Fails with `Interrupted` if `goes_on` says to stop.
    fn complete(&self, _goes_on: &mut dyn FnMut() -> bool) -> io::Result<()> {
        Ok(())
    }

    /// Moves the output out of the workplace. After a stop it can be called again.
    fn publish(&self, target: &Path) -> io::Result<()>;
}

/// An output that is written in order, and is gone if it is dropped before [`Sink::finish`].
pub struct Sink {
    draft: Draft,
    place: Workplace,
    written: u64,
    probes: Vec<Probe>,
}

/// The last bytes of an appended piece, which are read back before the output gets its name.
struct Probe {
    bytes: Range<u64>,
    checksum: u32,
}

impl Sink {
    fn new(draft: Draft, place: Workplace) -> Self {
        Self { draft, place, written: 0, probes: Vec::new() }
    }

    /// Appends whole steps along the first axis, on the current thread pool.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if self.written + bytes.len() as u64 > self.draft.contents.bytes() {
            return Err(Error::output(
                self.draft.destination.path(),
                "was given more data than it has room for",
            ));
        }
        self.draft.store.write(self.written, bytes).map_err(|cause| self.place.failed(cause))?;
        self.written += bytes.len() as u64;
        let Contents { shape, dtype, .. } = &self.draft.contents;
        let line_bytes = shape.last().map_or(1, |&width| width) * dtype.size();
        let probe_bytes = if self.draft.destination.takes_whole_images() { line_bytes } else { PROBE_BYTES };
        let length = probe_bytes.min(bytes.len());
        if length > 0 {
            let sum = checksum(&bytes[bytes.len() - length..]);
            self.probes.push(Probe { bytes: self.written - length as u64..self.written, checksum: sum });
        }
        self.place.check_held()
    }

    /// Fails unless the end of each piece reads as it was written.
    fn check_stored(&self) -> Result<()> {
        let is_stored = |probe: &Probe| {
            let mut stored = vec![0; (probe.bytes.end - probe.bytes.start) as usize];
            self.draft.store.read(probe.bytes.start, &mut stored).is_ok()
                && checksum(&stored) == probe.checksum
        };
        if self.probes.par_iter().all(is_stored) { Ok(()) } else { Err(self.draft.damaged("values")) }
    }

    /// Gives the output its name, in place of any older one.
    pub fn finish(self) -> Result<()> {
        if let lacking @ 1.. = self.draft.contents.bytes() - self.written {
            return Err(Error::output(
                self.draft.destination.path(),
                format_args!("still lacks {lacking} bytes"),
            ));
        }
        self.check_stored()?;
        self.draft.complete(&mut || true)?;
        self.draft.publish(&self.place).and_then(|()| self.place.end())
    }
}

#[cfg(test)]
mod tests;
