//! Orientations, read one at a time: typed quaternions, or the crystals of an indexing run's stream.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use super::text::{Lines, excerpt, number, starts_with_words};
use crate::{Error, Result};

/// Reads quaternions from lines of `w x y z`.
pub struct Quaternions(Lines);

impl Quaternions {
    /// Reads from `reader`, which errors call `name`.
    pub fn new(name: &Path, reader: impl BufRead + Send + 'static) -> Self {
        Self(Lines::new(name, reader))
    }

    /// Gives what `build` makes of the next quaternion, or `None` at the end. If `build` refuses it, the error names
    /// the line.
    pub fn read<O>(
        &mut self,
        build: impl FnOnce([f64; 4]) -> std::result::Result<O, String>,
    ) -> Result<Option<O>> {
        while let Some(line) = self.0.next()? {
            let words = line.split('#').next().unwrap_or_default().split_whitespace();
            let numbers = words
                .map(|word| number(word.trim_end_matches(',')))
                .collect::<std::result::Result<Vec<_>, _>>();
            match numbers.as_deref() {
                Ok([]) => {}
                Ok(&[w, x, y, z]) => {
                    return build([w, x, y, z]).map(Some).map_err(|problem| self.0.error(problem));
                }
                _ => {
                    let problem =
                        format!("`{}` is not a quaternion. Give four numbers: w x y z", excerpt(&line));
                    return Err(self.0.error(problem));
                }
            }
        }
        Ok(None)
    }
}

/// Reads the first crystal of each chunk of a stream.
pub struct StreamCells(Lines);

impl StreamCells {
    /// Opens a stream, which may be of any size.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::reading(path, &cause))?;
        let mut lines = Lines::new(path, BufReader::with_capacity(1 << 20, file));
        if !lines.next()?.is_some_and(|line| starts_with_words(&line, "CrystFEL stream format")) {
            return Err(
                lines.error("a stream starts with `CrystFEL stream format`. Give the output of indexamajig")
            );
        }
        Ok(Self(lines))
    }

    /// Gives what `build` makes of the next crystal's a*, b* and c*, in m⁻¹, or `None` at the end. If `build` refuses
    /// them, the error names the crystal's line.
    pub fn read<O>(
        &mut self,
        build: impl FnOnce([[f64; 3]; 3]) -> std::result::Result<O, String>,
    ) -> Result<Option<O>> {
        const KEYS: [&str; 3] = ["astar", "bstar", "cstar"];
        let lines = &mut self.0;
        let mut vectors = [None; 3];
        let mut crystal_line = None;
        let mut in_chunk = false;
        let mut in_crystal = false;
        while let Some(line) = lines.next()? {
            if starts_with_words(&line, "----- Begin chunk") && !in_chunk {
                in_chunk = true;
            } else if starts_with_words(&line, "----- Begin chunk") {
                break;
            } else if starts_with_words(&line, "--- Begin crystal") {
                in_crystal = in_chunk && crystal_line.is_none();
                crystal_line = crystal_line.or(in_crystal.then_some(lines.number));
            } else if starts_with_words(&line, "----- End chunk") {
                in_chunk = false;
                let Some(crystal_line) = crystal_line else { continue };
                let built = match vectors {
                    [Some(a), Some(b), Some(c)] => build([a, b, c]),
                    _ => Err("this crystal lacks one of astar, bstar and cstar".into()),
                };
                return built
                    .map(Some)
                    .map_err(|problem| super::text::at_line(&lines.path, crystal_line, problem));
            } else if in_crystal
                && let Some((key, value)) = line.split_once('=')
                && let Some(axis) = KEYS.iter().position(|&known| known == key.trim())
            {
                let Some(vector) = reciprocal_vector(value) else {
                    return Err(lines.error(format_args!("{}: give three numbers and nm^-1", KEYS[axis])));
                };
                vectors[axis] = Some(vector);
            }
        }
        match in_chunk {
            true => Err(lines
                .error("the chunk before this has no end, so the stream is cut short. Remove that chunk")),
            false => Ok(None),
        }
    }
}

/// Reads three numbers and `nm^-1`, and gives them in m⁻¹.
fn reciprocal_vector(text: &str) -> Option<[f64; 3]> {
    let words = text.strip_suffix("nm^-1")?.split_whitespace();
    let numbers: Vec<_> = words.map(|word| number(word).ok()).collect::<Option<_>>()?;
    let vector: [f64; 3] = numbers.try_into().ok()?;
    Some(vector.map(|part| part * 1e9))
}
