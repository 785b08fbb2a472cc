//! Noticing when a scan has come to rest, and when it changes again.

use std::path::Path;
use std::time::{Duration, Instant};

use kalpha::internal::{Stamp, stamp_of};

/// The files of a scan that has been dealt with are looked at ever more rarely, between these intervals.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(200);
const LONGEST_INTERVAL: Duration = Duration::from_secs(600);

pub struct Tracked {
    /// The state of all of its files.
    stamp: Option<Stamp>,
    /// The time of the last change to its own file or folder, which costs little to look at.
    modified: Option<std::time::SystemTime>,
    changed: Instant,
    looked: Instant,
    /// Whether it has been dealt with in its present state.
    pub is_handled: bool,
}

fn modified(scan: &Path) -> Option<std::time::SystemTime> {
    scan.metadata().and_then(|metadata| metadata.modified()).ok()
}

impl Tracked {
    pub fn new(scan: &Path) -> Self {
        let now = Instant::now();
        Self { modified: modified(scan), stamp: stamp_of(scan), changed: now, looked: now, is_handled: false }
    }

    /// Looks whether the scan has changed, if it is time to.
    pub fn look(&mut self, scan: &Path) {
        let interval = (self.quiet() / 4).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        if !self.is_handled || self.looked.elapsed() > interval || modified(scan) != self.modified {
            let now = Self::new(scan);
            *self = if now.stamp == self.stamp {
                Self { changed: self.changed, is_handled: self.is_handled, ..now }
            } else {
                now
            };
        }
    }

    /// The time for which it has been seen not to change. The clock of the file server, which may differ, has no say.
    pub fn quiet(&self) -> Duration {
        self.looked - self.changed
    }

    /// The time of its last change, by which scans are taken in the order in which they were recorded.
    pub fn recorded(&self) -> u128 {
        self.stamp.map_or(0, |stamp| stamp.changed)
    }

    /// The state of its files, as an index records it.
    pub fn stamp(&self) -> Option<String> {
        self.stamp.map(|stamp| format!("{} bytes at {} ns", stamp.bytes, stamp.changed))
    }
}
