//! The order of a series of numbered files, and what is missing among them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::names::{Field, pattern};
use crate::{Error, Result};

/// A whole number that changes less often than once in this many files counts scans, and is no angle or time.
const LONGEST_REPEAT: usize = 8;

/// Files in the order of their numbers.
pub(crate) struct Numbered {
    pub files: Vec<PathBuf>,
    /// Each file's place in the series as it would be without gaps.
    pub places: Vec<usize>,
}

/// One of the numbers in the names, taken as the one that counts the files.
struct Counter {
    /// The files in the order of this number.
    order: Vec<usize>,
    places: Vec<usize>,
    doubt: Doubt,
}

/// What speaks against a number as the counter. The fields are compared in order, and the least doubt wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Doubt {
    is_part_of_decimal: bool,
    /// The place of the last file, which grows with the gaps.
    last_place: usize,
    has_step_above_one: bool,
}

impl Counter {
    /// Takes one number of each file's name as the counter. Gives `None` if two files share that number.
    fn of(fields: &[Field]) -> Option<Self> {
        let mut order: Vec<_> = (0..fields.len()).collect();
        order.sort_by_key(|&file| fields[file].value);
        let numbers: Vec<_> = order.iter().map(|&file| fields[file].value).collect();
        let steps: Vec<_> = numbers.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let least = Some(steps.iter().copied().min().unwrap_or(1)).filter(|&least| least > 0)?;
        let step = if steps.iter().all(|step| step % least == 0) { least } else { 1 };
        let places: Vec<_> =
            numbers.iter().map(|number| ((number - numbers[0]) / step).min(1 << 40) as usize).collect();
        let doubt = Doubt {
            is_part_of_decimal: fields[0].is_beside_point,
            last_place: places[places.len() - 1],
            has_step_above_one: step > 1,
        };
        Some(Self { order, places, doubt })
    }
}

/// Orders files, which must be one series in which some number counts the files. The other numbers in their names may
/// be angles or times. `name` is for errors.
pub(crate) fn in_order(name: &Path, files: Vec<PathBuf>) -> Result<Numbered> {
    let refuse = |one: usize, other: usize| {
        let [one, other] = [one, other].map(|file| files[file].display());
        Error::input(
            name,
            format_args!(
                "{one} and {other} are not of one numbered series. Choose one with a quoted glob, such as 'tomo_*.tif'"
            ),
        )
    };
    let patterns: Vec<_> = files.iter().map(|file| pattern(file)).collect();
    let is_unlike =
        |(text, fields): &(String, Vec<Field>)| *text != patterns[0].0 || fields.len() != patterns[0].1.len();
    if let Some(other) = patterns.iter().position(is_unlike) {
        return Err(refuse(0, other));
    } else if files.len() == 1 {
        return Ok(Numbered { files, places: vec![0] });
    }
    let column = |field: usize| patterns.iter().map(|(_, fields)| fields[field]).collect::<Vec<_>>();
    let mut counters: Vec<_> =
        (0..patterns[0].1.len()).filter_map(|field| Some((field, Counter::of(&column(field))?))).collect();
    counters.sort_by_key(|(_, counter)| counter.doubt);
    let Some(((field, best), others)) = counters.split_first() else {
        return Err(refuse(0, files.len() - 1));
    };
    if let Some((_, rival)) =
        others.iter().find(|(_, other)| other.doubt == best.doubt && other.order != best.order)
    {
        let [one, other] = [best, rival].map(|counter| files[counter.order[0]].display());
        return Err(Error::input(
            name,
            format_args!(
                "two numbers in the names could count the files, so the first may be {one} or {other}. Rename them"
            ),
        ));
    }
    for earlier in (0..*field).map(column).filter(|earlier| !earlier[0].is_beside_point) {
        let distinct: HashSet<_> = earlier.iter().map(|own| own.value).collect();
        let other = earlier.iter().position(|own| own.value != earlier[0].value);
        if let Some(other) = other.filter(|_| distinct.len() * LONGEST_REPEAT < files.len()) {
            return Err(refuse(0, other));
        }
    }
    Ok(Numbered {
        files: best.order.iter().map(|&file| files[file].clone()).collect(),
        places: best.places.clone(),
    })
}

impl Numbered {
    /// The first gap, in words.
    pub fn gap(&self) -> Option<String> {
        let before = self.places.windows(2).position(|pair| pair[1] != pair[0] + 1)?;
        let missing = (self.places[self.places.len() - 1] + 1).saturating_sub(self.files.len());
        let [one, other] = [before, before + 1].map(|place| self.files[place].display());
        Some(format!(
            "the numbering has a gap between {one} and {other}: {missing} file(s) are missing in all"
        ))
    }

    /// Only the files before the first gap.
    pub fn until_gap(mut self) -> Self {
        let count = self.places.iter().enumerate().take_while(|(rank, place)| rank == *place).count();
        self.files.truncate(count);
        self.places.truncate(count);
        self
    }

    pub fn without_gaps(self, remedy: &str) -> Result<Vec<PathBuf>> {
        self.gap().map_or(Ok(self.files), |gap| Err(Error::Input(format!("{gap}. {remedy}"))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ordered(names: &[String]) -> Result<Vec<PathBuf>> {
        let mut files: Vec<PathBuf> = names.iter().map(|name| format!("{name}.tif").into()).collect();
        files.sort();
        in_order(Path::new("scan"), files)?.without_gaps("")
    }

    #[test]
    fn the_number_that_counts_is_found_among_angles_and_times() {
        let golden = |n: i32| f64::from(n) * 111.246 % 180.0;
        let names: [&dyn Fn(i32) -> String; 6] = [
            &|n| format!("s2_{:.4}_{n:03}", golden(n)),
            &|n| format!("s2_{n}_{:.2}", golden(n)),
            &|n| format!("s2_{:.1}_{n}", 30.0 - 1.5 * f64::from(n)),
            &|n| format!("s2_{}_{n}", 180 - 2 * n),
            &|n| format!("s2_{n}_{}", 1_700_000 + n * n),
            &|n| format!("s2.{n}"),
        ];
        for name in names {
            let names: Vec<_> = (0..40).map(name).collect();
            let expected: Vec<PathBuf> = names.iter().map(|name| format!("{name}.tif").into()).collect();
            assert_eq!(ordered(&names).unwrap(), expected);
        }
    }

    #[test]
    fn two_scans_two_counters_and_gaps_are_refused() {
        let refusal = |name: &dyn Fn(i32) -> String| {
            ordered(&Vec::from_iter((0..40).map(name))).unwrap_err().to_string()
        };
        assert!(refusal(&|n| format!("s{}_{n}", n / 20)).contains("not of one numbered series"));
        assert!(refusal(&|n| format!("s{}_{}", n / 20, n % 20)).contains("not of one numbered series"));
        assert!(refusal(&|n| format!("s_{}_{n}", 40 - n)).contains("two numbers"));
        assert!(refusal(&|n| format!("s_{:.2}_{}", f64::from(n) * 1.01, n + n / 20)).contains("gap"));
    }
}
