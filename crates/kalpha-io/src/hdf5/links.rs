//! Following soft and external links.

use rust_hdf5::LinkClass;

use super::Reader;
use super::search::{Reference, find_file};
use crate::{Error, InputFile, Result};

/// HDF5's own limit on links in a row.
const MOST_LINKS: usize = 16;

/// Where a path leads.
pub(super) struct Target {
    pub file: Reader,
    pub name: String,
    /// Every file on the way.
    pub trail: Vec<InputFile>,
    /// A warning for each file on the way that stands in for a missing one.
    pub warnings: Vec<String>,
}

/// One of the links along a path.
struct LinkInPath {
    link: LinkClass,
    /// The path of the group that has the link.
    parent: String,
    /// The part of the path after the link.
    rest: String,
}

impl Reader {
    /// Follows the links along a path. Gives `None` if there is no such name, and an error for a link that leads
    /// nowhere.
    pub(super) fn follow(&self, asked: &str) -> Result<Option<Target>> {
        let mut target = Target {
            file: self.clone(),
            name: asked.to_owned(),
            trail: vec![self.input().clone()],
            warnings: Vec::new(),
        };
        let mut last_link = None;
        for _ in 0..=MOST_LINKS {
            let LinkInPath { link, parent, rest } = match target.file.first_link(&target.name)? {
                Some(LinkInPath { link: LinkClass::Hard, .. }) => return Ok(Some(target)),
                Some(found) => found,
                None => return last_link.map_or(Ok(None), |link| Err(self.dangling(asked, link))),
            };
            match link {
                LinkClass::Soft { path } => {
                    target.name =
                        format!("{}/{path}/{rest}", if path.starts_with('/') { "" } else { &parent });
                    last_link = last_link.or(rest.is_empty().then_some(path));
                }
                LinkClass::External { file, path } => {
                    let found = find_file(target.file.input(), &file, Reference::ExternalLink)
                        .ok_or_else(|| self.dangling(asked, format!("{path} in {file}")))?;
                    target.warnings.extend(found.warning(target.file.input(), &file));
                    target.file = Self::open(&target.file.input().linked(&found.path))?;
                    target.name = format!("{path}/{rest}");
                    last_link = rest.is_empty().then(|| format!("{path} in {file}"));
                    target.trail.push(target.file.input().clone());
                }
                _ => break,
            }
        }
        Err(Error::input(
            self.path(),
            format_args!("{asked} is a link that leads in a circle, or is of an unknown kind"),
        ))
    }

    /// The first link along a path that is not a hard one, or a hard link if all are. Gives `None` if the path leads
    /// nowhere.
    fn first_link(&self, name: &str) -> Result<Option<LinkInPath>> {
        let parts: Vec<_> = name.split('/').filter(|part| !["", "."].contains(part)).collect();
        self.guarded(name, |file| {
            let mut group = file.root_group();
            for (place, part) in parts.iter().enumerate() {
                match group.link_class(part) {
                    Ok(LinkClass::Hard) if place + 1 == parts.len() => {}
                    Ok(LinkClass::Hard) => match group.group(part) {
                        Ok(inner) => group = inner,
                        Err(_) => return Ok(None),
                    },
                    Ok(link) => {
                        let parent = parts[..place].join("/");
                        let rest = parts[place + 1..].join("/");
                        return Ok(Some(LinkInPath { link, parent, rest }));
                    }
                    Err(rust_hdf5::Hdf5Error::NotFound(_)) => return Ok(None),
                    Err(error) => return Err(error),
                }
            }
            Ok(Some(LinkInPath { link: LinkClass::Hard, parent: String::new(), rest: String::new() }))
        })
    }

    fn dangling(&self, name: &str, target: String) -> Error {
        let remedy = Reference::ExternalLink.remedy();
        self.input().error(format_args!("{name} is a link to {target}, which is missing. {remedy}"))
    }
}
