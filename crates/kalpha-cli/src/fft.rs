//! `kalpha fft`.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use kalpha::fft::{FftOptions, FileOptions, Norm};
use kalpha::{ArrayFile, Output};
use serde_json::{Value, json};

use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::values::one_of;

#[derive(Args)]
#[command(after_help = "Example:\n  kalpha fft frames.h5::/exchange/data --shift --power -o power.tif")]
pub struct Fft {
    /// file.h5[::/dataset], .npy, Zarr, or an image, stack, folder or glob of TIFF or EDF
    input: PathBuf,
    /// A .npy, .h5 or .nx file; for real results also .tif, .zarr or a folder of TIFFs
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
    /// The values are real, and the spectrum keeps half of the last axis in --axes
    #[arg(long)]
    real: bool,
    /// That axis's length after --real --inverse, which is needed if it was odd
    #[arg(long, value_name = "N")]
    length: Option<usize>,
    /// Which direction is divided by the number of values, as in NumPy
    #[arg(long, default_value_t, value_parser = one_of!(Norm))]
    norm: Norm,
    /// The spectrum, be it output or input, has frequency zero in the middle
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

        let (device, output) = (common.open_device()?, Output::new(&self.output).force(self.force));
        let report = console.with_progress("frames", |bar| {
            kalpha::fft::transform_file(&input, &options, &device, &output, bar)
        })?;
        let seconds = started.elapsed().as_secs_f64();
        console.warn(&report.warnings);
        console.say(format_args!(
            "Transformed {} over axes {:?}, and wrote {} of shape {:?} to {} in {seconds:.2} s on {device:?}",
            input.name(),
            report.axes,
            report.dtype,
            report.shape,
            self.output.display(),
        ));
        Ok(json!({
            "input": input.name(),
            "input_shape": input.shape(),
            "input_dtype": input.dtype(),
            "output": self.output.to_string_lossy(),
            "shape": report.shape,
            "dtype": report.dtype,
            "axes": report.axes,
            "norm": self.norm.name(),
            "device": device.id().to_string(),
            "device_name": device.name(),
            "warnings": report.warnings,
            "seconds": seconds,
        }))
    }
}
