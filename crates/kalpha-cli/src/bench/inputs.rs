//! Large random arrays that are quick to make.

use kalpha::{Array, Device, Element, Layout};

use crate::failure::Result;

/// An array repeats this many values. It is prime, so no two lines are the same.
pub(super) const PERIOD: usize = 1_000_003;

/// Uniform between -1 and 1, and exact in single precision.
pub(super) fn random_values() -> impl Iterator<Item = f64> {
    let mut state = 1u64;
    std::iter::repeat_with(move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        f64::from((state >> 40) as u32) / f64::from(1 << 23) - 1.0
    })
}

pub(super) fn periodic<T: Element>(device: &Device, shape: &[usize], period: &[T]) -> Result<Array<T>> {
    let mut array = Array::zeros(device, shape)?;
    let count = shape.iter().product::<usize>();
    let on_device = Array::from_slice(device, &[PERIOD], period)?;
    for first in (0..count).step_by(PERIOD) {
        let length = PERIOD.min(count - first);
        array.copy_part(
            &Layout::strided(first, &[length], &[1])?,
            &on_device,
            &Layout::contiguous(&[length]),
        )?;
    }
    Ok(array)
}

/// Gives some line integrals the noise of rays that have this many `photons` before the sample.
pub(super) fn add_photon_noise(line_integrals: &mut [f32], photons: f64) {
    let mut random = random_values();
    for value in line_integrals {
        // The sum of three uniform numbers has a variance of 1, and is close to the noise of some hundred photons.
        let mean = photons * f64::from(-*value).exp();
        let count = mean + mean.sqrt() * random.by_ref().take(3).sum::<f64>();
        *value = -(count / photons).ln() as f32;
    }
}
