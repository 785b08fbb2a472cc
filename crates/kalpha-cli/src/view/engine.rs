//! The work on the data: it keeps one scan or one volume open, and makes what the page looks at.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use kalpha::internal::locked;
use kalpha::internal::parameters::Arguments;
use kalpha::internal::{BinnedCopy, PlaneRequest, Prepared, Previewer, RawFrames, VolumeFile};
use kalpha::{Arrival, Device, DeviceId, Finding, FollowOptions, Follower, Output, Progress, Report, Scan};
use serde_json::{Value, json};

use super::folders::Folders;
use super::live::Live;
use super::requests::{Reply, Subject, Target, Values};
use crate::common::Common;
use crate::failure::{Failure, Result};

pub type Watcher<'a> = &'a dyn Fn(Progress) -> ControlFlow<()>;

/// What a scan was opened from: its inputs, and the flags that describe it.
type Origin = (Vec<PathBuf>, Vec<OsString>);

pub struct Engine {
    common: Common,
    folders: Arc<Mutex<Folders>>,
    /// The files that the command line names. What those link to may be read, wherever it is.
    given_files: Vec<PathBuf>,
    /// Only a scan needs the device, which may take long to open.
    previewer: Option<(Device, Previewer)>,
    scan: Option<(Origin, Arc<Scan>)>,
    raw_frames: Option<(Origin, RawFrames)>,
    volume: Option<(PathBuf, VolumeFile)>,
    /// The inputs of the scan that `--follow` names, and how long to wait for its writer.
    followed: Option<(Vec<PathBuf>, FollowOptions)>,
    live: Option<(Origin, Live)>,
}

impl Engine {
    pub fn new(common: Common, folders: Arc<Mutex<Folders>>, given_files: Vec<PathBuf>) -> Self {
        Self {
            common,
            folders,
            given_files,
            previewer: None,
            scan: None,
            raw_frames: None,
            volume: None,
            followed: None,
            live: None,
        }
    }

    /// Starts to follow a scan that is still being written.
    pub fn follow(&mut self, subject: &Subject, patience: FollowOptions) -> Result<()> {
        self.followed = Some((subject.inputs.clone(), patience));
        self.live(subject).map(drop)
    }

    /// How far a subject has come. It is null unless that is followed.
    pub fn arrival(&mut self, subject: &Subject) -> Result<Value> {
        let arrival = self.live(subject)?.map(Live::advance);
        if arrival.is_some() {
            self.scan = None;
            self.raw_frames = None;
        }
        Ok(json!({ "arrival": arrival }))
    }

    /// The reading of a subject, if that is followed. It starts anew when the options that describe the scan change.
    fn live(&mut self, subject: &Subject) -> Result<Option<&Live>> {
        let Some(&(_, patience)) =
            self.followed.as_ref().filter(|(inputs, _)| *inputs == subject.inputs && !subject.is_volume)
        else {
            return Ok(None);
        };
        let (origin, arguments) = self.admit(subject)?;
        let live = match self.live.take().filter(|(own, _)| *own == origin) {
            Some((_, live)) => live,
            None => Live::start(Follower::new(
                &subject.inputs,
                &self.common.scan_options(&arguments)?,
                patience,
            )?)?,
        };
        Ok(Some(&self.live.insert((origin, live)).1))
    }

    /// What has arrived of a subject, unless that is whole.
    fn growing(&mut self, subject: &Subject) -> Result<Option<Arrival>> {
        self.live(subject)?.map_or(Ok(None), Live::growing)
    }

    pub fn look(&mut self, subject: &Subject, target: Target, progress: Watcher) -> Result<Reply> {
        match target {
            Target::Contents => self.contents(subject).map(Reply::from),
            Target::Findings => self.findings(subject).map(Reply::from),
            Target::Plane { axis, place, most_side } => {
                let request = PlaneRequest { axis, place, accepts_binned: most_side.is_some() };
                let (image, header) = if subject.is_volume {
                    let volume = self.volume(subject)?;
                    (volume.plane(request, progress)?, json!({ "layout": volume.layout(), "warnings": [] }))
                } else {
                    let prepared = self.prepare(subject, progress)?;
                    let (image, warnings) = self.previewer()?.1.plane(&prepared, request, progress)?;
                    (image, json!({ "layout": prepared.layout(), "warnings": warnings }))
                };
                Ok(Reply::of_image(image.within(most_side.unwrap_or(usize::MAX)), header))
            }
            Target::BinnedVolume { place } if subject.is_volume => {
                Ok(in_bytes(self.volume(subject)?.binned(place, progress)?))
            }
            Target::BinnedVolume { place } => {
                let prepared = self.prepare(subject, progress)?;
                Ok(in_bytes(self.previewer()?.1.binned(&prepared, place, progress)?))
            }
            Target::Frame { set, number, is_corrected: false } => {
                Ok(Reply::of_image(self.raw_frames(subject)?.frame(&set, number)?, json!({})))
            }
            Target::Sinogram { row, is_corrected: false } => {
                Ok(Reply::of_image(self.raw_frames(subject)?.sinogram(row)?, json!({})))
            }
            Target::Frame { number, .. } => {
                let prepared = self.prepare(subject, progress)?;
                Ok(Reply::of_image(
                    prepared.corrected_view(number, self.freed_device()?, progress)?,
                    json!({}),
                ))
            }
            Target::Sinogram { row, .. } => {
                let prepared = self.prepare(subject, progress)?;
                Ok(Reply::of_image(
                    prepared.corrected_sinogram(row, self.freed_device()?, progress)?,
                    json!({}),
                ))
            }
        }
    }

    /// Makes the whole volume, as `kalpha recon` would.
    pub fn reconstruct(
        &mut self,
        subject: &Subject,
        output: &Path,
        force: bool,
        progress: Watcher,
    ) -> Result<Report> {
        if self.growing(subject)?.is_some() {
            return Err(Failure::new(
                "the scan is not whole. Wait for its end, or use kalpha recon --follow",
            ));
        }
        let (scan, arguments) = self.scan(subject)?;
        let mut options = arguments.recon_options(&scan)?;
        if let Some(page) = arguments.report() {
            options = options.report(Output::new(page).force(force));
        }
        Ok(kalpha::reconstruct_to(
            &scan,
            &options,
            self.freed_device()?,
            &Output::new(output).force(force),
            progress,
        )?)
    }

    fn contents(&mut self, subject: &Subject) -> Result<Value> {
        let says_scan = subject.settings.contains_key("angles")
            || subject.settings.contains_key("vectors")
            || self.live(subject)?.is_some();
        if subject.is_volume {
            self.volume(subject)?;
        } else if says_scan || !self.volume(subject).is_ok_and(|volume| volume.is_reconstructed()) {
            self.volume = None;
            // Frames that do not open may do so with other settings, so the page must still show those.
            let frames = self.raw_frames(subject).map(|frames| frames.layout()).ok();
            return Ok(json!({ "is_volume": false, "frames": frames }));
        }
        Ok(json!({ "is_volume": true }))
    }

    fn findings(&mut self, subject: &Subject) -> Result<Value> {
        let (scan, arguments) = self.scan(subject)?;
        let policy = arguments.policy();
        let shown = |finding: &Finding| {
            let stops = (finding.stops || policy.is_strict) && !policy.ignored.contains(&finding.check);
            json!({ "check": finding.check.name(), "message": finding.message, "stops": stops, "remedy": finding.remedy })
        };
        let findings = Previewer::findings(&scan, &arguments.recon_options(&scan)?)?;
        Ok(json!({ "findings": Value::from_iter(findings.iter().map(shown)) }))
    }

    fn previewer(&mut self) -> Result<&mut (Device, Previewer)> {
        let opened = match self.previewer.take() {
            Some(opened) => opened,
            None => {
                let device = self.common.open_device()?;
                (device.clone(), Previewer::new(&device))
            }
        };
        Ok(self.previewer.insert(opened))
    }

    /// The device, with its whole budget free for other work than the previewer's.
    fn freed_device(&mut self) -> Result<&Device> {
        self.volume = None;
        let (device, previewer) = self.previewer()?;
        previewer.free_memory();
        Ok(device)
    }

    fn prepare(&mut self, subject: &Subject, progress: Watcher) -> Result<Prepared> {
        self.volume = None;
        let (scan, arguments) = self.scan(subject)?;
        let options = arguments.recon_options(&scan)?;
        Ok(self.previewer()?.1.prepare(&scan, &options, subject.time, progress)?)
    }

    /// Refuses a subject that names any file outside the folders. Gives its options, and what they say of the scan.
    fn admit(&self, subject: &Subject) -> Result<(Origin, Arguments)> {
        let folders = locked(&self.folders);
        subject.files()?.iter().try_for_each(|file| folders.check(file))?;
        let settings = subject.parsed_settings()?;
        Ok(((subject.inputs.clone(), settings.flags_of_scan()), settings.arguments()?))
    }

    /// Refuses an input that has opened, if links lead from it to `files` outside the folders.
    fn admit_linked(&self, subject: &Subject, files: &[PathBuf]) -> Result<()> {
        let mut folders = locked(&self.folders);
        if subject.files()?.iter().all(|file| self.given_files.contains(file)) {
            folders.add_linked(files);
        }
        folders.check_read(files)
    }

    fn scan(&mut self, subject: &Subject) -> Result<(Arc<Scan>, Arguments)> {
        let (origin, arguments) = self.admit(subject)?;
        let scan = match self.scan.take().filter(|(own, scan)| *own == origin && scan.is_unchanged()) {
            Some((_, scan)) => scan,
            None => {
                self.raw_frames = None;
                let scan = match self.growing(subject)? {
                    Some(arrival) => arrival.scan_so_far()?,
                    None => self.common.open_scan(&subject.inputs, &arguments)?,
                };
                self.admit_linked(subject, &scan.paths_of_files())?;
                Arc::new(scan)
            }
        };
        self.scan = Some((origin, scan.clone()));
        Ok((scan, arguments))
    }

    fn raw_frames(&mut self, subject: &Subject) -> Result<&RawFrames> {
        let (origin, arguments) = self.admit(subject)?;
        let frames =
            match self.raw_frames.take().filter(|(own, frames)| *own == origin && frames.is_unchanged()) {
                Some((_, frames)) => frames,
                None => {
                    let frames = match self.growing(subject)? {
                        Some(arrival) => RawFrames::so_far(&arrival)?,
                        None => RawFrames::open(&subject.inputs, &self.common.scan_options(&arguments)?)?,
                    };
                    self.admit_linked(subject, &frames.files())?;
                    frames
                }
            };
        Ok(&self.raw_frames.insert((origin, frames)).1)
    }

    fn volume(&mut self, subject: &Subject) -> Result<&mut VolumeFile> {
        let [path] = &subject.inputs[..] else {
            return Err(Failure::usage("a volume is one file, one folder, or one glob in quotes"));
        };
        locked(&self.folders).check(path)?;
        let volume = match self.volume.take().filter(|(own, volume)| own == path && volume.is_unchanged()) {
            Some((_, volume)) => volume,
            None => {
                let volume = VolumeFile::open(path, &self.common.open(DeviceId::Cpu)?)?;
                self.admit_linked(subject, &volume.files())?;
                volume
            }
        };
        if let Some((_, previewer)) = self.previewer.as_mut().filter(|_| subject.is_volume) {
            previewer.free_memory();
        }
        let (_, volume) = self.volume.insert((path.clone(), volume));
        volume.set_time(subject.time);
        Ok(volume)
    }
}

/// A binned copy in 256 levels, which span all but its rarest values.
fn in_bytes(copy: &BinnedCopy) -> Reply {
    const SAMPLES: usize = 100_000;
    let mut sample: Vec<_> = copy.values.iter().step_by((copy.values.len() / SAMPLES) | 1).copied().collect();
    sample.sort_unstable_by(f32::total_cmp);
    let [low, high] =
        [0.001, 0.9999].map(|share| sample[(share * (sample.len() - 1) as f64).round() as usize]);
    let level = |value: &f32| (255.0 * (value - low) / (high - low) + 0.5) as u8;
    let header = json!({ "shape": copy.shape, "bin": copy.bin, "range": [low, high] });
    Reply { header, values: Values::Bytes(copy.values.iter().map(level).collect()) }
}
