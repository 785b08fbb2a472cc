//! The intensities of the reflections.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kalpha_io::crystfel::{Centring, Reflection, ReflectionList};

use super::symmetry::PointGroup;
use crate::error::{Result, error};

/// A list of |F|², in electrons², with its point group. Clones share it.
#[derive(Debug, Clone)]
pub struct Reflections {
    pub(super) path: PathBuf,
    pub(super) group: PointGroup,
    pub(super) warnings: Vec<String>,
    pub(super) brightest: f64,
    /// The largest h, k and l of all mates.
    pub(super) reach: [u32; 3],
    /// Whether any Friedel mate was absent from the file, and was added.
    pub(super) has_added_mates: bool,
    /// The reflections of the file that have no phase.
    pub(super) without_phase: usize,
    /// By their representatives.
    listed: Arc<HashMap<[i32; 3], Reflection>>,
}

impl Reflections {
    /// Reads a CrystFEL .hkl file. The point group is `symmetry`, or else the list's own, or else 1.
    ///
    /// A Friedel mate that the list lacks takes the listed intensity, and the opposite phase.
    pub fn open(path: impl AsRef<Path>, symmetry: Option<&str>) -> Result<Self> {
        let (path, mut warnings) = (path.as_ref(), Vec::new());
        let (list, file) = (ReflectionList::read(path)?, path.display());
        let group = match (symmetry, &list.symmetry) {
            (None, Some((name, line))) => PointGroup::named(name).map_err(|problem| {
                error!(Input, "{file}: line {line}: Symmetry: {problem}. Correct it, or give --symmetry")
            })?,
            _ => group_of_flag(symmetry.unwrap_or("1"))?,
        };
        match (symmetry, &list.symmetry) {
            (Some(given), Some((own, _))) if given != own => {
                warnings.push(format!("{file} has the point group {own}, but {given} is used"))
            }
            (None, None) => warnings.push(format!(
                "{file} names no point group, so only Friedel mates are added. Give --symmetry"
            )),
            _ => {}
        }
        let (mut listed, mut reach) = (HashMap::with_capacity(list.reflections.len()), [0; 3]);
        for row in &list.reflections {
            let earlier = listed.insert(group.representative(row.indices), *row);
            if let Some(earlier) =
                earlier.filter(|earlier| (earlier.intensity, earlier.phase) != (row.intensity, row.phase))
            {
                return Err(error!(
                    Input,
                    "{file}: line {}: {:?} is equivalent in {} to {:?} of line {}, but has another intensity or phase. Merge \
                     the list, or give its own point group with --symmetry",
                    row.line,
                    row.indices,
                    group.name,
                    earlier.indices,
                    earlier.line
                ));
            }
            reach = group
                .mates(row.indices)
                .fold(reach, |reach, mate| [0, 1, 2].map(|axis| reach[axis].max(mate[axis].unsigned_abs())));
        }
        let in_file = listed.len();
        let without_phase = listed.values().filter(|row| row.phase.is_none()).count();
        for row in &list.reflections {
            let indices = row.indices.map(|index| -index);
            let mate = Reflection { indices, phase: row.phase.map(|phase| -phase), ..*row };
            listed.entry(group.representative(indices)).or_insert(mate);
        }
        let has_added_mates = listed.len() > in_file;
        let mut negative = list.reflections.iter().filter(|row| row.intensity < 0.0);
        if let Some(first) = negative.next() {
            let (count, line) = (1 + negative.count(), first.line);
            warnings.push(format!(
                "{file}: {count} negative intensities count as zero. The first is on line {line}"
            ));
        }
        let brightest = list.reflections.iter().map(|row| row.intensity).fold(0.0, f64::max);
        if brightest == 0.0 {
            warnings.push(format!("{file} has no intensity above zero, so the crystal scatters nothing"));
        }
        Ok(Self {
            path: path.to_owned(),
            group,
            warnings,
            brightest,
            reach,
            has_added_mates,
            without_phase,
            listed: Arc::new(listed),
        })
    }

    /// Refuses a name that [`Reflections::open`] would.
    #[doc(hidden)]
    pub fn check_symmetry(symmetry: &str) -> Result<()> {
        group_of_flag(symmetry).map(drop)
    }

    /// The name of the point group.
    pub fn symmetry(&self) -> &str {
        &self.group.name
    }

    /// That of a reflection or its mate, and 0 if neither is listed.
    pub fn intensity(&self, indices: [i32; 3]) -> f64 {
        let is_within = (0..3).all(|axis| indices[axis].unsigned_abs() <= self.reach[axis].min(1 << 29));
        let row = is_within.then(|| self.listed.get(&self.group.representative(indices))).flatten();
        row.map_or(0.0, |row| row.intensity.max(0.0))
    }

    /// The part of `wanted` in which anything is listed.
    pub(super) fn reach_within(&self, wanted: [u32; 3]) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.reach[axis].min(wanted[axis]))
    }

    /// Each reflection and mate, with its intensity over the brightest as a complex number. Its phase is 0 unless it `is_phased`.
    pub(super) fn relative_intensities(&self, is_phased: bool) -> impl Iterator<Item = ([i32; 3], [f32; 2])> {
        self.listed.values().filter(|row| row.intensity > 0.0).flat_map(move |row| {
            let (sine, cosine) = row.phase.filter(|_| is_phased).unwrap_or(0.0).sin_cos();
            let value = [cosine, sine].map(|part| (part * row.intensity / self.brightest) as f32);
            self.group.mates(row.indices).map(move |mate| (mate, value))
        })
    }

    /// Whether any reflection with an intensity is one that a lattice with this `centring` does not have.
    pub(super) fn has_any_forbidden_by(&self, centring: Centring) -> bool {
        self.listed.values().any(|row| row.intensity > 0.0 && !centring.allows(row.indices))
    }
}

fn group_of_flag(name: &str) -> Result<PointGroup> {
    PointGroup::named(name).map_err(|problem| error!(Argument, "--symmetry: {problem}"))
}
