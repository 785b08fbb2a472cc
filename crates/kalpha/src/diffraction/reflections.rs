//! The intensities of the reflections.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kalpha_io::crystfel::{Centring, Reflection, ReflectionList};
use kalpha_io::models::Mtz;
use serde_json::{Value, json};

use super::Cell;
use super::symmetry::{PointGroup, SpaceGroup};
use crate::error::{Result, error};

/// A list of |F|², in electrons², with its point group. Clones share it.
#[derive(Debug, Clone)]
pub struct Reflections {
    pub(super) origin: Origin,
    /// The cell that the list's file states, if any.
    pub(super) cell: Option<Cell>,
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

/// Where a list has come from.
#[derive(Debug, Clone)]
pub(super) enum Origin {
    Text(PathBuf),
    Mtz { path: PathBuf, column: String },
    Atoms { path: PathBuf, resolution: Option<f64> },
    Arrays { checksum: u32 },
}

impl Origin {
    pub fn path(&self) -> Option<&PathBuf> {
        match self {
            Self::Text(path) | Self::Mtz { path, .. } | Self::Atoms { path, .. } => Some(path),
            Self::Arrays { .. } => None,
        }
    }

    /// The setting that tells this list from others of the same path, by its key.
    pub fn provenance(&self) -> Option<(&'static str, Value)> {
        match self {
            Self::Text(_) => None,
            Self::Mtz { column, .. } => Some(("intensities_column", json!(column))),
            Self::Atoms { resolution, .. } => Some(("from_atoms", json!({ "resolution_m": resolution }))),
            Self::Arrays { checksum } => Some(("intensities_checksum", json!(checksum))),
        }
    }

    /// What messages call the place of one reflection.
    fn row_name(&self) -> &'static str {
        if matches!(self, Self::Text(_)) { "line" } else { "row" }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(path) | Self::Atoms { path, .. } => path.display().fmt(out),
            Self::Mtz { path, column } => write!(out, "{}::{column}", path.display()),
            Self::Arrays { .. } => out.write_str("the array of intensities"),
        }
    }
}

impl Reflections {
    /// Reads a CrystFEL .hkl file or an MTZ file. The point group is `symmetry`, or else the file's own, or else 1.
    ///
    /// `file.mtz::LABEL` chooses a column. A Friedel mate that the list lacks takes the listed intensity, and the opposite phase.
    pub fn open(path: impl AsRef<Path>, symmetry: Option<&str>) -> Result<Self> {
        let path = path.as_ref();
        if let (file, label) = kalpha_io::split_name(path)
            && Mtz::knows(file)
        {
            return Self::of_mtz(file, label, symmetry);
        }
        let list = ReflectionList::read(path)?;
        let origin = Origin::Text(path.to_owned());
        let group = match (symmetry, &list.symmetry) {
            (None, Some((name, line))) => PointGroup::named(name).map_err(|problem| {
                error!(Input, "{origin}: line {line}: Symmetry: {problem}. Correct it, or give --symmetry")
            })?,
            _ => group_of_flag(symmetry.unwrap_or("1"))?,
        };
        let warning =
            warning_about_symmetry(&origin, list.symmetry.as_ref().map(|(own, _)| own.as_str()), symmetry);
        Self::of_rows(origin, group, &list.reflections, Vec::from_iter(warning))
    }

    fn of_mtz(path: &Path, label: Option<&str>, symmetry: Option<&str>) -> Result<Self> {
        let mtz = Mtz::read(path)?;
        let (column, mut rows) = mtz.reflections(label)?;
        let origin = Origin::Mtz { path: path.to_owned(), column };
        let group = match symmetry {
            Some(given) => group_of_flag(given)?,
            None => PointGroup::of(
                &SpaceGroup::generated(&mtz.space_group, &mtz.operations)
                    .map_err(|problem| error!(Input, "{origin}: {problem}"))?,
            ),
        };
        // The two mates of a centric reflection are one reflection, which was measured twice.
        for pair in rows.chunk_by_mut(|one, next| one.line == next.line) {
            if let [plus, minus] = pair
                && group.representative(plus.indices) == group.representative(minus.indices)
            {
                plus.intensity = plus.intensity.midpoint(minus.intensity);
                minus.intensity = plus.intensity;
            }
        }
        let own = (!mtz.operations.is_empty()).then_some(mtz.space_group.as_str());
        let warning = warning_about_symmetry(&origin, own, symmetry);
        Ok(Self {
            cell: Cell::open(path).ok(),
            ..Self::of_rows(origin, group, &rows, Vec::from_iter(warning))?
        })
    }

    /// A list of the point group `symmetry`, from each reflection's Miller indices, its intensity and, if there are any, its phase in radians.
    ///
    /// A Friedel mate that the list lacks takes the listed intensity, and the opposite phase.
    pub fn new(
        indices: &[[i32; 3]],
        intensities: &[f64],
        phases: Option<&[f64]>,
        symmetry: &str,
    ) -> Result<Self> {
        let count = indices.len();
        if count == 0 || intensities.len() != count || phases.is_some_and(|phases| phases.len() != count) {
            return Err(error!(
                Argument,
                "give at least one reflection, and one intensity and any phase for each of the {count} triples of indices"
            ));
        }
        let row = |place: usize| Reflection {
            indices: indices[place],
            intensity: intensities[place],
            phase: phases.map(|phases| phases[place]),
            line: place,
        };
        let rows: Vec<_> = (0..count).map(row).collect();
        let is_unfit = |row: &&Reflection| {
            !(row.intensity + row.phase.unwrap_or(0.0)).is_finite()
                || row.indices.iter().any(|index| index.unsigned_abs() > 1 << 29)
        };
        if let Some(row) = rows.iter().find(is_unfit) {
            return Err(error!(
                Argument,
                "reflection {} has an intensity or a phase that is not finite, or a huge index. Leave it out",
                row.line
            ));
        }
        let bytes = [
            bytemuck::cast_slice(indices),
            bytemuck::cast_slice(intensities),
            bytemuck::cast_slice(phases.unwrap_or_default()),
        ];
        let origin = Origin::Arrays { checksum: kalpha_io::checksum(&bytes.concat()) };
        Self::of_rows(origin, group_of_flag(symmetry)?, &rows, Vec::new())
    }

    pub(super) fn of_rows(
        origin: Origin,
        group: PointGroup,
        rows: &[Reflection],
        mut warnings: Vec<String>,
    ) -> Result<Self> {
        let row_name = origin.row_name();
        let mut listed = HashMap::with_capacity(rows.len());
        let mut reach = [0; 3];
        for row in rows {
            let earlier = listed.insert(group.representative(row.indices), *row);
            if let Some(earlier) =
                earlier.filter(|earlier| (earlier.intensity, earlier.phase) != (row.intensity, row.phase))
            {
                return Err(error!(
                    Input,
                    "{origin}: {row_name} {}: {:?} is equivalent in {} to {:?} of {row_name} {}, but has another intensity or phase. Merge \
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
        for row in rows {
            let indices = row.indices.map(|index| -index);
            let mate = Reflection { indices, phase: row.phase.map(|phase| -phase), ..*row };
            listed.entry(group.representative(indices)).or_insert(mate);
        }
        let has_added_mates = listed.len() > in_file;
        let mut negative = rows.iter().filter(|row| row.intensity < 0.0);
        if let Some(first) = negative.next() {
            let count = 1 + negative.count();
            let line = first.line;
            warnings.push(format!(
                "{origin}: {count} negative intensities count as zero. The first is on {row_name} {line}"
            ));
        }
        let brightest = rows.iter().map(|row| row.intensity).fold(0.0, f64::max);
        if brightest == 0.0 {
            warnings.push(format!("{origin} has no intensity above zero, so the crystal scatters nothing"));
        }
        Ok(Self {
            origin,
            cell: None,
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

    /// The name of the point group, or the symbol of the space group that an MTZ file or a model has.
    pub fn symmetry(&self) -> &str {
        &self.group.name
    }

    /// The label of the column that was read from an MTZ file.
    pub fn column(&self) -> Option<&str> {
        if let Origin::Mtz { column, .. } = &self.origin { Some(column) } else { None }
    }

    /// The unit cell that an MTZ file states.
    pub fn cell(&self) -> Option<&Cell> {
        self.cell.as_ref()
    }

    /// The intensity of a reflection or its mate, and 0 if neither is listed.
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
            self.group.mates(row.indices).zip(self.group.phase_lags(row.indices)).map(move |(mate, lag)| {
                let (sine, cosine) =
                    row.phase.filter(|_| is_phased).map_or((0.0, 1.0), |phase| (phase - TAU * lag).sin_cos());
                (mate, [cosine, sine].map(|part| (part * row.intensity / self.brightest) as f32))
            })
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

/// A warning if the `given` symmetry overrides a file's `own`, or if there is neither.
fn warning_about_symmetry(origin: &Origin, own: Option<&str>, given: Option<&str>) -> Option<String> {
    match (own, given) {
        (Some(own), Some(given)) if given != own => {
            Some(format!("{origin} has the symmetry {own}, but {given} is used"))
        }
        (None, None) => {
            Some(format!("{origin} names no point group, so only Friedel mates are added. Give --symmetry"))
        }
        _ => None,
    }
}
