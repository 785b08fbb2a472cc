//! All that is chosen or found for a volume, and must hold for every part of it.

use std::ops::Range;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::axis::Axis;
use super::center::contrasts;
use super::crew::{Stretch, Target, locked, work};
use super::greys::{Extremes, Greys};
use super::job::Job;
use super::report::Counts;
use super::run::Kept;
use super::slabs::{Slabs, Way};
use crate::ops::cut;
use crate::stream::Watcher;
use crate::{Progress, Result};

/// A unit of lines that need their neighbours is this many times their reach, so that few are read twice.
const REACHES: usize = 12;
/// The range of integers comes from all slices if they are this few. Else it comes from some short runs of them, and
/// has room on each side for the others.
const FEW_SLICES: usize = 32;
const SAMPLED_RUNS: usize = 7;
const RUN: usize = 4;
const ROOM: f64 = 0.1;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub axis: Axis,
    pub slabs: Slabs,
    /// The lines of a unit.
    pub unit: usize,
    pub greys: Option<Greys>,
    /// Whether their range holds all values, since those are known.
    pub is_range_exact: bool,
    /// The model of each device.
    pub devices: Vec<String>,
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn of(job: &Job, greys: Option<Greys>) -> Self {
        let Job { request, slabs, .. } = job;
        let unit = match slabs.way {
            _ if request.joint().is_some() => request.slices.len(),
            _ if request.field.is_some() => slabs.blocks.slices,
            Way::Window { .. } => (REACHES * request.reach()).next_multiple_of(slabs.rows),
            _ => slabs.rows,
        };
        Self {
            axis: job.axis.clone(),
            slabs: *slabs,
            unit,
            greys,
            is_range_exact: false,
            devices: models(job),
            warnings: job.warnings(),
        }
    }

    /// Whether a job's slices have the very bits of those that this plan began with.
    pub fn is_kept_by(&self, job: &Job) -> bool {
        Slabs { buffers: self.slabs.buffers, ..job.slabs } == self.slabs && models(job) == self.devices
    }
}

fn models(job: &Job) -> Vec<String> {
    let mut models: Vec<_> = job.devices.iter().map(|device| device.model()).collect();
    models.sort();
    models.dedup();
    models
}

impl Target for Mutex<Extremes> {
    type Hand = ();

    fn put(&self, (): &mut (), _: Range<usize>, slices: &[f32]) -> Result<()> {
        let (own, mut all) = (Extremes::default().with(slices), locked(self));
        *all = all.joined(own);
        Ok(())
    }

    fn close(&self, (): &mut (), _: Range<usize>, _: Counts) -> Result<()> {
        Ok(())
    }
}

/// The integers that are asked for. Without a range, some slices are reconstructed to find one.
pub(super) fn greys(job: &Job, kept: &mut [Option<Kept>], progress: Watcher) -> Result<Option<Greys>> {
    let Job { request, slabs, .. } = job;
    let (Some(bits), all) = (request.values.bits, &request.slices) else { return Ok(None) };
    if let Some(range) = request.values.range {
        return Ok(Some(Greys { bits, range }));
    }
    let is_whole = all.len() <= FEW_SLICES
        || slabs.are_joined(request)
        || request.field.as_ref().and(request.joint()).is_some();
    let stretches = if is_whole {
        vec![Stretch { lines: all.clone(), units: cut(all.clone(), Plan::of(job, None).unit).collect() }]
    } else {
        // Each run brings the lines that it needs, so fewer are taken where those are many.
        let reach = request.reach() + request.lines_for(&(all.start..all.start + 1), &job.usable).len() / 2;
        let runs = (all.len() / (4 * reach).max(1)).clamp(2, SAMPLED_RUNS);
        let contrasts = job.devices[0].cpu().pool.install(|| contrasts(request.scan))?;
        let core = request.core();
        let strongest = core.clone().max_by(|&one, &other| {
            contrasts[request.binning.rows(&(one..one)).start]
                .total_cmp(&contrasts[request.binning.rows(&(other..other)).start])
        });
        let middles = (0..runs)
            .map(|run| all.start + (2 * run + 1) * all.len() / (2 * runs))
            .chain(strongest.map(|line| all.start + (line - core.start) * all.len() / core.len()));
        let firsts = middles.map(|middle| middle.saturating_sub(RUN / 2).clamp(all.start, all.end - RUN));
        firsts
            .map(|first| first..first + RUN)
            .map(|lines| Stretch { units: vec![lines.clone()], lines })
            .collect()
    };
    let seen = Mutex::new(Extremes::default());
    work(job, kept, stretches, &seen, &mut |own| progress(Progress { done: 0, total: all.len(), ..own }))?;
    Ok(Some(Greys { bits, range: locked(&seen).range(if is_whole { 0.0 } else { ROOM }) }))
}
