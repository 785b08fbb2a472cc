//! `kalpha sweep`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use clap::Args;
use kalpha::internal::parameters::{self, Group, Parameter};
use kalpha::internal::{Sweep, Trial};
use kalpha::{Device, Finding, Output, SweepReport};
use serde_json::{Value, json};

use crate::common::Common;
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::flags::{Flags, Inputs, Takes};
use crate::recon::config::ConfigFlags;
use crate::settings::{Settings, nearest_key, usual_spelling};

/// The word of a trial that leaves the varied option out.
const DEFAULT: &str = "default";
/// The flags that concern the files of a whole volume, which a sweep does not make. The library refuses them.
const OF_WHOLE_VOLUME: [&str; 6] = ["window", "stride", "bits", "range", "compress", "report"];

#[derive(Args)]
#[command(after_help = "Examples:
  kalpha sweep scan.h5 --vary rings=none,vo,wavelet -o trials
  kalpha sweep scan.h5 --vary delta-beta=50:300:50 --vary zingers=false,true --rows 500:508 -o trials
  kalpha sweep cone.h5 --config cone.toml --vary source-axis=98mm:102mm:1mm -o trials
  kalpha sweep scan.h5 --vary hardening=1,0.05 --vary hardening=1,0.1 -o trials")]
#[command(mut_arg("rows", |flag| flag.help("The detector rows of each trial, or where rays cross slices its slices [default: one that holds the sample]")))]
#[command(mut_args(|flag| { let is_for_volume = OF_WHOLE_VOLUME.contains(&flag.get_id().as_str()); flag.hide(is_for_volume) }))]
pub struct SweepCommand {
    #[command(flatten)]
    scan: Inputs,
    /// An option of recon and its values: A,B,C, or START:STOP:STEP without STOP. `default` leaves the option out. One or two options may vary. For values that hold commas, give the flag once for each
    #[arg(long, value_name = "KEY=VALUES", required = true)]
    vary: Vec<String>,
    /// Where the trials go: a folder for KEY_VALUE.tif and sheet.png, or one array file with the sheet beside it
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// Replace finished trials
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Takes for SweepCommand {
    const GROUPS: &[Group] = Group::ALL;
}

/// One option, and its word in each trial.
struct Varied {
    parameter: &'static Parameter,
    words: Vec<String>,
}

impl SweepCommand {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let started = Instant::now();
        let varied = parse_varied(&self.vary)?;
        let count = varied.iter().map(|option| option.words.len()).product();
        Sweep::check_count(count)?;
        let mut scans = HashMap::new();
        let trial = |number: usize, unused_keys: &[&str]| {
            let mut settings = self.flags.settings().clone();
            let mut chosen = Vec::new();
            let mut later_trials = count;
            for Varied { parameter, words } in &varied {
                later_trials /= words.len();
                let word = &words[number / later_trials % words.len()];
                choose(&mut settings, parameter, word)?;
                chosen.push((parameter.key, word.clone()));
            }
            settings.retain(|own, _| !unused_keys.contains(&own.key));
            let arguments = settings.arguments()?;
            let flags = settings.flags_of_scan();
            if !scans.contains_key(&flags) {
                scans.insert(flags.clone(), Arc::new(common.open_scan(&self.scan.inputs, &arguments)?));
            }
            let scan = scans[&flags].clone();
            let options = arguments
                .report()
                .into_iter()
                .fold(arguments.recon_options(&scan)?, |options, page| options.report(Output::new(page)));
            Ok(Trial { varied: chosen, scan, options })
        };
        let trials = without_unused_options(count, trial)?;
        let sweep = Sweep { trials, across: varied.get(1).map(|second| second.words.len()) };

        let device = common.open_device()?;
        let output = Output::new(&self.output).force(self.force);
        let report = console.with_progress("trials", |bar| sweep.run(&device, &output, bar))?;
        let mut summary = conclude(console, &report, count, &output, &device);
        summary["varied"] =
            varied.iter().map(|option| (option.parameter.key, option.words.clone())).collect();
        summary["input"] = self.scan.inputs[0].to_string_lossy().into();
        summary["seconds"] = started.elapsed().as_secs_f64().into();
        Ok(summary)
    }
}

/// Makes `count` trials. `trial` takes the number of one, and the keys that it is to leave out.
///
/// One option may switch another off in some trials, as `rings=none` does `ring-width`. Those trials do without the other.
/// An option that no trial has a use for stays, and so is refused later.
fn without_unused_options(
    count: usize,
    mut trial: impl FnMut(usize, &[&str]) -> Result<Trial>,
) -> Result<Vec<Trial>> {
    let mut unused = vec![Vec::new(); count];
    for (number, keys) in unused.iter_mut().enumerate() {
        while let Some(key) = trial(number, keys)?.unused_key().filter(|key| !keys.contains(key)) {
            keys.push(key);
        }
    }
    let has_user = |key: &&str| unused.iter().any(|keys| !keys.contains(key));
    (0..count)
        .map(|number| trial(number, &Vec::from_iter(unused[number].iter().copied().filter(has_user))))
        .collect()
}

/// Tells what a sweep of `count` trials has written, and gives the same for `--json`.
pub fn conclude(
    console: &Console,
    report: &SweepReport,
    count: usize,
    output: &Output,
    device: &Device,
) -> Value {
    console.warn(&report.warnings);
    console.say(format_args!(
        "Wrote {count} trial(s) from row {} to {}, and drew them in {}",
        report.row,
        output.path().display(),
        report.sheet.display()
    ));
    json!({
        "row": report.row,
        "output": output.path().to_string_lossy(),
        "sheet": report.sheet.to_string_lossy(),
        "device": device.id().to_string(),
        "warnings": report.warnings,
        "findings": Finding::list_to_json(&report.findings),
    })
}

/// Gives an option the word of one trial, in place of any that it has.
fn choose(settings: &mut Settings, parameter: &'static Parameter, word: &str) -> Result<()> {
    if parameter.syntax.repeats {
        let name_of = |define: &str| define.split('=').next().map(|name| name.trim().to_owned());
        settings.retain(|own, given| {
            own.key != parameter.key || name_of(&given.to_string_lossy()) != name_of(word)
        });
        settings.add(parameter, word.as_ref());
        return Ok(());
    }
    settings.retain(|own, _| own.key != parameter.key);
    match (parameter.syntax.value_name, word.to_lowercase().as_str()) {
        (_, DEFAULT) | (None, "false") => {}
        (None, "true") => settings.add(parameter, "".as_ref()),
        (None, _) => {
            return Err(Failure::usage(format!(
                "--vary {}: give false and true, and not {word}",
                parameter.key
            )));
        }
        (Some(_), _) => settings.add(parameter, word.as_ref()),
    }
    Ok(())
}

fn parse_varied(flags: &[String]) -> Result<Vec<Varied>> {
    let mut varied: Vec<Varied> = Vec::new();
    for flag in flags {
        let refusal = |remedy: &str| Failure::usage(format!("--vary {flag}: {remedy}"));
        let (name, values) =
            flag.split_once('=').ok_or_else(|| refusal("give KEY=VALUES, such as rings=none,vo"))?;
        let key = usual_spelling(name.trim());
        let is_named =
            |parameter: &&Parameter| parameter.key == key || parameter.syntax.aliases.contains(&key.as_str());
        let unknown = || match nearest_key(&key, parameters::all().iter().map(|parameter| parameter.key)) {
            Some(near) => refusal(&format!("`{key}` is no option of kalpha recon. Did you mean `{near}`?")),
            None => refusal(&format!("`{key}` is no option of kalpha recon. kalpha recon --help lists them")),
        };
        let parameter = parameters::all().iter().find(is_named).ok_or_else(unknown)?;
        if parameter.group == Group::Checks || parameter.key == "scratch" {
            return Err(refusal("this option changes no slice. Vary another"));
        }
        match varied.iter_mut().find(|option| option.parameter.key == parameter.key) {
            Some(option) => option.words.push(values.into()),
            None => varied.push(Varied { parameter, words: vec![values.into()] }),
        }
    }
    if varied.len() > 2 {
        return Err(Failure::usage("a sheet has room for one or two options. Give --vary no more keys"));
    }
    for Varied { parameter, words } in varied.iter_mut().filter(|option| option.words.len() == 1) {
        let text = words.remove(0);
        let takes_colons = parameter
            .syntax
            .value_name
            .is_some_and(|name| name.contains(':') || ["ANGLES", "VIEWS"].contains(&name));
        *words = match text.matches(':').count() == 2 && !takes_colons && !text.contains(',') {
            true => steps(&text)
                .map_err(|remedy| Failure::usage(format!("--vary {}={text}: {remedy}", parameter.key)))?,
            false => text.split(',').map(|word| word.trim().to_owned()).collect(),
        };
    }
    Ok(varied)
}

/// The words of `START:STOP:STEP`, whose three numbers may end in one unit.
fn steps(text: &str) -> std::result::Result<Vec<String>, &'static str> {
    let parts: Vec<_> = text.split(':').map(str::trim).collect();
    let unit = parts[0].trim_start_matches(|letter: char| letter.is_ascii_digit() || "+-.e".contains(letter));
    let numbers: Option<Vec<_>> = parts.iter().map(|part| part.strip_suffix(unit)).collect();
    let numbers = numbers.ok_or("give START, STOP and STEP in one unit, such as 98mm:102mm:1mm")?;
    Ok(parse_steps(&numbers.join(":"))?.iter().map(|value| format!("{value}{unit}")).collect())
}

/// Parses `START:STOP:STEP`. Each value is rounded, so that it is the very number that its label reads as.
pub fn parse_steps(text: &str) -> std::result::Result<Vec<f64>, &'static str> {
    match text.split(':').map(|part| part.trim().parse::<f64>().ok()).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[start, stop, step]) if step > 0.0 && start < stop && (stop - start) / step < 1e5 => {
            let scale = 10f64.powf((4.0 - step.log10().floor()).clamp(6.0, 22.0));
            let trials = 0..((stop - start) / step - 1e-9).ceil() as u32;
            Ok(trials
                .map(|trial| ((start + step * f64::from(trial)) * scale).round() / scale + 0.0)
                .collect())
        }
        _ => Err("give START:STOP:STEP, rising in a few hundred steps at most, such as 1020:1028:0.5"),
    }
}
