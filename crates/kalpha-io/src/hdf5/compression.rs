//! The library's compressors and decompressors, for Zarr. They are pure Rust, and those of the Zarr crates need a C compiler.

use std::io;

use rust_hdf5::format::messages::filter::{
    BloscCompressor, BloscShuffle, FILTER_BLOSC, FILTER_DEFLATE, FILTER_ZSTD, reverse_filters_masked_bounded,
};
use rust_hdf5::{Filter, FilterPipeline, blosc_compress_ctx};

/// Blosc's fastest level that compresses. Noisy values leave little for the higher levels to gain.
pub(crate) const ZARR_BLOSC_LEVEL: u32 = 1;
/// The most by which Blosc makes anything longer.
const BLOSC_HEADER: usize = 16;

#[derive(Clone, Copy, PartialEq)]
#[repr(u16)]
pub(crate) enum Compression {
    Zlib = FILTER_DEFLATE,
    Zstd = FILTER_ZSTD,
    Blosc = FILTER_BLOSC,
}

/// Decompresses `bytes`, and fails if the result has more than `most` bytes.
pub(crate) fn decompress(compression: Compression, bytes: &[u8], most: usize) -> io::Result<Vec<u8>> {
    let level = Vec::from_iter((compression == Compression::Zlib).then_some(1));
    let filters = vec![Filter { id: compression as u16, flags: 0, cd_values: level, name: None }];
    reverse_filters_masked_bounded(&FilterPipeline { filters }, bytes, 0, most)
        .map_err(|cause| io::Error::other(cause.to_string()))
}

/// Compresses values of `value_bytes` each by Blosc, with shuffled bytes and Zstandard.
pub(crate) fn compress_for_zarr(bytes: &[u8], value_bytes: usize) -> io::Result<Vec<u8>> {
    let room = bytes.len() + BLOSC_HEADER;
    let threads = 1;
    blosc_compress_ctx(
        ZARR_BLOSC_LEVEL,
        BloscShuffle::Byte,
        value_bytes,
        bytes,
        room,
        BloscCompressor::Zstd,
        threads,
    )
    .map_err(|cause| io::Error::other(cause.to_string()))
}
