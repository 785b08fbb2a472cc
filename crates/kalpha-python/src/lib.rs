//! The native half of the Python package. It is private: `python/kalpha` has the signatures and their documentation.
//!
//! Options and reports cross as JSON, and arrays by their addresses. All work is done without the interpreter's lock.

mod arrays;
mod calc;
mod calls;
mod devices;
mod diffraction;
mod fft;
mod keywords;
mod messages;
mod plans;
mod programs;
mod scans;
mod stitching;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

/// Runs the command line. `launcher` is how the command starts another of itself.
#[pyfunction]
fn main(py: Python, launcher: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| kalpha_cli::run(launcher, arguments))
}

/// What stands for an option's value in the command's help. That of a switch is empty, and a key that is no option has none.
#[pyfunction]
fn value_name_of(key: &str) -> Option<&'static str> {
    kalpha::internal::parameters::find(key).map(|parameter| parameter.syntax.value_name.unwrap_or_default())
}

#[pymodule]
fn _kalpha(module: &Bound<PyModule>) -> PyResult<()> {
    calls::note_process();
    // NVRTC may be among the installed packages. The working folder is no place to load a library from.
    let folders = module.py().import("sys")?.getattr("path")?.try_iter()?;
    let folders = folders.filter_map(|folder| folder.ok()?.extract::<PathBuf>().ok());
    kalpha::internal::look_for_nvrtc_in(folders.filter(|folder| folder.is_absolute()).collect());
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(value_name_of, module)?)?;
    module.add_function(wrap_pyfunction!(devices::all_devices, module)?)?;
    module.add_function(wrap_pyfunction!(devices::devices, module)?)?;
    module.add_function(wrap_pyfunction!(scans::survey, module)?)?;
    module.add_function(wrap_pyfunction!(scans::read, module)?)?;
    module.add_function(wrap_pyfunction!(stitching::stitch, module)?)?;
    module.add_function(wrap_pyfunction!(stitching::parts_of_stack, module)?)?;
    module.add_function(wrap_pyfunction!(stitching::reconstruct_stack, module)?)?;
    module.add_function(wrap_pyfunction!(plans::in_radians, module)?)?;
    module.add_function(wrap_pyfunction!(fft::next_fast_length, module)?)?;
    module.add_class::<devices::Device>()?;
    module.add_class::<scans::Scan>()?;
    module.add_class::<plans::Geometry>()?;
    module.add_class::<plans::Projector>()?;
    module.add_class::<plans::ReconPlan>()?;
    module.add_class::<programs::Program>()?;
    module.add_class::<programs::Kernel>()?;
    module.add_class::<fft::Fft>()?;
    module.add_class::<calc::Line>()?;
    module.add_class::<diffraction::Simulator>()
}
