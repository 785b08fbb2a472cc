//! All sinograms that some object could give in one geometry, at the resolution of a few windows along the row.
//!
//! An object within the radius R has the line integrals Σ cₙₖ √(1 - s²) Uₙ(s) exp(i k θ), where s R is a ray's distance from
//! the axis, Uₙ is Chebyshev's polynomial of the second kind, and k is n, n - 2, ..., -n. In a fan, θ is the view's angle
//! less the ray's angle in the fan. The coefficients are taken as random, with a variance that falls with n. Ridge regression
//! then gives the part of a sinogram that no object explains.
//!
//! A constant for each view and one for each window are left free, so that a changing beam and stripes do not count.

use num_complex::Complex64;

use super::windows::Windows;
use crate::checks::binned::Binned;
use crate::cholesky::{Cholesky, add_scaled, dot};

/// The variance of a coefficient falls as this power of n.
const SPECTRUM: i32 = -3;
/// The variance of the noise that the regression allows for, as a share of the sinogram's variance.
const RIDGE: f64 = 5e-4;
/// A mode is left out if its variance, summed over the views, is below this many times the ridge.
const WEAKEST: f64 = 3.0;
/// Orders are kept until a window's response to them has fallen by this many deviations of its Gaussian.
const BANDWIDTH: f64 = 3.2;
/// No order is higher than this, which bounds the work.
const HIGHEST_ORDER: usize = 110;

/// A sample that is wider than the view is taken to reach this many times as far from the axis as the view does.
const BEYOND_THE_VIEW: f64 = 2.0;

/// One way in which the windows can vary together, as a harmonic of the angle. It has a cosine and a sine coefficient.
struct Mode {
    harmonic: usize,
    /// The real and the imaginary part of its value in each window.
    parts: [Vec<f64>; 2],
}

pub(super) struct Model {
    windows: usize,
    modes: Vec<Mode>,
    /// For each harmonic, its cosine and its sine in each view, less their means.
    waves: Vec<[Vec<f64>; 2]>,
    normal_equations: Cholesky,
}

impl Model {
    pub fn new(binned: &Binned, windows: &Windows, angles: &[f64], center: f64) -> Self {
        let modes = modes(binned, windows, center, angles.len());
        let harmonics = modes.last().map_or(0, |mode| mode.harmonic);
        let waves = powers(angles, harmonics).iter().map(|wave| parts_without_means(wave)).collect();
        let normal_equations = Cholesky::new(normal_matrix(&modes, angles));
        Self { windows: windows.count(), modes, waves, normal_equations }
    }

    /// The factor by which a squared misfit is raised, for the freedom that this model has. A short arc of angles, or a few
    /// views, could otherwise explain anything.
    pub fn occam_factor(&self) -> f64 {
        let values = self.waves[0][0].len() * self.windows;
        let coefficients = 2 * self.modes.len();
        ((self.normal_equations.log_determinant() - coefficients as f64 * RIDGE.ln()) / values as f64).exp()
    }

    /// The part of `values`, `[view, window]`, that no object explains. Its product with the values is the squared misfit.
    pub fn residual(&self, values: &[f64]) -> Vec<f64> {
        let mut residual = centred(values, self.windows);
        let spectra: Vec<_> = self
            .waves
            .iter()
            .map(|wave| wave.each_ref().map(|part| self.along_views(&residual, part)))
            .collect();
        let project = |Mode { harmonic, parts: [real, imaginary] }: &Mode| {
            let [cosine, sine] = &spectra[*harmonic];
            [dot(real, cosine) - dot(imaginary, sine), dot(real, sine) + dot(imaginary, cosine)]
        };
        let mut coefficients: Vec<_> = self.modes.iter().flat_map(project).collect();
        self.normal_equations.solve(&mut coefficients);

        let mut fitted = vec![[vec![0.0; self.windows], vec![0.0; self.windows]]; self.waves.len()];
        for (Mode { harmonic, parts: [real, imaginary] }, &[first, second]) in
            self.modes.iter().zip(coefficients.as_chunks().0)
        {
            let [cosine, sine] = &mut fitted[*harmonic];
            add_scaled(cosine, first, real);
            add_scaled(cosine, second, imaginary);
            add_scaled(sine, second, real);
            add_scaled(sine, -first, imaginary);
        }
        for (wave, amplitudes) in self.waves.iter().flatten().zip(fitted.iter().flatten()) {
            for (line, height) in residual.chunks_mut(self.windows).zip(wave) {
                add_scaled(line, -height, amplitudes);
            }
        }
        residual
    }

    /// For each window, the sum over the views of its values times `weights`.
    fn along_views(&self, values: &[f64], weights: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.windows];
        values
            .chunks(self.windows)
            .zip(weights)
            .for_each(|(line, &weight)| add_scaled(&mut sums, weight, line));
        sums
    }
}

fn without_mean(mut values: Vec<f64>) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    values
}

/// Values of `[view, window]`, less the mean of each view and of each window.
pub(in crate::checks) fn centred(values: &[f64], windows: usize) -> Vec<f64> {
    let mut centred: Vec<_> = values.chunks(windows).flat_map(|line| without_mean(line.to_vec())).collect();
    let mut means = vec![0.0; windows];
    centred
        .chunks(windows)
        .for_each(|line| add_scaled(&mut means, windows as f64 / values.len() as f64, line));
    centred.chunks_mut(windows).for_each(|line| add_scaled(line, -1.0, &means));
    centred
}

/// The real parts and the imaginary parts of some values, each less their mean.
fn parts_without_means(values: &[Complex64]) -> [Vec<f64>; 2] {
    let (real, imaginary) = values.iter().map(|value| (value.re, value.im)).unzip();
    [without_mean(real), without_mean(imaginary)]
}

/// The columns from the axis to the outermost ray that may meet the object.
fn reach(binned: &Binned, center: f64) -> f64 {
    let [left, right] = binned.ends.map(|end| (end - center).abs());
    let is_far_side_cut = binned.is_cut[usize::from(right > left)];
    left.max(right) * if is_far_side_cut { BEYOND_THE_VIEW } else { 1.0 }
}

/// The modes of each harmonic in rising order, without those that are too weak to show in so many `views`.
fn modes(binned: &Binned, windows: &Windows, center: f64, views: usize) -> Vec<Mode> {
    let reach = reach(binned, center);
    let highest = ((BANDWIDTH * reach / windows.deviation) as usize).clamp(2, HIGHEST_ORDER);
    let offsets = (0..binned.columns).map(|column| column as f64 - center);
    let from_axis = |offset: f64| offset * binned.fan_angle(offset).cos();
    // With s = cos φ, √(1 - s²) Uₙ(s) is sin((n + 1) φ).
    let phases: Vec<_> = offsets
        .clone()
        .map(|offset| (from_axis(offset) / from_axis(reach)).clamp(-1.0, 1.0).acos())
        .collect();
    let profiles = powers(&phases, highest + 1);
    let turns = powers(&offsets.map(|offset| -binned.fan_angle(offset)).collect::<Vec<_>>(), highest);
    let in_windows = |order: usize, harmonic: usize| {
        let deviation = ((order + 2) as f64).powi(SPECTRUM).sqrt();
        let columns = profiles[order + 1]
            .iter()
            .zip(&turns[harmonic])
            .map(|(profile, turn)| deviation * profile.im * turn);
        let (real, imaginary): (Vec<_>, Vec<_>) = columns.map(|value| (value.re, value.im)).unzip();
        let [real, imaginary] = [real, imaginary].map(|part| without_mean(windows.averages(&part)));
        real.into_iter().zip(imaginary).map(|(re, im)| Complex64::new(re, im)).collect::<Vec<_>>()
    };
    // In parallel beam an order's values are the same in every harmonic, so each covariance extends that of two harmonics above.
    let is_parallel = binned.source_detector.is_none();
    let mut covariances = vec![vec![vec![Complex64::ZERO; windows.count()]; windows.count()]; highest + 3];
    for harmonic in (1..=highest).rev() {
        if is_parallel {
            covariances[harmonic] = covariances[harmonic + 2].clone();
        }
        for order in (harmonic..=if is_parallel { harmonic } else { highest }).step_by(2) {
            let values = in_windows(order, harmonic);
            for (entries, own) in covariances[harmonic].iter_mut().zip(&values) {
                entries.iter_mut().zip(&values).for_each(|(entry, other)| *entry += own * other.conj());
            }
        }
    }

    let trace = |matrix: &Vec<Vec<Complex64>>| (0..matrix.len()).map(|row| matrix[row][row].re).sum::<f64>();
    let variance = covariances.iter().map(trace).sum::<f64>() / windows.count() as f64 + f64::MIN_POSITIVE;
    let least_variance = WEAKEST * RIDGE * variance / views as f64;
    let of_harmonic = |(harmonic, covariance)| {
        let as_mode = move |values: Vec<Complex64>| {
            let (real, imaginary) =
                values.iter().map(|value| value / variance.sqrt()).map(|value| (value.re, value.im)).unzip();
            Mode { harmonic, parts: [real, imaginary] }
        };
        strongest_vectors(covariance, least_variance).into_iter().map(as_mode)
    };
    (0..).zip(covariances).flat_map(of_harmonic).collect()
}

/// exp(i m φ) for each m from 0 to `highest`, and each of the `phases`.
fn powers(phases: &[f64], highest: usize) -> Vec<Vec<Complex64>> {
    let steps: Vec<_> = phases.iter().copied().map(Complex64::cis).collect();
    let next =
        |last: &Vec<Complex64>| Some(last.iter().zip(&steps).map(|(last, step)| last * step).collect());
    std::iter::successors(Some(vec![Complex64::ONE; steps.len()]), next).take(highest + 1).collect()
}

/// Vectors whose outer products sum to a covariance matrix, but for variances below `least`. This is Cholesky's method with
/// pivoting.
fn strongest_vectors(mut covariance: Vec<Vec<Complex64>>, least: f64) -> Vec<Vec<Complex64>> {
    let mut vectors = Vec::new();
    for _ in 0..covariance.len() {
        let variance = |row: &usize| covariance[*row][*row].re;
        let strongest = (0..covariance.len()).max_by(|one, other| variance(one).total_cmp(&variance(other)));
        let Some(pivot) = strongest.filter(|pivot| variance(pivot) > least) else { break };
        let vector: Vec<_> =
            covariance.iter().map(|entries| entries[pivot] / variance(&pivot).sqrt()).collect();
        for (entries, own) in covariance.iter_mut().zip(&vector) {
            entries.iter_mut().zip(&vector).for_each(|(entry, other)| *entry -= own * other.conj());
        }
        vectors.push(vector);
    }
    vectors
}

/// The lower triangle of the products of all modes' real and imaginary parts over the views and the windows, plus the ridge.
fn normal_matrix(modes: &[Mode], angles: &[f64]) -> Vec<Vec<f64>> {
    let highest = modes.last().map_or(0, |mode| mode.harmonic);
    let sums: Vec<Complex64> = powers(angles, 2 * highest).iter().map(|values| values.iter().sum()).collect();
    let views = angles.len() as f64;
    let mut rows = Vec::new();
    for (number, Mode { harmonic, parts: [real, imaginary] }) in modes.iter().enumerate() {
        let mut of_real = Vec::with_capacity(2 * number + 2);
        let mut of_imaginary = Vec::with_capacity(2 * number + 2);
        for other in &modes[..=number] {
            let [real_real, real_imaginary] = other.parts.each_ref().map(|part| dot(real, part));
            let [imaginary_real, imaginary_imaginary] =
                other.parts.each_ref().map(|part| dot(imaginary, part));
            let means =
                [sums[other.harmonic], sums[other.harmonic].conj()].map(|sum| sums[*harmonic] * sum / views);
            // These are the sums of z w and of z w̄, where z and w are the values of the two modes.
            let plain = Complex64::new(real_real - imaginary_imaginary, real_imaginary + imaginary_real)
                * (sums[harmonic + other.harmonic] - means[0]);
            let conjugated = Complex64::new(real_real + imaginary_imaginary, imaginary_real - real_imaginary)
                * (sums[harmonic - other.harmonic] - means[1]);
            of_real.extend([(plain + conjugated).re / 2.0, (plain - conjugated).im / 2.0]);
            of_imaginary.extend([(plain + conjugated).im / 2.0, (conjugated - plain).re / 2.0]);
        }
        of_real.pop();
        of_real[2 * number] += RIDGE;
        of_imaginary[2 * number + 1] += RIDGE;
        rows.extend([of_real, of_imaginary]);
    }
    rows
}
