//! Which quotes a string needs, by the rules of the libyaml that Salt writes with.

use super::scalar;

#[derive(Clone, Copy, PartialEq)]
pub enum Quotes {
    None,
    Single,
    Double,
}

pub fn choose(text: &str, in_flow: bool, allow_unicode: bool) -> Quotes {
    let special = |character| character != '\n' && needs_escape(character, allow_unicode);
    if text.contains(special) || text.contains(" \n") || text.contains("\n ") {
        Quotes::Double
    } else if reads_as_text(text) && !has_syntax(text, in_flow) {
        Quotes::None
    } else {
        Quotes::Single
    }
}

/// Other readers take more for a number, a date or a boolean than Salt does: `1e3`, `089`, `y`.
pub fn for_any_reader(text: &str, quotes: Quotes) -> Quotes {
    let is_doubtful = matches!(text, "y" | "Y" | "n" | "N")
        || text
            .trim_start_matches(['-', '+', '.', '_'])
            .starts_with(|it: char| it.is_ascii_digit())
        || text.chars().all(|it| "-+._".contains(it));
    match quotes {
        _ if text.contains('\n') => Quotes::Double,
        Quotes::None if is_doubtful => Quotes::Single,
        chosen => chosen,
    }
}

/// Whether it is several lines that a literal block holds as they are.
pub fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with(' ')
        && !text.ends_with("\n\n")
        && !text.contains(" \n")
        && !text.contains(|it| it != '\n' && needs_escape(it, true))
}

fn reads_as_text(text: &str) -> bool {
    scalar::resolve(text).is_none() && !matches!(text, "<<" | "=") && !is_date(text)
}

/// Salt leaves dates as text, but other readers would not.
pub fn is_date(text: &str) -> bool {
    let shape: String =
        text.chars().take(16).map(|it| if it.is_ascii_digit() { '0' } else { it }).collect();
    shape == "0000-00-00"
        || (shape == "0000-00-00T00:00" || shape == "0000-00-00 00:00")
            && text.get(16..).is_some_and(|rest| {
                rest.starts_with(':') && rest.chars().all(|it| "0123456789:.+-Z ".contains(it))
            })
}

fn has_syntax(text: &str, in_flow: bool) -> bool {
    let first_word = text.split(' ').next().unwrap_or_default();
    text.starts_with(|first| " #,[]{}&*!|>'\"%@`".contains(first))
        || text.starts_with("---")
        || text.starts_with("...")
        || matches!(first_word, "-" | "?")
        || text.ends_with([' ', ':'])
        || ["\n", ": ", " #"].iter().any(|part| text.contains(part))
        || in_flow && text.contains([',', '?', '[', ']', '{', '}', ':'])
}

fn needs_escape(character: char, allow_unicode: bool) -> bool {
    match character {
        ' '..='~' => false,
        '\u{2028}' | '\u{2029}' | '\u{feff}' => true,
        '\u{a0}'..='\u{fffd}' => !allow_unicode,
        _ => true,
    }
}

/// How `character` is written within double quotes, unless as itself.
pub fn escape(character: char, allow_unicode: bool) -> Option<String> {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
    if !needs_escape(character, allow_unicode) && !matches!(character, '"' | '\\') {
        return None;
    }
    let name = NAMED.chars().zip("0abtnvfre\"\\N_LP".chars()).find(|(it, _)| *it == character);
    Some(match (name, u32::from(character)) {
        (Some((_, name)), _) => format!("\\{name}"),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    })
}

/// On one line, however long.
pub fn double_quoted(text: &str, allow_unicode: bool) -> String {
    let written = |it| escape(it, allow_unicode).unwrap_or_else(|| String::from(it));
    format!("\"{}\"", text.chars().map(written).collect::<String>())
}

pub fn single_quoted(text: &str) -> String {
    let mut quoted = String::from("'");
    for character in text.chars() {
        // A lone line break would be folded into a space.
        if character == '\'' || character == '\n' && !quoted.ends_with('\n') {
            quoted.push(character);
        }
        quoted.push(character);
    }
    quoted + "'"
}
