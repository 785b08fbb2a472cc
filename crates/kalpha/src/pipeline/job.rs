//! A reconstruction that has been checked, has its axis, and fits its budgets.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::axis::Axis;
use super::binning::widened;
use super::center::Search;
use super::reader::Reader;
use super::request::Request;
use super::slabs::Slabs;
use super::source::{self, RawSlab};
use super::{ReconOptions, tilt};
use crate::device::Footprint;
use crate::error::Result;
use crate::stream::{Watcher, tell};
use crate::{Device, Scan};

pub(super) struct Job<'a> {
    pub request: Request<'a>,
    /// The first does what is done only once.
    pub devices: &'a [Device],
    pub slabs: Slabs,
    /// The slices' lines, and those around them that are needed and have beam.
    pub usable: Range<usize>,
    /// With the axis that was found.
    pub options: ReconOptions,
    pub axis: Axis,
    reader: Arc<Reader<'a>>,
    /// Those before the run.
    pub stages: Stages,
}

/// What is known before a job is made.
#[derive(Default)]
pub(super) struct Known {
    /// That of earlier work on the same output, with its slabs, which are kept if they fit.
    pub earlier: Option<(Axis, Slabs)>,
    /// The slices that will be made, counted from the first. The default is all.
    pub wanted: Option<Range<usize>>,
    /// Whether they will be made more than once.
    pub is_repeated: bool,
}

pub(super) type Stages = Vec<(&'static str, Duration)>;

impl<'a> Job<'a> {
    /// Reads what can only be read once, and finds the axis if it is not known.
    pub fn new(
        scan: &'a Scan,
        options: &ReconOptions,
        devices: &'a [Device],
        known: Known,
        progress: Watcher,
    ) -> Result<Self> {
        let (device, (axis, earlier)) = (&devices[0], known.earlier.unzip());
        let (mut axis, mut reader, mut stages) = (axis.unwrap_or_default(), Reader::new(scan), Vec::new());
        let planned = |options: &ReconOptions| {
            let request = Request::new(scan, options)?;
            Slabs::choose(&request, devices, earlier).map(|slabs| (request, slabs))
        };
        let (request, slabs) = planned(&axis.apply(options))?;
        let core = request.binning.rows(&request.core());
        device.cpu().pool.install(|| {
            let check = |row| source::check_row(&reader, row, slabs.rows, &|lit| request.rows_within(lit));
            // The first slab shows its own first row, but cannot tell which slices a field has there.
            request.field.iter().map(|_| core.start).chain([core.end - 1]).try_for_each(check)
        })?;
        if axis.apply(options).finds_tilt {
            axis.tilt = Some(timed("tilt", &mut stages, || tilt::find(scan, options, device))?);
        }
        let options = axis.apply(options);

        // Until the centre is known, there must be room for all that it may bring: at an edge, the field is widest and a
        // tilt reaches farthest.
        let is_sought = options.center.is_none() && scan.vectors.is_empty();
        let is_open = is_sought
            && (request.geometry.is_full_turn() || options.tilt != 0.0)
            && request.field.as_ref().and(request.joint()).is_none();
        let at_edge = is_open.then(|| planned(&options.clone().center(0.0)).ok()).flatten();
        let (request, slabs) = at_edge.map_or_else(|| planned(&options), Ok)?;
        let footprint = slabs.footprint(&request, device);

        let search = is_sought
            .then(|| device.cpu().pool.install(|| Search::new(scan, &options.beam, options.tilt)))
            .transpose()?;
        let (first, total) = (request.slices.start, request.slices.len());
        let wanted =
            known.wanted.map_or(request.slices.clone(), |wanted| first + wanted.start..first + wanted.end);
        let frame = 0..request.binning.frame()[0];
        let lines = widened(&request.lines_for(&wanted, &frame), request.reach(), &frame);
        if !wanted.is_empty() && (known.is_repeated || slabs.rows < lines.len() || search.is_some()) {
            let held = widened(&request.binning.rows(&lines), request.margin(), &(0..scan.shape()[1]));
            let (rows, holding) =
                (held.chain(search.iter().flat_map(Search::rows)).collect(), Instant::now());
            let others =
                devices[1..].iter().map(|other| other.on_host(slabs.footprint(&request, other))).sum::<f64>();
            let (besides, tell) = (Footprint { host: footprint.host + others, ..footprint }, &mut || {
                tell(progress, [0, total], None)
            });
            stages.extend(
                reader
                    .hold(rows, device, besides, options.scratch.as_deref(), tell)?
                    .then(|| ("transpose", holding.elapsed())),
            );
        }
        if let Some(search) = search {
            axis = axis
                .with_center(timed("center", &mut stages, || search.run(&reader, &options.beam, device))?);
        }

        let options = axis.apply(&options);
        let request = Request::new(scan, &options)?;
        let has_grown = slabs.footprint(&request, device).max(footprint) != footprint;
        let slabs = if has_grown { Slabs::choose(&request, devices, earlier)? } else { slabs };
        let usable = usable(&request, &reader, device)?;
        Ok(Self { request, devices, slabs, usable, options, axis, reader: Arc::new(reader), stages })
    }

    /// The same with another centre or angle.
    pub fn with(&self, options: ReconOptions) -> Result<Self> {
        let reader = self.reader.clone();
        let request = Request::new(self.request.scan, &options)?;
        let usable = usable(&request, &reader, &self.devices[0])?;
        Ok(Self { request, usable, options, reader, axis: self.axis.clone(), stages: Vec::new(), ..*self })
    }

    /// The lines that some slices are made from, and those of them that no earlier slice needs.
    pub fn lines_for(&self, slices: &Range<usize>) -> [Range<usize>; 2] {
        let (lines, earlier) =
            (self.request.lines_for(slices, &self.usable), self.request.slices.start..slices.start);
        let old = if earlier.is_empty() { 0..0 } else { self.request.lines_for(&earlier, &self.usable) };
        let new = if old.start > lines.start {
            lines.start..old.start.min(lines.end)
        } else {
            old.end.max(lines.start)..lines.end
        };
        [lines, new]
    }

    pub fn new_slab(&self, device: &Device) -> Result<RawSlab> {
        RawSlab::new(self.request.scan, device, self.request.held_rows(self.slabs.rows))
    }

    pub fn read(&self, slab: &mut RawSlab, lines: &Range<usize>) -> Result<()> {
        slab.read(&self.reader, self.request.binning.rows(lines), self.request.margin())
    }

    pub fn slab_shape(&self) -> [usize; 3] {
        let [_, height, width] = self.request.geometry.volume_shape();
        [self.slabs.rows, height, width]
    }

    /// What only the axis and the flats show.
    pub fn warnings(&self) -> Vec<String> {
        let (Self { request: Request { tilt, binning, .. }, usable, .. }, slices) =
            (self, self.request.core());
        let rise = tilt.map_or(0.0, |tilt| tilt.rise(binning.frame())).round() as usize;
        let cut_short =
            slices.clone().filter(|&line| line < usable.start + rise || line + rise >= usable.end).count();
        let about_tilt = (cut_short > 0).then(|| {
            format!("with this tilt, the outer parts of the {cut_short} slice(s) nearest to the frame's top and bottom are out of view, and repeat what is in it")
        });
        self.axis.warnings().into_iter().chain(about_tilt).collect()
    }
}

/// Adds the time that `work` takes to that of a stage.
pub(super) fn timed<T>(name: &'static str, stages: &mut Stages, work: impl FnOnce() -> T) -> T {
    let (started, result) = (Instant::now(), work());
    add_times(stages, [(name, started.elapsed())]);
    result
}

pub(super) fn add_times(stages: &mut Stages, more: impl IntoIterator<Item = (&'static str, Duration)>) {
    for (name, busy) in more {
        match stages.iter_mut().find(|stage| stage.0 == name) {
            Some(stage) => stage.1 += busy,
            None => stages.push((name, busy)),
        }
    }
}

fn usable(request: &Request, reader: &Reader, device: &Device) -> Result<Range<usize>> {
    let (core, seen) = (request.core(), &request.seen);
    let beyond = core.start.saturating_sub(seen.start).max(seen.end.saturating_sub(core.end));
    let margin = (beyond + request.reach()) * request.binning.side;
    device
        .cpu()
        .pool
        .install(|| source::with_beam(reader, request.binning.rows(&core), margin))
        .map(|rows| request.binning.lines(&rows))
}
