use rayon::prelude::*;

use super::Outside;
use crate::device::Cpu;

pub(super) fn sample(
    cpu: &Cpu,
    (image, shape): (&[f32], &[usize]),
    points: &[f32],
    outside: Outside,
    values: &mut [f32],
) {
    let corner = |point: &[f32], corner: usize| {
        let mut place = 0;
        let mut weight = 1.0;
        for (axis, (&at, &length)) in point.iter().zip(shape).enumerate() {
            let last = (length - 1) as f32;
            let at = if outside == Outside::Clamp { at.clamp(0.0, last) } else { at.clamp(-1.0, last + 1.0) };
            let fraction = at - at.floor();
            let upper = corner >> axis & 1;
            let pixel = (at.floor() as isize + upper as isize) as usize;
            weight *= if upper == 1 { fraction } else { 1.0 - fraction };
            // A pixel without weight is not read, so that a NaN does not spread.
            if pixel >= length || weight == 0.0 {
                return 0.0;
            }
            place = place * length + pixel;
        }
        weight * image[place]
    };
    let interpolate = |(value, point): (&mut f32, &[f32])| {
        let is_known = !point.iter().any(|at| at.is_nan());
        *value =
            if is_known { (0..1 << shape.len()).map(|which| corner(point, which)).sum() } else { f32::NAN };
    };
    cpu.pool.install(|| {
        values.par_iter_mut().zip(points.par_chunks(shape.len())).with_min_len(1024).for_each(interpolate)
    });
}
