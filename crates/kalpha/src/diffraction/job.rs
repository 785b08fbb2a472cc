//! A series of patterns, from their orientations to their files.

use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::time::Duration;

use rayon::prelude::*;

use super::experiment::Experiment;
use super::files::Images;
use super::images::Layout;
use super::renderer::Renderer;
use super::writer::Writer;
use super::{Orientations, PatternFiles, Peak, Shot, Simulator, advice, peaks};
use crate::device::Footprint;
use crate::error::{ErrorKind, Result, error};
use crate::stream::{Batches, Copier, Flow, Incoming, Staged};
use crate::{Array, Device, Progress};

/// A batch must be written soon, and an interruption waits for it.
const MOST_IN_A_BATCH: usize = 16;

/// What a series of patterns came to.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PatternReport {
    /// How many were simulated.
    pub patterns: usize,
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
    /// finishes all files. With one, a break is an error, and only the numbered files that are whole remain.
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
        let mut warnings = self.warnings().to_vec();
        let Self { device, experiment, renderer, .. } = self;
        let (experiment, values) = (&*experiment, experiment.detector.values());
        let inputs: Vec<_> = experiment.inputs().into_iter().chain(orientations.file()).collect();
        let (origin, waiting) =
            (format!("{orientations:?}"), Progress { done: 0, total: count.unwrap_or(0), iteration: None });
        let known_count =
            orientations.read_ahead(count, &mut warnings, &mut || progress(waiting).is_break())?;
        warnings.extend(files.check(known_count, values * size_of::<f32>(), &inputs)?);
        // Whoever types an orientation may wait for its file.
        let at_once = known_count.unwrap_or(if orientations.is_random() { usize::MAX } else { 1 });
        let Batches { steps: batch, buffers } = fit(device, experiment, files, at_once)?;
        let layout = device.cpu().pool.install(|| Layout::new(experiment, files.two_theta, &origin))?;
        let mut writer = Writer::new(&layout, files)?;

        let (mut of_own_cell, wants_peaks) = (None, writer.stack.is_some());
        let (is_stopped, mut bad_line) = (AtomicBool::new(false), None);
        let draw = |shots: &mut Shots, numbers: Range<usize>| {
            // Only orientations that are read as they come can fail here, and what came before is kept.
            let mut next = || {
                orientations
                    .next(&mut || is_stopped.load(Ordering::Relaxed))
                    .unwrap_or_else(|cause| bad_line.replace(cause).and(None))
            };
            let given = numbers.map_while(|number| Some((number, next()?)));
            let with_peaks = |(number, given): (usize, Option<_>)| {
                let shot = experiment.shot(number as u64, given.as_ref())?;
                let peaks = if wants_peaks { peaks::find(experiment, &shot)? } else { Vec::new() };
                Ok((shot, peaks))
            };
            shots.0 = given.collect::<Vec<_>>().into_par_iter().map(with_peaks).collect::<Result<_>>()?;
            of_own_cell = of_own_cell
                .take()
                .or_else(|| shots.0.iter().find_map(|(shot, _)| advice::of_own_cell(experiment, shot)));
            Ok(())
        };
        let (to_writer, rendered) = channel();
        let render = move |shots: &mut Shots, patterns: &mut Array<f32>| {
            for (place, (shot, _)) in shots.0.iter().enumerate() {
                let (pattern, to) = (
                    renderer.render(experiment, shot)?,
                    patterns.layout().slice(0, place * values..(place + 1) * values)?,
                );
                patterns.copy_part(&to, pattern, &pattern.layout())?;
            }
            let _ = to_writer.send(std::mem::take(&mut shots.0));
            Ok(())
        };
        let writing = &mut writer;
        let write = move |patterns: &[f32]| writing.append(patterns, &rendered.recv().unwrap_or_default());
        let flow = Flow {
            delay: 0,
            device,
            steps: 0..known_count.unwrap_or(isize::MAX as usize),
            batch,
            buffers,
            output_shape: &[batch * values],
        };
        let total = known_count.unwrap_or(0);
        let watch = |done: Progress| {
            let answer = progress(Progress { total, ..done });
            is_stopped.fetch_or(answer.is_break(), Ordering::Relaxed);
            answer
        };
        let stages = match flow.run(|| Ok(Shots::default()), draw, render, write, watch) {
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
            None => Ok(PatternReport { patterns, files, warnings, stages }),
        }
    }
}

fn fit(device: &Device, experiment: &Experiment, files: &PatternFiles, at_once: usize) -> Result<Batches> {
    let frame = [experiment.detector.values(), size_of::<f32>()];
    // The sum is in double precision, and is copied to be written. A stack holds a batch's chunks.
    let besides = 2 * usize::from(files.two_theta)
        + 3 * usize::from(files.powder.is_some())
        + 2 * usize::from(files.preview.is_some());
    let footprint = |&Batches { steps, buffers }: &Batches| {
        let chunks = if matches!(files.images, Some(Images::Stack(_))) { steps } else { 0 };
        let batches = Staged::<f32>::footprint(device, &[steps, frame[0], frame[1]]).times(buffers);
        Renderer::footprint(experiment) + batches + Footprint::on_host(&frame).times(besides + chunks)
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
