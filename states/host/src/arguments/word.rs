//! Text that cannot break out of its place in a file or on a command line.

use std::fmt;
use std::ops::Deref;

use saltmarsh_model::Value;
use saltmarsh_model::arguments::{FromArgument, expected};

macro_rules! restricted_text {
    ($(#[doc = $doc:literal])* $name:ident, $kind:literal, $wanted:literal, $fits:expr) => {
        $(#[doc = $doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name(pub String);

        impl FromArgument for $name {
            fn kind() -> String {
                $kind.into()
            }

            fn from_argument(value: &Value) -> Result<Self, String> {
                let text = String::from_argument(value)?;
                let text = Some(text.trim()).filter(|text| $fits(*text));
                text.map(Self::from).ok_or_else(|| expected($wanted, value))
            }

            fn show(&self) -> Option<String> {
                Some(self.0.clone())
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str(&self.0)
            }
        }
    };
}

restricted_text! {
    /// One line, without the white space around it.
    Line, "text", "one line of text", |text: &str| !text.contains(['\n', '\r', '\0'])
}

restricted_text! {
    /// One field of a line. It is taken neither for an option nor for a comment.
    Word, "word", "one word that does not start with - or #", |text: &str| {
        let splits = |c: char| c.is_whitespace() || c.is_control();
        !text.is_empty() && !text.starts_with(['-', '#']) && !text.contains(splits)
    }
}

restricted_text! {
    /// The name of a file in a folder that we choose.
    FileName, "name", "a name without a slash that does not start with - or .", |text: &str| {
        let breaks_out = |c: char| c == '/' || c.is_control();
        !text.is_empty() && !text.starts_with(['-', '.']) && !text.contains(breaks_out)
    }
}

/// The words with `separator` between them.
pub fn joined<T: Deref<Target = str>>(words: &[T], separator: &str) -> String {
    Vec::from_iter(words.iter().map(Deref::deref)).join(separator)
}
