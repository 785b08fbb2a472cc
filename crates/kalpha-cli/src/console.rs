//! What the user sees. Messages go to standard error, and results to standard output.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, Write, stderr, stdout};
use std::ops::ControlFlow;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use kalpha::{Finding, Iteration, Progress};
use serde_json::{Value, json};

use crate::common::Common;
use crate::failure::{Failure, Result};

/// A message that cannot be written is dropped. A result that cannot be written makes the command fail.
pub struct Console {
    json: bool,
    quiet: bool,
    verbose: bool,
    warned: RefCell<HashSet<String>>,
    input: RefCell<Option<String>>,
    /// The first failure to write to standard output.
    lost: RefCell<Option<io::Error>>,
}

impl Console {
    pub fn new(common: &Common) -> Self {
        crate::signals::catch();
        Self {
            json: common.json,
            quiet: common.quiet,
            verbose: common.verbose,
            warned: RefCell::default(),
            input: RefCell::default(),
            lost: RefCell::default(),
        }
    }

    pub fn check_interrupt(&self) -> Result<()> {
        if crate::signals::stop_was_asked() { Err(Failure::interrupted()) } else { Ok(()) }
    }

    /// From here on, Ctrl-C ends the process within a second.
    pub fn stop_promptly(&self) {
        let json = self.json;
        let message = "interrupted; the same command takes up what is left as .partial";
        crate::signals::never_linger(move || {
            let _ = writeln!(stderr(), "\nerror: {message}");
            if json {
                print_error(message);
            }
        });
    }

    pub fn say(&self, message: impl Display) {
        if !self.quiet {
            let _ = writeln!(stderr(), "{message}");
        }
    }

    pub fn detail(&self, message: impl Display) {
        if self.verbose {
            self.say(message);
        }
    }

    /// Shows warnings. One that was shown before the work is not shown again after it.
    pub fn warn(&self, warnings: &[String]) {
        for warning in warnings.iter().filter(|&warning| self.warned.borrow_mut().insert(warning.clone())) {
            let _ = writeln!(stderr(), "warning: {}{warning}", self.lead());
        }
    }

    /// Shows how long each stage was busy, and gives the same for `--json`.
    pub fn stages(&self, lead: &str, stages: &[(&str, Duration)]) -> Value {
        let busy: Vec<_> =
            stages.iter().map(|(name, busy)| format!("{name} {:.3} s", busy.as_secs_f64())).collect();
        self.detail(format_args!("{lead}stages overlap: {}", busy.join(", ")));
        stages.iter().map(|&(name, busy)| (name, busy.as_secs_f64())).collect()
    }

    /// A line of the result, which `--json` replaces.
    pub fn print(&self, line: impl Display) {
        if !self.json {
            self.write_result(line);
        }
    }

    /// Prints the result at once, for a command that then goes on: a `line`, or with `--json` an `object`.
    pub fn announce(&self, line: &str, object: &Value) {
        if self.json { self.write_result(object) } else { self.write_result(line) }
    }

    /// Runs `work` with a callback that draws a bar, on a terminal, and that stops on Ctrl-C.
    pub fn with_progress<T>(
        &self,
        unit: &'static str,
        work: impl FnOnce(&dyn Fn(Progress) -> ControlFlow<()>) -> T,
    ) -> T {
        let bar = if self.quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
        let rate = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            let rate = state.pos() as f64 / state.elapsed().as_secs_f64();
            let left = state.len().unwrap_or(0).saturating_sub(state.pos()) as f64 / rate;
            let _ = match state.pos() {
                0 => write!(out, "{unit}"),
                _ if state.len().is_none() => write!(out, "{unit}, {rate:.1} a second"),
                _ => write!(
                    out,
                    "{unit}, {rate:.1} a second, {}:{:02} left",
                    left as u64 / 60,
                    left as u64 % 60
                ),
            };
        };
        let total = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            let _ = state.len().map(|total| write!(out, "/{total}"));
        };
        if let Ok(style) = ProgressStyle::with_template("{bar:32} {pos}{total} {rate}{msg}") {
            bar.set_style(style.with_key("rate", rate).with_key("total", total));
        }
        let result = work(&|progress| {
            if let Some(Iteration { number, total, residual, .. }) = progress.iteration {
                bar.set_message(format!("; iteration {number}/{total}, residual {:.3}%", 100.0 * residual));
            }
            bar.update(|state| {
                if progress.total > 0 {
                    state.set_len(progress.total as u64);
                }
                state.set_pos(progress.done as u64);
            });
            if self.check_interrupt().is_err() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        bar.finish_and_clear();
        result
    }

    /// Starts on one of several inputs, whose name then leads its warnings and its error. `number` says which it is, as in 2/5.
    pub fn begin(&self, input: impl Display, number: impl Display) {
        self.say(format_args!("[{number}] {input}"));
        self.warned.take();
        self.input.replace(Some(input.to_string()));
    }

    /// Shows an outcome, and gives the status of a failure.
    pub fn end(&self, outcome: Result<Value>) -> Option<u8> {
        let lead = self.lead();
        let input = self.input.take();
        let (line, status) = match outcome {
            Ok(summary) => (summary, None),
            Err(Failure { message, status, is_result, findings, .. }) => {
                let others =
                    findings.iter().flatten().filter(|finding| !message.starts_with(&finding.message));
                for finding in others.filter(|finding| !self.warned.borrow().contains(&finding.message)) {
                    let _ = writeln!(stderr(), "warning: {lead}{}", finding.message);
                }
                let _ = writeln!(
                    stderr(),
                    "error: {}{message}",
                    if message.starts_with(&lead) { "" } else { &lead }
                );
                let mut line = input
                    .map_or(json!({ "error": message }), |input| json!({ "input": input, "error": message }));
                if let Some(findings) = findings {
                    line["findings"] = Finding::list_to_json(&findings);
                }
                (if is_result { line } else { Value::Null }, Some(status))
            }
        };
        if self.json && !line.is_null() {
            self.write_result(line);
        }
        status
    }

    fn write_result(&self, line: impl Display) {
        if let Err(cause) = writeln!(stdout(), "{line}").and_then(|()| stdout().flush()) {
            self.lost.borrow_mut().get_or_insert(cause);
        }
    }

    /// Shows the command's outcome, and gives its exit status.
    pub fn finish(self, outcome: Result<Value>) -> u8 {
        let status = self.end(outcome);
        status.or(self.lost.take().map(|cause| lost_output(&cause))).unwrap_or(0)
    }

    fn lead(&self) -> String {
        self.input.borrow().as_ref().map(|input| format!("{input}: ")).unwrap_or_default()
    }
}

/// What `--json` prints in place of a result.
pub fn print_error(message: &str) {
    let _ = writeln!(stdout(), "{}", json!({ "error": message }));
}

/// Says that standard output could not be written, and gives the exit status. A reader that has left needs no message.
pub fn lost_output(cause: &io::Error) -> u8 {
    if cause.kind() != io::ErrorKind::BrokenPipe {
        let _ = writeln!(
            stderr(),
            "error: the result cannot be written to standard output: {cause}. Send it elsewhere"
        );
    }
    1
}
