//! Answers the functions that a template cannot work out from the tree alone.

mod python;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use saltmarsh_model::wire::HostCall;
use saltmarsh_model::{Diagnostic, Failure, Map, Value, duration, shortage};
use saltmarsh_sls::{Answer, Environment, Facts, PluginFolder, Rendering, SourceFile};

use super::{Fleet, master, outside, web};
use crate::registry::{self, Kind};
use crate::{HostProblem, workers};

/// The deadline of a call that names no `timeout`.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// A program in `_modules` travels with each call, in one frame.
const LARGEST_PROGRAM: usize = 64 << 20;
/// In Salt, too, only the master can call these.
const MASTER_ONLY: [&str; 3] = ["minion.list", "saltutil.cmd", "saltutil.runner"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// Pillar is being rendered, so a template must not wait for any host's pillar.
    Pillar,
    States,
    /// A file template before the run. It may not ask the host, as earlier states change the answer.
    Early,
}

pub struct HostEnvironment {
    fleet: Arc<Fleet>,
    host: usize,
    phase: Phase,
    /// It answers a `mine.get`, and would wait for itself if it made one.
    in_mine: bool,
    wanted_host: AtomicBool,
    /// Its host has chosen what is called, or with which arguments.
    is_steered_by_host: AtomicBool,
    stand_ins: AtomicUsize,
    problem: OnceLock<HostProblem>,
    /// Those of its scope, which Python sees.
    facts: OnceLock<Facts>,
    callback: Option<python::Callback>,
    /// Why plug-ins did not give these functions.
    missing: Mutex<BTreeMap<String, String>>,
}

impl HostEnvironment {
    pub fn new(fleet: &Arc<Fleet>, host: usize, phase: Phase) -> Arc<Self> {
        Arc::new(Self::build(fleet, host, phase, false))
    }

    pub fn fleet(&self) -> &Arc<Fleet> {
        &self.fleet
    }

    pub fn host(&self) -> usize {
        self.host
    }

    pub fn for_mine(fleet: &Arc<Fleet>, host: usize, phase: Phase) -> Arc<Self> {
        Arc::new(Self::build(fleet, host, phase, true))
    }

    fn build(fleet: &Arc<Fleet>, host: usize, phase: Phase, in_mine: bool) -> Self {
        Self {
            fleet: Arc::clone(fleet),
            host,
            phase,
            in_mine,
            wanted_host: AtomicBool::new(false),
            is_steered_by_host: AtomicBool::new(false),
            stand_ins: AtomicUsize::new(0),
            problem: OnceLock::new(),
            facts: OnceLock::new(),
            callback: None,
            missing: Mutex::default(),
        }
    }

    pub(super) fn set_facts(&self, facts: &Facts) {
        self.facts.get_or_init(|| facts.clone());
    }

    /// Whether a call was refused for being early since this was last asked.
    pub fn take_wanted_host(&self) -> bool {
        self.wanted_host.swap(false, Ordering::Relaxed)
    }

    /// Refuses something that must wait for the state's turn.
    pub fn postpone(&self) -> Failure {
        self.wanted_host.store(true, Ordering::Relaxed);
        Failure::new("the host cannot be asked now")
    }

    /// From now on, the host chooses what is asked. Root there must gain no other host by that.
    pub fn distrust(&self) {
        self.is_steered_by_host.store(true, Ordering::Relaxed);
    }

    /// Refuses `what` if the host may have chosen it.
    pub fn require_trust(&self, what: &str) -> Result<(), String> {
        match self.is_steered_by_host.load(Ordering::Relaxed) {
            true => {
                Err(format!("Python on a host may not use {what}, which reaches beyond that host"))
            }
            false => Ok(()),
        }
    }

    /// Says that `check` has made up an answer, so that a fault after it is not certain.
    pub fn note_stand_in(&self) {
        self.stand_ins.fetch_add(1, Ordering::Relaxed);
        if self.phase == Phase::Pillar && !self.in_mine {
            self.fleet.note_guessed_facts(self.host);
        }
    }

    /// Set if a call failed because a host could not be reached.
    pub fn problem(&self) -> Option<HostProblem> {
        self.problem.get().cloned()
    }

    fn read_program(&self, file: &str) -> Result<Vec<u8>, String> {
        let found = self.fleet.tree.file(&format!("salt://{file}")).map_err(|it| it.to_string())?;
        let program = match found.ok_or_else(|| format!("{file} is gone"))? {
            SourceFile::Shipped(bytes) => bytes.to_vec(),
            SourceFile::Disk(path) => std::fs::read(path)
                .map_err(|error| format!("cannot read {file}: {}", shortage::explain(&error)))?,
        };
        match program.len() > LARGEST_PROGRAM {
            true => Err(format!("{file} is larger than {} MiB", LARGEST_PROGRAM >> 20)),
            false => Ok(program),
        }
    }

    /// Blocks, so it is for rendering threads only.
    pub fn ask(&self, question: HostCall, timeout: Duration) -> Result<Value, Failure> {
        let link = self.fleet.link(self.host).filter(|_| self.phase != Phase::Early);
        let link = link.ok_or_else(|| self.postpone())?;
        let own_link = Arc::clone(link);
        let answer = workers::wait(async move { own_link.ask_value(question, timeout).await });
        let answer = answer.unwrap_or_else(|| Err(Failure::stopped("the render was abandoned")));
        answer.inspect_err(|_| self.note_lost_link())
    }

    /// After a call has failed: if the host is lost, the template is not at fault.
    pub fn note_lost_link(&self) {
        self.fleet.link(self.host).and_then(|link| link.problem()).map(|it| self.problem.set(it));
    }
}

impl Environment for HostEnvironment {
    fn stand_ins(&self) -> usize {
        self.stand_ins.load(Ordering::Relaxed)
    }

    fn knows(&self, function: &str) -> bool {
        registry::for_templates(function).is_some()
            || self.fleet.tree.custom_module(function).is_some()
            || self.phase == Phase::Pillar && outside::is_pillar(function)
            || self.python_function(function).is_some()
    }

    fn overrides(&self, function: &str) -> bool {
        self.python(PluginFolder::Modules, function).is_some()
    }

    fn answer(
        &self,
        function: &str,
        arguments: Vec<Value>,
        keywords: Map,
    ) -> Result<Answer, String> {
        let in_python = self.call_python(function, &arguments, &keywords);
        in_python.unwrap_or_else(|| self.call_own(function, arguments, keywords).map(Answer::from))
    }

    fn call(&self, function: &str, arguments: Vec<Value>, keywords: Map) -> Result<Value, String> {
        self.answer(function, arguments, keywords).map(|answer| answer.value)
    }

    fn render(&self, rendering: Rendering<'_>) -> Option<Result<Value, Diagnostic>> {
        self.render_python(rendering)
    }
}

impl HostEnvironment {
    fn call_own(
        &self,
        function: &str,
        arguments: Vec<Value>,
        mut keywords: Map,
    ) -> Result<Value, String> {
        if MASTER_ONLY.contains(&function) || outside::is_pillar(function) {
            self.require_trust(&format!("`{function}`"))?;
        }
        let declared = registry::for_templates(function);
        if !self.fleet.touches_hosts() {
            self.note_stand_in();
        }
        if function == web::NAME {
            let answer = match self.phase {
                Phase::Early => Err(self.postpone()),
                phase => web::query(&self.fleet, self.host, phase, &arguments, &keywords),
            };
            return answer.map_err(|failure| failure.message);
        }
        if outside::answers(function) {
            let answer =
                outside::call(&self.fleet, self.facts.get(), function, &arguments, &keywords);
            return answer.map_err(|failure| failure.message);
        }
        if declared.is_some_and(|it| matches!(it.kind, Kind::Fleet)) {
            if self.in_mine {
                return Err("a mine function cannot be mine.get itself, or call it".into());
            }
            let answer = master::call(&self.fleet, self.phase, function, &arguments, &keywords);
            return answer.map_err(|missing| {
                missing.problem.map(|problem| self.problem.set(problem));
                missing.message
            });
        }
        if self.fleet.settings.transport.is_none() {
            // Nothing says what a function in `_modules` answers, so text stands in for it.
            let stand_in = declared.and_then(|it| it.stand_in());
            return Ok(stand_in.map_or_else(|| "".into(), |it| it(&arguments, &keywords)));
        }
        let timeout = match keywords.take("timeout").filter(|timeout| !timeout.is_null()) {
            Some(timeout) => duration::parse(&timeout.to_string())?,
            None => self.callback.as_ref().map_or(CALL_TIMEOUT, |it| it.timeout),
        };
        let custom = self.fleet.tree.custom_module(function).filter(|_| declared.is_none());
        let function = function.to_owned();
        let question = match custom {
            Some(file) => {
                let program = self.read_program(file)?.into();
                HostCall::CallExtension {
                    file: file.to_owned(),
                    program,
                    function,
                    arguments,
                    keywords,
                }
            }
            None => HostCall::Call { function, arguments, keywords },
        };
        self.ask(question, timeout).map_err(|failure| failure.message)
    }
}
