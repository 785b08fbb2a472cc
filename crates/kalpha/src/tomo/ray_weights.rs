//! How much each ray counts for a solver.

use std::fmt;

use super::mask::{Elements, Part, Table};
use crate::error::{Result, error};
use crate::rank::quantile;

/// About how many lines of the weights their statistics are taken from.
const SAMPLED_LINES: usize = 512;
/// The share of the weights that are below the typical one. Rays through the sample have the lower weights, and air often
/// has most of the rays.
const BELOW_TYPICAL: f64 = 0.25;
/// Weights are uneven if one is below this share of the typical one.
const LEAST_EVEN_WEIGHT: f32 = 1e-3;
/// Weights are uneven if the squares of their roots' steps along a row add up to more than this, on average. Those steps
/// raise the norm of a ramp-filtered projector by about half that sum, as a share of its norm with even weights.
const MOST_ROUGHNESS: f64 = 2.0;

/// The weight w of each ray in a solver's misfit, Σ w (Ax - p)². The best weight is one over the ray's variance.
#[derive(Clone, PartialEq)]
pub struct RayWeights {
    /// Without a table, all rays have the weight 1.
    table: Option<Table<f32>>,
    statistics: Statistics,
}

/// What a solver needs to know of the weights that are not 0. A few wild weights change none of it but the evenness.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Statistics {
    /// The weight of a typical ray through the sample. Solvers divide all weights by it.
    pub typical: f64,
    pub median: f64,
    /// Whether all rays have some weight, and that changes slowly along the rows.
    pub is_even: bool,
}

impl Default for Statistics {
    fn default() -> Self {
        Self { typical: 1.0, median: 1.0, is_even: true }
    }
}

impl Statistics {
    fn of(weights: &[f32], columns: usize) -> Self {
        let used_lines =
            || weights.chunks(columns.max(1)).filter(|line| line.iter().any(|&weight| weight > 0.0));
        // An odd step does not keep to the same few rows of a detector with an even number of them.
        let lines: Vec<_> = used_lines().step_by((used_lines().count() / SAMPLED_LINES) | 1).collect();
        let mut used: Vec<_> = lines.concat().into_iter().filter(|&weight| weight > 0.0).collect();
        if used.is_empty() {
            return Self::default();
        }
        let typical = quantile(&mut used, BELOW_TYPICAL);
        let root = |weight: f32| f64::from(weight / typical).min(1.0).sqrt();
        let steps =
            lines.iter().flat_map(|line| line.windows(2)).map(|pair| (root(pair[1]) - root(pair[0])).powi(2));
        let roughness = steps.sum::<f64>() / lines.len() as f64;
        let has_faint_ray = weights.iter().any(|&weight| weight / typical < LEAST_EVEN_WEIGHT);
        Self {
            typical: typical.into(),
            median: quantile(&mut used, 0.5).into(),
            is_even: roughness <= MOST_ROUGHNESS && !has_faint_ray,
        }
    }
}

impl RayWeights {
    /// The same weight for all rays. Unasked, TV weighs rays by their photons if their noise shows that it should.
    pub fn equal() -> Self {
        Self { table: None, statistics: Statistics::default() }
    }

    /// The weights in an array of `[view, row, column]`, or of `[view, column]` for every row. None may be negative.
    pub fn new(shape: &[usize], weights: &[f32]) -> Self {
        let statistics = Statistics::of(weights, shape.last().copied().unwrap_or(1));
        Self { table: Some(Table { shape: shape.into(), values: weights.into() }), statistics }
    }

    fn values(&self) -> &[f32] {
        self.table.as_ref().map_or(&[], |table| &table.values)
    }

    pub(super) fn are_equal(&self) -> bool {
        self.table.is_none()
    }

    pub(super) fn leave_rays_out(&self) -> bool {
        self.values().contains(&0.0)
    }

    pub(super) fn is_3d(&self) -> bool {
        self.table.as_ref().is_some_and(Table::is_3d)
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(self.values())
    }

    pub(super) fn statistics(&self) -> Statistics {
        self.statistics
    }

    /// Refuses weights that are no weights, or that do not suit projections of the `needed` shape. Weights in 3D are compared
    /// only with projections that are whole.
    pub(super) fn check(&self, needed: [usize; 3], is_whole: bool) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        if !is_whole
            && let Some(wrong) = table.values.iter().find(|&weight| !(0.0..f32::INFINITY).contains(weight))
        {
            return Err(error!(
                Argument,
                "--ray-weights holds {wrong}. A weight must be finite, and not below 0"
            ));
        }
        table.check("--ray-weights", Elements::Rays, needed, is_whole)
    }

    /// Multiplies the `weights` of a `part` by these, scaled so that the typical one is 1.
    pub(super) fn weigh(&self, weights: &mut [f32], part: Part) {
        if let Some(table) = &self.table {
            table.weigh(weights, part, self.statistics.typical.recip().min(f32::MAX.into()) as f32);
        }
    }
}

impl fmt::Debug for RayWeights {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some(table) = &self.table else { return out.write_str("equal") };
        let sum = kalpha_io::checksum(bytemuck::cast_slice(&table.values));
        write!(out, "{}, checksum {sum:08x}", table.sides())
    }
}
