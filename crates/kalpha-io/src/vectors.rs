//! The vectors of each view, in a file of their own.

use std::path::Path;

use crate::numbers::{Table, text_of};
use crate::{Dtype, Error, Result, Source};

const MOST_VIEWS: usize = 1 << 24;
const NEEDED: &str = "Vectors have 12 numbers for each view: the x, y and z of the source or the rays' direction, of the \
                      detector's middle, of the step to the next column, and of that to the next row";

/// Reads text with a line for each view, or an array of `[view, 12]`.
pub fn read_vectors(path: &Path) -> Result<Vec<[f64; 12]>> {
    let refused = |problem: String| Error::input(path, format_args!("{problem}. {NEEDED}"));
    if let Some(text) = text_of(path)? {
        let rows = Table::parse(&text, "a finite number").map_err(refused)?.rows;
        let whole = |(number, row): &(usize, Vec<f64>)| {
            row[..].try_into().map_err(|_| refused(format!("line {number} has {} entries", row.len())))
        };
        return if rows.is_empty() {
            Err(refused("has no numbers".into()))
        } else {
            rows.iter().map(whole).collect()
        };
    }
    let source = Source::open(path)?;
    let &[views @ 1..=MOST_VIEWS, 12] = source.shape() else {
        return Err(refused(format!("has the shape {:?}", source.shape())));
    };
    let mut vectors = vec![[0.0; 12]; views];
    source.read(0..views, Dtype::F64, bytemuck::cast_slice_mut(&mut vectors))?;
    Ok(vectors)
}
