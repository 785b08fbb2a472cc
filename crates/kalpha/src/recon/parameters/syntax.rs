//! What every kind of value has: how it is written, and the steps that its parser is made of.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Given;
use super::values::OrFile;

/// The error says what to give instead.
pub(super) type Parsed<T> = Result<T, String>;

/// How an option's value is written.
pub struct Syntax {
    /// What stands for the value in the help. A switch takes no value, and has none.
    pub value_name: Option<&'static str>,
    /// The value's type in Python.
    pub python_type: &'static str,
    /// The only values that it may have, if it is a choice.
    pub choices: Vec<&'static str>,
    /// The words that it takes beside numbers or files, such as `auto`.
    pub words: &'static [&'static str],
    /// The keys of the options that it cannot go with.
    pub conflicts: &'static [&'static str],
    /// Other spellings of the flag.
    pub aliases: &'static [&'static str],
    /// Whether a value may start with a minus.
    pub may_be_negative: bool,
    /// Whether the flag may be given several times.
    pub repeats: bool,
    /// What joins the numbers of a list, where a settings file has an array.
    pub separator: &'static str,
    /// Whether a value that is none of the `words` is a file's name.
    pub(super) is_file: fn(&str) -> bool,
}

impl Syntax {
    /// Whether any of its values is a file's name.
    pub fn takes_files(&self) -> bool {
        (self.is_file)("a file")
    }

    /// Whether this value is a file's name, which in a settings file counts from that file's folder.
    pub fn names_file(&self, text: &str) -> bool {
        (self.is_file)(text) && !self.words.iter().any(|word| text.eq_ignore_ascii_case(word))
    }
}

/// A kind of value, with its parser.
pub(super) struct Kind<T> {
    pub syntax: Syntax,
    pub parse: fn(Given) -> Parsed<T>,
}

impl<T> Kind<T> {
    pub(super) fn new(
        value_name: &'static str,
        python_type: &'static str,
        parse: fn(Given) -> Parsed<T>,
    ) -> Self {
        let syntax = Syntax {
            value_name: Some(value_name),
            python_type,
            choices: Vec::new(),
            words: &[],
            conflicts: &[],
            aliases: &[],
            may_be_negative: false,
            repeats: false,
            separator: ":",
            is_file: |_| false,
        };
        Self { syntax, parse }
    }

    pub(super) fn with(mut self, change: impl FnOnce(&mut Syntax)) -> Self {
        change(&mut self.syntax);
        self
    }

    pub fn not_with(self, keys: &'static [&'static str]) -> Self {
        self.with(|syntax| syntax.conflicts = keys)
    }

    pub fn also_spelt(self, aliases: &'static [&'static str]) -> Self {
        self.with(|syntax| syntax.aliases = aliases)
    }

    pub(super) fn signed(self) -> Self {
        self.with(|syntax| syntax.may_be_negative = true)
    }

    pub(super) fn or_words(self, words: &'static [&'static str]) -> Self {
        self.with(|syntax| syntax.words = words)
    }

    pub(super) fn of_files(self) -> Self {
        self.with(|syntax| syntax.is_file = |_| true)
    }
}

impl<'a> Given<'a> {
    /// The value as text, if it is text.
    pub(super) fn text(self) -> Option<&'a str> {
        match self {
            Self::Word(word) => word.to_str(),
            Self::Keyword(value) => value.as_str(),
        }
    }

    pub(super) fn is(self, word: &str) -> bool {
        self.text().is_some_and(|text| text.eq_ignore_ascii_case(word))
    }

    /// Takes a word by `parse`, whose failure gets the `remedy`, and a keyword's value as it is.
    pub(super) fn plain<T: DeserializeOwned>(
        self,
        parse: impl FnOnce(&str) -> Option<T>,
        remedy: &str,
    ) -> Parsed<T> {
        match self {
            Self::Word(_) => self.text().and_then(parse).ok_or(remedy.into()),
            Self::Keyword(value) => from_json(value),
        }
    }

    /// Takes any text by `parse`, and a keyword's number as it is.
    pub(super) fn quantity(self, parse: impl FnOnce(&str) -> Parsed<f64>) -> Parsed<f64> {
        match self {
            Self::Keyword(value) if !value.is_string() => from_json(value),
            _ => parse(self.text().unwrap_or_default()),
        }
    }

    pub(super) fn path(self) -> Parsed<PathBuf> {
        match self {
            _ if self.text() == Some("") => Err("the name is empty. Give a file or folder".into()),
            Self::Word(word) => Ok(word.into()),
            Self::Keyword(value) => path_of_keyword(value),
        }
    }

    /// Takes a keyword's array by `parse`, and anything else as a file's name.
    pub(super) fn array_or_file<T>(self, parse: impl FnOnce(&Value) -> Parsed<T>) -> Parsed<OrFile<T>> {
        match self {
            Self::Keyword(value) if value.is_array() => parse(value).map(OrFile::Value),
            _ => self.path().map(OrFile::File),
        }
    }
}

pub(super) fn from_json<T: DeserializeOwned>(value: &Value) -> Parsed<T> {
    T::deserialize(value).map_err(|cause| cause.to_string())
}

/// A file's name from Python. One that is not Unicode comes as `{"bytes": [...]}`, since JSON has no other way to hold it.
pub fn path_of_keyword(value: &Value) -> Result<PathBuf, String> {
    #[cfg(unix)]
    if let Some(bytes) = value.get("bytes") {
        return Ok(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(&from_json::<Vec<u8>>(
            bytes,
        )?)
        .into());
    }
    from_json(value)
}
