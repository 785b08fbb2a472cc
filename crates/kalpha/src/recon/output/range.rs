//! Finding the range of the integers, where the user gave none.
//!
//! A few slices are reconstructed first. If their range proves too narrow for the whole volume, the work starts anew.

use std::ops::{ControlFlow, Range};
use std::sync::Mutex;

use super::{Clipping, Quantisation};
use crate::locking::locked;
use crate::quantisation::Extremes;
use crate::recon::calibrate::contrasts;
use crate::recon::report::Counts;
use crate::recon::run::{Encoding, Job, SliceSink, TaskGroup, Workers};
use crate::recon::schedule::Plan;
use crate::recon::setup::Setup;
use crate::stream::Watcher;
use crate::{Progress, Result};

/// The range comes from all slices if they are this few.
const FEW_SLICES: usize = 32;
/// Otherwise it comes from up to this many runs of slices that are evenly spread, and from one where the contrast is highest.
const SPREAD_RUNS: usize = 7;
const SLICES_IN_RUN: usize = 4;
/// The share of the sampled range that is added on each side, for the slices that were not seen.
const HEADROOM: f64 = 0.1;
/// A range that was found may clip this share of the voxels.
const MOST_CLIPPED: f64 = 1e-5;

impl SliceSink for Mutex<Extremes> {
    type TaskState = ();

    fn encoding(&self) -> Encoding {
        Encoding::ExtremesOnly
    }

    fn put(&self, (): &mut (), _: Range<usize>, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn end_task(&self, (): &mut (), _: Range<usize>, counts: Counts) -> Result<()> {
        let mut all = locked(self);
        *all = all.joined(counts.clipping.seen);
        Ok(())
    }
}

pub(super) fn find_quantisation(
    bits: u32,
    job: &Job,
    workers: &mut Workers,
    progress: Watcher,
) -> Result<Quantisation> {
    let setup = &job.setup;
    let is_joined = job.slabs.are_joined(setup) || setup.is_iterative_in_3d();
    let takes_all = setup.all_slices().len() <= FEW_SLICES || is_joined && setup.times() <= 2;
    let groups = if takes_all {
        vec![TaskGroup::of_job(job)]
    } else if is_joined || setup.slices.len() <= SLICES_IN_RUN {
        let whole =
            |time| TaskGroup::whole(setup.numbers_at_time(time, &setup.slices), Plan::task_slices_of(job));
        sampled_times(setup).map(whole).collect()
    } else {
        sampled_runs(job)?
    };
    let seen = Mutex::new(Extremes::default());
    workers.run(job, groups, &seen, &mut |own| {
        progress(Progress { done: 0, total: setup.all_slices().len(), ..own })
    })?;
    Ok(Quantisation { bits, range: locked(&seen).range(if takes_all { 0.0 } else { HEADROOM }) })
}

/// Makes some `slices`, and keeps nothing of them.
pub(in crate::recon) fn make_and_drop(job: &Job, slices: Range<usize>, workers: &mut Workers) -> Result<()> {
    let group = TaskGroup::whole(slices, job.slabs.rows);
    workers
        .run(job, vec![group], &Mutex::new(Extremes::default()), &mut |_| ControlFlow::Continue(()))
        .map(drop)
}

/// The first, the middle and the last time. A single volume has only one.
fn sampled_times(setup: &Setup) -> impl Iterator<Item = usize> {
    let last = setup.times() - 1;
    std::collections::BTreeSet::from([0, last / 2, last]).into_iter()
}

fn sampled_runs(job @ Job { setup, .. }: &Job) -> Result<Vec<TaskGroup>> {
    let all = &setup.slices;
    // Each run brings the rows that it needs, so fewer runs are taken where those are many.
    let halo = setup.frame_halo() + job.rows_for(&(all.start..all.start + 1)).all.len() / 2;
    let runs = (all.len() / (4 * halo).max(1)).clamp(2, SPREAD_RUNS);
    let spread = (0..runs).map(|run| all.start + (2 * run + 1) * all.len() / (2 * runs));

    let contrasts = job.first_device().cpu().pool.install(|| contrasts(&setup.scan))?;
    let contrast = |&row: &usize| contrasts[setup.binning.raw_rows(&(row..row)).start];
    let rows = setup.central_rows();
    let strongest_row = rows.clone().max_by(|one, other| contrast(one).total_cmp(&contrast(other)));
    let strongest = strongest_row.map(|row| all.start + (row - rows.start) * all.len() / rows.len());

    let run_around = |(time, middle): (usize, usize)| {
        // A run that starts at a multiple of its length lies in one layer of a GPU's tiles.
        let first = (middle - middle % SLICES_IN_RUN).clamp(all.start, all.end - SLICES_IN_RUN);
        TaskGroup::whole(setup.numbers_at_time(time, &(first..first + SLICES_IN_RUN)), SLICES_IN_RUN)
    };
    // In a time series, the spread runs are also spread over the times.
    let spread = spread.enumerate().map(|(run, middle)| ((2 * run + 1) * setup.times() / (2 * runs), middle));
    let strongest = sampled_times(setup).filter_map(|time| Some((time, strongest?)));
    Ok(spread.chain(strongest).map(run_around).collect())
}

/// The plan to start anew with, if a range that was found from a few slices has clipped too many of all.
pub(super) fn widened_range(setup: &Setup, plan: &Plan, clipping: Clipping) -> Option<Plan> {
    let guessed = plan.quantisation.filter(|_| setup.values.range.is_none() && !plan.is_range_exact)?;
    (clipping.share_of(setup.stack_shape()) > MOST_CLIPPED).then(|| Plan {
        quantisation: Some(Quantisation { range: clipping.seen.range(0.0), ..guessed }),
        is_range_exact: true,
        ..plan.clone()
    })
}
