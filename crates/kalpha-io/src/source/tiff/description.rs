//! What ImageJ and tifffile say of a stack in a page's description.

use super::directory::Kind;

pub(super) fn is_imagej(description: &str) -> bool {
    description.starts_with("ImageJ=")
}

fn imagej_value<T: std::str::FromStr>(description: &str, key: &str) -> Option<T> {
    description
        .strip_prefix("ImageJ=")?
        .lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix('=')?.trim().parse().ok())
}

/// Whether ImageJ has stored signed 16-bit values as unsigned ones, 32768 higher.
pub(super) fn is_offset(description: &str) -> bool {
    ["cf", "c0", "c1"].map(|key| imagej_value(description, key)) == [0.0, -32768.0, 1.0].map(Some)
}

pub(super) fn image_count(axes: &[u64]) -> u64 {
    axes.iter().fold(1, |images, &length| images.saturating_mul(length))
}

/// The lengths that a description states for the axes before the rows and the columns.
pub(super) fn stated_axes(description: &str, kind: Kind) -> Option<Vec<u64>> {
    if let Some(images) = imagej_value::<u64>(description, "images").filter(|&images| images > 1) {
        let named =
            ["frames", "slices", "channels"].into_iter().filter_map(|axis| imagej_value(description, axis));
        let axes: Vec<u64> = named.filter(|&length| length > 1).collect();
        return Some(if image_count(&axes) == images { axes } else { vec![images] });
    }
    let lengths = description.strip_prefix("{\"shape\": [")?.split_once(']')?.0.split(',');
    let shape = lengths.map(|length| length.trim().parse().ok()).collect::<Option<Vec<u64>>>()?;
    let height = kind.height as u64;
    let width = kind.width as u64;
    Some(shape.strip_suffix(&[height, width]).or(shape.strip_suffix(&[height, width, 1]))?.to_vec())
}
