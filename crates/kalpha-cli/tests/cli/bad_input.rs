use std::fs;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::support::*;

const RECON: &str = "recon scan.h5 --center 32 -o out";

#[test]
fn missing_foreign_and_truncated_files_are_refused() {
    let place = ScanFile::new(2).place();
    let whole = fs::read(place.path("scan.h5")).unwrap();
    place.fail("recon absent.h5 --center 32 -o out", 1, "absent.h5: no such file");
    place.fail("recon . --center 32 -o out", 1, "has no TIFF, EDF, PNG, FITS or raw files");
    place.succeed("recon scan.h5 --center 32 -o volume.h5");
    place.fail("recon volume.h5 --center 32 -o out", 1, "has no flat fields");
    for (bytes, expected) in
        [(&b""[..], "not an HDF5"), (b"angle,count\n0,1\n", "not an HDF5")].into_iter().chain(
            [20, 600, whole.len() / 2, whole.len() - 1]
                .map(|length| (&whole[..length], "damaged or incomplete")),
        )
    {
        fs::write(place.path("scan.h5"), bytes).unwrap();
        place.fail(RECON, 1, expected);
    }
}

#[test]
fn random_damage_never_crashes() {
    let place = ScanFile::new(1).place();
    let whole = fs::read(place.path("scan.h5")).unwrap();
    let mut random = SmallRng::seed_from_u64(11);
    for _ in 0..100 {
        let mut damaged = whole.clone();
        // The structure is at the two ends, and the frames between them.
        let at = (whole.len() + random.random_range(0..3000) - 1500) % whole.len();
        damaged[at] = random.random();
        fs::write(place.path("scan.h5"), damaged).unwrap();
        let ended = place.run("recon scan.h5 --center 32 -o out.npy --force");
        assert!(matches!(ended.status, Some(0..=2)), "byte {at}: {}", ended.stderr);
    }
}

#[test]
fn parts_that_disagree_are_refused() {
    type Spoil = fn(&mut ScanFile);
    let cases: [(Spoil, &str); 13] = [
        (
            |scan| scan.flats.as_mut().unwrap().shape = vec![1, 4, COLUMNS],
            "data_white has the shape [1, 4, 64]",
        ),
        (
            |scan| scan.darks.as_mut().unwrap().shape = vec![4, 2, COLUMNS / 2],
            "data_dark has the shape [4, 2, 32]",
        ),
        (|scan| scan.data.shape = vec![2 * VIEWS, COLUMNS], "must be [view, row, column]"),
        (|scan| scan.axes = "x:theta:y", "order x:theta:y"),
        (|scan| scan.flats = None, "no flat fields"),
        (|scan| std::mem::swap(&mut scan.flats, &mut scan.darks), "no brighter than the dark"),
        (|scan| scan.angles = None, "has no angles"),
        (
            |scan| scan.angles.as_mut().unwrap().push(180.0),
            "has 101 angles, but scan.h5::/exchange/data has 100 views",
        ),
        (|scan| scan.angles.as_mut().unwrap()[4] = f32::NAN, "view 4 is NaN"),
        (|scan| scan.unit = Some("rad"), "may be degrees"),
        (|scan| scan.angles.as_mut().unwrap().fill(0.0), "same direction"),
        (|scan| scan.unit = Some("mm"), "angles are in `mm`"),
        (|scan| scan.data.values[70 * 2 * COLUMNS..].fill(0.0), "aborted"),
    ];
    for (spoil, expected) in cases {
        ScanFile::new(2).changed(spoil).place().fail(RECON, 1, expected);
    }
}

#[test]
fn wrong_usage_names_the_flag() {
    let place = ScanFile::new(2).place();
    for (flags, expected) in [
        ("-o out --center middle", "--center"),
        ("-o out --views 0:101", "0:100"),
        ("-o out --air 32", "--air"),
        ("-o out --allow-gaps", "--allow-gaps"),
        ("-o out --flats scan.h5 --data transmission", "--flats"),
        ("-o out --center 64", "off the detector"),
        ("-o out --center -3", "off the detector"),
        ("-o out --center nan", "off the detector"),
        ("-o out --center 32 --rows 1:3", "this scan's rows, 0:2"),
        ("-o out --center 32 --rows 1:1", "--rows 1:1"),
        ("-o out --center 32 --rows -5:", "--rows"),
        ("-o out --center 32 --size 0", "--size"),
        ("-o out --center 32 --threads 0", "--threads"),
        ("-o out --center 32 --memory 8", "unit"),
        ("-o out --center 32 --device gpu", "not a device"),
        ("-o out --center 32 --filter sharp", "shepp-logan"),
        ("-o out.png --center 32", "cannot write .png"),
    ] {
        place.fail(&format!("recon scan.h5 {flags}"), 2, expected);
    }
}

#[test]
fn an_absent_device_is_not_replaced() {
    let place = ScanFile::new(1).place();
    for device in ["cuda:99", "opencl:99.0", "opencl:0.99"] {
        place.fail(&format!("{RECON} --device {device}"), 1, &format!("device {device} cannot be used"));
    }
    let ended = place.run(&format!("{RECON} --device cuda:99 --json"));
    assert!(serde_json::from_str::<serde_json::Value>(&ended.stdout).unwrap()["error"].is_string());
}

#[test]
fn outputs_and_inputs_are_protected() {
    let place = ScanFile::new(1).place();
    place.succeed(RECON);
    place.fail(RECON, 1, "--force");
    place.succeed(&format!("{RECON} --force"));
    place.fail("recon scan.h5 --center 32 -o out/../scan.h5 --force", 1, "is an input");
    place.fail("recon scan.h5 --center 32 -o scan.h5/out.npy", 1, "cannot be written");
}

/// A limit on the size of files makes writes fail in the middle, as a disk that fills does.
#[cfg(unix)]
#[test]
fn a_write_that_fails_leaves_nothing() {
    let place = ScanFile::new(40).place();
    for output in ["out", "out.npy", "out.h5", "out.tif"] {
        let script = format!("trap '' XFSZ; ulimit -f 12; exec \"$0\" recon scan.h5 --center 32 -o {output}");
        let ended = Ended::of(place.command("sh").args(["-c", &script, PROGRAM]));
        assert!(ended.stderr.contains(&format!("{output}: cannot be written")), "{}", ended.stderr);
        assert_eq!((ended.status, place.names("")), (Some(1), vec!["scan.h5".to_owned()]));
    }
}
