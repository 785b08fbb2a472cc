//! Puts the package together as a wheel has it, and runs its tests.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::io::Write;
use std::path::Path;
use std::process::Command;

const NEEDED: &str = "astra, h5py, numpy, pytest, scipy";

#[test]
fn the_python_package_passes_its_tests() {
    if !Command::new("python3")
        .args(["-c", &format!("import {NEEDED}")])
        .output()
        .is_ok_and(|ended| ended.status.success())
    {
        assert!(std::env::var_os("CI").is_none(), "CI must not skip a test: python3 lacks one of {NEEDED}");
        return writeln!(std::io::stderr(), "SKIPPED: python3 lacks one of {NEEDED}").unwrap();
    }
    let (source, site) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../../python"), tempfile::tempdir().unwrap());
    let (package, library) = (
        site.path().join("kalpha"),
        std::env::current_exe().unwrap().with_file_name(format!("{DLL_PREFIX}_kalpha{DLL_SUFFIX}")),
    );
    std::fs::create_dir(&package).unwrap();
    std::fs::copy(library, package.join(if cfg!(windows) { "_kalpha.pyd" } else { "_kalpha.abi3.so" }))
        .unwrap();
    for file in source.join("kalpha").read_dir().unwrap().flatten().filter(|file| file.path().is_file()) {
        std::fs::copy(file.path(), package.join(file.file_name())).unwrap();
    }
    let mut pytest = Command::new("python3");
    pytest.args(["-B", "-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider"]).arg(source.join("tests"));
    assert!(pytest.env("PYTHONPATH", site.path()).current_dir(&site).status().unwrap().success());
}
