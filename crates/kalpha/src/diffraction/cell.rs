//! The unit cell.

use std::f64::consts::PI;
use std::path::{Path, PathBuf};

use glam::{DMat3, DVec3};
use kalpha_io::crystfel::Centring;

use crate::error::{Result, error};

/// A unit cell, with a along x, b in the xy plane, and c towards +z.
#[derive(Debug, Clone)]
pub struct Cell {
    /// As columns.
    pub(super) vectors: DMat3,
    pub(super) centring: Centring,
    pub(super) path: Option<PathBuf>,
    pub(super) warnings: Vec<String>,
}

impl Cell {
    /// A primitive cell, from a, b, c and α, β, γ.
    pub fn new(lengths: [f64; 3], angles: [f64; 3]) -> Result<Self> {
        let vectors = vectors(lengths, angles).map_err(|problem| error!(Argument, "{problem}"))?;
        Ok(Self { vectors, centring: Centring::Primitive, path: None, warnings: Vec::new() })
    }

    /// Reads a CrystFEL unit cell file, or the cell of a PDB, mmCIF or MTZ file, with its centring.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let build = |lengths, angles, centring| Ok((vectors(lengths, angles)?, centring));
        let ((vectors, centring), warnings) = kalpha_io::crystfel::read_cell(path.as_ref(), build)?;
        Ok(Self { vectors, centring, path: Some(path.as_ref().to_owned()), warnings })
    }

    /// a, b and c.
    pub fn lengths(&self) -> [f64; 3] {
        lengths(self.vectors).into()
    }

    /// α, β and γ.
    pub fn angles(&self) -> [f64; 3] {
        [(1, 2), (0, 2), (0, 1)]
            .map(|(one, other)| self.vectors.col(one).angle_between(self.vectors.col(other)))
    }
}

pub(super) fn lengths(vectors: DMat3) -> DVec3 {
    DVec3::from_array([0, 1, 2].map(|axis| vectors.col(axis).length()))
}

/// The reason why three columns are no cell.
pub(super) fn check(vectors: DMat3) -> std::result::Result<DMat3, String> {
    let lengths = lengths(vectors);
    if !lengths.to_array().iter().all(|length| (0.5e-10..=1e-5).contains(length)) {
        let [a, b, c] = (lengths * 1e10).to_array();
        return Err(format!(
            "a cell with edges of {a:.4e}, {b:.4e} and {c:.4e} Å cannot exist. Each must be from 0.5 Å to 10 um"
        ));
    } else if vectors.determinant().abs() < 1e-4 * lengths.element_product() {
        return Err("this cell cannot exist, since its edges lie in one plane. Correct its angles".into());
    }
    Ok(vectors)
}

fn vectors([a, b, c]: [f64; 3], angles: [f64; 3]) -> std::result::Result<DMat3, String> {
    let [alpha, beta, gamma] = angles.map(f64::cos);
    let sine = angles[2].sin();
    let c_along_y = (alpha - beta * gamma) / sine;
    let height_squared = 1.0 - beta * beta - c_along_y * c_along_y;
    if !(angles.iter().all(|&angle| angle > 0.0 && angle < PI) && height_squared > 0.0) {
        let [alpha, beta, gamma] = angles.map(f64::to_degrees);
        return Err(format!(
            "a cell with angles of {alpha:.2}, {beta:.2} and {gamma:.2} degrees cannot exist. Each must be below the sum of \
             the other two, and all three below 360"
        ));
    } else if a < 0.0 || b < 0.0 || c < 0.0 {
        return Err("a cell with a negative edge cannot exist. Correct a, b and c".into());
    }
    let c_direction = DVec3::new(beta, c_along_y, height_squared.sqrt());
    check(DMat3::from_cols(a * DVec3::X, b * DVec3::new(gamma, sine, 0.0), c * c_direction))
}
