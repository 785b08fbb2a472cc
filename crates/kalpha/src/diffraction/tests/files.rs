//! Inputs that are untidy, wrong or damaged.

use std::path::Path;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;

const CELL: &str = "CrystFEL unit cell file version 1.0
lattice_type = monoclinic
a = 4.1 nm
b = 53.0 A
c = 32 A ; the shortest
al = 90 deg
be = 1.8 rad
ga = 90 deg
";
const PDB: &str =
    "HEADER    NOTHING\nCRYST1   41.000   53.000   32.000  90.00 103.13  90.00 P 1 21 1      2\nEND\n";
const ROWS: &str = "0 0 0 50.5 - 1 1\n1 2 3 -4 30 1 1\n0 -1 1 700 - 1 1\n";
const SPECTRUM: &str = "# energy/keV current/A\n8.99 1\n9.0 3\n9.02 0.5\n";
const STREAM: &str = "CrystFEL stream format 2.3
----- Begin chunk -----
----- End chunk -----
----- Begin chunk -----
--- Begin crystal
astar = +0.2 +0.0 +0.1 nm^-1
bstar = +0.0 +0.19 +0.0 nm^-1
cstar = -0.1 +0.0 +0.3 nm^-1
--- End crystal
--- Begin crystal
astar = +0.3 +0.0 +0.0 nm^-1
--- End crystal
----- End chunk -----
";

fn clean_files() -> [(&'static str, String); 7] {
    let geometry =
        format!("mask = /m/%/x\nmask_good = 0x7\ndim0 = %\ndim1 = 1\ndim2 = ss\ndim3 = fs\n{GEOMETRY}")
            + "bad_a/min_x = -1\nbad_a/max_x = 1\nbad_a/min_y = -1\nbad_a/max_y = 1\n";
    let others = [
        ("cell", CELL),
        ("pdb", PDB),
        ("txt", SPECTRUM),
        ("stream", STREAM),
        ("quat", "# w x y z\n0.5 -0.1 0.7 0.5\n"),
    ];
    let [cell, pdb, spectrum, stream, quaternions] = others.map(|(kind, text)| (kind, text.to_owned()));
    [("geom", geometry), ("hkl", list_text("2/m_uab", ROWS)), cell, pdb, spectrum, stream, quaternions]
}

/// A pattern and its warnings, with one input from `text`.
fn simulate(
    inputs: &Inputs,
    device: &Device,
    kind: &str,
    text: impl AsRef<[u8]>,
) -> Result<(Vec<f32>, Vec<String>)> {
    let path = inputs.file(&format!("b.{kind}"), &text);
    let detector = if kind == "geom" {
        Detector::open(&path, &DetectorOptions::default())?
    } else {
        inputs.detector.clone()
    };
    let cell = if ["cell", "pdb"].contains(&kind) { Cell::open(&path)? } else { inputs.cell.clone() };
    let list = (kind == "hkl").then(|| Reflections::open(&path, None)).transpose()?;
    let options = SimulatorOptions::default().oversample(1).noise(false);
    let options = if kind == "hkl" { options.gradients(Gradients::Interpolate) } else { options };
    let options = if kind == "txt" { options.spectrum_file(&path) } else { options };
    let mut orientations = match kind {
        "stream" => Orientations::stream(&path)?,
        "quat" => {
            Orientations::quaternions(Path::new("b.quat"), std::io::Cursor::new(text.as_ref().to_vec()))
        }
        _ => Orientations::random(),
    };
    orientations.read_ahead(Some(1), &mut Vec::new(), &mut || false)?;
    if detector.values() > 1 << 16 {
        return Ok(Default::default());
    }
    let mut simulator = Simulator::new(device, &detector, &cell, list.as_ref(), &options)?;
    let shot = simulator.shot(0, orientations.next(&mut || false)?.flatten().as_ref())?;
    let mut pattern = Array::zeros(device, &detector.shape())?;
    simulator.render(&shot, &mut pattern)?;
    Ok((pattern.to_vec()?, simulator.warnings().to_vec()))
}

#[test]
fn untidy_files_read_as_clean_ones() {
    let inputs = Inputs::new(GEOMETRY);
    let device = cpu();
    for (kind, text) in clean_files() {
        let clean = simulate(&inputs, &device, kind, &text).unwrap().0;
        assert!(clean.iter().any(|&value| value > 0.0));
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let exponents = [
            ("0.995y", "9.95e-1y"),
            ("4000", "4E3"),
            ("53.0", "5.3e+01"),
            ("700", "7e2"),
            ("0.19", "1.9e-1"),
            ("9.02", "902e-2"),
        ];
        let untidy = [
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
            text.replace(' ', "\t"),
            format!("\n{}", text.replace(' ', "  ").replace('\n', " \n\n  ").trim_end()),
            text.replace(" = ", "=").replace(" mm", "mm").replace(" A\n", "A\n"),
            exponents
                .iter()
                .fold(text.replace("53.000", "53.0"), |text, (plain, other)| text.replace(plain, other)),
        ];
        let whole_files = (!["stream", "quat"].contains(&kind)).then_some(utf16);
        for bytes in untidy.map(String::into_bytes).into_iter().chain(whole_files) {
            let pattern = simulate(&inputs, &device, kind, &bytes).unwrap().0;
            assert!(distance(&pattern, &clean) < 1e-6, "{}", String::from_utf8_lossy(&bytes));
        }
    }
}

#[test]
fn other_forms_of_the_same_input_agree() {
    let inputs = Inputs::new(GEOMETRY);
    let device = cpu();
    let first_version = format!(
        "h k l I phase sigma(I) counts fs/px ss/px\n{}End of reflections\nnotes",
        ROWS.replace('\n', " 0 0\n")
    );
    let trailing_clen = GEOMETRY.replace("clen = 60 mm\n", "") + "clen = 0.06";
    let shifted =
        format!("detector_shift_x = 1 mm\n{}", GEOMETRY.replace("= 3.5", "= -0.5").replace("= -8", "= -12"));
    for (kind, one, other) in [
        ("hkl", list_text("1", ROWS), first_version),
        ("hkl", list_text("1", ROWS), list_text("1", &ROWS.replace("-4", "0"))),
        (
            "pdb",
            "CRYST1 1041.0 1053.0 32 90 103.13 90".into(),
            "CRYST11041.00001053.0000   32.000  90.00 103.13  90.00P 1".into(),
        ),
        ("geom", GEOMETRY.into(), trailing_clen),
        ("geom", GEOMETRY.into(), shifted),
        ("geom", GEOMETRY.into(), GEOMETRY.replace("b/", "group1/")),
        ("geom", GEOMETRY.into(), GEOMETRY.replace("photon_energy = 9000 eV", "wavelength = 1.377602205 A")),
        ("geom", GEOMETRY.into(), GEOMETRY.replace("b/adu_per_photon = 2.5", "b/adu_per_eV = 2.77777778e-4")),
    ] {
        let [one, other] = [&one, &other].map(|text| simulate(&inputs, &device, kind, text).unwrap().0);
        assert!(distance(&one, &other) < 1e-5, "{kind}");
    }
    let electrons =
        Inputs::new(&GEOMETRY.replace("photon_energy = 9000 eV", "electron_voltage = 200 kV")).detector;
    assert!((1.0 / electrons.wavenumber() / 2.5079e-12 - 1.0).abs() < 1e-4);
}

#[test]
fn wrong_files_are_refused_by_line_and_key() {
    let inputs = Inputs::new(GEOMETRY);
    let device = cpu();
    let files = clean_files();
    for (kind, from, to, expected) in [
        (
            "geom",
            "b/min_ss = 42",
            "b/min_ss = 39",
            "line 20: b: overlaps, in the data array, panel a of line 12",
        ),
        ("geom", "a/max_fs = 47", "a/max_fs = 4,7", "line 13: a/max_fs: `4,7` is not a whole number"),
        ("geom", "a/max_fs = 47", "a/max_fs = 999999999", "2^31"),
        ("geom", "a/corner_y = -11.25\n", "", "line 12: a: has no `corner_y`"),
        ("geom", "a/ss = y", "a/ss = -2x", "line 19: a/ss: is parallel"),
        ("geom", "a/ss = y", "a/ss = 1", "line 19: a/ss: `1` is not a direction"),
        ("geom", "res = 4000", "res = nan", "line 10: res"),
        ("geom", "60 mm", "60 cm", "line 9: clen"),
        ("geom", "60 mm", "60", "a bare number is in metres"),
        ("geom", "60 mm", "0", "plane through the crystal"),
        ("geom", "60 mm", "/LCLS/z", "line 9: clen is left to /LCLS/z in each image. Give it, as in --clen"),
        ("geom", "photon_energy = 9000 eV", "", "has no photon_energy"),
        ("geom", "9000 eV", "9", "a bare photon_energy is in eV"),
        (
            "geom",
            "bandwidth = 0.004",
            "wavelength = 1 A",
            "line 8: wavelength: line 7 gives photon_energy too",
        ),
        ("geom", "bad_a/max_y = 1", "res = 5", "line 33: res: a default holds only"),
        ("geom", "bad_a/max_y = 1", "", "line 30: bad_a: has no `max_y`"),
        ("geom", "dim2 = ss", "dim2 = 0", "Give one ss"),
        ("geom", "b/coffset = 0.004", "b/dim1 = %", "other axes"),
        ("geom", "b/coffset =", "b/coffset", "line 28: `b/coffset 0.004` is not `key = value`"),
        ("cell", "53.0 A", "53.0", "line 4: b: `53.0` is not a number with one of the units"),
        (
            "cell",
            "al = 90",
            "al = 10",
            "lines 3 to 8: a cell with angles of 10.00, 103.13 and 90.00 degrees cannot exist",
        ),
        ("cell", "4.1 nm", "-4.1 nm", "cannot exist"),
        ("cell", "ga = 90 deg", "", "has no `ga`"),
        ("cell", "1.0", "2.0", "line 1"),
        ("pdb", "103.13", "180.00", "line 2: CRYST1"),
        ("pdb", "CRYST1", "ATOM  ", "has no CRYST1"),
        ("hkl", "2/m_uab", "3", "line 2: Symmetry: `3` is not a point group"),
        ("hkl", "2/m_uab", "3_H_uab", "not a point group"),
        ("hkl", "0 -1 1", "-1 2 -3", "line 6: [-1, 2, -3] is equivalent in 2/m_uab to [1, 2, 3] of line 5"),
        ("hkl", "End of reflections\n", "", "line 6: the list stops"),
        ("hkl", "700", "inf", "line 6: I:"),
        ("hkl", "700 -", "700", "line 6: has 6 columns"),
        ("txt", "9.0 3", "9.0 -3", "line 3"),
        ("txt", "keV", "eV", "line 1"),
        ("stream", "+0.19", "0", "line 5"),
        ("stream", "+0.19", "-0.19", "left-handed"),
        ("stream", "+0.19 +0.0", "+0.19", "line 7: bstar"),
        ("stream", "--- End crystal\n----- End chunk -----", "", "cut short"),
        ("quat", "0.7", "0.8", "line 2: the quaternion [0.5, -0.1, 0.8, 0.5] has the norm"),
        ("quat", " 0.7", "", "line 2"),
    ] {
        let (_, text) = files.iter().find(|file| file.0 == kind && file.1.contains(from)).expect(from);
        let message = simulate(&inputs, &device, kind, text.replace(from, to)).expect_err(to).to_string();
        assert!(message.contains(expected) && message.contains(&format!("b.{kind}")), "{to}: {message}");
    }
}

#[test]
fn doubtful_files_are_warned_of() {
    let inputs = Inputs::new(GEOMETRY);
    let device = cpu();
    for (kind, text, expected) in [
        ("hkl", list_text("1", ROWS), "1 negative intensities count as zero. The first is on line 5"),
        ("hkl", list_text("2/m", ROWS), "does not have the symmetry 2/m"),
        ("geom", GEOMETRY.replace("coffset", "cofset"), "line 22: b/cofset: this key is not known"),
        ("geom", format!("{GEOMETRY}a/fs = -x"), "line 24: a/fs: this replaces the value of line 12"),
        ("geom", GEOMETRY.replace("60 mm", "-60 mm"), "behind the crystal"),
        ("txt", SPECTRUM.replace("9.02", "12"), "the spectrum's mean"),
    ] {
        let warnings = simulate(&inputs, &device, kind, text).unwrap().1;
        assert!(warnings.iter().any(|warning| warning.contains(expected)), "{expected}: {warnings:?}");
    }
    assert_eq!(simulate(&inputs, &device, "geom", GEOMETRY).unwrap().1, [""; 0]);
}

/// A file with a few random changes, which follow from the `seed`.
pub(super) fn damaged(file: &[u8], seed: u64) -> Vec<u8> {
    let words = "0 -1 1e9 1e308 1e-320 nan inf -0 99999999999999999999 % / = ; \n \0 é x z ss fs bad mask9_data dim15 0x .5 e _uaa ' ? loop_";
    let words: Vec<_> = words.split(' ').collect();
    let mut random = SmallRng::seed_from_u64(seed);
    let mut bytes = file.to_vec();
    for _ in 0..random.random_range(1..4) {
        let start = random.random_range(0..=bytes.len());
        let word_end = start + bytes[start..].iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
        let (end, new) = match random.random_range(0..7) {
            0 => (bytes.len().min(start + random.random_range(0..40)), Vec::new()),
            1 => (start, vec![random.random()]),
            2 => (start, bytes[random.random_range(0..=start)..start].to_vec()),
            3 => (bytes.len().min(start + 1), vec![random.random()]),
            4 => (bytes.len().min(start + 1), vec![random.random_range(b'0'..=b'9')]),
            _ => (word_end, words[random.random_range(0..words.len())].into()),
        };
        bytes.splice(start..end, new);
    }
    bytes
}

fn fuzz(rounds: u64) {
    let inputs = Inputs::new(GEOMETRY);
    let device = cpu();
    let files = clean_files();
    let mut accepted = 0;
    for seed in 0..rounds {
        let (kind, text) = &files[seed as usize % files.len()];
        let bytes = damaged(text.as_bytes(), seed);
        if let Ok((pattern, _)) = simulate(&inputs, &device, kind, &bytes) {
            assert!(pattern.iter().all(|value| value.is_finite() && *value >= 0.0), "{seed}");
            accepted += 1;
        }
    }
    assert!(accepted > rounds / 20 && accepted < rounds * 9 / 10, "{accepted}");
}

#[test]
fn damaged_files_give_an_error_or_a_pattern() {
    fuzz(7_000);
}

#[test]
#[ignore = "takes minutes"]
fn many_more_damaged_files_give_an_error_or_a_pattern() {
    fuzz(500_000);
}
