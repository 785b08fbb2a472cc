//! Runs `interop.py`, in which h5py, NumPy and tifffile write our inputs and read our outputs.

use crate::support::*;

#[test]
fn other_libraries_agree_with_our_files() {
    let place = Place::new();
    let imports = place.command("python3").args(["-c", "import h5py, numpy, tifffile"]).output();
    if !imports.is_ok_and(|output| output.status.success()) {
        return skipped("python3 lacks h5py, numpy or tifffile");
    }
    std::fs::write(place.path("interop.py"), include_str!("interop.py")).unwrap();
    let ended = Ended::of(place.command("python3").args(["interop.py", PROGRAM]));
    assert_eq!(ended.status, Some(0), "{}", ended.stderr);
}
