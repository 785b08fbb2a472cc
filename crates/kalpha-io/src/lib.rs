//! Scan and array files. Internal to `kalpha`: nothing here is stable.
//!
//! [`scan`] finds the [`Frames`] and angles of a scan. A [`Source`] gives any array piece by
//! piece. A [`Sink`] takes an array piece by piece,
//! and gives it its name only when it is whole, as a [`Tree`] does for a file of many datasets.

mod angles;
pub mod crystfel;
mod dtype;
mod error;
mod exchange;
mod frames;
mod hdf5;
mod numbers;
pub mod scan;
mod sink;
mod source;
mod vectors;

pub use angles::StoredAngles;
pub use dtype::Dtype;
pub use error::{Error, Result};
pub use exchange::write_data_exchange;
pub use frames::Frames;
pub use hdf5::Packing;
pub use sink::{
    Contents, Destination, Draft, Entry, PartialFile, SeriesId, Sink, Spool, Tree, Volume, Workplace,
    check_file, check_space, checksum,
};
pub use source::{InMemory, RowCost, Source, is_frame_name, split_name};
pub use vectors::read_vectors;
