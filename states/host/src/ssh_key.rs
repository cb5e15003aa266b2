//! SSH public keys, as authorized_keys and known_hosts hold them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use saltmarsh_host_modules::Result;
use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Failure, Value, cut};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PublicKey {
    /// What comes before the key: options in authorized_keys, host names in known_hosts.
    pub prefix: String,
    pub kind: String,
    /// In base64.
    pub key: String,
    pub comment: String,
}

impl PublicKey {
    /// `None` for a comment, or anything else that is no key.
    pub fn parse(line: &str) -> Option<Self> {
        let (first, rest) = first_word(line);
        // A host's name may start as a key's type does.
        let (prefix, (kind, rest)) = if is_kind(first) && !is_kind(first_word(rest).0) {
            ("", (first, rest))
        } else {
            (first, first_word(rest))
        };
        let (key, comment) = first_word(rest);
        (is_kind(kind) && !key.is_empty() && !prefix.starts_with('#')).then(|| Self {
            prefix: prefix.into(),
            kind: kind.into(),
            key: key.into(),
            comment: comment.into(),
        })
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        let bytes = BASE64_STANDARD.decode(&self.key).ok().filter(|bytes| !bytes.is_empty());
        bytes.ok_or_else(|| {
            Failure::new(format!("`{}` is not a public key", cut::start(&self.key, 40)))
        })
    }

    /// The prefix, the kind and the key.
    pub fn without_comment(&self) -> String {
        format!("{} {} {}", self.prefix, self.kind, self.key).trim_start().to_owned()
    }
}

fn is_kind(word: &str) -> bool {
    ["ssh-", "ecdsa-", "sk-"].iter().any(|start| word.starts_with(start))
}

/// Splits at the first white space outside double quotes.
pub fn first_word(text: &str) -> (&str, &str) {
    let (text, mut quoted, mut escaped) = (text.trim(), false, false);
    let ends_word = |c: char| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\';
        c.is_whitespace() && !quoted
    };
    let (word, rest) = text.split_once(ends_word).unwrap_or((text, ""));
    (word, rest.trim_start())
}

/// Such as `ssh-ed25519`, or one of Salt's short forms.
#[derive(Clone, Debug)]
pub struct KeyKind(pub String);

impl FromArgument for KeyKind {
    fn kind() -> String {
        "key type".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let given = crate::arguments::Word::from_argument(value)?;
        let full = match &*given {
            "r" | "rsa" => "ssh-rsa",
            "d" | "dsa" | "dss" => "ssh-dss",
            "e" | "ecdsa" => "ecdsa-sha2-nistp256",
            "ed25519" => "ssh-ed25519",
            full if is_kind(full) => full,
            _ => return Err(expected("a key type such as ssh-ed25519", value)),
        };
        Ok(Self(full.into()))
    }

    fn show(&self) -> Option<String> {
        Some(self.0.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_type_inside_an_option_is_not_the_key() {
        let options = r#"command="ssh-add \" ssh-rsa x",no-pty"#;
        let key = PublicKey::parse(&format!("{options}  ssh-ed25519 AAAA my laptop")).unwrap();
        assert_eq!([key.prefix, key.key, key.comment], [options, "AAAA", "my laptop"]);
        assert_eq!(PublicKey::parse("ssh-gateway ssh-rsa AAAA").unwrap().prefix, "ssh-gateway");
        assert_eq!(PublicKey::parse("# ssh-rsa AAAA"), None);
    }

    #[test]
    fn an_empty_key_is_none() {
        assert!(PublicKey::default().bytes().is_err());
    }
}
