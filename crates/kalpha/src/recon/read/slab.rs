//! One slab of raw rows on its way to the device, with its dark and its gain.

use std::ops::Range;

use super::air;
use super::beam::{LitNeighbours, outside_beam};
use super::frames::{FrameKind, FrameReader};
use super::reference::RowReference;
use crate::array::zeroed_vec;
use crate::ops::flat_field::RawRows;
use crate::recon::correct::RowFlaws;
use crate::recon::setup::widened;
use crate::scan::Resident;
use crate::stream::{Copier, Incoming, Staged};
use crate::{Device, Result, Scan};

pub(in crate::recon) struct RawSlab {
    /// The slab's own raw rows.
    pub rows: Range<usize>,
    /// The raw rows that the buffers hold: its own, and their halo.
    pub held: Range<usize>,
    /// What is amiss with each of the held rows.
    pub flaws: Vec<RowFlaws>,
    /// The bytes of `[view, row, column]`, in the views' own type.
    counts: Staged<u8>,
    /// `[view, row]`: what the air or the monitor multiplies the transmission by.
    factors: Option<Staged<f32>>,
    /// `[row, the dark and then each series' gain, column]`.
    references: Staged<f32>,
    /// The views, if the device holds them already.
    resident: Option<Resident>,
    /// Whether the counts in hand are copied from `resident`, and not from the host.
    is_resident: bool,
    /// The bytes of one row of one view.
    row_bytes: usize,
    /// The views in hand. The windows of a time series may have fewer than there is room for.
    views: usize,
}

impl RawSlab {
    /// Allocates for up to `raw_rows`, halo included.
    pub fn new(scan: &Scan, device: &Device, raw_rows: usize) -> Result<Self> {
        let [views, _, columns] = scan.shape();
        let row_bytes = columns * scan.views.dtype().size();
        Ok(Self {
            rows: 0..0,
            held: 0..0,
            flaws: Vec::new(),
            counts: Staged::new(device, &[views, raw_rows, row_bytes])?,
            references: Staged::new(device, &[raw_rows, scan.planes(), columns])?,
            factors: scan.has_factors().then(|| Staged::new(device, &[views, raw_rows])).transpose()?,
            resident: scan.resident.clone().filter(|resident| resident.is_on(device)),
            is_resident: false,
            row_bytes,
            views,
        })
    }

    /// Reads raw `rows`, and `halo` more on each side.
    pub fn read(&mut self, reader: &FrameReader, rows: Range<usize>, halo: usize) -> Result<()> {
        let scan = &reader.scan;
        self.views = scan.shape()[0];
        self.held = widened(&rows, halo, &(0..scan.shape()[1]));
        self.rows = rows;
        let mut references = self.read_counts_and_references(reader)?;
        let is_unlit = |row: &usize| !references[row - self.held.start].has_beam();
        let unlit_rows: Vec<_> = self.held.clone().filter(is_unlit).collect();
        self.is_resident = self.resident.is_some() && unlit_rows.is_empty();
        if self.resident.is_some() && !self.is_resident {
            reader.read(FrameKind::Views, self.held.clone(), self.counts_on_host()?)?;
        }
        for run in unlit_rows.chunk_by(|one, next| one + 1 == *next) {
            self.replace_unlit_rows(reader, run[0]..run[0] + run.len(), &mut references)?;
        }
        for (place, reference) in
            self.references.host()?.chunks_mut(scan.planes() * scan.shape()[2]).zip(&references)
        {
            place.copy_from_slice(&[&reference.dark[..], &reference.gain].concat());
        }
        let flaws = |(row, reference): (usize, &RowReference)| RowFlaws {
            is_unlit: unlit_rows.contains(&row),
            had_blanks: reference.had_blanks,
            had_lit_darks: reference.had_lit_darks,
            lacks_air: false,
        };
        self.flaws = self.held.clone().zip(&references).map(flaws).collect();
        self.fill_factors(scan, &references)
    }

    fn held_bytes(&self) -> usize {
        self.views * self.held.len() * self.row_bytes
    }

    fn counts_on_host(&mut self) -> Result<&mut [u8]> {
        let length = self.held_bytes();
        Ok(&mut self.counts.host()?[..length])
    }

    /// Reads the counts, unless the device holds them, and gives the reference of each held row.
    fn read_counts_and_references(&mut self, reader: &FrameReader) -> Result<Vec<RowReference>> {
        let held = self.held.clone();
        if self.resident.is_some() {
            return RowReference::read(reader, held);
        }
        let counts = self.counts_on_host()?;
        let (read, references) = rayon::join(
            || reader.read(FrameKind::Views, held.clone(), counts),
            || RowReference::read(reader, held.clone()),
        );
        read?;
        reader.scan.check_values(counts, &held)?;
        references
    }

    /// Gives each of a run of rows without beam the counts and the reference of the nearest row that has some.
    fn replace_unlit_rows(
        &mut self,
        reader: &FrameReader,
        unlit: Range<usize>,
        references: &mut [RowReference],
    ) -> Result<()> {
        let held = self.held.clone();
        let row_bytes = self.row_bytes;
        let neighbours = LitNeighbours::of(reader, unlit.clone(), held.len())?;
        let mut aligned = zeroed_vec::<u32>((self.views * row_bytes).div_ceil(4))?;
        let sinogram = &mut bytemuck::cast_slice_mut(&mut aligned)[..self.views * row_bytes];
        let mut row_in_sinogram = None;
        for row in unlit {
            let stand_in = match neighbours.stand_in(row) {
                Some(found) => found,
                None if self.rows.contains(&row) => {
                    return Err(outside_beam(reader, row, held.len(), &|lit| lit));
                }
                // The halo may reach beyond the beam.
                None => continue,
            };
            if row_in_sinogram.replace(stand_in.row) != Some(stand_in.row) {
                reader.read(FrameKind::Views, stand_in.row..stand_in.row + 1, sinogram)?;
            }
            let places =
                self.counts_on_host()?.chunks_mut(row_bytes).skip(row - held.start).step_by(held.len());
            places.zip(sinogram.chunks(row_bytes)).for_each(|(place, counts)| place.copy_from_slice(counts));
            references[row - held.start] = stand_in.reference.clone();
        }
        Ok(())
    }

    /// Fills in the factors of the air, or else those of the flux, if the scan has either.
    fn fill_factors(&mut self, scan: &Scan, references: &[RowReference]) -> Result<()> {
        let held_bytes = self.held_bytes();
        let Some(factors) = &mut self.factors else { return Ok(()) };
        if scan.air.is_empty() {
            let of_views = factors.host()?.chunks_mut(self.held.len());
            of_views.zip(&scan.flux.factors).for_each(|(rows, &factor)| rows.fill(factor));
        } else {
            let doubts =
                air::fill_factors(scan, &self.counts.host()?[..held_bytes], references, factors.host()?);
            self.flaws.iter_mut().zip(doubts).for_each(|(flaws, is_doubtful)| flaws.lacks_air = is_doubtful);
        }
        Ok(())
    }

    /// The held rows as the flat field's primitive takes them, once they have been uploaded.
    pub fn on_device(&self) -> RawRows<'_> {
        RawRows {
            values: self.counts.array.bytes(),
            reference: &self.references.array,
            factors: self.factors.as_ref().map(|factors| &factors.array),
            skipped: 0,
            rows: self.held.len(),
        }
    }
}

impl Incoming for RawSlab {
    fn upload(&mut self, copier: &Copier) -> Result<()> {
        self.references.upload(copier)?;
        self.factors.iter_mut().try_for_each(|factors| factors.upload(copier))?;
        let held_bytes = self.held_bytes();
        match self.resident.as_ref().filter(|_| self.is_resident) {
            Some(resident) => resident.copy(self.held.clone(), &mut self.counts.array),
            None => copier.upload(&mut self.counts, held_bytes),
        }
    }
}
