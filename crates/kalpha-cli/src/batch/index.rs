//! The index of a batch: a web page, and a folder beside it with a record and a thumbnail for each output.
//!
//! The page is made anew from the records, so commands that share an index add to it, and a restarted `watch` knows what it has done.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use kalpha::Device;
use kalpha::internal::{Destination, VolumeFile, has_ending};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use twox_hash::XxHash3_128;

use super::{Item, names, page};
use crate::failure::{Failure, Result};

const VERSION: u32 = 1;
const THUMBNAIL_SIDE: usize = 192;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The work goes on, or was stopped.
    Started,
    Done,
    Failed,
}

/// What has become of one item.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    #[serde(rename = "kalpha-index")]
    version: u32,
    pub state: State,
    /// The absolute path of the scan's file or folder.
    pub input: String,
    pub entry: Option<String>,
    pub output: String,
    /// The name of the HTML report, counted from the page's folder if it is within that.
    pub report: Option<String>,
    pub flags: Vec<String>,
    /// The size and the time of the scan's files, as `watch` saw them.
    pub stamp: Option<String>,
    /// When the work was started, in milliseconds since 1970.
    pub started: u64,
    pub seconds: Option<f64>,
    pub shape: Vec<usize>,
    pub center: Option<f64>,
    pub center_uncertainty: Option<f64>,
    /// The findings of the checks, and the other warnings.
    pub warnings: Vec<String>,
    pub error: Option<String>,
    /// The name of a PNG in the folder of the records.
    pub thumbnail: Option<String>,
}

/// The time as a record has it.
pub fn milliseconds_now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

impl Record {
    /// The record of an item whose work starts now.
    pub fn new(item: &Item, output: &Path) -> Self {
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        Self {
            version: VERSION,
            state: State::Started,
            input: text(names::home_of(&item.inputs)),
            entry: item.entry(),
            output: text(output.to_owned()),
            report: None,
            flags: item.settings.flags().map(|flag| text(flag.into())).collect(),
            stamp: None,
            started: milliseconds_now(),
            seconds: None,
            shape: Vec::new(),
            center: None,
            center_uncertainty: None,
            warnings: Vec::new(),
            error: None,
            thumbnail: None,
        }
    }

    pub fn with_stamp(self, stamp: Option<String>) -> Self {
        Self { stamp, ..self }
    }

    /// Whether it is of the same scan as the `other`, in whatever state that was.
    pub fn is_of_scan_of(&self, other: &Self) -> bool {
        self.input == other.input && self.entry == other.entry
    }

    /// Whether it is of the same scan as the `other`, in the same state and with the same settings.
    pub fn is_same_work_as(&self, other: &Self) -> bool {
        self.is_of_scan_of(other) && self.stamp == other.stamp && self.flags == other.flags
    }

    /// The same record after the work, from the summary that `--json` prints or from the failure.
    fn ended(self, outcome: &Result<Value>) -> Self {
        match outcome {
            Ok(summary) => Self {
                state: State::Done,
                seconds: summary["seconds"].as_f64(),
                shape: serde_json::from_value(summary["shape"].clone()).unwrap_or_default(),
                center: summary["center"].as_f64(),
                center_uncertainty: summary["center_uncertainty"].as_f64(),
                warnings: serde_json::from_value(summary["warnings"].clone()).unwrap_or_default(),
                ..self
            },
            Err(Failure { message, findings, .. }) => {
                let findings = findings.iter().flatten().map(|finding| finding.message.clone());
                let warnings = findings.filter(|finding| !message.starts_with(finding)).collect();
                Self { state: State::Failed, error: Some(message.clone()), warnings, ..self }
            }
        }
    }
}

pub struct Index {
    page: PathBuf,
}

/// Writes a file so that no reader sees a part of it.
fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = path.with_added_extension(format!("{}.partial", std::process::id()));
    std::fs::write(&draft, bytes)
        .and_then(|()| std::fs::rename(&draft, path))
        .inspect_err(|_| drop(std::fs::remove_file(&draft)))
}

impl Index {
    /// The index at a name that the user has chosen.
    pub fn at(page: &Path) -> Result<Self> {
        let index = Self { page: page.to_owned() };
        if !has_ending(page, &["html", "htm"]) {
            Err(Failure::usage(format!(
                "--index {}: the name of a web page must end in .html",
                page.display()
            )))
        } else if index.has_foreign_page() {
            Err(Failure::at(page)(
                "is no index that kalpha has written, and is never replaced. Choose another --index",
            ))
        } else {
            Ok(index)
        }
    }

    /// The index of a `folder`. It takes a longer name if another program has the usual one.
    pub fn usual_in(folder: &Path) -> Self {
        let usual = Self { page: folder.join("index.html") };
        if usual.has_foreign_page() { Self { page: folder.join("kalpha-index.html") } } else { usual }
    }

    pub fn page(&self) -> &Path {
        &self.page
    }

    /// The folder of the records and thumbnails.
    pub fn folder(&self) -> PathBuf {
        self.page.with_extension("files")
    }

    fn has_foreign_page(&self) -> bool {
        self.page.symlink_metadata().is_ok() && !page::is_own(&self.page)
    }

    /// A file's name counted from the page's folder, or else its absolute name. So a batch can be moved as a whole.
    fn place_of(&self, file: &Path) -> PathBuf {
        let [page, file] =
            [&self.page, file].map(|path| std::path::absolute(path).unwrap_or(path.to_owned()));
        page.parent()
            .and_then(|folder| file.strip_prefix(folder).ok())
            .unwrap_or(&file)
            .components()
            .collect()
    }

    /// The file with this `extension` that belongs to an `output`.
    fn file_of(&self, output: &Path, extension: &str) -> PathBuf {
        let key = XxHash3_128::oneshot(self.place_of(output).as_os_str().as_encoded_bytes()) as u64;
        self.folder().join(format!("{key:016x}.{extension}"))
    }

    fn read(file: &Path) -> Option<Record> {
        serde_json::from_slice(&std::fs::read(file).ok()?)
            .ok()
            .filter(|record: &Record| record.version == VERSION)
    }

    /// What was last done for an `output`.
    pub fn record_of(&self, output: &Path) -> Option<Record> {
        Self::read(&self.file_of(output, "json"))
    }

    /// Stores the record of an `output`. The page shows it after the next [`Index::write_page`].
    pub fn store(&self, output: &Path, record: &Record) -> Result<()> {
        let file = self.file_of(output, "json");
        let write = || {
            std::fs::create_dir_all(self.folder())?;
            write_whole(&file, &serde_json::to_vec_pretty(record)?)
        };
        write().map_err(Failure::at(&file))
    }

    /// Stores how the work of a `started` record has ended, with a thumbnail that the `host` makes.
    pub fn conclude(
        &self,
        output: &Path,
        started: Record,
        outcome: &Result<Value>,
        host: Option<&Device>,
    ) -> Result<()> {
        let mut record = started.ended(outcome);
        let Ok(summary) = outcome else { return self.store(output, &record) };
        // The run that made the volume knew more of it than one that skips it.
        let earlier = self
            .record_of(output)
            .filter(|earlier| summary["skipped"] == true && earlier.state == State::Done);
        if let Some(earlier) = earlier {
            return self.store(
                output,
                &Record { stamp: record.stamp, flags: record.flags, input: record.input, ..earlier },
            );
        }
        record.report = summary["report"]
            .as_str()
            .map(|report| self.place_of(report.as_ref()).to_string_lossy().into_owned());
        let png = host.and_then(|host| {
            VolumeFile::open(&Destination::name_at(output, 0), host)
                .and_then(|volume| volume.thumbnail(THUMBNAIL_SIDE))
                .ok()
        });
        if let Some(png) = png {
            let file = self.file_of(output, "png");
            std::fs::create_dir_all(self.folder())
                .and_then(|()| write_whole(&file, &png))
                .map_err(Failure::at(&file))?;
            record.thumbnail = file.file_name().map(|name| name.to_string_lossy().into_owned());
        }
        self.store(output, &record)
    }

    /// Makes the page from all records.
    pub fn write_page(&self) -> Result<()> {
        if self.has_foreign_page() {
            return Err(Failure::at(&self.page)(
                "was not written by kalpha, and is not replaced. Choose another --index",
            ));
        }
        let folder = self.folder();
        let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut records: Vec<_> =
            files.filter(|file| has_ending(file, &["json"])).filter_map(|file| Self::read(&file)).collect();
        records.sort_by_key(|record| std::cmp::Reverse(record.started));
        let html = page::of(&records, &folder.file_name().unwrap_or_default().to_string_lossy());
        std::fs::create_dir_all(&folder)
            .and_then(|()| write_whole(&self.page, html.as_bytes()))
            .map_err(Failure::at(&self.page))
    }
}
