//! Planes of a finished volume, which may be larger than memory.

use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};

use kalpha_io::{Dtype, ValueUnits};
use serde_json::{Value, json};

use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::picture::Picture;
use crate::rank::finite_quantile;
use crate::sections::{BinnedCopy, Image, PlaneRequest, Sections, Selection};
use crate::stream::{Watcher, tell};
use crate::{ArrayFile, Device, Progress};

/// The slices that are read at once, unless the file's chunks are deeper.
const SLICES_AT_ONCE: usize = 4;

/// A volume in files, a time series of them, or one image.
pub struct VolumeFile {
    file: ArrayFile,
    shape: [usize; 3],
    /// The volume that is looked at, in a time series.
    time: usize,
    device: Device,
    pass: Option<Pass>,
}

/// One reading of all slices. If it is stopped, the next request goes on with it.
struct Pass {
    sections: Sections,
    done_slices: usize,
}

impl VolumeFile {
    /// Opens any array of two to four axes. The `device` gives the threads and the budget of memory.
    pub fn open(path: &Path, device: &Device) -> Result<Self> {
        let file = ArrayFile::open(path)?;
        let shape = match *file.shape() {
            [(1..), depth, height, width] | [depth, height, width] => [depth, height, width],
            [height, width] => [1, height, width],
            _ => [0; 3],
        };
        if shape.contains(&0) || file.0.dtype().is_complex() {
            return Err(error!(Input, "{file:?} is no volume. Give a real array of two to four axes"));
        }
        Ok(Self { file, shape, time: 0, device: device.clone(), pass: None })
    }

    /// The number of volumes, if it is a time series.
    fn times(&self) -> Option<usize> {
        Some(self.file.shape()[0]).filter(|_| self.file.shape().len() == 4)
    }

    /// Chooses the volume of a time series that later planes are of.
    pub fn set_time(&mut self, time: usize) {
        let time = time.min(self.times().unwrap_or(1) - 1);
        if std::mem::replace(&mut self.time, time) != time {
            self.pass = None;
        }
    }

    /// Whether kalpha has written it, so that it is no scan.
    pub fn is_reconstructed(&self) -> bool {
        self.file.0.settings().is_some_and(|settings| settings.get("voxel_size").is_some())
    }

    /// The files that are read.
    pub fn files(&self) -> Vec<PathBuf> {
        kalpha_io::paths_of(&self.file.0.files())
    }

    /// Whether its files are as they were when it was opened.
    pub fn is_unchanged(&self) -> bool {
        kalpha_io::check_unchanged(&self.file.0.files()).is_ok()
    }

    /// Its shape, the size of its voxels in metres, the unit of its values, and the warnings of its files.
    pub fn layout(&self) -> Value {
        let settings = self.file.0.settings().unwrap_or(&Value::Null);
        json!({
            "shape": self.shape,
            "times": self.times(),
            "origin": [0, 0, 0],
            "voxel_size": settings["voxel_size"],
            "units": settings["units"],
            "warnings": self.file.warnings(),
        })
    }

    /// A slice is read by itself. A vertical plane takes a pass through all slices, unless an earlier pass has kept it.
    pub fn plane(
        &mut self,
        request: PlaneRequest,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Image> {
        let request = request.within(self.shape);
        let finished = self.pass.as_ref().filter(|pass| pass.done_slices == self.shape[0]);
        if let Some(image) = finished.and_then(|pass| request.answer_from(&pass.sections)) {
            return Ok(image);
        }
        if request.axis == 0 {
            let least = Selection::least(self.shape, request.y_and_x());
            let kept = self.pass.as_ref().map_or(&least, |pass| &pass.sections.selection).footprint();
            self.device.first_that_fits([()], |()| kept + self.footprint(1), "look at a smaller volume")?;
            let slice = self.read(request.index()..request.index() + 1)?;
            return Ok(Image::new([self.shape[1], self.shape[2]], slice));
        }
        self.pass.take_if(|pass| !pass.sections.has_plane(request.axis, request.index()));
        let sections = self.finish_pass(request.y_and_x(), &mut progress)?;
        Ok(sections
            .plane(request.axis, request.index())
            .expect("a pass keeps the planes that it is made for"))
    }

    /// The middle slice as a PNG with no longer `side` than this.
    pub fn thumbnail(&self, side: usize) -> Result<Vec<u8>> {
        /// The share of the pixels that are black, and as many white.
        const SATURATED: f64 = 0.002;
        let [depth, height, width] = self.shape;
        let small = Image::new([height, width], self.read(depth / 2..depth / 2 + 1)?).within(side);
        let window = [SATURATED, 1.0 - SATURATED].map(|share| finite_quantile(&small.values, share));
        Picture::of_values(&small.values, small.shape[1], window).png()
    }

    /// The binned copy. If that needs a pass, the pass keeps the vertical planes through `place`, which is a y and an x.
    pub fn binned(
        &mut self,
        place: [usize; 2],
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<&BinnedCopy> {
        let place = [0, 1].map(|axis| place[axis].min(self.shape[axis + 1] - 1));
        Ok(self.finish_pass(place, &mut progress)?.binned().expect("a pass through files adds whole slices"))
    }

    fn footprint(&self, slices: usize) -> Footprint {
        let of_slices = Footprint::on_host(&[slices, self.shape[1], self.shape[2], 4]);
        let of_reading = if self.times().is_some() {
            of_slices.times(2)
        } else {
            self.file.reading_footprint(slices, &self.device)
        };
        of_reading + of_slices
    }

    fn read(&self, slices: Range<usize>) -> Result<Vec<f32>> {
        let mut values = zeroed_vec(slices.len() * self.shape[1] * self.shape[2])?;
        if self.times().is_some() {
            let read = || {
                self.file.0.read_part_of_values(
                    self.time..self.time + 1,
                    slices,
                    ValueUnits::AsMade,
                    Dtype::F32,
                    bytemuck::cast_slice_mut(&mut values),
                )
            };
            self.device.cpu().pool.install(read)?;
            return Ok(values);
        }
        let steps = if self.file.shape().len() == 2 { 0..self.shape[1] } else { slices };
        self.device.cpu().pool.install(|| self.file.read_values(steps, ValueUnits::AsMade, &mut values))?;
        Ok(values)
    }

    fn finish_pass(&mut self, place: [usize; 2], progress: Watcher) -> Result<&Sections> {
        let [depth, height, width] = self.shape;
        let mut pass = match self.pass.take() {
            Some(pass) => pass,
            None => {
                let selection = Selection::most(self.shape, place, &self.device, self.footprint(1))?;
                Pass { sections: Sections::new(selection)?, done_slices: 0 }
            }
        };
        let kept = pass.sections.selection.footprint();
        let chunk_depth =
            self.file.0.chunk().and_then(|chunk| chunk.into_iter().nth_back(2)).unwrap_or(1).min(depth);
        let counts = std::iter::successors(Some(chunk_depth.max(SLICES_AT_ONCE)), |count| {
            Some(count / 2).filter(|&half| half > 0)
        });
        let at_once =
            self.device.first_that_fits(counts, |&count| kept + self.footprint(count), "").unwrap_or(1);
        let outcome = crate::ops::cut(pass.done_slices..depth, at_once).try_for_each(|slices| {
            tell(progress, [slices.start, depth], None)?;
            let values = self.read(slices.clone())?;
            pass.done_slices = slices.end;
            self.device.cpu().pool.install(|| {
                slices.zip(values.chunks(height * width)).for_each(|(z, slice)| pass.sections.add(z, slice));
            });
            Result::Ok(())
        });
        let pass = self.pass.insert(pass);
        outcome.map(|()| &pass.sections)
    }
}
