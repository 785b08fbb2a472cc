//! Filtered backprojection on a circular orbit whose rays cross slices: in a cone that of Feldkamp, Davis and Kress.
//!
//! Each pixel is weighted by how fast the orbit moves its ray across its row. Rows are filtered as in a fan, and collect in a
//! band, which is backprojected whenever it is full.

use std::ops::Range;

use glam::DVec3;

use super::direct::Filtering;
use super::spectra::{self, dimensions};
use super::{Blocks, Geometry, Padding, Portion, filter};
use crate::Array;
use crate::device::{Device, Footprint};
use crate::error::{Result, error};
use crate::ops::row_filter::{Domain, RowFilter};
use crate::ops::volumetric::{Cosines, Feldkamp, Pose, Rig};
use crate::ops::{Subset, cut};

pub(crate) struct Fdk {
    cosines: Cosines,
    weighted: Array<f32>,
    filter: RowFilter,
    filtered: Array<f32>,
    summation: Feldkamp,
    padding: Padding,
    blocks: Blocks,
    /// The slices in hand, and the rows that there are at all.
    slices: Range<usize>,
    lit: Range<usize>,
    /// The rows in the band, and whether any have gone before them.
    held: Range<usize>,
    is_begun: bool,
}

/// What some slices need of the rows that there are. That is at least the nearest.
pub(crate) fn rows_for(rig: &Rig, slices: &Range<isize>, lit: &Range<usize>) -> Range<usize> {
    let rows = rig.rows(0..rig.poses.len(), slices);
    let start = (rows.start.max(0) as usize).clamp(lit.start, lit.end - 1);
    start..(rows.end.max(0) as usize).clamp(start + 1, lit.end)
}

/// Its product with a ray's unit direction is that ray's weight, in pixels for each unit of length.
fn sweep(geometry: &Geometry, view: usize) -> DVec3 {
    let vectors @ [source, middle, across, down] = geometry.centered_vectors(view);
    let along = DVec3::Z.cross(geometry.vectors_of(view)[0]);
    if !geometry.is_fan() {
        let columns = Pose::new(false, vectors).slopes(DVec3::ZERO)[0];
        return source * columns.dot(along).abs() / source.length_squared();
    }
    let normal = across.cross(down).normalize();
    let sweep = normal.cross(across.normalize()).cross(along);
    let scale = (middle - source).dot(normal).abs() / (across.length() * source.dot(normal).powi(2));
    sweep * scale.copysign(sweep.dot(middle - source))
}

impl Fdk {
    pub fn footprint(device: &Device, geometry: &Geometry, Portion { batch, blocks }: Portion) -> Footprint {
        let (dimensions, [height, width]) =
            (dimensions(&geometry.orbit().unwrap_or(geometry.clone()), batch), geometry.shape());
        let (weights, rows) =
            ([dimensions.views, dimensions.columns, 4], [dimensions.views, batch, dimensions.columns, 4]);
        let passing = Footprint::on_device(&[blocks.slices, height, width, 4])
            + (Footprint::on_device(&rows).times(2) + Footprint::on_host(&rows));
        spectra::footprint(device, dimensions, Domain::Cells)
            + Cosines::footprint(dimensions.views)
            + Footprint::on_device(&[Geometry::profile_samples(dimensions.columns), 4])
            + Feldkamp::footprint(&geometry.rig(), [blocks.band.max(batch), dimensions.padded])
            + Footprint::on_device(&rows)
            + Footprint::on_device(&weights)
            + Footprint::on_host(&weights)
            + if blocks.is_parked { passing } else { Footprint::default() }
    }

    /// `geometry` must have been checked.
    pub fn new(
        device: &Device,
        geometry: &Geometry,
        filtering: Filtering,
        Portion { batch, blocks }: Portion,
    ) -> Result<Self> {
        let orbit = geometry.orbit().ok_or_else(|| error!(Argument, "these views are on no circle"))?;
        let (dimensions, mut rig) = (dimensions(&orbit, batch), geometry.rig());
        let (response, steps) =
            (filter::response(filtering.filter, dimensions.padded), geometry.voxel_steps());
        let mut settings =
            spectra::filter_settings(&orbit, dimensions, Domain::Cells, &response, &orbit.view_weights());
        let overlap = geometry.overlap_profile(&orbit);
        settings.padding = filtering.padding;
        let scale = orbit.pixel_at_axis() * steps / steps.x;
        let sweeps: Vec<_> = (0..dimensions.views).map(|view| sweep(geometry, view) * scale).collect();
        let cosines = Cosines::new(device, &rig, &sweeps, overlap.as_ref())?;
        if overlap.is_none() {
            settings.ray_weights = orbit.ray_weights(|_| 1.0)?;
        } else {
            let shift = spectra::align_opposites(&orbit, &mut settings).axis_column() - orbit.axis_column();
            rig.poses.iter_mut().for_each(|pose| *pose = pose.shifted(shift));
        }
        let blocks = Blocks { band: blocks.band.max(batch), ..blocks };
        Ok(Self {
            cosines,
            weighted: Array::zeros(device, &[dimensions.views, batch, dimensions.columns])?,
            filtered: Array::zeros(device, &RowFilter::output_shape(dimensions))?,
            filter: RowFilter::new(device, settings)?,
            summation: Feldkamp::new(device, rig, [blocks.band, dimensions.padded])?,
            padding: filtering.padding,
            blocks,
            slices: 0..0,
            lit: 0..0,
            held: 0..0,
            is_begun: false,
        })
    }

    /// Starts on some slices, and gives the rows that they need of those that are `lit`.
    pub fn begin(&mut self, slices: Range<usize>, lit: Range<usize>) -> Range<usize> {
        let rows = rows_for(self.summation.rig(), &(slices.start as isize..slices.end as isize), &lit);
        (self.slices, self.lit, self.held, self.is_begun) = (slices, lit, 0..0, false);
        rows
    }

    /// Takes the next `rows`, which `projections` has from its row `first` on. `volume` starts with the slices.
    pub fn add(
        &mut self,
        (projections, first): (&Array<f32>, usize),
        rows: Range<usize>,
        volume: &mut Array<f32>,
    ) -> Result<()> {
        for part in cut(rows.clone(), self.weighted.shape()[1]) {
            if self.held.len() + part.len() > self.blocks.band {
                self.flush(volume)?;
            }
            self.cosines.run(
                (projections, first + part.start - rows.start),
                part.clone(),
                &mut self.weighted,
            )?;
            self.filter.run(&self.weighted, 0..part.len(), Subset::ALL, &mut self.filtered)?;
            self.summation.put(&self.filtered, self.held.len()..self.held.len() + part.len())?;
            self.held = part.start - self.held.len()..part.end;
        }
        Ok(())
    }

    /// After the last rows, this completes the slices.
    pub fn flush(&mut self, volume: &mut Array<f32>) -> Result<()> {
        let rows =
            (std::mem::take(&mut self.held), (self.padding == Padding::Edge).then(|| self.lit.clone()));
        self.summation.run(rows, (volume, self.slices.clone()), std::mem::replace(&mut self.is_begun, true))
    }

    /// All slices from all rows.
    pub fn run(&mut self, projections: &Array<f32>, volume: &mut Array<f32>) -> Result<()> {
        let (lit, all, device) =
            (0..projections.shape()[1], 0..volume.shape()[0], self.weighted.device().clone());
        if !self.blocks.is_parked {
            let rows = self.begin(all, lit);
            return self.add((projections, rows.start), rows, volume).and_then(|()| self.flush(volume));
        }
        let mut block = Array::zeros(&device, &[self.blocks.slices, volume.shape()[1], volume.shape()[2]])?;
        let (mut slab, area) =
            (Array::zeros(&device, self.weighted.shape())?, block.count() / self.blocks.slices);
        for slices in cut(all, self.blocks.slices) {
            for rows in cut(self.begin(slices.clone(), lit.clone()), slab.shape()[1]) {
                let to = slab.layout().slice(1, 0..rows.len())?;
                slab.upload_part(&to, projections.host()?, &projections.layout().slice(1, rows.clone())?)?;
                self.add((&slab, 0), rows, &mut block)?;
            }
            self.flush(&mut block)?;
            block.download_start(&mut volume.host_mut()?[slices.start * area..slices.end * area])?;
        }
        Ok(())
    }
}
