//! `docker_container.run`

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};
use serde_json::Value as Json;

use super::configuration::{Configuration, Makings};
use super::container::{KIND, changing, is_running, removal};
use super::{docker, image, inspect};
use crate::arguments::{Open, Validation, Word};
use crate::{Diff, Report, State};

arguments! {
    /// Runs a container to its end, on every run unless a guard holds it back.
    ///
    /// It takes the options of `docker_container.running`, and fails unless the container exits
    /// with 0.
    ///
    /// ```yaml
    /// migrate:
    ///   docker_container.run:
    ///     - image: shop:1.4
    ///     - command: ./manage migrate
    ///     - auto_remove: true
    /// ```
    pub struct Known {
        /// The container's name.
        name: Word,
        makings: Makings,
        /// Does not wait for it.
        bg: bool = false,
        /// Removes a container of this name first.
        replace: bool = false,
        /// Even one that is running.
        force: bool = false,
    }
}

pub type Run = Open<Known>;

impl Run {
    fn start(&self) -> Command {
        let start = docker(&["start"]).args((!self.known.bg).then_some("--attach"));
        Command { whole_output: false, ..start.args(["--", &self.known.name]) }
    }
}

impl State for Run {
    const NAME: &'static str = "docker_container.run";
    const REACTS: bool = true;
    type Supplied = ();
    /// The container that has the name, and whether the host has the image.
    type Observed = (Option<Json>, bool);

    fn validate(&self) -> Validation {
        Configuration::read(&self.known.makings, &self.others).map(drop)
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let image = inspect(image::KIND, &image::tagged(&self.known.makings.image, None), host)?;
        Ok((inspect(KIND, &self.known.name, host)?, image.is_some()))
    }

    fn diff(&self, (old, has_image): Self::Observed) -> Result<Diff> {
        let Known { name, makings, replace, force, .. } = &self.known;
        let mut actions = Vec::from_iter((!has_image).then(|| image::pull(&makings.image)));
        match &old {
            Some(_) if !replace => {
                return Err(Failure::new(format!(
                    "{name} exists; `replace: true` removes it first"
                )));
            }
            Some(old) if is_running(old) && !force => {
                return Err(Failure::new(format!(
                    "{name} is running; `force: true` removes it anyway"
                )));
            }
            Some(old) => actions.extend(removal(name, old, None)),
            None => {}
        }
        let create = Configuration::read(makings, &self.others)?.create(name);
        actions.extend(create.into_iter().map(|command| changing(name, command)));
        actions.push(Action::Run(self.start()));
        Ok(Diff::change(format!("run {name}"), Map::new().with("image", &*makings.image), actions))
    }

    fn apply(
        &self,
        Diff { comment, mut changes, actions, .. }: Diff,
        host: &Actor<'_>,
    ) -> Result<Report> {
        for action in &actions {
            let Action::Run(start) = action else {
                host.perform(action)?;
                continue;
            };
            let output = host.run(start)?;
            changes.set("ExitCode", output.code());
            changes.set("Logs", [output.stdout_text(), output.stderr_text()].join("\n").trim());
            if !output.success() {
                return Err(
                    Failure::new(format!("the container {}", output.status)).with_changes(changes)
                );
            }
        }
        Ok(Report { comment, changes })
    }
}
