//! What the options mean for one scan: the rows, the binning, the geometry, the method and the corrections.
//!
//! A [`Setup`] is resolved once for a run, and needs no device. It owns all that it holds, so it can outlive the call that
//! made it. A new axis replaces only the geometry and what follows from that.

mod binning;
mod geometry;
mod provenance;
mod revision;
mod row_map;
mod series;
mod slice_box;
mod surround;
mod values;
mod window;

use std::ops::Range;
use std::sync::Arc;

use kalpha_io::InputFile;

pub(super) use self::binning::{Binning, widened};
pub(super) use self::geometry::Axis;
pub(super) use self::revision::REVISION;
pub(super) use self::row_map::{PlanDomain, RowMap};
use self::series::Series;
use self::slice_box::SliceBox;
use self::surround::Surround;
pub(super) use self::values::Values;
use super::ReconOptions;
use super::correct::{Context, Corrections, Stage, margins_for};
use super::options::TiltOrigin;
use crate::checks::{Conditions, Examination, examine};
use crate::error::{Error, Result, error};
use crate::ops::mirror::Margins;
use crate::tomo::Settings;
use crate::{Finding, Geometry, Method, Scan};

#[derive(Clone)]
pub(super) struct Setup {
    pub scan: Arc<Scan>,
    /// The options as they were given, and as a scanner's file completes them. Of what has been found, they have only the hardening.
    pub options: Arc<ReconOptions>,
    pub axis: Axis,
    pub binning: Binning,
    /// The slices to make. They are numbered as the rows are, or where rays cross slices as those of the whole volume.
    pub slices: Range<usize>,
    /// The rows that those slices are made from.
    pub source_rows: Range<usize>,
    /// Which rows each slice needs. There is a map only where rays cross slices.
    pub row_map: Option<RowMap>,
    /// The geometry of all of `slices` as the method makes them, in binned pixels. Where rays cross slices, its detector has whole frames.
    pub geometry: Geometry,
    /// The height and the width that the wanted slices would have without a box.
    pub whole_slice_shape: [usize; 2],
    /// The part of each slice that is wanted, unless all is.
    pub slice_box: Option<SliceBox>,
    /// What a solver adds around each whole slice. `geometry` includes it.
    pub surround: Surround,
    /// The method, with its defaults filled in.
    pub method: Settings,
    pub corrections: Corrections,
    /// The columns that are added to each row for the steps on whole frames.
    pub margins: Margins,
    pub values: Values,
    /// The windows of a time series. All else is then of the first window alone.
    pub series: Option<Arc<Series>>,
    /// What the checks of the scan against itself have found. It is empty unless the setup was [checked](Self::checked).
    pub examination: Arc<Examination>,
}

impl ReconOptions {
    /// Checks these options against a scan, and the scan against itself. Gives the warnings that are known before any work,
    /// which a [`Report`](super::Report) has too. The scan keeps what its checks found, so they are not made twice.
    pub fn check(&self, scan: &Scan) -> Result<Vec<String>> {
        Setup::new(scan, self)?.checked().map(|setup| setup.warnings())
    }

    /// What the checks of a scan find under these options. A finding that stops the work is an error.
    pub fn findings(&self, scan: &Scan) -> Result<Vec<Finding>> {
        Ok(Setup::new(scan, self)?.checked()?.examination.findings.clone())
    }

    /// The end of the [rows](Self::rows) that can be asked for: the scan's rows, or where rays cross slices, the slices of
    /// the whole volume times the binning.
    pub fn height(&self, scan: &Scan) -> Result<usize> {
        let options = &self.completed_by(scan)?;
        let height = scan.shape()[1];
        if !geometry::rays_cross_slices(scan, options) {
            return Ok(height);
        }
        let binning = self.binning(scan, 0..height)?;
        let axis = Axis { center: None, ..Axis::given(options) };
        let depth = geometry::of_whole_volume(scan, options, binning, axis)?.volume_shape()[0];
        Ok(if depth == binning.frame()[0] { height } else { depth.max(1).saturating_mul(binning.side) })
    }

    fn binning(&self, scan: &Scan, raw_rows: Range<usize>) -> Result<Binning> {
        let [_, height, columns] = scan.shape();
        Binning::new(self.bin.unwrap_or(1), &raw_rows, [height, columns])
    }

    /// The binning, and the slices that the option `rows` asks for.
    fn slices_of(&self, scan: &Scan) -> Result<(Binning, Range<usize>)> {
        let rays_cross_slices = geometry::rays_cross_slices(scan, self);
        let height = self.height(scan)?;
        let asked = self.rows.clone().unwrap_or(0..height);
        if asked.is_empty() || asked.end > height {
            let Range { start, end } = asked;
            let whose = if rays_cross_slices { "volume's slices" } else { "scan's rows" };
            return Err(error!(
                Argument,
                "--rows {start}:{end} must be one or more of this {whose}, 0:{height}"
            ));
        }
        let binning =
            self.binning(scan, if rays_cross_slices { 0..scan.shape()[1] } else { asked.clone() })?;
        match binning.rows_within(&asked) {
            slices if slices.is_empty() => Err(error!(
                Argument,
                "--rows must hold a whole bin. Here those start at multiples of {}", binning.side
            )),
            slices => Ok((binning, slices)),
        }
    }
}

impl Setup {
    /// Resolves options for a scan. Until they are found, the centre is the detector's middle and the tilt is 0.
    pub fn new(scan: &Scan, options: &ReconOptions) -> Result<Self> {
        let options = &options.completed_by(scan)?;
        let scan = scan.without_scanner();
        let Some(series) = Series::new(&scan, options)? else {
            return Self::of_shared(Arc::new(scan), options);
        };
        let first = Self::of_shared(Arc::new(scan.of_first_window(series.windows[0].clone())), options)?;
        Ok(Self { series: Some(Arc::new(series)), ..first })
    }

    /// Resolves other options for a scan that another setup holds already. That scan gives one volume, whatever the options say of windows.
    pub fn of_shared(scan: Arc<Scan>, options: &ReconOptions) -> Result<Self> {
        let axis = Axis::given(options);
        let (binning, slices) = options.slices_of(&scan)?;
        let placed = geometry::place(&scan, options, binning, &slices, axis)?;
        let values = Values::new(options, &placed.geometry)?;
        let slice_shape = placed.slice_shape();
        let context =
            Context { scan: &scan, options, axis, binning, geometry: &placed.geometry, slice_shape, values };
        let corrections = Corrections::new(&context)?;
        let mut setup = Self {
            margins: margins_for(&placed.geometry, corrections.margin()),
            corrections,
            method: values.with_bounds_per_voxel(placed.method),
            source_rows: 0..0,
            row_map: placed.row_map,
            geometry: placed.geometry,
            whole_slice_shape: placed.whole_slice_shape,
            slice_box: placed.slice_box,
            surround: placed.surround,
            options: Arc::new(options.clone()),
            scan,
            axis,
            binning,
            slices,
            values,
            series: None,
            examination: Arc::default(),
        };
        setup.source_rows = setup.rows_for(&setup.slices, &setup.binning.all_rows());
        Ok(setup)
    }

    /// Checks the scan against itself. A finding that stops the work is an error.
    pub fn checked(self) -> Result<Self> {
        let examined = self.examined();
        let Err(refusal) = examined.options.policy.judge(&examined.examination.findings) else {
            return Ok(examined);
        };
        // A file that is not whole may be the very cause of the finding.
        Err(match examined.scan.views.warnings().first() {
            Some(warning) => Error::new(refusal.kind(), format!("{refusal}. Note also: {warning}"))
                .with_findings(refusal.findings()),
            None => refusal,
        })
    }

    /// Checks the scan against itself, and goes on whatever is found.
    pub fn examined(self) -> Self {
        let ReconOptions { beam, tilt, tilt_origin, .. } = *self.options;
        let conditions = Conditions {
            beam,
            center: Axis::given(&self.options).known_column(&self.scan),
            tilt: (tilt_origin != TiltOrigin::Found).then_some(tilt),
            mends_tilt: tilt_origin == TiltOrigin::Scanner,
            expects_motion: self.scan.has_unknown_shifts(),
            is_changed: self.options.early.pre.is_some(),
            ignores_levels: self.options.policy.ignores_levels(),
        };
        Self { examination: examine(&self.scan, &conditions), ..self }
    }

    /// Whether the tilt is that of a scanner's file, and the checks have not confirmed it.
    pub fn doubts_tilt(&self) -> bool {
        self.options.tilt_origin == TiltOrigin::Scanner && !self.examination.is_tilt_confirmed
    }

    /// Gives a later error the findings, which may explain it.
    pub fn explain(&self) -> impl Fn(Error) -> Error + use<> {
        let examination = self.examination.clone();
        move |error| error.with_findings(&examination.findings)
    }

    /// The same setup about another axis.
    pub fn with_axis(&self, axis: Axis) -> Result<Self> {
        if axis == self.axis { Ok(self.clone()) } else { self.placed_anew(axis) }
    }

    /// The same setup for views with these shifts, which are then no longer to be found.
    pub fn with_shifts(&self, shifts: &[[f64; 2]]) -> Result<Self> {
        Self { scan: Arc::new(self.scan.with_shifts(shifts.to_vec())), ..self.clone() }.placed_anew(self.axis)
    }

    /// The same setup with the coefficients of beam hardening that were found.
    pub fn with_hardening(&self, coefficients: &[f64]) -> Result<Self> {
        let mut options = ReconOptions::clone(&self.options);
        options.late.hardening = Some(coefficients.to_vec());
        let setup = Self::of_shared(self.scan.clone(), &options)?.with_axis(self.axis)?;
        Ok(Self { examination: self.examination.clone(), series: self.series.clone(), ..setup })
    }

    /// Resolves again all that depends on the axis or on the shifts.
    fn placed_anew(&self, axis: Axis) -> Result<Self> {
        let Self { scan, options, binning, slices, values, .. } = self;
        let placed = geometry::place(scan, options, *binning, slices, axis)?;
        let context = Context {
            scan,
            options,
            axis,
            binning: *binning,
            geometry: &placed.geometry,
            slice_shape: placed.slice_shape(),
            values: *values,
        };
        let corrections = self.corrections.with_axis(&context)?;
        let mut setup = Self {
            margins: margins_for(&placed.geometry, corrections.margin()),
            corrections,
            method: values.with_bounds_per_voxel(placed.method),
            row_map: placed.row_map,
            geometry: placed.geometry,
            whole_slice_shape: placed.whole_slice_shape,
            slice_box: placed.slice_box,
            surround: placed.surround,
            axis,
            ..self.clone()
        };
        setup.source_rows = setup.rows_for(slices, &binning.all_rows());
        Ok(setup)
    }

    /// The raw column of the rotation axis.
    pub fn center(&self) -> f64 {
        self.axis.column(&self.scan)
    }

    /// The centre to report. A path of vectors has none.
    pub fn reported_center(&self) -> Option<f64> {
        self.geometry.has_angles().then(|| self.axis.detector_column(&self.scan))
    }

    /// The height and the width of the slices that are wanted.
    pub fn slice_shape(&self) -> [usize; 2] {
        self.slice_box.as_ref().map_or(self.whole_slice_shape, SliceBox::shape)
    }

    /// The shape of the volume that is wanted.
    pub fn volume_shape(&self) -> [usize; 3] {
        let [height, width] = self.slice_shape();
        [self.slices.len(), height, width]
    }

    /// The rows and the columns that are cut from the method's slices, unless it makes the very slices that are wanted.
    pub fn cut_ranges(&self) -> Option<[Range<usize>; 2]> {
        let wanted = match &self.slice_box {
            Some(part) if part.is_cut => part.ranges.clone(),
            None if self.surround.width > 0 => self.whole_slice_shape.map(|side| 0..side),
            _ => return None,
        };
        Some(wanted.map(|range| range.start + self.surround.width..range.end + self.surround.width))
    }

    /// The sides of a voxel along z, y and x, in metres, if a length is known.
    pub fn voxel_size(&self) -> Option<[f64; 3]> {
        let [wide, high] = self.geometry.voxel();
        self.geometry.has_scale().then(|| [self.geometry.voxel_depth(), high, wide])
    }

    /// The numbers of the slices at these places, which count from the first slice that is made.
    pub fn slices_at(&self, places: Range<usize>) -> Range<usize> {
        self.slices.start + places.start..self.slices.start + places.end
    }

    /// The files that no output may replace.
    pub fn inputs(&self) -> Vec<InputFile> {
        [self.scan.inputs(), self.options.protected.clone()].concat()
    }

    /// The rows, among the `usable` ones, that some slices are made from.
    pub fn rows_for(&self, slices: &Range<usize>, usable: &Range<usize>) -> Range<usize> {
        match &self.row_map {
            Some(map) if self.is_iterative() => map.domain(&self.slices, usable, true).rows,
            Some(map) if !slices.is_empty() => map.rows(slices, usable),
            _ => slices.clone(),
        }
    }

    /// The raw rows that are read for some slices, with the halos of all steps.
    pub fn raw_rows_for(&self, slices: &Range<usize>) -> Range<usize> {
        let frame = self.binning.all_rows();
        let rows = widened(&self.rows_for(slices, &frame), self.frame_halo(), &frame);
        widened(&self.binning.raw_rows(&rows), self.raw_halo(), &(0..self.scan.shape()[1]))
    }

    /// The rows that must have beam: those in which the slices' part of the rotation axis is seen.
    pub fn central_rows(&self) -> Range<usize> {
        self.row_map.as_ref().map_or(self.slices.clone(), |map| map.central_rows(&self.slices))
    }

    /// The widest `--rows` whose [central rows](Self::central_rows) lie within these raw rows.
    pub fn widest_rows_option(&self, raw_rows: Range<usize>) -> Range<usize> {
        let Some(map) = &self.row_map else { return raw_rows };
        let side = self.binning.side;
        let slices = map.slices_within(&(raw_rows.start.div_ceil(side)..raw_rows.end / side));
        slices.start * side..slices.end * side
    }

    /// The slices and the rows that the method's plan works on, where rays cross slices.
    pub fn domain(&self, usable: &Range<usize>) -> Option<PlanDomain> {
        self.row_map.as_ref().map(|map| map.domain(&self.slices, usable, self.is_iterative()))
    }

    /// Whether the method is an iterative solver.
    pub fn is_iterative(&self) -> bool {
        self.method.solving.is_some()
    }

    /// Whether a solver works on a volume whose slices share rays.
    pub fn is_iterative_in_3d(&self) -> bool {
        self.row_map.is_some() && self.is_iterative()
    }

    /// Why all slices must be made together, if they must.
    pub fn reason_to_join_slices(&self) -> Option<&'static str> {
        match self.method.method {
            Method::Tv => Some("--method tv joins all slices"),
            _ => self.is_iterative_in_3d().then_some("a solver joins all slices where rays cross them"),
        }
    }

    /// The raw rows that are read on each side of a slab, for the steps on the transmission.
    pub fn raw_halo(&self) -> usize {
        self.corrections.halo(Stage::Transmission)
    }

    /// The most raw rows that a slab of `rows` holds, with its halo.
    pub fn raw_slab_rows(&self, rows: usize) -> usize {
        (rows * self.binning.side + 2 * self.raw_halo()).min(self.scan.shape()[1])
    }

    /// The rows on each side of its own that a corrected row is made from, by the steps on whole frames.
    pub fn frame_halo(&self) -> usize {
        self.corrections.halo(Stage::FrameFilter) + self.corrections.halo(Stage::Resampling)
    }

    /// Whether the rows are continued beyond the detector's near edge, for the steps on whole frames.
    pub fn is_continued(&self) -> bool {
        self.margins.count() > 0
    }

    /// The columns that the steps on whole frames work on.
    pub fn frame_columns(&self) -> usize {
        self.geometry.columns + self.margins.count()
    }

    /// How many values of some slices are NaN or infinite. Only the user's own formulas can make any so.
    pub fn count_not_finite(&self, slices: &[f32]) -> u64 {
        match self.corrections.flag_of_formula() {
            Some(_) => crate::stream::count(slices, |value| !value.is_finite()),
            None => 0,
        }
    }

    /// The warnings that are known before any work.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.scan.warnings.clone();
        warnings.extend(self.examination.warnings());
        warnings.extend(self.geometry.warnings(self.is_iterative()));
        warnings.extend(self.series.as_ref().and_then(|series| series.about_gaps.clone()));
        warnings.extend(self.assumed_pixel_unit().as_deref().map(assumed_unit_warning));
        warnings.extend(self.corrections.warnings(self));
        warnings
    }

    /// The unit that was assumed for the file's pixel size, if the values depend on that size.
    fn assumed_pixel_unit(&self) -> Option<String> {
        let beam = &self.options.beam;
        let needs_pixel_size = self.options.late.delta_beta.is_some()
            || self.values.scale.is_some()
            || !self.geometry.is_plain() && beam.has_voxel_size();
        self.scan
            .quantities
            .pixel_size
            .as_ref()?
            .assumed
            .clone()
            .filter(|_| needs_pixel_size && !beam.has_pixel_size())
    }
}

/// The warning for a quantity whose unit the file leaves out. `assumed` says which unit was taken.
pub(super) fn assumed_unit_warning(assumed: &str) -> String {
    format!("the file has no unit there, so it is assumed that {assumed}. If not, give the flag")
}
