//! `kalpha project`.

use std::path::PathBuf;
use std::time::Instant;

use clap::{Args, value_parser};
use kalpha::{ArrayFile, Geometry, Output, ProjectOptions, ProjectorKind};
use serde_json::{Value, json};

use crate::beam::{BeamFlags, Radians};
use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::units::{DEGREES, quantity};
use crate::values::{Sweep, one_of, parse_center};

#[derive(Args)]
#[command(after_help = "Example:\n  kalpha project volume.npy --angles 0:180 --view-count 60 -o views.npy")]
pub struct Project {
    /// Attenuation per voxel, [z, y, x] or one slice: file.h5[::/dataset], .npy, Zarr, or a stack, folder or glob of TIFF or EDF
    volume: PathBuf,
    /// A .npy, .h5, .nx, .tif or .zarr file, or a folder of TIFFs (no extension)
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// Replace a finished output
    #[arg(long)]
    force: bool,
    /// fourier is many times faster, in parallel beam
    #[arg(long, default_value_t, value_parser = one_of!(ProjectorKind))]
    projector: ProjectorKind,
    /// Write [row, view, column], which needs only one pass over a large volume
    #[arg(long)]
    sinograms: bool,
    #[command(flatten)]
    beam: BeamFlags,
    /// How many views a range of angles has [default: as many as the columns]
    #[arg(long = "view-count", value_name = "N", value_parser = value_parser!(u32).range(1..=1 << 24))]
    views: Option<u32>,
    /// The detector's width [default: as wide as a slice, whose corners are then cut off]
    #[arg(long = "detector-columns", value_name = "N")]
    columns: Option<usize>,
    /// The detector column of the rotation axis [default: the middle]
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true, alias = "centre", value_parser = parse_center)]
    center: Option<f64>,
    /// The detector's height, where rays cross slices [default: as high as the volume]
    #[arg(long = "detector-rows", value_name = "N")]
    rows: Option<usize>,
    /// The detector's turn in its plane, likewise: positive if the axis's column grows with the row
    #[arg(long, value_name = "DEGREES", allow_hyphen_values = true, value_parser = quantity(DEGREES))]
    tilt: Option<f64>,
}

impl Project {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let (started, volume) = (Instant::now(), ArrayFile::open(&self.volume)?);
        console.detail(format_args!("{volume:?}"));
        let geometry = self.geometry(&volume)?;
        let options = ProjectOptions::default().projector(self.projector).sinograms(self.sinograms);
        let (device, output) = (common.open_device()?, Output::new(&self.output).force(self.force));
        let report = console.with_progress("slices", |bar| {
            kalpha::project_file(&volume, &geometry, &options, &device, &output, bar)
        })?;

        let (seconds, [views, rows, columns]) =
            (started.elapsed().as_secs_f64(), geometry.projections_shape());
        let center = (!self.beam.has_vectors()).then(|| self.center.unwrap_or((columns - 1) as f64 / 2.0));
        console.warn(&report.warnings);
        console.say(format_args!(
            "Wrote the attenuation of {views} view(s) of {rows} x {columns} to {} in {seconds:.2} s on {device:?}{}",
            self.output.display(), center.map(|center| format!(", centre {center}")).unwrap_or_default()
        ));
        Ok(json!({
            "input": volume.name(),
            "input_shape": volume.shape(),
            "output": self.output.to_string_lossy(),
            "shape": report.shape,
            "center": center,
            "beam": self.beam.beam.name(),
            "projector": self.projector.name(),
            "device": device.id().to_string(),
            "device_name": device.name(),
            "warnings": report.warnings,
            "seconds": seconds,
        }))
    }

    fn geometry(&self, volume: &ArrayFile) -> Result<Geometry> {
        let (depth, height, width) = match *volume.shape() {
            [height, width] => (1, height, width),
            [depth, height, width] => (depth, height, width),
            _ => {
                return Err(Failure::at(&self.volume)(format!(
                    "has the shape {:?}, not [z, y, x] or [y, x]",
                    volume.shape()
                )));
            }
        };
        let is_volumetric = self.beam.is_volumetric() || self.tilt.is_some_and(|tilt| tilt != 0.0);
        if self.rows.is_some() && !is_volumetric {
            return Err(Failure::usage(
                "--detector-rows is for a cone, laminography and vectors. Here each slice has a row",
            ));
        }
        let placed = |geometry: Geometry| {
            let geometry =
                self.center.into_iter().fold(geometry.slice_shape([height, width]), Geometry::center);
            let [pitch, yaw] = self.beam.slants();
            if is_volumetric {
                geometry.slices(depth).detector_tilts(self.tilt.unwrap_or(0.0).to_radians(), pitch, yaw)
            } else {
                geometry
            }
        };
        if let Some(vectors) = self.beam.vectors(&self.output)? {
            let detector = [self.rows.unwrap_or(depth), self.columns.unwrap_or(height.max(width))];
            return match self.views {
                Some(_) => Err(Failure::usage(
                    "--view-count is for a range of angles, and vectors have their own number",
                )),
                None => Ok(placed(self.beam.options().geometry_of_vectors(&vectors, detector)?)),
            };
        }
        // Unasked, a slice covers the detector, whatever its voxels are. Here it is the other way round.
        const TRIAL: usize = 1 << 16;
        let covered = self.beam.options().geometry(&[], [depth, TRIAL])?.volume_shape()[2];
        let pixels =
            |voxels: usize| (voxels as f64 * TRIAL as f64 / covered as f64).round().clamp(1.0, 1e6) as usize;
        let columns = self.columns.unwrap_or(pixels(height.max(width)));
        let rows = self.rows.unwrap_or(if is_volumetric { pixels(depth) } else { depth });
        let angles = match (self.beam.angles(&self.output)?, self.views) {
            (None, _) => return Err(Failure::usage("the angles are needed: give --angles 0:180, or a file")),
            (Some(Radians::List(_)), Some(_)) => {
                return Err(Failure::usage(
                    "--view-count is for a range of angles, and a file has its own number",
                ));
            }
            (Some(Radians::List(angles)), None) => angles,
            (Some(Radians::Sweep(Sweep { start, stop, inclusive })), views) => {
                let views = views.map_or(columns.clamp(1, TRIAL), |views| views as usize);
                let step = (stop - start) / (views - usize::from(inclusive)).max(1) as f64;
                (0..views).map(|view| start + step * view as f64).collect()
            }
        };
        Ok(placed(self.beam.options().geometry(&angles, [rows, columns])?))
    }
}
