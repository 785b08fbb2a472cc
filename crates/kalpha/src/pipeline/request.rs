//! What is asked for, checked as far as that needs no device.

use std::ops::Range;

use super::ReconOptions;
use super::binning::Binning;
use super::field::{Domain, Field, is_volumetric, signed, whole_geometry};
use super::lines::Lines;
use super::values::Values;
use crate::center::tilt::MOST_TILT;
use crate::corrections::Corrections;
use crate::error::{Result, error};
use crate::ops::tilt::Tilt;
use crate::ops::{paganin, zingers};
use crate::tomo::Settings;
use crate::{Geometry, Method, Scan};

pub(super) struct Request<'a> {
    pub scan: &'a Scan,
    pub binning: Binning,
    pub slices: Range<usize>,
    /// The lines that they are made from. Without a field, those have the same numbers.
    pub seen: Range<usize>,
    pub field: Option<Field>,
    /// In raw pixels.
    pub center: f64,
    /// Of all of `slices`, in binned pixels, as is the tilt. With a field it has whole frames.
    pub geometry: Geometry,
    pub tilt: Option<Tilt>,
    pub corrections: Corrections,
    pub settings: Settings,
    pub lines: Lines,
    pub values: Values,
    pub has_page: bool,
    /// The units that the file leaves out, and that values depend on.
    assumed: Vec<String>,
}

impl ReconOptions {
    /// Checks these against a scan, and gives the warnings that are known before any work. A [`Report`](super::Report)
    /// has them too.
    pub fn check(&self, scan: &Scan) -> Result<Vec<String>> {
        Request::new(scan, self).map(|request| request.warnings())
    }

    /// The end of the [rows](Self::rows) that there are: those of the scan, or where rays cross slices, the slices of the whole
    /// volume times the binning.
    pub fn height(&self, scan: &Scan) -> Result<usize> {
        let [_, height, columns] = scan.shape();
        if !is_volumetric(scan, self) {
            return Ok(height);
        }
        let binning = self.binning(scan, 0..height)?;
        let depth = whole_geometry(scan, self, binning, (columns - 1) as f64 / 2.0)?.volume_shape()[0];
        Ok(if depth == binning.frame()[0] { height } else { depth.max(1).saturating_mul(binning.side) })
    }

    fn binning(&self, scan: &Scan, rows: Range<usize>) -> Result<Binning> {
        Binning::new(self.bin.unwrap_or(1), &rows, [scan.shape()[1], scan.shape()[2]])
    }
}

impl<'a> Request<'a> {
    /// Without a centre it has the middle, and a tilt that is still to be found is none.
    pub fn new(scan: &'a Scan, options: &ReconOptions) -> Result<Self> {
        let ([_, _, columns], height) = (scan.shape(), options.height(scan)?);
        let (center, is_volumetric) =
            (options.center.unwrap_or((columns - 1) as f64 / 2.0), is_volumetric(scan, options));
        let rows = options.rows.clone().unwrap_or(0..height);
        if rows.is_empty() || rows.end > height {
            let (Range { start, end }, whose) =
                (rows, if is_volumetric { "volume's slices" } else { "scan's rows" });
            return Err(error!(
                Argument,
                "--rows {start}:{end} must be one or more of this {whose}, 0:{height}"
            ));
        }
        let binning = options.binning(scan, if is_volumetric { 0..scan.shape()[1] } else { rows.clone() })?;
        let (slices, stated) = (binning.lines(&rows), scan.quantities.pixel_size.as_ref());
        if binning.side > 1 {
            // So that a wrong centre is refused in the pixels in which it was given.
            Geometry::parallel(scan.angles(), [1, columns]).center(center).check()?;
        }
        let geometry = if slices.is_empty() {
            return Err(error!(
                Argument,
                "--rows must hold a whole bin. Here those start at multiples of {}", binning.side
            ));
        } else if is_volumetric {
            whole_geometry(scan, options, binning, center)?
        } else if options.slices.is_some() {
            return Err(error!(
                Argument,
                "--slices is for a cone, laminography and vectors. Here each row is a slice: use --rows"
            ));
        } else {
            let beam = options.beam.binned(binning.side, stated.map(|size| size.value / 1e6));
            beam.geometry(scan.angles(), [slices.len(), binning.frame()[1]])?.center(binning.column(center))
        };
        let geometry =
            options.size.map_or_else(|| geometry.clone().widened(), |size| geometry.clone().size(size));
        let (mut settings, corrections) = (
            options.algorithm.settings(&geometry)?,
            options.corrections.check((scan.path(), &scan.quantities), &geometry)?,
        );
        let values = Values::new(options, &geometry)?;
        if let (Some(solving), Some(scale)) = (&mut settings.solving, values.scale) {
            solving.bounds = solving.bounds.map(|bound| bound / scale as f32);
        }
        let needs_pixel = corrections.phase.is_some()
            || values.scale.is_some()
            || !geometry.is_plain() && options.beam.has_voxel_size();
        let about_pixel = stated
            .and_then(|size| size.assumed.clone())
            .filter(|_| needs_pixel && !options.beam.has_pixel_size());
        let (field, frame) =
            (is_volumetric.then(|| Field::new(geometry.clone(), options)), 0..binning.frame()[0]);
        let geometry = if is_volumetric { geometry.cropped(&signed(&slices), &frame) } else { geometry };
        if is_volumetric && !geometry.is_met() {
            return Err(error!(
                Argument,
                "no ray meets the slices of --rows {}:{}. Choose some nearer to {}, the volume's middle",
                rows.start,
                rows.end,
                height / 2
            ));
        }
        let mut request = Self {
            seen: 0..0,
            field,
            assumed: corrections
                .phase
                .iter()
                .flat_map(|phase| phase.assumed.clone())
                .chain(about_pixel)
                .collect(),
            tilt: tilt(options, binning, &geometry)?,
            lines: Lines::new(options, scan, &geometry)?,
            has_page: options.report.is_some(),
            scan,
            binning,
            slices,
            center,
            geometry,
            corrections,
            settings,
            values,
        };
        request.seen = request.lines_for(&request.slices, &frame);
        Ok(request)
    }

    /// Those among the `lit` that some slices are made from.
    pub fn lines_for(&self, slices: &Range<usize>, lit: &Range<usize>) -> Range<usize> {
        match &self.field {
            Some(field) if self.settings.solving.is_some() => field.domain(&self.slices, lit, true).lines,
            Some(field) if !slices.is_empty() => field.lines(slices, lit),
            _ => slices.clone(),
        }
    }

    /// The lines that must have beam.
    pub fn core(&self) -> Range<usize> {
        self.field.as_ref().map_or(self.slices.clone(), |field| field.core(&self.slices))
    }

    /// The ends of the most `--rows` whose core is within these raw rows.
    pub fn rows_within(&self, lit: Range<usize>) -> [usize; 2] {
        let of_field = |field: &Field| {
            let side = self.binning.side;
            let slices = field.slices_within(&(lit.start.div_ceil(side)..lit.end / side));
            [slices.start * side, slices.end * side]
        };
        self.field.as_ref().map_or([lit.start, lit.end], of_field)
    }

    /// What the plan works on, where there is a field.
    pub fn domain(&self, lit: &Range<usize>) -> Option<Domain> {
        self.field.as_ref().map(|field| field.domain(&self.slices, lit, self.settings.solving.is_some()))
    }

    /// Why all slices are made together, if they are.
    pub fn joint(&self) -> Option<&'static str> {
        match self.settings.method {
            Method::Tv => Some("--method tv joins all slices"),
            _ => self
                .field
                .as_ref()
                .and(self.settings.solving.as_ref())
                .map(|_| "a solver joins all slices where rays cross them"),
        }
    }

    /// The raw rows that are read, but for the margins.
    pub fn seen_rows(&self) -> Range<usize> {
        self.binning.rows(&self.seen)
    }

    /// The raw rows of the slices.
    pub fn rows(&self) -> Range<usize> {
        self.binning.rows(&self.slices)
    }

    /// The raw rows that are read on each side of a slab.
    pub fn margin(&self) -> usize {
        self.lines.margin() + self.corrections.zingers.map_or(0, |_| zingers::REACH)
    }

    /// The raw rows of a slab of `lines` with its margins, at most.
    pub fn held_rows(&self, lines: usize) -> usize {
        (lines * self.binning.side + 2 * self.margin()).min(self.scan.shape()[1])
    }

    /// The lines on each side of its own that phase retrieval reads, and those that the tilt does.
    pub fn reaches(&self) -> [usize; 2] {
        let phase = self.corrections.phase.as_ref().map_or(0, |phase| paganin::reach(phase.length));
        [phase, self.tilt.map_or(0, |tilt| tilt.reach(self.binning.frame()))]
    }

    /// Of both together.
    pub fn reach(&self) -> usize {
        self.reaches().iter().sum()
    }

    /// The user's own formulas can make results NaN or infinite.
    pub fn may_be_not_finite(&self) -> bool {
        self.lines.post.is_some() || self.corrections.hardening.is_some()
    }

    /// How many are.
    pub fn not_finite(&self, slices: &[f32]) -> u64 {
        if self.may_be_not_finite() { crate::stream::count(slices, |value| !value.is_finite()) } else { 0 }
    }

    pub fn warnings(&self) -> Vec<String> {
        let about_angles = self.geometry.warnings(self.settings.solving.is_some());
        let about_units = self.assumed.iter().map(|assumed| {
            format!("the file has no unit there, so it is assumed that {assumed}. If not, give the flag")
        });
        let about_lines = self.lines.warnings(self.geometry.views(), &self.seen_rows(), &self.slices);
        let about_phase =
            Vec::from_iter(self.corrections.phase.as_ref().and_then(|phase| phase.warning(&self.geometry)));
        [self.scan.warnings.clone(), about_angles, about_units.collect(), about_lines, about_phase].concat()
    }
}

fn tilt(options: &ReconOptions, binning: Binning, geometry: &Geometry) -> Result<Option<Tilt>> {
    let tilt = Tilt { angle: options.tilt, pivot: [binning.middle_line(), geometry.axis_column()] };
    if tilt.angle == 0.0 {
        Ok(None)
    } else if !(-MOST_TILT..=MOST_TILT).contains(&tilt.angle) {
        Err(error!(Argument, "--tilt must be within 10 degrees, not {}", tilt.angle.to_degrees() as f32))
    } else if binning.frame()[0] == 1 {
        Err(error!(Argument, "--tilt turns whole frames, and these have one row. Leave it out"))
    } else {
        Ok(Some(tilt))
    }
}
