//! Which setups give other slices than they did under an earlier revision of the algorithms.
//!
//! Unfinished work keeps the revision that it was begun with, so that slices of two revisions never mix.

use super::Setup;
use super::geometry::is_sample_cropped;
use crate::tomo::Levelling;

/// The revision of the algorithms in this version. Work that states none is of revision 0.
pub(in crate::recon) const REVISION: u32 = 1;

impl Setup {
    /// Why this setup's slices differ from those of revision 0, if they do. The setup must have its final axis.
    pub fn change_since_revision_0(&self) -> Option<&'static str> {
        let is_filtered = self.method.filtering.is_some();
        if is_filtered && self.geometry.is_turn_completed() {
            return Some(
                "the rays of a turn with gaps are now weighted by whether their opposites were measured",
            );
        }
        if self.is_continued() {
            return Some("phase retrieval now continues the rows of a wide scan with the opposite views");
        }
        if is_filtered && Levelling::of(&self.geometry).is_some() {
            return Some("the rows of a tilted offset detector are now filtered along the orbit");
        }
        let has_default_size = self.options.size.is_none() && !self.geometry.is_wide_turn();
        if has_default_size && is_sample_cropped(&self.scan, &self.geometry, self.axis) {
            return Some("the slices are now wide enough to hold the sample");
        }
        None
    }
}
