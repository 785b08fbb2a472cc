//! All use of the HDF5 library.

mod links;
mod read;
mod series;
mod write;

pub(crate) use read::{Dataset, Reader, is_hdf5};
pub(crate) use series::Series;
pub(crate) use write::{Group, GrowingDataset, Writer};
