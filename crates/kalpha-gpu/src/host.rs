//! Large blocks of host memory, plain or pinned.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use memmap2::MmapMut;

use crate::{Error, Result};

/// Host memory, aligned for any vector.
pub struct HostMemory {
    start: NonNull<u8>,
    bytes: usize,
    _owner: Box<dyn Send + Sync>,
}

// SAFETY: this is the only access to the bytes, and it follows the rules of a `Vec<u8>`.
unsafe impl Send for HostMemory {}
// SAFETY: as above.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    /// Takes zeroed pages from the system, huge ones where it has them: they fault in and pin ten times faster.
    pub fn new(bytes: usize) -> Result<Self> {
        let mut pages =
            MmapMut::map_anon(bytes.max(1)).map_err(|_| Error::OutOfMemory { place: "host", bytes })?;
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        let start = NonNull::from(&mut pages[..]).cast();
        Ok(Self { start, bytes, _owner: Box::new(pages) })
    }

    /// # Safety
    /// `bytes` initialised bytes at `start` must be ours alone for as long as `owner` lives.
    pub unsafe fn owned_by(owner: impl Send + Sync + 'static, start: NonNull<u8>, bytes: usize) -> Self {
        Self { start, bytes, _owner: Box::new(owner) }
    }

    /// Faults every page in, on several threads, since a driver would do it on one.
    pub(crate) fn touch(&mut self) {
        const PAGE: usize = 4096;
        const LEAST_SHARE: usize = 16 << 20;
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let share = self.bytes.div_ceil(threads).next_multiple_of(LEAST_SHARE).max(LEAST_SHARE);
        std::thread::scope(|scope| {
            for part in self.chunks_mut(share) {
                // Pages that a missing thread leaves untouched are only slower to pin.
                let _ = std::thread::Builder::new()
                    .spawn_scoped(scope, || part.iter_mut().step_by(PAGE).for_each(|byte| *byte = 0));
            }
        });
    }
}

impl Deref for HostMemory {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the owner keeps these bytes alive.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.bytes) }
    }
}

impl DerefMut for HostMemory {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the owner keeps these bytes alive, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.bytes) }
    }
}
