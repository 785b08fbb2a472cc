//! Joining volumes along z.
//!
//! ```text
//! for each two neighbours: `coarse` (binned copies, at every offset) > `fine` (patches, down to the voxel)
//! then for each slice of the whole: `blend` > the `output`
//! ```
//!
//! Vectors of three numbers are z, y and x here, and those of two are y and x. All work is done on the host.

mod blend;
mod block;
mod coarse;
mod fine;
mod output;
mod part;
mod search;

use std::ops::ControlFlow;
use std::path::PathBuf;

use glam::{DVec2, DVec3};
use kalpha_io::Destination;
use serde_json::{Value, json};

use self::blend::Blender;
use self::coarse::Binning;
use self::output::Encoder;
use self::part::Part;
use self::search::Search;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::files::finish_file;
use crate::stream::{Watcher, tell};
use crate::tomo::halvings;
use crate::{AngleUnit, Device, Output, Progress};

/// The fewest slices that two parts must share.
const LEAST_OVERLAP: usize = 8;
/// A part that is this near to the grid of the first, in voxels, is put on it, so that its values need no interpolation.
const ON_GRID: f64 = 0.04;
/// The most slices and the most voxels a side of the binned copies, for much memory and for little.
const COPY_SIZES: [[usize; 2]; 2] = [[512, 64], [256, 32]];

/// Is told the slice that is being read, if any. It fails if the work is to stop.
type Interruption<'a> = &'a mut dyn FnMut(Option<usize>) -> Result<()>;

/// How the parts are read.
#[derive(Clone, Copy)]
struct Reading<'a> {
    host: &'a Device,
    /// The slices of one read.
    at_once: usize,
}

/// Where the voxels of one part lie among those of another: they are turned about the middle of the slices, and then moved.
#[derive(Clone, Copy, Default)]
struct Pose {
    offset: DVec3,
    /// In radians, from y towards x.
    turn: f64,
}

impl Pose {
    fn center_of([_, height, width]: [usize; 3]) -> DVec2 {
        (DVec2::new(height as f64, width as f64) - 1.0) / 2.0
    }

    fn turned(turn: f64, vector: DVec3) -> DVec3 {
        vector.rotate_x(turn)
    }

    /// How far it moves the voxels at a `place` of the slices.
    fn shift_at(self, place: DVec2, center: DVec2) -> DVec3 {
        let lever = DVec3::new(0.0, place.x - center.x, place.y - center.y);
        self.offset + (Self::turned(self.turn, lever) - lever)
    }

    fn inverse(self) -> Self {
        Self { offset: -Self::turned(-self.turn, self.offset), turn: -self.turn }
    }

    /// The pose of a third part, which has the pose `next` in the part that has this one.
    fn then(self, next: Self) -> Self {
        Self { offset: self.offset + Self::turned(self.turn, next.offset), turn: self.turn + next.turn }
    }

    /// The same pose without what is too small to have been measured.
    fn tidied(self, center: DVec2) -> Self {
        let tidy = |place: f64| {
            if (place - place.round()).abs() < ON_GRID {
                place.round() + 0.0
            } else {
                (1e3 * place).round() / 1e3
            }
        };
        let is_turned = self.turn.abs() * center.max_element() > 3.0 * ON_GRID;
        Self { offset: self.offset.map(tidy), turn: if is_turned { self.turn } else { 0.0 } }
    }
}

/// How one part goes into the whole.
#[derive(Clone, Copy)]
struct Placement {
    /// Its pose in the first part.
    pose: Pose,
    /// The factor and the constant that bring its values to those of the first part.
    greys: [f64; 2],
}

/// How to join volumes.
#[derive(Debug, Clone, Copy, Default)]
#[must_use]
pub struct StitchOptions {
    pub(crate) overlap: Option<usize>,
    pub(crate) bits: Option<u32>,
    pub(crate) range: Option<[f64; 2]>,
    pub(crate) compress: bool,
}

impl StitchOptions {
    /// About how many slices each part shares with the next, which then continues it towards later slices. Only overlaps near
    /// this are tried. Where the parts have too little detail to show theirs, this one is taken as it is.
    pub fn overlap(self, slices: usize) -> Self {
        Self { overlap: Some(slices), ..self }
    }

    /// 8 or 16 for unsigned integers, or 32 for floats. The default is that of the parts, or floats if they differ.
    pub fn bits(self, bits: u32) -> Self {
        Self { bits: Some(bits), ..self }
    }

    /// The values of the least and the greatest integer. The default holds all values.
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { range: Some([low, high]), ..self }
    }

    /// Whether a Zarr or HDF5 output is compressed. No value changes.
    pub fn compress(self, compress: bool) -> Self {
        Self { compress, ..self }
    }

    pub(crate) fn check(&self, destination: &Destination) -> Result<()> {
        if self.overlap.is_some_and(|slices| slices < LEAST_OVERLAP) {
            Err(error!(Argument, "--overlap must be at least {LEAST_OVERLAP} slices"))
        } else if self.bits.is_some_and(|bits| ![8, 16, 32].contains(&bits)) {
            Err(error!(Argument, "--bits is 8, 16 or 32"))
        } else if self.range.is_some_and(|[low, high]| {
            !(low < high && (high - low).is_finite()) || self.bits.is_none_or(|bits| bits == 32)
        }) {
            Err(error!(
                Argument,
                "--range goes with --bits 8 or 16, and its first number must be below its second"
            ))
        } else {
            crate::files::check_compression(self.compress, destination)
        }
    }
}

/// How volumes were joined. The lists have one entry for each part, but for `overlaps` and `correlations`, which have one for each
/// two neighbours.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StitchReport {
    /// The shape of the whole, `[z, y, x]`. Its slices are those of the first part, continued.
    pub shape: [usize; 3],
    /// How far each part lies from the first, as `[z, y, x]` in voxels.
    pub offsets: Vec<[f64; 3]>,
    /// How far each part is turned against the first about the middle of the slices, in radians from y towards x.
    pub turns: Vec<f64>,
    /// The factor and the constant that have brought each part's values to those of the first.
    pub greys: Vec<[f64; 2]>,
    /// The slices that each two neighbours share.
    pub overlaps: Vec<usize>,
    /// How well their detail agrees there, from 0 to 1.
    pub correlations: Vec<f64>,
    /// The values of the least and the greatest integer, if integers were written.
    pub range: Option<[f64; 2]>,
    /// Reasons for doubt. Show these to the user.
    pub warnings: Vec<String>,
}

impl StitchReport {
    /// The report as the command prints it and as Python reads it, with the turns in `unit`.
    #[doc(hidden)]
    pub fn to_json(&self, unit: AngleUnit) -> Value {
        json!({
            "shape": self.shape,
            "offsets": self.offsets,
            "turns": Vec::from_iter(self.turns.iter().map(|&turn| unit.of_radians(turn))),
            "greys": self.greys,
            "overlaps": self.overlaps,
            "correlations": self.correlations,
            "range": self.range,
            "warnings": self.warnings,
        })
    }
}

pub(crate) fn check_count(parts: usize) -> Result<()> {
    if parts < 2 {
        Err(error!(Argument, "stitching needs two or more parts. Give them all, in their order along z"))
    } else {
        Ok(())
    }
}

/// Refuses parts whose slices are not on grids of one size, or whose values are in other units.
fn check_alike(parts: &[Part]) -> Result<()> {
    let first = &parts[0];
    for part in parts {
        let names = format!("{} and {}", first.file.name(), part.file.name());
        let [own, usual] = [part, first].map(|part| part.setting("voxel_size")[2].as_f64());
        let voxels_apart = own
            .zip(usual)
            .map_or(0.0, |(own, usual)| (own / usual - 1.0).abs() * first.shape[2] as f64 / 2.0);
        if part.shape[0] <= LEAST_OVERLAP {
            return Err(error!(
                Input,
                "{} has only {} slices, and must have more than the {LEAST_OVERLAP} that it shares with a neighbour",
                part.file.name(),
                part.shape[0]
            ));
        } else if part.shape[1..] != first.shape[1..] {
            return Err(error!(
                Input,
                "{names} have slices of {:?} and {:?}. Reconstruct them with the same --size",
                &first.shape[1..],
                &part.shape[1..]
            ));
        } else if voxels_apart > 0.5 {
            return Err(error!(
                Input,
                "{names} have voxels of different sizes. Reconstruct them with the same --voxel-size"
            ));
        }
    }
    Ok(())
}

/// Joins volumes along z, in memory that does not grow with their slices. The `parts` are in their order along z, from either end.
///
/// Each overlap, sideways shift and small turn is found from the detail that two neighbours share. The grey levels are brought to
/// those of the first part, and the overlaps are blended. Parts that do not overlap are refused. The work is done on the host's threads of `device`.
pub fn stitch(
    parts: &[PathBuf],
    options: &StitchOptions,
    device: &Device,
    output: &Output,
    mut progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<StitchReport> {
    let progress: Watcher = &mut progress;
    check_count(parts.len())?;
    let parts = parts.iter().map(|path| Part::open(path)).collect::<Result<Vec<_>>>()?;
    check_alike(&parts)?;
    let destination = output.check(&Vec::from_iter(parts.iter().flat_map(|part| part.file.0.files())))?;
    options.check(&destination)?;
    let host = &device.host()?;
    let [_, height, width] = parts[0].shape;

    let deepest = parts.iter().max_by_key(|part| part.shape[0]).unwrap_or(&parts[0]);
    let most_at_once = parts.iter().map(|part| part.file.chunk_steps()).fold(4, usize::max);
    let of_readers = |count: usize, at_once: usize| {
        parts
            .iter()
            .map(|part| part.footprint(at_once, host))
            .fold(Footprint::default(), Footprint::max)
            .times(count)
    };
    let binnings = COPY_SIZES.map(|[slices, side]| Binning::within(&parts, slices, side));
    let choices = binnings
        .into_iter()
        .flat_map(|binning| halvings(most_at_once, 1).map(move |at_once| (binning, at_once)));
    let remedy = "stitch volumes with smaller slices";
    let (binning, at_once) = host.first_that_fits(
        choices,
        |&(binning, at_once)| binning.footprint(deepest) + of_readers(1, at_once),
        remedy,
    )?;
    let report = StitchReport {
        shape: [0; 3],
        offsets: Vec::new(),
        turns: Vec::new(),
        greys: Vec::new(),
        overlaps: Vec::new(),
        correlations: Vec::new(),
        range: None,
        warnings: Vec::new(),
    };
    let mut search = Search { parts: &parts, options, binning, reading: Reading { host, at_once }, report };
    // The parts are read once for the search, and once more for the whole.
    let all_slices: usize = parts.iter().map(|part| part.shape[0]).sum();
    let (placements, extremes) =
        search.place_all(&mut |done| tell(progress, [done, 2 * all_slices], None))?;

    let most_parts = Blender::new(&parts, &placements, 1).most_parts_at_once();
    let of_output = |at_once: usize| Footprint::on_host(&[2 * at_once + 1, height, width, 4]);
    let at_once = host.first_that_fits(
        halvings(most_at_once, 1),
        |&at_once| of_readers(most_parts, at_once) + of_output(at_once),
        remedy,
    )?;
    let mut blender = Blender::new(&parts, &placements, at_once);
    let heights = blender.heights.clone();
    let mut report = StitchReport {
        shape: [heights.len(), height, width],
        offsets: placements.iter().map(|placement| placement.pose.offset.into()).collect(),
        turns: placements.iter().map(|placement| placement.pose.turn).collect(),
        greys: placements.iter().map(|placement| placement.greys).collect(),
        ..search.report
    };
    let encoder = Encoder::new(&parts, options, extremes);
    report.range = encoder.range();
    let mut sink = destination.create(encoder.contents(&parts, options, &report))?;
    let mut slices = crate::array::zeroed_vec::<f32>(at_once * height * width)?;
    let mut clipped = 0;
    for batch in crate::ops::cut(0..heights.len(), at_once) {
        tell(progress, [all_slices + all_slices * batch.start / heights.len(), 2 * all_slices], None)?;
        let slices = &mut slices[..batch.len() * height * width];
        clipped += host.cpu().pool.install(|| {
            for (slice, place) in slices.chunks_mut(height * width).zip(batch) {
                blender.fill(heights.start + place as isize, slice)?;
            }
            encoder.append(slices, &mut sink)
        })?;
    }
    let about_range = options
        .range
        .filter(|_| clipped > 0)
        .map(|[low, high]| format!("{clipped} voxel(s) are outside {low}:{high}, and were clipped"));
    report.warnings = finish_file(
        sink,
        host,
        parts.iter().map(|part| &part.file),
        report.warnings.drain(..).chain(about_range),
    )?;
    Ok(report)
}
