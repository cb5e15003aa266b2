//! Rewrites the parts of Python's syntax that the regex engine reads differently.

use std::iter::Peekable;
use std::str::Chars;

type Input<'a> = Peekable<Chars<'a>>;

/// `flags` are inline flags to put first, such as `(?m)`. Also returns the name of each group,
/// or an empty one.
pub(super) fn translate(pattern: &str, flags: &str) -> (String, Vec<String>) {
    let whole = format!("{flags}{pattern}");
    let mut multiline = false;
    let mut input = whole.chars().peekable();
    let mut out = String::new();
    // Names become numbers, as the engine does not let a pattern refer to groups in both ways.
    let mut groups: Vec<String> = Vec::new();
    while let Some(character) = input.next() {
        match character {
            '\\' => escape(&mut input, &mut out, false),
            '[' => class(&mut input, &mut out),
            '{' => braces(&mut input, &mut out),
            '$' if !multiline => out += r"(?=\n?\z)",
            '(' => {
                multiline |= sets_multiline(input.clone());
                group(&mut input, &mut out, &mut groups);
            }
            other => out.push(other),
        }
    }
    (out, groups)
}

pub(super) fn group_number(groups: &[String], name: &str) -> Option<usize> {
    groups.iter().position(|group| group == name).map(|at| at + 1)
}

/// `rest` is what follows an opening bracket.
fn sets_multiline(mut rest: Input<'_>) -> bool {
    rest.next() == Some('?') && rest.take_while(char::is_ascii_lowercase).any(|c| c == 'm')
}

fn group(input: &mut Input<'_>, out: &mut String, groups: &mut Vec<String>) {
    let ahead: String = input.clone().take(3).collect();
    let mut name_until = |end| input.by_ref().skip(3).take_while(|c| *c != end).collect::<String>();
    match ahead.as_str() {
        "?P<" => {
            groups.push(name_until('>'));
            out.push('(');
        }
        "?P=" => *out += &format!(r"(?:\{})", group_number(groups, &name_until(')')).unwrap_or(0)),
        _ => {
            groups.extend((!ahead.starts_with('?')).then(String::new));
            out.push('(');
        }
    }
}

fn escape(input: &mut Input<'_>, out: &mut String, in_class: bool) {
    let octal: String = input.clone().take(3).take_while(|c| c.is_digit(8)).collect();
    if (octal.starts_with('0') || octal.len() == 3 || in_class)
        && let Ok(code) = u32::from_str_radix(&octal, 8)
    {
        input.nth(octal.len() - 1);
        return *out += &format!(r"\x{{{code:x}}}");
    }
    match input.next() {
        Some('Z') => *out += r"\z",
        Some('b') if in_class => *out += r"\x08",
        Some(letter) if letter.is_ascii_alphanumeric() => out.extend(['\\', letter]),
        Some(other) => literal(other, out),
        None => out.push('\\'),
    }
}

fn literal(character: char, out: &mut String) {
    *out += &format!(r"\x{{{:x}}}", u32::from(character));
}

/// Python has no nested classes and no set operations.
fn class(input: &mut Input<'_>, out: &mut String) {
    out.push('[');
    out.extend(input.next_if_eq(&'^'));
    if let Some(bracket) = input.next_if_eq(&']') {
        literal(bracket, out);
    }
    while let Some(character) = input.next() {
        match character {
            ']' => return out.push(']'),
            '\\' => escape(input, out, true),
            '[' | '&' | '~' | ' ' | '#' => literal(character, out),
            '-' if ["\\s", "\\w", "\\d", "-"].iter().any(|end| out.ends_with(end)) => {
                literal('-', out);
            }
            other => out.push(other),
        }
    }
}

/// A brace that does not start a count is itself.
fn braces(input: &mut Input<'_>, out: &mut String) {
    let count: String = input.clone().take_while(|c| c.is_ascii_digit() || *c == ',').collect();
    if count.is_empty() || input.clone().nth(count.len()) != Some('}') {
        literal('{', out);
    } else {
        *out += if count.starts_with(',') { "{0" } else { "{" };
    }
}
