//! Finding the parts of a scan.
//!
//! Each facility's layout only says where things are, as `Places`. The user's [`Overrides`] replace some of those, and
//! only then is anything opened, so a part that is broken but replaced does no harm.

mod assemble;
mod bliss;
mod entries;
mod esrf;
mod exchange;
mod exposure;
mod flips;
mod folder;
mod fxi;
mod growing;
mod metadata;
mod monitor;
mod nexus;
mod npz;
mod place;
mod references;
mod roles;
mod scanner;
mod stage;
mod tilt_series;
mod tomcat;
mod views;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::entries::entries_of;
use self::entries::in_hdf5;
use self::exposure::Exposures;
pub use self::folder::is_named_as_part;
pub use self::growing::{Growth, WholeFiles, stamp_of};
pub use self::metadata::{Quantities, Quantity};
pub use self::monitor::Monitor;
use self::place::Place;
pub use self::scanner::{AxisPlace, Cone, Scanner, parts_of_stack};
pub use self::stage::Translation;
use crate::frames::{Flips, Reorientation};
pub use crate::hdf5::OpenWriter;
use crate::hdf5::{Reader, is_hdf5};
use crate::paths::{has_ending, is_glob};
use crate::source::{joined, mrc, names, raw, zarr};
use crate::{Error, Frames, InMemory, InputFile, Result, Table, split_name, start_threads};

/// An array that the user gives.
#[derive(Debug, Clone)]
pub enum Given {
    /// An array in a file, by any name that [`Source::open`](crate::Source::open) takes.
    Named(PathBuf),
    /// An array that is in no file.
    Memory(InMemory),
}

/// What the user says of a scan, which replaces what its files say.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// The scan to take from a file that has several.
    pub entry: Option<String>,
    /// The flats: frames with the beam and without the sample.
    pub flats: Option<Given>,
    /// The darks: frames without the beam.
    pub darks: Option<Given>,
    /// One value for all pixels, in place of flats.
    pub flat_level: Option<f64>,
    /// One value for all pixels, in place of darks.
    pub dark_level: Option<f64>,
    /// Whether the user gives the angles and says how to normalise. A folder is then one of plain frames, even if it has a
    /// scanner's file.
    pub describes_frames: bool,
    /// The table that has NXtomo's image key of each frame.
    pub keys: Option<PathBuf>,
    /// The monitor to read: `Some(None)` is the scan's own, and `Some(Some(name))` is a table.
    pub monitor: Option<Option<PathBuf>>,
    /// The monitor's readings themselves, which are then not read from a file.
    pub readings: Option<Vec<f64>>,
    /// An image that is not 0 where the detector is dead.
    pub dead_pixels: Option<Given>,
    /// How every frame is turned or mirrored, after any flips that the files state.
    pub orient: Vec<Reorientation>,
    /// Whether the views are stored row by row.
    pub sinograms: bool,
    /// Whether files may be missing from a numbered series.
    pub allow_gaps: bool,
    /// Whether the views need no flats or darks.
    pub is_corrected: bool,
    /// The bytes of memory that reading may take.
    pub memory: Option<u64>,
    /// Which files are whole, if the scan is read while it is written.
    pub growing: Option<Arc<WholeFiles>>,
}

/// What is learnt of a scan while it is opened. It is kept even if opening fails.
#[derive(Debug, Clone, Default)]
pub struct Notes {
    /// The name of each part of the scan, with what it is and where it was found.
    pub found: Vec<(&'static str, String)>,
    /// What the files leave unsaid, and was taken as usual.
    pub assumed: Vec<String>,
    /// Warnings about what looks wrong in the scan.
    pub warnings: Vec<String>,
    /// What the files state, beyond their frames and angles, that changes the slices and that work of the first resume format
    /// did not use. Unfinished work goes on only if it was begun with the same, so these words are stored and must not change.
    pub readings: Vec<String>,
}

impl Notes {
    /// Adds those of the `warnings` that are new.
    pub fn warn_once(&mut self, warnings: Vec<String>) {
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }
}

/// Flats or darks.
#[derive(Clone)]
pub enum Reference {
    /// The frames that were recorded.
    Frames(Frames),
    /// One value for all pixels.
    Constant(f64),
}

impl Reference {
    /// The recorded frames, or `None` for a constant.
    pub fn frames(&self) -> Option<&Frames> {
        if let Self::Frames(frames) = self { Some(frames) } else { None }
    }
}

/// The parts of a scan, whose frames all have one size.
#[derive(Clone)]
pub struct Parts {
    /// The projections.
    pub views: Frames,
    /// The flats of all series, one series after another.
    pub flats: Option<Reference>,
    /// For each series of flats, how many flats it has, and how many views come before it.
    pub series: Vec<(usize, usize)>,
    /// The darks: frames without the beam.
    pub darks: Option<Reference>,
    /// The files' own angles and where they are, or why there are none.
    pub angles: Result<(Table, String)>,
    /// The ways to number the views, of which a list of angles must match one. A range of angles uses the first.
    pub numberings: Vec<Numbering>,
    /// Whether views at the end that run backwards may be return views.
    pub may_return: bool,
    /// The monitor's readings, if the user asked for them.
    pub monitor: Option<Monitor>,
    /// The readings of the scan's own monitor, if the user asked for no monitor.
    pub own_monitor: Option<Monitor>,
    /// The exposure times that the files state, as if they were a monitor's readings.
    pub exposures: Option<Monitor>,
    /// The map of dead pixels, if the user gave one.
    pub dead_pixels: Option<Frames>,
    /// What the files say of the set-up.
    pub quantities: Quantities,
    /// Where the files say that the sample stage was in each view.
    pub translations: Vec<Translation>,
    /// What a laboratory scanner's file says of the geometry.
    pub scanner: Option<Scanner>,
    /// Every file that has been read.
    pub files: Vec<InputFile>,
    /// The writer that has an HDF5 file of the views open, if one has.
    pub writer: Option<OpenWriter>,
    /// Whether the scan's settings say that more frames were to come.
    pub is_unfinished: bool,
    /// Whether the files' own angles were set down before the views, and not recorded along with them.
    pub has_planned_angles: bool,
    /// Whether the views are in numbered files, of which nothing tells which is the last.
    pub has_frame_files: bool,
}

/// One way to number the views: each view's place in a sequence that may also have other or missing frames.
#[derive(Clone)]
pub struct Numbering {
    /// The place of each view, in rising order.
    pub places: Vec<usize>,
    /// The length of the whole sequence.
    pub count: usize,
}

/// When some flats were taken.
#[derive(Clone)]
enum When {
    /// The flats were taken after this many views.
    AfterViews(usize),
    /// Half of the flats were taken before the scan, and half after it.
    BothEnds,
    /// The flats were taken one by one at even intervals, from before the first view to after the last.
    Evenly,
    /// The flats were taken at the angles in this array.
    AtAngles(Place),
}

/// Where a scan's own angles are.
enum Angles {
    /// The angles are in an array or a table.
    In(Place),
    /// The angles follow from the scan's settings. The text says where those are.
    Stated(Table, String),
    /// No angles were found. The text says where they were looked for.
    Missing(String),
    /// The scan's settings should give the angles, and do not.
    Unreadable(Error),
}

/// Where a layout has the parts of a scan.
struct Places {
    layout: String,
    /// The views, and with keys the flats and darks too.
    stack: Place,
    keys: Option<Place>,
    /// The image key of each frame that the scan's settings plan, and where those are. `keys` come first.
    stated_keys: Option<Result<(Vec<i8>, String)>>,
    /// Whether the scan's settings say that it has not ended.
    is_unfinished: bool,
    /// Whether the keys tell return views from projections.
    has_control_keys: bool,
    flats: Vec<(When, Place)>,
    darks: Option<Place>,
    /// The value to use for all pixels if the flats are missing or blank.
    flat_constant: Option<f64>,
    /// The value to use for all pixels if the darks are missing or blank.
    dark_constant: Option<f64>,
    /// The value for all pixels that the user or a scanner gives in place of flats, or why a scanner's cannot be read.
    flat_level: Option<Result<f64>>,
    /// The value for all pixels that the user or a scanner gives in place of darks.
    dark_level: Option<f64>,
    angles: Angles,
    /// Each view's place among the angles, where frames may have been dropped.
    triggers: Option<Vec<usize>>,
    /// The number of views that the scan planned. Any further frames are return views.
    most_views: Option<usize>,
    flips: Flips,
    monitor: Option<Place>,
    exposures: Option<Exposures>,
    quantities: Quantities,
    /// The positions of the sample stage, in each frame or in each view.
    translations: Vec<Translation>,
    scanner: Option<Scanner>,
    /// The files that were read for the scan's settings, beside the scanner's own.
    other_files: Vec<InputFile>,
}

impl Places {
    fn new(layout: impl Into<String>, stack: Place) -> Self {
        Self {
            layout: layout.into(),
            stack,
            keys: None,
            stated_keys: None,
            is_unfinished: false,
            has_control_keys: false,
            flats: Vec::new(),
            darks: None,
            flat_constant: None,
            dark_constant: None,
            flat_level: None,
            dark_level: None,
            angles: Angles::Missing(String::new()),
            triggers: None,
            most_views: None,
            flips: Flips::default(),
            monitor: None,
            exposures: None,
            quantities: Quantities::default(),
            translations: Vec::new(),
            scanner: None,
            other_files: Vec::new(),
        }
    }

    /// The places of a scan whose dataset the user names. Image keys beside the dataset tell its views from its other
    /// frames.
    fn of_dataset(file: &Reader, dataset: &str, overrides: &Overrides, notes: &mut Notes) -> Self {
        let mut places = Self::new("an array", Place::dataset(file, dataset));
        if let Some(keys) = nexus::keys_beside(file, dataset).filter(|_| overrides.keys.is_none()) {
            places.keys = Some(keys.place);
            places.has_control_keys = keys.are_control_keys;
            notes.readings.push("the image keys beside the views".into());
        }
        places
    }
}

/// Opens the scan in a file, a folder or a glob. Several `inputs` are the files of one series of frames.
pub fn open(inputs: &[PathBuf], overrides: &Overrides, notes: &mut Notes) -> Result<Parts> {
    start_threads()?;
    let places = match inputs {
        [] => return Err(Error::Name("no input is given".into())),
        [input] => places_of_input(input, overrides, notes)?,
        several => places_of_frame_files(several, overrides, notes)?,
    };
    assemble::open(places, overrides, notes)
}

/// Refuses `--entry`, for an input that has no scans to choose from.
fn check_no_entry(overrides: &Overrides) -> Result<()> {
    match &overrides.entry {
        Some(entry) => Err(Error::Name(format!(
            "--entry {entry} is for an HDF5 file of scans, given without a dataset. Leave it out"
        ))),
        None => Ok(()),
    }
}

fn places_of_input(input: &Path, overrides: &Overrides, notes: &mut Notes) -> Result<Places> {
    let plain_array = || {
        check_no_entry(overrides)?;
        Ok(Places::new("an array", Place::Named(input.to_owned())))
    };
    if zarr::is_store(input) {
        return plain_array();
    }
    let layout = raw::layout_of(input);
    let folder = if layout.is_some() { split_name(input).0 } else { input };
    if folder.is_dir() {
        check_no_entry(overrides)?;
        return places_in_folder(folder, layout, overrides, notes);
    }
    if !is_glob(input)
        && let Some(places) = scanner::of_file(input, notes)?
    {
        return check_no_entry(overrides).map(|()| places);
    }
    if let Some(log) = tomcat::Log::of(input) {
        return check_no_entry(overrides).and_then(|()| log.places(notes));
    }
    if let Some((files, dataset)) = joined::hdf5_files_in(input)? {
        check_no_entry(overrides)?;
        return Ok(Places::new("numbered HDF5 files", Place::Hdf5Files(files, dataset.to_owned())));
    }
    if let Some(files) = names::frames_in(input)? {
        check_no_entry(overrides)?;
        return folder::around(files, notes);
    }
    let (path, dataset) = split_name(input);
    let file = InputFile::growing_if(overrides.growing.is_some(), path);
    if !is_hdf5(&file)? {
        if mrc::is_named(input) {
            check_no_entry(overrides)?;
            return tilt_series::places(input, notes);
        } else if has_ending(input, &["npz"]) {
            check_no_entry(overrides)?;
            return npz::places(input);
        }
        return plain_array();
    }
    let file = Reader::open(&file)?;
    let Some(dataset) = dataset else { return in_hdf5(&file, overrides.entry.as_deref(), notes) };
    check_no_entry(overrides)?;
    if exchange::is_views(dataset) {
        in_hdf5(&file, dataset.strip_suffix("/data"), notes)
    } else {
        Ok(Places::of_dataset(&file, dataset, overrides, notes))
    }
}

/// The places of the scan that a scanner's file in a folder describes, or else of the folder's frames. `layout` is that of
/// frames without a header.
fn places_in_folder(
    folder: &Path,
    layout: Option<&str>,
    overrides: &Overrides,
    notes: &mut Notes,
) -> Result<Places> {
    let is_described = overrides.describes_frames || overrides.keys.is_some() || layout.is_some();
    if let Some(log) = tomcat::Log::in_folder(folder).filter(|_| !is_described) {
        notes.readings.push("the log of TOMCAT".into());
        return log.places(notes);
    }
    let files = scanner::files_in(folder)?;
    match &files[..] {
        [] => {}
        [first, ..] if overrides.describes_frames || layout.is_some() => {
            notes.warnings.push(format!(
                "{} is not read, since the flags describe the frames. To use it, give it as the input",
                first.display()
            ));
        }
        [only] => {
            return scanner::of_file(only, notes)?.map_or_else(|| folder::in_folder(folder, None, notes), Ok);
        }
        several => {
            let names: Vec<_> = several
                .iter()
                .take(10)
                .filter_map(|file| Some(file.file_name()?.to_string_lossy()))
                .collect();
            return Err(Error::input(
                folder,
                format_args!("holds {} scans: {}. Give one of those files", several.len(), names.join(", ")),
            ));
        }
    }
    folder::in_folder(folder, layout, notes)
}

fn places_of_frame_files(files: &[PathBuf], overrides: &Overrides, notes: &mut Notes) -> Result<Places> {
    if let Some(other) = files.iter().find(|file| names::stem(file).is_none()) {
        return Err(Error::Name(format!(
            "{}: several inputs must be the frames of one scan. Give one scan at a time",
            other.display()
        )));
    }
    check_no_entry(overrides)?;
    folder::around(files.to_vec(), notes)
}

/// Opens a scan whose views are in memory.
pub fn of_memory(views: InMemory, overrides: &Overrides, notes: &mut Notes) -> Result<Parts> {
    start_threads()?;
    if overrides.entry.is_some() {
        return Err(Error::Name("--entry is for an HDF5 file of scans. Leave it out".into()));
    }
    assemble::open(Places::new("an array", Place::Memory(views)), overrides, notes)
}

impl Parts {
    /// Keeps only these columns of the views, the flats, the darks and the dead pixels.
    pub fn crop(&mut self, columns: &std::ops::Range<usize>) {
        let references =
            [&mut self.flats, &mut self.darks].into_iter().filter_map(|reference| match reference {
                Some(Reference::Frames(frames)) => Some(frames),
                _ => None,
            });
        for frames in references.chain([&mut self.views]).chain(&mut self.dead_pixels) {
            *frames = frames.clone().cropped(columns);
        }
    }
}
