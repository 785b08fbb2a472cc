//! A scan on disk.

mod angles;
mod arrays;
mod beam;
pub(crate) mod copies;
mod follow;
mod mend;
mod motion;
mod options;
mod scanner;
mod shifts;
mod span;
mod survey;
mod unwritten;
mod wild;

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use kalpha_io::scan::{Notes, Parts, Quantities, Reference, Scanner};
use kalpha_io::{Frames, InputFile};
use serde_json::Value;

pub(crate) use self::angles::check_usual_unit;
pub use self::angles::{AngleUnit, read_angles, read_vectors};
pub(crate) use self::arrays::Resident;
pub(crate) use self::beam::Flux;
pub use self::follow::{Arrival, FollowOptions, Follower};
use self::options::Air;
pub(crate) use self::options::Stated;
pub use self::options::{Data, Orient, Remedy, ScanOptions};
pub use self::shifts::read_shifts;
pub(crate) use self::span::Span;
pub use self::survey::{Found, FrameSet, GivenAxis, Survey};
use crate::checks::{Finding, Learnt, sort_references};
use crate::error::{Result, error};
use crate::{Beam, BeamOptions, Geometry};

/// Projections with their angles, and with their flat and dark fields. Frames are read only when they are needed.
#[derive(Clone)]
pub struct Scan {
    pub(crate) views: Frames,
    pub(crate) flats: Option<Reference>,
    /// How many flats each series has.
    pub(crate) series: Vec<usize>,
    /// Each view's place among the series of flats: 0 at the first series, 1 at the second, and so on.
    pub(crate) among_flats: Vec<f32>,
    pub(crate) darks: Option<Reference>,
    /// The columns that see only air.
    pub(crate) air: Vec<Range<usize>>,
    /// The correction by a monitor and by exposure times.
    pub(crate) flux: Flux,
    /// Whether each pixel is dead, as `[row, column]`. It is empty without a map of them.
    pub(crate) dead_pixels: Vec<bool>,
    pub(crate) data: Data,
    pub(crate) quantities: Quantities,
    /// The geometry that a scanner's file states, until it has been taken into the options of a setup.
    pub(crate) scanner: Option<Scanner>,
    /// The beam that kalpha stored when it wrote these views, until it has been taken into the options of a setup.
    stored_beam: Option<BeamOptions>,
    /// How the scan was opened, to be stored with an output.
    pub(crate) provenance: Value,
    pub(crate) warnings: Vec<String>,
    /// What was found and mended when it was opened.
    pub(crate) findings: Vec<Finding>,
    pub(crate) learnt: Learnt,
    pub(crate) stated: Stated,
    /// Every file that is read.
    pub(crate) files: Vec<InputFile>,
    /// Files that gave its options. They must not be replaced, though they are not read again.
    protected: Vec<InputFile>,
    /// The greatest magnitude that a value of attenuation may have.
    wild_limit: f32,
    pub(crate) resident: Option<Resident>,
    /// Whether a part of the scan is in an array, of which nothing tells whether it has changed.
    pub(crate) has_arrays: bool,
    /// The vectors of each view. It is empty if the scan has angles.
    pub(crate) vectors: Vec<[f64; 12]>,
    /// How far the image of each view lies from where it should, in raw rows and columns. It is empty if none does.
    pub(crate) shifts: Vec<[f64; 2]>,
    /// Whether the shifts are still to be found. Those that it has are then the first guess.
    pub(crate) finds_shifts: bool,
    /// The axes along which the stage has moved, until their positions have been turned into shifts.
    pub(crate) stage: Vec<motion::StageAxis>,
    /// The detector column at which the frames start. A *raw column* counts from it.
    pub(crate) first_column: usize,
    /// The number of each view among all views of the scan.
    pub(crate) numbers: Vec<usize>,
    /// The views that are used before the first of these, if this is a window of a helical scan or of a time series.
    pub(crate) views_before: usize,
    /// The number of the follower that has given these views, if the scan is still being written.
    pub(crate) follower: Option<u64>,
    path: PathBuf,
    angles: Vec<f64>,
}

pub(crate) fn recorded(reference: &Option<Reference>) -> Option<&Frames> {
    reference.as_ref().and_then(Reference::frames)
}

impl Scan {
    /// Opens a Data Exchange, NXtomo or Diamond NeXus file, a laboratory scanner's file, an MRC tilt series, or a folder or glob of frames.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &ScanOptions::default())
    }

    /// Opens a scan, or with the right options any array.
    pub fn open_with(path: impl AsRef<Path>, options: &ScanOptions) -> Result<Self> {
        Self::open_files(&[path.as_ref().to_owned()], options)
    }

    /// Opens a scan whose `paths` are the files of one series of frames.
    pub fn open_files(paths: &[PathBuf], options: &ScanOptions) -> Result<Self> {
        let mut notes = Notes::default();
        Self::new(paths, find_parts(paths, options, &mut notes)?, options, &mut notes)
    }

    fn new(paths: &[PathBuf], mut parts: Parts, options: &ScanOptions, notes: &mut Notes) -> Result<Self> {
        let lacks_beam = options.data == Data::Counts && parts.flats.is_none() && options.air.is_none();
        // The stored beam is that of the frames as they were written.
        let stored_beam =
            parts.views.stored_beam().filter(|_| options.orient.is_empty()).and_then(BeamOptions::of_record);
        if lacks_beam && stored_beam.is_some() {
            notes.found.push(("data", "attenuation, by the settings that kalpha stored with it".into()));
            return Self::new(paths, parts, &options.clone().data(Data::Attenuation), notes);
        }
        if let Some(beam) = stored_beam.filter(|beam| beam.shape() != Beam::Parallel || beam.is_volumetric())
        {
            notes
                .found
                .push(("beam", format!("{}, by the settings that kalpha stored with it", beam.shape())));
        }
        let whole_width = parts.views.shape()[2];
        let kept_columns = kept_columns(options, whole_width)?;
        if kept_columns.len() < whole_width {
            parts.crop(&kept_columns);
        }
        let air = air_columns(options, &kept_columns)?;
        if options.data == Data::Counts && parts.flats.is_none() && air.is_empty() {
            return Err(error!(
                Input,
                "{} has no flat fields. Give --flats, as frames or as the level of the open beam, or --keys if they are among its frames, or normalise by the edges with --air 30, or, if its values \
                 are corrected already, say --data transmission or --data attenuation",
                parts.views.name()
            ));
        }
        let angles = angles::of_views(&parts, options, notes)?;
        let kept = kept_views(options, angles.len())?;
        let views = parts.views.choose(kept.iter().copied());
        let [_, rows, columns] = views.shape();
        let uses = |remedy: Remedy| !options.unused_remedies.contains(&remedy);
        let follows_stage = uses(Remedy::Translations) && !options.has_vectors() && options.shifts.is_none();
        let scanner =
            parts.scanner.take().map(|own| scanner::reoriented(own, &options.orient, [rows, whole_width]));
        let shape = [angles.len(), rows, columns];
        let shifts = match (&options.shifts, &scanner) {
            (Some(given), _) => shifts::of_views(given, shape, &kept)?,
            (None, Some(scanner)) if follows_stage => shifts::of_scanner(scanner, shape, &kept, notes)?,
            (None, _) => Vec::new(),
        };
        let stated = Stated::new(options, &angles, &kept);
        let sense = options.sense()?;
        let angles = kept.iter().map(|&view| sense * angles[view] + 0.0).collect::<Vec<_>>();
        unwritten::refuse_blank_end(&views, kept.iter().copied())?;
        if parts.monitor.is_some() && (!air.is_empty() || options.data == Data::Attenuation) {
            return Err(error!(
                Argument,
                "--monitor does nothing beside --air, and is not for --data attenuation. Leave one out"
            ));
        }
        let stage =
            if follows_stage { motion::moving_axes(&parts, &kept, options, notes) } else { Vec::new() };
        let findings = sort_references(&mut parts, uses(Remedy::Flats), notes);
        let monitor = parts
            .monitor
            .as_ref()
            .map(|monitor| beam::factors(monitor, &parts.series, &kept, notes))
            .transpose()?;
        let exposures = Flux::offered("exposure times", parts.exposures.as_ref(), &parts.series, &kept);
        let own_monitor = Flux::offered("monitor", parts.own_monitor.as_ref(), &parts.series, &kept);
        if recorded(&parts.flats).is_some() && parts.darks.is_none() {
            notes.warnings.push("the scan has no dark fields, so the dark is taken to be 0".into());
        }
        notes.warnings.extend(unwritten::warning_about_zero_angles(&angles));
        let mut scan = Self {
            wild_limit: wild::limit(&views, options.data)?,
            protected: options.protected.clone(),
            among_flats: kept.iter().map(|&view| beam::among_flats(&parts.series, view)).collect(),
            flux: monitor.map(|factors| Flux { factors, sources: vec!["monitor"] }).unwrap_or_default(),
            dead_pixels: dead_pixels(parts.dead_pixels.as_ref(), options.data)?,
            quantities: parts.quantities,
            scanner,
            stored_beam,
            provenance: options.provenance(paths, &air, &angles),
            findings,
            stated,
            learnt: Learnt::default(),
            series: parts.series.iter().map(|&(count, _)| count).collect(),
            flats: parts.flats,
            darks: parts.darks,
            data: options.data,
            warnings: notes.warnings.clone(),
            files: parts.files,
            resident: None,
            has_arrays: options.has_arrays(),
            vectors: angles::vectors_at(&angles, options, &kept_columns, whole_width),
            first_column: kept_columns.start,
            stage,
            path: paths[0].clone(),
            shifts: Vec::new(),
            finds_shifts: options.finds_shifts,
            numbers: kept,
            views_before: 0,
            follower: None,
            views,
            air,
            angles,
        };
        if uses(Remedy::MarkedPixels) {
            scan.mend_markers(notes);
        }
        let exposures = exposures.filter(|_| uses(Remedy::ExposureTimes));
        scan.mend_flux(exposures, own_monitor.filter(|_| uses(Remedy::Monitor)), notes);
        scan.set_shifts(shifts);
        scan.settle_signs(options, notes);
        if !scan.stage.is_empty() {
            scan.provenance["translations"] = scan.stage.iter().map(|axis| &axis.name[..]).collect();
        }
        if kept_columns.len() < whole_width {
            scan.provenance["columns"] = [kept_columns.start, kept_columns.end].into();
        }
        if !notes.readings.is_empty() {
            scan.provenance["readings"] = notes.readings.clone().into();
        }
        Ok(scan)
    }

    /// The numbers of views, rows and columns.
    pub fn shape(&self) -> [usize; 3] {
        self.views.shape()
    }

    /// The angle of each view, in radians. With vectors, these only give the order of the views.
    pub fn angles(&self) -> &[f64] {
        &self.angles
    }

    /// The name that was opened, or the first of several.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The raw column of the detector's middle.
    pub(crate) fn middle_column(&self) -> f64 {
        (self.shape()[2] - 1) as f64 / 2.0
    }

    /// Refuses a centre that is off the frames. It counts in the detector's own columns.
    pub(crate) fn check_center(&self, center: f64) -> Result<()> {
        Geometry::check_center_among(center, self.first_column..self.first_column + self.shape()[2])
    }

    /// The width of a pixel at the sample in metres, if the scan's files state it.
    pub(crate) fn stated_pixel_size(&self) -> Option<f64> {
        self.quantities.pixel_size.as_ref().map(|size| size.value / 1e6)
    }

    /// Fails if one of its files has changed or gone since it was opened.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        Ok(kalpha_io::check_unchanged(&self.files)?)
    }

    /// The paths, without links, of its files and of those that gave its options.
    #[doc(hidden)]
    pub fn paths_of_files(&self) -> Vec<PathBuf> {
        kalpha_io::paths_of(&self.inputs())
    }

    /// Whether its files, and those that gave its options, are as they were when it was opened.
    #[doc(hidden)]
    pub fn is_unchanged(&self) -> bool {
        kalpha_io::check_unchanged(&self.inputs()).is_ok()
    }

    /// The files that no output may replace.
    pub(crate) fn inputs(&self) -> Vec<InputFile> {
        [&self.files[..], &self.protected].concat()
    }

    /// What reading its frames has found amiss since it was opened, such as chunks that were never written.
    pub(crate) fn reading_warnings(&self) -> Vec<String> {
        let stacks = [Some(&self.views), recorded(&self.flats), recorded(&self.darks)];
        let found = stacks.into_iter().flatten().flat_map(Frames::warnings);
        let mut warnings: Vec<_> = found.filter(|warning| !self.warnings.contains(warning)).collect();
        warnings.dedup();
        warnings
    }

    /// This scan with only some of its views.
    pub(crate) fn of_views(&self, views: &[usize]) -> Self {
        let chosen = |values: &[f32]| views.iter().filter_map(|&view| values.get(view).copied()).collect();
        Self {
            views: self.views.choose(views.iter().copied()),
            among_flats: chosen(&self.among_flats),
            flux: Flux { factors: chosen(&self.flux.factors), ..self.flux.clone() },
            learnt: Learnt::default(),
            angles: views.iter().map(|&view| self.angles[view]).collect(),
            vectors: views.iter().filter_map(|&view| self.vectors.get(view).copied()).collect(),
            shifts: views.iter().filter_map(|&view| self.shifts.get(view).copied()).collect(),
            stage: Vec::new(),
            numbers: views.iter().map(|&view| self.numbers[view]).collect(),
            resident: None,
            ..self.clone()
        }
    }

    /// This scan with only a run of its views, which keep their numbers for a one-liner.
    pub(crate) fn of_window(&self, views: Range<usize>) -> Self {
        Self { views_before: views.start, ..self.of_views(&Vec::from_iter(views)) }
    }

    /// Whether the air or the flux gives each row of each view a factor of its own.
    pub(crate) fn has_factors(&self) -> bool {
        !(self.air.is_empty() && self.flux.factors.is_empty())
    }

    /// The numbers of its flats and of its darks.
    #[doc(hidden)]
    pub fn reference_counts(&self) -> [usize; 2] {
        [&self.flats, &self.darks].map(|frames| recorded(frames).map_or(0, |frames| frames.shape()[0]))
    }

    /// The number of reference images: a dark, and a gain for each series of flats.
    pub(crate) fn planes(&self) -> usize {
        1 + self.series.len().max(1)
    }
}

pub(crate) fn find_parts(paths: &[PathBuf], options: &ScanOptions, notes: &mut Notes) -> Result<Parts> {
    Ok(kalpha_io::scan::open(paths, &options.overrides()?, notes)?)
}

/// Whether a scan's own files say that it is not whole: a writer has one open, or its settings plan more frames.
pub fn is_being_written(paths: &[PathBuf], options: &ScanOptions) -> bool {
    find_parts(paths, options, &mut Notes::default())
        .is_ok_and(|parts| parts.writer.is_some() || parts.is_unfinished)
}

/// Whether the angles in the `options` are more than a plan for a scan: the scan is whole, and has no angles or other ones of its own.
pub fn needs_given_angles(paths: &[PathBuf], options: &ScanOptions) -> bool {
    find_parts(paths, options, &mut Notes::default()).is_ok_and(|parts| {
        parts.writer.is_none()
            && (parts.angles.is_err() || angles::departure_from_plan(&parts, options).is_some())
    })
}

fn kept_columns(options: &ScanOptions, width: usize) -> Result<Range<usize>> {
    let Some(span) = options.columns else { return Ok(0..width) };
    span.part_of(width).ok_or_else(|| {
        error!(Argument, "--columns {span} must be one or more of this scan's columns, 0:{width}")
    })
}

/// The raw columns that see only air, among the `kept` ones of the detector.
fn air_columns(options: &ScanOptions, kept: &Range<usize>) -> Result<Vec<Range<usize>>> {
    let columns = kept.len();
    let first = kept.start;
    match options.air.clone() {
        None => Ok(Vec::new()),
        Some(_) if options.data == Data::Attenuation => {
            Err(error!(Argument, "--air divides, so it is not for --data attenuation. Leave it out"))
        }
        Some(Air::Edges(width)) if width > 0 && width < columns.div_ceil(2) => {
            Ok(vec![0..width, columns - width..columns])
        }
        Some(Air::Columns(range)) if !range.is_empty() && range.start >= first && range.end <= kept.end => {
            let among_kept = range.start - first..range.end - first;
            Ok(vec![among_kept])
        }
        Some(_) => Err(error!(
            Argument,
            "--air must be from 1 to under half of the {columns} columns, or a range of them such as {first}:{}",
            first + columns.min(30)
        )),
    }
}

/// The numbers of the views that are used, of which there is at least one.
fn kept_views(options: &ScanOptions, count: usize) -> Result<Vec<usize>> {
    let mut is_kept = vec![false; count];
    chosen_views(options, count)?.for_each(|view| is_kept[view] = true);
    for run in &options.skipped_views {
        let Some(skipped) = is_kept.get_mut(run.clone()).filter(|skipped| !skipped.is_empty()) else {
            let Range { start, end } = run;
            return Err(error!(
                Argument,
                "--skip-views has {start}:{end}, which must be one or more of this scan's views, 0:{count}"
            ));
        };
        skipped.fill(false);
    }
    let kept: Vec<_> = (0..count).filter(|&view| is_kept[view]).collect();
    if kept.is_empty() {
        return Err(error!(Argument, "--skip-views leaves no view. Skip fewer"));
    }
    Ok(kept)
}

fn chosen_views(options: &ScanOptions, count: usize) -> Result<std::iter::StepBy<Range<usize>>> {
    let (start, stop, step) = options.views.unwrap_or((0, None, 1));
    match (Span { start: Some(start), stop }).part_of(count) {
        Some(views) if step > 0 => Ok(views.step_by(step)),
        _ => Err(error!(
            Argument,
            "--views must be one or more of this scan's views, 0:{count}, with a step of 1 or more"
        )),
    }
}

/// Whether each pixel of a frame is dead. It is empty without a map.
fn dead_pixels(map: Option<&Frames>, data: Data) -> Result<Vec<bool>> {
    let Some(map) = map else { return Ok(Vec::new()) };
    let name = map.name();
    let [count, rows, _] = map.shape();
    if data == Data::Attenuation {
        return Err(error!(
            Argument,
            "--dead-pixels is not for --data attenuation, in which nothing is repaired. Give the transmission, or use --rings vo"
        ));
    }
    let is_dead: Vec<_> = map.floats(0, 0..rows)?.into_iter().map(|value| value != 0.0).collect();
    let dead = is_dead.iter().filter(|&&is_dead| is_dead).count();
    if count > 1 || dead == 0 || 2 * dead > is_dead.len() {
        return Err(error!(
            Input,
            "{name} has {count} image(s), and marks {dead} of {} pixels. --dead-pixels takes one image that is 0 for a sound pixel, and any other number for a dead one",
            is_dead.len()
        ));
    }
    Ok(is_dead)
}

impl fmt::Debug for Scan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Scan of shape {:?} in {}", self.shape(), self.path.display())
    }
}
