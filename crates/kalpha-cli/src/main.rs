//! The `kalpha` command.

fn main() -> std::process::ExitCode {
    let own = std::env::current_exe().map_or("kalpha".into(), Into::into);
    kalpha_cli::run(vec![own], std::env::args_os().collect()).into()
}
