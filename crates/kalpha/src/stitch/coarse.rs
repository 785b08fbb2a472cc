//! Finding roughly how two parts overlap, by correlating binned copies of them at every offset.
//!
//! What is correlated is the slope along z. A rod or a container, which looks the same at every height, then fits nowhere.

use std::ops::Range;

use glam::DVec3;
use num_complex::Complex32;

use super::block::Block;
use super::part::Part;
use super::{Interruption, LEAST_OVERLAP, Reading};
use crate::device::Footprint;
use crate::fft::{FftOptions, FftPlan, next_fast_length};
use crate::fft_lines::signed_index;
use crate::rank::median;
use crate::{Array, Result};

/// The parts may be moved sideways by this share of their width.
const MOST_SHIFT: f64 = 0.25;
/// This many of the best offsets are looked at again.
const CANDIDATES: usize = 6;
/// An overlap counts for more the deeper it is, up to this many slices of the copy.
const TELLING_DEPTH: usize = 24;

/// The side of the cells whose means give the grey levels, in voxels of a copy.
const GREY_CELL: usize = 12;

/// How the copies of all parts are binned.
#[derive(Clone, Copy)]
pub(super) struct Binning {
    pub along_z: usize,
    pub across: usize,
}

impl Binning {
    /// The binning after which no part has more than `slices` of `side` x `side` voxels.
    pub fn within(parts: &[Part], slices: usize, side: usize) -> Self {
        let [_, height, width] = parts[0].shape;
        let depth = parts.iter().map(|part| part.shape[0]).max().unwrap_or(1);
        Self {
            along_z: depth.div_ceil(slices),
            across: height.max(width).div_ceil(side).min(height.min(width)),
        }
    }

    fn shape_of(self, [depth, height, width]: [usize; 3]) -> [usize; 3] {
        [depth / self.along_z, height / self.across, width / self.across]
    }

    /// The voxels of a part in one of its copy's, along z, y and x.
    pub fn sides(self) -> DVec3 {
        DVec3::new(self.along_z as f64, self.across as f64, self.across as f64)
    }

    /// The memory that the copies of two parts like this one take, with their correlation.
    pub fn footprint(self, part: &Part) -> Footprint {
        const BYTES_A_VOXEL: usize = 96;
        Footprint::on_host(&[&self.shape_of(part.shape)[..], &[BYTES_A_VOXEL]].concat())
    }
}

/// The binned copy of a part.
pub(super) struct Copy {
    pub block: Block,
    /// The least and the greatest finite value of the part itself.
    pub extremes: [f32; 2],
}

impl Copy {
    pub fn read(part: &Part, binning: Binning, reading: Reading, interruption: Interruption) -> Result<Self> {
        let mut block = Block::zeros(binning.shape_of(part.shape));
        let mut extremes = [f32::MAX, f32::MIN];
        let mut reader = part.reader(reading.at_once);
        for z in 0..part.shape[0] {
            interruption(Some(z))?;
            reading.host.cpu().pool.install(|| {
                reader.hold(z..z + 1)?;
                let slice = reader.slice(z);
                let widen = |[least, most]: [f32; 2], &value: &f32| {
                    if value.is_finite() { [least.min(value), most.max(value)] } else { [least, most] }
                };
                let layer = Some(z / binning.along_z).filter(|&layer| layer < block.shape[0]);
                let bin = || {
                    layer.map(|layer| {
                        block.add_binned(
                            layer,
                            (slice, part.shape[2]),
                            [0, 0],
                            binning.across,
                            1.0 / binning.along_z as f32,
                        )
                    })
                };
                (extremes, _) = rayon::join(|| slice.iter().fold(extremes, widen), bin);
                Result::Ok(())
            })?;
        }
        Ok(Self { block, extremes })
    }
}

/// For each voxel of a slice, 1 within the inscribed ellipse, and 0 beyond. The corners of a slice were not seen in all views.
fn field_of_view([_, height, width]: [usize; 3]) -> Vec<f32> {
    let share = |place: usize, length: usize| (2 * place + 1) as f32 / length as f32 - 1.0;
    (0..height * width)
        .map(|at| ((1.0 - share(at / width, height).hypot(share(at % width, width))) * 10.0).clamp(0.0, 1.0))
        .collect()
}

/// The slopes along z of a blurred block, within the field of view. No slice is much stronger than the usual one, so that the end of
/// a sample or of a cone does not decide alone.
fn features(blurred: &Block) -> Block {
    let mut slopes = blurred.slopes(0);
    let field = field_of_view(slopes.shape);
    let mut strengths = Vec::new();
    for slice in slopes.values.chunks_mut(field.len()) {
        slice.iter_mut().zip(&field).for_each(|(value, weight)| *value *= weight);
        strengths.push(square_sum(slice).sqrt());
    }
    let strongest = strengths.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let usual = (2.0 * median(&mut strengths.clone())).max(0.1 * strongest);
    for (slice, strength) in slopes.values.chunks_mut(field.len()).zip(strengths) {
        slice.iter_mut().for_each(|value| *value = (f64::from(*value) / strength.max(usual)) as f32);
    }
    slopes
}

fn square_sum(values: &[f32]) -> f64 {
    values.iter().map(|&value| f64::from(value).powi(2)).sum()
}

/// The slices of a later part that an earlier one has too, if the later starts at the slice `offset` of the earlier.
pub(super) fn shared_slices(offset: f64, [earlier, later]: [usize; 2]) -> Range<usize> {
    let start = (-offset).ceil().max(0.0) as usize;
    start..later.min((earlier as f64 - offset).floor().max(0.0) as usize).max(start)
}

/// What the copies of two parts hold in their overlap at one offset, blurred and on the grid of the later one.
pub(super) struct Overlap {
    /// The later part's first voxel among those of the earlier, as z, y and x in the voxels of the copies.
    pub offset: DVec3,
    /// The slices of the later copy that the blocks have.
    pub slices: Range<usize>,
    earlier: Block,
    later: Block,
}

impl Overlap {
    /// It leaves out the outer eighths, which are at the ends of the parts, where a cone's slices are poor.
    pub fn at(offset: DVec3, earlier: &Block, later: &Block) -> Self {
        let shared = shared_slices(offset.x, [earlier.shape[0], later.shape[0]]);
        let outer = if shared.len() > 4 { shared.len().div_ceil(8) } else { 0 };
        let slices = shared.start + outer..(shared.end - outer).max(shared.start + 1);
        let shape = [slices.len(), later.shape[1], later.shape[2]];
        let start = DVec3::X * slices.start as f64;
        Self {
            offset,
            slices,
            earlier: earlier.resampled((start + offset).into(), shape),
            later: later.resampled(start.into(), shape),
        }
    }

    /// The product of the two parts' features at each voxel, scaled so that their sum is the correlation.
    pub fn agreement(&self) -> Block {
        let [mut products, other] = [&self.earlier, &self.later].map(features);
        let scale = (square_sum(&products.values) * square_sum(&other.values)).sqrt().max(f64::MIN_POSITIVE);
        products
            .values
            .iter_mut()
            .zip(other.values)
            .for_each(|(product, other)| *product = (f64::from(*product * other) / scale) as f32);
        products
    }

    pub fn correlation(&self) -> f64 {
        self.agreement().values.into_iter().map(f64::from).sum()
    }

    /// How far the overlap is from being one by chance.
    pub fn merit(&self) -> f64 {
        self.correlation() * (self.slices.len().min(TELLING_DEPTH) as f64).powf(0.25)
    }

    /// The factor and the constant that give the later part's values the mean and the spread of the earlier's.
    pub fn greys(&self) -> [f64; 2] {
        let [_, rows, columns] = self.later.shape;
        let field = field_of_view(self.later.shape);
        let in_earlier = |at: usize| {
            let [row, column] =
                [(at / columns) as f64 + self.offset.y, (at % columns) as f64 + self.offset.z]
                    .map(f64::round);
            let is_within = (0.0..rows as f64).contains(&row) && (0.0..columns as f64).contains(&column);
            if is_within { field[row as usize * columns + column as usize] } else { 0.0 }
        };
        let weights: Vec<_> = (0..field.len()).map(|at| f64::from(field[at] * in_earlier(at))).collect();
        // Only the means of large cells count, so that noise adds nothing to the spread.
        let [down, across] = [rows, columns].map(|side| side.div_ceil(GREY_CELL));
        let [along_y, along_x] = [1, 2].map(|axis| self.later.slopes(axis).slopes(axis));
        let mut cells = vec![(0.0, DVec3::ZERO); self.slices.len().div_ceil(GREY_CELL) * down * across];
        for (at, (&earlier, &later)) in self.earlier.values.iter().zip(&self.later.values).enumerate() {
            let [z, y, x] =
                [at / (rows * columns), at / columns % rows, at % columns].map(|place| place / GREY_CELL);
            let weight = weights[at % weights.len()];
            let laplacian = along_y.values[at] + along_x.values[at];
            let (weights_sum, sums) = &mut cells[(z * down + y) * across + x];
            *weights_sum += weight;
            *sums += weight * DVec3::from([earlier, later, laplacian].map(f64::from));
        }
        cells.retain(|&(weight, _)| weight > 0.0);
        let total = cells.iter().map(|(weight, _)| weight).sum::<f64>().max(f64::MIN_POSITIVE);
        let means = cells.iter().map(|(_, sums)| sums).sum::<DVec3>() / total;
        let covariance = |one: usize, other: usize| {
            let product = |&(weight, sums): &(f64, DVec3)| {
                let deviations = sums / weight - means;
                weight * deviations[one] * deviations[other]
            };
            cells.iter().map(product).sum::<f64>()
        };
        // A blur adds a multiple of the Laplacian to a part. The spread that the Laplacian explains is left out, so that a part
        // which is less sharp does not seem to have less contrast.
        const LAPLACIAN: usize = 2;
        let [earlier_variance, later_variance] = [0, 1].map(|part| {
            let explained =
                covariance(part, LAPLACIAN).powi(2) / covariance(LAPLACIAN, LAPLACIAN).max(f64::MIN_POSITIVE);
            covariance(part, part) - explained
        });
        let factor = Some((earlier_variance / later_variance).sqrt())
            .filter(|factor| factor.is_normal())
            .unwrap_or(1.0);
        let [earlier_mean, later_mean, _] = means.to_array();
        [factor, earlier_mean - factor * later_mean]
    }
}

/// The likeliest offsets of a `later` copy from an `earlier`, in their voxels. `allows` says which offsets along z may be.
pub(super) fn candidates(
    earlier: &Block,
    later: &Block,
    binning: Binning,
    allows: impl Fn(f64) -> bool,
    reading: Reading,
) -> Result<Vec<DVec3>> {
    let depths = [earlier.shape[0], later.shape[0]];
    let reach = [1, 2].map(|axis| (MOST_SHIFT * later.shape[axis] as f64) as isize);
    let shape @ [length, height, width] =
        [depths[0] + depths[1], later.shape[1] + reach[0] as usize, later.shape[2] + reach[1] as usize]
            .map(|least| next_fast_length(least).unwrap_or(least));
    let [earlier, later] = [earlier, later].map(|block| features(&block.resampled([0.0; 3], block.shape)));
    let mut plan = FftPlan::new(reading.host, &shape, &FftOptions::default().axes(&[0, 1, 2]))?;
    let mut spectrum_of = |block: &Block| {
        let mut spectrum = Array::<Complex32>::zeros(reading.host, &shape)?;
        let values = spectrum.host_mut()?;
        for (number, line) in block.values.chunks(block.shape[2]).enumerate() {
            let start = (number / block.shape[1] * height + number % block.shape[1]) * width;
            values[start..].iter_mut().zip(line).for_each(|(to, &value)| *to = value.into());
        }
        plan.forward_in_place(&mut spectrum).map(|()| spectrum)
    };
    let mut products = spectrum_of(&earlier)?;
    let other = spectrum_of(&later)?;
    products.host_mut()?.iter_mut().zip(other.host()?).for_each(|(product, other)| *product *= other.conj());
    plan.inverse_in_place(&mut products)?;
    let products = products.host()?;

    let [earlier_squares, later_squares] = [&earlier, &later]
        .map(|block| Vec::from_iter((0..block.shape[0]).map(|z| square_sum(block.slices(z..z + 1)))));
    let correlation = |[z, y, x]: [isize; 3]| {
        let shared = shared_slices(z as f64, depths);
        let squares = |all: &[f64], offset: isize| {
            shared.clone().map(|slice| all[slice.wrapping_add_signed(offset)]).sum::<f64>()
        };
        let [z_at, y_at, x_at] = [(z, length), (y, height), (x, width)]
            .map(|(place, side)| place.rem_euclid(side as isize) as usize);
        // Slices with next to no features would make much of the transform's rounding.
        let scale = (squares(&earlier_squares, z) * squares(&later_squares, 0)).sqrt().max(1e-3);
        f64::from(products[(z_at * height + y_at) * width + x_at].re) / scale
    };
    let best_at = |z: isize| {
        let layer = &products[z.rem_euclid(length as isize) as usize * height * width..][..height * width];
        let places = (0..layer.len())
            .map(|at| (layer[at].re, [signed_index(at / width, height), signed_index(at % width, width)]));
        let within = places.filter(|(_, [y, x])| y.abs() <= reach[0] && x.abs() <= reach[1]);
        let [y, x] = within.max_by(|one, other| one.0.total_cmp(&other.0)).map_or([0; 2], |(_, place)| place);
        let depth = shared_slices(z as f64, depths).len();
        let is_possible =
            depth >= (LEAST_OVERLAP / binning.along_z).max(3) && allows(z as f64 * binning.along_z as f64);
        (
            if is_possible { correlation([z, y, x]) * (depth.min(TELLING_DEPTH) as f64).sqrt() } else { 0.0 },
            [z, y, x],
        )
    };
    let all: Vec<_> = (-(depths[1] as isize)..=depths[0] as isize).map(best_at).collect();
    let mut peaks: Vec<_> = all
        .windows(3)
        .filter(|three| three[1].0 > 0.0 && three[1].0 >= three[0].0.max(three[2].0))
        .map(|three| three[1])
        .collect();
    peaks.sort_by(|one, other| other.0.total_cmp(&one.0));

    let between_voxels = |&(_, peak): &(f64, [isize; 3])| {
        DVec3::from([0, 1, 2].map(|axis| {
            let [before, middle, after] = [-1, 0, 1].map(|step| {
                correlation(std::array::from_fn(|own| peak[own] + step * isize::from(own == axis)))
            });
            let curvature = before + after - 2.0 * middle;
            peak[axis] as f64
                + if curvature < 0.0 { (0.5 * (before - after) / curvature).clamp(-0.5, 0.5) } else { 0.0 }
        }))
    };
    Ok(peaks.iter().take(CANDIDATES).map(between_voxels).collect())
}
