//! The binned copies of a scan's views.
//!
//! Each has a margin of columns beyond the detector's, so that blurring and moving lose nothing of a sample that fills the frame.

use std::ops::Range;

use rayon::prelude::*;

use super::Problem;
use super::moving::{Pass, resampled};
use crate::{Geometry, Result};

/// The columns of a level beyond each edge of the detector. It is even.
pub(crate) const MARGIN: usize = 4;
/// The coarsest level has at least this many of the detector's columns.
const FEWEST_COLUMNS: usize = 16;
/// Where each row is a slice, the rows are not binned to fewer than these.
const FEWEST_SEPARATE_ROWS: usize = 32;
/// Where rays cross slices, the rows are not binned to fewer than these.
const FEWEST_CROSSED_ROWS: usize = 8;
/// The blur that keeps a halved level from aliasing, in pixels of the finer one.
const BLUR_OF_HALVING: f64 = 1.0;
/// The side of a slice is at most this many times the source's distance, which keeps the source out of its corners.
const WIDEST_NEAR_SOURCE: f64 = 1.2;

/// Where the pixels of a binned frame lie on the detector. Each pair is of rows and columns.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Grid {
    /// It includes the margins.
    pub shape: [usize; 2],
    /// The raw pixels in a binned one.
    pub bin: [usize; 2],
    /// The raw row at which the first row starts.
    first_raw_row: usize,
}

/// The attenuation of all views on one grid.
pub(crate) struct Level {
    pub grid: Grid,
    /// `[view, row, column]`.
    pub values: Vec<f32>,
}

impl Problem {
    fn fewest_rows(&self) -> usize {
        if self.beam.is_volumetric() { FEWEST_CROSSED_ROWS } else { FEWEST_SEPARATE_ROWS }
    }

    /// The grid that joins `bin` of the `columns`, and as many of the `raw_rows` unless too few would be left.
    /// There is none if it would be too coarse.
    pub fn grid(&self, raw_rows: &Range<usize>, columns: usize, bin: usize) -> Option<Grid> {
        let most_row_bin = (raw_rows.len() / self.fewest_rows()).clamp(1, bin);
        let row_bin = (1..=most_row_bin).rev().find(|&side| bin.is_multiple_of(side))?;
        let shape = [raw_rows.len() / row_bin, columns / bin + 2 * MARGIN];
        Some(Grid { shape, bin: [row_bin, bin], first_raw_row: raw_rows.start })
            .filter(|&grid| self.suits(grid))
    }

    /// Laminography needs square pixels. A cone without them is taken as a fan in each row.
    fn suits(&self, grid: Grid) -> bool {
        grid.measured_columns() >= FEWEST_COLUMNS && (grid.is_square() || !self.is_laminar())
    }

    /// The geometry of the moved views on a grid. Its slices are `widening` times as wide as the field of view.
    pub(super) fn geometry(&self, grid: Grid, widening: f64) -> Result<Geometry> {
        let beam = if grid.is_square() { self.beam } else { self.beam.flattened() };
        let center_row =
            beam.is_volumetric().then(|| grid.place(0, beam.center_row.unwrap_or(self.pivot[0])));
        let mut beam = beam.with_usual_voxels().binned(grid.bin[1], None);
        beam.center_row = center_row;
        let last_column = (grid.shape[1] - 1) as f64;
        let center = grid.place(1, self.pivot[1]).clamp(0.0, last_column);
        let geometry = beam.geometry(&self.angles, grid.shape)?.center(center);

        let source_axis =
            geometry.distances().map_or(f64::INFINITY, |[axis, _]| axis / geometry.pixel_at_axis());
        let to_far_edge = center.max(last_column - center) + 0.5 - (MARGIN / 2) as f64;
        let side = (2.0 * to_far_edge * widening).min(WIDEST_NEAR_SOURCE * source_axis);
        let geometry = geometry.size(2 * (side / 2.0).ceil() as usize);
        if !geometry.is_volumetric() {
            return Ok(geometry);
        }
        // The outer rays of a cone go on climbing beyond the axis.
        let height = grid.shape[0] as f64 * (1.0 + side / 2.0 / source_axis);
        Ok(geometry.slices(height.ceil() as usize))
    }
}

impl Grid {
    pub fn pixels(self) -> usize {
        self.shape[0] * self.shape[1]
    }

    pub fn raw_rows(self) -> Range<usize> {
        self.first_raw_row..self.first_raw_row + self.shape[0] * self.bin[0]
    }

    /// The columns between the margins.
    pub fn measured_columns(self) -> usize {
        self.shape[1] - 2 * MARGIN
    }

    fn is_square(self) -> bool {
        self.bin[0] == self.bin[1]
    }

    /// A raw row, if `axis` is 0, or a raw column, if it is 1, in this grid's pixels.
    pub(super) fn place(self, axis: usize, raw: f64) -> f64 {
        let first = if axis == 0 { self.first_raw_row as f64 } else { -((MARGIN * self.bin[1]) as f64) };
        (raw - first + 0.5) / self.bin[axis] as f64 - 0.5
    }
}

impl Level {
    pub(super) fn view(&self, view: usize) -> &[f32] {
        &self.values[view * self.grid.pixels()..][..self.grid.pixels()]
    }

    /// All levels, from the coarsest to this one.
    pub(super) fn with_coarser_ones(self, problem: &Problem) -> Vec<Self> {
        let mut levels: Vec<_> = std::iter::successors(Some(self), |level| level.halved(problem)).collect();
        levels.reverse();
        levels
    }

    fn halved(&self, problem: &Problem) -> Option<Self> {
        let Grid { shape, bin, first_raw_row } = self.grid;
        // Where each row is a slice, a few long rows show a shift along the axis best.
        let keeps_rows = !problem.beam.is_volumetric() && shape[0] < self.grid.measured_columns();
        let steps = [if keeps_rows || shape[0] < 2 * problem.fewest_rows() { 1 } else { 2 }, 2];
        let grid = Grid {
            shape: [shape[0] / steps[0], self.grid.measured_columns() / 2 + 2 * MARGIN],
            bin: [0, 1].map(|axis| bin[axis] * steps[axis]),
            first_raw_row,
        };
        if !problem.suits(grid) {
            return None;
        }
        let halving = Pass { step: 2, ..Pass::blur(BLUR_OF_HALVING) };
        let along = (steps[0] == 2).then_some(Pass { first: 0.5, ..halving });
        let across = Some(Pass { first: 0.5 - MARGIN as f64, added: MARGIN, ..halving });
        let mut values = vec![0.0; problem.angles.len() * grid.pixels()];
        let views = values.par_chunks_mut(grid.pixels()).enumerate();
        views
            .for_each(|(view, out)| out.copy_from_slice(&resampled(self.view(view), shape, [along, across])));
        Some(Self { grid, values })
    }
}
