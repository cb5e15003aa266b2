//! `locale.*`

pub mod present;
pub mod system;

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::Value;
use saltmarsh_model::arguments::{FromArgument, expected};

/// Such as `de_DE.UTF-8`, perhaps followed by its character set as in /etc/locale.gen.
#[derive(Clone, Debug)]
pub struct Locale {
    name: String,
    charset: Option<String>,
}

impl FromArgument for Locale {
    fn kind() -> String {
        "locale".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let text = String::from_argument(value)?;
        let is_plain = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphabetic())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c))
        };
        Self::parse(&text)
            .filter(|_| text.split_whitespace().all(is_plain))
            .ok_or_else(|| expected("a locale such as en_US.UTF-8", value))
    }
}

impl Locale {
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace().map(String::from);
        let locale = Self { name: words.next()?, charset: words.next() };
        words.next().is_none().then_some(locale)
    }

    /// The same for `en_US.UTF-8` and `en_US.utf8`.
    fn key(name: &str) -> String {
        name.to_lowercase().replace('-', "")
    }

    fn subject(&self) -> String {
        format!("locale {}", Self::key(&self.name))
    }

    fn is_named(&self, name: &str) -> bool {
        Self::key(name) == Self::key(&self.name)
    }

    fn is_available(&self, host: &Observer<'_>) -> Result<bool> {
        host.setting(&self.subject(), || {
            let listing = host.probe(&Command::new("locale").arg("-a"))?;
            Ok(listing.stdout_text().lines().any(|name| self.is_named(name)))
        })
    }
}
