//! The real images that a line's kernel reads, each from one input file.

use std::ops::Range;

use kalpha_expr::Part;
use kalpha_io::{Dtype, ValueUnits};
use rayon::prelude::*;

use crate::array::zeroed_vec;
use crate::calc::stack::Stack;
use crate::device::Footprint;
use crate::{ArrayFile, Device, Result};

/// From here on, a `float` cannot hold every integer.
const EXACT_IN_FLOAT: f32 = (1 << f32::MANTISSA_DIGITS) as f32;

/// A real input, or one part of a complex one.
#[derive(Clone, Copy)]
pub(super) struct Plane<'a> {
    pub file: &'a ArrayFile,
    /// The number of that file among the inputs.
    pub input: usize,
    part: Option<Part>,
    /// The height and the width that its frames are repeated to.
    frame: [usize; 2],
}

impl<'a> Plane<'a> {
    /// The planes of some inputs in the order of [`super::Line::parts_for`].
    pub fn all_of(inputs: &'a [ArrayFile], frame: [usize; 2]) -> Vec<Self> {
        let of_input = |(input, file): (usize, &'a ArrayFile)| Self {
            file,
            input,
            part: file.0.dtype().is_complex().then_some(Part::Real),
            frame,
        };
        let own = inputs.iter().enumerate().map(of_input);
        let imaginary = own
            .clone()
            .filter(|plane| plane.part.is_some())
            .map(|plane| Self { part: Some(Part::Imaginary), ..plane });
        own.chain(imaginary).collect()
    }

    /// Whether it has one frame, which serves all.
    pub fn is_single(self) -> bool {
        Stack::of(self.file.shape()).frames() == 1
    }

    /// Whether the file gives some `rows` of each frame as they are needed.
    fn is_read_directly(self, rows: &Range<usize>) -> bool {
        let shape = self.file.shape();
        self.part.is_none()
            && Stack::of(shape).frame == self.frame
            && (rows.len() == self.frame[0] || shape.len() == 3)
    }

    /// Narrow integers cross the bus as they are, unless they stand for other values. Nothing else is smaller than the `float` that the line sees.
    pub fn dtype(self, rows: &Range<usize>) -> Dtype {
        let is_kept =
            |dtype: &Dtype| dtype.size() < 4 && !self.file.0.has_levels() && self.is_read_directly(rows);
        Some(self.file.0.dtype()).filter(is_kept).unwrap_or(Dtype::F32)
    }

    /// What reading some `rows` of so many `steps` takes, besides the room for their values.
    pub fn reading_footprint(self, steps: usize, rows: &Range<usize>, device: &Device) -> Footprint {
        let whole_steps = Footprint::on_host(&[&self.file.shape()[1..], &[steps, 8]].concat());
        self.file.reading_footprint(steps, device)
            + whole_steps.times(usize::from(!self.is_read_directly(rows)))
    }

    /// Fills the start of `out` with some `rows` of the frames of some `steps`. Says whether integers were too large for a `float`.
    pub fn read(self, steps: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<bool> {
        let source = &self.file.0;
        let own = Stack::of(source.shape());
        let frames = if self.is_single() { 1 } else { steps.len() * own.frames() / own.shape[0] };
        let dtype = self.dtype(&rows);
        let out = &mut out[..frames * rows.len() * self.frame[1] * dtype.size()];
        if !self.is_read_directly(&rows) {
            self.read_and_repeat(steps, rows, bytemuck::cast_slice_mut(out))?;
        } else if rows.len() == self.frame[0] {
            source.read_values(steps, ValueUnits::AsMade, dtype, out)?;
        } else {
            source.read_part_of_values(steps, rows, ValueUnits::AsMade, dtype, out)?;
        }
        let has_wide_integers = [Dtype::U32, Dtype::I32, Dtype::U64, Dtype::I64].contains(&source.dtype());
        Ok(has_wide_integers
            && crate::stream::count(bytemuck::cast_slice(out), |value: f32| value.abs() >= EXACT_IN_FLOAT)
                > 0)
    }

    fn read_and_repeat(self, steps: Range<usize>, rows: Range<usize>, out: &mut [f32]) -> Result<()> {
        let shape = self.file.shape();
        let [height, width] = Stack::of(shape).frame;
        let dtype = if self.part.is_some() { Dtype::C64 } else { Dtype::F32 };
        let floats_a_value = dtype.size() / 4;
        let mut floats =
            zeroed_vec::<f32>(steps.len() * shape[1..].iter().product::<usize>() * floats_a_value)?;
        self.file.0.read_values(steps, ValueUnits::AsMade, dtype, bytemuck::cast_slice_mut(&mut floats))?;
        let offset = usize::from(self.part == Some(Part::Imaginary));
        out.par_chunks_mut(self.frame[1]).enumerate().for_each(|(number, line)| {
            let row = (rows.start + number % rows.len()).min(height - 1);
            let first = (number / rows.len() * height + row) * width;
            for (column, value) in line.iter_mut().enumerate() {
                *value = floats[(first + column.min(width - 1)) * floats_a_value + offset];
            }
        });
        Ok(())
    }
}
