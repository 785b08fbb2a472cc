//! Choices that have names on the command line.

/// Defines an enum whose variants have names on the command line.
macro_rules! named_choices {
    ($(#[$about:meta])* $name:ident, $what:literal { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$about])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* $variant,)*
        }

        impl $name {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that [`str::parse`] and the command line take.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                let found = Self::ALL.iter().find(|choice| text.eq_ignore_ascii_case(choice.name()));
                found.copied().ok_or_else(|| $crate::error::error!(Argument, "`{text}` is not a {}. Use {}", $what, [$($text),*].join(", ")))
            }
        }
    };
}
pub(crate) use named_choices;
