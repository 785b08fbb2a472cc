//! All use of the HDF5 library.

mod compression;
mod dataset;
mod links;
mod mosaic;
mod read;
mod series;
mod write;

pub(crate) use compression::{Compression, decompress};
pub(crate) use dataset::Dataset;
pub(crate) use read::{Reader, is_hdf5};
pub use series::Packing;
pub(crate) use series::Series;
pub(crate) use write::{Group, Writer};
