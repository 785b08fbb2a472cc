//! Which files a series of patterns goes to, and the checks before any is written.

use std::path::{Path, PathBuf};

use kalpha_io::crystfel::STACK_GEOMETRY_HEADING;
use kalpha_io::{InputFile, check_file, check_space};

use crate::Share;
use crate::error::{Result, error};

#[derive(Debug, Clone)]
pub(super) enum Images {
    Single(PathBuf),
    Numbered(PathBuf),
    Stack(PathBuf),
}

/// What [`Simulator::write`](crate::diffraction::Simulator::write) writes. The default is nothing.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct PatternFiles {
    pub(super) images: Option<Images>,
    pub(super) powder: Option<PathBuf>,
    pub(super) preview: Option<PathBuf>,
    pub(super) two_theta: bool,
    pub(super) replace: bool,
    pub(super) share: Share,
}

impl PatternFiles {
    /// Writes the only pattern to this HDF5 file, laid out as the geometry says.
    pub fn single(self, path: impl Into<PathBuf>) -> Self {
        Self { images: Some(Images::Single(path.into())), ..self }
    }

    /// Writes such a file for each pattern: `PREFIX-1.h5` and on.
    pub fn numbered(self, prefix: impl Into<PathBuf>) -> Self {
        Self { images: Some(Images::Numbered(prefix.into())), ..self }
    }

    /// Writes all patterns and their truth to one compressed HDF5 file, and its geometry beside it, ending in `.geom`.
    pub fn stack(self, path: impl Into<PathBuf>) -> Self {
        Self { images: Some(Images::Stack(path.into())), ..self }
    }

    /// Writes the sum of all patterns too.
    pub fn powder(self, path: impl Into<PathBuf>) -> Self {
        Self { powder: Some(path.into()), ..self }
    }

    /// Draws that sum, or else the first pattern, in a PNG file.
    pub fn preview(self, path: impl Into<PathBuf>) -> Self {
        Self { preview: Some(path.into()), ..self }
    }

    /// Whether each HDF5 file also has the scattering angle of each pixel.
    pub fn two_theta(self, two_theta: bool) -> Self {
        Self { two_theta, ..self }
    }

    /// Whether finished files may be replaced. An input never is.
    pub fn force(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// Does only a part of the work on a stack of a given count, whose orientations are not typed.
    pub fn share(self, share: Share) -> Self {
        Self { share, ..self }
    }

    /// All but the numbered ones.
    pub(super) fn named(&self) -> Vec<PathBuf> {
        let images = match &self.images {
            Some(Images::Single(path)) => vec![path.clone()],
            Some(Images::Stack(path)) => vec![path.clone(), geometry_beside(path)],
            _ => Vec::new(),
        };
        images.into_iter().chain(self.powder.clone()).chain(self.preview.clone()).collect()
    }

    /// Gives a warning of older files that will stay.
    pub(super) fn check(
        &self,
        count: Option<usize>,
        pattern_bytes: usize,
        inputs: &[InputFile],
    ) -> Result<Option<String>> {
        self.check_names(count)?;
        self.named().iter().try_for_each(|path| check_file(path, self.replace, inputs))?;
        if let Some(Images::Stack(stack)) = &self.images {
            check_geometry_is_own(&geometry_beside(stack))?;
        }
        let Some(Images::Numbered(prefix)) = &self.images else { return Ok(None) };
        let first = numbered(prefix, 0);
        let folder = first.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let mut older: Vec<_> = entries.filter_map(|entry| number_in(prefix, &entry.path())).collect();
        older.sort_unstable();
        let (doomed, kept) =
            older.split_at(older.partition_point(|&number| count.is_none_or(|count| number < count as u64)));
        doomed.iter().try_for_each(|&number| check_file(&numbered(prefix, number), self.replace, inputs))?;
        check_space(
            &first,
            (count.unwrap_or(1).saturating_sub(doomed.len()) as u64).saturating_mul(pattern_bytes as u64),
        )?;
        Ok(kept.first().map(|&number| {
            format!(
                "{} file(s) of another run remain, from {} on",
                kept.len(),
                numbered(prefix, number).display()
            )
        }))
    }

    fn check_names(&self, count: Option<usize>) -> Result<()> {
        if matches!(self.images, Some(Images::Single(_))) && count != Some(1) {
            return Err(error!(Argument, "a single file takes one pattern. Write numbered files or a stack"));
        } else if self.two_theta && self.images.is_none() && self.powder.is_none() {
            return Err(error!(
                Argument,
                "--two-theta needs a file to go in. Write the patterns, or give --powder"
            ));
        }
        let ends_in = |path: &Path, endings: &[&str]| {
            path.extension().is_some_and(|own| endings.iter().any(|end| own.eq_ignore_ascii_case(end)))
        };
        if let Some(path) = self.preview.as_ref().filter(|path| !ends_in(path, &["png"])) {
            return Err(error!(
                Argument,
                "--preview {}: the picture is a PNG. End its name in .png",
                path.display()
            ));
        }
        let images = self.images.iter().filter_map(|images| match images {
            Images::Single(path) | Images::Stack(path) => Some(path),
            Images::Numbered(_) => None,
        });
        let is_unfit = |path: &&PathBuf| {
            ends_in(path, &["npy", "tif", "tiff", "mrc", "zarr", "png", "cbf", "edf"])
                || path.file_name().is_none()
                || path.to_string_lossy().ends_with('/')
        };
        if let Some(path) = images.chain(&self.powder).find(is_unfit) {
            return Err(error!(
                Argument,
                "`{}`: patterns are written as HDF5. Give a file's name that ends in .h5",
                path.display()
            ));
        }
        let named: Vec<_> = self.named().iter().map(|path| resolved(path)).collect();
        let is_numbered = |path: &Path| match &self.images {
            Some(Images::Numbered(prefix)) => {
                number_in(prefix, path).is_some_and(|number| resolved(&numbered(prefix, number)) == path)
            }
            _ => false,
        };
        match named
            .iter()
            .enumerate()
            .find(|&(place, path)| named[..place].contains(path) || is_numbered(path))
        {
            Some((_, path)) => {
                Err(error!(Argument, "{} is the name of two outputs. Change one", path.display()))
            }
            None => Ok(()),
        }
    }
}

pub(super) fn geometry_beside(stack: &Path) -> PathBuf {
    stack.with_extension("geom")
}

/// Refuses to replace a geometry file that kalpha did not write, since the user has named only the stack.
fn check_geometry_is_own(path: &Path) -> Result<()> {
    let is_own = || std::fs::read(path).is_ok_and(|text| text.starts_with(STACK_GEOMETRY_HEADING.as_bytes()));
    if path.exists() && !is_own() {
        let problem = "is where the stack's geometry goes, but kalpha did not write it. Move it, or choose another name";
        return Err(error!(Output, "{}: {problem}", path.display()));
    }
    Ok(())
}

/// Files count from 1, and shots from 0.
pub(super) fn numbered(prefix: &Path, number: u64) -> PathBuf {
    let mut name = prefix.as_os_str().to_owned();
    name.push(format!("-{}.h5", number + 1));
    name.into()
}

/// That of the shot whose file would have this name.
fn number_in(prefix: &Path, file: &Path) -> Option<u64> {
    let name = file.file_name()?.to_string_lossy();
    let number = name.strip_suffix(".h5")?.rsplit_once('-')?.1.parse::<u64>().ok()?.checked_sub(1)?;
    (numbered(prefix, number).file_name() == file.file_name()).then_some(number)
}

/// One spelling for a file that need not exist.
fn resolved(path: &Path) -> PathBuf {
    let whole = kalpha_io::follow_links(path).unwrap_or(path.to_owned());
    let folder = whole.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(whole.file_name()).map_or(whole.clone(), |(folder, name)| folder.join(name))
}
