//! The same slices under several sets of options, as labelled files and on one sheet.

mod files;
mod sheet;

use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use self::files::TrialFiles;
use self::sheet::Sheet;
use super::ReconOptions;
use super::calibrate::rows_with_sample;
use super::preview::Previewer;
use super::setup::Setup;
use crate::error::{Error, ErrorKind, Result, error};
use crate::{Device, Finding, Output, Progress, Scan};

/// What a sweep wrote.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SweepReport {
    /// The detector row of the trials, or their first.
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
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<SweepReport> {
    Sweep::of_numbers(scan, options, "center", centers, ReconOptions::center)?.run(device, output, progress)
}

/// Like [`sweep_center`], at each of some `angles` of laminography, in radians. The names have them in degrees, as in
/// `lamino_30.5.tif`.
pub fn sweep_lamino(
    scan: &Scan,
    options: &ReconOptions,
    angles: &[f64],
    device: &Device,
    output: &Output,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<SweepReport> {
    let degrees: Vec<_> = angles.iter().copied().map(crate::units::degrees).collect();
    // The trial at 0 must be laminography too, so that the options of laminography suit it.
    let apply = |options: ReconOptions, degrees: f64| ReconOptions {
        beam: options.beam.lamino(degrees.to_radians() + 1e-12),
        ..options
    };
    Sweep::of_numbers(scan, options, "lamino", &degrees, apply)?.run(device, output, progress)
}

/// One set of options.
pub struct Trial {
    /// The key and the word of each option that is varied.
    pub varied: Vec<(&'static str, String)>,
    /// Trials whose scans are opened alike share one, and with it the work that their options have in common.
    pub scan: Arc<Scan>,
    /// Options without rows get one slice that holds the sample.
    pub options: ReconOptions,
}

impl Trial {
    /// The key of an option that is refused because it does nothing beside the others, if there is one.
    pub fn unused_key(&self) -> Option<&'static str> {
        Setup::new(&self.scan, &self.options).err()?.unused_flag()?.strip_prefix("--")
    }

    fn label(&self) -> String {
        self.varied.iter().map(|(key, word)| format!("{key} {word}")).collect::<Vec<_>>().join(", ")
    }

    fn setup(&self) -> Result<Setup> {
        Setup::new(&self.scan, &self.options).map_err(|error| self.name_in(error))
    }

    fn name_in(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Interrupted => error,
            kind => Error::new(kind, format!("the trial with {}: {error}", self.label())),
        }
    }
}

/// Trials that are to be compared.
pub struct Sweep {
    /// The trials, in the order of the sheet.
    pub trials: Vec<Trial>,
    /// The trials in each line of the sheet. Without it, the sheet is about square.
    pub across: Option<usize>,
}

impl Sweep {
    /// Refuses a sweep of no trials, or of too many.
    pub fn check_count(count: usize) -> Result<()> {
        const MOST_TRIALS: usize = 400;
        if (1..=MOST_TRIALS).contains(&count) {
            return Ok(());
        }
        Err(error!(
            Argument,
            "the sweep has {count} trials, but may have from 1 to {MOST_TRIALS}. Change its step"
        ))
    }

    fn of_numbers(
        scan: &Scan,
        options: &ReconOptions,
        key: &'static str,
        values: &[f64],
        apply: impl Fn(ReconOptions, f64) -> ReconOptions,
    ) -> Result<Self> {
        Self::check_count(values.len())?;
        if let Some(rows) = options.rows.as_ref().filter(|rows| rows.len() != 1) {
            return Err(error!(Argument, "a sweep takes one row, and not {}", rows.len()));
        }
        let height = apply(options.clone(), values[0]).height(scan)?;
        if options.rows.as_ref().is_some_and(|rows| rows.start >= height) {
            return Err(error!(Argument, "--row must be below this scan's {height} rows"));
        }
        let scan = Arc::new(scan.clone());
        let trial = |&value: &f64| Trial {
            varied: vec![(key, value.to_string())],
            scan: scan.clone(),
            options: apply(options.clone(), value),
        };
        Ok(Self { trials: values.iter().map(trial).collect(), across: None })
    }

    fn varies(&self, key: &str) -> bool {
        self.trials[0].varied.iter().any(|&(own, _)| own == key)
    }

    /// Makes all trials. Every trial's options, and all names of files, are checked before the first is made.
    pub fn run(
        mut self,
        device: &Device,
        output: &Output,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<SweepReport> {
        let total = self.trials.len();
        Self::check_count(total)?;
        self.refuse_unsuitable_options()?;
        self.choose_rows(device)?;
        self.share_size()?;
        let setups = self.trials.iter().map(Trial::setup).collect::<Result<Vec<_>>>()?;
        let examination = self.checked_setup()?.examination;
        let files = TrialFiles::check(&self.trials, &setups, output)?;

        let mut tell = |done: usize| progress(Progress { done, total, iteration: None });
        let mut previewer = Previewer::new(device);
        self.share_tilt(&mut previewer, &mut |_| tell(0))?;
        let mut sheet = Sheet::new(self.across, &setups);
        let mut writer = files.writer(self.swept_values());
        let mut warnings: Vec<_> = examination.warnings().collect();
        for (number, trial) in self.trials.iter().enumerate() {
            if tell(number).is_break() {
                return Err(error!(Interrupted, "interrupted after {number} of {total} trials"));
            }
            let mut make = || {
                let prepared = previewer.prepare(&trial.scan, &trial.options, 0, |_| tell(number))?;
                let made = previewer.slices(&prepared, prepared.setup.clone(), &mut |_| tell(number))?;
                Ok((prepared.setup, made))
            };
            let (setup, (slices, mut report)) = make().map_err(|error| trial.name_in(error))?;
            report.warnings.retain(|warning| !warnings.contains(warning));
            warnings.extend(report.warnings);
            sheet.add(number, &setup, &slices, &trial.label());
            device.cpu().pool.install(|| writer.write(number, &setup, &slices))?;
        }
        writer.finish()?;
        sheet.picture.save(&files.sheet)?;
        let row = setups[0].binning.raw_rows(&setups[0].slices).start;
        Ok(SweepReport { row, sheet: files.sheet, warnings, findings: examination.findings.clone() })
    }

    fn refuse_unsuitable_options(&self) -> Result<()> {
        let concerns_files = |Trial { options, .. }: &Trial| {
            options.bits.is_some() || options.range.is_some() || options.compress || options.report.is_some()
        };
        if self.trials.iter().any(concerns_files) {
            return Err(error!(
                Argument,
                "a sweep writes floats and its own sheet. Leave out --bits, --range, --compress and --report"
            ));
        }
        let varies_axis = ["center", "lamino"].into_iter().any(|key| self.varies(key));
        if varies_axis && self.trials.iter().any(|trial| trial.scan.finds_shifts) {
            return Err(error!(
                Argument,
                "--shifts auto would undo what a sweep changes. Write the shifts with kalpha align, and give that file"
            ));
        }
        Ok(())
    }

    /// Gives each trial without rows one slice: that of a row which holds the sample, or the middle one where rays cross slices.
    fn choose_rows(&mut self, device: &Device) -> Result<()> {
        let mut row_with_sample = None;
        for trial in self.trials.iter_mut().filter(|trial| trial.options.rows.is_none()) {
            let whole = trial.setup()?;
            let row = match (&whole.row_map, row_with_sample) {
                (Some(_), _) => trial.options.height(&trial.scan)? / 2,
                (None, Some(row)) => row,
                (None, None) => {
                    let rows = device.cpu().pool.install(|| rows_with_sample(&trial.scan))?;
                    *row_with_sample.insert(rows[rows.len() / 2])
                }
            };
            let slice = (row / whole.binning.side).min(whole.slices.end - 1);
            let rows: Range<usize> = whole.binning.raw_rows(&(slice..slice + 1));
            trial.options = trial.options.clone().rows(rows);
        }
        Ok(())
    }

    /// Gives all trials the size of the largest, where only the place of the axis makes their sizes differ.
    fn share_size(&mut self) -> Result<()> {
        if ["center", "lamino"].into_iter().any(|key| self.varies(key)) && self.trials[0].varied.len() == 1 {
            let sizes = self.trials.iter().map(|trial| Ok(trial.setup()?.whole_slice_shape[1]));
            let size = sizes.collect::<Result<Vec<_>>>()?.into_iter().fold(1, usize::max);
            self.trials.iter_mut().for_each(|trial| trial.options.size = Some(size));
        }
        Ok(())
    }

    /// Finds the tilt once for all trials of a sweep of the centre, if it is to be found.
    fn share_tilt(&mut self, previewer: &mut Previewer, progress: crate::stream::Watcher) -> Result<()> {
        let Trial { varied, scan, options } = &self.trials[self.trials.len() / 2];
        if varied.len() == 1 && self.varies("center") {
            let prepared = previewer.prepare(scan, options, 0, progress)?;
            for trial in self.trials.iter_mut().filter(|_| prepared.is_tilt_sought()) {
                trial.options = trial.options.clone().tilt(prepared.setup.axis.tilt);
            }
        }
        Ok(())
    }

    /// The middle trial, checked against its scan. A sweep of the scan's own description looks for the remedy of a finding, so none stops it.
    fn checked_setup(&self) -> Result<Setup> {
        use super::parameters::{Group, find};
        let Trial { varied, scan, options } = &self.trials[self.trials.len() / 2];
        let center = options.center.filter(|_| !self.varies("center"));
        let setup = Setup::new(scan, &ReconOptions { center, ..options.clone() })?;
        let describes_scan = |&(key, _): &(&str, String)| {
            key != "lamino"
                && find(key).is_some_and(|parameter| {
                    matches!(parameter.group, Group::Sources | Group::Angles | Group::Beam)
                })
        };
        if varied.iter().any(describes_scan) { Ok(setup.examined()) } else { setup.checked() }
    }

    /// The settings that say which value each trial of a stack has.
    fn swept_values(&self) -> Value {
        let mut settings = json!({});
        for (place, (key, _)) in self.trials[0].varied.iter().enumerate() {
            let value = |trial: &Trial| {
                let word = &trial.varied[place].1;
                word.parse::<f64>().map_or_else(|_| word.as_str().into(), Value::from)
            };
            settings[format!("swept_{key}")] = self.trials.iter().map(value).collect();
        }
        settings
    }
}
