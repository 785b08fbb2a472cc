//! Lists of merged reflections, in versions 1 and 2.

use std::iter::Peekable;
use std::path::Path;

use super::text::{Text, at_line, excerpt, integer, number, starts_with_words};
use crate::Result;

const MOST_MEBIBYTES: u64 = 2048;
const HEADING: &str = "CrystFEL reflection list version";
const END: &str = "End of reflections";

/// One row of a list of reflections.
#[derive(Debug, Clone, Copy)]
pub struct Reflection {
    /// The Miller indices h, k and l.
    pub indices: [i32; 3],
    /// The intensity as it is listed, so it may be negative.
    pub intensity: f64,
    /// The phase in radians, if the list gives one.
    pub phase: Option<f64>,
    /// The reflection's line in a text file, or its row in a table, counted from 1.
    pub line: usize,
}

/// A .hkl file.
pub struct ReflectionList {
    /// The point group's name and its line, in version 2.
    pub symmetry: Option<(String, usize)>,
    /// The reflections, of which there is at least one.
    pub reflections: Vec<Reflection>,
}

impl ReflectionList {
    /// Reads a whole list.
    pub fn read(path: &Path) -> Result<Self> {
        let text = Text::read(path, MOST_MEBIBYTES)?;
        let mut lines = text.lines().peekable();
        let symmetry = read_heading(path, &mut lines)?;
        // Only version 2 states a symmetry.
        let columns = if symmetry.is_some() { 7 } else { 9 };
        let rows = lines.clone().position(|(_, line)| starts_with_words(line, END));
        let rows = rows.ok_or_else(|| {
            let problem =
                format!("the list stops without `{END}`, so it is cut short. Copy or write it again");
            at_line(path, text.lines().last().map_or(1, |(number, _)| number), problem)
        })?;
        if rows == 0 {
            return Err(text.error("has no reflections. Give another list, or none for equal intensities"));
        }
        let parse = |(line, row)| {
            Reflection::parse(row, line, columns).map_err(|problem| at_line(path, line, problem))
        };
        Ok(Self { symmetry, reflections: lines.take(rows).map(parse).collect::<Result<_>>()? })
    }
}

/// Reads the lines above the first reflection. For a list of version 2, gives the point group's name and its line.
fn read_heading<'a>(
    path: &Path,
    lines: &mut Peekable<impl Iterator<Item = (usize, &'a str)>>,
) -> Result<Option<(String, usize)>> {
    match lines.next() {
        Some((_, line)) if starts_with_words(line, &format!("{HEADING} 2.0")) => {
            let (number, line) = lines.next().unwrap_or((2, ""));
            let name = line.split_once(':').filter(|(key, _)| starts_with_words(key, "Symmetry"));
            let (_, name) =
                name.ok_or_else(|| at_line(path, number, "must be `Symmetry: ` and a point group"))?;
            // Any column titles are passed over, but a list that has none keeps its first row.
            lines.next_if(|&(_, line)| !starts_with_words(line, END) && first_word_is_text(line));
            Ok(Some((excerpt(name.trim()), number)))
        }
        Some((_, line)) if starts_with_words(line, "h k l") => Ok(None),
        first => {
            let problem = format!(
                "a list starts with `{HEADING} 2.0`, or in version 1 with the heading `h k l I ...`. An MTZ file must not be compressed. For a model, use --from-atoms"
            );
            Err(at_line(path, first.map_or(1, |(number, _)| number), problem))
        }
    }
}

fn first_word_is_text(line: &str) -> bool {
    line.split_whitespace().next().is_some_and(|word| number(word).is_err())
}

impl Reflection {
    fn parse(row: &str, line: usize, columns: usize) -> std::result::Result<Self, String> {
        let words: Vec<_> = row.split_whitespace().collect();
        if words.len() != columns {
            return Err(format!(
                "has {} columns, not the {columns} that start with h, k, l, I and the phase",
                words.len()
            ));
        }
        let in_column = |name: &'static str| move |problem: String| format!("{name}: {problem}");
        let h = integer(words[0]).map_err(in_column("h"));
        let k = integer(words[1]).map_err(in_column("k"));
        let l = integer(words[2]).map_err(in_column("l"));
        let phase = (words[4] != "-").then(|| number(words[4]).map_err(in_column("phase"))).transpose()?;
        let intensity = number(words[3]).map_err(in_column("I"))?;
        Ok(Self { indices: [h?, k?, l?], intensity, phase: phase.map(f64::to_radians), line })
    }
}
