//! The crystallographic point groups, by CrystFEL's names.

use glam::{DMat3, IVec3};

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
        let (mut operations, mut done) = (vec![ONE], 0);
        while let Some(&known) = operations.get(done) {
            for product in generators.map(|generator| known.map(|image| apply(&generator, image))) {
                if !operations.contains(&product) {
                    operations.push(product);
                }
            }
            done += 1;
        }
        Ok(Self { name: name.to_owned(), operations })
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
