//! One slice at each of several centres or angles, and a sheet to compare them on.

use std::ops::ControlFlow;
use std::path::PathBuf;

use kalpha_io::{Contents, Destination, is_own_tiff};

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

/// Reconstructs one row at each of `centers`: the only row of `options`, or else one that holds the sample. Where
/// rays cross slices, that is the middle slice.
///
/// A folder gets `center_295.5.tif` and so on, and `sheet.png`. A file gets `[trial, y, x]`, with the sheet beside it.
pub fn sweep_center(
    scan: &Scan,
    options: &ReconOptions,
    centers: &[f64],
    device: &Device,
    output: &Output,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<SweepReport> {
    sweep(scan, options, (Swept::Center, centers), device, output, progress)
}

/// The same at each of some `angles` of laminography, in radians. The names have them in degrees, as in `lamino_30.5.tif`.
pub fn sweep_lamino(
    scan: &Scan,
    options: &ReconOptions,
    angles: &[f64],
    device: &Device,
    output: &Output,
    progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<SweepReport> {
    let degrees: Vec<_> = angles.iter().copied().map(crate::units::degrees).collect();
    sweep(scan, options, (Swept::Lamino, &degrees), device, output, progress)
}

#[derive(Clone, Copy, PartialEq)]
enum Swept {
    Center,
    /// In degrees.
    Lamino,
}

impl Swept {
    /// In the names of files, and on the sheet.
    fn names(self) -> [&'static str; 2] {
        if self == Self::Center { ["center", "centre"] } else { ["lamino"; 2] }
    }

    fn apply(self, options: ReconOptions, value: f64) -> ReconOptions {
        match self {
            Self::Center => options.center(value),
            // All trials share their buffers, so that at 0 must be laminography too.
            Self::Lamino => ReconOptions { beam: options.beam.lamino(value.to_radians() + 1e-12), ..options },
        }
    }
}

fn sweep(
    scan: &Scan,
    options: &ReconOptions,
    (swept, values): (Swept, &[f64]),
    device: &Device,
    output: &Output,
    mut progress: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<SweepReport> {
    if !(1..=MOST_TRIALS).contains(&values.len()) {
        return Err(error!(
            Argument,
            "the sweep has {} trials, but may have from 1 to {MOST_TRIALS}. Change its step",
            values.len()
        ));
    }
    if options.bits.is_some() || options.report.is_some() {
        return Err(error!(
            Argument,
            "a sweep writes floats and its own sheet. Leave out the bits and the report"
        ));
    }
    let (example, [name, label]) = (swept.apply(options.clone(), values[0]), swept.names());
    let height = example.height(scan)?;
    let row = match &options.rows {
        Some(rows) if rows.len() == 1 && rows.start >= height => {
            return Err(error!(Argument, "--row must be below this scan's {height} rows"));
        }
        Some(rows) if rows.len() == 1 => rows.start,
        Some(rows) => return Err(error!(Argument, "a sweep takes one row, and not {}", rows.len())),
        None if example.beam.is_volumetric() => height / 2,
        None => {
            device.cpu().pool.install(|| center::rows_with_sample(scan)).map(|rows| rows[rows.len() / 2])?
        }
    };
    let at = |value: f64| swept.apply(options.clone().rows(row..row + 1), value);
    // All trials have the size of the widest, which also needs the most memory.
    let sizes = values.iter().map(|&value| Ok((Request::new(scan, &at(value))?.geometry.shape()[1], value)));
    let off_middle = |value: f64| {
        (value - if swept == Swept::Center { (scan.shape()[2] - 1) as f64 / 2.0 } else { 0.0 }).abs()
    };
    let widest = sizes
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .max_by(|one, other| off_middle(one.1).total_cmp(&off_middle(other.1)));
    let (size, outermost) = widest.unwrap_or_default();
    let is_folder = Destination::is_folder(output.path())?;
    let sheet = if is_folder { output.path().join("sheet.png") } else { output.path().with_extension("png") };
    output.beside(sheet.clone()).check_file(&scan.inputs())?;
    let files: Vec<_> = values.iter().map(|value| format!("{name}_{value}.tif")).collect();
    let named = |file: &String| output.beside(output.path().join(file)).check(&scan.inputs());
    let destinations = if is_folder {
        files.iter().map(named).collect::<Result<_>>()?
    } else {
        vec![output.check(&scan.inputs())?]
    };

    let earlier = if is_folder { earlier_trials(output, &files, scan)? } else { Vec::new() };

    let mut tell = |done: usize| progress(Progress { done, total: values.len(), iteration: None });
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
    settings["command"] = "center".into();
    settings[format!("swept_{name}")] = values.into();
    let all = Contents {
        provenance: provenance(settings),
        volume: None,
        ..plain(&first, vec![values.len(), height, width])
    };
    let stack = (!is_folder).then(|| destinations[0].create(all));
    let (mut stack, mut drawn) = (stack.transpose()?, Sheet::new(values.len(), [width, height]));
    for (number, &value) in values.iter().enumerate() {
        if tell(number).is_break() {
            return Err(error!(Interrupted, "interrupted after {number} of {} trials", values.len()));
        }
        let job = first.with(swept.apply(first.options.clone(), value))?;
        let (slice, report) = memory::reconstruct(&job, &mut [None], &mut |_| tell(number))?;
        warnings.extend(
            report.warnings.into_iter().filter(|warning| !warnings.contains(warning)).collect::<Vec<_>>(),
        );
        drawn.add(number, &slice, &format!("{label} {value}, row {row}"));
        device.cpu().pool.install(|| match &mut stack {
            Some(stack) => stack.append(bytemuck::cast_slice(&slice)),
            None => {
                let mut own = destinations[number].create(plain(&job, vec![height, width]))?;
                own.append(bytemuck::cast_slice(&slice)).and_then(|()| own.finish())
            }
        })?;
    }
    stack.map_or(Ok(()), |stack| stack.finish())?;
    for trial in earlier {
        std::fs::remove_file(&trial)
            .map_err(|cause| error!(Output, "{}: cannot be removed: {cause}", trial.display()))?;
    }
    drawn.picture.save(&sheet)?;
    Ok(SweepReport { row, sheet, warnings })
}

/// The trials of earlier sweeps in the folder `output` that must go, beside those that the `new` files replace.
///
/// A viewer opens the folder as one stack, in which trials of another scan or row would pass for this sweep's.
fn earlier_trials(output: &Output, new: &[String], scan: &Scan) -> Result<Vec<PathBuf>> {
    let is_trial = |file: &String| {
        file.strip_suffix(".tif").and_then(|stem| stem.split_once('_')).is_some_and(|(name, value)| {
            [Swept::Center, Swept::Lamino].iter().any(|swept| swept.names()[0] == name)
                && value.parse::<f64>().is_ok()
        })
    };
    let entries = output.path().read_dir().into_iter().flatten().flatten();
    let mut earlier = Vec::new();
    for name in entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(is_trial) {
        let path = output.path().join(&name);
        match (is_own_tiff(&path), new.contains(&name)) {
            (true, false) => {
                output.beside(path.clone()).check_file(&scan.inputs())?;
                earlier.push(path);
            }
            (false, true) => {
                let problem =
                    "has the name of a trial, but kalpha did not write it. Move it, or choose another folder";
                return Err(error!(Output, "{}: {problem}", path.display()));
            }
            _ => {}
        }
    }
    Ok(earlier)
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
