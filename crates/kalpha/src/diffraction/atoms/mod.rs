//! The reflections of an atomic model.

mod density;
mod form_factors;
mod space_group;

use std::f64::consts::{PI, TAU};
use std::path::{Path, PathBuf};

use glam::{DAffine3, DMat3, DVec3, IVec3};
use kalpha_io::crystfel::Reflection;
use kalpha_io::models::{Affine, Atom, ModelFile};
use num_complex::Complex;
use rayon::prelude::*;

use self::density::{Scatterer, Transform};
use self::form_factors::FormFactor;
use super::reflections::Origin;
use super::symmetry::{PointGroup, SpaceGroup};
use super::{Cell, Reflections};
use crate::Device;
use crate::device::Footprint;
use crate::error::{Result, error};

const ANGSTROM: f64 = 1e-10;
/// The form factors hold up to this resolution, in Å.
const FINEST_RESOLUTION: f64 = 0.25;
/// The range of the B factors that a model may have, in Å². Refinement leaves a few that are a little below 0.
const B_FACTORS: std::ops::RangeInclusive<f64> = -5.0..=2000.0;
const MOST_ATOMS: usize = 20_000_000;

/// The atoms of a crystal, with its cell and its space group.
#[derive(Debug, Clone)]
pub struct Model {
    path: PathBuf,
    cell: Cell,
    space_group: SpaceGroup,
    /// The atoms of the asymmetric unit.
    scatterers: Vec<Scatterer>,
    resolution: Option<f64>,
}

impl Model {
    /// Reads the first model of a PDB or mmCIF file, and adds the copies that its non-crystallographic operations ask for.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let refuse = |problem: String| error!(Input, "{}: {problem}", path.display());
        let file = ModelFile::read(path)?;
        let cell = Cell::open(path)?;
        let space_group =
            space_group::find(&file.space_group, &file.operations, cell.vectors).map_err(refuse)?;
        if file.atoms.len() * (1 + file.copies.len()) > MOST_ATOMS {
            return Err(refuse(format!(
                "has over {MOST_ATOMS} atoms with their copies. Give a smaller model"
            )));
        }
        let to_fractions = to_fractions(file.to_fractions, cell.vectors / ANGSTROM);
        let copies =
            file.copies.iter().map(affine).filter(|copy| !copy.abs_diff_eq(DAffine3::IDENTITY, 1e-3));
        let mut scatterers = Vec::new();
        for copy in [DAffine3::IDENTITY].into_iter().chain(copies) {
            if !is_rotation(copy.matrix3) {
                return Err(refuse(
                    "has a non-crystallographic operation that is no rotation. Correct its matrix".into(),
                ));
            }
            for atom in &file.atoms {
                let placed = scatterer(atom, to_fractions * copy);
                scatterers.push(placed.map_err(|problem| refuse(format!("line {}: {problem}", atom.line)))?);
            }
        }
        Ok(Self { path: path.to_owned(), cell, space_group, scatterers, resolution: None })
    }

    /// Leaves out the reflections beyond this resolution, in metres. Unasked, they reach the detector's corners.
    #[must_use]
    pub fn resolution(self, metres: f64) -> Self {
        Self { resolution: Some(metres), ..self }
    }

    /// The crystal's unit cell.
    pub fn cell(&self) -> &Cell {
        &self.cell
    }

    /// The reflections but 000 up to the scattering vector `reach`, in m⁻¹, or up to the model's own resolution if that is lower.
    pub(super) fn reflections(&self, device: &Device, reach: f64) -> Result<Reflections> {
        let wanted = self.resolution.map_or(FINEST_RESOLUTION, |resolution| resolution / ANGSTROM);
        super::options::within("--resolution", wanted, FINEST_RESOLUTION..=1e3, " Å")?;
        let reach = (reach * ANGSTROM).min(1.0 / wanted);
        let cell = self.cell.vectors / ANGSTROM;
        let group = PointGroup::of(&self.space_group);

        let host = device.host()?;
        let count = 4.0 / 3.0 * PI * reach.powi(3) * cell.determinant() / group.order() as f64;
        // A reflection is held in two lists and in a hash table.
        let lists = Footprint::on_host(&[count as usize, 4 * size_of::<Reflection>()]);
        let remedy =
            format!("give a --resolution above the {:.2} Å that the reflections were to reach", 1.0 / reach);
        host.first_that_fits([()], |()| Transform::footprint(cell, reach) + lists, &remedy)?;
        let transform = Transform::new(&host, cell, &self.scatterers, reach)?;

        let reflection = |indices: [i32; 3]| {
            let of_mate = |(mate, turns): ([i32; 3], f64)| transform.at(mate) * Complex::cis(TAU * turns);
            let factor: Complex<f64> = self.space_group.mates(indices).map(of_mate).sum();
            Reflection { indices, intensity: factor.norm_sqr(), phase: Some(factor.arg()), line: 0 }
        };
        let is_listed = |&indices: &[i32; 3]| {
            let own = group.representative(indices);
            own == indices
                && own >= group.representative(indices.map(|index| -index))
                && !self.space_group.forbids(indices)
        };
        let rows: Vec<_> = host
            .cpu()
            .pool
            .install(|| within_sphere(cell, reach).filter(is_listed).map(reflection).collect());
        let origin = Origin::Atoms { path: self.path.clone(), resolution: self.resolution };
        Reflections::of_rows(origin, group, &rows, Vec::new())
    }
}

/// The indices of the reciprocal lattice's points within `reach` of its origin, but 000.
fn within_sphere(cell: DMat3, reach: f64) -> impl ParallelIterator<Item = [i32; 3]> {
    let [most_h, most_k, most_l] = (super::cell::lengths(cell) * reach).as_ivec3().to_array();
    let reciprocal = cell.inverse().transpose();
    let of_layer = move |h| (-most_k..=most_k).flat_map(move |k| (-most_l..=most_l).map(move |l| [h, k, l]));
    (-most_h..=most_h).into_par_iter().flat_map_iter(of_layer).filter(move |&indices| {
        indices != [0; 3] && (reciprocal * IVec3::from(indices).as_dvec3()).length() <= reach
    })
}

fn affine(rows: &Affine) -> DAffine3 {
    DAffine3::from_cols_array_2d(&[0, 1, 2, 3].map(|column| rows.map(|row| row[column])))
}

fn is_rotation(matrix: DMat3) -> bool {
    (matrix * matrix.transpose()).abs_diff_eq(DMat3::IDENTITY, 0.02)
}

/// The map from a file's coordinates to fractions of the cell. The `stated` one counts only if it puts the same cell in another frame
/// than the usual one, since it has fewer digits than the cell, and programs that change a cell may leave it stale.
fn to_fractions(stated: Option<Affine>, cell: DMat3) -> DAffine3 {
    let is_other_frame = |stated: &DAffine3| {
        let frame = DAffine3::from_mat3(cell) * *stated;
        is_rotation(frame.matrix3) && !frame.abs_diff_eq(DAffine3::IDENTITY, 0.01)
    };
    stated.as_ref().map(affine).filter(is_other_frame).unwrap_or(DAffine3::from_mat3(cell.inverse()))
}

fn scatterer(atom: &Atom, to_fractions: DAffine3) -> std::result::Result<Scatterer, String> {
    let form_factor = FormFactor::of(&atom.element).ok_or_else(|| {
        format!("`{}` is no element from H to Cf. Give the atom's element", atom.element.escape_debug())
    })?;
    let b_per_u = 8.0 * PI * PI;
    let isotropic = atom.b_factor / b_per_u;
    let [xx, yy, zz, xy, xz, yz] =
        atom.anisotropy.unwrap_or([isotropic, isotropic, isotropic, 0.0, 0.0, 0.0]);
    let displacement = DMat3::from_cols_array(&[xx, xy, xz, xy, yy, yz, xz, yz, zz]);
    let b_along = |bound: &f64| DMat3::from_diagonal(DVec3::splat(bound / b_per_u));
    let position = to_fractions.transform_point3(atom.position.into());
    if !is_positive(displacement - b_along(B_FACTORS.start()))
        || !is_positive(b_along(B_FACTORS.end()) - displacement)
    {
        return Err(format!(
            "the atom's B factor must lie between 0 and {} Å² in every direction. Correct it",
            B_FACTORS.end()
        ));
    } else if !(0.0..=10.0).contains(&atom.occupancy) {
        return Err(format!("the atom has an occupancy of {}. Give one from 0 to 1", atom.occupancy));
    } else if !position.abs().cmplt(DVec3::splat(1e4)).all() {
        return Err("the atom lies over 10,000 cells from the origin. Correct its coordinates".into());
    }
    let matrix = to_fractions.matrix3;
    Ok(Scatterer {
        form_factor,
        occupancy: atom.occupancy,
        position,
        covariance: matrix * displacement * matrix.transpose(),
    })
}

/// Whether a symmetric matrix is positive definite, by Sylvester's criterion.
fn is_positive(matrix: DMat3) -> bool {
    matrix.x_axis.x > 0.0 && glam::DMat2::from_mat3(matrix).determinant() > 0.0 && matrix.determinant() > 0.0
}
