//! A stack that can be stopped and shared. Its patterns are compressed into spools as they come, and joined at the end.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::time::Instant;

use kalpha_io::{Dtype, Entry, Packing, Spool, Workplace};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::files::Images;
use super::images::Layout;
use super::stack::PeakRow;
use super::writer::Writer;
use super::{Rendering, fit};
use crate::array::zeroed_vec;
use crate::diffraction::experiment::Experiment;
use crate::diffraction::{
    Orientation, Orientations, PatternFiles, PatternReport, Peak, Shot, Simulator, advice,
};
use crate::error::{Result, error};
use crate::ops::cut;
use crate::resume::{Identity, Ledger, Record, incomplete, shares, sound_entries, with_outlook};
use crate::stream::{Watcher, tell};
use crate::{Progress, Share};

type Gaps = Vec<Range<usize>>;

#[derive(Serialize, Deserialize)]
struct Plan {
    seed: u64,
    device: String,
}

/// A series whose every pattern can be had again.
pub(super) struct Series<'a> {
    /// Absolute, and with links followed.
    stack: PathBuf,
    files: &'a PatternFiles,
    count: usize,
    /// Empty for random ones.
    orientations: Vec<Orientation>,
    origin: String,
    identity: Identity,
    spool: Spool,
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
        let (inputs, origin, mut warnings) =
            (experiment.inputs(&orientations), orientations.origin(), Vec::new());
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
            serde_json::from_str(&experiment.provenance(&origin)).unwrap_or_default();
        (settings["patterns"], settings["kalpha_version"]) = (count.into(), ().into());
        // The identity knows the files themselves, wherever they are.
        for file in ["geometry", "intensities", "spectrum_file"] {
            settings[file] = settings[file].is_string().into();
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

            warnings,
        })
    }

    /// The entries of some patterns, and the patterns of each shard among those that no entry has.
    fn look(&self, shares: &[Range<usize>], progress: Watcher) -> Result<(Vec<Entry>, Vec<Gaps>)> {
        let holds = |entry: &Entry, is_thorough| {
            if is_thorough {
                self.spool.read(entry, &mut Vec::new()).is_some()
            } else {
                self.spool.reaches(entry)
            }
        };
        let all = shares[0].start..shares[shares.len() - 1].end;
        let mut sound: BTreeMap<_, _> =
            sound_entries(&Workplace::beside(&self.stack), all.clone(), &holds, &mut || {
                tell(progress, [0, all.len()], None)
            })?;
        let mut entries = Vec::new();
        let gaps = |share: &Range<usize>| {
            let (mut next, mut gaps) = (share.start, Vec::new());
            while next < share.end {
                let first = next;
                match sound
                    .remove(&first)
                    .filter(|entry| entry.steps.end > first && entry.steps.end <= share.end)
                {
                    Some(entry) => next = entries.push_mut(entry).steps.end,
                    None => {
                        next = gaps
                            .push_mut(
                                first
                                    ..sound
                                        .range(first..share.end)
                                        .next()
                                        .map_or(share.end, |(&start, _)| start),
                            )
                            .end
                    }
                }
            }
            gaps
        };
        let gaps = shares.iter().map(gaps).collect();
        Ok((entries, gaps))
    }

    pub fn missing_shards(&self, count: usize) -> Result<Vec<usize>> {
        let share = Share::Shard { index: 0, count };
        share.check()?;
        if Record::<Plan>::peek(&Workplace::beside(&self.stack), &self.identity, share)?.is_none() {
            return Ok((0..count).collect());
        }
        self.look(&shares(self.count, count), &mut |_| ControlFlow::Continue(()))
            .map(|(_, gaps)| with_gaps(&gaps))
    }

    pub fn write(mut self, simulator: &mut Simulator, progress: Watcher) -> Result<PatternReport> {
        let (share, mut warnings) =
            (self.files.share, [simulator.warnings().to_vec(), std::mem::take(&mut self.warnings)].concat());
        let Simulator { device, experiment, renderer, .. } = simulator;
        let mut ledger = Ledger::<Plan>::open(
            Workplace::beside(&self.stack),
            &self.stack,
            (share, self.files.replace),
            self.identity.clone(),
        )?;
        warnings.append(&mut ledger.warnings);
        let Record { shards, plan, .. } =
            ledger.settle(Plan { seed: experiment.options.seed, device: device.model() })?;
        experiment.options.seed = plan.seed;
        let (all, is_same_device) = (shares(self.count, *shards), plan.device == device.model());
        let own = share.shard().map_or(&all[..], |shard| &all[shard..=shard]);
        let (mut entries, gaps) = self.look(own, progress)?;
        let (total, missing) =
            (own.iter().map(Range::len).sum(), gaps.iter().flatten().map(Range::len).sum::<usize>());
        if share == Share::Finish && missing > 0 {
            return Err(incomplete(&self.stack, &with_gaps(&gaps), all.len()));
        }

        let packings: Vec<_> = experiment
            .detector
            .file
            .blocks
            .iter()
            .map(|block| Packing::new(&block.image_shape, Dtype::F32))
            .collect();
        let (mut stages, mut done) = (Vec::new(), total - missing);
        if missing > 0 {
            warnings.extend((!is_same_device).then(|| "this goes on with another device than the work began with, so its patterns may differ by rounding".into()));
            let batches = fit(device, experiment, self.files, missing)?;
            let write = |patterns: &[f32], shots: &[(Shot, Vec<Peak>)]| {
                let (first, pieces) = (
                    shots[0].0.number as usize,
                    pack(experiment, &packings, patterns, shots)
                        .map_err(|cause| error!(Output, "{}: {cause}", self.stack.display()))?,
                );
                let entry =
                    self.spool.append(share.shard().unwrap_or(0), first..first + shots.len(), &pieces)?;
                ledger.place.note(
                    entries
                        .push_mut(Entry { notes: patterns.iter().any(|&value| value > 0.0).into(), ..entry }),
                )?;
                done += shots.len();
                Ok(())
            };
            let numbers = gaps.into_iter().flatten().flat_map(|gap| cut(gap, batches.steps));
            let (orientation, watch) = (
                |number: usize| Some(self.orientations.get(number).copied()),
                |own: Progress| progress(Progress { done: total - missing + own.done, total, ..own }),
            );
            let outcome = Rendering { device, experiment, renderer, batches, wants_peaks: true }.run(
                numbers,
                orientation,
                write,
                watch,
            );
            stages = outcome.map_err(|error| with_outlook(error, [done, total], "patterns"))?;
        }
        let mut report = PatternReport {
            patterns: total,
            kept_patterns: total - missing,
            is_finished: false,
            seed: experiment.options.seed,
            files: Vec::new(),
            warnings,
            stages,
        };
        if share.shard().is_some() {
            ledger.place.sync(&mut || tell(progress, [total; 2], None).is_ok())?;
            return Ok(report);
        }
        entries.sort_by_key(|entry| entry.steps.start);
        let (joining, layout) = (
            Instant::now(),
            device.cpu().pool.install(|| Layout::new(experiment, self.files.two_theta, &self.origin))?,
        );
        let join = |goes_on: &mut dyn FnMut() -> bool| {
            self.join(&layout, &packings, (&entries, &ledger.place), &mut report, goes_on)
        };
        device
            .watched(join, &mut || tell(progress, [total; 2], None).is_ok())
            .map_err(|error| with_outlook(error, [total; 2], "patterns"))?;
        ledger.place.end()?;
        report.stages.push(("join", joining.elapsed()));
        Ok(PatternReport { is_finished: true, ..report })
    }

    fn join(
        &self,
        layout: &Layout,
        packings: &[Packing],
        (entries, place): (&[Entry], &Workplace),
        report: &mut PatternReport,
        goes_on: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let (experiment, whole, mut bytes) = (layout.experiment, place.path().join("whole"), Vec::new());
        let (mut writer, mut pattern, mut of_own_cell) = (
            Writer::new(layout, self.files, Some(&whole))?,
            zeroed_vec::<f32>(experiment.detector.values())?,
            None,
        );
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
                if writer.needs_values() {
                    for ((packing, pieces), block) in
                        packings.iter().zip(&blocks).zip(&experiment.detector.file.blocks)
                    {
                        packing
                            .unpack(pieces, bytemuck::cast_slice_mut(&mut pattern[block.values.clone()]))
                            .map_err(|cause| error!(Output, "{}: {cause}", self.stack.display()))?;
                    }
                }
                writer.append_packed(&pattern, &blocks, shot, &bytemuck::pod_collect_to_vec(pieces[0]))?;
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
        std::fs::rename(whole, &self.stack).map_err(|cause| {
            error!(
                Output,
                "{}: cannot be written: {cause}. Choose another place with -o",
                self.stack.display()
            )
        })
    }
}

fn with_gaps(gaps: &[Gaps]) -> Vec<usize> {
    (0..gaps.len()).filter(|&shard| !gaps[shard].is_empty()).collect()
}

/// For each pattern, the pieces of each block, and then its peaks.
fn pack(
    experiment: &Experiment,
    packings: &[Packing],
    patterns: &[f32],
    shots: &[(Shot, Vec<Peak>)],
) -> std::io::Result<Vec<Vec<u8>>> {
    let of_pattern = |(pattern, (_, peaks)): (&[f32], &(Shot, Vec<Peak>))| {
        let blocks = packings
            .iter()
            .zip(&experiment.detector.file.blocks)
            .map(|(packing, block)| packing.pack(bytemuck::cast_slice(&pattern[block.values.clone()])));
        let rows: Vec<_> = peaks.iter().map(PeakRow::of).collect();
        blocks.chain([Ok(vec![bytemuck::cast_slice(&rows).to_vec()])]).collect::<std::io::Result<Vec<_>>>()
    };
    let packed: Vec<_> = patterns
        .par_chunks(experiment.detector.values())
        .zip(shots)
        .map(of_pattern)
        .collect::<std::io::Result<_>>()?;
    Ok(packed.into_iter().flatten().flatten().collect())
}
