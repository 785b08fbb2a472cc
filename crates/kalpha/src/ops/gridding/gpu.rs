use std::f64::consts::LOG2_E;
use std::ops::Range;

use kalpha_gpu::{Buffer, Kernel, Program};

use super::tiles::{self, TILE, Tiles};
use super::{Grid, Plane, window};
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
    work: Work,
    steps: Buffer,
    offsets: Buffer,
    correction: Buffer,
    cells: Buffer,
}

/// What depends on the directions of the lines.
struct Work {
    /// The lists of all planes, one after another.
    pieces: Buffer,
    merges: Buffer,
    planes: Vec<PlaneWork>,
    slots: Buffer,
}

/// The parts of the lists that belong to one plane.
struct PlaneWork {
    pieces: Range<usize>,
    merges: Range<usize>,
}

/// The grid after its columns have been transformed and cropped.
pub(super) fn half_way_shape(dimensions: Dimensions, side: usize) -> [usize; 3] {
    [dimensions.size.next_multiple_of(RUN), side, dimensions.batch]
}

pub(super) fn footprint(
    Dimensions { views, batch, .. }: Dimensions,
    side: usize,
    planes: usize,
) -> Footprint {
    let slots = tiles::most_slots(side, views);
    let pieces = [planes, (side / TILE).pow(2) + slots, size_of::<tiles::Piece>()];
    Footprint::on_device(&[side, side, batch, 4])
        + Footprint::on_device(&[slots, TILE * TILE, batch, 4])
        + Footprint::on_device(&pieces)
        + Footprint::on_host(&pieces).times(2 * usize::from(planes > 1))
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

fn program(gpu: &Gpu, grid: &Grid, kernels: &str) -> Result<Program> {
    let names = defines!(
        THREADS = THREADS,
        MERGE_THREADS = MERGE_THREADS,
        INTERPOLATING = INTERPOLATING,
        RUNS = RUNS,
        WHOLE = format!("{}u", tiles::WHOLE),
        LENGTH_BITS = tiles::LENGTH_BITS,
        HAS_PLANES = u8::from(grid.planes > 1),
        REACH = float(tiles::REACH),
        RADIUS = float(window::RADIUS),
        SHARPNESS = float(window::SHARPNESS * LOG2_E),
        PEDESTAL = float((-window::SHARPNESS).exp()),
    );
    Ok(gpu.build(&[&layout(grid.dimensions.batch), &names, include_str!("window.cl"), kernels].concat())?)
}

fn transform(gpu: &Gpu, grid: &Grid, (course, abreast): (Course, usize), template: &str) -> Result<LineFft> {
    let transform = Transform { abreast, ..Transform::single(grid.side, course) };
    LineFft::new(gpu, transform, &(layout(grid.dimensions.batch) + template))
}

fn table_of_steps(gpu: &Gpu, grid: &Grid) -> Result<Buffer> {
    // A step of zero would give no finite range of samples.
    let inverse = |step: f64| if step.abs() < 1e-12 { 1e12 } else { 1.0 / step };
    let steps: Vec<_> =
        grid.steps.iter().map(|&[x, y]| [x, y, inverse(x), inverse(y)].map(|v| v as f32)).collect();
    gpu.table(&steps)
}

impl Work {
    fn new(gpu: &Gpu, grid: &Grid, tiles: &[Tiles]) -> Result<Self> {
        let mut pieces = Vec::with_capacity(tiles.iter().map(|tiles| tiles.pieces.len()).sum());
        let mut merges = Vec::new();
        let append = |tiles: &Tiles| {
            let work = PlaneWork {
                pieces: pieces.len()..pieces.len() + tiles.pieces.len(),
                merges: merges.len()..merges.len() + tiles.merges.len(),
            };
            pieces.extend_from_slice(&tiles.pieces);
            merges.extend_from_slice(&tiles.merges);
            work
        };
        let planes = tiles.iter().map(append).collect();
        let slots = tiles.iter().map(|tiles| tiles.slots).max().unwrap_or(0);
        Ok(Self {
            pieces: gpu.table(&pieces)?,
            merges: gpu.table(&merges)?,
            planes,
            slots: gpu.zeroed(slots * TILE * TILE * grid.dimensions.batch * 4)?,
        })
    }
}

impl Gridder {
    pub fn new(gpu: &Gpu, grid: &Grid, tiles: &[Tiles]) -> Result<Self> {
        let side = grid.side;
        let batch = grid.dimensions.batch;
        let program = program(gpu, grid, include_str!("gather.cl"))?;
        let transform = |abreast, template| transform(gpu, grid, (Course::Inverse, abreast), template);
        let offsets: Vec<_> = grid.offsets.iter().map(|offset| offset.map(|cells| cells as f32)).collect();
        Ok(Self {
            gather: program.kernel("gather")?,
            merge: program.kernel("merge")?,
            columns: transform(1, include_str!("columns.cl"))?,
            rows: transform(2, include_str!("rows.cl"))?,
            work: Work::new(gpu, grid, tiles)?,
            steps: table_of_steps(gpu, grid)?,
            offsets: gpu.table(&offsets)?,
            correction: gpu.table(&grid.correction)?,
            cells: gpu.zeroed(side * side * batch * 4)?,
        })
    }

    /// Takes the steps of a `grid` that has the same size. It needs new `tiles` unless the lines have the same directions.
    pub fn with_steps(self, gpu: &Gpu, grid: &Grid, tiles: Option<&[Tiles]>) -> Result<Self> {
        let steps = table_of_steps(gpu, grid)?;
        let Some(tiles) = tiles else { return Ok(Self { steps, ..self }) };
        drop(self.work);
        Ok(Self { steps, work: Work::new(gpu, grid, tiles)?, ..self })
    }

    /// Sums the samples of one plane onto the grid.
    pub fn gather(&self, gpu: &Gpu, grid: &Grid, spectra: &Buffer, plane: Plane) -> Result<()> {
        let Dimensions { views, padded, batch, .. } = grid.dimensions;
        let Self { cells, work: Work { slots, .. }, .. } = self;
        let PlaneWork { pieces, merges } = &self.work.planes[plane.number];
        let side = index(grid.side)?;
        let gather = arguments![
            spectra,
            cells,
            slots,
            &self.work.pieces,
            &self.steps,
            &self.offsets,
            index(views)?,
            index(padded)?,
            side,
            plane.number as f32,
            grid.highest_sample(plane.number) as f32,
            (plane.place * views * padded * batch / 2) as u64,
            index(pieces.start)?
        ];
        gpu.launch(&self.gather, pieces.len(), THREADS, &gather)?;
        let merge = arguments![slots, cells, &self.work.merges, side, index(merges.start)?];
        gpu.launch(&self.merge, merges.len(), MERGE_THREADS, &merge)
    }

    /// Turns the grid into `slices` of `volume`.
    pub fn transform(
        &self,
        gpu: &Gpu,
        grid: &Grid,
        half_way: &Buffer,
        volume: &Buffer,
        slices: Range<usize>,
    ) -> Result<()> {
        let Self { cells, correction, .. } = self;
        let [rows_of_a_pair, _, batch] = half_way_shape(grid.dimensions, grid.side);
        let size = index(grid.dimensions.size)?;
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
            interpolate: program(gpu, grid, include_str!("interpolate.cl"))?.kernel("interpolate")?,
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
        let [rows_of_a_pair, ..] = half_way_shape(grid.dimensions, grid.side);
        let half_way = spectra;
        let Gridder { cells, correction, steps, .. } = gridder;
        let size = index(size)?;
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
