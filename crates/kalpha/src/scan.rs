//! A scan on disk.

use std::f64::consts::TAU;
use std::fmt;
use std::path::{Path, PathBuf};

use kalpha_io::{DataExchange, StoredAngles};

use crate::error::{Result, error};

/// Raw projections with their flat fields, dark fields and angles. Frames are read only when they are needed.
pub struct Scan {
    pub(crate) file: DataExchange,
    pub(crate) warnings: Vec<String>,
    path: PathBuf,
    angles: Vec<f64>,
}

/// The unit of the angles in a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AngleUnit {
    /// 180 to a half turn.
    Degrees,
    /// π to a half turn.
    Radians,
}

/// What to take from elsewhere than the scan's file.
#[derive(Debug, Clone, Default)]
pub struct ScanOptions {
    angle_range: Option<(f64, f64, bool)>,
    angle_unit: Option<AngleUnit>,
}

impl ScanOptions {
    /// Spaces the views evenly from `start` to `stop`, in radians, in place of the file's angles. The last view
    /// is at `stop` if `inclusive`, and else one step short of it.
    pub fn angle_range(self, start: f64, stop: f64, inclusive: bool) -> Self {
        Self { angle_range: Some((start, stop, inclusive)), ..self }
    }

    /// Reads the file's angles in this unit, whatever the file says.
    pub fn angle_unit(self, unit: AngleUnit) -> Self {
        Self { angle_unit: Some(unit), ..self }
    }
}

impl Scan {
    /// Opens a Data Exchange HDF5 file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &ScanOptions::default())
    }

    /// Opens a Data Exchange HDF5 file, with options.
    pub fn open_with(path: impl AsRef<Path>, options: &ScanOptions) -> Result<Self> {
        let path = path.as_ref();
        let file = DataExchange::open(path)?;
        let views = file.projections.shape()[0];
        if views > crate::tomo::MOST_VIEWS {
            return Err(error!(
                Input,
                "{}: claims {views} views, which is beyond the limit of 2^24",
                path.display()
            ));
        }
        let angles: Vec<f64> = match (options.angle_range, options.angle_unit) {
            (Some(_), Some(_)) => {
                return Err(error!(
                    Argument,
                    "an angle unit is for the file's angles, which a range replaces. Give only one"
                ));
            }
            (Some((start, stop, inclusive)), None) => {
                let steps = (views - usize::from(inclusive)).max(1) as f64;
                (0..views).map(|view| start + (stop - start) * view as f64 / steps).collect()
            }
            (None, unit) => file_angles(file.angles()?, unit)
                .map_err(|problem| error!(Input, "{}: {problem}", path.display()))?,
        };
        let no_darks = file
            .darks
            .is_none()
            .then(|| "the scan has no dark fields, so the dark is taken to be 0".to_owned());
        let zeros = angles.iter().rev().take_while(|&&angle| angle == 0.0).count();
        let unwritten = (zeros > 1 && zeros < views).then(|| {
            format!("the last {zeros} angles are all 0, as if they were never written. If so, give --angles")
        });
        Ok(Self {
            file,
            warnings: no_darks.into_iter().chain(unwritten).collect(),
            path: path.to_owned(),
            angles,
        })
    }

    /// The numbers of views, rows and columns.
    pub fn shape(&self) -> [usize; 3] {
        self.file.projections.shape()
    }

    /// The angle of each view, in radians.
    pub fn angles(&self) -> &[f64] {
        &self.angles
    }

    /// The file that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Scan of shape {:?} in {}", self.shape(), self.path.display())
    }
}

fn file_angles(
    stored: Option<StoredAngles>,
    chosen: Option<AngleUnit>,
) -> std::result::Result<Vec<f64>, String> {
    let StoredAngles { values, unit } = stored.ok_or(
        "has no angles (/exchange/theta). Give them in degrees, as --angles 0:180, or as --angles 0:180:inclusive \
         if the last view is at 180",
    )?;
    let (least, most) =
        values.iter().fold((f64::MAX, f64::MIN), |(least, most), &v| (least.min(v), most.max(v)));
    let (span, choose) = (most - least, "Say which with --angle-unit deg or --angle-unit rad");
    // Two turns in radians are less than any useful scan in degrees.
    let fits_radians = span > 0.0 && span <= 2.0 * TAU + 0.1;
    let unit = match (chosen, unit.map(|unit| unit.to_lowercase()).as_deref()) {
        (Some(chosen), _) => chosen,
        (None, None | Some("deg" | "degree" | "degrees" | "°")) if fits_radians => {
            return Err(format!(
                "its angles span only {span:.2}, so they may be radians rather than degrees. {choose}"
            ));
        }
        (None, None | Some("deg" | "degree" | "degrees" | "°")) => AngleUnit::Degrees,
        (None, Some("rad" | "radian" | "radians")) if (90.0..730.0).contains(&span) => {
            return Err(format!(
                "its angles span {span:.1}, so they may be degrees though they are called radians. {choose}"
            ));
        }
        (None, Some("rad" | "radian" | "radians")) => AngleUnit::Radians,
        (None, Some(other)) => {
            return Err(format!("its angles are in `{other}`, not in degrees or radians. {choose}"));
        }
    };
    Ok(if unit == AngleUnit::Degrees { values.into_iter().map(f64::to_radians).collect() } else { values })
}
