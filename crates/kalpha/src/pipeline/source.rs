//! Reading a slab of rows with its dark and gain.

use std::ops::Range;

use crate::error::{Result, error};
use crate::ops::flat_field::{RawRows, gain};
use crate::stream::{Copier, Incoming, Staged};
use crate::{Device, Scan};

/// The buffers of one slab on its way in.
pub(super) struct RawSlab {
    pub rows: Range<usize>,
    /// Rows whose flats show no beam, such as a gap between modules. They hold the nearest row that has some.
    pub dead_rows: Vec<usize>,
    counts: Staged<u8>,
    reference: Staged<f32>,
    line_bytes: usize,
    views: usize,
}

impl RawSlab {
    pub fn new(scan: &Scan, device: &Device, rows: usize) -> Result<Self> {
        let [views, _, columns] = scan.shape();
        let line_bytes = columns * scan.file.projections.dtype().size();
        let (counts, reference) =
            (Staged::new(device, &[views, rows, line_bytes])?, Staged::new(device, &[rows, 2, columns])?);
        Ok(Self { rows: 0..0, dead_rows: Vec::new(), counts, reference, line_bytes, views })
    }

    pub fn read(&mut self, scan: &Scan, rows: Range<usize>) -> Result<()> {
        let (frames, line_bytes) = (&scan.file.projections, self.line_bytes);
        let counts = &mut self.counts.host()?[..self.views * rows.len() * line_bytes];
        frames.read_rows(rows.clone(), counts)?;
        self.dead_rows.clear();
        let references = self.reference.host()?.chunks_mut(2 * scan.shape()[2]);
        for ((row, mut reference), to) in
            rows.clone().zip(read_references(scan, rows.clone())?).zip(references)
        {
            if !has_beam(&reference) {
                let stand_in;
                (stand_in, reference) = nearest_row_with_beam(scan, row)?;
                let mut aligned = vec![0u32; (self.views * line_bytes).div_ceil(4)];
                let lines = &mut bytemuck::cast_slice_mut(&mut aligned)[..self.views * line_bytes];
                frames.read_rows(stand_in..stand_in + 1, lines)?;
                let places = counts.chunks_mut(line_bytes).skip(row - rows.start).step_by(rows.len());
                places.zip(lines.chunks(line_bytes)).for_each(|(place, line)| place.copy_from_slice(line));
                self.dead_rows.push(row);
            }
            to.copy_from_slice(&reference);
        }
        self.rows = rows;
        Ok(())
    }

    pub fn on_device(&self) -> RawRows<'_> {
        RawRows { counts: &self.counts.array, reference: &self.reference.array, rows: self.rows.len() }
    }
}

impl Incoming for RawSlab {
    fn upload(&mut self, copier: &Copier) -> Result<()> {
        self.reference.upload(copier)?;
        copier.upload(&mut self.counts, self.views * self.rows.len() * self.line_bytes)
    }
}

/// For each row, its dark followed by its gain.
fn read_references(scan: &Scan, rows: Range<usize>) -> Result<Vec<Vec<f32>>> {
    let (flat, dark) = rayon::join(
        || scan.file.flats.mean_rows(rows.clone()),
        || scan.file.darks.as_ref().map(|darks| darks.mean_rows(rows.clone())).transpose(),
    );
    let flat = flat?;
    let (dark, columns) = (dark?.unwrap_or_else(|| vec![0.0; flat.len()]), scan.shape()[2]);
    let reference = |(flat, dark): (&[f32], &[f32])| {
        dark.iter().copied().chain(flat.iter().zip(dark).map(|(&flat, &dark)| gain(flat, dark))).collect()
    };
    Ok(flat.chunks(columns).zip(dark.chunks(columns)).map(reference).collect())
}

fn has_beam(reference: &[f32]) -> bool {
    reference[reference.len() / 2..].iter().any(|gain| !gain.is_nan())
}

fn nearest_row_with_beam(scan: &Scan, row: usize) -> Result<(usize, Vec<f32>)> {
    // Wider than the gaps of detectors that are made of modules.
    const FURTHEST: usize = 64;
    let near = row.saturating_sub(FURTHEST)..scan.shape()[1].min(row + FURTHEST + 1);
    let lit = near.clone().zip(read_references(scan, near)?).filter(|(_, reference)| has_beam(reference));
    lit.min_by_key(|(other, _)| other.abs_diff(row)).ok_or_else(|| {
        error!(
            Input,
            "{}: the flat fields are no brighter than the dark fields in row {row}, or in any row within {FURTHEST} \
             of it. Check that they are not empty or swapped, or choose other --rows",
            scan.path().display()
        )
    })
}
