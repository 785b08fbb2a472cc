use std::ops::Range;

use kalpha_gpu::Buffer;

use super::{Domain, Settings};
use crate::device::{Gpu, arguments, defines, index};
use crate::fft_lines::gpu::{Course, LineFft, Transform};
use crate::ops::{Dimensions, RUN};
use crate::{Padding, Result};

pub(super) struct Filter {
    fft: LineFft,
    response: Buffer,
    views: Buffer,
}

pub(super) fn transform(dimensions: Dimensions, domain: Domain) -> Transform {
    let course = if domain == Domain::Rows { Course::RoundTrip } else { Course::Forward };
    Transform::single(dimensions.padded, course)
}

impl Filter {
    pub fn new(gpu: &Gpu, settings: &Settings) -> Result<Self> {
        let template = defines!(
            PAIRS = settings.dimensions.batch / 2,
            RUN = RUN,
            SPECTRA = u8::from(settings.domain == Domain::Spectra)
        ) + include_str!("kernel.cl");
        let fft = LineFft::new(gpu, transform(settings.dimensions, settings.domain), &template)?;
        Ok(Self { fft, response: gpu.table(&settings.response)?, views: gpu.table(&settings.views)? })
    }

    pub fn run(
        &self,
        gpu: &Gpu,
        settings: &Settings,
        (projections, height): (&Buffer, usize),
        rows: Range<usize>,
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
            edge
        ];
        self.fft.run(gpu, views * batch / 2, &own)
    }
}
