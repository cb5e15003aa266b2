//! Logins that serve more than one command: ours that are kept, and the user's own.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use futures_util::future::BoxFuture;
use saltmarsh_model::Digest;
use tokio::process::Command;
use tokio::time::timeout;

use super::kept::Slot;
use super::ssh::{self, Failed, Start};
use super::{Connection, System, Transport, explain};
use crate::HostProblem;
use crate::inventory::{Access, Host};

/// A live connection needs one round trip. Giving up on it too early costs only a login.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
const SAME_GROUPS: &str = include_str!("same_groups.sh");

/// As [`System`], but a host is logged in to only if no earlier login will do.
pub struct Sharing {
    system: System,
    persist: Option<Duration>,
    reuses_control_socket: bool,
}

impl Sharing {
    /// With `persist`, a connection stays until it has been idle for that long.
    pub fn new(system: System, persist: Option<Duration>, reuses_control_socket: bool) -> Self {
        Self { system, persist, reuses_control_socket }
    }

    async fn share(&self, host: &Host) -> Result<Connection, HostProblem> {
        ssh::refuse_unsafe_names(&host.access)?;
        // An ordinary login says what is wrong with the configuration.
        let Some(settings) = SshSettings::of(&self.system, &host.access).await else {
            return ssh::connect(&self.system, host).await;
        };
        if let Some(socket) = settings.control_socket().filter(|_| self.reuses_control_socket)
            && let Some(connection) = self.reuse(host, socket).await?
        {
            return Ok(connection);
        }
        let Some(idle) = self.persist else { return ssh::connect(&self.system, host).await };
        let slot = Slot::open(&host.id, settings.route(&self.system, &host.access))?;
        if let Some(socket) = slot.socket() {
            let reused = self.reuse(host, &socket).await;
            if !matches!(reused, Ok(Some(_))) {
                slot.retire(&socket).await;
            }
            if let Some(connection) = reused? {
                return Ok(connection);
            }
        }
        self.log_in(host, &slot, idle).await
    }

    /// `None` if a new login may do better.
    async fn reuse(&self, host: &Host, socket: &Path) -> Result<Option<Connection>, HostProblem> {
        let start = Start { force_upload: false, prelude: SAME_GROUPS, timeout: ANSWER_TIMEOUT };
        match ssh::start_runner(&self.system, host, socket, start).await {
            Ok(connection) => Ok(Some(connection)),
            // A password that sudo has refused must not be tried again.
            Err(Failed::Explained(problem)) => Err(problem),
            Err(Failed::Silent | Failed::Unexplained(_)) => {
                tracing::debug!("{}: the connection at {} is of no use", host.id, socket.display());
                Ok(None)
            }
        }
    }

    async fn log_in(
        &self,
        host: &Host,
        slot: &Slot,
        idle: Duration,
    ) -> Result<Connection, HostProblem> {
        let socket = slot.new_socket()?;
        if !ssh::log_in_to_stay(&self.system, host, &socket, idle).await? {
            // A master that is to stay hides what a jump host says, and so whether to try again.
            return ssh::connect(&self.system, host).await;
        }
        let is_kept = slot.fill(&socket);
        let started = ssh::start_after_login(&self.system, host, &socket).await;
        if !is_kept || started.is_err() {
            slot.retire(&socket).await;
        }
        started.map_err(|failed| match failed {
            Failed::Explained(problem) => problem,
            Failed::Silent => explain::timed_out(&host.access),
            Failed::Unexplained(said) => explain::runner_failure(&said),
        })
    }
}

impl Transport for Sharing {
    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Connection, HostProblem>> {
        if host.access.local || self.persist.is_none() && !self.reuses_control_socket {
            return self.system.connect(host);
        }
        Box::pin(self.share(host))
    }

    fn connect_anew<'a>(
        &'a self,
        host: &'a Host,
    ) -> BoxFuture<'a, Result<Connection, HostProblem>> {
        self.system.connect(host)
    }
}

/// What `ssh -G` prints: the settings for one host, from the inventory and all of ssh's files.
struct SshSettings(String);

impl SshSettings {
    async fn of(system: &System, access: &Access) -> Option<Self> {
        let mut ssh = Command::new("ssh");
        ssh::aim(ssh.arg("-G"), system, access, &[]);
        let output = ssh.stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn();
        let limit = access.connect_timeout.unwrap_or(system.connect_timeout);
        let output = timeout(limit, output.ok()?.wait_with_output()).await.ok()?.ok()?;
        output.status.success().then(|| Self(String::from_utf8_lossy(&output.stdout).into()))
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.lines().filter_map(move |line| line.strip_prefix(name)?.strip_prefix(' '))
    }

    fn control_socket(&self) -> Option<&Path> {
        self.values("controlpath").next().map(Path::new)
    }

    /// Differs if a new login might reach another machine, or reach it in another way.
    fn route(&self, system: &System, access: &Access) -> Digest {
        let in_home = |path: &str| match (path.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => PathBuf::from(path),
        };
        let keys = self.values("identityfile").chain(self.values("certificatefile")).map(in_home);
        let stamp = |it: fs::Metadata| (it.ino(), it.len(), it.mtime(), it.mtime_nsec());
        let keys = Vec::from_iter(keys.map(|key| fs::metadata(key).ok().map(stamp)));
        // The settings of a jump host are not among the host's own.
        let config = system.ssh_config.clone().unwrap_or_else(|| in_home("~/.ssh/config"));
        let config = config.is_file().then(|| fs::read(config).ok().map(Digest::of));
        let entry = Access { sudo_password: None, ..access.clone() };
        // A master goes on using the folder and the agent that it was started with.
        let around = (std::env::current_dir().ok(), std::env::var_os("SSH_AUTH_SOCK"));
        Digest::of(format!("{:?}", (&self.0, keys, config, entry, around)))
    }
}
