//! Telling the scans of a command apart, and making sure that their outputs are apart too.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kalpha::ArrayFile;
use kalpha::internal::{expand_glob, is_frame_name, is_glob, split_name};

use super::{Item, names};
use crate::failure::{Failure, Result};

fn is_image_file(path: &Path) -> bool {
    is_frame_name(path) && path.is_file()
}

/// Whether a file has several frames.
pub fn is_stack(path: &Path) -> bool {
    ArrayFile::open(path).is_ok_and(|file| file.shape().len() == 3 && file.shape()[0] > 1)
}

/// The scans of a glob that no shell has expanded, as on Windows or in a settings file. A glob of frames is one scan, and
/// stays as it is. So does a glob with a dataset.
pub fn expanded(input: &Path) -> Vec<PathBuf> {
    let is_of_files = is_glob(input) && split_name(input).1.is_none();
    let found = if is_of_files { expand_glob(input).unwrap_or_default() } else { Vec::new() };
    let is_kept = found.is_empty() || found.iter().any(|path| is_image_file(path));
    if is_kept { vec![input.to_owned()] } else { found }
}

/// The files of each scan. Image files are one scan together, unless they are stacks and the command `expects_several`.
pub fn scans(inputs: &[PathBuf], expects_several: bool) -> Vec<&[PathBuf]> {
    let are_frames =
        inputs.iter().all(|path| is_image_file(path)) && !(expects_several && is_stack(&inputs[0]));
    if are_frames { vec![inputs] } else { inputs.chunks(1).collect() }
}

/// Refuses items that would share an output, or of which one would replace another's input. The library sees one scan at a
/// time, and guards only that.
pub fn check_outputs(items: &[Item], pattern: &Path) -> Result<()> {
    if items.len() > 1 && !names::has_placeholder(pattern) {
        let remedy = if items[0].inputs == items[1].inputs {
            "{entry} in -o, as in 'volumes/{name}_{entry}.h5'"
        } else {
            "{name} in -o, as in 'volumes/{name}.h5'"
        };
        return Err(Failure::usage(format!("{} scans need {remedy}, so that each has its own", items.len())));
    }
    let real_input = |item: &Item| split_name(&item.inputs[0]).0.canonicalize().ok();
    let real_inputs: HashMap<_, _> =
        items.iter().filter_map(|item| Some((real_input(item)?, item))).collect();
    let mut taken = HashMap::new();
    for item in items.iter().filter(|_| items.len() > 1) {
        let report = item.settings.word("report").map(Path::new);
        if report.is_some_and(|report| !names::has_placeholder(report))
            && items.iter().all(|other| other.settings.word("report") == item.settings.word("report"))
        {
            return Err(Failure::usage(format!(
                "{} scans need {{name}} in --report, as in '{{name}}.html', so that each has its own",
                items.len()
            )));
        }
        for output in [pattern].into_iter().chain(report).map(|pattern| names::filled(pattern, item)) {
            if output
                .canonicalize()
                .is_ok_and(|path| real_inputs.get(&path).is_some_and(|other| other.inputs != item.inputs))
            {
                return Err(Failure::at(&output)(format!(
                    "would be written for {item}, but is an input too, and is never replaced. Choose another output"
                )));
            }
            if let Some(other) = taken.insert(output.clone(), item) {
                return Err(shared_output(other, item, &output));
            }
        }
    }
    Ok(())
}

pub fn shared_output(one: impl std::fmt::Display, other: &Item, output: &Path) -> Failure {
    Failure::usage(format!(
        "{one} and {other} would share the output {}. Add to its name whichever of {{name}}, {{parent}} and {{entry}} tells them apart",
        output.display()
    ))
}
