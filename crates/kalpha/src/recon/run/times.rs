//! How long each stage of the work was busy.

use std::time::{Duration, Instant};

/// Each stage's name and time, in the order in which they first came.
#[derive(Clone, Default)]
pub(in crate::recon) struct StageTimes(pub Vec<(&'static str, Duration)>);

impl StageTimes {
    /// Adds the time that `work` takes to that of a stage.
    pub fn measure<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.add(name, started.elapsed());
        result
    }

    pub fn add(&mut self, name: &'static str, busy: Duration) {
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, sum)) => *sum += busy,
            None => self.0.push((name, busy)),
        }
    }

    pub fn add_all(&mut self, other: Self) {
        other.0.into_iter().for_each(|(name, busy)| self.add(name, busy));
    }
}
