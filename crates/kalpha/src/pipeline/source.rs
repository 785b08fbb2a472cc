//! Reading a slab of rows with its dark and gain.

use std::ops::Range;

use super::air;
use super::binning::widened;
use super::reader::{Part, Reader};
use super::reference::Reference;
use super::repairs::Flaws;
use crate::array::zeroed_vec;
use crate::error::{Error, Result, error};
use crate::ops::flat_field::RawRows;
use crate::scan::Resident;
use crate::stream::{Copier, Incoming, Staged};
use crate::{Device, Scan};

/// A row without beam takes the nearest with some: across a gap between a detector's modules, or from close by.
const WIDEST_GAP: usize = 64;
const CLOSE_BY: usize = 4;

/// From rows with beam, the ends of `--rows` that keep to them.
type ToAskFor<'a> = &'a (dyn Fn(Range<usize>) -> [usize; 2] + Sync);

/// The buffers of one slab on its way in.
pub(super) struct RawSlab {
    pub rows: Range<usize>,
    /// Those with their margins, which is what the buffers hold.
    pub held: Range<usize>,
    /// Of each of those. A dead one holds a copy of another.
    pub flaws: Vec<Flaws>,
    counts: Staged<u8>,
    factors: Option<Staged<f32>>,
    reference: Staged<f32>,
    /// Where the counts come from instead of the host, if they can, and whether those in hand do.
    resident: Option<Resident>,
    is_resident: bool,
    line_bytes: usize,
    views: usize,
}

impl RawSlab {
    pub fn new(scan: &Scan, device: &Device, rows: usize) -> Result<Self> {
        let [views, _, columns] = scan.shape();
        let line_bytes = columns * scan.views.dtype().size();
        let (counts, reference) = (
            Staged::new(device, &[views, rows, line_bytes])?,
            Staged::new(device, &[rows, scan.planes(), columns])?,
        );
        Ok(Self {
            rows: 0..0,
            held: 0..0,
            flaws: Vec::new(),
            resident: scan.resident.clone().filter(|resident| resident.is_on(device)),
            is_resident: false,
            factors: scan.has_factors().then(|| Staged::new(device, &[views, rows])).transpose()?,
            counts,
            reference,
            line_bytes,
            views,
        })
    }

    pub fn read(&mut self, reader: &Reader, own: Range<usize>, margin: usize) -> Result<()> {
        let (scan, line_bytes) = (reader.scan, self.line_bytes);
        let rows = widened(&own, margin, &(0..scan.shape()[1]));
        let counts = &mut self.counts.host()?[..self.views * rows.len() * line_bytes];
        let (read, references) = rayon::join(
            || if self.resident.is_some() { Ok(()) } else { reader.read(Part::Views, rows.clone(), counts) },
            || Reference::read(reader, rows.clone()),
        );
        read?;
        if self.resident.is_none() {
            scan.check_values(counts, &rows)?;
        }
        let mut references = references?;
        let dead_rows: Vec<_> = rows.clone().filter(|row| !references[row - rows.start].has_beam()).collect();
        self.is_resident = self.resident.is_some() && dead_rows.is_empty();
        if self.resident.is_some() && !self.is_resident {
            reader.read(Part::Views, rows.clone(), counts)?;
        }
        for run in dead_rows.chunk_by(|a, b| a + 1 == *b) {
            let lit = LitRows::around(reader, run[0]..run[0] + run.len(), rows.len())?;
            let mut aligned = zeroed_vec::<u32>((self.views * line_bytes).div_ceil(4))?;
            let lines = &mut bytemuck::cast_slice_mut(&mut aligned)[..self.views * line_bytes];
            let mut held = None;
            for &row in run {
                let (stand_in, reference) = match lit.stand_in(row) {
                    Some(found) => found,
                    None if own.contains(&row) => {
                        return Err(outside_beam(reader, row, rows.len(), &|lit| [lit.start, lit.end]));
                    }
                    None => continue,
                };
                if held.replace(*stand_in) != Some(*stand_in) {
                    reader.read(Part::Views, *stand_in..stand_in + 1, lines)?;
                }
                let places = counts.chunks_mut(line_bytes).skip(row - rows.start).step_by(rows.len());
                places.zip(lines.chunks(line_bytes)).for_each(|(place, line)| place.copy_from_slice(line));
                references[row - rows.start] = reference.clone();
            }
        }
        for (to, Reference { dark, gain, .. }) in
            self.reference.host()?.chunks_mut(scan.planes() * scan.shape()[2]).zip(&references)
        {
            to.copy_from_slice(&[&dark[..], gain].concat());
        }
        let flaws = |(row, Reference { had_blanks, had_lit_darks, .. }): (usize, &Reference)| Flaws {
            is_dead: dead_rows.contains(&row),
            had_blanks: *had_blanks,
            had_lit_darks: *had_lit_darks,
            lacks_air: false,
        };
        self.flaws = rows.clone().zip(&references).map(flaws).collect();
        if let Some(factors) = self.factors.as_mut().filter(|_| scan.air.is_empty()) {
            factors
                .host()?
                .chunks_mut(rows.len())
                .zip(&scan.monitor)
                .for_each(|(lines, &factor)| lines.fill(factor));
        } else if let Some(factors) = &mut self.factors {
            let is_doubtful = air::factors(scan, counts, &references, factors.host()?);
            self.flaws
                .iter_mut()
                .zip(is_doubtful)
                .for_each(|(flaws, is_doubtful)| flaws.lacks_air = is_doubtful);
        }
        (self.rows, self.held) = (own, rows);
        Ok(())
    }

    pub fn on_device(&self) -> RawRows<'_> {
        RawRows {
            values: self.counts.array.bytes(),
            reference: &self.reference.array,
            factors: self.factors.as_ref().map(|factors| &factors.array),
            skipped: 0,
            rows: self.held.len(),
        }
    }
}

impl Incoming for RawSlab {
    fn upload(&mut self, copier: &Copier) -> Result<()> {
        self.reference.upload(copier)?;
        self.factors.iter_mut().try_for_each(|factors| factors.upload(copier))?;
        match self.resident.as_ref().filter(|_| self.is_resident) {
            Some(resident) => resident.copy(self.held.clone(), &mut self.counts.array),
            None => copier.upload(&mut self.counts, self.views * self.held.len() * self.line_bytes),
        }
    }
}

/// The nearest rows with beam before and after some that have none.
struct LitRows([Option<(usize, Reference)>; 2]);

impl LitRows {
    fn around(reader: &Reader, dead: Range<usize>, at_once: usize) -> Result<Self> {
        let before = first_lit(reader, dead.start.saturating_sub(WIDEST_GAP)..dead.start, true, at_once)?;
        let after =
            first_lit(reader, dead.end..reader.scan.shape()[1].min(dead.end + WIDEST_GAP), false, at_once)?;
        Ok(Self([before, after]))
    }

    fn stand_in(&self, row: usize) -> Option<&(usize, Reference)> {
        let is_gap =
            matches!(&self.0, [Some((before, _)), Some((after, _))] if after - before <= WIDEST_GAP + 1);
        let nearest = self.0.iter().flatten().min_by_key(|(other, _)| other.abs_diff(row));
        nearest.filter(|(other, _)| is_gap || other.abs_diff(row) <= CLOSE_BY)
    }
}

/// Searches `rows`, from their end if `backwards`, reading `at_once` at a time.
fn first_lit(
    reader: &Reader,
    rows: Range<usize>,
    backwards: bool,
    at_once: usize,
) -> Result<Option<(usize, Reference)>> {
    let mut starts: Vec<_> = rows.clone().step_by(at_once).collect();
    if backwards {
        starts.reverse();
    }
    for start in starts {
        let block = start..rows.end.min(start + at_once);
        let mut lit =
            block.clone().zip(Reference::read(reader, block)?).filter(|(_, reference)| reference.has_beam());
        if let Some(found) = if backwards { lit.next_back() } else { lit.next() } {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// `rows` and up to `margin` more on each side, as far as the beam goes.
pub(super) fn with_beam(reader: &Reader, rows: Range<usize>, margin: usize) -> Result<Range<usize>> {
    let (mut lit, all) = (rows.clone(), widened(&rows, margin, &(0..reader.scan.shape()[1])));
    while let Some((row, _)) =
        first_lit(reader, lit.start.saturating_sub(WIDEST_GAP).max(all.start)..lit.start, false, CLOSE_BY)?
    {
        lit.start = row;
    }
    while let Some((row, _)) = first_lit(reader, lit.end..all.end.min(lit.end + WIDEST_GAP), true, CLOSE_BY)?
    {
        lit.end = row + 1;
    }
    Ok(lit)
}

/// A beam's margin is refused before the work starts, and not when the last slab reaches it.
pub(super) fn check_row(reader: &Reader, row: usize, at_once: usize, to_ask_for: ToAskFor) -> Result<()> {
    let is_lit = Reference::read(reader, row..row + 1)?[0].has_beam();
    if is_lit || LitRows::around(reader, row..row + 1, at_once)?.stand_in(row).is_some() {
        return Ok(());
    }
    Err(outside_beam(reader, row, at_once, to_ask_for))
}

fn outside_beam(reader: &Reader, row: usize, at_once: usize, to_ask_for: ToAskFor) -> Error {
    let scan = reader.scan;
    let remedy =
        match [false, true].map(|backwards| first_lit(reader, 0..scan.shape()[1], backwards, at_once)) {
            [Ok(Some((first, _))), Ok(Some((last, _)))] if (first..last).contains(&row) => {
                "Choose --rows on one side of that band".into()
            }
            [Ok(Some((first, _))), Ok(Some((last, _)))] => format!(
                "The beam covers --rows {}",
                to_ask_for(first..last + 1).map(|end| end.to_string()).join(":")
            ),
            _ => "Nor are they in any other. Check that they are not empty or swapped".into(),
        };
    error!(
        Input,
        "{}: the flat fields are no brighter than the dark fields in row {row}. {remedy}",
        scan.path().display()
    )
}
