//! Joining volumes along z.

use std::path::PathBuf;

use kalpha::internal::parameters::Group;
use kalpha::{AngleUnit, Output, StitchOptions, StitchReport};
use pyo3::prelude::*;

use crate::calls::{Result, Watcher, released, wrong};
use crate::devices::Device;
use crate::keywords::Keywords;
use crate::messages::all_in_keywords;
use crate::scans::{Scan, reconstructor, report_as_json};

fn stitching_as_json(mut report: StitchReport) -> String {
    report.warnings = all_in_keywords(&report.warnings);
    report.to_json(AngleUnit::Radians).to_string()
}

#[pyfunction]
pub fn stitch(
    py: Python,
    parts: Vec<PathBuf>,
    host: Device,
    keywords: &str,
    path: PathBuf,
    progress: Option<Py<PyAny>>,
) -> Result<String> {
    let mut given = Keywords::parse(keywords)?;
    let output = Output::new(path).force(given.flag("force")?);
    let overlap = given.take("overlap")?;
    let options = overlap
        .into_iter()
        .fold(given.into_arguments(&[Group::Storage])?.stitch_options(), StitchOptions::overlap);
    let watcher = Watcher::new(progress);
    released(py, || {
        watcher.outcome(kalpha::stitch(&parts, &options, host.get()?, &output, |progress| {
            watcher.hear(progress)
        }))
    })
    .map(stitching_as_json)
}

/// The files of the parts, if a folder has a scanner's stacked scan.
#[pyfunction]
pub fn parts_of_stack(folder: PathBuf) -> Vec<PathBuf> {
    kalpha::internal::parts_of_stack(&folder)
}

/// Gives the report of each part, and that of the whole.
#[pyfunction]
pub fn reconstruct_stack(
    py: Python,
    parts: Vec<Py<Scan>>,
    devices: Vec<Device>,
    keywords: &str,
    path: PathBuf,
    progress: Option<Py<PyAny>>,
) -> Result<(Vec<String>, String)> {
    let mut given = Keywords::parse(keywords)?;
    let force = given.flag("force")?;
    let options =
        parts.first().ok_or_else(|| wrong("give two or more parts"))?.get().options(given, force)?;
    let scans = parts
        .iter()
        .map(|part| Ok((part.get().get()?.clone(), options.clone())))
        .collect::<Result<Vec<_>>>()?;
    let output = Output::new(path).force(force);
    let watcher = Watcher::new(progress);
    let (of_parts, whole) = released(py, || {
        watcher.outcome(
            reconstructor(&devices)?.reconstruct_stack_to(&scans, &output, |progress| watcher.hear(progress)),
        )
    })?;
    Ok((of_parts.into_iter().map(report_as_json).collect(), stitching_as_json(whole)))
}
