//! The flags that are made from the library's table of options.

use std::ffi::{OsStr, OsString};
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueHint};
use kalpha::internal::parameters::{self, Arguments, Given, Group, Parameter};

use crate::settings::Settings;

/// The groups of options that a command takes.
pub trait Takes {
    const GROUPS: &[Group];
}

/// The flags of the groups that the command `C` takes. Each flag's id is its key.
pub struct Flags<C> {
    arguments: Arguments,
    settings: Settings,
    command: PhantomData<C>,
}

impl<C> Flags<C> {
    /// The same options as they were typed.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }
}

impl<C> Deref for Flags<C> {
    type Target = Arguments;

    fn deref(&self) -> &Arguments {
        &self.arguments
    }
}

#[derive(Args)]
pub struct Inputs {
    /// A Data Exchange or NeXus file; the file or folder of a Nikon, Bruker, Waygate, Zeiss or Tescan scanner; a folder, glob or stack of TIFF, EDF, PNG, FITS or raw frames; an MRC tilt series; a .npy or .npz file; Zarr; or file.h5::/dataset
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
}

pub fn heading(group: Group) -> &'static str {
    match group {
        Group::Center | Group::Tilt | Group::Rows | Group::Size => "Axis and field",
        Group::Sources => "Sources",
        Group::Angles | Group::Beam => "Geometry",
        Group::Checks => "Checks",
        Group::Corrections | Group::LateCorrections => "Corrections, in their order",
        Group::OneLiners => "Lines of code",
        Group::Method => "Method",
        Group::Series => "Time series",
        Group::Output | Group::Storage | Group::Report => "Output",
    }
}

fn flag_of(parameter: &'static Parameter) -> Arg {
    let Parameter { key, group, help, syntax, .. } = parameter;
    let flag = Arg::new(key).long(key).help(help).help_heading(heading(*group)).aliases(syntax.aliases);
    let Some(value_name) = syntax.value_name else { return flag.action(ArgAction::SetTrue) };
    let flag = flag
        .value_name(value_name)
        .value_hint(if syntax.takes_files() { ValueHint::AnyPath } else { ValueHint::Unknown })
        .conflicts_with_all(syntax.conflicts)
        .allow_hyphen_values(syntax.may_be_negative)
        .action(if syntax.repeats { ArgAction::Append } else { ArgAction::Set });
    if !syntax.choices.is_empty() {
        return flag.value_parser(PossibleValuesParser::new(&syntax.choices));
    }
    // A trial of the value here lets clap word the error as it does for any other flag.
    let check = |word: OsString| parameter.set(&mut Arguments::default(), Given::Word(&word));
    flag.value_parser(OsStringValueParser::new().try_map(check))
}

impl<C: Takes> Args for Flags<C> {
    fn augment_args(command: Command) -> Command {
        command.args(parameters::of_groups(C::GROUPS).map(flag_of))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<C: Takes> FromArgMatches for Flags<C> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags =
            Self { arguments: Arguments::default(), settings: Settings::default(), command: PhantomData };
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for parameter in parameters::of_groups(C::GROUPS) {
            let words = match parameter.syntax.value_name {
                Some(_) => matches.get_raw(parameter.key).into_iter().flatten().collect(),
                None => Vec::from_iter(matches.get_flag(parameter.key).then_some(OsStr::new(""))),
            };
            for word in words {
                let refusal = |remedy| {
                    clap::Error::raw(ErrorKind::ValueValidation, format!("--{}: {remedy}\n", parameter.key))
                };
                parameter.set(&mut self.arguments, Given::Word(word)).map_err(refusal)?;
                self.settings.add(parameter, word);
            }
        }
        Ok(())
    }
}
