use std::fmt;

use crate::Finding;

/// A result with kalpha's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// A failure. Its text names the file or option, the cause and the remedy.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    findings: Vec<Finding>,
    /// The flag that was refused because it has no effect, if that is the cause.
    unused_flag: Option<&'static str>,
}

/// What kind of thing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option or argument is missing or makes no sense.
    Argument,
    /// An input is missing, damaged or not understood.
    Input,
    /// An output cannot be written.
    Output,
    /// A device is absent or has failed.
    Device,
    /// There is too little memory on the host or the device.
    Memory,
    /// The caller asked to stop.
    Interrupted,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), findings: Vec::new(), unused_flag: None }
    }

    /// The refusal of a `flag` that has no effect. The `reason` goes on from "does nothing".
    pub(crate) fn unused(flag: &'static str, reason: impl fmt::Display) -> Self {
        Self {
            unused_flag: Some(flag),
            ..Self::new(ErrorKind::Argument, format!("{flag} does nothing {reason}"))
        }
    }

    pub(crate) fn unused_flag(&self) -> Option<&'static str> {
        self.unused_flag
    }

    pub(crate) fn with_findings(self, findings: &[Finding]) -> Self {
        Self { findings: findings.to_vec(), ..self }
    }

    /// What the checks of a scan had found before the failure. One of them may be its cause.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// Makes an [`Error`] of a kind, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)*) => { $crate::Error::new($crate::ErrorKind::$kind, format!($($message)*)) };
}
pub(crate) use error;

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<kalpha_gpu::Error> for Error {
    fn from(cause: kalpha_gpu::Error) -> Self {
        match cause {
            kalpha_gpu::Error::OutOfMemory { place, .. } => {
                let flag = if place == "host" { "--memory" } else { "--device-memory" };
                error!(Memory, "{cause}. Free some, or set a lower {flag}")
            }
            kalpha_gpu::Error::Misuse(_) => error!(Argument, "{cause}"),
            _ => error!(Device, "{cause}"),
        }
    }
}

#[doc(hidden)]
impl From<kalpha_io::Error> for Error {
    fn from(cause: kalpha_io::Error) -> Self {
        match cause {
            kalpha_io::Error::Input(message) => Self::new(ErrorKind::Input, message),
            kalpha_io::Error::Output(message) => Self::new(ErrorKind::Output, message),
            kalpha_io::Error::Name(message) => Self::new(ErrorKind::Argument, message),
        }
    }
}
