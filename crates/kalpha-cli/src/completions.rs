//! `kalpha completions`.

use clap::{Args, Command};
use clap_complete::Shell;
use serde_json::{Value, json};

use crate::console::Console;

#[derive(Args)]
#[command(after_help = "Examples:
  source <(kalpha completions bash)      # in ~/.bashrc; the same with zsh, after compinit
  kalpha completions fish > ~/.config/fish/completions/kalpha.fish")]
pub struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut program: Command, console: &Console) -> Value {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "kalpha", &mut script);
        let script = String::from_utf8_lossy(&script);
        console.print(script.trim_end());
        json!({ "script": script })
    }
}
