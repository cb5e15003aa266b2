//! Picks lines by how they start, whether or not they are commented out.

use saltmarsh_host_modules::Result;
use saltmarsh_model::Failure;

use crate::arguments::{Flags, Pattern};

pub struct LinePattern<'a> {
    regex: &'a str,
    pattern: Pattern,
    sign: &'a str,
}

impl<'a> LinePattern<'a> {
    /// `sign` starts a comment.
    pub fn new(regex: &'a str, sign: &'a str) -> Result<Self> {
        Ok(Self { regex, pattern: Pattern::new(regex, Flags::NONE)?, sign })
    }

    /// Fails unless a line of `text` matches, commented out or not.
    pub fn expect_in(&self, text: &str) -> Result<()> {
        for line in text.split_inclusive('\n') {
            if self.is_active(line)? || self.uncommented(line)?.is_some() {
                return Ok(());
            }
        }
        Err(Failure::new(format!("no line matches `{}`", self.regex)))
    }

    pub fn is_active(&self, line: &str) -> Result<bool> {
        Ok(!line.trim_start().starts_with(self.sign) && self.starts(line)?)
    }

    /// `line` without its sign, if it is a matching line that is commented out.
    pub fn uncommented(&self, line: &str) -> Result<Option<String>> {
        let (indent, comment) = line.split_at(line.len() - line.trim_start().len());
        match comment.strip_prefix(self.sign) {
            Some(rest) if self.starts(rest)? => {
                Ok(Some(format!("{indent}{}", rest.trim_start_matches(self.sign))))
            }
            _ => Ok(None),
        }
    }

    fn starts(&self, text: &str) -> Result<bool> {
        let at_start = |text| self.pattern.find(text).map(|it| it.is_some_and(|it| it.start == 0));
        Ok(at_start(text)? || at_start(text.trim_start_matches([' ', '\t']))?)
    }
}
