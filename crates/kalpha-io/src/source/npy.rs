//! NumPy's .npy format, versions 1 to 3.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use rayon::prelude::*;

use super::{Decoder, Float16, Found, RowCost, is_possible, settings};
use crate::dtype::with_aligned;
use crate::{Dtype, InputFile, Result, decode_text, read_text};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const LONGEST_HEADER: u64 = 1 << 16;
const LARGEST_SIDECAR_MEBIBYTES: u64 = 256;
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
    /// Where the values start.
    length: usize,
}

struct Npy {
    input: InputFile,
    header: Header,
}

pub(super) fn open(input: &InputFile) -> Result<Found> {
    let mut start = Vec::new();
    input.read_with(|file| file.take(LONGEST_HEADER).read_to_end(&mut start))?;
    let header = Header::parse(&start).map_err(|problem| input.error(problem))?;
    let needed = (header.length + header.shape.iter().product::<usize>() * header.dtype.size()) as u64;
    if input.bytes() < needed {
        let stored = input.bytes();
        return Err(input.error(format_args!(
            "has {stored} bytes of the {needed} that its header promises. Copy it again"
        )));
    }
    let Header { dtype, is_float16, .. } = header;
    let shape = header.shape.clone();
    let sidecar = read_text(&input.path().with_added_extension("json"), LARGEST_SIDECAR_MEBIBYTES).ok();
    // The array may have been saved anew by another program, which leaves the settings of the older one beside it.
    let fits =
        |settings: &serde_json::Value| settings["size"].as_u64() == shape.last().map(|&width| width as u64);
    let settings = sidecar.as_deref().and_then(settings::parse).filter(fits);
    let npy = Npy { input: input.clone(), header };
    let found = if is_float16 { Float16::found(shape, npy) } else { Found::new(shape, dtype, npy) };
    Ok(found.with_settings(settings))
}

impl Header {
    fn parse(bytes: &[u8]) -> std::result::Result<Self, String> {
        let damaged = || "its .npy header is damaged. Save the array again".to_owned();
        let (start, text_length) = match bytes[MAGIC.len()..] {
            [1, _, a, b, ..] => (10, u16::from_le_bytes([a, b]) as usize),
            [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
            _ => return Err(damaged()),
        };
        let text = decode_text(bytes[start..].get(..text_length).ok_or_else(damaged)?);
        let text = text.replace('"', "'").replace(char::is_whitespace, "");
        let after =
            |key: &str| text.split_once(&format!("'{key}':")).map(|(_, rest)| rest).ok_or_else(damaged);
        let between = |rest: &str, open: char, close: char| {
            Some(rest.strip_prefix(open)?.split_once(close)?.0.to_owned())
        };

        let descr = between(after("descr")?, '\'', '\'').unwrap_or_else(|| "records".into());
        let mut letters = descr.trim_start_matches(['<', '>', '|', '=']).chars();
        let dtype = match (letters.next(), letters.as_str().parse()) {
            (Some('b'), Ok(1)) => Some(Dtype::U8),
            (Some('f'), Ok(2)) => Some(Dtype::U16),
            (Some(family), Ok(size)) => Dtype::of(family, size),
            _ => None,
        };
        let dtype = dtype.ok_or(format!(
            "holds `{descr}`, and not integers, booleans, or real or complex floats. Convert it"
        ))?;
        let lengths = between(after("shape")?, '(', ')').ok_or_else(damaged)?;
        // Python 2 wrote an L after long integers.
        let shape = lengths
            .split_terminator(',')
            .map(|length| length.trim_end_matches('L').parse().ok())
            .collect::<Option<Vec<usize>>>();
        let shape = shape
            .filter(|shape| is_possible(shape.iter().map(|&length| length as u64)))
            .ok_or_else(damaged)?;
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
            length: start + text_length,
        })
    }
}

impl Npy {
    /// Fills `out` with runs of `run` bytes that start `apart` bytes from one another, the first at `first`.
    fn read_runs(&self, first: usize, run: usize, apart: usize, out: &mut [u8]) -> Result<()> {
        let share = (BYTES_A_TASK / apart).max(1);
        let read_share = |mut file: &File, task: usize, out: &mut [u8]| -> io::Result<()> {
            file.seek(SeekFrom::Start((self.header.length + first + task * share * apart) as u64))?;
            if run == apart {
                return file.read_exact(out);
            }
            let mut file =
                io::BufReader::with_capacity(if apart - run < SHORT_GAP { 1 << 18 } else { 0 }, file);
            out.chunks_mut(run).try_for_each(|run| {
                file.read_exact(run).and_then(|()| file.seek_relative((apart - run.len()) as i64))
            })
        };
        out.par_chunks_mut(share * run)
            .enumerate()
            .try_for_each(|(task, out)| self.input.read_with(|file| read_share(file, task, out)))
    }

    fn to_native(&self, values: &mut [u8]) {
        if self.header.is_big_endian {
            values
                .par_chunks_mut(self.header.dtype.part_size())
                .with_min_len(1 << 14)
                .for_each(<[u8]>::reverse);
        }
    }

    /// The first axis is the fastest in the file, so each position of the others holds a run of the steps.
    fn read_fortran(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()> {
        let Header { shape, dtype, .. } = &self.header;
        let (size, run) = (dtype.size(), steps.len() * dtype.size());
        with_aligned(out.len(), |runs| {
            self.read_runs(steps.start * size, run, shape[0] * size, runs)?;
            let (width, positions) = (shape[shape.len() - 1], runs.len() / run);
            out.par_chunks_mut(width * size).enumerate().for_each(|(line, out)| {
                let (mut rest, mut stride, mut first) = (line, positions / width, 0);
                for length in shape[1..shape.len() - 1].iter().rev() {
                    stride /= length;
                    (first, rest) = (first + rest % length * stride, rest / length);
                }
                let values = runs[first * run + rest * size..].chunks(positions / width * run);
                out.chunks_mut(size).zip(values).for_each(|(to, from)| to.copy_from_slice(&from[..size]));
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
            Header::parse(&file("{\"shape\":( 3L , 4L ), 'fortran_order' : True, 'descr': '>c16'}\n"))
                .unwrap();
        assert_eq!(
            header,
            Header {
                shape: vec![3, 4],
                dtype: Dtype::C128,
                is_big_endian: true,
                is_fortran: true,
                is_float16: false,
                length: 73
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
