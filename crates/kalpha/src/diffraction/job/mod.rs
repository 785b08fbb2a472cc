//! A series of patterns, from their orientations to their files.

mod files;
mod images;
mod preview;
mod resumed;
mod stack;
mod truth;
mod writer;

use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::time::Duration;

use rayon::prelude::*;

use self::files::Images;
pub use self::files::PatternFiles;
use self::images::Layout;
use self::resumed::Series;
use self::writer::Writer;
use super::experiment::Experiment;
use super::renderer::Renderer;
use super::{Orientation, Orientations, Peak, PixelType, Shot, Simulator, advice, peaks};
use crate::device::Footprint;
use crate::error::{ErrorKind, Result, error};
use crate::ops::cut;
use crate::stream::{Batches, Copier, Flow, Incoming, Staged};
use crate::{Array, Device, Progress, Share};

/// A batch must be written soon, and an interruption waits for it.
const MOST_IN_A_BATCH: usize = 16;

/// What a series of patterns came to.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PatternReport {
    /// How many were simulated.
    pub patterns: usize,
    /// Those of them that an earlier run or a shard had stored. Of a shard, both count only its own.
    pub kept_patterns: usize,
    /// It is not after a shard.
    pub is_finished: bool,
    /// The one that was used.
    pub seed: u64,
    /// The files that were written. Of the numbered ones, only the first and the last.
    pub files: Vec<PathBuf>,
    /// Those of the simulator, and more. Show these to the user.
    pub warnings: Vec<String>,
    /// The name of each stage, and how long it was busy. The stages overlap, so the longest is the bottleneck.
    pub stages: Vec<(&'static str, Duration)>,
}

/// Each with its peaks, if they are wanted.
#[derive(Default)]
struct Shots(Vec<(Shot, Vec<Peak>)>);

impl Incoming for Shots {
    fn upload(&mut self, _: &Copier) -> Result<()> {
        Ok(())
    }

    fn steps(&self, _: usize) -> usize {
        self.0.len()
    }
}

impl Simulator {
    /// Simulates patterns 0 to `count`, and writes them while the next are computed.
    ///
    /// Without a `count` it goes on until the orientations end or `progress` breaks, whose `total` is then 0, and it
    /// finishes all files. With one, a break is an error. The numbered files that are whole remain, and the same call
    /// goes on with a stack, unless its orientations are typed.
    pub fn write(
        &mut self,
        mut orientations: Orientations,
        count: Option<usize>,
        files: &PatternFiles,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<PatternReport> {
        if count == Some(0) {
            return Err(error!(Argument, "give at least one pattern, or no count for a series without end"));
        }
        if files.share != Share::All || Series::suits(&orientations, count, files).is_some() {
            return Series::new(&self.experiment, orientations, count, files)?.write(self, &mut progress);
        }
        let mut warnings = self.warnings().to_vec();
        let Self { device, experiment, renderer, .. } = self;
        let experiment = &*experiment;
        let values = experiment.detector.values();
        let inputs = experiment.inputs(&orientations);
        let origin = orientations.origin();
        let waiting = Progress { done: 0, total: count.unwrap_or(0), iteration: None };
        let known_count =
            orientations.read_ahead(count, &mut warnings, &mut || progress(waiting).is_break())?;
        warnings.extend(files.check(
            known_count,
            values * experiment.options.readout.pixel_type.dtype().size(),
            &inputs,
        )?);
        // Whoever types an orientation may wait for its file.
        let at_once = known_count.unwrap_or(if orientations.is_random() { usize::MAX } else { 1 });
        let batches = fit(device, experiment, files, at_once)?;
        let layout = device.cpu().pool.install(|| Layout::new(experiment, files.two_theta, &origin))?;
        let mut writer = Writer::new(&layout, files, None)?;

        let is_stopped = AtomicBool::new(false);
        let mut bad_line = None;
        let mut of_own_cell = None;
        let wants_peaks =
            writer.stack.is_some() || files.images.is_some() && experiment.options.is_for_training();
        // Only orientations that are read as they come can fail here, and what came before is kept.
        let next = |_| {
            orientations
                .next(&mut || is_stopped.load(Ordering::Relaxed))
                .unwrap_or_else(|cause| bad_line.replace(cause).and(None))
        };
        let write = |patterns: &[f32], shots: &[(Shot, Vec<Peak>)]| {
            of_own_cell = of_own_cell
                .take()
                .or_else(|| shots.iter().find_map(|(shot, _)| advice::of_own_cell(experiment, shot)));
            writer.append(patterns, shots)
        };
        let watch = |done: Progress| {
            let answer = progress(Progress { total: known_count.unwrap_or(0), ..done });
            is_stopped.fetch_or(answer.is_break(), Ordering::Relaxed);
            answer
        };
        let numbers = cut(0..known_count.unwrap_or(isize::MAX as usize), batches.steps);
        let stages = match (Rendering { device, experiment, renderer, batches, wants_peaks })
            .run(numbers, next, write, watch)
        {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            Err(_) if count.is_some() || writer.patterns == 0 => return Err(writer.interruption()),
            _ if writer.patterns == 0 => return Err(bad_line.unwrap_or_else(|| orientations.too_few(0, 1))),
            stages => stages.unwrap_or_default(),
        };
        warnings.extend(of_own_cell);
        let patterns = writer.patterns;
        let files = device.cpu().pool.install(|| writer.finish(&mut warnings))?;
        match bad_line.filter(|cause| cause.kind() != ErrorKind::Interrupted) {
            Some(cause) => Err(error!(Input, "{cause}. The {patterns} pattern(s) before it were written")),
            None => Ok(PatternReport {
                patterns,
                kept_patterns: 0,
                is_finished: true,
                seed: experiment.options.seed,
                files,
                warnings,
                stages,
            }),
        }
    }

    /// Which of some `shards` of a stack still have work to do, by what they have stored. It changes nothing.
    #[doc(hidden)]
    pub fn missing_shards(
        &self,
        orientations: Orientations,
        count: Option<usize>,
        files: &PatternFiles,
        shards: usize,
    ) -> Result<Vec<usize>> {
        Series::new(&self.experiment, orientations, count, files)?.missing_shards(shards)
    }
}

/// Draws, renders and writes at once.
pub(super) struct Rendering<'a> {
    pub device: &'a Device,
    pub experiment: &'a Experiment,
    pub renderer: &'a mut Renderer,
    pub batches: Batches,
    pub wants_peaks: bool,
}

impl Rendering<'_> {
    /// `orientation` gives nothing at the end of the series, and no orientation for a random one.
    pub fn run(
        self,
        numbers: impl Iterator<Item = Range<usize>> + Send,
        mut orientation: impl FnMut(usize) -> Option<Option<Orientation>> + Send,
        mut write: impl FnMut(&[f32], &[(Shot, Vec<Peak>)]) -> Result<()> + Send,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Vec<(&'static str, Duration)>> {
        let Self { device, experiment, renderer, batches: Batches { steps: batch, buffers }, wants_peaks } =
            self;
        let (to_writer, rendered) = channel();
        let values = experiment.detector.values();
        let draw = |shots: &mut Shots, numbers: Range<usize>| {
            let with_peaks = |(number, given): (usize, Option<_>)| {
                let shot = experiment.shot(number as u64, given.as_ref())?;
                let peaks = if wants_peaks { peaks::find(experiment, &shot)? } else { Vec::new() };
                Ok((shot, peaks))
            };
            let given: Vec<_> = numbers.map_while(|number| Some((number, orientation(number)?))).collect();
            given.into_par_iter().map(with_peaks).collect::<Result<_>>().map(|drawn| shots.0 = drawn)
        };
        let render = move |shots: &mut Shots, patterns: &mut Array<f32>| {
            for (place, (shot, _)) in shots.0.iter().enumerate() {
                let pattern = renderer.render(experiment, shot)?;
                let to = patterns.layout().slice(0, place * values..(place + 1) * values)?;
                patterns.copy_part(&to, pattern, &pattern.layout())?;
            }
            let _ = to_writer.send(std::mem::take(&mut shots.0));
            Ok(())
        };
        let write = move |patterns: &[f32]| write(patterns, &rendered.recv().unwrap_or_default());
        let flow = Flow { device, steps: 0..0, batch, buffers, output_shape: &[batch * values] };
        flow.run_batches(numbers, || Ok(Shots::default()), draw, render, write, progress).map_err(|error| {
            match error.kind() {
                ErrorKind::Interrupted => error!(Interrupted, "interrupted; no output was kept"),
                _ => error,
            }
        })
    }
}

pub(super) fn fit(
    device: &Device,
    experiment: &Experiment,
    files: &PatternFiles,
    at_once: usize,
) -> Result<Batches> {
    let frame = [experiment.detector.values(), size_of::<f32>()];
    // The sum is in double precision, and is copied to be written. A stack holds a batch's chunks.
    let besides = 2 * usize::from(files.two_theta)
        + 3 * usize::from(files.powder.is_some())
        + 2 * usize::from(files.preview.is_some());
    let footprint = |&Batches { steps, buffers }: &Batches| {
        let chunks = if matches!(files.images, Some(Images::Stack(_))) { 2 * steps } else { 0 };
        let integers = if experiment.options.readout.pixel_type == PixelType::F32 { 0 } else { steps };
        let batches = Staged::<f32>::footprint(device, &[steps, frame[0], frame[1]]).times(buffers);
        Renderer::footprint(experiment)
            + batches
            + Footprint::on_host(&frame).times(besides + chunks + integers)
    };
    let step_bytes = (frame[0] * frame[1]).max(Batches::BYTES / MOST_IN_A_BATCH);
    // The CPU gains nothing from a batch.
    let step_bytes = if device.gpu().is_ok() { step_bytes } else { step_bytes * MOST_IN_A_BATCH };
    device.first_that_fits(
        Batches::choices(at_once, step_bytes, 1),
        footprint,
        "use a geometry with a smaller array",
    )
}
