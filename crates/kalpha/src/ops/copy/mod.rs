//! Copies between strided layouts, within a device and to and from the host.

mod cpu;
mod gpu;
#[cfg(test)]
mod tests;

use crate::array::zeroed_vec;
use crate::device::Backend;
use crate::error::{Result, error};
use crate::{Array, Element, Layout};

/// One axis of a copy, with its stride in the source and in the target.
#[derive(Debug, Clone, Copy)]
struct Axis {
    length: usize,
    from: isize,
    to: isize,
}

/// A checked copy, with as few axes as can describe it. They rise in the target, by positive strides.
struct Route {
    from: isize,
    to: isize,
    axes: Vec<Axis>,
}

impl Route {
    /// Nothing, if there is nothing to copy. The counts are the values that the two sides hold.
    fn new((from, from_count): (&Layout, usize), (to, to_count): (&Layout, usize)) -> Result<Option<Self>> {
        if from.shape != to.shape {
            return Err(error!(
                Argument,
                "cannot copy the shape {:?} to the shape {:?}", from.shape, to.shape
            ));
        }
        from.check_within(from_count)?;
        to.check_within(to_count)?;
        to.check_distinct()?;
        if to.count() == 0 {
            return Ok(None);
        }
        let mut route = Self { from: from.offset as isize, to: to.offset as isize, axes: Vec::new() };
        let axis = |n: usize| Axis { length: to.shape[n], from: from.strides[n], to: to.strides[n] };
        let mut axes: Vec<_> = (0..to.shape.len()).map(axis).filter(|axis| axis.length > 1).collect();
        axes.sort_by_key(|axis| axis.to.abs());
        for mut axis in axes {
            if axis.to < 0 {
                route.from += axis.from * (axis.length - 1) as isize;
                route.to += axis.to * (axis.length - 1) as isize;
                (axis.from, axis.to) = (-axis.from, -axis.to);
            }
            match route.axes.last_mut() {
                Some(last)
                    if [last.from, last.to].map(|stride| stride * last.length as isize)
                        == [axis.from, axis.to] =>
                {
                    last.length *= axis.length;
                }
                _ => route.axes.push(axis),
            }
        }
        if route.axes.is_empty() {
            route.axes.push(Axis { length: 1, from: 1, to: 1 });
        }
        Ok(Some(route))
    }
}

impl<T: Element> Array<T> {
    /// Replaces all values by those of an array of the same shape on the same device.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        self.copy_part(&self.layout(), source, &source.layout())
    }

    /// Copies the part `from` of `source`, which is on the same device, to the part `to` of this array.
    pub fn copy_part(&mut self, to: &Layout, source: &Self, from: &Layout) -> Result<()> {
        source.check_device("source", self.device())?;
        let device = source.device();
        let Some(route) = Route::new((from, source.count()), (to, self.count()))? else { return Ok(()) };
        match device.backend() {
            Backend::Cpu(threads) => cpu::copy(threads, &route, source.host()?, self.host_mut()?),
            Backend::Gpu(gpu) => gpu::copy(gpu, &route, size_of::<T>(), source.buffer()?, self.buffer()?)?,
        }
        Ok(())
    }

    /// Writes this array into `target` with its axes reordered: the target's axis n is `axes[n]` of this.
    pub fn transpose(&self, axes: &[usize], target: &mut Self) -> Result<()> {
        target.copy_part(&target.layout(), self, &self.layout().permute(axes)?)
    }

    /// Copies the part `from` of `values` to the part `to` of this array.
    pub fn upload_part(&mut self, to: &Layout, values: &[T], from: &Layout) -> Result<()> {
        let device = self.device().clone();
        let Some(route) = Route::new((from, values.len()), (to, self.count()))? else { return Ok(()) };
        if let Backend::Cpu(threads) = device.backend() {
            cpu::copy(threads, &route, values, self.host_mut()?);
            return Ok(());
        }
        let packed = Layout::contiguous(from.shape());
        let mut staged = zeroed_vec(from.count())?;
        if let Some(route) = Route::new((from, values.len()), (&packed, staged.len()))? {
            cpu::copy(device.cpu(), &route, values, &mut staged);
        }
        self.copy_part(to, &Self::from_slice(&device, from.shape(), &staged)?, &packed)?;
        device.synchronize()
    }

    /// Copies a part whose rows are whole to all of `values`. On the CPU, this thread does it.
    pub(crate) fn read_part(&self, from: &Layout, values: &mut [T]) -> Result<()> {
        let Ok(all) = self.host() else {
            return self.download_part(from, values, &Layout::contiguous(from.shape()));
        };
        let length = (values.len() / from.shape[0]).max(1);
        values.chunks_mut(length).enumerate().for_each(|(step, out)| {
            out.copy_from_slice(&all[from.offset + step * from.strides[0] as usize..][..length])
        });
        Ok(())
    }

    /// Fills its start with the part `from` of memory on its GPU, whose values have `size` bytes.
    pub(crate) fn gather(&mut self, source: crate::array::Bytes, size: usize, from: &Layout) -> Result<()> {
        let route = Route::new(
            (from, isize::MAX as usize),
            (&Layout::contiguous(from.shape()), self.count() * size_of::<T>() / size),
        )?;
        route.map_or(Ok(()), |route| {
            gpu::copy(self.device().gpu()?, &route, size, source.buffer()?, self.buffer()?)
        })
    }

    /// Copies the part `from` of this array to the part `to` of `values`, and leaves the rest of those alone.
    pub fn download_part(&self, from: &Layout, values: &mut [T], to: &Layout) -> Result<()> {
        let Some(route) = Route::new((from, self.count()), (to, values.len()))? else { return Ok(()) };
        if let Backend::Cpu(threads) = self.device().backend() {
            cpu::copy(threads, &route, self.host()?, values);
            return Ok(());
        }
        let mut staged = Self::zeros(self.device(), from.shape())?;
        staged.copy_part(&staged.layout(), self, from)?;
        if let Some(route) = Route::new((&staged.layout(), staged.count()), (to, values.len()))? {
            cpu::copy(self.device().cpu(), &route, &staged.to_vec()?, values);
        }
        Ok(())
    }
}
