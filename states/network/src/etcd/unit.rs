//! The formula's systemd unit, and the files that it reads.

use std::path::Path;
use std::time::Duration;

use saltmarsh_model::promise::Effect;
use saltmarsh_model::{Failure, FailureKind, Map};
use saltmarsh_network_modules::etcd::{Record, Site};
use saltmarsh_network_modules::{
    HostState, RemoteAction, RemoteActor, RemoteObserver, Result, Server, ServerError,
    ServerResult, host,
};

use crate::files::Placement;

pub const UNIT: &str = "etcd.service";
/// The formula writes this on all members at once.
const WANTED: &str = "/etc/etcd/wanted.env";
/// The unit reads this copy, so that a member whose turn never came also boots as it was.
const IN_USE: &str = "/etc/etcd/etcd.env";
const START: &str = "service.running";
const WATCH_INTERVAL: Duration = Duration::from_millis(500);
/// How long etcd may take to refuse its settings. It is less than the unit's `RestartSec`.
const FAILED_START: Duration = Duration::from_secs(2);
const LAST_WORDS: usize = 4;

pub struct Unit {
    /// Its main process, if it runs.
    pub process: Option<u32>,
    pub is_enabled: bool,
    pub is_masked: bool,
    /// systemd has restarted it since it was last started on purpose.
    has_crashed: bool,
}

impl Unit {
    /// An etcd that exits at each start has a process now and then, which does not count.
    pub async fn observe(host: &dyn RemoteObserver) -> Result<Self> {
        let unit = Self::glimpse(host).await?;
        if unit.process.is_none() || !unit.has_crashed {
            return Ok(unit);
        }
        tokio::time::sleep(FAILED_START).await;
        Self::glimpse(host).await
    }

    async fn glimpse(host: &dyn RemoteObserver) -> Result<Self> {
        let asked = ["systemctl", "show", "--property=MainPID,UnitFileState,NRestarts", UNIT];
        let shown = host::output(host, &asked).await?;
        let process = shown.lines().find_map(|line| line.strip_prefix("MainPID=")?.parse().ok());
        Ok(Self {
            process: process.filter(|process| *process != 0),
            is_enabled: shown.lines().any(|line| line == "UnitFileState=enabled"),
            is_masked: shown.lines().any(|line| line.starts_with("UnitFileState=masked")),
            has_crashed: !shown.lines().any(|line| line == "NRestarts=0"),
        })
    }
}

/// The settings that the next start is to have.
pub async fn wanted_settings(host: &dyn RemoteObserver) -> Result<Option<Vec<u8>>> {
    host::read(host, Path::new(WANTED)).await
}

pub async fn settings_in_use(host: &dyn RemoteObserver) -> Result<Option<Vec<u8>>> {
    host::read(host, Path::new(IN_USE)).await
}

/// The value of a variable in such settings.
pub fn setting(settings: &[u8], name: &str) -> Option<String> {
    let text = String::from_utf8_lossy(settings);
    let value = text.lines().rev().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))?;
    Some(value.trim_matches('"').to_owned())
}

/// The record that a host with data of `cluster` should have, if it does not.
pub fn due_record(site: &Site, cluster: u64) -> Option<Record> {
    let is_noted = site.record.as_ref().is_some_and(|record| record.cluster == Some(cluster));
    (!is_noted).then(|| Record::new(Some(cluster), site.id(), &site.peer_url(), &[]))
}

pub fn write_record(record: &Record) -> RemoteAction {
    Placement::with_mode("0644").write(Path::new(Record::PATH), record.to_text().into_bytes())
}

/// An earlier state may start, stop or disable the unit in a way that a dry run cannot foresee,
/// as installing the package does. So a plan permits each of `verbs`, whatever the unit is now.
fn service(function: &'static str, enable: Option<bool>, verbs: &[&str]) -> RemoteAction {
    let arguments = Map::new().with("name", UNIT);
    let arguments = enable.into_iter().fold(arguments, |it, enable| it.with("enable", enable));
    let permit = |verb: &&str| Effect::new(format!("service {UNIT}"), verb, "").with_any_goal();
    HostState {
        may_also: verbs.iter().map(permit).collect(),
        ..HostState::new(function, arguments)
    }
    .into()
}

pub fn stop() -> RemoteAction {
    service("service.dead", None, &["stop"])
}

pub fn stop_and_disable() -> RemoteAction {
    service("service.dead", Some(false), &["stop", "disable"])
}

pub fn enable() -> RemoteAction {
    service("service.enabled", None, &[])
}

/// Starts etcd afresh, with the `wanted` settings. They are copied while etcd is stopped, so a
/// running etcd always has the ones in use.
pub fn launch(site: &Site, wanted: Option<&[u8]>) -> Result<Vec<RemoteAction>> {
    let wanted = wanted.ok_or_else(|| Failure::missing(format!("{WANTED} does not exist")))?;
    let mut actions = vec![stop()];
    actions
        .extend(site.data.and_then(|it| due_record(site, it.cluster)).as_ref().map(write_record));
    actions.push(Placement::with_mode("0644").write(Path::new(IN_USE), wanted.to_vec()));
    actions.push(service(START, Some(true), &["start", "enable"]));
    Ok(actions)
}

/// Performs those of `actions` that are on the host. A start that fails gives etcd's last words.
pub async fn perform_on_host(actions: &[RemoteAction], actor: &RemoteActor) -> ServerResult<()> {
    for action in actions.iter().filter(|action| !matches!(action, RemoteAction::Etcd(_))) {
        let is_start = matches!(action, RemoteAction::Host(state) if state.function == START);
        match actor.perform(action, &Server::None).await {
            Err(ServerError::Fatal(failure))
                if is_start && failure.kind != FailureKind::Drifted =>
            {
                let first_line = failure.message.lines().next().unwrap_or_default();
                return Err(exited(&*actor.observer(), first_line).await.into());
            }
            result => result?,
        };
    }
    Ok(())
}

/// Ends when etcd does, or when the host falls silent.
pub async fn death(host: &dyn RemoteObserver) -> Failure {
    let mut first = None;
    loop {
        match Unit::glimpse(host).await {
            Ok(Unit { process: Some(now), .. }) if *first.get_or_insert(now) == now => {}
            Ok(_) => return exited(host, "its journal is empty").await,
            Err(failure) => return Failure::new(format!("the link to the host is cut: {failure}")),
        }
        tokio::time::sleep(WATCH_INTERVAL).await;
    }
}

async fn exited(host: &dyn RemoteObserver, otherwise: &str) -> Failure {
    let journal = journal_of_last_start(host).await.unwrap_or_default();
    let words = last_words(&journal).join("\n");
    Failure::new(format!("etcd exited: {}", if words.is_empty() { otherwise } else { &words }))
}

/// Cut by time, as a busy journal may put etcd's own words before systemd's "Starting".
async fn journal_of_last_start(host: &dyn RemoteObserver) -> Result<String> {
    let asked = ["systemctl", "show", "--value", "--property=ExecMainStartTimestamp", UNIT];
    let since = format!("--since={}", host::output(host, &asked).await?.trim());
    host::output(host, &["journalctl", "--sync"]).await?;
    // The journal cannot tell the unit of a process that has already exited, so ask by name too.
    let matches =
        ["SYSLOG_IDENTIFIER=etcd", "+", "_SYSTEMD_UNIT=etcd.service", "+", "UNIT=etcd.service"];
    host::output(
        host,
        &[&["journalctl", &since, "--lines=200", "--output=cat", "--quiet"][..], &matches].concat(),
    )
    .await
}

/// The first line of a panic, and how it ended.
fn last_words(journal: &str) -> Vec<&str> {
    let mut lines: Vec<_> = journal.lines().rev().collect();
    lines.retain(|line| !line.starts_with("Start") && !line.contains(": Consumed "));
    let panic = lines.iter().skip(LAST_WORDS).find(|line| line.starts_with("panic: ")).copied();
    lines.truncate(LAST_WORDS);
    panic.into_iter().chain(lines.into_iter().rev()).collect()
}
