//! One slice at each of several centres or angles of laminography.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use kalpha_io::{Contents, Destination, InputFile, Sink, is_own_tiff};

use super::memory::to_vec;
use super::sheet::Sheet;
use super::stored::contents;
use crate::error::{Result, error};
use crate::files::provenance;
use crate::picture::is_own_picture;
use crate::recon::ReconOptions;
use crate::recon::calibrate::rows_with_sample;
use crate::recon::run::{JobHints, Workers};
use crate::recon::setup::Setup;
use crate::stream::Watcher;
use crate::{Device, Finding, Output, Progress, Scan};

const MOST_TRIALS: usize = 400;

/// What a sweep wrote.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SweepReport {
    /// The detector row of the trials.
    pub row: usize,
    /// The picture of them all.
    pub sheet: PathBuf,
    /// All that makes the slices less than right. Show these to the user.
    pub warnings: Vec<String>,
    /// What the checks of the scan against itself have found. Their messages are among the warnings.
    pub findings: Vec<Finding>,
}

/// Reconstructs one row at each of `centers`: the only row of `options`, or else one that holds the sample. Where
/// rays cross slices, that is the middle slice.
///
/// A folder gets `center_295.5.tif` and so on, and `sheet.png`. A file gets `[trial, y, x]`, with the sheet beside it.
pub fn sweep_center(
    scan: &Scan,
    options: &ReconOptions,
    centers: &[f64],
    device: &Device,
    output: &Output,
    mut progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<SweepReport> {
    Sweep { swept: Swept::Center, values: centers }.run(scan, options, device, output, &mut progress)
}

/// Like [`sweep_center`], at each of some `angles` of laminography, in radians. The names have them in degrees, as in
/// `lamino_30.5.tif`.
pub fn sweep_lamino(
    scan: &Scan,
    options: &ReconOptions,
    angles: &[f64],
    device: &Device,
    output: &Output,
    mut progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<SweepReport> {
    let degrees: Vec<_> = angles.iter().copied().map(crate::units::degrees).collect();
    Sweep { swept: Swept::Lamino, values: &degrees }.run(scan, options, device, output, &mut progress)
}

#[derive(Clone, Copy, PartialEq)]
enum Swept {
    Center,
    /// Its values are in degrees.
    Lamino,
}

impl Swept {
    /// Its name in files and settings.
    fn name(self) -> &'static str {
        if self == Self::Center { "center" } else { "lamino" }
    }

    /// Its name on the sheet.
    fn label(self) -> &'static str {
        if self == Self::Center { "centre" } else { "lamino" }
    }

    fn apply(self, options: ReconOptions, value: f64) -> ReconOptions {
        match self {
            Self::Center => options.center(value),
            // All trials share their buffers, so the trial at 0 must be laminography too.
            Self::Lamino => ReconOptions { beam: options.beam.lamino(value.to_radians() + 1e-12), ..options },
        }
    }
}

struct Sweep<'a> {
    swept: Swept,
    values: &'a [f64],
}

impl Sweep<'_> {
    fn run(
        &self,
        scan: &Scan,
        options: &ReconOptions,
        device: &Device,
        output: &Output,
        progress: Watcher,
    ) -> Result<SweepReport> {
        let total = self.values.len();
        if !(1..=MOST_TRIALS).contains(&total) {
            return Err(error!(
                Argument,
                "the sweep has {total} trials, but may have from 1 to {MOST_TRIALS}. Change its step"
            ));
        }
        if options.bits.is_some() || options.report.is_some() {
            return Err(error!(
                Argument,
                "a sweep writes floats and its own sheet. Leave out the bits and the report"
            ));
        }
        if scan.finds_shifts {
            return Err(error!(
                Argument,
                "--shifts auto would undo what a sweep changes. Write the shifts with kalpha align, and give that file"
            ));
        }
        let options = &options.completed_by(scan)?;
        let row = self.row(scan, options, device)?;
        let scan = Arc::new(scan.without_scanner());
        let options = options.clone().rows(row..row + 1);
        let setup_at = |options: &ReconOptions, value: f64| {
            Setup::of_shared(scan.clone(), &self.swept.apply(options.clone(), value))
        };
        self.values.iter().try_for_each(|&value| setup_at(&options, value).map(drop))?;
        // All trials have the size of the outermost, which is the widest and needs the most memory.
        let outermost = self.outermost(&scan);
        let size = setup_at(&options, outermost)?.whole_slice_shape()[1];
        let options = options.size(size);
        let widest = setup_at(&options, outermost)?;
        // The checks find the centre themselves, and take the beam of one trial.
        let unswept = ReconOptions { beam: widest.options.beam, ..options.clone() };
        let examination = Setup::of_shared(scan.clone(), &unswept)?.checked()?.examination;
        let widest = Setup { examination, ..widest };
        let files = TrialFiles::check(self, output, &widest.inputs())?;

        let mut tell = |done: usize| progress(Progress { done, total, iteration: None });
        let mut workers = Workers::new(device);
        let first =
            workers
                .prepare(&widest, JobHints { is_repeated: true, ..JobHints::default() }, &mut |_| tell(0))?;
        let [height, width] = first.setup.slice_shape();
        let mut stack = files.create_stack(self, &first.setup)?;
        let mut sheet = Sheet::new(total, [width, height]);
        let mut warnings: Vec<_> = widest.examination.warnings().collect();
        for (trial, &value) in self.values.iter().enumerate() {
            if tell(trial).is_break() {
                return Err(error!(Interrupted, "interrupted after {trial} of {total} trials"));
            }
            let job = first.with_setup(&setup_at(&options, value)?)?;
            let (slice, mut report) = to_vec(&job, &mut workers, &mut |_| tell(trial))?;
            report.warnings.retain(|warning| !warnings.contains(warning));
            warnings.extend(report.warnings);
            sheet.add(trial, &slice, &format!("{} {value}, row {row}", self.swept.label()));
            device.cpu().pool.install(|| match &mut stack {
                Some(stack) => Ok(stack.append(bytemuck::cast_slice(&slice))?),
                None => files.write_alone(trial, &job.setup, &slice),
            })?;
        }
        stack.map_or(Ok(()), Sink::finish)?;
        files.remove_earlier_trials()?;
        sheet.picture.save(&files.sheet)?;
        Ok(SweepReport { row, sheet: files.sheet, warnings, findings: widest.examination.findings.clone() })
    }

    /// The detector row of the trials.
    fn row(&self, scan: &Scan, options: &ReconOptions, device: &Device) -> Result<usize> {
        let example = self.swept.apply(options.clone(), self.values[0]);
        let height = example.height(scan)?;
        match &options.rows {
            Some(rows) if rows.len() != 1 => {
                Err(error!(Argument, "a sweep takes one row, and not {}", rows.len()))
            }
            Some(rows) if rows.start >= height => {
                Err(error!(Argument, "--row must be below this scan's {height} rows"))
            }
            Some(rows) => Ok(rows.start),
            None if example.beam.is_volumetric() => Ok(height / 2),
            None => device.cpu().pool.install(|| rows_with_sample(scan)).map(|rows| rows[rows.len() / 2]),
        }
    }

    /// The value that is farthest from the detector's middle, or from an upright axis.
    fn outermost(&self, scan: &Scan) -> f64 {
        let middle =
            if self.swept == Swept::Center { scan.first_column as f64 + scan.middle_column() } else { 0.0 };
        let distance = |value: &f64| (value - middle).abs();
        self.values
            .iter()
            .copied()
            .max_by(|one, other| distance(one).total_cmp(&distance(other)))
            .unwrap_or(middle)
    }
}

/// The files of a sweep, whose names have been checked.
struct TrialFiles {
    /// One for each trial in a folder, or else one for the stack of all.
    destinations: Vec<Destination>,
    is_folder: bool,
    sheet: PathBuf,
    /// The trials of earlier sweeps that no new one replaces. A viewer opens the folder as one stack, in which they would pass
    /// for this sweep's.
    outdated: Vec<PathBuf>,
}

impl TrialFiles {
    fn check(sweep: &Sweep, output: &Output, inputs: &[InputFile]) -> Result<Self> {
        let path = output.path();
        let is_folder = Destination::is_folder(path)?;
        let sheet = if is_folder { path.join("sheet.png") } else { path.with_extension("png") };
        output.beside(sheet.clone()).check_file(inputs)?;
        let trials: Vec<_> = match is_folder {
            true => sweep
                .values
                .iter()
                .map(|value| path.join(format!("{}_{value}.tif", sweep.swept.name())))
                .collect(),
            false => vec![path.to_owned()],
        };
        let destinations = match is_folder {
            true => trials
                .iter()
                .map(|trial| output.beside(trial.clone()).check(inputs))
                .collect::<Result<_>>()?,
            false => vec![output.check(inputs)?],
        };

        let (own, foreign): (Vec<_>, Vec<_>) =
            named_as_trials(output).into_iter().partition(|file| is_own_tiff(file));
        if let Some(file) = foreign.iter().find(|file| trials.contains(file)) {
            let problem =
                "has the name of a trial, but kalpha did not write it. Move it, or choose another folder";
            return Err(error!(Output, "{}: {problem}", file.display()));
        }
        if sheet.exists() && !is_own_picture(&sheet) {
            let problem = "has the name of the sweep's sheet, but kalpha did not write it. Move it, or choose another output";
            return Err(error!(Output, "{}: {problem}", sheet.display()));
        }
        let outdated: Vec<_> = own.into_iter().filter(|file| !trials.contains(file)).collect();
        outdated.iter().try_for_each(|file| output.beside(file.clone()).check_file(inputs))?;
        Ok(Self { destinations, is_folder, sheet, outdated })
    }

    /// Begins the one file for all trials, unless each has its own.
    fn create_stack(&self, sweep: &Sweep, setup: &Setup) -> Result<Option<Sink>> {
        if self.is_folder {
            return Ok(None);
        }
        let [height, width] = setup.slice_shape();
        let mut settings = setup.provenance(None);
        settings["command"] = "center".into();
        settings[format!("swept_{}", sweep.swept.name())] = sweep.values.into();
        let shape = vec![sweep.values.len(), height, width];
        let stack = Contents {
            shape,
            first_index: 0,
            provenance: provenance(settings),
            volume: None,
            ..contents(setup, None)
        };
        Ok(Some(self.destinations[0].create(stack)?))
    }

    fn write_alone(&self, trial: usize, setup: &Setup, slice: &[f32]) -> Result<()> {
        let image = Contents { shape: setup.slice_shape().into(), first_index: 0, ..contents(setup, None) };
        let mut file = self.destinations[trial].create(image)?;
        file.append(bytemuck::cast_slice(slice))?;
        Ok(file.finish()?)
    }

    fn remove_earlier_trials(&self) -> Result<()> {
        self.outdated.iter().try_for_each(|trial| {
            std::fs::remove_file(trial)
                .map_err(|cause| error!(Output, "{}: cannot be removed: {cause}", trial.display()))
        })
    }
}

/// The files in the folder `output` that have names such as `center_295.5.tif`.
fn named_as_trials(output: &Output) -> Vec<PathBuf> {
    let is_trial = |file: &String| {
        file.strip_suffix(".tif").and_then(|stem| stem.split_once('_')).is_some_and(|(name, value)| {
            [Swept::Center, Swept::Lamino].iter().any(|swept| swept.name() == name)
                && value.parse::<f64>().is_ok()
        })
    };
    let entries = output.path().read_dir().into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(is_trial).map(|name| output.path().join(name)).collect()
}
