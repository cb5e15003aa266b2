//! Where a file comes from: the file roots, a web server, or the host itself.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Checksum, Contents, LastLink};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Blob, Failure, Map, Value, url};
use serde::{Deserialize, Serialize};

use super::{SourceHash, Templating};
use crate::{Controller, Template};

/// One place to look. In a list it may be written `{url: hash}`.
#[derive(Clone, Debug)]
pub struct Source {
    /// Without the credentials that a download may have, so that messages can show it.
    pub url: String,
    /// As it was written.
    pub address: String,
    pub(super) hash: Option<String>,
}

impl FromArgument for Source {
    fn kind() -> String {
        "URL or path".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        match (value, value.as_map().and_then(|map| map.first().filter(|_| map.len() == 1))) {
            (Value::String(url), _) => Ok(Self::new(url)),
            (_, Some((url, hash))) => {
                Ok(Self { hash: Some(hash.to_string()), ..Self::new(&url.to_string()) })
            }
            _ => Err(expected("a URL or a path", value)),
        }
    }
}

impl Source {
    pub fn new(address: &str) -> Self {
        Self { url: url::without_secrets(address), address: address.to_owned(), hash: None }
    }

    pub fn is_web(&self) -> bool {
        url::is_web(&self.url)
    }

    /// The path on the host, or `None` for what the controller provides.
    pub fn host_path(&self) -> Result<Option<&Path>> {
        match self.url.split_once("://") {
            Some(("salt" | "http" | "https", _)) => Ok(None),
            Some(("file", path)) => Ok(Some(Path::new(path))),
            Some((scheme, _)) if !self.url.starts_with('/') => Err(Failure::new(format!(
                "{scheme}:// sources are not supported; use salt://, https:// or a path on the host"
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
            None => controller.file(&self.address)?.map(|blob| controller.read(blob)).transpose(),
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
            None if !self.is_web() => {
                controller.file(&self.url)?.map(|_| render(Template::File(&self.url)))
            }
            _ => self.read(controller)?.map(|bytes| {
                let not_text = |_| Failure::new(format!("the template {} is not UTF-8", self.url));
                render(Template::Text(std::str::from_utf8(&bytes).map_err(not_text)?))
            }),
        };
        Ok(rendered.transpose()?.map(String::into_bytes))
    }

    /// The permission bits of a `salt://` file.
    pub fn mode(&self, controller: &dyn Controller) -> Result<Option<u32>> {
        let Some(folder) =
            self.url.rfind('/').filter(|_| !self.is_web()).and_then(|at| self.url.get(..=at))
        else {
            return Ok(None);
        };
        let tree = controller.tree(folder)?.unwrap_or_default();
        Ok(tree.iter().find(|entry| entry.path == self.file_name()).map(|entry| entry.mode))
    }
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
        Self::supply_for(None, sources, hash, template, controller)
    }

    /// Downloads nothing if the host's file `target` already has the source's hash.
    pub fn supply_for(
        target: Option<&Path>,
        sources: &[Source],
        hash: &SourceHash,
        template: Option<(&Templating, &Map)>,
        controller: &dyn Controller,
    ) -> Result<Self> {
        let template = template.filter(|(templating, _)| templating.is_on());
        let mut supplied = Self::default();
        for (index, source) in sources.iter().enumerate() {
            // Before any download, so that `check` reports a hash that is missing or malformed.
            let checksum =
                source.is_web().then(|| hash.checksum(source, controller)).transpose()?;
            if let (Some(target), Some(Some(checksum)), None) = (target, checksum, template)
                && host_has(target, &checksum, controller)
            {
                supplied.on_host.push((target.to_owned(), Some(checksum)));
                break;
            }
            let blob = match (template, source.host_path()?) {
                (None, Some(path)) => {
                    supplied.on_host.push((path.to_owned(), hash.checksum(source, controller)?));
                    continue;
                }
                (_, Some(path)) => controller.read_host_file(path)?.map(|it| controller.store(it)),
                (_, None) => controller.file(&source.address)?,
            };
            let Some(mut blob) = blob else { continue };
            hash.verify(source, controller)?;
            if let Some((templating, variables)) = template {
                let Some(rendered) = source.read_rendered(templating, variables, controller)?
                else {
                    continue;
                };
                blob = controller.store(rendered);
            }
            supplied.held = Some((index, blob));
            break;
        }
        if supplied.is_empty() { Err(Self::none_of(sources)) } else { Ok(supplied) }
    }

    /// Whether a download can be saved because the host's `function` says yes for `subject`.
    pub fn are_needless(
        sources: &[Source],
        function: &str,
        subject: &str,
        controller: &dyn Controller,
    ) -> bool {
        let ask = || controller.call(function, vec![subject.into()], Map::new());
        sources.iter().any(Source::is_web) && ask().is_ok_and(|answer| answer.is_truthy())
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

/// A file that cannot be hashed is simply fetched.
fn host_has(path: &Path, checksum: &Checksum, controller: &dyn Controller) -> bool {
    let arguments = vec![path.to_string_lossy().as_ref().into(), checksum.algorithm.name().into()];
    let found = controller.call("file.get_hash", arguments, Map::new());
    found.is_ok_and(|found| found.as_str() == Some(&checksum.hex))
}
