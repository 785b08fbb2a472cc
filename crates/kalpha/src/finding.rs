//! What a check has found, and what follows from it.

use serde_json::{Value, json};

use crate::choices::named_choices;
use crate::error::{Result, error};

named_choices! {
    /// One of the checks of a scan against itself.
    Check, "check" {
        /// Other angles fit the views clearly better, or opposite views disagree.
        #[default]
        Angles = "angles",
        /// A fan or a cone turns the other way.
        RotationSense = "rotation-sense",
        /// The rotation axis lies along the rows.
        AxisDirection = "axis-direction",
        /// The sample is in some flats, or they are too dim.
        Flats = "flats",
        /// The beam is on in some darks.
        Darks = "darks",
        /// Air is far from a transmission of 1.
        AirLevel = "air-level",
        /// The air changes through the scan.
        BeamDrift = "beam-drift",
        /// The rotation axis leans.
        Tilt = "tilt",
        /// Views are displaced.
        Motion = "motion",
        /// The sample is wider than the view.
        Truncated = "truncated",
        /// Pixels are at the detector's greatest value.
        Saturation = "saturation",
        /// The centre that was given is not that of the views.
        Center = "center",
    }
}

/// Something in a scan that contradicts its description, or that makes its volume less than right.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// The check that found it.
    pub check: Check,
    /// What was measured, what that does to the volume, and what mends it. The wording may change.
    pub message: String,
    /// Whether it stops the work, unless its check is [ignored](crate::ReconOptions::ignore).
    pub stops: bool,
    /// The changes of options that the message advises. It is empty if no option is known to mend the fault.
    #[doc(hidden)]
    pub remedy: Vec<Change>,
}

/// A change of one option, which is named by its key.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase", tag = "change")]
#[allow(missing_docs, reason = "each field is the option's key, or the word that follows its flag")]
pub enum Change {
    /// Gives the option this word. That of a switch is empty.
    Set { key: &'static str, word: String },
    /// Leaves the option out.
    Unset { key: &'static str },
    /// Adds an item to the option's list, or takes it out if it is there.
    Toggle { key: &'static str, word: &'static str },
    /// Changes the sign of the option's value.
    Negate { key: &'static str },
}

impl Change {
    pub(crate) fn set(key: &'static str, word: impl ToString) -> Self {
        Self::Set { key, word: word.to_string() }
    }
}

impl Finding {
    pub(crate) fn warning(check: Check, message: String) -> Self {
        Self { check, message, stops: false, remedy: Vec::new() }
    }

    pub(crate) fn stop(check: Check, message: String) -> Self {
        Self { check, message, stops: true, remedy: Vec::new() }
    }

    pub(crate) fn mended_by(self, changes: impl IntoIterator<Item = Change>) -> Self {
        Self { remedy: changes.into_iter().collect(), ..self }
    }

    /// Some findings as the command prints them and as Python reads them.
    #[doc(hidden)]
    pub fn list_to_json(findings: &[Self]) -> Value {
        findings
            .iter()
            .map(|finding| json!({ "check": finding.check.name(), "message": finding.message }))
            .collect()
    }
}

pub(crate) fn messages(findings: &[Finding]) -> impl Iterator<Item = String> {
    findings.iter().map(|finding| finding.message.clone())
}

/// Which findings stop the work.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// The checks whose findings stop nothing.
    pub ignored: Vec<Check>,
    /// Whether every other finding stops the work.
    pub is_strict: bool,
}

impl Policy {
    /// Whether the work goes on in spite of wrong flats, wrong darks or the wrong kind of data.
    pub(crate) fn ignores_levels(&self) -> bool {
        [Check::Flats, Check::Darks, Check::AirLevel].iter().any(|check| self.ignored.contains(check))
    }
    /// Gives the error for the first of some `findings` that stops the work.
    pub(crate) fn judge(&self, findings: &[Finding]) -> Result<()> {
        let heeded = || findings.iter().filter(|finding| !self.ignored.contains(&finding.check));
        let first = heeded().find(|finding| finding.stops).or_else(|| heeded().find(|_| self.is_strict));
        let Some(Finding { check, message, stops, .. }) = first else { return Ok(()) };
        let or_lenient = if *stops { "" } else { ", or leave out --strict" };
        Err(error!(Input, "{message}. To go on all the same, add --ignore {check}{or_lenient}")
            .with_findings(findings))
    }
}
