use minijinja::Error;

use crate::jinja::call::{Argument, Call, Function, Outcome, fail};
use crate::jinja::formatting::format_method;
use crate::jinja::value::{self, List, Value, check_size, tuple};
use crate::limits;

pub const METHODS: &[(&str, Function)] = &[
    ("split", |call| split(call, false)),
    ("rsplit", |call| split(call, true)),
    ("splitlines", splitlines),
    ("partition", |call| partition(call, false)),
    ("rpartition", |call| partition(call, true)),
    ("strip", |call| strip(call, true, true)),
    ("lstrip", |call| strip(call, true, false)),
    ("rstrip", |call| strip(call, false, true)),
    ("removeprefix", |call| remove(call, |text, part| text.strip_prefix(part))),
    ("removesuffix", |call| remove(call, |text, part| text.strip_suffix(part))),
    ("startswith", |call| has_edge(call, |text, part| text.starts_with(part))),
    ("endswith", |call| has_edge(call, |text, part| text.ends_with(part))),
    ("find", |call| Ok(find(call, false)?.map_or(Value::from(-1), Value::from))),
    ("rfind", |call| Ok(find(call, true)?.map_or(Value::from(-1), Value::from))),
    ("index", |call| find(call, false)?.map(Value::from).ok_or_else(not_found)),
    ("rindex", |call| find(call, true)?.map(Value::from).ok_or_else(not_found)),
    ("count", count),
    ("replace", replace),
    ("join", join),
    ("format", format_method),
    ("ljust", |call| pad(call, |_, _| 0)),
    ("rjust", |call| pad(call, |gap, _| gap)),
    ("center", center),
    ("zfill", zfill),
    ("expandtabs", expandtabs),
    ("title", |call| Ok(title(call.subject()?.text()?).into())),
    ("casefold", |call| Ok(call.subject()?.text()?.to_lowercase().replace('ß', "ss").into())),
    ("swapcase", swapcase),
    ("isdigit", |call| all(call, |it| it.is_ascii_digit())),
    ("isdecimal", |call| all(call, |it| it.is_ascii_digit())),
    ("isnumeric", |call| all(call, char::is_numeric)),
    ("isalpha", |call| all(call, char::is_alphabetic)),
    ("isalnum", |call| all(call, char::is_alphanumeric)),
    ("isspace", |call| all(call, char::is_whitespace)),
    ("islower", |call| is_cased(call, str::to_lowercase)),
    ("isupper", |call| is_cased(call, str::to_uppercase)),
    ("istitle", |call| is_cased(call, title)),
    ("encode", |call| Ok(Value::from_bytes(in_utf8(call)?.bytes()?.to_vec()))),
    ("decode", decode),
];

fn not_found() -> Error {
    fail("the text to look for was not found")
}

fn separator(argument: Argument<'_>) -> Result<&str, Error> {
    Some(argument.text()?).filter(|it| !it.is_empty()).ok_or_else(|| argument.invalid("is empty"))
}

fn split(call: &Call<'_>, from_right: bool) -> Outcome {
    let [text, by, limit] = call.bind(["self", "sep?", "maxsplit?"])?;
    let text = text.text()?;
    let pieces = usize::try_from(limit.integer_or(-1)?).map_or(usize::MAX, |cuts| cuts + 1);
    // One piece too many is enough for the list to be refused.
    let pieces = pieces.min(limits::VALUES + 1);
    let mut parts: Vec<_> = match by.some().map(separator).transpose()? {
        Some(by) if from_right => text.rsplitn(pieces, by).collect(),
        Some(by) => text.splitn(pieces, by).collect(),
        None => split_words(text, pieces, from_right),
    };
    if from_right {
        parts.reverse();
    }
    List::build(parts)
}

fn split_words(mut rest: &str, pieces: usize, from_right: bool) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        rest = if from_right { rest.trim_end() } else { rest.trim_start() };
        let cut = match from_right {
            true => rest.rsplit_once(char::is_whitespace).map(|(rest, word)| (word, rest)),
            false => rest.split_once(char::is_whitespace),
        };
        let Some((word, after)) = cut.filter(|_| words.len() + 1 < pieces) else {
            words.extend(Some(rest).filter(|it| !it.is_empty()));
            return words;
        };
        words.push(word);
        rest = after;
    }
}

/// Each line, with its ending if `keep_ends`.
pub fn lines(mut text: &str, keep_ends: bool) -> Vec<&str> {
    const BREAKS: [char; 10] =
        ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];
    let mut lines = Vec::new();
    while !text.is_empty() {
        let (line, rest) = text.split_at(text.find(BREAKS).unwrap_or(text.len()));
        let ending = if rest.starts_with("\r\n") {
            2
        } else {
            rest.chars().next().map_or(0, char::len_utf8)
        };
        let (whole, rest) = text.split_at(line.len() + ending);
        lines.push(if keep_ends { whole } else { line });
        text = rest;
    }
    lines
}

fn splitlines(call: &Call<'_>) -> Outcome {
    let [text, keep_ends] = call.bind(["self", "keepends?"])?;
    List::build(lines(text.text()?, keep_ends.flag()))
}

fn partition(call: &Call<'_>, from_right: bool) -> Outcome {
    let [text, by] = call.bind(["self", "sep"])?;
    let (text, by) = (text.text()?, separator(by)?);
    Ok(match if from_right { text.rsplit_once(by) } else { text.split_once(by) } {
        Some((before, after)) => tuple([before, by, after]),
        None if from_right => tuple(["", "", text]),
        None => tuple([text, "", ""]),
    })
}

fn strip(call: &Call<'_>, left: bool, right: bool) -> Outcome {
    let [text, characters] = call.bind(["self", "chars?"])?;
    let characters = characters.some().map(Argument::text).transpose()?;
    let unwanted = |it: char| characters.map_or(it.is_whitespace(), |all| all.contains(it));
    let text = text.text()?.trim_start_matches(|it| left && unwanted(it));
    Ok(text.trim_end_matches(|it| right && unwanted(it)).into())
}

fn remove(call: &Call<'_>, without: for<'a> fn(&'a str, &str) -> Option<&'a str>) -> Outcome {
    let [text, part] = call.bind(["self", "part"])?;
    Ok(without(text.text()?, part.text()?).unwrap_or(text.text()?).into())
}

/// `text[start:end]`, and how many characters precede it.
fn window<'a>(
    text: Argument<'a>,
    start: Argument<'_>,
    end: Argument<'_>,
) -> Result<(&'a str, usize), Error> {
    let text = text.text()?;
    let length = text.chars().count() as i64;
    let clamp =
        |index: i64| (if index < 0 { index + length } else { index }).clamp(0, length) as usize;
    let offset = |index| text.char_indices().nth(index).map_or(text.len(), |(offset, _)| offset);
    let (start, end) = (clamp(start.integer_or(0)?), clamp(end.integer_or(length)?));
    Ok((text.get(offset(start)..offset(end)).unwrap_or_default(), start))
}

fn has_edge(call: &Call<'_>, has: fn(&str, &str) -> bool) -> Outcome {
    let [text, part, start, end] = call.bind(["self", "prefix", "start?", "end?"])?;
    let (text, _) = window(text, start, end)?;
    let parts = if part.value().is_tuple() { part.items()? } else { vec![part.text()?.into()] };
    Ok(parts.iter().filter_map(Value::as_str).any(|part| has(text, part)).into())
}

fn find(call: &Call<'_>, from_right: bool) -> Result<Option<usize>, Error> {
    let [text, part, start, end] = call.bind(["self", "sub", "start?", "end?"])?;
    let ((text, skipped), part) = (window(text, start, end)?, part.text()?);
    let found = if from_right { text.rsplit_once(part) } else { text.split_once(part) };
    Ok(found.map(|(before, _)| skipped + before.chars().count()))
}

fn count(call: &Call<'_>) -> Outcome {
    let [text, part, start, end] = call.bind(["self", "sub", "start?", "end?"])?;
    Ok(window(text, start, end)?.0.matches(part.text()?).count().into())
}

fn replace(call: &Call<'_>) -> Outcome {
    let [text, old, new, count] = call.bind(["self", "old", "new", "count?"])?;
    replaced(text.text()?, old.text()?, new.text()?, count)
}

pub fn replaced(text: &str, old: &str, new: &str, count: Argument<'_>) -> Outcome {
    let count = usize::try_from(count.integer_or(-1)?).unwrap_or(usize::MAX);
    check_size(text.matches(old).take(count).count().saturating_mul(new.len()))?;
    Ok(text.replacen(old, new, count).into())
}

fn join(call: &Call<'_>) -> Outcome {
    let [by, items] = call.bind(["self", "iterable"])?;
    let parts = items.items()?;
    if let Some(other) = parts.iter().find(|part| part.as_str().is_none()) {
        return Err(
            items.invalid(&format!("must hold only text, but has {}", value::describe(other)))
        );
    }
    joined(&parts, by.text()?)
}

pub fn joined(parts: &[Value], by: &str) -> Outcome {
    let mut result = String::new();
    for (index, part) in parts.iter().enumerate() {
        result.extend([if index > 0 { by } else { "" }, &value::to_text(part)?]);
        check_size(result.len())?;
    }
    Ok(result.into())
}

/// `left` shares out the gap, given it and the width.
fn pad(call: &Call<'_>, left: fn(usize, usize) -> usize) -> Outcome {
    let [text, width, fill] = call.bind(["self", "width?", "fillchar?"])?;
    let (text, width) = (text.printed()?, width.size_or(80)?);
    let fill = fill.text_or(" ")?.chars().take(1).collect::<String>();
    let gap = width.saturating_sub(text.chars().count());
    let left = left(gap, width);
    Ok((fill.repeat(left) + &text + &fill.repeat(gap - left)).into())
}

pub fn center(call: &Call<'_>) -> Outcome {
    pad(call, |gap, width| gap / 2 + (gap & width & 1))
}

fn zfill(call: &Call<'_>) -> Outcome {
    let [text, width] = call.bind(["self", "width"])?;
    let text = text.text()?;
    let zeros = "0".repeat(width.size_or(0)?.saturating_sub(text.chars().count()));
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    Ok(format!("{sign}{zeros}{digits}").into())
}

fn expandtabs(call: &Call<'_>) -> Outcome {
    let [text, size] = call.bind(["self", "tabsize?"])?;
    let (mut result, mut column, size) = (String::new(), 0, size.size_or(8)?);
    for character in text.text()?.chars() {
        let (written, times) = match character {
            '\t' => (' ', size - column % size.max(1)),
            other => (other, 1),
        };
        result.extend(std::iter::repeat_n(written, times));
        column = if matches!(character, '\n' | '\r') { 0 } else { column + times };
        check_size(result.len())?;
    }
    Ok(result.into())
}

fn recase(text: &str, mut to_upper: impl FnMut(char) -> bool) -> String {
    let recase = |it: char| {
        if to_upper(it) { it.to_uppercase().to_string() } else { it.to_lowercase().to_string() }
    };
    text.chars().map(recase).collect()
}

/// Capitalizes what follows a character that `is_boundary`.
pub fn title_after(text: &str, is_boundary: fn(char) -> bool) -> String {
    let mut starts_word = true;
    recase(text, |it| std::mem::replace(&mut starts_word, is_boundary(it)))
}

fn has_case(character: char) -> bool {
    character.is_lowercase() || character.is_uppercase()
}

fn title(text: &str) -> String {
    title_after(text, |it| !has_case(it))
}

fn swapcase(call: &Call<'_>) -> Outcome {
    Ok(recase(call.subject()?.text()?, char::is_lowercase).into())
}

fn all(call: &Call<'_>, is: fn(char) -> bool) -> Outcome {
    let text = call.subject()?.text()?;
    Ok((!text.is_empty() && text.chars().all(is)).into())
}

fn is_cased(call: &Call<'_>, recase: fn(&str) -> String) -> Outcome {
    let text = call.subject()?.text()?;
    Ok((text.contains(has_case) && recase(text) == text).into())
}

fn in_utf8<'a>(call: &'a Call<'_>) -> Result<Argument<'a>, Error> {
    let [text, encoding] = call.bind(["self", "encoding?"])?;
    match encoding.text_or("utf-8")?.to_lowercase().as_str() {
        "utf-8" | "utf8" | "ascii" => Ok(text),
        _ => Err(encoding.invalid("can only be utf-8")),
    }
}

fn decode(call: &Call<'_>) -> Outcome {
    let bytes = in_utf8(call)?;
    std::str::from_utf8(bytes.bytes()?)
        .map(Value::from)
        .map_err(|_| bytes.invalid("is not valid UTF-8"))
}
