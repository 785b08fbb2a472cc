//! NumPy's .npy format, versions 1 to 3.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use rayon::prelude::*;

use super::container::Container;
use super::{Decoder, Float16, Found, RowCost, is_possible, settings};
use crate::dtype::with_aligned;
use crate::{Dtype, InputFile, Result, decode_text};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const LONGEST_HEADER: u64 = 1 << 16;
const BYTES_A_TASK: usize = 4 << 20;
/// Reading over a gap shorter than this is quicker than seeking past it.
const SHORT_GAP: usize = 8192;

#[derive(Debug, PartialEq)]
struct Header {
    shape: Vec<usize>,
    dtype: Dtype,
    is_big_endian: bool,
    is_fortran: bool,
    /// Whether `dtype` is `U16` only to carry the bits of 16-bit floats.
    is_float16: bool,
    /// The header's length in bytes, which is where the values start.
    length: usize,
}

struct Npy {
    container: Container,
    /// The place of the .npy file's first byte in the container.
    start: usize,
    header: Header,
}

pub(super) fn open(input: &InputFile) -> Result<Found> {
    let found = open_within(Container::of(input), 0)?;
    let settings = settings::beside(input, &found.shape);
    Ok(found.with_settings(settings))
}

/// Opens the .npy file that begins at the byte `start` of a container.
pub(super) fn open_within(container: Container, start: u64) -> Result<Found> {
    let input = &container.input;
    let mut bytes = Vec::new();
    container.read_with(|mut file| {
        file.seek(SeekFrom::Start(start))?;
        file.take(LONGEST_HEADER).read_to_end(&mut bytes)
    })?;
    let header = Header::parse(&bytes).map_err(|problem| input.error(problem))?;
    let needed =
        start + (header.length + header.shape.iter().product::<usize>() * header.dtype.size()) as u64;
    if container.bytes < needed {
        let stored = container.bytes;
        return Err(input.error(format_args!(
            "has {stored} bytes of the {needed} that its header promises. Copy it again"
        )));
    }
    let Header { dtype, is_float16, .. } = header;
    let shape = header.shape.clone();
    let npy = Npy { container, start: start as usize, header };
    Ok(if is_float16 { Float16::found(shape, npy) } else { Found::new(shape, dtype, npy) })
}

impl Header {
    fn parse(bytes: &[u8]) -> std::result::Result<Self, String> {
        let text_range = text_range(bytes).ok_or_else(damaged)?;
        let length = text_range.end;
        let text = decode_text(bytes.get(text_range).ok_or_else(damaged)?);
        // The text is a Python dictionary. With one kind of quote and no spaces, each key has one spelling.
        let text = text.replace('"', "'").replace(char::is_whitespace, "");
        let after =
            |key: &str| text.split_once(&format!("'{key}':")).map(|(_, rest)| rest).ok_or_else(damaged);

        let descr = enclosed(after("descr")?, '\'', '\'').unwrap_or("records");
        let dtype = Dtype::of_numpy_code(descr.trim_start_matches(['<', '>', '|', '='])).ok_or(format!(
            "holds `{descr}`, and not integers, booleans, or real or complex floats. Convert it"
        ))?;
        let shape = parse_shape(after("shape")?).ok_or_else(damaged)?;
        let order = after("fortran_order")?;
        if !order.starts_with("True") && !order.starts_with("False") {
            return Err(damaged());
        }
        let is_fortran = order.starts_with("True") && shape.len() > 1;
        Ok(Self {
            shape,
            dtype,
            is_big_endian: descr.starts_with('>'),
            is_fortran,
            is_float16: descr.ends_with("f2"),
            length,
        })
    }
}

fn damaged() -> String {
    "its .npy header is damaged. Save the array again".to_owned()
}

/// Where the header's text is in the file. It follows the version and its own length.
fn text_range(bytes: &[u8]) -> Option<Range<usize>> {
    match *bytes.strip_prefix(MAGIC)? {
        [1, _, a, b, ..] => Some(10..10 + u16::from_le_bytes([a, b]) as usize),
        [2 | 3, _, a, b, c, d, ..] => {
            Some(12..12usize.checked_add(u32::from_le_bytes([a, b, c, d]) as usize)?)
        }
        _ => None,
    }
}

/// What stands between `open`, with which `text` must start, and the next `close`.
fn enclosed(text: &str, open: char, close: char) -> Option<&str> {
    let (inside, _) = text.strip_prefix(open)?.split_once(close)?;
    Some(inside)
}

/// The shape in the tuple that starts `text`, if an array could have it.
fn parse_shape(text: &str) -> Option<Vec<usize>> {
    let lengths = enclosed(text, '(', ')')?.split_terminator(',');
    let shape = lengths.map(|length| length.parse().ok()).collect::<Option<Vec<usize>>>()?;
    is_possible(shape.iter().map(|&length| length as u64)).then_some(shape)
}

impl Npy {
    /// Fills `out` with runs of `run` bytes that start `apart` bytes from one another, the first at `first`.
    fn read_runs(&self, first: usize, run: usize, apart: usize, out: &mut [u8]) -> Result<()> {
        let runs_a_task = (BYTES_A_TASK / apart).max(1);
        let read_task = |mut file: &File, task: usize, out: &mut [u8]| -> io::Result<()> {
            file.seek(SeekFrom::Start(
                (self.start + self.header.length + first + task * runs_a_task * apart) as u64,
            ))?;
            if run == apart {
                return file.read_exact(out);
            }
            let mut file =
                io::BufReader::with_capacity(if apart - run < SHORT_GAP { 1 << 18 } else { 0 }, file);
            out.chunks_mut(run).try_for_each(|run| {
                file.read_exact(run).and_then(|()| file.seek_relative((apart - run.len()) as i64))
            })
        };
        out.par_chunks_mut(runs_a_task * run)
            .enumerate()
            .try_for_each(|(task, out)| self.container.read_with(|file| read_task(file, task, out)))
    }

    fn to_native(&self, values: &mut [u8]) {
        if self.header.is_big_endian {
            values
                .par_chunks_mut(self.header.dtype.part_size())
                .with_min_len(1 << 14)
                .for_each(<[u8]>::reverse);
        }
    }

    /// Reads steps of an array in Fortran order. The first axis is the fastest in the file, so each position along the
    /// other axes holds a run of the steps.
    fn read_fortran(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()> {
        let Header { shape, dtype, .. } = &self.header;
        let value_bytes = dtype.size();
        let run_bytes = steps.len() * value_bytes;
        with_aligned(out.len(), |runs| {
            self.read_runs(steps.start * value_bytes, run_bytes, shape[0] * value_bytes, runs)?;
            let width = shape[shape.len() - 1];
            let middle_axes = &shape[1..shape.len() - 1];
            let runs_a_column = runs.len() / run_bytes / width;
            out.par_chunks_mut(width * value_bytes).enumerate().for_each(|(line, out)| {
                // The line's number is taken apart into its indices, from the last of the middle axes to the step.
                let mut rest = line;
                let mut stride = runs_a_column;
                let mut first_run = 0;
                for length in middle_axes.iter().rev() {
                    stride /= length;
                    first_run += rest % length * stride;
                    rest /= length;
                }
                let step = rest;
                let values =
                    runs[first_run * run_bytes + step * value_bytes..].chunks(runs_a_column * run_bytes);
                for (to, from) in out.chunks_mut(value_bytes).zip(values) {
                    to.copy_from_slice(&from[..value_bytes]);
                }
            });
            Ok(())
        })
    }
}

impl Decoder for Npy {
    fn read(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()> {
        match self.header.is_fortran {
            true => self.read_fortran(steps, out)?,
            false => self.read_runs(steps.start * (out.len() / steps.len()), 1, 1, out)?,
        }
        self.to_native(out);
        Ok(())
    }

    fn row_cost(&self) -> RowCost {
        if self.header.is_fortran { RowCost::Decoding } else { RowCost::Nothing }
    }

    fn read_rows(
        &self,
        shape: &[usize],
        steps: Range<usize>,
        rows: Range<usize>,
        out: &mut [u8],
    ) -> Result<()> {
        let row_bytes = out.len() / steps.len() / rows.len();
        if self.header.is_fortran {
            return super::read_rows_of_steps(self, shape, steps, rows, out);
        }
        self.read_runs(
            (steps.start * shape[1] + rows.start) * row_bytes,
            rows.len() * row_bytes,
            shape[1] * row_bytes,
            out,
        )
        .map(|()| self.to_native(out))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(text: &str) -> Vec<u8> {
        [MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()
    }

    #[test]
    fn headers_are_read_however_they_are_spelt() {
        let header =
            Header::parse(&file("{\"shape\":( 3 , 4 ), 'fortran_order' : True, 'descr': '>c16'}\n")).unwrap();
        assert_eq!(
            header,
            Header {
                shape: vec![3, 4],
                dtype: Dtype::C128,
                is_big_endian: true,
                is_fortran: true,
                is_float16: false,
                length: 71
            }
        );
        let refusal = |descr, shape| {
            Header::parse(&file(&format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}")))
                .unwrap_err()
        };
        assert!(
            refusal("'<f16'", "(1,)").contains("`<f16`")
                && refusal("[('a', '<f4')]", "(1,)").contains("records")
        );
        assert!(
            refusal("'<f4'", "(-1,)").contains("damaged")
                && refusal("'<f4'", "(4294967296, 4294967296)").contains("damaged")
        );
    }

    #[test]
    fn no_change_of_one_byte_and_no_cut_causes_a_panic() {
        let whole = file("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }");
        for at in MAGIC.len()..whole.len() {
            assert!(Header::parse(&whole[..at]).is_err());
            for byte in 0..=255 {
                let changed = [&whole[..at], &[byte], &whole[at + 1..]].concat();
                assert!(
                    Header::parse(&changed).is_err()
                        || Header::parse(&changed).unwrap().length <= whole.len()
                );
            }
        }
    }
}
