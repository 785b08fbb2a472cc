//! Pictures of a scan that is still being written, which must keep up with its frames.
//!
//! The searches run beside the pictures. A vertical plane is backprojected alone, and where the views simply add up, only those
//! that are new are added to it.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use super::calibration::Searches;
use super::{Prepared, Previewer, fingerprint};
use crate::device::Footprint;
use crate::error::ErrorKind;
use crate::recon::ReconOptions;
use crate::recon::calibrate::Calibration;
use crate::recon::output::to_vec;
use crate::recon::setup::Setup;
use crate::sections::Image;
use crate::stream::Watcher;
use crate::{Device, Method, Result, Rings, Scan};

/// The searches are made again when the views have grown by this factor.
const GROWTH: f64 = 1.5;
/// A picture waits this long for a search that it has started.
const PATIENCE: Duration = Duration::from_millis(20);
/// A plane is made anew when the centre has changed by more than this many columns.
const CENTER_SLACK: f64 = 0.25;
/// The fewest new views that show the angle between them, by which they are weighed.
const FEWEST_NEW_VIEWS: usize = 8;

/// What is kept from one state of the scan to the next.
#[derive(Default)]
pub(super) struct Growth {
    /// The fingerprint of the follower and of the options that the searches are for.
    inputs: u64,
    /// The number of views that the last search was started with.
    searched_views: usize,
    running: Option<Receiver<Result<Calibration>>>,
    found: Calibration,
    /// The last plane of constant y, and that of constant x.
    planes: [Option<KeptPlane>; 2],
}

struct KeptPlane {
    /// The fingerprint of all that it depends on, but for the views and the centre.
    inputs: u64,
    center: f64,
    views: usize,
    values: Vec<f32>,
}

impl Growth {
    /// The newest results of the searches that `asked` needs. It starts them anew when that is due.
    pub fn calibration(&mut self, asked: &Setup, device: &Device) -> Result<Calibration> {
        let options = &asked.options;
        let inputs = fingerprint(&(asked.scan.follower, options.of_views_alone(), options.center));
        if std::mem::replace(&mut self.inputs, inputs) != inputs {
            self.searched_views = 0;
            self.running = None;
            self.found = Calibration::default();
        }
        let views = asked.scan.shape()[0];
        let mut patience = Duration::ZERO;
        if self.running.is_none() && views as f64 >= GROWTH * self.searched_views as f64 {
            self.searched_views = views;
            self.running = Some(start_searches(asked.clone(), device.host()?));
            patience = PATIENCE;
        }
        match self.running.as_ref().map(|running| running.recv_timeout(patience)) {
            None | Some(Err(RecvTimeoutError::Timeout)) => return Ok(self.found.clone()),
            Some(Ok(Ok(found))) => self.found = found,
            Some(Ok(Err(error))) if error.kind() == ErrorKind::Argument => {
                self.inputs = 0;
                return Err(error);
            }
            // The views so far may be too few for a search.
            Some(_) => {}
        }
        self.running = None;
        Ok(self.found.clone())
    }
}

fn start_searches(asked: Setup, host: Device) -> Receiver<Result<Calibration>> {
    let (sender, receiver) = channel();
    // A thread that cannot start counts as a search that has found nothing.
    let _ = std::thread::Builder::new()
        .spawn(move || sender.send(Searches::default().calibrate(&asked, &host, &mut || Ok(()))).is_ok());
    receiver
}

impl Prepared {
    /// Whether its vertical planes are made alone. Whole slices would be outdated before a second plane is taken from them.
    pub(super) fn has_growing_planes(&self) -> bool {
        let setup = &self.setup;
        setup.scan.follower.is_some() && !setup.is_iterative() && setup.options.post.is_none()
    }

    /// Whether the slices of all views are the sums of those of some and of the others.
    fn adds_up(&self) -> bool {
        let Setup { geometry, options, .. } = &self.setup;
        let sees_each_line_once =
            !geometry.is_fan() && !geometry.is_volumetric() && geometry.has_missing_wedge();
        sees_each_line_once && options.early.rings == Rings::None && self.times.is_none()
    }

    /// The setup that backprojects the views of a `scan` onto the vertical plane at an `index` along an `axis`.
    fn of_plane(&self, scan: Arc<Scan>, axis: usize, index: usize) -> Result<Setup> {
        let [_, top, left] = self.origin();
        let [height, width] = self.setup.slice_shape();
        let mut spans = [top..top + height, left..left + width];
        let line = spans[axis - 1].start + index;
        spans[axis - 1] = line..line + 1;
        let [rows, columns] = spans;
        let mut options = ReconOptions::clone(&self.asked.options)
            .size(self.setup.whole_slice_shape[1])
            .slice_box(rows, columns);
        options.algorithm = options.algorithm.method(Method::Fbp);
        self.calibration.apply(&Setup::of_shared(scan, &options)?)
    }
}

impl Previewer {
    /// The vertical plane at an `index` along an `axis`.
    pub(super) fn growing_plane(
        &mut self,
        prepared: &Prepared,
        axis: usize,
        index: usize,
        progress: Watcher,
    ) -> Result<Image> {
        let scan = &prepared.asked.scan;
        let views = scan.shape()[0];
        let shape = prepared.setup.volume_shape();
        let inputs = fingerprint(&(
            scan.follower,
            prepared.fingerprint,
            scan.reference_counts(),
            prepared.setup.corrections.records(),
            shape,
            index,
        ));
        let center = prepared.setup.axis.center.unwrap_or_default();
        let serves = |kept: &KeptPlane| {
            kept.inputs == inputs && (kept.center - center).abs() <= CENTER_SLACK && kept.views <= views
        };
        let kept = self.growth.planes[axis - 1].take().filter(|kept| prepared.adds_up() && serves(kept));
        let mut plane = kept.unwrap_or_else(|| KeptPlane {
            inputs,
            center,
            views: 0,
            values: vec![0.0; shape[0] * shape[3 - axis]],
        });
        if plane.views == 0 || views - plane.views >= FEWEST_NEW_VIEWS {
            let new_views =
                if plane.views == 0 { scan.clone() } else { Arc::new(scan.of_window(plane.views..views)) };
            let result = Footprint::on_host(&[5, plane.values.len(), 4]);
            // The reader that is kept for slices has all views, and this job's has only the new ones.
            self.reader = None;
            let job = self.job(prepared, prepared.of_plane(new_views, axis, index)?, result, progress);
            self.reader = None;
            let (values, _) = to_vec(&job?, &mut self.workers, progress)?;
            plane.values.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
            plane.views = views;
        }
        let plane = self.growth.planes[axis - 1].insert(plane);
        Ok(Image::new([shape[0], shape[3 - axis]], plane.values.clone()))
    }
}
