//! The beam and the sizes of a scan, as a user states them.

use super::Geometry;
use crate::choices::named_choices;
use crate::error::{Result, error};

named_choices! {
    /// The shape of the beam.
    Beam, "beam" {
        /// As at a synchrotron.
        #[default]
        Parallel = "parallel",
        /// From a point, in the plane of each detector row.
        Fan = "fan",
    }
}

/// What a [`Geometry`] needs besides angles and a detector. Lengths are in metres.
#[derive(Debug, Clone, Copy, Default)]
pub struct BeamOptions {
    beam: Beam,
    source_axis: Option<f64>,
    source_detector: Option<f64>,
    pixel_size: Option<f64>,
    voxel_size: Option<f64>,
}

impl BeamOptions {
    /// Sets the shape. A fan needs both distances and the pixel size.
    pub fn beam(self, beam: Beam) -> Self {
        Self { beam, ..self }
    }

    /// Sets the distance from the source to the rotation axis.
    pub fn source_axis(self, distance: f64) -> Self {
        Self { source_axis: Some(distance), ..self }
    }

    /// Sets the distance from the source to the detector.
    pub fn source_detector(self, distance: f64) -> Self {
        Self { source_detector: Some(distance), ..self }
    }

    /// Sets the width of a pixel in the plane of the detector.
    pub fn pixel_size(self, size: f64) -> Self {
        Self { pixel_size: Some(size), ..self }
    }

    /// Sets the side of a voxel. The default is a pixel over the magnification.
    pub fn voxel_size(self, size: f64) -> Self {
        Self { voxel_size: Some(size), ..self }
    }

    /// The same for pixels that are `side` times as wide. Parallel beam takes a `stated` pixel size if it has none.
    pub(crate) fn binned(self, side: usize, stated: Option<f64>) -> Self {
        let pixel_size = self.pixel_size.or(stated.filter(|_| self.beam == Beam::Parallel));
        Self { pixel_size: pixel_size.map(|size| size * side as f64), ..self }
    }

    pub(crate) fn has_pixel_size(&self) -> bool {
        self.pixel_size.is_some()
    }

    /// A fan's distances to the axis and to the detector, in pixels.
    pub(crate) fn fan(&self) -> Option<[f64; 2]> {
        let pixel = self.pixel_size.filter(|_| self.beam == Beam::Fan)?;
        Some([self.source_axis? / pixel, self.source_detector? / pixel])
    }

    /// The geometry for a detector of `[rows, columns]`. It is an error if a length is missing, or has no use.
    pub fn geometry(&self, angles: &[f64], detector: [usize; 2]) -> Result<Geometry> {
        let geometry = match (
            self.beam,
            self.source_axis,
            self.source_detector,
            self.pixel_size,
            self.voxel_size,
        ) {
            (Beam::Fan, Some(axis), Some(source_detector), Some(_), _) => {
                Geometry::fan(angles, detector, axis, source_detector)
            }
            (Beam::Fan, ..) => {
                return Err(error!(
                    Argument,
                    "--beam fan needs --source-axis, --source-detector and --pixel-size, such as 410mm, 550mm and 200um"
                ));
            }
            (_, Some(_), ..) | (_, _, Some(_), ..) => {
                return Err(error!(
                    Argument,
                    "parallel beam has no source. Add --beam fan, or leave out its distances"
                ));
            }
            (.., None, Some(_)) => {
                return Err(error!(Argument, "--voxel-size needs --pixel-size, to be compared with"));
            }
            _ => Geometry::parallel(angles, detector),
        };
        let geometry = self.pixel_size.into_iter().fold(geometry, Geometry::pixel_size);
        Ok(self.voxel_size.into_iter().fold(geometry, Geometry::voxel_size))
    }
}
