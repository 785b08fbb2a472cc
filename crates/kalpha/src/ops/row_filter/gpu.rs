use std::ops::Range;

use kalpha_gpu::Buffer;

use super::{Domain, Padding, Settings};
use crate::device::{Gpu, arguments, defines, index};
use crate::error::error;
use crate::fft_lines::gpu::{Course, LineFft, Transform};
use crate::ops::{Dimensions, RUN, Subset};
use crate::{Array, Result};

pub(super) struct Filter {
    fft: LineFft,
    transposed: Option<LineFft>,
    response: Buffer,
    views: Buffer,
    ray_weights: Buffer,
}

pub(super) fn transform(dimensions: Dimensions, domain: Domain) -> Transform {
    let course = if domain == Domain::Spectra { Course::Forward } else { Course::RoundTrip };
    Transform::single(dimensions.padded, course)
}

impl Filter {
    pub fn new(gpu: &Gpu, settings: &Settings) -> Result<Self> {
        let names = defines!(
            PAIRS = settings.dimensions.batch / 2,
            RUN = RUN,
            SPECTRA = u8::from(settings.domain == Domain::Spectra),
            CELLS = u8::from(settings.domain == Domain::Cells),
            RUNS = u8::from(settings.domain == Domain::Rows && gpu.has_matrix_units()),
            WEIGHTED = u8::from(!settings.ray_weights.is_empty()),
        ) + include_str!("view.cl");
        let build = |transform, template: &str| LineFft::new(gpu, transform, &format!("{names}{template}"));
        let backwards = Transform::single(settings.dimensions.padded, Course::Inverse);
        Ok(Self {
            fft: build(transform(settings.dimensions, settings.domain), include_str!("kernel.cl"))?,
            transposed: settings
                .is_paired
                .then(|| build(backwards, include_str!("transposed.cl")))
                .transpose()?,
            response: gpu.table(&settings.response)?,
            views: gpu.table(&settings.views)?,
            ray_weights: gpu.table(&settings.ray_weights)?,
        })
    }

    pub fn run_transposed(
        &self,
        gpu: &Gpu,
        settings: &Settings,
        spectra: &Buffer,
        rows: Range<usize>,
        projections: &Array<f32>,
    ) -> Result<()> {
        let Dimensions { views, columns, batch, .. } = settings.dimensions;
        let [height, columns, first_row, end_row] =
            [projections.shape()[1], columns, rows.start, rows.end].map(index);
        let own = arguments![
            projections.buffer()?,
            spectra,
            &self.response,
            &self.views,
            height?,
            columns?,
            first_row?,
            end_row?
        ];
        self.transposed.as_ref().ok_or_else(|| error!(Argument, "this plan has no transpose"))?.run(
            gpu,
            views * batch / 2,
            &own,
        )
    }

    pub fn run(
        &self,
        gpu: &Gpu,
        settings: &Settings,
        (projections, height): (&Buffer, usize),
        (rows, subset): (Range<usize>, Subset),
        output: &Buffer,
    ) -> Result<()> {
        let Dimensions { views, columns, batch, .. } = settings.dimensions;
        let [height, columns, first_row, end_row] = [height, columns, rows.start, rows.end].map(index);
        let edge = u32::from(settings.padding == Padding::Edge);
        let own = arguments![
            projections,
            output,
            &self.response,
            &self.views,
            height?,
            columns?,
            first_row?,
            end_row?,
            edge,
            &self.ray_weights,
            index(subset.first)?,
            index(subset.stride)?
        ];
        self.fft.run(gpu, views * batch / 2, &own)
    }
}
