//! Reconstructing into files: all at once, after a stop, or one shard's part.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use kalpha_io::{Contents, Destination, Draft, Dtype, Entry, Volume, Workplace};

use super::crew::{Stretch, Target, locked, work};
use super::finished::{FINGERPRINT, skipped};
use super::greys::{Greys, Quantiser};
use super::job::{Known, timed};
use super::page::Page;
use super::plan::{Plan, greys};
use super::report::Counts;
use super::request::Request;
use super::{ReconOptions, Reconstructor, Report};
use crate::error::{Result, error};
use crate::files::provenance;
use crate::ops::cut;
use crate::resume::{Identity, Ledger, Record, incomplete, shares_of_pairs, sound_entries, with_outlook};
use crate::stream::{Watcher, tell};
use crate::{Device, Output, Progress, Scan, Share};

/// A run whose own range clips more than this share of the voxels starts anew, with the range that it has then seen.
const MOST_CLIPPED: f64 = 1e-5;

pub(super) fn contents(request: &Request, greys: Option<Greys>) -> Contents {
    // Nine digits drop the noise of the conversion.
    let micrometres = request
        .voxel()
        .map(|sides| sides.map(|side| format!("{:.8e}", 1e6 * side).parse().unwrap_or(1e6 * side)));
    let first_height = request.binning.height(request.slices.start);
    Contents {
        shape: request.geometry.volume_shape().to_vec(),
        dtype: greys.map_or(Dtype::F32, Greys::dtype),
        first_index: request.slices.start,
        provenance: provenance(request.provenance(greys)),
        volume: Some(Volume {
            micrometres,
            first_height,
            unit: request.values.unit(),
            levels: greys.map(Greys::levels),
            is_described_to_imagej: true,
        }),
    }
}

/// The same with the fingerprint of the work. Work of the first resume format keeps the headers that it began with.
fn contents_by_record(request: &Request, record: &Record<Plan>) -> Contents {
    let mut contents = contents(request, record.plan.greys);
    if record.is_of_first_format() {
        contents.volume.iter_mut().for_each(|volume| volume.is_described_to_imagej = false);
    } else if !request.scan.is_fleeting {
        let mut settings = request.provenance(record.plan.greys);
        settings[FINGERPRINT] = record.identity().fingerprint().into();
        contents.provenance = provenance(settings);
    }
    contents
}

fn identity(scan: &Scan, options: &ReconOptions, share: Share) -> Result<Identity> {
    let (request, [views, rows, _]) = (Request::new(scan, options)?, scan.shape());
    if let Some(reason) = request.joint().filter(|_| matches!(share, Share::Shard { count: 2.., .. })) {
        return Err(error!(
            Argument,
            "{reason}, so it has no shards. Give each process --rows and an output of its own"
        ));
    }
    let mut sample: Vec<u8> = bytemuck::cast_slice(scan.angles()).to_vec();
    sample.extend(bytemuck::cast_slice(&scan.views.floats(views / 2, rows / 2..rows / 2 + 1)?));
    if scan.is_fleeting && share != Share::All {
        return Err(error!(Argument, "shards need a scan that is wholly in files, and this has arrays"));
    } else if scan.is_fleeting {
        sample.extend(format!("{:?}", std::time::SystemTime::now()).bytes());
    }
    Ok(Identity::new(request.as_asked(options), &scan.files, &sample))
}

/// An output whose plan is settled, with the units that it holds.
struct Stored<'a> {
    request: Request<'a>,
    plan: Plan,
    draft: Draft,
    /// The slices of each shard, counted from the first.
    shares: Vec<Range<usize>>,
    entries: Mutex<BTreeMap<usize, Entry>>,
    /// The shards that are of concern.
    own: Range<usize>,
}

impl<'a> Stored<'a> {
    fn new(
        scan: &'a Scan,
        options: &ReconOptions,
        destination: &Destination,
        record: &Record<Plan>,
        shard: Option<usize>,
    ) -> Result<Self> {
        let (request, plan) = (Request::new(scan, &record.plan.axis.apply(options))?, record.plan.clone());
        if plan.unit == 0 || record.shards == 0 || plan.slabs.rows == 0 {
            return Err(error!(
                Output,
                "the record in {} is damaged. Remove that folder",
                destination.workplace().display()
            ));
        }
        let (shares, own) = (
            shares_of_pairs(request.slices.len(), record.shards),
            shard.map_or(0..record.shards, |shard| shard..shard + 1),
        );
        let draft = destination.draft(contents_by_record(&request, record), &shares)?;
        Ok(Self { request, plan, draft, shares, entries: Mutex::default(), own })
    }

    fn steps(&self) -> Range<usize> {
        self.shares[self.own.start].start..self.shares[self.own.end - 1].end
    }

    fn look(&self, place: &Path, device: &Device, progress: Watcher) -> Result<()> {
        let holds = |entry: &Entry, is_thorough: bool| {
            device.cpu().pool.install(|| self.draft.holds(entry, is_thorough))
        };
        *locked(&self.entries) = sound_entries(place, self.steps(), &holds, &mut || {
            tell(progress, [0, self.steps().len()], None)
        })?;
        Ok(())
    }

    /// For each shard that is of concern.
    fn missing(&self) -> Vec<Stretch> {
        let (entries, first) = (locked(&self.entries), self.request.slices.start);
        let (is_missing, lines) = (
            |unit: &Range<usize>| entries.get(&unit.start).is_none_or(|entry| entry.steps != *unit),
            |steps: Range<usize>| first + steps.start..first + steps.end,
        );
        let stretch = |share: &Range<usize>| Stretch {
            lines: lines(share.clone()),
            units: cut(share.clone(), self.plan.unit).filter(is_missing).map(lines).collect(),
        };
        self.shares[self.own.clone()].iter().map(stretch).collect()
    }

    fn missing_shards(&self) -> Vec<usize> {
        self.own
            .clone()
            .zip(self.missing())
            .filter(|(_, stretch)| !stretch.units.is_empty())
            .map(|(shard, _)| shard)
            .collect()
    }

    /// The slices that are there, and all that are of concern.
    fn tally(&self) -> [usize; 2] {
        [locked(&self.entries).values().map(|entry| entry.steps.len()).sum(), self.steps().len()]
    }

    fn counts(&self) -> Vec<Counts> {
        locked(&self.entries)
            .values()
            .map(|entry| serde_json::from_value(entry.notes.clone()).unwrap_or_default())
            .collect()
    }
}

struct Writer<'a> {
    stored: &'a Stored<'a>,
    place: &'a Workplace,
    page: Option<&'a Page>,
}

#[derive(Default)]
struct Hand {
    checks: Vec<u64>,
    not_finite: u64,
    quantiser: Quantiser,
}

impl Target for Writer<'_> {
    type Hand = Hand;

    fn put(&self, hand: &mut Hand, lines: Range<usize>, slices: &[f32]) -> Result<()> {
        let Stored { request, plan, draft, .. } = self.stored;
        hand.not_finite += request.not_finite(slices);
        if let Some(page) = self.page {
            page.add(request, lines.start - request.slices.start, slices);
        }
        let bytes = plan
            .greys
            .map_or(Ok(bytemuck::cast_slice(slices)), |greys| hand.quantiser.bytes(greys, slices))?;
        hand.checks.extend(draft.write(lines.start - request.slices.start, bytes)?);
        Ok(())
    }

    fn close(&self, hand: &mut Hand, unit: Range<usize>, counts: Counts) -> Result<()> {
        let counts = Counts {
            not_finite: std::mem::take(&mut hand.not_finite),
            clipping: std::mem::take(&mut hand.quantiser.clipping),
            ..counts
        };
        let (first, notes) =
            (unit.start - self.stored.request.slices.start, serde_json::to_value(counts).unwrap_or_default());
        let entry = Entry {
            steps: first..first + unit.len(),
            checks: std::mem::take(&mut hand.checks),
            notes,
            is_synced: false,
        };
        self.place.note(&entry)?;
        locked(&self.stored.entries).insert(first, entry);
        Ok(())
    }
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
    let identity = identity(scan, options, share)?;
    if skipped(scan, options, output, &identity)?.is_some() {
        return Ok(Vec::new());
    }
    let destination = output.check_shared(&scan.inputs())?;
    Page::check(scan, options, &destination)?;
    let Some(record) = Record::peek(&destination.workplace(), &identity, share)? else {
        return Ok((0..count).collect());
    };
    let (stored, cpu) =
        (Stored::new(scan, options, &destination, &record, None)?, Device::open(crate::DeviceId::Cpu)?);
    stored.look(&destination.workplace(), &cpu, &mut |_| std::ops::ControlFlow::Continue(()))?;
    Ok(stored.missing_shards())
}

impl Reconstructor {
    pub(super) fn write(
        &mut self,
        scan: &Scan,
        options: &ReconOptions,
        output: &Output,
        progress: Watcher,
    ) -> Result<Report> {
        let started = std::time::Instant::now();
        let share = output.part();
        scan.check_unchanged()?;
        let identity = identity(scan, options, share)?;
        if let Some(report) = skipped(scan, options, output, &identity)? {
            return Ok(Report { elapsed: started.elapsed(), ..report });
        }
        let destination = output.check_shared(&scan.inputs())?;
        Page::check(scan, options, &destination)?;
        let mut ledger = Ledger::<Plan>::open(
            destination.workplace(),
            output.path(),
            (share, output.replaces()),
            identity,
        )?;
        // Another run may have finished it meanwhile.
        destination.check()?;
        let (devices, mut stages, mut job) = (self.devices.clone(), Vec::new(), None);
        if ledger.record.is_none() {
            let request = Request::new(scan, options)?;
            let wanted = if let Share::Shard { index, count } = share {
                shares_of_pairs(request.slices.len(), count).into_iter().nth(index)
            } else {
                None
            };
            let is_repeated = request.values.bits.is_some() && request.values.range.is_none();
            let first = self.job(
                scan,
                options,
                &devices,
                || Known { earlier: None, wanted: wanted.clone(), is_repeated },
                progress,
            )?;
            destination.check_space(
                contents(&first.request, request.values.bits.map(|bits| Greys { bits, range: [0.0, 1.0] }))
                    .bytes(),
            )?;
            let greys = timed("range", &mut stages, || greys(&first, &mut self.kept, progress))?;
            stages.retain(|_| is_repeated);
            let settled = ledger.settle(Plan::of(&first, greys))?.plan.axis.apply(options);
            job = Some(first)
                .filter(|job| (job.options.center, job.options.tilt) == (settled.center, settled.tilt));
        }
        let mut page = share.shard().is_none().then(|| Page::open(options)).transpose()?.flatten();
        while let Some(record) = &ledger.record {
            let stored = Stored::new(scan, options, &destination, record, share.shard())?;
            stored.look(ledger.place.path(), &devices[0], progress)?;
            let ([before, total], missing) = (stored.tally(), stored.missing());
            let (firsts, ends): (Vec<_>, Vec<_>) = missing
                .iter()
                .filter(|stretch| !stretch.units.is_empty())
                .map(|stretch| stretch.span(stored.plan.slabs.is_stashed()))
                .unzip();
            let outlook = |error| with_outlook(error, stored.tally(), "slices");
            if let (Some(first), Some(end)) = (firsts.first(), ends.last()) {
                if share == Share::Finish {
                    return Err(incomplete(output.path(), &stored.missing_shards(), record.shards));
                }
                destination
                    .check_space(
                        stored.draft.contents.bytes() / stored.request.slices.len() as u64
                            * (total - before) as u64,
                    )
                    .map_err(|error| outlook(error.into()))?;
                let (wanted, Plan { axis, slabs, .. }) =
                    (first - stored.request.slices.start..end - stored.request.slices.start, &stored.plan);
                let known = || Known {
                    earlier: Some((axis.clone(), *slabs)),
                    wanted: Some(wanted.clone()),
                    is_repeated: false,
                };
                let job = if let Some(job) = &job {
                    job
                } else {
                    job.insert(self.job(scan, options, &devices, known, progress).map_err(outlook)?)
                };
                let writer = Writer { stored: &stored, place: &ledger.place, page: page.as_ref() };
                let watch = &mut |own: Progress| progress(Progress { done: before + own.done, total, ..own });
                let worked = work(job, &mut self.kept, missing, &writer, watch);
                ledger.place.check_held()?;
                stages.extend(worked.map_err(outlook)?);
            }
            let mut report = Report::new(&stored.request, &stored.plan, stored.counts());
            if let Some(plan) = wider_range(&stored).filter(|_| {
                share == Share::All && record.shards == 1 && !Workplace::is_publishing(ledger.place.path())
            }) {
                drop(page.take());
                page = Page::open(options)?;
                ledger.place.clear().map_err(Into::into).and_then(|()| ledger.settle(plan).map(drop))?;
                continue;
            }
            if let Some(job) = &job {
                report.add_run(job, Vec::new());
                report.warnings.extend((!stored.plan.is_kept_by(job)).then(|| "this goes on with another device or other slabs than the work began with, so its parts may differ by rounding".into()));
            }
            report.warnings.append(&mut ledger.warnings);
            report.stages.extend(stages);
            (report.kept_slices, report.made_slices, report.elapsed) =
                (before, total - before, started.elapsed());
            if share.shard().is_some() {
                ledger.place.sync(&mut || tell(progress, [total; 2], None).is_ok())?;
                return Ok(Report { is_finished: false, ..report });
            }
            publish(&stored, ledger.place, page, &mut report, &devices[0], progress).map_err(outlook)?;
            return Ok(Report { elapsed: started.elapsed(), ..report });
        }
        Err(error!(Output, "{}: its record is gone. Run the command again", output.path().display()))
    }
}

/// The plan to start anew with, if a range that was guessed has proved too narrow.
fn wider_range(stored @ Stored { request, plan, .. }: &Stored) -> Option<Plan> {
    let greys = plan.greys.filter(|_| request.values.range.is_none() && !plan.is_range_exact)?;
    let (clipping, voxels) = (
        Counts::sum(stored.counts()).clipping,
        request.geometry.volume_shape().map(|side| side as f64).iter().product::<f64>(),
    );
    (clipping.count as f64 > MOST_CLIPPED * voxels).then(|| Plan {
        greys: Some(Greys { range: clipping.seen.range(0.0), ..greys }),
        is_range_exact: true,
        ..plan.clone()
    })
}

fn publish(
    stored: &Stored,
    place: Workplace,
    page: Option<Page>,
    report: &mut Report,
    device: &Device,
    progress: Watcher,
) -> Result<()> {
    let (Stored { request, plan, draft, .. }, pool, total) = (stored, &device.cpu().pool, stored.tally());
    if !Workplace::is_publishing(place.path()) {
        let entries = locked(&stored.entries).clone();
        place.check_held()?;
        pool.install(|| draft.check_stored(entries.values().collect::<Vec<_>>()))?;
        let is_complete = timed("finish", &mut report.stages, || {
            device.watched(|goes_on| draft.complete(goes_on), &mut || tell(progress, total, None).is_ok())
        })?;
        is_complete.then_some(()).ok_or_else(|| error!(Interrupted, "interrupted"))?;
        if let Some(page) = &page {
            page.add_the_rest(request, (draft, plan.greys), &mut || tell(progress, total, None))?;
            page.keep(&place, request, plan, report)?;
        }
    }
    pool.install(|| draft.publish(&place))?;
    page.map_or(Ok(()), |page| page.publish_kept(&place))?;
    Ok(place.end()?)
}
