//! What the caller is told.

use std::ops::Range;
use std::time::Duration;

use super::source::RawSlab;
use crate::error::{Result, error};
use crate::ops::flat_field::{FURTHEST_VIEW, Repairs};
use crate::{Center, Method};

/// The share of the pixels beyond which zingers are likely to be details of the sample.
const MOST_ZINGERS: f64 = 0.01;

/// What a reconstruction did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// The volume's shape, `[z, y, x]`.
    pub shape: [usize; 3],
    /// The detector rows of the slices.
    pub rows: Range<usize>,
    /// The detector column of the rotation axis.
    pub center: f64,
    /// How it was found, unless it was given.
    pub found_center: Option<Center>,
    /// The tilt of the axis, in radians.
    pub tilt: f64,
    /// Its uncertainty, if it was found.
    pub tilt_uncertainty: Option<f64>,
    /// All that was done, in order. The wording is for people, and may change.
    pub steps: Vec<String>,
    /// The method that was used.
    pub method: Method,
    /// A solver's |Ax - p| / |p| after each iteration, over all slices.
    pub residuals: Vec<f64>,
    /// The weight that TV used.
    pub tv_weight: Option<f64>,
    /// The sides of a voxel along z, y and x, in metres, if the pixel size is known.
    pub voxel_size: Option<[f64; 3]>,
    /// The values of the least and the greatest integer, if integers were written.
    pub range: Option<[f64; 2]>,
    /// Rows that were reconstructed at once.
    pub slab_rows: usize,
    /// Pixels of the projections that could not be logged, and were repaired.
    pub repaired_pixels: u64,
    /// Those that were replaced as zingers or as stuck.
    pub zingers: u64,
    /// All that makes the slices less than right. Show these to the user.
    pub warnings: Vec<String>,
    /// The time from planning to the end.
    pub elapsed: Duration,
    /// The name of each stage, and how long it was busy. The stages overlap, so the longest is the bottleneck.
    pub stages: Vec<(&'static str, Duration)>,
}

/// What the stages count.
#[derive(Default)]
pub(super) struct Tally {
    /// The user's line has had its way with the pixels first.
    is_edited: bool,
    interpolated: u64,
    opaque: u64,
    copied_lines: u64,
    /// Rows without beam, for which another row stood in.
    dead_rows: Vec<usize>,
    rows_with_blanks: usize,
    rows_with_lit_darks: usize,
    rows_without_air: usize,
    pub zingers: u64,
    /// Pixels that phase retrieval left as they were.
    pub unfiltered: u64,
}

impl Tally {
    pub fn new(is_edited: bool) -> Self {
        Self { is_edited, ..Self::default() }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.is_edited);
    }

    /// `repairs` are those of each of its rows.
    pub fn add_slab(&mut self, slab: &RawSlab, repairs: &[Repairs], zingers: u64) -> Result<()> {
        self.dead_rows.extend(&slab.dead_rows);
        self.rows_with_blanks += slab.rows_with_blanks;
        self.rows_with_lit_darks += slab.rows_with_lit_darks;
        self.rows_without_air += slab.rows_without_air;
        self.zingers += zingers;
        slab.rows.clone().zip(repairs).try_for_each(|(row, &repairs)| self.add(row, repairs))
    }

    /// Counts the repairs in one row, unless it is beyond repair.
    fn add(&mut self, row: usize, repairs: Repairs) -> Result<()> {
        if repairs.lost_lines > 0 && self.is_edited {
            return Err(error!(
                Input,
                "after --pre, row {row} of a long run of views has no logarithm. The line must give a transmission, which is \
                 above 0. If it does, check the scan by leaving it out"
            ));
        } else if repairs.lost_lines > 0 {
            return Err(error!(
                Input,
                "in row {row}, a long run of views is blank (not above the dark, not finite, or never written), and {} of \
                 them have no usable view within {FURTHEST_VIEW}. The scan may have been aborted. Copy it again, leave \
                 those out with --views, or choose other --rows",
                repairs.lost_lines
            ));
        }
        if self.dead_rows.binary_search(&row).is_err() {
            self.interpolated += u64::from(repairs.interpolated);
            self.opaque += u64::from(repairs.opaque);
            self.copied_lines += u64::from(repairs.copied_lines);
        }
        Ok(())
    }

    pub fn repaired_pixels(&self, [views, columns]: [usize; 2]) -> u64 {
        self.interpolated
            + self.opaque
            + (self.copied_lines + (self.dead_rows.len() * views) as u64) * columns as u64
    }

    pub fn warnings(&self, pixels: usize) -> Vec<String> {
        let share = |count: u64| {
            let percent = 100.0 * count as f64 / pixels as f64;
            if percent < 0.01 {
                format!("{count} pixel(s)")
            } else {
                format!("{count} pixels ({percent:.2}%)")
            }
        };
        let mut warnings = Vec::new();
        if self.interpolated > 0 {
            warnings.push(format!(
                "{} could not be logged (at or below the dark, no beam in the flat, masked or not finite), and were repaired \
                 from their neighbours",
                share(self.interpolated)
            ));
        }
        if self.opaque > 0 {
            warnings.push(format!(
                "{} got no beam through the sample, and were repaired as opaque. Expect streaks along those rays",
                share(self.opaque)
            ));
        }
        if self.copied_lines > 0 {
            warnings.push(format!(
                "{} time(s), a row of a view was blank, as in a dropped frame, and was repaired from \
                 the nearest view",
                self.copied_lines
            ));
        }
        if self.is_edited {
            warnings.iter_mut().for_each(|warning| warning.insert_str(0, "after --pre, "));
        }
        if self.zingers as f64 > MOST_ZINGERS * pixels as f64 {
            warnings.push(format!(
                "{} were taken for zingers, which is too many to be only those. Raise --zinger-threshold",
                share(self.zingers)
            ));
        }
        if self.unfiltered > 0 {
            warnings.push(format!("{} had no logarithm after phase retrieval, as beside something opaque, and were left as they were", share(self.unfiltered)));
        }
        if self.rows_with_blanks > 0 {
            warnings.push(format!(
                "in {} row(s), some flat or dark frames were blank or far dimmer than the rest, and were left out",
                self.rows_with_blanks
            ));
        }
        if self.rows_with_lit_darks > 0 {
            warnings.push(format!(
                "in {} row(s), some dark frames had the beam on, and were left out",
                self.rows_with_lit_darks
            ));
        }
        if self.rows_without_air > 0 {
            warnings.push(format!(
                "in {} row(s), the columns of --air change too much through the scan: the sample may reach them, or darks be among the views. Take fewer, or give --keys",
                self.rows_without_air
            ));
        }
        if !self.dead_rows.is_empty() {
            let runs = self
                .dead_rows
                .chunk_by(|a, b| a + 1 == *b)
                .map(|run| format!("{}:{}", run[0], run[0] + run.len()));
            warnings.push(format!(
                "the flats show no beam in rows {}, so their slices were repaired with copies of the nearest rows",
                runs.collect::<Vec<_>>().join(", ")
            ));
        }
        warnings
    }
}
