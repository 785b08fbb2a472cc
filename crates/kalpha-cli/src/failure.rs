//! Errors, and their exit statuses.

use std::fmt::Display;
use std::path::Path;

use kalpha::ErrorKind;

pub type Result<T> = std::result::Result<T, Failure>;

pub const INTERRUPTED: u8 = 130;

#[derive(Debug)]
pub struct Failure {
    pub message: String,
    pub status: u8,
    /// Whether `--json` prints it. It does not where each scan has had its line.
    pub is_result: bool,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: 1, is_result: true }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self { status: 2, ..Self::new(message) }
    }

    pub fn interrupted() -> Self {
        Self { status: INTERRUPTED, ..Self::new("interrupted") }
    }

    pub fn at<E: Display>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::new(format!("{}: {cause}", path.display()))
    }
}

impl From<kalpha::Error> for Failure {
    fn from(error: kalpha::Error) -> Self {
        match error.kind() {
            ErrorKind::Argument => Self::usage(error.to_string()),
            ErrorKind::Interrupted => Self { status: INTERRUPTED, ..Self::new(error.to_string()) },
            _ => Self::new(error.to_string()),
        }
    }
}
