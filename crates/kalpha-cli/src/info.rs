//! `kalpha info`.

use clap::Args;
use kalpha::Finding;
use kalpha::internal::parameters::Group;
use kalpha::internal::{Found, Survey};
use serde_json::{Value, json};

use crate::common::Common;
use crate::console::Console;
use crate::failure::Result;
use crate::flags::{Flags, Inputs, Takes};
use crate::recon::config::ConfigFlags;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  kalpha info scan.h5\n  kalpha info scan.h5 --config settings.toml --strict"
)]
pub struct Info {
    #[command(flatten)]
    scan: Inputs,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Takes for Info {
    const GROUPS: &[Group] =
        &[Group::Center, Group::Tilt, Group::Sources, Group::Angles, Group::Beam, Group::Checks];
}

impl Info {
    pub fn run(self, common: &Common, console: &Console) -> Result<Value> {
        let Survey { found, assumed, warnings, findings, problem, shape, frames, .. } = Survey::of(
            &self.scan.inputs,
            &common.scan_options(&self.flags)?,
            Some(&self.flags.beam()),
            self.flags.axis(),
            self.flags.policy(),
        )?;
        for Found { subject: what, detail, .. } in &found {
            let mean = frames
                .iter()
                .find(|set| set.kind == *what)
                .map_or(String::new(), |set| format!("; mean {}", set.mean as f32));
            console.print(format_args!("{what:15}{detail}{mean}"));
        }
        let doubts = assumed.iter().map(|text| ("assumed", text)).chain(
            warnings
                .iter()
                .filter(|&text| problem.as_ref().is_none_or(|problem| !problem.starts_with(text)))
                .map(|text| ("looks wrong", text)),
        );
        doubts
            .chain(problem.iter().map(|text| ("not ready", text)))
            .for_each(|(kind, text)| console.print(format_args!("{kind:15}{text}")));
        let mut summary = json!({
            "input": self.scan.inputs[0].to_string_lossy(),
            "shape": shape,
            "found": Value::from_iter(found.iter().map(|of| json!({ "subject": of.subject, "detail": of.detail }))),
            "assumed": assumed,
            "warnings": warnings,
            "findings": Finding::list_to_json(&findings),
            "problem": problem,
        });
        frames
            .into_iter()
            .for_each(|set| summary[set.kind] = json!({ "count": set.count, "mean": set.mean }));
        Ok(summary)
    }
}
