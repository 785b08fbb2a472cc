//! How well some sinograms fit a geometry: can any object explain these views at these angles?
//!
//! The *misfit* is the root mean square of what no object explains, over that of what changes from view to view. No fixed
//! misfit parts right from wrong, since noise and beam hardening set its level. So the callers compare geometries.

mod model;
mod shifts;
#[cfg(test)]
mod tests;
mod windows;

use glam::{DMat3, DVec3};

use self::model::Model;
pub(super) use self::model::centred;
use self::windows::Windows;
use super::binned::Binned;
use crate::cholesky::dot;

/// The most steps towards the best centre.
const CENTER_STEPS: usize = 4;

/// The number of windows along a row.
#[derive(Clone, Copy)]
pub(super) enum Resolution {
    /// For trying many geometries.
    Coarse = 7,
    /// For judging between a few.
    Fine = 14,
}

/// Some sinograms, ready to be fitted. Columns are binned ones.
pub(super) struct Fitter<'a> {
    binned: &'a Binned,
    coarse: Reduced,
    fine: Reduced,
}

/// The sinograms at one resolution.
struct Reduced {
    windows: Windows,
    /// For each row, `[view, window]`.
    averages: Vec<Vec<f64>>,
    derivatives: Vec<Vec<f64>>,
    /// The sum of the squares of all that changes from view to view.
    variation: f64,
}

/// The fit of one list of angles, at its own best centre.
#[derive(Debug, Clone)]
pub(super) struct Fit {
    pub center: f64,
    pub misfit: f64,
    /// The misfit, raised for the freedom that the geometry leaves the object.
    pub score: f64,
    /// Each row's part of the squared misfit.
    rows: Vec<f64>,
}

impl Fit {
    /// Whether its misfit and its score are under a `share` of another fit's, and it is better in at least two thirds of the rows.
    pub fn beats(&self, other: &Self, share: f64) -> bool {
        let better_rows = self.rows.iter().zip(&other.rows).filter(|(own, other)| own < other).count();
        self.misfit < share * other.misfit
            && self.score < share * other.score
            && 3 * better_rows >= 2 * self.rows.len()
    }
}

impl Reduced {
    fn new(resolution: Resolution, sinograms: &[Vec<f64>], columns: usize) -> Self {
        let windows = Windows::new(resolution as usize, columns);
        let averages: Vec<_> = sinograms.iter().map(|row| windows.averages(row)).collect();
        let derivatives = sinograms.iter().map(|row| windows.derivatives(row)).collect();
        let variation = averages.iter().map(|row| dot(&centred(row, windows.count()), row)).sum();
        Self { windows, averages, derivatives, variation }
    }
}

impl<'a> Fitter<'a> {
    pub fn new(binned: &'a Binned) -> Self {
        let [coarse, fine] = [Resolution::Coarse, Resolution::Fine]
            .map(|resolution| Reduced::new(resolution, &binned.rows, binned.columns));
        Self { binned, coarse, fine }
    }

    /// The root mean square of what changes from view to view, as an attenuation.
    pub fn change(&self) -> f64 {
        (self.fine.variation / self.fine.averages.iter().map(Vec::len).sum::<usize>() as f64).sqrt()
    }

    fn reduced(&self, resolution: Resolution) -> &Reduced {
        match resolution {
            Resolution::Coarse => &self.coarse,
            Resolution::Fine => &self.fine,
        }
    }

    /// Fits some angles, at the best centre near `start`.
    pub fn fit(&self, resolution: Resolution, angles: &[f64], start: f64) -> Fit {
        let deviation = self.reduced(resolution).windows.deviation;
        let mut fit = self.fit_near(resolution, angles, start);
        let mut last = start;
        for _ in 1..CENTER_STEPS {
            if (fit.center - last).abs() < 0.2 * deviation {
                break;
            }
            last = fit.center;
            fit = self.fit_near(resolution, angles, last);
        }
        fit
    }

    /// Fits some angles about a centre, and takes one step of Gauss and Newton's towards a better one.
    pub fn fit_near(&self, resolution: Resolution, angles: &[f64], center: f64) -> Fit {
        let Reduced { windows, averages, derivatives, variation } = self.reduced(resolution);
        let model = Model::new(self.binned, windows, angles, center);
        // A row's squared misfit is a parabola in the step.
        let parabola = |(averages, derivatives): (&Vec<f64>, &Vec<f64>)| {
            let residual = model.residual(averages);
            DVec3::new(
                dot(&residual, averages),
                2.0 * dot(&residual, derivatives),
                dot(&model.residual(derivatives), derivatives),
            )
        };
        let parabolas: Vec<_> = averages.iter().zip(derivatives).map(parabola).collect();
        let all: DVec3 = parabolas.iter().sum();
        let longest = 0.7 * windows.deviation;
        let step = (-all.y / (2.0 * all.z + f64::MIN_POSITIVE)).clamp(-longest, longest);
        let squared =
            |parabola: &DVec3| parabola.dot(DVec3::new(1.0, step, step * step)).max(0.0) / variation;
        let factor = model.occam_factor();

        Fit {
            center: center + step,
            misfit: squared(&all).sqrt(),
            score: (factor * squared(&all)).sqrt(),
            rows: parabolas.iter().map(squared).collect(),
        }
    }

    /// The column about which the sample's centroid circles, if the sample is wholly in view.
    pub fn center_of_centroid(&self, angles: &[f64]) -> Option<f64> {
        let columns = self.binned.columns;
        if !self.binned.is_whole() {
            return None;
        }
        let mut normal = DMat3::ZERO;
        let mut sums = DVec3::ZERO;
        for (view, angle) in angles.iter().enumerate() {
            let mut mass = 0.0;
            let mut moment = 0.0;
            for line in self.binned.rows.iter().map(|row| &row[view * columns..][..columns]) {
                let air = line[0].midpoint(line[columns - 1]);
                mass += line.iter().map(|value| value - air).sum::<f64>();
                moment +=
                    (0..).zip(line).map(|(column, value)| f64::from(column) * (value - air)).sum::<f64>();
            }
            let terms = DVec3::new(1.0, angle.cos(), angle.sin());
            normal += DMat3::from_cols(terms, terms * terms.y, terms * terms.z) * mass;
            sums += terms * moment;
        }
        let center = (normal.try_inverse()? * sums).x;
        (0.0..columns as f64).contains(&center).then_some(center)
    }
}
