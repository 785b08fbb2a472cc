//! Stopping tidily on Ctrl-C and its like. A second signal stops at once, and leaves partial files.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::{consts, flag};

use crate::failure::INTERRUPTED;

static STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn catch() {
    // A hang-up keeps what it inherited, so that `nohup` protects a run.
    for signal in [consts::SIGINT, consts::SIGTERM] {
        // Without a handler a signal still stops the process, only without the tidying up.
        let _ = flag::register_conditional_shutdown(signal, INTERRUPTED.into(), STOP.clone());
        let _ = flag::register(signal, STOP.clone());
    }
}

pub fn stop_was_asked() -> bool {
    STOP.load(Ordering::Relaxed)
}
