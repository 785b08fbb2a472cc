//! Runs a checked line on each pixel of some frames. `kalpha-expr` has the language.

mod cpu;
mod gpu;

use std::ops::Range;
use std::sync::Arc;

use kalpha_expr::{Fault, Program, Scalar};
use kalpha_io::Dtype;

pub(crate) use self::gpu::source;
use super::OnDevice;
use crate::array::Bytes;
use crate::device::{Backend, Device};
use crate::{Array, Result};

/// So that an index within a frame fits an `int`.
pub(crate) const MOST_PIXELS: usize = i32::MAX as usize;

/// The frames of one input.
#[derive(Clone, Copy)]
pub(crate) struct Frames<'a> {
    pub bytes: Bytes<'a>,
    /// There is one, which serves for all.
    pub is_single: bool,
}

/// Which pixels are at hand, and which are wanted. The arrays hold just those, with no gaps.
pub(crate) struct Window {
    /// The values of `frame`.
    pub frames: Range<usize>,
    /// The height and width of a whole frame.
    pub shape: [usize; 2],
    /// The rows of each frame that the inputs hold, and those that are computed.
    pub held: Range<usize>,
    pub rows: Range<usize>,
}

impl Window {
    pub fn whole(frames: Range<usize>, shape: [usize; 2]) -> Self {
        Self { frames, shape, held: 0..shape[0], rows: 0..shape[0] }
    }

    fn pixels(&self, rows: &Range<usize>) -> Range<usize> {
        rows.start * self.shape[1]..rows.end * self.shape[1]
    }
}

pub(crate) struct OneLiner {
    device: Device,
    program: Arc<Program>,
    pub dtypes: Vec<Dtype>,
    state: OnDevice<(), gpu::OneLiner>,
}

impl OneLiner {
    /// Plans for inputs of real `dtypes`.
    pub fn new(device: &Device, program: &Arc<Program>, dtypes: &[Dtype]) -> Result<Self> {
        let state = match device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(()),
            Backend::Gpu(gpu) => OnDevice::Gpu(gpu::OneLiner::new(gpu, program, dtypes)?),
        };
        Ok(Self { device: device.clone(), program: program.clone(), dtypes: dtypes.to_vec(), state })
    }

    /// Fills the start of `out`, or gives the first frame and pixel that fail.
    pub fn run(
        &self,
        inputs: &[Frames],
        defines: &[f64],
        window: &Window,
        out: &mut Array<f32>,
    ) -> Result<Option<(usize, Fault)>> {
        if window.frames.is_empty() || window.pixels(&window.rows).is_empty() {
            return Ok(None);
        }
        match &self.state {
            OnDevice::Cpu(()) => cpu::run(self, inputs, defines, window, out.host_mut()?),
            OnDevice::Gpu(state) => state.run(self.device.gpu()?, inputs, defines, window, out.buffer()?),
        }
    }
}

fn scalar(dtype: Dtype) -> Scalar {
    match dtype {
        Dtype::U8 => Scalar::UChar,
        Dtype::I8 => Scalar::Char,
        Dtype::U16 => Scalar::UShort,
        Dtype::I16 => Scalar::Short,
        Dtype::U32 => Scalar::UInt,
        Dtype::I32 => Scalar::Int,
        Dtype::U64 => Scalar::ULong,
        Dtype::I64 => Scalar::Long,
        Dtype::F32 | Dtype::C64 => Scalar::Float,
        Dtype::F64 | Dtype::C128 => Scalar::Double,
    }
}
