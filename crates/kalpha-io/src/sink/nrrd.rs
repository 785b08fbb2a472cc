//! The header of an NRRD file.

use std::path::Path;

use super::Contents;
use crate::source::nrrd::TYPES;
use crate::{Error, Result};

/// The header of the file `path`, whose `contents` have two or three axes.
pub(super) fn header(path: &Path, contents: &Contents) -> Result<Vec<u8>> {
    let names = TYPES
        .iter()
        .find(|(dtype, _)| *dtype == contents.dtype)
        .and_then(|(_, names)| names.split(',').next());
    let name = names.ok_or_else(|| {
        Error::Name(format!(
            "{}: NRRD does not hold {}. Write .npy or .h5",
            path.display(),
            contents.dtype.name()
        ))
    })?;
    let sizes: Vec<_> = contents.shape.iter().rev().map(usize::to_string).collect();
    let mut lines = vec![
        "NRRD0004".to_owned(),
        format!("type: {name}"),
        format!("dimension: {}", sizes.len()),
        format!("sizes: {}", sizes.join(" ")),
        "endian: little".to_owned(),
        "encoding: raw".to_owned(),
    ];
    if let Some((volume, [z, y, x])) = contents.volume.as_ref().zip(contents.millimetres()) {
        // Slicer takes a volume in this space as it is, with no axis reversed.
        lines.extend([
            "space: left-posterior-superior".to_owned(),
            format!("space directions: ({x},0,0) (0,{y},0) (0,0,{z})"),
            format!("space origin: (0,0,{})", z * volume.first_height),
            r#"space units: "mm" "mm" "mm""#.to_owned(),
            "kinds: domain domain domain".to_owned(),
        ]);
    }
    Ok((lines.join("\n") + "\n\n").into_bytes())
}
