//! Reading slabs of raw rows, with the dark and the gain that turn their counts into transmission.

mod air;
mod beam;
mod frames;
mod reference;
mod scratch;
mod slab;

pub(super) use self::beam::{check_has_beam, rows_with_beam};
pub(super) use self::frames::FrameReader;
pub(super) use self::scratch::Scratch;
pub(super) use self::slab::RawSlab;
