use std::path::Path;

use kalpha::ArrayFile;

use crate::support::*;

const GEOMETRY: &str =
    "photon_energy = 9000\nclen = 0.06\nres = 4000\nadu_per_photon = 1\np/min_fs = 0\np/max_fs = 39
p/min_ss = 0\np/max_ss = 29\np/corner_x = -20\np/corner_y = 3\np/fs = x\np/ss = y\n";
const USUAL: &str = "diffract -g a.geom -p a.pdb --nphotons 1e18";

fn place() -> Place {
    let place = Place::new();
    std::fs::write(place.path("a.geom"), GEOMETRY).unwrap();
    std::fs::write(place.path("a.pdb"), "CRYST1   50.000   60.000   40.000  90.00  90.00  90.00\n").unwrap();
    place
}

fn read(path: &Path) -> Vec<f32> {
    let file = ArrayFile::open(format!("{}::/data/data", path.display())).unwrap();
    let mut values = vec![0.0; file.shape().iter().product()];
    file.read(0..file.shape()[0], &mut values).unwrap();
    values
}

fn in_shell(place: &Place, line: &str) -> Ended {
    Ended::of(place.command("sh").args(["-c", line]).env("kalpha", PROGRAM))
}

#[test]
fn pattern_sims_command_lines_give_the_physical_answer_on_every_device() {
    let Some(cases) = test_data("diffraction/cases") else { return };
    let cases: Vec<_> = std::fs::read_dir(cases).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(cases.len(), 8);
    for (case, device) in cases.iter().flat_map(|case| devices().iter().map(move |device| (case, device))) {
        let place = Place::new();
        for file in std::fs::read_dir(case).unwrap().flatten() {
            std::fs::copy(file.path(), place.path(file.file_name().to_str().unwrap())).unwrap();
        }
        let line = std::fs::read_to_string(case.join("command.sh"))
            .unwrap()
            .replace("pattern_sim", "\"$kalpha\" diffract");
        let ended = in_shell(&place, &format!("{} --oversample 4 --device {device} -q", line.trim()));
        assert_eq!((ended.status, ended.stderr.as_str()), (Some(0), ""));
        let error = distance(&read(&place.path("out.h5")), &read(&case.join("physical.h5")));
        assert!(error < 1e-3, "{} on {device}: {error}", case.display());
    }
}

#[test]
fn real_geometries_have_crystfels_counts() {
    let Some(folder) = test_data("diffraction/geometries") else { return };
    let place = place();
    for (name, counts) in [
        ("crystfel_Eiger16M-binning2-nativefiles", [1, 4_485_690, 4]),
        ("crystfel_cspad-cxiformat", [64, 2_296_960, 0]),
        ("crystfel_cspad-single", [64, 2_296_960, 0]),
        ("crystfel_jf-swissfel-16M", [32, 16_941_440, 4]),
        ("crystfel_pilatus", [1, 6_224_001, 16]),
        ("crystfel-0.10_cspad-cxiformat", [64, 2_296_960, 0]),
        ("crystfel-0.10_lcls-dec", [2, 1_048_576, 2]),
        ("extra-geom_agipd_simple_2d", [128, 1_048_576, 0]),
        ("extra-geom_jungfrau", [64, 4_194_304, 0]),
        ("geoassembler_agipd", [128, 1_048_576, 0]),
    ] {
        let flags = "-r -s 1 --oversample 1 --background 1 --no-noise --clen 100mm --photon-energy 9keV --stack --force";
        let summary =
            place.succeed(&format!("diffract -g '{}/{name}.geom' -p a.pdb {flags}", folder.display()));
        assert_eq!(
            ["panels", "pixels", "bad_regions"].map(|key| summary[key].as_u64().unwrap()),
            counts,
            "{name}"
        );
        assert!(!summary["warnings"].to_string().contains("not known"), "{summary}");
        let again =
            place.succeed("diffract -g sim.geom -p a.pdb -r -s 1 --oversample 1 --background 1 --no-images");
        assert!(
            ["shape", "bad_regions", "distance_m"].iter().all(|&key| again[key] == summary[key]),
            "{name}: {again}"
        );
    }
}

#[test]
fn a_pattern_depends_only_on_the_seed_and_its_number() {
    let place = place();
    let random = "-r --min-size 30 --max-size 300 -x sase --mosaic-spread 0.1 --mosaic-domains 2";
    for device in devices() {
        let stack = |flags: &str| {
            place.succeed(&format!("{USUAL} {random} --stack --force --device {device} {flags}"));
            read(&place.path("sim.h5"))
        };
        let whole = stack("-n 21 --seed 7");
        assert_eq!(stack("-n 21 --seed 7 --memory 70KB --threads 1"), whole);
        assert_eq!(stack("-n 3 --seed 7"), whole[..3 * 1200]);
        assert!(distance(&stack("-n 21 --seed 8"), &whole) > 0.5);
        place.succeed(&format!("{USUAL} {random} -n 21 --seed 7 --force --device {device} --powder sum.h5"));
        assert_eq!(read(&place.path("sim-21.h5")), whole[20 * 1200..]);
        let sum: Vec<f32> = (0..1200).map(|pixel| whole[pixel..].iter().step_by(1200).sum()).collect();
        assert!(distance(&read(&place.path("sum.h5")), &sum) < 1e-6);
    }
    let drawn =
        [(); 2].map(|()| place.succeed(&format!("{USUAL} -r --really-random --force"))["seed"].clone());
    let pattern = read(&place.path("sim.h5"));
    place.succeed(&format!("{USUAL} -r --seed {} --force", drawn[1]));
    assert!(drawn[0] != drawn[1] && read(&place.path("sim.h5")) == pattern);
}

#[test]
fn every_flag_changes_the_pattern_or_says_that_it_does_not() {
    let place = place();
    std::fs::write(place.path("a.geom"), format!("bandwidth = 0.01\n{GEOMETRY}")).unwrap();
    std::fs::write(place.path("a.txt"), "# energy/keV current/A\n8.9 1\n9.1 2\n").unwrap();
    let rows: String =
        (0..64).map(|n| format!("{} {} {} {} {} 1 1\n", n % 4, n / 4 % 4, n / 16, 1 + n, 50 * n)).collect();
    std::fs::write(
        place.path("a.hkl"),
        format!("CrystFEL reflection list version 2.0\nSymmetry: mmm\nh\n{rows}End of reflections"),
    )
    .unwrap();
    let mut seen = Vec::new();
    for flags in "|-i a.hkl|-i a.hkl -y -1|-i a.hkl -t interpolate|-i a.hkl -t phased|--flat|--no-fringes|--cells 9,8,8|\
        --min-size 0.1um --max-size 100|-s 4|-x gaussian|-x SASE|-x sase --sase-spike-width 3e7|-x twocolor|\
        -x twocolour --twocol-separation 1e8|-x fromfile --spectrum-file a.txt|--nphotons 1e17|--beam-radius 2e-6|--background 3|\
        --water 1nm|--polarisation horizontal|--polarization 0.5|--divergence 5mrad|--divergence 5mrad --divergence-samples 5|\
        --mosaic-spread 1|--mosaic-spread 1 --mosaic-domains 5|--oversample 1|--clen 61mm|--photon-energy 9.1keV|--seed 1"
        .split('|')
    {
        place.succeed(&format!("{USUAL} -r --no-noise --force {flags}"));
        let pattern = read(&place.path("sim.h5"));
        assert!(seen.iter().all(|other: &Vec<f32>| distance(&pattern, other) > 1e-5), "{flags}");
        seen.push(pattern);
    }
    for flags in [
        "-y mmm",
        "-t phased",
        "--sase-spike-width 1e6",
        "-x tophat --spectrum-file a.txt",
        "--no-images -o b.h5",
    ] {
        assert!(
            place.succeed(&format!("{USUAL} -r --force {flags}"))["warnings"]
                .to_string()
                .contains("has no effect"),
            "{flags}"
        );
    }
    let coarse =
        place.succeed(&format!("{USUAL} -r --force --cells 99,99,99 --mosaic-spread 1 --mosaic-domains 2"));
    assert!(coarse["warnings"].to_string().contains("with --mosaic-domains 2, the outer peaks"));
    if devices().len() > 1 {
        assert_ne!(place.succeed(&format!("{USUAL} -r --force --gpu --gpu-dev=0"))["device"], "cpu");
    }
}

#[test]
fn wrong_usage_is_refused_and_nothing_is_lost() {
    let place = place();
    place.succeed(&format!("{USUAL} -r -n 3 --powder sim.h5"));
    for (flags, status, expected) in [
        ("-r", 1, "sim.h5: already exists. Add --force"),
        ("-r -n 0", 1, "sim-1.h5: already exists"),
        ("-r -o a.pdb --force", 1, "is an input"),
        ("-r -o a.h5 --stack --force", 1, "a.geom: is an input"),
        ("-r -o b.h5 --powder ./b.h5", 2, "two outputs"),
        ("-r -o b -n 2 --powder b-2.h5", 2, "two outputs"),
        ("-r -o b.tif", 2, "written as HDF5"),
        ("-r -o b.h5 --preview b.jpg", 2, ".png"),
        ("-o b.h5", 1, "standard input: has 0 quaternion(s)"),
        ("-o b -n 0", 1, "standard input: has 0 quaternion(s)"),
        ("-r -o b.h5 -y 3", 2, "`3` is not a point group"),
        ("-r -o b.h5 --min-size 9", 2, "--max-size"),
        ("-r -o b.h5 --min-size 90 --max-size 80", 2, "--max-size must be from 90"),
        ("-r -o b.h5 --cells 0,1,1", 2, "--cells must be from 1"),
        ("-r -o b.h5 --cells 99999,1,1 --flat", 2, "--oversample auto resolves"),
        ("-r -o b.h5 --nphotons 1e60", 2, "not finite"),
        ("-r -o b.h5 --stack -n 3 --background 1e39", 2, "not finite"),
        ("-r -o b.h5 --nphotons nan", 2, "--nphotons must be finite"),
        ("-r -o b.h5 -x fromfile", 2, "--spectrum-file"),
        ("-r -o b.h5 -x sase --sase-spike-width 1e10", 2, "negative energies"),
        ("-r -o b.h5 --photon-energy 9", 2, "A bare number is in eV"),
        ("-r -o b.h5 --mosaic-domains 4", 2, "--mosaic-spread"),
        ("-r -o b.h5 --beam-bandwidth 0.1", 2, "in the geometry"),
        ("-r -o b.h5 --gpu-dev 99", 1, "no GPU 99"),
        ("-r -o b.h5 --memory 1KB", 1, "Raise --memory"),
        ("-r --no-images --two-theta", 2, "needs a file"),
    ] {
        place.fail(&format!("{USUAL} {flags}"), status, expected);
    }
    assert!(
        place.succeed(&format!("{USUAL} -r -n 2 --force"))["warnings"]
            .to_string()
            .contains("from sim-3.h5 on")
    );
}

#[test]
#[cfg(unix)]
fn a_series_without_a_count_ends_whole_with_its_orientations_or_on_a_signal() {
    let place = place();
    let ended = in_shell(
        &place,
        &format!("printf '1 0 0 0\\n0 1 0 0\\n' | \"$kalpha\" {USUAL} -n 0 --stack -o typed.h5"),
    );
    assert_eq!((ended.status, read(&place.path("typed.h5")).len()), (Some(0), 2 * 1200), "{}", ended.stderr);
    let ended = in_shell(
        &place,
        &format!("printf '1 0 0 0\\n0 1\\n' | \"$kalpha\" {USUAL} -n 0 --stack -o spoilt.h5"),
    );
    assert!(
        ended.status == Some(1)
            && ended.stderr.contains("line 2")
            && read(&place.path("spoilt.h5")).len() == 1200
    );
    let waiting = format!(
        "mkfifo pipe; \"$kalpha\" {USUAL} -n 0 -o open --threads 1 --powder open.h5 <pipe & exec 3>pipe; echo 1 0 0 0 >&3"
    );
    let ended = in_shell(
        &place,
        &format!("{waiting}; until [ -e open-1.h5 ]; do sleep 0.05; done; kill $!; wait $!"),
    );
    assert!(
        ended.status == Some(0) && read(&place.path("open.h5")) == read(&place.path("open-1.h5")),
        "{}",
        ended.stderr
    );
    assert_eq!(
        place.interrupt(&format!("{USUAL} -r -n 0 -o all/a --powder sum.h5"), "all/a-40.h5", "INT"),
        Some(0)
    );
    let patterns: Vec<_> =
        place.names("all").iter().map(|name| read(&place.path("all").join(name))).collect();
    let sum: Vec<f32> = (0..1200)
        .map(|pixel| patterns.iter().map(|pattern| f64::from(pattern[pixel])).sum::<f64>() as f32)
        .collect();
    assert_eq!(read(&place.path("sum.h5")), sum);
    assert_eq!(
        place.interrupt(
            &format!("{USUAL} -r -n 99999999 --stack -o cut/a.h5"),
            "cut/a.h5.partial/spool-0",
            "TERM"
        ),
        Some(130)
    );
    assert_eq!(place.names("cut"), ["a.h5.partial"]);
}

#[test]
fn a_stack_replaces_only_a_geometry_file_of_its_own() {
    let place = place();
    let line = format!("{USUAL} -r -n 1 --oversample 1 --device cpu --stack -o s.h5 --force");
    std::fs::write(place.path("s.geom"), GEOMETRY).unwrap();
    place.fail(&line, 1, "kalpha did not write it");
    std::fs::remove_file(place.path("s.geom")).unwrap();
    place.succeed(&line);
    place.succeed(&line);
}
