//! What a reconstruction does, in words and as it is stored with the output.

use serde_json::{Value, json};

use super::greys::Greys;
use super::request::Request;
use crate::Data;
use crate::calc::Line;

impl Request<'_> {
    /// In the order in which they are done.
    pub fn steps(&self, greys: Option<Greys>) -> Vec<String> {
        let Self { scan, corrections, settings, lines, binning, .. } = self;
        let named = |is_done: bool, name: &str| is_done.then(|| name.to_owned());
        let steps = [
            named(scan.flats.is_some(), "flat field"),
            named(!scan.air.is_empty(), "air"),
            named(!scan.monitor.is_empty(), "monitor"),
            corrections.zingers.map(|threshold| format!("zingers (above {threshold})")),
            named(lines.pre.is_some(), "--pre"),
            named(!scan.dead_pixels.is_empty(), "dead pixels"),
            named(scan.data != Data::Attenuation, "logarithm"),
            (binning.side > 1).then(|| format!("bin {0} x {0}", binning.side)),
            corrections.rings.map(|(method, width)| format!("rings ({method}, up to {width} pixels)")),
            corrections.phase.as_ref().map(|phase| phase.describe()),
            self.tilt.map(|tilt| format!("tilt ({} degrees)", tilt.angle.to_degrees() as f32)),
            named(corrections.hardening.is_some(), "beam hardening"),
            self.geometry.overlap().map(|overlap| {
                format!(
                    "offset axis (the halves overlap by {:.0} pixels)",
                    2.0 * overlap.radius * binning.side as f64
                )
            }),
            Some(match settings.filtering.filter(|_| settings.solving.is_none()) {
                Some(filtering) => format!(
                    "{} ({}{})",
                    settings.method,
                    filtering.filter,
                    self.coverage().unwrap_or_default()
                ),
                None => settings.method.to_string(),
            }),
            self.values.scale.map(|_| self.values.units.to_string()),
            named(lines.post.is_some(), "--post"),
            greys.map(|Greys { bits, range: [low, high] }| format!("{bits} bits (--range {low}:{high})")),
        ];
        steps.into_iter().flatten().collect()
    }

    /// Vectors have none.
    pub fn stated_center(&self) -> Option<f64> {
        self.geometry.has_angles().then_some(self.center)
    }

    fn coverage(&self) -> Option<String> {
        let seen = self.field.as_ref()?.wholly_seen(&self.slices);
        (seen < self.slices.len()).then(|| {
            format!("; {} slice(s) are partly above or below the detector", self.slices.len() - seen)
        })
    }

    /// The sides of a voxel along z, y and x, in metres.
    pub fn voxel(&self) -> Option<[f64; 3]> {
        let [wide, high] = self.geometry.voxel();
        self.geometry.has_scale().then(|| [self.geometry.voxel_depth(), high, wide])
    }

    /// The settings as the `options` have them, of which this was made. So nothing that is found is among them.
    pub fn as_asked(&self, options: &super::ReconOptions) -> Value {
        let mut all = self.provenance(None);
        (all["bits"], all["range"], all["size"]) =
            (self.values.bits.unwrap_or(32).into(), self.values.range.into(), options.size.into());
        // A scan may be moved, or staged on each node. Its files' names, sizes and times still count.
        for key in ["input", "last_input", "flats", "darks", "keys", "monitor", "dead_pixels"] {
            if let Some(name) = all["scan"][key].as_str() {
                let file = name.split("::").next().unwrap_or(name).trim_end_matches(std::path::is_separator);
                all["scan"][key] = name[file.rfind(std::path::is_separator).map_or(0, |at| at + 1)..].into();
            }
        }
        all["center"] = options.center.map_or("auto".into(), Value::from);
        if options.finds_tilt {
            all["tilt_degrees"] = "auto".into();
        }
        all
    }

    pub fn provenance(&self, greys: Option<Greys>) -> Value {
        let (mut all, rows) = (json!({ "command": "recon", "scan": self.scan.provenance }), self.rows());
        let mut geometry = self.geometry.provenance();
        geometry["pixel_size"] =
            geometry["pixel_size"].as_f64().map(|size| size / self.binning.side as f64).into();
        if let Some(field) = &self.field {
            geometry["slices"] = field.whole.volume_shape()[0].into();
            let side = self.binning.side as f64;
            geometry["center_row"] =
                geometry["center_row"].as_f64().map(|line| line * side + (side - 1.0) / 2.0).into();
        }
        let own = [
            ("rows", [rows.start, rows.end].into()),
            ("bin", self.binning.side.into()),
            ("size", self.geometry.shape()[1].into()),
            ("center", self.stated_center().into()),
            ("tilt_degrees", self.tilt.map_or(0.0, |tilt| crate::units::degrees(tilt.angle)).into()),
            ("geometry", geometry),
            ("voxel_size", self.voxel().into()),
            ("pre", self.lines.pre.as_ref().map(Line::provenance).into()),
            ("post", self.lines.post.as_ref().map(Line::provenance).into()),
            ("units", self.values.units.name().into()),
            ("bits", greys.map_or(32, |greys| greys.bits).into()),
            ("range", greys.map(|greys| greys.range).into()),
        ];
        own.into_iter().chain(self.corrections.provenance()).for_each(|(key, value)| all[key] = value);
        self.settings
            .provenance()
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| all[key] = value.clone());
        all
    }
}
