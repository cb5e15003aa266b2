//! Finds the forms of all secrets in a text.

use std::collections::BTreeSet;
use std::ops::{Bound, Range};

use saltmarsh_model::cut;

use crate::MASK;
use crate::fold::{fold, folded};
use crate::forms::{Forms, MAX_UNKNOWN_PART, MIN_PART, PIECE};

/// A shorter folded form turns up by chance, as `1226` does in `2026-12-26`.
const MIN_DISTINCT: usize = 8;
/// This many bytes hold `MAX_UNKNOWN_PART` characters, however they are escaped and indented.
const EDGE_BYTES: usize = 1024;

#[derive(Default)]
pub struct Finder(Forms);

type Places = Vec<Range<usize>>;

impl Finder {
    pub fn add(&mut self, secret: &str) {
        self.0.add(secret);
    }

    /// In no order. They may overlap.
    pub fn find(&self, text: &str) -> Places {
        let cut = beside_cuts(text).into_iter().flat_map(|place| by_line(text, place));
        self.0.find(text).into_iter().chain(cut).collect()
    }

    /// For lines out of a longer text, which may start or end in the middle of a wrapped secret.
    pub fn find_in_excerpt(&self, text: &str) -> Places {
        [self.0.find_at_edges(text), self.find(text)].concat()
    }
}

impl Forms {
    fn find(&self, text: &str) -> Places {
        let is_word = |place: &Range<usize>| {
            !text[..place.start].ends_with(char::is_alphanumeric)
                && !text[place.end..].starts_with(char::is_alphanumeric)
        };
        // A short secret is masked only as a word, or it would garble the text and so show itself.
        let exact = self.exact.find(&text.to_ascii_lowercase()).into_iter();
        let mut places: Places =
            exact.filter(|place| place.len() >= MIN_PART || is_word(place)).collect();
        places.extend(self.find_folded(text).into_iter().flat_map(|place| by_line(text, place)));
        places
    }

    fn find_at_edges(&self, text: &str) -> Places {
        let longest = |known: &BTreeSet<String>, edge: &dyn Fn(usize) -> Option<String>| {
            (MIN_PART..=MAX_UNKNOWN_PART).rev().find(|&length| {
                edge(length).is_some_and(|edge| {
                    let mut later =
                        known.range::<str, _>((Bound::Included(&*edge), Bound::Unbounded));
                    later.next().is_some_and(|form| form.starts_with(&edge))
                })
            })
        };
        let (start, end) = (text.len() - text.trim_start().len(), text.trim_end().len());
        let (first, last) = (first_characters(text, start), last_characters(text, end));
        let backwards =
            |edge: &[(char, _)]| edge.iter().rev().map(|(it, _)| it).collect::<String>();
        let head = longest(&self.ends, &|length| first.get(..length).map(backwards));
        let tail = longest(&self.starts, &|length| last.get(..length).map(backwards));
        // Pieces start only every few characters, so the first may be a little way from the edge.
        let forwards = |edge: &[(char, _)]| edge.iter().map(|(it, _)| it).collect::<String>();
        let head = head.max(self.piece_near(&forwards(&first), first.get(..PIECE).map(forwards)));
        let tail = tail.max(self.piece_near(&backwards(&last), last.get(..PIECE).map(backwards)));
        let head = head.map(|length| first[0].1.start..first[length - 1].1.end);
        let tail = tail.map(|length| last[length - 1].1.start..last[0].1.end);
        head.into_iter().chain(tail).flat_map(|place| by_line(text, place)).collect()
    }

    /// The length of `edge`, if it is from the middle of a form. `near` holds it.
    fn piece_near(&self, near: &str, edge: Option<String>) -> Option<usize> {
        let edge = edge.filter(|_| !self.folded.find(near).is_empty())?;
        self.long.iter().any(|form| form.contains(&edge)).then_some(PIECE)
    }

    fn find_folded(&self, text: &str) -> Places {
        let plain = folded(text);
        let mut found = self.folded.find(&plain).into_iter().peekable();
        if found.peek().is_none() {
            return Vec::new();
        }
        // Matches come in the order of their ends, so one more pass can place them all.
        let reach = self.folded.longest();
        let (mut places, mut starts, mut done) = (Places::new(), Vec::new(), 0);
        fold(text, |character, spelling| {
            if starts.len() > 2 * reach {
                starts.drain(..reach);
            }
            starts.extend(std::iter::repeat_n(spelling.start, character.len_utf8()));
            done += character.len_utf8();
            while let Some(one) = found.next_if(|one| one.end <= done) {
                let place = starts[starts.len() - one.len()]..spelling.end;
                let is_escaped = || text[place.clone()].contains(['\\', '%', '&', '\'', '\n']);
                if one.len() >= MIN_DISTINCT || is_escaped() {
                    match places.last_mut().filter(|last| last.contains(&place.start)) {
                        Some(last) => last.end = place.end,
                        None => places.push(place),
                    }
                }
            }
        });
        places
    }
}

/// What is left of a secret at a cut may be too little to know, so all that near a cut is masked.
fn beside_cuts(text: &str) -> Places {
    let mut places = Places::new();
    let is_margin = |it: char| it.is_whitespace() || it == '+' || it == '-';
    for cut::Cut { mark, resumes } in cut::find(text) {
        if !text[..mark.start].trim_end_matches(is_margin).ends_with(MASK) {
            let before = last_characters(text, mark.start);
            places.extend(before.last().map(|(_, farthest)| farthest.start..mark.start));
        }
        if resumes && !text[mark.end..].trim_start_matches(is_margin).starts_with(MASK) {
            let after = first_characters(text, mark.end);
            places.extend(after.last().map(|(_, farthest)| mark.end..farthest.end));
        }
    }
    places
}

/// The folded characters from `start` on, with their places.
fn first_characters(text: &str, start: usize) -> Vec<(char, Range<usize>)> {
    let mut characters = characters(text, start..text.floor_char_boundary(start + EDGE_BYTES));
    characters.truncate(MAX_UNKNOWN_PART);
    characters
}

/// The same up to `end`, nearest first.
fn last_characters(text: &str, end: usize) -> Vec<(char, Range<usize>)> {
    let start = text.ceil_char_boundary(end.saturating_sub(EDGE_BYTES));
    characters(text, start..end).into_iter().rev().take(MAX_UNKNOWN_PART).collect()
}

fn characters(text: &str, within: Range<usize>) -> Vec<(char, Range<usize>)> {
    let (offset, mut characters) = (within.start, Vec::new());
    fold(&text[within], |it, place| {
        characters.push((it, offset + place.start..offset + place.end))
    });
    characters
}

/// Leaves out line breaks, indentation and a diff's signs, so that the text keeps its shape.
fn by_line(text: &str, place: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut end = place.start;
    text[place].split_inclusive('\n').enumerate().filter_map(move |(number, line)| {
        end += line.len();
        let rest =
            line.strip_prefix(['+', '-']).filter(|_| number > 0).unwrap_or(line).trim_start();
        let start = end - rest.len();
        (!rest.is_empty()).then(|| start..start + rest.trim_end().len())
    })
}
