//! Reconstructing into files: all at once, after a stop, or one shard's part. `resume::drive` orders the steps.

use std::ops::Range;
use std::path::Path;
use std::time::{Instant, SystemTime};

use kalpha_io::{Destination, Workplace};

use super::finished::report_if_finished;
use super::range::{find_quantisation, widened_range};
use super::stored::{FileSink, StoredVolume, contents, places_of_shards};
use super::{HtmlReport, Quantisation};
use crate::error::{Result, error};
use crate::files::check_compression;
use crate::recon::parameters::settings_as_asked;
use crate::recon::run::{Job, JobHints, StageTimes, TaskGroup, Workers};
use crate::recon::schedule::Plan;
use crate::recon::setup::Setup;
use crate::recon::{ReconOptions, Report};
use crate::resume::{self, Identity, Inventory, Ledger, Record, Resumable, Tally};
use crate::stream::{Watcher, tell};
use crate::{Device, DeviceId, Output, Scan, Share};

pub(in crate::recon) fn to_files(
    asked: Setup,
    workers: &mut Workers,
    output: &Output,
    progress: Watcher,
) -> Result<Report> {
    let started = Instant::now();
    asked.scan.check_unchanged()?;
    let identity = identity(&asked, output.part())?;
    if let Some(report) = report_if_finished(&asked, output, &identity)? {
        return Ok(Report { elapsed: started.elapsed(), ..report });
    }
    let mut work = VolumeWork::new(asked.clone(), workers, output)?;
    let check = |plan: &Plan| plan.change_of_algorithm(&asked);
    let ledger = Ledger::open(&work.destination.workplace(), output, identity, &check)?;
    // Another run may have finished the output meanwhile.
    work.destination.check()?;
    if output.part().shard().is_none() {
        work.html = HtmlReport::open(&work.asked)?;
    }
    let report = resume::drive(&mut work, ledger, progress)?;
    Ok(Report { elapsed: started.elapsed(), ..report })
}

/// Which of `count` shards still have work to do on an output, by what they have stored. It needs no GPU,
/// changes nothing, and refuses the settings that those shards would. Their budgets depend on their devices, and are not checked.
pub fn missing_shards(
    scan: &Scan,
    options: &ReconOptions,
    output: &Output,
    count: usize,
) -> Result<Vec<usize>> {
    let share = Share::Shard { index: 0, count };
    share.check()?;
    let asked = Setup::new(scan, options)?;
    let identity = identity(&asked, share)?;
    if report_if_finished(&asked, output, &identity)?.is_some() {
        return Ok(Vec::new());
    }
    // Each shard would skip such an output, since none can tell whether it is an older one or that of its own job.
    if output.replaces() && report_if_finished(&asked, &output.clone().share(share), &identity)?.is_some() {
        let name = output.path().display();
        return Err(error!(
            Output,
            "{name}: is finished already, from the same input and settings. Remove it to make it again"
        ));
    }
    let mut workers = Workers::new(&Device::open(DeviceId::Cpu)?);
    let mut work = VolumeWork::new(asked.clone(), &mut workers, output)?;
    let place = work.destination.workplace();
    let check = |plan: &Plan| plan.change_of_algorithm(&asked);
    resume::missing_shards(&place, &identity, count, &check, |record, progress| {
        work.read_stored(record, &place, None, progress)
    })
}

/// All that must stay the same for work on this setup to go on. Refuses shards that could not agree on it.
fn identity(asked: &Setup, share: Share) -> Result<Identity> {
    let scan = &asked.scan;
    if let Some(reason) = asked
        .reason_to_join_slices()
        .filter(|_| asked.series.is_none() && matches!(share, Share::Shard { count: 2.., .. }))
    {
        return Err(error!(
            Argument,
            "{reason}, so it has no shards. Give each process --rows and an output of its own"
        ));
    }
    if scan.has_arrays && share != Share::All {
        return Err(error!(Argument, "shards need a scan that is wholly in files, and this has arrays"));
    }
    let [views, rows, _] = scan.shape();
    let mut sample: Vec<u8> = bytemuck::cast_slice(scan.angles()).to_vec();
    sample.extend(bytemuck::cast_slice(&scan.views.floats(views / 2, rows / 2..rows / 2 + 1)?));
    if scan.has_arrays {
        // Nothing tells whether an array in memory is still the same, so such work never goes on.
        sample.extend(format!("{:?}", SystemTime::now()).bytes());
    }
    Ok(Identity::new(settings_as_asked(asked), &scan.files, &sample))
}

/// One run's work on a volume's files.
struct VolumeWork<'a> {
    /// The setup before anything has been found.
    asked: Setup,
    workers: &'a mut Workers,
    destination: Destination,
    share: Share,
    /// It is made when slices are first needed, since a run that only finishes the output needs none.
    job: Option<Job>,
    html: Option<HtmlReport>,
    times: StageTimes,
    started: Instant,
}

impl<'a> VolumeWork<'a> {
    /// Refuses names that the volume or its HTML report may not take.
    fn new(asked: Setup, workers: &'a mut Workers, output: &Output) -> Result<Self> {
        let times = asked.series.as_ref().map(|_| asked.times());
        let destination = output.check_volumes(times, &asked.inputs())?;
        check_compression(asked.options.compress, &destination)?;
        HtmlReport::check_name(&asked, Workplace::is_publishing(&destination.workplace()))?;
        let times = StageTimes::default();
        Ok(Self {
            asked,
            workers,
            destination,
            share: output.part(),
            job: None,
            html: None,
            times,
            started: Instant::now(),
        })
    }

    /// The slices of this run's shard, if it is one.
    fn slices_of_shard(&self) -> Option<Range<usize>> {
        let Share::Shard { index, count } = self.share else { return None };
        let places = places_of_shards(&self.asked, count).into_iter().nth(index)?;
        Some(self.asked.slices_at(places))
    }
}

/// From the first slice whose rows must be read for some tasks, to the last.
fn span_of(groups: &[TaskGroup], is_spilled: bool) -> Option<Range<usize>> {
    let span = |group: &TaskGroup| {
        let of_tasks = group.tasks.first()?.start..group.tasks.last()?.end;
        Some(if is_spilled { group.slices.clone() } else { of_tasks })
    };
    groups.iter().filter_map(span).reduce(|first, later| first.start..later.end)
}

impl Resumable for VolumeWork<'_> {
    type Plan = Plan;
    type Stored = StoredVolume;
    type Report = Report;

    const STEPS: &'static str = "slices";

    fn new_plan(&mut self, progress: Watcher) -> Result<Plan> {
        let values = self.asked.values;
        let seeks_range = values.bits.is_some() && values.range.is_none();
        let hints = JobHints {
            wanted_slices: self.slices_of_shard(),
            is_repeated: seeks_range,
            ..JobHints::default()
        };
        let job = self.job.insert(self.workers.prepare(&self.asked, hints, progress)?);
        let mut quantisation =
            values.bits.map(|bits| Quantisation { bits, range: values.range.unwrap_or([0.0, 1.0]) });
        self.destination.check_space(contents(&job.setup, quantisation).bytes())?;
        if let Some(bits) = values.bits.filter(|_| seeks_range) {
            quantisation =
                Some(self.times.measure("range", || find_quantisation(bits, job, self.workers, progress))?);
        }
        Ok(Plan::of(job, quantisation))
    }

    fn read_stored(
        &mut self,
        record: &Record<Plan>,
        place: &Path,
        shard: Option<usize>,
        progress: Watcher,
    ) -> Result<StoredVolume> {
        let stored = StoredVolume::new(&self.asked, &self.destination, record, shard)?;
        stored.read_journals(place, &self.workers.devices()[0], progress)?;
        // Another shard may have been quicker to settle the plan, and with another axis or other shifts.
        self.job.take_if(|job| {
            job.setup.axis != stored.setup.axis || job.setup.scan.shifts != stored.setup.scan.shifts
        });
        if let Some(html) = &mut self.html {
            html.begin(&stored.setup);
        }
        Ok(stored)
    }

    fn make_missing(
        &mut self,
        stored: &mut StoredVolume,
        place: &Workplace,
        progress: Watcher,
    ) -> Result<()> {
        let Tally { done, total } = stored.tally();
        let slice_bytes = stored.draft.contents.bytes() / stored.setup.all_slices().len() as u64;
        self.destination.check_space(slice_bytes * (total - done) as u64)?;
        let missing = stored.missing_tasks();
        let job = match self.job.take() {
            Some(job) => job,
            None => {
                let wanted_slices = span_of(&missing, stored.plan.slabs.is_spilled());
                let hints = JobHints { earlier: Some(&stored.plan), wanted_slices, ..JobHints::default() };
                self.workers.prepare(&self.asked, hints, progress)?
            }
        };
        let sink = FileSink { stored, place, html: self.html.as_ref() };
        self.times.add_all(self.workers.run(self.job.insert(job), missing, &sink, progress)?);
        Ok(())
    }

    fn better_plan(&self, stored: &StoredVolume) -> Option<Plan> {
        widened_range(&stored.setup, &stored.plan, stored.counts().clipping)
    }

    fn report(&mut self, stored: &StoredVolume, before: Tally, warnings: Vec<String>) -> Report {
        let mut report = Report::of_work(&stored.setup, &stored.plan, stored.counts());
        if let Some(job) = &self.job {
            report.add_run(job, self.times.clone());
            if !stored.plan.is_kept_by(job) {
                let warning = "this goes on with another device or other slabs than the work began with, so its parts may differ by rounding";
                report.warnings.push(warning.into());
            }
        }
        report.warnings.extend(warnings);
        Report {
            kept_slices: before.done,
            made_slices: before.total - before.done,
            is_finished: false,
            elapsed: self.started.elapsed(),
            ..report
        }
    }

    fn publish(
        &mut self,
        stored: &StoredVolume,
        place: &Workplace,
        report: &mut Report,
        progress: Watcher,
    ) -> Result<()> {
        let StoredVolume { setup, plan, draft, .. } = stored;
        let device = &self.workers.devices()[0];
        let tell = &mut || tell(progress, [setup.all_slices().len(); 2], None);
        // A run that was stopped while it published has done all this already.
        if !Workplace::is_publishing(place.path()) {
            place.check_held()?;
            device.cpu().pool.install(|| draft.check_stored(&stored.entries()))?;
            let finishing = Instant::now();
            if !device.watched(|goes_on| draft.complete(goes_on), &mut || tell().is_ok())? {
                return Err(error!(Interrupted, "interrupted"));
            }
            report.stages.push(("finish", finishing.elapsed()));
            if let Some(html) = &self.html {
                html.add_stored_slices(draft, plan.quantisation, tell)?;
                html.keep(place, draft, setup, plan, report)?;
            }
        }
        device.cpu().pool.install(|| draft.publish(place))?;
        report.is_finished = true;
        self.html.take().map_or(Ok(()), |html| html.publish_kept(place))
    }
}
