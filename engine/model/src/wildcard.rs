//! Python's `fnmatch`: `*` crosses slashes, and there are no braces, escapes or invalid patterns.

const SPECIAL: [char; 3] = ['*', '?', '['];

pub fn is_pattern(text: &str) -> bool {
    text.contains(SPECIAL)
}

/// What every match of `pattern` starts with.
pub fn literal_prefix(pattern: &str) -> &str {
    pattern.split(SPECIAL).next().unwrap_or_default()
}

pub fn matches(mut pattern: &str, mut text: &str) -> bool {
    // Only the latest star ever needs to take more, so this is never exponential.
    let mut retry = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            retry = Some((rest, text));
            continue;
        }
        let Some((character, rest)) = split_first(text) else { return pattern.is_empty() };
        if let Some(next) = consume(pattern, character) {
            (pattern, text) = (next, rest);
        } else if let Some((after_star, start)) = retry {
            (pattern, text) = (after_star, split_first(start).map_or("", |(_, rest)| rest));
            retry = Some((pattern, text));
        } else {
            return false;
        }
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut characters = text.chars();
    characters.next().map(|first| (first, characters.as_str()))
}

/// The rest of the pattern, if its first element matches `character`.
fn consume(pattern: &str, character: char) -> Option<&str> {
    let (first, rest) = split_first(pattern)?;
    if first == '['
        && let Some((found, rest)) = class(rest, character)
    {
        return found.then_some(rest);
    }
    (first == '?' || first == character).then_some(rest)
}

fn class(pattern: &str, character: char) -> Option<(bool, &str)> {
    let body = pattern.strip_prefix('!').unwrap_or(pattern);
    let (end, _) = body.char_indices().skip(1).find(|(_, member)| *member == ']')?;
    let (mut members, rest) = (body.get(..end)?, body.get(end + 1..)?);
    let mut found = false;
    while let Some((low, after)) = split_first(members) {
        let (high, after) = after.strip_prefix('-').and_then(split_first).unwrap_or((low, after));
        found |= (low..=high).contains(&character);
        members = after;
    }
    Some((found != pattern.starts_with('!'), rest))
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn matches_as_python_does() {
        let hits = [("*", ""), ("a*c", "a/b/c"), ("l?c[a-c]l", "local"), ("[!a]", "é"), ("[", "[")];
        for (pattern, text) in hits.into_iter().chain([("[]]", "]"), ("[a-]", "-")]) {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("loc", "local"), ("{a,b}", "a"), ("*a", "ab"), ("?", "")] {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }
}
