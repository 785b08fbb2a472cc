//! The beam as it is stored with views that kalpha writes, so that they can be reconstructed without flags.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Beam, BeamOptions, Geometry};

/// Lengths are in metres, and angles in radians.
#[derive(Serialize, Deserialize)]
struct Record {
    shape: String,
    source_axis: Option<f64>,
    source_detector: Option<f64>,
    axis_offset: Option<f64>,
    pixel_size: Option<f64>,
    center_row: Option<f64>,
    lamino: f64,
    feed: Option<f64>,
    detector_pitch_yaw: [f64; 2],
}

impl BeamOptions {
    /// What is stored of these options. The size of a voxel belongs to a volume, and so is left out.
    pub(crate) fn record(&self) -> Value {
        serde_json::json!(Record {
            shape: self.shape().name().into(),
            source_axis: self.source_axis,
            source_detector: self.source_detector,
            axis_offset: self.axis_offset,
            pixel_size: self.pixel_size,
            center_row: self.center_row,
            lamino: self.lamino,
            feed: self.feed,
            detector_pitch_yaw: self.slants,
        })
    }

    /// The options of a [record](Self::record), unless that is damaged.
    pub(crate) fn of_record(record: &Value) -> Option<Self> {
        let record = Record::deserialize(record).ok()?;
        Some(Self {
            beam: Some(record.shape.parse().ok()?),
            source_axis: record.source_axis,
            source_detector: record.source_detector,
            axis_offset: record.axis_offset,
            pixel_size: record.pixel_size,
            center_row: record.center_row,
            lamino: record.lamino,
            feed: record.feed,
            slants: record.detector_pitch_yaw,
            ..Self::default()
        })
    }

    /// The beam of a geometry. Of one that has vectors, this is only the shape.
    pub(crate) fn of_geometry(geometry: &Geometry) -> Self {
        let parameters = geometry.parameters();
        let number = |key: &str| parameters[key].as_f64();
        let shape = match geometry.is_fan() {
            false => Beam::Parallel,
            true if geometry.is_volumetric() => Beam::Cone,
            true => Beam::Fan,
        };
        Self {
            beam: Some(shape),
            source_axis: number("source_axis"),
            source_detector: number("source_detector"),
            axis_offset: number("axis_offset").filter(|&offset| offset != 0.0),
            pixel_size: number("pixel_size").filter(|_| geometry.has_scale()),
            center_row: number("center_row"),
            lamino: number("lamino").unwrap_or(0.0),
            feed: number("feed"),
            slants: ["detector_pitch", "detector_yaw"].map(|key| number(key).unwrap_or(0.0)),
            ..Self::default()
        }
    }

    /// These options, with what they leave open taken from `stored` ones. Nothing is taken from a beam of another shape.
    pub(crate) fn or_stored(self, stored: Self) -> Self {
        if self.beam.is_some_and(|shape| shape != stored.shape()) {
            return self;
        }
        let or_stored = |given: f64, stored: f64| if given == 0.0 { stored } else { given };
        Self {
            beam: stored.beam,
            source_axis: self.source_axis.or(stored.source_axis),
            source_detector: self.source_detector.or(stored.source_detector),
            axis_offset: self.axis_offset.or(stored.axis_offset),
            pixel_size: self.pixel_size.or(stored.pixel_size),
            center_row: self.center_row.or(stored.center_row),
            lamino: or_stored(self.lamino, stored.lamino),
            feed: self.feed.or(stored.feed),
            slants: [0, 1].map(|at| or_stored(self.slants[at], stored.slants[at])),
            ..self
        }
    }
}
