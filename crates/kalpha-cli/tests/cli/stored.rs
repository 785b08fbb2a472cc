//! What each version of our formats has left on users' disks. The files in `stored` are never changed.

use std::fs;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;

use crate::support::*;

const RECORD: &str = "out.npy.partial/record.json";
/// The tests give a half turn the angles of other scans.
const RECON: &str = "recon scan.h5 -o out.npy --ignore angles";
const PHASE: &str = "--delta-beta 20 --energy 20keV --distance 50mm --pixel-size 1um";

/// The scan and the settings file of version 1, and the first of two shards of `output` from the folder `work`.
fn unfinished(work: &str, output: &str) -> Place {
    let place = Place::new();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/stored");
    let workplace = place.path(&format!("{output}.partial"));
    fs::create_dir(&workplace).unwrap();
    for name in ["scan.npy", "settings.toml"] {
        fs::copy(stored.join("1").join(name), place.path(name)).unwrap();
    }
    for name in ["record.json", "journal-0", "whole"] {
        fs::copy(stored.join(work).join(name), workplace.join(name)).unwrap();
    }
    let scan = fs::File::options().write(true).open(place.path("scan.npy")).unwrap();
    scan.set_modified(UNIX_EPOCH + Duration::from_secs(1_000_000_000)).unwrap();
    place
}

fn version_1() -> Place {
    unfinished("1", "out.npy")
}

/// In version 1, a stack's values move with the length of the scan's path, so that is the same here as it was then.
/// Version 2 goes on wherever the scan is.
#[cfg(target_os = "linux")]
#[test]
fn an_unfinished_tiff_stack_of_each_version_goes_on() {
    for (work, scan) in [("1/stack", "/proc/self/cwd/scan.npy"), ("2/stack", "scan.npy")] {
        let place = unfinished(work, "out.tif");
        assert_eq!(
            place.succeed(&format!("recon {scan} --config settings.toml -o out.tif"))["kept_slices"],
            2,
            "{work}"
        );
        place.succeed("calc v out.tif -o resumed.npy");
        place.succeed("recon --config settings.toml -o anew.npy");
        let [resumed, anew] = ["resumed.npy", "anew.npy"].map(|name| read_npy(&place.path(name)));
        assert!(distance(&resumed, &anew) < 1e-5, "{work}");
    }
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

/// The first of two shards of `out.npy`, whose record is changed to state this `revision` of the algorithms, or none.
fn begun_with_revision(flags: &str, revision: Option<u32>) -> Place {
    let place = ScanFile::new(4).place();
    place.succeed(&format!("{RECON} {flags} --shard 0/2"));
    let mut record: Value = serde_json::from_slice(&fs::read(place.path(RECORD)).unwrap()).unwrap();
    let plan = record["plan"].as_object_mut().unwrap();
    plan.remove("revision").unwrap();
    plan.extend(revision.map(|revision| ("revision".to_owned(), revision.into())));
    fs::write(place.path(RECORD), record.to_string()).unwrap();
    place
}

#[test]
fn unfinished_work_of_another_algorithm_is_refused_with_the_reason() {
    for (flags, revision, reason) in [
        ("--angles 0:300 --center 9", None, "turn with gaps"),
        (&format!("--angles 0:360 --center 9 {PHASE}"), None, "phase retrieval"),
        ("--center 22", None, "wide enough"),
        ("--center 9", Some(1000), "newer than this one"),
    ] {
        let place = begun_with_revision(flags, revision);
        let command = format!("{RECON} {flags}");
        assert!(place.fail(&command, 1, reason).contains("add --force"));
        place.fail(&format!("{command} --shard 1/2"), 1, reason);
        assert_eq!(place.succeed(&format!("{command} --force"))["kept_slices"], 0);
    }
}

#[test]
fn unfinished_work_goes_on_if_its_algorithm_is_unchanged() {
    for (flags, revision) in [
        ("--angles 0:300 --center 9", Some(1)),
        ("--angles 0:300 --center 9 --size 64 --method cgls --iterations 2", None),
        ("--angles 0:360 --center 9", None),
        (&format!("--center 9 --size 64 {PHASE}"), None),
    ] {
        let place = begun_with_revision(flags, revision);
        assert_eq!(place.succeed(&format!("{RECON} {flags}"))["kept_slices"], 2, "{flags}");
    }
}
