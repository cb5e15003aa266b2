//! The shapes that a secret takes on its way through templates, files and commands.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use saltmarsh_model::Value;

use crate::fold::folded;
use crate::patterns::Patterns;

/// A long form is also known by its pieces, as only a part of it may be shown.
pub const PIECE: usize = 16;
const PIECE_STEP: usize = 4;
/// A part of a form that has more folded characters than this is sure to hold a piece.
pub const MAX_UNKNOWN_PART: usize = PIECE + 2 * PIECE_STEP;
/// A shorter fragment would match too much that is not secret.
pub const MIN_PART: usize = 4;
/// Base64 is like no word, so this much of either end is enough to know it by.
const MIN_BASE64_END: usize = 7;
/// A longer secret is a document rather than a YAML scalar.
const MAX_SCALAR: usize = 1024;

#[derive(Default)]
pub struct Forms {
    /// With their ASCII letters in lower case.
    pub exact: Patterns,
    /// Whole forms, and pieces of the long ones.
    pub folded: Patterns,
    /// The folded forms that have pieces.
    pub long: BTreeSet<String>,
    /// How the folded forms start, and in reverse how they end.
    pub starts: BTreeSet<String>,
    pub ends: BTreeSet<String>,
}

impl Forms {
    pub fn add(&mut self, secret: &str) {
        let trimmed = secret.trim();
        let is_telling =
            |line: &&str| line.len() >= MIN_PART || line.contains(char::is_alphanumeric);
        let lines = trimmed.lines().map(str::trim).filter(is_telling);
        let parts = [secret.trim_end_matches('\n'), trimmed]
            .into_iter()
            .chain(lines)
            .chain(yaml_parts(trimmed));
        let plain = parts.map(str::to_owned).chain(retyped(trimmed));
        let cases = [trimmed.to_uppercase(), trimmed.to_lowercase()];
        let mut forms = BTreeSet::from_iter(plain.chain(cases).chain(escaped(trimmed)));
        forms.extend((trimmed.len() >= MIN_PART).then(|| hexadecimal(trimmed)));
        for form in base64_forms(secret) {
            for length in (MIN_BASE64_END..form.len().min(MAX_UNKNOWN_PART)).step_by(PIECE_STEP) {
                self.exact.add(&form[..length].to_ascii_lowercase());
                self.exact.add(&form[form.len() - length..].to_ascii_lowercase());
            }
            forms.insert(form);
        }
        forms.iter().for_each(|form| self.add_form(form));
    }

    fn add_form(&mut self, form: &str) {
        self.exact.add(&form.to_ascii_lowercase());
        let plain = folded(form);
        let length = plain.chars().count();
        if length < MIN_PART || self.long.contains(&plain) {
            return;
        }
        self.folded.add(&plain);
        self.starts.insert(plain.chars().take(MAX_UNKNOWN_PART).collect());
        self.ends.insert(plain.chars().rev().take(MAX_UNKNOWN_PART).collect());
        if length > PIECE + PIECE_STEP {
            let bounds = Vec::from_iter(plain.char_indices().map(|it| it.0).chain([plain.len()]));
            for start in (0..length - PIECE).step_by(PIECE_STEP).chain([length - PIECE]) {
                let piece = &plain[bounds[start]..bounds[start + PIECE]];
                // Rules are not what makes a piece secret.
                if piece.bytes().filter(|it| matches!(it, b'=' | b'#')).count() <= PIECE / 2 {
                    self.folded.add(piece);
                }
            }
            self.long.insert(plain);
        }
    }
}

fn hexadecimal(secret: &str) -> String {
    let halves = secret.bytes().flat_map(|byte| [byte >> 4, byte & 15]);
    halves.filter_map(|half| char::from_digit(half.into(), 16)).collect()
}

/// Unquoted, `a, b: c` falls apart into an item, a key and a value, which an error may then name.
/// The keys of a whole JSON document are common words, and are left alone.
fn yaml_parts(secret: &str) -> impl Iterator<Item = &str> {
    let is_scalar = !secret.contains('\n') && !secret.starts_with(['{', '[']);
    let parts = secret.split(',').flat_map(|part| part.split(": ")).map(str::trim);
    parts.filter(move |part| is_scalar && part.len() >= MIN_PART)
}

/// What is left if YAML reads the secret unquoted, or a filter makes a number of it: `0123` becomes
/// `123`, `0x1F` becomes `31`, and `abcd #ef` becomes `abcd`.
fn retyped(secret: &str) -> impl Iterator<Item = String> {
    let is_scalar = secret.len() <= MAX_SCALAR && !secret.contains('\n');
    let loaded = is_scalar.then(|| saltmarsh_sls::yaml::load(secret, "").ok()).flatten();
    let loaded = loaded.filter(|value| match value {
        Value::String(text) => text.len() >= MIN_PART,
        other => matches!(other, Value::Int(_) | Value::Float(_)),
    });
    let float = || secret.parse().ok().filter(|it: &f64| it.is_normal()).map(Value::Float);
    let parsed = secret.parse().ok().map(Value::Int).or_else(float);
    loaded.into_iter().chain(parsed).map(|value| value.to_string())
}

fn base64_forms(secret: &str) -> Vec<String> {
    let trimmed = secret.trim();
    let mut forms =
        Vec::from([secret, trimmed, &format!("{trimmed}\n")].map(|it| BASE64_STANDARD.encode(it)));
    for fragment in base64_fragments(trimmed) {
        forms.extend([fragment.replace('+', "-").replace('/', "_"), fragment]);
    }
    forms
}

/// As JSON, Python, YAML, a shell, a URL, HTML and a regular expression would quote it. Folding
/// finds these too, but not the quotes at a secret's ends, nor one that is little but quotes.
fn escaped(secret: &str) -> Vec<String> {
    let inside = |quoted: String| quoted.get(1..quoted.len() - 1).unwrap_or_default().to_owned();
    let json = |text: &str| inside(serde_json::Value::from(text).to_string());
    let utf16 = |c: char| {
        c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect::<String>()
    };
    let escape_where = |text: &str, needs: fn(char) -> bool| -> String {
        text.chars().map(|c| if needs(c) { utf16(c) } else { c.into() }).collect()
    };
    let percent = |byte: u8| match byte {
        b'-' | b'.' | b'_' | b'~' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    let url: String = secret.bytes().map(percent).collect();
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
    let in_pattern = |c: char| match "()[]{}?*+-|^$\\.&~#".contains(c) || c.is_ascii_whitespace() {
        true => format!("\\{c}"),
        false => c.into(),
    };
    vec![
        entities.iter().fold(secret.to_owned(), |text, (sign, entity)| text.replace(*sign, entity)),
        secret.chars().map(in_pattern).collect(),
        json(secret),
        json(&json(secret)),
        escape_where(&json(secret), |c| !c.is_ascii()),
        escape_where(&json(secret), |c| !c.is_ascii() || "<>&'".contains(c)),
        inside(format!("{:#}", Value::from(secret))),
        secret.replace('\'', "''"),
        secret.replace('\'', r"'\''"),
        secret.replace('\'', r#"'"'"'"#),
        url.replace("%2F", "/"),
        url.replace("%20", "+"),
        url,
    ]
}

/// Inside a longer text the secret may start at any of three places in a base64 group. Each
/// fragment is the characters that the secret alone decides.
fn base64_fragments(secret: &str) -> impl Iterator<Item = String> {
    (0..3).filter_map(move |shift: usize| {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..shift], secret.as_bytes()].concat());
        let fragment = encoded.get((shift * 8).div_ceil(6)..(shift + secret.len()) * 8 / 6)?;
        (fragment.len() >= MIN_PART).then(|| fragment.to_owned())
    })
}
