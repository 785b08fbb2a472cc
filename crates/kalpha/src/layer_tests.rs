//! Checks the imports between modules against the table in `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

const ARCHITECTURE: &str = include_str!("../../../docs/architecture.md");

/// The row of the table in which a module or a file stands, such as `fft` or `fft/file.rs`.
fn row_of(path: &str) -> Option<usize> {
    let rows = ARCHITECTURE
        .lines()
        .skip_while(|line| !line.starts_with("| Module |"))
        .take_while(|line| line.starts_with('|'));
    let names = rows.enumerate().flat_map(|(row, line)| {
        let first_cell = line.split('|').nth(1).unwrap();
        first_cell
            .split('`')
            .skip(1)
            .step_by(2)
            .map(move |name| (name.replace("::", "/").replace("/NAME", ""), row))
    });
    let holds_path = |(name, _): &(String, usize)| {
        path.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.']))
    };
    names.filter(holds_path).max_by_key(|(name, _)| name.len()).map(|(_, row)| row)
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let entries = entries.filter(|path| !path.file_name().unwrap().to_string_lossy().contains("test"));
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

#[test]
fn a_module_imports_only_from_its_own_row_and_those_above() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let library = fs::read_to_string(root.join("lib.rs")).unwrap();
    let exports: Vec<Vec<_>> =
        library.split("pub use ").skip(1).map(|export| words(export).collect()).collect();
    let row_of_name = |name: &str| {
        row_of(name).or_else(|| row_of(exports.iter().find(|export| export[1..].contains(&name))?[0]))
    };
    let mut offences = Vec::new();
    for file in
        sources(&root).iter().filter(|file| file.extension().unwrap() == "rs" && !file.ends_with("lib.rs"))
    {
        let path = file.strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/");
        let own_row = row_of(&path).unwrap_or_else(|| panic!("{path} is in no row"));
        let text = fs::read_to_string(file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        for import in code.split("crate::").skip(1) {
            let names: Vec<_> = match import.strip_prefix('{') {
                Some(list) => words(list.split('}').next().unwrap()).collect(),
                None => words(import).take(1).collect(),
            };
            offences.extend(
                names
                    .iter()
                    .filter(|name| row_of_name(name) > Some(own_row))
                    .map(|name| format!("{path}: {name}")),
            );
        }
    }
    assert_eq!(offences, [""; 0]);
}
