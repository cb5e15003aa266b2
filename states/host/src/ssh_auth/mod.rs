//! `ssh_auth.*`

pub mod absent;
pub mod manage;
pub mod present;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use saltmarsh_host_modules::accounts::User;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, arguments};

use crate::Controller;
use crate::arguments::{Line, Validation, ensure, joined};
use crate::editing::{Document, appended};
use crate::sources::{Source, Sources};
use crate::ssh_key::{KeyKind, PublicKey, first_word};

arguments! {
    pub struct Authorization {
        /// The key: a whole line of authorized_keys, or only its base64 part.
        name: Line,
        /// The user whose keys these are.
        user: String,
        /// The key's type, unless `name` has it.
        enc: KeyKind = KeyKind("ssh-rsa".into()),
        /// The key's comment, unless `name` has one.
        comment: Line = "".into(),
        /// Options such as `no-pty`, unless `name` has some.
        options: Vec<Line>,
        /// A file of keys, to use instead of `name`.
        source: Option<Source>,
        /// The file, from the user's home. `%u` is the user and `%h` the home.
        config: String = ".ssh/authorized_keys".into(),
        /// Has no effect: keys are compared whole.
        fingerprint_hash_type: Option<String>,
    }
}

impl Authorization {
    fn source(&self) -> Option<&Source> {
        self.source.as_ref().filter(|source| !source.url.is_empty())
    }

    fn validate(&self) -> Validation {
        let options = joined(&self.options, ",");
        let message = "`options` may hold white space only between double quotes";
        ensure(
            first_word(&format!("{options} key")).1 == "key" || options.is_empty(),
            "options",
            message,
        )
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Sources> {
        Sources::optional(self.source(), controller)
    }

    /// `line` is a whole line of authorized_keys, or only its base64 part.
    fn key(&self, line: &str) -> PublicKey {
        let options = joined(&self.options, ",");
        let mut key = PublicKey::parse(line).unwrap_or_else(|| {
            let (key, comment) = first_word(line);
            let (kind, key, comment) = (self.enc.0.clone(), key.into(), comment.into());
            PublicKey { prefix: String::new(), kind, key, comment }
        });
        for (own, given) in [(&mut key.prefix, &options), (&mut key.comment, &self.comment.0)] {
            if own.is_empty() {
                own.clone_from(given);
            }
        }
        key
    }

    fn keys(&self, sources: &Sources, host: &Observer<'_>) -> Result<Vec<PublicKey>> {
        let Some(source) = self.source() else { return Ok(vec![self.key(&self.name)]) };
        let options = joined(&self.options, ",");
        let text = host.read(&sources.find(host)?.contents)?;
        let mut keys =
            Vec::from_iter(String::from_utf8_lossy(&text).lines().filter_map(PublicKey::parse));
        for key in keys.iter_mut().filter(|_| !options.is_empty()) {
            key.prefix.clone_from(&options);
        }
        if keys.is_empty() {
            return Err(Failure::new(format!("{} holds no public key", source.url)));
        }
        Ok(keys)
    }

    fn file(&self, user: &User, host: &Observer<'_>) -> Result<Document> {
        Document::private_to(user, &self.path(user)?, host)
    }

    fn path(&self, user: &User) -> Result<PathBuf> {
        let (mut path, mut characters) = (String::new(), self.config.chars());
        while let Some(character) = characters.next() {
            match (character == '%').then(|| characters.next()) {
                None | Some(Some('%')) => path.push(character),
                Some(Some('u')) => path += &user.name,
                Some(Some('U')) => path += &user.uid.to_string(),
                Some(Some('h')) => path += &user.home.to_string_lossy(),
                Some(_) => return Err(Failure::new("`config` knows only %u, %U, %h and %%")),
            }
        }
        Ok(user.home.join(path))
    }
}

/// A key that `text` has with other options or another comment gets a new line in its place.
/// Of a key that is wanted twice, the first gives the place and the last the line.
fn with_keys(text: String, keys: &[PublicKey]) -> Result<String> {
    keys.iter().try_for_each(|key| key.bytes().map(drop))?;
    let line_of = |key: &PublicKey| format!("{} {}\n", key.without_comment(), key.comment);
    let wanted: HashMap<&str, &PublicKey> = keys.iter().map(|it| (it.key.as_str(), it)).collect();
    let (mut updated, mut placed) = (String::new(), HashSet::new());
    for line in text.split_inclusive('\n') {
        let old = PublicKey::parse(line);
        let new = old.as_ref().and_then(|old| wanted.get(old.key.as_str()).copied());
        placed.extend(new.map(|new| &new.key));
        match new.filter(|&new| old.as_ref() != Some(new)) {
            Some(new) => updated += &line_of(new),
            None => updated += line,
        }
    }
    let missing = keys.iter().filter(|it| placed.insert(&it.key));
    Ok(appended(&updated, &missing.map(|it| line_of(wanted[it.key.as_str()])).collect::<String>()))
}

/// The base64 part of each.
fn bare_keys(keys: &[PublicKey]) -> HashSet<&str> {
    keys.iter().map(|it| it.key.as_str()).collect()
}
