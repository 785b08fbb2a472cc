//! Messages that point into the user's text.

/// Characters shown on each side of the start of a span, where its line is long.
const CONTEXT: usize = 50;

/// A range of bytes in the text.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

#[derive(Debug)]
pub(crate) struct Diagnostic {
    pub span: Span,
    pub message: String,
    /// A bit for each use of a define that would mend this by being an integer.
    pub wanted_integers: u128,
}

pub(crate) type Result<T> = std::result::Result<T, Diagnostic>;

/// Makes a [`Diagnostic`] at a span, with a formatted message.
macro_rules! problem {
    ($span:expr, $($message:tt)*) => {
        $crate::diagnostic::Diagnostic { span: $span, message: format!($($message)*), wanted_integers: 0 }
    };
}
pub(crate) use problem;

impl Span {
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }

    /// The message, then the line of `text` in which this starts, then carets under it.
    pub fn show(self, text: &str, message: &str) -> String {
        let (before, after) = text.split_at(self.start);
        let label = match text.trim_end().contains('\n') {
            true => format!("  {} | ", before.matches('\n').count() + 1),
            false => "  ".to_owned(),
        };
        let letters = |part: Option<&str>| -> Vec<char> {
            let shown = part.unwrap_or_default().chars();
            shown.map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
        };
        let mut before = letters(before.rsplit('\n').next());
        let mut after = letters(after.lines().next());
        if before.len() + after.len() > 2 * CONTEXT {
            if before.len() > CONTEXT {
                before.splice(..before.len() - CONTEXT + 3, "...".chars());
            }
            if after.len() > CONTEXT {
                after.splice(CONTEXT - 3.., "...".chars());
            }
        }
        let carets = "^".repeat(text[self.start..self.end].chars().count().min(after.len()).max(1));
        let indent = label.len() + before.len();
        let line = String::from_iter(before.iter().chain(&after));
        format!("{message}\n{label}{}\n{:indent$}{carets}", line.trim_end(), "")
    }
}

/// The candidate that `name` is most likely a slip for.
pub(crate) fn nearest<S: AsRef<str>>(name: &str, candidates: impl Iterator<Item = S>) -> Option<S> {
    let lower = name.to_lowercase();
    let distance = |other: &S| strsim::osa_distance(&lower, &other.as_ref().to_lowercase());
    let closest = candidates.map(|other| (distance(&other), other)).min_by_key(|(distance, _)| *distance);
    closest.filter(|(distance, _)| *distance <= (name.len() + 1) / 3).map(|(_, other)| other)
}
