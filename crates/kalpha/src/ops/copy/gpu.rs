use kalpha_gpu::Buffer;

use super::{Axis, Route};
use crate::Result;
use crate::device::{Gpu, arguments, defines};

const AXES: usize = 4;
const THREADS: usize = 256;
const TILE: usize = 32;

pub(super) fn copy(
    gpu: &Gpu,
    route: &Route,
    value_bytes: usize,
    source: &Buffer,
    target: &Buffer,
) -> Result<()> {
    let mut axes = route.axes.clone();
    // If the source runs along another axis than the target, the two make tiles, with that one second.
    let along_source = (0..axes.len()).min_by_key(|&axis| axes[axis].from.abs()).unwrap_or(0);
    let in_tiles = along_source > 0 && axes[0].length.min(axes[along_source].length) >= TILE / 4;
    if in_tiles {
        axes.swap(1, along_source);
    }
    axes.resize(axes.len().max(AXES), Axis { length: 1, from: 0, to: 0 });
    let (inner, outer) = axes.split_at(AXES);

    let word = ["uchar", "ushort", "uint", "ulong", "float4"][value_bytes.ilog2() as usize];
    let code = || defines!(WORD = word, THREADS = THREADS, TILE = TILE) + include_str!("kernel.cl");
    let kernel = gpu.kernel(if in_tiles { "copy_in_tiles" } else { "copy_in_order" }, word, code)?;
    let [width, height, depth] = [inner[0].length, inner[1].length, inner[2].length * inner[3].length];
    let groups = match in_tiles {
        true => width.div_ceil(TILE) * height.div_ceil(TILE) * depth,
        false => (width * height * depth).div_ceil(TILE * TILE),
    };
    for mut launch in 0..outer.iter().map(|axis| axis.length).product::<usize>() {
        let mut from = route.from;
        let mut to = route.to;
        for axis in outer {
            from += (launch % axis.length) as isize * axis.from;
            to += (launch % axis.length) as isize * axis.to;
            launch /= axis.length;
        }
        let mut all = arguments![source, target, from as i64, to as i64].to_vec();
        all.extend(
            inner.iter().flat_map(|axis| arguments![axis.length as u64, axis.from as i64, axis.to as i64]),
        );
        gpu.launch(&kernel, groups, THREADS, &all)?;
    }
    Ok(())
}
