//! From a settings file to flags.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use kalpha::internal::parameters::{self, Group};
use kalpha::internal::read_text;
use toml::{Table, Value};

use super::{NOT_SETTINGS, VERSION, VERSION_KEY, folder_of, is_file, key, settings};
use crate::batch::names;
use crate::cluster::subcommand;
use crate::failure::{Failure, Result};
use crate::settings::{nearest_key, usual_spelling};

const MOST_MEBIBYTES: u64 = 16;

/// The flag that a key stands for, however the key is spelt. The error suggests the nearest key.
fn known<'a>(recon: &'a Command, name: &str) -> std::result::Result<&'a Arg, String> {
    let spelt = usual_spelling(name);
    let is_named = |flag: &&Arg| {
        key(flag) == spelt || flag.get_all_aliases().is_some_and(|aliases| aliases.contains(&spelt.as_str()))
    };
    settings(recon).find(is_named).ok_or_else(|| match nearest_key(&spelt, settings(recon).map(key)) {
        _ if NOT_SETTINGS.contains(&spelt.as_str()) => {
            format!("`{name}` is not a setting. Give --{spelt} on the command line")
        }
        Some(near) => format!("`{name}` is not a key. Did you mean `{near}`?"),
        None => {
            format!("`{name}` is not a key. The keys are `input` and the flags of `kalpha recon --help`")
        }
    })
}

/// The keys of a settings file, without its version.
fn parse(text: &str) -> std::result::Result<Table, String> {
    if text.contains('\0') {
        return Err("is not text. --config takes a TOML file, as --save-config writes it".into());
    }
    let mut table: Table = text.parse().map_err(|cause: toml::de::Error| {
        format!("{}\nIn TOML, text needs quotes, as in energy = \"20keV\" or flats = 'C:\\flats', and true is in lower case", cause.to_string().trim_end())
    })?;
    if let Some((name, _)) =
        table.iter().find(|(_, value)| value.to_string().contains(char::REPLACEMENT_CHARACTER))
    {
        return Err(format!(
            "`{name}` has a letter that is not UTF-8. Save the file as UTF-8, as TOML requires"
        ));
    }
    let version_key =
        table.keys().find(|name| name.replace('_', "-").eq_ignore_ascii_case(VERSION_KEY)).cloned();
    match version_key.and_then(|name| table.remove(&name)) {
        None | Some(Value::Integer(VERSION)) => Ok(table),
        Some(Value::Integer(newer)) if newer > VERSION => {
            Err(format!("has {VERSION_KEY} = {newer}, and this kalpha reads {VERSION}. Use a newer kalpha"))
        }
        Some(other) => Err(format!(
            "has {VERSION_KEY} = {other}, but the version is a whole number from 1, with no quotes. Write {VERSION_KEY} = {VERSION}"
        )),
    }
}

/// Whether a key that takes files or numbers has the name of a file in the `folder` of the settings, and that name is a number.
fn is_numbered_file(key: &str, text: &str, folder: &Path) -> bool {
    ["flats", "darks"].contains(&key) && !text.is_empty() && folder.join(text).exists()
}

/// The word of a flag, from the `text` that a file in this `folder` has for its `key`. The names of files count from that folder.
pub fn word_in(folder: &Path, key: &str, text: &str) -> OsString {
    if !is_file(key, text) && !is_numbered_file(key, text, folder) {
        return text.into();
    }
    match text.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest).into(),
        None => folder.join(text).into(),
    }
}

/// The words that one key stands for. Files count from the `folder` of the settings.
fn words(flag: &Arg, value: &Value, folder: &Path) -> std::result::Result<Vec<OsString>, String> {
    let name = key(flag);
    let word = |value: &Value| {
        let text = match value {
            Value::String(text) => word_in(folder, name, text),
            Value::Array(numbers)
                if numbers.iter().all(|number| number.is_integer() || number.is_float()) =>
            {
                numbers
                    .iter()
                    .map(Value::to_string)
                    .collect::<Vec<_>>()
                    .join(parameters::find(name).map_or(":", |parameter| parameter.syntax.separator))
                    .into()
            }
            Value::Integer(number) => number.to_string().into(),
            Value::Float(number) => number.to_string().into(),
            _ => {
                return Err(format!(
                    "`{name}` takes text in quotes or a number, as --{name} does, and not {value}"
                ));
            }
        };
        Ok([if flag.is_positional() { OsString::new() } else { format!("--{name}=").into() }, text]
            .into_iter()
            .collect())
    };
    match (flag.get_action(), value) {
        (ArgAction::SetTrue, &Value::Boolean(is_set)) => {
            Ok(Vec::from_iter(is_set.then(|| format!("--{name}").into())))
        }
        (ArgAction::SetTrue, _) => Err(format!("`{name}` is true or false, and not {value}")),
        (ArgAction::Append, Value::Array(values)) => values.iter().map(word).collect(),
        _ => word(value).map(|word| vec![word]),
    }
}

/// Whether the command line has overridden a key, or one without which it makes no sense.
fn is_outdated(name: &str, value: &Value, recon: &Command, given: &ArgMatches) -> bool {
    let typed = |name: &str| {
        let id = settings(recon).find(|flag| key(flag) == name)?.get_id().as_str();
        given
            .try_get_raw(id)
            .ok()?
            .filter(|_| given.value_source(id) == Some(ValueSource::CommandLine))?
            .next()
    };
    match name {
        "define" => false,
        _ if typed(name).is_some() => true,
        "ring-width" => typed("rings").is_some_and(|rings| rings.eq_ignore_ascii_case("none")),
        "range" => typed("bits").is_some_and(|bits| bits == "32"),
        // The report of a new output would replace that of the earlier run.
        "report" => typed("output").is_some() && !names::has_placeholder(value.to_string().as_ref()),
        _ => false,
    }
}

/// Whether a word is a `--define` whose name the command line defines too.
fn is_redefined(word: &OsString, given: &ArgMatches) -> bool {
    let name = |define: &str| define.split('=').next().map(|name| name.trim().to_owned());
    let own = word.to_str().and_then(|word| word.strip_prefix("--define=")).and_then(name);
    own.is_some()
        && given.get_raw("define").into_iter().flatten().any(|typed| name(&typed.to_string_lossy()) == own)
}

/// Whether a `command` that was `given` some flags takes a key of a settings file. The others are for the volume of `recon`.
fn is_wanted(command: &Command, name: &str, given: &ArgMatches) -> bool {
    let has_flag = command.get_arguments().any(|flag| key(flag) == name && !flag.is_hide_set());
    let is_for_trials = || {
        parameters::find(name)
            .is_some_and(|parameter| [Group::Method, Group::Size].contains(&parameter.group))
    };
    match command.get_name() {
        "recon" | "view" | "watch" => true,
        _ if name == "output" || !has_flag => false,
        // Where rays cross slices, the rows of `recon` are slices, and not the rows of the detector.
        "sweep" | "correct" => name != "rows",
        "center" if name == "center" => given.contains_id("sweep_lamino"),
        "center" if is_for_trials() => given.contains_id("sweep") || given.contains_id("sweep_lamino"),
        _ => true,
    }
}

/// The `arguments`, with those that `--config` stands for.
pub fn expand(program: &Command, mut arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    if !arguments.iter().any(|word| word.to_string_lossy().starts_with("--config")) {
        return Ok(arguments);
    }
    let given = program.clone().ignore_errors(true).try_get_matches_from(&arguments).unwrap_or_default();
    let Some((command, given)) = given.subcommand() else { return Ok(arguments) };
    let Ok(Some(path)) = given.try_get_one::<PathBuf>("config") else { return Ok(arguments) };
    let recon = subcommand(program, "recon");
    let own_flags = subcommand(program, command);
    let refused = |problem: String| Failure::usage(format!("{}: {problem}", path.display()));
    let unset =
        given.get_many::<String>("unset").into_iter().flatten().map(|name| known(&recon, name).map(key));
    let mut unset = unset
        .collect::<std::result::Result<Vec<_>, _>>()
        .map_err(|problem| Failure::usage(format!("--unset: {problem}")))?;
    let folder = folder_of(path);
    let end_of_flags =
        |arguments: &[OsString]| arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
    let text = read_text(path, MOST_MEBIBYTES).map_err(|cause| Failure::usage(cause.to_string()))?;
    for (name, value) in parse(&text).map_err(refused)? {
        let flag = known(&recon, &name).map_err(refused)?;
        let own = words(flag, &value, folder).map_err(refused)?;
        let is_unset = unset.extract_if(.., |name| *name == key(flag)).count() > 0;
        if is_unset
            || !is_wanted(&own_flags, key(flag), given)
            || is_outdated(key(flag), &value, &recon, given)
        {
            continue;
        }
        let own: Vec<_> = own.into_iter().filter(|word| !is_redefined(word, given)).collect();
        let alone = recon.clone().try_get_matches_from([OsString::from("recon")].iter().chain(&own));
        if let Some(wrong) = alone
            .err()
            .filter(|error| matches!(error.kind(), ErrorKind::InvalidValue | ErrorKind::ValueValidation))
        {
            let message = wrong.to_string();
            return Err(refused(
                message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ").into(),
            ));
        }
        let place = end_of_flags(&arguments);
        arguments.splice(place..place, own);
    }
    unset.first().map_or(Ok(arguments), |name| Err(refused(format!("has no `{name}` to unset"))))
}
