//! Puts the package together as a wheel has it, and runs its tests.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::io::Write;
use std::path::Path;
use std::process::Command;

const NEEDED: &str = "astra, h5py, numpy, pytest, scipy";

/// The files of tests are run in two halves, side by side.
#[test]
fn the_python_package_passes_the_first_half_of_its_tests() {
    run_half(0);
}

#[test]
fn the_python_package_passes_the_second_half_of_its_tests() {
    run_half(1);
}

fn run_half(half: usize) {
    if !Command::new("python3")
        .args(["-c", &format!("import {NEEDED}")])
        .output()
        .is_ok_and(|ended| ended.status.success())
    {
        assert!(std::env::var_os("CI").is_none(), "CI must not skip a test: python3 lacks one of {NEEDED}");
        // Unlike `eprintln!`, this gets past the capture of a test's output.
        let _ = writeln!(std::io::stderr(), "SKIPPED: python3 lacks one of {NEEDED}");
        return;
    }
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../python");
    let site = tempfile::tempdir().unwrap();
    let package = site.path().join("kalpha");
    let library = std::env::current_exe().unwrap().with_file_name(format!("{DLL_PREFIX}_kalpha{DLL_SUFFIX}"));
    std::fs::create_dir(&package).unwrap();
    std::fs::copy(library, package.join(if cfg!(windows) { "_kalpha.pyd" } else { "_kalpha.abi3.so" }))
        .unwrap();
    for file in source.join("kalpha").read_dir().unwrap().flatten().filter(|file| file.path().is_file()) {
        std::fs::copy(file.path(), package.join(file.file_name())).unwrap();
    }
    let mut files: Vec<_> = source
        .join("tests")
        .read_dir()
        .unwrap()
        .flatten()
        .filter(|file| file.file_name().to_string_lossy().starts_with("test_"))
        .map(|file| file.path())
        .collect();
    files.sort();
    let mut pytest = Command::new("python3");
    pytest
        .args(["-B", "-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider"])
        .args(files.iter().skip(half).step_by(2));
    assert!(pytest.env("PYTHONPATH", site.path()).current_dir(&site).status().unwrap().success());
}
