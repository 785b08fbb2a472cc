//! Scan and array files. Internal to `kalpha`: nothing here is stable.
//!
//! [`scan`] finds the [`Frames`] and angles of a scan. A [`Source`] gives any array piece by piece, and knows each
//! [`InputFile`] that it reads. A [`Sink`] takes an array piece by piece, and gives it its name only when it is whole, as
//! a [`Tree`] does for a file of many datasets.

mod boxes;
pub mod crystfel;
mod dtype;
mod error;
mod exchange;
mod frames;
mod hdf5;
mod ini;
mod input;
pub mod models;
mod paths;
pub mod scan;
mod sink;
mod source;
mod table;
mod text;
mod threads;
mod unwritten;

pub use dtype::Dtype;
pub use error::{Error, Result};
pub use exchange::write_data_exchange;
pub use frames::{Frames, Reorientation};
pub use hdf5::Packing;
pub use input::{InputFile, Stamp, check_unchanged, paths_of};
pub use paths::{expand_glob, has_ending, is_glob, replace_in_path, split_name};
pub use sink::{
    Contents, Destination, Draft, Entry, PartialFile, SeriesId, Sink, Spool, TIME, Tree, Volume, Workplace,
    ascii_json, check_file, check_space, checksum, follow_links, publish_file,
};
pub use source::{InMemory, RowCost, Source, ValueUnits, is_frame_name, is_own_tiff};
pub use table::{Subject, Table};
pub use text::{decode_text, read_text};
pub use threads::start_threads;
