//! All use of the HDF5 library.

mod compression;
mod dataset;
mod datatype;
mod filters;
mod links;
mod raw_files;
mod read;
mod search;
mod series;
mod stored;
mod superblock;
mod virtual_dataset;
mod write;

pub(crate) use compression::{Compression, ZARR_BLOSC_LEVEL, compress_for_zarr, decompress};
pub(crate) use dataset::Dataset;
pub(crate) use read::Reader;
pub use series::Packing;
pub(crate) use series::Series;
pub use superblock::OpenWriter;
pub(crate) use superblock::{is_hdf5, writer_of};
pub(crate) use write::{Group, Writer};
