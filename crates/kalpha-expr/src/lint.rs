//! Warnings about lines that are valid but are unlikely to be what was meant.
//!
//! To find wrapped coordinates, the line is run at the corners, edges and middle of a frame, with the images
//! unknown. So a guard such as `x > 0 ? x - 1 : 0` raises no false alarm.

use crate::diagnostic::Span;
use crate::program::{Given, Program, RESULT, Source, Step};
use crate::types::Scalar;

/// Loops are followed for this many steps from each pixel.
const MOST_STEPS: usize = 10_000;

/// Each element of each variable, where it is known.
type Variables = Vec<Vec<Option<u64>>>;

impl Program {
    /// What the user should know before this runs on frames of `[height, width]`.
    pub fn warnings(&self, shape: [usize; 2], defines: &[f64]) -> Vec<String> {
        let [rows, columns] = shape.map(|length| [0, length / 2, length.saturating_sub(1)]);
        let mut pixels = rows.into_iter().flat_map(|row| columns.map(|column| [row, column]));
        let wrap = pixels.find_map(|[row, column]| {
            let (span, meant, value) = self.first_wrap(shape, defines, [row, column])?;
            let message = format!(
                "this is unsigned, so at x={column}, y={row} it wraps to {value} and is not {meant}. If that is not meant, \
                 compute with (int)x, (int)y and (int)sizeX"
            );
            Some(span.show(&self.text, &message))
        });
        let unwritten = "the line may end without assigning out_px, and such pixels are 0. To keep their values, \
            start it with `out_px = v;`";
        wrap.into_iter().chain(self.may_leave_unwritten.then(|| unwritten.to_owned())).collect()
    }

    /// Where a small negative number is taken for a huge one, and the two.
    fn first_wrap(
        &self,
        shape: [usize; 2],
        defines: &[f64],
        [row, column]: [usize; 2],
    ) -> Option<(Span, i128, u64)> {
        let mut values = self.fixed_values(shape, defines);
        let mut state: Option<Variables> =
            Some(self.variables.iter().map(|(_, length)| vec![None; *length]).collect());
        let (mut waiting, mut places) = (vec![None; self.labels], vec![0; self.labels]);
        let (mut next, mut spent) = (0, 0);
        while let Some(&step) = self.steps.get(next) {
            (next, spent) = (next + 1, spent + 1);
            if let Step::Label(label) = step {
                places[label.0] = next;
                merge(&mut state, waiting[label.0].take());
            }
            let Some(variables) = &mut state else { continue };
            match step {
                Step::Let(register, source) => {
                    values[register.0] = match source {
                        Source::Given(Given::Column) => Some(column as u64),
                        Source::Given(Given::Row) => Some(row as u64),
                        Source::Given(Given::Index) => Some((row * shape[1] + column) as u64),
                        Source::Given(Given::Frame) => Some(0),
                        Source::Load(variable, index) => {
                            values[index.0].and_then(|index| *variables[variable.0].get(index as usize)?)
                        }
                        _ => self.folded(register, source, &values),
                    }
                }
                Step::Store { variable, index, value } => {
                    match values[index.0].and_then(|index| variables[variable.0].get_mut(index as usize)) {
                        Some(element) => *element = values[value.0],
                        None => variables[variable.0].fill(None),
                    }
                }
                Step::Watch(register, span) => {
                    // A hash is as likely to be any number, so only those just below zero count.
                    let scalar = self.registers[register.0];
                    let suspect = if scalar == Scalar::ULong { -1 << 32..0 } else { -1 << 14..0 };
                    if let Some(bits) =
                        values[register.0].filter(|&bits| suspect.contains(&scalar.signed().decode(bits)))
                    {
                        return Some((span, scalar.signed().decode(bits), bits));
                    }
                }
                Step::Check(condition, _) if values[condition.0] == Some(0) => state = None,
                Step::Jump(label) => merge(&mut waiting[label.0], state.take()),
                Step::JumpUnless(condition, label) => match values[condition.0] {
                    Some(0) => merge(&mut waiting[label.0], state.take()),
                    None => merge(&mut waiting[label.0], state.clone()),
                    Some(_) => {}
                },
                Step::Repeat(label) if spent < MOST_STEPS => next = places[label.0],
                Step::Repeat(_) => state = None,
                Step::Check(..) | Step::Label(_) => {}
            }
        }
        None
    }
}

/// Keeps what is known on both of two ways to one place.
fn merge(state: &mut Option<Variables>, other: Option<Variables>) {
    let (Some(known), Some(other)) = (&mut *state, &other) else {
        *state = state.take().or(other);
        return;
    };
    let pairs = known.iter_mut().flatten().zip(other.iter().flatten());
    pairs.filter(|(known, other)| **known != **other).for_each(|(known, _)| *known = None);
}

/// Whether there is a way through `steps` that stores no result.
pub(crate) fn may_leave_unwritten(steps: &[Step], labels: usize) -> bool {
    let (mut unwritten, mut unwritten_at) = (true, vec![false; labels]);
    for &step in steps {
        match step {
            Step::Store { variable: RESULT, .. } | Step::Repeat(_) => unwritten = false,
            Step::Label(label) => unwritten |= unwritten_at[label.0],
            Step::Jump(label) => unwritten_at[label.0] |= std::mem::take(&mut unwritten),
            Step::JumpUnless(_, label) => unwritten_at[label.0] |= unwritten,
            _ => {}
        }
    }
    unwritten
}
