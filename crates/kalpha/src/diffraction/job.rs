//! A series of patterns, from their orientations to their files.

use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::mpsc::channel;
use std::time::Duration;

use kalpha_io::PartialFile;
use rayon::prelude::*;

use super::experiment::Experiment;
use super::files::{Images, numbered};
use super::images::Layout;
use super::renderer::Renderer;
use super::stack::Stack;
use super::{Orientations, PatternFiles, Peak, Shot, Simulator, advice, peaks, preview};
use crate::array::zeroed_vec;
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
        let known_count = orientations.read_ahead(count, &mut warnings)?;
        warnings.extend(files.check(known_count, values * size_of::<f32>(), &inputs)?);
        // Whoever types an orientation may wait for its file.
        let at_once = known_count.unwrap_or(if orientations.is_random() { usize::MAX } else { 1 });
        let Batches { steps: batch, buffers } = fit(device, experiment, files, at_once)?;
        let layout = device.cpu().pool.install(|| Layout::new(experiment, files.two_theta))?;
        let mut writer = Writer::new(&layout, files)?;

        let (mut of_own_cell, wants_peaks) = (None, writer.stack.is_some());
        let draw = |shots: &mut Shots, numbers: Range<usize>| {
            let given = numbers
                .map_while(|number| Some(orientations.next().transpose()?.map(|given| (number, given))));
            let with_peaks = |(number, given): (usize, Option<_>)| {
                let shot = experiment.shot(number as u64, given.as_ref())?;
                let peaks = if wants_peaks { peaks::find(experiment, &shot)? } else { Vec::new() };
                Ok((shot, peaks))
            };
            shots.0 =
                given.collect::<Result<Vec<_>>>()?.into_par_iter().map(with_peaks).collect::<Result<_>>()?;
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
            let _ = to_writer.send(std::mem::take(shots));
            Ok(())
        };
        let writing = &mut writer;
        let write = move |patterns: &[f32]| writing.append(patterns, &rendered.recv().unwrap_or_default());
        let flow = Flow {
            device,
            steps: 0..known_count.unwrap_or(isize::MAX as usize),
            batch,
            buffers,
            output_shape: &[batch * values],
        };
        let total = known_count.unwrap_or(0);
        let stages = match flow.run(
            || Ok(Shots::default()),
            draw,
            render,
            write,
            |done| progress(Progress { total, ..done }),
        ) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            Err(_) if count.is_some() || writer.patterns == 0 => return Err(writer.interruption()),
            _ if writer.patterns == 0 => return Err(orientations.too_few(0, 1)),
            stages => stages.unwrap_or_default(),
        };
        warnings.extend(of_own_cell);
        let patterns = writer.patterns;
        Ok(PatternReport {
            patterns,
            files: device.cpu().pool.install(|| writer.finish(&mut warnings))?,
            warnings,
            stages,
        })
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

struct Writer<'a> {
    layout: &'a Layout<'a>,
    files: &'a PatternFiles,
    stack: Option<Stack<'a>>,
    /// Of all patterns for a powder, or else of the first for a preview.
    sum: Vec<f64>,
    patterns: usize,
    has_counts: bool,
}

impl<'a> Writer<'a> {
    fn new(layout: &'a Layout, files: &'a PatternFiles) -> Result<Self> {
        // A place that cannot be written must not be found only at the end.
        files.powder.iter().chain(&files.preview).try_for_each(|path| PartialFile::create(path).map(drop))?;
        let stack = if let Some(Images::Stack(path)) = &files.images {
            Some(Stack::create(path, layout)?)
        } else {
            None
        };
        let sum = zeroed_vec(if files.powder.is_some() || files.preview.is_some() {
            layout.experiment.detector.values()
        } else {
            0
        })?;
        Ok(Self { layout, files, stack, sum, patterns: 0, has_counts: false })
    }

    fn append(&mut self, patterns: &[f32], Shots(shots): &Shots) -> Result<()> {
        const BAND: usize = 1 << 14;
        let values = self.layout.experiment.detector.values();
        let write = |(pattern, (shot, _)): (&[f32], &(Shot, _))| match &self.files.images {
            Some(Images::Single(path)) => self.layout.write(path, pattern, Some(shot)),
            Some(Images::Numbered(prefix)) => {
                self.layout.write(&numbered(prefix, shot.number), pattern, Some(shot))
            }
            _ => Ok(()),
        };
        patterns.par_chunks(values).zip(shots).try_for_each(write)?;
        self.stack.iter_mut().try_for_each(|stack| stack.append(patterns, shots))?;
        let summed = if self.files.powder.is_some() { shots.len() } else { usize::from(self.patterns == 0) };
        self.sum.par_chunks_mut(BAND).enumerate().for_each(|(band, sums)| {
            for pattern in patterns.chunks(values).take(summed) {
                sums.iter_mut()
                    .zip(&pattern[band * BAND..])
                    .for_each(|(sum, &value)| *sum += f64::from(value));
            }
        });
        self.has_counts = self.has_counts || patterns.iter().any(|&value| value > 0.0);
        self.patterns += shots.len();
        Ok(())
    }

    fn interruption(&self) -> crate::Error {
        let kept = if matches!(self.files.images, Some(Images::Numbered(_))) {
            "their own files were"
        } else {
            "no output was"
        };
        error!(Interrupted, "interrupted after {} pattern(s); {kept} kept", self.patterns)
    }

    fn finish(self, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>> {
        self.stack.map_or(Ok(()), Stack::finish)?;
        let sum: Vec<_> = self.sum.into_iter().map(|sum| sum as f32).collect();
        if let Some(path) = &self.files.powder {
            if sum.iter().any(|value| !value.is_finite()) {
                return Err(error!(
                    Argument,
                    "the powder has pixels that are not finite, since they pass the 3e38 of float32. Lower --nphotons"
                ));
            }
            self.layout.write(path, &sum, None)?;
        }
        if let Some(path) = &self.files.preview {
            let summed = self.files.powder.is_some().then_some(self.patterns);
            preview::draw(&self.layout.experiment.detector, &sum, summed).save(path)?;
        }
        if !self.has_counts {
            warnings.push("every pixel is zero. Raise --nphotons or the crystal's size, and check that the list reaches the detector".into());
        }
        let mut files = Vec::new();
        if let Some(Images::Numbered(prefix)) = &self.files.images {
            files.extend([0, self.patterns as u64 - 1].map(|number| numbered(prefix, number)));
            files.dedup();
        }
        Ok([files, self.files.named()].concat())
    }
}
