//! What each version of our formats has left on users' disks. The files in `stored` are never changed.

use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use crate::support::*;

const RECORD: &str = "out.npy.partial/record.json";

/// A scan, a settings file, and the first of two shards.
fn version_1() -> Place {
    let place = Place::new();
    fs::create_dir(place.path("out.npy.partial")).unwrap();
    for (name, bytes) in [
        ("scan.npy", &include_bytes!("stored/1/scan.npy")[..]),
        ("settings.toml", include_bytes!("stored/1/settings.toml")),
        (RECORD, include_bytes!("stored/1/record.json")),
        ("out.npy.partial/journal-0", include_bytes!("stored/1/journal-0")),
        ("out.npy.partial/whole", include_bytes!("stored/1/whole")),
    ] {
        fs::write(place.path(name), bytes).unwrap();
    }
    let scan = fs::File::options().write(true).open(place.path("scan.npy")).unwrap();
    scan.set_modified(UNIX_EPOCH + Duration::from_secs(1_000_000_000)).unwrap();
    place
}

#[test]
fn settings_and_unfinished_work_of_version_1_go_on() {
    let place = version_1();
    assert_eq!(place.succeed("recon --config settings.toml")["kept_slices"], 2);
    assert_eq!(place.succeed("recon --config settings.toml -o anew.npy")["filter"], "hann");
    let [resumed, anew] = ["out.npy", "anew.npy"].map(|name| read_npy(&place.path(name)));
    assert!(distance(&resumed, &anew) < 1e-5);
}

#[test]
fn the_work_of_a_newer_version_is_not_dropped_unasked() {
    let place = version_1();
    fs::write(place.path(RECORD), r#"{"kalpha_resume": 1000}"#).unwrap();
    fs::write(place.path("out.npy.partial/journal-0"), "what this version cannot read").unwrap();
    place.fail("recon --config settings.toml", 1, "from a newer kalpha");
    assert_eq!(place.succeed("recon --config settings.toml --force")["kept_slices"], 0);
}
