//! The form in which slices leave their device. Integers are made there, so that fewer bytes have to be copied.

use crate::device::Footprint;
use crate::ops::quantise::{quantise, summarise};
use crate::recon::output::Quantisation;
use crate::recon::report::Counts;
use crate::stream::Staged;
use crate::{Array, Device, Result};

#[derive(Clone, Copy)]
pub(in crate::recon) enum Encoding {
    Floats,
    Integers(Quantisation),
    /// No values leave the device. Only their extremes are noted.
    ExtremesOnly,
}

impl Encoding {
    /// Floats, unless there is a `quantisation`.
    pub fn of(quantisation: Option<Quantisation>) -> Self {
        quantisation.map_or(Self::Floats, Self::Integers)
    }

    pub fn value_bytes(self) -> usize {
        match self {
            Self::Floats => 4,
            Self::Integers(quantisation) => quantisation.dtype().size(),
            Self::ExtremesOnly => 0,
        }
    }

    /// The shape of the buffer that carries a slab with this `shape`. Its elements are words of four bytes. Each slice has
    /// room for its bytes, though the slices follow one another without a gap.
    pub fn buffer_shape(self, shape @ [slices, height, width]: [usize; 3]) -> Vec<usize> {
        match self {
            Self::Floats => shape.to_vec(),
            _ => vec![slices, (height * width * self.value_bytes()).div_ceil(4).max(1)],
        }
    }

    /// The memory of that many `buffers` for slabs with this `shape`, and of their floats.
    pub fn footprint(self, device: &Device, shape: [usize; 3], buffers: usize) -> Footprint {
        let buffer = Staged::<f32>::footprint(device, &[self.buffer_shape(shape), vec![4]].concat());
        let floats = Footprint::on_device(&[&shape[..], &[4]].concat());
        buffer.times(buffers) + floats.times(usize::from(!matches!(self, Self::Floats)))
    }
}

/// Takes slices from the method to a buffer.
pub(super) struct Encoder {
    encoding: Encoding,
    /// Where slices are made, unless they are made in the buffer itself.
    floats: Option<Array<f32>>,
}

impl Encoder {
    /// For slabs with this `shape`.
    pub fn new(device: &Device, encoding: Encoding, shape: [usize; 3]) -> Result<Self> {
        let is_converted = !matches!(encoding, Encoding::Floats);
        Ok(Self { encoding, floats: is_converted.then(|| Array::zeros(device, &shape)).transpose()? })
    }

    /// The array in which the slices for a `buffer` are to be made.
    pub fn slices<'a>(&'a mut self, buffer: &'a mut Array<f32>) -> &'a mut Array<f32> {
        self.floats.as_mut().unwrap_or(buffer)
    }

    /// Completes a `buffer` whose first `slices` have been made, and adds what it sees of them to the `counts`.
    pub fn encode(&self, buffer: &mut Array<f32>, slices: usize, counts: &mut Counts) -> Result<()> {
        let Some(floats) = &self.floats else { return Ok(()) };
        let count = floats.count() / floats.shape()[0] * slices;
        let summary = match self.encoding {
            Encoding::Integers(quantisation) => quantise(floats, count, quantisation.rounding(), buffer)?,
            Encoding::Floats | Encoding::ExtremesOnly => summarise(floats, count)?,
        };
        counts.clipping = counts.clipping.joined(summary.into());
        counts.not_finite += summary.not_finite;
        Ok(())
    }
}
