//! The files of a sweep: one for each trial in a folder, or else one stack of all trials.

use std::path::{Path, PathBuf};

use kalpha_io::{Contents, Destination, Sink, is_own_tiff};
use serde_json::Value;

use super::Trial;
use crate::error::{Result, error};
use crate::files::provenance;
use crate::picture::is_own_picture;
use crate::recon::output::contents;
use crate::recon::setup::Setup;
use crate::{ArrayFile, Output};

/// The key of an output's settings that marks it as a trial.
const TRIAL_KEY: &str = "is_trial";
/// A word is cut to this many letters in a file's name.
const LONGEST_WORD: usize = 60;

/// Names that have been checked.
pub(super) struct TrialFiles {
    destinations: Vec<Destination>,
    is_folder: bool,
    trial_count: usize,
    pub sheet: PathBuf,
    /// The trials of earlier sweeps that no new one replaces. A viewer opens the folder as one stack, in which they would pass
    /// for this sweep's.
    outdated: Vec<PathBuf>,
}

/// A name such as `center_295.5.tif`, with no letter that any system forbids.
fn file_name(trial: &Trial) -> String {
    let safe = |letter: char| if letter.is_alphanumeric() || ".-+,=".contains(letter) { letter } else { '~' };
    let part = |(key, word): &(&str, String)| {
        format!("{key}_{}", word.chars().take(LONGEST_WORD).map(safe).collect::<String>())
    };
    trial.varied.iter().map(part).collect::<Vec<_>>().join("_") + ".tif"
}

impl TrialFiles {
    /// `setups` are those of the `trials`.
    pub fn check(trials: &[Trial], setups: &[Setup], output: &Output) -> Result<Self> {
        let path = output.path();
        let mut distinct_scans: Vec<_> = trials.iter().zip(setups).collect();
        distinct_scans.dedup_by(|(one, _), (other, _)| std::sync::Arc::ptr_eq(&one.scan, &other.scan));
        let of_options = setups.iter().flat_map(|setup| setup.options.protected.clone());
        let inputs: Vec<_> =
            distinct_scans.iter().flat_map(|(_, setup)| setup.scan.inputs()).chain(of_options).collect();

        let is_folder = Destination::is_folder(path)?;
        let sheet = if is_folder { path.join("sheet.png") } else { path.with_extension("png") };
        output.beside(sheet.clone()).check_file(&inputs)?;
        let paths: Vec<_> = match is_folder {
            true => trials.iter().map(|trial| path.join(file_name(trial))).collect(),
            false => vec![path.to_owned()],
        };
        let is_repeated = |&(place, own): &(usize, &PathBuf)| {
            paths[..place].iter().any(|other| other.as_os_str().eq_ignore_ascii_case(own))
        };
        if let Some((_, repeated)) = paths.iter().enumerate().find(is_repeated) {
            return Err(error!(
                Argument,
                "two trials would both be {}. Give each value once",
                repeated.display()
            ));
        }
        let [_, height, width] = setups[0].volume_shape();
        if !is_folder && setups.iter().any(|setup| setup.volume_shape() != [1, height, width]) {
            return Err(error!(
                Argument,
                "one file holds only trials of one slice and one size. Give a folder to -o"
            ));
        }
        let destinations = match is_folder {
            true => paths
                .iter()
                .map(|trial| output.beside(trial.clone()).check(&inputs))
                .collect::<Result<_>>()?,
            false => vec![output.check(&inputs)?],
        };

        if let Some(file) = paths.iter().find(|file| is_folder && file.exists() && !is_own_tiff(file)) {
            let problem =
                "has the name of a trial, but kalpha did not write it. Move it, or choose another folder";
            return Err(error!(Output, "{}: {problem}", file.display()));
        }
        if sheet.exists() && !is_own_picture(&sheet) {
            let problem = "has the name of the sweep's sheet, but kalpha did not write it. Move it, or choose another output";
            return Err(error!(Output, "{}: {problem}", sheet.display()));
        }
        let in_folder = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let outdated: Vec<_> =
            in_folder.filter(|file| is_folder && !paths.contains(file) && is_trial(file)).collect();
        outdated.iter().try_for_each(|file| output.beside(file.clone()).check_file(&inputs))?;
        Ok(Self { destinations, is_folder, trial_count: trials.len(), sheet, outdated })
    }

    /// `swept` has the settings that a stack of all trials gets besides those of its first.
    pub fn writer(&self, swept: Value) -> TrialWriter<'_> {
        TrialWriter { files: self, swept, stack: None }
    }
}

/// Whether a sweep has written a file. The trials of the first release are known only by their names.
fn is_trial(file: &Path) -> bool {
    let name = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".tif")?.split_once('_'));
    let Some((key, word)) = name.filter(|(key, _)| crate::recon::parameters::find(key).is_some()) else {
        return false;
    };
    let is_marked = |array: ArrayFile| array.0.settings().is_some_and(|settings| settings[TRIAL_KEY] == true);
    let has_old_name = ["center", "lamino"].contains(&key) && word.parse::<f64>().is_ok();
    is_own_tiff(file) && (has_old_name || ArrayFile::open(file).is_ok_and(is_marked))
}

pub(super) struct TrialWriter<'a> {
    files: &'a TrialFiles,
    swept: Value,
    stack: Option<Sink>,
}

impl TrialWriter<'_> {
    /// The trials must come in their order.
    pub fn write(&mut self, number: usize, setup: &Setup, slices: &[f32]) -> Result<()> {
        let [depth, height, width] = setup.volume_shape();
        let mut settings = setup.provenance(None);
        let of_volume = Contents { first_index: 0, ..contents(setup, None) };
        if self.files.is_folder {
            settings[TRIAL_KEY] = true.into();
            let shape = if depth == 1 { vec![height, width] } else { vec![depth, height, width] };
            let mut file = self.files.destinations[number].create(Contents {
                shape,
                provenance: provenance(settings),
                ..of_volume
            })?;
            file.append(bytemuck::cast_slice(slices))?;
            return Ok(file.finish()?);
        }
        let stack = match &mut self.stack {
            Some(stack) => stack,
            None => {
                settings["command"] = "center".into();
                self.swept
                    .as_object()
                    .into_iter()
                    .flatten()
                    .for_each(|(key, values)| settings[key] = values.clone());
                let shape = vec![self.files.trial_count, height, width];
                let all = Contents { shape, provenance: provenance(settings), volume: None, ..of_volume };
                self.stack.insert(self.files.destinations[0].create(all)?)
            }
        };
        Ok(stack.append(bytemuck::cast_slice(slices))?)
    }

    /// Gives a stack its name, and removes the trials of earlier sweeps.
    pub fn finish(self) -> Result<()> {
        self.stack.map_or(Ok(()), Sink::finish)?;
        self.files.outdated.iter().try_for_each(|trial| {
            std::fs::remove_file(trial)
                .map_err(|cause| error!(Output, "{}: cannot be removed: {cause}", trial.display()))
        })
    }
}
