//! The formula's systemd unit, and the files that it reads.

use std::path::Path;
use std::time::Duration;

use saltmarsh_model::{Failure, Map};
use saltmarsh_network_modules::etcd::{Record, Site};
use saltmarsh_network_modules::{Hands, Result, Vantage, host};

use crate::files::Placement;

pub const UNIT: &str = "etcd.service";
/// The formula writes this on all members at once.
const WANTED: &str = "/etc/etcd/wanted.env";
/// The unit reads this copy, so that a member whose turn never came also boots as it was.
const IN_USE: &str = "/etc/etcd/etcd.env";
const WATCH_INTERVAL: Duration = Duration::from_millis(500);
const LAST_WORDS: usize = 4;

pub struct Unit {
    /// Its main process, if it runs.
    pub process: Option<u32>,
    pub is_enabled: bool,
}

impl Unit {
    pub async fn observe(host: &dyn Vantage) -> Result<Self> {
        let asked = ["systemctl", "show", "--property=MainPID,UnitFileState", UNIT];
        let shown = host::output(host, &asked).await?;
        let process = shown.lines().find_map(|line| line.strip_prefix("MainPID=")?.parse().ok());
        Ok(Self {
            process: process.filter(|process| *process != 0),
            is_enabled: shown.lines().any(|line| line == "UnitFileState=enabled"),
        })
    }
}

pub async fn has_new_configuration(host: &dyn Vantage) -> Result<bool> {
    Ok(host::read(host, Path::new(WANTED)).await? != host::read(host, Path::new(IN_USE)).await?)
}

/// What `binary --version` says. `None` if it does not say, or is only there in a dry run's plan.
pub async fn version(host: &dyn Vantage, binary: &Path) -> Result<Option<String>> {
    let binary = host::shown(binary);
    if host::ask(host, "cmd.which", Map::new().with("cmd", &binary)).await?.is_null() {
        return Err(Failure::missing(format!(
            "the etcd binary {binary} is missing or not executable"
        )));
    }
    match host::output(host, &[&binary, "--version"]).await {
        Ok(text) => {
            Ok(text.lines().find_map(|line| line.strip_prefix("etcd Version: ")).map(Into::into))
        }
        Err(failure) if failure.kind == saltmarsh_model::FailureKind::Missing => Ok(None),
        Err(failure) => Err(Failure::new(format!("the etcd binary crashes at start: {failure}"))),
    }
}

/// The record that a host with data of `cluster` should have, if it does not.
pub fn due_record(site: &Site, cluster: u64) -> Option<Record> {
    let is_noted = site.record.as_ref().is_some_and(|record| record.cluster == Some(cluster));
    (!is_noted).then(|| Record::new(Some(cluster), site.id(), &site.peer_url(), &[]))
}

pub async fn write_record(host: &dyn Hands, record: &Record) -> Result<()> {
    let text = record.to_text().into_bytes();
    Placement::with_mode("0644").write(host, Path::new(Record::PATH), Some(text)).await
}

pub async fn stop(host: &dyn Hands, enable: Option<bool>) -> Result<()> {
    host.perform("service.dead", Map::new().with("name", UNIT).with("enable", enable))
        .await
        .map(drop)
}

pub async fn enable(host: &dyn Hands) -> Result<()> {
    host.perform("service.enabled", Map::new().with("name", UNIT)).await.map(drop)
}

/// Starts etcd afresh, with the wanted configuration. That is copied while etcd is stopped, so a
/// running etcd always has the one in use.
pub async fn launch(host: &dyn Hands, site: &Site) -> Result<()> {
    let wanted = host::read(host, Path::new(WANTED)).await?;
    let wanted = wanted.ok_or_else(|| Failure::missing(format!("{WANTED} does not exist")))?;
    stop(host, None).await?;
    if let Some(record) = site.data.and_then(|data| due_record(site, data.cluster)) {
        write_record(host, &record).await?;
    }
    Placement::with_mode("0644").write(host, Path::new(IN_USE), Some(wanted)).await?;
    match host.perform("service.running", Map::new().with("name", UNIT).with("enable", true)).await
    {
        Ok(_) => Ok(()),
        Err(failure) => Err(exited(host, failure.message.lines().next().unwrap_or_default()).await),
    }
}

/// Ends when etcd does, or when the host falls silent.
pub async fn death(host: &dyn Vantage) -> Failure {
    let mut first = None;
    loop {
        match Unit::observe(host).await {
            Ok(Unit { process: Some(now), .. }) if *first.get_or_insert(now) == now => {}
            Ok(_) => return exited(host, "its journal is empty").await,
            Err(failure) => return Failure::new(format!("the link to the host is cut: {failure}")),
        }
        tokio::time::sleep(WATCH_INTERVAL).await;
    }
}

async fn exited(host: &dyn Vantage, otherwise: &str) -> Failure {
    let journal = journal_of_last_start(host).await.unwrap_or_default();
    let words = last_words(&journal).join("\n");
    Failure::new(format!("etcd exited: {}", if words.is_empty() { otherwise } else { &words }))
}

/// Cut by time, as a busy journal may put etcd's own words before systemd's "Starting".
async fn journal_of_last_start(host: &dyn Vantage) -> Result<String> {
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
