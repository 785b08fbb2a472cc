//! The views that FDK sums. They are the measured ones, unless their rows are levelled, their turn is completed, or they are
//! the rebinned views of a helix.

use std::ops::Range;

use super::incomplete_turn::IncompleteTurn;
use super::levelling::Levelling;
use super::{Geometry, Helical};
use crate::ops::volumetric::{Rig, Tiling};

pub(crate) struct SummedViews {
    /// The geometry of the summed views, with their level rows.
    pub(super) geometry: Geometry,
    /// The rig of that geometry.
    pub(super) rig: Rig,
    pub(super) levelling: Option<Levelling>,
    pub(super) turn: Option<IncompleteTurn>,
    pub helical: Option<Helical>,
    /// The tiles of the Fourier method, if that sums the views.
    tiling: Option<Tiling>,
}

/// Those of some `rows` that are among the `lit` rows, which have data. The result has at least the nearest of them.
pub(crate) fn lit_rows(rows: Range<isize>, lit: &Range<usize>) -> Range<usize> {
    let start = (rows.start.max(0) as usize).clamp(lit.start, lit.end - 1);
    let end = (rows.end.max(0) as usize).clamp(start + 1, lit.end);
    start..end
}

/// The rows of the summed views that some slices are made from, among the `lit` rows.
pub(super) fn summed_rows(
    rig: &Rig,
    tiling: Option<&Tiling>,
    slices: &Range<usize>,
    lit: &Range<usize>,
) -> Range<usize> {
    let rows = match tiling {
        Some(tiling) => tiling.rows(rig, slices),
        None => rig.rows(0..rig.poses.len(), &(slices.start as isize..slices.end as isize)),
    };
    lit_rows(rows, lit)
}

impl SummedViews {
    /// The rays of `measured` must cross slices.
    pub fn of(measured: &Geometry, is_fourier: bool) -> Self {
        if let Some(helical) = Helical::of(measured) {
            let geometry = helical.rebinned();
            return Self {
                rig: geometry.rig(),
                geometry,
                levelling: None,
                turn: None,
                helical: Some(helical),
                tiling: None,
            };
        }
        let levelling = Levelling::of(measured);
        let turn = measured.orbit().and_then(|orbit| orbit.incomplete_turn());
        let level = levelling.as_ref().map_or(measured, |levelling| &levelling.geometry);
        let geometry = level.completed(turn.as_ref());
        let rig = geometry.rig();
        Self { tiling: is_fourier.then(|| Tiling::of(&rig)), rig, geometry, levelling, turn, helical: None }
    }

    /// The geometry at angles that the rows are filtered for. `measured` is the geometry that these views were made of.
    pub(super) fn orbit(&self, measured: &Geometry) -> Option<Geometry> {
        match self.helical {
            Some(_) => Some(self.geometry.clone()),
            None => Some(measured.orbit()?.completed(self.turn.as_ref())),
        }
    }

    /// The measured view whose frame each summed view has.
    pub(super) fn frames(&self) -> Vec<u32> {
        let frame_of = |view: usize| self.turn.as_ref().map_or(view, |turn| turn.frame_of(view)) as u32;
        (0..self.geometry.views()).map(frame_of).collect()
    }

    /// The measured rows that some slices are made from, among the `lit` rows that have data.
    pub fn measured_rows(&self, slices: &Range<usize>, lit: &Range<usize>) -> Range<usize> {
        if self.helical.is_some() {
            return lit.clone();
        }
        let rows = summed_rows(&self.rig, self.tiling.as_ref(), slices, lit);
        self.levelling.as_ref().map_or(rows.clone(), |levelling| levelling.measured_rows(&rows, lit))
    }
}
