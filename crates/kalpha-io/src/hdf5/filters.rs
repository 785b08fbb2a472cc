//! Which of HDF5's filters can be decoded.

/// Deflate, shuffle, Fletcher32, szip, n-bit, scale-offset, bzip2, LZF, Blosc, LZ4, bitshuffle and zstd.
const FILTERS: [u16; 12] = [1, 2, 3, 4, 5, 6, 307, 32000, 32001, 32004, 32008, 32015];

/// Filters that cannot be decoded, but that an error can name.
const OTHER_FILTERS: [(u16, &str); 7] = [
    (32013, "ZFP"),
    (32017, "SZ"),
    (32018, "FCIDECOMP"),
    (32019, "JPEG"),
    (32024, "SZ3"),
    (32026, "Blosc2"),
    (32033, "HTJ2K"),
];

/// Refuses a dataset that has a filter which cannot be decoded.
pub(super) fn check_filters(filters: &[rust_hdf5::Filter]) -> std::result::Result<(), String> {
    let Some(id) = filters.iter().map(|filter| filter.id).find(|id| !FILTERS.contains(id)) else {
        return Ok(());
    };
    let known = OTHER_FILTERS.iter().find(|(known, _)| *known == id).map_or("unknown", |(_, name)| name);
    Err(format!(
        "is compressed with filter {id} ({known}), which cannot be read. Rewrite it with h5py and hdf5plugin, \
         with deflate, LZF, LZ4, zstd, Blosc or bitshuffle"
    ))
}
