//! The intensities of all reflections that a shot can reach, on a device.

use super::Gradients;
use super::experiment::Experiment;
use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::error::Result;
use crate::ops::laue::Intensities;
use crate::{Array, Device};

/// The table of the reflections up to the indices `reach`, each divided by the brightest.
pub(super) fn tabulate(device: &Device, experiment: &Experiment, reach: [u32; 3]) -> Result<Intensities> {
    let list = experiment.reflections.as_ref();
    let gradients = list.map_or(Gradients::Mosaic, |_| experiment.options.gradients);
    let [h, k, l] = reach.map(|reach| 2 * reach as usize + 1);
    let parts = 1 + usize::from(gradients == Gradients::Phased);
    let factors = [h, k, l, parts, 4];
    let footprint = |_: &()| Footprint::on_device(&factors) + Footprint::on_host(&factors);
    device.first_that_fits([()], footprint, "give a reflection list that is cut to a lower resolution")?;
    crate::device::index(h * k * l)?;

    let mut values = zeroed_vec::<f32>(h * k * l * parts)?;
    let put = |(indices, value): ([i32; 3], [f32; 2])| {
        let is_within = (0..3).all(|axis| indices[axis].unsigned_abs() <= reach[axis]);
        if is_within && experiment.cell.centring.allows(indices) {
            let [at_h, at_k, at_l] =
                [0, 1, 2].map(|axis| reach[axis].wrapping_add_signed(indices[axis]) as usize);
            values[((at_h * k + at_k) * l + at_l) * parts..][..parts].copy_from_slice(&value[..parts]);
        }
    };
    match list {
        Some(list) => list.relative_intensities(gradients == Gradients::Phased).for_each(put),
        None => {
            let along = |axis: usize| -(reach[axis] as i32)..=reach[axis] as i32;
            let all = along(0).flat_map(|h| along(1).flat_map(move |k| along(2).map(move |l| [h, k, l])));
            all.map(|indices| (indices, [1.0, 0.0])).for_each(put);
        }
    }
    Ok(Intensities { gradients, reach, values: Array::from_slice(device, &[values.len()], &values)? })
}
