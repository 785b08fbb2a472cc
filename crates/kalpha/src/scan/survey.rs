//! An account of a scan, for people.

use std::path::PathBuf;

use kalpha_io::scan::Notes;
use kalpha_io::{Frames, RowCost};
use rayon::prelude::*;

use super::{Scan, ScanOptions, find_parts, recorded};
use crate::checks::{Conditions, Policy, examine};
use crate::{BeamOptions, Finding, Result};

/// A mean is over evenly spread blocks of the frames: no more than so many, and with about so many pixels in all.
const MOST_BLOCKS: usize = 4096;
const SAMPLED_PIXELS: usize = 1 << 25;
/// The pixels that are held at once for a mean, unless one frame has more.
const PIXELS_AT_ONCE: usize = 1 << 23;

/// What was understood of an input. The wording is for people, and may change.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Survey {
    /// Each thing that was found, and what and where it is.
    pub found: Vec<Found>,
    /// What the files leave unsaid, and was taken as usual.
    pub assumed: Vec<String>,
    /// What looks wrong.
    pub warnings: Vec<String>,
    /// What the checks of the scan against itself have found. Their messages are among the warnings.
    pub findings: Vec<Finding>,
    /// Why it cannot be reconstructed with these options, if it cannot.
    pub problem: Option<String>,
    /// The numbers of views, rows and columns, if views were found.
    pub shape: Option<[usize; 3]>,
    /// The count and the mean of the views, and of the flats and darks if there are any.
    pub frames: Vec<FrameSet>,
}

/// One thing that was found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Found {
    /// A word or two, such as `layout`.
    pub subject: &'static str,
    /// What and where it is.
    pub detail: String,
}

/// Frames of one kind.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct FrameSet {
    /// `views`, `flats` or `darks`.
    pub kind: &'static str,
    /// The number of frames.
    pub count: usize,
    /// Their mean value, from a sample of them if they are many.
    pub mean: f64,
}

/// What the user says of the rotation axis.
#[derive(Debug, Clone, Copy)]
pub struct GivenAxis {
    /// The detector column.
    pub(crate) center: Option<f64>,
    /// In radians.
    pub(crate) tilt: Option<f64>,
    /// Whether the tilt is to be found, so that none is amiss.
    pub(crate) finds_tilt: bool,
}

impl Survey {
    /// Goes as far as [`Scan::open_files`] does. It is an error only if the input is neither a scan nor an array.
    ///
    /// Without a `beam`, angles are judged as those of parallel beam or of the scanner's own, and vectors not at all. A finding is an error only
    /// under a strict `policy`.
    pub fn of(
        paths: &[PathBuf],
        options: &ScanOptions,
        beam: Option<&BeamOptions>,
        axis: GivenAxis,
        policy: &Policy,
    ) -> Result<Self> {
        let mut notes = Notes::default();
        let mut frames = Vec::new();
        let mut shape = None;
        let scan = find_parts(paths, options, &mut notes).and_then(|parts| {
            shape = Some(parts.views.shape());
            let kinds = [
                ("views", Some(&parts.views)),
                ("flats", recorded(&parts.flats)),
                ("darks", recorded(&parts.darks)),
            ];
            let mut stacks = Vec::new();
            for (kind, stack) in kinds.into_iter().filter_map(|(kind, stack)| Some((kind, stack?))) {
                frames.push(FrameSet { kind, count: stack.shape()[0], mean: mean(stack)? });
                stacks.push(stack.clone());
            }
            let scan = Scan::new(paths, parts, options, &mut notes);
            notes.warn_once(stacks.iter().flat_map(Frames::warnings).collect());
            scan
        });
        let scan = scan.and_then(|scan| axis.check(&scan).map(|()| scan));
        let mut findings = Vec::new();
        let problem = match scan.and_then(|scan| describe(&scan, beam, &mut notes).map(|beam| (scan, beam))) {
            Ok((scan, beam)) => {
                shape = Some(scan.shape());
                let conditions = Conditions {
                    ignores_levels: policy.ignores_levels(),
                    beam,
                    center: axis.center.map(|center| center - scan.first_column as f64),
                    expects_motion: scan.has_unknown_shifts(),
                    tilt: (!axis.finds_tilt).then(|| axis.tilt.or(scan.stated_tilt()).unwrap_or(0.0)),
                    mends_tilt: scan.stated_tilt().is_some() && axis.tilt.is_none() && !axis.finds_tilt,
                    is_changed: false,
                };
                let examination = examine(&scan, &conditions);
                notes.warn_once(examination.warnings().chain(scan.reading_warnings()).collect());
                findings.clone_from(&examination.findings);
                match policy.judge(&findings) {
                    Err(refusal) if policy.is_strict => return Err(refusal),
                    verdict => verdict.err().map(|refusal| refusal.to_string()),
                }
            }
            Err(cause) if notes.found.iter().any(|(what, _)| *what == "views") => Some(cause.to_string()),
            Err(cause) => {
                let array = crate::ArrayFile::open(paths.first().ok_or(cause.clone())?)
                    .ok()
                    .filter(|_| notes.found.iter().any(|(_, layout)| layout == "an array"));
                notes.found.push(("array", format!("{:?}", array.ok_or(cause.clone())?)));
                Some(cause.to_string())
            }
        };
        let level = |wanted: &str| frames.iter().find(|set| set.kind == wanted).map(|set| set.mean);
        if level("flats").zip(level("darks")).is_some_and(|(flats, darks)| flats <= darks) {
            notes.warnings.push(
                "the flats are no brighter than the darks. Check that they are not empty or swapped".into(),
            );
        }
        Ok(Self {
            found: notes.found.into_iter().map(|(subject, detail)| Found { subject, detail }).collect(),
            assumed: notes.assumed,
            warnings: notes.warnings,
            findings,
            problem,
            shape,
            frames,
        })
    }
}

impl GivenAxis {
    /// Refuses a centre or a tilt that a reconstruction of the `scan` would refuse.
    fn check(&self, scan: &Scan) -> Result<()> {
        self.center.map_or(Ok(()), |center| scan.check_center(center))?;
        self.tilt.map_or(Ok(()), crate::center::tilt::check_tilt)
    }
}

fn describe_angles(angles: &[f64]) -> String {
    let mut steps: Vec<_> = angles.windows(2).map(|pair| (pair[1] - pair[0]).to_degrees()).collect();
    steps.sort_by(f64::total_cmp);
    let step = match steps[..] {
        [least, .., most] if most - least > 0.02 * most.abs() => {
            format!(", in steps of {least:.4} to {most:.4}")
        }
        [step, ..] => format!(", in steps of {step:.4}"),
        [] => String::new(),
    };
    format!("{:.3} to {:.3} degrees{step}", angles[0].to_degrees(), angles[angles.len() - 1].to_degrees())
}

/// Notes the geometry. Gives the beam, with what the scan's own file says of it.
fn describe(scan: &Scan, given: Option<&BeamOptions>, notes: &mut Notes) -> Result<BeamOptions> {
    let beam = scan.completed(given.copied().unwrap_or_default())?;
    if scan.scanner.is_some() && given.is_some_and(|given| *given != BeamOptions::default()) {
        notes
            .found
            .push(("flags", "what they give of the geometry replaces what the scanner's file says".into()));
    }
    let [views, rows, columns] = scan.shape();
    notes.found.push(match scan.vectors.is_empty() {
        true => ("angles", describe_angles(scan.angles())),
        false => ("vectors", format!("those of {views} views")),
    });
    if scan.views.row_cost() == RowCost::Decoding {
        notes
            .found
            .push(("reading", "frames are decoded whole, so once, into memory or a scratch file".into()));
    }
    let geometry = match given {
        _ if scan.vectors.is_empty() => {
            beam.binned(1, scan.stated_pixel_size()).geometry(scan.angles(), [rows, columns])?
        }
        Some(_) => beam.geometry_of_vectors(&scan.vectors, [rows, columns])?,
        None => return Ok(beam),
    };
    geometry.check()?;
    notes.found.extend(
        beam.feed.map(|metres| ("helix", format!("it climbs by {} mm in each turn", (1e3 * metres) as f32))),
    );
    if !geometry.is_plain() {
        let [depth, height, width] = geometry.volume_shape();
        notes.found.push(("volume", format!("{depth} slices of {height} x {width}")));
    }
    notes.warnings.extend(geometry.warnings(false));
    Ok(beam)
}

/// The mean of the finite values in a sample of the frames. The sample is made of blocks that are decoded together.
fn mean(frames: &Frames) -> Result<f64> {
    let [count, rows, columns] = frames.shape();
    let [block_frames, block_rows] = frames.block();
    let bands = rows.div_ceil(block_rows);
    let blocks = count.div_ceil(block_frames) * bands;
    let wanted = (SAMPLED_PIXELS / (block_frames * block_rows * columns)).clamp(1, MOST_BLOCKS.min(blocks));
    // Of a huge block, only the first frames are taken.
    let taken_frames = (PIXELS_AT_ONCE / (block_rows * columns)).clamp(1, block_frames);
    let totals = |sample: usize| {
        let block = (2 * sample + 1) * blocks / (2 * wanted);
        let first_frame = block / bands * block_frames;
        let first_row = block % bands * block_rows;
        let own_frames = first_frame..count.min(first_frame + taken_frames);
        let values = frames.floats_of(own_frames, first_row..rows.min(first_row + block_rows))?;
        let finite = values.into_iter().filter(|value| value.is_finite());
        Result::Ok(finite.fold([0.0; 2], |[sum, count], value| [sum + f64::from(value), count + 1.0]))
    };
    let at_once = (PIXELS_AT_ONCE / (taken_frames * block_rows * columns)).clamp(1, frames.blocks_at_once());
    let mut all = Vec::new();
    for turn in crate::ops::cut(0..wanted, at_once) {
        all.extend(turn.into_par_iter().map(totals).collect::<Result<Vec<_>>>()?);
    }
    Ok(all.iter().map(|total| total[0]).sum::<f64>() / all.iter().map(|total| total[1]).sum::<f64>())
}
