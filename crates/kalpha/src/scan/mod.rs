//! A scan on disk.

mod angles;
mod storage;

use std::fmt;
use std::path::{Path, PathBuf};

pub use self::angles::{AngleUnit, read_angles};
pub(crate) use self::storage::Storage;
use crate::choices::named_choices;
use crate::error::{Result, error};

named_choices! {
    /// What the values of a scan's views are.
    Data, "kind of data" {
        /// What the detector gave. They need flat fields.
        #[default]
        Counts = "counts",
        /// The share of the beam that came through.
        Transmission = "transmission",
        /// Line integrals: minus the logarithm of that.
        Attenuation = "attenuation",
    }
}

/// Projections with their angles, and with their flat and dark fields. Frames are read only when they are needed.
pub struct Scan {
    pub(crate) storage: Storage,
    pub(crate) data: Data,
    pub(crate) warnings: Vec<String>,
    path: PathBuf,
    angles: Vec<f64>,
}

#[derive(Debug, Clone)]
enum Angles {
    Range { start: f64, stop: f64, inclusive: bool },
    List(Vec<f64>),
}

/// What a scan's file does not say, or says wrongly.
#[derive(Debug, Clone, Default)]
pub struct ScanOptions {
    angles: Option<Angles>,
    angle_unit: Option<AngleUnit>,
    data: Data,
    sinograms: bool,
}

impl ScanOptions {
    /// Spaces the views evenly from `start` to `stop`, in radians, in place of the file's angles. The last view
    /// is at `stop` if `inclusive`, and else one step short of it.
    pub fn angle_range(self, start: f64, stop: f64, inclusive: bool) -> Self {
        Self { angles: Some(Angles::Range { start, stop, inclusive }), ..self }
    }

    /// Gives each view's angle, in radians, in place of the file's.
    pub fn angles(self, angles: &[f64]) -> Self {
        Self { angles: Some(Angles::List(angles.to_vec())), ..self }
    }

    /// Reads the file's angles in this unit, whatever the file says.
    pub fn angle_unit(self, unit: AngleUnit) -> Self {
        Self { angle_unit: Some(unit), ..self }
    }

    /// Says what the values are. All but counts may be in any file that [`ArrayFile`](crate::ArrayFile) opens.
    pub fn data(self, data: Data) -> Self {
        Self { data, ..self }
    }

    /// Whether such a file is `[row, view, column]`, or one `[view, column]`.
    pub fn sinograms(self, sinograms: bool) -> Self {
        Self { sinograms, ..self }
    }
}

impl Scan {
    /// Opens a Data Exchange HDF5 file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &ScanOptions::default())
    }

    /// Opens a scan, with options.
    pub fn open_with(path: impl AsRef<Path>, options: &ScanOptions) -> Result<Self> {
        let path = path.as_ref();
        let storage = Storage::open(path, options.data, options.sinograms)?;
        let (views, name) = (storage.shape()[0], path.display());
        if views > crate::tomo::MOST_VIEWS {
            return Err(error!(Input, "{name}: claims {views} views, which is beyond the limit of 2^24"));
        }
        let angles: Vec<f64> = match (&options.angles, options.angle_unit) {
            (Some(_), Some(_)) => {
                return Err(error!(
                    Argument,
                    "an angle unit is for the file's angles, which others replace. Give only one"
                ));
            }
            (&Some(Angles::Range { start, stop, inclusive }), None) => {
                let steps = (views - usize::from(inclusive)).max(1) as f64;
                (0..views).map(|view| start + (stop - start) * view as f64 / steps).collect()
            }
            (Some(Angles::List(angles)), None) => angles.clone(),
            (None, unit) => {
                let stored = storage.angles()?.ok_or(
                    "has no angles (/exchange/theta). Give them in degrees, as --angles 0:180, or as --angles \
                     0:180:inclusive if the last view is at 180".to_owned(),
                );
                stored
                    .and_then(|stored| angles::in_radians(stored, unit))
                    .map_err(|problem| error!(Input, "{name}: {problem}"))?
            }
        };
        if angles.len() != views {
            let count = angles.len();
            return Err(error!(
                Input,
                "there are {count} angles, but {name} has {views} views. Check --angles, and whether --sinograms is right"
            ));
        }
        let no_darks = matches!(storage.references(), Some((_, None)))
            .then(|| "the scan has no dark fields, so the dark is taken to be 0".to_owned());
        let zeros = angles.iter().rev().take_while(|&&angle| angle == 0.0).count();
        let unwritten = (zeros > 1 && zeros < views).then(|| {
            format!("the last {zeros} angles are all 0, as if they were never written. If so, give --angles")
        });
        Ok(Self {
            storage,
            data: options.data,
            warnings: no_darks.into_iter().chain(unwritten).collect(),
            path: path.to_owned(),
            angles,
        })
    }

    /// The numbers of views, rows and columns.
    pub fn shape(&self) -> [usize; 3] {
        self.storage.shape()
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
