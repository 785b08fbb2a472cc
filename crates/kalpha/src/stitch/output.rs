//! The values and the settings of the file that holds the whole.

use kalpha_io::{Contents, Dtype, Sink, Volume};
use rayon::prelude::*;
use serde_json::json;

use super::part::Part;
use super::{StitchOptions, StitchReport};
use crate::files::{in_micrometres, provenance};
use crate::quantisation::{Extremes, Quantisation};
use crate::{AngleUnit, Result, Units};

/// Stores the whole as floats, or as integers.
pub(super) struct Encoder(Option<Quantisation>);

impl Encoder {
    /// `extremes` are those of all values.
    pub fn new(parts: &[Part], options: &StitchOptions, extremes: [f32; 2]) -> Self {
        let of_part = |part: &Part| match part.file.0.dtype() {
            Dtype::U8 => 8,
            Dtype::U16 => 16,
            _ => 32,
        };
        let shared = Some(of_part(&parts[0])).filter(|&bits| parts.iter().all(|part| of_part(part) == bits));
        let bits = options.bits.or(shared).unwrap_or(32);
        // The integers of another program stand for themselves, and keep their numbers as far as those fit.
        let greatest = f64::from(u32::MAX >> (32 - bits));
        let keeps_numbers = shared == Some(bits) && parts.iter().all(|part| !part.file.0.has_levels());
        let usual = if keeps_numbers { [0.0, greatest] } else { Extremes::of(extremes).range(0.0) };
        Self((bits < 32).then(|| Quantisation { bits, range: options.range.unwrap_or(usual) }))
    }

    pub fn range(&self) -> Option<[f64; 2]> {
        self.0.map(|integers| integers.range)
    }

    pub fn contents(&self, parts: &[Part], options: &StitchOptions, report: &StitchReport) -> Contents {
        let first = &parts[0];
        let voxel_size = serde_json::from_value::<[f64; 3]>(first.setting("voxel_size")).ok();
        let units = first.setting("units").as_str().and_then(|name| name.parse::<Units>().ok());
        let found = report.to_json(AngleUnit::Degrees);
        let settings = json!({
            "command": "stitch",
            "parts": Vec::from_iter(parts.iter().map(|part| json!({ "name": part.file.name(), "settings": part.file.0.settings() }))),
            "offsets": found["offsets"],
            "turns": found["turns"],
            "greys": found["greys"],
            "size": report.shape[2],
            "voxel_size": voxel_size,
            "units": units.map(Units::name),
            "bits": self.0.map_or(32, |integers| integers.bits),
            "range": report.range,
        });
        Contents {
            shape: report.shape.to_vec(),
            dtype: self.0.map_or(Dtype::F32, Quantisation::dtype),
            first_index: 0,
            provenance: provenance(settings),
            volume: Some(Volume {
                micrometres: voxel_size.map(|sides| sides.map(in_micrometres)),
                first_height: 0.0,
                unit: units.and_then(Units::nexus_name),
                levels: self.0.map(Quantisation::levels),
                is_described_to_imagej: true,
                is_compressed: options.compress,
                times: Vec::new(),
            }),
        }
    }

    /// Appends some slices, and gives the number of their voxels that were outside the range of the integers.
    pub fn append(&self, slices: &[f32], sink: &mut Sink) -> Result<u64> {
        let Some(integers) = self.0 else {
            return Ok(sink.append(bytemuck::cast_slice(slices)).map(|()| 0)?);
        };
        let [low, step] = integers.levels();
        // The conversions to integers clip.
        let levels = slices.par_iter().map(|&value| (f64::from(value) - low) / step + 0.5);
        match integers.dtype() {
            Dtype::U8 => sink.append(&levels.map(|level| level as u8).collect::<Vec<_>>())?,
            _ => sink.append(bytemuck::cast_slice(&levels.map(|level| level as u16).collect::<Vec<_>>()))?,
        }
        Ok(crate::stream::count(slices, |value| !(low..=integers.range[1]).contains(&f64::from(value))))
    }
}
