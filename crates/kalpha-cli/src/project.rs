//! `kalpha project`.

use std::path::PathBuf;
use std::time::Instant;

use clap::{Args, value_parser};
use kalpha::internal::parameters::quantities::{DEGREES, quantity};
use kalpha::internal::parameters::{AngleRange, Group, Radians};
use kalpha::{ArrayFile, Geometry, Output, ProjectOptions, ProjectorKind};
use serde_json::{Value, json};

use crate::common::Common;
use crate::console::Console;
use crate::ending::FileJob;
use crate::failure::{Failure, Result};
use crate::flags::{Flags, Takes};
use crate::values::one_of;

/// The width of a detector with which the number of pixels to a voxel is measured.
const TRIAL_COLUMNS: usize = 1 << 16;

#[derive(Args)]
#[command(after_help = "Example:\n  kalpha project volume.npy --angles 0:180 --view-count 60 -o views.npy")]
pub struct Project {
    /// The attenuation to project, as [z, y, x] or one slice: HDF5 (file.h5[::/dataset]), NumPy, Zarr, TIFF, MRC, NRRD or another array file, or a folder or glob of frames
    volume: PathBuf,
    /// Where the views go: a .npy, .h5, .nx, .tif, .mrc, .nrrd, .raw or .zarr file, or a folder of TIFFs (no extension)
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// Replace a finished output
    #[arg(long)]
    force: bool,
    /// The projector. fourier is many times faster, and needs parallel beam
    #[arg(long, default_value_t, value_parser = one_of!(ProjectorKind))]
    projector: ProjectorKind,
    /// Write the views as [row, view, column], which needs only one pass over a large volume
    #[arg(long)]
    sinograms: bool,
    #[command(flatten, next_help_heading = "Geometry")]
    flags: Flags<Self>,
    /// How many views a range of angles has [default: as many as the columns]
    #[arg(long = "view-count", value_name = "N", value_parser = value_parser!(u32).range(1..=1 << 24))]
    views: Option<u32>,
    /// The detector's width [default: as wide as a slice, whose corners are then cut off]
    #[arg(long = "detector-columns", value_name = "N")]
    columns: Option<usize>,
    /// The detector column of the rotation axis [default: the middle]
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true, alias = "centre", value_parser = parse_column)]
    center: Option<f64>,
    /// The detector's height, where rays cross slices [default: as high as the volume]
    #[arg(long = "detector-rows", value_name = "N")]
    rows: Option<usize>,
    /// The detector's turn in its own plane, which is positive if the axis's column grows with the row
    #[arg(long, value_name = "DEGREES", allow_hyphen_values = true, value_parser = quantity(DEGREES))]
    tilt: Option<f64>,
}

fn parse_column(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().map_err(|_| "give the detector column of the rotation axis as a number, such as 1023.5")
}

impl Takes for Project {
    const GROUPS: &[Group] = &[Group::Angles, Group::Beam];
}

impl Project {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let started = Instant::now();
        let volume = ArrayFile::open(&self.volume)?;
        console.detail(format_args!("{volume:?}"));
        let geometry = self.geometry(&volume)?;
        let options = ProjectOptions::default().projector(self.projector).sinograms(self.sinograms);
        let output = Output::new(&self.output).force(self.force);
        self.flags.check_output(&output)?;
        let device = common.open_device()?;
        let report = console.with_progress("slices", |bar| {
            kalpha::project_file(&volume, &geometry, &options, &device, &output, bar)
        })?;

        let [views, rows, columns] = geometry.projections_shape();
        let center = (!self.flags.has_vectors()).then(|| self.center.unwrap_or((columns - 1) as f64 / 2.0));
        let remarks = Vec::from_iter(center.map(|center| format!("centre {center}")));
        let job = FileJob { started, devices: &[device], output: &self.output, warnings: &report.warnings };
        job.say(
            console,
            format_args!("Wrote the attenuation of {views} view(s) of {rows} x {columns}"),
            None,
            &remarks,
        );
        Ok(job.summary(json!({
        "input": volume.name(),
        "input_shape": volume.shape(),
        "shape": report.shape,
        "center": center,
        "beam": self.flags.beam_shape().name(),
        "projector": self.projector.name(),
        })))
    }

    fn rays_cross_slices(&self) -> bool {
        self.flags.rays_cross_slices() || self.tilt.is_some_and(|tilt| tilt != 0.0)
    }

    fn geometry(&self, volume: &ArrayFile) -> Result<Geometry> {
        let [depth, height, width] = match *volume.shape() {
            [height, width] => [1, height, width],
            [depth, height, width] => [depth, height, width],
            ref other => {
                return Err(Failure::at(&self.volume)(format!(
                    "has the shape {other:?}, not [z, y, x] or [y, x]"
                )));
            }
        };
        if self.rows.is_some() && !self.rays_cross_slices() {
            return Err(Failure::usage(
                "--detector-rows is for a cone, laminography and vectors. Here each slice has a row",
            ));
        }
        let mut geometry = self.rays(depth, height.max(width))?.slice_shape([height, width]);
        if let Some(center) = self.center {
            geometry = geometry.center(center);
        }
        if self.rays_cross_slices() {
            let [pitch, yaw] = self.flags.detector_slants();
            geometry =
                geometry.slices(depth).detector_tilts(self.tilt.unwrap_or(0.0).to_radians(), pitch, yaw);
        }
        Ok(geometry)
    }

    /// The views and the detector, for a volume with this many slices whose longer side has this many voxels.
    fn rays(&self, slices: usize, side: usize) -> Result<Geometry> {
        let beam = self.flags.beam();
        if let Some(vectors) = self.flags.vectors()? {
            if self.views.is_some() {
                return Err(Failure::usage(
                    "--view-count is for a range of angles, and vectors have their own number",
                ));
            }
            return Ok(beam.geometry_of_vectors(
                &vectors,
                [self.rows.unwrap_or(slices), self.columns.unwrap_or(side)],
            )?);
        }
        // A geometry sizes its slices to cover the detector. Here the detector is sized to cover the slices.
        let covered_voxels = beam.geometry(&[], [slices, TRIAL_COLUMNS])?.volume_shape()[2];
        let pixels = |voxels: usize| {
            (voxels as f64 * TRIAL_COLUMNS as f64 / covered_voxels as f64).round().clamp(1.0, 1e6) as usize
        };
        let columns = self.columns.unwrap_or(pixels(side));
        let rows = self.rows.unwrap_or(if self.rays_cross_slices() { pixels(slices) } else { slices });
        let sense = if self.flags.is_reversed() { -1.0 } else { 1.0 };
        let angles: Vec<_> = self.angles(columns)?.into_iter().map(|angle| sense * angle).collect();
        Ok(beam.geometry(&angles, [rows, columns])?)
    }

    /// The angle of each view, in radians, for a detector with this many columns.
    fn angles(&self, columns: usize) -> Result<Vec<f64>> {
        match (self.flags.angles()?, self.views) {
            (None, _) => Err(Failure::usage("the angles are needed: give --angles 0:180, or a file")),
            (Some(Radians::List(_)), Some(_)) => Err(Failure::usage(
                "--view-count is for angles from START to STOP. A file or a STEP states the number itself",
            )),
            (Some(Radians::List(angles)), None) => Ok(angles),
            (Some(Radians::Range(AngleRange { start, stop, inclusive })), views) => {
                let views = views.map_or(columns.clamp(1, TRIAL_COLUMNS), |views| views as usize);
                let step = (stop - start) / (views - usize::from(inclusive)).max(1) as f64;
                Ok((0..views).map(|view| start + step * view as f64).collect())
            }
        }
    }
}
