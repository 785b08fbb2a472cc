//! Merged reflections in CCP4's MTZ format: a table of float32, and after it a header of 80-byte text records.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::SymmetryOperation;
use crate::crystfel::Reflection;
use crate::text::excerpt;
use crate::{Error, Result, decode_text};

const MAGIC: &[u8] = b"MTZ ";
const MOST_BYTES: u64 = 2 << 30;
/// The length of a header record, and also the byte at which the table starts.
const RECORD_BYTES: usize = 80;

// The types of column.
const INDEX: char = 'H';
const INTENSITY: char = 'J';
const AMPLITUDE: char = 'F';
const INTENSITY_OF_MATE: char = 'K';
const AMPLITUDE_OF_MATE: char = 'G';
const DEVIATIONS_OF_MATES: [char; 2] = ['M', 'L'];
const PHASE: char = 'P';
/// The types that give intensities, the preferred one first.
const USABLE: [char; 4] = [INTENSITY, AMPLITUDE, INTENSITY_OF_MATE, AMPLITUDE_OF_MATE];

struct Column {
    label: String,
    kind: char,
}

impl Column {
    fn is_of_minus_mate(&self) -> bool {
        self.label.contains("(-)")
            || self.label.ends_with('-')
            || self.label.to_ascii_lowercase().contains("minus")
    }
}

/// An MTZ file.
#[derive(Default)]
pub struct Mtz {
    path: PathBuf,
    /// a, b and c in Å, and the three angles in degrees.
    pub cell: [f64; 6],
    /// The space group's symbol.
    pub space_group: String,
    /// The space group's operations.
    pub operations: Vec<SymmetryOperation>,
    columns: Vec<Column>,
    rows: usize,
    batches: usize,
    /// The number that stands for a missing value, besides NaN.
    missing: Option<f32>,
    values: Vec<f32>,
}

impl Mtz {
    /// Whether a regular file starts as an MTZ file does. A pipe is left unread.
    pub fn knows(path: &Path) -> bool {
        let mut start = [0; MAGIC.len()];
        path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == MAGIC
    }

    /// Reads a whole file.
    pub fn read(path: &Path) -> Result<Self> {
        let failed = |cause| Error::reading(path, &cause);
        if path.metadata().map_err(failed)?.len() > MOST_BYTES {
            return Err(Error::input(
                path,
                "is over the 2 GiB that a reflection list may have. Check the path",
            ));
        }
        let mtz = Self::parse(&std::fs::read(path).map_err(failed)?).map_err(|problem| {
            Error::input(path, format_args!("is a damaged MTZ file: {problem}. Copy or write it again"))
        })?;
        Ok(Self { path: path.to_owned(), ..mtz })
    }

    fn parse(bytes: &[u8]) -> std::result::Result<Self, String> {
        let (words, _) = bytes.as_chunks::<4>();
        let [_, header_word, machine_stamp, ..] = *words else { return Err("it is cut short".into()) };
        let is_big_endian = machine_stamp[0] >> 4 == 1;
        let number = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        // The header's place counts words from 1.
        let header_start = (number(header_word) as usize).saturating_sub(1);
        let table = words.get(RECORD_BYTES / 4..header_start).ok_or("it ends before its header")?;
        let mut mtz = Self::default();
        let mut records = bytes[4 * header_start..].chunks(RECORD_BYTES).map(decode_text);
        loop {
            match records.next().ok_or("its header has no end")?.trim() {
                "END" => break,
                record => {
                    mtz.take(record).ok_or_else(|| format!("`{}` is no valid record", excerpt(record)))?
                }
            }
        }
        if mtz.rows.checked_mul(mtz.columns.len()) != Some(table.len()) {
            return Err(format!("it does not hold the {} reflections that its header states", mtz.rows));
        } else if mtz.columns.iter().take_while(|column| column.kind == INDEX).count() != 3 {
            return Err("its first columns are not H, K and L".into());
        }
        mtz.values = table.iter().map(|&word| f32::from_bits(number(word))).collect();
        Ok(mtz)
    }

    /// Takes what a record of the header says, unless it is malformed.
    fn take(&mut self, record: &str) -> Option<()> {
        let (keyword, rest) = record.split_once(' ').unwrap_or((record, ""));
        let words: Vec<_> = rest.split_whitespace().collect();
        match keyword.get(..4).unwrap_or_default() {
            "NCOL" => {
                self.rows = words.get(1)?.parse().ok()?;
                self.batches = words.get(2).map_or(Some(0), |count| count.parse().ok())?;
            }
            "CELL" => {
                let numbers: Option<Vec<f64>> = words.iter().map(|word| word.parse().ok()).collect();
                self.cell = numbers?.try_into().ok()?;
            }
            "SYMI" => self.space_group = excerpt(rest.split('\'').nth(1).or(words.get(4).copied())?.trim()),
            "SYMM" => self.operations.push(rest.parse().ok()?),
            "VALM" => self.missing = words.first()?.parse().ok(),
            "COLU" => self
                .columns
                .push(Column { label: excerpt(words.first()?), kind: words.get(1)?.parse().ok()? }),
            _ => {}
        }
        Some(())
    }

    /// The label of a column, and the reflections that it gives. Without a `label`, it is the first column of the most preferred type.
    ///
    /// Amplitudes are squared. A column of phases that follows at once gives the phases. A column of I(+) or F(+) brings that of its
    /// Friedel mates with it.
    pub fn reflections(&self, label: Option<&str>) -> Result<(String, Vec<Reflection>)> {
        if self.batches > 0 {
            return Err(Error::input(&self.path, "holds unmerged reflections. Merge them first"));
        }
        let chosen = self.choose(label)?;
        let Column { label, kind } = &self.columns[chosen];
        let phases = Some(chosen + 1)
            .filter(|&next| self.columns.get(next).is_some_and(|column| column.kind == PHASE));
        let is_of_mates = [INTENSITY_OF_MATE, AMPLITUDE_OF_MATE].contains(kind);
        let of_kind: Vec<_> =
            (0..self.columns.len()).filter(|&place| self.columns[place].kind == *kind).collect();
        let pair = of_kind.chunks(if is_of_mates { 2 } else { 1 }).find(|pair| pair.contains(&chosen));
        let mut own_columns = pair.unwrap_or_default().to_vec();
        own_columns.sort_by_key(|&column| self.columns[column].is_of_minus_mate());
        let power = if [AMPLITUDE, AMPLITUDE_OF_MATE].contains(kind) { 2 } else { 1 };

        let mut reflections = Vec::with_capacity(self.rows);
        for (line, row) in (1..).zip(self.values.chunks(self.columns.len())) {
            if !row[..3].iter().all(|index| index.fract() == 0.0 && index.abs() < 1e6) {
                let problem = format!(
                    "is a damaged MTZ file: reflection {line} has no whole indices. Copy or write it again"
                );
                return Err(Error::input(&self.path, problem));
            }
            let value = |column: usize| {
                Some(row[column]).filter(|&value| value.is_finite() && Some(value) != self.missing)
            };
            for (&column, sign) in own_columns.iter().zip([1, -1]) {
                // Some programs mark a mate that was not measured by a deviation of 0.
                if self.columns.get(column + 1).is_some_and(|next| DEVIATIONS_OF_MATES.contains(&next.kind))
                    && row[column + 1] == 0.0
                    && row[column] == 0.0
                {
                    continue;
                }
                reflections.extend(value(column).map(|listed| Reflection {
                    indices: [0, 1, 2].map(|axis| sign * row[axis] as i32),
                    intensity: f64::from(listed).powi(power),
                    phase: phases.and_then(value).map(|degrees| f64::from(degrees).to_radians()),
                    line,
                }));
            }
        }
        if reflections.is_empty() {
            return Err(Error::input(
                &self.path,
                format_args!("has no value in the column {label}. Choose another"),
            ));
        }
        Ok((label.clone(), reflections))
    }

    fn choose(&self, label: Option<&str>) -> Result<usize> {
        let of_kind =
            |kind: char| (0..self.columns.len()).filter(move |&place| self.columns[place].kind == kind);
        let usable: Vec<_> = USABLE.into_iter().flat_map(of_kind).collect();
        let chosen =
            usable.iter().find(|&&place| label.is_none_or(|label| self.columns[place].label == label));
        chosen.copied().ok_or_else(|| {
            let labels: Vec<_> = usable.iter().map(|&place| self.columns[place].label.as_str()).collect();
            let problem = match label {
                Some(label) if !labels.is_empty() => {
                    format!(
                        "has no intensities or amplitudes named {}. After :: give one of {}",
                        excerpt(label),
                        labels.join(", ")
                    )
                }
                _ => "has no column of intensities or amplitudes. Give another file".to_owned(),
            };
            Error::input(&self.path, problem)
        })
    }
}
