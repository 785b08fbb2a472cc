//! From a volume in a file to its line integrals in another.

use std::ops::{ControlFlow, Range};

use kalpha_io::{Contents, Dtype};

use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::ops::{Subset, batches_for, cut};
use crate::stream::{Flow, Staged, count};
use crate::{Array, ArrayFile, Device, Geometry, Output, Progress, Projector, ProjectorKind};

const MOST_SLICES: usize = 32;

/// How to project a file.
#[derive(Debug, Clone, Default)]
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
/// one pass. `progress` counts the slices of all passes, and works as for [`reconstruct_to`](crate::reconstruct_to).
pub fn project_file(
    volume: &ArrayFile,
    geometry: &Geometry,
    options: &ProjectOptions,
    device: &Device,
    output: &Output,
    mut progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<ProjectReport> {
    let destination = output.check(&volume.0.files())?;
    geometry.check()?;
    options.projector.check(geometry)?;
    let (needed, [views, rows, columns]) = (geometry.volume_shape(), geometry.projections_shape());
    if volume.shape() != needed && !(rows == 1 && volume.shape() == &needed[1..]) {
        return Err(error!(
            Argument,
            "{} has the shape {:?}, but the geometry needs {needed:?}",
            volume.name(),
            volume.shape()
        ));
    }
    let job = Job::new(volume, geometry, options, device)?;
    let shape = if options.sinograms { [rows, views, columns] } else { [views, rows, columns] };
    let provenance = crate::files::provenance(serde_json::json!({
        "command": "project", "projector": options.projector.name(), "sinograms": options.sinograms,
        "center": geometry.axis_column(), "geometry": geometry.provenance(),
    }));
    let mut sink = destination.create(Contents {
        volume: None,
        shape: shape.to_vec(),
        dtype: Dtype::F32,
        first_index: 0,
        provenance,
    })?;

    let mut frames = zeroed_vec::<f32>(usize::from(!options.sinograms) * job.views * rows * columns)?;
    let (passes, mut overflowed) = (views.div_ceil(job.views), 0);
    for (pass, part) in cut(0..views, job.views).enumerate() {
        let mut row = 0;
        let write = |sinograms: &[f32]| {
            overflowed += count(sinograms, |value| !value.is_finite());
            if options.sinograms {
                return Ok(sink.append(bytemuck::cast_slice(sinograms))?);
            }
            for sinogram in sinograms.chunks(part.len() * columns) {
                let places = frames[row * columns..].chunks_mut(rows * columns);
                places
                    .zip(sinogram.chunks(columns))
                    .for_each(|(place, line)| place[..columns].copy_from_slice(line));
                row += 1;
            }
            Ok(())
        };
        job.run(part.clone(), write, |of_pass| {
            progress(Progress { done: pass * rows + of_pass.done, total: passes * rows, ..of_pass })
        })?;
        if !options.sinograms {
            device
                .cpu()
                .pool
                .install(|| sink.append(bytemuck::cast_slice(&frames[..part.len() * rows * columns])))?;
        }
    }
    device.cpu().pool.install(|| sink.finish())?;
    let about_results =
        (overflowed > 0).then(|| format!("{overflowed} result(s) overflowed float32. Scale the volume down"));
    Ok(ProjectReport { shape, warnings: device.warnings().iter().cloned().chain(about_results).collect() })
}

#[derive(Clone, Copy)]
struct Job<'a> {
    volume: &'a ArrayFile,
    geometry: &'a Geometry,
    kind: ProjectorKind,
    device: &'a Device,
    /// The views of a pass.
    views: usize,
    batch: usize,
}

impl<'a> Job<'a> {
    fn new(
        volume: &'a ArrayFile,
        geometry: &'a Geometry,
        options: &ProjectOptions,
        device: &'a Device,
    ) -> Result<Self> {
        let ([views, rows, columns], [height, width]) = (geometry.projections_shape(), geometry.shape());
        let halve = |&views: &usize| (views > 1 && !options.sinograms).then(|| views.div_ceil(2));
        let choices = std::iter::successors(Some(views), halve).flat_map(|views| {
            batches_for(device, rows.min(MOST_SLICES)).map(move |batch| Self {
                volume,
                geometry,
                kind: options.projector,
                device,
                views,
                batch,
            })
        });
        let footprint = |job: &Self| {
            let (slices, sinograms) = (job.slices(), [job.slices(), job.views, columns, 4]);
            [[slices, height, width, 4], sinograms]
                .map(|factors| Staged::<u8>::footprint(device, &factors).times(2))
                .into_iter()
                .sum::<Footprint>()
                + Footprint::on_device(&sinograms)
                + Footprint::on_host(&[usize::from(!options.sinograms), job.views, rows, columns, 4])
                + volume.reading_footprint(job.steps(0..slices).len(), device)
                + Projector::footprint(device, &geometry.part(0..job.views, slices), job.kind, job.batch)
        };
        device.first_that_fits(choices, footprint, "use smaller slices")
    }

    fn slices(&self) -> usize {
        self.batch.min(self.geometry.rows)
    }

    /// Along the file's first axis.
    fn steps(&self, slices: Range<usize>) -> Range<usize> {
        if let [rows, _] = *self.volume.shape() { 0..rows } else { slices }
    }

    /// Gives `write` the sinograms of some views, in order.
    fn run(
        &self,
        views: Range<usize>,
        write: impl FnMut(&[f32]) -> Result<()> + Send,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        let (Self { volume, device, .. }, slices, [height, width]) =
            (*self, self.slices(), self.geometry.shape());
        let slab = self.geometry.part(views.clone(), slices);
        let mut projector = Projector::with_batch(device, &slab, self.kind, self.batch)?;
        let mut projections = Array::zeros(device, &slab.projections_shape())?;
        let read = |staged: &mut Staged<f32>, rows: Range<usize>| {
            let values = &mut staged.host()?[..rows.len() * height * width];
            volume.read(self.steps(rows.clone()), values)?;
            crate::stream::first_not_finite(values).map_or(Ok(()), |at| {
                let (name, place) = (volume.name(), [rows.start + at / (height * width), at / width % height, at % width]);
                Err(error!(Input, "{name}: voxel {place:?} is {}. Replace such values, as with kalpha calc 'isfinite(v) ? v : 0'", values[at]))
            })
        };
        let compute = |staged: &mut Staged<f32>, sinograms: &mut Array<f32>| {
            projector.forward_part(&staged.array, slices, Subset::ALL, &mut projections)?;
            projections.transpose(&[1, 0, 2], sinograms)
        };
        let output_shape = &[slices, views.len(), self.geometry.columns];
        let flow = Flow {
            device,
            steps: 0..self.geometry.rows,
            batch: slices,
            buffers: 2.min(self.geometry.rows.div_ceil(slices)),
            output_shape,
        };
        flow.run(|| Staged::new(device, &slab.volume_shape()), read, compute, write, progress).map(drop)
    }
}
