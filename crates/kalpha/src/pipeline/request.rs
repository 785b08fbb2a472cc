//! What is asked for, checked as far as that needs no device.

use std::ops::Range;

use super::ReconOptions;
use super::lines::Lines;
use crate::calc::Line;
use crate::error::{Result, error};
use crate::tomo::Settings;
use crate::{Geometry, Scan};

pub(super) struct Request<'a> {
    pub scan: &'a Scan,
    pub rows: Range<usize>,
    /// Of all of `rows`.
    pub geometry: Geometry,
    pub settings: Settings,
    pub lines: Lines,
}

impl ReconOptions {
    /// Checks these against a scan, and gives the warnings that are known before any work. A [`Report`](super::Report)
    /// has them too.
    pub fn check(&self, scan: &Scan) -> Result<Vec<String>> {
        Request::new(scan, self).map(|request| request.warnings())
    }
}

impl<'a> Request<'a> {
    /// Without a centre it has the middle.
    pub fn new(scan: &'a Scan, options: &ReconOptions) -> Result<Self> {
        let [_, height, columns] = scan.shape();
        let center = options.center.unwrap_or((columns - 1) as f64 / 2.0);
        let rows = options.rows.clone().unwrap_or(0..height);
        if rows.is_empty() || rows.end > height {
            let Range { start, end } = rows;
            return Err(error!(
                Argument,
                "--rows {start}:{end} must be one or more of this scan's rows, 0:{height}"
            ));
        }
        let geometry = options.beam.geometry(scan.angles(), [rows.len(), columns])?.center(center);
        let geometry = options.size.into_iter().fold(geometry, Geometry::size);
        let settings = options.algorithm.settings(&geometry)?;
        Ok(Self { scan, rows, lines: Lines::new(options, scan, &geometry)?, geometry, settings })
    }

    pub fn warnings(&self) -> Vec<String> {
        let about_angles = self.geometry.warnings(self.settings.solving.is_some());
        [self.scan.warnings.clone(), about_angles, self.lines.warnings(self.geometry.views(), &self.rows)]
            .concat()
    }

    pub fn provenance(&self) -> String {
        let mut all = self.settings.provenance();
        let more = [
            ("command", "recon".into()),
            ("data", self.scan.data.name().into()),
            ("air", self.scan.air.iter().map(|air| serde_json::json!([air.start, air.end])).collect()),
            ("center", self.geometry.axis_column().into()),
            ("geometry", self.geometry.provenance()),
            ("rows", [self.rows.start, self.rows.end].into()),
            ("pre", self.lines.pre.as_ref().map(Line::provenance).into()),
            ("post", self.lines.post.as_ref().map(Line::provenance).into()),
            ("units", "per-voxel".into()),
        ];
        more.into_iter().for_each(|(key, value)| all[key] = value);
        crate::files::provenance(all)
    }
}
