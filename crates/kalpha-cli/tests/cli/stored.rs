//! What each version of our formats has left on users' disks. The files in `stored` are never changed.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;

use crate::support::*;

const RECORD: &str = "out.npy.partial/record.json";
/// The tests give a half turn the angles of other scans.
const RECON: &str = "recon scan.h5 -o out.npy --ignore angles";
const PHASE: &str = "--delta-beta 20 --energy 20keV --distance 50mm --pixel-size 1um";

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/stored").join(name)
}

/// Copies some files of a stored folder, and gives them the time that the stored records know.
fn restore(from: &str, names: &[&str], to: &Path) {
    fs::create_dir_all(to).unwrap();
    for name in names {
        fs::copy(stored(from).join(name), to.join(name)).unwrap();
        let copy = fs::File::options().write(true).open(to.join(name)).unwrap();
        copy.set_modified(UNIX_EPOCH + Duration::from_secs(1_000_000_000)).unwrap();
    }
}

/// The scan and the settings file of version 1, and the first of two shards of `output` from the folder `work`.
fn unfinished(work: &str, output: &str) -> Place {
    let place = Place::new();
    restore("1", &["scan.npy", "settings.toml"], &place.path(""));
    restore(work, &["record.json", "journal-0", "whole"], &place.path(&format!("{output}.partial")));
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
fn volumes_of_version_1_give_their_attenuation() {
    let place = version_1();
    place.succeed("recon --config settings.toml --size 12 --pixel-size 2um --units per-mm -o anew.npy");
    for ending in ["tif", "h5", "npy", "zarr"] {
        let volume = stored(&format!("1/volumes/volume.{ending}"));
        let ended =
            Ended::of(place.command(PROGRAM).args(["calc", "v", "-o", "values.npy", "--force"]).arg(volume));
        assert_eq!(ended.status, Some(0), "{}", ended.stderr);
        let [values, anew] = ["values.npy", "anew.npy"].map(|name| read_npy(&place.path(name)));
        assert!(distance(&values, &anew) < 1e-4, "{ending}");
    }
}

#[test]
fn an_unfinished_stack_of_patterns_of_version_1_goes_on() {
    let place = Place::new();
    restore("1/patterns", &["det.geom", "cell.pdb"], &place.path(""));
    restore("1/patterns", &["record.json", "journal-0", "spool-0"], &place.path("run.h5.partial"));
    let diffract = "diffract -g det.geom -p cell.pdb -r -n 4 --cells 20,20,20 --no-noise --stack -o";
    assert_eq!(place.succeed(&format!("{diffract} run.h5"))["kept_patterns"], 2);
    place.succeed(&format!("{diffract} anew.h5"));
    for dataset in ["/data/data", "/truth/peaks/hkl"] {
        let [resumed, anew] = ["run.h5", "anew.h5"].map(|name| {
            place.succeed(&format!("calc v {name}::{dataset} -o values.npy --force"));
            read_npy(&place.path("values.npy"))
        });
        assert!(distance(&resumed, &anew) < 1e-4, "{dataset}");
    }
}

#[test]
fn a_record_of_version_1_stays_in_the_index_of_a_batch() {
    let place = version_1();
    let record = "5bfd87b2cbb9797f.json";
    restore("1/index", &[record], &place.path("volumes/index.files"));
    place.succeed("recon --config settings.toml -o volumes/{name}.npy");
    let page = fs::read_to_string(place.path("volumes/index.html")).unwrap();
    assert!(page.contains("/scans/a.npy") && page.contains("scan.npy"), "{page}");
}

#[test]
#[allow(unsafe_code)]
fn a_saved_program_of_version_1_runs() {
    for name in devices().iter().filter(|&&name| name != "cpu") {
        let device = kalpha::Device::open(name.parse().unwrap()).unwrap();
        let triple =
            kalpha::Program::load(&device, stored("1/program.bin")).unwrap().kernel("triple").unwrap();
        let mut values = kalpha::Array::from_slice(&device, &[2], &[1f32, 2.0]).unwrap();
        // SAFETY: each of the two threads takes one of the two values.
        unsafe { triple.launch([1], [2], &[(&mut values).into()]) }.unwrap();
        assert_eq!(values.to_vec().unwrap(), [3.0, 6.0]);
    }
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
        ("--center 32 --size 20 --method cgls --iterations 2", Some(3), "room for a sample"),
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
        ("--angles 0:300 --center 9 --size 128 --method cgls --iterations 2", None),
        ("--angles 0:360 --center 9", None),
        (&format!("--center 9 --size 64 {PHASE}"), None),
    ] {
        let place = begun_with_revision(flags, revision);
        assert_eq!(place.succeed(&format!("{RECON} {flags}"))["kept_slices"], 2, "{flags}");
    }
}
