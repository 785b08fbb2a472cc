//! A stack that can be stopped and shared. Its patterns are compressed into spools as they come, and joined at the end.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kalpha_io::{Entry, Packing, Spool, Workplace};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::files::Images;
use super::images::Layout;
use super::truth::PeakRow;
use super::writer::Writer;
use super::{Rendering, fit};
use crate::Output;
use crate::array::zeroed_vec;
use crate::diffraction::experiment::Experiment;
use crate::diffraction::{
    Orientation, Orientations, PatternFiles, PatternReport, Peak, Shot, Simulator, advice, peaks,
};
use crate::error::{Result, error};
use crate::ops::cut;
use crate::resume::{self, Identity, Inventory, Ledger, Record, Resumable, Tally, shares, sound_entries};
use crate::stream::{Watcher, tell};

#[derive(Serialize, Deserialize)]
struct Plan {
    seed: u64,
    device: String,
    /// The stored peaks of the first release lack the spots of side lobes, and are found anew when the stack is joined.
    #[serde(default)]
    has_side_lobes: bool,
}

/// A series whose every pattern can be had again.
pub(super) struct Series<'a> {
    /// The stack's absolute path, with links followed.
    stack: PathBuf,
    files: &'a PatternFiles,
    count: usize,
    /// It is empty if the orientations are random.
    orientations: Vec<Orientation>,
    origin: String,
    identity: Identity,
    spool: Spool,
    /// Whether the peaks in the spool are those that this release finds.
    has_current_peaks: bool,
    warnings: Vec<String>,
}

impl<'a> Series<'a> {
    /// The stack's name and its patterns, if this is such a series.
    pub fn suits(
        orientations: &Orientations,
        count: Option<usize>,
        files: &'a PatternFiles,
    ) -> Option<(&'a Path, usize)> {
        match &files.images {
            Some(Images::Stack(path)) if !orientations.is_typed() => Some((path, count?)),
            _ => None,
        }
    }

    pub fn new(
        experiment: &Experiment,
        mut orientations: Orientations,
        count: Option<usize>,
        files: &'a PatternFiles,
    ) -> Result<Self> {
        let (stack, count) = Self::suits(&orientations, count, files).ok_or_else(|| {
            error!(Argument, "shards need --stack, a finite -n, and orientations that can be had again: those of -r or of --template")
        })?;
        let inputs = experiment.inputs(&orientations);
        let origin = orientations.origin();
        let mut warnings = Vec::new();
        let count = orientations.read_ahead(Some(count), &mut warnings, &mut || false)?.unwrap_or(count);
        let stack = kalpha_io::follow_links(stack)?;
        let place = Workplace::beside(&stack);
        let orientations = orientations.into_list();
        // What is there may be this stack's own, from a run that was stopped at its very end.
        files.clone().force(files.replace || Workplace::is_publishing(&place)).check(
            Some(count),
            0,
            &inputs,
        )?;
        let mut settings: serde_json::Value =
            serde_json::from_str(&crate::files::provenance(experiment.settings(&origin))).unwrap_or_default();
        settings["patterns"] = count.into();
        settings["kalpha_version"] = ().into();
        // The identity knows the files themselves, wherever they are.
        for file in ["geometry", "intensities", "spectrum_file"] {
            settings[file] = settings[file].is_string().into();
        }
        if let Some(gain_map) = settings.pointer_mut("/readout/gain_map") {
            *gain_map = gain_map.as_str().and_then(|name| kalpha_io::split_name(Path::new(name)).1).into();
        }
        if experiment.options.is_seed_drawn {
            settings["seed"] = "drawn".into();
        }
        let numbers: Vec<_> =
            orientations.iter().flat_map(Orientation::numbers).flat_map(f64::to_le_bytes).collect();
        let identity = Identity::new(settings, &inputs, &numbers);
        Ok(Self {
            spool: Spool::new(&place, &stack),
            stack,
            files,
            count,
            orientations,
            origin,
            identity,
            has_current_peaks: true,
            warnings,
        })
    }

    /// Finds what the folder `place` holds of one shard, or of all.
    fn read_stored(
        &self,
        record: &Record<Plan>,
        place: &Path,
        shard: Option<usize>,
        progress: Watcher,
    ) -> Result<StoredPatterns> {
        let all = shares(self.count, record.shards);
        let own = shard.map_or(&all[..], |shard| &all[shard..=shard]);
        let patterns = own[0].start..own[own.len() - 1].end;
        let holds = |entry: &Entry, is_thorough| match is_thorough {
            true => self.spool.read(entry, &mut Vec::new()).is_some(),
            false => self.spool.reaches(entry),
        };
        let mut sound = sound_entries(place, patterns.clone(), &holds, &mut || {
            tell(progress, [0, patterns.len()], None)
        })?;
        let mut stored = StoredPatterns { entries: Vec::new(), gaps: Vec::new(), total: patterns.len() };
        for share in own {
            let mut gaps = Vec::new();
            let mut next = share.start;
            while next < share.end {
                let first = next;
                next = match sound
                    .remove(&first)
                    .filter(|entry| entry.steps.end > first && entry.steps.end <= share.end)
                {
                    Some(entry) => stored.entries.push_mut(entry).steps.end,
                    None => {
                        let end = sound.range(first..share.end).next().map_or(share.end, |(&start, _)| start);
                        gaps.push_mut(first..end).end
                    }
                };
            }
            stored.gaps.push(gaps);
        }
        Ok(stored)
    }

    pub fn missing_shards(&self, count: usize) -> Result<Vec<usize>> {
        let place = Workplace::beside(&self.stack);
        resume::missing_shards(&place, &self.identity, count, &|_| None, |record, progress| {
            self.read_stored(record, &place, None, progress)
        })
    }

    pub fn write(self, simulator: &mut Simulator, progress: Watcher) -> Result<PatternReport> {
        let output = Output::new(&self.stack).force(self.files.replace).share(self.files.share);
        let ledger =
            Ledger::open(&Workplace::beside(&self.stack), &output, self.identity.clone(), &|_| None)?;
        let blocks = &simulator.experiment.detector.file.blocks;
        let dtype = simulator.experiment.options.readout.pixel_type.dtype();
        let packings = blocks.iter().map(|block| Packing::new(&block.image_shape, dtype)).collect();
        let mut work =
            StackWork { series: self, simulator, packings, is_same_device: true, stages: Vec::new() };
        resume::drive(&mut work, ledger, progress)
    }

    fn join(
        &self,
        layout: &Layout,
        packings: &[Packing],
        entries: &[Entry],
        place: &Workplace,
        report: &mut PatternReport,
        goes_on: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let experiment = layout.experiment;
        let whole = place.path().join("whole");
        let mut writer = Writer::new(layout, self.files, Some(&whole))?;
        let mut pattern = zeroed_vec::<f32>(experiment.detector.values())?;
        let mut bytes = Vec::new();
        let mut of_own_cell = None;
        let each = packings.iter().map(Packing::pieces).sum::<usize>() + 1;
        for entry in entries {
            if !goes_on() {
                return Err(error!(Interrupted, "interrupted"));
            }
            let Some(pieces) =
                self.spool.read(entry, &mut bytes).filter(|pieces| pieces.len() == each * entry.steps.len())
            else {
                self.spool.discard(entry);
                return Err(error!(
                    Output,
                    "{}: the stored pattern {} is damaged, and its shard was dropped",
                    self.stack.display(),
                    entry.steps.start
                ));
            };
            let shots = entry
                .steps
                .clone()
                .into_par_iter()
                .map(|number| experiment.shot(number as u64, self.orientations.get(number)))
                .collect::<Result<Vec<_>>>()?;
            for (shot, mut pieces) in shots.iter().zip(pieces.chunks(each)) {
                let blocks: Vec<_> = packings
                    .iter()
                    .map(|packing| pieces.split_off(..packing.pieces()).unwrap_or_default())
                    .collect();
                if writer.needs_values(shot) {
                    for ((packing, pieces), block) in
                        packings.iter().zip(&blocks).zip(&experiment.detector.file.blocks)
                    {
                        unpack(experiment, packing, pieces, &mut pattern[block.values.clone()])
                            .map_err(|cause| error!(Output, "{}: {cause}", self.stack.display()))?;
                    }
                }
                let peaks = match self.has_current_peaks {
                    true => bytemuck::pod_collect_to_vec(pieces[0]),
                    false => PeakRow::of_all(&peaks::find(experiment, shot)?),
                };
                writer.append_packed(&pattern, &blocks, shot, &peaks)?;
                of_own_cell = of_own_cell.or_else(|| advice::of_own_cell(experiment, shot));
            }
            writer.has_counts |= entry.notes == true;
        }
        report.warnings.extend(of_own_cell);
        // Another file may have taken the name during the work.
        if !Workplace::is_publishing(place.path()) {
            kalpha_io::check_file(&self.stack, self.files.replace, &[])?;
        }
        place.begin_publishing()?;
        report.files = writer.finish(&mut report.warnings)?;
        Ok(kalpha_io::publish_file(&whole, &self.stack)?)
    }
}

/// The patterns that the spools hold, of the shards that one run is concerned with.
struct StoredPatterns {
    entries: Vec<Entry>,
    /// For each of those shards, the patterns that it lacked when the spools were looked at.
    gaps: Vec<Vec<Range<usize>>>,
    total: usize,
}

impl Inventory for StoredPatterns {
    fn tally(&self) -> Tally {
        Tally { done: self.entries.iter().map(|entry| entry.steps.len()).sum(), total: self.total }
    }

    fn missing_shards(&self) -> Vec<usize> {
        (0..self.gaps.len()).filter(|&shard| !self.gaps[shard].is_empty()).collect()
    }
}

/// One run's work on a stack. `resume::drive` orders the steps.
struct StackWork<'a> {
    series: Series<'a>,
    simulator: &'a mut Simulator,
    /// How each block of the detector is compressed.
    packings: Vec<Packing>,
    /// Whether the work began on a device of this model.
    is_same_device: bool,
    stages: Vec<(&'static str, Duration)>,
}

impl Resumable for StackWork<'_> {
    type Plan = Plan;
    type Stored = StoredPatterns;
    type Report = PatternReport;

    const STEPS: &'static str = "patterns";

    fn new_plan(&mut self, _: Watcher) -> Result<Plan> {
        Ok(Plan {
            seed: self.simulator.experiment.options.seed,
            device: self.simulator.device.model(),
            has_side_lobes: true,
        })
    }

    fn read_stored(
        &mut self,
        record: &Record<Plan>,
        place: &Path,
        shard: Option<usize>,
        progress: Watcher,
    ) -> Result<StoredPatterns> {
        self.simulator.experiment.options.seed = record.plan.seed;
        self.is_same_device = record.plan.device == self.simulator.device.model();
        self.series.has_current_peaks = record.plan.has_side_lobes;
        self.series.read_stored(record, place, shard, progress)
    }

    fn make_missing(
        &mut self,
        stored: &mut StoredPatterns,
        place: &Workplace,
        progress: Watcher,
    ) -> Result<()> {
        let Self { series, packings, .. } = self;
        let Simulator { device, experiment, renderer, .. } = &mut *self.simulator;
        let Tally { done, total } = stored.tally();
        let batches = fit(device, experiment, series.files, total - done)?;
        let StoredPatterns { entries, gaps, .. } = stored;
        let write = |patterns: &[f32], shots: &[(Shot, Vec<Peak>)]| {
            let first = shots[0].0.number as usize;
            let pieces = pack(experiment, packings, patterns, shots)
                .map_err(|cause| error!(Output, "{}: {cause}", series.stack.display()))?;
            let entry = series.spool.append(
                series.files.share.shard().unwrap_or(0),
                first..first + shots.len(),
                &pieces,
            )?;
            let has_counts = patterns.iter().any(|&value| value > 0.0);
            let entry = Entry { notes: has_counts.into(), ..entry };
            place.note(&entry)?;
            entries.push(entry);
            Ok(())
        };
        let numbers = gaps.iter().flatten().flat_map(|gap| cut(gap.clone(), batches.steps));
        let orientation = |number: usize| Some(series.orientations.get(number).copied());
        self.stages = Rendering { device, experiment, renderer, batches, wants_peaks: true }.run(
            numbers,
            orientation,
            write,
            progress,
        )?;
        stored.entries.sort_by_key(|entry| entry.steps.start);
        Ok(())
    }

    fn report(&mut self, _: &StoredPatterns, before: Tally, warnings: Vec<String>) -> PatternReport {
        let mut warnings =
            [self.simulator.warnings().to_vec(), self.series.warnings.clone(), warnings].concat();
        if before.done < before.total && !self.is_same_device {
            warnings.push("this goes on with another device than the work began with, so its patterns may differ by rounding".into());
        }
        PatternReport {
            patterns: before.total,
            kept_patterns: before.done,
            is_finished: false,
            seed: self.simulator.experiment.options.seed,
            files: Vec::new(),
            warnings,
            stages: self.stages.clone(),
        }
    }

    fn publish(
        &mut self,
        stored: &StoredPatterns,
        place: &Workplace,
        report: &mut PatternReport,
        progress: Watcher,
    ) -> Result<()> {
        let Self { series, packings, .. } = self;
        let Simulator { device, experiment, .. } = &*self.simulator;
        let joining = Instant::now();
        let layout =
            device.cpu().pool.install(|| Layout::new(experiment, series.files.two_theta, &series.origin))?;
        let join = |goes_on: &mut dyn FnMut() -> bool| {
            series.join(&layout, packings, &stored.entries, place, report, goes_on)
        };
        device.watched(join, &mut || tell(progress, [stored.total; 2], None).is_ok())?;
        report.stages.push(("join", joining.elapsed()));
        report.is_finished = true;
        Ok(())
    }
}

/// For each pattern, the pieces of each block, and then its peaks.
fn pack(
    experiment: &Experiment,
    packings: &[Packing],
    patterns: &[f32],
    shots: &[(Shot, Vec<Peak>)],
) -> std::io::Result<Vec<Vec<u8>>> {
    let pixel_type = experiment.options.readout.pixel_type;
    let of_pattern = |(pattern, (_, peaks)): (&[f32], &(Shot, Vec<Peak>))| {
        let blocks = packings
            .iter()
            .zip(&experiment.detector.file.blocks)
            .map(|(packing, block)| packing.pack(&pixel_type.encode(&pattern[block.values.clone()])));
        let rows = PeakRow::of_all(peaks);
        blocks.chain([Ok(vec![bytemuck::cast_slice(&rows).to_vec()])]).collect::<std::io::Result<Vec<_>>>()
    };
    let packed: Vec<_> = patterns
        .par_chunks(experiment.detector.values())
        .zip(shots)
        .map(of_pattern)
        .collect::<std::io::Result<_>>()?;
    Ok(packed.into_iter().flatten().flatten().collect())
}

/// Restores the `values` of one block from its pieces.
fn unpack(
    experiment: &Experiment,
    packing: &Packing,
    pieces: &[&[u8]],
    values: &mut [f32],
) -> std::io::Result<()> {
    let pixel_type = experiment.options.readout.pixel_type;
    let mut bytes = vec![0; values.len() * pixel_type.dtype().size()];
    packing.unpack(pieces, &mut bytes).map(|()| pixel_type.decode(&bytes, values))
}
