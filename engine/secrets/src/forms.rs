//! The shapes that a secret takes on its way through templates, files and commands.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use saltmarsh_model::Value;

/// A long form is also known by its pieces, as it may be wrapped or cut short.
const PIECE: usize = 16;
const PIECE_STEP: usize = 4;
/// A shorter line or fragment would match too much that is not secret.
const SHORTEST_PART: usize = 4;

pub fn of(secret: &str) -> Vec<Vec<u8>> {
    let trimmed = secret.trim();
    let mut forms = vec![secret.trim_end_matches('\n').to_owned(), trimmed.to_owned()];
    forms.extend(
        trimmed
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= SHORTEST_PART)
            .map(str::to_owned),
    );
    forms.extend(escaped(trimmed));
    for whole in [secret, trimmed, &format!("{trimmed}\n")] {
        forms.push(BASE64_STANDARD.encode(whole));
    }
    for fragment in base64_fragments(trimmed) {
        forms.extend([fragment.replace('+', "-").replace('/', "_"), fragment]);
    }
    if trimmed.len() >= SHORTEST_PART {
        forms.push(trimmed.bytes().map(|byte| format!("{byte:02x}")).collect());
    }
    forms.sort();
    forms.dedup();

    let long = forms.iter().filter(|form| form.len() > PIECE + PIECE_STEP);
    let pieces = long.flat_map(|form| {
        form.as_bytes()
            .windows(PIECE)
            .step_by(PIECE_STEP)
            .chain(form.as_bytes().rchunks(PIECE).take(1))
    });
    // Indentation and rules are not what makes a piece secret.
    let pieces = pieces.filter(|piece| {
        piece.iter().filter(|byte| !b" \t\n-=#".contains(byte)).count() >= PIECE / 2
    });
    pieces.chain(forms.iter().map(String::as_bytes)).map(<[u8]>::to_vec).collect()
}

/// As JSON, Python, YAML, a shell and a URL would quote it.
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
    vec![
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
        (fragment.len() >= SHORTEST_PART).then(|| fragment.to_owned())
    })
}
