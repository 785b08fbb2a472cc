//! Angles in a file of their own: an array, or text as people save it.

use std::path::Path;

use crate::numbers::{Table, text_of};
use crate::{Dtype, Error, Result, Source};

const MOST_ANGLES: usize = 1 << 24;

/// One angle for each view, as a file has them.
#[derive(Clone)]
pub struct StoredAngles {
    /// The numbers.
    pub values: Vec<f64>,
    /// The `units` attribute, or a unit in the title.
    pub unit: Option<String>,
}

impl StoredAngles {
    /// Reads a row or a column of numbers, from text or from any array file.
    pub fn read(path: &Path) -> Result<Self> {
        if let Some(text) = text_of(path)? {
            return Self::parse(&text).map_err(|problem| Error::input(path, problem));
        }
        let source = Source::open(path)?;
        let (shape, count) = (source.shape(), source.shape().iter().product::<usize>());
        if !shape.contains(&count) || count > MOST_ANGLES {
            return Err(Error::input(
                path,
                format_args!("has the shape {shape:?}, but angles are one row or column"),
            ));
        }
        let mut values = vec![0.0; count];
        source.read(0..shape[0], Dtype::F64, bytemuck::cast_slice_mut(&mut values))?;
        Ok(Self { values, unit: source.attribute("units") })
    }

    fn parse(text: &str) -> std::result::Result<Self, String> {
        let Table { title, rows, is_full_of_commas } = Table::parse(text, "an angle")?;
        if let Some((number, row)) = rows.iter().find(|(_, row)| row.len() > 1 && rows.len() > 1) {
            return Err(format!(
                "line {number} has {} entries. Keep only the angles, in one column or one row",
                row.len()
            ));
        }
        let values: Vec<_> = rows.into_iter().flat_map(|(_, row)| row).collect();
        let counts_up = values.windows(2).all(|pair| pair[1].trunc() == pair[0].trunc() + 1.0);
        let is_even = values.windows(2).all(|pair| (pair[1] - pair[0] - 1.0).abs() < 0.05);
        if is_full_of_commas && counts_up && !is_even {
            return Err("its commas may be decimal, or may part an index from the angle. Keep only the angles, with decimal points".into());
        } else if values.is_empty() {
            return Err("has no angles. Give one number for each view, in one column or one row".into());
        }
        let units = ["deg", "degree", "degrees", "rad", "radian", "radians"];
        let unit = title.split(|letter: char| !letter.is_alphabetic()).find(|word| units.contains(word));
        Ok(Self { values, unit: unit.map(String::from) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_however_it_is_saved() {
        for text in [
            "-1.5\n0\n22.25\n",
            "Scan 12\r\n\r\n\"angle\"\r\n −1,5;\r\n0\r\n\r\n22,25",
            "-1.5,0,22.25",
            "-1,5; 0; 22,25",
            "# theta\r-1.5° # first\r+0\r2.225E1\r",
            "-1,5\t0\t22,25\n",
        ] {
            assert_eq!(StoredAngles::parse(text).unwrap().values, [-1.5, 0.0, 22.25], "{text}");
        }
        assert_eq!(StoredAngles::parse("0,60,120").unwrap().values, [0.0, 60.0, 120.0]);
        assert_eq!(StoredAngles::parse("Theta (Radians)\n0\n1").unwrap().unit.unwrap(), "radians");
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for (text, expected) in [
            ("0 0.0\n1 0.5", "line 1 has 2 entries"),
            ("0,0\n1,15\n2,30", "may be decimal"),
            ("0\n1\n2x\n3", "line 3 has `2x`"),
            ("0.5x\n1", "line 1 has `0.5x`"),
            ("0\nnan", "line 2"),
            ("angle\n", "no angles"),
        ] {
            assert!(StoredAngles::parse(text).err().unwrap().contains(expected), "{text}");
        }
    }
}
