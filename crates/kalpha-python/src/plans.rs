//! Geometries, and the plans that work on arrays.

use std::path::PathBuf;
use std::sync::Mutex;

use kalpha::internal::locked;
use kalpha::internal::parameters::{Group, array_in_radians};
use kalpha::{AngleUnit, Array, ArrayFile, Beam, ErrorKind, Output, ProjectOptions};
use pyo3::prelude::*;

use crate::arrays::Foreign;
use crate::calls::{Exclusive, Failure, Result, Watcher, released, wrong};
use crate::devices::{Device, Unforked};
use crate::keywords::{Keywords, set};
use crate::messages::all_in_keywords;

/// Converts angles. Without a `unit` they are radians, and are refused if they look like degrees.
#[pyfunction]
pub fn in_radians(angles: Vec<f64>, unit: Option<&str>) -> Result<Vec<f64>> {
    Ok(array_in_radians(&angles, unit.map(AngleUnit::named).transpose()?)?)
}

/// The views and the detector of a geometry.
fn rays(given: &mut Keywords) -> Result<kalpha::Geometry> {
    let [rows, columns] = ["rows", "columns"]
        .map(|name| given.take(name)?.ok_or_else(|| wrong(format!("give the detector's {name}"))));
    let detector = [rows?, columns?];
    let beam = given.choice("beam")?.unwrap_or_default();
    let angles = given.take::<Vec<f64>>("angles")?.unwrap_or_default();
    let distances = given.length("source_axis")?.zip(given.length("source_detector")?);
    Ok(match (beam, given.take::<Vec<_>>("vectors")?, given.take::<Vec<_>>("vectors_3d")?, distances) {
        (Beam::Fan, Some(vectors), ..) => kalpha::Geometry::fan_vectors(&vectors, detector),
        (Beam::Parallel, Some(vectors), ..) => kalpha::Geometry::parallel_vectors(&vectors, detector),
        (Beam::Cone, _, Some(vectors), _) => kalpha::Geometry::cone_vectors(&vectors, detector),
        (Beam::Parallel, _, Some(vectors), _) => kalpha::Geometry::parallel_vectors_3d(&vectors, detector),
        (Beam::Parallel, ..) => kalpha::Geometry::parallel(&angles, detector),
        (Beam::Fan, .., Some((axis, far))) => kalpha::Geometry::fan(&angles, detector, axis, far),
        (Beam::Cone, .., Some((axis, far))) => kalpha::Geometry::cone(&angles, detector, axis, far),
        _ => return Err(wrong(format!("a {beam} needs source_axis and source_detector"))),
    })
}

#[pyclass(frozen)]
pub struct Geometry(kalpha::Geometry);

#[pymethods]
impl Geometry {
    #[new]
    fn new(keywords: &str) -> Result<Self> {
        let mut given = Keywords::parse(keywords)?;
        let mut geometry = rays(&mut given)?;
        set!(geometry:
            axis_offset = given.signed_length("axis_offset")?,
            lamino = given.angle("lamino")?.filter(|&angle| angle != 0.0),
            feed = given.signed_length("feed")?,
            center_row = given.take("center_row")?,
            slices = given.take("slices")?,
            voxel_size_z = given.length("voxel_depth")?,
            offset_z = given.take("offset_z")?,
        );
        let [tilt, pitch, yaw] = ["tilt", "detector_pitch", "detector_yaw"]
            .map(|name| given.angle(name).map(Option::unwrap_or_default));
        let tilts @ [tilt, pitch, yaw] = [tilt?, pitch?, yaw?];
        if tilts != [0.0; 3] {
            geometry = geometry.detector_tilts(tilt, pitch, yaw);
        }
        set!(geometry: center = given.take("center")?, pixel_size = given.length("pixel_size")?, slice_shape = given.take("size")?);
        if let Some(wide) = given.length("voxel_width")? {
            geometry = geometry.voxel_size_xy(wide, given.length("voxel_height")?.unwrap_or(wide));
        }
        if let Some([x, y]) = given.take::<[f64; 2]>("offset")? {
            geometry = geometry.offset_xy(x, y);
        }
        given.finish().and_then(|()| Ok(geometry.check()?)).map(|()| Self(geometry))
    }

    /// The shape of a volume, and that of its projections.
    fn shapes(&self) -> [[usize; 3]; 2] {
        [self.0.volume_shape(), self.0.projections_shape()]
    }

    /// The keywords that make this geometry, as JSON.
    fn parameters(&self) -> String {
        self.0.parameters().to_string()
    }

    fn vectors(&self) -> Vec<Vec<f64>> {
        self.0.vectors()
    }

    /// Gives the warnings.
    fn project_file(
        &self,
        py: Python,
        device: Device,
        paths: [PathBuf; 2],
        keywords: &str,
        progress: Option<Py<PyAny>>,
    ) -> Result<Vec<String>> {
        let [volume, output] = paths;
        let mut given = Keywords::parse(keywords)?;
        let watcher = Watcher::new(progress);
        let options = ProjectOptions::default()
            .projector(given.choice("projector")?.unwrap_or_default())
            .sinograms(given.flag("sinograms")?);
        let output = Output::new(output).force(given.flag("force")?);
        let project = || {
            watcher.outcome(kalpha::project_file(
                &ArrayFile::open(volume)?,
                &self.0,
                &options,
                device.get()?,
                &output,
                |progress| watcher.hear(progress),
            ))
        };
        released(py, project).map(|report| all_in_keywords(&report.warnings))
    }
}

#[pyclass(frozen)]
pub struct Projector(Unforked<Mutex<kalpha::Projector>>, Device);

#[pymethods]
impl Projector {
    #[new]
    fn new(py: Python, device: Device, geometry: &Geometry, kind: &str) -> Result<Self> {
        released(py, || Ok(kalpha::Projector::new(device.get()?, &geometry.0, kind.parse()?)?))
            .map(|plan| Self(Mutex::new(plan).into(), device))
    }

    fn run(&self, py: Python, is_forward: bool, source: Bound<PyAny>, target: Bound<PyAny>) -> Result<()> {
        let device = self.1.get()?;
        let source = Foreign::new(&source, device)?;
        let target = Foreign::new(&target, device)?;
        let direction = if is_forward { kalpha::Projector::forward } else { kalpha::Projector::adjoint };
        released(py, || {
            source.on(device).and_then(|source| {
                target.fill(device, false, |target| Ok(direction(&mut locked(&self.0), &source, target)?))
            })
        })
    }
}

/// A direct method does not look at the values. One that is not finite spoils the middle of a slice.
fn check_middles(volume: &Array<f32>, middles: &mut Array<f32>) -> Result<()> {
    let [height, width] = [1, 2].map(|axis| volume.shape()[axis] / 2);
    let places = volume.layout().slice(1, height..height + 1)?.slice(2, width..width + 1)?;
    middles.copy_part(&middles.layout(), volume, &places)?;
    let Some(slice) = middles.to_vec()?.iter().position(|value| !value.is_finite()) else { return Ok(()) };
    Err(Failure::Ours(
        ErrorKind::Input,
        format!(
            "a row of the projections that slice {slice} needs, or the next, holds NaN or infinity. Replace such values first"
        ),
        Vec::new(),
    ))
}

/// A plan, with room for the middle of each slice, since allocating on a GPU would take a tenth of a run.
#[pyclass(frozen)]
pub struct ReconPlan(Unforked<Exclusive<(kalpha::ReconPlan, Array<f32>)>>, Device);

#[pymethods]
impl ReconPlan {
    #[new]
    fn new(py: Python, device: Device, geometry: &Geometry, keywords: &str) -> Result<Self> {
        let algorithm = Keywords::parse(keywords)?.into_arguments(&[Group::Method])?.algorithm()?;
        let parts = released(py, || {
            let plan = kalpha::ReconPlan::new(device.get()?, &geometry.0, &algorithm)?;
            Ok((plan, Array::zeros(device.get()?, &[geometry.0.volume_shape()[0], 1, 1])?))
        })?;
        Ok(Self(Exclusive::new(parts).into(), device))
    }

    fn is_linear(&self) -> Result<bool> {
        self.0.with(|(plan, _)| Ok(plan.is_linear()))
    }

    /// Runs a direct method or its transpose, and lets values that are not finite pass.
    fn map(&self, py: Python, makes_volume: bool, source: Bound<PyAny>, target: Bound<PyAny>) -> Result<()> {
        let device = self.1.get()?;
        let source = Foreign::new(&source, device)?;
        let target = Foreign::new(&target, device)?;
        let direction = if makes_volume { kalpha::ReconPlan::run } else { kalpha::ReconPlan::adjoint };
        released(py, || {
            let source = source.on(device)?;
            self.0
                .with(|(plan, _)| target.fill(device, false, |target| Ok(direction(plan, &source, target)?)))
        })
    }

    /// Gives the residuals and the warnings.
    fn run(
        &self,
        py: Python,
        source: Bound<PyAny>,
        target: Bound<PyAny>,
        is_started: bool,
        progress: Option<Py<PyAny>>,
    ) -> Result<(Vec<f64>, Vec<String>)> {
        let device = self.1.get()?;
        let watcher = Watcher::new(progress);
        let source = Foreign::new(&source, device)?;
        let target = Foreign::new(&target, device)?;
        let solution = released(py, || {
            let source = source.on(device)?;
            let tell = |iteration| watcher.tell([0, target.shape[0]], Some(iteration));
            self.0.with(|(plan, middles)| {
                target.fill(device, is_started, |volume| {
                    let solve = if is_started { kalpha::ReconPlan::refine } else { kalpha::ReconPlan::solve };
                    let solution = watcher.outcome(solve(plan, &source, volume, tell))?;
                    check_middles(volume, middles).map(|()| solution)
                })
            })
        })?;
        Ok((solution.residuals, all_in_keywords(&solution.warnings)))
    }
}
