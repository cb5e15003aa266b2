//! Regular expressions in Python's dialect, with a bound on backtracking.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use fancy_regex::{Regex, RegexBuilder};

use crate::{limits, lock};

const CACHED: usize = 512;

#[derive(Clone, Debug)]
pub struct Pattern(Arc<Regex>);

impl Pattern {
    /// `flags` holds letters as in `(?im)`.
    pub fn new(pattern: &str, flags: &str) -> Result<Self, String> {
        // Every host renders the same filters, and compiling costs far more than matching.
        static CACHE: LazyLock<Mutex<HashMap<String, Pattern>>> = LazyLock::new(Mutex::default);
        let translated = translate(pattern, flags);
        if let Some(known) = lock(&CACHE).get(&translated) {
            return Ok(known.clone());
        }
        let compiled = RegexBuilder::new(&translated)
            .backtrack_limit(limits::REGEX_BACKTRACKS)
            .build()
            .map(|regex| Self(Arc::new(regex)))
            .map_err(|error| format!("`{pattern}` is not a valid regular expression: {error}"))?;
        let mut cache = lock(&CACHE);
        if cache.len() >= CACHED {
            cache.clear();
        }
        cache.insert(translated, compiled.clone());
        Ok(compiled)
    }

    /// Python's `re.match`.
    pub fn matches_start(&self, text: &str) -> Result<bool, String> {
        Ok(self.0.find(text).map_err(gave_up)?.is_some_and(|found| found.start() == 0))
    }

    /// The whole of the first match, then its groups.
    pub fn search<'t>(&self, text: &'t str) -> Result<Vec<Option<&'t str>>, String> {
        let Some(found) = self.0.captures(text).map_err(gave_up)? else { return Ok(Vec::new()) };
        Ok((0..found.len()).map(|index| found.get(index).map(|group| group.as_str())).collect())
    }

    /// Python's `re.sub`.
    pub fn replace(&self, text: &str, replacement: &str) -> Result<String, String> {
        let pieces = self.parse_replacement(replacement)?;
        let (mut result, mut copied) = (String::new(), 0);
        // Unlike the crate's own iterator, Python takes an empty match right after another match.
        let mut from = 0;
        while from <= text.len() {
            let Some(found) = self.0.captures_from_pos(text, from).map_err(gave_up)? else { break };
            let Some(whole) = found.get(0) else { break };
            let next = text.get(whole.end()..).and_then(|rest| rest.chars().next());
            from = whole.end()
                + if whole.range().is_empty() { next.map_or(1, char::len_utf8) } else { 0 };
            result.push_str(text.get(copied..whole.start()).unwrap_or_default());
            copied = whole.end();
            for piece in &pieces {
                match *piece {
                    Piece::Literal(character) => result.push(character),
                    Piece::Group(index) => result.extend(found.get(index).map(|it| it.as_str())),
                }
            }
            if result.len() > limits::RENDERED_BYTES {
                let limit = limits::mebibytes(limits::RENDERED_BYTES);
                return Err(format!("the result is larger than the limit of {limit}"));
            }
        }
        Ok(result + text.get(copied..).unwrap_or_default())
    }

    fn parse_replacement(&self, replacement: &str) -> Result<Vec<Piece>, String> {
        let mut pieces = Vec::new();
        let mut rest = replacement.chars().peekable();
        while let Some(character) = rest.next() {
            let escaped = if character == '\\' { rest.next() } else { None };
            match escaped {
                None => pieces.push(Piece::Literal(character)),
                Some('g') => {
                    let name: String = rest.by_ref().skip(1).take_while(|it| *it != '>').collect();
                    pieces.push(self.group(&name)?);
                }
                Some(digit @ '1'..='9') => {
                    let digits = [Some(digit), rest.next_if(char::is_ascii_digit)];
                    pieces.push(self.group(&digits.into_iter().flatten().collect::<String>())?);
                }
                Some('n') => pieces.push(Piece::Literal('\n')),
                Some('r') => pieces.push(Piece::Literal('\r')),
                Some('t') => pieces.push(Piece::Literal('\t')),
                Some('\\') => pieces.push(Piece::Literal('\\')),
                Some(other) if other.is_ascii_alphanumeric() => {
                    return Err(format!("the replacement has the unknown escape `\\{other}`"));
                }
                Some(other) => pieces.extend([Piece::Literal('\\'), Piece::Literal(other)]),
            }
        }
        Ok(pieces)
    }

    fn group(&self, name: &str) -> Result<Piece, String> {
        let numbered = name.parse().ok().filter(|index| *index < self.0.captures_len());
        numbered
            .or_else(|| self.0.capture_names().position(|known| known == Some(name)))
            .map(Piece::Group)
            .ok_or_else(|| format!("the replacement names group {name}, which does not exist"))
    }
}

enum Piece {
    Literal(char),
    Group(usize),
}

fn gave_up(error: fancy_regex::Error) -> String {
    let limit = limits::REGEX_BACKTRACKS;
    format!("the regular expression was stopped at the limit of {limit} backtracks ({error})")
}

/// Respells what means something else to the `regex` family of crates.
fn translate(pattern: &str, flags: &str) -> String {
    let mut result = if flags.is_empty() { String::new() } else { format!("(?{flags})") };
    let multiline = flags.contains('m') || pattern.starts_with("(?") && inline_multiline(pattern);
    let mut in_class = false;
    let mut rest = pattern.chars().peekable();
    while let Some(character) = rest.next() {
        match character {
            '\\' => match rest.next() {
                Some('Z') => result.push_str("\\z"),
                Some(literal @ ('<' | '>')) => result.push(literal),
                other => result.extend(['\\'].into_iter().chain(other)),
            },
            '[' | '&' | '~' if in_class => result.extend(['\\', character]),
            '[' => {
                in_class = true;
                result.extend(['['].into_iter().chain(rest.next_if_eq(&'^')));
                result.extend(rest.next_if_eq(&']').map(|_| "\\]"));
            }
            // Python's `$` also matches before a final newline.
            '$' if !in_class && !multiline => result.push_str("(?=\\n?\\z)"),
            _ => {
                in_class &= character != ']';
                result.push(character);
            }
        }
    }
    result
}

fn inline_multiline(pattern: &str) -> bool {
    pattern.chars().skip(2).take_while(char::is_ascii_lowercase).any(|flag| flag == 'm')
}
