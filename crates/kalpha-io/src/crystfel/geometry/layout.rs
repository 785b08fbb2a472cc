//! Where the panels lie in the arrays of an image's file.

use std::fmt;

use super::Panel;
use super::keys::{MOST_DIMS, MOST_MASKS, Section};
use super::panel::index;
use crate::Result;
use crate::crystfel::text::excerpt;

const MOST_VALUES: usize = (1 << 31) - 1;

/// What an axis of an array means to a panel.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Dim {
    /// The axis counts the images.
    Event,
    /// The axis is the panel's slow scan.
    Slow,
    /// The axis is the panel's fast scan.
    Fast,
    /// The whole panel is at this index along the axis, which may count modules.
    Fixed(usize),
}

impl fmt::Display for Dim {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Event => out.write_str("%"),
            Self::Slow => out.write_str("ss"),
            Self::Fast => out.write_str("fs"),
            Self::Fixed(index) => index.fmt(out),
        }
    }
}

/// An array of pixels.
#[derive(Debug, Clone)]
pub struct Block {
    /// The path of the array's dataset.
    pub path: String,
    /// The array's shape in a file of one image, where an axis of events has length 1.
    pub shape: Vec<usize>,
    /// The array's shape without any axis of events.
    pub image_shape: Vec<usize>,
    /// Where the array's values are in a frame.
    pub values: std::ops::Range<usize>,
}

/// An array that says which pixels can be trusted.
#[derive(Debug, Clone)]
pub struct Marks {
    /// The path of the array's dataset.
    pub path: String,
    /// The index of the [`Block`] whose shape this array has.
    pub block: usize,
    /// The bits that a good pixel has in a mask. A saturation map has none.
    pub good_bits: Option<u32>,
}

/// Checks a dataset's path, and gives it from the root, with `0` in place of each `%` that counts events.
pub(super) fn dataset_path(text: &str) -> std::result::Result<String, String> {
    let names: Vec<_> = text.split('/').filter(|name| !name.is_empty()).collect();
    if names.is_empty()
        || names.len() > 32
        || names.contains(&".")
        || text.len() > 1024
        || text.contains(char::is_control)
    {
        return Err(format!("`{}` is not the path of a dataset, such as /data/data", excerpt(text)));
    }
    Ok(format!("/{}", names.join("/").replace('%', "0")))
}

/// What each axis of a panel's array means, from its keys `dim0`, `dim1` and so on.
pub(super) fn dims(keys: &Section) -> Result<Vec<Dim>> {
    let parse = |text: &str| match text {
        "%" => Ok(Dim::Event),
        "ss" => Ok(Dim::Slow),
        "fs" => Ok(Dim::Fast),
        _ => index(text)
            .map(Dim::Fixed)
            .map_err(|_| format!("`{}` is not %, ss, fs or an index", excerpt(text))),
    };
    let count = (2..MOST_DIMS).rfind(|axis| keys.get(&format!("dim{axis}")).is_some()).unwrap_or(1) + 1;
    let dim = |axis: usize| match [Dim::Slow, Dim::Fast].get(axis) {
        Some(&usual) => Ok(keys.optional(&format!("dim{axis}"), parse)?.unwrap_or(usual)),
        None => keys.required(&format!("dim{axis}"), parse),
    };
    let dims = (0..count).map(dim).collect::<Result<Vec<_>>>()?;
    if !dims.iter().filter(|dim| matches!(dim, Dim::Slow | Dim::Fast)).eq(&[Dim::Slow, Dim::Fast]) {
        let listed = dims.iter().map(Dim::to_string).collect::<Vec<_>>().join(", ");
        return Err(keys.error(
            "",
            format_args!("its dim0 to dim{} are {listed}. Give one ss, and one fs after it", count - 1),
        ));
    }
    Ok(dims)
}

/// The indices that a panel takes along each axis of its array.
fn extents(panel: &Panel) -> impl Iterator<Item = std::ops::Range<usize>> {
    panel.dims.iter().map(|dim| match *dim {
        Dim::Event => 0..1,
        Dim::Fast => panel.ranges[0].clone(),
        Dim::Slow => panel.ranges[1].clone(),
        Dim::Fixed(index) => index..index + 1,
    })
}

/// Finds the arrays that the panels lie in, and gives each panel its place in a frame.
pub(super) fn place(keys: &[Section], panels: &mut [Panel]) -> Result<Vec<Block>> {
    let mut blocks = find_blocks(keys, panels)?;
    lay_out_frame(keys, panels, &mut blocks)?;
    Ok(blocks)
}

/// Gives each panel its array, and makes each array just large enough for its panels.
fn find_blocks(keys: &[Section], panels: &mut [Panel]) -> Result<Vec<Block>> {
    let mut blocks: Vec<Block> = Vec::new();
    for (number, keys) in keys.iter().enumerate() {
        let path = keys.optional("data", dataset_path)?.unwrap_or("/data/data".into());
        let block = blocks.iter().position(|block| block.path == path).unwrap_or(blocks.len());
        panels[number].block = block;
        let panel = &panels[number];
        for other in panels[..number].iter().filter(|other| other.block == block) {
            check_beside(panel, other).map_err(|problem| keys.error("", problem))?;
        }
        if block == blocks.len() {
            blocks.push(Block {
                path,
                shape: vec![1; panel.dims.len()],
                image_shape: Vec::new(),
                values: 0..0,
            });
        }
        for (length, taken) in blocks[block].shape.iter_mut().zip(extents(panel)) {
            *length = taken.end.max(*length);
        }
    }
    Ok(blocks)
}

/// Puts the arrays one after another in a frame, and finds each panel's start and strides there.
fn lay_out_frame(keys: &[Section], panels: &mut [Panel], blocks: &mut [Block]) -> Result<()> {
    let mut end = 0;
    for (panel, keys) in panels.iter_mut().zip(keys) {
        let block = &mut blocks[panel.block];
        if block.image_shape.is_empty() {
            let count = block.shape.iter().fold(1usize, |count, &length| count.saturating_mul(length));
            block.values = end..end.saturating_add(count);
            end = block.values.end;
            if end > MOST_VALUES {
                let problem = format!(
                    "its array has the shape {:?}, but an image may have 2^31 - 1 values",
                    block.shape
                );
                return Err(keys.error("", problem));
            }
            let axes = block.shape.iter().zip(&panel.dims);
            block.image_shape =
                axes.filter(|(_, dim)| **dim != Dim::Event).map(|(&length, _)| length).collect();
        }
        let stride = |axis: usize| block.shape[axis + 1..].iter().product::<usize>();
        let within =
            extents(panel).enumerate().map(|(axis, taken)| taken.start * stride(axis)).sum::<usize>();
        panel.start = block.values.start + within;
        panel.strides = [Dim::Fast, Dim::Slow]
            .map(|wanted| panel.dims.iter().position(|&dim| dim == wanted).map_or(1, stride));
    }
    Ok(())
}

/// Checks that two panels of one array give it the same axes, and do not overlap.
fn check_beside(panel: &Panel, other: &Panel) -> std::result::Result<(), String> {
    let has_same_axes =
        panel.dims.iter().map(std::mem::discriminant).eq(other.dims.iter().map(std::mem::discriminant));
    let overlaps =
        extents(panel).zip(extents(other)).all(|(own, other)| own.start < other.end && other.start < own.end);
    let problem = if !has_same_axes {
        "gives its array other axes than"
    } else if overlaps {
        "overlaps, in the data array,"
    } else {
        return Ok(());
    };
    let name = excerpt(&other.name);
    let line = other.line;
    Err(format!("{problem} panel {name} of line {line}. Correct min_fs, max_fs, min_ss, max_ss or a dimN"))
}

/// The masks and saturation maps that the panels name. Any that is in a file of its own is left out.
pub(super) fn marks(keys: &[Section], panels: &[Panel]) -> Result<Vec<Marks>> {
    let bits = |text: &str| {
        let parsed = match text.to_ascii_lowercase().strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16),
            None => text.parse(),
        };
        parsed.map_err(|_| format!("`{}` is not 32 bits, such as 0xff or 255", excerpt(text)))
    };
    let mut marks: Vec<Marks> = Vec::new();
    for (keys, panel) in keys.iter().zip(panels) {
        let mut add = |data: &str, file: &str, good_bits: Option<u32>| {
            let Some(path) = keys.optional(data, dataset_path)?.filter(|_| keys.get(file).is_none()) else {
                return Ok(());
            };
            match marks.iter_mut().find(|known| known.path == path) {
                Some(known) => known.good_bits = known.good_bits.map(|known| known | good_bits.unwrap_or(0)),
                None => marks.push(Marks { path, block: panel.block, good_bits }),
            }
            Result::Ok(())
        };
        for mask in 0..MOST_MASKS {
            let key = |part: &str| format!("mask{mask}_{part}");
            keys.optional(&key("badbits"), bits)?;
            add(&key("data"), &key("file"), Some(keys.optional(&key("goodbits"), bits)?.unwrap_or(0)))?;
        }
        add("saturation_map", "saturation_map_file", None)?;
    }
    Ok(marks)
}
