use kalpha_gpu::{Argument, Buffer, Kernel, Scalar};
use kalpha_io::with_dtype;

use super::{BRIGHT, Dtype, FURTHEST_VIEW, OPAQUE_PIXELS, OPAQUE_TRANSMISSION, RawRows, Repairs, Settings};
use crate::device::{Gpu, arguments, defines, index};
use crate::{Array, Result};

const THREADS: usize = 128;

pub(super) struct FlatField {
    divide: Kernel,
    convert: Kernel,
    copy_blank_lines: Kernel,
    order: Buffer,
    ranks: Buffer,
    among_flats: Buffer,
    blank: Buffer,
    repairs: Buffer,
}

impl FlatField {
    pub fn new(gpu: &Gpu, settings: &Settings, rows: usize) -> Result<Self> {
        let [least, most] = OPAQUE_TRANSMISSION.map(|value| format!("{value:e}f"));
        let names = defines!(
            COUNT = with_dtype!(settings.dtype, T => T::NAME),
            MASKED = u8::from(settings.dtype == Dtype::U32),
            IS_DIVIDED = u8::from(settings.is_divided),
            BRIGHT = format!("{BRIGHT:e}f"),
            THREADS = THREADS,
            OPAQUE_PIXELS = OPAQUE_PIXELS,
            FURTHEST_VIEW = FURTHEST_VIEW,
            LEAST_OPAQUE = least,
            MOST_OPAQUE = most,
        );
        let program = gpu.build(&(names + include_str!("kernel.cl")))?;
        Ok(Self {
            divide: program.kernel("divide")?,
            convert: program.kernel("convert")?,
            copy_blank_lines: program.kernel("copy_blank_lines")?,
            order: gpu.table(&settings.order)?,
            ranks: gpu.table(&settings.ranks)?,
            among_flats: gpu.table(&settings.among_flats)?,
            blank: gpu.zeroed(settings.order.len() * rows)?,
            repairs: gpu.zeroed(rows * size_of::<Repairs>())?,
        })
    }

    pub fn divide(
        &self,
        gpu: &Gpu,
        settings: &Settings,
        raw: &RawRows,
        out: &Buffer,
        height: usize,
    ) -> Result<()> {
        let own = arguments![out, index(raw.rows)?, index(height)?, index(settings.columns)?];
        gpu.launch(
            &self.divide,
            settings.order.len() * raw.rows,
            THREADS,
            &[&own[..], &self.inputs(raw)?].concat(),
        )
    }

    fn inputs<'a>(&'a self, raw: &RawRows<'a>) -> Result<[Argument<'a>; 7]> {
        Ok(arguments![
            raw.values.buffer()?,
            raw.reference.buffer()?,
            &self.among_flats,
            raw.factors.unwrap_or(raw.reference).buffer()?,
            u32::from(raw.factors.is_some()),
            index(raw.reference.shape()[1])?,
            index(raw.skipped)?
        ])
    }

    pub fn run(
        &self,
        gpu: &Gpu,
        settings: &Settings,
        raw: &RawRows,
        attenuation: &mut Array<f32>,
    ) -> Result<Vec<Repairs>> {
        let Self { order, ranks, blank, repairs, .. } = self;
        let lines = settings.order.len() * raw.rows;
        let views = index(settings.order.len())?;
        let rows = index(raw.rows)?;
        let columns = index(settings.columns)?;
        let output = attenuation.buffer()?;
        let height = index(attenuation.shape()[1])?;
        let shared = arguments![output, blank, repairs, order, ranks, views, rows, height, columns];
        let own = arguments![index(settings.drift)?, index(settings.axis)?];
        gpu.stream.zero(repairs)?;
        gpu.launch(&self.convert, lines, THREADS, &[&shared[..], &own, &self.inputs(raw)?].concat())?;
        gpu.launch(&self.copy_blank_lines, lines, THREADS, &shared)?;
        let mut counted = vec![Repairs::default(); raw.rows];
        gpu.stream.download(repairs, bytemuck::cast_slice_mut(&mut counted))?;
        Ok(counted)
    }
}
