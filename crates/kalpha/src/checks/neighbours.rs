//! Comparing each view with what the views beside it predict. That shows the noise, jitter and jumps.

use super::binned::{Binned, slope};
use crate::rank::median;

/// A view is not predicted from neighbours whose spacing is more uneven than this factor.
const MOST_UNEVENNESS: f64 = 12.0;
/// Jitter is shifts that explain this share of all errors of prediction.
const JITTER_EXPLAINS: f64 = 0.5;
/// A jump is a shift that explains this share of its view's error, and is this many times the usual shift.
const JUMP_EXPLAINS: f64 = 0.6;
const JUMP_STANDS_OUT: f64 = 10.0;

/// How one view differs from its prediction.
struct Surprise {
    view: usize,
    /// The sum of the squares of the differences, and the part of that which the shift explains.
    squares: f64,
    explained: f64,
    /// In columns.
    shift: f64,
    /// The variance of the differences, if each view has a noise of 1.
    gain: f64,
}

pub(super) struct Neighbours {
    surprises: Vec<Surprise>,
    /// The mismatch that noise and the steps between views would leave even between views that agree.
    pub floor: f64,
}

/// Abrupt motion across the axis, in binned columns.
#[derive(Debug, Clone, Copy)]
pub(super) enum Abrupt {
    Jitter {
        deviation: f64,
    },
    /// `view` counts among the sampled views.
    Jump {
        view: usize,
        size: f64,
    },
}

impl Neighbours {
    /// `places` order the views, and may be their angles or their times.
    pub fn new(binned: &Binned, places: &[f64]) -> Self {
        let rows = binned.blurred();
        let mut order: Vec<_> = (0..places.len()).collect();
        order.sort_by(|&one, &other| places[one].total_cmp(&places[other]));
        let surprises: Vec<_> = order.windows(5).filter_map(|views| surprise(&rows, views, places)).collect();
        let changes = rows.iter().flat_map(|row| super::fit::centred(row, binned.columns));
        let variance = changes.map(|change| change * change).sum::<f64>() / places.len() as f64;
        let mut noises: Vec<_> = surprises.iter().map(|surprise| surprise.squares / surprise.gain).collect();
        let floor =
            if 2 * noises.len() < places.len() { f64::INFINITY } else { median(&mut noises) / variance };
        Self { surprises, floor }
    }

    pub fn motion(&self) -> Option<Abrupt> {
        let mut sizes: Vec<_> = self.surprises.iter().map(|own| own.shift.abs() / own.gain.sqrt()).collect();
        let mut shares: Vec<_> = self.surprises.iter().map(|own| own.explained / own.squares).collect();
        let largest = self.surprises.iter().max_by(|one, other| one.explained.total_cmp(&other.explained))?;
        let usual = median(&mut sizes);
        if median(&mut shares) > JITTER_EXPLAINS {
            // The median magnitude of a normal variable is 0.67 deviations.
            return Some(Abrupt::Jitter { deviation: usual / 0.67 });
        }
        let is_jump = largest.explained > JUMP_EXPLAINS * largest.squares
            && largest.shift.abs() > JUMP_STANDS_OUT * usual;
        // Beside a jump, half of a view's neighbours have moved.
        is_jump.then(|| Abrupt::Jump { view: largest.view, size: 2.0 * largest.shift.abs() })
    }
}

/// Predicts the middle one of five `views` by a cubic through the others.
fn surprise(rows: &[Vec<f64>], views: &[usize], places: &[f64]) -> Option<Surprise> {
    let width = rows[0].len() / places.len();
    let steps = || views.windows(2).map(|pair| places[pair[1]] - places[pair[0]]);
    if steps().fold(0.0, f64::max) >= MOST_UNEVENNESS * steps().fold(f64::MAX, f64::min) {
        return None;
    }
    let view = views[2];
    let others = [0, 1, 3, 4].map(|rank| views[rank]);
    let weight = |own: usize| {
        let factor = |&other: &usize| (places[view] - places[other]) / (places[own] - places[other]);
        others.iter().filter(|&&other| other != own).map(factor).product::<f64>()
    };
    let weights = others.map(weight);
    let [mut squares, mut products, mut slopes] = [0.0; 3];
    for row in rows {
        let line = |view: usize| &row[view * width..][..width];
        let predicted = |column: usize| {
            others.iter().zip(weights).map(|(&other, weight)| weight * line(other)[column]).sum::<f64>()
        };
        let differences: Vec<_> = (0..width).map(|column| line(view)[column] - predicted(column)).collect();
        let mean = differences.iter().sum::<f64>() / width as f64;
        for (column, difference) in differences.iter().enumerate() {
            let slope = slope(line(view), column);
            squares += (difference - mean).powi(2);
            products += (difference - mean) * slope;
            slopes += slope * slope;
        }
    }
    let shift = products / slopes;
    let gain = 1.0 + weights.iter().map(|weight| weight * weight).sum::<f64>();
    (shift.is_finite() && squares > 0.0).then_some(Surprise {
        view,
        squares,
        explained: shift * products,
        shift,
        gain,
    })
}
