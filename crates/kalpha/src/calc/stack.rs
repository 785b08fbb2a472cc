//! Which shapes go together.

use crate::ops::one_liner::MOST_PIXELS;

/// A shape, seen as frames.
#[derive(Clone, Copy)]
pub(super) struct Stack<'a> {
    pub shape: &'a [usize],
    /// The rows and columns.
    pub frame: [usize; 2],
    /// The axes before those.
    pub leading: &'a [usize],
}

impl<'a> Stack<'a> {
    pub fn of(shape: &'a [usize]) -> Self {
        match *shape {
            [] => Self { shape, frame: [1, 1], leading: &[] },
            [columns] => Self { shape, frame: [1, columns], leading: &[] },
            [ref leading @ .., rows, columns] => Self { shape, frame: [rows, columns], leading },
        }
    }

    pub fn frames(&self) -> usize {
        self.leading.iter().fold(1, |frames, &length| frames.saturating_mul(length))
    }

    /// The same `shapes`, in which each frame of one row or one column has been repeated to the size of the others.
    pub fn broadcast(shapes: &[&[usize]]) -> Vec<Vec<usize>> {
        let largest =
            [0, 1].map(|axis| shapes.iter().map(|shape| Stack::of(shape).frame[axis]).max().unwrap_or(1));
        let repeated = |shape: &&[usize]| {
            let own = Stack::of(shape);
            let frame = [0, 1].map(|axis| if own.frame[axis] == 1 { largest[axis] } else { own.frame[axis] });
            if frame == own.frame { shape.to_vec() } else { [own.leading, &frame].concat() }
        };
        shapes.iter().map(repeated).collect()
    }

    /// The shape of the result. Each of `shapes` must equal it, or be a single frame of it.
    pub fn common(
        shapes: &[&'a [usize]],
        name: impl Fn(usize) -> String,
    ) -> std::result::Result<Self, String> {
        let stacks = || shapes.iter().map(|shape| Self::of(shape)).enumerate();
        let rank =
            |(_, stack): &(usize, Self)| if stack.frames() == 1 { stack.shape.len() } else { usize::MAX };
        let (first, whole) = stacks().rev().max_by_key(rank).unwrap_or((0, Self::of(&[])));
        for (other, stack) in stacks() {
            let [height, width] = whole.frame;
            let [rows, columns] = stack.frame;
            let (difference, remedy) = if stack.frame != whole.frame {
                (
                    [format!("frames of {rows} rows x {columns} columns"), format!("{height} x {width}")],
                    "All must have one size",
                )
            } else if stack.leading != whole.leading && stack.frames() != 1 {
                let counts = [stack, whole]
                    .map(|stack| stack.leading.iter().map(usize::to_string).collect::<Vec<_>>().join(" x "));
                (
                    counts.map(|count| format!("{count} frames")),
                    "Give as many, or a single frame to serve them all",
                )
            } else {
                continue;
            };
            return Err(format!(
                "{} has {}, but {} has {}. {remedy}",
                name(other),
                difference[0],
                name(first),
                difference[1]
            ));
        }
        if whole.frame[0] * whole.frame[1] > MOST_PIXELS {
            return Err(format!(
                "{}: a frame may have 2^31 - 1 pixels. Store it as a stack of smaller ones",
                name(first)
            ));
        }
        Ok(whole)
    }
}
