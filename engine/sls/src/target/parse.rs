use std::iter::Peekable;
use std::net::IpAddr;
use std::vec::IntoIter;

use ipnet::IpNet;
use saltmarsh_model::near_name;

use super::Expression;
use super::data::{Comparison, Query};
use crate::limits;
use crate::pattern::Pattern;

/// Each matcher's name in a top file, and its letter in a compound expression.
const MATCHERS: [(&str, Option<char>); 12] = [
    ("compound", None),
    ("glob", None),
    ("grain", Some('G')),
    ("grain_pcre", Some('P')),
    ("grain_exact", None),
    ("pillar", Some('I')),
    ("pillar_pcre", Some('J')),
    ("pillar_exact", None),
    ("list", Some('L')),
    ("pcre", Some('E')),
    ("ipcidr", Some('S')),
    ("nodegroup", Some('N')),
];

pub fn matcher(name: &str, text: &str, delimiter: &str) -> Result<Expression, String> {
    let query = |comparison| Query::new(text, delimiter, comparison);
    Ok(match name {
        "compound" => compound(text)?,
        "glob" => Expression::Word(text.to_owned()),
        "grain" => Expression::Grain(query(Comparison::Glob)?),
        "grain_pcre" => Expression::Grain(query(Comparison::Regex)?),
        "grain_exact" => Expression::Grain(query(Comparison::Exact)?),
        "pillar" => Expression::Pillar(query(Comparison::Glob)?),
        "pillar_pcre" => Expression::Pillar(query(Comparison::Regex)?),
        "pillar_exact" => Expression::Pillar(query(Comparison::Exact)?),
        "list" => Expression::List(text.split(',').map(|id| id.trim().to_owned()).collect()),
        "pcre" => Expression::Regex(Pattern::new(text, "")?),
        "nodegroup" => Expression::Group(text.to_owned()),
        "ipcidr" => Expression::Subnet(
            (text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)))
                .map_err(|_| format!("`{text}` is neither an IP address nor a subnet"))?,
        ),
        _ => {
            let near = near_name(name, MATCHERS.map(|(known, _)| known));
            let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
            return Err(format!("there is no matcher `{name}`{hint}"));
        }
    })
}

pub fn compound(text: &str) -> Result<Expression, String> {
    let words: Vec<_> = text.split_whitespace().flat_map(split_brackets).collect();
    if words.len() > limits::TARGET_WORDS {
        return Err(format!(
            "the target has more than the limit of {} words",
            limits::TARGET_WORDS
        ));
    }
    let mut words = words.into_iter().peekable();
    let expression = any(&mut words, 0)?;
    match words.next() {
        None => Ok(expression),
        Some(")") => Err("the target has a `)` without a `(`".into()),
        Some(word) => Err(format!("the target needs `and` or `or` before `{word}`")),
    }
}

/// Lets brackets touch a word, except those that pair up inside it as in `E@(a|b)`.
fn split_brackets(word: &str) -> impl Iterator<Item = &str> {
    let body = word.trim_start_matches('(');
    let count = |bracket: &str| body.matches(bracket).count();
    let closed = count(")") - count("\\)");
    let unpaired = closed.saturating_sub(count("(") - count("\\("));
    let closing = unpaired.min(body.len() - body.trim_end_matches(')').len());
    std::iter::repeat_n("(", word.len() - body.len())
        .chain(body.get(..body.len() - closing).filter(|body| !body.is_empty()))
        .chain(std::iter::repeat_n(")", closing))
}

type Words<'a> = Peekable<IntoIter<&'a str>>;

fn any(words: &mut Words<'_>, depth: usize) -> Result<Expression, String> {
    let mut parts = vec![all(words, depth)?];
    while words.next_if_eq(&"or").is_some() {
        parts.push(all(words, depth)?);
    }
    Ok(Expression::Any(parts))
}

fn all(words: &mut Words<'_>, depth: usize) -> Result<Expression, String> {
    let mut parts = vec![term(words, depth)?];
    // Salt reads `a not b` as `a and not b`.
    while words.next_if_eq(&"and").is_some() || words.peek() == Some(&"not") {
        parts.push(term(words, depth)?);
    }
    Ok(Expression::All(parts))
}

fn term(words: &mut Words<'_>, depth: usize) -> Result<Expression, String> {
    if depth > limits::NESTING {
        return Err(format!("the target nests deeper than the limit of {}", limits::NESTING));
    }
    match words.next() {
        None => Err("the target ends where a host pattern should be".into()),
        Some("not") => Ok(Expression::Not(Box::new(term(words, depth + 1)?))),
        Some("(") => {
            let inner = any(words, depth + 1)?;
            match words.next() {
                Some(")") => Ok(inner),
                Some(word) => Err(format!("the target needs `and`, `or` or `)` before `{word}`")),
                None => Err("the target has a `(` without a `)`".into()),
            }
        }
        Some(word @ ("and" | "or" | ")")) => {
            Err(format!("the target has `{word}` where a host pattern should be"))
        }
        Some(word) => prefixed(word),
    }
}

/// `G@key:value`, or `G|@key|value` with another delimiter, or a bare glob.
fn prefixed(word: &str) -> Result<Expression, String> {
    let bare = || Ok(Expression::Word(word.to_owned()));
    let Some((prefix, text)) = word.split_once('@') else { return bare() };
    let mut rest = prefix.chars();
    let (letter, delimiter) = match (rest.next(), rest.as_str()) {
        (Some(letter @ 'A'..='Z'), "") => (letter, ":"),
        (Some(letter @ ('G' | 'P' | 'I' | 'J')), other) if other.len() == 1 => (letter, other),
        _ => return bare(),
    };
    match MATCHERS.iter().find(|(_, known)| *known == Some(letter)) {
        Some(_) if text.is_empty() => Err(format!("`{word}` needs a pattern after the `@`")),
        Some((name, _)) => matcher(name, text, delimiter),
        None => Err(format!("there is no matcher `{letter}@`; use G, P, I, J, L, E, S or N")),
    }
}
