use crate::support::*;

#[test]
fn mistakes_are_refused_and_leave_nothing() {
    let place = ScanFile::new(3).place();
    for (arguments, status, expected) in [
        ("'v * gian' scan.h5 --define gain=2", 2, "Did you mean `gain`?\n  v * gian\n      ^^^^"),
        ("'v + in_1_px' scan.h5", 2, "needs 2 input(s), not 1"),
        ("'v + in_1_px' scan.h5 scan.h5::/exchange/data_dark", 1, "data_dark) has 2 frames, but in_0"),
        (
            "'IMG_VAL(x, y + 1, in_0)' scan.h5",
            1,
            "frame 0, at pixel x=0, y=2, this reads outside in_0 (scan.h5::",
        ),
        ("'v' scan.h5 --define gain=2", 2, "no line uses `gain`"),
        ("'v * x' scan.h5 --define x=2", 2, "already has a meaning"),
        ("'v * a' scan.h5 --define a=2 --define a=3", 2, "twice"),
        ("'v * a' scan.h5 --define a=1,5", 2, "must be one number"),
        ("'x % a' scan.h5 --define a=1.5", 2, "cannot be 1.5"),
        ("'v' scan.h5 --border wrap", 2, "does nothing"),
        ("'v' scan.h5 --memory 1KiB", 1, "Raise --memory"),
        ("scan.h5 'v * 2'", 2, "where the line belongs"),
    ] {
        place.fail(&format!("calc {arguments} -o out.h5"), status, expected);
    }
    place.fail("calc v scan.h5 -o scan.h5 --force", 1, "is an input");
}

#[test]
fn the_source_has_none_of_the_text_and_no_value_of_a_define() {
    let place = ScanFile::new(1).place();
    let show = |value: &str| {
        place
            .run(&format!(
                "calc 'float mine = -v; /* secret */ mine * gain' --define gain={value} --show-source"
            ))
            .stdout
    };
    let source = show("2");
    assert!(
        source.contains("__kernel") && !["mine", "secret", "gain"].iter().any(|word| source.contains(word))
    );
    assert_eq!(source, show("-0.37"));
    let summary = place.succeed("calc '-v + (x - 1)' scan.h5 --show-source -o out.npy");
    assert!(
        summary["source"].as_str().unwrap().contains("__kernel")
            && summary["warnings"][0].as_str().unwrap().contains("wraps")
    );
    assert_eq!(read_npy(&place.path("out.npy")).len(), VIEWS * COLUMNS);
}

#[test]
fn pre_sees_the_transmission_and_its_neighbours_whatever_the_slabs() {
    const ROWS: usize = 37;
    let edited = ScanFile::new(ROWS).changed(|scan| {
        let counts = scan.data.values.clone();
        for (at, count) in scan.data.values.iter_mut().enumerate() {
            let view = at / (ROWS * COLUMNS);
            let row = at / COLUMNS % ROWS;
            let column = at % COLUMNS;
            let other = |row: usize, column: usize| {
                counts[(view * ROWS + row.min(ROWS - 1)) * COLUMNS + column.min(COLUMNS - 1)] - DARK
            };
            let mean = (other(row.saturating_sub(8), column) + other(row + 3, column + 1)) / 2.0;
            *count = DARK + mean * (1.0 - 0.002 * (view + row) as f32);
        }
    });
    let expected = edited.place().recon("").0;
    let place = ScanFile::new(ROWS).place();
    let line = "--pre '(IMG_VAL(x, y - 8, in_0) + IMG_VAL(x + 1, y + 3, in_0)) / 2 * (1 - decay * (frame + y))' --define decay=0.002 --border clamp";
    for device in devices() {
        assert!(distance(&place.recon(&format!("{line} --device {device}")).0, &expected) < 1e-3);
        let (part, _) = place.recon(&format!("{line} --device {device} --rows 11:30"));
        assert!(distance(&part, &expected[11 * COLUMNS * COLUMNS..30 * COLUMNS * COLUMNS]) < 1e-3);
        let far = format!(
            "recon scan.h5 --center 32 -o far --pre 'IMG_VAL(x, y + 9, in_0)' --border clamp --device {device}"
        );
        place.fail(&far, 1, "--pre: in frame 0, at pixel x=0, y=0, this reads more than 8 rows away");
    }
}

#[test]
fn what_pre_cannot_log_is_repaired_as_without_it() {
    let place =
        ScanFile::new(2).changed(|scan| scan.data.values[700..702].copy_from_slice(&[0.0, f32::NAN])).place();
    for device in devices() {
        let recon = |flags: &str| place.recon(&format!("--device {device} {flags}"));
        assert_eq!(recon("").0, recon("--pre v").0);
        assert_eq!(recon("--pre 'v > 0 ? v : 1'").1["repaired_pixels"], 0);
        let (volume, summary) = recon("--pre 'x == 9 ? -1 : v'");
        assert!(volume.iter().all(|value| value.is_finite()) && summary["repaired_pixels"] == 2 * VIEWS + 2);
        place.fail(
            &format!("recon scan.h5 --center 32 -o none --pre '-v' --device {device}"),
            1,
            "must give a transmission",
        );
    }
}

#[test]
fn post_sees_each_slice_and_its_row() {
    let place = ScanFile::new(21).place();
    for device in devices() {
        let recon = |flags: &str| place.recon(&format!("--device {device} --rows 2:21 {flags}"));
        let plain = recon("").0;
        let (edited, _) = recon("--post 'IMG_VAL(y, x, in_0) * frame'");
        for (at, value) in edited.into_iter().enumerate() {
            let slice = at / (COLUMNS * COLUMNS);
            let y = at / COLUMNS % COLUMNS;
            let x = at % COLUMNS;
            assert_eq!(value, plain[(slice * COLUMNS + x) * COLUMNS + y] * (slice + 2) as f32);
        }
        assert!(recon("--post 'log(v)'").1["warnings"][0].as_str().unwrap().contains("NaN or infinite"));
    }
    place.fail("recon scan.h5 --center 32 -o out --post 'v - in_1_px'", 2, "--post: there is only one input");
    place.fail("recon scan.h5 --center 32 -o out --define a=1", 2, "no line uses `a`");
}
