//! The atoms and the symmetry of a PDB file, whose fields stand in fixed columns.

use std::ops::Range;

use super::{Affine, Atom, ModelFile, SymmetryOperation};
use crate::Result;
use crate::crystfel::text::{Text, at_line, number};

/// ANISOU records give U in this unit, in Å².
const ANISOU_UNIT: f64 = 1e-4;

/// One line of the file.
struct Record<'a> {
    text: &'a str,
    line: usize,
}

impl Record<'_> {
    /// The trimmed text of some columns, which count from 0.
    fn field(&self, columns: Range<usize>) -> &str {
        self.text.get(columns.start..columns.end.min(self.text.len())).unwrap_or_default().trim()
    }

    fn number(&self, name: &str, columns: Range<usize>) -> std::result::Result<f64, String> {
        number(self.field(columns.clone())).map_err(|problem| {
            format!("columns {} to {} must hold {name}, but {problem}", columns.start + 1, columns.end)
        })
    }

    /// `N` numbers in neighbouring fields of one `width`.
    fn numbers<const N: usize>(
        &self,
        name: &str,
        start: usize,
        width: usize,
    ) -> std::result::Result<[f64; N], String> {
        let mut numbers = [0.0; N];
        for (value, start) in numbers.iter_mut().zip((start..).step_by(width)) {
            *value = self.number(name, start..start + width)?;
        }
        Ok(numbers)
    }

    fn atom(&self) -> std::result::Result<Atom, String> {
        Ok(Atom {
            position: self.numbers("a coordinate", 30, 8)?,
            occupancy: self.number("the occupancy", 54..60)?,
            b_factor: self.number("the B factor", 60..66)?,
            element: self.element().to_ascii_uppercase(),
            anisotropy: None,
            line: self.line,
        })
    }

    /// Older files have no column for the element, which then follows from the atom's name.
    fn element(&self) -> &str {
        let is_symbol =
            |text: &str| (1..=2).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphabetic());
        let stated = self.field(76..78);
        let name = self.field(12..16);
        let is_ion = name == self.field(17..20);
        // A symbol of two letters starts in column 13, but so does the long name of a hydrogen.
        let has_two_letters = self.text.starts_with("HETATM") && !(name.len() == 4 && name.starts_with('H'));
        if is_symbol(stated) {
            stated
        } else if (is_ion || has_two_letters) && is_symbol(self.field(12..14)) {
            self.field(12..14)
        } else if is_ion && is_symbol(name) {
            name
        } else {
            name.trim_start_matches(|letter: char| letter.is_ascii_digit()).get(..1).unwrap_or_default()
        }
    }

    /// The row of a SCALE or MTRIX record.
    fn row(&self) -> std::result::Result<[f64; 4], String> {
        let [x, y, z] = self.numbers("a factor", 10, 10)?;
        Ok([x, y, z, self.number("the shift", 45..55)?])
    }

    /// Takes what the record says into the model.
    fn add_to(&self, model: &mut ModelFile) -> std::result::Result<(), String> {
        let kind = self.field(0..6);
        let row_after =
            |name: &str| ["1", "2", "3"].iter().position(|&row| kind.strip_prefix(name) == Some(row));
        if kind.starts_with("ATOM") || kind == "HETATM" {
            model.atoms.push(self.atom()?);
        } else if kind == "ANISOU" {
            let atom = model.atoms.last_mut().ok_or("an ANISOU record must follow its atom")?;
            let values: [f64; 6] = self.numbers("a displacement", 28, 7)?;
            atom.anisotropy = (values != [0.0; 6]).then(|| values.map(|value| value * ANISOU_UNIT));
        } else if kind == "CRYST1" && model.space_group.is_empty() {
            model.space_group = self.field(54..66).to_owned();
        } else if let Some(row) = row_after("SCALE") {
            model.to_fractions.get_or_insert_default()[row] = self.row()?;
        } else if let Some(row) = row_after("MTRIX").filter(|_| self.field(59..60) != "1") {
            if row == 0 {
                model.copies.push(Affine::default());
            }
            model.copies.last_mut().ok_or("the record MTRIX1 is missing before this one")?[row] =
                self.row()?;
        } else if self.text.starts_with("REMARK 290") && self.field(10..21).ends_with("555") {
            model.operations.extend(self.field(21..80).parse::<SymmetryOperation>().ok());
        }
        Ok(())
    }
}

pub(super) fn read(text: &Text) -> Result<ModelFile> {
    let mut model = ModelFile::default();
    for (line, record) in text.lines().take_while(|(_, record)| !record.starts_with("ENDMDL")) {
        Record { text: record.trim_start(), line }
            .add_to(&mut model)
            .map_err(|problem| at_line(&text.path, line, problem))?;
    }
    Ok(model)
}
