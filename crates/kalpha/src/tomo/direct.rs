//! Filtered backprojection, direct or through Fourier space.

use std::ops::Range;

use super::spectra::{self, dimensions};
use super::{Filter, Geometry, Padding, filter};
use crate::device::{Device, Footprint};
use crate::ops::backproject::Backprojector;
use crate::ops::gridding::Gridding;
use crate::ops::joseph::{Joseph, Purpose};
use crate::ops::row_filter::{Domain, RowFilter};
use crate::ops::{Subset, cut};
use crate::{Array, Result};

/// The choices of a direct method.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Filtering {
    pub is_fourier: bool,
    pub filter: Filter,
    pub padding: Padding,
}

pub(super) struct Direct {
    batch: usize,
    filter: RowFilter,
    filtered: Array<f32>,
    summation: Summation,
}

enum Summation {
    Plain(Backprojector),
    /// For fans, and for voxels that are not like pixels.
    General(Box<Joseph>),
    Fourier(Box<Gridding>),
}

impl Filtering {
    fn domain(self, geometry: &Geometry) -> Domain {
        match self.is_fourier {
            true => Domain::Spectra,
            false if geometry.is_plain() => Domain::Rows,
            false => Domain::Cells,
        }
    }
}

impl Direct {
    pub fn footprint(device: &Device, geometry: &Geometry, filtering: Filtering, batch: usize) -> Footprint {
        let (dimensions, domain) = (dimensions(geometry, batch), filtering.domain(geometry));
        let weights = [geometry.views(), geometry.columns, 4 * usize::from(geometry.has_ray_weights())];
        let summation = match domain {
            Domain::Rows => Backprojector::footprint(device, dimensions),
            Domain::Cells => Joseph::footprint([geometry.views(), 0], [0; 2], false, batch),
            Domain::Spectra => Gridding::footprint(device, dimensions),
        };
        spectra::footprint(device, dimensions, domain)
            + summation
            + Footprint::on_device(&weights)
            + Footprint::on_host(&weights)
    }

    /// `geometry` must have been checked, and be an orbit. For the Fourier method it must be plain.
    pub fn new(device: &Device, geometry: &Geometry, filtering: Filtering, batch: usize) -> Result<Self> {
        let (dimensions, domain) = (dimensions(geometry, batch), filtering.domain(geometry));
        let filtered = Array::zeros(device, &spectra::shape(device, dimensions, domain))?;
        let response = filter::response(filtering.filter, dimensions.padded);
        let mut settings =
            spectra::filter_settings(geometry, dimensions, domain, &response, &geometry.view_weights());
        (settings.padding, settings.ray_weights) = (filtering.padding, geometry.ray_weights(f64::cos)?);
        // Opposite rays of an offset detector must meet the same pixels, or their interpolation leaves a ring.
        let geometry = &match geometry.overlap().filter(|_| domain != Domain::Spectra) {
            Some(_) => spectra::align_opposites(geometry, &mut settings),
            None => geometry.clone(),
        };
        let angles = spectra::ordered_angles(geometry, &settings);
        let summation = match domain {
            Domain::Rows => {
                Summation::Plain(Backprojector::new(device, dimensions, &angles, geometry.axis_column())?)
            }
            Domain::Spectra => Summation::Fourier(Box::new(Gridding::new(device, dimensions, &angles)?)),
            Domain::Cells => {
                let scene = geometry.scene();
                // The backprojector counts distances from the slice's middle, and the formula from the axis.
                let source = geometry.distances.map(|[axis, _]| axis);
                for (view, angle) in settings.views.iter_mut().zip(&angles) {
                    view.weight /= source
                        .map_or(1.0, |source| (1.0 + geometry.depth_of_middle(*angle) / source).powi(2))
                        as f32;
                }
                Summation::General(Box::new(Joseph::new(
                    device,
                    &scene,
                    batch,
                    Purpose::Filtered(dimensions.padded),
                )?))
            }
        };
        Ok(Self { batch, filter: RowFilter::new(device, settings)?, filtered, summation })
    }

    pub fn run(
        &mut self,
        projections: &Array<f32>,
        volume: &mut Array<f32>,
        rows: Range<usize>,
    ) -> Result<()> {
        for batch in cut(rows, self.batch) {
            self.filter.run(projections, batch.clone(), Subset::ALL, &mut self.filtered)?;
            match &mut self.summation {
                Summation::Plain(backprojector) => backprojector.run(&mut self.filtered, volume, batch)?,
                Summation::General(joseph) => joseph.backproject(&self.filtered, volume, batch)?,
                Summation::Fourier(gridding) => gridding.run(&mut self.filtered, volume, batch)?,
            }
        }
        Ok(())
    }
}
