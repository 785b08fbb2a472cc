//! The one order in which resumable work is done: settle a plan, look at what is stored, make the rest, and publish.

use std::ops::ControlFlow;
use std::path::Path;

use kalpha_io::Workplace;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{AlgorithmCheck, Identity, Ledger, Record, Share};
use crate::error::{Error, ErrorKind, Result, error};
use crate::stream::{Watcher, tell};

/// The most shards that an error lists.
const MOST_LISTED: usize = 20;

/// Work on one output that can be stopped, and shared among processes.
pub(crate) trait Resumable {
    /// All that the first run chooses, and every later one must keep.
    type Plan: Serialize + DeserializeOwned;
    type Stored: Inventory;
    type Report;

    /// What the work makes, in the plural, such as "slices".
    const STEPS: &'static str;

    /// Makes the plan for work that has not begun.
    fn new_plan(&mut self, progress: Watcher) -> Result<Self::Plan>;

    /// Finds what the folder `place` holds of one shard, or of all.
    fn read_stored(
        &mut self,
        record: &Record<Self::Plan>,
        place: &Path,
        shard: Option<usize>,
        progress: Watcher,
    ) -> Result<Self::Stored>;

    /// Makes and stores what is missing, and notes it in `stored`. The progress counts only what it makes.
    fn make_missing(&mut self, stored: &mut Self::Stored, place: &Workplace, progress: Watcher)
    -> Result<()>;

    /// The plan to start anew with, if the complete work shows that its own was wrong.
    fn better_plan(&self, _: &Self::Stored) -> Option<Self::Plan> {
        None
    }

    /// The report of work that is complete and not yet published. `before` is what earlier runs had stored.
    fn report(&mut self, stored: &Self::Stored, before: Tally, warnings: Vec<String>) -> Self::Report;

    /// Gives the output its name.
    fn publish(
        &mut self,
        stored: &Self::Stored,
        place: &Workplace,
        report: &mut Self::Report,
        progress: Watcher,
    ) -> Result<()>;
}

/// What is stored of the shards that one run is concerned with.
pub(crate) trait Inventory {
    fn tally(&self) -> Tally;

    /// The numbers of the shards that lack something.
    fn missing_shards(&self) -> Vec<usize>;
}

/// How many steps are stored, of how many.
#[derive(Clone, Copy)]
pub(crate) struct Tally {
    pub done: usize,
    pub total: usize,
}

/// Does the ledger's share of some work.
pub(crate) fn drive<W: Resumable>(
    work: &mut W,
    mut ledger: Ledger<W::Plan>,
    progress: Watcher,
) -> Result<W::Report> {
    let mut record = match ledger.record.take() {
        Some(record) => record,
        None => ledger.settle(work.new_plan(progress)?)?,
    };
    let (stored, before) = loop {
        let mut stored = work.read_stored(&record, ledger.place.path(), ledger.share.shard(), progress)?;
        let before = stored.tally();
        if before.done < before.total {
            if ledger.share == Share::Finish {
                return Err(incomplete(&ledger.output, &stored.missing_shards(), record.shards));
            }
            let of_all = &mut |own: crate::Progress| {
                progress(crate::Progress { done: before.done + own.done, total: before.total, ..own })
            };
            let made = work.make_missing(&mut stored, &ledger.place, of_all);
            ledger.place.check_held()?;
            made.map_err(|error| with_resume_hint(error, stored.tally(), W::STEPS))?;
        }
        let may_start_anew = ledger.share == Share::All
            && record.shards == 1
            && !Workplace::is_publishing(ledger.place.path());
        match may_start_anew.then(|| work.better_plan(&stored)).flatten() {
            Some(plan) => record = ledger.settle(plan)?,
            None => break (stored, before),
        }
    };

    let mut report = work.report(&stored, before, ledger.warnings);
    if ledger.share.shard().is_some() {
        ledger.place.sync(&mut || tell(progress, [before.total; 2], None).is_ok())?;
    } else {
        let published = work.publish(&stored, &ledger.place, &mut report, progress);
        published.map_err(|error| with_resume_hint(error, stored.tally(), W::STEPS))?;
        ledger.place.end()?;
    }
    Ok(report)
}

/// Which of `count` shards still have work to do in the folder `place`, by what `read_stored` finds there. Nothing is locked or changed.
pub(crate) fn missing_shards<P: DeserializeOwned, S: Inventory>(
    place: &Path,
    identity: &Identity,
    count: usize,
    check: AlgorithmCheck<P>,
    read_stored: impl FnOnce(&Record<P>, Watcher) -> Result<S>,
) -> Result<Vec<usize>> {
    let share = Share::Shard { index: 0, count };
    share.check()?;
    match Record::peek(place, identity, share, check)? {
        Some(record) => Ok(read_stored(&record, &mut |_| ControlFlow::Continue(()))?.missing_shards()),
        None => Ok((0..count).collect()),
    }
}

/// The error for [`Share::Finish`], when these shards lack something.
fn incomplete(output: &Path, shards: &[usize], count: usize) -> Error {
    let mut listed: Vec<_> = shards.iter().take(MOST_LISTED).map(usize::to_string).collect();
    listed.extend((shards.len() > MOST_LISTED).then(|| "more".into()));
    error!(
        Output,
        "{} is not finished: of its {count} shards, the parts of {} are missing or damaged. Run those again, or submit the same command again",
        output.display(),
        listed.join(", ")
    )
}

/// The same failure, with what becomes of the work.
fn with_resume_hint(error: Error, Tally { done, total }: Tally, steps: &str) -> Error {
    let hint = format!("{done} of {total} {steps} are kept, and the same command goes on from there");
    match error.kind() {
        _ if done == 0 => error,
        ErrorKind::Interrupted => error!(Interrupted, "interrupted; {hint}"),
        kind => Error::new(kind, format!("{error}. {hint}")),
    }
}
