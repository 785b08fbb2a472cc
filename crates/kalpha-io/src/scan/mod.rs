//! Finding the parts of a scan.
//!
//! Each facility's layout only says where things are, as `Places`. The user's [`Overrides`] replace some of those, and
//! only then is anything opened, so a part that is broken but replaced does no harm.

mod assemble;
mod esrf;
mod exchange;
mod folder;
mod metadata;
mod monitor;
mod nexus;
mod place;
mod references;
mod roles;
mod stage;
mod views;

use std::path::PathBuf;

pub use self::metadata::{Quantities, Quantity};
pub use self::monitor::Monitor;
use self::place::Place;
pub use self::stage::Translation;
use crate::hdf5::{Reader, is_hdf5};
use crate::source::{names, zarr};
use crate::{Error, Frames, InMemory, InputFile, Result, Table, split_name, start_threads};

/// An array that the user gives.
#[derive(Debug, Clone)]
pub enum Given {
    /// Any name that a source has.
    Named(PathBuf),
    /// One that is in no file.
    Memory(InMemory),
}

/// What the user says, in place of the files.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// The scan in a file of several.
    pub entry: Option<String>,
    /// An array, as are the next two.
    pub flats: Option<Given>,
    /// Frames without the beam.
    pub darks: Option<Given>,
    /// NXtomo's image key of each frame.
    pub keys: Option<PathBuf>,
    /// The monitor to read: the scan's own, or that in an array.
    pub monitor: Option<Option<PathBuf>>,
    /// Or its readings themselves.
    pub readings: Option<Vec<f64>>,
    /// An image that is not 0 where the detector is dead.
    pub dead_pixels: Option<Given>,
    /// Whether the views are stored row by row.
    pub sinograms: bool,
    /// Whether files may be missing from a numbered series.
    pub allow_gaps: bool,
    /// Whether the views need no flats or darks.
    pub is_corrected: bool,
    /// The bytes of memory that reading may take.
    pub memory: Option<u64>,
}

/// An account of a scan, which grows until it is open or has failed.
#[derive(Debug, Clone, Default)]
pub struct Notes {
    /// What each part is, and where.
    pub found: Vec<(&'static str, String)>,
    /// What the files leave unsaid, and was taken as usual.
    pub assumed: Vec<String>,
    /// What looks wrong.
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
    /// As they were recorded.
    Frames(Frames),
    /// One value for all pixels.
    Constant(f64),
}

impl Reference {
    /// The frames, unless it is a constant.
    pub fn frames(&self) -> Option<&Frames> {
        if let Self::Frames(frames) = self { Some(frames) } else { None }
    }
}

/// The parts of a scan, whose frames all have one size.
pub struct Parts {
    /// The projections.
    pub views: Frames,
    /// The flats of all series, one series after another.
    pub flats: Option<Reference>,
    /// For each series, how many flats it has, and how many views come before it.
    pub series: Vec<(usize, usize)>,
    /// Frames without the beam.
    pub darks: Option<Reference>,
    /// The files' own angles and where they are, or why there are none.
    pub angles: Result<(Table, String)>,
    /// The ways to number the views, of which a list of angles must match one. The first is that of a range of angles.
    pub numberings: Vec<Numbering>,
    /// Whether views at the end that run backwards may be return views.
    pub may_return: bool,
    /// If it was asked for.
    pub monitor: Option<Monitor>,
    /// Likewise.
    pub dead_pixels: Option<Frames>,
    /// What the files say of the set-up.
    pub quantities: Quantities,
    /// Where the files say that the sample stage was in each view.
    pub translations: Vec<Translation>,
    /// Every file that has been read.
    pub files: Vec<InputFile>,
}

/// Each view's place among `count` things.
#[derive(Clone)]
pub struct Numbering {
    /// In rising order.
    pub places: Vec<usize>,
    /// How many there are.
    pub count: usize,
}

/// When some flats were taken.
#[derive(Clone)]
enum When {
    /// With this many views before them.
    AfterViews(usize),
    /// Half of them before the scan, and half after it.
    BothEnds,
    /// At the angles in this array.
    AtAngles(Place),
}

enum Angles {
    In(Place),
    Stated(Table, String),
    /// Where they were looked for.
    Missing(String),
}

/// Where a layout has the parts of a scan.
struct Places {
    layout: String,
    /// The views, and with keys the flats and darks too.
    stack: Place,
    keys: Option<Place>,
    /// Whether the keys tell return views from projections.
    has_control_keys: bool,
    flats: Vec<(When, Place)>,
    darks: Option<Place>,
    /// For flats and darks that are missing or blank.
    constants: [Option<f64>; 2],
    angles: Angles,
    /// Each view's place among the angles, where frames may have been dropped.
    triggers: Option<Vec<usize>>,
    /// Frames beyond these are return views.
    most_views: Option<usize>,
    /// Of the rows and of the columns.
    flips: [bool; 2],
    monitor: Option<Place>,
    quantities: Quantities,
    /// For each frame or each view.
    translations: Vec<Translation>,
}

impl Places {
    fn new(layout: impl Into<String>, stack: Place) -> Self {
        Self {
            layout: layout.into(),
            stack,
            keys: None,
            has_control_keys: false,
            flats: Vec::new(),
            darks: None,
            constants: [None; 2],
            angles: Angles::Missing(String::new()),
            triggers: None,
            most_views: None,
            flips: [false; 2],
            monitor: None,
            quantities: Quantities::default(),
            translations: Vec::new(),
        }
    }

    /// Those of a dataset that the user names. Image keys beside it tell its views from its other frames.
    fn of_dataset(file: &Reader, dataset: &str, overrides: &Overrides, notes: &mut Notes) -> Self {
        let mut places = Self::new("an array", Place::dataset(file, dataset));
        if let Some((keys, are_control_keys)) =
            nexus::keys_beside(file, dataset).filter(|_| overrides.keys.is_none())
        {
            places.keys = Some(keys);
            places.has_control_keys = are_control_keys;
            notes.readings.push("the image keys beside the views".into());
        }
        places
    }
}

/// Several `inputs` are the files of one series of frames.
pub fn open(inputs: &[PathBuf], overrides: &Overrides, notes: &mut Notes) -> Result<Parts> {
    start_threads()?;
    let no_entry = || match &overrides.entry {
        Some(entry) => Err(Error::Name(format!(
            "--entry {entry} is for an HDF5 file of scans, given without a dataset. Leave it out"
        ))),
        None => Ok(()),
    };
    let places = match inputs {
        [] => return Err(Error::Name("no input is given".into())),
        [input] if zarr::is_store(input) => {
            no_entry().map(|()| Places::new("an array", Place::Named(input.clone())))?
        }
        [input] if input.is_dir() => no_entry().and_then(|()| folder::in_folder(input, notes))?,
        [input] => match (names::frames_in(input)?, split_name(input)) {
            (Some(files), _) => no_entry().and_then(|()| folder::around(files, notes))?,
            (None, (file, dataset)) if is_hdf5(&InputFile::new(file))? => {
                let file = Reader::open(&InputFile::new(file))?;
                dataset.map_or(Ok(()), |_| no_entry())?;
                match dataset {
                    None => in_hdf5(&file, overrides.entry.as_deref(), notes)?,
                    Some(dataset) if exchange::is_views(dataset) => {
                        in_hdf5(&file, dataset.strip_suffix("/data"), notes)?
                    }
                    Some(dataset) => Places::of_dataset(&file, dataset, overrides, notes),
                }
            }
            _ => no_entry().map(|()| Places::new("an array", Place::Named(input.clone())))?,
        },
        several => match several.iter().find(|file| names::stem(file).is_none()) {
            Some(other) => {
                return Err(Error::Name(format!(
                    "{}: several inputs must be TIFF or EDF frames of one scan. Give one scan at a time",
                    other.display()
                )));
            }
            None => no_entry().and_then(|()| folder::around(several.to_vec(), notes))?,
        },
    };
    assemble::open(places, overrides, notes)
}

/// The same for views that are in no file.
pub fn of_memory(views: InMemory, overrides: &Overrides, notes: &mut Notes) -> Result<Parts> {
    start_threads()?;
    if overrides.entry.is_some() {
        return Err(Error::Name("--entry is for an HDF5 file of scans. Leave it out".into()));
    }
    assemble::open(Places::new("an array", Place::Memory(views)), overrides, notes)
}

fn in_hdf5(file: &Reader, entry: Option<&str>, notes: &mut Notes) -> Result<Places> {
    let (of_exchange, of_nexus) = (exchange::entries(file), nexus::entries(file));
    let all: Vec<_> = of_exchange.iter().chain(&of_nexus).map(String::as_str).collect();
    let refuse = |problem: String| {
        Err(Error::input(file.path(), format_args!("{problem}. Choose one with --entry: {}", all.join(", "))))
    };
    let chosen = match (entry.map(|entry| format!("/{}", entry.trim_matches('/'))), &all[..]) {
        (None, []) => return Ok(Places::new("an array", Place::Named(file.path().to_owned()))),
        (Some(entry), []) => {
            return Err(Error::input(file.path(), format_args!("has no scan {entry}. {}", file.listing())));
        }
        (None, [only]) => *only,
        (None, ["/exchange", others @ ..]) => {
            notes
                .assumed
                .push(format!("the scan is /exchange. --entry chooses another: {}", others.join(", ")));
            all[0]
        }
        (None, _) => return refuse(format!("has {} scans", all.len())),
        (Some(entry), _) => {
            let within: Vec<_> = all.iter().filter(|own| own.starts_with(&format!("{entry}/"))).collect();
            match (all.iter().find(|own| **own == entry), &within[..]) {
                (Some(own), _) | (None, &[own]) => *own,
                _ => return refuse(format!("has no scan {entry}")),
            }
        }
    };
    if of_exchange.iter().any(|own| own == chosen) {
        exchange::places(file, chosen, notes)
    } else {
        nexus::places(file, chosen, notes)
    }
}
