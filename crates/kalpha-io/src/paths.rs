//! Names of inputs as users write them: `file.h5::/dataset`, and globs. A path stays bytes throughout.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::{Error, Result};

/// The file and the dataset of `file.h5::/dataset`. A file that has `::` in its own name is taken whole.
pub fn split_name(name: &Path) -> (&Path, Option<&str>) {
    let split = || {
        let (file, dataset) = name.as_os_str().as_encoded_bytes().rsplit_once_str("::")?;
        let dataset = dataset.to_str().ok()?;
        Some((file.to_path().ok()?, Some(dataset).filter(|dataset| !dataset.is_empty())))
    };
    split().filter(|_| !name.exists()).unwrap_or((name, None))
}

/// Whether a file's extension is one of these, in any case.
pub fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}

/// `path` with `replacement` in place of each `placeholder`.
pub fn replace_in_path(path: &Path, placeholder: &str, replacement: &std::ffi::OsStr) -> PathBuf {
    let replaced = path.as_os_str().as_encoded_bytes().replace(placeholder, replacement.as_encoded_bytes());
    replaced.to_path_lossy().into_owned()
}

/// Whether a name has wildcards, and is not itself that of a file or folder.
pub fn is_glob(name: &Path) -> bool {
    let (file, _) = split_name(name);
    !file.exists() && file.ancestors().take_while(|part| !part.exists()).any(ends_in_wildcards)
}

fn ends_in_wildcards(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().find_byteset("*?[").is_some())
}

/// The paths that a glob matches, in order. `**` matches any number of folders.
///
/// A part that is the name of an existing file or folder means only that, so a folder such as `run[1]` is no pattern.
pub fn expand_glob(glob: &Path) -> Result<Vec<PathBuf>> {
    let mut found = vec![PathBuf::new()];
    for part in glob.components() {
        let mut matches = Vec::new();
        for folder in found {
            let literal = folder.join(part);
            if literal.symlink_metadata().is_ok() {
                matches.push(literal);
            } else if part.as_os_str() == "**" {
                add_folders_within(folder, &mut matches)?;
            } else if ends_in_wildcards(&literal) && is_folder(&folder) {
                let pattern = glob::Pattern::new(&part.as_os_str().to_string_lossy())
                    .map_err(|cause| Error::input(glob, format_args!("is not a file or a glob: {cause}")))?;
                let fits = |entry: &PathBuf| {
                    pattern.matches(&entry.file_name().unwrap_or_default().to_string_lossy())
                };
                matches.extend(entries(&folder)?.into_iter().filter(fits));
            }
        }
        found = matches;
    }
    Ok(found)
}

/// Whether a path is a folder. The empty path is the working folder.
fn is_folder(path: &Path) -> bool {
    path.as_os_str().is_empty() || path.is_dir()
}

fn add_folders_within(folder: PathBuf, found: &mut Vec<PathBuf>) -> Result<()> {
    if !is_folder(&folder) {
        return Ok(());
    }
    let inner = entries(&folder)?;
    found.push(folder);
    inner
        .into_iter()
        .filter(|entry| !entry.is_symlink())
        .try_for_each(|entry| add_folders_within(entry, found))
}

/// What a folder holds, in order. The empty path is the working folder.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = std::fs::read_dir(if folder.as_os_str().is_empty() { Path::new(".") } else { folder });
    let names = listed.and_then(|entries| entries.map(|entry| Ok(folder.join(entry?.file_name()))).collect());
    let mut names: Vec<_> = names.map_err(|cause| Error::reading(folder, &cause))?;
    names.sort();
    Ok(names)
}

#[cfg(all(test, unix))]
mod tests {
    use std::ffi::OsStr;
    use std::fs;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn only_the_parts_that_name_nothing_are_patterns_and_names_keep_their_bytes() {
        let root = tempfile::tempdir().unwrap();
        let latin = root.path().join(OsStr::from_bytes(b"Z\xfcrich"));
        for folder in ["run[1]", "run1", "run2/deep"] {
            fs::create_dir_all(latin.join(folder)).unwrap();
            fs::write(latin.join(folder).join("a.h5"), "").unwrap();
        }
        let expand = |glob: &str| expand_glob(&latin.join(glob)).unwrap();
        assert_eq!(expand("run[1]/*.h5"), [latin.join("run[1]/a.h5")]);
        assert_eq!(expand("run[12]/*.h5"), [latin.join("run1/a.h5")]);
        assert_eq!(expand("run2/**/?.h5"), [latin.join("run2/deep/a.h5")]);
        assert!(!is_glob(&latin.join("run[1]/absent.h5")));
        assert_eq!(split_name(&latin.join("a.h5::/x")), (&*latin.join("a.h5"), Some("/x")));
    }
}
