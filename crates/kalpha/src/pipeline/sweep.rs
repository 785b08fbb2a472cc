//! One slice at each of several centres, and a sheet to compare them on.

use std::ops::ControlFlow;
use std::path::PathBuf;

use kalpha_io::{Contents, Destination};

use super::files::contents;
use super::job::{Job, Known};
use super::request::Request;
use super::{ReconOptions, center, memory};
use crate::error::{Result, error};
use crate::files::provenance;
use crate::picture::{LINE_HEIGHT, Picture};
use crate::{Device, Output, Progress, Scan};

const MOST_TRIALS: usize = 400;
/// The sheet's width at most, and the side of a trial on it at most, in pixels.
const SHEET: usize = 3200;
const TILE: usize = 640;
const GAP: usize = 4;

/// What a sweep wrote.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SweepReport {
    /// The detector row of the trials.
    pub row: usize,
    /// The picture of them all.
    pub sheet: PathBuf,
    /// All that makes the slices less than right. Show these to the user.
    pub warnings: Vec<String>,
}

/// Reconstructs one row at each of `centers`: the only row of `options`, or else one that holds the sample.
///
/// A folder gets `center_295.5.tif` and so on, and `sheet.png`. A file gets `[trial, y, x]`, with the sheet beside it.
pub fn sweep_center(
    scan: &Scan,
    options: &ReconOptions,
    centers: &[f64],
    device: &Device,
    output: &Output,
    mut progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<SweepReport> {
    if !(1..=MOST_TRIALS).contains(&centers.len()) {
        return Err(error!(
            Argument,
            "--sweep has {} centres, but may have from 1 to {MOST_TRIALS}. Change its step",
            centers.len()
        ));
    }
    if options.bits.is_some() || options.report.is_some() {
        return Err(error!(
            Argument,
            "a sweep writes floats and its own sheet. Leave out the bits and the report"
        ));
    }
    let row = match &options.rows {
        Some(rows) if rows.len() == 1 && rows.start >= scan.shape()[1] => {
            return Err(error!(Argument, "--row must be below this scan's {} rows", scan.shape()[1]));
        }
        Some(rows) if rows.len() == 1 => rows.start,
        Some(rows) => return Err(error!(Argument, "a sweep takes one row, and not {}", rows.len())),
        None => {
            device.cpu().pool.install(|| center::rows_with_sample(scan)).map(|rows| rows[rows.len() / 2])?
        }
    };
    let at = |center: f64| options.clone().rows(row..row + 1).center(center);
    // All trials have the size of the widest, whose centre also needs the most memory.
    let sizes =
        centers.iter().map(|&center| Ok((Request::new(scan, &at(center))?.geometry.shape()[1], center)));
    let off_middle = |center: f64| (2.0 * center + 1.0 - scan.shape()[2] as f64).abs();
    let widest = sizes
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .max_by(|one, other| off_middle(one.1).total_cmp(&off_middle(other.1)));
    let (size, outermost) = widest.unwrap_or_default();
    let is_folder = Destination::is_folder(output.path())?;
    let sheet = if is_folder { output.path().join("sheet.png") } else { output.path().with_extension("png") };
    output.beside(sheet.clone()).check_file(&scan.files)?;
    let named =
        |center: &f64| output.beside(output.path().join(format!("center_{center}.tif"))).check(&scan.files);
    let destinations = if is_folder {
        centers.iter().map(named).collect::<Result<_>>()?
    } else {
        vec![output.check(&scan.files)?]
    };

    let mut tell = |done: usize| progress(Progress { done, total: centers.len(), iteration: None });
    let first = Job::new(
        scan,
        &at(outermost).size(size),
        std::slice::from_ref(device),
        Known { is_repeated: true, ..Known::default() },
        &mut |_| tell(0),
    )?;
    let ([_, height, width], mut warnings) = (first.request.geometry.volume_shape(), Vec::new());
    let plain = |job: &Job, shape| Contents { shape, first_index: 0, ..contents(&job.request, None) };
    let mut settings = first.request.provenance(None);
    settings["center"] = centers.into();
    let all = Contents {
        provenance: provenance(settings),
        volume: None,
        ..plain(&first, vec![centers.len(), height, width])
    };
    let stack = (!is_folder).then(|| destinations[0].create(all));
    let (mut stack, mut drawn) = (stack.transpose()?, Sheet::new(centers.len(), [width, height]));
    for (number, &center) in centers.iter().enumerate() {
        if tell(number).is_break() {
            return Err(error!(Interrupted, "interrupted after {number} of {} trials", centers.len()));
        }
        let job = first.at(center)?;
        let (slice, report) = memory::reconstruct(&job, &mut [None], &mut |_| tell(number))?;
        warnings.extend(
            report.warnings.into_iter().filter(|warning| !warnings.contains(warning)).collect::<Vec<_>>(),
        );
        drawn.add(number, &slice, &format!("centre {center}, row {row}"));
        device.cpu().pool.install(|| match &mut stack {
            Some(stack) => stack.append(bytemuck::cast_slice(&slice)),
            None => {
                let mut own = destinations[number].create(plain(&job, vec![height, width]))?;
                own.append(bytemuck::cast_slice(&slice)).and_then(|()| own.finish())
            }
        })?;
    }
    stack.map_or(Ok(()), |stack| stack.finish())?;
    drawn.picture.save(&sheet)?;
    Ok(SweepReport { row, sheet, warnings })
}

/// A wrong centre shows in fine detail, so a slice that is too large is cropped to its middle, and not shrunk.
struct Sheet {
    picture: Picture,
    slice: [usize; 2],
    across: usize,
    /// The part of a slice that is shown, and how many times it is enlarged.
    shown: [usize; 2],
    zoom: usize,
    /// Black and white, from the first trial.
    levels: Option<[f32; 2]>,
}

impl Sheet {
    fn new(trials: usize, slice: [usize; 2]) -> Self {
        let across = (trials as f64).sqrt().ceil() as usize;
        let side = TILE.min(SHEET / across);
        let (shown, zoom) =
            (slice.map(|length| length.min(side)), (side.min(384) / slice[0].max(slice[1])).max(1));
        let size = [
            across * (shown[0] * zoom + GAP),
            trials.div_ceil(across) * (shown[1] * zoom + GAP + LINE_HEIGHT),
        ];
        Self { picture: Picture::new(size, [255; 3]), slice, across, shown, zoom, levels: None }
    }

    fn add(&mut self, number: usize, slice: &[f32], label: &str) {
        let ([width, height], [wide, high], zoom) = (self.slice, self.shown, self.zoom);
        let at = |x: usize, y: usize| slice[((height - high) / 2 + y) * width + (width - wide) / 2 + x];
        let [black, white] = *self.levels.get_or_insert_with(|| {
            let mut values: Vec<_> = (0..wide * high).map(|place| at(place % wide, place / wide)).collect();
            [0.005, 0.998].map(|share| crate::rank::quantile(&mut values, share))
        });
        let [left, top] = [
            number % self.across * (wide * zoom + GAP),
            number / self.across * (high * zoom + GAP + LINE_HEIGHT),
        ];
        self.picture.write([left, top], label, [0; 3], [255; 3]);
        for (x, y) in (0..high * zoom).flat_map(|y| (0..wide * zoom).map(move |x| (x, y))) {
            let grey = 255.0 * (at(x / zoom, y / zoom) - black) / (white - black);
            self.picture.paint([left + x, top + LINE_HEIGHT + y], [grey as u8; 3], 1.0);
        }
    }
}
