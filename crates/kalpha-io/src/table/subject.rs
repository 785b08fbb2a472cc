//! What a table is about, and what its column titles say of that.

use super::angle_unit;
use super::layout::Layout;
use crate::text::excerpt;

/// The spellings of each unit of angle. The first is the one that is passed on.
const ANGLE_UNITS: [&[&str]; 11] = [
    &["deg", "degs", "degree", "degrees", "°"],
    &["rad", "rads", "radian", "radians"],
    &["mrad", "milliradian", "milliradians"],
    &["urad", "µrad", "μrad", "microradian", "microradians"],
    &["mdeg", "millidegree", "millidegrees"],
    &["arcmin"],
    &["arcsec"],
    &["gon", "gradian", "gradians"],
    // A grad is a gon in English and a degree in German, so it is kept apart from both and the user is asked.
    &["grad", "grads"],
    &["cdeg", "centidegree", "centidegrees"],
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

/// The words by which titles name a shift's rows, and its columns.
const SHIFT_NAMES: [&[&str]; 2] = [
    &["row", "rows", "y", "dy", "v", "dv", "vertical"],
    &["column", "columns", "col", "cols", "x", "dx", "u", "du", "horizontal"],
];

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
    /// The rows and the columns by which the image of each view is displaced.
    Shifts,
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
        match self {
            Self::Vectors => 12,
            Self::Shifts => 2,
            Self::Angles | Self::Keys | Self::Monitor => 1,
        }
    }

    pub(super) fn plural(self) -> &'static str {
        match self {
            Self::Angles => "angles",
            Self::Keys => "image keys",
            Self::Monitor => "monitor readings",
            Self::Vectors => "vectors",
            Self::Shifts => "shifts",
        }
    }

    /// What messages call a single value.
    pub(super) fn one(self) -> &'static str {
        match self {
            Self::Angles => "an angle",
            Self::Keys => "an image key",
            Self::Monitor => "a monitor reading",
            Self::Vectors | Self::Shifts => "a finite number",
        }
    }

    /// The words by which a title names the subject. The first is the usual one.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Angles => &["angle", "theta", "θ", "omega", "phi", "rotation", "rot", "tilt"],
            Self::Keys => &["key", "imagekey"],
            Self::Monitor => &["monitor", "count", "intensity", "flux", "i0", "current", "diode", "beam"],
            Self::Vectors => &["srcX"],
            Self::Shifts => &["rows"],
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
        if self == Self::Shifts {
            return "Shifts have two numbers for each view, first the rows and then the columns, or else columns titled `rows` and \
                    `columns`"
                .into();
        }
        format!(
            "Give the {} in one row, in one column, or in a column titled `{}`",
            self.plural(),
            self.usual_title()
        )
    }

    pub(super) fn is_named_in(self, titles: &[String]) -> bool {
        match self.width() {
            1 => titles.iter().any(|title| self.fit_of(title).is_some()),
            _ => self.named_columns(titles).is_some(),
        }
    }

    /// The columns of a subject with several values in a row, if the titles name them all.
    fn named_columns(self, titles: &[String]) -> Option<Vec<usize>> {
        match self {
            Self::Vectors => vector_columns(titles),
            Self::Shifts => shift_columns(titles),
            Self::Angles | Self::Keys | Self::Monitor => None,
        }
    }

    /// Whether a word in lower case is one of the subject's names, or the plural of one.
    pub(super) fn is_name(self, word: &str) -> bool {
        self.names().iter().any(|&name| word == name || word.strip_suffix('s') == Some(name))
    }

    /// How well each title names the subject. Beside a rotation, a tilt is that of the axis and no view's angle.
    fn fits_of(self, titles: &[String]) -> Vec<Option<Fit>> {
        let has_word =
            |title: &str, wanted: &[&str]| words(title).iter().any(|word| wanted.contains(&&word[..]));
        let is_tilt = |title: &str| has_word(title, &["tilt", "tilts"]);
        let has_rotation = titles.iter().any(|title| {
            has_word(title, &["rotation", "rotations", "rot"])
                && !is_tilt(title)
                && self.fit_of(title).is_some()
        });
        titles.iter().map(|title| self.fit_of(title).filter(|_| !(has_rotation && is_tilt(title)))).collect()
    }

    /// How well a title names the subject, or `None` if it does not name it.
    fn fit_of(self, title: &str) -> Option<Fit> {
        let words = words(title);
        let is_name = |word: &String| self.is_name(word);
        // The position of a rotation stage is its angle, but the position of a beam is not its strength.
        let is_neutral = |word: &String| word == "in" || (self == Self::Angles && word == "position");
        let is_other = words.iter().any(|word| is_other_quantity(word) && !is_neutral(word));
        let is_exact = words.iter().all(|word| is_name(word) || is_unit(word) || is_neutral(word));
        let is_bare_unit =
            self == Self::Angles && matches!(&words[..], [word] if usual_angle_unit(word).is_some());
        let names_subject = (words.iter().any(is_name) && !is_other) || is_bare_unit;
        names_subject.then_some(if is_exact { Fit::Exact } else { Fit::Loose })
    }

    /// The columns that hold the subject, in the order of its values.
    pub(super) fn choose_columns(self, layout: &Layout) -> Result<Vec<usize>, String> {
        let titles = layout.titles.as_deref().unwrap_or_default();
        if let Some(columns) = self.named_columns(titles) {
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
        } else if self == Self::Shifts && !titles.is_empty() {
            let listed: Vec<_> =
                titles.iter().take(12).map(|title| format!("`{}`", excerpt(title))).collect();
            return Err(format!(
                "has the columns {}, which do not name both directions. {}",
                listed.join(", "),
                self.needs()
            ));
        } else if layout.width() == self.width() {
            return Ok((0..self.width()).collect());
        } else if titles.is_empty() || self.width() > 1 {
            let line = layout.rows[0].line;
            return Err(format!("line {line} has {} entries. {}", layout.width(), self.needs()));
        }
        let fits = self.fits_of(titles);
        let best = fits.iter().copied().max().flatten();
        let named: Vec<_> = (0..titles.len()).filter(|&at| best.is_some() && fits[at] == best).collect();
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
            (Self::Shifts, Some(title)) => Err(format!(
                "the column `{}` has a unit of length, but shifts are in pixels. Divide them by the side of a pixel",
                excerpt(title)
            )),
            (Self::Angles, _) => angle_unit::stated(layout, titles.first().map(|title| title.as_str())),
            _ => Ok(None),
        }
    }
}

/// The words of a title, in lower case. They are parted by punctuation, or by a capital as in `RotationAngle`.
pub(super) fn words(title: &str) -> Vec<String> {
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

pub(super) fn is_other_quantity(word: &str) -> bool {
    OTHER_QUANTITIES.contains(&word)
}

/// The usual spelling of the unit of angle that a word in lower case is, if it is one.
pub(super) fn usual_angle_unit(word: &str) -> Option<&'static str> {
    ANGLE_UNITS.iter().find(|spellings| spellings.contains(&word)).map(|spellings| spellings[0])
}

/// Whether a cell is a unit and nothing else, perhaps in brackets.
pub(super) fn is_unit(cell: &str) -> bool {
    let word = cell.trim_matches(['(', ')', '[', ']']).to_lowercase();
    usual_angle_unit(&word).is_some()
        || LENGTH_UNITS.contains(&word.as_str())
        || OTHER_UNITS.contains(&word.as_str())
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

/// The columns of a shift's rows and of its columns, if exactly one title such as `rows`, `shift_y` or `dX` names each.
fn shift_columns(titles: &[String]) -> Option<Vec<usize>> {
    let only_column = |names: &[&str]| {
        let is_named =
            |word: &String| names.contains(&word.trim_start_matches("shift").trim_end_matches("shift"));
        let named: Vec<_> = (0..titles.len()).filter(|&at| words(&titles[at]).iter().any(is_named)).collect();
        (named.len() == 1).then(|| named[0])
    };
    SHIFT_NAMES
        .into_iter()
        .map(only_column)
        .collect::<Option<Vec<_>>>()
        .filter(|columns| columns[0] != columns[1])
}
