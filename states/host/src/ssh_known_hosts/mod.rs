//! `ssh_known_hosts.*`

pub mod absent;
pub mod present;

use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;
use sha1::{Digest, Sha1};

use crate::arguments::{Validation, Word, ensure};
use crate::editing::Document;
use crate::ssh_key::PublicKey;

const HASHED: &str = "|1|";

arguments! {
    pub struct KnownHost {
        /// The host's name or address.
        name: Word,
        /// The port of its sshd.
        port: u16 = 22,
        /// The user who is to know it. By default all users do.
        user: Option<String>,
        /// The file. By default `.ssh/known_hosts` in the user's home, or else
        /// /etc/ssh/ssh_known_hosts.
        config: Option<PathBuf>,
    }
}

impl KnownHost {
    fn validate(&self) -> Validation {
        let is_rooted =
            self.user.is_some() || self.config.as_ref().is_none_or(|it| it.is_absolute());
        ensure(is_rooted, "config", "without `user`, `config` must be an absolute path")?;
        ensure(!self.name.contains(','), "name", "`name` must be one host")
    }

    fn file(&self, host: &Observer<'_>) -> Result<Document> {
        let config = |usual: &str| self.config.clone().unwrap_or_else(|| usual.into());
        let Some(user) = &self.user else {
            return Document::with_parents(config("/etc/ssh/ssh_known_hosts"), host);
        };
        let user = host.known_user(user)?;
        Document::private_to(&user, &user.home.join(config(".ssh/known_hosts")), host)
    }

    /// As ssh looks it up.
    fn label(&self) -> String {
        let name = self.name.to_lowercase();
        if self.port == 22 { name } else { format!("[{name}]:{}", self.port) }
    }

    fn is(&self, name: &str) -> bool {
        let salt = name.strip_prefix(HASHED).and_then(|rest| rest.split('|').next());
        match salt.and_then(|salt| BASE64_STANDARD.decode(salt).ok()) {
            Some(salt) => name == hashed(&self.label(), &salt),
            None => name.eq_ignore_ascii_case(&self.label()),
        }
    }

    fn key_in(&self, line: &str) -> Option<PublicKey> {
        PublicKey::parse(line).filter(|key| key.prefix.split(',').any(|name| self.is(name)))
    }

    /// `text` without those keys of this host that `goes` picks. Other hosts on a line stay.
    fn forget(&self, text: &str, goes: impl Fn(&PublicKey) -> bool) -> String {
        let keep = |line: &str| {
            let Some(key) = self.key_in(line).filter(&goes) else { return Some(line.to_owned()) };
            let others = Vec::from_iter(key.prefix.split(',').filter(|name| !self.is(name)));
            (!others.is_empty()).then(|| line.replacen(&key.prefix, &others.join(","), 1))
        };
        text.split_inclusive('\n').filter_map(keep).collect()
    }
}

/// A name as `HashKnownHosts` writes it: its HMAC-SHA1, keyed with the salt.
fn hashed(name: &str, salt: &[u8]) -> String {
    let keyed = |pad: u8| {
        let key = salt.iter().copied().chain(std::iter::repeat(0)).take(64);
        Sha1::new_with_prefix(Vec::from_iter(key.map(|byte| byte ^ pad)))
    };
    let hash = keyed(0x5c).chain_update(keyed(0x36).chain_update(name).finalize()).finalize();
    format!("{HASHED}{}|{}", BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(hash))
}
