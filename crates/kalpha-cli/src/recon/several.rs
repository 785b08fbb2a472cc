//! Several scans in one command.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kalpha::ArrayFile;
use kalpha::internal::{expand_glob, is_glob, replace_in_path, split_name};

use crate::failure::{Failure, Result};

const NAME: &str = "{name}";

/// Whether an output's name has `{name}`, as those of a batch do.
pub fn has_name(path: &Path) -> bool {
    path.to_string_lossy().contains(NAME)
}

fn is_image_file(path: &Path) -> bool {
    kalpha::internal::is_frame_name(path) && path.is_file()
}

/// The scans of a glob that no shell has expanded, as on Windows or in a settings file. A glob of frames is one scan, and
/// stays as it is.
pub fn expanded(input: &Path) -> Vec<PathBuf> {
    let found = if is_glob(input) { expand_glob(input).unwrap_or_default() } else { Vec::new() };
    let is_kept = found.is_empty() || found.iter().any(|path| is_image_file(path));
    if is_kept { vec![input.to_owned()] } else { found }
}

/// The files of each scan. `outputs` are the paths that each writes, with their flags.
pub fn scans<'a>(inputs: &'a [PathBuf], outputs: &[(&str, &Path)]) -> Result<Vec<&'a [PathBuf]>> {
    let is_stack = |path: &PathBuf| {
        ArrayFile::open(path).is_ok_and(|file| file.shape().len() == 3 && file.shape()[0] > 1)
    };
    if inputs.len() == 1
        || inputs.iter().all(|path| is_image_file(path)) && !(has_name(outputs[0].1) && is_stack(&inputs[0]))
    {
        return Ok(vec![inputs]);
    }
    if let Some((flag, _)) = outputs.iter().find(|(_, path)| !has_name(path)) {
        let example = if *flag == "--report" { "'{name}.html'" } else { "'volumes/{name}.h5'" };
        return Err(Failure::usage(format!(
            "{} scans need {NAME} in {flag}, as in {example}, so that each has its own",
            inputs.len()
        )));
    }
    let mut taken = HashMap::new();
    for scan in inputs.chunks(1) {
        if let Some(other) = taken.insert(name(scan), &scan[0]) {
            let [one, other] = [other, &scan[0]].map(|path| path.display());
            let name = name(scan).display().to_string();
            return Err(Failure::usage(format!(
                "{one} and {other} both have the {NAME} `{name}`, and would share an output. Give them to separate commands"
            )));
        }
    }
    check_none_is_replaced(inputs, outputs).map(|()| inputs.chunks(1).collect())
}

/// The library sees one scan at a time, and guards only that.
fn check_none_is_replaced(inputs: &[PathBuf], outputs: &[(&str, &Path)]) -> Result<()> {
    let real: HashMap<_, _> =
        inputs.iter().filter_map(|input| Some((split_name(input).0.canonicalize().ok()?, input))).collect();
    for (scan, (_, pattern)) in inputs.chunks(1).flat_map(|scan| outputs.iter().map(move |to| (scan, to))) {
        let output = named(pattern, scan);
        if output.canonicalize().is_ok_and(|path| real.get(&path).is_some_and(|&input| *input != scan[0])) {
            return Err(Failure::at(&output)(format!(
                "would be written for {}, but is an input too, and is never replaced. Choose another output",
                scan[0].display()
            )));
        }
    }
    Ok(())
}

/// A file's name without its extension, or else that of the folder.
fn name(scan: &[PathBuf]) -> OsString {
    let path = split_name(&scan[0]).0;
    let path = if path.ends_with("..") { path.canonicalize() } else { std::path::absolute(path) }
        .unwrap_or(path.to_owned());
    let name = match path.parent() {
        Some(folder) if scan.len() > 1 || is_glob(&scan[0]) => folder.file_name(),
        _ if path.is_dir() && path.extension().is_none_or(|extension| extension != "zarr") => {
            path.file_name()
        }
        _ => path.file_stem(),
    };
    name.unwrap_or("scan".as_ref()).to_owned()
}

/// Fills in `{name}` for a scan. A dot in that name does not turn a folder of slices into a file.
pub fn named(pattern: &Path, scan: &[PathBuf]) -> PathBuf {
    if !has_name(pattern) {
        return pattern.to_owned();
    }
    let name = name(scan);
    let mut path = replace_in_path(pattern, NAME, &name);
    if pattern.extension().is_none() && name.as_encoded_bytes().contains(&b'.') {
        // An empty last part is a closing slash.
        path.push("");
    }
    path
}
