//! Applying the remedies that a scan's own files hold. Each is noted as a reading, so that no unfinished work mixes slices
//! with it and without it.

use kalpha_io::scan::Notes;

use super::{Data, Flux, Scan, recorded};
use crate::checks::{Learnt, confirmed_flux, marked_pixels};

impl Scan {
    /// Takes the pixels that the detector has marked as dead ones.
    pub(super) fn mend_markers(&mut self, notes: &mut Notes) {
        let marked = (self.data == Data::Counts).then(|| marked_pixels(&self.views, recorded(&self.flats)));
        let Some(mut marked) = marked.flatten() else { return };
        let count = marked.iter().filter(|&&is_marked| is_marked).count();
        notes.found.push((
            "marked pixels",
            format!("{count} have the greatest value of their type in every view, and are interpolated"),
        ));
        notes.readings.push("pixels that the detector has marked".into());
        marked.iter_mut().zip(&self.dead_pixels).for_each(|(is_marked, is_dead)| *is_marked |= is_dead);
        self.dead_pixels = marked;
    }

    /// Corrects for the `exposures` and for the scan's own `monitor`, as far as the air bears them out.
    pub(super) fn mend_flux(&mut self, exposures: Option<Flux>, monitor: Option<Flux>, notes: &mut Notes) {
        if self.data != Data::Counts || !self.air.is_empty() {
            return;
        }
        let (flux, finding) = confirmed_flux(self, exposures, monitor);
        self.findings.extend(finding);
        if flux.factors.is_empty() {
            return;
        }
        let sources = flux.sources.join(" and the ");
        notes.found.push(("flux", format!("corrected by the {sources}, which the views do not contradict")));
        notes.readings.push(format!("the file's own {sources}"));
        self.flux = self.flux.times(&flux);
        self.learnt = Learnt::default();
    }
}
