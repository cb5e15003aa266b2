//! Ordered lists that others edit too, such as a crontab or a chain of rules. Each entry is a
//! subject of its own, so that it can go back to its old place among entries that came since.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use saltmarsh_model::Digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::kinds::read;
use crate::Result;

/// How many neighbours on each side are remembered.
const NEIGHBOURS: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// What it is known by, even once it is edited. Several may have the same.
    pub key: String,
    pub text: String,
}

/// The entries of one key.
#[derive(Default, Serialize, Deserialize)]
struct Kept {
    texts: Vec<String>,
    #[serde(rename = "hint")]
    places: Vec<Place>,
}

#[derive(Serialize, Deserialize)]
struct Place {
    index: usize,
    /// The marks of its neighbours, the nearest first.
    above: Vec<String>,
    below: Vec<String>,
}

/// One change to a list, at a place counted from 0.
#[derive(Debug, PartialEq)]
pub enum Edit {
    Remove(usize, Entry),
    Insert(usize, Entry),
}

fn mark(entry: &Entry) -> String {
    Digest::of(&entry.key).to_string().chars().take(12).collect()
}

/// By key.
pub fn values(list: &[Entry]) -> BTreeMap<String, Value> {
    let (marks, mut all) = (Vec::from_iter(list.iter().map(mark)), BTreeMap::<_, Kept>::new());
    for (index, entry) in list.iter().enumerate() {
        let above = marks[..index].iter().rev().take(NEIGHBOURS).cloned().collect();
        let below = marks[index + 1..].iter().take(NEIGHBOURS).cloned().collect();
        let kept = all.entry(entry.key.clone()).or_default();
        kept.texts.push(entry.text.clone());
        kept.places.push(Place { index, above, below });
    }
    all.into_iter().map(|(key, kept)| (key, json!(kept))).collect()
}

/// Gives each key its old entries, and says how.
pub fn restore(list: &mut Vec<Entry>, wanted: &[(&str, &Value)]) -> Result<Vec<Edit>> {
    let (mut edits, mut missing) = (Vec::new(), Vec::new());
    for &(key, was) in wanted {
        let Kept { texts, places } = read::<Option<Kept>>(was)?.unwrap_or_default();
        let old = texts.into_iter().map(|text| Entry { key: key.into(), text });
        let own = Vec::from_iter((0..list.len()).filter(|&at| list[at].key == key));
        if own.len() == old.len() {
            for (at, entry) in own.into_iter().zip(old) {
                edits.push(Edit::Remove(at, std::mem::replace(&mut list[at], entry.clone())));
                edits.push(Edit::Insert(at, entry));
            }
        } else {
            edits.extend(own.into_iter().rev().map(|at| Edit::Remove(at, list.remove(at))));
            missing.extend(old.zip(places));
        }
    }
    missing.sort_by_key(|(_, place)| place.index);
    for (entry, Place { index, above, below }) in missing {
        let marks = Vec::from_iter(list.iter().map(mark));
        // A neighbour may be there several times. The place that looks most as it did wins.
        let fit = |at: &usize| {
            let alike = marks[..*at].iter().rev().zip(&above).take_while(|(a, b)| a == b).count();
            (Reverse(alike), at.abs_diff(index))
        };
        let beside = |mark: &String, offset: usize| {
            (0..marks.len()).filter(|&at| marks[at] == *mark).map(|at| at + offset).min_by_key(fit)
        };
        let at = above.iter().find_map(|it| beside(it, 1));
        let at = at.or_else(|| below.iter().find_map(|it| beside(it, 0)));
        let at = at.unwrap_or(index.min(list.len()));
        list.insert(at, entry.clone());
        edits.push(Edit::Insert(at, entry));
    }
    Ok(edits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_go_back_beside_their_old_neighbours() {
        // The letter is the key, and its case the text.
        let list = |text: &str| {
            Vec::from_iter(
                text.chars().map(|c| Entry { key: c.to_lowercase().collect(), text: c.into() }),
            )
        };
        for (was, keys, now, expected) in [
            ("abc", "b", "xacy", "xabcy"),
            ("abc", "a", "xbc", "xabc"),
            ("abcd", "cb", "xyad", "xyabcd"),
            ("abab", "b", "aax", "ababx"),
            ("cadab", "b", "xycada", "xycadab"),
            ("ab", "c", "acbx", "abx"),
            ("abc", "b", "cBa", "cba"),
            ("ab", "b", "", "b"),
        ] {
            let (old, mut now) = (values(&list(was)), list(now));
            let keys = Vec::from_iter(keys.chars().map(String::from));
            let wanted = keys.iter().map(|key| (&**key, old.get(key).unwrap_or(&Value::Null)));
            restore(&mut now, &Vec::from_iter(wanted)).unwrap();
            assert_eq!(now, list(expected), "{was} {keys:?}");
        }
    }
}
