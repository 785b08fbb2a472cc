//! `kalpha view`: a page for looking at a scan or a volume, and for tuning the reconstruction.
//!
//! ```text
//! the page > `server` (HTTP, and who may ask) > `dispatcher` (one request at a time) > `engine` (scans, volumes and planes)
//! ```
//!
//! The page holds all state, and each of its `requests` names the input and all settings. The server only keeps what saves work.

mod browser;
mod controls;
mod dispatcher;
mod engine;
mod folders;
mod listing;
mod live;
mod requests;
mod server;

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Args;
use kalpha::internal::parameters::Group;
use serde_json::{Value, json};

use self::dispatcher::Dispatcher;
use self::folders::Folders;
use self::requests::Subject;
use self::server::Server;
use crate::cluster::Invocation;
use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::flags::{Flags, Takes};
use crate::patience::{self, Patience};
use crate::recon::config::ConfigFlags;

#[derive(Args)]
#[command(after_help = "Examples:
  kalpha view
  kalpha view scan.h5 --rings vo
  kalpha view volume.zarr
  kalpha view growing.h5 --follow --angles 0:180:0.1
  kalpha view scan.h5 --port 8765 --no-open      # then, on your own computer: ssh -L 8765:localhost:8765 HOST")]
#[command(mut_arg("settle", |flag| flag.requires("follow")), mut_arg("timeout", |flag| flag.requires("follow")))]
pub struct View {
    /// A scan as for recon, or a finished volume [default: choose among the scans of the working folder, and the demo]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Take the input as a volume, though kalpha has not written it
    #[arg(long, requires = "inputs")]
    volume: bool,
    /// The name that the page offers for the whole volume [default: NAME_volume.h5 in the first --folder]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// A folder in which the page may read and write, beside those of the files that this command names [default: the working folder]
    #[arg(long, value_name = "FOLDER")]
    folder: Vec<PathBuf>,
    /// The port to listen on, at 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the page's address, and open no browser
    #[arg(long)]
    no_open: bool,
    /// End when standard input does, so that the viewer does not outlive the program that has started it
    #[arg(long, hide = true)]
    until_input_ends: bool,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    flags: Flags<Self>,
    /// Show the volume as it grows, while the scan's frames arrive
    #[arg(long, requires = "inputs", conflicts_with = "volume", help_heading = patience::HEADING)]
    follow: bool,
    #[command(flatten)]
    patience: Patience,
}

impl Takes for View {
    const GROUPS: &[Group] = Group::ALL;
}

impl View {
    pub fn run(self, invocation: Invocation, common: &Common, console: &Console) -> Result<Value> {
        let subject = Subject::new(&self.inputs, self.volume, self.flags.settings())?;
        let named_files = subject.files()?.into_iter().chain(self.output.clone());
        let folders = Folders::new(&self.folder, named_files)?;
        if let Some(missing) = self.inputs.iter().find(|input| !self.follow && !folders::may_exist(input)) {
            return Err(Failure::at(missing)("no such file. Check the path"));
        }
        let server = Server::bind(self.port.unwrap_or(0))?;
        let patience = self.follow.then(|| self.patience.options());
        let dispatcher = Dispatcher::new(
            invocation.program.clone(),
            common.clone(),
            folders,
            subject,
            self.output,
            patience,
        )?;
        let dispatcher = Arc::new(dispatcher);

        let url = server.url();
        console.announce(&url, &json!({ "url": url }));
        console.say("Open that address in a browser, and give it to nobody else. Ctrl-C ends the viewer");
        let _launcher = (!self.no_open).then(|| browser::open(&url));
        let has_input_ended = watch_input(self.until_input_ends);
        let served = server.serve(dispatcher.clone(), move || {
            crate::signals::stop_was_asked() || has_input_ended.load(Ordering::Relaxed)
        });
        dispatcher.end();
        served.map(|()| Value::Null)
    }
}

/// A flag that is set once standard input has ended, if that `is_watched`.
fn watch_input(is_watched: bool) -> Arc<AtomicBool> {
    let has_ended = Arc::new(AtomicBool::new(false));
    if is_watched {
        let flag = has_ended.clone();
        std::thread::spawn(move || {
            let _ = std::io::stdin().read_to_end(&mut Vec::new());
            flag.store(true, Ordering::Relaxed);
        });
    }
    has_ended
}
