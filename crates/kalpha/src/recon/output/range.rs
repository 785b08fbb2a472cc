//! Finding the range of the integers, where the user gave none.
//!
//! A few slices are reconstructed first. If their range proves too narrow for the whole volume, the work starts anew.

use std::ops::Range;
use std::sync::Mutex;

use super::quantisation::Extremes;
use super::{Clipping, Quantisation};
use crate::recon::calibrate::contrasts;
use crate::recon::report::Counts;
use crate::recon::run::{Encoding, Job, SliceSink, TaskGroup, Workers, locked};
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
    let all = &job.setup.slices;
    let takes_all =
        all.len() <= FEW_SLICES || job.slabs.are_joined(&job.setup) || job.setup.is_iterative_in_3d();
    let groups = if takes_all {
        vec![TaskGroup::whole(all.clone(), Plan::task_slices_of(job))]
    } else {
        sampled_runs(job)?
    };
    let seen = Mutex::new(Extremes::default());
    workers.run(job, groups, &seen, &mut |own| progress(Progress { done: 0, total: all.len(), ..own }))?;
    Ok(Quantisation { bits, range: locked(&seen).range(if takes_all { 0.0 } else { HEADROOM }) })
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

    let run_around = |middle: usize| {
        // A run that starts at a multiple of its length lies in one layer of a GPU's tiles.
        let first = (middle - middle % SLICES_IN_RUN).clamp(all.start, all.end - SLICES_IN_RUN);
        TaskGroup::whole(first..first + SLICES_IN_RUN, SLICES_IN_RUN)
    };
    Ok(spread.chain(strongest).map(run_around).collect())
}

/// The plan to start anew with, if a range that was found from a few slices has clipped too many of all.
pub(super) fn widened_range(setup: &Setup, plan: &Plan, clipping: Clipping) -> Option<Plan> {
    let guessed = plan.quantisation.filter(|_| setup.values.range.is_none() && !plan.is_range_exact)?;
    (clipping.share_of(setup.volume_shape()) > MOST_CLIPPED).then(|| Plan {
        quantisation: Some(Quantisation { range: clipping.seen.range(0.0), ..guessed }),
        is_range_exact: true,
        ..plan.clone()
    })
}
