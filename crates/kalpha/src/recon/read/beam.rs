//! Finding the raw rows that the beam reaches, by the flats and the darks.

use std::ops::Range;

use super::FrameReader;
use super::reference::RowReference;
use crate::error::{Error, Result, error};
use crate::recon::setup::widened;

/// A row without beam is replaced by the nearest with some: across a gap between a detector's modules of up to this many rows,
/// or else from this close by.
const WIDEST_GAP: usize = 64;
const CLOSE_BY: usize = 4;

/// A raw row that has beam.
pub(super) struct LitRow {
    pub row: usize,
    pub reference: RowReference,
}

/// The nearest rows with beam on either side of some that have none.
pub(super) struct LitNeighbours {
    before: Option<LitRow>,
    after: Option<LitRow>,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    First,
    Last,
}

impl LitNeighbours {
    /// Reads the references of `at_once` rows at a time.
    pub fn of(reader: &FrameReader, unlit: Range<usize>, at_once: usize) -> Result<Self> {
        let height = reader.scan.shape()[1];
        Ok(Self {
            before: find_lit(
                reader,
                unlit.start.saturating_sub(WIDEST_GAP)..unlit.start,
                End::Last,
                at_once,
            )?,
            after: find_lit(reader, unlit.end..height.min(unlit.end + WIDEST_GAP), End::First, at_once)?,
        })
    }

    /// The row that replaces `row`, if one is near enough.
    pub fn stand_in(&self, row: usize) -> Option<&LitRow> {
        let is_gap = matches!((&self.before, &self.after), (Some(before), Some(after)) if after.row - before.row <= WIDEST_GAP + 1);
        let nearest = self.before.iter().chain(&self.after).min_by_key(|lit| lit.row.abs_diff(row));
        nearest.filter(|lit| is_gap || lit.row.abs_diff(row) <= CLOSE_BY)
    }
}

/// The first or the last of `rows` that has beam. Reads the references of `at_once` rows at a time.
fn find_lit(reader: &FrameReader, rows: Range<usize>, end: End, at_once: usize) -> Result<Option<LitRow>> {
    let mut starts: Vec<_> = rows.clone().step_by(at_once).collect();
    if end == End::Last {
        starts.reverse();
    }
    for start in starts {
        let block = start..rows.end.min(start + at_once);
        let references = RowReference::read(reader, block.clone())?;
        let mut lit = block.zip(references).filter(|(_, reference)| reference.has_beam());
        if let Some((row, reference)) = if end == End::Last { lit.next_back() } else { lit.next() } {
            return Ok(Some(LitRow { row, reference }));
        }
    }
    Ok(None)
}

/// Raw `rows` and up to `halo` more on each side, as far as the beam goes.
pub(in crate::recon) fn rows_with_beam(
    reader: &FrameReader,
    rows: Range<usize>,
    halo: usize,
) -> Result<Range<usize>> {
    let all = widened(&rows, halo, &(0..reader.scan.shape()[1]));
    let mut lit = rows;
    while let Some(found) = find_lit(
        reader,
        lit.start.saturating_sub(WIDEST_GAP).max(all.start)..lit.start,
        End::First,
        CLOSE_BY,
    )? {
        lit.start = found.row;
    }
    while let Some(found) = find_lit(reader, lit.end..all.end.min(lit.end + WIDEST_GAP), End::Last, CLOSE_BY)?
    {
        lit.end = found.row + 1;
    }
    Ok(lit)
}

/// Turns the raw rows that have beam into the `--rows` that keep to them.
type RowsOption<'a> = &'a (dyn Fn(Range<usize>) -> Range<usize> + Sync);

/// Refuses a raw row that has no beam, and no neighbour to replace it.
pub(in crate::recon) fn check_has_beam(
    reader: &FrameReader,
    row: usize,
    at_once: usize,
    rows_option: RowsOption,
) -> Result<()> {
    let has_beam = RowReference::read(reader, row..row + 1)?[0].has_beam();
    if has_beam || LitNeighbours::of(reader, row..row + 1, at_once)?.stand_in(row).is_some() {
        return Ok(());
    }
    Err(outside_beam(reader, row, at_once, rows_option))
}

/// The error for a raw row that has no beam. It names the `--rows` that have some.
pub(super) fn outside_beam(
    reader: &FrameReader,
    row: usize,
    at_once: usize,
    rows_option: RowsOption,
) -> Error {
    let outermost = |end: End| Some(find_lit(reader, 0..reader.scan.shape()[1], end, at_once).ok()??.row);
    let remedy = match outermost(End::First).zip(outermost(End::Last)) {
        Some((first, last)) if (first..last).contains(&row) => {
            "Choose --rows on one side of that band".into()
        }
        Some((first, last)) => {
            let Range { start, end } = rows_option(first..last + 1);
            format!("The beam covers --rows {start}:{end}")
        }
        None => "Nor are they in any other. Check that they are not empty or swapped".into(),
    };
    let name = reader.scan.path().display();
    error!(Input, "{name}: the flat fields are no brighter than the dark fields in row {row}. {remedy}")
}
