//! Shell-style wildcards, as Python's `fnmatch` reads them.

use glob::Pattern;

pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// `*` also matches `/`. A malformed pattern matches only itself.
pub fn matches(pattern: &str, text: &str) -> bool {
    let mut characters: Vec<char> = pattern.chars().collect();
    characters.dedup_by(|a, b| *a == '*' && *b == '*');
    Pattern::new(&String::from_iter(characters))
        .map_or(pattern == text, |pattern| pattern.matches(text))
}
