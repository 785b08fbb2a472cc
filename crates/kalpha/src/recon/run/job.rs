//! A reconstruction that is ready to run: it has its axis, and slabs that fit its devices.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::StageTimes;
use crate::Device;
use crate::error::Result;
use crate::recon::calibrate::{Calibration, CenterSearch};
use crate::recon::correct::tilt_of;
use crate::recon::read::{FrameReader, RawSlab, check_has_beam, rows_with_beam};
use crate::recon::schedule::{Plan, Slabs, warning_of_slowness};
use crate::recon::setup::{Axis, Setup, widened};
use crate::stream::{Watcher, tell};

pub(in crate::recon) struct Job {
    /// The setup about the axis that was given or found.
    pub setup: Setup,
    pub devices: Vec<Device>,
    pub slabs: Slabs,
    /// The rows that the slices are made from, and those around them that are needed and have beam.
    pub usable_rows: Range<usize>,
    pub calibration: Calibration,
    /// The stages that came before the run.
    pub times: StageTimes,
    pub(super) reader: Arc<FrameReader>,
}

/// What the caller knows before a job is made.
#[derive(Default)]
pub(in crate::recon) struct JobHints<'a> {
    /// The plan of earlier work on the same output. Its axis is taken, and its slabs are kept if they fit.
    pub earlier: Option<&'a Plan>,
    /// The slices that will be made. The default is all.
    pub wanted_slices: Option<Range<usize>>,
    /// Whether they will be made more than once.
    pub is_repeated: bool,
    /// Whether a centre that was not given stays unknown. That suits a job which makes no slices.
    pub leaves_center_unknown: bool,
}

/// The rows that some slices are made from.
pub(in crate::recon) struct NeededRows {
    pub all: Range<usize>,
    /// Those that no earlier slice needs.
    pub new: Range<usize>,
}

/// A setup, and slabs that fit it.
struct Fitted {
    setup: Setup,
    slabs: Slabs,
}

/// The making of a job, step by step.
struct Builder<'a> {
    devices: &'a [Device],
    hints: &'a JobHints<'a>,
    reader: FrameReader,
    calibration: Calibration,
    times: StageTimes,
}

impl Job {
    /// Reads what can only be read once, and finds the axis and the shifts if they are not known.
    pub fn new(asked: &Setup, devices: &[Device], hints: &JobHints, progress: Watcher) -> Result<Self> {
        let device = &devices[0];
        let mut builder = Builder {
            devices,
            hints,
            reader: FrameReader::new(asked.scan.clone()),
            calibration: hints.earlier.map(|plan| plan.calibration.clone()).unwrap_or_default(),
            times: StageTimes::default(),
        };
        // What does not fit, or has no beam, is refused before anything slow is done.
        let mut fitted = builder.fit(builder.calibration.apply(asked)?)?;
        check_beam(&fitted.setup, fitted.slabs, &builder.reader, device)?;
        if (asked.options.finds_tilt() || asked.doubts_tilt() || asked.scan.has_unknown_shifts())
            && hints.earlier.is_none()
        {
            let stage = if asked.scan.has_unknown_shifts() { "align" } else { "tilt" };
            let interruption = &mut || tell(progress, [0, asked.slices.len()], None);
            builder.calibration =
                builder.times.measure(stage, || Calibration::of_frames(asked, device, interruption))?;
            fitted.setup = builder.calibration.apply(asked)?;
        }

        let is_center_sought = fitted.setup.axis.center.is_none()
            && asked.scan.vectors.is_empty()
            && !hints.leaves_center_unknown;
        builder.reader = FrameReader::new(fitted.setup.scan.clone());
        let fitted = if is_center_sought {
            builder.fit_any_center(fitted.setup)?
        } else {
            builder.fit(fitted.setup)?
        };
        let search = is_center_sought.then(|| CenterSearch::new(&fitted.setup, device)).transpose()?;
        builder.cache_rows(&fitted, search.as_ref(), progress)?;
        if let Some(search) = search {
            let found = builder.times.measure("center", || search.run(&builder.reader, device))?;
            builder.calibration.center = Some(found.into());
        }

        if asked.options.late.finds_hardening {
            let interruption = &mut || tell(progress, [0, asked.slices.len()], None);
            builder
                .times
                .measure("hardening", || builder.calibration.add_hardening(asked, device, interruption))?;
        }

        let Fitted { setup, slabs } = builder.refit(&fitted, builder.calibration.apply(asked)?)?;
        let Builder { reader, calibration, times, .. } = builder;
        let usable_rows = usable_rows(&setup, &reader, device)?;
        Ok(Self {
            setup,
            devices: devices.to_vec(),
            slabs,
            usable_rows,
            calibration,
            times,
            reader: Arc::new(reader),
        })
    }

    /// A job for which nothing is left to find or to choose. The `calibration` has been applied to the `setup`.
    pub fn of_calibrated(
        setup: Setup,
        calibration: &Calibration,
        devices: &[Device],
        slabs: Slabs,
        reader: Arc<FrameReader>,
    ) -> Result<Self> {
        check_beam(&setup, slabs, &reader, &devices[0])?;
        Ok(Self {
            usable_rows: usable_rows(&setup, &reader, &devices[0])?,
            setup,
            devices: devices.to_vec(),
            slabs,
            calibration: calibration.clone(),
            times: StageTimes::default(),
            reader,
        })
    }

    /// The device that does what is done only once.
    pub fn first_device(&self) -> &Device {
        &self.devices[0]
    }

    /// The place of one of its devices among them all.
    pub fn number_of(&self, device: &Device) -> usize {
        self.devices.iter().position(|other| other.is(device)).unwrap_or(0)
    }

    pub fn rows_for(&self, slices: &Range<usize>) -> NeededRows {
        let all = self.rows_in_slabs(slices);
        let earlier_slices = self.setup.slices.start..slices.start;
        let old = if earlier_slices.is_empty() { 0..0 } else { self.rows_in_slabs(&earlier_slices) };
        // On a path of vectors, later slices may lie in earlier rows.
        let new = if old.start > all.start {
            all.start..old.start.min(all.end)
        } else {
            old.end.max(all.start)..all.end
        };
        NeededRows { all, new }
    }

    /// The rows that some slices need. Rows that are kept for the next block come in the same slabs whichever block reads
    /// them, so that their rounding does not depend on it.
    fn rows_in_slabs(&self, slices: &Range<usize>) -> Range<usize> {
        let usable = &self.usable_rows;
        let rows = self.setup.rows_for(slices, usable);
        if !self.slabs.blocks.keeps_rows {
            return rows;
        }
        let start = rows.start - (rows.start - usable.start) % self.slabs.rows;
        start..usable.end.min(start + (rows.end - start).next_multiple_of(self.slabs.rows))
    }

    pub fn new_raw_slab(&self, device: &Device) -> Result<RawSlab> {
        let widest =
            self.setup.series.as_ref().and_then(|_| self.setup.widest_window(self.slabs.blocks.slices));
        RawSlab::new(
            &widest.as_ref().unwrap_or(&self.setup).scan,
            device,
            self.setup.raw_slab_rows(self.slabs.rows),
        )
    }

    /// Reads the raw rows of some `rows`, with their halo.
    pub fn read(&self, slab: &mut RawSlab, rows: &Range<usize>) -> Result<()> {
        slab.read(&self.reader, self.setup.binning.raw_rows(rows), self.setup.raw_halo())
    }

    /// The shape of a full slab of slices.
    pub fn slices_shape(&self) -> [usize; 3] {
        let [height, width] = self.setup.slice_shape();
        [self.slabs.rows, height, width]
    }

    /// The warnings that only the axis, the flats and the budgets show.
    pub fn warnings(&self) -> Vec<String> {
        let Self { setup, usable_rows, .. } = self;
        let tilt = tilt_of(setup.axis, setup.binning, &setup.geometry);
        let rise = tilt.map_or(0.0, |tilt| tilt.rise(setup.binning.frame())).round() as usize;
        // How many slices take rows from beyond the frames, if they reach so many rows back and ahead.
        let count_cut_short = |back: usize, ahead: usize| {
            let is_cut_short =
                |&row: &usize| row < usable_rows.start + back || row + ahead >= usable_rows.end;
            setup.central_rows().filter(is_cut_short).count()
        };
        let cut_short = count_cut_short(rise, rise);
        let [back, ahead] = [-1.0, 1.0].map(|sign| {
            let farthest = setup.scan.shifts.iter().map(|[rows, _]| sign * rows).fold(0.0, f64::max);
            (farthest / setup.binning.side as f64).round() as usize
        });
        let shifted_out = count_cut_short(back, ahead);
        let mut warnings = self.calibration.warnings(&self.setup.examination);
        warnings.extend(warning_of_slowness(setup, self.first_device(), self.slabs.blocks));
        if cut_short > 0 {
            warnings.push(format!(
                "with this tilt, the outer parts of the {cut_short} slice(s) nearest to the frame's top and bottom are out of view, and repeat what is in it"
            ));
        }
        if shifted_out > 0 {
            warnings.push(format!(
                "the shifts take {shifted_out} row(s) at the top and bottom out of some views. Their slices are blurred, since the nearest row stands in"
            ));
        }
        warnings
    }
}

impl Builder<'_> {
    fn fit(&self, setup: Setup) -> Result<Fitted> {
        let slabs = Slabs::choose(&setup, self.devices, self.hints.earlier.map(|plan| plan.slabs))?;
        Ok(Fitted { setup, slabs })
    }

    /// Leaves room for whichever centre is found, if there is that much. With the axis at an edge, the field of a full turn is
    /// widest and a tilt reaches farthest.
    fn fit_any_center(&self, setup: Setup) -> Result<Fitted> {
        let depends_on_center = setup.geometry.is_full_turn() || setup.axis.tilt != 0.0;
        if depends_on_center
            && !setup.is_iterative_in_3d()
            && let Ok(fitted) = setup
                .with_axis(Axis { center: Some(setup.scan.first_column as f64), ..setup.axis })
                .and_then(|at_edge| self.fit(at_edge))
        {
            return Ok(fitted);
        }
        self.fit(setup)
    }

    /// Keeps the slabs that were chosen `before` the centre was known, unless they now need more memory.
    fn refit(&self, before: &Fitted, setup: Setup) -> Result<Fitted> {
        let device = &self.devices[0];
        let reserved = before.slabs.footprint(&before.setup, device);
        let has_grown = before.slabs.footprint(&setup, device).max(reserved) != reserved;
        if has_grown { self.fit(setup) } else { Ok(Fitted { setup, slabs: before.slabs }) }
    }

    /// Caches the raw rows of frames that are costly to read in parts, if they would be read more than once.
    fn cache_rows(
        &mut self,
        Fitted { setup, slabs }: &Fitted,
        search: Option<&CenterSearch>,
        progress: Watcher,
    ) -> Result<()> {
        // Each window caches its own views.
        if setup.has_windows() {
            return Ok(());
        }
        let wanted = self.hints.wanted_slices.as_ref().unwrap_or(&setup.slices);
        let frame = setup.binning.all_rows();
        let rows = widened(&setup.rows_for(wanted, &frame), setup.frame_halo(), &frame);
        let is_read_again = self.hints.is_repeated || slabs.rows < rows.len() || search.is_some();
        if wanted.is_empty() || !is_read_again {
            return Ok(());
        }
        let raw_rows =
            setup.raw_rows_for(wanted).chain(search.into_iter().flat_map(CenterSearch::raw_rows)).collect();
        let besides = slabs.footprint_among(setup, self.devices, 0);
        let started = Instant::now();
        let tell = &mut || tell(progress, [0, setup.slices.len()], None);
        if self.reader.cache(raw_rows, &self.devices[0], besides, setup.options.scratch.as_deref(), tell)? {
            self.times.add("transpose", started.elapsed());
        }
        Ok(())
    }
}

/// Refuses slices that lie outside the beam.
fn check_beam(setup: &Setup, slabs: Slabs, reader: &FrameReader, device: &Device) -> Result<()> {
    let raw_rows = setup.binning.raw_rows(&setup.central_rows());
    let check = |row| check_has_beam(reader, row, slabs.rows, &|lit| setup.widest_rows_option(lit));
    device.cpu().pool.install(|| {
        // The first slab checks its own first row, but cannot name the slices that are seen there if rays cross them.
        if setup.row_map.is_some() {
            check(raw_rows.start)?;
        }
        check(raw_rows.end - 1)
    })
}

fn usable_rows(setup: &Setup, reader: &FrameReader, device: &Device) -> Result<Range<usize>> {
    let central = setup.central_rows();
    let needed = &setup.source_rows;
    let beyond = central.start.saturating_sub(needed.start).max(needed.end.saturating_sub(central.end));
    let raw_halo = (beyond + setup.frame_halo()) * setup.binning.side;
    let lit =
        device.cpu().pool.install(|| rows_with_beam(reader, setup.binning.raw_rows(&central), raw_halo))?;
    Ok(setup.binning.rows_within(&lit))
}
