//! The Fourier transform along one axis of an array, which it sees as `[outer, length, inner]`.

mod cpu;
mod gpu;

use super::OnDevice;
use crate::device::{Backend, Device, Footprint};
use crate::{Array, Element, Float, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Complex,
    /// Forward, from `length` real values to the `length / 2 + 1` that are not their mirror's conjugate.
    FromReal,
    /// Its inverse.
    ToReal,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Lines {
    pub kind: Kind,
    outer: usize,
    length: usize,
    inner: usize,
}

impl Lines {
    /// For the real kinds, `shape` is that of the real array.
    pub fn along(axis: usize, shape: &[usize], kind: Kind) -> Self {
        Self {
            kind,
            outer: shape[..axis].iter().product(),
            length: shape[axis],
            inner: shape[axis + 1..].iter().product(),
        }
    }

    /// About the most that a plan for these lines takes.
    pub fn footprint(self, device: &Device, double: bool) -> Footprint {
        match device.backend() {
            Backend::Cpu(threads) => cpu::footprint(threads, self, double),
            Backend::Gpu(_) => gpu::transform(self, double).footprint(),
        }
    }

    /// The values from one line to the next in the source and in the target. In place, real lines are padded
    /// to the size of complex ones.
    fn pitches(self, in_place: bool) -> [usize; 2] {
        let half = self.length / 2 + 1;
        let real = if in_place { 2 * half } else { self.length };
        match self.kind {
            Kind::Complex => [self.length; 2],
            Kind::FromReal => [real, half],
            Kind::ToReal => [half, real],
        }
    }
}

/// What varies from one run of a plan to the next.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pass {
    /// Only [`Kind::Complex`] has a choice.
    pub inverse: bool,
    pub scale: f64,
}

pub(crate) struct AxisFft<T: Float> {
    device: Device,
    lines: Lines,
    state: OnDevice<cpu::Fft<T>, gpu::Fft>,
}

impl<T: Float> AxisFft<T> {
    pub fn new(device: &Device, lines: Lines) -> Result<Self> {
        let state = match device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(cpu::Fft::new(lines)),
            Backend::Gpu(gpu) => OnDevice::Gpu(gpu::Fft::new(gpu, lines, T::NEEDS_DOUBLE)?),
        };
        Ok(Self { device: device.clone(), lines, state })
    }

    /// Transforms `source` into `target`, or `target` in place. The caller has checked their types and shapes.
    pub fn run<A: Element, B: Element>(
        &mut self,
        source: Option<&Array<A>>,
        target: &mut Array<B>,
        pass: Pass,
    ) -> Result<()> {
        match &self.state {
            OnDevice::Cpu(fft) => {
                let source = source.map(Array::host).transpose()?.map(bytemuck::cast_slice);
                fft.run(
                    self.device.cpu(),
                    self.lines,
                    source,
                    bytemuck::cast_slice_mut(target.host_mut()?),
                    pass,
                );
                Ok(())
            }
            OnDevice::Gpu(fft) => fft.run(
                self.device.gpu()?,
                self.lines,
                source.map(Array::buffer).transpose()?,
                target.buffer()?,
                pass,
            ),
        }
    }
}
