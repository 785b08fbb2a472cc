//! Projection as a linear operator, with its exact transpose.

use std::fmt;

use super::{Geometry, Portion, Split, spectra};
use crate::Array;
use crate::choices::named_choices;
use crate::device::{Device, Footprint};
use crate::error::{Result, error};
use crate::ops::gridding::Gridding;
use crate::ops::joseph::{Joseph, Purpose};
use crate::ops::row_filter::{Domain, RowFilter};
use crate::ops::volumetric::{Tracer, Views};
use crate::ops::{Subset, cut};

named_choices! {
    /// How line integrals are computed. Each kind has its own exact transpose.
    ProjectorKind, "projector" {
        /// Joseph's method, for any geometry.
        #[default]
        Direct = "direct",
        /// Through Fourier space, and many times faster. It needs parallel beam at angles, and square slices about
        /// the axis whose voxels are as large as pixels. Sharp edges ring a little, so values can be negative.
        Fourier = "fourier",
    }
}

impl ProjectorKind {
    /// Refuses a geometry that this kind of projector cannot treat.
    pub(crate) fn check(self, geometry: &Geometry) -> Result<()> {
        if self == Self::Direct || geometry.is_plain() {
            return Ok(());
        }
        Err(error!(
            Argument,
            "--projector fourier needs parallel beam along the slices, and square slices about the axis whose voxels are as large \
             as pixels. Use --projector direct"
        ))
    }
}

/// The operator A from a volume to its line integrals, on a device. It holds its kernels, tables and scratch.
///
/// ```
/// use kalpha::{Array, Device, Geometry, Projector, ProjectorKind};
///
/// # fn main() -> kalpha::Result<()> {
/// let device = Device::auto()?;
/// let geometry = Geometry::parallel(&[0.0, std::f64::consts::FRAC_PI_2], [1, 2]);
/// let mut projector = Projector::new(&device, &geometry, ProjectorKind::Direct)?;
///
/// let volume = Array::from_slice(&device, &geometry.volume_shape(), &[1.0, 2.0, 3.0, 4.0])?;
/// let mut projections = Array::zeros(&device, &geometry.projections_shape())?;
/// projector.forward(&volume, &mut projections)?;
/// assert_eq!(projections.to_vec()?, [4.0, 6.0, 7.0, 3.0]);
/// # Ok(())
/// # }
/// ```
pub struct Projector {
    device: Device,
    volume_shape: [usize; 3],
    projections_shape: [usize; 3],
    /// The number of slices that are projected at once, where each has a row of its own.
    batch: usize,
    operator: Operator,
}

/// The primitives that project and backproject.
enum Operator {
    /// Joseph's method, for a batch of separate slices at a time.
    Direct(Box<Joseph>),
    /// Gridding in Fourier space, for a batch of separate slices at a time.
    Fourier { filter: Box<RowFilter>, spectra: Array<f32>, gridding: Box<Gridding> },
    /// For rays that cross slices, and arrays on the device. It always takes all slices.
    Volumetric(Box<Tracer>),
    /// For rays that cross slices, and arrays on the host. It always takes all slices.
    Split(Box<Split>),
}

impl Operator {
    fn fourier(device: &Device, geometry: &Geometry, batch: usize) -> Result<Self> {
        let dimensions = spectra::dimensions(geometry, batch);
        // A projector neither filters its rows nor weights its views.
        let response = vec![1.0; dimensions.padded];
        let weights = vec![1.0; dimensions.views];
        let mut settings =
            spectra::filter_settings(geometry, dimensions, Domain::Spectra, &response, &weights);
        settings.is_paired = true;
        let angles = spectra::ordered_angles(geometry, &settings);
        let gridding = Box::new(Gridding::new(device, dimensions, &angles)?.paired()?);
        let spectra = Array::zeros(device, &spectra::filtered_shape(device, dimensions, Domain::Spectra))?;
        let filter = Box::new(RowFilter::new(device, settings)?);
        Ok(Self::Fourier { filter, spectra, gridding })
    }

    fn fourier_footprint(device: &Device, geometry: &Geometry, batch: usize) -> Footprint {
        let dimensions = spectra::dimensions(geometry, batch);
        spectra::footprint(device, dimensions, Domain::Spectra)
            + RowFilter::footprint(device, dimensions)
            + Gridding::footprint(device, dimensions, 1)
            + Gridding::transposed_footprint(device, dimensions)
    }
}

impl Projector {
    /// Checks the geometry, and compiles and allocates all that the two directions need.
    pub fn new(device: &Device, geometry: &Geometry, kind: ProjectorKind) -> Result<Self> {
        geometry.check()?;
        kind.check(geometry)?;
        let footprint = |&portion: &Portion| Self::footprint(device, geometry, kind, portion);
        let portion =
            device.first_that_fits(Portion::resident(device, geometry), footprint, "use smaller slices")?;
        Self::in_portions(device, geometry, kind, portion)
    }

    pub(crate) fn footprint(
        device: &Device,
        geometry: &Geometry,
        kind: ProjectorKind,
        Portion { batch, blocks }: Portion,
    ) -> Footprint {
        let [height, width] = geometry.shape();
        if blocks.is_parked {
            Split::footprint(device, geometry, blocks)
        } else if geometry.is_volumetric() {
            Tracer::footprint(device, geometry.views(), [blocks.slices, height, width])
        } else if kind == ProjectorKind::Direct {
            Joseph::footprint([geometry.views(), geometry.columns], [height, width], geometry.is_fan(), batch)
        } else {
            Operator::fourier_footprint(device, geometry, batch)
        }
    }

    /// A projector that works in portions of a given size. `geometry` and `kind` must have been checked.
    pub(crate) fn in_portions(
        device: &Device,
        geometry: &Geometry,
        kind: ProjectorKind,
        Portion { batch, blocks }: Portion,
    ) -> Result<Self> {
        let operator = if blocks.is_parked {
            Operator::Split(Box::new(Split::new(device, geometry, blocks)?))
        } else if geometry.is_volumetric() {
            Operator::Volumetric(Box::new(Tracer::new(device, geometry.rig(), blocks.slices)?))
        } else if kind == ProjectorKind::Direct {
            Operator::Direct(Box::new(Joseph::new(device, &geometry.scene(), batch, Purpose::Pair)?))
        } else {
            Operator::fourier(device, geometry, batch)?
        };
        Ok(Self {
            device: device.clone(),
            volume_shape: geometry.volume_shape(),
            projections_shape: geometry.projections_shape(),
            batch,
            operator,
        })
    }

    /// The shape of the volume: `[z, y, x]`.
    pub fn volume_shape(&self) -> [usize; 3] {
        self.volume_shape
    }

    /// The shape of the projections: `[view, row, column]`.
    pub fn projections_shape(&self) -> [usize; 3] {
        self.projections_shape
    }

    /// Projects attenuation per voxel, `[z, y, x]`, into line integrals, `[view, row, column]`.
    ///
    /// On a GPU this returns once the work has been started. A value that is not finite spoils its slice, and with
    /// [`ProjectorKind::Fourier`] also the neighbour that is computed with it. Where rays cross slices, it spoils the rays that pass it.
    /// On matrix units, a finite value that is a billion times the rest of its slice costs the rest their digits.
    pub fn forward(&mut self, volume: &Array<f32>, projections: &mut Array<f32>) -> Result<()> {
        self.check(volume, projections)?;
        self.forward_part(volume, self.volume_shape[0], Subset::ALL, projections)
    }

    /// The transpose of [`Projector::forward`]: backprojection without a filter.
    pub fn adjoint(&mut self, projections: &Array<f32>, volume: &mut Array<f32>) -> Result<()> {
        self.check(volume, projections)?;
        self.adjoint_part(projections, self.volume_shape[0], Subset::ALL, volume)
    }

    fn check(&self, volume: &Array<f32>, projections: &Array<f32>) -> Result<()> {
        volume.check("volume", &self.device, &self.volume_shape)?;
        projections.check("projections", &self.device, &self.projections_shape)
    }

    /// Projects the first `slices` of arrays of any height. It may write views outside `subset` too.
    pub(crate) fn forward_part(
        &mut self,
        volume: &Array<f32>,
        slices: usize,
        subset: Subset,
        projections: &mut Array<f32>,
    ) -> Result<()> {
        let mut batches = cut(0..slices, self.batch);
        let views = Views { held: 0..self.projections_shape[0], subset };
        match &mut self.operator {
            Operator::Direct(joseph) => {
                batches.try_for_each(|rows| joseph.forward(volume, rows, subset, projections))
            }
            Operator::Fourier { filter, spectra, gridding } => batches.try_for_each(|rows| {
                gridding.run_transposed(volume, rows.clone(), spectra)?;
                filter.run_transposed(spectra, rows, projections)
            }),
            Operator::Volumetric(tracer) => {
                tracer.forward((volume, 0..self.volume_shape[0]), (projections, &views), false)
            }
            Operator::Split(split) => split.forward(volume, subset, projections),
        }
    }

    /// Backprojects into the first `slices` of arrays of any height. It reads only the views of `subset`.
    pub(crate) fn adjoint_part(
        &mut self,
        projections: &Array<f32>,
        slices: usize,
        subset: Subset,
        volume: &mut Array<f32>,
    ) -> Result<()> {
        let mut batches = cut(0..slices, self.batch);
        let views = Views { held: 0..self.projections_shape[0], subset };
        match &mut self.operator {
            Operator::Direct(joseph) => {
                batches.try_for_each(|rows| joseph.adjoint(projections, rows, subset, volume))
            }
            Operator::Fourier { filter, spectra, gridding } => batches.try_for_each(|rows| {
                filter.run(projections, rows.clone(), subset, spectra)?;
                gridding.run(spectra, volume, rows)
            }),
            Operator::Volumetric(tracer) => {
                tracer.adjoint((projections, &views), (volume, 0..self.volume_shape[0]), false)
            }
            Operator::Split(split) => split.adjoint(projections, subset, volume),
        }
    }
}

impl fmt::Debug for Projector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "Projector from {:?} to {:?} on {}",
            self.volume_shape,
            self.projections_shape,
            self.device.id()
        )
    }
}
