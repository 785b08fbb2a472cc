//! From a scan to slices, one slab of detector rows at a time.
//!
//! The folders follow the data:
//!
//! | Folder | Job |
//! |---|---|
//! | `parameters` | The table of options, from which the flags and Python's keywords are made |
//! | `setup` | What the options mean for one scan |
//! | `calibrate` | Finding the centre and the tilt of the rotation axis, and the shifts of the views |
//! | `read` | Slabs of raw rows, with their flats and darks |
//! | `correct` | One file for each correction, and the list that orders them |
//! | `schedule` | The sizes of slabs, the order of the rows, and the plan that is stored for resuming |
//! | `run` | One device's loop, and the sharing of tasks among devices |
//! | `output` | Files, memory, integers and the HTML report |
//! | `preview` | Parts of a volume on demand, redoing only the stages that a change of options affects |
//! | `sweep` | Trials at several values of an option, and their sheet |
//!
//! Beside those, `correcting` runs only the corrections, `following` works on a scan that is still being written, and `stack` on one in parts.
//!
//! A *raw row* is a row of the detector. Any other *row* is a row of the binned frames, which gives one slice unless rays
//! cross slices. A *task* is the least range of slices that is made and stored by itself.

#[cfg(test)]
mod block_tests;
mod calibrate;
mod correct;
mod correcting;
mod following;
mod options;
mod output;
pub mod parameters;
mod preview;
mod read;
mod reconstructor;
mod report;
mod run;
mod schedule;
mod setup;
mod stack;
mod sweep;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod truncated_tests;
#[cfg(test)]
mod wide_tests;

pub use self::calibrate::{Alignment, align, align_to, find_center, find_center_ahead};
pub use self::following::EarlyChecks;
pub use self::options::ReconOptions;
pub use self::output::missing_shards;
pub use self::preview::{Prepared, Previewer, RawFrames};
pub use self::reconstructor::{Reconstructor, reconstruct, reconstruct_to};
pub use self::report::Report;
pub use self::sweep::{Sweep, SweepReport, Trial, sweep_center, sweep_lamino};
