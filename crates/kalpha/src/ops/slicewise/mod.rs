//! The arithmetic of solvers, on volumes and on projections. Each slice has its own factors and sums, so that it
//! comes out the same whichever others are beside it. In a *joint* one, all of an array counts as one slice.

mod cpu;
mod gpu;

use super::{OnDevice, Subset};
use crate::device::{Backend, Device};
use crate::{Array, Result};

/// MLEM never multiplies by less, so that the ringing of a Fourier projector cannot clear a voxel for good.
const LEAST_GROWTH: f32 = 1e-3;

/// The first slices of an array.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Part {
    Volume(usize),
    /// With some of the views.
    Projections(usize, Subset),
}

/// What becomes of a value y, with x from another array, the weight w, and a slice's factors a and b.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Rule {
    /// b y + a w x, within the bounds unless w is 0. A factor of 0 hides even a NaN.
    Mix([f32; 2]),
    /// w y
    Weigh,
    /// With y a residual of the data x: by how much x + a exceeds its estimate, relatively, times w.
    Excess,
    /// y (1 + a w x)
    Grow,
}

impl Rule {
    pub const MIX: Self = Self::Mix([f32::NEG_INFINITY, f32::INFINITY]);
}

/// The factors a and b.
#[derive(Clone, Copy)]
pub(crate) enum Factors<'a> {
    Same([f32; 2]),
    /// For each slice.
    Each(&'a [[f32; 2]]),
}

/// Where a part's lines are. The same line of all slices has the same weights, unless they have their own.
#[derive(Clone, Copy)]
struct Lines {
    slices: usize,
    subset: Subset,
    lines: usize,
    length: usize,
    /// In lines.
    slice_pitch: usize,
    line_pitch: usize,
    /// Whether each slice has weights of its own.
    has_own_weights: bool,
}

impl Part {
    fn lines(self, shape: &[usize], weights: Option<&Array<f32>>, is_joint: bool) -> Lines {
        let has_own_weights = weights.is_some_and(|weights| weights.shape() == shape);
        match self {
            Self::Volume(slices) => Lines {
                slices: if is_joint { shape[0] } else { slices },
                has_own_weights,
                subset: Subset::ALL,
                lines: shape[1],
                length: shape[2],
                slice_pitch: shape[1],
                line_pitch: 1,
            },
            Self::Projections(slices, subset) => Lines {
                slices: if is_joint { shape[1] } else { slices },
                has_own_weights,
                subset,
                lines: shape[0],
                length: shape[2],
                slice_pitch: 1,
                line_pitch: shape[1],
            },
        }
    }
}

pub(crate) struct Slicewise {
    device: Device,
    is_joint: bool,
    state: OnDevice<(), gpu::Slicewise>,
}

impl Slicewise {
    pub fn new(device: &Device, most_slices: usize, is_joint: bool) -> Result<Self> {
        let state = match device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(()),
            Backend::Gpu(gpu) => OnDevice::Gpu(gpu::Slicewise::new(gpu, most_slices)?),
        };
        Ok(Self { device: device.clone(), is_joint, state })
    }

    /// `other` has the shape of `values`, and `weights` that of one slice of it, or of all.
    /// Where either is missing it is 1.
    pub fn update(
        &self,
        part: Part,
        values: &mut Array<f32>,
        rule: Rule,
        factors: Factors,
        [other, weights]: [Option<&Array<f32>>; 2],
    ) -> Result<()> {
        let lines = part.lines(values.shape(), weights, self.is_joint);
        let factors = if let (Factors::Each(&[same]), true) = (factors, self.is_joint) {
            Factors::Same(same)
        } else {
            factors
        };
        match &self.state {
            OnDevice::Cpu(()) => {
                let [other, weights] = [other, weights].map(|array| array.map(Array::host).transpose());
                cpu::update(self.device.cpu(), lines, values.host_mut()?, rule, factors, [other?, weights?]);
                Ok(())
            }
            OnDevice::Gpu(state) => {
                state.update(self.device.gpu()?, lines, values, rule, factors, [other, weights])
            }
        }
    }

    /// For each slice, the weighted sum of products. It is summed in double precision where the device has that.
    pub fn dot(&self, part: Part, [one, other]: [&Array<f32>; 2], weights: &Array<f32>) -> Result<Vec<f64>> {
        let lines = part.lines(one.shape(), Some(weights), self.is_joint);
        let sums = match &self.state {
            OnDevice::Cpu(()) => {
                Ok(cpu::dot(self.device.cpu(), lines, [one.host()?, other.host()?], weights.host()?))
            }
            OnDevice::Gpu(state) => state.dot(self.device.gpu()?, lines, [one, other], weights),
        };
        sums.map(|sums| if self.is_joint { vec![sums.iter().sum()] } else { sums })
    }
}
