//! A time series: a continuous rotation that is cut into *windows* of views, each of which gives one volume.
//!
//! The setup of a series is that of its first window, so the checks and the searches see only that. The slices of later volumes
//! are numbered on from those of the first, as if all volumes were one stack.

use std::f64::consts::{PI, TAU};
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Setup;
use crate::Scan;
use crate::error::{Result, error};
use crate::ops::cut;
use crate::recon::ReconOptions;
use crate::units::degrees;

const MOST_WINDOWS: usize = 100_000;
const FEWEST_VIEWS: usize = 2;
/// A gap between two views is told of if it is wider than both of these.
const WIDE_GAP_STEPS: f64 = 4.0;
const WIDE_GAP_DEGREES: f64 = 3.0;

pub(in crate::recon) struct Series {
    /// The scan with all of its views.
    scan: Scan,
    /// The views of each volume.
    pub windows: Vec<Range<usize>>,
    /// The angle in the middle of each window in degrees, counted on through all turns.
    pub middles: Vec<f64>,
    /// The warning about windows that lack some of their views.
    pub about_gaps: Option<String>,
    /// The angle that a window spans, in radians.
    span: f64,
    /// The angle from the start of one window to that of the next, in radians.
    stride: f64,
}

/// How far the sample has turned at each view since the first. The angles may start anew in each turn.
fn turned_by(angles: &[f64]) -> Vec<f64> {
    let steps = angles.windows(2).map(|pair| (pair[1] - pair[0] + PI).rem_euclid(TAU) - PI);
    let totals = steps.scan(0.0, |total, step| {
        *total += step;
        Some(*total)
    });
    [0.0].into_iter().chain(totals).collect()
}

impl Series {
    /// The series that the options ask for, if they ask for one.
    pub fn new(scan: &Scan, options: &ReconOptions) -> Result<Option<Self>> {
        let Some(span) = options.window else {
            return match options.stride {
                Some(_) => Err(error!(
                    Argument,
                    "--stride is the step between the windows of a time series, so it needs --window, such as 180"
                )),
                None => Ok(None),
            };
        };
        let stride = options.stride.unwrap_or(span);
        if ![span, stride].iter().all(|angle| angle.is_finite() && *angle > 0.0) {
            return Err(error!(Argument, "--window and --stride must be angles above 0, such as 180"));
        } else if !scan.vectors.is_empty() || options.beam.feed.is_some() {
            return Err(error!(
                Argument,
                "--window cuts up a plain rotation, and is not for --vectors or --feed. Choose views with --views"
            ));
        } else if scan.has_unknown_shifts() {
            return Err(error!(
                Argument,
                "the shifts of a time series cannot be found, since its sample changes. Give them as --shifts FILE, or add --without-remedy translations if they are the stage's"
            ));
        }
        let signed = turned_by(scan.angles());
        let sense = signed[signed.len() - 1].signum();
        let turned: Vec<_> = signed.iter().map(|angle| sense * angle).collect();
        let step = turned[turned.len() - 1] / (turned.len() - 1).max(1) as f64;
        if let Some(view) = turned.windows(2).position(|pair| pair[1] < pair[0] - 0.5 * step) {
            return Err(error!(
                Input,
                "--window needs a rotation in one direction, but the angles turn back after view {view}. Choose views with --views"
            ));
        }

        // A view stands for the angles within half a step of its own.
        let total = turned[turned.len() - 1] + step;
        let count = ((total + 0.5 * step - span) / stride + 1.0).max(0.0) as usize;
        if count == 0 {
            return Err(error!(
                Argument,
                "--window spans {} degrees, which is more than the {:.1} degrees that the scan turns by. Give a smaller one, or check --angles",
                degrees(span),
                total.to_degrees()
            ));
        } else if count > MOST_WINDOWS || count > 1 && stride < 0.999 * step {
            return Err(error!(
                Argument,
                "--stride must be at least the step between two views, {:.4} degrees, and give at most {MOST_WINDOWS} volumes",
                step.to_degrees()
            ));
        }
        // Not quite half a step, so that rounding does not decide where windows are a whole number of half steps.
        let first_view_from = |angle: f64| turned.partition_point(|&own| own < angle - 0.49 * step);
        let starts = (0..count).map(|time| time as f64 * stride);
        let windows: Vec<_> =
            starts.clone().map(|start| first_view_from(start)..first_view_from(start + span)).collect();
        if let Some(time) = windows.iter().position(|window| window.len() < FEWEST_VIEWS) {
            return Err(error!(
                Argument,
                "window {time} of the series has fewer than {FEWEST_VIEWS} views. Give a larger --window"
            ));
        }
        let widest_gap = |(start, window): (f64, &Range<usize>)| {
            let angles: Vec<_> =
                [start].iter().chain(&turned[window.clone()]).chain(&[start + span]).copied().collect();
            angles.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max)
        };
        let gaps = starts.clone().zip(&windows).map(widest_gap).enumerate();
        let gapped: Vec<_> = gaps
            .filter(|&(_, gap)| gap > (WIDE_GAP_STEPS * step).max(WIDE_GAP_DEGREES.to_radians()))
            .collect();
        let about_gaps = gapped.first().map(|(time, gap)| {
            format!("{} of the {count} windows lack views, so their volumes have streaks and values that are too low. The first is window {time}, with a gap of {:.1} degrees", gapped.len(), gap.to_degrees())
        });
        let middles = starts.map(|start| degrees(scan.angles()[0] + sense * (start + span / 2.0))).collect();
        let mut scan = scan.clone();
        // A list of all angles would be copied for each window, and only the first window's is stored.
        scan.provenance = Value::Null;
        Ok(Some(Self { scan, windows, middles, about_gaps, span, stride }))
    }

    /// Its part of the settings that are stored with an output.
    pub fn provenance(&self) -> Value {
        json!({ "degrees": degrees(self.span), "stride": degrees(self.stride), "count": self.windows.len() })
    }

    /// The time whose window has the most views.
    pub fn widest_time(&self) -> usize {
        (0..self.windows.len()).rev().max_by_key(|&time| self.windows[time].len()).unwrap_or(0)
    }
}

impl Setup {
    /// The number of volumes. It is 1 unless this is a time series.
    pub fn times(&self) -> usize {
        self.series.as_ref().map_or(1, |series| series.windows.len())
    }

    /// The numbers of the slices of all volumes.
    pub fn all_slices(&self) -> Range<usize> {
        self.slices_at(0..self.times() * self.slices.len())
    }

    /// The shape of all volumes as one stack of slices.
    pub fn stack_shape(&self) -> [usize; 3] {
        let [height, width] = self.slice_shape();
        [self.all_slices().len(), height, width]
    }

    /// The numbers among those of all volumes that some `slices` have at a `time`.
    pub fn numbers_at_time(&self, time: usize, slices: &Range<usize>) -> Range<usize> {
        let earlier = time * self.slices.len();
        slices.start + earlier..slices.end + earlier
    }

    /// The time of some slices that are `numbered` among those of all volumes, and their numbers within that volume.
    pub fn time_and_slices(&self, numbered: &Range<usize>) -> (usize, Range<usize>) {
        let time = (numbered.start - self.slices.start) / self.slices.len();
        let earlier = time * self.slices.len();
        (time, numbered.start - earlier..numbered.end - earlier)
    }

    /// Cuts some slices into tasks of up to `task_slices`. In a series, the slices must be whole volumes, and no task is in two.
    pub fn tasks_of(
        &self,
        slices: Range<usize>,
        task_slices: usize,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        cut(slices, self.slices.len()).flat_map(move |volume| cut(volume, task_slices))
    }

    /// The setup of one volume alone, with this one's axis, size and method. Any other than a series has only itself.
    pub fn at_time(&self, time: usize) -> Result<Self> {
        let Some(series) = &self.series else { return Ok(self.clone()) };
        let mut options = ReconOptions::clone(&self.options);
        options.size = Some(self.whole_slice_shape[1]);
        options.algorithm = options.algorithm.method(self.method.method);
        options.center = self.axis.center;
        options.tilt = self.axis.tilt;
        let window = series.scan.of_window(series.windows[time].clone()).with_breadth_of(&self.scan);
        Self::of_shared(Arc::new(window), &options)
    }
}
