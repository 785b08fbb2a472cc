//! What is done to projections before they are reconstructed: the choices, and what follows from them on the host.

mod phase;
pub(crate) mod rings;
mod smoothing;

use std::path::Path;

use kalpha_io::scan::Quantities;
use serde_json::{Value, json};

pub(crate) use self::phase::Phase;
use crate::Geometry;
use crate::choices::named_choices;
use crate::error::{Result, error};

const USUAL_ZINGER_THRESHOLD: f64 = 0.02;
const USUAL_RING_WIDTH: usize = 30;
const WIDEST_RING: usize = 500;
const HIGHEST_POWER: usize = 8;

named_choices! {
    /// A way to remove the stripes in sinograms that become rings in slices.
    Rings, "way to remove rings" {
        /// They stay.
        #[default]
        None = "none",
        /// After Vo, Atwood and Drakopoulos: dead columns are interpolated, and each column's sorted values are made like
        /// those of its neighbours. It treats stripes that depend on the intensity.
        Vo = "vo",
        /// After Münch and others: what hardly changes with the angle is damped, at each scale of a wavelet transform.
        Wavelet = "wavelet",
        /// Each column's mean is made like that of its neighbours.
        Mean = "mean",
    }
}

/// As the caller has stated them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Choices {
    pub zingers: bool,
    pub zinger_threshold: Option<f64>,
    pub rings: Rings,
    pub ring_width: Option<usize>,
    pub delta_beta: Option<f64>,
    pub energy: Option<f64>,
    pub distance: Option<f64>,
    pub hardening: Option<Vec<f64>>,
}

/// Choices that fit a scan, with their defaults filled in.
#[derive(Debug, Clone)]
pub(crate) struct Corrections {
    /// The threshold.
    pub zingers: Option<f64>,
    /// With the width, in raw pixels.
    pub rings: Option<(Rings, usize)>,
    pub phase: Option<Phase>,
    pub hardening: Option<Vec<f64>>,
}

impl Choices {
    /// `scan` is the name of one, and what it states.
    pub fn check(&self, scan: (&Path, &Quantities), geometry: &Geometry) -> Result<Corrections> {
        let is_polynomial = |terms: &Vec<f64>| {
            terms.len() <= HIGHEST_POWER
                && terms.iter().all(|&term| (term as f32).is_finite())
                && terms.iter().any(|&term| term != 0.0)
        };
        let problems = [
            (self.zinger_threshold.is_some() && !self.zingers, "--zinger-threshold does nothing without --zingers".into()),
            (
                self.zinger_threshold.is_some_and(|threshold| !(threshold > 0.0 && threshold <= 10.0)),
                "--zinger-threshold is a step in transmission, not in counts: above 0, and at most 10".into(),
            ),
            (self.ring_width.is_some() && self.rings == Rings::None, "--ring-width does nothing without --rings".into()),
            (
                self.ring_width.is_some_and(|width| !(2..=WIDEST_RING).contains(&width)),
                format!("--ring-width must be from 2 to {WIDEST_RING} pixels"),
            ),
            (
                self.hardening.as_ref().is_some_and(|terms| !is_polynomial(terms)),
                format!("--hardening takes 1 to {HIGHEST_POWER} finite coefficients, of p, p² and so on, which are not all 0"),
            ),
            (
                self.hardening.as_ref().is_some_and(|terms| terms.first() == Some(&1.0) && terms[1..].iter().all(|&term| term == 0.0)),
                "--hardening 1 changes nothing. Give the coefficient of p² too, as in 1,0.05".into(),
            ),
            (
                self.hardening.as_ref().is_some_and(|terms| terms.first().is_some_and(|&slope| slope <= 0.0)),
                "--hardening starts with the coefficient of p, which must be above 0. There is no constant term".to_owned(),
            ),
        ];
        if let Some((_, problem)) = problems.into_iter().find(|(is_wrong, _)| *is_wrong) {
            return Err(error!(Argument, "{problem}"));
        }
        Ok(Corrections {
            zingers: self.zingers.then(|| self.zinger_threshold.unwrap_or(USUAL_ZINGER_THRESHOLD)),
            rings: (self.rings != Rings::None)
                .then(|| (self.rings, self.ring_width.unwrap_or(USUAL_RING_WIDTH))),
            phase: Phase::new(self, scan, geometry)?,
            hardening: self.hardening.clone(),
        })
    }
}

impl Corrections {
    pub fn provenance(&self) -> [(&'static str, Value); 4] {
        [
            ("zingers", self.zingers.map(|threshold| json!({ "threshold": threshold })).into()),
            (
                "rings",
                self.rings.map(|(method, width)| json!({ "method": method.name(), "width": width })).into(),
            ),
            ("paganin", self.phase.as_ref().map(Phase::provenance).into()),
            ("hardening", self.hardening.clone().into()),
        ]
    }
}
