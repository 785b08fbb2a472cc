use glam::Vec3A;
use rayon::prelude::*;

use super::Scattering;
use crate::Result;
use crate::device::Cpu;
use crate::ops::laue::{Panel, Pixels};

pub(super) fn tabulate(
    cpu: &Cpu,
    pixels: &mut Pixels,
    [share_x, share_y]: [f32; 2],
    scattering: &Scattering,
    background: &mut [f32],
) -> Result<()> {
    let geometry: &[Panel] = bytemuck::cast_slice(pixels.geometry.host()?);
    let panels = pixels.panels.host()?;
    let rings = scattering.rings.host()?;
    let fill = |(place, (weight, background)): (usize, (&mut f32, &mut f32))| {
        let Some(panel) = geometry.get(panels[place] as usize) else { return };
        let within = place as u32 - panel.start;
        let column = (within % panel.strides[1] / panel.strides[0]) as f32 + 0.5;
        let row = (within / panel.strides[1]) as f32 + 0.5;
        let [corner, fast, slow] = panel.vectors.map(Vec3A::from);
        let (direction, distance) = (corner + column * fast + row * slow).normalize_and_length();
        let solid_angle = direction.dot(fast.cross(slow)).abs() / (distance * distance);
        *weight =
            solid_angle * (1.0 - share_x * direction.x.powi(2) - share_y * direction.y.powi(2)).max(0.0);

        let entry = direction.distance(Vec3A::Z) * scattering.entries_per_turn;
        let below = (entry as usize).min(rings.len() - 2);
        let ring = rings[below] + (entry - below as f32) * (rings[below + 1] - rings[below]);
        *background = scattering.uniform + *weight * scattering.ring_scale * ring;
    };
    let outputs = pixels.weights.host_mut()?.par_iter_mut().zip(background);
    cpu.pool.install(|| outputs.enumerate().with_min_len(1 << 12).for_each(fill));
    Ok(())
}
