//! The number type of an HDF5 dataset.

use rust_hdf5::{ByteOrder, DatatypeMessage};

use crate::Dtype;
use crate::dtype::widen_float16;

#[derive(Clone, Copy)]
pub(super) struct Datatype {
    /// The type in which the values are given.
    pub dtype: Dtype,
    /// Whether the values are stored as 16-bit floats, and given as 32-bit ones.
    pub is_float16: bool,
    is_big_endian: bool,
}

impl Datatype {
    /// The number type that a message describes, if it describes one. Booleans are enums, and complex numbers are
    /// compounds of two floats, as h5py writes them.
    pub fn of(message: &DatatypeMessage) -> Option<Self> {
        let plain = |dtype: Dtype, order: &ByteOrder| Self {
            dtype,
            is_float16: false,
            is_big_endian: *order == ByteOrder::BigEndian,
        };
        match message {
            DatatypeMessage::FixedPoint { size, signed, byte_order, .. } => {
                Some(plain(Dtype::of(if *signed { 'i' } else { 'u' }, *size as usize)?, byte_order))
            }
            DatatypeMessage::FloatingPoint { size: 2, exponent_size: 5, byte_order, .. } => {
                Some(Self { is_float16: true, ..plain(Dtype::F32, byte_order) })
            }
            DatatypeMessage::FloatingPoint { size, byte_order, .. } => {
                Some(plain(Dtype::of('f', *size as usize)?, byte_order))
            }
            DatatypeMessage::Enum { base, .. } => Self::of(base),
            DatatypeMessage::Compound { size, members } => {
                let [re, im] = &members[..] else { return None };
                let names = [re, im].map(|member| member.name.to_lowercase());
                let is_named =
                    [["r", "i"], ["re", "im"], ["real", "imag"]].iter().any(|known| names == *known);
                let is_packed = re.offset == 0 && im.offset == size / 2;
                let is_half =
                    |part: &Self| part.dtype.family() == 'f' && 2 * part.dtype.size() == *size as usize;
                let half = |part| Self::of(part).filter(is_half);
                let part = half(&re.datatype).and(half(&im.datatype)).filter(|_| is_named && is_packed)?;
                Some(Self { dtype: Dtype::of('c', *size as usize)?, ..part })
            }
            _ => None,
        }
    }

    /// The bytes of one value in the file.
    pub fn stored_size(self) -> usize {
        if self.is_float16 { 2 } else { self.dtype.size() }
    }

    /// Converts `raw` values, as the file stores them, to `dtype` in this machine's byte order.
    pub fn decode(self, mut raw: Vec<u8>, out: &mut [u8]) {
        if self.is_big_endian != cfg!(target_endian = "big") {
            let part_size = if self.is_float16 { 2 } else { self.dtype.part_size() };
            raw.chunks_mut(part_size).for_each(<[u8]>::reverse);
        }
        if self.is_float16 { widen_float16(&raw, out) } else { out.copy_from_slice(&raw) }
    }
}
