//! Rewrites what means something else in Ansible's Jinja than in plain Jinja.

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;

pub fn adapt(text: &str) -> String {
    chain_undefined(&keep_backslashes(text))
}

/// In a quoted text within `{{ }}`, a backslash stands for itself.
fn keep_backslashes(text: &str) -> String {
    let (mut out, mut rest) = (String::new(), text);
    let (mut in_expression, mut quote) = (false, None);
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        let opens_raw = || {
            let tag = rest.strip_prefix("{%").map(|it| it.trim_start_matches(['-', '+', ' ']));
            tag.is_some_and(|tag| tag.starts_with("raw"))
        };
        match (quote, next) {
            (Some(_), '\\') if rest[1..].starts_with('\\') => {
                out.push_str(r"\\");
                length = 2;
            }
            (Some(quote), '\\') if rest[1..].starts_with(quote) => length = 2,
            (Some(_), '\\') => out.push('\\'),
            (Some(open), _) => quote = Some(open).filter(|open| *open != next),
            (None, '\'' | '"') if in_expression => quote = Some(next),
            (None, _) if in_expression => in_expression = !rest.starts_with("}}"),
            (None, _) if opens_raw() => length = rest.find("endraw").unwrap_or(rest.len()),
            (None, _) => in_expression = rest.starts_with("{{"),
        }
        out.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    out
}

/// Before `| default` or `is defined`, any part of `a.b['c']` may be undefined.
fn chain_undefined(text: &str) -> String {
    let (tokens, offsets): (Vec<_>, Vec<_>) = tokenize(text, false, SyntaxConfig::default())
        .map_while(Result::ok)
        .map(|(token, span)| (token, span.start_offset as usize))
        .unzip();
    let mut insertions = Vec::new();
    for end in 0..tokens.len() {
        let is_guard = matches!(
            &tokens[end..],
            [Token::Pipe, Token::Ident("default" | "d"), ..]
                | [Token::Ident("is"), Token::Ident("defined" | "undefined"), ..]
                | [Token::Ident("is"), Token::Ident("not"), Token::Ident("defined"), ..]
        );
        let Some((start, steps)) = is_guard.then(|| chain(&tokens[..end])).flatten() else {
            continue;
        };
        for step in steps {
            insertions.extend([(offsets[start], "("), (offsets[step], "|default({}))")]);
        }
    }
    insertions.sort_by_key(|(offset, _)| *offset);
    let (mut out, mut done) = (String::new(), 0);
    for (offset, insertion) in insertions {
        out.extend([&text[done..offset], insertion]);
        done = offset;
    }
    out + &text[done..]
}

/// For the `a.b['c']` that `tokens` end in: where it starts, and where each `.` or `[` is.
fn chain(mut tokens: &[Token<'_>]) -> Option<(usize, Vec<usize>)> {
    let mut steps = Vec::new();
    loop {
        let step = match tokens {
            [.., Token::Dot, Token::Ident(_) | Token::Int(_)] => tokens.len() - 2,
            [.., Token::BracketClose] => {
                let mut depth = 0;
                tokens.iter().rposition(|token| {
                    depth += i32::from(matches!(token, Token::BracketClose));
                    depth -= i32::from(matches!(token, Token::BracketOpen));
                    depth == 0
                })?
            }
            // What follows a keyword is a list, and no subscript.
            [.., Token::Ident("in" | "if" | "else" | "and" | "or" | "not")] => return None,
            [.., Token::Ident(_)] => return Some((tokens.len() - 1, steps)),
            _ => return None,
        };
        steps.push(step);
        tokens = &tokens[..step];
    }
}
