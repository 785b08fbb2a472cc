//! The beam and the sizes of a scan, as a user states them, and the [`Geometry`] that they make.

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
        /// From a point, to all rows.
        Cone = "cone",
    }
}

/// What a [`Geometry`] needs besides angles and a detector. Lengths are in metres.
///
/// For a laboratory scanner's scan, what is not set here is taken from its file.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[must_use]
pub struct BeamOptions {
    pub(crate) beam: Option<Beam>,
    pub(crate) source_axis: Option<f64>,
    pub(crate) source_detector: Option<f64>,
    pub(crate) axis_offset: Option<f64>,
    pub(crate) pixel_size: Option<f64>,
    pub(crate) voxel_size: Option<f64>,
    /// The metres in one unit of the vectors, unless those are in voxels.
    pub(crate) vectors_unit: Option<f64>,
    pub(crate) center_row: Option<f64>,
    pub(crate) lamino: f64,
    pub(crate) feed: Option<f64>,
    /// The detector's pitch and yaw, in radians.
    pub(crate) slants: [f64; 2],
}

impl BeamOptions {
    /// Sets the beam's shape. A fan or a cone needs both distances and the pixel size.
    pub fn beam(self, beam: Beam) -> Self {
        Self { beam: Some(beam), ..self }
    }

    /// Sets the distance from the source to the rotation axis.
    pub fn source_axis(self, distance: f64) -> Self {
        Self { source_axis: Some(distance), ..self }
    }

    /// Sets the distance from the source to the detector.
    pub fn source_detector(self, distance: f64) -> Self {
        Self { source_detector: Some(distance), ..self }
    }

    /// Sets the distance from the central ray to the rotation axis, as [`Geometry::axis_offset`] has it.
    pub fn axis_offset(self, axis_offset: f64) -> Self {
        Self { axis_offset: Some(axis_offset), ..self }
    }

    /// Says that vectors are lengths in a unit of this many metres, and not voxels. A voxel is then by default as large as
    /// a pixel is at the z axis.
    pub fn vectors_unit(self, metres: f64) -> Self {
        Self { vectors_unit: Some(metres), ..self }
    }

    /// Sets the width of a pixel in the plane of the detector.
    pub fn pixel_size(self, size: f64) -> Self {
        Self { pixel_size: Some(size), ..self }
    }

    /// Sets the side of a voxel. The default is a pixel over the magnification.
    pub fn voxel_size(self, size: f64) -> Self {
        Self { voxel_size: Some(size), ..self }
    }

    /// Sets the detector row of the central ray, in a cone or in laminography. The default is the middle.
    pub fn center_row(self, row: f64) -> Self {
        Self { center_row: Some(row), ..self }
    }

    /// Sets the angle by which the central ray climbs towards +z, in radians. 0 is ordinary tomography.
    pub fn lamino(self, angle: f64) -> Self {
        Self { lamino: angle, ..self }
    }

    /// Makes the path a helix, which climbs by this length along +z in each turn of growing angle, as for [`Geometry::feed`].
    pub fn feed(self, per_turn: f64) -> Self {
        Self { feed: Some(per_turn), ..self }
    }

    /// Sets the detector's tilts out of its plane, as [`Geometry::detector_tilts`] has them.
    pub fn detector_pitch_yaw(self, pitch: f64, yaw: f64) -> Self {
        Self { slants: [pitch, yaw], ..self }
    }

    pub(crate) fn shape(&self) -> Beam {
        self.beam.unwrap_or_default()
    }

    /// These options with the voxel size, if one is set, multiplied by `factor`.
    pub(crate) fn with_voxels_times(self, factor: f64) -> Self {
        Self { voxel_size: self.voxel_size.map(|size| size * factor), ..self }
    }

    /// These options with voxels as large as pixels are at the axis.
    pub(crate) fn with_usual_voxels(self) -> Self {
        Self { voxel_size: None, ..self }
    }

    /// These options for the same views without their vectors.
    pub(crate) fn without_vectors_unit(self) -> Self {
        Self { vectors_unit: None, ..self }
    }

    /// Whether the detector's rows are not square to the ray through the axis.
    pub(crate) fn is_yawed(&self) -> bool {
        self.slants[1] != 0.0 || self.axis_offset.is_some_and(|offset| offset != 0.0)
    }

    /// Whether rays cross slices.
    pub(crate) fn is_volumetric(&self) -> bool {
        self.shape() == Beam::Cone || self.lamino != 0.0 || self.slants != [0.0; 2] || self.feed.is_some()
    }

    /// These options with each row as a slice of its own: a cone becomes a fan, and nothing is tilted.
    pub(crate) fn flattened(self) -> Self {
        let beam = self.beam.map(|beam| if beam == Beam::Cone { Beam::Fan } else { beam });
        Self { beam, center_row: None, feed: None, lamino: 0.0, slants: [0.0; 2], ..self }
    }

    /// These options for pixels that are `side` times as wide. Parallel beam takes a `stated` pixel size if it has none.
    pub(crate) fn binned(self, side: usize, stated: Option<f64>) -> Self {
        let pixel_size = self.pixel_size.or(stated.filter(|_| self.shape() == Beam::Parallel));
        Self { pixel_size: pixel_size.map(|size| size * side as f64), ..self }
    }

    pub(crate) fn has_voxel_size(&self) -> bool {
        self.voxel_size.is_some()
    }

    pub(crate) fn has_pixel_size(&self) -> bool {
        self.pixel_size.is_some()
    }

    /// The distances from the source of a fan or a cone to the axis and to the detector, in pixels.
    pub(crate) fn fan(&self) -> Option<[f64; 2]> {
        let pixel = self.pixel_size.filter(|_| self.shape() != Beam::Parallel)?;
        Some([self.source_axis? / pixel, self.source_detector? / pixel])
    }

    /// The geometry for a detector of `[rows, columns]`. It is an error if a length is missing, or has no use.
    pub fn geometry(&self, angles: &[f64], detector: [usize; 2]) -> Result<Geometry> {
        if self.vectors_unit.is_some() {
            return Err(crate::Error::unused("--vectors-unit", "without --vectors. Leave it out"));
        }
        let mut geometry = self.circle(angles, detector)?;
        if let Some(offset) = self.axis_offset.filter(|&offset| offset != 0.0) {
            geometry = geometry.axis_offset(offset);
        }
        if let Some(size) = self.pixel_size {
            geometry = geometry.pixel_size(size);
        }
        if let Some(size) = self.voxel_size {
            geometry = geometry.voxel_size(size);
        }
        if self.is_volumetric() {
            let [pitch, yaw] = self.slants;
            geometry = geometry.lamino(self.lamino).detector_tilts(0.0, pitch, yaw);
            if let Some(row) = self.center_row {
                geometry = geometry.center_row(row);
            }
            if let Some(per_turn) = self.feed {
                geometry = geometry.feed(per_turn);
            }
        } else if self.center_row.is_some() {
            return Err(error!(Argument, "--center-row is for --beam cone and --lamino. Leave it out"));
        }
        Ok(geometry)
    }

    /// The geometry of the beam's shape and distances alone. It checks that the lengths suit the shape.
    fn circle(&self, angles: &[f64], detector: [usize; 2]) -> Result<Geometry> {
        let beam = self.shape();
        let with_source = match beam {
            Beam::Parallel => {
                self.check_parallel_lengths()?;
                return Ok(Geometry::parallel(angles, detector));
            }
            Beam::Fan => Geometry::fan,
            Beam::Cone => Geometry::cone,
        };
        match (self.source_axis, self.source_detector) {
            (Some(source_axis), Some(source_detector)) if self.has_pixel_size() => {
                Ok(with_source(angles, detector, source_axis, source_detector))
            }
            _ => Err(error!(
                Argument,
                "--beam {beam} needs --source-axis, --source-detector and --pixel-size, such as 410mm, 550mm and 200um"
            )),
        }
    }

    fn check_parallel_lengths(&self) -> Result<()> {
        if self.source_axis.is_some() || self.source_detector.is_some() {
            return Err(error!(
                Argument,
                "parallel beam has no source. Add --beam fan or --beam cone, or leave out its distances"
            ));
        }
        if self.feed.is_some() && !self.has_pixel_size() {
            return Err(error!(Argument, "--feed needs --pixel-size, to be compared with"));
        }
        if self.has_voxel_size() && !self.has_pixel_size() {
            return Err(error!(Argument, "--voxel-size needs --pixel-size, to be compared with"));
        }
        Ok(())
    }

    /// Some `vectors` in voxels, whatever their unit, and the options that go with those.
    pub(crate) fn in_voxels(
        self,
        vectors: &[[f64; 12]],
        detector: [usize; 2],
    ) -> Result<(Self, Vec<[f64; 12]>)> {
        let Some(unit) = self.vectors_unit else { return Ok((self, vectors.to_vec())) };
        let plain = self.without_vectors_unit();
        let voxel = match self.voxel_size {
            Some(size) => size,
            None => unit * plain.of_vectors_in_voxels(vectors, detector)?.mean_pixel_at_axis(),
        };
        if !(voxel.is_normal() && voxel > 0.0) {
            return Err(error!(
                Argument,
                "the size of a voxel does not follow from these --vectors. Check their order, or give --voxel-size"
            ));
        }
        // The direction of parallel rays has no unit.
        let first_length = if self.shape() == Beam::Cone { 0 } else { 3 };
        let scaled = |view: &[f64; 12]| {
            std::array::from_fn(|at| if at < first_length { view[at] } else { view[at] * unit / voxel })
        };
        Ok((plain.voxel_size(voxel), vectors.iter().map(scaled).collect()))
    }

    /// The geometry for `vectors` in the order of [`Geometry::cone_vectors`], and a detector of `[rows, columns]`. Only the
    /// beam, the voxel's size and the [unit](Self::vectors_unit) may be set.
    pub fn geometry_of_vectors(&self, vectors: &[[f64; 12]], detector: [usize; 2]) -> Result<Geometry> {
        let (beam, vectors) = self.in_voxels(vectors, detector)?;
        beam.of_vectors_in_voxels(&vectors, detector)
    }

    fn of_vectors_in_voxels(&self, vectors: &[[f64; 12]], detector: [usize; 2]) -> Result<Geometry> {
        let lengths = [self.source_axis, self.source_detector, self.pixel_size, self.center_row, self.feed];
        if lengths.iter().any(Option::is_some)
            || self.lamino != 0.0
            || self.slants != [0.0; 2]
            || self.is_yawed()
        {
            return Err(error!(
                Argument,
                "--vectors place the source and the detector themselves. Of the geometry, give only --beam, --voxel-size and --vectors-unit"
            ));
        }
        let scaled: Vec<_> =
            vectors.iter().map(|view| view.map(|part| part * self.voxel_size.unwrap_or(1.0))).collect();
        let starts_with_source = |view: &[f64; 12]| view[..3].iter().any(|part| part.abs() > 10.0);
        let mut geometry = match self.shape() {
            Beam::Fan => return Err(error!(Argument, "--vectors are for --beam cone or --beam parallel")),
            Beam::Cone => Geometry::cone_vectors(&scaled, detector),
            Beam::Parallel if vectors.iter().any(starts_with_source) => {
                return Err(error!(
                    Argument,
                    "the first three numbers of --vectors look like a source, and not like a direction. Add --beam cone, or scale them to a length of 1"
                ));
            }
            Beam::Parallel => Geometry::parallel_vectors_3d(&scaled, detector),
        };
        if let Some(size) = self.voxel_size {
            geometry = geometry.voxel_size(size);
        }
        Ok(geometry)
    }
}
