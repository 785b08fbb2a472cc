//! The flags that say where the rays go.

use std::f64::consts::TAU;
use std::path::Path;

use clap::{Args, ValueEnum};
use kalpha::{AngleUnit, Beam, BeamOptions};

use crate::failure::{Failure, Result};
use crate::values::{Angles, Sweep, one_of, parse_length};

#[derive(Args)]
#[command(next_help_heading = "Geometry")]
pub struct BeamFlags {
    /// START:STOP in degrees, with :inclusive if the last view is at STOP; or a text file, .npy or file.h5::/dataset
    #[arg(long, allow_hyphen_values = true, value_parser = Angles::parse)]
    angles: Option<Angles>,
    /// The unit of the angles, whatever a file says
    #[arg(long, value_name = "UNIT")]
    angle_unit: Option<Unit>,
    /// A fan needs the next three flags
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
        self.voxel_size.into_iter().fold(options, BeamOptions::voxel_size)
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
    let file =
        input.to_str().and_then(|name| name.rsplit_once("::")).map_or(input, |(file, _)| Path::new(file));
    match (file.canonicalize(), output.canonicalize()) {
        (Ok(one), Ok(other)) if one == other => {
            Err(Failure::at(output)("is an input, and is never replaced. Choose another output"))
        }
        _ => Ok(()),
    }
}
