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
    /// How line integrals are computed. Each way has its own exact transpose.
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
    pub(crate) fn check(self, geometry: &Geometry) -> Result<()> {
        if self == Self::Direct || geometry.is_plain() {
            return Ok(());
        }
        Err(error!(Argument, "--projector fourier {}. Use --projector direct", super::algorithm::ONLY_PLAIN))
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
    /// Of a volume, and of projections.
    shapes: [[usize; 3]; 2],
    batch: usize,
    pair: Pair,
}

enum Pair {
    Direct(Box<Joseph>),
    Fourier {
        filter: Box<RowFilter>,
        spectra: Array<f32>,
        gridding: Box<Gridding>,
    },
    /// These two always take all slices.
    Volumetric(Box<Tracer>),
    Split(Box<Split>),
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
        if blocks.is_parked {
            return Split::footprint(device, geometry, blocks);
        } else if geometry.is_volumetric() {
            return Tracer::footprint(
                device,
                geometry.views(),
                [blocks.slices, geometry.shape()[0], geometry.shape()[1]],
            );
        } else if kind == ProjectorKind::Direct {
            return Joseph::footprint(
                [geometry.views(), geometry.columns],
                geometry.shape(),
                geometry.is_fan(),
                batch,
            );
        }
        let dimensions = spectra::dimensions(geometry, batch);
        spectra::footprint(device, dimensions, Domain::Spectra)
            + RowFilter::footprint(device, dimensions)
            + Gridding::footprint(device, dimensions)
            + Gridding::transposed_footprint(device, dimensions)
    }

    /// `geometry` and `kind` must have been checked.
    pub(crate) fn in_portions(
        device: &Device,
        geometry: &Geometry,
        kind: ProjectorKind,
        Portion { batch, blocks }: Portion,
    ) -> Result<Self> {
        let pair = if blocks.is_parked {
            Pair::Split(Box::new(Split::new(device, geometry, blocks)?))
        } else if geometry.is_volumetric() {
            Pair::Volumetric(Box::new(Tracer::new(device, geometry.rig(), blocks.slices)?))
        } else if kind == ProjectorKind::Direct {
            Pair::Direct(Box::new(Joseph::new(device, &geometry.scene(), batch, Purpose::Pair)?))
        } else {
            let dimensions = spectra::dimensions(geometry, batch);
            let (response, weights) = (vec![1.0; dimensions.padded], vec![1.0; dimensions.views]);
            let mut settings =
                spectra::filter_settings(geometry, dimensions, Domain::Spectra, &response, &weights);
            settings.is_paired = true;
            let gridding = Box::new(
                Gridding::new(device, dimensions, &spectra::ordered_angles(geometry, &settings))?.paired()?,
            );
            let spectra = Array::zeros(device, &spectra::shape(device, dimensions, Domain::Spectra))?;
            Pair::Fourier { filter: Box::new(RowFilter::new(device, settings)?), spectra, gridding }
        };
        Ok(Self {
            device: device.clone(),
            shapes: [geometry.volume_shape(), geometry.projections_shape()],
            batch,
            pair,
        })
    }

    /// `[z, y, x]`.
    pub fn volume_shape(&self) -> [usize; 3] {
        self.shapes[0]
    }

    /// `[view, row, column]`.
    pub fn projections_shape(&self) -> [usize; 3] {
        self.shapes[1]
    }

    /// Projects attenuation per voxel, `[z, y, x]`, into line integrals, `[view, row, column]`.
    ///
    /// On a GPU this returns once the work has been started. A value that is not finite spoils its slice, and with
    /// [`ProjectorKind::Fourier`] also the neighbour that is computed with it. Where rays cross slices, it spoils those that pass it.
    /// On matrix units, a finite one that is a billion times the rest of its slice costs those their digits.
    pub fn forward(&mut self, volume: &Array<f32>, projections: &mut Array<f32>) -> Result<()> {
        self.check(volume, projections)?;
        self.forward_part(volume, self.shapes[0][0], Subset::ALL, projections)
    }

    /// The transpose of [`Projector::forward`]: backprojection without a filter.
    pub fn adjoint(&mut self, projections: &Array<f32>, volume: &mut Array<f32>) -> Result<()> {
        self.check(volume, projections)?;
        self.adjoint_part(projections, self.shapes[0][0], Subset::ALL, volume)
    }

    fn check(&self, volume: &Array<f32>, projections: &Array<f32>) -> Result<()> {
        volume.check("volume", &self.device, &self.shapes[0])?;
        projections.check("projections", &self.device, &self.shapes[1])
    }

    /// Projects the first `slices` of arrays of any height. It may write views outside `subset` too.
    pub(crate) fn forward_part(
        &mut self,
        volume: &Array<f32>,
        slices: usize,
        subset: Subset,
        projections: &mut Array<f32>,
    ) -> Result<()> {
        let (mut batches, views) = (cut(0..slices, self.batch), Views { held: 0..self.shapes[1][0], subset });
        match &mut self.pair {
            Pair::Direct(joseph) => {
                batches.try_for_each(|rows| joseph.forward(volume, rows, subset, projections))
            }
            Pair::Fourier { filter, spectra, gridding } => batches.try_for_each(|rows| {
                gridding.run_transposed(volume, rows.clone(), spectra)?;
                filter.run_transposed(spectra, rows, projections)
            }),
            Pair::Volumetric(tracer) => {
                tracer.forward((volume, 0..self.shapes[0][0]), (projections, &views), false)
            }
            Pair::Split(split) => split.forward(volume, subset, projections),
        }
    }

    /// Reads only the views of `subset`.
    pub(crate) fn adjoint_part(
        &mut self,
        projections: &Array<f32>,
        slices: usize,
        subset: Subset,
        volume: &mut Array<f32>,
    ) -> Result<()> {
        let (mut batches, views) = (cut(0..slices, self.batch), Views { held: 0..self.shapes[1][0], subset });
        match &mut self.pair {
            Pair::Direct(joseph) => {
                batches.try_for_each(|rows| joseph.adjoint(projections, rows, subset, volume))
            }
            Pair::Fourier { filter, spectra, gridding } => batches.try_for_each(|rows| {
                filter.run(projections, rows.clone(), subset, spectra)?;
                gridding.run(spectra, volume, rows)
            }),
            Pair::Volumetric(tracer) => {
                tracer.adjoint((projections, &views), (volume, 0..self.shapes[0][0]), false)
            }
            Pair::Split(split) => split.adjoint(projections, subset, volume),
        }
    }
}

impl fmt::Debug for Projector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Projector from {:?} to {:?} on {}", self.shapes[0], self.shapes[1], self.device.id())
    }
}
