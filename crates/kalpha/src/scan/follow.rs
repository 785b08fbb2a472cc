//! Following a scan while it is written, and deciding when it is whole.
//!
//! The whole scan is opened as any other is, so its volume is that of an offline run. Only the reading is done ahead.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kalpha_io::Stamp;
use kalpha_io::scan::{Growth, Notes, Numbering, OpenWriter, Parts, stamp_of};

use super::options::Angles;
use super::{Data, Scan, ScanOptions, angles, find_parts};
use crate::device::available_host_memory;
use crate::error::{Error, ErrorKind, Result, error};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The files are looked into for this long after each change, and then only this often.
const ATTENTION: Duration = Duration::from_millis(500);
/// The share of the free memory that the frames may take, unless there is a budget.
const SHARE_OF_MEMORY: f64 = 0.4;

/// How long to wait for the writer of a scan.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct FollowOptions {
    settle: Option<Duration>,
    timeout: Duration,
}

impl Default for FollowOptions {
    fn default() -> Self {
        Self { settle: None, timeout: Self::USUAL_TIMEOUT }
    }
}

impl FollowOptions {
    /// The time without a change after which a scan counts as whole, where nothing else tells.
    pub const USUAL_SETTLE: Duration = Duration::from_secs(10);
    /// The time without a change after which a scan that is not whole counts as stalled.
    pub const USUAL_TIMEOUT: Duration = Duration::from_secs(300);

    /// The time for which the files must not have changed, for a scan to count as whole. The default is none where the
    /// number of views is known or a SWMR writer closes its file, and else [`FollowOptions::USUAL_SETTLE`].
    pub fn settle(self, time: Duration) -> Self {
        Self { settle: Some(time), ..self }
    }

    /// The time without a change after which a scan that is not whole counts as stalled. The default is [`FollowOptions::USUAL_TIMEOUT`].
    pub fn timeout(self, time: Duration) -> Self {
        Self { timeout: time, ..self }
    }
}

/// What has arrived of a scan that is being written.
#[derive(Clone)]
#[non_exhaustive]
pub struct Arrival {
    /// The views that have arrived, from the first on.
    pub views: usize,
    /// The number of views that the scan is to have, if that is known.
    pub planned: Option<usize>,
    /// What the last look at the files has opened, or why it could not.
    opened: Result<Box<(Parts, Notes)>>,
    paths: Vec<PathBuf>,
    options: ScanOptions,
    /// A number that only the arrivals of one follower share.
    follower: u64,
}

impl Arrival {
    fn parts(&self) -> Result<&Parts> {
        self.opened.as_ref().map(|opened| &opened.0).map_err(Error::clone)
    }

    /// The scan's parts, with only those views that have arrived.
    pub(crate) fn parts_so_far(&self) -> Result<Parts> {
        let parts = self.parts()?;
        if self.views == 0 {
            return Err(self.too_few_views());
        }
        Ok(Parts { views: parts.views.clone().choose(0..self.views), ..parts.clone() })
    }

    fn too_few_views(&self) -> Error {
        error!(Input, "{}: too few views have arrived yet", self.paths[0].display())
    }

    /// The angles of all views whose angles are known, in radians.
    fn known_angles(&self) -> Result<Vec<f64>> {
        let parts = self.parts()?;
        let all = match &self.options.angles {
            Some(Angles::List(angles)) => angles.clone(),
            Some(_) => {
                return Err(error!(
                    Argument,
                    "the views so far have no angles until their number is known. Give --angles with a step, as in 0:180:0.1"
                ));
            }
            None => angles::stored(parts, self.options.angle_unit)?,
        };
        // A file that records the angles along with the frames has one for each flat and dark too.
        let is_by_frame = self.options.angles.is_none() && !parts.has_planned_angles;
        let places = &parts.numberings[if is_by_frame { 3 } else { 0 }].places;
        let of_views: Vec<_> = places.iter().map_while(|&place| all.get(place).copied()).collect();
        let later = all.iter().skip(places[places.len() - 1] + 1).filter(|_| of_views.len() == places.len());
        Ok(of_views.iter().chain(later).copied().collect())
    }

    /// A scan of the views that have arrived, with their angles. What belongs to each view, such as a monitor or shifts, is left out.
    pub fn scan_so_far(&self) -> Result<Scan> {
        let angles = self.known_angles()?;
        let count = self.views.min(angles.len());
        self.scan_of(0..count, &angles[..count])
    }

    /// A scan of the planned shape, in which the first view stands in for those to come.
    #[doc(hidden)]
    pub fn scan_as_planned(&self) -> Result<Scan> {
        let angles = self.known_angles()?;
        self.scan_of((0..angles.len()).map(|view| if view < self.views { view } else { 0 }), &angles)
    }

    fn scan_of(&self, views: impl Iterator<Item = usize>, angles: &[f64]) -> Result<Scan> {
        let (mut parts, mut notes) = *self.opened.clone()?;
        let count = angles.len();
        if self.views.min(count) < 2 {
            return Err(self.too_few_views());
        }
        parts.views = parts.views.choose(views);
        parts.numberings = vec![Numbering { places: (0..count).collect(), count }; 2];
        parts.monitor = None;
        parts.own_monitor = None;
        parts.exposures = None;
        parts.translations.clear();
        // The writer's open file and its unwritten frames are no news here.
        notes.warnings.clear();
        let mut options =
            ScanOptions { angle_unit: None, shifts: None, finds_shifts: false, ..self.options.clone() }
                .angles(angles);
        options.views = options.views.filter(|&(start, ..)| start >= 0).map(|(start, stop, step)| {
            (start, stop.filter(|&stop| (0..count as isize).contains(&stop)), step)
        });
        options.skipped_views.retain(|run| run.start < count);
        options.skipped_views.iter_mut().for_each(|run| run.end = run.end.min(count));
        let scan = Scan::new(&self.paths, parts, &options, &mut notes)?;
        Ok(Scan { follower: Some(self.follower), ..scan })
    }

    /// How far the scan has come, for a message.
    fn describe(&self) -> String {
        match self.planned {
            Some(planned) => format!("{} of {planned} views", self.views),
            None => format!("{} views", self.views),
        }
    }
}

/// Reads the frames of a scan as they arrive: in a folder, in an HDF5 file that is written in SWMR mode, or in numbered HDF5 files.
/// It locks nothing, and writes nothing.
///
/// The frames stay in memory, unless the [options](ScanOptions::memory) have a budget or they would take too much of what is free.
pub struct Follower {
    arrival: Arrival,
    patience: FollowOptions,
    growth: Growth,
    stamp: Option<Stamp>,
    /// When the files were last seen to change, and when they were last looked into.
    changed: Instant,
    looked: Instant,
    /// Whether a writer has been seen to have the file open in SWMR mode.
    had_swmr_writer: bool,
    /// Whether all planned views were there before any flat, so that an unknown number of flats follows.
    awaits_flats: bool,
}

impl Follower {
    /// Takes the names that [`Scan::open_files`] takes. They need not exist yet.
    pub fn new(paths: &[PathBuf], options: &ScanOptions, patience: FollowOptions) -> Result<Self> {
        static FOLLOWERS: AtomicU64 = AtomicU64::new(0);
        let [path] = paths else {
            return Err(error!(
                Argument,
                "--follow takes one file, folder or glob. Put a glob in quotes, so that it also finds the files to come"
            ));
        };
        if options.places.sinograms || options.has_arrays() {
            return Err(error!(
                Argument,
                "--follow is for a scan that is wholly in files, and is written view by view. Leave out --sinograms and any arrays"
            ));
        }
        options.overrides()?;
        let free = available_host_memory().filter(|_| options.places.memory.is_none()).unwrap_or(0);
        Ok(Self {
            arrival: Arrival {
                views: 0,
                planned: None,
                opened: Err(error!(Input, "{}: nothing has arrived yet", path.display())),
                paths: paths.to_vec(),
                options: options.clone(),
                follower: FOLLOWERS.fetch_add(1, Ordering::Relaxed),
            },
            patience,
            growth: Growth::new((SHARE_OF_MEMORY * free as f64) as u64),
            stamp: None,
            changed: Instant::now(),
            looked: Instant::now(),
            had_swmr_writer: false,
            awaits_flats: false,
        })
    }

    /// Reads frames until the scan is whole, and gives it. It is an error if the scan stalls or is aborted.
    /// `listen` is called about a hundred times a second, and can stop the waiting. It can be called again if the scan then changes.
    pub fn wait(&mut self, mut listen: impl FnMut(&Arrival) -> ControlFlow<()>) -> Result<Scan> {
        loop {
            let stamp = stamp_of(&self.arrival.paths[0]);
            if std::mem::replace(&mut self.stamp, stamp) != stamp {
                self.changed = Instant::now();
            }
            if self.changed.elapsed() < ATTENTION || self.looked.elapsed() > ATTENTION {
                self.look()?;
                if let Some(scan) = self.whole_scan()? {
                    return Ok(scan);
                }
            }
            listen(&self.arrival).continue_value().ok_or_else(|| error!(Interrupted, "interrupted"))?;
            // A folder of many files takes long to list, so a scan that has paused is polled less often.
            std::thread::sleep((self.changed.elapsed() / 20).clamp(POLL_INTERVAL, 5 * POLL_INTERVAL));
        }
    }

    /// Whether the `scan` that [`Follower::wait`] gave has got other files or frames since, such as flats after its last view.
    pub fn has_outgrown(&self, scan: &Scan) -> bool {
        let has_other_files =
            || self.open().ok().is_none_or(|now| now.paths_of_files() != scan.paths_of_files());
        !scan.is_unchanged() || stamp_of(&self.arrival.paths[0]) != self.stamp && has_other_files()
    }

    /// Whether its SWMR writer has closed the file without any angles, which some writers add a moment later.
    pub fn may_get_angles(&self) -> bool {
        self.had_swmr_writer && self.arrival.parts().is_ok_and(|parts| parts.angles.is_err())
    }

    /// Opens what there is, and reads the new views.
    fn look(&mut self) -> Result<()> {
        let arrival = &mut self.arrival;
        let mut notes = Notes::default();
        let looked = self.growth.look(&arrival.paths, &arrival.options.overrides()?, &mut notes);
        self.looked = Instant::now();
        match looked.map_err(Error::from) {
            Ok((parts, views)) => {
                if std::mem::replace(&mut arrival.views, views) != views {
                    self.changed = Instant::now();
                }
                self.had_swmr_writer |= parts.writer == Some(OpenWriter::Swmr);
                let is_planned = arrival.options.angles.is_some() || parts.has_planned_angles;
                let lacks_flats = parts.has_frame_files
                    && parts.flats.is_none()
                    && arrival.options.data == Data::Counts
                    && arrival.options.air.is_none();
                arrival.opened = Ok(Box::new((parts, notes)));
                let known = arrival.known_angles().ok().map(|angles| angles.len());
                arrival.planned =
                    known.filter(|&known| is_planned || known > views + 1 || arrival.planned == Some(known));
                self.awaits_flats |= lacks_flats && arrival.planned == Some(views);
            }
            Err(error) if error.kind() == ErrorKind::Argument => return Err(error),
            // A writer may leave its files unreadable for a moment, so what was opened before stays.
            Err(error) if arrival.views == 0 => arrival.opened = Err(error),
            Err(_) => {}
        }
        Ok(())
    }

    /// The scan, if it is whole. It is an error if it will never be.
    fn whole_scan(&self) -> Result<Option<Scan>> {
        let Self { arrival, patience, .. } = self;
        let name = arrival.paths[0].display();
        let quiet = self.changed.elapsed();
        let is_overdue = quiet > patience.timeout.max(patience.settle.unwrap_or_default());
        let seconds = patience.timeout.as_secs_f64();
        let parts = match arrival.parts() {
            Ok(parts) => parts,
            Err(cause) if is_overdue => {
                return Err(error!(
                    Input,
                    "no view has arrived in {seconds} s. Raise --timeout, or mend this: {cause}"
                ));
            }
            Err(_) => return Ok(None),
        };
        let is_counted = match arrival.options.angles {
            Some(Angles::Range { .. }) => false,
            Some(_) => true,
            None => parts.has_planned_angles,
        };
        if parts.has_frame_files && !is_counted && patience.settle.is_none() {
            return Err(error!(
                Argument,
                "nothing tells which file of {name} will be the last. Give --angles with a step, as in 0:180:0.1, or give --settle SECONDS"
            ));
        }
        let has_closed = self.had_swmr_writer && parts.writer.is_none();
        let usual_settle = FollowOptions::USUAL_SETTLE.min(patience.timeout);
        let settle = patience.settle.unwrap_or(if (is_counted || has_closed) && !self.awaits_flats {
            Duration::ZERO
        } else {
            usual_settle
        });
        let has_all_frames =
            arrival.views == parts.views.shape()[0] && !parts.is_unfinished && parts.writer.is_none();
        let has_planned_views = arrival.planned.is_none_or(|planned| arrival.views >= planned)
            || parts.numberings.iter().any(|own| Some(own.count) == arrival.planned);
        // Some writers add the angles only after they have closed the file.
        let has_too_many = has_all_frames
            && is_counted
            && arrival.planned.is_some_and(|planned| arrival.views > planned)
            && quiet > ATTENTION;
        let has_ended =
            is_overdue || has_too_many || has_closed && quiet > patience.settle.unwrap_or(usual_settle);
        if !has_ended && !(quiet >= settle && (has_closed || has_all_frames && has_planned_views)) {
            return Ok(None);
        }
        let is_still_open = parts.writer.is_some() && !is_counted;
        match self.open() {
            Ok(scan) if !is_still_open && (has_ended || scan.stated.all_views <= arrival.views) => {
                Ok(Some(scan))
            }
            Err(error) if error.kind() == ErrorKind::Argument => Err(error),
            _ if !has_ended => Ok(None),
            Err(cause)
                if has_all_frames && arrival.planned.is_some_and(|planned| arrival.views >= planned) =>
            {
                Err(cause)
            }
            opened => {
                let event = if is_overdue {
                    format!("has not changed for {seconds} s")
                } else {
                    "was closed by its writer".into()
                };
                let remedy = opened.err().map_or(
                    "its writer has not closed it. To use what it has, leave out --follow".into(),
                    |cause| cause.to_string(),
                );
                Err(error!(
                    Input,
                    "{name} {event}, after {}, so the scan has stalled or was aborted. Its files are untouched: {remedy}",
                    arrival.describe()
                ))
            }
        }
    }

    /// Opens the scan as an offline run would, with the frames that have been read.
    fn open(&self) -> Result<Scan> {
        let Arrival { paths, options, .. } = &self.arrival;
        let mut notes = Notes::default();
        let mut parts = find_parts(paths, options, &mut notes)?;
        parts.views = self.growth.lend_to(parts.views)?;
        notes.warnings.extend(angles::departure_from_plan(&parts, options));
        Scan::new(paths, parts, options, &mut notes)
    }
}
