//! Where the values of an array lie in a block of memory.

use std::ops::Range;

use crate::error::{Result, error};

/// A strided view of a slice or an [`Array`](crate::Array): value `[i, j, ...]` is number
/// `offset + i * strides[0] + j * strides[1] + ...` of it. Offsets and strides count values, not bytes.
///
/// ```
/// use kalpha::{Array, Device, DeviceId, Layout};
///
/// # fn main() -> kalpha::Result<()> {
/// // Two rows of three values, each followed by a gap, go into the middle of an image.
/// let mut image = Array::zeros(&Device::open(DeviceId::Cpu)?, &[2, 5])?;
/// let middle = image.layout().slice(1, 1..4)?;
/// image.upload_part(&middle, &[1u8, 2, 3, 99, 4, 5, 6], &Layout::pitched([2, 3], 4))?;
/// assert_eq!(image.to_vec()?, [0, 1, 2, 3, 0, 0, 4, 5, 6, 0]);
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layout {
    pub(crate) offset: usize,
    pub(crate) shape: Vec<usize>,
    pub(crate) strides: Vec<isize>,
}

/// Sizes that saturate here are beyond any memory, and so are refused when the layout is used.
fn signed(size: usize) -> isize {
    size.try_into().unwrap_or(isize::MAX)
}

impl Layout {
    /// Values one after another, with the last axis varying fastest.
    pub fn contiguous(shape: &[usize]) -> Self {
        let stride = |axis: usize| {
            shape[axis + 1..].iter().fold(1, |stride, &length| signed(length).saturating_mul(stride))
        };
        Self { offset: 0, shape: shape.to_vec(), strides: (0..shape.len()).map(stride).collect() }
    }

    /// Rows that start `pitch` values apart.
    pub fn pitched([rows, columns]: [usize; 2], pitch: usize) -> Self {
        Self { offset: 0, shape: vec![rows, columns], strides: vec![signed(pitch), 1] }
    }

    /// Any strides, one for each axis. They may be negative, and in a source also zero.
    pub fn strided(offset: usize, shape: &[usize], strides: &[isize]) -> Result<Self> {
        if shape.len() != strides.len() {
            return Err(error!(
                Argument,
                "the shape {shape:?} needs {} strides, not {strides:?}",
                shape.len()
            ));
        }
        Ok(Self { offset, shape: shape.to_vec(), strides: strides.to_vec() })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Keeps `range` of an axis.
    pub fn slice(mut self, axis: usize, range: Range<usize>) -> Result<Self> {
        check_axes(&[axis], &self.shape)?;
        if range.start > range.end || range.end > self.shape[axis] {
            return Err(error!(
                Argument,
                "{range:?} is not within axis {axis} of the shape {:?}", self.shape
            ));
        }
        self.advance(axis, range.start);
        self.shape[axis] = range.len();
        Ok(self)
    }

    /// Keeps every `step`th value along an axis. A negative step goes backwards from the end.
    pub fn step(mut self, axis: usize, step: isize) -> Result<Self> {
        check_axes(&[axis], &self.shape)?;
        if step == 0 {
            return Err(error!(Argument, "a step must not be zero"));
        }
        if step < 0 {
            self.advance(axis, self.shape[axis].saturating_sub(1));
        }
        self.shape[axis] = self.shape[axis].div_ceil(step.unsigned_abs());
        self.strides[axis] = self.strides[axis].saturating_mul(step);
        Ok(self)
    }

    /// Reorders the axes: the new axis n is the old `axes[n]`.
    pub fn permute(self, axes: &[usize]) -> Result<Self> {
        check_axes(axes, &self.shape)?;
        if axes.len() != self.shape.len() {
            return Err(error!(Argument, "{axes:?} must name every axis of the shape {:?}", self.shape));
        }
        let (shape, strides) = axes.iter().map(|&axis| (self.shape[axis], self.strides[axis])).unzip();
        Ok(Self { shape, strides, ..self })
    }

    fn advance(&mut self, axis: usize, steps: usize) {
        let distance = self.strides[axis].saturating_mul(signed(steps));
        self.offset = self.offset.checked_add_signed(distance).unwrap_or(usize::MAX);
    }

    pub(crate) fn count(&self) -> usize {
        self.shape.iter().fold(1, |count, &length| length.saturating_mul(count))
    }

    /// Checks that every value lies among `count`.
    pub(crate) fn check_within(&self, count: usize) -> Result<()> {
        let reach = |sign: i128| {
            let spans = self
                .shape
                .iter()
                .zip(&self.strides)
                .map(|(&length, &stride)| (length as i128 - 1) * stride as i128);
            spans.filter(|span| span.signum() == sign).fold(self.offset as i128, i128::saturating_add)
        };
        if self.count() == 0 || (reach(-1) >= 0 && reach(1) < count as i128) {
            return Ok(());
        }
        Err(error!(
            Argument,
            "{self:?} reaches from value {} to {}, but there are {count} values",
            reach(-1),
            reach(1)
        ))
    }

    /// Checks that each axis steps over all of the finer ones, so that no value is written twice.
    pub(crate) fn check_distinct(&self) -> Result<()> {
        let mut axes: Vec<_> =
            self.strides.iter().map(|stride| stride.unsigned_abs()).zip(self.shape.iter().copied()).collect();
        axes.sort_unstable();
        let mut long_axes = axes.into_iter().filter(|&(_, length)| length > 1 && self.count() > 0);
        let reach = long_axes
            .try_fold(0, |reach, (stride, length)| (stride > reach).then(|| reach + stride * (length - 1)));
        reach
            .map(drop)
            .ok_or_else(|| error!(Argument, "{self:?} cannot be written to, since its axes overlap"))
    }
}

/// Checks that `axes` are different axes of `shape`.
pub(crate) fn check_axes(axes: &[usize], shape: &[usize]) -> Result<()> {
    for (place, axis) in axes.iter().enumerate() {
        if *axis >= shape.len() {
            let count = shape.len();
            return Err(error!(
                Argument,
                "there is no axis {axis} in the shape {shape:?}, whose {count} axes count from 0"
            ));
        }
        if axes[..place].contains(axis) {
            return Err(error!(Argument, "axis {axis} is repeated in {axes:?}. Name each once"));
        }
    }
    Ok(())
}
