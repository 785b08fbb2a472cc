//! Parsers for flags that are not in the library's table of options.

/// A parser that lists the library's names for a choice in the help and in its errors.
macro_rules! one_of {
    ($choice:ty) => {{
        use clap::builder::{PossibleValuesParser, TypedValueParser};
        PossibleValuesParser::new(<$choice>::ALL.iter().map(|choice| choice.name()))
            .try_map(|name| name.parse::<$choice>())
    }};
}
pub(crate) use one_of;
