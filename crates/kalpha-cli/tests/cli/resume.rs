//! Runs `python/resume.py`, which needs signals, and for some of its tests a small disk or a cluster.
#![cfg(unix)]

use crate::support::*;

/// `lead` are the words before Python's, and `probe` is a command that tells whether the test can run.
fn run_class(class: &str, lead: &[&str], probe: &str) {
    let place = Place::new();
    let command = |words: &[&str]| {
        let mut command = place.command("env");
        command.args(lead).args(words).env("KALPHA_TEST_CLASS", class);
        command
    };
    if !command(&["sh", "-c", &format!("python3 -c 'import numpy' && {probe}")])
        .output()
        .is_ok_and(|ended| ended.status.success())
    {
        return skipped(format_args!("{class} needs NumPy, and that `{} {probe}` works", lead.join(" ")));
    }
    std::fs::write(place.path("script.py"), include_str!("python/resume.py")).unwrap();
    let ended = Ended::of(&mut command(&["python3", "script.py", PROGRAM]));
    assert_eq!(ended.status, Some(0), "{}", ended.stderr);
}

#[test]
fn stopped_and_shared_runs_end_as_unbroken_ones_do() {
    run_class("Resume", &[], "true");
}

#[test]
fn a_disk_that_fills_loses_nothing() {
    let mount = r#"mkdir -p small && mount -t tmpfs -o size=40m none small && exec "$@""#;
    run_class("FullDisk", &["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"], "true");
}

#[test]
fn slurm_redoes_only_the_task_that_was_killed() {
    // Nobody's real cluster gets jobs from a test unasked.
    run_class("Slurm", &[], "scontrol show config | grep -q 'ClusterName *= test$'");
}
