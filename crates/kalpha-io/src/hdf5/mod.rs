//! All use of the HDF5 library.

mod read;
mod write;

pub(crate) use read::{Dataset, Reader};
pub(crate) use write::{GrowingDataset, Writer};
