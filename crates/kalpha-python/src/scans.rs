//! Scans, and all that is done with a whole one.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kalpha::internal::Survey;
use kalpha::internal::parameters::Group;
use kalpha::{
    Alignment, AngleUnit, Array, ArrayFile, BeamOptions, Complex, FollowOptions, Follower, Output,
    ReconOptions, Reconstructor, Report, ScanOptions,
};
use pyo3::prelude::*;
use serde_json::Value;

use crate::arrays::{Foreign, with_real};
use crate::calls::{Result, Watcher, released, wrong};
use crate::devices::{Device, Unforked};
use crate::keywords::{Keywords, set};
use crate::messages::{all_in_keywords, findings_in_keywords, in_keywords};

#[pyclass(frozen)]
pub struct Scan {
    inner: Unforked<kalpha::Scan>,
    /// The arrays that the scan reads from. They are held here so that they outlive it.
    _arrays: Vec<Foreign>,
    /// The device of each of those arrays.
    homes: Vec<Device>,
}

impl Scan {
    pub fn get(&self) -> Result<&kalpha::Scan> {
        self.homes.iter().try_for_each(|home| home.get().map(drop)).map(|()| &*self.inner)
    }

    /// `force` lets the HTML report replace a file.
    pub fn options(&self, given: Keywords, force: bool) -> Result<ReconOptions> {
        let arguments = given.into_arguments(Group::ALL)?;
        let options = arguments.recon_options(&self.inner)?;
        Ok(arguments
            .report()
            .map(|path| Output::new(path).force(force))
            .into_iter()
            .fold(options, ReconOptions::report))
    }
}

fn scan_options(keywords: &str) -> Result<ScanOptions> {
    Ok(Keywords::parse(keywords)?.into_arguments(&[Group::Sources, Group::Angles])?.scan_options()?)
}

pub fn reconstructor(devices: &[Device]) -> Result<Reconstructor> {
    let (first, others) = devices.split_first().ok_or_else(|| wrong("give at least one device"))?;
    others.iter().try_fold(Reconstructor::new(first.get()?), |all, other| Ok(all.with_device(other.get()?)))
}

#[pymethods]
impl Scan {
    /// `arrays` has the views, unless there are `paths`, and may have flats, darks and dead pixels, each with its device.
    #[new]
    fn new(
        py: Python,
        paths: Vec<PathBuf>,
        arrays: HashMap<String, (Bound<PyAny>, Device)>,
        keywords: &str,
    ) -> Result<Self> {
        let mut options = scan_options(keywords)?;
        let mut arrays = arrays
            .into_iter()
            .map(|(name, (array, home))| Ok((name, Foreign::new(&array, home.get()?)?, home)))
            .collect::<Result<Vec<_>>>()?;
        arrays.sort_by_key(|(name, ..)| name == "views");
        let inner = released(py, || {
            for (name, array, home) in &arrays {
                with_real!(array.dtype, T => {
                    let values = Arc::new(array.borrowed::<T>(home.get()?)?);
                    options = match &name[..] {
                        "views" => return Ok(kalpha::Scan::of_array(values, &options)?),
                        "flats" => options.flats_array(values),
                        "darks" => options.darks_array(values),
                        _ => options.dead_pixels_array(values),
                    };
                });
            }
            Ok(kalpha::Scan::open_files(&paths, &options)?)
        })?;
        let (arrays, homes) = arrays.into_iter().map(|(_, array, home)| (array, home)).unzip();
        Ok(Self { inner: inner.into(), _arrays: arrays, homes })
    }

    /// Waits until the scan that is being written to `paths` is whole. The times are in seconds.
    #[staticmethod]
    fn follow(
        py: Python,
        paths: Vec<PathBuf>,
        keywords: &str,
        settle: Option<f64>,
        timeout: Option<f64>,
        progress: Option<Py<PyAny>>,
    ) -> Result<Self> {
        let time = |seconds: Option<f64>| {
            seconds
                .map(Duration::try_from_secs_f64)
                .transpose()
                .map_err(|_| wrong("settle and timeout are seconds, from 0 on"))
        };
        let mut patience = FollowOptions::default();
        set!(patience: settle = time(settle)?, timeout = time(timeout)?);
        let mut follower = Follower::new(&paths, &scan_options(keywords)?, patience)?;
        let watcher = Watcher::new(progress);
        let inner = released(py, || {
            watcher.outcome(
                follower.wait(|arrival| watcher.tell([arrival.views, arrival.planned.unwrap_or(0)], None)),
            )
        })?;
        Ok(Self { inner: inner.into(), _arrays: Vec::new(), homes: Vec::new() })
    }

    fn describe(&self) -> ([usize; 3], Vec<f64>, PathBuf) {
        (self.inner.shape(), self.inner.angles().to_vec(), self.inner.path().to_owned())
    }

    /// `allocate` makes the result for a shape, on the device `home`. Gives the report.
    #[allow(clippy::too_many_arguments)]
    fn to_array(
        &self,
        py: Python,
        devices: Vec<Device>,
        keywords: &str,
        allocate: Py<PyAny>,
        home: Device,
        only_corrects: bool,
        progress: Option<Py<PyAny>>,
    ) -> Result<String> {
        let mut given = Keywords::parse(keywords)?;
        let force = given.flag("force")?;
        let scan = self.get()?;
        let options = self.options(given, force)?;
        let watcher = Watcher::new(progress);
        let mut made = None;
        released(py, || {
            let allocate = |shape: [usize; 3]| {
                watcher.catch(|py| {
                    made.insert(Foreign::new(&allocate.bind(py).call1((shape,))?, home.get()?)?)
                        .borrowed(home.get()?)
                })
            };
            let mut reconstructor = reconstructor(&devices)?;
            let progress = |progress| watcher.hear(progress);
            let result = match only_corrects {
                true => reconstructor.correct_into(scan, &options, allocate, progress),
                false => reconstructor.reconstruct_into(scan, &options, allocate, progress),
            };
            watcher.outcome(result).map(|(_, report): (Array<f32>, _)| report_as_json(report))
        })
    }

    fn to_files(
        &self,
        py: Python,
        devices: Vec<Device>,
        keywords: &str,
        path: PathBuf,
        only_corrects: bool,
        progress: Option<Py<PyAny>>,
    ) -> Result<String> {
        let mut given = Keywords::parse(keywords)?;
        let force = given.flag("force")?;
        let output = Output::new(path).force(force).share(given.share()?);
        let scan = self.get()?;
        let options = self.options(given, force)?;
        let watcher = Watcher::new(progress);
        released(py, || {
            let mut reconstructor = reconstructor(&devices)?;
            let progress = |progress| watcher.hear(progress);
            watcher.outcome(match only_corrects {
                true => reconstructor.correct_to(scan, &options, &output, progress),
                false => reconstructor.reconstruct_to(scan, &options, &output, progress),
            })
        })
        .map(report_as_json)
    }

    fn find_center(&self, py: Python, device: Device, keywords: &str) -> Result<String> {
        let scan = self.get()?;
        let options = self.options(Keywords::parse(keywords)?, false)?;
        let mut found = released(py, || Ok(kalpha::find_center(scan, &options, device.get()?)?))?;
        found.warnings = all_in_keywords(&found.warnings);
        found.findings = findings_in_keywords(&found.findings);
        Ok(found.to_json(AngleUnit::Radians).to_string())
    }

    fn align(
        &self,
        py: Python,
        device: Device,
        keywords: &str,
        progress: Option<Py<PyAny>>,
    ) -> Result<String> {
        let scan = self.get()?;
        let options = self.options(Keywords::parse(keywords)?, false)?;
        let watcher = Watcher::new(progress);
        let found = released(py, || {
            watcher.outcome(kalpha::align(scan, &options, device.get()?, |progress| watcher.hear(progress)))
        })?;
        Ok(alignment_as_json(found).to_string())
    }

    /// Gives the sheet's name, and the warnings.
    #[allow(clippy::too_many_arguments)]
    fn sweep(
        &self,
        py: Python,
        device: Device,
        keywords: &str,
        values: Vec<f64>,
        is_lamino: bool,
        path: PathBuf,
        progress: Option<Py<PyAny>>,
    ) -> Result<(PathBuf, Vec<String>)> {
        let mut given = Keywords::parse(keywords)?;
        let output = Output::new(path).force(given.flag("force")?);
        let scan = self.get()?;
        let options = self.options(given, false)?;
        let watcher = Watcher::new(progress);
        let report = released(py, || {
            let sweep = if is_lamino { kalpha::sweep_lamino } else { kalpha::sweep_center };
            watcher.outcome(sweep(scan, &options, &values, device.get()?, &output, |progress| {
                watcher.hear(progress)
            }))
        })?;
        Ok((report.sheet, all_in_keywords(&report.warnings)))
    }
}

pub fn report_as_json(mut report: Report) -> String {
    report.warnings = all_in_keywords(&report.warnings);
    report.findings = findings_in_keywords(&report.findings);
    if let Some(found) = &mut report.found_center {
        found.warnings = all_in_keywords(&found.warnings);
    }
    let mut told = report.to_json(AngleUnit::Radians);
    told["alignment"] = report.alignment.map(alignment_as_json).into();
    told.to_string()
}

fn alignment_as_json(mut found: Alignment) -> Value {
    found.warnings = all_in_keywords(&found.warnings);
    found.findings = findings_in_keywords(&found.findings);
    let mut told = found.to_json(AngleUnit::Radians);
    told["shifts"] = found.shifts.into();
    told
}

/// What `kalpha info` shows, as pairs of a subject and a line.
#[pyfunction]
pub fn survey(py: Python, paths: Vec<PathBuf>, keywords: &str) -> Result<Vec<(&'static str, String)>> {
    let groups = [Group::Center, Group::Tilt, Group::Sources, Group::Angles, Group::Beam, Group::Checks];
    let arguments = Keywords::parse(keywords)?.into_arguments(&groups)?;
    let options = arguments.scan_options()?;
    let beam = Some(arguments.beam()).filter(|beam| *beam != BeamOptions::default());
    let Survey { found, assumed, warnings, problem, .. } = released(py, || {
        Ok(Survey::of(&paths, &options, beam.as_ref(), arguments.axis(), arguments.policy())?)
    })?;
    let remarks = [("assumed", assumed), ("warning", warnings), ("not ready", Vec::from_iter(problem))];
    let remarks =
        remarks.into_iter().flat_map(|(subject, lines)| lines.into_iter().map(move |line| (subject, line)));
    let lines = found.into_iter().map(|found| (found.subject, found.detail)).chain(remarks);
    Ok(lines.map(|(subject, line)| (subject, in_keywords(&line))).collect())
}

/// `allocate` takes the file's shape and type, and gives the first step to read with an array for as many as it wants.
/// Gives the warnings.
#[pyfunction]
pub fn read(py: Python, path: PathBuf, allocate: Bound<PyAny>, host: Device) -> Result<Vec<String>> {
    let file = released(py, || Ok(ArrayFile::open(path)?))?;
    let (first, out): (usize, Bound<PyAny>) = allocate.call1((file.shape(), file.dtype()))?.extract()?;
    let out = Foreign::new(&out, host.get()?)?;
    let steps = first..first + out.shape.first().copied().unwrap_or(0);
    released(py, || match &out.dtype[..] {
        "complex64" => {
            Ok(file
                .read::<Complex<f32>>(steps, out.borrowed(host.get()?)?.as_mut_slice().unwrap_or_default())?)
        }
        "complex128" => {
            Ok(file
                .read::<Complex<f64>>(steps, out.borrowed(host.get()?)?.as_mut_slice().unwrap_or_default())?)
        }
        _ => {
            with_real!(out.dtype, T => Ok(file.read::<T>(steps, out.borrowed(host.get()?)?.as_mut_slice().unwrap_or_default())?))
        }
    })?;
    Ok(all_in_keywords(&file.warnings()))
}
