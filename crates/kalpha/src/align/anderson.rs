//! Anderson's acceleration of an iteration that adds a step to some values.
//!
//! A slow drift is nearly absorbed by the volume, so each round corrects only a small part of it. The last few rounds
//! together show where the steps lead.

use std::collections::VecDeque;

use crate::cholesky::{Cholesky, add_scaled, dot};

/// The most earlier rounds that are used.
const DEPTH: usize = 6;
/// The damping of rounds that are nearly alike, as a share of their own squares.
const RIDGE: f64 = 1e-3;
/// A change is at most this many times as large as the plain step.
const MOST_GAIN: f64 = 10.0;

struct Round {
    step: Vec<f64>,
    /// The values after the step.
    stepped: Vec<f64>,
}

#[derive(Default)]
pub(super) struct Anderson {
    rounds: VecDeque<Round>,
}

impl Anderson {
    /// The change to make to some `values`, in place of their plain `step`.
    pub fn change(&mut self, values: &[f64], step: Vec<f64>) -> Vec<f64> {
        let stepped = values.iter().zip(&step).map(|(value, step)| value + step).collect();
        if self.rounds.len() > DEPTH {
            self.rounds.pop_front();
        }
        self.rounds.push_back(Round { step: step.clone(), stepped });

        let step_changes = self.differences(|round| &round.step);
        let products =
            |row: usize| step_changes[..=row].iter().map(|other| dot(&step_changes[row], other)).collect();
        let mut factors: Vec<_> = step_changes.iter().map(|change| dot(change, &step)).collect();
        Cholesky::with_ridge((0..factors.len()).map(products).collect(), RIDGE).solve(&mut factors);
        let mut change = step.clone();
        for (difference, factor) in self.differences(|round| &round.stepped).iter().zip(factors) {
            add_scaled(&mut change, -factor, difference);
        }
        // The volume changes from round to round too, so the steps may seem to lead backwards, or far away.
        if dot(&change, &step) < 0.0 {
            self.rounds.drain(..self.rounds.len() - 1);
            return step;
        }
        let gain = (dot(&change, &change) / dot(&step, &step)).sqrt();
        if gain > MOST_GAIN {
            change.iter_mut().for_each(|value| *value *= MOST_GAIN / gain);
        }
        change
    }

    /// How one part of the rounds has changed from each to the next.
    fn differences(&self, part: fn(&Round) -> &[f64]) -> Vec<Vec<f64>> {
        let pairs = self.rounds.iter().zip(self.rounds.iter().skip(1));
        pairs
            .map(|(one, next)| part(next).iter().zip(part(one)).map(|(next, one)| next - one).collect())
            .collect()
    }
}
