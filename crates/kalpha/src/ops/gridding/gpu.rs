use std::f64::consts::LOG2_E;
use std::ops::Range;

use kalpha_gpu::{Buffer, Kernel, Program};

use super::tiles::{self, TILE, Tiles};
use super::{Grid, window};
use crate::Result;
use crate::device::{Footprint, Gpu, arguments, defines, index};
use crate::fft_lines::gpu::{Course, LineFft, Transform};
use crate::ops::{Dimensions, RUN};

/// One warp, so that its barriers cost nothing.
const THREADS: usize = 32;
const MERGE_THREADS: usize = 128;
/// The threads of a group that interpolates, and the runs of samples that each takes. Those divide a padded row.
const INTERPOLATING: usize = 256;
const RUNS: usize = 4;

pub(super) struct Gridder {
    gather: Kernel,
    merge: Kernel,
    columns: LineFft,
    rows: LineFft,
    pieces: (Buffer, usize),
    merges: (Buffer, usize),
    steps: Buffer,
    correction: Buffer,
    cells: Buffer,
    slots: Buffer,
}

/// The grid after its columns have been transformed and cropped.
pub(super) fn half_way_shape(dimensions: Dimensions, side: usize) -> [usize; 3] {
    [dimensions.size.next_multiple_of(RUN), side, dimensions.batch]
}

pub(super) fn footprint(Dimensions { views, batch, .. }: Dimensions, side: usize) -> Footprint {
    let slots = tiles::most_slots(side, views);
    let pieces = [(side / TILE).pow(2) + slots, size_of::<tiles::Piece>()];
    Footprint::on_device(&[side, side, batch, 4])
        + Footprint::on_device(&[slots, TILE * TILE, batch, 4])
        + Footprint::on_device(&pieces)
        + transforms_footprint(side)
}

pub(super) fn transforms_footprint(side: usize) -> Footprint {
    Transform::single(side, Course::Inverse).footprint().times(2)
}

fn float(value: f64) -> String {
    format!("{:e}f", value as f32)
}

fn layout(batch: usize) -> String {
    defines!(PAIRS = batch / 2, RUN = RUN, MARGIN = float(tiles::MARGIN))
}

fn program(gpu: &Gpu, batch: usize, kernels: &str) -> Result<Program> {
    let names = defines!(
        THREADS = THREADS,
        MERGE_THREADS = MERGE_THREADS,
        INTERPOLATING = INTERPOLATING,
        RUNS = RUNS,
        WHOLE = format!("{}u", tiles::WHOLE),
        REACH = float(tiles::REACH),
        RADIUS = float(window::RADIUS),
        SHARPNESS = float(window::SHARPNESS * LOG2_E),
        PEDESTAL = float((-window::SHARPNESS).exp()),
    );
    Ok(gpu.build(&[&layout(batch), &names, include_str!("window.cl"), kernels].concat())?)
}

fn transform(gpu: &Gpu, grid: &Grid, (course, abreast): (Course, usize), template: &str) -> Result<LineFft> {
    let transform = Transform { abreast, ..Transform::single(grid.side, course) };
    LineFft::new(gpu, transform, &(layout(grid.dimensions.batch) + template))
}

impl Gridder {
    pub fn new(gpu: &Gpu, grid: &Grid, tiles: &Tiles) -> Result<Self> {
        let (side, batch) = (grid.side, grid.dimensions.batch);
        let program = program(gpu, batch, include_str!("gather.cl"))?;
        let transform = |abreast, template| transform(gpu, grid, (Course::Inverse, abreast), template);
        // A step of zero would give no finite range of samples.
        let inverse = |step: f64| if step.abs() < 1e-12 { 1e12 } else { 1.0 / step };
        let steps: Vec<_> =
            grid.steps.iter().map(|&[x, y]| [x, y, inverse(x), inverse(y)].map(|v| v as f32)).collect();
        Ok(Self {
            gather: program.kernel("gather")?,
            merge: program.kernel("merge")?,
            columns: transform(1, include_str!("columns.cl"))?,
            rows: transform(2, include_str!("rows.cl"))?,
            pieces: (gpu.table(&tiles.pieces)?, tiles.pieces.len()),
            merges: (gpu.table(&tiles.merges)?, tiles.merges.len()),
            steps: gpu.table(&steps)?,
            correction: gpu.table(&grid.correction)?,
            cells: gpu.zeroed(side * side * batch * 4)?,
            slots: gpu.zeroed(tiles.slots * TILE * TILE * batch * 4)?,
        })
    }

    pub fn run(
        &self,
        gpu: &Gpu,
        grid: &Grid,
        spectra: &Buffer,
        volume: &Buffer,
        slices: Range<usize>,
    ) -> Result<()> {
        let Dimensions { views, padded, size, batch, .. } = grid.dimensions;
        let [rows_of_a_pair, ..] = half_way_shape(grid.dimensions, grid.side);
        let (views, padded, side, size) = (index(views)?, index(padded)?, index(grid.side)?, index(size)?);
        let Self { cells, slots, correction, .. } = self;

        let gather = arguments![spectra, cells, slots, &self.pieces.0, &self.steps, views, padded, side];
        gpu.launch(&self.gather, self.pieces.1, THREADS, &gather)?;
        gpu.launch(
            &self.merge,
            self.merges.1,
            MERGE_THREADS,
            &arguments![slots, cells, &self.merges.0, side],
        )?;
        let half_way = spectra;
        self.columns.run(gpu, grid.side * batch / 2, &arguments![cells, half_way, size])?;
        let rows = arguments![half_way, volume, correction, size, index(slices.start)?, index(slices.end)?];
        self.rows.run(gpu, rows_of_a_pair * slices.len().div_ceil(2), &rows)
    }
}

/// The transpose of a [`Gridder`], in whose buffers it works.
pub(super) struct Sampler {
    rows: LineFft,
    columns: LineFft,
    interpolate: Kernel,
}

impl Sampler {
    pub fn new(gpu: &Gpu, grid: &Grid) -> Result<Self> {
        Ok(Self {
            rows: transform(gpu, grid, (Course::Forward, 2), include_str!("rows_transposed.cl"))?,
            columns: transform(gpu, grid, (Course::Forward, 1), include_str!("columns_transposed.cl"))?,
            interpolate: program(gpu, grid.dimensions.batch, include_str!("interpolate.cl"))?
                .kernel("interpolate")?,
        })
    }

    pub fn run(
        &self,
        gpu: &Gpu,
        (grid, gridder): (&Grid, &Gridder),
        volume: &Buffer,
        slices: Range<usize>,
        spectra: &Buffer,
    ) -> Result<()> {
        let Dimensions { views, padded, size, batch, .. } = grid.dimensions;
        let ([rows_of_a_pair, ..], half_way) = (half_way_shape(grid.dimensions, grid.side), spectra);
        let (Gridder { cells, correction, steps, .. }, size) = (gridder, index(size)?);
        let rows = arguments![half_way, volume, correction, size, index(slices.start)?, index(slices.end)?];
        self.rows.run(gpu, rows_of_a_pair * batch / 2, &rows)?;
        self.columns.run(gpu, grid.side * batch / 2, &arguments![cells, half_way, size])?;
        let groups = views.div_ceil(INTERPOLATING / (batch / 2)) * padded / (RUNS * RUN);
        gpu.launch(
            &self.interpolate,
            groups,
            INTERPOLATING,
            &arguments![spectra, cells, steps, index(views)?, index(padded)?, index(grid.side)?],
        )
    }
}
