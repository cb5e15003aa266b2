//! Passes over expressions, in any tag.

use std::ops::Range;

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

/// minijinja has no `+` before a number.
pub fn unary_plus(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for (tag, at, token) in positions(tags) {
        if matches!(token, Token::Plus) && !tag.follows_value(at) {
            edits.replace(tag.span(at..at + 1), " ");
        }
    }
}

/// `a % b` becomes `(a)|__percent(b)`, which also formats text.
pub fn percent(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for (tag, at, _) in positions(tags).filter(|(_, _, token)| matches!(token, Token::Mod)) {
        into_filter(tag, operands(tag, at), at, "__percent(", edits);
    }
}

/// `a < b` becomes `(a)|__compare('<', b)`, which checks the types. A chain is left as it is.
pub fn ordering(tags: &[Tag<'_>], edits: &mut Edits<'_>) {
    for (tag, at, token) in positions(tags) {
        if !matches!(token, Token::Lt | Token::Lte | Token::Gt | Token::Gte) {
            continue;
        }
        let both = operands(tag, at);
        let mut neighbours = both.start.checked_sub(1).into_iter().chain([both.end]);
        if neighbours.all(|it| level(tag, it) != Level::Comparison) {
            let call = format!("__compare('{}', ", edits.read(tag.span(at..at + 1)));
            into_filter(tag, both, at, &call, edits);
        }
    }
}

fn into_filter(
    tag: &Tag<'_>,
    both: Range<usize>,
    operator: usize,
    call: &str,
    edits: &mut Edits<'_>,
) {
    if both.start < operator && operator + 1 < both.end {
        edits.wrap(tag.span(both), "(", ")");
        edits.replace(tag.span(operator..operator + 1), &format!(")|{call}"));
    }
}

/// How tightly a token holds its neighbours, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Separator,
    Comparison,
    Sum,
    Product,
    Operand,
}

fn level(tag: &Tag<'_>, at: usize) -> Level {
    let in_test = at > 0 && tag.word(at - 1) == Some("is");
    match tag.token(at) {
        None | Some(Token::Comma | Token::Colon | Token::Assign) => Level::Separator,
        Some(Token::Ident(word)) if tag.is_reserved(at) && *word != "is" && !in_test => {
            let compares = *word == "in" || *word == "not" && tag.follows_value(at);
            if compares { Level::Comparison } else { Level::Separator }
        }
        Some(Token::Eq | Token::Ne | Token::Lt | Token::Lte | Token::Gt | Token::Gte) => {
            Level::Comparison
        }
        Some(Token::Minus) if !tag.follows_value(at) => Level::Operand,
        Some(Token::Plus | Token::Minus | Token::Tilde) => Level::Sum,
        Some(Token::Mul | Token::Div | Token::FloorDiv | Token::Mod) => Level::Product,
        _ => Level::Operand,
    }
}

/// The tokens of a binary operator with both of its operands. Products group from the left.
fn operands(tag: &Tag<'_>, operator: usize) -> Range<usize> {
    let own = level(tag, operator);
    let belongs = |at| level(tag, at) > own || level(tag, at) == Level::Product;
    let mut start = operator;
    while let Some(previous) = start.checked_sub(1) {
        match tag.partner(previous) {
            Some(opener) if opener < previous => start = opener,
            None if belongs(previous) => start = previous,
            _ => break,
        }
    }
    let ends = |at: &usize| level(tag, *at) <= own || tag.partner(*at).is_some_and(|it| it < *at);
    start..tag.outermost(operator + 1..tag.len()).find(ends).unwrap_or(tag.len())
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
