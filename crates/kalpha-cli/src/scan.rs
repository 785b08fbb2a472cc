//! The flags that say where a scan's parts are.

use std::path::{Path, PathBuf};

use clap::Args;
use kalpha::{Data, Scan, ScanOptions};

use crate::beam::{BeamFlags, Radians};
use crate::common::Common;
use crate::failure::Result;
use crate::values::{Sweep, one_of};

#[derive(Args)]
pub struct ScanFlags {
    /// A Data Exchange or NeXus file; a folder, glob or stack of TIFF or EDF frames; a .npy file; Zarr; or file.h5::/dataset
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    #[command(flatten)]
    sources: SourceFlags,
    #[command(flatten)]
    pub beam: BeamFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Sources")]
struct SourceFlags {
    /// The scan in a file of several, such as entry0001
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Flat fields in place of the scan's own: any array, as for INPUT
    #[arg(long, value_name = "ARRAY")]
    flats: Option<PathBuf>,
    /// Dark fields, likewise
    #[arg(long, value_name = "ARRAY")]
    darks: Option<PathBuf>,
    /// Each frame's image key, as an array or text: 0 view, 1 flat, 2 dark, 3 or -1 left out
    #[arg(long, value_name = "ARRAY")]
    keys: Option<PathBuf>,
    /// What the values are. Counts need flat fields or --air
    #[arg(long, default_value_t, value_parser = one_of!(Data))]
    data: Data,
    /// The array is [row, view, column], or one [view, column]
    #[arg(long)]
    sinograms: bool,
    /// Go on though numbered files are missing; the others keep the angles of their numbers
    #[arg(long)]
    allow_gaps: bool,
    /// The views to use, as in Python [default: all]
    #[arg(long, value_name = "START:STOP[:STEP]", allow_hyphen_values = true, value_parser = parse_views)]
    views: Option<(isize, Option<isize>, usize)>,
    /// Divide each row of each view by its mean over N columns at both edges, or over the columns A:B
    #[arg(long, value_name = "N|A:B", value_parser = parse_air)]
    air: Option<(usize, Option<usize>)>,
    /// Correct the beam's decay by the scan's own monitor, or by an array or text with a value for each view
    #[arg(long, value_name = "auto|ARRAY")]
    monitor: Option<PathBuf>,
    /// An image that is not 0 where the detector is dead. Those pixels are interpolated
    #[arg(long, value_name = "ARRAY")]
    dead_pixels: Option<PathBuf>,
}

impl ScanFlags {
    pub fn data(&self) -> Data {
        self.sources.data
    }

    /// `output` must not be a file that a flag reads.
    pub fn options(&self, output: &Path, common: &Common) -> Result<ScanOptions> {
        let own = &self.sources;
        let options =
            ScanOptions::default().data(own.data).sinograms(own.sinograms).allow_gaps(own.allow_gaps);
        let options = common.memory.into_iter().fold(options, ScanOptions::memory);
        let options = own.entry.iter().fold(options, ScanOptions::entry);
        let options = own.flats.iter().fold(options, ScanOptions::flats);
        let options = own.darks.iter().fold(options, ScanOptions::darks);
        let options = own.keys.iter().fold(options, ScanOptions::keys);
        let options = own
            .views
            .into_iter()
            .fold(options, |options, (start, stop, step)| options.views(start, stop, step));
        let options = own.dead_pixels.iter().fold(options, ScanOptions::dead_pixels);
        let options = own.monitor.iter().fold(options, |options, name| {
            if name.as_os_str().eq_ignore_ascii_case("auto") {
                options.own_monitor()
            } else {
                options.monitor(name)
            }
        });
        let options = match own.air {
            Some((start, Some(stop))) => options.air_columns(start..stop),
            Some((width, None)) => options.air_edges(width),
            None => options,
        };
        let options =
            self.beam.vectors(output)?.iter().fold(options, |options, vectors| options.vectors(vectors));
        Ok(match self.beam.angles(output)? {
            Some(Radians::Sweep(Sweep { start, stop, inclusive })) => {
                options.angle_range(start, stop, inclusive)
            }
            Some(Radians::List(angles)) => options.angles(&angles),
            None => self.beam.unit().into_iter().fold(options, ScanOptions::angle_unit),
        })
    }

    pub fn open(&self, output: &Path, common: &Common) -> Result<Scan> {
        Ok(Scan::open_files(&self.inputs, &self.options(output, common)?)?)
    }
}

fn parse_views(text: &str) -> std::result::Result<(isize, Option<isize>, usize), &'static str> {
    let parts = text.split(':').map(|part| {
        if part.trim().is_empty() { Some(None) } else { part.trim().parse::<isize>().ok().map(Some) }
    });
    match parts.collect::<Option<Vec<_>>>().as_deref() {
        Some(&[start, stop] | &[start, stop, None]) => Ok((start.unwrap_or(0), stop, 1)),
        Some(&[start, stop, Some(step @ 1..)]) => Ok((start.unwrap_or(0), stop, step as usize)),
        _ => Err("give START:STOP or START:STOP:STEP, which leaves out STOP"),
    }
}

fn parse_air(text: &str) -> std::result::Result<(usize, Option<usize>), &'static str> {
    let number = |text: &str| text.trim().parse().ok();
    let parsed = match text.split_once(':') {
        Some((start, stop)) => {
            if start.is_empty() { Some(0) } else { number(start) }.zip(number(stop).map(Some))
        }
        None => number(text).zip(Some(None)),
    };
    parsed.ok_or("give the number of columns at each edge, such as 30, or a range of columns, such as 0:30")
}
