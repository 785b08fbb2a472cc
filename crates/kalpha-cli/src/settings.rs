//! Options as the words that follow their flags. Unlike parsed arguments, these can be changed one by one, compared and shown.

use std::ffi::{OsStr, OsString};

use kalpha::internal::parameters::{self, Arguments, Given, Group, Parameter};

use crate::failure::{Failure, Result};

/// A switch has an empty word. An option that may be repeated has an entry for each word.
#[derive(Clone, Default)]
pub struct Settings(Vec<(&'static Parameter, OsString)>);

impl Settings {
    pub fn add(&mut self, parameter: &'static Parameter, word: &OsStr) {
        self.0.push((parameter, word.to_owned()));
    }

    /// Gives an option these `words` in place of those that it has. With none, it is left out.
    pub fn replace(&mut self, parameter: &'static Parameter, words: impl IntoIterator<Item = OsString>) {
        self.retain(|own, _| own.key != parameter.key);
        self.0.extend(words.into_iter().map(|word| (parameter, word)));
        self.0.sort_by_key(|(own, _)| parameters::all().iter().position(|other| other.key == own.key));
    }

    /// The first word of the option that has this `key`.
    pub fn word(&self, key: &str) -> Option<&OsStr> {
        self.words().find(|(parameter, _)| parameter.key == key).map(|(_, word)| word)
    }

    pub fn retain(&mut self, is_kept: impl Fn(&Parameter, &OsStr) -> bool) {
        self.0.retain(|(parameter, word)| is_kept(parameter, word));
    }

    pub fn words(&self) -> impl Iterator<Item = (&'static Parameter, &OsStr)> {
        self.0.iter().map(|(parameter, word)| (*parameter, word.as_os_str()))
    }

    pub fn arguments(&self) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        for (parameter, word) in self.words() {
            let key = parameter.key;
            if let Some(other) = parameter
                .syntax
                .conflicts
                .iter()
                .find(|&&other| self.words().any(|(own, _)| own.key == other))
            {
                return Err(Failure::usage(format!("--{key} cannot go with --{other}. Leave one out")));
            }
            let refusal = |remedy| Failure::usage(format!("--{key} {}: {remedy}", word.display()));
            parameter.set(&mut arguments, Given::Word(word)).map_err(refusal)?;
        }
        Ok(arguments)
    }

    /// Each option as one word of a command line.
    pub fn flags(&self) -> impl Iterator<Item = OsString> {
        self.words().map(flag)
    }

    /// The flags that decide how a scan is opened. While those stay the same, it need not be opened again.
    pub fn flags_of_scan(&self) -> Vec<OsString> {
        self.words()
            .filter(|(parameter, _)| matches!(parameter.group, Group::Sources | Group::Angles))
            .map(flag)
            .collect()
    }
}

/// The key of an option as its flag spells it, from a `name` that may have leading dashes, underscores or capitals.
pub fn usual_spelling(name: &str) -> String {
    name.trim_start_matches('-').replace('_', "-").to_lowercase()
}

/// The one among some `keys` that an `unknown` key may be a misspelling of.
pub fn nearest_key<'a>(unknown: &str, keys: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |key: &&str| (1e3 * strsim::jaro_winkler(key, unknown)) as u32;
    keys.max_by_key(likeness).filter(|key| likeness(key) > 800)
}

fn flag((parameter, word): (&Parameter, &OsStr)) -> OsString {
    let mut flag = OsString::from(format!("--{}", parameter.key));
    if parameter.syntax.value_name.is_some() {
        flag.push("=");
        flag.push(word);
    }
    flag
}
