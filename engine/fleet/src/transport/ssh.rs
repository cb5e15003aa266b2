//! One connection to a host, through the system's `ssh`.
//!
//! A master logs in, and the runner is started in a session of that master's.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use saltmarsh_model::wire::CONTROLLER_SILENCE_TIMEOUT;
use tempfile::TempDir;
use tokio::io::BufReader;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep, timeout};

use super::bootstrap::{self, BootstrapError};
use super::connection::Connection;
use super::explain;
use super::session::{self, Session};
use super::stderr::{LastWords, finish_reading};
use super::sudo::Sudo;
use super::system::System;
use crate::HostProblem;
use crate::inventory::{Access, Host};

/// Leaves room in a socket's address for our names and ssh's temporary suffix.
const MAX_TEMP_PATH: usize = 60;
const MAX_SOCKET_POLL: Duration = Duration::from_millis(20);
const MAX_LOGIN_ATTEMPTS: u32 = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(3);

/// These override the user's configuration; everything else is theirs.
const FIXED_OPTIONS: [&str; 4] =
    ["BatchMode=yes", "ClearAllForwardings=yes", "RequestTTY=no", "RemoteCommand=none"];

/// A master in the background then outlasts a firewall's idle timeout, and ends if its host is gone.
const KEEP_ALIVE: [&str; 2] = ["ServerAliveInterval=15", "ServerAliveCountMax=4"];

/// Dropping it ends ssh, and any proxy that ssh started.
struct Master(Child);

impl Drop for Master {
    fn drop(&mut self) {
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(pid, Signal::TERM);
        }
    }
}

pub async fn connect(system: &System, host: &Host) -> Result<Connection, HostProblem> {
    let access = &host.access;
    refuse_unsafe_names(access)?;
    // Nothing needs the socket once the runner is up, so even a killed run leaves no folder.
    let folder = socket_folder()?;
    let socket = folder.path().join("ssh");
    let (master, ssh_words) = log_in(system, host, &socket).await?;
    let started = start_after_login(system, host, &socket).await;
    let mut connection = started.map_err(|failed| match failed {
        Failed::Explained(problem) => problem,
        Failed::Silent => explain::timed_out(access),
        Failed::Unexplained(said) => explain::ssh_shortage(&ssh_words.text())
            .unwrap_or_else(|| explain::runner_failure(&said)),
    })?;
    let channel = connection.closing;
    connection.closing = Box::pin(async move {
        drop(master);
        drop(channel);
    });
    Ok(connection)
}

pub(super) async fn start_after_login(
    system: &System,
    host: &Host,
    socket: &Path,
) -> Result<Connection, Failed> {
    let start = Start { force_upload: false, prelude: "", timeout: CONTROLLER_SILENCE_TIMEOUT };
    match start_runner(system, host, socket, start).await {
        // The host's copy may be damaged, as after a power cut.
        Err(Failed::Unexplained(_)) => {
            start_runner(system, host, socket, Start { force_upload: true, ..start }).await
        }
        started => started,
    }
}

/// Leaves a master in the background, until it has had no session for `idle`. There it closes
/// the streams that it got from us. Returns false if the login was dropped.
pub(super) async fn log_in_to_stay(
    system: &System,
    host: &Host,
    socket: &Path,
    idle: Duration,
) -> Result<bool, HostProblem> {
    let access = &host.access;
    let mut master = spawn_master(system, host, socket, Some(idle))?;
    let words = LastWords::default();
    let follower = master.0.stderr.take().map(|errors| words.follow(errors));
    let limit = access.connect_timeout.unwrap_or(system.connect_timeout);
    let ended = timeout(limit, master.0.wait()).await.map_err(|_| explain::timed_out(access))?;
    if ended.is_ok_and(|status| status.success()) {
        return Ok(true);
    }
    if let Some(follower) = follower {
        finish_reading(follower).await;
    }
    let said = words.text();
    if explain::is_dropped(&said) { Ok(false) } else { Err(explain::ssh_failure(&said, access)) }
}

/// Tries again if the connection is dropped, as a busy sshd does at random.
async fn log_in(
    system: &System,
    host: &Host,
    socket: &Path,
) -> Result<(Master, LastWords), HostProblem> {
    let access = &host.access;
    let limit = access.connect_timeout.unwrap_or(system.connect_timeout);
    let (began, mut attempts) = (Instant::now(), 0);
    loop {
        let mut master = spawn_master(system, host, socket, None)?;
        let words = LastWords::default();
        let follower = master.0.stderr.take().map(|errors| words.follow(errors));
        tokio::select! {
            ready = timeout(limit, appearance(socket)) => {
                return ready.map(|()| (master, words)).map_err(|_| explain::timed_out(access));
            }
            _ = master.0.wait() => {}
        }
        if let Some(follower) = follower {
            finish_reading(follower).await;
        }
        let (said, pause) = (words.text(), backoff(attempts));
        attempts += 1;
        if !explain::is_dropped(&said) {
            return Err(explain::ssh_failure(&said, access));
        }
        if attempts == MAX_LOGIN_ATTEMPTS || began.elapsed() + pause > limit {
            return Err(explain::dropped(&said, attempts));
        }
        tracing::debug!("{}: the login was dropped; trying again in {pause:.2?}", host.id);
        sleep(pause).await;
    }
}

async fn appearance(socket: &Path) {
    // The pause grows with the wait, which adds at most 2% to a login and saves CPU.
    let began = Instant::now();
    while !socket.exists() {
        sleep((began.elapsed() / 50).min(MAX_SOCKET_POLL)).await;
    }
}

/// Partly random, so that logins that were dropped together do not come back together.
fn backoff(earlier_pauses: u32) -> Duration {
    let random = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
    (FIRST_PAUSE * (1 << earlier_pauses)).min(MAX_PAUSE).mul_f64(0.5 + random / 2.0)
}

pub(super) enum Failed {
    Explained(HostProblem),
    Unexplained(String),
    /// The master opened no session in time.
    Silent,
}

#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    pub force_upload: bool,
    /// A script that runs first, as the login user, and ends by running its arguments.
    pub prelude: &'a str,
    /// For the opening of the session.
    pub timeout: Duration,
}

pub(super) async fn start_runner(
    system: &System,
    host: &Host,
    socket: &Path,
    start: Start<'_>,
) -> Result<Connection, Failed> {
    let access = &host.access;
    let sudo = Sudo::of(system, access).map_err(Failed::Explained)?;
    // The sudo password goes over standard input, and is never part of this line.
    let line = bootstrap::command_line(system, access, &sudo, start.prelude, start.force_upload);
    tracing::debug!("{}: running over ssh: {line}", host.id);
    let opening = session::open(socket, &line);
    let opened = timeout(start.timeout, opening).await;
    let session = (opened.map_err(|_| Failed::Silent)?).map_err(|error| {
        match HostProblem::of_shortage(&error) {
            Some(problem) => Failed::Explained(problem),
            None => Failed::Unexplained(error.to_string()),
        }
    })?;
    let Session { control, stdin: mut output, stdout: input, stderr: errors } = session;
    let mut input = BufReader::new(input);
    let (skipped, last_words) = (LastWords::default(), LastWords::default());
    let follower = last_words.follow(errors);

    match bootstrap::greet(&host.id, &mut input, &mut output, system.runners, &sudo, &skipped).await
    {
        Ok(greeting) => Ok(Connection {
            greeting,
            input: Box::new(input),
            output: Box::new(output),
            last_words,
            closing: Box::pin(async move { drop(control) }),
        }),
        Err(BootstrapError::Problem(problem)) => Err(Failed::Explained(problem)),
        Err(BootstrapError::Ended) => {
            finish_reading(follower).await;
            let said = format!("{}\n{}", skipped.text(), last_words.text());
            Err(explain::login_failure(&said, access)
                .map_or(Failed::Unexplained(said), Failed::Explained))
        }
    }
}

/// ssh pastes these into `ProxyCommand` and `Match exec` lines, which a shell reads.
pub(super) fn refuse_unsafe_names(access: &Access) -> Result<(), HostProblem> {
    let is_plain = |name: &str| {
        let is_allowed = |c: char| c.is_alphanumeric() || "._-:@%+/=[]".contains(c);
        !name.is_empty() && !name.starts_with('-') && name.chars().all(is_allowed)
    };
    // A directory account is written DOMAIN\user, and a machine account ends in `$`.
    let user = access.user.as_ref().map(|user| user.trim_end_matches('$').replacen('\\', "", 1));
    match std::iter::once(&access.destination).chain(&user).find(|name| !is_plain(name)) {
        Some(name) => Err(HostProblem::unreachable(
            format!("{name:?} is not a name that can be given to ssh"),
            "give the host a plain `host` and `user` in the inventory",
        )),
        None => Ok(()),
    }
}

/// ssh expands `%` and `$` in a control path.
pub(super) fn suits_sockets(folder: &Path, max_length: usize) -> bool {
    folder.to_str().is_some_and(|path| path.len() <= max_length && !path.contains(['%', '$']))
}

fn socket_folder() -> Result<TempDir, HostProblem> {
    let suits = |path: &PathBuf| suits_sockets(path, MAX_TEMP_PATH);
    let parent = Some(std::env::temp_dir()).filter(suits).unwrap_or_else(|| "/tmp".into());
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    tempfile::Builder::new().prefix("saltmarsh-").permissions(private).tempdir_in(&parent).map_err(
        |error| {
            let cause =
                format!("cannot make a folder for ssh's socket in {}: {error}", parent.display());
            HostProblem::of_shortage(&error).unwrap_or_else(|| {
                HostProblem::unreachable(cause, "set TMPDIR to a folder that you can write")
            })
        },
    )
}

/// Completes `ssh` with all that says how the host is reached. Of two options the first counts, so
/// the inventory can overrule `defaults`.
pub(super) fn aim(ssh: &mut Command, system: &System, access: &Access, defaults: &[&str]) {
    let options = FIXED_OPTIONS.into_iter().chain(access.ssh_options.iter().map(String::as_str));
    let options = options.chain(defaults.iter().copied());
    ssh.args(options.flat_map(|option| ["-o", option]));
    if let Some(config) = &system.ssh_config {
        ssh.arg("-F").arg(config);
    }
    if let Some(key) = &access.identity_file {
        ssh.arg("-i").arg(key);
    }
    ssh.args(access.user.iter().flat_map(|user| ["-l", user]));
    ssh.args(access.port.iter().flat_map(|port| ["-p".to_owned(), port.to_string()]));
    ssh.arg("--").arg(&access.destination).env("SSH_ASKPASS_REQUIRE", "never");
    detach(ssh.stdin(Stdio::null()));
}

fn spawn_master(
    system: &System,
    host: &Host,
    socket: &Path,
    idle: Option<Duration>,
) -> Result<Master, HostProblem> {
    // ssh counts whole seconds, of which the first may be nearly over, and takes 0 for "for ever".
    let persist = idle.map_or("no".into(), |idle| (idle.as_secs().max(1) + 1).to_string());
    let mut ssh = Command::new("ssh");
    ssh.args(["-M", "-N", "-S"]).arg(socket).args(["-o", &format!("ControlPersist={persist}")]);
    aim(&mut ssh, system, &host.access, if idle.is_some() { &KEEP_ALIVE } else { &[] });
    ssh.stdout(Stdio::null()).stderr(Stdio::piped());
    tracing::debug!("{}: starting ssh {}", host.id, explain::shell_line(ssh.as_std().get_args()));
    ssh.spawn().map(Master).map_err(|error| {
        let remedy = match error.kind() {
            std::io::ErrorKind::NotFound => "install the OpenSSH client",
            _ => "check that `ssh -V` runs on the controller",
        };
        HostProblem::of_shortage(&error)
            .unwrap_or_else(|| HostProblem::unreachable(format!("cannot run ssh: {error}"), remedy))
    })
}

/// Without a terminal, not even a jump host can prompt, and Ctrl-C stays ours to handle.
#[allow(unsafe_code)]
fn detach(ssh: &mut Command) {
    let setup = || {
        rustix::process::setsid()?;
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?;
        Ok(())
    };
    // SAFETY: the closure only makes system calls; it neither allocates nor takes a lock.
    unsafe { ssh.pre_exec(setup) };
}
