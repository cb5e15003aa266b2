//! The keys that an apt repository is signed with.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Access, Contents, FileAction, LastLink, Located};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::{FromArgument, Url, expected};
use saltmarsh_model::{Failure, Value, arguments};

use super::openpgp::{self, Key};
use crate::arguments::{Validation, Word, at_most_one, ensure};
use crate::editing::Steps;
use crate::sources::{Source, Sources};
use crate::{Controller, Diff};

pub const TRUSTED: &str = "/etc/apt/trusted.gpg.d";

arguments! {
    pub struct Keys {
        /// apt: the repository's public key, armored or not.
        key_url: Option<Source>,
        /// apt: the same, as text.
        key_text: Option<String>,
        /// apt: the fingerprints of keys to get from `keyserver`. No other key is taken from it.
        keyid: Vec<KeyId>,
        /// apt: the key server, which the controller asks.
        keyserver: Url<Option<Word>>,
        /// apt: if false, `key_url` may not be plain http.
        allow_insecure_key: bool = true,
        /// Has no effect: `apt-key` is never used.
        aptkey: Option<bool>,
    }
}

/// A fingerprint or the end of one, in lower case.
#[derive(Clone, Debug)]
pub struct KeyId(String);

impl FromArgument for KeyId {
    fn kind() -> String {
        "fingerprint".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let digits = match value.as_int() {
            // YAML has read `0x...` as a number, unless it has the length of an id as it is.
            Some(number) if ![8, 16].contains(&number.to_string().len()) => format!("{number:08x}"),
            _ => value.to_string().to_lowercase().trim_start_matches("0x").replace(' ', ""),
        };
        let is_id = digits.len() >= 8 && digits.chars().all(|c| c.is_ascii_hexdigit());
        is_id.then_some(Self(digits)).ok_or_else(|| expected("a key's fingerprint", value))
    }
}

/// A keyring that lacks what it is to hold.
pub struct KeyFile {
    target: Located,
    keys: Vec<Key>,
}

impl Keys {
    pub fn validate(&self) -> Validation {
        let has_ids = !self.keyid.is_empty();
        at_most_one(&[
            ("key_url", self.key_url.is_some()),
            ("key_text", self.key_text.is_some()),
            ("keyid", has_ids),
        ])?;
        ensure(!has_ids || self.keyserver.is_some(), "keyid", "`keyid` needs `keyserver`")?;
        let is_insecure = self.key_url.as_ref().is_some_and(|it| it.url.starts_with("http:"));
        ensure(self.allow_insecure_key || !is_insecure, "key_url", "`key_url` is plain http")
    }

    pub fn supply(&self, controller: &dyn Controller) -> Result<Vec<Sources>> {
        if let Some(text) = &self.key_text {
            return Ok(vec![Sources::of(controller.store(text.clone().into_bytes()))]);
        }
        let server = self.keyserver.as_deref().map(web_address).unwrap_or_default();
        let lookup = |KeyId(id): &KeyId| {
            Source::new(&format!("{server}/pks/lookup?op=get&options=mr&search=0x{id}"))
        };
        let sources = self.key_url.iter().cloned().chain(self.keyid.iter().map(lookup));
        sources.map(|source| Sources::optional(Some(&source), controller)).collect()
    }

    fn is_asked_for(&self, key: &Key) -> bool {
        self.keyid.iter().any(|KeyId(id)| key.fingerprint.ends_with(id))
    }

    /// Keys that the file holds besides stay, as it may serve other repositories too.
    pub fn observe(
        &self,
        path: &Path,
        sources: &[Sources],
        host: &Observer<'_>,
    ) -> Result<Option<KeyFile>> {
        let mut wanted = Vec::new();
        for source in sources {
            let keys = openpgp::read(&host.read(&source.find(host)?.contents)?);
            let mut keys =
                keys.ok_or_else(|| Failure::new("the key is not an OpenPGP public key"))?;
            keys.retain(|key| self.keyid.is_empty() || self.is_asked_for(key));
            if keys.is_empty() {
                return Err(Failure::new("the key server sent no primary key with that `keyid`"));
            }
            wanted.extend(keys);
        }
        if wanted.is_empty() {
            return Ok(None);
        }
        let mut keys =
            host.read_file(path)?.and_then(|file| openpgp::read(&file)).unwrap_or_default();
        if wanted.iter().all(|new| keys.iter().any(|old| old.packets == new.packets)) {
            return Ok(None);
        }
        keys.retain(|old| wanted.iter().all(|new| new.fingerprint != old.fingerprint));
        keys.extend(wanted);
        Ok(Some(KeyFile { target: host.locate(path, LastLink::Follow)?, keys }))
    }

    /// The files that make apt trust `keyid`, and no other key.
    pub fn trusted_files(&self, host: &Observer<'_>) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for path in
            host.glob(Path::new(TRUSTED).join("*"))?.iter().filter(|_| !self.keyid.is_empty())
        {
            let keys = host.read_file(path).ok().flatten().and_then(|file| openpgp::read(&file));
            if keys.is_some_and(|keys| keys.iter().all(|key| self.is_asked_for(key))) {
                found.push(host.locate(path, LastLink::Keep)?.path);
            }
        }
        Ok(found)
    }
}

/// A key server speaks HTTP, under schemes of its own.
fn web_address(server: &str) -> String {
    match server.trim_end_matches('/').split_once("://") {
        Some(("hkp", host)) if host.contains(':') => format!("http://{host}"),
        Some(("hkp", host)) => format!("http://{host}:11371"),
        Some(("hkps", host)) => format!("https://{host}"),
        Some((scheme, host)) => format!("{scheme}://{host}"),
        None => format!("https://{server}"),
    }
}

impl KeyFile {
    pub fn diff(self) -> Result<Diff> {
        let Self { target, keys } = self;
        let (mut steps, access) = (Steps::default(), Access::default());
        steps
            .changes
            .set("keys", Value::from_iter(keys.iter().map(|key| key.fingerprint.to_uppercase())));
        let packets = Vec::from_iter(keys.into_iter().flat_map(|key| key.packets));
        // apt goes by the file's name, and reads it as a user without rights.
        let is_armored = target.path.extension().is_some_and(|it| it == "asc");
        let contents = Contents::Bytes(if is_armored { openpgp::armor(&packets) } else { packets });
        steps.make_parents(&target, Some(&access.with_mode(Some(0o755))))?;
        let (path, access) = (target.path.clone(), access.with_mode(Some(0o644)));
        steps.push(FileAction::Write { path, contents, access, like: None });
        Ok(steps.finish("write", &target.path))
    }
}
