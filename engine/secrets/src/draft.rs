//! A file while it is edited, with each secret in the clear as `DEC["a JSON string"]`.

use std::collections::HashMap;
use std::ops::Range;

use crate::{Identity, Recipients, token};

const OPENING: &str = "DEC[";

pub struct Draft {
    pub text: String,
    /// The ciphertexts that each value had, the first of them last.
    ciphertexts: HashMap<String, Vec<String>>,
    /// Such as the `CO` of a `CODEC[` that was in the file, and marks no secret.
    plain_words: Vec<String>,
}

impl Draft {
    /// An error comes with the stretch of `stored` that caused it.
    pub fn open(stored: &str, identity: &Identity) -> Result<Self, (Range<usize>, String)> {
        let mut ciphertexts: HashMap<String, Vec<String>> = HashMap::new();
        let text = token::replace_tokens(stored, |token| {
            let plain = identity.decrypt(token)?;
            ciphertexts.entry(plain.clone()).or_default().insert(0, token.to_owned());
            Ok(format!("{OPENING}{}]", serde_json::Value::from(plain)))
        })?;
        let uses = |text: &str, word: &str| words_before(text).filter(|it| *it == word).count();
        let is_plain = |word: &&str| !word.is_empty() && uses(&text, word) == uses(stored, word);
        let plain_words = words_before(stored).filter(is_plain).map(str::to_owned).collect();
        Ok(Self { text, ciphertexts, plain_words })
    }

    /// A value that was not edited keeps its ciphertext, so that a diff shows what changed.
    pub fn seal(mut self, edited: &str, recipients: &Recipients) -> Result<String, String> {
        let (mut sealed, mut rest) = (String::new(), edited);
        while let Some((before, marked)) = rest.split_once(OPENING) {
            if self.plain_words.iter().any(|word| word == last_word(before)) {
                sealed.extend([before, OPENING]);
                rest = marked;
                continue;
            }
            let (plain, after) = split_value(marked).ok_or_else(|| {
                let line = edited[..edited.len() - marked.len()].matches('\n').count() + 1;
                format!("the secret on line {line} is not of the form DEC[\"a JSON string\"]")
            })?;
            let kept = self.ciphertexts.get_mut(&plain).and_then(Vec::pop);
            sealed += before;
            sealed += &kept.map_or_else(|| recipients.encrypt(&plain), Ok)?;
            rest = after;
        }
        Ok(sealed + rest)
    }
}

fn words_before(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(OPENING).map(|(at, _)| last_word(&text[..at]))
}

fn last_word(text: &str) -> &str {
    text.rsplit(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap_or_default()
}

/// The JSON string that `text` starts with, and what follows its `]`.
fn split_value(text: &str) -> Option<(String, &str)> {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    let plain = strings.next()?.ok().filter(|_| text.starts_with('"'))?;
    Some((plain, text.get(strings.byte_offset()..)?.strip_prefix(']')?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_keep_their_own_ciphertexts() {
        let identity = Identity::generate();
        let recipients = identity.recipients();
        let [first, second] = [(); 2].map(|()| recipients.encrypt("a \"b\" DEC[]\n").unwrap());
        let stored = format!("one: {first}\ntwo: {second}\n");
        let draft = Draft::open(&stored, &identity).unwrap();
        let text = draft.text.clone();
        assert!(text.starts_with(r#"one: DEC["a \"b\" DEC[]\n"]"#), "{text}");
        assert_eq!(draft.seal(&text, &recipients), Ok(stored));
    }

    #[test]
    fn a_word_that_only_ends_like_the_mark_is_left_alone() {
        let identity = Identity::generate();
        let recipients = identity.recipients();
        let secret = recipients.encrypt("hidden").unwrap();
        let stored = format!("a: CODEC[0] CODEC[\"x\"]\nb: user{secret}\n");
        let draft = Draft::open(&stored, &identity).unwrap();
        let text = draft.text.clone();
        assert_eq!(draft.seal(&text, &recipients), Ok(stored));
    }

    #[test]
    fn a_malformed_value_is_named_by_its_line() {
        let identity = Identity::generate();
        for malformed in ["DEC[bare]", "DEC[ \"a\"]", "DEC[\"a\"", "DEC[\"a]", "DEC["] {
            let edited = format!("fine: DEC[\"a\"]\nbad: {malformed}");
            let sealed = Draft::open("", &identity).unwrap().seal(&edited, &identity.recipients());
            assert!(sealed.unwrap_err().contains("line 2"), "{malformed}");
        }
    }
}
