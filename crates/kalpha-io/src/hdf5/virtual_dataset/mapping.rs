//! Copying values from a hyperslab of a source to a hyperslab of the virtual dataset.

use std::ops::Range;

use super::hyperslab::HyperslabAxis;
use crate::dtype::with_aligned;
use crate::hdf5::Dataset;
use crate::{Dtype, Result};

/// One part of a virtual dataset, and where its values are in a source.
pub(super) struct Mapping {
    /// The source's index in the virtual dataset's list.
    pub source: usize,
    pub virtual_axes: Vec<HyperslabAxis>,
    pub source_axes: Vec<HyperslabAxis>,
    /// For each virtual axis, the source axis that it runs along. A virtual axis of length 1 has none.
    pub paired_axes: Vec<Option<usize>>,
}

/// What one index along an axis adds to a value's position, in bytes, on each side of a copy.
#[derive(Clone, Copy)]
struct Offset {
    in_virtual: usize,
    in_source: usize,
}

impl Mapping {
    /// Which of the indices selected along a virtual `axis` lie in the box of `count` values from `start`.
    fn selected_within(&self, axis: usize, start: &[usize], count: &[usize]) -> Range<usize> {
        let selected = self.virtual_axes[axis];
        selected.count_below(start[axis])..selected.count_below(start[axis] + count[axis])
    }

    /// Whether the mapping has any value in a box of the virtual dataset.
    pub fn overlaps(&self, start: &[usize], count: &[usize]) -> bool {
        (0..count.len()).all(|axis| !self.selected_within(axis, start, count).is_empty())
    }

    /// The start and the counts of the smallest box of the source that has all that an overlapping virtual box needs.
    fn source_box(&self, start: &[usize], count: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let mut source_start: Vec<_> = self.source_axes.iter().map(|axis| axis.start).collect();
        let mut source_count = vec![1; self.source_axes.len()];
        for (axis, &paired) in self.paired_axes.iter().enumerate() {
            let Some(paired) = paired else { continue };
            let selected = self.selected_within(axis, start, count);
            let first = self.source_axes[paired].index(selected.start);
            let last = self.source_axes[paired].index(selected.end - 1);
            source_start[paired] = first;
            source_count[paired] = last + 1 - first;
        }
        (source_start, source_count)
    }

    /// Reads the mapping's share of an overlapping virtual box into `out`, which holds that whole box.
    pub fn read(
        &self,
        source: &Dataset,
        start: &[usize],
        count: &[usize],
        dtype: Dtype,
        out: &mut [u8],
    ) -> Result<()> {
        let value_bytes = dtype.size();
        let (source_start, source_count) = self.source_box(start, count);
        let stride = |count: &[usize], axis: usize| count[axis + 1..].iter().product::<usize>() * value_bytes;
        let offset = |axis: usize, number: usize| Offset {
            in_virtual: (self.virtual_axes[axis].index(number) - start[axis]) * stride(count, axis),
            in_source: self.paired_axes[axis].map_or(0, |paired| {
                (self.source_axes[paired].index(number) - source_start[paired])
                    * stride(&source_count, paired)
            }),
        };
        let offsets: Vec<Vec<_>> = (0..count.len())
            .map(|axis| self.selected_within(axis, start, count).map(|number| offset(axis, number)).collect())
            .collect();
        with_aligned(source_count.iter().product::<usize>() * value_bytes, |values| {
            source.read_converted(&source_start, &source_count, dtype, values)?;
            scatter(&offsets, values, out, value_bytes);
            Ok(())
        })
    }
}

/// Finds the source axis for each virtual axis. Axes of length 1 aside, the two hyperslabs must have one shape.
pub(super) fn pair_axes(
    virtual_axes: &[HyperslabAxis],
    source_axes: &[HyperslabAxis],
) -> Option<Vec<Option<usize>>> {
    let mut long_source_axes = (0..source_axes.len()).filter(|&axis| source_axes[axis].length != 1);
    let mut paired_axes = Vec::new();
    for virtual_axis in virtual_axes {
        if virtual_axis.length == 1 {
            paired_axes.push(None);
        } else {
            let paired =
                long_source_axes.next().filter(|&axis| source_axes[axis].length == virtual_axis.length)?;
            paired_axes.push(Some(paired));
        }
    }
    long_source_axes.next().is_none().then_some(paired_axes)
}

/// Copies one value for each combination of `offsets`, which has a list for each axis.
fn scatter(offsets: &[Vec<Offset>], from: &[u8], to: &mut [u8], value_bytes: usize) {
    match offsets {
        [] => to[..value_bytes].copy_from_slice(&from[..value_bytes]),
        [line] if is_contiguous(line, value_bytes) => {
            let bytes = line.len() * value_bytes;
            to[line[0].in_virtual..][..bytes].copy_from_slice(&from[line[0].in_source..][..bytes]);
        }
        [outer, inner @ ..] => {
            for offset in outer {
                scatter(inner, &from[offset.in_source..], &mut to[offset.in_virtual..], value_bytes);
            }
        }
    }
}

/// Whether the values of a line follow one another without gaps on both sides of the copy.
fn is_contiguous(line: &[Offset], value_bytes: usize) -> bool {
    let first = line[0];
    let last = line[line.len() - 1];
    let span = (line.len() - 1) * value_bytes;
    last.in_virtual - first.in_virtual == span && last.in_source - first.in_source == span
}
