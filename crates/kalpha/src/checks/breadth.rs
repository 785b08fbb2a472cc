//! How far the sample reaches from the rotation axis, also where the detector does not see its outline.

use super::outline::Outline;
use super::sinograms::Sinograms;
use crate::Scan;

/// A sample is taken to reach at most this many times as far from the axis as the edge of the detector that cuts it off.
const MOST_REACH: f64 = 2.0;

/// The sample's two ends along a row: that towards the first column, and that towards the last.
#[derive(Clone, Copy)]
pub(crate) struct Breadth(pub [End; 2]);

#[derive(Clone, Copy)]
pub(crate) struct End {
    /// The outermost raw column in which the sample is seen.
    pub column: f64,
    /// The attenuation at the detector's edge, as a share of the sample's greatest. It is 0 unless most rows are cut off there.
    edge_share: f64,
}

impl Breadth {
    /// It is nothing if the views do not show the sample.
    pub(super) fn read(scan: &Scan) -> Option<Self> {
        let sinograms = Sinograms::sampled(scan)?;
        let outline = Outline::new(&sinograms);
        let columns = outline.sample_columns?;
        Some(Self([0, 1].map(|side| End {
            column: (sinograms.columns.start + columns[side]) as f64 - 0.5,
            edge_share: outline.edge_shares[side].into(),
        })))
    }
}

impl End {
    pub fn is_cut(self) -> bool {
        self.edge_share > 0.0
    }

    /// The raw pixels from the axis at the raw column `center` to this end of the sample.
    ///
    /// A sample that is cut off is taken as a uniform cylinder about the axis. At the distance d from the axis, a cylinder of
    /// radius r has the share √(1 - d² / r²) of its greatest attenuation.
    pub fn reach(self, center: f64) -> f64 {
        let seen_share = (1.0 - self.edge_share.powi(2)).max(0.0).sqrt();
        (self.column - center).abs() / seen_share.max(1.0 / MOST_REACH)
    }
}
