use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use saltmarsh_host_modules::files::Checksum;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Failure, Value, arguments};
use sha1::{Digest, Sha1};

use super::{KnownHost, hashed};
use crate::arguments::{Validation, Word, at_most_one, ensure};
use crate::editing::{Document, appended};
use crate::ssh_key::{KeyKind, PublicKey};
use crate::{Diff, State};

arguments! {
    /// Records another host's SSH key.
    ///
    /// Without `key`, the host is asked for its keys, and only one with the `fingerprint` is
    /// taken. With neither, its keys are trusted once and never replaced.
    ///
    /// ```yaml
    /// git.example.org:
    ///   ssh_known_hosts.present:
    ///     - enc: ssh-ed25519
    ///     - key: AAAAC3NzaC1lZDI1NTE5AAAAIDBkZXBsb3kta2V5LWZvci10aGUtZXhhbXBsZXMh
    /// ```
    pub struct Present {
        host: KnownHost,
        /// The key, in base64. It needs `enc`.
        key: Option<Word>,
        /// The key's type.
        enc: Option<KeyKind>,
        /// The key's fingerprint: `SHA256:...` as ssh prints it, or pairs of hex digits.
        fingerprint: Option<Fingerprint>,
        /// Has no effect: a fingerprint's length tells its hash.
        fingerprint_hash_type: Option<String>,
        /// Writes a hash instead of the host's name.
        hash_known_hosts: bool = true,
    }
}

#[derive(Clone, Debug)]
pub struct Fingerprint(Checksum);

impl FromArgument for Fingerprint {
    fn kind() -> String {
        "fingerprint".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let text = String::from_argument(value)?;
        let hex = match text.strip_prefix("SHA256:") {
            Some(encoded) => (BASE64_STANDARD_NO_PAD.decode(encoded).unwrap_or_default().iter())
                .map(|byte| format!("{byte:02x}"))
                .collect(),
            None => text.trim_start_matches("MD5:").replace(':', ""),
        };
        Checksum::parse(&hex).map(Self).ok_or_else(|| expected("a key's fingerprint", value))
    }
}

impl Present {
    fn accepts(&self, key: &PublicKey) -> bool {
        let has_fingerprint = |Fingerprint(checksum): &Fingerprint| {
            key.bytes().is_ok_and(|bytes| checksum.matches(&bytes))
        };
        self.enc.as_ref().is_none_or(|kind| kind.0 == key.kind)
            && self.key.as_ref().is_none_or(|wanted| wanted.0 == key.key)
            && self.fingerprint.as_ref().is_none_or(has_fingerprint)
    }

    fn scan(&self, host: &Observer<'_>) -> Result<Vec<PublicKey>> {
        let KnownHost { name, port, .. } = &self.host;
        let scan = Command::new("ssh-keyscan").args(["-p", &port.to_string(), "--", name]);
        let output = host.probe(&scan)?;
        let mut keys = Vec::from_iter(output.stdout_text().lines().filter_map(PublicKey::parse));
        if keys.is_empty() {
            let said = format!("{name} gave no keys on port {port}\n{}", output.stderr_text());
            return Err(Failure::missing(said.trim_end()));
        }
        keys.retain(|key| self.accepts(key));
        keys.sort_by(|a, b| a.kind.cmp(&b.kind));
        if keys.is_empty() {
            return Err(Failure::new(format!("no key of {name} has this type and fingerprint")));
        }
        Ok(keys)
    }
}

impl State for Present {
    const NAME: &'static str = "ssh_known_hosts.present";
    type Supplied = ();
    /// With the keys to add.
    type Observed = (Document, Vec<PublicKey>);

    fn validate(&self) -> Validation {
        at_most_one(&[("key", self.key.is_some()), ("fingerprint", self.fingerprint.is_some())])?;
        ensure(self.key.is_none() || self.enc.is_some(), "key", "`key` needs `enc`")?;
        self.host.validate()
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let file = self.host.file(host)?;
        let mut known = file.text_or_nothing().lines().filter_map(|line| self.host.key_in(line));
        let new = match (&self.key, &self.enc) {
            _ if known.any(|key| self.accepts(&key)) => Vec::new(),
            (Some(Word(key)), Some(KeyKind(kind))) => {
                vec![PublicKey { kind: kind.clone(), key: key.clone(), ..PublicKey::default() }]
            }
            _ => self.scan(host)?,
        };
        Ok((file, new))
    }

    fn diff(&self, (file, new): Self::Observed) -> Result<Diff> {
        let is_replaced = |old: &PublicKey| new.iter().any(|key| key.kind == old.kind);
        let mut text = self.host.forget(file.text_or_nothing(), is_replaced);
        for key in new {
            // Not random, so that a plan and its apply write the same line.
            let salt = Sha1::new_with_prefix(key.bytes()?).chain_update(&text).finalize();
            let label = self.host.label();
            let prefix = if self.hash_known_hosts { hashed(&label, &salt) } else { label };
            text = appended(&text, &(PublicKey { prefix, ..key }.without_comment() + "\n"));
        }
        file.rewrite(&text)
    }
}
