//! Errors, and their exit statuses.

use std::fmt::Display;
use std::path::Path;

use kalpha::{ErrorKind, Finding};

pub type Result<T> = std::result::Result<T, Failure>;

pub const INTERRUPTED: u8 = 130;

#[derive(Debug)]
pub struct Failure {
    pub message: String,
    pub status: u8,
    /// Whether `--json` prints it. It does not where each scan has had its line.
    pub is_result: bool,
    /// Whether an output could not be written, or was in the way.
    pub is_of_output: bool,
    /// What the checks of a scan had found. Only the failure of a command on a scan has such a list.
    pub findings: Option<Vec<Finding>>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: 1, is_result: true, is_of_output: false, findings: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self { status: 2, ..Self::new(message) }
    }

    pub fn interrupted() -> Self {
        Self { status: INTERRUPTED, ..Self::new("interrupted") }
    }

    /// The same failure as that of a command on a scan, which lists its findings even if there are none.
    pub fn of_scan(self) -> Self {
        Self { findings: Some(self.findings.unwrap_or_default()), ..self }
    }

    pub fn at<E: Display>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::new(format!("{}: {cause}", path.display()))
    }
}

impl From<kalpha::Error> for Failure {
    fn from(error: kalpha::Error) -> Self {
        let failure = match error.kind() {
            ErrorKind::Argument => Self::usage(error.to_string()),
            ErrorKind::Interrupted => Self { status: INTERRUPTED, ..Self::new(error.to_string()) },
            kind => Self { is_of_output: kind == ErrorKind::Output, ..Self::new(error.to_string()) },
        };
        Self { findings: Some(error.findings().to_vec()).filter(|findings| !findings.is_empty()), ..failure }
    }
}
