//! Stopping tidily on Ctrl-C and its like. A second signal stops at once, and leaves partial files.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use signal_hook::{consts, flag};

use crate::failure::INTERRUPTED;

/// The time to stop tidily in.
const GRACE: Duration = Duration::from_millis(600);

static STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn catch() {
    // A hang-up keeps what it inherited, so that `nohup` protects a run.
    for signal in [consts::SIGINT, consts::SIGTERM] {
        // Without a handler a signal still stops the process, only without the tidying up.
        let _ = flag::register_conditional_shutdown(signal, INTERRUPTED.into(), STOP.clone());
        let _ = flag::register(signal, STOP.clone());
    }
}

/// For work that loses nothing by it: ends the process soon after a signal, though a slab or a pattern is still in hand.
pub fn never_linger(farewell: impl FnOnce() + Send + 'static) {
    let watch = move || {
        while !stop_was_asked() {
            std::thread::sleep(Duration::from_millis(20));
        }
        std::thread::sleep(GRACE);
        farewell();
        signal_hook::low_level::exit(INTERRUPTED.into());
    };
    let _ = std::thread::Builder::new().spawn(watch);
}

pub fn stop_was_asked() -> bool {
    STOP.load(Ordering::Relaxed)
}
