//! The steps of total variation in 3D, on a slab of a volume.
//!
//! The *gradient* of a voxel is its three differences to the next voxel along z, y and x, each zero at the volume's
//! end. A *field* has three such values for each voxel, as `[z, axis, y, x]`. One slice from each neighbouring slab
//! makes the result that of the whole volume.

mod cpu;

use crate::device::{Backend, arguments, defines, index};
use crate::{Array, Result};

const THREADS: usize = 256;

#[derive(Clone, Copy)]
pub(crate) struct Ascent {
    pub step: f32,
    pub radius: f32,
    /// The factor on the change that the plain step would make.
    pub relaxation: f32,
}

#[derive(Clone, Copy)]
pub(crate) struct Descent {
    pub step: f32,
    /// The factor on the change that the plain step would make. The result stays within the bounds.
    pub relaxation: f32,
    pub bounds: [f32; 2],
}

/// Adds a step times the gradient of the first `slices` of `volume` to `field`, and then shortens each of its vectors
/// to at most a radius. `next` is the slice that follows them, if any does.
pub(crate) fn ascend(
    field: &mut Array<f32>,
    (volume, slices): (&Array<f32>, usize),
    next: Option<&Array<f32>>,
    ascent: Ascent,
) -> Result<()> {
    let shape = [slices, volume.shape()[1], volume.shape()[2]];
    match volume.device().backend() {
        Backend::Cpu(threads) => cpu::ascend(
            threads,
            shape,
            field.host_mut()?,
            volume.host()?,
            next.map(Array::host).transpose()?,
            ascent,
        ),
        Backend::Gpu(_) => {
            launch("ascend", shape, [field, volume], next, [ascent.step, ascent.radius, ascent.relaxation])?
        }
    }
    Ok(())
}

/// Adds `factor` times the gradient's transpose of `field` to the first `slices` of `volume`. `previous` is the field
/// along z of the slice before them, if there is one.
pub(crate) fn add_transposed(
    (volume, slices): (&mut Array<f32>, usize),
    field: &Array<f32>,
    previous: Option<&Array<f32>>,
    factor: f32,
) -> Result<()> {
    let shape = [slices, volume.shape()[1], volume.shape()[2]];
    match field.device().backend() {
        Backend::Cpu(threads) => cpu::add_transposed(
            threads,
            shape,
            volume.host_mut()?,
            field.host()?,
            previous.map(Array::host).transpose()?,
            factor,
        ),
        Backend::Gpu(_) => launch("add_transposed", shape, [volume, field], previous, [factor, 0.0, 0.0])?,
    }
    Ok(())
}

/// Moves the first `slices` of `volume` against `slope`, and leaves in `slope` how far the result is from where they were.
/// Voxels stay as they are where `mask` is 0. It has one slice for all, or one for each.
pub(crate) fn descend(
    (volume, slices): (&mut Array<f32>, usize),
    slope: &mut Array<f32>,
    mask: &Array<f32>,
    descent: Descent,
) -> Result<()> {
    let [height, width] = [volume.shape()[1], volume.shape()[2]];
    let Backend::Gpu(gpu) = mask.device().backend() else {
        let voxels = &mut volume.host_mut()?[..slices * height * width];
        cpu::descend(mask.device().cpu(), width, voxels, slope.host_mut()?, mask.host()?, descent);
        return Ok(());
    };
    let kernel = gpu.kernel("descend", "", || defines!(THREADS = THREADS) + include_str!("kernel.cl"))?;
    let all = arguments![
        volume.buffer()?,
        slope.buffer()?,
        mask.buffer()?,
        index(mask.count() / width)?,
        index(width)?,
        descent.step,
        descent.relaxation,
        descent.bounds[0],
        descent.bounds[1]
    ];
    gpu.launch(&kernel, slices * height, THREADS, &all)
}

fn launch(
    name: &'static str,
    shape: [usize; 3],
    [to, from]: [&Array<f32>; 2],
    beside: Option<&Array<f32>>,
    [factor, radius, relaxation]: [f32; 3],
) -> Result<()> {
    let gpu = from.device().gpu()?;
    let [slices, height, width] = shape.map(index);
    let kernel = gpu.kernel(name, "", || defines!(THREADS = THREADS) + include_str!("kernel.cl"))?;
    let all = arguments![
        to.buffer()?,
        from.buffer()?,
        beside.unwrap_or(from).buffer()?,
        u32::from(beside.is_some()),
        slices?,
        height?,
        width?,
        factor,
        radius,
        relaxation
    ];
    gpu.launch(&kernel, shape[0] * shape[1], THREADS, &all)
}
