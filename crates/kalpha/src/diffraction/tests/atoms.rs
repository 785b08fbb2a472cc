//! Atomic models and MTZ files.

use std::f64::consts::TAU;

use glam::{DVec3, IVec3};
use num_complex::Complex;

use super::files::damaged;
use super::*;

const PDB: &str = "\
CRYST1   11.000    9.000   13.000  90.00 104.00  90.00 P 1 21 1      2
MTRIX1   2 -1.000000  0.000000  0.000000        3.00000
MTRIX2   2  0.000000 -1.000000  0.000000        1.00000
MTRIX3   2  0.000000  0.000000  1.000000        2.00000
ATOM      1  CA  GLY A   1       1.200   1.400  -2.400  1.00  7.00           C
ANISOU    1  CA  GLY A   1      943   1158    558    328    263     26       C
HETATM    2 CA    CA A   2       4.100  -0.300   5.000  0.40 25.00          CA
";
const MMCIF: &str = "\
data_test
# The same model.
_cell.length_a 11.000(2)
_cell.length_b 9
_cell.length_c 13
_cell.angle_alpha 90
_cell.angle_beta 104
_cell.angle_gamma 90
_symmetry.space_group_name_H-M 'P 21'
_struct.title
;A title, with
loop_ in it
;
loop_
_struct_ncs_oper.code
_struct_ncs_oper.matrix[1][1] _struct_ncs_oper.matrix[1][2] _struct_ncs_oper.matrix[1][3] _struct_ncs_oper.vector[1]
_struct_ncs_oper.matrix[2][1] _struct_ncs_oper.matrix[2][2] _struct_ncs_oper.matrix[2][3] _struct_ncs_oper.vector[2]
_struct_ncs_oper.matrix[3][1] _struct_ncs_oper.matrix[3][2] _struct_ncs_oper.matrix[3][3] _struct_ncs_oper.vector[3]
given 0 1 0 0 1 0 0 0 0 0 -1 0
generate -1 0 0 3 0 -1 0 1 0 0 1 2
loop_
_atom_site.id _atom_site.type_symbol _atom_site.label_atom_id _atom_site.Cartn_x _atom_site.Cartn_y _atom_site.Cartn_z
_atom_site.occupancy _atom_site.B_iso_or_equiv _atom_site.pdbx_PDB_model_num
1 C \"C1'\" 1.2 1.4 -2.4 1 7 1
2 Ca CA 4.1 -0.3 5 0.4 25 1
3 Fe FE 0 0 0 1 5 2
_atom_site_anisotrop.id 1
_atom_site_anisotrop.U[1][1] 0.0943 _atom_site_anisotrop.U[2][2] 0.1158 _atom_site_anisotrop.U[3][3] 0.0558
_atom_site_anisotrop.U[1][2] 0.0328 _atom_site_anisotrop.U[1][3] 0.0263 _atom_site_anisotrop.U[2][3] 0.0026
";
/// In m⁻¹.
const REACH_OF_MODEL: f64 = 0.8e10;

fn reflections_of(inputs: &Inputs, text: impl AsRef<[u8]>) -> Result<Reflections> {
    Model::open(inputs.file("model.txt", text))?.reflections(&cpu(), REACH_OF_MODEL)
}

/// The structure factor of [`PDB`] as a sum over its atoms, their copies and their symmetry mates.
fn summed(cell: &Cell, indices: [i32; 3]) -> Complex<f64> {
    let form_factor = |a: [f64; 4], b: [f64; 4], c: f64, q: DVec3| {
        c + a.iter().zip(b).map(|(a, b)| a * (-b * q.length_squared() / 4.0).exp()).sum::<f64>()
    };
    let of_both_atoms = |q: DVec3| {
        let carbon = form_factor([2.31, 1.02, 1.5886, 0.865], [20.8439, 10.2075, 0.5687, 51.6512], 0.2156, q);
        let calcium =
            form_factor([8.6266, 7.3873, 1.5899, 1.0211], [10.4421, 0.6599, 85.7484, 178.437], 1.3751, q);
        let mean_square = DVec3::new(0.0943, 0.1158, 0.0558).dot(q * q)
            + 2.0 * (0.0328 * q.x * q.y + 0.0263 * q.x * q.z + 0.0026 * q.y * q.z);
        carbon
            * (-TAU * TAU / 2.0 * mean_square).exp()
            * Complex::cis(TAU * q.dot(DVec3::new(1.2, 1.4, -2.4)))
            + 0.4
                * calcium
                * (-25.0 / 4.0 * q.length_squared()).exp()
                * Complex::cis(TAU * q.dot(DVec3::new(4.1, -0.3, 5.0)))
    };
    let with_copy = |q: DVec3| {
        of_both_atoms(q)
            + of_both_atoms(q * DVec3::new(-1.0, -1.0, 1.0))
                * Complex::cis(TAU * q.dot(DVec3::new(3.0, 1.0, 2.0)))
    };
    let q = (cell.vectors * 1e10).inverse().transpose() * IVec3::from(indices).as_dvec3();
    with_copy(q)
        + with_copy(q * DVec3::new(-1.0, 1.0, -1.0)) * Complex::cis(TAU * f64::from(indices[1]) / 2.0)
}

#[test]
fn a_model_gives_the_summed_intensities_and_the_phases_of_all_mates() {
    let inputs = Inputs::new(GEOMETRY);
    let without_elements: String = PDB.lines().map(|line| format!("{line:.70}\n")).collect();
    let untidy = format!(
        "\u{feff}data_ligand\n_chem_comp.id A\n{}",
        MMCIF.replace('\n', " \r\n").replace(" 9", "\t9")
    );
    for text in [PDB, MMCIF, &without_elements, &untidy] {
        let list = reflections_of(&inputs, text).unwrap();
        let cell = Cell::open(inputs.folder.path().join("model.txt")).unwrap();
        let mut distinct = std::collections::HashSet::new();
        for (indices, [real, imaginary]) in list.relative_intensities(true) {
            let factor = summed(&cell, indices);
            let found = Complex::new(f64::from(real), f64::from(imaginary)) * list.brightest;
            assert!(
                (found - factor * factor.norm()).norm() < 1e-3 * (1.0 + factor.norm_sqr()),
                "{indices:?}"
            );
            distinct.insert(indices);
        }
        let in_sphere = 2.0 * TAU / 3.0 * REACH_OF_MODEL.powi(3) * cell.vectors.determinant();
        assert!((distinct.len() as f64 / in_sphere - 1.0).abs() < 0.02);
        assert_eq!([[0, 3, 0], [0, 0, 0]].map(|indices| list.intensity(indices)), [0.0; 2]);
    }
}

#[test]
fn a_model_reaches_every_pixel_unless_its_resolution_is_limited() {
    let mut inputs = Inputs::new(GEOMETRY);
    let model = Model::open(inputs.file("a.pdb", PDB)).unwrap();
    let options = SimulatorOptions::default().noise(false).gradients(Gradients::Phased).oversample(2);
    let pattern =
        |simulator: Result<Simulator>| super::training::patterns(&mut simulator.unwrap(), 1).remove(0);
    inputs.cell = model.cell().clone();
    inputs.list = Some(model.reflections(&cpu(), 1.5e10).unwrap());
    let expected = pattern(inputs.simulator(&cpu(), &options));
    let of_model = |model: &Model| pattern(Simulator::from_atoms(&cpu(), &inputs.detector, model, &options));
    assert!(distance(&of_model(&model), &expected) < 1e-3);
    assert!(distance(&of_model(&model.resolution(8e-10)), &expected) > 0.05);
}

#[test]
fn wrong_models_are_refused_with_the_cause() {
    let inputs = Inputs::new(GEOMETRY);
    for (text, from, to, expected) in [
        (PDB, "P 1 21 1", "P 43 21 2", "the cell does not have the symmetry of P 43 21 2"),
        (PDB, "P 1 21 1", "P 7     ", "`P 7` is not a space group"),
        (PDB, "P 1 21 1      2", "", "names no space group"),
        (PDB, "104.00  90.00 P 1 21 1", " 90.00  90.00 P n n n ", "has two origins"),
        (PDB, "   1.400", "   1,400", "line 5: columns 39 to 46 must hold a coordinate"),
        (PDB, "          CA\n", "          QQ\n", "line 7: `QQ` is no element"),
        (PDB, " 25.00", "-25.00", "line 7: the atom's B factor"),
        (PDB, "  0.40", " -0.40", "line 7: the atom has an occupancy of -0.4"),
        (PDB, "2 -1.000000", "2 -2.000000", "is no rotation"),
        (MMCIF, "0 0 0 1 5 2", "0 0", "line 21: the values of this loop do not fill its 9 columns"),
        (MMCIF, "0.4 25", "? 25", "line 25: _atom_site.occupancy: `?` is not a finite number"),
        (MMCIF, "'P 21'", "'P 21", "line 9: a text that starts with ' has no end"),
        (MMCIF, "_cell.length_b 9", "", "lacks _cell.length_b"),
        (MMCIF, "Cartn_x", "fract_x", "has no atoms"),
    ] {
        assert!(text.contains(from), "{from}");
        let message = reflections_of(&inputs, text.replace(from, to)).unwrap_err().to_string();
        assert!(message.contains(expected) && message.contains("model.txt"), "{message}");
    }
}

/// An MTZ file of two reflections in P 1 21 1. The second is centric, and lacks its amplitude.
fn mtz(is_big_endian: bool) -> Vec<u8> {
    let rows = [[1.0, 3.0, 2.0, 5.0, 30.0, 9.0, 7.0], [2.0, 0.0, 1.0, f32::NAN, 0.0, 3.0, 5.0]];
    let word = if is_big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
    let mut bytes = [*b"MTZ ", word(21 + 14), [if is_big_endian { 0x11 } else { 0x44 }, 0x41, 0, 0]].concat();
    bytes.resize(80, 0);
    bytes.extend(rows.as_flattened().iter().flat_map(|value| word(value.to_bits())));
    let header = "VERS MTZ:V1.1|NCOL 7 2 0|CELL 11 9 13 90 104 90|SYMINF 2 2 P 4 'P 1 21 1' PG2|SYMM X, Y, Z|SYMM -X, Y+1/2, -Z|\
                  VALM NAN|COLUMN H H|COLUMN K H|COLUMN L H|COLUMN FC F|COLUMN PHIC P|COLUMN I(-) K|COLUMN I(+) K|END";
    bytes.extend(header.split('|').flat_map(|record| format!("{record:80}").into_bytes()));
    bytes
}

#[test]
fn an_mtz_file_gives_its_column_its_symmetry_and_its_cell() {
    let inputs = Inputs::new(GEOMETRY);
    for is_big_endian in [false, true] {
        let path = inputs.file("a.mtz", mtz(is_big_endian));
        let column = |label: &str| Reflections::open(format!("{}::{label}", path.display()), None);
        let probes = [[1, 3, 2], [-1, 3, -2], [1, -3, 2], [2, 0, 1]];
        let list = Reflections::open(&path, None).unwrap();
        assert_eq!(probes.map(|indices| list.intensity(indices)), [25.0, 25.0, 25.0, 0.0]);
        assert!((list.cell().unwrap().angles()[1].to_degrees() - 104.0).abs() < 1e-9);
        let (_, mate) = list.relative_intensities(true).find(|(indices, _)| *indices == [-1, 3, -2]).unwrap();
        assert!((mate[1].atan2(mate[0]).to_degrees() + 150.0).abs() < 1e-3);

        let anomalous = column("I(+)").unwrap();
        assert_eq!(probes.map(|indices| anomalous.intensity(indices)), [7.0, 7.0, 9.0, 4.0]);
        assert!(column("FP").unwrap_err().to_string().contains("one of FC, I(-), I(+)"));
    }
}

fn fuzz(rounds: u64) {
    let inputs = Inputs::new(GEOMETRY);
    let device = cpu();
    let files = [PDB.as_bytes(), MMCIF.as_bytes(), &mtz(false)].map(<[u8]>::to_vec);
    let mut accepted = 0;
    for seed in 0..rounds {
        let kind = seed as usize % files.len();
        let path = inputs.file("damaged", damaged(&files[kind], seed));
        let small = |model: Model| {
            let longest_edge = model.cell().lengths().into_iter().fold(0.0, f64::max);
            model.reflections(&device, 3.0 / longest_edge)
        };
        if let Ok(list) =
            if kind == 2 { Reflections::open(&path, None) } else { Model::open(&path).and_then(small) }
        {
            assert!(
                list.relative_intensities(true).all(|(_, [real, imaginary])| real.hypot(imaginary) < 1.001),
                "{seed}"
            );
            accepted += 1;
        }
    }
    assert!(accepted > rounds / 20 && accepted < rounds * 9 / 10, "{accepted}");
}

#[test]
fn damaged_models_give_an_error_or_reflections() {
    fuzz(3_000);
}

#[test]
#[ignore = "takes minutes"]
fn many_more_damaged_models_give_an_error_or_reflections() {
    fuzz(200_000);
}
