//! Where a scan's frames are.

use std::ops::Range;
use std::path::{Path, PathBuf};

use kalpha_io::{DataExchange, Dtype, Frames, Source, Stack, StoredAngles};

use super::Data;
use crate::error::{Result, error};

const EXCHANGE_VIEWS: &str = "::/exchange/data";

pub(crate) enum Storage {
    Raw(Box<DataExchange>),
    /// Views that need no flat field.
    Corrected(Stack),
}

impl Storage {
    pub(super) fn open(path: &Path, data: Data, sinograms: bool) -> Result<Self> {
        const REMEDY: &str =
            "If its values are corrected already, say --data transmission or --data attenuation";
        if data != Data::Counts {
            return Ok(Self::Corrected(Stack::new(Source::open(path)?, sinograms)?));
        } else if sinograms {
            return Err(error!(
                Argument,
                "--sinograms is for a plain array, which has no flat fields. {REMEDY}"
            ));
        }
        DataExchange::open(path).map(|file| Self::Raw(Box::new(file))).map_err(|cause| {
            match Source::open(path) {
                Ok(array) if !array.name().ends_with(EXCHANGE_VIEWS) || !path.exists() => {
                    error!(
                        Input,
                        "{} is a plain array with no flat fields, and not a Data Exchange scan. {REMEDY}",
                        array.name()
                    )
                }
                _ => cause.into(),
            }
        })
    }

    pub(super) fn angles(&self) -> Result<Option<StoredAngles>> {
        match self {
            Self::Raw(file) => Ok(file.angles()?),
            Self::Corrected(stack) => {
                let theta = stack
                    .source
                    .name()
                    .strip_suffix(EXCHANGE_VIEWS)
                    .map(|file| PathBuf::from(format!("{file}::/exchange/theta")));
                Ok(theta
                    .filter(|theta| Source::open(theta).is_ok())
                    .map(|theta| StoredAngles::read(&theta))
                    .transpose()?)
            }
        }
    }

    pub fn shape(&self) -> [usize; 3] {
        match self {
            Self::Raw(file) => file.projections.shape(),
            Self::Corrected(stack) => stack.shape(),
        }
    }

    /// Every file that is read.
    pub fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::Raw(file) => file.files(),
            Self::Corrected(stack) => stack.source.files(),
        }
    }

    /// The flats and the darks.
    pub fn references(&self) -> Option<(&Frames, Option<&Frames>)> {
        match self {
            Self::Raw(file) => Some((&file.flats, file.darks.as_ref())),
            Self::Corrected(_) => None,
        }
    }

    /// What [`Storage::read_rows`] gives. It has at most 32 bits.
    pub fn dtype(&self) -> Dtype {
        match self {
            Self::Raw(file) => file.projections.dtype(),
            Self::Corrected(_) => Dtype::F32,
        }
    }

    /// Reads `rows` of every view, as `[view, row, column]`.
    pub fn read_rows(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        Ok(match self {
            Self::Raw(file) => file.projections.read_rows(rows, out),
            Self::Corrected(stack) => stack.read_rows(rows, out),
        }?)
    }

    /// About the most memory that this takes besides.
    pub fn reading_bytes(&self, rows: usize, threads: usize) -> f64 {
        match self {
            Self::Raw(file) => file.projections.reading_bytes(rows, threads),
            Self::Corrected(stack) => stack.reading_bytes(rows, threads),
        }
    }
}
