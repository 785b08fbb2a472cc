//! The intensities of the reflections.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kalpha_io::crystfel::{Reflection, ReflectionList};

use super::Gradients;
use super::symmetry::PointGroup;
use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::ops::laue::Intensities;
use crate::{Array, Device};

/// A list of |F|², in electrons², with its point group. Clones share it.
#[derive(Debug, Clone)]
pub struct Reflections {
    pub(super) path: PathBuf,
    pub(super) group: PointGroup,
    pub(super) warnings: Vec<String>,
    pub(super) brightest: f64,
    /// The largest h, k and l of all mates.
    pub(super) reach: [u32; 3],
    /// By their representatives.
    listed: Arc<HashMap<[i32; 3], Reflection>>,
}

impl Reflections {
    /// Reads a CrystFEL .hkl file. The point group is `symmetry`, or else the list's own, or else 1.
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
            (None, None) => {
                warnings.push(format!("{file} names no point group, so no mates are added. Give --symmetry"))
            }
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
        Ok(Self { path: path.to_owned(), group, warnings, brightest, reach, listed: Arc::new(listed) })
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

    pub(super) fn without_phase(&self) -> usize {
        self.listed.values().filter(|row| row.phase.is_none()).count()
    }

    /// The part of `wanted` in which anything is listed.
    pub(super) fn reach_within(&self, wanted: [u32; 3]) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.reach[axis].min(wanted[axis]))
    }

    /// All mates within `reach`, over the brightest.
    pub(super) fn table(
        &self,
        device: &Device,
        reach: [u32; 3],
        gradients: Gradients,
    ) -> Result<Intensities> {
        let ([h, k, l], parts) =
            (reach.map(|reach| 2 * reach as usize + 1), 1 + usize::from(gradients == Gradients::Phased));
        let (factors, remedy) = ([h, k, l, parts, 4], "cut the reflection list to a lower resolution");
        device.first_that_fits(
            [()],
            |()| Footprint::on_device(&factors) + Footprint::on_host(&factors),
            remedy,
        )?;
        crate::device::index(h * k * l)?;
        let mut values = zeroed_vec::<f32>(h * k * l * parts)?;
        for row in self.listed.values().filter(|row| row.intensity > 0.0) {
            let (sine, cosine) = row.phase.filter(|_| parts == 2).unwrap_or(0.0).sin_cos();
            let value = [cosine, sine].map(|part| (part * row.intensity / self.brightest) as f32);
            for mate in self
                .group
                .mates(row.indices)
                .filter(|mate| (0..3).all(|axis| mate[axis].unsigned_abs() <= reach[axis]))
            {
                let [at_h, at_k, at_l] =
                    [0, 1, 2].map(|axis| reach[axis].wrapping_add_signed(mate[axis]) as usize);
                values[((at_h * k + at_k) * l + at_l) * parts..][..parts].copy_from_slice(&value[..parts]);
            }
        }
        Ok(Intensities { gradients, reach, values: Array::from_slice(device, &[values.len()], &values)? })
    }
}

fn group_of_flag(name: &str) -> Result<PointGroup> {
    PointGroup::named(name).map_err(|problem| error!(Argument, "--symmetry: {problem}"))
}
