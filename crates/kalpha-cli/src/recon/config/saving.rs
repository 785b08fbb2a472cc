//! From flags to a settings file.

use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgAction};
use toml::{Table, Value};

use super::{VERSION, VERSION_KEY, folder_of, is_file, key, settings};
use crate::batch::names;
use crate::cluster::{Invocation, subcommand};
use crate::failure::{Failure, Result};

/// A settings file that is yet to be written.
pub struct Saved {
    path: PathBuf,
    table: Table,
}

impl Saved {
    pub fn without(mut self, key: &str) -> Self {
        self.table.remove(key);
        self
    }

    /// Takes the options that were given, or taken from the environment or from other settings. Defaults are left out, since they never change.
    pub fn new(Invocation { program, given, .. }: Invocation, path: &Path, force: bool) -> Result<Self> {
        let recon = subcommand(program, "recon");
        // The centre is what users most often go on to edit, so it is there even if it was not given.
        let mut table =
            Table::from_iter([(VERSION_KEY.into(), VERSION.into()), ("center".into(), "auto".into())]);
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            return Err(Failure::usage(format!(
                "--save-config {}: settings are TOML, so the name must end in .toml",
                path.display()
            )));
        } else if names::has_placeholder(path) {
            return Err(Failure::usage(
                "--save-config writes one file for all scans. Leave out {name}, {parent} and {entry}",
            ));
        } else if path.exists() && !(force && path.is_file()) {
            return Err(Failure::at(path)(
                "already exists. Add --force to replace it, or choose another name",
            ));
        }
        let is_given = |flag: &&Arg| {
            given
                .value_source(flag.get_id().as_str())
                .is_some_and(|source| source != ValueSource::DefaultValue)
        };
        for flag in settings(&recon).filter(is_given) {
            let value = |word: &std::ffi::OsStr| {
                let whole = if is_file(key(flag), &word.to_string_lossy()) {
                    std::path::absolute(word).map_err(Failure::at(word.as_ref()))?.into()
                } else {
                    word.to_owned()
                };
                let text = whole.into_string().map_err(|name| {
                    Failure::at(name.as_ref())("is not Unicode, so TOML cannot hold it. Rename it")
                })?;
                let number = text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::Float));
                Result::Ok(
                    number.ok().filter(|number| number.to_string() == text).unwrap_or(Value::String(text)),
                )
            };
            let mut values = given
                .get_raw(flag.get_id().as_str())
                .into_iter()
                .flatten()
                .map(value)
                .collect::<Result<Vec<_>>>()?;
            let stored = match flag.get_action() {
                ArgAction::SetTrue => true.into(),
                _ if values.len() == 1 => values.remove(0),
                _ => values.into(),
            };
            table.insert(key(flag).into(), stored);
        }
        let path = kalpha::internal::follow_links(path).map_err(|cause| Failure::usage(cause.to_string()))?;
        Self::start(&path).map(|_| Self { path, table })
    }

    fn start(path: &Path) -> Result<tempfile::NamedTempFile<std::fs::File>> {
        let folder = folder_of(path);
        std::fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().make_in(folder, |name| std::fs::File::create_new(name)))
            .map_err(Failure::at(path))
    }

    /// `remark` says what was found, and is found again by a run with these settings.
    pub fn write(self, remark: Option<String>) -> Result<()> {
        let remark = remark.map(|remark| format!("# {remark}\n")).unwrap_or_default();
        let text = format!(
            "# Written by kalpha {}, for kalpha recon --config\n{remark}{}",
            env!("CARGO_PKG_VERSION"),
            self.table
        );
        let file = Self::start(&self.path)?;
        std::fs::write(&file, text)
            .and_then(|()| Ok(file.persist(&self.path)?))
            .map(drop)
            .map_err(Failure::at(&self.path))
    }
}
