//! Calls Python for a render. It blocks, so it is for rendering threads only.

use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::duration::describe;
use saltmarsh_model::wire::HostCall;
use saltmarsh_model::{Diagnostic, Failure, FailureKind, Map, Value};
use saltmarsh_sls::{Answer, Facts, PluginFolder, Rendering};

use super::conversation::{Callback, Conversation, Raised, Turn};
use super::encoding::{flag, take_list, take_map};
use crate::hosts::HostEnvironment;
use crate::{Fleet, locked, registry, workers};

/// A plug-in may run several commands, and `salt-call` takes a while to start.
const TIMEOUT: Duration = Duration::from_secs(120);
/// Each level takes a helper of its own.
const MAX_NESTING: usize = 8;

pub struct Caller<'a> {
    pub environment: &'a HostEnvironment,
    pub fleet: &'a Arc<Fleet>,
    pub host: usize,
    pub facts: &'a Facts,
    /// Python for pillar runs there, and so do the host functions that it calls.
    pub on_controller: bool,
}

enum Fault {
    Raised(Raised),
    Helper(Failure),
}

impl Fault {
    fn message(self) -> String {
        match self {
            Self::Raised(raised) => raised.message,
            Self::Helper(failure) if failure.kind == FailureKind::Stopped => {
                format!("Python timed out after {}", describe(TIMEOUT))
            }
            Self::Helper(failure) => format!("Python: {failure}"),
        }
    }

    fn diagnostic(self) -> Diagnostic {
        match self {
            Self::Raised(raised) => raised.diagnostic(Diagnostic::error),
            other => Diagnostic::error(other.message()),
        }
    }
}

impl Caller<'_> {
    /// Whether `function` runs in the helper. If that cannot be found out, the answer is yes, so
    /// that calling it shows the cause and no built-in function quietly takes its place.
    pub fn provides(&self, folder: PluginFolder, function: &str) -> bool {
        let key = (self.on_controller, folder, function.to_owned());
        let known = &self.fleet.python(self.host).provided;
        if let Some(&provided) = locked(known).get(&key) {
            return provided;
        }
        let request = Map::new().with("folder", folder.name()).with("function", function);
        let Ok(answer) = self.ask("has", request) else { return true };
        let provided = flag(&answer, "found");
        let is_built_in = self.fleet.has_without_python(folder, function);
        // A function that is missing now may come with a package that a state installs.
        if provided || is_built_in {
            locked(known).insert(key, provided);
        } else if let Some(Value::String(reason)) = answer.field("reason") {
            self.environment.note_missing(function, reason);
        }
        provided
    }

    pub fn call(
        &self,
        folder: PluginFolder,
        function: &str,
        arguments: Vec<Value>,
        keywords: Map,
    ) -> Result<Answer, String> {
        let request = (Map::new().with("folder", folder.name()).with("function", function))
            .with("arguments", Value::List(arguments))
            .with("keywords", keywords);
        let mut done = self.ask("call", request).map_err(Fault::message)?;
        let mut answer = Answer::from(done.take("value").unwrap_or_default());
        if let [Value::List(arguments), Value::Map(keywords)] =
            &take_list(&mut done, "arguments")[..]
        {
            answer.changed = Some((arguments.clone(), keywords.clone()));
        }
        Ok(answer)
    }

    pub fn render(&self, rendering: Rendering<'_>) -> Result<Value, Diagnostic> {
        let Rendering { renderer, options, file, input, variables, .. } = rendering;
        let request = (Map::new().with("renderer", renderer).with("options", options))
            .with("file", file)
            .with("is_text", input.as_str().is_some())
            .with("input", input)
            .with("variables", variables);
        let mut done = self.ask("render", request).map_err(Fault::diagnostic)?;
        Ok(done.take("value").unwrap_or_default())
    }

    /// What `_grains` gives, and a warning for each function that failed, which Salt passes over too.
    pub fn grains(&self) -> Result<(Map, Vec<Diagnostic>), Diagnostic> {
        let mut done = self.ask("grains", Map::new()).map_err(Fault::diagnostic)?;
        let warning = |cause| Diagnostic::warning(format!("some grains are missing: {cause}"));
        let faults = take_list(&mut done, "faults");
        let faults = faults.iter().filter_map(Value::as_map).map(Raised::read);
        Ok((take_map(&mut done, "grains"), faults.map(|it| it.diagnostic(warning)).collect()))
    }

    fn ask(&self, operation: &str, request: Map) -> Result<Map, Fault> {
        if self.environment.nesting() >= MAX_NESTING {
            let message = format!("calls nest deeper than the limit of {MAX_NESTING}");
            return Err(Fault::Helper(Failure::new(message)));
        }
        let request = (request.with("do", operation).with("test", self.fleet.is_test()))
            .with("refresh", operation == "has");
        let mut conversation =
            Conversation::new(self.fleet, self.host, self.facts.clone(), TIMEOUT)
                .on_controller(self.on_controller);
        let mut waited =
            workers::wait(async move { (conversation.begin(request).await, conversation) });
        loop {
            let abandoned = || Fault::Helper(Failure::new("the render was abandoned"));
            let (turn, mut conversation) = waited.ok_or_else(abandoned)?;
            let turn = turn.inspect_err(|_| self.environment.note_lost_link());
            let answer = match turn.map_err(Fault::Helper)? {
                Turn::Done(done) => return Ok(done),
                Turn::Raised(raised) => return Err(Fault::Raised(raised)),
                Turn::Callback(callback) => self.serve(callback, conversation.remaining()),
            };
            waited =
                workers::wait(async move { (conversation.resume(answer).await, conversation) });
        }
    }

    fn serve(&self, callback: Callback, timeout: Duration) -> Result<Value, String> {
        let Callback { is_state, function, arguments, keywords, .. } = callback;
        if is_state || registry::changes_host(&function) {
            return Err("it changes the host, so only a state can call it".into());
        }
        let is_for_a_runner =
            !self.fleet.tree.knows(&function) && registry::on_host(&function).is_some();
        if let Some(link) = self.fleet.controller_python.opened().cloned()
            && self.on_controller
            && is_for_a_runner
        {
            let call = HostCall::Call { function, arguments, keywords };
            let answer = workers::wait(async move { link.ask_value(call, timeout).await });
            return answer.ok_or("the render was abandoned")?.map_err(|failure| failure.message);
        }
        self.environment.call_back(&function, arguments, keywords, timeout, self.on_controller)
    }
}
