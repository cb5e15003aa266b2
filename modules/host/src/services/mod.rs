//! Services, on systemd.

mod bus;
mod files;
mod query;
mod reload;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use saltmarsh_model::Failure;
use serde::Serialize;

pub(crate) use files::is_among_units;
pub use query::is_unit_name;
pub(crate) use reload::catch_up;
#[doc(hidden)]
pub use reload::{finish_reloads, put_off_reloads};

use crate::cache::{Cache, lock};
use crate::host::Foresight;
use crate::process::Command;
use crate::{Actor, Observer, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unit {
    pub exists: bool,
    /// As systemd has it: `active`, `inactive`, `failed`, `activating`...
    pub activity: String,
    /// Why it last stopped, such as `exit-code`.
    pub result: String,
    /// As `systemctl is-enabled` prints it.
    pub enablement: String,
    /// systemd knows that its files have changed since it read them.
    outdated: bool,
    file: Option<PathBuf>,
    drop_ins: Vec<PathBuf>,
    /// The sockets, timers and paths that start it.
    triggers: Vec<String>,
}

impl Unit {
    pub fn is_running(&self) -> bool {
        matches!(self.activity.as_str(), "active" | "reloading" | "refreshing")
    }

    /// Neither running nor about to.
    pub fn is_stopped(&self) -> bool {
        matches!(self.activity.as_str(), "inactive" | "failed")
    }

    /// `None` if it is not for us to say: it starts when another unit wants it.
    pub fn is_enabled(&self) -> Option<bool> {
        match self.enablement.as_str() {
            "enabled" | "enabled-runtime" => Some(true),
            "static" | "indirect" | "generated" | "transient" | "alias" => None,
            _ => Some(false),
        }
    }

    /// Its links are in /run, so the next boot does not start it.
    pub fn is_enabled_until_boot(&self) -> bool {
        self.enablement == "enabled-runtime"
    }

    pub fn is_masked(&self, runtime: bool) -> bool {
        self.enablement == if runtime { "masked-runtime" } else { "masked" }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ServiceAction {
    pub name: String,
    pub operation: Operation,
    /// Does not wait for a start or a stop to finish.
    pub no_block: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Operation {
    Start,
    Stop,
    Restart,
    Reload,
    ReloadOrRestart,
    Enable,
    Disable,
    Mask { runtime: bool },
    Unmask { runtime: bool },
}

impl Operation {
    /// As `systemctl` calls it.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Restart => "restart",
            Self::Reload => "reload",
            Self::ReloadOrRestart => "reload-or-restart",
            Self::Enable => "enable",
            Self::Disable => "disable",
            Self::Mask { .. } => "mask",
            Self::Unmask { .. } => "unmask",
        }
    }

    /// These work on the unit's files, and `systemctl` has systemd read them afterwards.
    fn reloads_systemd(self) -> bool {
        matches!(self, Self::Enable | Self::Disable | Self::Mask { .. } | Self::Unmask { .. })
    }

    /// `unit` as this operation leaves it, if all goes well.
    pub fn applied_to(self, unit: Unit) -> Unit {
        let active = |word: &str| Unit { activity: word.into(), ..unit.clone() };
        let enabled = |word: &str| Unit { enablement: word.into(), ..unit.clone() };
        match self {
            Self::Start | Self::Restart | Self::Reload | Self::ReloadOrRestart => active("active"),
            Self::Stop => active("inactive"),
            Self::Enable => enabled("enabled"),
            Self::Disable | Self::Unmask { .. } => enabled("disabled"),
            Self::Mask { runtime } => enabled(if runtime { "masked-runtime" } else { "masked" }),
        }
    }
}

impl ServiceAction {
    pub(crate) fn describe(&self) -> (String, &'static str) {
        (format!("service {}", self.name), self.operation.verb())
    }

    pub(crate) fn perform(&self, host: &Observer<'_>) -> Result<()> {
        if self.operation == Operation::Disable {
            return self.disable(host);
        }
        if self.operation == Operation::Enable {
            let command = systemctl().args(["--no-reload", "enable", "--", &self.name]);
            let enable = || command.run_before_reload(host.attempt)?.checked(&command);
            return reload::after(host.attempt, enable).map(drop);
        }
        if !self.operation.reloads_systemd() && host.is_unit_outdated(&self.name)? {
            reload_systemd(host)?;
        }
        let runtime = matches!(
            self.operation,
            Operation::Mask { runtime: true } | Operation::Unmask { runtime: true }
        );
        let command = systemctl()
            .args(runtime.then_some("--runtime"))
            .args(self.no_block.then_some("--no-block"))
            .args([self.operation.verb(), "--", &self.name]);
        command.run_checked(host.attempt).map(drop)
    }

    /// `systemctl disable` alone leaves the links in /run, and removes a linked unit altogether.
    fn disable(&self, host: &Observer<'_>) -> Result<()> {
        let (name, linked) = (&self.name, files::LinkedUnits::read());
        let disable = |scope: Option<&str>| {
            let command = systemctl().args(scope).args(["--no-reload", "disable", "--", name]);
            let command = command.protected();
            let disabled =
                command.run_before_reload(host.attempt).and_then(|it| it.checked(&command));
            linked.restore().and(disabled)?;
            query::enablement(name, host)
        };
        let enablement = reload::after(host.attempt, || match disable(None)? {
            enablement if enablement == "enabled-runtime" => disable(Some("--runtime")),
            enablement => Ok(enablement),
        })?;
        if enablement.starts_with("enabled") {
            return Err(Failure::new(format!(
                "{name} is still {enablement}, by a link that systemctl does not manage; \
                 service.masked keeps it from starting"
            )));
        }
        Ok(())
    }
}

fn reload_systemd(host: &Observer<'_>) -> Result<()> {
    reload::now(host.attempt)
}

impl Actor<'_> {
    /// Has systemd read the files of all units, if it runs and we may.
    pub(crate) fn load_units(&self) -> Result<()> {
        let host = &self.observer;
        if rustix::process::geteuid().is_root() && host.runs_systemd()? {
            reload_systemd(host)?;
            host.host.services.forget();
        }
        Ok(())
    }

    /// Has systemd read the files of the unit `name` if they have changed, and says whether they
    /// had. Like a refresh of the package lists this is no action, as it starts and stops nothing.
    pub fn load_changed_unit(&self, name: &str) -> Result<bool> {
        let host = &self.observer;
        let is_due = rustix::process::geteuid().is_root() && host.is_unit_outdated(name)?;
        if is_due {
            reload_systemd(host)?;
            host.host.services.forget();
        }
        Ok(is_due)
    }
}

fn systemctl() -> Command {
    Command::new("systemctl").args(["--no-ask-password", "--no-pager"])
}

#[derive(Default)]
pub(crate) struct Services {
    /// The full names of the run's units.
    expected: Mutex<BTreeSet<String>>,
    /// Whether the run has changed anything on the host.
    is_changing: AtomicBool,
    known: Cache<HashMap<String, Unit>>,
    /// Those that were asked for one at a time.
    known_singly: Cache<Mutex<HashMap<String, Unit>>>,
    /// What `systemctl is-enabled` has said.
    known_links: Cache<Mutex<HashMap<String, String>>>,
    /// What a dry run has planned for each unit, in order.
    planned: Mutex<HashMap<String, Vec<Operation>>>,
}

impl Services {
    pub fn expect(&self, names: &[String]) {
        let names = names.iter().filter(|name| is_unit_name(name)).map(|it| query::full_name(it));
        // systemd refuses to show a template, and with it all the units that follow.
        lock(&self.expected).extend(names.filter(|name| !query::is_template(name)));
    }

    /// One query serves all units until the run starts to change things. From then on it would be
    /// stale at once, and after a reload each unit costs systemd a search of its folders.
    fn look_up(&self, name: &str, host: &Observer<'_>) -> Result<Unit> {
        if reload::is_owed() {
            return self.look_up_before_reload(name, host);
        }
        let expected = lock(&self.expected).clone();
        let mut unit = None;
        if expected.contains(name) {
            if self.is_changing.load(Ordering::Relaxed)
                && let Some(unit) = self.ask_singly(name)
            {
                return Ok(unit);
            }
            unit = self.known.get(|| query::show_all(expected, host))?.get(name).cloned();
        }
        unit.map_or_else(|| query::show_one(name, host), Ok)
    }

    /// Until its reload, systemd may go by the links that it once saw.
    fn look_up_before_reload(&self, name: &str, host: &Observer<'_>) -> Result<Unit> {
        let known = self.known_links.get(|| Ok(Mutex::default()))?;
        let earlier = lock(&known).get(name).cloned();
        let enablement = earlier.map_or_else(|| query::enablement(name, host), Ok)?;
        lock(&known).insert(name.to_owned(), enablement.clone());
        let unit = query::show_one(name, host)?;
        if unit.exists && matches!(enablement.as_str(), "enabled" | "disabled") {
            // Newer versions call every unit outdated after any `enable`.
            return Ok(Unit { enablement, outdated: false, ..unit });
        }
        // The name may be an alias, which comes and goes with its unit's links.
        catch_up(host.attempt)?;
        query::show_one(name, host)
    }

    fn ask_singly(&self, name: &str) -> Option<Unit> {
        let known = self.known_singly.get(|| Ok(Mutex::default())).ok()?;
        let earlier = lock(&known).get(name).cloned();
        let unit = earlier.or_else(|| query::ask_socket(name))?;
        lock(&known).insert(name.to_owned(), unit.clone());
        Some(unit)
    }

    pub fn forget(&self) {
        self.is_changing.store(true, Ordering::Relaxed);
        self.known.clear();
        self.known_singly.clear();
        self.known_links.clear();
    }

    pub fn forecast(&self, action: &ServiceAction) -> Result<Foresight> {
        let name = query::full_name(&action.name);
        lock(&self.planned).entry(name).or_default().push(action.operation);
        // A service that starts makes files and sockets of its own.
        let starts = matches!(action.operation, Operation::Start | Operation::Restart);
        Ok(if starts { Foresight::Partial } else { Foresight::Complete })
    }
}

impl Observer<'_> {
    pub fn runs_systemd(&self) -> Result<bool> {
        self.exists("/run/systemd/system".as_ref())
    }

    pub fn service(&self, name: &str) -> Result<Unit> {
        let (services, name) = (&self.host.services, query::full_name(name));
        let unit = query::complete(&name, services.look_up(&name, self)?, self)?;
        if !unit.exists {
            self.attempt.note_absence();
        }
        let planned = lock(&services.planned).get(&name).cloned().unwrap_or_default();
        Ok(planned.into_iter().fold(unit, |unit, operation| operation.applied_to(unit)))
    }

    /// The active sockets, timers and paths that start `unit` on demand.
    pub fn active_triggers(&self, unit: &Unit) -> Result<Vec<String>> {
        let mut active = Vec::new();
        for name in &unit.triggers {
            active.extend(self.service(name)?.is_running().then(|| name.clone()));
        }
        active.sort();
        Ok(active)
    }

    fn is_unit_outdated(&self, name: &str) -> Result<bool> {
        let unit = self.service(name)?;
        Ok(unit.outdated || files::changed_since_loaded(&query::full_name(name), &unit))
    }

    /// The last lines that a service has logged since `start`, to explain a failure.
    pub fn service_log_since(&self, name: &str, start: SystemTime) -> Option<String> {
        // The journal may not have written the last words of a service that died at once.
        let _ = self.probe(&Command::new("journalctl").arg("--sync"));
        let unit = format!("--unit={}", query::full_name(name));
        let seconds = start.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs_f64();
        let since = format!("--since=@{seconds:.6}");
        // With `--since`, `-n` alone would give the first lines.
        let options = ["--quiet", "--no-pager", "--reverse", "-n", "10", &unit, &since];
        let log = self.probe(&Command::new("journalctl").args(options)).ok()?.stdout_text();
        let lines: Vec<&str> = log.lines().collect();
        // The further lines of one entry are indented.
        let entries = lines.chunk_by(|_, next| next.starts_with(' ')).rev();
        Some(entries.collect::<Vec<_>>().concat().join("\n")).filter(|log| !log.is_empty())
    }
}
