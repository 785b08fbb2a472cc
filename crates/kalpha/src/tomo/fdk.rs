//! Filtered backprojection on a circular orbit whose rays cross slices: in a cone that of Feldkamp, Davis and Kress.
//!
//! Each pixel is weighted by how fast the orbit moves its ray across its row. Rows are filtered as in a fan, and collect in a
//! band, which is summed into the slices whenever it is full. The rows of a tilted offset detector are levelled first.
//! A [helix](super::helical) takes the same steps, but its rows are rebinned in place of that weighting.

use std::ops::Range;

use glam::DVec3;

use super::direct::Filtering;
use super::levelling::Leveller;
use super::spectra::{self, dimensions};
use super::summation::Summation;
use super::summed_views::summed_rows;
use super::transposed::{Forward, Sum};
use super::{Blocks, Geometry, Helical, Padding, Portion, SummedViews, filter};
use crate::Array;
use crate::device::{Device, Footprint};
use crate::error::{Result, error};
use crate::ops::row_filter::{Domain, RowFilter, Settings};
use crate::ops::volumetric::{Band, Cosines, Pose, Reading, Rebinner, Rig, RowsRead, shadowed_columns};
use crate::ops::{Subset, cut};

/// The plan of filtered backprojection where rays cross slices. Call `run`, or for rows that arrive in parts call
/// `begin`, then `add` for each part, and then `finish`.
pub(crate) struct Fdk {
    /// If there is one, all later steps work on its level rows.
    leveller: Option<Leveller>,
    weighting: Weighting,
    /// A batch of rows after their weighting.
    weighted: Array<f32>,
    filter: RowFilter,
    /// A batch of rows after their filtering.
    filtered: Array<f32>,
    band: Band,
    rig: Rig,
    /// The measured view whose frame each summed view has.
    frames: Vec<u32>,
    summation: Summation,
    padding: Padding,
    blocks: Blocks,
    /// The detector rows that have data.
    measured_rows: Range<usize>,
    /// The first row that the slices in hand need.
    first_needed_row: usize,
}

/// What is done to the rows before they are filtered.
enum Weighting {
    Cosines(Box<Cosines>),
    Rebinning(Rebinner),
}

impl Weighting {
    /// The weighting of a circular `orbit`. It adds the weights of the rays to the filter's `settings`, and may shift the summed views.
    fn of_circle(
        device: &Device,
        measured: &Geometry,
        orbit: &Geometry,
        summed: &mut SummedViews,
        settings: &mut Settings,
    ) -> Result<Self> {
        let overlap = measured.overlap_profile(orbit, summed.turn.as_ref())?;
        let steps = measured.voxel_steps();
        let scale = orbit.pixel_at_axis() * steps / steps.x;
        let weight_vectors: Vec<_> =
            (0..orbit.views()).map(|view| weight_vector(&summed.geometry, view) * scale).collect();
        let cosines = Cosines::new(device, &summed.rig, &summed.frames(), &weight_vectors, overlap.as_ref())?;
        if overlap.is_none() {
            settings.ray_weights = orbit.ray_weights(summed.turn.as_ref(), |_| 1.0)?;
        } else {
            // Opposite rays of an offset detector must meet the same pixels, or their interpolation leaves a ring.
            let aligned = spectra::align_opposites(orbit, settings);
            let shift = aligned.axis_column() - orbit.axis_column();
            for pose in &mut summed.rig.poses {
                *pose = pose.shifted(shift);
            }
        }
        Ok(Self::Cosines(Box::new(cosines)))
    }

    fn run(&self, source: (&Array<f32>, usize), rows: Range<usize>, target: &mut Array<f32>) -> Result<()> {
        match self {
            Self::Cosines(cosines) => cosines.run(source, rows, target),
            Self::Rebinning(rebinner) => rebinner.run(source, rows, target),
        }
    }
}

/// The vector whose product with a ray's unit direction is that ray's weight, in pixels for each unit of length.
fn weight_vector(geometry: &Geometry, view: usize) -> DVec3 {
    let vectors = geometry.centered_vectors(view);
    let [source, middle, across, down] = vectors;
    let velocity = DVec3::Z.cross(geometry.vectors_of(view)[0]);
    if !geometry.is_fan() {
        let column_slopes = Pose::new(false, vectors).slopes(DVec3::ZERO)[0];
        return source * column_slopes.dot(velocity).abs() / source.length_squared();
    }
    let normal = across.cross(down).normalize();
    let direction = normal.cross(across.normalize()).cross(velocity);
    let scale = (middle - source).dot(normal).abs() / (across.length() * source.dot(normal).powi(2));
    direction * scale.copysign(direction.dot(middle - source))
}

impl Fdk {
    pub fn footprint(
        device: &Device,
        geometry: &Geometry,
        filtering: Filtering,
        Portion { batch, blocks }: Portion,
    ) -> Footprint {
        let summed = SummedViews::of(geometry, filtering.is_fourier);
        let orbit = summed.orbit(geometry).unwrap_or(geometry.clone());
        let SummedViews { rig, levelling, turn, helical, .. } = &summed;
        let dimensions = dimensions(&orbit, batch);
        let profile = [orbit.profile_values(turn.as_ref()), 4];
        let [height, width] = geometry.shape();
        let weights = [dimensions.views, dimensions.columns, 4];
        let rows = [dimensions.views, batch, dimensions.columns, 4];
        let transfer_buffers = if blocks.is_parked {
            Footprint::on_device(&[blocks.slices, height, width, 4])
                + (Footprint::on_device(&rows).times(2) + Footprint::on_host(&rows))
        } else {
            Footprint::default()
        };
        spectra::footprint(device, dimensions, Domain::Cells)
            + if helical.is_some() {
                Rebinner::footprint(dimensions.views)
            } else {
                Cosines::footprint(dimensions.views)
            }
            + Footprint::on_device(&profile)
            + Footprint::on_host(&profile)
            + levelling.as_ref().map(|levelling| Leveller::footprint(levelling, batch)).unwrap_or_default()
            + Band::footprint(device, rig, blocks.band.max(batch), dimensions.padded)
            + Summation::footprint(device, &summed, filtering, blocks)
            + Footprint::on_device(&rows)
            + Footprint::on_device(&weights)
            + Footprint::on_host(&weights)
            + transfer_buffers
    }

    /// `geometry` must have been checked.
    pub fn new(
        device: &Device,
        geometry: &Geometry,
        filtering: Filtering,
        Portion { batch, blocks }: Portion,
    ) -> Result<Self> {
        let mut summed = SummedViews::of(geometry, filtering.is_fourier);
        let orbit = summed
            .orbit(geometry)
            .ok_or_else(|| error!(Argument, "these views are on no circle or helix"))?;
        let dimensions = dimensions(&orbit, batch);
        let response = filter::response(filtering.filter, dimensions.padded);
        let view_weights =
            summed.helical.as_ref().map_or_else(|| orbit.view_weights(), Helical::view_weights);
        let mut settings =
            spectra::filter_settings(&orbit, dimensions, Domain::Cells, &response, &view_weights);
        settings.padding = filtering.padding;
        let weighting = match &summed.helical {
            Some(helical) => Weighting::Rebinning(Rebinner::new(device, helical.rebinning())?),
            None => Weighting::of_circle(device, geometry, &orbit, &mut summed, &mut settings)?,
        };

        let blocks = Blocks { band: blocks.band.max(batch), ..blocks };
        let summation = Summation::new(device, &summed, filtering, blocks)?;
        let frames = summed.frames();
        let SummedViews { rig, levelling, .. } = summed;
        Ok(Self {
            leveller: levelling.map(|levelling| Leveller::new(device, levelling, batch)).transpose()?,
            weighting,
            weighted: Array::zeros(device, &[dimensions.views, batch, dimensions.columns])?,
            filtered: Array::zeros(device, &RowFilter::output_shape(dimensions))?,
            filter: RowFilter::new(device, settings)?,
            band: Band::new(device, &rig, blocks.band, dimensions.padded)?,
            summation,
            rig,
            frames,
            padding: filtering.padding,
            blocks,
            measured_rows: 0..0,
            first_needed_row: 0,
        })
    }

    /// What the transpose needs to know, for projections of this shape, or why there is no transpose.
    pub(super) fn forward(&self, projections_shape: [usize; 3]) -> Result<Forward<'_>> {
        let refusal = if self.is_helical() {
            "the method for a helix has no transpose. Use a projector and its adjoint"
        } else if self.leveller.is_some() {
            "the method for a tilted offset detector has no transpose. Use a projector and its adjoint"
        } else if self.summation.tiling().is_some() {
            "Fourier laminography has no transpose. Use --method fbp"
        } else {
            let filter = self.filter.settings();
            let reading = Reading {
                columns: shadowed_columns(&self.rig, filter.dimensions.padded),
                limits: [f32::MIN, f32::MAX],
                rows: if self.padding == Padding::Edge { RowsRead::WithEdges } else { RowsRead::WithZeros },
            };
            let sum = Sum::Interpolated(self.rig.clone(), reading);
            return Ok(Forward {
                filter,
                sum,
                frames: self.frames.clone(),
                projections_shape,
                has_cosines: true,
            });
        };
        Err(error!(Argument, "{refusal}"))
    }

    /// The weights that the rows of a circular orbit get before their filter.
    pub(super) fn cosines(&self) -> Option<&Cosines> {
        match &self.weighting {
            Weighting::Cosines(cosines) => Some(cosines),
            Weighting::Rebinning(_) => None,
        }
    }

    /// Starts on some slices. Returns the detector rows that they need, among the `lit` rows that have data.
    pub fn begin(&mut self, slices: Range<usize>, lit: Range<usize>) -> Range<usize> {
        self.band.clear();
        self.begin_with_band(slices, lit)
    }

    /// Like [`Self::begin`], but the band keeps its rows, and only later ones are to be added. It must be on a GPU, have room
    /// for all rows of the slices, and start no later than those.
    pub fn begin_with_band(&mut self, slices: Range<usize>, lit: Range<usize>) -> Range<usize> {
        let rows = if self.is_helical() {
            lit.clone()
        } else {
            summed_rows(&self.rig, self.summation.tiling(), &slices, &lit)
        };
        self.summation.begin(slices);
        self.measured_rows = lit.clone();
        self.first_needed_row = rows.start;
        match &mut self.leveller {
            Some(leveller) => leveller.begin(rows, lit),
            None => rows,
        }
    }

    /// Filters the next detector `rows`, which `projections` has from its row `first` on. A full band is
    /// backprojected into `volume`, whose first slice is the first of those given to `begin`.
    pub fn add(
        &mut self,
        (projections, first): (&Array<f32>, usize),
        rows: Range<usize>,
        volume: &mut Array<f32>,
    ) -> Result<()> {
        let batch_size = self.weighted.shape()[1];
        for batch in cut(rows.clone(), batch_size) {
            let first_of_batch = first + batch.start - rows.start;
            if let Some(leveller) = &mut self.leveller {
                leveller.put(projections, first_of_batch, batch)?;
                while let Some(level_rows) = self.weight_next_level_rows()? {
                    self.filter_into_band(level_rows, volume)?;
                }
            } else {
                self.weighting.run((projections, first_of_batch), batch.clone(), &mut self.weighted)?;
                self.filter_into_band(batch, volume)?;
            }
        }
        Ok(())
    }

    /// Weights the next level rows that can be made, and gives their numbers.
    fn weight_next_level_rows(&mut self) -> Result<Option<Range<usize>>> {
        let Some(leveller) = &mut self.leveller else { return Ok(None) };
        let Some(rows) = leveller.make_next()? else { return Ok(None) };
        self.weighting.run((&leveller.level, 0), rows.clone(), &mut self.weighted)?;
        Ok(Some(rows))
    }

    /// Filters the `rows` that have just been weighted. If the band has no room for them, it is backprojected first.
    fn filter_into_band(&mut self, rows: Range<usize>, volume: &mut Array<f32>) -> Result<()> {
        if self.blocks.keeps_rows && !self.band.has_room_for(rows.len()) {
            self.band.drop_before(self.first_needed_row)?;
        }
        if !self.band.has_room_for(rows.len()) {
            self.summation.add_whole_band(&self.band.frames(self.repeated_rows()), volume)?;
            self.band.clear();
        }
        self.filter.run(&self.weighted, 0..rows.len(), Subset::ALL, &mut self.filtered)?;
        self.band.push(&self.filtered, rows)
    }

    /// The rows whose first and last stand in for those beyond them, if any do.
    fn repeated_rows(&self) -> Option<Range<usize>> {
        (self.padding == Padding::Edge || self.is_helical()).then(|| self.measured_rows.clone())
    }

    fn is_helical(&self) -> bool {
        matches!(self.weighting, Weighting::Rebinning(_))
    }

    /// Completes the slices before `end`, once all rows have been added. It can be called again with a later end.
    pub fn finish(&mut self, end: usize, volume: &mut Array<f32>) -> Result<()> {
        self.summation.add_band_until(&self.band.frames(self.repeated_rows()), end, volume)
    }

    /// Reconstructs all slices from all rows.
    pub fn run(&mut self, projections: &Array<f32>, volume: &mut Array<f32>) -> Result<()> {
        if self.blocks.is_parked {
            return self.run_from_host(projections, volume);
        }
        let rows = self.begin(0..volume.shape()[0], 0..projections.shape()[1]);
        self.add((projections, rows.start), rows, volume)?;
        self.finish(volume.shape()[0], volume)
    }

    /// Reconstructs arrays that are on the host. Each block of slices is computed on the device, from the rows that
    /// it needs.
    fn run_from_host(&mut self, projections: &Array<f32>, volume: &mut Array<f32>) -> Result<()> {
        let device = self.weighted.device().clone();
        let mut block = Array::zeros(&device, &[self.blocks.slices, volume.shape()[1], volume.shape()[2]])?;
        let mut slab_shape = projections.shape().to_vec();
        slab_shape[1] = self.weighted.shape()[1];
        let mut slab = Array::zeros(&device, &slab_shape)?;
        let slice_voxels = block.count() / self.blocks.slices;
        for slices in cut(0..volume.shape()[0], self.blocks.slices) {
            let needed_rows = self.begin(slices.clone(), 0..projections.shape()[1]);
            for rows in cut(needed_rows, slab.shape()[1]) {
                let target = slab.layout().slice(1, 0..rows.len())?;
                slab.upload_part(
                    &target,
                    projections.host()?,
                    &projections.layout().slice(1, rows.clone())?,
                )?;
                self.add((&slab, 0), rows, &mut block)?;
            }
            self.finish(slices.end, &mut block)?;
            let voxels = slices.start * slice_voxels..slices.end * slice_voxels;
            block.download_start(&mut volume.host_mut()?[voxels])?;
        }
        Ok(())
    }
}
