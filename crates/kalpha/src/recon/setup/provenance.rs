//! What a reconstruction does: in words for the report, and as the settings that are stored with the output.

use serde_json::{Value, json};

use super::Setup;
use crate::Data;
use crate::recon::correct::Stage;
use crate::recon::output::Quantisation;
use crate::scan::Span;

impl Setup {
    /// Each thing that is done to the views, in order and in words.
    pub fn describe_steps_on_views(&self) -> Vec<String> {
        let Self { scan, corrections, binning, .. } = self;
        let named = |is_done: bool, name: &str| is_done.then(|| name.to_owned());
        let mut steps = Vec::new();
        steps.extend(named(scan.flats.is_some(), "flat field"));
        steps.extend(named(!scan.air.is_empty(), "air"));
        steps.extend(scan.flux.sources.iter().map(|&source| source.to_owned()));
        steps.extend(corrections.describe(&[Stage::Transmission]));
        steps.extend(named(!scan.dead_pixels.is_empty(), "dead pixels"));
        steps.extend(named(scan.data != Data::Attenuation, "logarithm"));
        steps.extend((binning.side > 1).then(|| format!("bin {0} x {0}", binning.side)));
        steps.extend(corrections.describe(&[
            Stage::Sinogram,
            Stage::FrameFilter,
            Stage::Resampling,
            Stage::LineIntegral,
        ]));
        steps
    }

    /// Each thing that is done, in order and in words.
    pub fn describe_steps(&self, quantisation: Option<Quantisation>) -> Vec<String> {
        let Self { corrections, binning, .. } = self;
        let mut steps = self.describe_steps_on_views();
        steps.extend(self.geometry.overlap().map(|overlap| {
            format!(
                "offset axis (the halves overlap by {:.0} pixels)",
                2.0 * overlap.radius * binning.side as f64
            )
        }));
        steps.push(self.describe_method());
        steps.extend(self.slice_box.as_ref().map(|part| {
            let [rows, columns] = part.ranges.clone().map(Span::from);
            format!("box {rows},{columns}")
        }));
        steps.extend(corrections.describe(&[Stage::Slice]));
        steps.extend(
            quantisation.map(|Quantisation { bits, range: [low, high] }| {
                format!("{bits} bits (--range {low}:{high})")
            }),
        );
        steps
    }

    fn describe_method(&self) -> String {
        let method = self.method.method;
        let Some(filtering) = self.method.filtering.filter(|_| !self.is_iterative()) else {
            return match self.surround.width {
                0 => method.to_string(),
                _ => format!(
                    "{method} (within slices of {} voxels, to hold the sample)",
                    self.geometry.shape()[1]
                ),
            };
        };
        let wholly_seen =
            self.row_map.as_ref().map_or(self.slices.len(), |map| map.count_wholly_seen(&self.slices));
        let is_helical = self.row_map.as_ref().is_some_and(|map| map.helical().is_some());
        match self.slices.len() - wholly_seen {
            0 if is_helical => format!("helical {method} ({})", filtering.filter),
            cut if is_helical => format!(
                "helical {method} ({}; {cut} slice(s) at the ends are not seen from all directions)",
                filtering.filter
            ),
            0 => format!("{method} ({})", filtering.filter),
            cut => format!(
                "{method} ({}; {cut} slice(s) are partly above or below the detector)",
                filtering.filter
            ),
        }
    }

    /// The settings that are stored with an output.
    ///
    /// They are part of a TIFF file's header, whose length must not change within unfinished work. So the keys below are
    /// always there, and any other is there only while its step is in use.
    pub fn provenance(&self, quantisation: Option<Quantisation>) -> Value {
        let raw_rows = self.binning.raw_rows(&self.slices);
        let mut settings = json!({
            "command": "recon",
            "scan": self.scan.provenance,
            "rows": [raw_rows.start, raw_rows.end],
            "bin": self.binning.side,
            "size": self.whole_slice_shape[1],
            "center": self.reported_center(),
            "tilt_degrees": 0.0,
            "geometry": self.geometry_in_raw_pixels(),
            "voxel_size": self.voxel_size(),
            "pre": null,
            "post": null,
            "units": self.values.units.name(),
            "bits": quantisation.map_or(32, |integers| integers.bits),
            "range": quantisation.map(|integers| integers.range),
            "zingers": null,
            "rings": null,
            "paganin": null,
            "hardening": null,
        });
        if let Some(part) = &self.slice_box {
            settings["box"] = part.ranges.iter().map(|range| json!([range.start, range.end])).collect();
        }
        if self.surround.width > 0 {
            settings["solved_size"] = self.geometry.shape()[1].into();
        }
        if let Some(series) = &self.series {
            settings["window"] = series.provenance();
        }
        for (key, value) in self.corrections.records() {
            settings[key] = value;
        }
        for (key, value) in self.method.provenance().as_object().into_iter().flatten() {
            settings[key] = value.clone();
        }
        settings
    }

    fn geometry_in_raw_pixels(&self) -> Value {
        let side = self.binning.side as f64;
        let mut geometry = self.geometry.provenance();
        geometry["pixel_size"] = geometry["pixel_size"].as_f64().map(|size| size / side).into();
        if let Some(map) = &self.row_map {
            geometry["slices"] = map.whole.volume_shape()[0].into();
            geometry["center_row"] =
                geometry["center_row"].as_f64().map(|row| row * side + (side - 1.0) / 2.0).into();
        }
        geometry
    }
}
