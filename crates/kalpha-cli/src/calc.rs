//! `kalpha calc`.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use kalpha::calc::{FileOptions, Line, NumberType, Reduction};
use kalpha::internal::parameters::{Given, Group};
use kalpha::{ArrayFile, Output};
use serde_json::{Value, json};

use crate::common::Common;
use crate::console::Console;
use crate::ending::FileJob;
use crate::failure::{Failure, Result};
use crate::flags::{Flags, Takes};
use crate::values::one_of;

const AFTER_HELP: &str = "\
A line is OpenCL C for one pixel. It assigns to out_px, or ends with the result.
  v, in_0_px, in_1_px ...        this pixel of each input, as a float
  IMG_VAL(column, row, in_0)     any other pixel
  x, y, sizeX, sizeY, px_index   unsigned; write (int)x - 1 for a difference
  frame                          counted from 0
  creal, cimag, cabs, carg, conj, cexp   for complex pixels, whose type is cfloat

Examples:
  kalpha calc '-log((v - in_2_px) / (in_1_px - in_2_px))' scan.h5 flat.tif dark.tif -o out.h5
  kalpha calc v scan.h5::/exchange/data_white --reduce mean -o flat.tif
  kalpha calc v volume.h5 --dtype uint8 --percentiles 0.1:99.9 -o small.tif
  kalpha calc 'v > level' slices.tif --define level=0.002 -o mask.tif
  kalpha calc 'IMG_VAL(x + 1, y, in_0) - v' frames.npy --border clamp -o slope.npy";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Calc {
    /// The code for one pixel, in single quotes. -v alone is a flag: write '-(v)'
    #[arg(allow_hyphen_values = true)]
    line: String,
    /// The images that the line reads as in_0, in_1 and on: HDF5 (file.h5[::/dataset]), NumPy, Zarr, TIFF, MRC, NRRD or another array file, or a folder or glob of frames. A single frame serves all frames, and a single row or column all rows or columns
    #[arg(value_name = "INPUT", required_unless_present = "show_source")]
    inputs: Vec<PathBuf>,
    /// Where the result goes: a .npy, .h5, .nx, .tif, .mrc, .nrrd, .raw or .zarr file, or a folder of TIFFs (no extension)
    #[arg(long, short, value_name = "PATH", required_unless_present = "show_source")]
    output: Option<PathBuf>,
    /// Replace a finished output
    #[arg(long, requires = "output")]
    force: bool,
    /// Keep only these frames of the result, counted as in Python
    #[arg(long, value_name = "START:STOP[:STEP]", allow_hyphen_values = true, requires = "output")]
    frames: Option<String>,
    /// Keep only these rows of the result. The line still sees whole frames
    #[arg(long, value_name = "START:STOP", allow_hyphen_values = true, requires = "output")]
    rows: Option<String>,
    /// Keep only these columns of the result
    #[arg(long, value_name = "START:STOP", allow_hyphen_values = true, requires = "output")]
    columns: Option<String>,
    /// Reduce the frames of the result to one
    #[arg(long, value_parser = one_of!(Reduction), requires = "output")]
    reduce: Option<Reduction>,
    /// The type to store. Integers are rounded and clipped [default: float32, or complex64 for a complex result]
    #[arg(long, value_name = "TYPE", value_parser = one_of!(NumberType), requires = "output")]
    dtype: Option<NumberType>,
    /// The results that are stored as 0 and as the greatest uint8 or uint16
    #[arg(long, value_name = "LOW:HIGH", allow_hyphen_values = true, requires = "output")]
    range: Option<String>,
    /// Take these percentiles of the results as the --range, as in 0.1:99.9
    #[arg(long, value_name = "LOW:HIGH", requires = "output")]
    percentiles: Option<String>,
    #[command(flatten)]
    flags: Flags<Self>,
    /// Print the kernel that a GPU runs. Without -o, nothing else is done
    #[arg(long)]
    show_source: bool,
}

impl Takes for Calc {
    const GROUPS: &[Group] = &[Group::OneLiners];
}

impl Calc {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let started = Instant::now();
        let line = Line::with(&self.line, self.flags.line_options()).map_err(|error| self.explain(error))?;
        let options = self.file_options()?;
        let inputs = self.inputs.iter().map(ArrayFile::open).collect::<kalpha::Result<Vec<_>>>()?;
        inputs
            .iter()
            .enumerate()
            .for_each(|(number, input)| console.detail(format_args!("in_{number}: {input:?}")));
        let mut summary =
            json!({ "line": self.line, "inputs": inputs.iter().map(ArrayFile::name).collect::<Vec<_>>() });
        if self.show_source {
            let source = line.source(&inputs);
            console.print(source.trim_end());
            summary["source"] = source.into();
        }
        let largest = inputs.iter().map(ArrayFile::shape).max_by_key(|shape| shape.iter().product::<usize>());
        console.warn(&line.warnings(largest.unwrap_or(&[1024, 1024])));
        let Some(path) = &self.output else { return Ok(summary) };

        let opening = Instant::now();
        let device = common.open_device()?;
        let output = Output::new(path).force(self.force);
        console.detail(format_args!("opened {device:?} in {:.3} s", opening.elapsed().as_secs_f64()));
        let report = console.with_progress("frames", |bar| {
            kalpha::calc::apply_to_files_with(&line, &inputs, &options, &device, &output, bar)
        })?;
        let job = FileJob { started, devices: &[device], output: path, warnings: &report.warnings };
        let remark = report.range.map(|[low, high]| format!("--range {}:{}", low as f32, high as f32));
        job.say(
            console,
            format_args!("Wrote {} of shape {:?}", report.dtype, report.shape),
            None,
            remark.as_slice(),
        );
        summary["dtype"] = json!(report.dtype);
        summary["range"] = json!(report.range);
        summary["shape"] = json!(report.shape);
        summary["not_finite"] = report.not_finite.into();
        Ok(job.summary(summary))
    }

    fn file_options(&self) -> Result<FileOptions> {
        let mut options = self.reduce.into_iter().fold(FileOptions::default(), FileOptions::reduce);
        options = self.dtype.into_iter().fold(options, FileOptions::dtype);
        let words = [
            ("frames", &self.frames),
            ("rows", &self.rows),
            ("columns", &self.columns),
            ("range", &self.range),
            ("percentiles", &self.percentiles),
        ];
        for (key, word) in words.into_iter().filter_map(|(key, word)| Some((key, word.as_ref()?))) {
            options = options
                .with(key, Given::Word(word.as_ref()))
                .map_err(|remedy| Failure::usage(format!("--{key} {word}: {remedy}")))?;
        }
        Ok(options)
    }

    /// The error for a line that does not parse. If the line is a file's name, that is the likelier mistake.
    fn explain(&self, error: kalpha::Error) -> Failure {
        match std::path::Path::new(&self.line).is_file() {
            true => Failure::usage(format!(
                "{} is a file, where the line belongs. Write kalpha calc 'LINE' INPUT... -o PATH",
                self.line
            )),
            false => error.into(),
        }
    }
}
