//! Answering the page's requests. The data are worked on for one request at a time, and a newer one cancels an older.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clap::Command;
use kalpha::internal::locked;
use kalpha::internal::needs_given_angles;
use kalpha::{FollowOptions, Progress};
use serde::Serialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::engine::Engine;
use super::folders::Folders;
use super::requests::{Reply, Request, Subject, Target};
use super::{controls, listing};
use crate::cluster::Invocation;
use crate::common::Common;
use crate::failure::{Failure, INTERRUPTED, Result};
use crate::recon::config::Saved;

/// How long the end of the viewer waits for a job to stop tidily. One that is cut off can still be resumed.
const WAIT_FOR_JOB: Duration = Duration::from_secs(2);

/// The reconstruction of a whole volume to files.
#[derive(Clone, Default, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
enum Job {
    #[default]
    None,
    Running {
        output: PathBuf,
    },
    Done {
        output: PathBuf,
        seconds: f64,
        warnings: Vec<String>,
    },
    Cancelled,
    Failed {
        message: String,
    },
}

pub struct Dispatcher {
    program: Command,
    /// What the command line has given.
    first_subject: Subject,
    first_output: Option<PathBuf>,
    follows: bool,
    folders: Arc<Mutex<Folders>>,
    engine: Mutex<Engine>,
    /// The number of the newest request for work on the data.
    newest: AtomicU64,
    /// The steps that are done of the work in hand, and all of its steps.
    progress: Mutex<[usize; 2]>,
    job: Mutex<Job>,
    is_job_cancelled: AtomicBool,
    demo: Mutex<Option<TempDir>>,
}

impl Dispatcher {
    /// With some `patience`, it follows the subject while that is written.
    pub fn new(
        program: Command,
        common: Common,
        folders: Folders,
        subject: Subject,
        output: Option<PathBuf>,
        patience: Option<FollowOptions>,
    ) -> Result<Self> {
        common.device_id()?;
        let folders = Arc::new(Mutex::new(folders));
        let mut engine = Engine::new(common, folders.clone(), subject.files()?);
        patience.map_or(Ok(()), |patience| engine.follow(&subject, patience))?;
        Ok(Self {
            program,
            engine: Mutex::new(engine),
            follows: patience.is_some(),
            first_subject: subject,
            first_output: output,
            folders,
            newest: AtomicU64::new(0),
            progress: Mutex::default(),
            job: Mutex::default(),
            is_job_cancelled: AtomicBool::new(false),
            demo: Mutex::default(),
        })
    }

    /// It may block for as long as the work takes.
    pub fn answer(self: &Arc<Self>, request: Request) -> Reply {
        let json = match request {
            Request::Look { subject, target } => {
                return self.look(&subject, target).unwrap_or_else(|failure| refusal(&failure).into());
            }
            Request::Start => Ok(self.start()),
            Request::List { folder } => listing::of(&folder, &locked(&self.folders)),
            Request::Arrival { subject } => locked(&self.engine).arrival(&subject),
            Request::Demo => self.simulate(),
            Request::Command { subject, output } => {
                command_line(&subject, &output).map(|words| json!({ "command": for_shell(&words) }))
            }
            Request::SaveSettings { subject, output, path, force } => {
                self.save_settings(&subject, &output, &path, force)
            }
            Request::StartJob { subject, output, force } => self.start_job(subject, output, force),
            Request::CancelJob => {
                self.is_job_cancelled.store(true, Ordering::Relaxed);
                Ok(json!({}))
            }
            Request::Status => Ok(json!({ "progress": *locked(&self.progress), "job": *locked(&self.job) })),
        };
        json.unwrap_or_else(|failure| refusal(&failure)).into()
    }

    /// Stops all work, and removes the demo's scan.
    pub fn end(&self) {
        self.newest.fetch_add(1, Ordering::Relaxed);
        self.is_job_cancelled.store(true, Ordering::Relaxed);
        let started = Instant::now();
        while self.has_running_job() && started.elapsed() < WAIT_FOR_JOB {
            std::thread::sleep(Duration::from_millis(10));
        }
        locked(&self.demo).take();
    }

    fn start(&self) -> Value {
        let roots = locked(&self.folders).roots().to_vec();
        let is_working_folder = Path::new(".").canonicalize().is_ok_and(|working| working == roots[0]);
        // An empty last part is a closing slash.
        let output_folder = if is_working_folder { PathBuf::new() } else { roots[0].join("") };
        json!({
            "controls": controls::all(),
            "subject": self.first_subject,
        "follows": self.follows,
            "output": self.first_output.as_ref().map(|path| path.to_string_lossy()),
            "folders": Value::from_iter(roots.iter().map(|root| root.to_string_lossy())),
            "output_folder": output_folder.to_string_lossy(),
        })
    }

    fn has_running_job(&self) -> bool {
        matches!(*locked(&self.job), Job::Running { .. })
    }

    fn note(&self, Progress { done, total, iteration, .. }: Progress) {
        let of_solver = iteration.filter(|_| done == 0).map(|iteration| [iteration.number, iteration.total]);
        *locked(&self.progress) = of_solver.unwrap_or([done, total]);
    }

    fn look(&self, subject: &Subject, target: Target) -> Result<Reply> {
        if self.has_running_job() {
            return Err(Failure::new(
                "the whole volume is being written. The pictures go on when that has ended",
            ));
        }
        let own = self.newest.fetch_add(1, Ordering::Relaxed) + 1;
        let is_newest = || self.newest.load(Ordering::Relaxed) == own;
        let mut engine = locked(&self.engine);
        if !is_newest() {
            return Err(Failure::interrupted());
        }
        *locked(&self.progress) = [0, 0];
        engine.look(subject, target, &|progress| {
            self.note(progress);
            if is_newest() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    }

    fn start_job(self: &Arc<Self>, subject: Subject, output: PathBuf, force: bool) -> Result<Value> {
        locked(&self.folders).check(&output)?;
        let mut job = locked(&self.job);
        if matches!(*job, Job::Running { .. }) {
            return Err(Failure::new("a job is running already. Wait for it, or cancel it"));
        }
        self.newest.fetch_add(1, Ordering::Relaxed);
        self.is_job_cancelled.store(false, Ordering::Relaxed);
        let running = Job::Running { output: output.clone() };
        let dispatcher = self.clone();
        let work = move || {
            let ended =
                std::panic::catch_unwind(AssertUnwindSafe(|| dispatcher.run_job(&subject, output, force)));
            *locked(&dispatcher.job) = ended.unwrap_or(Job::Failed {
                message: "kalpha has failed within itself. Please report that".into(),
            });
        };
        std::thread::Builder::new()
            .spawn(work)
            .map_err(|cause| Failure::new(format!("cannot start a thread: {cause}")))?;
        *job = running;
        Ok(json!({}))
    }

    fn run_job(&self, subject: &Subject, output: PathBuf, force: bool) -> Job {
        let mut engine = locked(&self.engine);
        *locked(&self.progress) = [0, 0];
        let watcher = |progress| {
            self.note(progress);
            if self.is_job_cancelled.load(Ordering::Relaxed) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        match engine.reconstruct(subject, &output, force, &watcher) {
            Ok(report) => {
                Job::Done { output, seconds: report.elapsed.as_secs_f64(), warnings: report.warnings }
            }
            Err(failure) if failure.status == INTERRUPTED => Job::Cancelled,
            Err(failure) => Job::Failed { message: failure.message },
        }
    }

    fn save_settings(&self, subject: &Subject, output: &Path, path: &Path, force: bool) -> Result<Value> {
        locked(&self.folders).check(path)?;
        let mut subject = subject.clone();
        // The plan of one scan must not override the angles that later scans record.
        let has_plan =
            self.follows && subject.settings.get("angles") == self.first_subject.settings.get("angles");
        if has_plan
            && !needs_given_angles(&subject.inputs, &subject.parsed_settings()?.arguments()?.scan_options()?)
        {
            subject.settings.remove("angles");
        }
        let words = command_line(&subject, output)?;
        let matches = self
            .program
            .clone()
            .try_get_matches_from(words)
            .map_err(|cause| Failure::usage(cause.to_string()))?;
        let given = matches.subcommand_matches("recon").unwrap_or(&matches);
        let invocation = Invocation { launcher: &[], program: &self.program, name: "recon", given };
        Saved::new(invocation, path, force)?.write(None).map(|()| json!({}))
    }

    fn simulate(&self) -> Result<Value> {
        let mut demo = locked(&self.demo);
        let folder = match demo.take() {
            Some(folder) => folder,
            None => {
                let folder = tempfile::Builder::new()
                    .prefix("kalpha-demo")
                    .tempdir()
                    .map_err(Failure::at(&std::env::temp_dir()))?;
                crate::demo::simulation()?.write(folder.path().join("demo.h5"))?;
                locked(&self.folders).add_root(folder.path());
                folder
            }
        };
        Ok(json!({ "path": demo.insert(folder).path().join("demo.h5").to_string_lossy() }))
    }
}

fn refusal(failure: &Failure) -> Value {
    json!({ "error": failure.message, "is_cancelled": failure.status == INTERRUPTED })
}

/// The words of the `kalpha recon` that makes the volume of a subject.
fn command_line(subject: &Subject, output: &Path) -> Result<Vec<OsString>> {
    let settings = subject.parsed_settings()?;
    settings.arguments()?;
    // A name that starts with a dash would be taken for a flag.
    let plain = |path: &Path| {
        if path.to_string_lossy().starts_with('-') { Path::new(".").join(path) } else { path.to_owned() }
    };
    let mut words: Vec<OsString> = vec!["kalpha".into(), "recon".into()];
    words.extend(subject.inputs.iter().map(|input| plain(input).into()));
    words.extend(settings.flags());
    words.extend(["-o".into(), plain(output).into()]);
    Ok(words)
}

/// A command line as it is typed into a shell. Only the words that need it are quoted.
fn for_shell(words: &[OsString]) -> String {
    let typed = |word: &OsString| {
        let word = word.to_string_lossy();
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-=_.,:/+".contains(letter);
        if word.chars().all(is_plain) {
            word.into_owned()
        } else {
            shlex::try_quote(&word).unwrap_or_default().into_owned()
        }
    };
    words.iter().map(typed).collect::<Vec<_>>().join(" ")
}
