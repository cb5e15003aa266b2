//! Where a file comes from: the file roots, or the host itself.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Checksum, Contents, LastLink};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Blob, Failure, Map, Value, arguments};
use serde::{Deserialize, Serialize};

use super::Templating;
use crate::{Controller, Template};

/// One place to look. In a list it may be written `{url: hash}`.
#[derive(Clone, Debug)]
pub struct Source {
    pub url: String,
    hash: Option<String>,
}

impl FromArgument for Source {
    fn kind() -> String {
        "salt:// URL or path".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        match (value, value.as_map().and_then(|map| map.first().filter(|_| map.len() == 1))) {
            (Value::String(url), _) => Ok(Self::new(url)),
            (_, Some((url, hash))) => {
                Ok(Self { url: url.to_string(), hash: Some(hash.to_string()) })
            }
            _ => Err(expected("a salt:// URL or a path", value)),
        }
    }
}

impl Source {
    pub fn new(url: &str) -> Self {
        Self { url: url.to_owned(), hash: None }
    }

    /// The path on the host, or `None` for a `salt://` URL.
    pub fn host_path(&self) -> Result<Option<&Path>> {
        match self.url.split_once("://") {
            Some(("salt", _)) => Ok(None),
            Some(("file", path)) => Ok(Some(Path::new(path))),
            Some((scheme, _)) if !self.url.starts_with('/') => Err(Failure::new(format!(
                "{scheme}:// sources are not supported; use salt:// or a path on the host"
            ))),
            _ => Ok(Some(Path::new(&self.url))),
        }
    }

    pub fn file_name(&self) -> &str {
        let without_query = self.url.split('?').next().unwrap_or_default();
        without_query.rsplit('/').next().unwrap_or_default()
    }

    pub fn read(&self, controller: &dyn Controller) -> Result<Option<Vec<u8>>> {
        match self.host_path()? {
            Some(path) => controller.read_host_file(path),
            None => controller.file(&self.url)?.map(|blob| controller.read(blob)).transpose(),
        }
    }

    /// The source, rendered if it is a template.
    pub fn read_rendered(
        &self,
        templating: &Templating,
        variables: &Map,
        controller: &dyn Controller,
    ) -> Result<Option<Vec<u8>>> {
        if !templating.is_on() {
            return self.read(controller);
        }
        let variables = variables.clone().with("source", &self.url);
        let render = |template: Template<'_>| templating.render(template, variables, controller);
        let rendered = match self.host_path()? {
            None => controller.file(&self.url)?.map(|_| render(Template::File(&self.url))),
            Some(path) => controller.read_host_file(path)?.map(|bytes| {
                let not_text = |_| Failure::new(format!("the template {} is not UTF-8", self.url));
                render(Template::Text(std::str::from_utf8(&bytes).map_err(not_text)?))
            }),
        };
        Ok(rendered.transpose()?.map(String::into_bytes))
    }

    /// The permission bits of a `salt://` file.
    pub fn mode(&self, controller: &dyn Controller) -> Result<Option<u32>> {
        let Some(folder) = self.url.rfind('/').and_then(|at| self.url.get(..=at)) else {
            return Ok(None);
        };
        let tree = controller.tree(folder)?.unwrap_or_default();
        Ok(tree.iter().find(|entry| entry.path == self.file_name()).map(|entry| entry.mode))
    }
}

arguments! {
    pub struct SourceHash {
        /// The hash that the source must have, as `sha256=HEX` or bare digits; or a file of hashes.
        source_hash: Option<String>,
        /// The name to look for in a file of hashes, if not the source's.
        source_hash_name: Option<String>,
        /// Does not check `source_hash`.
        skip_verify: bool = false,
        /// Has no effect: no copy of a source is ever kept on the host.
        keep_source: bool = true,
    }
}

impl SourceHash {
    pub fn none() -> Self {
        Self { source_hash: None, source_hash_name: None, skip_verify: true, keep_source: false }
    }

    fn checksum(&self, source: &Source, controller: &dyn Controller) -> Result<Option<Checksum>> {
        let given = source.hash.as_ref().or(self.source_hash.as_ref());
        let Some(given) = given.filter(|hash| !hash.is_empty() && !self.skip_verify) else {
            return Ok(None);
        };
        if !given.contains('/') {
            let malformed = || Failure::new(format!("`source_hash` is not a hash: {given}"));
            return Checksum::parse(given).map(Some).ok_or_else(malformed);
        }
        let list = Source::new(given).read(controller)?;
        let list = list.ok_or_else(|| Failure::missing(format!("{given} does not exist")))?;
        let name = self.source_hash_name.as_deref().unwrap_or(source.file_name());
        let unlisted = || Failure::new(format!("{given} has no hash for {name}"));
        find_checksum(&String::from_utf8_lossy(&list), name).map(Some).ok_or_else(unlisted)
    }
}

/// Reads the output of `sha256sum` and its kin, in GNU or BSD form, or a lone hash.
fn find_checksum(list: &str, name: &str) -> Option<Checksum> {
    let words = |line| str::split(line, [' ', '\t', '(', ')', '*']);
    let names_it = |word: &str| word == name || word.rsplit('/').next() == Some(name);
    let line = list.lines().find(|line| words(line).any(names_it));
    line.map_or_else(|| Checksum::parse(list), |line| words(line).find_map(Checksum::parse))
}

/// What the controller made of a list of sources. The first that exists is used.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Sources {
    /// Those that only the host can look for, up to the first that the controller holds.
    on_host: Vec<(PathBuf, Option<Checksum>)>,
    /// That one, with its place in the list.
    pub held: Option<(usize, Blob)>,
    /// Its mode, for a state that asks for it.
    pub held_mode: Option<u32>,
}

/// The source that is used.
pub struct Found {
    pub contents: Contents,
    pub mode: Option<u32>,
}

impl Sources {
    pub fn of(blob: Blob) -> Self {
        Self { held: Some((0, blob)), ..Self::default() }
    }

    pub fn supply(
        sources: &[Source],
        hash: &SourceHash,
        template: Option<(&Templating, &Map)>,
        controller: &dyn Controller,
    ) -> Result<Self> {
        let template = template.filter(|(templating, _)| templating.is_on());
        let mut supplied = Self::default();
        for (index, source) in sources.iter().enumerate() {
            let blob = match (template, source.host_path()?) {
                (Some((templating, variables)), _) => source
                    .read_rendered(templating, variables, controller)?
                    .map(|bytes| controller.store(bytes)),
                (None, None) => controller.file(&source.url)?,
                (None, Some(path)) => {
                    supplied.on_host.push((path.to_owned(), hash.checksum(source, controller)?));
                    None
                }
            };
            let Some(blob) = blob else { continue };
            if let Some(checksum) = hash.checksum(source, controller)? {
                let bytes = source.read(controller)?.unwrap_or_default();
                checksum.verify(&source.url, |hasher| {
                    hasher.write_all(&bytes).map_err(|error| Failure::new(error.to_string()))
                })?;
            }
            supplied.held = Some((index, blob));
            break;
        }
        if supplied.is_empty() { Err(Self::none_of(sources)) } else { Ok(supplied) }
    }

    pub fn none_of(sources: &[Source]) -> Failure {
        let urls: Vec<&str> = sources.iter().map(|source| source.url.as_str()).collect();
        let message = match urls.as_slice() {
            [url] => format!("the source {url} does not exist"),
            _ => format!("none of the sources exists: {}", urls.join(", ")),
        };
        // Nothing that a run does can add to the file roots.
        let may_come = sources.iter().any(|source| matches!(source.host_path(), Ok(Some(_))));
        if may_come { Failure::missing(message) } else { Failure::new(message) }
    }

    pub fn is_empty(&self) -> bool {
        self.on_host.is_empty() && self.held.is_none()
    }

    /// See [`Controller::expect`].
    pub fn expect(&self, path: Option<&Path>, controller: &dyn Controller) {
        if let Some((_, blob)) = self.held {
            controller.expect(blob, path);
        }
    }

    pub fn find(&self, host: &Observer<'_>) -> Result<Found> {
        for (path, checksum) in &self.on_host {
            let located = host.locate(path, LastLink::Follow)?;
            let Some(entry) = located.entry else { continue };
            let contents = host.contents_of(&located.path)?;
            if let Some(checksum) = checksum {
                checksum.verify(&path.to_string_lossy(), |sink| host.stream(&contents, sink))?;
            }
            return Ok(Found { contents, mode: Some(entry.mode) });
        }
        let (_, blob) = self.held.ok_or_else(|| {
            let paths = self.on_host.iter().map(|(path, _)| Source::new(&path.to_string_lossy()));
            Self::none_of(&paths.collect::<Vec<_>>())
        })?;
        Ok(Found { contents: Contents::Blob(blob), mode: self.held_mode })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_hash_by_name_and_never_takes_another_files() {
        let (a, b) = ("a".repeat(64), "B".repeat(32));
        let list = format!("{a} *dist/app.tar\nMD5 (lib.tar) = {b}\n");
        assert_eq!(find_checksum(&list, "app.tar").unwrap().hex, a);
        assert_eq!(find_checksum(&list, "lib.tar").unwrap().hex, b.to_lowercase());
        assert_eq!(find_checksum(&list, "other.tar"), None);
        assert_eq!(find_checksum(&format!("{a}\n"), "other.tar").unwrap().hex, a);
    }
}
