use kalpha::{Algorithm, Array, Device, DeviceId, ReconPlan, Simulation};

use crate::support::*;

const AREA: usize = COLUMNS * COLUMNS;

#[test]
fn many_slabs_give_the_slices_of_one_plan_on_every_device() {
    const ROWS: usize = 75;
    let simulation = Simulation::new([VIEWS, ROWS, COLUMNS]).unwrap().center(CENTER);
    let cpu = Device::open(DeviceId::Cpu).unwrap();
    let projections =
        Array::from_slice(&cpu, &[VIEWS, ROWS, COLUMNS], &simulation.line_integrals().unwrap()).unwrap();
    let mut expected = Array::zeros(&cpu, &[ROWS, COLUMNS, COLUMNS]).unwrap();
    ReconPlan::new(&cpu, simulation.geometry(), &Algorithm::default())
        .unwrap()
        .run(&projections, &mut expected)
        .unwrap();

    let place = ScanFile::new(ROWS).place();
    for device in devices() {
        let (volume, summary) = place.recon(&format!("--device {device}"));
        assert!(distance(&volume, &expected.to_vec().unwrap()) < 1e-4, "{device}");
        assert_eq!(summary["shape"], serde_json::json!([ROWS, COLUMNS, COLUMNS]));
        assert_eq!(summary["warnings"], serde_json::json!([]));
        assert!(summary["device"].as_str().unwrap().starts_with(device));
        assert!(
            volume == place.recon(&format!("--device {device} --threads 3")).0,
            "{device} does not repeat to the bit"
        );
    }
}

#[test]
fn the_least_memory_that_is_asked_for_is_enough_and_changes_nothing() {
    let place = ScanFile::new(70).place();
    for device in devices() {
        let flags = format!("--device {device} --size 150");
        let (roomy, roomy_summary) = place.recon(&flags);
        for budget in ["--memory", "--device-memory"] {
            let refusal =
                place.fail(&format!("recon scan.h5 --center 32 -o out {flags} {budget} 1KiB"), 1, budget);
            let least = refusal.split_whitespace().find(|word| word.ends_with("MiB")).unwrap();
            let (tight, summary) = place.recon(&format!("{flags} {budget} {least}"));
            assert!(
                summary["slab_rows"].as_u64() < roomy_summary["slab_rows"].as_u64(),
                "{device} {budget} {least}"
            );
            assert!(distance(&tight, &roomy) < 1e-5);
        }
    }
}

#[test]
fn rows_and_size_cut_from_the_whole_volume() {
    let place = ScanFile::new(9).place();
    let (whole, _) = place.recon("--method fbp");
    let (part, summary) = place.recon("--method fbp --rows 3:-1 --size 20");
    let rows =
        whole[3 * AREA..8 * AREA].chunks(AREA).flat_map(|slice| slice.chunks(COLUMNS).skip(22).take(20));
    assert!(distance(&part, &rows.flat_map(|row| row[22..42].to_vec()).collect::<Vec<_>>()) < 1e-5);
    assert_eq!(summary["rows"], serde_json::json!([3, 8]));
    place.succeed("recon scan.h5 --center 32 --rows -2: -o some/slices");
    assert_eq!(place.names("some/slices"), ["slice_00007.tif", "slice_00008.tif"]);
}

#[test]
fn every_option_changes_the_result() {
    let place =
        ScanFile::new(1).changed(|scan| scan.data.values.iter_mut().for_each(|count| *count *= 0.9)).place();
    let filters =
        ["shepp-logan", "cosine", "hamming", "hann", "parzen"].map(|filter| format!("--filter {filter}"));
    let others = [
        "",
        "--pad zero",
        "--method fbp",
        "--angles 0:180:inclusive",
        "--angles -180:0",
        "--angle-unit rad --ignore angles",
        "--reverse",
    ];
    let volumes: Vec<_> =
        filters.iter().map(String::as_str).chain(others).map(|flags| (flags, place.recon(flags).0)).collect();
    for (place, (flags, volume)) in volumes.iter().enumerate() {
        for (other_flags, other) in &volumes[..place] {
            assert!(distance(volume, other) > 1e-3, "`{flags}` and `{other_flags}`");
        }
    }
}

#[test]
fn angles_may_be_given_or_be_in_radians() {
    let (expected, _) = ScanFile::new(1).place().recon("");
    let in_radians = |unit| {
        ScanFile::new(1).changed(|scan| {
            scan.angles.iter_mut().flatten().for_each(|angle| *angle = angle.to_radians());
            scan.unit = unit;
        })
    };
    for (scan, flags) in [
        (ScanFile::new(1).changed(|scan| scan.angles = None), "--angles 0:180"),
        (ScanFile::new(1).changed(|scan| scan.angles = Some(vec![0.0])), "--angles 0:178.2:inclusive"),
        (ScanFile::new(1).changed(|scan| scan.unit = None), ""),
        (in_radians(Some("rad")), ""),
        (in_radians(None), "--angle-unit rad"),
    ] {
        assert!(distance(&scan.place().recon(flags).0, &expected) < 1e-4, "{flags}");
    }
    in_radians(None).place().fail("recon scan.h5 --center 32 -o out", 1, "--angle-unit rad");
}

#[test]
fn pixels_that_cannot_be_logged_are_repaired_and_counted() {
    let (clean, _) = ScanFile::new(3).place().recon("");
    let spoiled = ScanFile::new(3).changed(|scan| {
        let at = |view: usize, column: usize| (view * 3 + 1) * COLUMNS + column;
        (scan.data.values[at(10, 30)], scan.data.values[at(20, 31)], scan.data.values[at(30, 25)]) =
            (DARK, 0.0, f32::NAN);
        let flats = &mut scan.flats.as_mut().unwrap().values;
        (flats[at(0, 2)], flats[at(1, 2)], flats[at(0, 40)]) = (DARK, DARK, f32::NAN);
    });
    let place = spoiled.place();
    for device in devices() {
        let (volume, summary) = place.recon(&format!("--device {device}"));
        assert_eq!(summary["repaired_pixels"], 3 + VIEWS);
        assert!(summary["warnings"][0].as_str().unwrap().starts_with("103 pixels"));
        assert!(distance(&volume, &clean) < 0.005, "{device}");
    }
}

#[test]
fn a_row_without_beam_takes_its_neighbour_and_is_named() {
    let gap = |scan: &mut ScanFile| {
        scan.flats
            .as_mut()
            .unwrap()
            .values
            .chunks_mut(COLUMNS)
            .skip(2)
            .step_by(4)
            .for_each(|row| row.fill(DARK));
    };
    let place = ScanFile::new(4).changed(gap).place();
    let (volume, summary) = place.recon("");
    assert!(distance(&volume[2 * AREA..3 * AREA], &volume[AREA..2 * AREA]) < 1e-5);
    assert!(summary["warnings"][0].as_str().unwrap().contains("rows 2:3"));
    assert_eq!(summary["repaired_pixels"], VIEWS * COLUMNS);
    assert!(distance(&place.recon("--rows 2:3").0, &volume[AREA..2 * AREA]) < 1e-5);
}

#[test]
fn blank_flats_and_dead_pixels_with_read_noise_do_no_harm() {
    let (clean, _) = ScanFile::new(1).place().recon("");
    let noise = |frame: usize| DARK + [2.0, -3.0, 1.0, 4.0, -2.0][frame % 5];
    let spoiled = ScanFile::new(1).changed(|scan| {
        for (stack, first) in [(scan.flats.as_mut().unwrap(), 0), (scan.darks.as_mut().unwrap(), 1)] {
            (stack.shape[0], stack.values) = (4, stack.values.repeat(2));
            stack.values.chunks_mut(COLUMNS).zip(first..).for_each(|(line, frame)| line[2] = noise(frame));
        }
        scan.data.values.chunks_mut(COLUMNS).zip(0..).for_each(|(line, frame)| line[2] = noise(frame));
        let flats = &mut scan.flats.as_mut().unwrap().values;
        flats[COLUMNS..2 * COLUMNS].fill(DARK);
        flats[4 * COLUMNS - 20..].fill(0.0);
    });
    let (volume, summary) = spoiled.place().recon("");
    assert!(distance(&volume, &clean) < 1e-4);
    assert_eq!(summary["repaired_pixels"], VIEWS);
    assert!(summary["warnings"].to_string().contains("left out"), "{summary}");
}

#[test]
fn rows_outside_the_beam_are_refused_with_those_inside() {
    let margins = |scan: &mut ScanFile| {
        let rows = scan.flats.as_mut().unwrap().values.chunks_mut(COLUMNS).zip((0..30).cycle());
        rows.filter(|(_, row)| !(6..20).contains(row)).for_each(|(line, _)| line.fill(DARK));
    };
    let place = ScanFile::new(30).changed(margins).place();
    place.fail("recon scan.h5 --center 32 -o out", 1, "The beam covers --rows 6:20");
    place.fail("recon scan.h5 --center 32 -o out --rows :10", 1, "The beam covers --rows 6:20");
    assert_eq!(place.recon("--rows 6:20").1["warnings"], serde_json::json!([]));
}

#[test]
fn missing_darks_are_warned_of_even_when_quiet() {
    let ended = ScanFile::new(1)
        .changed(|scan| scan.darks = None)
        .place()
        .run("recon scan.h5 --center 32 -o out --quiet");
    assert_eq!((ended.status, ended.stdout.as_str()), (Some(0), ""));
    assert_eq!(ended.stderr, "warning: the scan has no dark fields, so the dark is taken to be 0\n");
}

#[cfg(unix)]
#[test]
fn an_interrupt_leaves_no_slice_that_looks_finished() {
    let place = ScanFile::new(400).place();
    let arguments = "recon scan.h5 --center 32 -o out --method fbp --size 1000 --threads 1";
    let status = place.interrupt(arguments, "out/UNFINISHED.partial/20", "TERM");
    assert_eq!(status, Some(130));
    assert_eq!(place.names("out"), ["UNFINISHED.partial"]);
}
