//! The views that FDK sums. They are the measured ones, unless their rows are levelled or their turn is completed.

use std::ops::Range;

use super::Geometry;
use super::incomplete_turn::IncompleteTurn;
use super::levelling::Levelling;
use crate::ops::volumetric::Rig;

pub(crate) struct SummedViews {
    /// The geometry of the summed views, with their level rows.
    pub(super) geometry: Geometry,
    /// The rig of that geometry.
    pub(super) rig: Rig,
    pub(super) levelling: Option<Levelling>,
    pub(super) turn: Option<IncompleteTurn>,
}

impl SummedViews {
    /// The rays of `measured` must cross slices.
    pub fn of(measured: &Geometry) -> Self {
        let levelling = Levelling::of(measured);
        let turn = measured.orbit().and_then(|orbit| orbit.incomplete_turn());
        let level = levelling.as_ref().map_or(measured, |levelling| &levelling.geometry);
        let geometry = level.completed(turn.as_ref());
        Self { rig: geometry.rig(), geometry, levelling, turn }
    }

    /// The measured view whose frame each summed view has.
    pub(super) fn frames(&self) -> Vec<u32> {
        let frame_of = |view: usize| self.turn.as_ref().map_or(view, |turn| turn.frame_of(view)) as u32;
        (0..self.geometry.views()).map(frame_of).collect()
    }

    /// The measured rows that some slices are made from, among the `lit` rows that have data.
    pub fn measured_rows(&self, slices: &Range<isize>, lit: &Range<usize>) -> Range<usize> {
        let rows = super::rows_for(&self.rig, slices, lit);
        self.levelling.as_ref().map_or(rows.clone(), |levelling| levelling.measured_rows(&rows, lit))
    }
}
