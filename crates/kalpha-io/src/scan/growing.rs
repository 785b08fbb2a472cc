//! Reading a scan while it is written. Nothing is locked, and nothing is written.
//!
//! Each *look* opens the scan anew, with only those of its files that are whole. It then reads the views that are new. A view
//! has *arrived* once it decodes, and has values wherever the first view has.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::{Notes, Overrides, Parts};
use crate::frames::KeptFrames;
use crate::{Error, Frames, InputFile, Result, Source, Stamp, split_name};

/// Which files of frames are whole.
#[derive(Debug, Default)]
pub struct WholeFiles(Mutex<HashMap<PathBuf, Sighting>>);

#[derive(Debug, Clone, Copy)]
struct Sighting {
    stamp: Stamp,
    is_whole: bool,
}

impl WholeFiles {
    /// Those of some `files` that are whole: each has not changed since the last look, and opens. `dataset` is that of HDF5 files.
    pub(super) fn among(&self, files: &[PathBuf], dataset: Option<&str>) -> Vec<PathBuf> {
        let mut sightings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let opens = |file: &PathBuf| match dataset {
            Some(dataset) => Source::of_hdf5_files(InputFile::new(file), std::slice::from_ref(file), dataset)
                .is_ok_and(|source| source.warnings().is_empty()),
            None => Source::of_files(InputFile::new(file), std::slice::from_ref(file)).is_ok(),
        };
        let sight = |file: &PathBuf| {
            let stamp = Stamp::at(split_name(file).0)?;
            let earlier = sightings.get(file).filter(|earlier| earlier.stamp == stamp);
            Some((
                file.clone(),
                Sighting { stamp, is_whole: earlier.is_some_and(|earlier| earlier.is_whole || opens(file)) },
            ))
        };
        *sightings = files.par_iter().filter_map(sight).collect();
        files
            .iter()
            .filter(|&file| sightings.get(file).is_some_and(|sighting| sighting.is_whole))
            .cloned()
            .collect()
    }
}

/// What has been read of a growing scan.
pub struct Growth {
    whole_files: Arc<WholeFiles>,
    /// The most bytes of frames that are kept in memory.
    room: u64,
    /// The files of the views at the last look.
    files: Vec<InputFile>,
    /// The number of views that have arrived.
    arrived: usize,
    /// Whether the top, middle and bottom row of the first view each have any values.
    filled_rows: [bool; 3],
    kept: KeptFrames,
    /// The last view that was kept, by which a file that has been written anew is recognised.
    last_kept_view: Option<usize>,
}

/// Whether the top, middle and bottom row of a frame each have any values.
fn filled_rows(views: &Frames, frame: &[u64]) -> [bool; 3] {
    let [row_bytes, frame_bytes] = views.stored_bytes();
    let rows = frame_bytes / row_bytes;
    let bytes: &[u8] = bytemuck::cast_slice(frame);
    [0, rows / 2, rows - 1].map(|row| bytes[row * row_bytes..][..row_bytes].iter().any(|&byte| byte != 0))
}

impl Growth {
    /// It keeps frames in memory until they take `room` bytes.
    pub fn new(room: u64) -> Self {
        Self {
            whole_files: Arc::default(),
            room,
            files: Vec::new(),
            arrived: 0,
            filled_rows: [false; 3],
            kept: KeptFrames::new(),
            last_kept_view: None,
        }
    }

    /// Opens what there is of the scan, and reads its new views. Gives the parts, and how many of their views have arrived.
    pub fn look(
        &mut self,
        inputs: &[PathBuf],
        overrides: &Overrides,
        notes: &mut Notes,
    ) -> Result<(Parts, usize)> {
        let overrides = Overrides { growing: Some(self.whole_files.clone()), ..overrides.clone() };
        let mut parts = super::open(inputs, &overrides, notes)?;
        let views = &parts.views;
        if !views.can_be_kept() {
            return Err(Error::Name(format!(
                "{} has sinograms, which are not written view by view. Leave out --follow",
                views.name()
            )));
        }
        if !self.is_continued_by(views)? {
            *self = Self { whole_files: self.whole_files.clone(), ..Self::new(self.room) };
        }
        self.files = views.files();
        // A writer that has the file open may still be at its last frame.
        let written = views.shape()[0] - usize::from(parts.writer.is_some());
        self.read_new_views(views, written);
        parts.views = parts.views.with_kept(&self.kept);
        Ok((parts, self.arrived))
    }

    /// The `views` of the whole scan, which need not be read again as far as they are kept and their files have not changed.
    pub fn lend_to(&self, views: Frames) -> Result<Frames> {
        Ok(if views.can_be_kept() && self.is_continued_by(&views)? {
            views.with_kept(&self.kept)
        } else {
            views
        })
    }

    /// Whether these `views` start with those that have arrived.
    fn is_continued_by(&self, views: &Frames) -> Result<bool> {
        let stamped =
            |files: &[InputFile]| Vec::from_iter(files.iter().filter(|file| file.is_file()).cloned());
        let [before, now] = [stamped(&self.files), stamped(&views.files())];
        let has_same_files =
            before.len() <= now.len() && before.iter().zip(&now).all(|(before, now)| before.has_become(now));
        if !has_same_files || views.shape()[0] < self.arrived {
            return Ok(false);
        }
        let Some(view) = self.last_kept_view else { return Ok(true) };
        let kept = self.kept.get(views.stored_index(view)).and_then(Option::as_deref);
        Ok(kept == Some(&views.read_to_keep(view)?))
    }

    /// Reads views up to the first that has not arrived, or to number `end`.
    fn read_new_views(&mut self, views: &Frames, end: usize) {
        let frame_bytes = views.stored_bytes()[1] as u64;
        // The last view that has arrived is read again, since it is kept only once another has followed it.
        let mut next = self.arrived.saturating_sub(1);
        let mut waiting = None;
        while next < end && self.arrived < end {
            let batch = next..end.min(next + 2 * rayon::current_num_threads());
            let frames: Vec<_> =
                batch.clone().into_par_iter().map(|view| views.read_to_keep(view).ok()).collect();
            next = batch.end;
            for (view, frame) in batch.zip(frames) {
                let Some(frame) = frame else { return };
                let filled = filled_rows(views, &frame);
                if view == 0 {
                    self.filled_rows = filled;
                }
                if filled == [false; 3]
                    || self.filled_rows.iter().zip(filled).any(|(&first, own)| first && !own)
                {
                    return;
                }
                self.arrived = view + 1;
                if let Some(earlier) =
                    waiting.replace(frame).filter(|_| view as u64 * frame_bytes <= self.room)
                {
                    let index = views.stored_index(view - 1);
                    self.kept.resize(self.kept.len().max(index + 1), None);
                    self.kept[index] = Some(Arc::new(earlier));
                    self.last_kept_view = Some(view - 1);
                }
            }
        }
    }
}

/// The sizes and times of all that an input may be read from. It changes whenever any of that is written to.
pub fn stamp_of(input: &Path) -> Option<Stamp> {
    let (path, _) = split_name(input);
    if crate::is_glob(input) {
        let stamps = crate::expand_glob(path).ok()?.into_iter().filter_map(|file| Stamp::at(&file));
        return stamps.reduce(Stamp::joined);
    }
    // A scanner's file or a log describes the frames beside it.
    let describes_folder = super::scanner::is_description(path) || super::tomcat::Log::of(path).is_some();
    Stamp::of_scan_folder(if describes_folder {
        path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
    } else {
        path
    })
}
