//! A reconstruction that has been checked, has its axis, and fits its budgets.

use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::binning::widened;
use super::center::Search;
use super::reader::Reader;
use super::request::Request;
use super::slabs::Slabs;
use super::source::{self, RawSlab};
use super::{ReconOptions, tilt};
use crate::error::{Result, error};
use crate::{Center, Device, Iteration, Progress, Scan};

pub(super) struct Job<'a> {
    pub request: Request<'a>,
    pub device: &'a Device,
    pub slabs: Slabs,
    /// The slices' lines, and those around them that are needed and have beam.
    pub usable: Range<usize>,
    pub scratch: Option<PathBuf>,
    /// With the tilt that was found.
    options: ReconOptions,
    reader: Arc<Reader<'a>>,
    pub found_center: Option<Center>,
    pub found_tilt: Option<tilt::Found>,
    /// Those before the run.
    pub stages: Stages,
    pub started: Instant,
}

pub(super) type Stages = Vec<(&'static str, Duration)>;
pub(super) type Watcher<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

/// Tells the caller of the progress, and fails if that wants to stop.
pub(super) fn tell(progress: Watcher, [done, total]: [usize; 2], iteration: Option<Iteration>) -> Result<()> {
    match progress(Progress { done, total, iteration }) {
        ControlFlow::Break(()) => Err(error!(Interrupted, "interrupted; no output was kept")),
        ControlFlow::Continue(()) => Ok(()),
    }
}

impl<'a> Job<'a> {
    /// Reads what can only be read once, and finds the axis if it is not given.
    pub fn new(
        scan: &'a Scan,
        options: &ReconOptions,
        device: &'a Device,
        is_repeated: bool,
        progress: Watcher,
    ) -> Result<Self> {
        let (started, request, mut stages) = (Instant::now(), Request::new(scan, options)?, Vec::new());
        let (slabs, pool, mut reader) =
            (Slabs::choose(&request, device)?, &device.cpu().pool, Reader::new(scan));
        pool.install(|| source::check_last_row(&reader, request.rows().end - 1, slabs.rows))?;
        let found_tilt = options.finds_tilt.then(|| tilt::find(scan, options, device)).transpose()?;
        stages.extend(found_tilt.iter().map(|_| ("tilt", started.elapsed())));
        let options = found_tilt.iter().fold(options.clone(), |options, found| options.tilt(found.angle));

        // Until the centre is known, there must be room for the widest field and the longest reach that it may bring.
        let is_open = options.center.is_none() && (request.geometry.is_full_turn() || options.tilt != 0.0);
        let planned = |options: &ReconOptions| {
            let request = Request::new(scan, options)?;
            Slabs::choose(&request, device).map(|slabs| (request, slabs))
        };
        let widest = is_open.then(|| planned(&options.clone().center(0.0)).ok()).flatten();
        let (request, slabs) = widest.map_or_else(|| planned(&options), Ok)?;
        let footprint = slabs.footprint(&request, device);

        let (holding, total) = (Instant::now(), request.slices.len());
        let search =
            options.center.is_none().then(|| pool.install(|| Search::new(scan, options.tilt))).transpose()?;
        let lines = widened(&request.slices, request.reach(), &(0..request.binning.frame()[0]));
        if is_repeated
            || slabs.rows < lines.len()
            || search.is_some()
            || (request.values.bits.is_some() && request.values.range.is_none())
        {
            let held = widened(&request.binning.rows(&lines), request.margin(), &(0..scan.shape()[1]));
            let rows = held.chain(search.iter().flat_map(Search::rows)).collect();
            let is_held = reader.hold(rows, device, footprint, options.scratch.as_deref(), &mut || {
                tell(progress, [0, total], None)
            })?;
            stages.extend(is_held.then(|| ("transpose", holding.elapsed())));
        }
        let searching = Instant::now();
        let found_center = search.map(|search| search.run(&reader, &options.beam, device)).transpose()?;
        let found_center = found_center.map(|found| Center {
            tilt_uncertainty: found_tilt.as_ref().map(|tilt| tilt.uncertainty),
            ..found
        });
        stages.extend(found_center.iter().map(|_| ("center", searching.elapsed())));

        let request = found_center
            .iter()
            .try_fold(request, |_, found| Request::new(scan, &options.clone().center(found.center)))?;
        let has_grown = slabs.footprint(&request, device).max(footprint) != footprint;
        let slabs = if has_grown { Slabs::choose(&request, device)? } else { slabs };
        let (usable, scratch) = (usable(&request, &reader, device)?, options.scratch.clone());
        Ok(Self {
            request,
            device,
            slabs,
            usable,
            scratch,
            options,
            reader: Arc::new(reader),
            found_center,
            found_tilt,
            stages,
            started,
        })
    }

    /// The same with another centre.
    pub fn at(&self, center: f64) -> Result<Self> {
        let (options, reader) = (self.options.clone().center(center), self.reader.clone());
        let (request, scratch) = (Request::new(self.request.scan, &options)?, self.scratch.clone());
        let (usable, found_tilt) = (usable(&request, &reader, self.device)?, self.found_tilt.clone());
        Ok(Self {
            request,
            usable,
            scratch,
            options,
            reader,
            found_center: None,
            found_tilt,
            stages: Vec::new(),
            ..*self
        })
    }

    pub fn new_slab(&self) -> Result<RawSlab> {
        RawSlab::new(self.request.scan, self.device, self.request.held_rows(self.slabs.rows))
    }

    pub fn read(&self, slab: &mut RawSlab, lines: &Range<usize>) -> Result<()> {
        slab.read(&self.reader, self.request.binning.rows(lines), self.request.margin())
    }

    pub fn slab_shape(&self) -> [usize; 3] {
        let [_, height, width] = self.request.geometry.volume_shape();
        [self.slabs.rows, height, width]
    }

    /// What is known before the slices are.
    pub fn warnings(&self) -> Vec<String> {
        let Self { request: Request { slices, tilt, binning, .. }, usable, .. } = self;
        let rise = tilt.map_or(0.0, |tilt| tilt.rise(binning.frame())).round() as usize;
        let cut_short =
            slices.clone().filter(|&line| line < usable.start + rise || line + rise >= usable.end).count();
        let about_tilt = (cut_short > 0).then(|| {
            format!("with this tilt, the outer parts of the {cut_short} slice(s) nearest to the frame's top and bottom are out of view, and repeat what is in it")
        });
        let about_axis = self
            .found_tilt
            .iter()
            .flat_map(|found| found.warning.clone())
            .chain(self.found_center.iter().flat_map(|found| found.warnings.clone()));
        [self.device.warnings().to_vec(), self.request.warnings(), about_axis.chain(about_tilt).collect()]
            .concat()
    }
}

fn usable(request: &Request, reader: &Reader, device: &Device) -> Result<Range<usize>> {
    let margin = request.reach() * request.binning.side;
    device
        .cpu()
        .pool
        .install(|| source::with_beam(reader, request.rows(), margin))
        .map(|rows| request.binning.lines(&rows))
}
