//! Scan and array files. Internal to `kalpha`: nothing here is stable.
//!
//! [`DataExchange`] finds the [`Frames`] and angles of a scan. A [`Source`] gives any array piece by
//! piece. A [`Sink`] takes an array piece by piece,
//! and gives it its name only when it is whole.

mod dtype;
mod error;
mod exchange;
mod frames;
mod hdf5;
mod sink;
mod source;

pub use dtype::Dtype;
pub use error::{Error, Result};
pub use exchange::{DataExchange, StoredAngles, write_data_exchange};
pub use frames::Frames;
pub use sink::{Contents, Destination, Sink};
pub use source::Source;
