//! Warnings about lines that are valid but are unlikely to be what was meant.
//!
//! To find wrapped coordinates, the line is run at the corners, edges and middle of a frame, with the images
//! unknown. So a guard such as `x > 0 ? x - 1 : 0` raises no false alarm.

use std::ops::Range;

use crate::diagnostic::Span;
use crate::program::{Given, Op, Program, RESULT, Source, Step};
use crate::types::Scalar;

/// Loops are followed for this many steps from each pixel.
const PATIENCE: usize = 10_000;

/// Each element of each variable, where it is known.
type Variables = Vec<Vec<Option<u64>>>;

impl Program {
    /// What the user should know before this runs on some `rows` of some `frames`, each of `[height, width]`.
    pub fn warnings(
        &self,
        shape: [usize; 2],
        [frames, rows]: [Range<usize>; 2],
        defines: &[f64],
    ) -> Vec<String> {
        let probes = |Range { start, end }: Range<usize>| {
            [start, start.midpoint(end), end.saturating_sub(1).max(start)]
        };
        let [first, _, last] = probes(frames);
        let rows = probes(rows);
        let columns = probes(0..shape[1]);
        let mut pixels = [first, last]
            .into_iter()
            .flat_map(|frame| rows.map(|row| columns.map(|column| [frame, row, column])))
            .flatten();
        let wrap = pixels.find_map(|[frame, row, column]| {
            let (span, meant, value) = self.first_wrap(shape, defines, [frame, row, column])?;
            let message = format!(
                "this is unsigned, so in frame {frame} at x={column}, y={row} it wraps to {value} and is not {meant}. If that is not meant, \
                 compute with (int)x, (int)y and (int)sizeX"
            );
            Some(span.show(&self.text, &message))
        });
        let unwritten = "the line may end without assigning out_px, and such pixels are 0. To keep their values, \
            start it with `out_px = v;`";
        let doubts = self.doubts.iter().map(|(span, message)| span.show(&self.text, message));
        wrap.into_iter().chain(doubts).chain(self.may_leave_unwritten.then(|| unwritten.to_owned())).collect()
    }

    /// Where a small negative number is taken for a huge one, and the two.
    fn first_wrap(
        &self,
        shape: [usize; 2],
        defines: &[f64],
        [frame, row, column]: [usize; 3],
    ) -> Option<(Span, i128, u64)> {
        let mut values = self.fixed_values(shape, defines);
        let mut state: Option<Variables> =
            Some(self.variables.iter().map(|(_, length)| vec![None; *length]).collect());
        let mut waiting = vec![None; self.labels];
        let mut places = vec![0; self.labels];
        let mut next = 0;
        let mut spent = 0;
        while let Some(&step) = self.steps.get(next) {
            (next, spent) = (next + 1, spent + 1);
            if let Step::Label(label) = step {
                places[label.0] = next;
                self.merge(&mut state, waiting[label.0].take());
            }
            let Some(variables) = &mut state else { continue };
            match step {
                Step::Let(register, source) => {
                    values[register.0] = match source {
                        Source::Given(Given::Column) => Some(column as u64),
                        Source::Given(Given::Row) => Some(row as u64),
                        Source::Given(Given::Index) => Some((row * shape[1] + column) as u64),
                        Source::Given(Given::Frame) => Some(frame as u64),
                        Source::Load(variable, index) => {
                            values[index.0].and_then(|index| *variables[variable.0].get(index as usize)?)
                        }
                        Source::Apply(Op::Select, [a, b, condition]) => match values[condition.0] {
                            Some(holds) => values[if holds != 0 { a.0 } else { b.0 }],
                            None => either(self.registers[register.0], values[a.0], values[b.0]),
                        },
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
                    let scalar = self.registers[register.0];
                    if let Some(bits) = suspect(scalar, values[register.0]) {
                        return Some((span, scalar.signed().decode(bits), bits));
                    }
                }
                Step::Check(condition, _) if values[condition.0] == Some(0) => state = None,
                Step::Jump(label) => self.merge(&mut waiting[label.0], state.take()),
                Step::JumpUnless(condition, label) => match values[condition.0] {
                    Some(0) => self.merge(&mut waiting[label.0], state.take()),
                    None => self.merge(&mut waiting[label.0], state.clone()),
                    Some(_) => {}
                },
                Step::Repeat(label) if spent < PATIENCE => next = places[label.0],
                Step::Repeat(_) => state = None,
                Step::Check(..) | Step::Label(_) => {}
            }
        }
        None
    }

    /// Joins two ways to one place.
    fn merge(&self, state: &mut Option<Variables>, other: Option<Variables>) {
        let (Some(known), Some(other)) = (&mut *state, &other) else {
            *state = state.take().or(other);
            return;
        };
        for ((known, other), (scalar, _)) in known.iter_mut().zip(other).zip(&self.variables) {
            known.iter_mut().zip(other).for_each(|(known, &other)| *known = either(*scalar, *known, other));
        }
    }
}

/// An unsigned value, if it has wrapped. A hash is as likely to be any number, so only those just below zero count.
fn suspect(scalar: Scalar, value: Option<u64>) -> Option<u64> {
    let least = if scalar == Scalar::ULong { -1 << 32 } else { -1 << 14 };
    value.filter(|&bits| !scalar.is_signed() && (least..0).contains(&scalar.signed().decode(bits)))
}

/// What is known of a value that may be either of two. One that has wrapped is followed further.
fn either(scalar: Scalar, one: Option<u64>, other: Option<u64>) -> Option<u64> {
    if one == other { one } else { suspect(scalar, one).or(suspect(scalar, other)) }
}

/// Whether there is a way through `steps` that stores no result.
pub(crate) fn may_leave_unwritten(steps: &[Step], labels: usize) -> bool {
    let mut unwritten = true;
    let mut unwritten_at = vec![false; labels];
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
