//! `docker_image.*`

use std::path::PathBuf;

use saltmarsh_host_modules::files::{Contents, StagedCommand};
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};
use serde_json::Value as Json;

use super::{docker, inspect, subject, text};
use crate::arguments::{Validation, Word, at_most_one};
use crate::changes::old_and_new;
use crate::sources::{Source, Sources};
use crate::{Controller, Diff, Report, State};

pub const KIND: &str = "image";

/// `name` with `tag`, or else its own, or else `latest`. An id stays as it is.
pub fn tagged(name: &str, tag: Option<&str>) -> String {
    let has_own = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
    let is_id = name.len() >= 12 && name.chars().all(|c| c.is_ascii_hexdigit());
    if has_own || is_id { name.into() } else { format!("{name}:{}", tag.unwrap_or("latest")) }
}

fn bringing(image: &str, command: Command) -> Action {
    Action::assign(
        subject(KIND, &tagged(image, None)),
        Some(Json::Null),
        Command { whole_output: false, ..command },
    )
}

pub fn pull(image: &str) -> Action {
    bringing(image, docker(&["pull", "--quiet", "--", image]))
}

arguments! {
    /// Pulls, builds or loads an image that the host lacks.
    ///
    /// ```yaml
    /// redis:
    ///   docker_image.present:
    ///     - tag: '7'
    /// ```
    pub struct Present {
        /// The image, with its tag or without.
        name: Word,
        /// The tag, if `name` has none. By default `latest`.
        tag: Option<Word>,
        /// A folder on the host to build it from.
        build: Option<PathBuf>,
        /// The file to build by, if not that folder's Dockerfile.
        dockerfile: Option<PathBuf>,
        /// An archive that `docker save` has made of it.
        load: Option<Source>,
        /// Does so on every run. It is a change only if the image is then another.
        force: bool = false,
        /// Has no effect: the state's `timeout` holds.
        client_timeout: Option<u64>,
    }
}

impl Present {
    fn image(&self) -> String {
        tagged(&self.name, self.tag.as_deref())
    }

    fn id(&self, host: &Observer<'_>) -> Result<Option<String>> {
        Ok(inspect(KIND, &self.image(), host)?.map(|it| text(&it, "/Id").into()))
    }
}

impl State for Present {
    const NAME: &'static str = "docker_image.present";
    const REACTS: bool = true;
    type Supplied = Sources;
    /// Whether it is there, and the archive.
    type Observed = (bool, Option<Contents>);

    fn validate(&self) -> Validation {
        at_most_one(&[("build", self.build.is_some()), ("load", self.load.is_some())])
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Sources> {
        Sources::optional(self.load.as_ref(), controller)
    }

    fn observe(&self, sources: &Sources, host: &Observer<'_>) -> Result<Self::Observed> {
        let archive = self.load.as_ref().map(|_| sources.find(host)).transpose()?;
        Ok((self.id(host)?.is_some(), archive.map(|it| it.contents)))
    }

    fn diff(&self, observed: Self::Observed) -> Result<Diff> {
        if observed.0 && !self.force {
            return Ok(Diff::unchanged(format!("{} is there", self.image())));
        }
        self.react(observed)
    }

    fn react(&self, (exists, archive): Self::Observed) -> Result<Diff> {
        let image = self.image();
        let (verb, actions) = match (&self.build, archive) {
            (Some(folder), _) => {
                let file = self
                    .dockerfile
                    .as_ref()
                    .map(|it| format!("--file={}", folder.join(it).display()));
                let build =
                    docker(&["build", &format!("--tag={image}")]).args(file).arg("--").arg(folder);
                ("build", vec![bringing(&image, build)])
            }
            (_, Some(contents)) => {
                let load = StagedCommand {
                    command: docker(&["load", "--input"]),
                    contents,
                    suffix: ".tar".into(),
                    folder: None,
                };
                // This fails if the archive held another image.
                (
                    "load",
                    vec![
                        Action::Script(load),
                        bringing(&image, docker(&["tag", "--", &image, &image])),
                    ],
                )
            }
            _ => ("pull", vec![pull(&image)]),
        };
        let changes =
            if exists { Map::new() } else { Map::new().with(&image, old_and_new("", "present")) };
        Ok(Diff { undecided: exists, ..Diff::change(format!("{verb} {image}"), changes, actions) })
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        if diff.actions.is_empty() {
            return diff.perform(host);
        }
        let old = self.id(&host.observer)?;
        let comment = diff.perform(host)?.comment;
        let new = self
            .id(&host.observer)?
            .ok_or_else(|| Failure::new(format!("{} is still missing", self.image())))?;
        let changes = match old {
            Some(old) if old == new => Map::new(),
            old => Map::new().with(self.image(), old_and_new(old.unwrap_or_default(), new)),
        };
        Ok(Report { comment, changes })
    }
}

arguments! {
    /// Removes images.
    ///
    /// ```yaml
    /// redis:6:
    ///   docker_image.absent
    /// ```
    pub struct Absent {
        /// The image, unless `images` is given.
        name: String,
        /// Several images.
        images: Option<Vec<Word>>,
        /// Even one that a stopped container uses.
        force: bool = false,
    }
}

impl State for Absent {
    const NAME: &'static str = "docker_image.absent";
    type Supplied = ();
    /// Those that the host has.
    type Observed = Vec<String>;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Vec<String>> {
        let mut present = Vec::new();
        for name in self.images.clone().unwrap_or_else(|| vec![Word(self.name.clone())]) {
            let image = tagged(&name, None);
            present.extend(inspect(KIND, &image, host)?.map(|_| image));
        }
        Ok(present)
    }

    fn diff(&self, present: Vec<String>) -> Result<Diff> {
        let remove = |image: String| {
            let command =
                docker(&["rmi"]).args(self.force.then_some("--force")).args(["--", &image]);
            let action = Action::assign(subject(KIND, &image), None::<Json>, command).removing();
            Diff::change(
                format!("remove {image}"),
                Map::new().with(&image, "removed"),
                vec![action],
            )
            .destructive()
        };
        Ok(present
            .into_iter()
            .map(remove)
            .fold(Diff::unchanged("there is no such image"), Diff::and))
    }
}
