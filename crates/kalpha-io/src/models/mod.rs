//! The files of macromolecular crystallography: atomic models in PDB and mmCIF format, and reflections in MTZ format.

mod cif;
pub(crate) mod mmcif;
mod mtz;
mod operation;
mod pdb;

use std::path::Path;

pub(crate) use self::cif::is_cif;
pub use self::mtz::Mtz;
pub use self::operation::SymmetryOperation;
use crate::Result;
use crate::crystfel::text::Text;

pub(crate) const MOST_MEBIBYTES: u64 = 256;

/// A linear map and a shift. Each row has three factors, and then the shift.
pub type Affine = [[f64; 4]; 3];

/// One atom of a model. Lengths are in Å.
#[derive(Debug, Clone)]
pub struct Atom {
    /// The element's symbol, in upper case.
    pub element: String,
    /// The Cartesian coordinates.
    pub position: [f64; 3],
    /// The share of the unit cells that have the atom.
    pub occupancy: f64,
    /// The isotropic B factor.
    pub b_factor: f64,
    /// The anisotropic displacements U11, U22, U33, U12, U13 and U23, which take the place of the B factor.
    pub anisotropy: Option<[f64; 6]>,
    /// The atom's line in the file.
    pub line: usize,
}

/// The first model of a PDB or mmCIF file.
#[derive(Debug, Clone, Default)]
pub struct ModelFile {
    /// The space group's Hermann-Mauguin symbol. It is empty if the file has none.
    pub space_group: String,
    /// The space group's operations, if the file lists them.
    pub operations: Vec<SymmetryOperation>,
    /// The map from Cartesian to fractional coordinates, if the file states one.
    pub to_fractions: Option<Affine>,
    /// The non-crystallographic operations whose copies of the atoms the file leaves out.
    pub copies: Vec<Affine>,
    /// The atoms, of which there is at least one.
    pub atoms: Vec<Atom>,
}

impl ModelFile {
    /// Reads a file of either format.
    pub fn read(path: &Path) -> Result<Self> {
        let text = Text::read(path, MOST_MEBIBYTES)?;
        let model = if cif::is_cif(&text) { mmcif::read(&text)? } else { pdb::read(&text)? };
        if model.atoms.is_empty() {
            return Err(text.error("has no atoms. Give a PDB file with ATOM records, or an mmCIF file"));
        }
        Ok(model)
    }
}
