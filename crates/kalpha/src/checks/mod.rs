//! Checking a scan against itself.
//!
//! Some faults have their remedy in the file, and are mended when the scan is opened: `references` leaves out flats that hold
//! the sample, `markers` finds the detector's gaps, `flux` takes exposure times and a monitor that the air confirms, and `sense`
//! shows which way the sample of a laboratory scanner turns.
//!
//! The rest are found by [`examine`], in a small `excerpt` that depends on neither the device nor the rows that are wanted:
//!
//! ```text
//! overview (8 binned views) > the rows with the sample > sinograms (5 rows of 128 views) > outline (sample and air)
//!     > levels     the kind of data, flats, darks, air, saturation
//!     > geometry   angles, sense, motion and truncation, by the `verdict` of a `judge` on `opposites` and a `fit`
//!     > frames     the tilt, the direction of the axis, and motion along it
//!     > helix      in place of the last two: the centre and the winding of a helical scan
//! ```

mod advice;
mod binned;
mod breadth;
mod examination;
mod excerpt;
mod extent;
mod fit;
mod flux;
mod frames;
mod geometry;
mod helix;
mod judge;
mod levels;
mod markers;
mod neighbours;
mod opposites;
mod outline;
mod overview;
mod references;
mod rivals;
mod sense;
mod sinograms;
mod spans;
mod stillness;
mod verdict;

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use self::breadth::Breadth;
pub(crate) use self::examination::{Conditions, Examination, Image};
pub(crate) use self::excerpt::spread;
use self::extent::Extent;
pub(crate) use self::flux::confirmed_flux;
pub(crate) use self::frames::LEAST_LEAN;
pub(crate) use self::helix::{HelixFit, fit_of_helix};
pub(crate) use self::markers::marked_pixels;
use self::overview::Overview;
pub(crate) use self::references::sort_references;
pub(crate) use self::sense::sense_in_views;
pub(crate) use crate::finding::messages;
pub use crate::finding::{Change, Check, Finding, Policy};
use crate::{BeamOptions, Center, Result, Scan};

/// The most rows, and the most views, whose sinograms are checked.
const SAMPLED_ROWS: usize = 5;
const SAMPLED_VIEWS: usize = 128;

/// What has been learnt of a scan so far, so that it is not read again. The clones of a scan share it.
#[derive(Clone, Default)]
pub(crate) struct Learnt(Arc<Mutex<Results>>);

#[derive(Clone, Default)]
struct Results {
    overview: Option<Arc<Overview>>,
    /// The inner value is nothing if the views do not show the sample.
    extent: Option<Option<Extent>>,
    /// The inner value is nothing if the views do not show the sample.
    breadth: Option<Option<Breadth>>,
    examination: Option<(Conditions, Arc<Examination>)>,
    /// The centre that the views give as they are, for this beam and this tilt.
    center: Option<(BeamOptions, f64, Center)>,
    /// What has been learnt of these views alone, which are the first window of a time series.
    first_window: Option<(Range<usize>, Learnt)>,
}

impl Learnt {
    /// A copy for the same views with other shifts, which have another centre.
    pub fn without_center(&self) -> Self {
        Self(Arc::new(Mutex::new(Results { center: None, ..self.with(|results| results.clone()) })))
    }

    fn with<T>(&self, access: impl FnOnce(&mut Results) -> T) -> T {
        access(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Scan {
    fn overview(&self) -> Result<Arc<Overview>> {
        if let Some(overview) = self.learnt.with(|results| results.overview.clone()) {
            return Ok(overview);
        }
        let overview = Arc::new(Overview::read(self)?);
        Ok(self.learnt.with(|results| results.overview.insert(overview).clone()))
    }

    /// This scan with only the `views` of the first window of a time series. What is learnt of those is kept.
    pub(crate) fn of_first_window(&self, views: Range<usize>) -> Self {
        let learnt = self.learnt.with(|results| {
            let kept = results.first_window.take().filter(|(own, _)| *own == views);
            results.first_window.insert(kept.unwrap_or((views.clone(), Learnt::default()))).1.clone()
        });
        let mut scan = self.of_window(views);
        scan.learnt = learnt;
        scan
    }

    /// Keeps the centre that the views give as they are, for a `beam` and a `tilt`.
    pub(crate) fn keep_center(&self, beam: BeamOptions, tilt: f64, center: Center) {
        self.learnt.with(|results| results.center = Some((beam, tilt, center)));
    }

    pub(crate) fn kept_center(&self, beam: BeamOptions, tilt: f64) -> Option<Center> {
        let (own_beam, own_tilt, center) = self.learnt.with(|results| results.center.clone())?;
        (own_beam == beam && own_tilt == tilt).then_some(center)
    }

    /// How far the sample reaches across the detector, unless the views do not show that.
    pub(crate) fn extent(&self) -> Option<Extent> {
        let extent = self.learnt.with(|results| results.extent).unwrap_or_else(|| Extent::read(self));
        self.learnt.with(|results| *results.extent.insert(extent))
    }

    /// How far the sample reaches from the axis, unless the views do not show that.
    pub(crate) fn breadth(&self) -> Option<Breadth> {
        let breadth = self.learnt.with(|results| results.breadth).unwrap_or_else(|| Breadth::read(self));
        self.learnt.with(|results| *results.breadth.insert(breadth))
    }

    /// Takes the breadth of an `other` window of the same time series, if that is known, so that a solver treats both alike.
    pub(crate) fn with_breadth_of(self, other: &Self) -> Self {
        let breadth = other.learnt.with(|results| results.breadth);
        self.learnt.with(|results| results.breadth = breadth);
        self
    }
}

/// Runs all checks on a scan, unless that has been done under the same conditions.
pub(crate) fn examine(scan: &Scan, conditions: &Conditions) -> Arc<Examination> {
    let earlier = scan.learnt.with(|results| results.examination.clone());
    if let Some((_, examination)) = earlier.filter(|(earlier, _)| earlier == conditions) {
        return examination;
    }
    let examination = Arc::new(Examination::new(scan, conditions));
    scan.learnt.with(|results| results.examination = Some((*conditions, examination.clone())));
    examination
}
