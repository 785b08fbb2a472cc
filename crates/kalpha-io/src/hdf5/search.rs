//! Finding the file that an external link or a virtual dataset names.
//!
//! Scans often give their frames one name, such as `frames.h5`, so a namesake may be another scan's. The working folder is
//! therefore never searched, and a file stands in for a missing one only where the scan has been moved whole.

use std::path::{Path, PathBuf};

use crate::InputFile;

/// The kind of reference to another file. Each kind has an environment variable that lists more folders to search, as
/// in the HDF5 library.
#[derive(Clone, Copy)]
pub(super) enum Reference {
    ExternalLink,
    VirtualSource,
}

impl Reference {
    pub fn variable(self) -> &'static str {
        match self {
            Self::ExternalLink => "HDF5_EXT_PREFIX",
            Self::VirtualSource => "HDF5_VDS_PREFIX",
        }
    }

    /// The advice that ends the error about a file that is not found.
    pub fn remedy(self) -> String {
        format!("Restore that file where it is named, or give its folder in {}", self.variable())
    }

    /// The folders that the environment variable lists. `${ORIGIN}` stands for the folder of the `holder`.
    fn prefixes(self, holder: &InputFile) -> Vec<PathBuf> {
        let list = std::env::var_os(self.variable()).unwrap_or_default();
        let expanded = |prefix: PathBuf| match prefix.strip_prefix("${ORIGIN}") {
            Ok(rest) => holder.real_folder().join(rest),
            Err(_) => prefix,
        };
        std::env::split_paths(&list).filter(|prefix| !prefix.as_os_str().is_empty()).map(expanded).collect()
    }
}

/// A file that was found.
pub(super) struct Linked {
    pub path: PathBuf,
    /// Whether this file stands in for one that is missing where it is named.
    pub is_substitute: bool,
}

impl Linked {
    /// What to tell the user of a substitute for the file that `holder` calls `name`.
    pub fn warning(&self, holder: &InputFile, name: &str) -> Option<String> {
        self.is_substitute.then(|| {
            format!(
                "{} names {name}, which is missing. The scan seems to have been moved, so {} is taken in its place",
                holder.name().display(),
                self.path.display()
            )
        })
    }
}

/// The file that `holder` calls `name`.
pub(super) fn find_file(holder: &InputFile, name: &str, reference: Reference) -> Option<Linked> {
    let stated = |path: PathBuf| Linked { path, is_substitute: false };
    if name == "." {
        return Some(stated(holder.path().to_owned()));
    }
    // The file may have been written on Windows.
    let parts: Vec<_> = name.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect();
    let is_absolute = name.starts_with(['/', '\\']) || parts.first()?.ends_with(':');
    let prefixes = reference.prefixes(holder);
    let places: Vec<PathBuf> = if is_absolute {
        let bare = parts.last()?;
        [name.into()].into_iter().chain(prefixes.iter().map(|prefix| prefix.join(bare))).collect()
    } else {
        // The folder of a symbolic link comes last. It is needed where the link leads into a store such as git-annex's.
        let folders = prefixes.iter().map(PathBuf::as_path).chain(holder.folders());
        folders.map(|folder| folder.join(parts.join("/"))).collect()
    };
    if let Some(place) = places.into_iter().find(|place| place.is_file()) {
        return std::path::absolute(place).ok().map(stated);
    }
    // A file that links to its namesake elsewhere does not mean itself.
    let is_other_file =
        |place: &PathBuf| place.is_file() && place.canonicalize().is_ok_and(|real| real != holder.path());
    // A folder that is still where it is named has not been moved, so a namesake of its file is another scan's.
    let named_folder = |folder: &Path| Some(folder.join(name.replace('\\', "/")).parent()?.to_owned());
    if holder.folders().into_iter().filter_map(named_folder).any(|folder| folder.is_dir()) {
        return None;
    }
    let moved = holder.folders().map(|folder| place_after_move(folder, &parts, is_absolute));
    moved.into_iter().flatten().find(is_other_file).map(|path| Linked { path, is_substitute: true })
}

/// The one place where the file with the path `parts` would be, if it has moved together with the holder's `folder`.
fn place_after_move(folder: &Path, parts: &[&str], is_absolute: bool) -> Option<PathBuf> {
    let (file, folders) = parts.split_last()?;
    let under_folder = |skipped: usize| folder.join(parts[skipped..].join("/"));
    // A folder that has kept its name shows which part of the path lay within it.
    let own = folders.iter().rposition(|part| folder.file_name().is_some_and(|name| name == *part));
    // A relative path moves with its holder, so a file that it does not reach has been left behind.
    if !is_absolute {
        return own.map(|own| under_folder(own + 1));
    }
    // The longest end of the path whose folders are all there is where the file belongs, even if it is missing.
    let ends = own.map_or(folders.len().saturating_sub(1), |own| own + 1);
    if let Some(found) = (0..ends).find_map(|first| nearest_folder(folder, &folders[first..])) {
        return Some(found.join(file));
    } else if let Some(own) = own {
        return Some(under_folder(own + 1));
    } else if let Some(kept) = folders.iter().position(|name| folder.join(name).is_dir()) {
        return Some(under_folder(kept));
    }
    // The file's folder is either near the holder's under its old name, or is the holder's own under a new name.
    let beside_holder = folder.join(file);
    let nearby =
        folders.last().and_then(|name| nearest_folder(folder, &[name])).map(|found| found.join(file));
    match nearby.filter(|nearby| nearby.is_file()) {
        Some(_) if beside_holder.is_file() => None,
        Some(nearby) => Some(nearby),
        None => Some(beside_holder),
    }
}

/// The folder with the relative path `parts`, under `start` or else under the nearest folder around `start`.
fn nearest_folder(start: &Path, parts: &[&str]) -> Option<PathBuf> {
    start.ancestors().map(|ancestor| ancestor.join(parts.join("/"))).find(|folder| folder.is_dir())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create(root: &Path, names: &[&str]) {
        for name in names {
            std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            std::fs::write(root.join(name), "").unwrap();
        }
    }

    fn found(holder: &Path, link: &str) -> Option<PathBuf> {
        find_file(&InputFile::new(holder), link, Reference::ExternalLink).map(|found| found.path)
    }

    #[cfg(unix)]
    #[test]
    fn the_real_folder_comes_before_that_of_a_symbolic_link() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        create(&root, &["a/scan.h5", "a/frames.h5", "b/frames.h5", "b/flats.h5"]);
        let link = root.join("b/link.h5");
        std::os::unix::fs::symlink("../a/scan.h5", &link).unwrap();
        assert_eq!(found(&link, "frames.h5"), Some(root.join("a/frames.h5")));
        assert_eq!(found(&link, "/gone/old/frames.h5"), Some(root.join("a/frames.h5")));
        assert_eq!(found(&link, "flats.h5"), Some(root.join("b/flats.h5")));
    }

    #[test]
    fn nothing_stands_in_for_a_file_whose_folder_is_still_there() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        create(&root, &["b/scan.h5", "b/frames.h5", "scan2/other.h5", "old/b/other.h5"]);
        for link in ["scan2/frames.h5", "old/b/frames.h5"] {
            assert_eq!(found(&root.join("b/scan.h5"), root.join(link).to_str().unwrap()), None, "{link}");
        }
    }

    #[test]
    fn a_neighbouring_folder_is_found_after_a_move() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        let archive = root.join("archive");
        create(&archive.join("exp"), &["proc/scan.h5", "proc/both.h5", "raw/both.h5", "raw/frames.h5"]);
        create(&archive, &["raw/frames.h5", "raw/lost.h5", "exp/source/proc/deep.h5"]);
        for (link, expected) in [
            ("exp/raw/frames.h5", Some("exp/raw/frames.h5")),
            ("renamed/raw/frames.h5", Some("exp/raw/frames.h5")),
            ("exp/raw/both.h5", Some("exp/raw/both.h5")),
            ("exp/source/proc/deep.h5", Some("exp/source/proc/deep.h5")),
            ("renamed/raw/both.h5", None),
            ("exp/raw/lost.h5", None),
        ] {
            let path = found(&archive.join("exp/proc/scan.h5"), root.join(link).to_str().unwrap());
            assert_eq!(path, expected.map(|name| archive.join(name)), "{link}");
        }
    }

    #[test]
    fn a_file_stands_in_only_where_the_scan_was_moved_whole() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().canonicalize().unwrap().join("day1");
        create(&folder, &["scan.h5", "frames.h5", "raw/frames.h5", "scan0003/other.h5"]);
        let holder = InputFile::new(&folder.join("scan.h5"));
        for (link, expected) in [
            ("raw/frames.h5", Some(("raw/frames.h5", false))),
            ("/gone/day1/raw/frames.h5", Some(("raw/frames.h5", true))),
            ("/gone/renamed/raw/frames.h5", Some(("raw/frames.h5", true))),
            ("D:\\gone\\frames.h5", Some(("frames.h5", true))),
            ("day1/frames.h5", Some(("frames.h5", true))),
            ("scan0002/frames.h5", None),
            ("/gone/day1/scan0002/frames.h5", None),
            ("/gone/renamed/scan0003/frames.h5", None),
            ("/gone/scan.h5", None),
        ] {
            let found = find_file(&holder, link, Reference::ExternalLink);
            let expected = expected.map(|(name, is_substitute)| (folder.join(name), is_substitute));
            assert_eq!(found.map(|found| (found.path, found.is_substitute)), expected, "{link}");
        }
    }
}
