//! One-liners: per-pixel code in OpenCL C, checked once and run on any device.
//!
//! ```
//! use kalpha::calc::{Line, LineOptions, LinePlan};
//! use kalpha::{Array, Device};
//!
//! # fn main() -> kalpha::Result<()> {
//! let device = Device::auto()?;
//! let frames = Array::<u16>::from_slice(&device, &[2, 1, 2], &[10, 20, 30, 40])?;
//! let flat = Array::<f32>::from_slice(&device, &[1, 2], &[10.0, 40.0])?;
//! let mut out = Array::zeros(&device, &[2, 1, 2])?;
//!
//! let line = Line::with("gain * v / in_1_px", &LineOptions::default().define("gain", 2.0))?;
//! let mut plan = LinePlan::new(&device, &line);
//! plan.run(&[(&frames).into(), (&flat).into()], &mut out)?;
//! assert_eq!(out.to_vec()?, [2.0, 1.0, 6.0, 2.0]);
//! # Ok(())
//! # }
//! ```
//!
//! The last two axes of an array are a frame, and any others count the frames. A single frame serves every frame
//! of the other inputs. Pixels are seen as `float`, whatever their type. `docs/one-liners.md` has the language.

mod job;
mod line;
mod plan;
mod stack;
#[cfg(test)]
mod tests;

pub use self::job::{FileOptions, FileReport, NumberType, Reduction, apply_to_files, apply_to_files_with};
pub use self::line::{Border, Line, LineOptions};
pub use self::plan::{Input, LinePlan};
