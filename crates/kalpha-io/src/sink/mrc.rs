//! The header of an MRC file, in the version of 2014.

use std::path::Path;

use super::Contents;
use crate::source::mrc::{HEADER_BYTES, MODES};
use crate::{Error, Result};

const VERSION: i32 = 20141;
const ANGSTROMS_IN_MICROMETRE: f64 = 1e4;

/// The header of the file `path`, whose `contents` have two or three axes.
pub(super) fn header(path: &Path, contents: &Contents) -> Result<Vec<u8>> {
    let refusal = |problem: String| Error::Name(format!("{}: {problem}", path.display()));
    let &(mode, _) = MODES.iter().find(|(_, dtype)| *dtype == contents.dtype).ok_or_else(|| {
        refusal(format!(
            "MRC does not hold {}. Write floats of 32 bits or integers of 16, or another format",
            contents.dtype.name()
        ))
    })?;
    let mut sides = [1; 3];
    for (side, &length) in sides.iter_mut().zip(contents.shape.iter().rev()) {
        *side = i32::try_from(length)
            .map_err(|_| refusal(format!("MRC does not hold an axis of {length}. Write .h5")))?;
    }
    // A cell of size 0 says that the voxel's size is not known.
    let micrometres = contents.volume.as_ref().and_then(|volume| volume.micrometres).unwrap_or_default();
    let cell = [0, 1, 2]
        .map(|axis| (f64::from(sides[axis]) * micrometres[2 - axis] * ANGSTROMS_IN_MICROMETRE) as f32);
    let space_group = i32::from(contents.shape.len() == 3);

    let mut header = vec![0; HEADER_BYTES];
    let mut put = |place: usize, bytes: &[u8]| header[place..place + bytes.len()].copy_from_slice(bytes);
    put(0, sides.map(i32::to_le_bytes).as_flattened());
    put(12, &mode.to_le_bytes());
    put(28, sides.map(i32::to_le_bytes).as_flattened());
    put(40, cell.map(f32::to_le_bytes).as_flattened());
    put(52, [90f32; 3].map(f32::to_le_bytes).as_flattened());
    put(64, [1, 2, 3].map(i32::to_le_bytes).as_flattened());
    // A least, a greatest and a mean value in falling order, and a negative deviation, say that those are not known.
    put(76, [0f32, -1.0, -2.0].map(f32::to_le_bytes).as_flattened());
    put(216, &(-1f32).to_le_bytes());
    put(88, &space_group.to_le_bytes());
    put(108, &VERSION.to_le_bytes());
    put(208, b"MAP \x44\x44\0\0");
    Ok(header)
}
