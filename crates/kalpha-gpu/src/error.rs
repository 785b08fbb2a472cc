/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What can go wrong on a device.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// A driver, compiler or device is absent. The text says how to get it.
    #[error("{0}")]
    Unavailable(String),
    /// Memory could not be had.
    #[error("out of {place} memory while allocating {bytes} bytes")]
    OutOfMemory {
        /// "device" or "host".
        place: &'static str,
        /// The size that was asked for.
        bytes: usize,
    },
    /// A driver call failed.
    #[error("{operation} failed with {status}")]
    Driver {
        /// The driver's function.
        operation: &'static str,
        /// The name of the status that it returned.
        status: String,
    },
    /// A kernel did not compile.
    #[error("a kernel did not compile:\n{log}")]
    Build {
        /// The compiler's messages.
        log: String,
    },
    /// A call does not fit the kernel or buffer that it names.
    #[error("{0}")]
    Misuse(String),
}
