//! An unfinished volume in its files: which tasks it holds, and the storing of more.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use crate::locking::locked;
use kalpha_io::{Contents, Destination, Draft, Dtype, Entry, Volume, Workplace};

use super::finished::FINGERPRINT;
use super::{HtmlReport, Quantisation};
use crate::Device;
use crate::error::{Result, error};
use crate::files::{in_micrometres, provenance};
use crate::recon::report::Counts;
use crate::recon::run::{Encoding, SliceSink, TaskGroup};
use crate::recon::schedule::Plan;
use crate::recon::setup::Setup;
use crate::resume::{Inventory, Record, Tally, shares, shares_of_pairs, sound_entries};
use crate::stream::{Watcher, tell};

/// What the files of a volume say of it.
pub(in crate::recon) fn contents(setup: &Setup, quantisation: Option<Quantisation>) -> Contents {
    Contents {
        shape: setup.series.iter().map(|_| setup.times()).chain(setup.volume_shape()).collect(),
        dtype: quantisation.map_or(Dtype::F32, Quantisation::dtype),
        first_index: setup.slices.start,
        provenance: provenance(setup.provenance(quantisation)),
        volume: Some(Volume {
            micrometres: setup.voxel_size().map(|sides| sides.map(in_micrometres)),
            first_height: setup.binning.height(setup.slices.start),
            unit: setup.values.units.nexus_name(),
            levels: quantisation.map(Quantisation::levels),
            is_described_to_imagej: true,
            is_compressed: setup.options.compress,
            times: setup.series.as_ref().map(|series| series.middles.clone()).unwrap_or_default(),
        }),
    }
}

/// The contents with the fingerprint of the work. Work of the first resume format keeps the headers that it began with.
fn contents_by_record(setup: &Setup, record: &Record<Plan>) -> Contents {
    let mut contents = contents(setup, record.plan.quantisation);
    if record.is_of_first_format() {
        contents.volume.iter_mut().for_each(|volume| volume.is_described_to_imagej = false);
    } else if !setup.scan.has_arrays {
        let mut settings = setup.provenance(record.plan.quantisation);
        // A TIFF stack's values follow its settings, whose length must not change with the place that the scan is read from.
        settings["scan"] = record.plan.scan.clone();
        settings[FINGERPRINT] = record.identity().fingerprint().into();
        contents.provenance = provenance(settings);
    }
    contents
}

/// The places of the slices of each of `count` shards. In a time series, those are whole volumes.
pub(super) fn places_of_shards(setup: &Setup, count: usize) -> Vec<Range<usize>> {
    let depth = setup.slices.len();
    match setup.series {
        Some(_) => shares(setup.times(), count)
            .into_iter()
            .map(|times| times.start * depth..times.end * depth)
            .collect(),
        None => shares_of_pairs(depth, count),
    }
}

/// An output whose plan is settled. Its files and journals count slices from 0, which is called a slice's place here.
pub(super) struct StoredVolume {
    /// The setup about the plan's axis.
    pub setup: Setup,
    pub plan: Plan,
    pub draft: Draft,
    /// The places of each shard's slices.
    shares: Vec<Range<usize>>,
    /// The shards that this run is concerned with.
    own_shards: Range<usize>,
    /// The journal entry of each task that is stored, by its first place.
    entries: Mutex<BTreeMap<usize, Entry>>,
}

impl StoredVolume {
    /// It holds no task until [`Self::read_journals`] has found some.
    pub fn new(
        asked: &Setup,
        destination: &Destination,
        record: &Record<Plan>,
        shard: Option<usize>,
    ) -> Result<Self> {
        let plan = record.plan.clone();
        if plan.task_slices == 0 || record.shards == 0 || plan.slabs.rows == 0 {
            return Err(error!(
                Output,
                "the record in {} is damaged. Remove that folder",
                destination.workplace().display()
            ));
        }
        let setup = plan.calibration.apply(asked)?;
        let shares = places_of_shards(&setup, record.shards);
        let draft = destination.draft(contents_by_record(&setup, record), &shares)?;
        let own_shards = shard.map_or(0..record.shards, |shard| shard..shard + 1);
        Ok(Self { setup, plan, draft, shares, own_shards, entries: Mutex::default() })
    }

    fn own_places(&self) -> Range<usize> {
        self.shares[self.own_shards.start].start..self.shares[self.own_shards.end - 1].end
    }

    /// Takes the entries in the folder `place` whose slices the files still hold.
    pub fn read_journals(&self, place: &Path, device: &Device, progress: Watcher) -> Result<()> {
        let holds = |entry: &Entry, is_thorough: bool| {
            device.cpu().pool.install(|| self.draft.holds(entry, is_thorough))
        };
        let tell = &mut || tell(progress, [0, self.own_places().len()], None);
        *locked(&self.entries) = sound_entries(place, self.own_places(), &holds, tell)?;
        Ok(())
    }

    /// The tasks that are missing, for each of this run's shards.
    pub fn missing_tasks(&self) -> Vec<TaskGroup> {
        let entries = locked(&self.entries);
        let is_missing =
            |task: &Range<usize>| entries.get(&task.start).is_none_or(|entry| entry.steps != *task);
        let of_share = |share: &Range<usize>| TaskGroup {
            slices: self.setup.slices_at(share.clone()),
            tasks: self
                .setup
                .tasks_of(share.clone(), self.plan.task_slices)
                .filter(is_missing)
                .map(|task| self.setup.slices_at(task))
                .collect(),
        };
        self.shares[self.own_shards.clone()].iter().map(of_share).collect()
    }

    pub fn entries(&self) -> Vec<Entry> {
        locked(&self.entries).values().cloned().collect()
    }

    /// What was counted in all tasks that are stored.
    pub fn counts(&self) -> Counts {
        let of_task = |entry: &Entry| serde_json::from_value(entry.notes.clone()).unwrap_or_default();
        Counts::sum(locked(&self.entries).values().map(of_task))
    }
}

impl Inventory for StoredVolume {
    fn tally(&self) -> Tally {
        let missing: usize = self.missing_tasks().iter().flat_map(|group| &group.tasks).map(Range::len).sum();
        let total = self.own_places().len();
        Tally { done: total - missing, total }
    }

    fn missing_shards(&self) -> Vec<usize> {
        let groups = self.own_shards.clone().zip(self.missing_tasks());
        groups.filter(|(_, group)| !group.tasks.is_empty()).map(|(shard, _)| shard).collect()
    }
}

/// Writes slices to the files, and each task to the journal once it is whole.
pub(super) struct FileSink<'a> {
    pub stored: &'a StoredVolume,
    pub place: &'a Workplace,
    pub html: Option<&'a HtmlReport>,
}

#[derive(Default)]
pub(super) struct WrittenSoFar {
    checksums: Vec<u64>,
    /// Among floats. Those that became integers were counted on their device.
    not_finite: u64,
}

impl SliceSink for FileSink<'_> {
    type TaskState = WrittenSoFar;

    fn encoding(&self) -> Encoding {
        Encoding::of(self.stored.plan.quantisation)
    }

    fn put(&self, written: &mut WrittenSoFar, numbers: Range<usize>, bytes: &[u8]) -> Result<()> {
        let StoredVolume { setup, plan, draft, .. } = self.stored;
        let first = numbers.start - setup.slices.start;
        if plan.quantisation.is_none() {
            written.not_finite += setup.count_not_finite(bytemuck::cast_slice(bytes));
        }
        let show = || self.html.inspect(|html| html.add_stored(first, bytes, plan.quantisation));
        let (checksums, _) = rayon::join(|| draft.write(first, bytes), show);
        written.checksums.extend(checksums?);
        Ok(())
    }

    fn end_task(&self, written: &mut WrittenSoFar, task: Range<usize>, counts: Counts) -> Result<()> {
        let not_finite = counts.not_finite + std::mem::take(&mut written.not_finite);
        let counts = Counts { not_finite, ..counts };
        let first = task.start - self.stored.setup.slices.start;
        let entry = Entry {
            steps: first..first + task.len(),
            checks: std::mem::take(&mut written.checksums),
            notes: serde_json::to_value(counts).unwrap_or_default(),
            is_synced: false,
        };
        self.place.note(&entry)?;
        locked(&self.stored.entries).insert(first, entry);
        Ok(())
    }
}
