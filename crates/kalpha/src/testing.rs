//! What the unit tests share.

use std::sync::OnceLock;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::device::Cpu;
use crate::{Device, DeviceId};

/// Says that a test lacks something, past the capture of its output. In CI that is a failure.
pub fn skipped(reason: impl std::fmt::Display) {
    assert!(std::env::var_os("CI").is_none(), "CI must not skip a test: {reason}");
    say_skipped(reason);
}

fn say_skipped(reason: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "SKIPPED: {reason}");
}

/// CUDA and OpenCL, as far as this machine has them.
pub fn gpus() -> Vec<Device> {
    static OPENED: OnceLock<Vec<Device>> = OnceLock::new();
    let open = || {
        let cuda = Device::open(DeviceId::Cuda(0)).inspect_err(|error| say_skipped(error));
        let opencl = Device::open(DeviceId::AnyOpenCl).inspect_err(|error| skipped(error));
        cuda.into_iter().chain(opencl).collect()
    };
    OPENED.get_or_init(open).clone()
}

/// Whether a device suits a long test. OpenCL on the CPU does not: it takes minutes over what shorter tests cover on it.
pub fn is_fast(device: &Device) -> bool {
    device.id() == DeviceId::Cpu || device.properties().kind == crate::DeviceKind::Gpu
}

/// The CPU with each of its instruction sets, and the GPUs.
pub fn devices() -> Vec<Device> {
    let cpus =
        Cpu::levels().into_iter().map(|level| Device::of_cpu(Cpu::with_level(Some(3), level).unwrap()));
    cpus.chain(gpus()).collect()
}

/// Seeded values, uniform between -1 and 1.
pub fn noise(count: usize, seed: u64) -> Vec<f32> {
    let mut random = SmallRng::seed_from_u64(seed);
    (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// The L2 distance, relative to `expected`. NaN fails every comparison with a bound.
pub fn distance<A: Copy + Into<f64>, B: Copy + Into<f64>>(values: &[A], expected: &[B]) -> f64 {
    assert_eq!(values.len(), expected.len());
    let errors =
        values.iter().zip(expected).map(|(&value, &expected)| (value.into() - expected.into()).powi(2));
    (errors.sum::<f64>() / expected.iter().map(|&value| value.into().powi(2)).sum::<f64>()).sqrt()
}
