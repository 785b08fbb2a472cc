//! The cell, the symmetry and the atoms of an mmCIF file.

use std::collections::HashMap;

use super::cif::Block;
use super::{Affine, Atom, ModelFile};
use crate::Result;
use crate::crystfel::text::Text;

const SPACE_GROUP: [&str; 2] = ["_symmetry.space_group_name_h-m", "_space_group.name_h-m_alt"];
const OPERATIONS: [&str; 2] = ["_space_group_symop.operation_xyz", "_symmetry_equiv.pos_as_xyz"];
const CELL: [&str; 6] = [
    "_cell.length_a",
    "_cell.length_b",
    "_cell.length_c",
    "_cell.angle_alpha",
    "_cell.angle_beta",
    "_cell.angle_gamma",
];
const POSITION: [&str; 3] = ["_atom_site.cartn_x", "_atom_site.cartn_y", "_atom_site.cartn_z"];

/// a, b and c in Å and the three angles in degrees, and the space group's symbol.
pub(crate) fn read_cell(text: &Text) -> Result<([f64; 6], String)> {
    let block = Block::read(text)?;
    Ok((block.numbers(CELL, 0)?, space_group(&block)))
}

pub(super) fn read(text: &Text) -> Result<ModelFile> {
    let block = Block::read(text)?;
    let mut operations = Vec::new();
    for name in OPERATIONS {
        for value in block.column(name).iter().filter(|value| value.is_known()) {
            operations.push(value.text.parse().map_err(|problem| block.error(value, name, problem))?);
        }
    }
    let codes = block.column("_struct_ncs_oper.code").iter().enumerate();
    let copies = codes
        .filter(|(_, code)| code.text.eq_ignore_ascii_case("generate"))
        .map(|(row, _)| affine(&block, "_struct_ncs_oper.", row));
    let states_fractions = block.text("_atom_sites.fract_transf_matrix[1][1]", 0).is_some();
    Ok(ModelFile {
        space_group: space_group(&block),
        operations,
        to_fractions: states_fractions.then(|| affine(&block, "_atom_sites.fract_transf_", 0)).transpose()?,
        copies: copies.collect::<Result<_>>()?,
        atoms: atoms(&block)?,
    })
}

fn space_group(block: &Block) -> String {
    SPACE_GROUP.iter().find_map(|name| block.text(name, 0)).unwrap_or_default().trim().to_owned()
}

/// The items `matrix[i][j]` and `vector[i]` whose names start with `prefix`.
fn affine(block: &Block, prefix: &str, row: usize) -> Result<Affine> {
    let of_axis = |axis: usize| {
        let [x, y, z] = [1, 2, 3].map(|column| format!("{prefix}matrix[{axis}][{column}]"));
        block.numbers([x, y, z, format!("{prefix}vector[{axis}]")], row)
    };
    Ok([of_axis(1)?, of_axis(2)?, of_axis(3)?])
}

fn atoms(block: &Block) -> Result<Vec<Atom>> {
    let anisotropic_rows: HashMap<_, _> =
        block.column("_atom_site_anisotrop.id").iter().enumerate().map(|(row, id)| (id.text, row)).collect();
    let displacements = [[1, 1], [2, 2], [3, 3], [1, 2], [1, 3], [2, 3]]
        .map(|[i, j]| format!("_atom_site_anisotrop.u[{i}][{j}]"));
    let model_of = |row: usize| block.text("_atom_site.pdbx_pdb_model_num", row);
    let atom = |(row, line): (usize, usize)| {
        let anisotropic_row = block.text("_atom_site.id", row).and_then(|id| anisotropic_rows.get(id));
        let anisotropy =
            anisotropic_row.map(|&row| block.numbers(displacements.each_ref(), row)).transpose()?;
        Ok(Atom {
            element: block.text("_atom_site.type_symbol", row).unwrap_or_default().to_ascii_uppercase(),
            position: block.numbers(POSITION, row)?,
            occupancy: block.number("_atom_site.occupancy", row)?,
            b_factor: block.number("_atom_site.b_iso_or_equiv", row)?,
            anisotropy: anisotropy.filter(|&values| values != [0.0; 6]),
            line,
        })
    };
    let lines = block.column(POSITION[0]).iter().map(|value| value.line);
    lines.enumerate().filter(|&(row, _)| model_of(row) == model_of(0)).map(atom).collect()
}
