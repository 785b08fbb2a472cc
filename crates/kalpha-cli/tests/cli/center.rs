use serde_json::Value;

use crate::support::*;

fn number(summary: &Value, key: &str) -> f64 {
    summary[key].as_f64().unwrap()
}

#[test]
fn the_centres_of_real_scans_are_those_of_the_consensus() {
    let Some(folder) = test_data("tomography") else { return };
    let fan = "--beam fan --source-axis 410.66mm --source-detector 553.74mm --pixel-size 0.2mm";
    for (name, flags, consensus, bound) in [
        ("tooth.h5", "", 295.9, 0.35),
        ("tooth_interleaved.nx", "", 295.9, 0.35),
        ("dls_tiff_folder", "--angles -88.2:91.8:inclusive", 85.8, 0.5),
        ("sinogram_360_neutron_image.tif", "--sinograms --angles 0:360:inclusive --air 30", 244.9, 0.35),
        ("sinogram_360_neutron_image.tif", "--sinograms --angles 0:360:inclusive --air 0:30", 244.9, 0.35),
        (
            "htc2022_sinogram.npy",
            &format!("--sinograms --data attenuation --angles 0:360:inclusive {fan}"),
            279.45,
            0.2,
        ),
    ] {
        let place = Place::new();
        let scan = format!("'{}' {flags}", folder.join(name).display());
        let found = place.succeed(&format!("center {scan}"));
        assert!(
            (number(&found, "center") - consensus).abs() <= bound && number(&found, "uncertainty") < 0.5,
            "{found}"
        );
        assert!(
            found["estimates"].as_array().unwrap().len() > 1
                && !found["warnings"].to_string().contains("centre"),
            "{found}"
        );
        assert_eq!(place.succeed(&format!("recon {scan} --rows 0:1 -o out.npy"))["center"], found["center"]);
    }
}

#[test]
fn no_method_misleads_the_centre_of_a_real_scan_that_ends_early() {
    let Some(folder) = test_data("tomography") else { return };
    for views in [120, 170, 175, 178] {
        let found =
            Place::new().succeed(&format!("center '{}/tooth.h5' --views 0:{views}", folder.display()));
        assert!((number(&found, "center") - 295.9).abs() < 0.5, "{found}");
        for estimate in found["estimates"].as_array().unwrap() {
            assert!((number(estimate, "center") - 295.9).abs() < number(estimate, "uncertainty"), "{found}");
        }
    }
}

#[test]
fn the_slices_of_a_small_real_sample_are_not_widened_for_its_offset_axis() {
    let Some(folder) = test_data("tomography") else { return };
    let scan = format!("'{}/dls_tiff_folder' --angles -88.2:91.8:inclusive", folder.display());
    assert_eq!(Place::new().succeed(&format!("recon {scan} --rows 60:61 -o out.npy"))["shape"][1], 160);
}

#[test]
fn real_scans_are_stopped_only_if_they_are_described_wrongly() {
    let Some(folder) = test_data("tomography") else { return };
    // The walnut comes without flats, so a file of the test's own lends it an even one.
    let even = Stack { shape: vec![1, 128, 128], values: vec![60000.0; 128 * 128] };
    let place = ScanFile::new(1).changed(|scan| scan.flats = Some(even)).place();
    let turn = "--angles 0:360:inclusive";
    let fan = format!(
        "htc2022_sinogram.npy --sinograms --data attenuation {turn} --beam fan --source-axis 410.66mm --source-detector 553.74mm --pixel-size 0.2mm"
    );
    let walnut = format!(
        "walnut.h5::/counts --flats scan.h5::/exchange/data_white {turn} --beam cone --source-axis 210.66mm --source-detector 553.74mm --pixel-size 0.8mm"
    );
    for (scan, expected) in [
        ("tooth.h5".into(), vec![]),
        ("tooth.h5 --views 0:130".into(), vec![]),
        ("tooth.h5 --angles 0:360".into(), vec!["angles"]),
        ("tooth.h5 --angles 0:198".into(), vec!["angles"]),
        ("dls_tiff_folder --angles -88.2:91.8:inclusive".into(), vec!["air-level"]),
        ("dls_tiff_folder --angles -88.2:91.8:inclusive --air 4 --views 0:70".into(), vec![]),
        (format!("sinogram_360_neutron_image.tif --sinograms --air 0:30 {turn}"), vec![]),
        ("sinogram_360_neutron_image.tif --sinograms --air 0:30 --angles 0:180".into(), vec!["angles"]),
        (format!("wood_sinogram.tif --sinograms --data attenuation {turn}"), vec![]),
        (fan.clone(), vec![]),
        (format!("{fan} --reverse"), vec!["rotation-sense"]),
        (walnut.clone(), vec![]),
        (format!("{walnut} --views 0:136"), vec![]),
        (format!("{walnut} --views 0:136 --reverse"), vec!["rotation-sense"]),
        (format!("{walnut} --reverse"), vec!["rotation-sense"]),
        (format!("{walnut} --orient transpose"), vec!["axis-direction"]),
    ] {
        let (name, flags) = scan.split_once(' ').unwrap_or((&scan, ""));
        let info = place.succeed(&format!("info '{}/{name}' {flags}", folder.display()));
        let found: Vec<_> =
            info["findings"].as_array().unwrap().iter().map(|finding| &finding["check"]).collect();
        assert_eq!(found, expected, "{scan}: {info}");
        assert_eq!(info["problem"].is_null(), expected.is_empty() || expected == ["air-level"], "{scan}");
    }
}

#[test]
fn real_files_are_understood_or_refused_by_name() {
    let Some(folder) = test_data("tomography") else { return };
    let place = Place::new();
    let folder = folder.display();
    let slices = ["tooth.h5", "tooth_plain.nx", "tooth_vds.nx", "tooth_interleaved.nx"].map(|name| {
        assert_eq!(
            place.succeed(&format!("recon '{folder}/{name}' --center 296 -o out.npy --force"))["input_shape"]
                [0],
            181
        );
        read_npy(&place.path("out.npy"))
    });
    assert!(slices[1] == slices[0] && slices[2] == slices[0] && distance(&slices[3], &slices[0]) < 0.05);

    let info = place.succeed(&format!("info '{folder}/dls_k11_diad/k11-18014.nxs'"));
    for (kind, count, mean) in [("flats", 100, 45317.3), ("darks", 100, 99.2), ("views", 3001, 38313.9)] {
        assert!(info[kind]["count"] == count && (number(&info[kind], "mean") - mean).abs() < 0.1, "{info}");
    }
    assert!(
        info["problem"].is_null() && info["assumed"].to_string().contains("gts_theta_value is in degrees"),
        "{info}"
    );
    assert!(
        place.succeed(&format!("info '{folder}/dls_tiff_folder'"))["problem"]
            .to_string()
            .contains("111 angles")
    );
    for (name, expected) in [
        ("dls_k11_diad/k11-18014.nxs", "the centre cannot be found"),
        ("dls_i13_24888_broken_link.nxs", "pco1-24888.hdf"),
        ("dls_tiff_folder", "--angles -88.2:91.8:inclusive"),
    ] {
        place.fail(&format!("recon '{folder}/{name}' -o other"), 1, expected);
    }
}

#[test]
fn a_spoilt_first_view_does_not_move_the_centre() {
    for share in [0.0, 0.5] {
        let spoil = |scan: &mut ScanFile| {
            scan.data.values[..3 * COLUMNS].iter_mut().for_each(|value| *value *= share)
        };
        let found = ScanFile::new(3).changed(spoil).place().succeed("center scan.h5");
        assert!(
            (number(&found, "center") - CENTER).abs() < 0.15
                && found["warnings"].to_string().contains("the first being 0"),
            "{found}"
        );
    }
}

#[test]
fn a_run_at_a_sweeps_label_gives_that_very_slice() {
    let place = ScanFile::new(9).place();
    for device in devices() {
        let found = place.succeed(&format!("recon scan.h5 -o volume.npy --force --device {device}"));
        assert!(
            (number(&found, "center") - CENTER).abs() <= number(&found, "center_uncertainty").min(0.15),
            "{found}"
        );
        let sweep = format!("center scan.h5 --sweep 31.9:32.6:0.1 --filter hann --force --device {device}");
        let trials = place.succeed(&format!("{sweep} -o trials"));
        assert_eq!(
            place.names("trials")[3..],
            ["center_32.3.tif", "center_32.4.tif", "center_32.5.tif", "center_32.tif", "sheet.png"]
        );
        place.succeed(&format!("{sweep} -o trials.npy"));
        place.succeed(&format!(
            "recon scan.h5 --center 32.3 --filter hann -o volume.npy --force --device {device}"
        ));
        let mut labelled = vec![0f32; COLUMNS * COLUMNS];
        let area = COLUMNS * COLUMNS;
        kalpha::ArrayFile::open(place.path("trials/center_32.3.tif"))
            .unwrap()
            .read(0..COLUMNS, &mut labelled)
            .unwrap();
        assert!(
            distance(
                &labelled,
                &read_npy(&place.path("volume.npy"))[number(&trials, "row") as usize * area..][..area]
            ) < 1e-5
        );
        assert_eq!(labelled, read_npy(&place.path("trials.npy"))[4 * area..][..area]);
    }
    place.fail("center scan.h5 --sweep 31:33:1 -o trials", 1, "--force");
    place.fail("center scan.h5 --sweep 60:70:1 -o other", 2, "off the detector");
    place.fail("center scan.h5 --filter hann", 2, "--sweep");
}

#[test]
fn a_sweep_replaces_earlier_trials_and_no_other_file() {
    let place = ScanFile::new(9).place();
    let line = |sweep: &str, output: &str| {
        format!("center scan.h5 --sweep {sweep} --device cpu --force -o {output}")
    };
    place.succeed(&line("31:34:1", "trials"));
    std::fs::write(place.path("trials/center_notes.tif"), "not a trial").unwrap();
    place.succeed(&line("32:33:0.5", "trials"));
    assert_eq!(place.names("trials"), ["center_32.5.tif", "center_32.tif", "center_notes.tif", "sheet.png"]);

    std::fs::create_dir(place.path("mine")).unwrap();
    for (output, picture) in [("mine", "mine/sheet.png"), ("stack.tif", "stack.png")] {
        std::fs::write(place.path(picture), "the user's own").unwrap();
        place.fail(&line("31:34:1", output), 1, "kalpha did not write it");
        std::fs::remove_file(place.path(picture)).unwrap();
        place.succeed(&line("31:34:1", output));
        place.succeed(&line("31:33:1", output));
    }
}
