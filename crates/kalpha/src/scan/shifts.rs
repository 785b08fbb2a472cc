//! The known shifts of a scan's views.

use std::path::Path;

use kalpha_io::scan::{Notes, Scanner};
use kalpha_io::{Subject, Table, checksum};
use serde_json::json;

use super::Scan;
use crate::error::{Result, error};

/// Reads shifts for [`ScanOptions::shifts`](crate::ScanOptions::shifts): text with two numbers in each line, or an array of
/// `[view, 2]` in any file that [`ArrayFile`](crate::ArrayFile) opens.
pub fn read_shifts(path: impl AsRef<Path>) -> Result<Vec<[f64; 2]>> {
    Ok(Table::read(path.as_ref(), Subject::Shifts)?.values.as_chunks().0.to_vec())
}

/// The shifts of the `kept` views, from those of `all` views of a scan with this `shape`. Shifts that are all zero are none.
pub(super) fn of_views(all: &[[f64; 2]], shape: [usize; 3], kept: &[usize]) -> Result<Vec<[f64; 2]>> {
    let [views, rows, columns] = shape;
    if all.len() != views {
        let count = all.len();
        return Err(error!(
            Input,
            "--shifts has {count} shift(s), but the scan has {views} views. Give one for each view, also for any that --views or \
             --skip-views leave out, and none for flats or darks"
        ));
    }
    let stays_in_frame = |[down, across]: [f64; 2]| down.abs() < rows as f64 && across.abs() < columns as f64;
    if let Some(&view) = kept.iter().find(|&&view| !stays_in_frame(all[view])) {
        let [down, across] = all[view];
        return Err(error!(
            Input,
            "--shifts moves view {view} by {down} rows and {across} columns, out of its frame of {rows} x {columns}. Give \
             shifts in pixels, with the rows first"
        ));
    }
    let shifts: Vec<_> = kept.iter().map(|&view| all[view].map(|pixels| pixels + 0.0)).collect();
    Ok(if shifts.iter().all(|&shift| shift == [0.0; 2]) { Vec::new() } else { shifts })
}

/// The same for the shifts that a scanner's file states.
pub(super) fn of_scanner(
    scanner: &Scanner,
    shape: [usize; 3],
    kept: &[usize],
    notes: &mut Notes,
) -> Result<Vec<[f64; 2]>> {
    let Some(all) = scanner.shifts.get(..shape[0]) else { return Ok(Vec::new()) };
    let file = scanner.file.name().display();
    let shifts = of_views(all, shape, kept).map_err(|_| {
        error!(Input, "{file}: its Alignment shifts move a view out of its frame. Give --shifts, or --without-remedy translations")
    })?;
    if !shifts.is_empty() {
        let [rows, columns] = largest(&shifts);
        notes.found.push((
            "shifts",
            format!("up to {rows:.2} rows and {columns:.2} columns, from {file}; the views are moved back"),
        ));
    }
    Ok(shifts)
}

/// The greatest magnitude of the rows, and that of the columns.
fn largest(shifts: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|axis| shifts.iter().map(|shift| shift[axis].abs()).fold(0.0, f64::max))
}

impl Scan {
    /// Gives the views these shifts, and notes them in what is stored with an output.
    pub(super) fn set_shifts(&mut self, shifts: Vec<[f64; 2]>) {
        if !shifts.is_empty() {
            self.provenance["shifts"] =
                json!({ "largest": largest(&shifts), "checksum": checksum(bytemuck::cast_slice(&shifts)) });
        }
        self.shifts = shifts;
    }

    /// This scan with other shifts, which are no longer to be found.
    pub(crate) fn with_shifts(&self, shifts: Vec<[f64; 2]>) -> Self {
        let mut scan = Self { finds_shifts: false, stage: Vec::new(), ..self.clone() };
        if shifts != self.shifts {
            scan.learnt = self.learnt.without_center();
            scan.set_shifts(shifts);
        }
        scan
    }

    /// Whether the views may have moved, by shifts that it does not hold yet.
    pub(crate) fn has_unknown_shifts(&self) -> bool {
        self.finds_shifts || !self.stage.is_empty()
    }

    /// This scan with its shifts as the first guess of a search.
    pub(crate) fn with_shifts_to_find(&self) -> Self {
        Self { finds_shifts: true, ..self.clone() }
    }
}
