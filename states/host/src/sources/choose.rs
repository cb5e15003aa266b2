//! Picks the first of a state's sources that exists: in part on the controller, in part on the host.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Checksum, Contents, LastLink};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Blob, Failure, Map};
use serde::{Deserialize, Serialize};

use super::{Source, SourceHash, Templating};
use crate::Controller;

/// What the controller made of a list of sources. The first that exists is used.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Sources {
    /// Those that only the host can look for, up to the first that the controller holds.
    pub(crate) on_host: Vec<(PathBuf, Option<Checksum>)>,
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

    /// For a small file that a state reads whole, if it names one.
    pub fn optional(source: Option<&Source>, controller: &dyn Controller) -> Result<Self> {
        let Some(source) = source else { return Ok(Self::default()) };
        let supplied =
            Self::supply(std::slice::from_ref(source), &SourceHash::none(), None, controller)?;
        supplied.expect(None, controller);
        Ok(supplied)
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
