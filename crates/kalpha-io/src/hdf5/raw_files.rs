//! External storage, in which a dataset keeps its values in raw files outside the HDF5 file.

use std::path::PathBuf;

use crate::InputFile;

/// The raw files that hold `bytes` of values. The library would pad a short one with zeros.
pub(super) fn raw_files(
    holder: &InputFile,
    segments: Vec<rust_hdf5::ExternalFileSegment>,
    mut bytes: u64,
) -> std::result::Result<Vec<InputFile>, String> {
    const VARIABLE: &str = "HDF5_EXTFILE_PREFIX";
    let origin = holder.real_folder();
    let prefix = std::env::var_os(VARIABLE).filter(|prefix| !prefix.is_empty()).map(PathBuf::from);
    let folder = match prefix.as_deref().map(|prefix| (prefix, prefix.strip_prefix("${ORIGIN}"))) {
        None => origin.to_owned(),
        Some((_, Ok(rest))) => origin.join(rest),
        Some((prefix, Err(_))) => prefix.to_owned(),
    };
    let mut files = Vec::new();
    for segment in segments {
        let file = InputFile::new(&folder.join(&segment.name));
        let share = segment.size.min(bytes);
        if share > 0 && file.bytes() < segment.offset.saturating_add(share) {
            return Err(format!(
                "takes values from the raw file {}, which cannot be read whole. Restore it beside this file, or give its \
                 folder in {VARIABLE}",
                segment.name
            ));
        }
        bytes -= share;
        files.push(file);
    }
    Ok(files)
}
