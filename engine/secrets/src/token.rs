//! An encrypted value as it stands in a file: `ENC[age,BASE64]`, a whole age message on one line.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};

pub const OPENING: &str = "ENC[age,";

pub fn wrap(message: &[u8]) -> String {
    format!("{OPENING}{}]", BASE64_STANDARD.encode(message))
}

pub fn unwrap(token: &str) -> Result<Vec<u8>, String> {
    let encoded = token.strip_prefix(OPENING).and_then(|rest| rest.strip_suffix(']'));
    encoded
        .and_then(|encoded| BASE64_STANDARD.decode(encoded).ok())
        .ok_or_else(|| "the secret is damaged".into())
}

/// Replaces each stretch from `opening` to `closing`, both included. An error comes with the
/// stretch that caused it.
pub fn replace_each(
    text: &str,
    (opening, closing): (&str, &str),
    mut replace: impl FnMut(&str) -> Result<String, String>,
) -> Result<String, (Range<usize>, String)> {
    let (mut replaced, mut done) = (String::new(), 0);
    while let Some(start) = text[done..].find(opening).map(|offset| done + offset) {
        let length = text[start..]
            .find(closing)
            .ok_or((start..text.len(), "the secret is cut short".to_owned()))?;
        let stretch = start..start + length + closing.len();
        replaced += &text[done..start];
        done = stretch.end;
        replaced += &replace(&text[stretch.clone()]).map_err(|cause| (stretch, cause))?;
    }
    Ok(replaced + &text[done..])
}

pub fn replace_tokens(
    text: &str,
    replace: impl FnMut(&str) -> Result<String, String>,
) -> Result<String, (Range<usize>, String)> {
    replace_each(text, (OPENING, "]"), replace)
}
