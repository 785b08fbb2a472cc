//! What a table is about, and what its column titles say of that.

use super::layout::Layout;
use crate::text::excerpt;

/// The spellings of each unit of angle. The first is the one that is passed on.
const ANGLE_UNITS: [&[&str]; 9] = [
    &["deg", "degs", "degree", "degrees", "°"],
    &["rad", "rads", "radian", "radians"],
    &["mrad", "milliradian", "milliradians"],
    &["urad", "µrad", "μrad", "microradian", "microradians"],
    &["mdeg", "millidegree", "millidegrees"],
    &["arcmin"],
    &["arcsec"],
    &["gon", "gradian", "gradians"],
    &["turns", "revolutions"],
];
const LENGTH_UNITS: [&str; 7] = ["nm", "um", "µm", "μm", "mm", "cm", "m"];
const OTHER_UNITS: [&str; 6] = ["s", "ms", "us", "ma", "na", "kev"];
/// Words that make a title that of another quantity, as in `angle_error` or `frame_count`.
const OTHER_QUANTITIES: [&str; 15] = [
    "error", "err", "std", "sigma", "step", "speed", "velocity", "offset", "index", "time", "frame",
    "number", "delta", "energy", "position",
];
/// The names that titles give to each of a view's four vectors, before `x`, `y` or `z`.
const VECTOR_NAMES: [&[&str]; 4] =
    [&["src", "source", "s", "ray", "r"], &["d", "det", "detector"], &["u", "col", "column"], &["v", "row"]];

/// What the numbers of a table are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Subject {
    /// The angle of each view.
    Angles,
    /// NXtomo's image key of each frame.
    Keys,
    /// The strength of the beam in each view or frame.
    Monitor,
    /// The 12 numbers that place the source and the detector in each view.
    Vectors,
}

/// How well a title names a subject. The better fit is the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// The title has other words too.
    Loose,
    /// The title says nothing else but a unit.
    Exact,
}

impl Subject {
    /// The number of values in a row.
    pub(super) fn width(self) -> usize {
        if self == Self::Vectors { 12 } else { 1 }
    }

    pub(super) fn plural(self) -> &'static str {
        match self {
            Self::Angles => "angles",
            Self::Keys => "image keys",
            Self::Monitor => "monitor readings",
            Self::Vectors => "vectors",
        }
    }

    /// What messages call a single value.
    pub(super) fn one(self) -> &'static str {
        match self {
            Self::Angles => "an angle",
            Self::Keys => "an image key",
            Self::Monitor => "a monitor reading",
            Self::Vectors => "a finite number",
        }
    }

    /// The words by which a title names the subject. The first is the usual one.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Angles => &["angle", "theta", "θ", "omega", "phi", "rotation", "rot", "tilt"],
            Self::Keys => &["key", "imagekey"],
            Self::Monitor => &["monitor", "count", "intensity", "flux", "i0", "current", "diode", "beam"],
            Self::Vectors => &["srcX"],
        }
    }

    pub(super) fn usual_title(self) -> &'static str {
        self.names()[0]
    }

    /// A sentence that says what such a table must be like.
    pub(super) fn needs(self) -> String {
        if self == Self::Vectors {
            return "Vectors have 12 numbers for each view: the x, y and z of the source or the rays' direction, of the \
                    detector's middle, of the step to the next column, and of that to the next row"
                .into();
        }
        format!(
            "Give the {} in one row, in one column, or in a column titled `{}`",
            self.plural(),
            self.usual_title()
        )
    }

    pub(super) fn is_named_in(self, titles: &[String]) -> bool {
        match self {
            Self::Vectors => vector_columns(titles).is_some(),
            _ => titles.iter().any(|title| self.fit_of(title).is_some()),
        }
    }

    /// How well a title names the subject, or `None` if it does not name it.
    fn fit_of(self, title: &str) -> Option<Fit> {
        let words = words(title);
        let is_name = |word: &String| {
            self.names().iter().any(|name| word == name || word.strip_suffix('s') == Some(name))
        };
        let is_other = words.iter().any(|word| OTHER_QUANTITIES.contains(&word.as_str()));
        let is_exact = words.iter().all(|word| is_name(word) || is_unit(word) || word == "in");
        let is_bare_unit = self == Self::Angles && matches!(&words[..], [word] if angle_unit(word).is_some());
        let names_subject = (words.iter().any(is_name) && !is_other) || is_bare_unit;
        names_subject.then_some(if is_exact { Fit::Exact } else { Fit::Loose })
    }

    /// The columns that hold the subject, in the order of its values.
    pub(super) fn choose_columns(self, layout: &Layout) -> Result<Vec<usize>, String> {
        let titles = layout.titles.as_deref().unwrap_or_default();
        if let Some(columns) = vector_columns(titles).filter(|_| self == Self::Vectors) {
            return Ok(columns);
        } else if let Some(title) =
            layout.remarks.last().filter(|title| layout.width() == 1 && is_counter(title))
        {
            return Err(format!(
                "has only the column `{}`, which is not the {}. {}",
                excerpt(title),
                self.plural(),
                self.needs()
            ));
        } else if layout.width() == self.width() {
            return Ok((0..self.width()).collect());
        } else if titles.is_empty() || self == Self::Vectors {
            let line = layout.rows[0].line;
            return Err(format!("line {line} has {} entries. {}", layout.width(), self.needs()));
        }
        let best = titles.iter().filter_map(|title| self.fit_of(title)).max();
        let named: Vec<_> =
            (0..titles.len()).filter(|&at| best.is_some() && self.fit_of(&titles[at]) == best).collect();
        let quoted = |at: usize| format!("`{}`", excerpt(&titles[at]));
        match named[..] {
            [_] => Ok(named),
            [one, other, ..] => Err(format!(
                "the {} may be in the column {} or in {}. Remove or rename one of them",
                self.plural(),
                quoted(one),
                quoted(other)
            )),
            [] => {
                let listed: Vec<_> = (0..titles.len().min(12)).map(quoted).collect();
                Err(format!(
                    "has the columns {}, and none names the {}. {}",
                    listed.join(", "),
                    self.plural(),
                    self.needs()
                ))
            }
        }
    }

    /// The unit that the titles give for the chosen `columns`. Only angles may have one.
    pub(super) fn unit(self, layout: &Layout, columns: &[usize]) -> Result<Option<String>, String> {
        let titles: Vec<_> =
            layout.titles.iter().flat_map(|titles| columns.iter().map(|&at| &titles[at])).collect();
        let has_length =
            |title: &&&String| words(title).iter().any(|word| LENGTH_UNITS.contains(&word.as_str()));
        match (self, titles.iter().find(has_length)) {
            (Self::Vectors, Some(title)) => Err(format!(
                "the column `{}` has a unit of length, but vectors are in voxels. Divide them by the side of a voxel",
                excerpt(title)
            )),
            (Self::Angles, _) => {
                // The unit of one column says nothing of another's, so remarks count only where the title has none.
                let own_title = titles.first().copied().or(layout.remarks.last());
                let stated =
                    own_title.filter(|title| self.fit_of(title).is_some()).and_then(|title| unit_in(title));
                Ok(stated.or_else(|| angle_units_in(&layout.remarks.join(" "))))
            }
            _ => Ok(None),
        }
    }
}

/// The words of a title, in lower case. They are parted by punctuation, or by a capital as in `RotationAngle`.
fn words(title: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut lower_case_run = 0;
    for letter in title.chars() {
        // A single lower-case letter is a prefix, as in `mA` or `mRad`.
        if letter.is_uppercase() && lower_case_run > 2 || letter == '°' {
            spaced.push(' ');
        }
        lower_case_run =
            if letter.is_lowercase() { lower_case_run + 1 } else { usize::from(letter.is_uppercase()) };
        spaced.extend(letter.to_lowercase());
    }
    let parts = spaced.split(|letter: char| !letter.is_alphanumeric() && letter != '°');
    parts.filter(|word| !word.is_empty()).map(String::from).collect()
}

/// Whether a title is that of a column which only counts the rows or tells their time, such as `index` or `time_ms`.
fn is_counter(title: &str) -> bool {
    let words = words(title);
    let named: Vec<_> = words.iter().filter(|word| !is_unit(word)).collect();
    matches!(&named[..], [word] if ["index", "frame", "time"].contains(&word.as_str()))
}

fn angle_unit(word: &str) -> Option<&'static str> {
    ANGLE_UNITS.iter().find(|spellings| spellings.contains(&word)).map(|spellings| spellings[0])
}

/// Whether a cell is a unit and nothing else, perhaps in brackets.
pub(super) fn is_unit(cell: &str) -> bool {
    let word = cell.trim_matches(['(', ')', '[', ']']).to_lowercase();
    angle_unit(&word).is_some()
        || LENGTH_UNITS.contains(&word.as_str())
        || OTHER_UNITS.contains(&word.as_str())
}

/// The units of angle in a text. Several are joined by `or`, which is no unit, so the user is asked.
fn angle_units_in(text: &str) -> Option<String> {
    let mut units: Vec<_> = words(text).iter().filter_map(|word| angle_unit(word)).collect();
    units.sort_unstable();
    units.dedup();
    (!units.is_empty()).then(|| units.join(" or "))
}

/// A unit of angle in a title, or else the one word that it has in brackets, as in `theta (steps)`.
fn unit_in(title: &str) -> Option<String> {
    let bracketed = || {
        let (_, rest) = title.split_once(['(', '['])?;
        let (word, _) = rest.split_once([')', ']'])?;
        (!word.is_empty() && word.chars().all(char::is_alphabetic)).then(|| excerpt(word))
    };
    angle_units_in(title).or_else(bracketed)
}

/// The column of each of the 12 numbers, if titles such as `srcX` or `det_y` name them all.
fn vector_columns(titles: &[String]) -> Option<Vec<usize>> {
    let names: Vec<String> = titles
        .iter()
        .map(|title| {
            words(title)
                .into_iter()
                .enumerate()
                .filter(|(at, word)| *at == 0 || !is_unit(word))
                .map(|(_, word)| word)
                .collect()
        })
        .collect();
    let column = |vector: &[&str], axis: char| {
        names.iter().position(|name| name.strip_suffix(axis).is_some_and(|start| vector.contains(&start)))
    };
    VECTOR_NAMES.iter().flat_map(|vector| ['x', 'y', 'z'].map(|axis| column(vector, axis))).collect()
}
