//! The names of files of frames: which belong together, their order, and what is missing among them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

const ENDINGS: [&str; 4] = [".tif", ".tiff", ".edf", ".edf.gz"];

/// Files in the order of their numbers.
pub(crate) struct Numbered {
    pub files: Vec<PathBuf>,
    /// Each file's place in the series as it would be without gaps.
    pub places: Vec<usize>,
}

/// Whether it ends as the name of a file of frames does.
pub fn is_frame_name(file: &Path) -> bool {
    stem(file).is_some()
}

/// In lower case and without its ending, if it is that of frames. Hidden files are not.
pub(crate) fn stem(file: &Path) -> Option<String> {
    let name = file.file_name()?.to_string_lossy().to_lowercase();
    Some(
        ENDINGS
            .iter()
            .find_map(|ending| name.strip_suffix(ending))
            .filter(|stem| !stem.starts_with('.'))?
            .to_owned(),
    )
}

/// A name with `#` in place of each number, and those numbers.
pub(crate) fn pattern(file: &Path) -> (String, Vec<u128>) {
    let name =
        stem(file).unwrap_or_else(|| file.file_name().unwrap_or_default().to_string_lossy().to_lowercase());
    let runs = name
        .as_bytes()
        .chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit())
        .map(String::from_utf8_lossy);
    let pattern =
        runs.clone().map(|run| if run.parse::<u128>().is_ok() { "#".into() } else { run }).collect();
    (pattern, runs.filter_map(|run| run.parse().ok()).collect())
}

pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = std::fs::read_dir(if folder.as_os_str().is_empty() { Path::new(".") } else { folder });
    let names = listed.and_then(|entries| entries.map(|entry| Ok(folder.join(entry?.file_name()))).collect());
    let mut names: Vec<_> = names.map_err(|cause| Error::reading(folder, &cause))?;
    names.sort();
    Ok(names)
}

pub(crate) fn check_finished(folder: &Path) -> Result<()> {
    match folder.join("UNFINISHED.partial").exists() {
        true => Err(Error::input(folder, "is an output that is not finished. Run its command again")),
        false => Ok(()),
    }
}

/// The files of a folder or a glob. Any other name is neither.
pub(crate) fn frames_in(name: &Path) -> Result<Option<Vec<PathBuf>>> {
    let text = name.to_string_lossy();
    check_finished(name)?;
    let mut files = if super::zarr::is_store(name) {
        return Ok(None);
    } else if name.is_dir() {
        entries(name)?
    } else if text.contains(['*', '?', '[']) && !super::split_name(name).0.exists() {
        let found = glob::glob(&text)
            .map_err(|cause| Error::input(name, format_args!("is not a file or a glob: {cause}")))?;
        found
            .collect::<std::result::Result<_, _>>()
            .map_err(|cause| Error::reading(cause.path(), cause.error()))?
    } else {
        return Ok(None);
    };
    files.retain(|file| stem(file).is_some());
    if files.is_empty() {
        Err(Error::input(name, "has no TIFF or EDF files. Check the path"))
    } else {
        Ok(Some(files))
    }
}

/// By their folders and patterns.
pub(crate) fn grouped(files: impl IntoIterator<Item = PathBuf>) -> Vec<Vec<PathBuf>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    files.into_iter().for_each(|file| {
        groups.entry((file.parent().map(Path::to_owned), pattern(&file).0)).or_default().push(file)
    });
    groups.into_values().collect()
}

/// The files must be one series, in which some number counts the files. `name` is for errors.
pub(crate) fn in_order(name: &Path, files: Vec<PathBuf>) -> Result<Numbered> {
    let refuse = |one: &Path, other: &Path| {
        let (one, other) = (one.display(), other.display());
        Error::input(
            name,
            format_args!(
                "{one} and {other} are not of one numbered series. Choose one with a quoted glob, such as 'tomo_*.tif'"
            ),
        )
    };
    let mut named: Vec<_> = files.into_iter().map(|file| (pattern(&file), file)).collect();
    named.sort();
    let (first, last) = (&named[0], &named[named.len() - 1]);
    if first.0.0 != last.0.0 || named.iter().any(|(own, _)| own.1.len() != first.0.1.len()) {
        return Err(refuse(&first.1, &last.1));
    }
    // Numbers after the first that changes may be times or angles.
    let counter = (0..first.0.1.len()).find(|&field| first.0.1[field] != last.0.1[field]);
    let numbers: Vec<_> = named.iter().map(|(own, _)| counter.map_or(0, |field| own.1[field])).collect();
    if let Some(place) = numbers.windows(2).position(|pair| pair[0] == pair[1]) {
        return Err(refuse(&named[place].1, &named[place + 1].1));
    }
    let steps: Vec<_> = numbers.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let step =
        steps.iter().copied().min().filter(|&least| steps.iter().all(|step| step % least == 0)).unwrap_or(1);
    let places = numbers.iter().map(|number| ((number - numbers[0]) / step).min(1 << 40) as usize).collect();
    Ok(Numbered { files: named.into_iter().map(|(_, file)| file).collect(), places })
}

impl Numbered {
    /// The first gap, in words.
    pub fn gap(&self) -> Option<String> {
        let before = self.places.windows(2).position(|pair| pair[1] != pair[0] + 1)?;
        let missing = (self.places[self.places.len() - 1] + 1).saturating_sub(self.files.len());
        let [one, other] = [before, before + 1].map(|place| self.files[place].display());
        Some(format!(
            "the numbering has a gap between {one} and {other}: {missing} file(s) are missing in all"
        ))
    }

    pub fn without_gaps(self, remedy: &str) -> Result<Vec<PathBuf>> {
        self.gap().map_or(Ok(self.files), |gap| Err(Error::Input(format!("{gap}. {remedy}"))))
    }
}
