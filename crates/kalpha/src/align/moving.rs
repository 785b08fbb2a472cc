//! Moving one view back by its shift and the tilt.
//!
//! The interpolation is a Gaussian. Unlike a cubic, that moves all frequencies by the same fraction of a pixel.
//! The tilt is undone by two shears, which scale the frame by its cosine. So small a change of scale moves no view.

use super::comparison::FEWEST_ROWS;
use super::levels::MARGIN;
use super::sample::Sample;
use super::{Grid, Placement, Problem};
use crate::blur::{resample, transposed};

/// The deviation of the Gaussian, in pixels of the level.
const BLUR: f64 = 0.7;

/// A blur and a resampling of all rows, or of all columns, of a frame.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub deviation: f64,
    /// The pixels from one sample to the next.
    pub step: usize,
    /// The place of the first line's first sample.
    pub first: f64,
    /// What that place gains from one line to the next.
    pub lean: f64,
    /// The samples of a line beyond one for each step.
    pub added: usize,
}

impl Pass {
    pub fn blur(deviation: f64) -> Self {
        Self { deviation, step: 1, first: 0.0, lean: 0.0, added: 0 }
    }

    fn start_of(self, line: usize) -> f64 {
        self.first + self.lean * line as f64
    }

    fn samples(self, length: usize) -> usize {
        length / self.step + self.added
    }

    fn of_lines(self, lines: &[f32], length: usize) -> Vec<f32> {
        let mut out = vec![0.0; lines.len() / length * self.samples(length)];
        for (number, (line, out)) in
            lines.chunks(length).zip(out.chunks_mut(self.samples(length))).enumerate()
        {
            resample(line, [self.start_of(number), self.deviation], self.step, out);
        }
        out
    }
}

/// A frame after a pass along the axis, and then one across it. Either may be left out.
pub(super) fn resampled(
    frame: &[f32],
    [rows, columns]: [usize; 2],
    [along, across]: [Option<Pass>; 2],
) -> Vec<f32> {
    let frame = match along {
        Some(pass) => transposed(&pass.of_lines(&transposed(frame, columns), rows), pass.samples(rows)),
        None => frame.to_vec(),
    };
    match across {
        Some(pass) => pass.of_lines(&frame, columns),
        None => frame,
    }
}

/// Takes a blurred copy from a frame. It is blurred by `deviation` along those axes that it `applies` to.
pub(super) fn remove_coarse_part(frame: &mut [f32], shape: [usize; 2], deviation: f64, applies: [bool; 2]) {
    if applies != [false; 2] {
        let blurred =
            resampled(frame, shape, applies.map(|applies| applies.then_some(Pass::blur(deviation))));
        frame.iter_mut().zip(blurred).for_each(|(value, blurred)| *value -= blurred);
    }
}

/// The move of one view on one grid.
#[derive(Clone, Copy)]
pub(super) struct Move {
    shape: [usize; 2],
    along: Pass,
    across: Pass,
    /// The first and the last column of the level that are known. Beyond an edge that shows air, all are.
    known_columns: [f32; 2],
}

impl Move {
    pub fn new(problem: &Problem, sample: &Sample, grid: Grid, placement: &Placement, view: usize) -> Self {
        let [down, sideways] = placement.shifts[view];
        let [row_bin, column_bin] = grid.bin.map(|bin| bin as f64);
        let [pivot_row, pivot_column] = [0, 1].map(|axis| grid.place(axis, problem.pivot[axis]));
        let (sin, cos) = placement.tilt.sin_cos();
        let shear = |shift: f64, lean: f64, pivot: f64| Pass {
            first: shift - lean * pivot,
            lean,
            ..Pass::blur(BLUR)
        };
        let [is_left_air, is_right_air] = sample.edges_in_air[view];
        let first_known = if is_left_air { f32::NEG_INFINITY } else { MARGIN as f32 };
        let last_known = if is_right_air { f32::INFINITY } else { (grid.shape[1] - 1 - MARGIN) as f32 };
        Self {
            known_columns: [first_known, last_known],
            shape: grid.shape,
            along: shear(
                (down + sideways * sin / cos) / row_bin,
                -sin / cos * column_bin / row_bin,
                pivot_column,
            ),
            across: shear(sideways / column_bin, sin * cos * row_bin / column_bin, pivot_row),
        }
    }

    pub fn of(self, frame: &[f32]) -> Vec<f32> {
        resampled(frame, self.shape, [Some(self.along), Some(self.across)])
    }

    /// For each pixel of a moved `row`, 1 if it comes from the known rows and columns, falling to 0 at their ends.
    pub fn weights(self, row: usize) -> impl Iterator<Item = f32> {
        let first_column = self.across.start_of(row) as f32;
        let first_row = (row as f64 + self.along.first + self.along.lean * self.across.start_of(row)) as f32;
        let lean = self.along.lean as f32;
        let known_rows = self.known_rows();
        (0..self.shape[1] as i32).map(move |column| {
            weight_within(first_column + column as f32, self.known_columns)
                * weight_within(first_row + lean * column as f32, known_rows)
        })
    }

    /// The part of the [weights](Self::weights) that comes from the rows, in the middle of a moved `row`.
    pub fn weight_of_row(self, row: usize) -> f32 {
        weight_within((row as f64 + self.along.start_of(self.shape[1] / 2)) as f32, self.known_rows())
    }

    /// Views with too few rows are not moved along the axis, so all their rows count.
    fn known_rows(self) -> [f32; 2] {
        match self.shape[0] {
            ..FEWEST_ROWS => [f32::NEG_INFINITY, f32::INFINITY],
            rows => [0.0, (rows - 1) as f32],
        }
    }
}

#[inline(always)]
fn weight_within(place: f32, [first, last]: [f32; 2]) -> f32 {
    ((place - first).min(last - place) * (0.5 / BLUR) as f32).clamp(0.0, 1.0)
}
