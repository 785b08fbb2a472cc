//! The options of `calc` on files, which take the same kinds of value as those of a reconstruction.

use super::Given;
use super::kinds::{parse_ends, parse_slice};
use crate::calc::FileOptions;

impl FileOptions {
    /// The keys that [`FileOptions::with`] takes.
    #[doc(hidden)]
    pub const KEYS: [&str; 7] = ["frames", "rows", "columns", "reduce", "dtype", "range", "percentiles"];

    /// Sets the option with this `key` from a flag's word or from a keyword's value. The error is the remedy.
    #[doc(hidden)]
    pub fn with(self, key: &str, given: Given) -> std::result::Result<Self, String> {
        let without_step = |given| match parse_slice(given)? {
            [start, stop, None | Some(1)] => Ok([start, stop]),
            _ => Err("give START:STOP, with no step".to_owned()),
        };
        let name = || given.text().ok_or("give its name");
        let remedy = |error: crate::Error| error.to_string();
        Ok(match key {
            "frames" => parse_slice(given)
                .map(|[start, stop, step]| self.frames(start, stop, step.unwrap_or(1).max(0) as usize))?,
            "rows" => without_step(given).map(|[start, stop]| self.rows(start, stop))?,
            "columns" => without_step(given).map(|[start, stop]| self.columns(start, stop))?,
            "reduce" => self.reduce(name()?.parse().map_err(remedy)?),
            "dtype" => self.dtype(name()?.parse().map_err(remedy)?),
            "range" => parse_ends(given, "give LOW:HIGH, as in -0.001:0.005")
                .map(|[low, high]| self.range(low, high))?,
            _ => parse_ends(given, "give LOW:HIGH, as in 0.1:99.9")
                .map(|[low, high]| self.percentiles(low, high))?,
        })
    }
}
