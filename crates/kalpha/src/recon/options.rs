//! The options of a reconstruction. `parameters` makes a flag and a keyword of each.

use std::ops::Range;
use std::path::PathBuf;

use kalpha_io::InputFile;

use crate::calc::LineOptions;
use crate::checks::Policy;
use crate::scan::Span;
use crate::{Algorithm, BeamOptions, Check, Output, Result, Rings, Scan, Units};

/// How to reconstruct a scan.
///
/// The steps have one order, whichever they are given in: flat field, zingers, `pre`, logarithm, binning, rings, phase
/// retrieval, tilt, beam hardening, reconstruction, units, `post`, integers.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ReconOptions {
    pub(super) center: Option<f64>,
    pub(super) rows: Option<Range<usize>>,
    pub(super) size: Option<usize>,
    pub(super) slice_box: Option<[Span; 2]>,
    pub(super) slices: Option<usize>,
    pub(super) bin: Option<usize>,
    pub(super) tilt: f64,
    pub(super) tilt_origin: TiltOrigin,
    pub(super) early: EarlyCorrections,
    pub(super) late: LateCorrections,
    pub(super) window: Option<f64>,
    pub(super) stride: Option<f64>,
    pub(super) units: Units,
    pub(super) bits: Option<u32>,
    pub(super) range: Option<[f64; 2]>,
    pub(super) compress: bool,
    pub(super) report: Option<Output>,
    pub(super) beam: BeamOptions,
    pub(super) algorithm: Algorithm,
    pub(super) post: Option<String>,
    pub(super) line_options: LineOptions,
    pub(super) scratch: Option<PathBuf>,
    pub(super) policy: Policy,
    /// Files that gave some of these options, and that no output may replace.
    pub(super) protected: Vec<InputFile>,
}

/// The options of the corrections up to the ring filter. The searches for shifts and for the tilt see their result.
#[derive(Debug, Clone, Default)]
pub(super) struct EarlyCorrections {
    pub zingers: bool,
    pub zinger_threshold: Option<f64>,
    pub pre: Option<String>,
    pub rings: Rings,
    pub ring_width: Option<usize>,
}

/// The options of the corrections after the ring filter. The searches for shifts and for the tilt do without them.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct LateCorrections {
    pub delta_beta: Option<f64>,
    pub energy: Option<f64>,
    pub distance: Option<f64>,
    pub unsharp: Option<[f64; 2]>,
    pub hardening: Option<Vec<f64>>,
    pub finds_hardening: bool,
}

/// Where the tilt of the axis comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum TiltOrigin {
    /// Nothing has been said of it.
    #[default]
    Unset,
    Given,
    /// It is to be found.
    Found,
    /// A scanner's file states it. It is searched for unless the checks confirm it.
    Scanner,
}

impl ReconOptions {
    /// These options, with the geometry that they leave open taken from the file of a scanner's scan.
    pub(super) fn completed_by(&self, scan: &Scan) -> Result<Self> {
        let options = Self { beam: scan.completed(self.beam)?, ..self.clone() };
        Ok(match scan.stated_tilt() {
            Some(tilt) if self.tilt_origin == TiltOrigin::Unset => {
                Self { tilt, tilt_origin: TiltOrigin::Scanner, ..options }
            }
            _ => options,
        })
    }

    /// These options without those that choose a part of the volume, a method, or what is made of the slices.
    pub(super) fn of_views_alone(&self) -> Self {
        Self {
            rows: None,
            size: None,
            slice_box: None,
            algorithm: Algorithm::default(),
            units: Units::default(),
            post: None,
            ..self.clone()
        }
    }

    /// These options for work without [`post`](Self::post), whose defines and border may then go unused.
    #[doc(hidden)]
    pub fn for_fewer_lines(self) -> Self {
        Self { line_options: self.line_options.for_fewer_lines(), ..self }
    }

    pub(super) fn finds_tilt(&self) -> bool {
        self.tilt_origin == TiltOrigin::Found
    }

    /// The detector column of the rotation axis. The middle of a detector W wide is (W - 1) / 2. Unasked, it is
    /// found as by [`find_center`](crate::find_center).
    pub fn center(self, center: f64) -> Self {
        Self { center: Some(center), ..self }
    }

    /// The detector rows to reconstruct. The default is all. Where rays cross slices, these are slices of the whole volume,
    /// and count up to [`ReconOptions::height`].
    pub fn rows(self, rows: Range<usize>) -> Self {
        Self { rows: Some(rows), ..self }
    }

    /// The side of a slice, which crops or widens the field. The default covers the detector, or all that a full turn
    /// sees if its axis is near an edge.
    pub fn size(self, size: usize) -> Self {
        Self { size: Some(size), ..self }
    }

    /// Makes only these rows and columns of each slice, which count in the voxels of the whole one.
    pub fn slice_box(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self { slice_box: Some([rows.into(), columns.into()]), ..self }
    }

    /// The slices of the whole volume where rays cross them, as for [`Geometry::slices`](crate::Geometry::slices). A solver
    /// takes the sample to be within them.
    pub fn slices(self, count: usize) -> Self {
        Self { slices: Some(count), ..self }
    }

    /// Averages the attenuation over blocks of this many rows and columns, from the first row on. What is left over at
    /// the ends is dropped. The centre, the rows and the pixel size are still those of the raw detector.
    pub fn bin(self, side: usize) -> Self {
        Self { bin: Some(side), ..self }
    }

    /// Turns the frames back by the tilt of the axis, in radians. With a positive one, the axis's column grows with the
    /// row. The centre is then that of the detector's middle row.
    pub fn tilt(self, tilt: f64) -> Self {
        Self { tilt, tilt_origin: TiltOrigin::Given, ..self }
    }

    /// Finds the tilt, and turns the frames back by it.
    pub fn find_tilt(self) -> Self {
        Self { tilt: 0.0, tilt_origin: TiltOrigin::Found, ..self }
    }

    /// Whether zingers and stuck pixels are replaced.
    pub fn zingers(mut self, replace: bool) -> Self {
        self.early.zingers = replace;
        self
    }

    /// By how much a zinger's transmission exceeds its surroundings, beyond their noise. The default is 0.02.
    pub fn zinger_threshold(mut self, threshold: f64) -> Self {
        self.early.zinger_threshold = Some(threshold);
        self
    }

    /// How rings are removed.
    pub fn rings(mut self, rings: Rings) -> Self {
        self.early.rings = rings;
        self
    }

    /// The widest stripe to remove, in raw pixels. The default is 30.
    pub fn ring_width(mut self, pixels: usize) -> Self {
        self.early.ring_width = Some(pixels);
        self
    }

    /// Retrieves the phase by Paganin's method, for a sample with this δ/β. That needs the energy, the distance and the
    /// pixel size, from here or from the scan. Values are still attenuation.
    pub fn delta_beta(mut self, ratio: f64) -> Self {
        self.late.delta_beta = Some(ratio);
        self
    }

    /// The beam's energy for phase retrieval, in keV.
    pub fn energy(mut self, energy: f64) -> Self {
        self.late.energy = Some(energy);
        self
    }

    /// The distance from the sample to the detector for phase retrieval, in metres.
    pub fn distance(mut self, distance: f64) -> Self {
        self.late.distance = Some(distance);
        self
    }

    /// Sharpens the transmission I after phase retrieval, to (1 + c) I - c G(I). c is the `strength`, and G is a Gaussian
    /// blur with this standard `deviation` in raw pixels.
    pub fn unsharp(mut self, strength: f64, deviation: f64) -> Self {
        self.late.unsharp = Some([strength, deviation]);
        self
    }

    /// Corrects beam hardening: each line integral p becomes a₁ p + a₂ p² + ..., with these coefficients.
    pub fn hardening(mut self, coefficients: &[f64]) -> Self {
        self.late.hardening = Some(coefficients.to_vec());
        self.late.finds_hardening = false;
        self
    }

    /// Corrects beam hardening by the polynomial that makes the sample's main material most even.
    pub fn find_hardening(mut self) -> Self {
        self.late.hardening = None;
        self.late.finds_hardening = true;
        self
    }

    /// Cuts a continuous rotation into a time series, with a volume for each window of this many radians. All volumes have the
    /// centre that is found in the first window, and one range of integers.
    pub fn window(self, angle: f64) -> Self {
        Self { window: Some(angle), ..self }
    }

    /// The radians from the start of one [window](Self::window) to that of the next. The default is the window itself.
    pub fn stride(self, angle: f64) -> Self {
        Self { stride: Some(angle), ..self }
    }

    /// The unit of the values. All but the default need a pixel size.
    pub fn units(self, units: Units) -> Self {
        Self { units, ..self }
    }

    /// 8 or 16 for unsigned integers in a file, or 32 for floats, which is the default.
    pub fn bits(self, bits: u32) -> Self {
        Self { bits: Some(bits), ..self }
    }

    /// The values of the least and the greatest integer. Unasked, they are found in some of the slices.
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { range: Some([low, high]), ..self }
    }

    /// Whether a Zarr or HDF5 output is compressed. No value changes.
    pub fn compress(self, compress: bool) -> Self {
        Self { compress, ..self }
    }

    /// Writes a web page with slices, a histogram, and all that the [`Report`](crate::Report) has.
    pub fn report(self, page: Output) -> Self {
        Self { report: Some(page), ..self }
    }

    /// The shape of the beam, and the sizes of pixels and voxels.
    pub fn beam(self, beam: BeamOptions) -> Self {
        Self { beam, ..self }
    }

    /// The method and its options.
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm, ..self }
    }

    /// A [one-liner](crate::calc) to run on the transmission, before its logarithm and the repair of what cannot be
    /// logged. `frame` is the view, and `y` the detector row. It may read up to 8 rows from its own.
    pub fn pre(mut self, line: impl Into<String>) -> Self {
        self.early.pre = Some(line.into());
        self
    }

    /// A one-liner to run on each slice. `frame` is the slice's number, which is its detector row over the binning.
    pub fn post(self, line: impl Into<String>) -> Self {
        Self { post: Some(line.into()), ..self }
    }

    /// The folder for frames that are needed whole, and do not fit in memory. The default is that of the output, or else
    /// the temporary one.
    pub fn scratch(self, folder: impl Into<PathBuf>) -> Self {
        Self { scratch: Some(folder.into()), ..self }
    }

    /// Goes on in spite of what these checks find. Their [findings](crate::Finding) are still reported.
    pub fn ignore(mut self, checks: &[Check]) -> Self {
        self.policy.ignored = checks.to_vec();
        self
    }

    /// Whether every finding of a check that is not ignored stops the work, and not only those that make the volume useless.
    pub fn strict(mut self, is_strict: bool) -> Self {
        self.policy.is_strict = is_strict;
        self
    }

    /// The defines and the border of the one-liners [`pre`](Self::pre) and [`post`](Self::post).
    pub fn line_options(self, line_options: LineOptions) -> Self {
        Self { line_options, ..self }
    }
}
