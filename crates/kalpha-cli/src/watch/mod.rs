//! `kalpha watch`.
//!
//! All that it must remember over a restart is in the batch's index.

pub mod search;
mod tracking;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Args;
use kalpha::internal::{Destination, Stamp, VolumeFile, is_being_written, is_frame_name, is_glob};
use kalpha::{Device, DeviceId, FollowOptions, Output};
use serde_json::Value;

use self::search::Search;
use self::tracking::Tracked;
use crate::batch::{self, BatchFlags, Index, Item, Record, State, Table, names};
use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, INTERRUPTED, Result};
use crate::patience::{self, Patience};
use crate::recon::worker::{Target, Worker};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// The ending of the numbered folders that the volumes of scans that have changed are moved to.
const EARLIER: &str = "earlier";

#[derive(Args)]
#[command(
    after_help = "It runs until Ctrl-C. Started again, it goes on where it was. Its index.html lists all scans and failures.

Examples:
  kalpha watch raw --config settings.toml -o 'volumes/{name}.zarr'
  kalpha watch 'raw/*/*.nx' --entry all --table shift.csv -o 'volumes/{parent}/{name}_{entry}.h5'"
)]
#[command(mut_arg("settle", |flag| flag.help("Take a scan as whole only when its files have not changed for this many seconds [default: 10]")))]
#[command(mut_arg("force", |flag| flag.help("Replace an output that is in the way [default: move the earlier volume of a scan that has changed into a folder beside it, and replace nothing]")))]
pub struct Watch {
    /// The folder in which the scans appear, or a glob of the scans in quotes
    #[arg(value_name = "FOLDER", required = true)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    batch: BatchFlags,
    #[command(flatten)]
    patience: Patience,
    /// End when there has been nothing to do or to wait for in this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = patience::seconds, help_heading = patience::HEADING)]
    until_idle: Option<Duration>,
}

struct Watcher<'a> {
    watch: &'a Watch,
    console: &'a Console,
    worker: Worker<'a>,
    host: Device,
    index: Index,
    /// When this process began, as a record has times.
    started: u64,
    table: Option<Table>,
    /// The state of the table's file when it was last read.
    table_stamp: Option<Stamp>,
    scans: BTreeMap<PathBuf, Tracked>,
    /// The number of times that this process has tried an item.
    tried: usize,
    /// The number of volumes that it has made.
    made: usize,
    /// The outputs whose last try has failed.
    failed: BTreeSet<PathBuf>,
}

impl Watch {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        if let Some(place) = self.inputs.iter().find(|place| !place.is_dir() && !is_glob(place)) {
            return Err(Failure::at(place)(
                "is not a folder. Give the folder in which the scans appear, or a glob of them in quotes",
            ));
        }
        let Some(index) = self.batch.index()?.filter(|_| self.batch.is_batch()) else {
            return Err(Failure::usage(
                "each scan needs its own output. Put {name} in -o, as in 'volumes/{name}.h5'",
            ));
        };
        common.scan_options(&self.batch.settings().arguments()?).map(drop)?;
        Output::new(&self.batch.output).force(true).check_ahead()?;
        let table_stamp = self.batch.table_stamp();
        let table = self.batch.read_table()?;
        let mut worker = Worker::new(common, console, None);
        worker.devices()?;
        let host = common.open(DeviceId::Cpu)?;
        index.write_page()?;
        console.stop_promptly();
        console.say(format_args!(
            "Watching for scans until Ctrl-C. They are listed in {}",
            index.page().display()
        ));
        Watcher {
            watch: &self,
            console,
            worker,
            host,
            index,
            started: batch::milliseconds_now(),
            table,
            table_stamp,
            scans: BTreeMap::new(),
            tried: 0,
            made: 0,
            failed: BTreeSet::new(),
        }
        .run()
    }
}

impl Watcher<'_> {
    fn run(mut self) -> Result<Value> {
        let mut last_busy = Instant::now();
        while self.console.check_interrupt().is_ok() {
            self.read_table_again();
            self.find_scans();
            let mut waiting: Vec<_> = self
                .scans
                .iter()
                .filter(|(_, own)| !own.is_handled)
                .map(|(scan, own)| (own.recorded(), scan.clone()))
                .collect();
            waiting.sort();
            for (_, scan) in &waiting {
                self.attend_to(scan)?;
                last_busy = Instant::now();
            }
            if waiting.is_empty() && self.watch.until_idle.is_some_and(|idle| last_busy.elapsed() >= idle) {
                break;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        let counts = format!(
            "{} scan(s) were reconstructed, and {} failed. See {}",
            self.made,
            self.failed.len(),
            self.index.page().display()
        );
        if !self.failed.is_empty() {
            return Err(Failure { is_result: false, ..Failure::new(counts) });
        }
        self.console.say(counts);
        Ok(Value::Null)
    }

    /// Takes a table that has changed, so that scans whose lines have changed are made again. A faulty one does not count.
    fn read_table_again(&mut self) {
        let stamp = self.watch.batch.table_stamp();
        if std::mem::replace(&mut self.table_stamp, stamp) == stamp {
            return;
        }
        match self.watch.batch.read_table() {
            Ok(table) => {
                self.table = table;
                self.scans.values_mut().for_each(|own| own.is_handled = false);
            }
            Err(failure) => {
                self.console.warn(&[format!("the table stays as it was, since {}", failure.message)])
            }
        }
    }

    fn find_scans(&mut self) {
        let outputs = Path::new(".").join(names::fixed_folder(&self.watch.batch.output)).canonicalize().ok();
        let search = Search { is_known: &|path| self.scans.contains_key(path), outputs };
        let found: Vec<_> = self.watch.inputs.iter().flat_map(|place| search.scans_of(place)).collect();
        let mut known = std::mem::take(&mut self.scans);
        for scan in found {
            let mut tracked = known.remove(&scan).unwrap_or_else(|| Tracked::new(&scan));
            tracked.look(&scan);
            self.scans.entry(scan).or_insert(tracked);
        }
    }

    /// Reconstructs each item of a scan that has come to rest. It fails only if the user stops it.
    fn attend_to(&mut self, scan: &Path) -> Result<()> {
        let Some(tracked) = self.scans.get_mut(scan) else { return Ok(()) };
        tracked.look(scan);
        let Patience { settle, timeout } = self.watch.patience;
        if tracked.quiet() < settle.unwrap_or(FollowOptions::USUAL_SETTLE) {
            return Ok(());
        }
        let may_still_grow = tracked.quiet() < timeout.unwrap_or(FollowOptions::USUAL_TIMEOUT);
        let stamp = tracked.stamp();
        let inputs = [scan.to_owned()];
        let items = self.watch.batch.items_of(&inputs, self.table.as_ref());
        let mut items = items
            .inspect_err(|failure| self.console.warn(std::slice::from_ref(&failure.message)))
            .unwrap_or_default();
        items.retain(|item| !self.is_settled(item, &stamp));
        if !items.is_empty()
            && (self.is_volume(scan) || scan.is_file() && is_frame_name(scan) && !batch::is_stack(scan))
        {
            items.clear();
        }
        let is_unfinished = |item: &Item| {
            let options =
                item.settings.arguments().and_then(|arguments| self.worker.common.scan_options(&arguments));
            options.is_ok_and(|options| is_being_written(&inputs, &options))
        };
        if may_still_grow && items.last().is_some_and(is_unfinished) {
            return Ok(());
        }
        if !items.is_empty() && self.table.as_ref().is_some_and(|table| !table.has_line_for(&inputs)) {
            self.console.say(format_args!("The table has no line for {}", scan.display()));
        }
        self.scans.entry(scan.to_owned()).and_modify(|tracked| tracked.is_handled = true);
        items.iter().try_for_each(|item| self.reconstruct(item, &stamp))
    }

    /// Whether a file or folder is a volume that kalpha has written.
    fn is_volume(&self, path: &Path) -> bool {
        VolumeFile::open(path, &self.host).is_ok_and(|volume| volume.is_reconstructed())
    }

    /// Whether the index says that an item, whose files have this `stamp`, needs no more work. A volume that was made and is gone
    /// has been moved on purpose. What has failed is tried again after a restart.
    fn is_settled(&self, item: &Item, stamp: &Option<String>) -> bool {
        let output = names::filled(&self.watch.batch.output, item);
        let wanted = Record::new(item, &output).with_stamp(stamp.clone());
        let earlier = self.index.record_of(&output).filter(|earlier| earlier.is_same_work_as(&wanted));
        earlier.is_some_and(|earlier| {
            earlier.state == State::Done || earlier.state == State::Failed && earlier.started >= self.started
        })
    }

    /// Reconstructs an item whose files have this `stamp`, and lists it. It fails only if the user stops it.
    fn reconstruct(&mut self, item: &Item, stamp: &Option<String>) -> Result<()> {
        self.console.check_interrupt()?;
        self.tried += 1;
        self.console.begin(item, self.tried);
        let target = Target::new(&self.watch.batch, item);
        let record = Record::new(item, &target.path).with_stamp(stamp.clone());
        let mut listed_as = target.path.clone();
        let outcome = match self.index.record_of(&target.path) {
            Some(other) if !other.is_of_scan_of(&record) && Path::new(&other.input).exists() => {
                // The output's own record stays that of the other scan.
                listed_as.as_mut_os_string().push(format!(" of {item}"));
                Err(batch::shared_output(&other.input, item, &target.path))
            }
            earlier => {
                // An index that cannot be written is reported at the end of the work.
                let _ = self.index.store(&target.path, &record);
                let may_be_outdated = earlier.is_some_and(|earlier| {
                    earlier.state != State::Failed || !earlier.is_same_work_as(&record)
                });
                match self.attempt(item, &target) {
                    Err(failure) if failure.is_of_output && may_be_outdated => {
                        self.make_room(item, target).and_then(|target| self.attempt(item, &target))
                    }
                    outcome => outcome,
                }
            }
        };
        if outcome.as_ref().is_err_and(|failure| failure.status == INTERRUPTED) {
            return outcome.map(drop);
        }
        self.worker.list(&self.index, &listed_as, record, &outcome);
        if self.console.end(outcome.map_err(Failure::of_scan)).is_some() {
            self.failed.insert(listed_as);
        } else {
            self.failed.remove(&listed_as);
            self.made += 1;
        }
        Ok(())
    }

    /// Reconstructs an item. Not even a fault of kalpha's own ends the watch.
    fn attempt(&mut self, item: &Item, target: &Target) -> Result<Value> {
        catch_unwind(AssertUnwindSafe(|| self.worker.reconstruct(item, target))).unwrap_or_else(|_| {
            self.worker.close_devices();
            Err(Failure::new("kalpha has failed within itself. Please report that"))
        })
    }

    /// Moves what was made of an earlier state of the scan into a folder beside it. The target that it gives drops unfinished work.
    fn make_room(&self, item: &Item, target: Target) -> Result<Target> {
        let mut files = Destination::files_at(&target.path);
        let scan = names::home_of(&item.inputs).canonicalize().unwrap_or_default();
        let holds_scan =
            files.iter().any(|file| file.canonicalize().is_ok_and(|file| scan.starts_with(file)));
        if holds_scan || !files.is_empty() && !self.is_volume(&Destination::name_at(&target.path, 0)) {
            return Ok(target);
        }
        files.extend(target.report.clone().filter(|report| report.exists()));
        let place_in = |number: usize, file: &Path| {
            file.with_file_name(format!("{number}.{EARLIER}")).join(file.file_name().unwrap_or_default())
        };
        let number = (1..)
            .find(|&number| files.iter().all(|file| !place_in(number, file).exists()))
            .unwrap_or_default();
        for file in &files {
            let place = place_in(number, file);
            std::fs::create_dir_all(place.with_file_name(""))
                .and_then(|()| std::fs::rename(file, &place))
                .map_err(Failure::at(file))?;
        }
        if let Some(first) = files.first() {
            self.console.say(format_args!(
                "The scan or its settings have changed, so its earlier volume is now {}",
                place_in(number, first).display()
            ));
        }
        Ok(target.replacing_volume())
    }
}
