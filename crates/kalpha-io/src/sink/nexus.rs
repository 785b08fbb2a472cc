//! HDF5 with the array as NeXus NXdata, at `/entry/data/data`.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::{Contents, Store, Volume, disk};
use crate::Dtype;
use crate::hdf5::{Group, Writer};

const DATA: &str = "/entry/data/data";
const PART: &str = "slices_";

/// An HDF5 output. Each shard has a file of its own, and a virtual dataset joins them. A file is first made complete
/// but for its values, which then go straight to their places.
pub(super) struct Nexus {
    work: PathBuf,
    contents: Contents,
    /// The steps of each file that has any.
    parts: Vec<Range<usize>>,
    /// The name of the folder of the parts, if there are several.
    folder: String,
    /// A checksum of the run's record. It is in the parts' names, so that an older file which was renamed does not show
    /// these parts as its own.
    mark: u32,
    /// Held while a part's file is made.
    making: Mutex<()>,
}

/// Where the files behind a virtual dataset are.
pub(super) fn parts_beside(target: &Path) -> PathBuf {
    target.with_added_extension("parts")
}

/// Whether a name is that of a shard's file: the first slice, and the mark of its run.
pub(super) fn is_part(name: &str) -> bool {
    let fields = name.strip_prefix(PART).and_then(|rest| rest.strip_suffix(".h5")?.split_once('_'));
    fields.is_some_and(|(first, mark)| {
        first.parse::<u64>().is_ok() && mark.len() == 8 && u32::from_str_radix(mark, 16).is_ok()
    })
}

impl Nexus {
    pub fn new(work: &Path, target: &Path, contents: Contents, parts: &[Range<usize>], mark: u32) -> Self {
        let folder = parts_beside(target).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let parts = parts.iter().filter(|part| !part.is_empty() || parts.len() == 1).cloned().collect();
        Self { work: work.to_owned(), contents, parts, folder, mark, making: Mutex::default() }
    }

    fn step_bytes(&self) -> u64 {
        (self.contents.bytes() / self.contents.shape[0].max(1) as u64).max(1)
    }

    fn name(&self, part: &Range<usize>) -> String {
        format!("{PART}{:05}_{:08x}.h5", self.contents.first_index + part.start, self.mark)
    }

    fn path(&self, part: &Range<usize>) -> PathBuf {
        if self.parts.len() == 1 {
            self.work.join("whole")
        } else {
            self.work.join("parts").join(self.name(part))
        }
    }

    /// The small file that records where a part's values start and how long the part's file is, once that file is made.
    fn start_record(&self, part: &Range<usize>) -> PathBuf {
        self.work.join(format!("start-{}", part.start))
    }

    /// Where a part's values start in its file. Fails unless that file has been made, and still has its length.
    fn values_start(&self, part: &Range<usize>) -> io::Result<u64> {
        let mut noted = [0u64; 2];
        disk::read_at(&self.start_record(part), 0, bytemuck::cast_slice_mut(&mut noted))?;
        let [start, length] = noted.map(u64::from_le);
        if start > 0 && self.path(part).metadata()?.len() == length {
            Ok(start)
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }

    /// Makes a part's file unless it has been made, and gives where its values start.
    fn ensure_file(&self, part: &Range<usize>) -> io::Result<u64> {
        let _alone = self.making.lock().unwrap_or_else(PoisonError::into_inner);
        self.values_start(part).or_else(|_| self.make_file(part))
    }

    fn make_file(&self, part: &Range<usize>) -> io::Result<u64> {
        let path = self.path(part);
        let contents = self.contents_of(part);
        disk::remove(&self.start_record(part))?;
        std::fs::create_dir_all(path.parent().unwrap_or(&self.work))?;
        let start = create(&path, &contents, |group, unit| {
            group.dataset("data", &contents.shape, contents.dtype)?.with("units", unit)?.locate(&path)
        })?;
        let length = path.metadata()?.len();
        disk::write_at(&self.start_record(part), 0, &[&start.to_le_bytes(), &length.to_le_bytes()])?;
        Ok(start)
    }

    /// What the file of one part holds.
    fn contents_of(&self, part: &Range<usize>) -> Contents {
        let mut contents = self.contents.clone();
        contents.shape[0] = part.len();
        contents.first_index += part.start;
        match &mut contents.volume {
            Some(volume) if volume.times.is_empty() => volume.first_height += part.start as f64,
            Some(series) => series.times = series.times[part.clone()].to_vec(),
            None => {}
        }
        contents
    }

    /// The part that holds a byte, and where in its values that is.
    fn holding(&self, at: u64) -> (&Range<usize>, u64) {
        let part =
            &self.parts[self.parts.partition_point(|part| part.start as u64 * self.step_bytes() <= at) - 1];
        (part, at - part.start as u64 * self.step_bytes())
    }
}

/// Writes a NeXus file. `add_data` is given the NXdata group and the values' unit, and must add the array.
pub(super) fn create<R>(
    path: &Path,
    contents: &Contents,
    add_data: impl FnOnce(&Group, &str) -> io::Result<R>,
) -> io::Result<R> {
    let mut writer = Writer::create(path)?;
    writer.root().set("default", "entry")?;
    let entry = writer.root().group("entry")?.with("NX_class", "NXentry")?.with("default", "data")?;
    let group = entry.group("data")?.with("NX_class", "NXdata")?.with("signal", "data")?;
    let added =
        add_data(&group, contents.volume.as_ref().and_then(|volume| volume.unit).unwrap_or_default())?;
    contents.volume.iter().try_for_each(|volume| describe(&group, contents, volume))?;
    let process = entry.group("process")?.with("NX_class", "NXprocess")?;
    process.text("program", "kalpha")?;
    process.text("version", env!("CARGO_PKG_VERSION"))?;
    let settings = process.group("settings")?.with("NX_class", "NXnote")?;
    settings.text("type", "application/json")?;
    settings.text("data", &contents.provenance)?;
    // The library does not report a failure to close its own handle.
    writer.close().and_then(|()| disk::write_at(path, 0, &[])).map(|()| added)
}

/// Writes the place of each voxel along the axes, and how to recover values from integers.
fn describe(group: &Group, contents: &Contents, volume: &Volume) -> io::Result<()> {
    if let Some([low, step]) = volume.levels {
        // NeXus adds the offset first.
        group.number("data_offset", low / step)?;
        group.number("data_scaling_factor", step)?;
    }
    let is_series = !volume.times.is_empty();
    if is_series {
        let times = group.dataset("t", &[volume.times.len()], Dtype::F64)?.with("units", "degree")?;
        times
            .with("long_name", "the rotation angle in the middle of each volume's views")?
            .append(bytemuck::cast_slice(&volume.times))?;
    }
    let (Some([deep, high, wide]), &[.., depth, height, width]) = (volume.micrometres, &contents.shape[..])
    else {
        return if is_series { group.set_each("axes", &["t", ".", ".", "."]) } else { Ok(()) };
    };
    let middle = |length: usize| (length as f64 - 1.0) / 2.0;
    let axes = [
        ("z", depth, -volume.first_height, deep),
        ("y", height, middle(height), -high),
        ("x", width, middle(width), wide),
    ];
    for (name, length, origin, step) in axes {
        let places: Vec<_> = (0..length).map(|at| (at as f64 - origin) * step).collect();
        group
            .dataset(name, &[length], Dtype::F64)?
            .with("units", "um")?
            .append(bytemuck::cast_slice(&places))?;
    }
    group.set_each("axes", &["t", "z", "y", "x"][usize::from(!is_series)..])
}

impl Store for Nexus {
    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        let (part, within) = self.holding(at);
        disk::write_large_at(&self.path(part), self.ensure_file(part)? + within, bytes)
    }

    fn read(&self, at: u64, out: &mut [u8]) -> io::Result<()> {
        let (part, within) = self.holding(at);
        disk::read_at(&self.path(part), self.values_start(part)? + within, out)
    }

    fn complete(&self, _: &mut dyn FnMut() -> bool) -> io::Result<()> {
        if let [whole] = &self.parts[..] {
            return self.ensure_file(whole).map(drop);
        }
        let sources: Vec<_> = self
            .parts
            .iter()
            .map(|part| (format!("{}/{}", self.folder, self.name(part)), part.clone()))
            .collect();
        let Contents { shape, dtype, .. } = &self.contents;
        create(&self.work.join("whole"), &self.contents, |group, unit| {
            group.virtual_dataset("data", shape, *dtype, &sources, DATA)?.with("units", unit).map(drop)
        })
    }

    fn publish(&self, target: &Path) -> io::Result<()> {
        publish(&self.work, target, self.parts.len())
    }
}

/// Moves an output of `part_count` files out of its workplace `work`.
pub(super) fn publish(work: &Path, target: &Path, part_count: usize) -> io::Result<()> {
    let whole = work.join("whole");
    let parts = work.join("parts");
    let replaces_parts = parts.exists()
        || part_count == 1 && whole.exists() && target.exists() && parts_beside(target).is_dir();
    if replaces_parts {
        // An older file would show the new parts as its own.
        disk::remove(target).and_then(|()| disk::remove(&parts_beside(target)))?;
    }
    if parts.exists() {
        disk::rename(&parts, &parts_beside(target))?;
    }
    disk::give_name(&whole, target)
}
