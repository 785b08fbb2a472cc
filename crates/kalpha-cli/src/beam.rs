//! The flags that say where the rays go.

use std::f64::consts::TAU;
use std::path::{Path, PathBuf};

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use kalpha::{AngleUnit, Beam, BeamOptions};

use crate::failure::{Failure, Result};
use crate::units::{DEGREES, quantity};
use crate::values::{Angles, Sweep, one_of, parse_length};

#[derive(Args)]
#[command(next_help_heading = "Geometry")]
pub struct BeamFlags {
    /// START:STOP in degrees, with :inclusive if the last view is at STOP; or a text file, .npy or file.h5::/dataset
    #[arg(long, allow_hyphen_values = true, value_parser = OsStringValueParser::new().try_map(Angles::parse))]
    angles: Option<Angles>,
    /// The unit of the angles, whatever a file says
    #[arg(long, value_name = "UNIT")]
    angle_unit: Option<Unit>,
    /// A fan or a cone needs the next three flags
    #[arg(long, default_value_t, value_parser = one_of!(Beam))]
    pub beam: Beam,
    /// From the source to the rotation axis, such as 410mm
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true, value_parser = parse_length)]
    source_axis: Option<f64>,
    /// From the source to the detector
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true, value_parser = parse_length)]
    source_detector: Option<f64>,
    /// A pixel in the plane of the detector, such as 0.65um [default: in parallel beam, what the scan states]
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true, value_parser = parse_length)]
    pixel_size: Option<f64>,
    /// The side of a voxel [default: a pixel over the magnification]
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true, value_parser = parse_length)]
    voxel_size: Option<f64>,
    /// In a cone or in laminography, the detector row of the central ray [default: the middle]
    #[arg(long, value_name = "ROW", allow_hyphen_values = true, alias = "centre-row")]
    center_row: Option<f64>,
    /// Laminography: the angle by which the rays climb towards +z. 0 is ordinary tomography
    #[arg(long, value_name = "DEGREES", allow_hyphen_values = true, value_parser = quantity(DEGREES))]
    pub lamino: Option<f64>,
    /// The detector's turn about its rows: positive if later rows are farther from the source
    #[arg(long, value_name = "DEGREES", allow_hyphen_values = true, value_parser = quantity(DEGREES))]
    detector_pitch: Option<f64>,
    /// Its turn about the axis: positive if later columns are farther from the source
    #[arg(long, value_name = "DEGREES", allow_hyphen_values = true, value_parser = quantity(DEGREES))]
    detector_yaw: Option<f64>,
    /// Any path, in place of angles: 12 numbers a view, in voxels, as ASTRA's cone_vec or parallel3d_vec
    #[arg(long, value_name = "FILE", conflicts_with_all = ["angles", "angle_unit"])]
    vectors: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Unit {
    Deg,
    Rad,
}

/// What `--angles` came to, in radians.
pub enum Radians {
    Sweep(Sweep),
    List(Vec<f64>),
}

impl BeamFlags {
    pub fn options(&self) -> BeamOptions {
        let options = self
            .source_axis
            .into_iter()
            .fold(BeamOptions::default().beam(self.beam), BeamOptions::source_axis);
        let options = self.source_detector.into_iter().fold(options, BeamOptions::source_detector);
        let options = self.pixel_size.into_iter().fold(options, BeamOptions::pixel_size);
        let options = self.center_row.into_iter().fold(options, BeamOptions::center_row);
        let (lamino, [pitch, yaw]) = (self.lamino.unwrap_or(0.0).to_radians(), self.slants());
        self.voxel_size
            .into_iter()
            .fold(options, BeamOptions::voxel_size)
            .lamino(lamino)
            .detector_pitch_yaw(pitch, yaw)
    }

    /// The detector's pitch and yaw, in radians.
    pub fn slants(&self) -> [f64; 2] {
        [self.detector_pitch, self.detector_yaw].map(|angle| angle.unwrap_or(0.0).to_radians())
    }

    pub fn has_vectors(&self) -> bool {
        self.vectors.is_some()
    }

    /// Whether rays cross slices.
    pub fn is_volumetric(&self) -> bool {
        let is_turned =
            [self.lamino, self.detector_pitch, self.detector_yaw].iter().flatten().any(|&angle| angle != 0.0);
        self.beam == Beam::Cone || self.has_vectors() || is_turned
    }

    pub fn vectors(&self, output: &Path) -> Result<Option<Vec<[f64; 12]>>> {
        self.vectors
            .as_ref()
            .map(|path| protect(path, output).and_then(|()| Ok(kalpha::read_vectors(path)?)))
            .transpose()
    }

    pub fn unit(&self) -> Option<AngleUnit> {
        self.angle_unit.map(|unit| if unit == Unit::Deg { AngleUnit::Degrees } else { AngleUnit::Radians })
    }

    pub fn angles(&self, output: &Path) -> Result<Option<Radians>> {
        Ok(match &self.angles {
            None => None,
            Some(Angles::Sweep(sweep)) if self.angle_unit == Some(Unit::Rad) => Some(Radians::Sweep(*sweep)),
            Some(Angles::Sweep(Sweep { start, stop, .. }))
                if self.angle_unit.is_none() && start != stop && (stop - start).abs() < 2.0 * TAU + 0.1 =>
            {
                return Err(Failure::usage(format!(
                    "--angles {start}:{stop} may be in radians. Say which with --angle-unit deg or --angle-unit rad"
                )));
            }
            Some(Angles::Sweep(sweep)) => Some(Radians::Sweep(Sweep {
                start: sweep.start.to_radians(),
                stop: sweep.stop.to_radians(),
                ..*sweep
            })),
            Some(Angles::File(path)) => Some(Radians::List(
                protect(path, output).and_then(|()| Ok(kalpha::read_angles(path, self.unit())?))?,
            )),
        })
    }
}

/// Refuses an output that is a file which a flag reads.
pub fn protect(input: &Path, output: &Path) -> Result<()> {
    match (kalpha::internal::split_name(input).0.canonicalize(), output.canonicalize()) {
        (Ok(one), Ok(other)) if one == other => {
            Err(Failure::at(output)("is an input, and is never replaced. Choose another output"))
        }
        _ => Ok(()),
    }
}
