//! The options of one command or call, and the library's options that they come to.

use std::path::{Path, PathBuf};

use kalpha_io::{InputFile, split_name};

use super::values::{GivenAngles, OrFile, Radians, read_mask, read_ray_weights};
use crate::calc::LineOptions;
use crate::checks::Policy;
use crate::error::{Result, error};
use crate::recon::options::TiltOrigin;
use crate::scan::GivenAxis;
use crate::scan::Span;
use crate::{
    Algorithm, AngleUnit, Beam, BeamOptions, Mask, Output, RayWeights, ReconOptions, Scan, ScanOptions,
    StitchOptions, read_shifts, read_vectors,
};

/// Most options go straight into `scan` or `recon`. The others wait here for a file, a scan or another option.
#[derive(Clone, Default)]
pub struct Arguments {
    pub(super) scan: ScanOptions,
    pub(super) recon: ReconOptions,
    pub(super) angles: Option<GivenAngles>,
    pub(super) angle_unit: Option<AngleUnit>,
    pub(super) vectors: Option<OrFile<Vec<[f64; 12]>>>,
    pub(super) shifts: Option<OrFile<Vec<[f64; 2]>>>,
    pub(super) rows: Option<Span>,
    pub(super) mask: Option<OrFile<Mask>>,
    pub(super) ray_mask: Option<OrFile<Mask>>,
    pub(super) ray_weights: Option<OrFile<RayWeights>>,
    pub(super) report: Option<PathBuf>,
}

impl Arguments {
    /// The options for opening a scan. The files of angles, vectors and shifts are read here.
    pub fn scan_options(&self) -> Result<ScanOptions> {
        let mut options = self.scan.clone().protect(self.files());
        options.pixel_size = self.recon.beam.pixel_size;
        if let Some(shifts) = &self.shifts {
            options = options.shifts(&shifts.get(|path| read_shifts(path))?);
        }
        if let Some(vectors) = self.vectors()? {
            return Ok(options.vectors(&vectors));
        }
        Ok(match self.angles()? {
            Some(Radians::Range(range)) => options.angle_range(range.start, range.stop, range.inclusive),
            Some(Radians::List(angles)) => options.angles(&angles),
            None => self.angle_unit.into_iter().fold(options, ScanOptions::angle_unit),
        })
    }

    /// The options for reconstructing a scan, without the [report](Self::report), which needs an [`Output`].
    pub fn recon_options(&self, scan: &Scan) -> Result<ReconOptions> {
        let options =
            ReconOptions { algorithm: self.algorithm()?, protected: self.files(), ..self.recon.clone() };
        let Some(span) = self.rows else { return Ok(options) };
        let height = options.height(scan)?;
        let rows = span
            .within(height)
            .ok_or_else(|| error!(Argument, "--rows counts back further than this scan's {height} rows"))?;
        Ok(options.rows(rows))
    }

    /// The options for joining volumes.
    pub fn stitch_options(&self) -> StitchOptions {
        self.recon.stitch_options()
    }

    /// The method and its options. The files of masks and weights are read here.
    pub fn algorithm(&self) -> Result<Algorithm> {
        let mut algorithm = self.recon.algorithm.clone();
        if let Some(mask) = &self.mask {
            algorithm = algorithm.mask(mask.get(read_mask)?);
        }
        if let Some(mask) = &self.ray_mask {
            algorithm = algorithm.ray_mask(mask.get(read_mask)?);
        }
        if let Some(weights) = &self.ray_weights {
            algorithm = algorithm.ray_weights(weights.get(read_ray_weights)?);
        }
        Ok(algorithm)
    }

    /// The defines and the border of a one-liner.
    pub fn line_options(&self) -> &LineOptions {
        &self.recon.line_options
    }

    /// The shape of the beam, and the lengths.
    pub fn beam(&self) -> BeamOptions {
        self.recon.beam
    }

    /// The centre and the tilt, as far as they are given.
    pub fn axis(&self) -> GivenAxis {
        let ReconOptions { center, tilt, tilt_origin, .. } = self.recon;
        GivenAxis {
            center,
            tilt: (tilt_origin == TiltOrigin::Given).then_some(tilt),
            finds_tilt: self.recon.finds_tilt(),
        }
    }

    /// Which findings stop the work.
    pub fn policy(&self) -> &Policy {
        &self.recon.policy
    }

    /// Whether the angles are negated. A scan does that itself.
    pub fn is_reversed(&self) -> bool {
        self.scan.is_reversed
    }

    /// The shape of the beam alone.
    pub fn beam_shape(&self) -> Beam {
        self.recon.beam.shape()
    }

    /// The detector's pitch and yaw, in radians.
    pub fn detector_slants(&self) -> [f64; 2] {
        self.recon.beam.slants
    }

    /// Whether vectors replace the angles.
    pub fn has_vectors(&self) -> bool {
        self.vectors.is_some()
    }

    /// Whether a ray passes through more than one slice.
    pub fn rays_cross_slices(&self) -> bool {
        self.recon.beam.is_volumetric() || self.vectors.is_some()
    }

    /// The angles that replace the scan's own, if any do.
    pub fn angles(&self) -> Result<Option<Radians>> {
        self.angles.as_ref().map(|angles| angles.in_radians(self.angle_unit)).transpose()
    }

    /// The vectors that replace all angles, if any do.
    pub fn vectors(&self) -> Result<Option<Vec<[f64; 12]>>> {
        if self.vectors.is_some() && (self.angles.is_some() || self.angle_unit.is_some()) {
            return Err(error!(
                Argument,
                "vectors take the place of angles. Give only one: --vectors, or --angles and --angle-unit"
            ));
        }
        self.vectors.as_ref().map(|vectors| vectors.get(|path| read_vectors(path))).transpose()
    }

    /// The name of the HTML report, if one is asked for.
    pub fn report(&self) -> Option<&Path> {
        self.report.as_deref()
    }

    /// Refuses an output that would replace a file which one of these options is read from.
    pub fn check_output(&self, output: &Output) -> Result<()> {
        output.check(&self.files()).map(drop)
    }

    /// The files that are read here, and not by the scan.
    fn files(&self) -> Vec<InputFile> {
        let angles =
            if let Some(GivenAngles::File(path)) = &self.angles { Some(path.as_path()) } else { None };
        let masks = self.mask.iter().chain(&self.ray_mask).filter_map(OrFile::file);
        let masks = masks.chain(self.ray_weights.iter().filter_map(OrFile::file));
        let tables =
            self.vectors.iter().filter_map(OrFile::file).chain(self.shifts.iter().filter_map(OrFile::file));
        let names = angles.into_iter().chain(tables).chain(masks);
        names.map(|name| InputFile::new(split_name(name).0)).collect()
    }
}
