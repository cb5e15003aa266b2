//! Reduces text to what stays the same when it is quoted, escaped, wrapped or put in another case.
//!
//! Escapes nest in too many ways to list, so a secret and the text that may hold it are both
//! folded, and compared in that form.

use std::ops::Range;

/// No escape reaches further back than this, however it nests.
const LOOK_BEHIND: usize = 64;
const ENTITIES: [(&str, char); 5] =
    [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\'')];

/// A character, a byte or half a surrogate pair, and where its spelling starts.
#[derive(Clone, Copy)]
struct Unit {
    code: u32,
    start: usize,
}

pub fn folded(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    fold(text, |character, _| result.push(character));
    result
}

/// Visits each character of the folded text, with the bytes of `text` that spell it.
pub fn fold(text: &str, mut visit: impl FnMut(char, Range<usize>)) {
    let mut emit = |units: &[Unit], end: usize| {
        let ends = units.iter().skip(1).map(|next| next.start).chain([end]);
        for (unit, end) in units.iter().zip(ends) {
            match char::from_u32(unit.code).filter(|it| is_kept(*it)) {
                Some(kept) if kept.is_ascii() => visit(kept.to_ascii_lowercase(), unit.start..end),
                // By way of upper case, in which ß is SS.
                kept => (kept.into_iter().flat_map(char::to_uppercase))
                    .flat_map(char::to_lowercase)
                    .for_each(|lower| visit(lower, unit.start..end)),
            }
        }
    };
    let mut units: Vec<Unit> = Vec::new();
    for (start, character) in text.char_indices() {
        units.push(Unit { code: character.into(), start });
        while let Some((length, code)) = last_escape(&units) {
            let first = units.len() - length;
            units.truncate(first + 1);
            units[first].code = code;
        }
        if units.len() == 2 * LOOK_BEHIND {
            emit(&units[..LOOK_BEHIND], units[LOOK_BEHIND].start);
            units.drain(..LOOK_BEHIND);
        }
    }
    emit(&units, text.len());
}

/// Quoting, wrapping, a diff's signs and the spelling of names add and remove the others.
fn is_kept(character: char) -> bool {
    !(character.is_whitespace()
        || character.is_control()
        || matches!(character, '\\' | '\'' | '"' | '+' | '-' | '_'))
}

/// The length and the meaning of the escape that `units` end with.
fn last_escape(units: &[Unit]) -> Option<(usize, u32)> {
    let last = units.last()?.code;
    let back = |count: usize| char::from_u32(units[units.len().checked_sub(count)?].code);
    let hexadecimal =
        |length: usize, digits: usize| Some((length, number(&units[units.len() - digits..], 16)?));
    match char::from_u32(last) {
        None | Some('\u{80}'..) => joined(units),
        Some(sign) if back(2) == Some('\\') && sign.is_ascii_punctuation() => Some((2, last)),
        Some(letter)
            if back(2) == Some('\\') && "0abefnrtv".contains(letter.to_ascii_lowercase()) =>
        {
            Some((2, ' '.into()))
        }
        Some(';') => entity(units),
        Some('}') => {
            let digits = enclosed(units, "\\u{")?;
            Some((digits.len() + 4, number(digits, 16)?))
        }
        Some(digit) if !digit.is_ascii_hexdigit() => None,
        Some(_) if back(3) == Some('%') => hexadecimal(3, 2),
        Some(_) => [('x', 2), ('u', 4), ('U', 8)].into_iter().find_map(|(letter, digits)| {
            let opens = back(digits + 2) == Some('\\') && back(digits + 1) == Some(letter);
            opens.then(|| hexadecimal(digits + 2, digits))?
        }),
    }
}

fn entity(units: &[Unit]) -> Option<(usize, u32)> {
    let name = enclosed(units, "&")?;
    let code = match (name.split_at_checked(1)?, name.split_at_checked(2)?) {
        (_, (opening, digits)) if spells(opening, "#x") => number(digits, 16)?,
        ((opening, digits), _) if spells(opening, "#") => number(digits, 10)?,
        _ => ENTITIES.iter().find(|(known, _)| spells(name, known))?.1.into(),
    };
    Some((name.len() + 2, code))
}

/// The few units between `opening` and the last one.
fn enclosed<'a>(units: &'a [Unit], opening: &str) -> Option<&'a [Unit]> {
    let (_, before) = units.split_last()?;
    (1..=8).find_map(|length| {
        let (head, inside) = before.split_at(before.len().checked_sub(length)?);
        spells(&head[head.len().checked_sub(opening.len())?..], opening).then_some(inside)
    })
}

/// A character that was escaped as its UTF-8 bytes, or as a surrogate pair.
fn joined(units: &[Unit]) -> Option<(usize, u32)> {
    if let [.., Unit { code: high @ 0xd800..0xdc00, .. }, Unit { code: low @ 0xdc00..0xe000, .. }] =
        units
    {
        return Some((2, 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00)));
    }
    (2..=units.len().min(4)).find_map(|length| {
        let mut bytes = [0; 4];
        for (byte, unit) in bytes.iter_mut().zip(&units[units.len() - length..]) {
            *byte = u8::try_from(unit.code).ok()?;
        }
        let character: char = str::from_utf8(&bytes[..length]).ok()?.parse().ok()?;
        Some((length, character.into()))
    })
}

fn spells(units: &[Unit], word: &str) -> bool {
    let lower = |unit: &Unit| char::from_u32(unit.code).map(|it| it.to_ascii_lowercase());
    units.iter().map(lower).eq(word.chars().map(Some))
}

fn number(digits: &[Unit], radix: u32) -> Option<u32> {
    digits.iter().try_fold(0_u32, |total, digit| {
        total.checked_mul(radix)?.checked_add(char::from_u32(digit.code)?.to_digit(radix)?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_escapes_fold_to_the_same_text() {
        for spelling in [
            "a&É😀'<b",
            "A&amp;é😀&#39;&#x3C;B",
            r"a\\u0026amp;\\u00e9\\ud83d\\ude00\u003cb",
            r"a\&amp;\xE9\U0001F600\&\#39;<b",
            "a%2526%C3%89%F0%9F%98%80%27%3C\n  b",
            r"a&\xc3\xa9\u{1f600}\n<b",
        ] {
            assert_eq!(folded(spelling), "a&é😀<b", "{spelling}");
        }
    }

    #[test]
    fn each_character_knows_its_spelling_in_a_long_text() {
        let (text, mut spellings) = ("x &amp;".repeat(100), Vec::new());
        fold(&text, |_, place| spellings.push(&text[place]));
        assert_eq!(spellings, ["x", "&amp;"].repeat(100));
    }
}
