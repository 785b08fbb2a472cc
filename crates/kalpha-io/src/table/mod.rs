//! Tables of numbers with a value for each view or frame: angles, image keys, monitor readings, vectors and shifts.
//!
//! A table is an array in any format, or text as people and spreadsheets save it. In text, `layout` finds the titles
//! and the rows, `subject` chooses the columns by their titles, `numbers` reads the cells, and `angle_unit` finds the
//! unit of angles. What could be read in two ways is refused.

mod angle_unit;
mod layout;
mod numbers;
mod subject;
#[cfg(test)]
mod tests;

use std::path::Path;

use self::layout::Layout;
pub use self::subject::Subject;
use crate::text::read_text;
use crate::{Dtype, Error, InputFile, Result, Source};

const MOST_ROWS: usize = 1 << 24;
const MOST_MEBIBYTES: u64 = 64;

/// The numbers that a file has on one subject.
#[derive(Clone, Default)]
pub struct Table {
    /// The values, row after row. A row of vectors has 12 values, one of shifts two, and any other row has one.
    pub values: Vec<f64>,
    /// The `units` attribute, or the unit that the title gives.
    pub unit: Option<String>,
    /// Every file that was read.
    pub files: Vec<InputFile>,
    /// What is amiss with the files that were read.
    pub warnings: Vec<String>,
    /// Whether the values are one of several columns, which was chosen by its title.
    pub(crate) is_chosen_by_title: bool,
}

impl Table {
    /// Reads text, or any array that a [`Source`] opens.
    pub fn read(path: &Path, subject: Subject) -> Result<Self> {
        let file = InputFile::new(path);
        if !path.is_file() || Source::knows(&file)? {
            return Self::of_array(&Source::open(path)?, subject);
        }
        let text = read_text(path, MOST_MEBIBYTES)?;
        let table = Self::parse(&text, subject).map_err(|problem| file.error(problem))?;
        Ok(Self { files: vec![file], ..table })
    }

    /// Angles in degrees that a scan's settings imply.
    pub(crate) fn of_degrees(values: Vec<f64>) -> Self {
        Self { values, unit: Some("degrees".into()), ..Self::default() }
    }

    pub(crate) fn of_array(source: &Source, subject: Subject) -> Result<Self> {
        let shape = source.shape();
        let count: usize = shape.iter().product();
        let fits = match subject.width() {
            1 => shape.contains(&count) && count <= MOST_ROWS,
            width => matches!(shape, &[1..=MOST_ROWS, own] if own == width),
        };
        if !fits {
            return Err(Error::Input(format!(
                "{}: has the shape {shape:?}. {}",
                source.name(),
                subject.needs()
            )));
        }
        let mut values = vec![0.0; count];
        source.read(0..shape[0], Dtype::F64, bytemuck::cast_slice_mut(&mut values))?;
        Ok(Self {
            values,
            unit: source.attribute("units"),
            files: source.files(),
            warnings: source.warnings(),
            is_chosen_by_title: false,
        })
    }

    fn parse(text: &str, subject: Subject) -> std::result::Result<Self, String> {
        let layout = Layout::of(text, subject)?;
        let columns = subject.choose_columns(&layout)?;
        let cells =
            layout.rows.iter().flat_map(|row| columns.iter().map(|&at| (row.line, &row.cells[at][..])));
        Ok(Self {
            values: numbers::parse_all(&cells.collect::<Vec<_>>(), subject)?,
            unit: subject.unit(&layout, &columns)?,
            is_chosen_by_title: layout.width() > columns.len(),
            ..Self::default()
        })
    }
}
