//! Going on with work that was stopped, and sharing it among processes.
//!
//! The first run on an output settles a record: the settings, the inputs' identity, and a plan. Every later one, be it a
//! shard or a rerun, must agree with the first two, and takes the plan.

mod driver;
mod identity;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kalpha_io::{Entry, Workplace};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::driver::{Inventory, Resumable, Tally, drive, missing_shards};
pub(crate) use self::identity::Identity;
use crate::Output;
use crate::error::{Result, error};

/// Format 2 has the records and journals of format 1. Its outputs have a fingerprint, and a TIFF stack a longer header.
const FORMAT: u32 = 2;
const NEWER: &str = "its record is from a newer kalpha";
/// The start of the change that is reported where the algorithm is no longer the one that began the work.
const OTHER_ALGORITHM: &str = "another kalpha began it with a different algorithm";
const MOST_SHARDS: usize = 100_000;
/// What is known to be on the disk is read back in full for this long, and from then on only looked at.
const PATIENCE: Duration = Duration::from_secs(10);

/// The part of the work on an output that one call does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Share {
    /// All that is still missing. Then it finishes the output.
    #[default]
    All,
    /// One of some equal shares, of which it stores what is missing. It finishes and deletes nothing.
    Shard {
        /// This shard's number, from 0.
        index: usize,
        /// The number of shards.
        count: usize,
    },
    /// It checks what the shards have stored, and finishes the output. It is an error if any is missing.
    Finish,
}

impl Share {
    pub(crate) fn shard(self) -> Option<usize> {
        if let Self::Shard { index, .. } = self { Some(index) } else { None }
    }

    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self::Shard { index, count } if index >= count || count > MOST_SHARDS => Err(error!(
                Argument,
                "--shard {index}/{count}: shards count from 0 to one less than their number, which is 1 to {MOST_SHARDS}"
            )),
            _ => Ok(()),
        }
    }
}

/// The steps of each of `count` shards.
pub(crate) fn shares(steps: usize, count: usize) -> Vec<Range<usize>> {
    let first = |shard: usize| (shard as u128 * steps as u128 / count as u128) as usize;
    (0..count).map(|shard| first(shard)..first(shard + 1)).collect()
}

/// Like [`shares`], for slices. The Fourier transforms take those in pairs, and another pairing would round differently.
pub(crate) fn shares_of_pairs(slices: usize, count: usize) -> Vec<Range<usize>> {
    let first = |pair: usize| (2 * pair).min(slices);
    shares(slices.div_ceil(2), count).into_iter().map(|pairs| first(pairs.start)..first(pairs.end)).collect()
}

/// Says why this version would compute other values than the one that made a plan, if it would.
pub(crate) type AlgorithmCheck<'a, P> = &'a dyn Fn(&P) -> Option<&'static str>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Record<P> {
    kalpha_resume: u32,
    kalpha_version: String,
    identity: Identity,
    pub shards: usize,
    pub plan: P,
}

impl<P> Record<P> {
    /// Whether the work was begun in format 1, whose headers the rest of it must have too.
    pub fn is_of_first_format(&self) -> bool {
        self.kalpha_resume == 1
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }
}

impl<P: DeserializeOwned> Record<P> {
    /// The record in the folder `place`, if it has one. The inner error says why it is not of this work.
    fn read(
        place: &Path,
        identity: &Identity,
        share: Share,
        check: AlgorithmCheck<P>,
    ) -> Result<Option<std::result::Result<Self, String>>> {
        let Some(bytes) = Workplace::record_in(place)? else { return Ok(None) };
        let stored: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let changes = match serde_json::from_value::<Record<Value>>(stored.clone()) {
            _ if stored["kalpha_resume"].as_u64() > Some(FORMAT.into()) => vec![NEWER.into()],
            Ok(record) => {
                let count = if let Share::Shard { count, .. } = share { count } else { record.shards };
                let about_shards = (count != record.shards)
                    .then(|| format!("the number of shards was {}, and is {count}", record.shards));
                record.identity.changes(identity).into_iter().chain(about_shards).collect()
            }
            Err(_) => Vec::new(),
        };
        if !changes.is_empty() {
            return Ok(Some(Err(changes.join("; "))));
        }
        let Ok(record) = serde_json::from_value::<Self>(stored) else {
            return Ok(Some(Err("its record is damaged".into())));
        };
        Ok(Some(match check(&record.plan) {
            Some(change) => Err(format!("{OTHER_ALGORITHM} ({change})")),
            None => Ok(record),
        }))
    }

    /// The record in the folder `place`, which must be of this work. Nothing is locked or changed.
    fn peek(
        place: &Path,
        identity: &Identity,
        share: Share,
        check: AlgorithmCheck<P>,
    ) -> Result<Option<Self>> {
        Self::read(place, identity, share, check)?
            .transpose()
            .map_err(|changes| refusal(place, &changes, share))
    }
}

fn refusal(place: &Path, changes: &str, share: Share) -> crate::Error {
    let remedy = if share == Share::All { "add --force" } else { "remove that folder" };
    let advice = if changes.contains(identity::READ_OTHERWISE) {
        format!("Its slices were made from a wrong reading, so {remedy} to start anew")
    } else if changes.starts_with(OTHER_ALGORITHM) {
        format!("The results of the two must not mix, so {remedy} to start anew")
    } else {
        format!("Run the command that began it, or {remedy} to start anew")
    };
    error!(
        Output,
        "{} holds unfinished work that this command cannot go on with: {changes}. {advice}",
        place.display()
    )
}

/// One run's hold on the folder in which an output is made.
pub(crate) struct Ledger<'a, P> {
    place: Workplace,
    /// The output's name, for messages.
    output: PathBuf,
    share: Share,
    identity: Identity,
    check: AlgorithmCheck<'a, P>,
    /// The record of earlier work that this run goes on with.
    record: Option<Record<P>>,
    warnings: Vec<String>,
}

impl<'a, P: Serialize + DeserializeOwned> Ledger<'a, P> {
    /// Other work in the folder `place` is refused. If the output may be replaced, it is dropped once there is a new plan.
    pub fn open(
        place: &Path,
        output: &Output,
        identity: Identity,
        check: AlgorithmCheck<'a, P>,
    ) -> Result<Self> {
        let share = output.part();
        let force = output.replaces();
        let output = output.path();
        share.check()?;
        let place = Workplace::claim(place, output, share.shard())?;
        let mut warnings = Vec::new();
        // A shard stores the record before any entry, so the journals are looked at first.
        let holds_work = place.holds_work()?;
        let record = match Record::<P>::read(place.path(), &identity, share, check)? {
            Some(Ok(record)) => Some(record),
            // A newer version may keep its entries where this one does not look.
            Some(Err(changes)) if share == Share::All && !holds_work && changes != NEWER => None,
            Some(Err(changes)) if share == Share::All && force => {
                warnings
                    .push(format!("unfinished work on {} was dropped, since {changes}", output.display()));
                None
            }
            Some(Err(changes)) => {
                let error = refusal(place.path(), &changes, share);
                place.leave();
                return Err(error);
            }
            None if share != Share::All && holds_work => {
                return Err(refusal(place.path(), "its record is gone", share));
            }
            None if share == Share::Finish => {
                return Err(error!(
                    Output,
                    "{}: no shard has begun on it, so there is nothing to finish. Look at their messages",
                    output.display()
                ));
            }
            None => None,
        };
        let version = record
            .as_ref()
            .map(|record| &record.kalpha_version)
            .filter(|&version| version != env!("CARGO_PKG_VERSION"));
        warnings.extend(version.map(|version| {
            format!("this goes on with the work of kalpha {version}, so the parts may differ by rounding")
        }));
        Ok(Self { place, output: output.to_owned(), share, identity, check, record, warnings })
    }

    /// Stores a record with `plan`, and gives it. A shard gets another's record instead, if that was quicker.
    fn settle(&self, plan: P) -> Result<Record<P>> {
        if self.share == Share::All {
            self.place.clear()?;
        }
        let shards = if let Share::Shard { count, .. } = self.share { count } else { 1 };
        let own = Record {
            kalpha_resume: FORMAT,
            kalpha_version: env!("CARGO_PKG_VERSION").into(),
            identity: self.identity.clone(),
            shards,
            plan,
        };
        self.place.offer(&serde_json::to_vec_pretty(&own).unwrap_or_default())?;
        Ok(Record::peek(self.place.path(), &self.identity, self.share, self.check)?.unwrap_or(own))
    }
}

/// The entries in the folder `place` that start `within` some steps and that an output still `holds`, by their first steps.
/// `holds` is told whether to read an entry's values back, or only to see that they are there.
pub(crate) fn sound_entries(
    place: &Path,
    within: Range<usize>,
    holds: &dyn Fn(&Entry, bool) -> bool,
    tell: &mut dyn FnMut() -> Result<()>,
) -> Result<BTreeMap<usize, Entry>> {
    let mut entries = Workplace::entries_in(place)?;
    let mut sound = BTreeMap::new();
    let started = Instant::now();
    entries.sort_by_key(|entry| (entry.is_synced, entry.steps.start));
    let is_moving = Workplace::is_publishing(place);
    for entry in entries.into_iter().filter(|entry| within.contains(&entry.steps.start)) {
        tell()?;
        if !sound.contains_key(&entry.steps.start)
            && (is_moving || holds(&entry, !entry.is_synced || started.elapsed() < PATIENCE))
        {
            sound.insert(entry.steps.start, entry);
        }
    }
    Ok(sound)
}
