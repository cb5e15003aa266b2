//! A set of strings to look for in a text.
//!
//! One key of 3 KB has some ten thousand, and most runs search little text. An automaton over them
//! would cost far more to build than it saves, and could not take more later.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::{Bound, Range};

/// A pattern's head is the longest of these that it has room for.
const HEADS: [usize; 3] = [WORD, 4, 1];
const WORD: usize = size_of::<u128>();

type Words = HashSet<u128, BuildHasherDefault<WordHasher>>;

#[derive(Default)]
pub struct Patterns {
    /// Most patterns are pieces of exactly one word.
    words: Words,
    others: BTreeSet<Box<[u8]>>,
    /// How the others start, for each length in `HEADS`. Few places in a text start so too.
    heads: [Words; HEADS.len()],
    longest: usize,
}

impl Patterns {
    pub fn add(&mut self, pattern: &str) {
        let bytes = pattern.as_bytes();
        self.longest = self.longest.max(bytes.len());
        if bytes.len() == WORD {
            self.words.insert(word(bytes));
        } else if let Some(kind) = HEADS.iter().position(|&length| length <= bytes.len()) {
            self.heads[kind].insert(word(&bytes[..HEADS[kind]]));
            self.others.insert(bytes.into());
        }
    }

    /// In bytes.
    pub fn longest(&self) -> usize {
        self.longest
    }

    /// Every place that holds one, by its end and then by its start. They may overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let (text, mut places) = (text.as_bytes(), Vec::new());
        for start in 0..text.len() {
            let rest = &text[start..];
            let is_in = |words: &Words, length: usize| {
                !words.is_empty() && length <= rest.len() && words.contains(&word(&rest[..length]))
            };
            if is_in(&self.words, WORD) {
                places.push(start..start + WORD);
            }
            if self.heads.iter().zip(HEADS).any(|(heads, length)| is_in(heads, length)) {
                self.each_prefix(rest, |length| places.push(start..start + length));
            }
        }
        places.sort_by_key(|place| (place.end, place.start));
        places
    }

    /// The patterns that `text` starts with sort before it. Each is a start of the one after it.
    fn each_prefix(&self, mut text: &[u8], mut found: impl FnMut(usize)) {
        while let Some(nearest) =
            self.others.range::<[u8], _>((Bound::Unbounded, Bound::Included(text))).next_back()
        {
            let kept = if text.starts_with(nearest) {
                found(nearest.len());
                nearest.len() - 1
            } else {
                nearest.iter().zip(text).take_while(|(a, b)| a == b).count()
            };
            text = &text[..kept];
        }
    }
}

fn word(bytes: &[u8]) -> u128 {
    let mut word = [0; WORD];
    word[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(word)
}

/// It runs for each byte of a text. It needs no key, as a text adds nothing to the tables.
#[derive(Default)]
struct WordHasher(u64);

impl Hasher for WordHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.chunks(WORD).for_each(|chunk| self.write_u128(word(chunk)));
    }

    fn write_u128(&mut self, word: u128) {
        for half in [word as u64, (word >> 64) as u64] {
            let product = u128::from(self.0 ^ half) * 0x9E37_79B9_7F4A_7C15;
            self.0 = product as u64 ^ (product >> 64) as u64;
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_trying_every_place_finds() {
        // Two letters make many patterns that start alike, overlap and hold each other.
        let letter = |n: u32| if (n * n / 7).count_ones().is_multiple_of(3) { 'b' } else { 'a' };
        let text: String = (0..400).map(letter).collect();
        let chosen = (0..120).map(|n| &text[n * 3..][..1 + n * 7 % 36]);
        let chosen: HashSet<&str> = chosen.chain(["abbbbbbbbbbbbbbbbbbbbbbc", "c"]).collect();
        let mut patterns = Patterns::default();
        chosen.iter().for_each(|pattern| patterns.add(pattern));
        let all = (0..=text.len()).flat_map(|end| (0..end).map(move |start| start..end));
        let expected = Vec::from_iter(all.filter(|place| chosen.contains(&text[place.clone()])));
        assert!(expected.len() > 500);
        assert_eq!(patterns.find(&text), expected);
    }
}
