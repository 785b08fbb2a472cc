//! The language of one-liners: the body of an OpenCL C kernel that runs once for each pixel. Internal to
//! `kalpha`: nothing here is stable.
//!
//! ```text
//! text - syntax -> tree - check -> Program -+- emit ------> statements for a GPU kernel
//!                                           +- interpret -> results on the CPU
//!                                           '- lint ------> warnings
//! ```
//!
//! A [`Program`] is a flat list of scalar steps. Vectors, narrow types, most built-in functions, borders and all
//! safety checks are spelled out in those steps once, so the back ends have little to agree on.

mod arithmetic;
mod check;
mod diagnostic;
mod emit;
mod interpret;
mod lint;
mod program;
mod syntax;
#[cfg(test)]
mod tests;
mod types;

pub use arithmetic::{exponential, log_of_normal};
pub use check::{Border, Part, Settings, compile};
pub use emit::Parameter;
pub use interpret::{Fault, Machine, Pixels, Stretch, prefetch};
pub use program::Program;
pub use types::Scalar;

/// The most input images.
pub const MOST_INPUTS: usize = 64;
/// The most named numbers. With the inputs, they fit the kernel arguments that every OpenCL device allows.
pub const MOST_DEFINES: usize = 24;
/// The most rounds of all loops together, for one pixel.
const MOST_ROUNDS: i64 = 100_000;
const MOST_BYTES: usize = 32_768;
const MOST_DEPTH: usize = 128;
const MOST_STEPS: usize = 20_000;
/// The most numbers in all arrays together.
const MOST_ELEMENTS: usize = 1024;
