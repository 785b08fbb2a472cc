//! All use of the HDF5 library.

mod links;
mod read;
mod write;

pub(crate) use read::{Dataset, Reader, is_hdf5};
pub(crate) use write::{GrowingDataset, Writer};
