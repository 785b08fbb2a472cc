//! Filtered backprojection of slices that each have a detector row of their own.
//!
//! A batch of rows is weighted and filtered, and then summed into slices: by backprojection, or by gridding in
//! Fourier space.

use std::ops::Range;

use super::spectra::{self, dimensions};
use super::transposed::{Forward, Sum};
use super::{Filter, Geometry, Padding, filter};
use crate::device::{Device, Footprint};
use crate::ops::backproject::Backprojector;
use crate::ops::gridding::Gridding;
use crate::ops::joseph::{Joseph, Purpose};
use crate::ops::row_filter::{Domain, RowFilter};
use crate::ops::volumetric::{Reading, RowsRead, shadowed_columns};
use crate::ops::{Dimensions, Subset, cut};
use crate::{Array, Result};

/// The choices of a direct method.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Filtering {
    pub is_fourier: bool,
    pub filter: Filter,
    pub padding: Padding,
}

/// The plan of a direct method for separate slices, with its kernels and scratch.
pub(super) struct Direct {
    dimensions: Dimensions,
    /// The geometry of the filtered rows.
    geometry: Geometry,
    /// The angles in the order in which their views are summed.
    angles: Vec<f64>,
    filter: RowFilter,
    filtered: Array<f32>,
    summation: Summation,
}

/// How filtered rows are summed into slices.
enum Summation {
    /// Backprojection for parallel beam whose voxels are like pixels.
    Plain(Backprojector),
    /// Backprojection for fans, and for voxels that are not like pixels.
    General(Box<Joseph>),
    /// Gridding in Fourier space.
    Fourier(Box<Gridding>),
}

impl Filtering {
    /// The form in which the filter hands its rows to the summation.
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
        let geometry = &geometry.completed(geometry.incomplete_turn().as_ref());
        let dimensions = dimensions(geometry, batch);
        let domain = filtering.domain(geometry);
        let ray_weights = [geometry.views(), geometry.columns, 4 * usize::from(geometry.has_ray_weights())];
        let summation = match domain {
            Domain::Rows => Backprojector::footprint(device, dimensions),
            Domain::Cells => Joseph::footprint([geometry.views(), 0], [0; 2], false, batch),
            Domain::Spectra => Gridding::footprint(device, dimensions, 1),
        };
        spectra::footprint(device, dimensions, domain)
            + summation
            + Footprint::on_device(&ray_weights)
            + Footprint::on_host(&ray_weights)
    }

    /// `geometry` must have been checked, and be an orbit. For the Fourier method it must be plain.
    ///
    /// The gridding of an `earlier` plan on this device is kept if it serves, as it does for another centre, filter or window. All
    /// else of that plan is freed first.
    pub fn new(
        device: &Device,
        geometry: &Geometry,
        filtering: Filtering,
        batch: usize,
        earlier: Option<Self>,
    ) -> Result<Self> {
        let turn = geometry.incomplete_turn();
        let geometry = &geometry.completed(turn.as_ref());
        let dimensions = dimensions(geometry, batch);
        let domain = filtering.domain(geometry);
        let response = filter::response(filtering.filter, dimensions.padded);
        let mut settings =
            spectra::filter_settings(geometry, dimensions, domain, &response, &geometry.view_weights());
        settings.padding = filtering.padding;
        settings.ray_weights = geometry.ray_weights(turn.as_ref(), f64::cos)?;
        if let Some(turn) = &turn {
            for view in &mut settings.views {
                view.source = turn.frame_of(view.number as usize) as u32;
            }
        }
        // Opposite rays of an offset detector must meet the same pixels, or their interpolation leaves a ring.
        let geometry = &if geometry.overlap().is_some() && domain != Domain::Spectra {
            spectra::align_opposites(geometry, &mut settings)
        } else {
            geometry.clone()
        };
        let angles = spectra::ordered_angles(geometry, &settings);
        if let Some(Self {
            summation: Summation::Fourier(gridding), filtered, angles: earlier_angles, ..
        }) = earlier.filter(|earlier| filtering.is_fourier && earlier.dimensions == dimensions)
        {
            let gridding =
                if angles == earlier_angles { gridding } else { Box::new(gridding.with_angles(&angles)?) };
            return Ok(Self {
                dimensions,
                geometry: geometry.clone(),
                angles,
                filter: RowFilter::new(device, settings)?,
                filtered,
                summation: Summation::Fourier(gridding),
            });
        }
        let filtered = Array::zeros(device, &spectra::filtered_shape(device, dimensions, domain))?;
        let summation = match domain {
            Domain::Rows => {
                Summation::Plain(Backprojector::new(device, dimensions, &angles, geometry.axis_column())?)
            }
            Domain::Spectra => Summation::Fourier(Box::new(Gridding::new(device, dimensions, &angles)?)),
            Domain::Cells => {
                for (view, &angle) in settings.views.iter_mut().zip(&angles) {
                    view.weight /= geometry.depth_divisor(angle) as f32;
                }
                let purpose = Purpose::Filtered(dimensions.padded);
                Summation::General(Box::new(Joseph::new(device, &geometry.scene(), batch, purpose)?))
            }
        };
        Ok(Self {
            dimensions,
            geometry: geometry.clone(),
            angles,
            filter: RowFilter::new(device, settings)?,
            filtered,
            summation,
        })
    }

    /// What the transpose needs to know, for projections of this shape.
    pub fn forward(&self, projections_shape: [usize; 3]) -> Forward<'_> {
        let Dimensions { views, columns, padded, .. } = self.dimensions;
        let filter = self.filter.settings();
        let mut frames = vec![0; views];
        filter.views.iter().for_each(|view| frames[view.number as usize] = view.source);
        let rig = self.geometry.rig_of_slices();
        let sum = match self.summation {
            // Plain backprojection reads its rows as periodic, however far the slice's shadow reaches.
            Summation::Plain(_) => {
                let [least, most] = rig.shadow(0..views, &rig.corners(&(0..1), 0.0));
                let columns = least.x as isize - 2..most.x as isize + 3;
                Sum::Interpolated(rig, Reading { columns, limits: [f32::MIN, f32::MAX], rows: RowsRead::Own })
            }
            Summation::General(_) => {
                let margin = (padded - columns) / 2;
                let limits = [-(margin as f32), (padded - margin - 1) as f32];
                let columns = shadowed_columns(&rig, padded);
                Sum::Interpolated(rig, Reading { columns, limits, rows: RowsRead::Own })
            }
            Summation::Fourier(_) => Sum::Gridded(&self.angles),
        };
        Forward { filter, sum, frames, projections_shape, has_cosines: false }
    }

    /// Reconstructs a range of detector rows into the slices of the same numbers.
    pub fn run(
        &mut self,
        projections: &Array<f32>,
        volume: &mut Array<f32>,
        rows: Range<usize>,
    ) -> Result<()> {
        for batch in cut(rows, self.dimensions.batch) {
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
