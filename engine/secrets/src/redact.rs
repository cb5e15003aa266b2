//! The one place where secrets are taken out of what is shown or stored.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use aho_corasick::AhoCorasick;
use saltmarsh_model::{Diagnostic, Map, Outcome, Value};

use crate::{forms, locked};

pub const MASK: &str = "********";
/// A shorter secret is masked only as a whole word, or it would garble the output and so show itself.
const SHORTEST_ANYWHERE: usize = 4;

/// Every value that has been decrypted so far.
#[derive(Default)]
pub struct Secrets(Mutex<Known>);

#[derive(Default)]
struct Known {
    forms: Vec<Vec<u8>>,
    /// Built on first use. `Some(None)` if it cannot be, in which case everything is masked.
    finder: Option<Option<Arc<AhoCorasick>>>,
}

impl Secrets {
    pub fn add(&self, secret: &str) {
        if !secret.trim().is_empty() {
            let mut known = locked(&self.0);
            known.forms.extend(forms::of(secret));
            known.finder = None;
        }
    }

    pub fn is_empty(&self) -> bool {
        locked(&self.0).forms.is_empty()
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let found = self.find(text);
        if found.is_empty() {
            return text.into();
        }
        let (mut masked, mut done) = (String::new(), 0);
        for (index, secret) in found.into_iter().enumerate() {
            if secret.start > done || index == 0 {
                masked += &text[done..secret.start];
                masked += MASK;
            }
            done = done.max(secret.end);
        }
        (masked + &text[done..]).into()
    }

    pub fn string(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.text(text) {
            *text = masked;
        }
    }

    pub fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.string(text),
            Value::List(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Map(map) => self.map(map),
            Value::Bytes(bytes) => {
                if let Cow::Owned(masked) = self.text(&String::from_utf8_lossy(bytes)) {
                    *value = masked.into();
                }
            }
            // YAML makes a number of a secret that is all digits.
            Value::Int(_) | Value::Float(_) => {
                let digits = value.to_string();
                if digits.len() >= SHORTEST_ANYWHERE && self.text(&digits) == MASK {
                    *value = MASK.into();
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub fn map(&self, map: &mut Map) {
        if self.is_empty() {
            return;
        }
        let redact = |(mut key, mut value): (Value, Value)| {
            let is_diff = key.as_str() == Some("diff");
            self.value(&mut key);
            self.value(&mut value);
            match &value {
                Value::String(diff) if is_diff && diff.contains(MASK) => {
                    (key, hide_replaced(diff).into())
                }
                _ => (key, value),
            }
        };
        *map = std::mem::take(map).into_iter().map(redact).collect();
    }

    pub fn outcome(&self, outcome: &mut Outcome) {
        self.string(&mut outcome.comment);
        outcome.caveat.iter_mut().for_each(|caveat| self.string(caveat));
        self.map(&mut outcome.changes);
    }

    pub fn diagnostic(&self, fault: &mut Diagnostic) {
        let labels = fault.labels.iter_mut().map(|label| &mut label.text);
        let rendered = fault.rendered.iter_mut().map(|excerpt| &mut excerpt.text);
        labels
            .chain(rendered)
            .chain(&mut fault.notes)
            .chain([&mut fault.message])
            .for_each(|text| self.string(text));
        fault.help = fault.help.as_deref().map(|help| self.text(help).into());
    }

    /// In order of their starts. They may overlap.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let finder = {
            let Known { forms, finder } = &mut *locked(&self.0);
            if forms.is_empty() {
                return Vec::new();
            }
            let build = || {
                AhoCorasick::builder()
                    .ascii_case_insensitive(true)
                    .build(&*forms)
                    .ok()
                    .map(Arc::new)
            };
            finder.get_or_insert_with(build).clone()
        };
        let Some(finder) = finder else { return std::iter::once(0..text.len()).collect() };
        let whole = |found: aho_corasick::Match| {
            text.floor_char_boundary(found.start())..text.ceil_char_boundary(found.end())
        };
        let is_word = |range: &Range<usize>| {
            !text[..range.start].ends_with(char::is_alphanumeric)
                && !text[range.end..].starts_with(char::is_alphanumeric)
        };
        let found = finder.find_overlapping_iter(text).map(whole);
        let mut found: Vec<_> =
            found.filter(|range| range.len() >= SHORTEST_ANYWHERE || is_word(range)).collect();
        found.sort_by_key(|range| range.start);
        found
    }
}

/// The lines that a secret replaces most likely hold its old value, which we do not know.
fn hide_replaced(diff: &str) -> String {
    let lines: Vec<&str> = diff.split_inclusive('\n').collect();
    let is_edit = |line: &str| line.starts_with(['+', '-', '\\']);
    let mut hidden = String::new();
    for block in lines.chunk_by(|a, b| is_edit(a) && is_edit(b)) {
        let leads: Vec<&str> = block
            .iter()
            .filter_map(|line| Some(line.strip_prefix('+')?.split_once(MASK)?.0))
            .collect();
        for line in block {
            match line.strip_prefix('-').filter(|_| !leads.is_empty()) {
                Some(old) => {
                    let lead = leads
                        .iter()
                        .filter(|lead| old.starts_with(**lead))
                        .max_by_key(|lead| lead.len());
                    hidden += &format!("-{}{MASK}\n", lead.unwrap_or(&""));
                }
                None => hidden += line,
            }
        }
    }
    hidden
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    fn knowing(secret: &str) -> Secrets {
        let secrets = Secrets::default();
        secrets.add(secret);
        secrets
    }

    #[test]
    fn a_secret_is_found_however_it_is_quoted() {
        let secrets = knowing("pa\"ss'é/1");
        for form in [
            "pa\"ss'é/1",
            "PA\"SS'é/1",
            r#"pa\"ss'é/1"#,
            r#"pa\"ss'\u00e9/1"#,
            "pa\"ss''é/1",
            "pa%22ss%27%C3%A9%2F1",
        ] {
            assert_eq!(secrets.text(&format!("<{form}>")), "<********>", "{form}");
        }
    }

    #[test]
    fn base64_is_found_at_any_alignment_and_when_wrapped() {
        let secret = "correct horse battery staple, and then a good deal more of the same";
        for prefix in ["", "u:", "user"] {
            let mut encoded = BASE64_STANDARD.encode(format!("{prefix}{secret}!"));
            encoded.insert(41, '\n');
            let left = knowing(secret).text(&encoded).replace(MASK, "");
            assert!(left.len() < 20, "{left}");
        }
    }

    #[test]
    fn a_short_secret_is_masked_only_as_a_word() {
        assert_eq!(knowing("an").text("pin=an, changed"), "pin=********, changed");
    }

    #[test]
    fn a_diff_hides_the_value_that_a_secret_replaces() {
        let mut changes = Map::new().with(
            "diff",
            "@@ -1,3 +1,3 @@\n-port 1\n+port 2\n kept\n-key = old-one\n+key = new-one\n",
        );
        knowing("new-one").map(&mut changes);
        let expected =
            "@@ -1,3 +1,3 @@\n-port 1\n+port 2\n kept\n-key = ********\n+key = ********\n";
        assert_eq!(changes.field("diff"), Some(&expected.into()));
    }
}
