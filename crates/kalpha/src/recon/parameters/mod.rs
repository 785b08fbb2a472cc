//! Every option of a scan and of its reconstruction, written once.
//!
//! A [`Parameter`] is a row of the table in `table.rs`. From the rows come the command's flags and their help, the keys of
//! settings files, Python's keywords and their types, the spelling of options in Python's messages, and the part that each
//! option has in the identity of unfinished work.
//!
//! ```text
//! a flag's word, or a keyword's JSON > Kind (parses) > the row's setter > Arguments > ScanOptions and ReconOptions
//! ```

mod arguments;
mod calc;
mod identity;
mod kinds;
pub mod quantities;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod values;

use std::ffi::OsStr;
use std::sync::LazyLock;

use serde_json::Value;

pub use self::arguments::Arguments;
use self::identity::InIdentity;
pub(super) use self::identity::settings_as_asked;
pub use self::kinds::parse_energy;
pub use self::syntax::{Syntax, path_of_keyword};
pub use self::values::{AngleRange, Radians, array_in_radians};

/// One option.
pub struct Parameter {
    /// Its flag without the dashes, which is also its key in a settings file.
    pub key: &'static str,
    /// The commands and functions that take it follow from its group.
    pub group: Group,
    /// What it does, in words that make sense alone.
    pub help: &'static str,
    /// How its value is written.
    pub syntax: Syntax,
    in_identity: InIdentity,
    set: Setter,
}

/// Parses a value and stores it. The error says what to give instead.
type Setter = Box<dyn Fn(&mut Arguments, Given) -> Result<(), String> + Send + Sync>;

/// A value as the user gave it.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    /// The word after a flag. A switch has an empty one. A bare angle is in degrees.
    Word(&'a OsStr),
    /// A keyword's value from Python. A bare number is in metres, radians or keV.
    Keyword(&'a Value),
}

/// Options that are taken or refused together.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Group {
    /// The column of the rotation axis.
    Center,
    /// The tilt of the rotation axis.
    Tilt,
    /// The rows that are worked on.
    Rows,
    /// The side of a slice.
    Size,
    /// Where a scan's parts are, and what its values are.
    Sources,
    /// The angles or vectors of the views.
    Angles,
    /// The shape of the beam, and the lengths.
    Beam,
    /// Which findings of the checks stop the work.
    Checks,
    /// What is done to the views, up to the ring filter.
    Corrections,
    /// What is done to the views after the ring filter.
    LateCorrections,
    /// What goes with a one-liner.
    OneLiners,
    /// The method of reconstruction.
    Method,
    /// The windows of a time series.
    Series,
    /// What is made of the slices.
    Output,
    /// The number type and the compression of the files.
    Storage,
    /// The web page about a reconstruction.
    Report,
}

impl Group {
    /// Every group.
    pub const ALL: &[Self] = &[
        Self::Center,
        Self::Tilt,
        Self::Rows,
        Self::Size,
        Self::Sources,
        Self::Angles,
        Self::Beam,
        Self::Checks,
        Self::Corrections,
        Self::LateCorrections,
        Self::OneLiners,
        Self::Method,
        Self::Series,
        Self::Output,
        Self::Storage,
        Self::Report,
    ];
}

/// All options, in the order in which the help shows them.
pub fn all() -> &'static [Parameter] {
    static ALL: LazyLock<Vec<Parameter>> = LazyLock::new(table::rows);
    &ALL
}

/// The options of some groups.
pub fn of_groups(groups: &[Group]) -> impl Iterator<Item = &'static Parameter> {
    all().iter().filter(|parameter| groups.contains(&parameter.group))
}

/// The option with this key.
pub fn find(key: &str) -> Option<&'static Parameter> {
    all().iter().find(|parameter| parameter.key == key)
}

impl Parameter {
    /// Its name in Python.
    pub fn keyword(&self) -> String {
        self.key.replace('-', "_")
    }

    /// Parses a value and stores it. The error says what to give instead, and does not name the option.
    pub fn set(&self, arguments: &mut Arguments, value: Given) -> Result<(), String> {
        (self.set)(arguments, value)
    }
}
