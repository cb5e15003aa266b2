//! The hosts of an inventory, each reached at most once and only when something needs it.

mod ahead;
mod calls;
mod environment;
mod fetch;
pub(crate) mod files;
mod grains;
mod locks;
mod logins;
pub(crate) mod master;
mod mine;
pub(crate) mod outside;
mod printed;
mod project;
mod render;
mod targeting;
pub(crate) mod web;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

pub use calls::Call;
pub(crate) use environment::{HostEnvironment, Phase};
use futures_util::future::join_all;
use saltmarsh_model::program::Debt;
use saltmarsh_model::wire::Greeting;
use saltmarsh_model::{Diagnostic, Failure, Map};
use saltmarsh_secrets::Secrets;
use saltmarsh_sls::{Facts, Tree};
use tokio::sync::{OnceCell, Semaphore};

use crate::inventory::{Host, Inventory, Listing};
use crate::link::{Budget, Link};
use crate::python::{ControllerPython, HostPython};
use crate::stopwatch::Stopwatch;
use crate::transport::Transport;
use crate::workers::Workers;
use crate::{Faults, HostProblem, ProblemKind, joined, locked};

/// So that one host cannot take all the threads for late renders.
const MAX_LATE_RENDERS_PER_HOST: usize = 8;

pub struct Settings {
    /// Without one no host is touched: this machine's grains stand in for theirs.
    pub transport: Option<Box<dyn Transport>>,
    /// How many hosts may be in the middle of connecting.
    pub connections: usize,
    /// Replace top-level grains.
    pub grains: Map,
    /// Merged over the pillar.
    pub pillar: Map,
    /// What templates see as `opts['test']`.
    pub test: bool,
    /// Taken out of every event.
    pub secrets: Arc<Secrets>,
}

/// How far to go for a tree that was written for Salt, and where to do better than Salt.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Compatibility {
    /// A state runs in spite of an argument that Salt ignores.
    pub warn_of_unknown_arguments: bool,
    /// A function that we lack runs through the host's `salt-call`.
    pub salt_fallback: bool,
    /// `mine.get` leaves out the hosts that cannot be reached.
    pub skip_unreachable: bool,
    /// An `onchanges` state that fails stays due, unless it says otherwise.
    pub repeat_failed: bool,
    /// Overrules the master's setting of this name.
    pub state_aggregate: Option<bool>,
    /// How many runs a host remembers, and in how much room. Each has a default.
    pub history_runs: Option<usize>,
    pub history_megabytes: Option<usize>,
    pub undo_on_failure: bool,
    /// With neither, no new login is tried.
    pub undo_on_lockout: bool,
    pub warn_of_lockout: bool,
    pub lockout_timeout: Option<std::time::Duration>,
}

pub struct Fleet {
    pub tree: Tree,
    settings: Settings,
    compatibility: Compatibility,
    entries: Vec<HostEntry>,
    places: OnceLock<HashMap<String, usize>>,
    audience: OnceLock<printed::Audience>,
    pub(crate) project: OnceLock<Arc<project::Project>>,
    run_warnings: Mutex<Faults>,
    connecting: Semaphore,
    pub(crate) workers: Workers,
    budget: Budget,
    mine: mine::Cache,
    vault: outside::VaultClient,
    pub(crate) controller_python: ControllerPython,
    /// Those that belong to no one host's render.
    warnings: Mutex<Vec<Diagnostic>>,
    need_salt: Mutex<BTreeMap<String, BTreeSet<usize>>>,
}

struct HostEntry {
    host: Host,
    /// Why the inventory's entry is of no use.
    faults: Vec<Diagnostic>,
    /// It is there before the contact, as Python needs it for grains.
    link: OnceLock<Arc<Link>>,
    python: HostPython,
    /// It is emptied when the contact is made of it.
    greeting: OnceCell<Result<Mutex<Greeting>, HostError>>,
    contact: OnceCell<Result<Contact, HostError>>,
    facts: OnceCell<Result<Facts, HostError>>,
    late_renders: Arc<Semaphore>,
    /// In `check`: its grains or its pillar rest on a stand-in.
    guessed_facts: OnceLock<()>,
}

pub(crate) struct Contact {
    /// With inventory variables in place of the pillar.
    pub facts: Facts,
    pub debts: Vec<Debt>,
    pub has_ledger: bool,
}

/// Why a host has no result.
#[derive(Clone, Debug)]
pub(crate) enum HostError {
    Problem(HostProblem),
    Faults(Vec<Diagnostic>),
}

/// The controller could not start a thread for the host.
impl From<std::io::Error> for HostError {
    fn from(error: std::io::Error) -> Self {
        let problem = HostProblem::of_shortage(&error).unwrap_or_else(|| {
            let cause = format!("the controller cannot start a thread: {error}");
            HostProblem::unreachable(cause, "check its memory, or target fewer hosts")
        });
        Self::Problem(HostProblem { kind: ProblemKind::Unready, ..problem })
    }
}

/// Something worked out for each of several hosts, in inventory order.
pub struct Gathered<T> {
    pub found: Vec<(usize, T)>,
    pub problems: Vec<(usize, HostProblem)>,
    pub faults: Faults,
}

impl Fleet {
    pub fn new(inventory: Inventory, tree: Tree, settings: Settings) -> Arc<Self> {
        Self::with_compatibility(inventory, tree, settings, Compatibility::default())
    }

    /// A host that has faults in the listing is never connected to, and counts as not ready.
    pub fn with_compatibility(
        listing: impl Into<Listing>,
        tree: Tree,
        settings: Settings,
        compatibility: Compatibility,
    ) -> Arc<Self> {
        let Listing { inventory, mut faults, .. } = listing.into();
        let entry = |(index, host)| HostEntry {
            host,
            faults: faults.remove(&index).unwrap_or_default(),
            link: OnceLock::new(),
            python: HostPython::default(),
            greeting: OnceCell::new(),
            contact: OnceCell::new(),
            facts: OnceCell::new(),
            late_renders: Arc::new(Semaphore::new(MAX_LATE_RENDERS_PER_HOST)),
            guessed_facts: Default::default(),
        };
        Arc::new(Self {
            tree,
            places: OnceLock::new(),
            audience: OnceLock::new(),
            project: OnceLock::new(),
            run_warnings: Mutex::default(),
            entries: inventory.hosts.into_iter().enumerate().map(entry).collect(),
            connecting: Semaphore::new(settings.connections.clamp(1, Semaphore::MAX_PERMITS)),
            workers: Workers::new(),
            budget: Budget::new(),
            mine: mine::Cache::default(),
            vault: outside::VaultClient::default(),
            controller_python: ControllerPython::default(),
            warnings: Mutex::default(),
            need_salt: Mutex::default(),
            settings,
            compatibility,
        })
    }

    pub fn compatibility(&self) -> Compatibility {
        self.compatibility
    }

    pub fn host(&self, host: usize) -> &Host {
        &self.entries[host].host
    }

    /// The place of the host that a state names. `check` can do without an inventory, and then
    /// takes any name for its stand-in.
    pub(crate) fn find(&self, id: &str) -> Result<usize, Diagnostic> {
        let ids = || self.entries.iter().map(|entry| entry.host.id.as_str());
        let places = self.places.get_or_init(|| ids().map(str::to_owned).zip(0..).collect());
        let is_stand_in = !self.touches_hosts() && ids().eq(["local"]);
        places.get(id).copied().or(is_stand_in.then_some(0)).ok_or_else(|| {
            Diagnostic::error(format!("`{id}` is not in the inventory")).suggest(id, ids())
        })
    }

    /// What is wrong with these hosts in the inventory.
    pub fn inventory_faults(&self, hosts: &[usize]) -> Faults {
        let mut faults = Faults::default();
        for entry in hosts.iter().map(|&host| &self.entries[host]) {
            faults.add(&entry.host.id, entry.faults.iter().cloned());
        }
        faults
    }

    pub fn secrets(&self) -> &Secrets {
        &self.settings.secrets
    }

    pub fn size(&self) -> usize {
        self.entries.len()
    }

    pub async fn grains(self: &Arc<Self>, hosts: &[usize]) -> Gathered<Arc<Map>> {
        self.gather(hosts, |fleet, host| async move {
            Ok(fleet.contact(host).await?.facts.grains.clone())
        })
        .await
    }

    /// Ends every connection.
    pub async fn close(&self) {
        let links = (0..self.size()).filter_map(|host| self.link(host));
        join_all(links.chain(self.controller_python.opened()).map(|link| link.close())).await;
    }

    /// The functions met so far that only the fallback to Salt can run, each with its hosts.
    pub fn needs_of_salt(&self) -> BTreeMap<String, BTreeSet<usize>> {
        locked(&self.need_salt).clone()
    }

    fn note_need_of_salt(&self, host: usize, function: &str) {
        locked(&self.need_salt).entry(function.to_owned()).or_default().insert(host);
    }

    fn warn(&self, warning: Diagnostic) {
        let mut warnings = locked(&self.warnings);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub(crate) fn take_warnings(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut locked(&self.warnings))
    }

    pub(crate) fn warn_in_run(&self, host: usize, warning: Diagnostic) {
        locked(&self.run_warnings).add(&self.host(host).id, [warning]);
    }

    /// What the runs so far have found that is no state's outcome.
    pub fn take_run_warnings(&self) -> Faults {
        let mut warnings = std::mem::take(&mut *locked(&self.run_warnings));
        warnings.merge(self.take_warnings().into());
        warnings
    }

    pub(crate) fn python(&self, host: usize) -> &HostPython {
        &self.entries[host].python
    }

    pub(crate) fn budget(&self) -> &Budget {
        &self.budget
    }

    pub(crate) fn is_test(&self) -> bool {
        self.settings.test
    }

    pub(crate) fn touches_hosts(&self) -> bool {
        self.settings.transport.is_some()
    }

    pub(crate) fn link(&self, host: usize) -> Option<&Arc<Link>> {
        self.entries[host].link.get()
    }

    /// Connects to a host, if that has not been tried yet.
    pub(crate) async fn reach(self: &Arc<Self>, host: usize) -> Result<(), Failure> {
        match self.contact(host).await {
            Ok(_) => Ok(()),
            Err(HostError::Problem(problem)) => Err(Failure::new(problem.to_string())),
            Err(HostError::Faults(_)) => Err(Failure::new("its facts cannot be read")),
        }
    }

    pub(crate) fn reached(&self, host: usize) -> Option<&Contact> {
        self.entries[host].contact.get()?.as_ref().ok()
    }

    async fn gather<
        T: Send + 'static,
        Work: Future<Output = Result<T, HostError>> + Send + 'static,
    >(
        self: &Arc<Self>,
        hosts: &[usize],
        work: impl Fn(Arc<Self>, usize) -> Work,
    ) -> Gathered<T> {
        let tasks: Vec<_> =
            hosts.iter().map(|&host| tokio::spawn(work(Arc::clone(self), host))).collect();
        let mut gathered =
            Gathered { found: Vec::new(), problems: Vec::new(), faults: Faults::default() };
        for (&host, task) in hosts.iter().zip(tasks) {
            match joined(task).await {
                Ok(found) => gathered.found.push((host, found)),
                Err(HostError::Problem(problem)) => gathered.problems.push((host, problem)),
                Err(HostError::Faults(faults)) => gathered.faults.add(&self.host(host).id, faults),
            }
        }
        gathered
    }

    async fn contact(self: &Arc<Self>, host: usize) -> Result<&Contact, HostError> {
        let meet = || joined(tokio::spawn(Arc::clone(self).meet(host)));
        self.entries[host].contact.get_or_init(meet).await.as_ref().map_err(HostError::clone)
    }

    async fn meet(self: Arc<Self>, host: usize) -> Result<Contact, HostError> {
        let greeting = self.greeting(host).await?;
        let Greeting { grains, custom_grains, debts, has_ledger, .. } =
            std::mem::take(&mut *locked(greeting));
        let file = custom_grains.as_ref().map(|it| &it[..]);
        Ok(Contact { facts: self.complete_grains(host, grains, file).await?, debts, has_ledger })
    }

    async fn greeting(self: &Arc<Self>, host: usize) -> Result<&Mutex<Greeting>, HostError> {
        // ssh dies with the thread that started it, so that must be one of the runtime's own.
        let connect = || joined(tokio::spawn(Arc::clone(self).connect(host)));
        self.entries[host].greeting.get_or_init(connect).await.as_ref().map_err(HostError::clone)
    }

    async fn connect(self: Arc<Self>, host: usize) -> Result<Mutex<Greeting>, HostError> {
        if let Some(fault) = self.entries[host].faults.first() {
            let remedy = "mend its entry in the inventory, or leave it out of the target";
            let problem = HostProblem::new(ProblemKind::Unready, fault.to_string(), remedy);
            return Err(HostError::Problem(problem));
        }
        let greeting = match &self.settings.transport {
            None => Greeting {
                grains: saltmarsh_host_modules::grains::collect(),
                ..Greeting::default()
            },
            Some(transport) => {
                let _permit = self.connecting.acquire().await;
                let id = &self.host(host).id;
                let _timer = Stopwatch::for_host(id, "connect");
                let mut connection =
                    transport.connect(self.host(host)).await.map_err(HostError::Problem)?;
                let greeting = std::mem::take(&mut connection.greeting);
                self.entries[host].link.get_or_init(|| Link::open(id, connection, &self.budget));
                greeting
            }
        };
        Ok(Mutex::new(greeting))
    }

    /// Carries on over a new connection, unless the host is still in `old_boot`.
    pub(crate) async fn reconnect(&self, host: usize, old_boot: &str) -> Result<bool, HostProblem> {
        let (Some(transport), Some(link)) = (&self.settings.transport, self.link(host)) else {
            return Ok(false);
        };
        let connection = transport.connect_anew(self.host(host)).await?;
        let is_new = connection.greeting.boot != old_boot;
        if is_new {
            self.python(host).forget_helpers();
            link.attach(connection);
        }
        Ok(is_new)
    }
}
