//! `kalpha recon`.

pub mod config;
mod follow;
mod summary;
pub mod worker;

use std::path::PathBuf;

use clap::Args;
use kalpha::Share;
use kalpha::internal::needs_given_angles;
use serde_json::Value;

use self::config::Saved;
pub use self::summary::conclude;
use self::worker::{Cluster, Target, Worker};
use crate::batch::{self, BatchFlags, Index, Item, Record};
use crate::cluster::{ClusterFlags, Invocation};
use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, INTERRUPTED, Result};
use crate::flags::Inputs;
use crate::patience::{self, Patience};

#[derive(Args)]
#[command(after_help = "Examples:
  kalpha recon scan.h5 -o slices
  kalpha recon scan.xtekct -o volume.tif
  kalpha recon scan.h5 --zingers --rings vo --delta-beta 100 --bits 16 -o volume.zarr --report scan.html
  kalpha recon scans/*.h5 --config settings.toml -o 'volumes/{name}.h5'
  kalpha recon growing.h5 --follow --angles 0:180:0.1 -o volume.zarr
  kalpha recon film.h5 --window 180 -o series.zarr
  kalpha recon frames/ --angles 0:180:inclusive --center 1023.5 -o volume.h5
  kalpha recon scan.h5 --center 1023.5 --method tv -o slices
  kalpha recon fan.npy --data attenuation --sinograms --angles 0:360 --center 279.5 \\
    --beam fan --source-axis 410mm --source-detector 550mm --pixel-size 200um -o slice.tif
  kalpha recon cone.h5 --beam cone --source-axis 100mm --source-detector 600mm --pixel-size 100um -o slices
  kalpha recon chip.h5 --lamino 30 --center 1023.5 --slices 200 -o slices")]
#[command(mut_arg("settle", |flag| flag.requires("follow")), mut_arg("timeout", |flag| flag.requires("follow")))]
pub struct Recon {
    #[command(flatten)]
    scan: Inputs,
    #[command(flatten)]
    batch: BatchFlags,
    /// Take the scans as the parts of one tall sample, in their order along z, and join their volumes. A scanner's stacked scan needs only its folder
    #[arg(long, conflicts_with = "follow")]
    stitch: bool,
    /// Write the options of this run to a settings file, for --config
    #[arg(long, value_name = "FILE.toml", conflicts_with = "shard")]
    save_config: Option<PathBuf>,
    /// Read the frames as they arrive, and reconstruct the scan as soon as it is whole
    #[arg(long, conflicts_with_all = ["shard", "finish", "slurm"], help_heading = patience::HEADING)]
    follow: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    cluster: ClusterFlags,
}

/// One command's work on its scans.
struct Run<'a> {
    recon: &'a Recon,
    console: &'a Console,
    worker: Worker<'a>,
    index: Option<Index>,
}

impl Recon {
    pub fn run(self, invocation: Invocation, common: &Common, console: &Console) -> Result<Value> {
        let items = self.items(console)?;
        let saved = self
            .save_config
            .as_deref()
            .map(|path| Saved::new(invocation, path, self.batch.force))
            .transpose()?;
        // Only the command that finishes an output knows how it has ended.
        let is_finishing =
            self.cluster.shards().is_none() && !matches!(self.cluster.share(), Share::Shard { .. });
        let index = self.batch.index()?.filter(|_| is_finishing);
        console.stop_promptly();
        let worker = Worker::new(common, console, Some(Cluster { flags: &self.cluster, invocation }));
        let mut run = Run { recon: &self, console, worker, index };
        if items.len() > 1 && !self.stitch {
            return run.reconstruct_all(&items, saved);
        }
        let summary = run.reconstruct(&items)?;
        // The plan of one scan must not override the angles that later scans record.
        let has_plan = self.follow
            && saved.is_some()
            && !needs_given_angles(&items[0].inputs, &items[0].settings.arguments()?.scan_options()?);
        let saved = saved.map(|saved| if has_plan { saved.without("angles") } else { saved });
        let remark = summary["center_uncertainty"]
            .is_number()
            .then(|| format!("In this scan, the centre was found at {}", summary["center"]));
        saved.map_or(Ok(()), |saved| saved.write(remark)).map(|()| summary)
    }

    fn items(&self, console: &Console) -> Result<Vec<Item>> {
        if self.follow && (self.scan.inputs.len() > 1 || self.batch.takes_all_entries()) {
            return Err(Failure::usage(
                "--follow takes one scan. Put a glob of its frames in quotes. For many scans, use kalpha watch",
            ));
        }
        let inputs = if self.follow {
            self.scan.inputs.clone()
        } else {
            self.scan.inputs.iter().flat_map(|input| batch::expanded(input)).collect()
        };
        let scans = batch::scans(&inputs, self.batch.is_batch() || self.stitch);
        let table = self.batch.read_table()?;
        console.warn(table.as_ref().and_then(|table| table.doubt(&scans)).as_slice());
        let of_scans = scans.iter().map(|scan| self.batch.items_of(scan, table.as_ref()));
        let items = of_scans.collect::<Result<Vec<_>>>()?.concat();
        if !self.stitch {
            batch::check_outputs(&items, &self.batch.output)?;
        }
        Ok(items)
    }
}

impl Run<'_> {
    /// Goes on after a scan that fails, and fails at the end.
    fn reconstruct_all(&mut self, items: &[Item], saved: Option<Saved>) -> Result<Value> {
        let mut statuses = Vec::new();
        let mut failed = Vec::new();
        for (number, item) in items.iter().enumerate() {
            self.console.check_interrupt()?;
            self.console.begin(item, format_args!("{}/{}", number + 1, items.len()));
            let outcome = match self.reconstruct(std::slice::from_ref(item)) {
                Err(failure) if failure.status == INTERRUPTED => return Err(failure),
                outcome => outcome.map_err(Failure::of_scan),
            };
            if let Some(status) = self.console.end(outcome) {
                statuses.push(status);
                failed.push(item.to_string());
            }
        }
        if let Some(index) = self.index.as_ref().filter(|index| index.page().exists()) {
            self.console.say(format_args!("The scans are listed in {}", index.page().display()));
        }
        let has_success = failed.len() < items.len();
        saved.filter(|_| has_success).map_or(Ok(()), |saved| saved.write(None))?;
        let Some(&least_status) = statuses.iter().min() else { return Ok(Value::Null) };
        let message = format!("{} of {} scans failed: {}", failed.len(), items.len(), failed.join(", "));
        Err(Failure {
            status: if has_success { 1 } else { least_status },
            is_result: false,
            ..Failure::new(message)
        })
    }

    /// Makes one output, and lists it in the index. There are several `parts` only if those are to be stitched.
    fn reconstruct(&mut self, parts: &[Item]) -> Result<Value> {
        let Self { recon, worker, .. } = self;
        let item = &parts[0];
        let target = Target::new(&recon.batch, item);
        let started = Record::new(item, &target.path);
        // A refusal to replace a volume does not take that one out of the index.
        let has_volume = || {
            self.index
                .as_ref()
                .and_then(|index| index.record_of(&target.path))
                .is_some_and(|record| record.state == batch::State::Done)
                && target.exists()
        };
        let outcome = if recon.stitch {
            worker.reconstruct_stack(parts, &target)
        } else if recon.follow {
            follow::reconstruct(worker, item, target.clone(), recon.patience.options())
        } else {
            worker.reconstruct(item, &target)
        };
        if let Some(index) = self.index.as_ref().filter(|_| outcome.is_ok() || !has_volume()) {
            worker.list(index, &target.path, started, &outcome);
        }
        outcome
    }
}
