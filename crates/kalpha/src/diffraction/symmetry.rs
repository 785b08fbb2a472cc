//! The crystallographic point groups, by CrystFEL's names, and space groups, by their operations.

use glam::{DMat3, IVec3};
use kalpha_io::models::SymmetryOperation;

/// What an operation makes of (1, 0, 0), (0, 1, 0) and (0, 0, 1).
type Operation = [[i32; 3]; 3];

const ONE: Operation = [[1, 0, 0], [0, 1, 0], [0, 0, 1]];
const TWO: Operation = [[-1, 0, 0], [0, -1, 0], [0, 0, 1]];
const THREE: Operation = [[0, -1, 0], [1, -1, 0], [0, 0, 1]];
const FOUR: Operation = [[0, 1, 0], [-1, 0, 0], [0, 0, 1]];
const SIX: Operation = [[1, -1, 0], [1, 0, 0], [0, 0, 1]];
const TWO_ALONG_A: Operation = [[1, 0, 0], [0, -1, 0], [0, 0, -1]];
const TWO_ALONG_SUM: Operation = [[0, 1, 0], [1, 0, 0], [0, 0, -1]];
const TWO_ALONG_DIFFERENCE: Operation = [[0, -1, 0], [-1, 0, 0], [0, 0, -1]];
const THREE_ALONG_DIAGONAL: Operation = [[0, 1, 0], [0, 0, 1], [1, 0, 0]];

/// A family has up to two rotations that generate it. Its groups take them as they are, or with the first, the second
/// or both inverted, or add the inversion itself.
const FAMILIES: [([Operation; 2], [&str; 5]); 14] = [
    ([ONE, ONE], ["1", "", "", "", "-1"]),
    ([TWO, ONE], ["2", "m", "", "", "2/m"]),
    ([TWO, TWO_ALONG_A], ["222", "", "mm2", "", "mmm"]),
    ([FOUR, ONE], ["4", "-4", "", "", "4/m"]),
    ([FOUR, TWO_ALONG_A], ["422", "-42m", "4mm", "-4m2", "4/mmm"]),
    ([THREE_ALONG_DIAGONAL, ONE], ["3_R", "", "", "", "-3_R"]),
    ([THREE_ALONG_DIAGONAL, TWO_ALONG_DIFFERENCE], ["32_R", "", "3m_R", "", "-3m_R"]),
    ([THREE, ONE], ["3_H", "", "", "", "-3_H"]),
    ([THREE, TWO_ALONG_SUM], ["321_H", "", "3m1_H", "", "-3m1_H"]),
    ([THREE, TWO_ALONG_DIFFERENCE], ["312_H", "", "31m_H", "", "-31m_H"]),
    ([SIX, ONE], ["6", "-6", "", "", "6/m"]),
    ([SIX, TWO_ALONG_SUM], ["622", "-62m", "6mm", "-6m2", "6/mmm"]),
    ([TWO, THREE_ALONG_DIAGONAL], ["23", "", "", "", "m-3"]),
    ([FOUR, THREE_ALONG_DIAGONAL], ["432", "-43m", "", "", "m-3m"]),
];

#[derive(Debug, Clone)]
pub(super) struct PointGroup {
    pub name: String,
    operations: Vec<Operation>,
    /// The translation that goes with each operation, if the group is that of a space group. It gives the phases of mates.
    translations: Option<Vec<[i32; 3]>>,
}

#[derive(Debug, Clone)]
pub(super) struct SpaceGroup {
    pub symbol: String,
    operations: Vec<SymmetryOperation>,
}

impl SpaceGroup {
    /// The order of the largest space group.
    const MOST_OPERATIONS: usize = 192;

    /// The group of all products of some operations, or why there is none.
    pub fn generated(symbol: &str, generators: &[SymmetryOperation]) -> Result<Self, String> {
        let mut operations = vec![SymmetryOperation { rotation: ONE, translation: [0; 3] }];
        let mut done = 0;
        while let Some(&known) = operations.get(done) {
            for generator in generators {
                let translation = |axis: usize| {
                    let turned = IVec3::from(known.rotation[axis]).dot(generator.translation.into());
                    (turned + known.translation[axis]).rem_euclid(SymmetryOperation::STEPS)
                };
                let product = SymmetryOperation {
                    rotation: known.rotation.map(|row| apply(&generator.rotation, row)),
                    translation: [0, 1, 2].map(translation),
                };
                let is_possible = product.rotation.as_flattened().iter().all(|factor| factor.abs() <= 2)
                    && product.rotation.iter().all(|&row| row != [0; 3]);
                if !operations.contains(&product) {
                    operations.push(product);
                }
                if !is_possible || operations.len() > Self::MOST_OPERATIONS {
                    return Err("its symmetry operations form no space group. Correct them".into());
                }
            }
            done += 1;
        }
        Ok(Self { symbol: symbol.to_owned(), operations })
    }

    /// For each operation, the mate of a reflection, and by how many turns the mate's phase lags behind the reflection's.
    pub fn mates(&self, indices: [i32; 3]) -> impl Iterator<Item = ([i32; 3], f64)> {
        self.operations.iter().map(move |operation| {
            (apply(&operation.rotation, indices), turns(operation.translation, indices))
        })
    }

    /// Whether a reflection is absent, by centring, a screw axis or a glide plane.
    pub fn forbids(&self, indices: [i32; 3]) -> bool {
        self.mates(indices).any(|(mate, turns)| mate == indices && turns.fract() != 0.0)
    }
}

/// The phase of a translation for a reflection, in turns.
fn turns(translation: [i32; 3], indices: [i32; 3]) -> f64 {
    IVec3::from(translation).as_dvec3().dot(IVec3::from(indices).as_dvec3())
        / f64::from(SymmetryOperation::STEPS)
}

fn apply(operation: &Operation, [h, k, l]: [i32; 3]) -> [i32; 3] {
    let [of_h, of_k, of_l] = operation.map(IVec3::from);
    (of_h * h + of_k * k + of_l * l).into()
}

impl PointGroup {
    /// Or why there is none.
    pub fn named(name: &str) -> Result<Self, String> {
        let unique_axis = [("_uaa", 1), ("_uab", 2), ("_uac", 0)].into_iter().find_map(|(suffix, turns)| {
            Some((name.strip_suffix(suffix).filter(|base| !base.contains('_'))?, turns))
        });
        let (base, turns) = unique_axis.unwrap_or((name, 0));
        let found = FAMILIES.iter().find_map(|(rotations, names)| {
            Some((rotations, names.iter().position(|&known| known == base && !known.is_empty())?))
        });
        let (rotations, member) = found.ok_or_else(|| {
            let names: Vec<_> = FAMILIES.iter().flat_map(|(_, names)| names).copied().filter(|name| !name.is_empty()).collect();
            format!(
                "`{name}` is not a point group. Use one of {}. Those without _R or _H may end in _uaa, _uab or _uac",
                names.join(" ")
            )
        })?;
        let generators = [(rotations[0], 1), (rotations[1], 2), (ONE, 4)].map(|(rotation, bit)| {
            let mut operation =
                rotation.map(|image| image.map(|index| if member & bit == 0 { index } else { -index }));
            operation.rotate_right(turns);
            operation.iter_mut().for_each(|image| image.rotate_right(turns));
            operation
        });
        let mut operations = vec![ONE];
        let mut done = 0;
        while let Some(&known) = operations.get(done) {
            for product in generators.map(|generator| known.map(|image| apply(&generator, image))) {
                if !operations.contains(&product) {
                    operations.push(product);
                }
            }
            done += 1;
        }
        Ok(Self { name: name.to_owned(), operations, translations: None })
    }

    /// The point group of a space group, under the space group's symbol.
    pub fn of(space_group: &SpaceGroup) -> Self {
        let mut distinct = space_group.operations.clone();
        distinct.sort_by_key(|operation| operation.rotation);
        distinct.dedup_by_key(|operation| operation.rotation);
        Self {
            name: space_group.symbol.clone(),
            operations: distinct.iter().map(|operation| operation.rotation).collect(),
            translations: Some(distinct.iter().map(|operation| operation.translation).collect()),
        }
    }

    /// Whether the phase of a reflection gives those of its mates.
    pub fn knows_phases(&self) -> bool {
        self.translations.is_some()
    }

    /// By how many turns the phase of each of the [`PointGroup::mates`] lags behind the reflection's. If that is not known, it is 0.
    pub fn phase_lags(&self, indices: [i32; 3]) -> impl Iterator<Item = f64> {
        (0..self.order())
            .map(move |mate| self.translations.as_ref().map_or(0.0, |all| turns(all[mate], indices)))
    }

    pub fn order(&self) -> usize {
        self.operations.len()
    }

    /// Some may be alike.
    pub fn mates(&self, indices: [i32; 3]) -> impl Iterator<Item = [i32; 3]> {
        self.operations.iter().map(move |operation| apply(operation, indices))
    }

    /// The same for all mates.
    pub fn representative(&self, indices: [i32; 3]) -> [i32; 3] {
        self.mates(indices).max().unwrap_or(indices)
    }

    /// Whether mates lie at one resolution, within about a percent.
    pub fn suits(&self, cell: DMat3) -> bool {
        let reciprocal = cell.inverse().transpose();
        let length = |indices| (reciprocal * IVec3::from(indices).as_dvec3()).length();
        let probes = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]];
        probes
            .into_iter()
            .all(|probe| self.mates(probe).all(|mate| (length(mate) / length(probe) - 1.0).abs() < 0.01))
    }
}
