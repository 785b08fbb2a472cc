//! Fitting work into memory, before anything is allocated.

use super::{Backend, Device, Footprint, available_host_memory};
use crate::error::{Result, error};

/// The share of the free memory that is taken unasked.
const DEFAULT_SHARE: f64 = 0.85;

/// The user's limits, in bytes.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Budget {
    pub host: Option<u64>,
    pub device: Option<u64>,
}

struct Limit {
    bytes: f64,
    kind: &'static str,
    /// Where it comes from, and how to lift it.
    origin: String,
}

impl Limit {
    /// A budget cannot make memory that is not there.
    fn new(kind: &'static str, flag: &str, budget: Option<u64>, free: f64) -> Self {
        match budget.map(|bytes| bytes as f64) {
            Some(bytes) if bytes <= free => Self { bytes, kind, origin: format!("is allowed. Raise {flag}") },
            given => Self {
                bytes: free * given.map_or(DEFAULT_SHARE, |_| 1.0),
                kind,
                origin: "can be had. Free some".into(),
            },
        }
    }

    fn check(&self, needed: f64, remedy: &str) -> Result<()> {
        if needed <= self.bytes {
            return Ok(());
        }
        let [needed, limit] = [needed, self.bytes].map(|bytes| bytes / f64::from(1 << 20));
        let needed = needed.ceil();
        let limit = limit.floor();
        let Self { kind, origin, .. } = self;
        Err(error!(
            Memory,
            "this needs at least {needed}MiB of {kind}, but only {limit}MiB {origin}, or {remedy}"
        ))
    }
}

impl Device {
    /// Whether the device's arrays take the host's memory.
    pub(crate) fn shares_host_memory(&self) -> bool {
        match self.backend() {
            Backend::Cpu(_) => true,
            Backend::Gpu(gpu) => gpu.properties().shares_host_memory,
        }
    }

    /// The bytes of the host's memory that a footprint on this device takes.
    pub(crate) fn on_host(&self, footprint: Footprint) -> f64 {
        footprint.host + if self.shares_host_memory() { footprint.device } else { 0.0 }
    }

    /// The first choice whose footprint fits, or an error with what the last one needs. `remedy` says how the
    /// work can be made smaller.
    pub(crate) fn first_that_fits<C>(
        &self,
        choices: impl IntoIterator<Item = C>,
        footprint: impl Fn(&C) -> Footprint,
        remedy: &str,
    ) -> Result<C> {
        let (free, largest) = match self.backend() {
            Backend::Cpu(_) => (f64::INFINITY, f64::INFINITY),
            Backend::Gpu(gpu) => {
                (gpu.free_memory()? as f64, gpu.properties().max_allocation.unwrap_or(usize::MAX) as f64)
            }
        };
        let free_on_host = available_host_memory().map_or(f64::INFINITY, |bytes| bytes as f64);
        let on_host = Limit::new("memory", "--memory", self.0.budget.host, free_on_host);
        let on_device = Limit::new("device memory", "--device-memory", self.0.budget.device, free);
        let in_one_piece = Limit {
            bytes: largest,
            kind: "device memory in one buffer",
            origin: "can be had. Use another --device".into(),
        };
        let mut refusal = error!(Memory, "there is no way to divide this work");
        for choice in choices {
            let needed = footprint(&choice);
            let checked = on_device
                .check(needed.device, remedy)
                .and(in_one_piece.check(needed.largest, remedy))
                .and(on_host.check(self.on_host(needed), remedy));
            match checked {
                Ok(()) => return Ok(choice),
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }
}
