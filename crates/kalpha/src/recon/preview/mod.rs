//! Parts of a scan's volume on demand, under options that keep changing. The viewer and the sweeps run on this.
//!
//! A slice goes through the same stages as in a whole reconstruction. The result of each stage is kept, with a fingerprint of
//! what it was made from, so that a change of options redoes only the stages from the first one that it affects:
//!
//! ```text
//! raw rows that are costly to decode > `calibration` (shifts, tilt, centre, hardening) > corrected `rows` > the method
//! ```
//!
//! All that is kept counts towards the budgets, and is dropped if a job needs the room.

mod calibration;
mod growing;
mod rows;
mod views;
mod volume;

use std::fmt::{Debug, Write};
use std::hash::{DefaultHasher, Hasher};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use serde_json::{Value, json};

use self::calibration::{Searches, seeks_tilt};
use self::growing::Growth;
use self::rows::CorrectedRows;
pub use self::views::RawFrames;
use self::volume::KeptVolume;
use super::calibrate::Calibration;
use super::output::to_vec;
use super::read::FrameReader;
use super::run::{Job, Workers};
use super::schedule::Slabs;
use super::setup::{Setup, widened};
use super::{ReconOptions, Report};
use crate::device::Footprint;
use crate::error::{ErrorKind, Result};
use crate::sections::{BinnedCopy, Image, PlaneRequest};
use crate::stream::{Watcher, tell};
use crate::units::degrees;
use crate::{Device, Finding, Progress, Scan};

/// Frames that are costly to decode are kept with this many more raw rows on each side, for the slices that may be wanted next.
const SPARE_RAW_ROWS: usize = 32;
/// A method that joins all slices makes them all for each one that is shown, if the volume has no more voxels than this.
const MOST_JOINED_VOXELS: usize = 1 << 25;
/// In a larger volume, it makes this many on each side of the one that is shown.
const JOINED_NEIGHBOURS: usize = 4;

/// A hash of all that `Debug` shows of some values.
fn fingerprint(values: &impl Debug) -> u64 {
    struct Hashing(DefaultHasher);
    impl Write for Hashing {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.write(text.as_bytes());
            Ok(())
        }
    }
    let mut hashing = Hashing(DefaultHasher::new());
    let _ = write!(hashing, "{values:?}");
    hashing.0.finish()
}

/// The volume that some options would give of a scan, with all that they leave open found.
pub struct Prepared {
    pub(super) asked: Setup,
    pub(super) setup: Setup,
    pub(super) calibration: Calibration,
    /// The number of volumes, if this is one of a time series.
    times: Option<usize>,
    fingerprint: u64,
}

impl Prepared {
    /// The number of the volume's first slice, and the corner of its box in a whole slice.
    fn origin(&self) -> [usize; 3] {
        let corner = |axis: usize| self.setup.slice_box.as_ref().map_or(0, |part| part.ranges[axis].start);
        [self.setup.slices.start, corner(0), corner(1)]
    }

    /// The setup for `options` that choose a part of this volume. A small part would otherwise take another default method.
    fn part(&self, mut options: ReconOptions) -> Result<Setup> {
        options.algorithm = options.algorithm.method(self.setup.method.method);
        self.calibration.apply(&Setup::of_shared(self.asked.scan.clone(), &options)?)
    }

    /// The setup for some slices, which count from the volume's first.
    fn of_slices(&self, places: Range<usize>) -> Result<Setup> {
        let rows = self.setup.binning.raw_rows(&self.setup.slices_at(places));
        self.part(ReconOptions::clone(&self.asked.options).rows(rows))
    }

    pub(super) fn is_tilt_sought(&self) -> bool {
        seeks_tilt(&self.asked.options)
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = self.setup.warnings();
        if self.setup.scan.follower.is_none() {
            warnings.extend(self.calibration.warnings(&self.setup.examination));
        } else {
            // That a scan which is still being written lacks views is no news.
            let about_geometry = self.setup.geometry.warnings(self.setup.is_iterative());
            warnings.retain(|warning| !about_geometry.contains(warning));
            if self.asked.options.center.is_none()
                && self.calibration.center.is_none()
                && self.setup.scan.vectors.is_empty()
            {
                warnings.push(
                    "the views so far do not show the centre, so the detector's middle stands in for it"
                        .into(),
                );
            }
        }
        warnings
    }

    /// The volume's shape and place, and under `automatic` the word of each option whose value kalpha has chosen.
    pub fn layout(&self) -> Value {
        let setup = &self.setup;
        let beam = &setup.options.beam;
        let millimetres = |metres: Option<f64>| metres.map(|metres| format!("{}mm", (1e3 * metres) as f32));
        let coefficients = self.calibration.hardening.iter().flat_map(|found| &found.coefficients);
        let hardening = coefficients.map(f64::to_string).collect::<Vec<_>>().join(",");
        let automatic = json!({
            "center": setup.reported_center().map(|column| column.to_string()),
            "tilt": setup.geometry.has_angles().then(|| degrees(setup.axis.tilt).to_string()),
            "size": setup.whole_slice_shape[1].to_string(),
            "method": setup.method.method.name(),
            "filter": setup.method.filtering.map(|filtering| filtering.filter.name()),
            "hardening": (!hardening.is_empty()).then_some(hardening),
            "beam": beam.shape().name(),
            "source-axis": millimetres(beam.source_axis),
            "source-detector": millimetres(beam.source_detector),
            "pixel-size": millimetres(beam.pixel_size.or(setup.scan.stated_pixel_size())),
            "voxel-size": millimetres(setup.voxel_size().map(|[_, _, width]| width)),
            "center-row": beam.center_row.map(|row| row.to_string()),
        });
        json!({
            "shape": setup.volume_shape(),
            "times": self.times,
            "origin": self.origin(),
            "first_row": setup.binning.raw_rows(&setup.slices).start,
            "bin": setup.binning.side,
            "voxel_size": setup.voxel_size(),
            "units": setup.options.units.name(),
            "automatic": automatic,
            "is_tilt_sought": self.is_tilt_sought(),
            "steps": setup.describe_steps(None),
            "warnings": self.warnings(),
        })
    }
}

/// Makes parts of volumes on one device, and keeps what the next part may need again.
pub struct Previewer {
    workers: Workers,
    /// The scan that all the rest was made from.
    scan: Option<Arc<Scan>>,
    /// The window of a time series that the frames and the rows below are of.
    window: Option<Range<usize>>,
    searches: Searches,
    growth: Growth,
    reader: Option<Arc<FrameReader>>,
    rows: Option<CorrectedRows>,
    volume: Option<KeptVolume>,
}

impl Previewer {
    /// It allocates nothing until its first slice.
    pub fn new(device: &Device) -> Self {
        Self {
            workers: Workers::new(device),
            scan: None,
            window: None,
            searches: Searches::default(),
            growth: Growth::default(),
            reader: None,
            rows: None,
            volume: None,
        }
    }

    fn device(&self) -> Device {
        self.workers.devices()[0].clone()
    }

    /// Frees all that it has kept, apart from the results of searches.
    pub fn free_memory(&mut self) {
        self.workers.free_plans();
        self.reader = None;
        self.rows = None;
        self.volume = None;
    }

    /// Resolves options for a scan, and makes the searches whose inputs have changed. No finding of a check stops it.
    /// Options that concern only files, such as the bits, are left out. Of a time series, it takes the volume at a `time`.
    pub fn prepare(
        &mut self,
        scan: &Arc<Scan>,
        options: &ReconOptions,
        time: usize,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Prepared> {
        if !self.scan.as_ref().is_some_and(|own| Arc::ptr_eq(own, scan)) {
            self.searches = Searches::default();
            self.scan = Some(scan.clone());
            self.free_memory();
        }
        let options =
            ReconOptions { bits: None, range: None, compress: false, report: None, ..options.clone() };
        let asked = Setup::new(scan, &options)?;
        let device = self.device();
        let calibration = match scan.follower {
            Some(_) => self.growth.calibration(&asked, &device)?,
            None => self.searches.calibrate(&asked, &device, &mut || tell(&mut progress, [0, 0], None))?,
        };
        let times = asked.series.as_ref().map(|_| asked.times());
        let time = time.min(asked.times() - 1);
        let window = asked.series.as_ref().map(|series| series.windows[time].clone());
        if std::mem::replace(&mut self.window, window.clone()) != window {
            self.reader = None;
            self.rows = None;
        }
        let asked = if times.is_some() { calibration.apply(&asked)?.at_time(time)? } else { asked };
        let fingerprint = fingerprint(&(ReconOptions { policy: Default::default(), ..options }, time));
        self.volume.take_if(|kept| kept.options != fingerprint);
        Ok(Prepared { setup: calibration.apply(&asked)?, asked, calibration, times, fingerprint })
    }

    /// What the checks of a scan find under some options, including what would stop a reconstruction.
    pub fn findings(scan: &Scan, options: &ReconOptions) -> Result<Vec<Finding>> {
        Ok(Setup::new(scan, options)?.examined().examination.findings.clone())
    }

    /// One plane of a volume, with the warnings that came up in making it.
    pub fn plane(
        &mut self,
        prepared: &Prepared,
        request: PlaneRequest,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(Image, Vec<String>)> {
        let shape @ [depth, height, width] = prepared.setup.volume_shape();
        let request = request.within(shape);
        if let Some(image) = self.volume.as_ref().and_then(|kept| request.answer_from(&kept.sections)) {
            return Ok((image, Vec::new()));
        }
        if request.axis > 0 && prepared.has_growing_planes() {
            return Ok((
                self.growing_plane(prepared, request.axis, request.index(), &mut progress)?,
                Vec::new(),
            ));
        }
        let reason_to_join = prepared.setup.reason_to_join_slices();
        if request.axis > 0 || reason_to_join.is_some() && depth * height * width <= MOST_JOINED_VOXELS {
            let sections = self.pass_through_volume(prepared, request.y_and_x(), false, &mut progress)?;
            if let Some(image) = sections.plane(request.axis, request.index()) {
                return Ok((image, Vec::new()));
            }
        }
        let neighbours = if reason_to_join.is_some() { JOINED_NEIGHBOURS } else { 0 };
        let places = widened(&(request.index()..request.index() + 1), neighbours, &(0..depth));
        let (mut values, report) =
            self.slices(prepared, prepared.of_slices(places.clone())?, &mut progress)?;
        values.drain(..(request.index() - places.start) * height * width);
        values.truncate(height * width);
        let doubt = reason_to_join.filter(|_| places.len() < depth).map(|reason| {
            format!("{reason}, and this slice was made with only {} others. In the whole volume it will differ a little", places.len() - 1)
        });
        let of_run = report.warnings.into_iter().filter(|_| prepared.setup.scan.follower.is_none());
        Ok((Image::new([height, width], values), of_run.chain(doubt).collect()))
    }

    /// The binned copy of a volume. If that needs a pass, the pass keeps the vertical planes through `place`, which is a y and an x.
    pub fn binned(
        &mut self,
        prepared: &Prepared,
        place: [usize; 2],
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<&BinnedCopy> {
        if self.volume.as_ref().is_none_or(|kept| kept.sections.binned().is_none()) {
            let place = [0, 1].map(|axis| place[axis].min(prepared.setup.slice_shape()[axis] - 1));
            self.pass_through_volume(prepared, place, true, &mut progress)?;
        }
        Ok(self
            .volume
            .as_ref()
            .and_then(|kept| kept.sections.binned())
            .expect("whole slices give a binned copy"))
    }

    /// All slices of a `setup`, which is that of the `prepared` volume or of a part of it.
    pub(super) fn slices(
        &mut self,
        prepared: &Prepared,
        setup: Setup,
        progress: Watcher,
    ) -> Result<(Vec<f32>, Report)> {
        let [depth, height, width] = setup.volume_shape();
        let result = Footprint::on_host(&[2, depth, height, width, 4]);
        let job = self.job(prepared, setup, result, progress)?;
        self.rows.take_if(|rows| !rows.serve(&job));
        if self.rows.is_none() && CorrectedRows::suit(&job) {
            let needed = self.footprint_with(&job) + result + CorrectedRows::footprint_of(&job);
            if self.device().first_that_fits([()], |()| needed, "").is_ok() {
                self.rows = Some(CorrectedRows::of(&job, progress)?);
            }
        }
        let made = match self.rows.as_mut().filter(|_| CorrectedRows::suit(&job)) {
            Some(rows) => rows.reconstruct(&job, &mut self.workers, progress)?,
            None => to_vec(&job, &mut self.workers, progress)?,
        };
        job.setup.scan.check_unchanged().map(|()| made)
    }

    /// The memory that a job takes, together with all that is kept.
    fn footprint_with(&self, job: &Job) -> Footprint {
        job.slabs.footprint(&job.setup, job.first_device()) + self.kept_footprint()
    }

    fn kept_footprint(&self) -> Footprint {
        let of_reader = self.reader.as_ref().map(|reader| reader.footprint());
        let of_rows = self.rows.as_ref().map(|rows| rows.footprint);
        let of_volume = self.volume.as_ref().map(|kept| kept.sections.selection.footprint());
        [of_reader, of_rows, of_volume].into_iter().flatten().sum()
    }

    /// A job that leaves room for its `result`.
    fn job(
        &mut self,
        prepared: &Prepared,
        setup: Setup,
        result: Footprint,
        progress: Watcher,
    ) -> Result<Job> {
        let devices = [self.device()];
        let fit = |besides: Footprint| Slabs::choose_beside(&setup, &devices, None, result + besides);
        let slabs = match fit(self.kept_footprint()) {
            Err(error) if error.kind() == ErrorKind::Memory => {
                self.free_memory();
                fit(Footprint::default())?
            }
            slabs => slabs?,
        };
        let needed_rows = setup.raw_rows_for(&setup.slices);
        self.reader.take_if(|reader| !reader.holds(&needed_rows));
        let reader = match &self.reader {
            Some(reader) => reader.clone(),
            None => {
                let mut reader = FrameReader::new(setup.scan.clone());
                // Each window of a helix caches its own views, and a growing scan has others at the next request.
                if setup.windowed_helix().is_none() && setup.scan.follower.is_none() {
                    let rows = widened(&needed_rows, SPARE_RAW_ROWS, &(0..setup.scan.shape()[1]));
                    let besides = slabs.footprint(&setup, &devices[0]) + result + self.kept_footprint();
                    let scratch = setup.options.scratch.as_deref();
                    reader.cache(rows.collect(), &devices[0], besides, scratch, &mut || {
                        tell(progress, [0, 0], None)
                    })?;
                }
                self.reader.insert(Arc::new(reader)).clone()
            }
        };
        Job::of_calibrated(setup, &prepared.calibration, &devices, slabs, reader)
    }
}
