//! Counting what had to be repaired in the projections, and warning of it.

use serde::{Deserialize, Serialize};

use crate::error::{Result, error};
use crate::ops::flat_field::{FURTHEST_VIEW, Repairs};

/// The share of the pixels beyond which zingers are likely to be details of the sample.
const MOST_ZINGERS: f64 = 0.01;

/// What was repaired in some rows. The names of its fields are stored in journals.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::recon) struct RepairCounts {
    interpolated: u64,
    opaque: u64,
    /// How often one row of one view was blank, and was copied from another view.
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

/// What is amiss with a row's flats and darks.
#[derive(Clone, Copy, Default)]
pub(in crate::recon) struct RowFlaws {
    pub is_unlit: bool,
    pub had_blanks: bool,
    pub had_lit_darks: bool,
    pub lacks_air: bool,
}

/// Refuses a row that is beyond repair. `has_pre` says that it has been through `--pre`.
pub(super) fn check_row(row: usize, repairs: Repairs, has_pre: bool) -> Result<()> {
    if repairs.lost_lines > 0 && has_pre {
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
    Ok(())
}

impl RepairCounts {
    pub fn add_row(&mut self, row: usize, flaws: RowFlaws, repairs: Repairs, zingers: u32) {
        let repairs = if flaws.is_unlit { Repairs::default() } else { repairs };
        self.add(Self {
            interpolated: repairs.interpolated.into(),
            opaque: repairs.opaque.into(),
            copied_lines: repairs.copied_lines.into(),
            dead_rows: Vec::from_iter(flaws.is_unlit.then_some(row)),
            rows_with_blanks: flaws.had_blanks.into(),
            rows_with_lit_darks: flaws.had_lit_darks.into(),
            rows_without_air: flaws.lacks_air.into(),
            zingers: zingers.into(),
            unfiltered: 0,
        });
    }

    /// Adds the counts of later rows.
    pub fn add(&mut self, other: Self) {
        self.interpolated += other.interpolated;
        self.opaque += other.opaque;
        self.copied_lines += other.copied_lines;
        self.dead_rows.extend(other.dead_rows);
        self.rows_with_blanks += other.rows_with_blanks;
        self.rows_with_lit_darks += other.rows_with_lit_darks;
        self.rows_without_air += other.rows_without_air;
        self.zingers += other.zingers;
        self.unfiltered += other.unfiltered;
    }

    /// These counts without the `flats` or the `darks` that were left out, where a finding tells of those.
    pub fn without_frames(self, flats: bool, darks: bool) -> Self {
        Self {
            rows_with_blanks: if flats { 0 } else { self.rows_with_blanks },
            rows_with_lit_darks: if darks { 0 } else { self.rows_with_lit_darks },
            ..self
        }
    }

    pub fn repaired_pixels(&self, [views, columns]: [usize; 2]) -> u64 {
        self.interpolated
            + self.opaque
            + (self.copied_lines + (self.dead_rows.len() * views) as u64) * columns as u64
    }

    /// `pixels` are all that were looked at, and `has_pre` says that they have been through `--pre`. The `marked` ones among them
    /// were known to be dead, and their repair needs no warning.
    pub fn warnings(&self, pixels: usize, marked: usize, has_pre: bool) -> Vec<String> {
        let share = |count: u64| {
            let percent = 100.0 * count as f64 / pixels as f64;
            if percent < 0.01 {
                format!("{count} pixel(s)")
            } else {
                format!("{count} pixels ({percent:.2}%)")
            }
        };
        let mut warnings = Vec::new();
        let unexpected = self.interpolated.saturating_sub(marked as u64);
        if unexpected > 0 {
            warnings.push(format!(
                "{} could not be logged (at or below the dark, no beam in the flat, or not finite), and were repaired \
                 from their neighbours",
                share(unexpected)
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
        if has_pre {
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
        warnings.extend(self.warnings_about_rows());
        warnings
    }

    /// The warnings about the flats, the darks and the air of whole rows.
    fn warnings_about_rows(&self) -> Vec<String> {
        let mut warnings = Vec::new();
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
