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
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: 1 }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: 2 }
    }

    pub fn interrupted() -> Self {
        Self { message: "interrupted".into(), status: INTERRUPTED }
    }

    pub fn at<E: Display>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::new(format!("{}: {cause}", path.display()))
    }
}

impl From<kalpha::Error> for Failure {
    fn from(error: kalpha::Error) -> Self {
        match error.kind() {
            ErrorKind::Argument => Self::usage(error.to_string()),
            ErrorKind::Interrupted => Self { message: error.to_string(), status: INTERRUPTED },
            _ => Self::new(error.to_string()),
        }
    }
}
