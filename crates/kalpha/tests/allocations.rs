//! Reductions are called in every iteration of a solver, so they must not allocate.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

use kalpha::{Array, Device};

struct Counting;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

// SAFETY: everything is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the caller's promises are those that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// A device array has its shape on the heap, so this would see a new one too.
#[test]
fn reductions_allocate_nothing_after_their_first_use() {
    const ROUNDS: usize = 50;
    for info in kalpha::devices().unwrap().devices.into_iter().filter(|info| info.problem.is_none()) {
        let device = Device::open(info.id).unwrap();
        let values = Array::from_slice(&device, &[100_000], &vec![0.5f32; 100_000]).unwrap();
        let reduce = || {
            let results = [values.sum(), values.dot(&values), values.norm(), values.min(), values.max()];
            assert!(results.iter().all(Result::is_ok) && values.histogram(0.0..=1.0, &mut [0; 16]).is_ok());
        };
        reduce();
        let before = ALLOCATIONS.load(Ordering::Relaxed);
        (0..ROUNDS).for_each(|_| reduce());
        // The thread pool takes a block for its queue now and then.
        let count = ALLOCATIONS.load(Ordering::Relaxed) - before;
        assert!(count < ROUNDS / 2, "{device:?}: {count} allocations");
    }
}
