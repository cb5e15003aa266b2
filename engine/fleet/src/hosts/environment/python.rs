//! The part of a render's environment that the tree's Python answers.

use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::{Diagnostic, Map, Value};
use saltmarsh_sls::{Answer, PluginFolder, Rendering};

use super::{HostEnvironment, Phase};
use crate::locked;
use crate::python::{Caller, Route};

/// Starts the name by which a tree asks for an external pillar of its own.
const EXTERNAL_PILLAR: &str = "ext_pillar.";

/// Who answers a function that is not ours.
pub(super) enum Python<'a> {
    Helper(Caller<'a>),
    /// There is no host to ask.
    StandIn(Route),
    /// The host may not be asked yet.
    Postponed,
}

/// A call that Python has made of us.
#[derive(Clone)]
pub(super) struct Callback {
    /// A plug-in that overrides a function may call the one that it hides.
    function: String,
    depth: usize,
    /// What is left of Python's own.
    pub timeout: Duration,
}

impl HostEnvironment {
    /// `None` if Python does not have `function`.
    pub(super) fn python(&self, folder: PluginFolder, function: &str) -> Option<Python<'_>> {
        if self.callback.as_ref().is_some_and(|it| it.function == function) {
            return None;
        }
        let route = self.fleet.python_route(folder, function)?;
        if self.phase == Phase::Pillar && route != Route::Fallback {
            let caller = self.caller(true)?;
            return caller.provides(folder, function).then_some(Python::Helper(caller));
        }
        if !self.fleet.touches_hosts() {
            return (route != Route::Hidden).then_some(Python::StandIn(route));
        }
        if self.phase == Phase::Early {
            self.postpone();
            return Some(Python::Postponed);
        }
        let caller = self.caller(false)?;
        caller.provides(folder, function).then_some(Python::Helper(caller))
    }

    /// Whether a state of this name, or a function that `module.run` calls, is Python's.
    pub fn is_python(&self, folder: PluginFolder, function: &str) -> bool {
        let is_ours = self.fleet.has_without_python(folder, function);
        match self.fleet.python_route(folder, function) {
            // It may need a package that an earlier state installs, so its turn decides.
            Some(Route::Plugin) if !is_ours => true,
            Some(Route::Fallback) => {
                self.fleet.note_need_of_salt(self.host, function);
                true
            }
            _ => self.python(folder, function).is_some(),
        }
    }

    pub(super) fn python_function(&self, name: &str) -> Option<(Python<'_>, PluginFolder, String)> {
        let (folder, function) = match name.strip_prefix(EXTERNAL_PILLAR) {
            Some(module) => (PluginFolder::Pillar, format!("{module}.ext_pillar")),
            None => (PluginFolder::Modules, name.to_owned()),
        };
        Some((self.python(folder, &function)?, folder, function))
    }

    /// `None` if Python does not have the function.
    pub(super) fn call_python(
        &self,
        name: &str,
        arguments: &[Value],
        keywords: &Map,
    ) -> Option<Result<Answer, String>> {
        let (python, folder, function) = self.python_function(name)?;
        Some(match python {
            Python::Helper(caller) => {
                caller.call(folder, &function, arguments.to_vec(), keywords.clone())
            }
            Python::StandIn(route) => {
                if route == Route::Fallback {
                    self.fleet.note_need_of_salt(self.host, name);
                }
                self.note_stand_in();
                Ok(Value::from("").into())
            }
            Python::Postponed => Err(self.postpone().message),
        })
    }

    pub(super) fn render_python(&self, step: Rendering<'_>) -> Option<Result<Value, Diagnostic>> {
        let name = step.renderer;
        if name != "py" {
            self.fleet.python_route(PluginFolder::Renderers, &format!("{name}.render"))?;
        }
        Some(match self.phase {
            Phase::Pillar => self.caller(true)?.render(step),
            _ if !self.fleet.touches_hosts() => {
                self.note_stand_in();
                Err(Diagnostic::error(format!("the renderer `{name}` runs on the host")))
            }
            Phase::Early => Err(Diagnostic::error(self.postpone().message)),
            Phase::States => self.caller(false)?.render(step),
        })
    }

    pub fn caller(&self, on_controller: bool) -> Option<Caller<'_>> {
        let (fleet, host, facts) = (&self.fleet, self.host, self.facts.get()?);
        Some(Caller { environment: self, fleet, host, facts, on_controller })
    }

    /// How many calls of Python wait for this render.
    pub fn nesting(&self) -> usize {
        self.callback.as_ref().map_or(0, |it| it.depth)
    }

    /// Calls one of our own functions for Python, which runs on the controller or on the host.
    pub fn call_back(
        &self,
        function: &str,
        arguments: Vec<Value>,
        keywords: Map,
        timeout: Duration,
        on_controller: bool,
    ) -> Result<Value, String> {
        let callback = Callback { function: function.into(), depth: self.nesting() + 1, timeout };
        let inner = Self::build(&self.fleet, self.host, self.phase, self.in_mine);
        let inner = Arc::new(Self { callback: Some(callback), ..inner });
        if !on_controller {
            inner.distrust();
            // Pillar's functions and renderers run code on the controller.
            if self.phase == Phase::Pillar {
                inner.require_trust("the functions of a pillar file")?;
            }
        }
        let scope = self.fleet.scope(self.facts.get().cloned().unwrap_or_default(), inner.clone());
        let answer = self.fleet.tree.call(&scope, function, arguments, keywords);
        inner.problem().map(|problem| self.problem.set(problem));
        answer
    }

    /// Keeps the reason why a plug-in did not give `function`, for the fault that will follow.
    pub fn note_missing(&self, function: &str, reason: &str) {
        locked(&self.missing).insert(function.to_owned(), reason.to_owned());
    }

    /// Why the function that `message` misses is not there.
    pub fn explain_missing(&self, message: &str) -> Option<String> {
        let missing = locked(&self.missing);
        missing.iter().find(|(function, _)| message.contains(*function)).map(|it| it.1.clone())
    }
}
