//! Regular expressions and replacements as Python's `re` writes them.

mod replacement;
mod syntax;

use std::ops::Range;

use fancy_regex::{Expr, Regex, RegexBuilder};

use crate::arguments::{FromArgument, expected};
use crate::{Failure, Value};
use replacement::Replacement;

type Result<T> = std::result::Result<T, Failure>;

/// No replacement may make a longer text.
const MAX_RESULT: usize = 128 * 1024 * 1024;
/// Steps for one search. Each position of the text can cost one, so it lies above the size of
/// any file that people edit.
const BACKTRACK_LIMIT: usize = 20_000_000;

/// Python's flags, with its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags(u32);

/// Each flag's name, letter and number. The last two change nothing here.
const FLAGS: [(&str, char, u32); 6] = [
    ("IGNORECASE", 'i', 2),
    ("MULTILINE", 'm', 8),
    ("DOTALL", 's', 16),
    ("VERBOSE", 'x', 64),
    ("UNICODE", 'u', 32),
    ("ASCII", 'a', 256),
];

impl Flags {
    pub const NONE: Self = Self(0);
    pub const MULTILINE: Self = Self(8);
    pub const DOTALL: Self = Self(16);

    fn inline(self) -> String {
        let set = FLAGS.iter().take(4).filter(|(.., bit)| self.0 & bit != 0);
        set.map(|(_, letter, _)| format!("(?{letter})")).collect()
    }
}

impl FromArgument for Flags {
    fn kind() -> String {
        "number, or list of flag names".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let all: u32 = FLAGS.iter().map(|(.., bit)| bit).sum();
        let bits = |item: &Value| {
            let text = item.to_string();
            let named = FLAGS.iter().find(|(name, letter, _)| {
                text.eq_ignore_ascii_case(name) || text.eq_ignore_ascii_case(&letter.to_string())
            });
            (named.map(|(.., bit)| *bit).or(text.parse().ok().filter(|bits| bits & !all == 0)))
                .ok_or_else(|| expected("a flag such as IGNORECASE or MULTILINE", item))
        };
        let items = value.as_list().unwrap_or(std::slice::from_ref(value));
        items.iter().try_fold(Self::NONE, |flags, item| Ok(Self(flags.0 | bits(item)?)))
    }

    fn show(&self) -> Option<String> {
        let set = FLAGS.iter().filter(|(.., bit)| self.0 & bit != 0);
        Some(set.map(|(name, ..)| *name).collect::<Vec<_>>().join(", "))
    }
}

#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    groups: Vec<String>,
    written: String,
    backtracks: usize,
}

impl Pattern {
    pub fn new(written: &str, flags: Flags) -> Result<Self> {
        Self::with_limit(written, flags, BACKTRACK_LIMIT)
    }

    pub fn with_limit(written: &str, flags: Flags, backtracks: usize) -> Result<Self> {
        let (translated, groups) = syntax::translate(written, &flags.inline());
        let regex = RegexBuilder::new(&translated).backtrack_limit(backtracks).build();
        Ok(Self {
            regex: regex.map_err(|error| invalid(written, &error))?,
            groups,
            written: written.to_owned(),
            backtracks,
        })
    }

    /// Checks the syntax, at a fraction of the cost of [`Self::new`].
    pub fn check(written: &str, flags: Flags) -> Result<()> {
        let (translated, _) = syntax::translate(written, &flags.inline());
        Expr::parse_tree(&translated).map(drop).map_err(|error| invalid(written, &error))
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.regex.is_match(text).map_err(|error| self.gave_up(&error))
    }

    pub fn find(&self, text: &str) -> Result<Option<Range<usize>>> {
        Ok(self.regex.find(text).map_err(|error| self.gave_up(&error))?.map(|it| it.range()))
    }

    /// The whole of the first match, then its groups. Empty if there is no match.
    pub fn search<'t>(&self, text: &'t str) -> Result<Vec<Option<&'t str>>> {
        let found = self.regex.captures(text).map_err(|error| self.gave_up(&error))?;
        Ok(found
            .iter()
            .flat_map(|found| found.iter())
            .map(|group| group.map(|it| it.as_str()))
            .collect())
    }

    /// Python's `re.subn`: the new text, and the number of matches. A `limit` of 0 is none.
    pub fn replace(&self, text: &str, template: &str, limit: usize) -> Result<(String, usize)> {
        let replacement = Replacement::parse(template, &self.groups).map_err(|cause| {
            Failure::new(format!("`{template}` is not a valid replacement: {cause}"))
        })?;
        let (mut new, mut copied, mut from, mut count) = (String::new(), 0, 0, 0);
        while from <= text.len() && (limit == 0 || count < limit) {
            let found = self.regex.captures_from_pos(text, from);
            let Some(groups) = found.map_err(|error| self.gave_up(&error))? else { break };
            let Some(whole) = groups.get(0) else { break };
            new += text.get(copied..whole.start()).unwrap_or_default();
            replacement.expand(&groups, &mut new, MAX_RESULT);
            if new.len() > MAX_RESULT {
                return Err(Failure::new(format!(
                    "the result is larger than the limit of {} MiB",
                    MAX_RESULT >> 20
                )));
            }
            (copied, count) = (whole.end(), count + 1);
            // As in Python, an empty match may follow a full one at once, but not an empty one.
            let next = text.get(copied..).and_then(|rest| rest.chars().next());
            from =
                copied + if whole.range().is_empty() { next.map_or(1, char::len_utf8) } else { 0 };
        }
        Ok((new + text.get(copied..).unwrap_or_default(), count))
    }

    fn gave_up(&self, error: &fancy_regex::Error) -> Failure {
        Failure::new(format!(
            "gave up on the pattern `{}` at the limit of {} backtracks: {error}",
            self.written, self.backtracks
        ))
    }
}

fn invalid(written: &str, error: &fancy_regex::Error) -> Failure {
    // The position in a parse error is one in the translation, not in what the author wrote.
    let cause: &dyn std::fmt::Display = match error {
        fancy_regex::Error::ParseError(_, cause) => cause,
        other => other,
    };
    Failure::new(format!("`{written}` is not a valid pattern: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sub(pattern: &str, template: &str, text: &str) -> Result<String> {
        Ok(Pattern::new(pattern, Flags::NONE)?.replace(text, template, 0)?.0)
    }

    #[test]
    fn substitutes_as_python_does() {
        for (pattern, template, text, result) in [
            (r"(?P<k>\w)=(\d)", r"\2\g<k>\g<1>0$1\n\.", "a=1", "1aa0$1\n\\."),
            (r"(?P<q>a)(b)\2(?P=q)", "x", "abba", "x"),
            ("x*", "-", "axé", "-a--é-"),
            ("(a)|b", r"[\1]", "ab", "[a][]"),
            (r"a\Z", "b", "a\na", "a\nb"),
            ("a$", "b", "a\na\n", "a\nb\n"),
            (r"\(?max$", "b", "max\n", "b\n"),
            ("(?m)a$", "b", "a\na\n", "b\nb\n"),
            (r"\<a\>\ \#", "x", "<a> #", "x"),
            ("[[&&~~]+", "x", "[&~", "x"),
            ("[]a]", "x", "]a", "xx"),
            ("a{,2}{b}{", "x", "aa{b}{", "x"),
            (r"\033\0", r"\101", "\x1b\0", "A"),
        ] {
            assert_eq!(sub(pattern, template, text).as_deref(), Ok(result), "{pattern}");
        }
    }

    #[test]
    fn one_replacement_cannot_fill_the_memory() {
        let failure = sub(".+", &r"\g<0>".repeat(1_000_000), &"x".repeat(100_000)).unwrap_err();
        assert!(failure.message.contains("limit of 128 MiB"), "{failure}");
    }

    #[test]
    fn refuses_what_python_refuses() {
        for (pattern, template) in [("(", ""), ("a", r"\1"), ("a", r"\q"), ("a", r"\g<x>")] {
            assert!(sub(pattern, template, "a").is_err(), "{pattern} {template}");
        }
    }
}
