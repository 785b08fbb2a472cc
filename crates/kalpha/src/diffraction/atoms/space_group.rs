//! The space group that a model's file means.

use glam::DMat3;
use kalpha_io::models::SymmetryOperation;

use crate::diffraction::symmetry::{PointGroup, SpaceGroup};

/// The group with the Hermann-Mauguin `symbol`, in the setting that suits the `cell`, or why there is none. The file's own `listed`
/// operations serve where the symbol is not known, or leaves the origin open.
pub(super) fn find(symbol: &str, listed: &[SymmetryOperation], cell: DMat3) -> Result<SpaceGroup, String> {
    let wanted = plain(symbol);
    let mut named = Vec::new();
    for line in include_str!("space_groups.txt").lines().filter(|line| !line.starts_with('#')) {
        let mut fields = line.split("; ");
        let full_symbol = fields.next().unwrap_or_default();
        if spellings(full_symbol).contains(&wanted) {
            let generators: Vec<_> = fields.map(str::parse).collect::<Result<_, _>>()?;
            named.push(SpaceGroup::generated(full_symbol, &generators)?);
        }
    }
    let leaves_origin_open = named.len() > 1 && named[0].symbol.ends_with(":1");
    let symbol = symbol.escape_debug().to_string();
    if (named.is_empty() || leaves_origin_open) && !listed.is_empty() {
        named = vec![SpaceGroup::generated(&symbol, listed)?];
    } else if leaves_origin_open {
        return Err(format!(
            "the space group {symbol} has two origins. Name one, as `{symbol}:1` or `{symbol}:2`"
        ));
    } else if symbol.is_empty() {
        return Err("names no space group. Add one after the cell, such as P 1 or P 21 21 21".into());
    } else if named.is_empty() {
        return Err(format!(
            "`{symbol}` is not a space group. Give its Hermann-Mauguin symbol, such as P 21 21 21"
        ));
    }
    let suits = |group: &SpaceGroup| PointGroup::of(group).suits(cell);
    named
        .into_iter()
        .find(suits)
        .ok_or_else(|| format!("the cell does not have the symmetry of {symbol}. Correct one of them"))
}

fn plain(symbol: &str) -> String {
    symbol.replace(char::is_whitespace, "").to_ascii_uppercase()
}

/// The ways to write a full symbol: as it is, without its setting, with H for hexagonal axes, and in its short monoclinic form.
fn spellings(full_symbol: &str) -> Vec<String> {
    let (symbol, setting) = full_symbol.split_once(':').unwrap_or((full_symbol, ""));
    let mut spellings = vec![plain(full_symbol), plain(symbol)];
    if setting == "H" {
        spellings.push(plain(&symbol.replacen('R', "H", 1)));
    }
    let parts: Vec<_> = symbol.split(' ').collect();
    if let [lattice, "1", axis, "1"] | [lattice, "1", "1", axis] | [lattice, axis, "1", "1"] = parts[..] {
        spellings.push(plain(&format!("{lattice}{axis}")));
    }
    spellings
}
