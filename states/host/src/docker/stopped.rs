//! `docker_container.stopped` and `docker_container.absent`

use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};
use serde_json::{Value as Json, json};

use super::container::{KIND, is_running, removal, stop};
use super::{inspect, subject};
use crate::arguments::Word;
use crate::changes::old_and_new;
use crate::{Diff, State};

arguments! {
    /// Stops containers.
    ///
    /// ```yaml
    /// cache:
    ///   docker_container.stopped:
    ///     - error_on_absent: false
    /// ```
    pub struct Stopped {
        /// The container, unless `containers` is given.
        name: String,
        /// Several containers.
        containers: Option<Vec<Word>>,
        /// How many seconds each has to stop, before it is killed.
        shutdown_timeout: Option<u32>,
        /// If false, a container that does not exist is no failure.
        error_on_absent: bool = true,
        /// Has no effect: docker stops a paused container too.
        unpause: bool = false,
    }
}

impl State for Stopped {
    const NAME: &'static str = "docker_container.stopped";
    type Supplied = ();
    /// Those that run.
    type Observed = Vec<(String, Json)>;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let mut running = Vec::new();
        for Word(name) in self.containers.clone().unwrap_or_else(|| vec![Word(self.name.clone())]) {
            match inspect(KIND, &name, host)? {
                Some(container) if is_running(&container) => running.push((name, container)),
                None if self.error_on_absent => {
                    return Err(Failure::missing(format!("there is no container {name}")));
                }
                _ => {}
            }
        }
        Ok(running)
    }

    fn diff(&self, running: Self::Observed) -> Result<Diff> {
        let stop = |(name, mut container): (String, Json)| {
            if let Some(fields) = container.as_object_mut() {
                fields.insert("State".into(), json!({"Status": "exited"}));
            }
            let action = Action::assign(
                subject(KIND, &name),
                Some(container),
                stop(&name, self.shutdown_timeout),
            );
            let changes = Map::new().with(&name, old_and_new("running", "stopped"));
            Diff::change(format!("stop {name}"), changes, vec![action]).destructive()
        };
        Ok(running.into_iter().map(stop).fold(Diff::unchanged("nothing is running"), Diff::and))
    }
}

arguments! {
    /// Removes a container. Its volumes stay.
    ///
    /// ```yaml
    /// old-cache:
    ///   docker_container.absent:
    ///     - force: true
    /// ```
    pub struct Absent {
        /// The container's name.
        name: Word,
        /// Stops it if it is running.
        force: bool = false,
    }
}

impl State for Absent {
    const NAME: &'static str = "docker_container.absent";
    type Supplied = ();
    type Observed = Option<Json>;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Option<Json>> {
        inspect(KIND, &self.name, host)
    }

    fn diff(&self, container: Option<Json>) -> Result<Diff> {
        let name = &*self.name;
        let Some(container) = container else {
            return Ok(Diff::unchanged(format!("there is no container {name}")));
        };
        if is_running(&container) && !self.force {
            return Err(Failure::new(format!(
                "{name} is running; `force: true` removes it anyway"
            )));
        }
        let changes = Map::new().with("removed", name);
        Ok(Diff::change(format!("remove {name}"), changes, removal(name, &container, None))
            .destructive())
    }
}
