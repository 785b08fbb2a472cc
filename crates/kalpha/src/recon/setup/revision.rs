//! Which setups give other slices than they did under an earlier revision of the algorithms.
//!
//! Unfinished work keeps the revision that it was begun with, so that slices of two revisions never mix.

use super::Setup;
use super::geometry::is_sample_cropped;
use crate::Method;
use crate::tomo::Levelling;

/// The revision of the algorithms in this version. Work that states none is of revision 0.
pub(in crate::recon) const REVISION: u32 = 4;

impl Setup {
    /// Why this setup's slices differ from those of an earlier `revision`, if they do. The setup must have its final axis.
    pub fn change_since(&self, revision: u32) -> Option<&'static str> {
        let since_0 = || (revision < 1).then(|| self.change_since_revision_0()).flatten();
        let since_1 = || (revision < 2).then(|| self.change_since_revision_1()).flatten();
        let since_2 = || (revision < 3).then(|| self.change_since_revision_2()).flatten();
        let since_3 = || (revision < 4).then(|| self.change_since_revision_3()).flatten();
        since_0().or_else(since_1).or_else(since_2).or_else(since_3)
    }

    fn change_since_revision_3(&self) -> Option<&'static str> {
        if self.method.method == Method::Tv {
            return Some("total variation now shortens its steps by another rule");
        }
        (self.surround.width > 0).then_some("a solver now has room for a sample that is wider than the slice")
    }

    fn change_since_revision_2(&self) -> Option<&'static str> {
        let has_usual_size =
            self.options.size.is_some() || self.whole_slice_shape[1] == self.geometry.columns;
        if !self.scan.vectors.is_empty() && !has_usual_size {
            return Some("the slices now hold all that the path of the vectors sees");
        }
        let is_weighted_by_angle =
            self.method.filtering.is_some() && self.geometry.is_fan() && !self.geometry.is_full_turn();
        (is_weighted_by_angle && self.options.beam.is_yawed())
            .then_some("the weights of a short scan now allow for the detector's yaw")
    }

    fn change_since_revision_1(&self) -> Option<&'static str> {
        (self.method.method == Method::Tv).then_some("total variation now has another solver")
    }

    fn change_since_revision_0(&self) -> Option<&'static str> {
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
