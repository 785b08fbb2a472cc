//! Projects a volume in a file, and writes its line integrals to another file.
//!
//! This file checks the request and writes the output. `planar` computes the values where each slice has a detector
//! row of its own, and `volumetric` where rays cross slices.

mod planar;
mod volumetric;

use std::ops::{ControlFlow, Range};

use kalpha_io::{Contents, Dtype, ValueUnits};

use self::planar::PlanarJob;
use self::volumetric::VolumetricJob;
use crate::error::{Result, error};
use crate::stream::{count, first_not_finite};
use crate::{ArrayFile, BeamOptions, Device, Geometry, Output, Progress, ProjectorKind};

/// How to project a file.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ProjectOptions {
    projector: ProjectorKind,
    sinograms: bool,
}

impl ProjectOptions {
    /// Sets the projector.
    pub fn projector(self, projector: ProjectorKind) -> Self {
        Self { projector, ..self }
    }

    /// Whether to write `[row, view, column]`, and not `[view, row, column]`.
    pub fn sinograms(self, sinograms: bool) -> Self {
        Self { sinograms, ..self }
    }
}

/// What the projection of a file did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProjectReport {
    /// The output's shape.
    pub shape: [usize; 3],
    /// All that makes the result less than right. Show these to the user.
    pub warnings: Vec<String>,
}

/// Projects a volume, `[z, y, x]` or one slice, within the memory budgets.
///
/// Views can only be written whole, so the volume is read once for as many of them as fit in memory. Sinograms need
/// one pass, unless rays cross slices. `progress` counts the slices of all passes, and works as for [`reconstruct_to`](crate::reconstruct_to).
pub fn project_file(
    volume: &ArrayFile,
    geometry: &Geometry,
    options: &ProjectOptions,
    device: &Device,
    output: &Output,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<ProjectReport> {
    let destination = output.check(&volume.0.files())?;
    geometry.check()?;
    options.projector.check(geometry)?;
    check_shape(volume, geometry)?;
    let job = if geometry.is_volumetric() {
        Job::Volumetric(VolumetricJob::new(volume, geometry, options, device)?)
    } else {
        Job::Planar(PlanarJob::new(volume, geometry, options, device)?)
    };
    let [views, rows, columns] = geometry.projections_shape();
    let shape = if options.sinograms { [rows, views, columns] } else { [views, rows, columns] };
    let provenance = crate::files::provenance(serde_json::json!({
        "command": "project",
        "projector": options.projector.name(),
        "sinograms": options.sinograms,
        "input": volume.name(),
        "center": geometry.has_angles().then(|| geometry.axis_column()),
        "degrees": geometry.has_angles().then(|| geometry.stated_degrees()),
        "geometry": geometry.provenance(),
        "beam": BeamOptions::of_geometry(geometry).record(),
    }));
    let mut sink = destination.create(Contents {
        volume: None,
        shape: shape.to_vec(),
        dtype: Dtype::F32,
        first_index: 0,
        provenance,
    })?;

    let mut overflowed = 0;
    let write = |values: &[f32]| {
        overflowed += device.cpu().pool.install(|| count(values, |value| !value.is_finite()));
        Ok(device.cpu().pool.install(|| sink.append(bytemuck::cast_slice(values)))?)
    };
    match job {
        Job::Planar(job) => job.write_all(write, progress)?,
        Job::Volumetric(job) => job.write_all(write, progress)?,
    }
    let about_results =
        (overflowed > 0).then(|| format!("{overflowed} result(s) overflowed float32. Scale the volume down"));
    let own = doubt_about_units(volume).into_iter().chain(about_results);
    Ok(ProjectReport { shape, warnings: crate::files::finish_file(sink, device, [volume], own)? })
}

/// The warning for a volume that a one-liner has made from attenuation per length, and whose own unit is not known.
fn doubt_about_units(volume: &ArrayFile) -> Option<String> {
    let units = volume.0.settings()?["input_units"]
        .as_str()
        .filter(|&units| units != crate::Units::PerVoxel.name())?;
    Some(format!(
        "{} was computed from a volume in --units {units}, and is taken as attenuation per voxel. If it is still {units}, multiply the views by the width of a voxel in that length",
        volume.name()
    ))
}

/// A projection whose sizes have been chosen to fit the memory budgets.
enum Job<'a> {
    Planar(PlanarJob<'a>),
    Volumetric(VolumetricJob<'a>),
}

/// Refuses a volume that lacks the geometry's shape. A volume of one slice may have two axes.
fn check_shape(volume: &ArrayFile, geometry: &Geometry) -> Result<()> {
    let needed = geometry.volume_shape();
    let is_single_slice = needed[0] == 1 && volume.shape() == &needed[1..];
    if volume.shape() != needed && !is_single_slice {
        return Err(error!(
            Argument,
            "{} has the shape {:?}, but the geometry needs {needed:?}",
            volume.name(),
            volume.shape()
        ));
    }
    Ok(())
}

/// Reads slices as attenuation per voxel, whatever type and units kalpha stored them in. Refuses values that are
/// not finite.
fn read_slices(
    volume: &ArrayFile,
    slices: Range<usize>,
    [height, width]: [usize; 2],
    values: &mut [f32],
) -> Result<()> {
    let steps = if volume.shape().len() == 2 { 0..height } else { slices.clone() };
    volume.read_values(steps, ValueUnits::PerVoxel, values)?;
    let Some(index) = first_not_finite(values) else { return Ok(()) };
    let name = volume.name();
    let place = [slices.start + index / (height * width), index / width % height, index % width];
    Err(error!(
        Input,
        "{name}: voxel {place:?} is {}. Replace such values, as with kalpha calc 'isfinite(v) ? v : 0'",
        values[index]
    ))
}
