//! The one place where secrets are taken out of what is shown or stored.
//!
//! Only data is redacted. A caller keeps field names, statuses and the like out of it, as a secret
//! may be a word such as `result`.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Mutex, PoisonError, RwLock};

use saltmarsh_model::{Diagnostic, Map, Outcome, Value};

use crate::finder::Finder;
use crate::pillar_values::PillarValues;
use crate::{diff, fields, locked};

pub const MASK: &str = "********";

/// Every value that has been decrypted so far.
#[derive(Default)]
pub struct Secrets(Mutex<Known>, PillarValues, RwLock<Finder>);

#[derive(Default)]
struct Known {
    /// Each host of a fleet adds the same ones.
    secrets: HashSet<String>,
    /// Those that the finder does not have yet.
    new: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Keys {
    AllData,
    PartlyOurs,
}

impl Secrets {
    pub fn add(&self, secret: &str) {
        let mut known = locked(&self.0);
        if !secret.trim().is_empty() && known.secrets.insert(secret.to_owned()) {
            known.new.push(secret.to_owned());
        }
    }

    /// From now on, an outcome does not show a new file that is one of these values, whole.
    pub fn note_pillar(&self, pillar: &Map) {
        self.1.add(pillar);
    }

    pub fn is_empty(&self) -> bool {
        locked(&self.0).secrets.is_empty()
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.with_finder(text, |finder| masked(text, finder.find(text)))
    }

    pub fn string(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.text(text) {
            *text = masked;
        }
    }

    /// For a user's data, in which any key or number may be a secret.
    pub fn value(&self, value: &mut Value) {
        self.redact_value(value, Keys::AllData);
    }

    /// As [`Self::value`].
    pub fn map(&self, map: &mut Map) {
        self.redact_map(map, Keys::AllData);
    }

    /// For a state's changes. Our own keys and exit statuses stay as they are.
    pub fn changes(&self, changes: &mut Map) {
        self.redact_map(changes, Keys::PartlyOurs);
    }

    /// As [`Self::changes`], for what a function returned.
    pub fn answer(&self, answer: &mut Value) {
        self.redact_value(answer, Keys::PartlyOurs);
    }

    /// Redacts only the keys of `map`, and not those that are ours. Keys that become alike are
    /// numbered, so that no entry is lost.
    pub fn keys(&self, map: &mut Map, is_ours: impl Fn(&str) -> bool) {
        let (mut redacted, mut counts) = (Map::new(), HashMap::new());
        for (mut key, value) in std::mem::take(map) {
            if !key.as_str().is_some_and(&is_ours) {
                self.value(&mut key);
            }
            let mut distinct = key.clone();
            while redacted.contains_key(&distinct) {
                let count = counts.entry(key.clone()).or_insert(1);
                *count += 1;
                distinct = format!("{key} ({count})").into();
            }
            redacted.insert(distinct, value);
        }
        *map = redacted;
    }

    pub fn outcome(&self, outcome: &mut Outcome) {
        self.string(&mut outcome.comment);
        outcome.caveat.iter_mut().for_each(|caveat| self.string(caveat));
        // Writing to an empty map allocates it, and a fleet has one for each unchanged state.
        if !outcome.changes.is_empty() {
            self.1.hide_in(&mut outcome.changes);
            self.changes(&mut outcome.changes);
        }
    }

    pub fn diagnostic(&self, fault: &mut Diagnostic) {
        let labels = fault.labels.iter_mut().map(|label| &mut label.text);
        labels
            .chain(&mut fault.notes)
            .chain([&mut fault.message])
            .for_each(|text| self.string(text));
        fault.help = fault.help.as_deref().map(|help| self.text(help).into());
        if let Some(excerpt) = &mut fault.rendered {
            let text = &excerpt.text;
            excerpt.text =
                self.with_finder(text, |finder| masked(text, finder.find_in_excerpt(text))).into();
        }
    }

    fn redact_value(&self, value: &mut Value, keys: Keys) {
        match value {
            Value::String(text) => self.string(text),
            Value::List(items) => items.iter_mut().for_each(|item| self.redact_value(item, keys)),
            Value::Map(map) => self.redact_map(map, keys),
            Value::Bytes(bytes) => {
                if let Cow::Owned(masked) = self.text(&String::from_utf8_lossy(bytes)) {
                    *value = masked.into();
                }
            }
            // YAML makes a number of a secret that is all digits.
            Value::Int(_) | Value::Float(_) => {
                if let Cow::Owned(_) = self.text(&value.to_string()) {
                    *value = MASK.into();
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn redact_map(&self, map: &mut Map, keys: Keys) {
        if self.is_empty() {
            return;
        }
        let has_ours = keys == Keys::PartlyOurs;
        for (key, value) in map.iter_mut() {
            match (key.as_str(), value) {
                (Some("diff"), Value::String(text)) => {
                    *text = self.with_finder(text, |it| diff::redact(text, it).into()).into();
                }
                (Some(key), Value::Int(_)) if has_ours && fields::is_status(key) => {}
                (_, value) => self.redact_value(value, keys),
            }
        }
        self.keys(map, |key| has_ours && fields::is_ours(key));
    }

    fn with_finder<'a>(
        &self,
        text: &'a str,
        redact: impl FnOnce(&Finder) -> Cow<'a, str>,
    ) -> Cow<'a, str> {
        {
            // It stays locked until the finder has them all, so that no other thread misses one.
            let Known { secrets, new } = &mut *locked(&self.0);
            if secrets.is_empty() {
                return text.into();
            }
            if !new.is_empty() {
                let mut finder = self.2.write().unwrap_or_else(PoisonError::into_inner);
                new.drain(..).for_each(|secret| finder.add(&secret));
            }
        }
        redact(&self.2.read().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Places that overlap or touch get one mask.
pub fn masked(text: &str, mut places: Vec<Range<usize>>) -> Cow<'_, str> {
    if places.is_empty() {
        return text.into();
    }
    places.sort_by_key(|place| place.start);
    let (mut masked, mut done) = (String::new(), 0);
    for (index, place) in places.into_iter().enumerate() {
        if place.start > done || index == 0 {
            masked += &text[done..place.start];
            masked += MASK;
        }
        done = done.max(place.end);
    }
    (masked + &text[done..]).into()
}
