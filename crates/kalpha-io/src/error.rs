use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What can go wrong with a file. Each text names the file, the cause and, where there is one, the remedy.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// An input is missing, damaged or not understood.
    #[error("{0}")]
    Input(String),
    /// An output cannot be written.
    #[error("{0}")]
    Output(String),
    /// An output's name asks for something that cannot be done.
    #[error("{0}")]
    Name(String),
}

impl Error {
    pub(crate) fn input(path: &Path, problem: impl Display) -> Self {
        Self::Input(format!("{}: {problem}", path.display()))
    }

    pub(crate) fn output(path: &Path, problem: impl Display) -> Self {
        Self::Output(format!("{}: {problem}", path.display()))
    }

    pub(crate) fn reading(path: &Path, cause: &io::Error) -> Self {
        match cause.kind() {
            ErrorKind::NotFound => Self::input(path, "no such file. Check the path"),
            ErrorKind::PermissionDenied => {
                Self::input(path, "permission denied. Ask its owner for read access")
            }
            _ => Self::input(path, format_args!("cannot be read: {cause}")),
        }
    }

    pub(crate) fn writing(path: &Path, cause: &io::Error) -> Self {
        let remedy = match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "Free some space, or write to another disk",
            ErrorKind::FileTooLarge => "Write smaller files, such as a folder of slices, or to another disk",
            _ if may_be_in_use(cause) => {
                "If another program has it open, close it there and run the command again. Or else choose another place with -o"
            }
            _ => "Choose another place with -o",
        };
        Self::output(path, format_args!("cannot be written: {cause}. {remedy}"))
    }
}

/// Whether this is an error that Windows gives for a file which another program has open.
pub(crate) fn may_be_in_use(cause: &io::Error) -> bool {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    cfg!(windows) && matches!(cause.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION))
}
