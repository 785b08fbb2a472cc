//! From a volume in a file to its line integrals in another.

mod planar;
mod volumetric;

use std::ops::{ControlFlow, Range};

use kalpha_io::{Contents, Dtype, ValueUnits};

use self::planar::Job;
use crate::error::{Result, error};
use crate::stream::count;
use crate::tomo::Blocks;
use crate::{ArrayFile, Device, Geometry, Output, Progress, ProjectorKind};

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
    let (needed, [views, rows, columns]) = (geometry.volume_shape(), geometry.projections_shape());
    if volume.shape() != needed && !(needed[0] == 1 && volume.shape() == &needed[1..]) {
        return Err(error!(
            Argument,
            "{} has the shape {:?}, but the geometry needs {needed:?}",
            volume.name(),
            volume.shape()
        ));
    }
    let way = match geometry.is_volumetric() {
        true => Way::Volumetric(volumetric::plan(volume, geometry, options, device)?),
        false => Way::Planar(Job::new(volume, geometry, options, device)?),
    };
    let shape = if options.sinograms { [rows, views, columns] } else { [views, rows, columns] };
    let provenance = crate::files::provenance(serde_json::json!({
        "command": "project", "projector": options.projector.name(), "sinograms": options.sinograms,
        "input": volume.name(), "center": geometry.has_angles().then(|| geometry.axis_column()), "geometry": geometry.provenance(),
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
    match way {
        Way::Planar(job) => job.write_all(options.sinograms, write, progress)?,
        Way::Volumetric(blocks) => {
            volumetric::run((volume, geometry, options), (device, blocks), write, progress)?
        }
    }
    device.cpu().pool.install(|| sink.finish())?;
    let about_results =
        (overflowed > 0).then(|| format!("{overflowed} result(s) overflowed float32. Scale the volume down"));
    let warnings = device.warnings().iter().cloned().chain(volume.warnings()).chain(about_results);
    Ok(ProjectReport { shape, warnings: warnings.collect() })
}

enum Way<'a> {
    Planar(Job<'a>),
    Volumetric(Blocks),
}

/// Gives attenuation per voxel, whatever bits and units kalpha made the volume in. Refuses values that are not finite.
fn read_slices(
    volume: &ArrayFile,
    slices: Range<usize>,
    [height, width]: [usize; 2],
    values: &mut [f32],
) -> Result<()> {
    let steps = if volume.shape().len() == 2 { 0..height } else { slices.clone() };
    volume.read_values(steps, ValueUnits::PerVoxel, values)?;
    crate::stream::first_not_finite(values).map_or(Ok(()), |at| {
        let (name, place) =
            (volume.name(), [slices.start + at / (height * width), at / width % height, at % width]);
        Err(error!(
            Input,
            "{name}: voxel {place:?} is {}. Replace such values, as with kalpha calc 'isfinite(v) ? v : 0'",
            values[at]
        ))
    })
}
