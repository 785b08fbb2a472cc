//! Single views and sinograms, as they are stored and as they are corrected.

use std::ops::ControlFlow;
use std::path::PathBuf;

use kalpha_io::scan::{Notes, Parts};
use kalpha_io::{Frames, InputFile};
use serde_json::{Value, json};

use super::Prepared;
use crate::error::{Result, error};
use crate::recon::{ReconOptions, Reconstructor};
use crate::scan::{find_parts, recorded};
use crate::sections::Image;
use crate::{Array, Arrival, Device, Progress, Rings, Scan, ScanOptions};

/// The frames of a scan as they are stored. They open even if the scan lacks its angles or its flats.
pub struct RawFrames {
    views: Frames,
    flats: Option<Frames>,
    darks: Option<Frames>,
    files: Vec<InputFile>,
}

impl RawFrames {
    /// Finds the frames, as opening the scan would.
    pub fn open(paths: &[PathBuf], options: &ScanOptions) -> Result<Self> {
        find_parts(paths, options, &mut Notes::default()).map(Self::of)
    }

    /// The frames that have arrived of a scan that is being written.
    pub fn so_far(arrival: &Arrival) -> Result<Self> {
        arrival.parts_so_far().map(Self::of)
    }

    fn of(parts: Parts) -> Self {
        Self {
            flats: recorded(&parts.flats).cloned(),
            darks: recorded(&parts.darks).cloned(),
            files: parts.files,
            views: parts.views,
        }
    }

    /// The files that are read.
    pub fn files(&self) -> Vec<PathBuf> {
        kalpha_io::paths_of(&self.files)
    }

    /// Whether those files are as they were when they were opened.
    pub fn is_unchanged(&self) -> bool {
        kalpha_io::check_unchanged(&self.files).is_ok()
    }

    /// The size of a frame, and the numbers of views, flats and darks.
    pub fn layout(&self) -> Value {
        let count = |frames: &Option<Frames>| frames.as_ref().map_or(0, |frames| frames.shape()[0]);
        let [views, rows, columns] = self.views.shape();
        json!({ "views": views, "flats": count(&self.flats), "darks": count(&self.darks), "rows": rows, "columns": columns })
    }

    /// One of the `views`, the `flats` or the `darks`. A number beyond the last frame gives that one.
    pub fn frame(&self, kind: &str, number: usize) -> Result<Image> {
        let frames = match kind {
            "flats" => self.flats.as_ref(),
            "darks" => self.darks.as_ref(),
            _ => Some(&self.views),
        };
        let frames = frames.ok_or_else(|| error!(Input, "the scan has no frames of {kind}"))?;
        let [count, rows, columns] = frames.shape();
        Ok(Image::new([rows, columns], frames.floats(number.min(count - 1), 0..rows)?))
    }

    /// One detector row of all views.
    pub fn sinogram(&self, row: usize) -> Result<Image> {
        let [count, rows, columns] = self.views.shape();
        let row = row.min(rows - 1);
        Ok(Image::new([count, columns], self.views.floats_of(0..count, row..row + 1)?))
    }
}

impl Prepared {
    /// The attenuation of one view, after all corrections but the ring filter, which needs all views. `number` counts
    /// among all views of the scan. If that view is left out, the next one that is used stands in.
    pub fn corrected_view(
        &self,
        number: usize,
        device: &Device,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Image> {
        let setup = &self.setup;
        let numbers = &setup.scan.numbers;
        let view = numbers.partition_point(|&own| own < number).min(numbers.len() - 1);
        let rows = setup.binning.raw_rows(&setup.source_rows);
        let mut options = self.found_options().rows(rows).rings(Rings::None);
        options.early.ring_width = None;
        let ([_, rows, columns], values) =
            corrected(&setup.scan.of_window(view..view + 1), &options, device, progress)?;
        Ok(Image { shape: [rows, columns], bin: setup.binning.side, values })
    }

    /// The attenuation of one detector row in all views that are used, after all corrections.
    pub fn corrected_sinogram(
        &self,
        row: usize,
        device: &Device,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Image> {
        let scan = &self.setup.scan;
        let side = self.setup.binning.side;
        let first = row.min(scan.shape()[1] - side);
        let options = self.found_options().rows(first..first + side);
        let ([views, _, columns], values) = corrected(scan, &options, device, progress)?;
        Ok(Image::new([views, columns], values))
    }

    /// The options with all that has been found filled in.
    fn found_options(&self) -> ReconOptions {
        let mut options = ReconOptions::clone(&self.setup.options).tilt(self.setup.axis.tilt);
        options.center = self.setup.axis.center;
        options.late.finds_hardening = false;
        options
    }
}

fn corrected(
    scan: &Scan,
    options: &ReconOptions,
    device: &Device,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<([usize; 3], Vec<f32>)> {
    let host = device.host()?;
    let allocate = |shape: [usize; 3]| Array::zeros(&host, &shape).ok();
    let (attenuation, report) = Reconstructor::new(device).correct_into(scan, options, allocate, progress)?;
    Ok((report.shape, attenuation.to_vec()?))
}
