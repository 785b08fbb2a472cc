//! `kalpha fft`.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use kalpha::fft::{FftOptions, FileOptions, Norm};
use kalpha::{ArrayFile, Output};
use serde_json::{Value, json};

use crate::common::Common;
use crate::console::Console;
use crate::ending::FileJob;
use crate::failure::{Failure, Result};
use crate::values::one_of;

#[derive(Args)]
#[command(after_help = "Example:\n  kalpha fft frames.h5::/exchange/data --shift --power -o power.tif")]
pub struct Fft {
    /// The array to transform: HDF5 (file.h5[::/dataset]), NumPy, Zarr, TIFF, MRC, NRRD or another array file, or a folder or glob of frames
    input: PathBuf,
    /// Where the result goes: a .npy, .h5 or .nx file; for real results also .tif, .mrc, .nrrd, .raw, .zarr or a folder of TIFFs
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// Replace a finished output
    #[arg(long)]
    force: bool,
    /// The axes to transform; negative ones count from the end [default: the last two, which is each frame]
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true)]
    axes: Option<Vec<isize>>,
    /// Transform a spectrum back
    #[arg(long)]
    inverse: bool,
    /// Take the values to be real, so that the spectrum keeps half of the last axis in --axes
    #[arg(long)]
    real: bool,
    /// The length of the last axis in --axes after --real --inverse, which is needed if it was odd
    #[arg(long, value_name = "N")]
    length: Option<usize>,
    /// Which direction is divided by the number of values, as in NumPy
    #[arg(long, default_value_t, value_parser = one_of!(Norm))]
    norm: Norm,
    /// Put frequency zero in the middle of the spectrum, be that the output or the input
    #[arg(long)]
    shift: bool,
    /// Write the squared magnitude
    #[arg(long)]
    power: bool,
}

impl Fft {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let started = Instant::now();
        let input = ArrayFile::open(&self.input)?;
        console.detail(format_args!("{input:?}"));
        let mut fft = FftOptions::default().norm(self.norm);
        if let Some(axes) = &self.axes {
            let shape = input.shape();
            let resolve = |&axis: &isize| {
                let resolved =
                    if axis < 0 { shape.len().checked_add_signed(axis) } else { Some(axis as usize) };
                resolved.ok_or_else(|| {
                    Failure::usage(format!("--axes: there is no axis {axis} in the shape {shape:?}"))
                })
            };
            fft = fft.axes(&axes.iter().map(resolve).collect::<Result<Vec<_>>>()?);
        }
        let options = FileOptions::default()
            .fft(fft)
            .inverse(self.inverse)
            .real(self.real)
            .shift(self.shift)
            .power(self.power);
        let options = self.length.into_iter().fold(options, FileOptions::length);

        let device = common.open_device()?;
        let output = Output::new(&self.output).force(self.force);
        let report = console.with_progress("frames", |bar| {
            kalpha::fft::transform_file(&input, &options, &device, &output, bar)
        })?;
        let job = FileJob { started, devices: &[device], output: &self.output, warnings: &report.warnings };
        let done = format!(
            "Transformed {} over axes {:?}, and wrote {} of shape {:?}",
            input.name(),
            report.axes,
            report.dtype,
            report.shape
        );
        job.say(console, done, None, &[]);
        Ok(job.summary(json!({
        "input": input.name(),
        "input_shape": input.shape(),
        "input_dtype": input.dtype(),
        "shape": report.shape,
        "dtype": report.dtype,
        "axes": report.axes,
        "norm": self.norm.name(),
        })))
    }
}
