//! Tests of the real binary.

mod bad_input;
mod calc;
mod center;
mod commands;
mod devices;
mod diffract;
mod interop;
mod real_data;
mod recon;
mod resume;
mod solvers;
mod stored;
mod support;
