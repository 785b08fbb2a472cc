//! The wavenumbers in a pulse, and the few that stand for them.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::{Detector, PLANCK_TIMES_LIGHT, SimulatorOptions};
use crate::choices::named_choices;
use crate::error::{Result, error};
use crate::random::Draws;

const SPIKES: usize = 15;
/// A Gaussian ends this many standard deviations from its middle.
const REACH: f64 = 5.0;
/// Narrower lines are as good as sharp, and this keeps their density finite.
const LEAST_BANDWIDTH: f64 = 1e-12;

named_choices! {
    /// The shape of a pulse's spectrum, where k is the geometry's wavenumber and B its bandwidth.
    Spectrum, "spectrum" {
        /// Even over k(1 ± B/2).
        #[default]
        TopHat = "tophat",
        /// With a standard deviation of kB.
        Gaussian = "gaussian",
        /// 15 Gaussian spikes of random area within k(1 ± B/2), new for each pulse.
        Sase = "sase",
        /// Two such Gaussians, either side of k.
        TwoColour = "twocolour",
        /// Linear between the points of a file.
        FromFile = "fromfile",
    }
}

/// Photons for each wavenumber, which add up to 1.
#[derive(Debug, Clone)]
pub(super) enum Density {
    /// Linear between these wavenumbers and densities.
    Points(Arc<[[f64; 2]]>),
    /// Gaussians of one standard deviation, by their middles and areas.
    Lines(f64, Vec<[f64; 2]>),
}

impl Density {
    /// That of SASE has its spikes evenly spread, until [`Density::of_pulse`].
    pub fn new(detector: &Detector, options: &SimulatorOptions) -> Result<Self> {
        let middle = detector.wavenumber();
        let width = middle * detector.bandwidth().max(LEAST_BANDWIDTH);
        let apart = options.colour_separation / 2.0;
        let density = match (options.spectrum, &options.spectrum_file) {
            (Spectrum::TopHat, _) => {
                Self::points(vec![[middle - width / 2.0, 1.0], [middle + width / 2.0, 1.0]])
            }
            (Spectrum::Gaussian, _) => Self::Lines(width, vec![[middle, 1.0]]),
            (Spectrum::TwoColour, _) => {
                Self::Lines(width, vec![[middle - apart, 0.5], [middle + apart, 0.5]])
            }
            (Spectrum::Sase, _) => {
                let spike = |number| {
                    [middle + width * (number as f64 / (SPIKES - 1) as f64 - 0.5), 1.0 / SPIKES as f64]
                };
                Self::Lines(options.spike_width, (0..SPIKES).map(spike).collect())
            }
            (Spectrum::FromFile, None) => {
                return Err(error!(Argument, "--spectrum fromfile needs --spectrum-file"));
            }
            (Spectrum::FromFile, Some(path)) => {
                let points = kalpha_io::crystfel::read_spectrum(path)?;
                if !(points[0][0] >= 0.01 && points[points.len() - 1][0] <= 1e3) {
                    return Err(error!(
                        Input,
                        "{}: its energies must be in keV, from 0.01 to 1000",
                        path.display()
                    ));
                }
                Self::points(
                    points
                        .into_iter()
                        .map(|[energy, weight]| [energy * 1e3 / PLANCK_TIMES_LIGHT, weight])
                        .collect(),
                )
            }
        };
        if density.span()[0] <= 0.0 {
            return Err(error!(
                Argument,
                "the {} spectrum is so wide that it reaches negative energies. Lower the geometry's bandwidth, \
                 --sase-spike-width or --twocol-separation",
                options.spectrum
            ));
        }
        Ok(density)
    }

    fn points(mut points: Vec<[f64; 2]>) -> Self {
        // Dark ends would take samples from the rest.
        let end = points.iter().rposition(|point| point[1] > 0.0).map_or(0, |last| last + 2);
        points.truncate(end);
        points.drain(..points.iter().position(|point| point[1] > 0.0).unwrap_or(0).saturating_sub(1));
        let highest = points.iter().map(|point| point[1]).fold(0.0, f64::max);
        points.iter_mut().for_each(|point| point[1] /= highest);
        let area: f64 =
            points.array_windows().map(|[low, high]| (high[0] - low[0]) * (low[1] + high[1]) / 2.0).sum();
        Self::Points(points.into_iter().map(|[wavenumber, weight]| [wavenumber, weight / area]).collect())
    }

    pub fn of_pulse(&self, kind: Spectrum, mut draws: Draws) -> Self {
        let (Self::Lines(deviation, even), Spectrum::Sase) = (self, kind) else { return self.clone() };
        let low = even[0][0];
        let high = even[SPIKES - 1][0];
        let spikes: Vec<_> =
            even.iter().map(|_| [low + (high - low) * draws.uniform(), draws.uniform()]).collect();
        let total: f64 = spikes.iter().map(|spike| spike[1]).sum();
        Self::Lines(*deviation, spikes.into_iter().map(|[middle, area]| [middle, area / total]).collect())
    }

    /// The same spectrum with all wavenumbers multiplied by `ratio`.
    pub fn stretched(self, ratio: f64) -> Self {
        match self {
            _ if ratio == 1.0 => self,
            Self::Points(points) => Self::Points(
                points.iter().map(|[wavenumber, density]| [wavenumber * ratio, density / ratio]).collect(),
            ),
            Self::Lines(deviation, lines) => Self::Lines(
                deviation * ratio,
                lines.iter().map(|&[middle, area]| [middle * ratio, area]).collect(),
            ),
        }
    }

    pub fn span(&self) -> [f64; 2] {
        let (margin, points) = match self {
            Self::Points(points) => (0.0, &points[..]),
            Self::Lines(deviation, lines) => (REACH * deviation, &lines[..]),
        };
        points
            .iter()
            .fold([f64::MAX, 0.0], |[low, high], [at, _]| [low.min(at - margin), high.max(at + margin)])
    }

    /// The width of its widest stretch without a gap, at least roughly.
    pub fn line_width(&self) -> f64 {
        match self {
            Self::Points(_) => self.span()[1] - self.span()[0],
            Self::Lines(deviation, lines) => 2.0 * REACH * deviation * lines.len() as f64,
        }
    }

    pub fn at(&self, wavenumber: f64) -> f64 {
        match self {
            Self::Points(points) => match points.partition_point(|point| point[0] <= wavenumber) {
                above if above == 0 || above == points.len() => 0.0,
                above => between(points[above - 1], points[above], wavenumber),
            },
            Self::Lines(deviation, lines) => {
                let line = |[middle, area]: &[f64; 2]| {
                    area * (-0.5 * ((wavenumber - middle) / deviation).powi(2)).exp()
                };
                lines.iter().map(line).sum::<f64>() / (deviation * TAU.sqrt())
            }
        }
    }

    /// The middles of `count` equal parts of its span.
    pub fn grid(&self, count: usize) -> impl Iterator<Item = f64> {
        let [low, high] = self.span();
        (0..count).map(move |part| low + (high - low) * (part as f64 + 0.5) / count as f64)
    }

    /// At most `count` wavenumbers, with weights that add up to 1.
    pub fn samples(&self, kind: Spectrum, count: usize) -> Vec<[f64; 2]> {
        let mut samples = match kind {
            Spectrum::TopHat | Spectrum::Gaussian => {
                self.grid(count).map(|wavenumber| [wavenumber, self.at(wavenumber)]).collect()
            }
            _ => self.centroids(count),
        };
        samples.retain(|sample| sample[1] > 0.0);
        let total: f64 = samples.iter().map(|sample| sample[1]).sum();
        samples.into_iter().map(|[wavenumber, weight]| [wavenumber, weight / total]).collect()
    }

    /// Narrow lines would fall between the points of a grid, so each part gives all its photons at their mean.
    fn centroids(&self, count: usize) -> Vec<[f64; 2]> {
        let [low, high] = self.span();
        let mut moments = vec![[0.0; 2]; count];
        let step = (high - low) / count as f64;
        let mut add = |from: f64, to: f64, density: &dyn Fn(f64) -> f64| {
            let part = |wavenumber: f64| (((wavenumber - low) / step) as usize).min(count - 1);
            for (part, moments) in moments.iter_mut().enumerate().take(part(to) + 1).skip(part(from)) {
                let from = from.max(low + part as f64 * step);
                let to = to.min(low + (part + 1) as f64 * step);
                // Simpson's rule.
                for (wavenumber, share) in [(from, 1.0), ((from + to) / 2.0, 4.0), (to, 1.0)] {
                    let weight = share * (to - from).max(0.0) * density(wavenumber);
                    *moments = [moments[0] + weight * (wavenumber - low), moments[1] + weight];
                }
            }
        };
        match self {
            Self::Points(points) => points
                .array_windows()
                .for_each(|&[from, to]| add(from[0], to[0], &|at| between(from, to, at))),
            Self::Lines(deviation, lines) => {
                for (&line, piece) in
                    lines.iter().flat_map(|line| (0..2 * REACH as usize).map(move |piece| (line, piece)))
                {
                    let from = line[0] + deviation * (piece as f64 - REACH);
                    let alone = Self::Lines(*deviation, vec![line]);
                    add(from, from + deviation, &|at| alone.at(at));
                }
            }
        }
        moments.into_iter().map(|[moment, weight]| [low + moment / weight, weight]).collect()
    }
}

fn between(low: [f64; 2], high: [f64; 2], at: f64) -> f64 {
    low[1] + (high[1] - low[1]) * (at - low[0]) / (high[0] - low[0]).max(f64::MIN_POSITIVE)
}
