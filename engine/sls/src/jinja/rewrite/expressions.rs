//! Passes over expressions, in any tag.

use minijinja::machinery::Token;

use super::edits::Edits;
use super::tags::Tag;
use crate::jinja::methods;

fn positions<'t, 'a>(
    tags: &'t [Tag<'a>],
) -> impl Iterator<Item = (&'t Tag<'a>, usize, &'t Token<'a>)> {
    tags.iter()
        .flat_map(|tag| tag.tokens.iter().enumerate().map(move |(at, it)| (tag, at, &it.token)))
}

/// The escapes in strings that Python and minijinja read differently.
pub fn escapes(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for (tag, at, _) in positions(tags).filter(|(_, _, token)| matches!(token, Token::String(_))) {
        let range = tag.span(at..at + 1);
        let written = edits.read(range.clone());
        let quote = written.get(..1).unwrap_or_default();
        let (mut result, mut rest) = (String::new(), written);
        while let Some((before, after)) = rest.split_once('\\') {
            let length = after.chars().next().map_or(0, char::len_utf8);
            let (escape, mut after) = after.split_at(length);
            result.push_str(before);
            match (escape, after.get(..8).and_then(code_point)) {
                ("/", _) => result.push_str("\\\\/"),
                ("a", _) => result.push_str("\\x07"),
                ("v", _) => result.push_str("\\x0b"),
                // Two strings side by side are joined.
                ("\n", _) => result.extend([quote, "\n", quote]),
                ("U", Some(character)) => {
                    let mut units = [0; 2];
                    let units = character.encode_utf16(&mut units).iter();
                    result.extend(units.map(|unit| format!("\\u{unit:04x}")));
                    after = after.get(8..).unwrap_or_default();
                }
                _ => result.extend(["\\", escape]),
            }
            rest = after;
        }
        result.push_str(rest);
        if result != written {
            edits.replace_exactly(range, result);
        }
    }
}

fn code_point(digits: &str) -> Option<char> {
    char::from_u32(u32::from_str_radix(digits, 16).ok()?)
}

/// `d['get'](k)` calls a method, and `d.items is defined` asks whether there is one.
pub fn method_names(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for (tag, at, token) in positions(tags) {
        match (token, tag.token(at + 1), tag.token(at + 2), tag.token(at + 3)) {
            (
                Token::BracketOpen,
                Some(Token::Str(name)),
                Some(Token::BracketClose),
                Some(Token::ParenOpen),
            ) if tag.follows_value(at) && methods::is_name(name) => {
                edits.replace(tag.span(at..at + 3), &format!(".{name}"));
            }
            (Token::Dot, Some(Token::Ident(name)), Some(Token::Ident("is")), _)
                if methods::is_name(name) =>
            {
                let test = tag.word(at + 3).filter(|it| *it != "not").or(tag.word(at + 4));
                if matches!(test, Some("defined" | "undefined")) {
                    edits.replace(tag.span(at..at + 2), &format!("|__attribute('{name}')"));
                }
            }
            _ => {}
        }
    }
}

/// `a % b` becomes `(a)|__percent(b)`, which also formats text.
pub fn percent(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for (tag, at, _) in positions(tags).filter(|(_, _, token)| matches!(token, Token::Mod)) {
        let mut start = at;
        while let Some(previous) = start.checked_sub(1) {
            match tag.partner(previous) {
                Some(opener) if opener < previous => start = opener,
                None if !binds_looser(tag, previous) => start = previous,
                _ => break,
            }
        }
        let ends_operand = |next: &usize| {
            matches!(tag.token(*next), Some(Token::Mul | Token::Div | Token::FloorDiv | Token::Mod))
                || tag.partner(*next).is_some_and(|opener| opener < *next)
                || binds_looser(tag, *next)
        };
        let end = tag.outermost(at + 1..tag.len()).find(ends_operand).unwrap_or(tag.len());
        if start < at && at + 1 < end {
            edits.insert(tag.span(start..at).start, "(");
            edits.replace(tag.span(at..at + 1), ")|__percent(");
            edits.insert(tag.span(at..end).end, ")");
        }
    }
}

/// Whether the token separates the operands of `*` and `%` from what is around them.
fn binds_looser(tag: &Tag<'_>, at: usize) -> bool {
    let in_test = |at: usize| at > 0 && tag.word(at - 1) == Some("is");
    match tag.token(at) {
        Some(Token::Minus) => tag.follows_value(at),
        Some(Token::Ident(word)) => tag.is_reserved(at) && *word != "is" && !in_test(at),
        Some(Token::Plus | Token::Tilde | Token::Comma | Token::Colon | Token::Assign) => true,
        Some(Token::Eq | Token::Ne | Token::Lt | Token::Lte | Token::Gt | Token::Gte) => true,
        _ => false,
    }
}

/// `[...]` and `{...}` make containers that can change.
pub fn literals(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for tag in tags {
        // For each open bracket, whether it starts a literal.
        let mut open = Vec::new();
        for (at, lexeme) in tag.tokens.iter().enumerate() {
            let Some(close) = tag.partner(at) else { continue };
            if close < at {
                open.pop();
                continue;
            }
            let is_literal = matches!(lexeme.token, Token::BraceOpen)
                || matches!(lexeme.token, Token::BracketOpen) && !tag.follows_value(at);
            // An element of another literal is converted with it.
            let is_element = open.last() == Some(&true)
                && matches!(
                    tag.token(close + 1),
                    Some(Token::Comma | Token::BracketClose | Token::BraceClose)
                );
            if is_literal && !is_element {
                edits.wrap(tag.span(at..close + 1), " __own(", ")");
            }
            open.push(is_literal);
        }
    }
}
