use saltmarsh_host_modules::Result;
use saltmarsh_model::arguments::FromArgument;
use saltmarsh_model::{Value, wildcard};

use super::{Flags, Pattern};

/// Picks paths below a folder: a wildcard, or `E@` and a regular expression.
#[derive(Clone, Debug)]
pub enum PathPattern {
    Wildcard(String),
    Regex(Box<Pattern>),
}

impl FromArgument for PathPattern {
    fn kind() -> String {
        "wildcard or E@regex".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let text = String::from_argument(value)?;
        match text.strip_prefix("E@") {
            Some(regex) => Pattern::new(regex, Flags::NONE)
                .map(|pattern| Self::Regex(Box::new(pattern)))
                .map_err(|failure| failure.message),
            None => Ok(Self::Wildcard(text)),
        }
    }
}

impl PathPattern {
    pub fn any_matches(patterns: &[Self], path: &str) -> Result<bool> {
        patterns.iter().try_fold(false, |found, pattern| match pattern {
            _ if found => Ok(true),
            Self::Wildcard(pattern) => Ok(wildcard::matches(pattern, path)),
            Self::Regex(pattern) => pattern.is_match(path),
        })
    }
}
