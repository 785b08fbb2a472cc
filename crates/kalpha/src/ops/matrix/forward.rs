//! Each ray sums its voxels.
//!
//! The 16 rays of a tile must stay within eight voxels, and four neighbouring views soon drift apart. So the slice is
//! cut into *segments* of lines, and in each the rays are dealt anew, by the *gate* in which they cross its middle line.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use kalpha_gpu::{Buffer, Kernel};

use super::{BINS, GROUP_TILES, ONE, Product, Slant, THREADS, unit_height};
use crate::device::{Footprint, Gpu, arguments, defines, index};
use crate::{Array, Result};

/// Of a group, side by side. Each has a tile for every four views of a *bundle*.
const GATES: usize = 4;
const BUNDLE: usize = 4 * GROUP_TILES / GATES;
/// Rays this close together touch no more than eight voxels of a line.
const TILE_SPAN: i64 = 6 * ONE;
/// How far the views of a bundle may drift apart within a group's window.
const BUNDLE_DRIFT: i64 = (BINS as i64 - 9) * ONE - (GATES as i64 - 1) * TILE_SPAN;
/// The lines from a segment's middle to its ends.
const REACHES: [i64; 5] = [8, 16, 32, 64, 128];
/// What a group spends before and after its lines, in lines.
const OVERHEAD: f64 = 24.0;
/// The portable kernel's time, as a multiple of that with every tile full and no overhead.
const PORTABLE_COST: f64 = 3.0;

/// The rays of a view. Ray k crosses the middle of line n at `start + k step + n slope`, counted from the border.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Comb {
    start: i64,
    /// Positive.
    step: i64,
    slope: i32,
    /// Zero if this only fills up a bundle.
    height: f32,
    view: u32,
    /// Whether ray k is column k from the end.
    is_reversed: u32,
}

/// The work of a group.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Gates {
    left: i64,
    width: u32,
    /// Twice the bundle's number, and one more if the lines are rows.
    bundle_and_steepness: u32,
}

/// The work for segments of one length.
struct Deal {
    reach: i64,
    combs: Vec<Comb>,
    gates: Vec<Gates>,
    /// As [`PORTABLE_COST`].
    cost: f64,
}

/// Takes from the front of `combs`, which have rising slopes, and gives the bundle and the width of its gates.
fn take_bundle(combs: &mut &[Comb], reach: i64) -> (Vec<Comb>, i64) {
    let drift = |from: &Comb, to: &Comb| i64::from(to.slope - from.slope) * reach;
    let first = combs[0];
    let mut bundle = Vec::new();
    let mut width = TILE_SPAN;
    while bundle.len() < BUNDLE {
        let fits =
            |comb: &&Comb| drift(&first, comb) <= BUNDLE_DRIFT && drift(&combs[0], comb) <= TILE_SPAN / 2;
        let (quartet, rest) = combs.split_at(combs.iter().take(4).take_while(fits).count());
        for comb in quartet {
            width = width.min(4 * comb.step).min(TILE_SPAN - drift(&quartet[0], comb));
        }
        bundle.extend(quartet);
        bundle.resize(bundle.len() + 4 - quartet.len(), Comb { height: 0.0, ..bundle[bundle.len() - 1] });
        *combs = rest;
    }
    (bundle, width)
}

impl Deal {
    /// `sorted` are the views whose lines are columns, and those whose lines are rows. `lengths` are those of the lines.
    fn new(sorted: &[Vec<Comb>; 2], lengths: [usize; 2], reach: i64) -> Self {
        let mut combs = Vec::new();
        let mut gates = Vec::new();
        let mut slots = 0.0;
        let mut rays = 0.0;
        for (steepness, (all, length)) in (0..).zip(sorted.iter().zip(lengths)) {
            let mut rest = &all[..];
            while !rest.is_empty() {
                let (bundle, width) = take_bundle(&mut rest, reach);
                let beyond = i64::from(bundle[0].slope.abs().max(bundle[BUNDLE - 1].slope.abs())) * reach;
                let bundle_and_steepness = (combs.len() / BUNDLE * 2) as u32 + steepness;
                let lefts = (-beyond..(length as i64 + 1) * ONE + beyond).step_by(GATES * width as usize);
                gates.extend(lefts.map(|left| Gates { left, width: width as u32, bundle_and_steepness }));
                slots += (4 * BUNDLE) as f64 / width as f64
                    * (1.0 + (2 * beyond / ONE) as f64 / length as f64 / 2.0);
                combs.extend(bundle);
            }
            rays += all.iter().map(|comb| 1.0 / comb.step as f64).sum::<f64>();
        }
        // Groups that run together then read the same voxels.
        gates.sort_by_key(|gates| (gates.bundle_and_steepness % 2, gates.left));
        Self { reach, combs, gates, cost: slots / rays * (1.0 + OVERHEAD / (2 * reach) as f64) }
    }

    /// The cheapest, unless the views are too far apart.
    fn best(slants: &[Slant], unit: f32, columns: usize, [height, width]: [usize; 2]) -> Option<Self> {
        let mut sorted = [Vec::new(), Vec::new()];
        for (view, slant) in (0..).zip(slants) {
            let is_steep = slant.along[0] == -ONE;
            sorted[usize::from(is_steep)].push(Comb {
                start: slant.distance + ONE + slant.step.min(0) * (columns as i64 - 1),
                step: slant.step.abs(),
                slope: slant.along[usize::from(is_steep)] as i32,
                height: slant.height / unit,
                view,
                is_reversed: u32::from(slant.step < 0),
            });
        }
        sorted.iter_mut().for_each(|combs| combs.sort_by_key(|comb| comb.slope));
        let deals = REACHES.into_iter().map(|reach| Self::new(&sorted, [height, width], reach));
        deals.filter(|deal| deal.cost < PORTABLE_COST).min_by(|a, b| a.cost.total_cmp(&b.cost))
    }
}

pub(super) fn source(batch: usize) -> String {
    super::source(batch, &defines!(GATES = GATES, FILTERED = 0), include_str!("forward.cu"))
}

pub(in crate::ops) struct Forward {
    product: Product,
    clear: Kernel,
    combs: Buffer,
    gates: Buffer,
    groups: usize,
    reach: usize,
    unit: f32,
    shape: [usize; 2],
}

impl Forward {
    /// At most, for slices whose longer side is `side`. A bundle that is worth its cost has over eight views on average.
    pub fn footprint(views: usize, side: usize) -> Footprint {
        let bytes = [views / 8 + 2, BUNDLE * size_of::<Comb>() + (side + 264) / 12 * size_of::<Gates>()];
        Footprint::on_device(&bytes) + Footprint::on_host(&bytes)
    }

    /// For views that [`Backward`](super::Backward) takes, and in which one of `along` is `-ONE`. None if they are too few.
    pub fn new(
        gpu: &Gpu,
        slants: &[Slant],
        columns: usize,
        shape: [usize; 2],
        batch: usize,
    ) -> Result<Option<Self>> {
        let unit = unit_height(slants);
        let Some(deal) = Deal::best(slants, unit, columns, shape) else { return Ok(None) };
        let product = Product::new(gpu, batch, "forward", &source(batch))?;
        Ok(Some(Self {
            clear: product.program.kernel("clear")?,
            product,
            combs: gpu.table(&deal.combs)?,
            gates: gpu.table(&deal.gates)?,
            groups: deal.gates.len(),
            reach: deal.reach as usize,
            unit,
            shape,
        }))
    }

    /// Makes `rows` of `projections` from `cells`, which get spoilt. They have a border of zeros, and `pitch` to a row.
    pub fn run(
        &self,
        gpu: &Gpu,
        (cells, pitch): (&Buffer, usize),
        rows: Range<usize>,
        projections: &Array<f32>,
    ) -> Result<()> {
        let [height, width] = self.shape;
        let shape = projections.shape();
        let output = projections.buffer()?;
        self.product.halve(gpu, cells, [height + 2, pitch])?;
        let [columns, held, first, count] =
            [index(shape[2])?, index(shape[1])?, index(rows.start)?, index(rows.len())?];
        gpu.launch(&self.clear, shape[0], THREADS, &arguments![output, columns, held, first, count])?;
        for start in (0..height.max(width)).step_by(2 * self.reach) {
            let [height, width, pitch, middle, reach] =
                [height, width, pitch, start + self.reach, self.reach].map(index);
            let all = arguments![
                cells,
                &self.product.largest,
                output,
                &self.combs,
                &self.gates,
                self.unit,
                columns,
                height?,
                width?,
                pitch?,
                held,
                first,
                count,
                middle?,
                reach?
            ];
            gpu.launch(&self.product.kernel, self.groups, THREADS, &all)?;
        }
        Ok(())
    }
}
