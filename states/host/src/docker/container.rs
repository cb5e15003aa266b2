//! `docker_container.running`

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};
use serde_json::Value as Json;

use super::configuration::{Configuration, Makings};
use super::{docker, image, inspect, is_set, subject, text};
use crate::arguments::{Open, Validation, Word, choice};
use crate::changes::old_and_new;
use crate::{Diff, Report, State};

pub const KIND: &str = "container";

choice!(Reaction { Replace = "force", Hangup = "sighup" });

arguments! {
    /// Keeps a container running, and makes it anew when its image or its options have changed.
    ///
    /// The new container is made before the old one is stopped, so if docker refuses to make it, the
    /// old one runs on. Networks are changed in place. Of `environment`, changes show only the names.
    ///
    /// Further arguments are the container's options: `auto_remove`, `binds`, `cap_add`,
    /// `cap_drop`, `cgroup_parent`, `cpu_period`, `cpu_quota`, `cpu_shares`, `cpuset_cpus`,
    /// `cpuset_mems`, `devices`, `dns`, `dns_opt`, `dns_search`, `domainname`, `environment`,
    /// `extra_hosts`, `group_add`, `healthcheck`, `hostname`, `init`, `interactive`, `ipc_mode`,
    /// `labels`, `links`, `log_driver`, `log_opt`, `mac_address`, `mem_limit`, `memswap_limit`,
    /// `network_mode`, `oom_score_adj`, `pid_mode`, `pids_limit`, `port_bindings`, `ports`,
    /// `privileged`, `publish_all_ports`, `read_only`, `restart_policy`, `runtime`, `security_opt`,
    /// `shm_size`, `stop_signal`, `stop_timeout`, `sysctls`, `tmpfs`, `tty`, `ulimits`, `user`,
    /// `userns_mode`, `volumes`, `volumes_from` and `working_dir`.
    ///
    /// ```yaml
    /// cache:
    ///   docker_container.running:
    ///     - image: redis:7
    ///     - port_bindings: ['127.0.0.1:6379:6379']
    ///     - restart_policy: unless-stopped
    /// ```
    pub struct Known {
        /// The container's name.
        name: Word,
        makings: Makings,
        /// Makes it anew on every run.
        force: bool = false,
        /// If false, it is made but not started.
        start: bool = true,
        /// What a watched change does: `force` makes it anew, and `SIGHUP` sends that signal.
        watch_action: Reaction = Reaction::Replace,
        /// How many seconds the old container has to stop, before it is killed.
        shutdown_timeout: Option<u32>,
    }
}

pub type Running = Open<Known>;

pub struct Observed {
    container: Option<Json>,
    image: Option<Json>,
    /// What a run that was cut short has left of a replacement.
    has_spare: bool,
}

/// A command after which the container is as its state wants it, as far as a dry run can tell.
pub fn changing(name: &str, command: Command) -> Action {
    Action::assign_with_effects(subject(KIND, name), Some(Json::Null), command)
}

pub fn is_running(container: &Json) -> bool {
    container.is_null() || is_set(container, "/State/Running")
}

pub fn stop(name: &str, timeout: Option<u32>) -> Command {
    docker(&["stop"])
        .args(timeout.iter().flat_map(|it| ["-t".into(), it.to_string()]))
        .args(["--", name])
}

/// Stops and removes it. Its volumes stay.
pub fn removal(name: &str, container: &Json, timeout: Option<u32>) -> Vec<Action> {
    let gone = |command| Action::assign(subject(KIND, name), None::<Json>, command).removing();
    if is_running(container) && is_set(container, "/HostConfig/AutoRemove") {
        // It goes by itself, but not at once, and its name is needed.
        let aside = format!("{name}.saltmarsh-{:.12}", text(container, "/Id"));
        return vec![gone(docker(&["rename", "--", name, &aside])), gone(stop(&aside, timeout))];
    }
    let stop = is_running(container).then(|| changing(name, stop(name, timeout)));
    stop.into_iter().chain([gone(docker(&["rm", "--", name]))]).collect()
}

impl Running {
    fn spare_name(&self) -> String {
        format!("{}.saltmarsh-new", self.known.name)
    }

    fn plan(&self, observed: Observed, replaces: bool) -> Result<Diff> {
        let Known { name, makings, start, shutdown_timeout, .. } = &self.known;
        let Observed { container, image, has_spare } = observed;
        let configuration = Configuration::read(makings, &self.others)?;
        let spare = self.spare_name();
        let mut diff = Diff::unchanged(format!("{name} is as it should be"));
        if has_spare {
            diff.changes.set(&spare, "removed");
            diff.actions.push(
                Action::assign(subject(KIND, &spare), None::<Json>, docker(&["rm", "--", &spare]))
                    .removing(),
            );
        }
        if image.is_none() {
            diff.changes.set("pulled", &*makings.image);
            diff.actions.push(image::pull(&makings.image));
        }
        let differences = match (&container, &image) {
            (None | Some(Json::Null), _) => Map::new(),
            (Some(container), Some(image)) if !image.is_null() => {
                configuration.differences(container, image)
            }
            (Some(container), _) => {
                diff.undecided = image.is_some();
                Map::new()
                    .with("image", old_and_new(text(container, "/Config/Image"), &*makings.image))
            }
        };
        let mut commands = Vec::new();
        let mut starts = *start;
        match &container {
            None => {
                diff.comment = format!("create {name}");
                diff.changes.set("container", "created");
                commands = configuration.create(name);
            }
            Some(old) if replaces || !differences.is_empty() => {
                (diff.comment, diff.destructive) = (format!("replace {name}"), true);
                diff.changes.set("container", "replaced");
                diff.changes.extend(differences);
                diff.actions
                    .extend(configuration.create(&spare).into_iter().map(|it| changing(name, it)));
                diff.actions.extend(removal(name, old, *shutdown_timeout));
                commands.push(docker(&["rename", "--", &spare, name]));
            }
            Some(Json::Null) => starts = false,
            Some(old) => {
                let (reconnect, networks) = configuration.reconnect(name, old);
                if !networks.is_empty() {
                    diff.comment = format!("change the networks of {name}");
                    diff.changes.set("networks", networks);
                }
                commands = reconnect;
                if *start && is_set(old, "/State/Restarting") {
                    return Err(Failure::new(format!(
                        "{name} keeps exiting; see `docker logs {name}`"
                    )));
                }
                if *start && (!is_running(old) || is_set(old, "/State/Paused")) {
                    diff.comment = format!("start {name}");
                    diff.changes.set("state", old_and_new(text(old, "/State/Status"), "running"));
                    commands.extend(is_running(old).then(|| docker(&["unpause", "--", name])));
                }
                starts &= !is_running(old);
            }
        }
        commands.extend(starts.then(|| docker(&["start", "--", name])));
        diff.actions.extend(commands.into_iter().map(|command| changing(name, command)));
        Ok(diff)
    }
}

impl State for Running {
    const NAME: &'static str = "docker_container.running";
    const REACTS: bool = true;
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        Configuration::read(&self.known.makings, &self.others).map(drop)
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        Ok(Observed {
            container: inspect(KIND, &self.known.name, host)?,
            image: inspect(image::KIND, &image::tagged(&self.known.makings.image, None), host)?,
            has_spare: inspect(KIND, &self.spare_name(), host)?.is_some(),
        })
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        self.plan(observed, self.known.force)
    }

    fn react(&self, observed: Observed) -> Result<Diff> {
        if self.known.watch_action == Reaction::Replace {
            return self.plan(observed, true);
        }
        let (name, was_running) =
            (&self.known.name, observed.container.as_ref().is_some_and(is_running));
        let diff = self.diff(observed)?;
        if !was_running || diff.changes.field("container").is_some() {
            return Ok(diff);
        }
        let signal = changing(name, docker(&["kill", "--signal=HUP", "--", name]));
        Ok(diff.and(Diff::change(
            format!("send SIGHUP to {name}"),
            Map::new().with("signal", "SIGHUP"),
            vec![signal],
        )))
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        let (name, has_acted) = (&self.known.name, !diff.actions.is_empty());
        let report = diff.perform(host)?;
        let is_up = |it: Json| is_running(&it) && !is_set(&it, "/State/Restarting");
        if has_acted && self.known.start && !inspect(KIND, name, &host.observer)?.is_some_and(is_up)
        {
            let failure = Failure::new(format!("{name} exited at once; see `docker logs {name}`"));
            return Err(failure.with_changes(report.changes));
        }
        Ok(report)
    }
}
