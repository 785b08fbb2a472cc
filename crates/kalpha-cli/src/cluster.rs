//! The flags that share one output among processes, and their submission to Slurm.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::process::Stdio;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command};
use kalpha::Share;
use kalpha::internal::parameters;
use serde_json::{Value, json};

use crate::batch::Item;
use crate::console::Console;
use crate::failure::{Failure, Result};

/// The flags that are not passed on to the jobs, since the submitting command has done all that they ask for.
const NOT_PASSED_ON: [&str; 7] = ["slurm", "table", "sbatch", "config", "unset", "save-config", "json"];

#[derive(Args)]
#[command(next_help_heading = "Clusters")]
pub struct ClusterFlags {
    /// Do only shard I of N, counted from 0. When all N have ended, --finish makes the output
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<(usize, usize)>,
    /// Check what the shards have stored, and finish the output. It needs no GPU
    #[arg(long, conflicts_with = "shard")]
    finish: bool,
    /// Submit N shards to Slurm, and a job that finishes the output. A second run submits only what is missing
    #[arg(long, value_name = "N", conflicts_with_all = ["shard", "finish"], value_parser = clap::value_parser!(u32).range(1..))]
    slurm: Option<u32>,
    /// Options for sbatch, such as '--gpus=1 --cpus-per-task=16 --time=30'
    #[arg(long, value_name = "OPTIONS", requires = "slurm", allow_hyphen_values = true, value_parser = parse_options)]
    sbatch: Vec<std::vec::Vec<String>>,
}

/// A subcommand as it was typed.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    /// The words that start another process of kalpha.
    pub launcher: &'a [OsString],
    pub program: &'a Command,
    pub name: &'a str,
    pub given: &'a ArgMatches,
}

pub fn subcommand(program: &Command, name: &str) -> Command {
    let mut program = program.clone();
    program.build();
    program.find_subcommand(name).cloned().unwrap_or_default()
}

impl ClusterFlags {
    pub fn share(&self) -> Share {
        match self.shard {
            Some((index, count)) => Share::Shard { index, count },
            None if self.finish => Share::Finish,
            None => Share::All,
        }
    }

    /// The number of shards to submit to Slurm, if any are.
    pub fn shards(&self) -> Option<usize> {
        self.slurm.map(|count| count as usize)
    }

    /// Whether this process only checks or gathers, and so needs no GPU.
    pub fn needs_no_gpu(&self) -> bool {
        self.finish || self.slurm.is_some()
    }

    /// Submits the `missing` shards of the same command for one `item` of its batch if it has any, and the job that finishes.
    pub fn submit(
        &self,
        invocation: Invocation,
        item: Option<&Item>,
        missing: &[usize],
        console: &Console,
    ) -> Result<Value> {
        let count = self.shards().unwrap_or(1);
        let script = |share: &str| job_script(invocation, share, item);
        let runs: Vec<_> = missing
            .chunk_by(|one, next| one + 1 == *next)
            .map(|run| format!("{}-{}", run[0], run[run.len() - 1]))
            .collect();
        let shards = script(&format!("--shard=\"$SLURM_ARRAY_TASK_ID/{count}\""))?;
        let array = (!missing.is_empty())
            .then(|| self.sbatch("kalpha", Some(format!("--array={}", runs.join(","))), &shards))
            .transpose()?;
        // The last job runs after a failure too, to say what is missing.
        let last = self
            .sbatch(
                "kalpha-finish",
                array.as_ref().map(|job| format!("--dependency=afterany:{job}")),
                &script("--finish")?,
            )
            .map_err(|failure| match &array {
                Some(job) => Failure::new(format!(
                    "{}. The shards are job {job}; submit the same command again when they have ended",
                    failure.message
                )),
                None => failure,
            })?;
        console.say(match &array {
            Some(job) => format!(
                "Submitted {} of {count} shard(s) as job {job}, and job {last} to finish the output",
                missing.len()
            ),
            None => format!("All {count} shard(s) are there. Submitted job {last} to finish the output"),
        });
        Ok(json!({ "shards": count, "submitted": missing, "array_job": array, "finish_job": last }))
    }

    /// Submits a script, and gives the job's number.
    fn sbatch(&self, name: &str, last: Option<String>, script: &[u8]) -> Result<String> {
        let mut command = std::process::Command::new("sbatch");
        command
            .arg(format!("--job-name={name}"))
            .args(self.sbatch.iter().flatten())
            .arg("--parsable")
            .args(last);
        let failed = |cause| {
            Failure::new(format!(
                "cannot run sbatch: {cause}. Use --slurm on a node of a Slurm cluster, or else --shard and --finish"
            ))
        };
        let mut running = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(failed)?;
        // One that refuses its options reads nothing, and says why.
        let _ = running.stdin.take().map(|mut input| input.write_all(script));
        let ended = running.wait_with_output().map_err(failed)?;
        let answer = String::from_utf8_lossy(&ended.stdout);
        let job =
            answer.lines().filter_map(|line| line.split(';').next()).find(|job| job.parse::<u64>().is_ok());
        job.map(str::to_owned).ok_or_else(|| {
            Failure::new(format!(
                "sbatch took no job. Check --sbatch: {}",
                String::from_utf8_lossy(&ended.stderr).trim_end()
            ))
        })
    }
}

/// The script of a job that runs this command, in this folder, on any `item`. `share` is the flag for the job's part.
fn job_script(invocation: Invocation, share: &str, item: Option<&Item>) -> Result<Vec<u8>> {
    let here = std::env::current_dir()
        .map_err(|cause| Failure::new(format!("cannot find the current folder: {cause}")))?;
    let command = invocation
        .launcher
        .iter()
        .cloned()
        .chain([invocation.name.into()])
        .chain(flags(invocation, item.is_some()))
        .chain(item.into_iter().flat_map(|item| item.settings.flags()));
    let mut words: Vec<_> = command.map(|word| quoted(&word)).collect();
    words.extend([share.into(), quoted("--".as_ref())]);
    words.extend(item.into_iter().flat_map(|item| &item.inputs).map(|input| quoted(input.as_ref())));
    Ok([b"#!/bin/sh\ncd ", &quoted(here.as_ref())[..], b" || exit\nexec ", &words.join(&b' '), b"\n"]
        .concat())
}

/// The flags for the jobs, but for those that each item has itself. Those from a settings file are among them, so the jobs do not depend on that file.
fn flags(Invocation { program, name, given, .. }: Invocation, has_item: bool) -> Vec<OsString> {
    let mut words = Vec::new();
    for flag in subcommand(program, name).get_arguments() {
        let id = flag.get_id().as_str();
        let long = flag.get_long().filter(|long| !NOT_PASSED_ON.contains(long) && *long != "help");
        match long
            .filter(|long| !has_item || parameters::find(long).is_none())
            .filter(|_| given.value_source(id).is_some_and(|source| source != ValueSource::DefaultValue))
        {
            Some(long) if flag.get_action().takes_values() => {
                words.extend(
                    given.get_raw(id).into_iter().flatten().map(|value| {
                        [format!("--{long}=").as_ref(), value].into_iter().collect::<OsString>()
                    }),
                );
            }
            Some(long) => words.push(format!("--{long}").into()),
            None => {}
        }
    }
    words
}

/// Quotes a word for the shell. Within single quotes the shell takes all as text but that quote itself.
fn quoted(word: &OsStr) -> Vec<u8> {
    let parts: Vec<_> = word.as_encoded_bytes().split(|&byte| byte == b'\'').collect();
    [b"'", &parts.join(&b"'\\''"[..])[..], b"'"].concat()
}

fn parse_shard(text: &str) -> std::result::Result<(usize, usize), &'static str> {
    let parts = text
        .split_once('/')
        .and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
    parts.filter(|(index, count)| index < count).ok_or("give I/N with I from 0 to N - 1, as in 0/4")
}

fn parse_options(text: &str) -> std::result::Result<Vec<String>, &'static str> {
    let words = shlex::split(text).ok_or("a quote is not closed")?;
    let is_ours = |word: &String| ["--array", "-a", "--wrap"].iter().any(|own| word.starts_with(own));
    if words.iter().any(is_ours) {
        Err("kalpha makes the array and the script itself. Leave out --array and --wrap")
    } else {
        Ok(words)
    }
}
