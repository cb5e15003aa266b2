//! Makes each of a host's chunks ready to send: options split off, arguments checked, templates rendered.

use std::collections::HashMap;
use std::sync::Arc;

use saltmarsh_host_modules::functions;
use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::options::{DEFAULT_TIMEOUT, Guard, Options, Rollout};
use saltmarsh_model::program::{Expected, Guards, Supply, Task};
use saltmarsh_model::{Chunk, Diagnostic, Map, Value, near_name, url};
use saltmarsh_sls::{Compiled, Facts, Scope, Tree};

use super::contents::Files;
use super::{Contents, Supplier};
use crate::Fleet;
use crate::functions::Function;
use crate::members::{HostEnvironment, Phase};

/// A guard's command runs with these of its state's arguments.
const GUARD_CONTEXT: [&str; 5] = ["cwd", "env", "runas", "shell", "prepend_path"];
const SOURCES: [&str; 4] = ["name", "source", "sources", "source_hash"];
const REQUISITES: [&str; 16] = [
    "require",
    "require_in",
    "require_any",
    "watch",
    "watch_in",
    "watch_any",
    "onchanges",
    "onchanges_in",
    "onfail",
    "onfail_in",
    "prereq",
    "prereq_in",
    "listen",
    "listen_in",
    "names",
    "order",
];

pub struct Prepared {
    pub facts: Facts,
    /// Their arguments have moved to `works`.
    pub chunks: Vec<Chunk>,
    pub works: Vec<Work>,
    pub rollouts: Vec<(usize, Rollout)>,
    pub contents: Contents,
    pub remarks: Vec<Diagnostic>,
}

pub struct Work {
    pub task: Task,
    pub function: Option<Function>,
    pub parallel: bool,
    pub failhard: bool,
    /// It is one of several that `names` made.
    pub shares_id: bool,
    pub expected: Vec<Expected>,
}

pub fn prepare(
    fleet: &Arc<Fleet>,
    host: usize,
    scope: &Scope,
    compiled: Compiled,
    files: &Arc<Files>,
) -> Prepared {
    let Compiled { mut chunks, warnings: mut remarks } = compiled;
    let environment = HostEnvironment::new(fleet, host, Phase::Early);
    let early = fleet.scope(scope.facts.clone(), Arc::clone(&environment));
    let contents = Contents::new(files);
    let (mut works, mut rollouts) = (Vec::with_capacity(chunks.len()), Vec::new());

    for index in 0..chunks.len() {
        let arguments = std::mem::take(&mut chunks[index].arguments);
        let chunk = &chunks[index];
        let sources = SOURCES.iter().filter_map(|name| arguments.field(name));
        sources.for_each(|source| hide_credentials(source, fleet));
        let mut work = Work::new(chunk, arguments, &fleet.tree);
        match refuse_local_reboot(&work, chunk, fleet, host)
            .and_then(|()| work.interpret(chunk, fleet, scope))
        {
            Ok(rollout) => rollouts.extend(rollout.map(|rollout| (index, rollout))),
            Err(faults) => {
                let reasons: Vec<String> = faults.iter().map(ToString::to_string).collect();
                work.task.supply = Supply::Refused(reasons.join("\n"));
                work.task.arguments = Map::new();
                remarks.extend(faults);
            }
        }
        if let (Some(Function::Host(function)), Supply::Late) = (work.function, &work.task.supply) {
            let supplier = Supplier {
                tree: &fleet.tree,
                scope: &early,
                environment: &environment,
                contents: &contents,
                chunks: &chunks,
                chunk,
                deadline: None,
                expected: Default::default(),
                fault: Default::default(),
            };
            // A failure is left for the state's turn, as a guard may keep that from coming.
            match (supplier.supply(function, &work.task.arguments), environment.take_wanted_host())
            {
                (_, true) => {}
                (Ok(supplied), false) => {
                    work.task.supply = Supply::Ready(supplied);
                    work.expected = supplier.expected.take();
                }
                (Err(failure), false) => {
                    let own = || {
                        Diagnostic::error(failure.message).at(chunk.location_of("source").clone())
                    };
                    remarks.push(supplier.fault.take().unwrap_or_else(own));
                }
            }
        }
        works.push(work);
    }
    let mut first_with_id = HashMap::with_capacity(chunks.len());
    for (index, chunk) in chunks.iter().enumerate() {
        let first = *first_with_id.entry((&chunk.module, &chunk.id)).or_insert(index);
        if first != index {
            (works[first].shares_id, works[index].shares_id) = (true, true);
        }
    }
    Prepared { facts: scope.facts.clone(), chunks, works, rollouts, contents, remarks }
}

impl Work {
    fn new(chunk: &Chunk, arguments: Map, tree: &Tree) -> Self {
        let name = chunk.full_function();
        Self {
            function: Function::find_in(tree, &name),
            task: Task {
                function: name,
                arguments,
                supply: Supply::Late,
                timeout: DEFAULT_TIMEOUT,
                retry: None,
                guards: None,
            },
            parallel: false,
            failhard: false,
            shares_id: false,
            expected: Vec::new(),
        }
    }

    fn interpret(
        &mut self,
        chunk: &Chunk,
        fleet: &Fleet,
        scope: &Scope,
    ) -> Result<Option<Rollout>, Vec<Diagnostic>> {
        let function = self.function.ok_or_else(|| vec![unknown_function(chunk)])?;
        let faults = |errors: Vec<ArgumentError>| -> Vec<Diagnostic> {
            errors.into_iter().map(|error| argument_fault(chunk, error)).collect()
        };
        if chunk.listener && !function.reacts() {
            let message =
                format!("`listen` needs a function that reacts, and {} does not", function.name());
            return Err(vec![Diagnostic::error(message).at(chunk.location.clone())]);
        }

        let arguments = &mut self.task.arguments;
        let is_slot =
            |value: &Value| value.as_str().is_some_and(|text| text.starts_with("__slot__:"));
        if let Some((name, _)) = arguments.iter().find(|(_, value)| is_slot(value)) {
            let message = format!(
                "argument `{name}`: slots are not supported; call the function in Jinja instead"
            );
            return Err(faults(vec![ArgumentError::new(&name.to_string(), message)]));
        }
        let is_own = |name: &&str| arguments.field(name).is_some() && function.declares(name);
        let own_check = Some("check_cmd").filter(is_own).and_then(|name| arguments.take(name));
        let options = Options::extract(arguments);
        arguments.extend(own_check.map(|check| ("check_cmd".into(), check)));
        if arguments.field("saltenv").and_then(Value::as_str) == Some("base") {
            arguments.take("saltenv");
        }
        let has_guards =
            options.as_ref().is_ok_and(|o| !o.onlyif.is_empty() || !o.unless.is_empty());
        let context = if has_guards { guard_context(arguments, function) } else { Map::new() };
        if let Ok(options) = &options {
            (self.parallel, self.failhard) = (options.parallel, options.failhard);
        }
        let options = match (options, function.validate(arguments)) {
            (Ok(options), Ok(())) => options,
            (options, own) => {
                return Err(faults(options.err().into_iter().chain(own.err()).flatten().collect()));
            }
        };

        let Options { timeout, retry, mut onlyif, mut unless, creates, check_cmd, rollout, .. } =
            options;
        if timeout.is_some_and(|timeout| timeout.is_zero()) {
            return Err(faults(vec![ArgumentError::new(
                "timeout",
                "`timeout` must be more than 0",
            )]));
        }
        for (keyword, guards) in [("onlyif", &mut onlyif), ("unless", &mut unless)] {
            let answered = guards.iter_mut().try_for_each(|guard| answer_here(guard, fleet, scope));
            answered.map_err(|cause| {
                faults(vec![ArgumentError::new(keyword, format!("`{keyword}`: {cause}"))])
            })?;
        }
        let guards = Guards { onlyif, unless, creates, check_cmd, context };
        self.task.guards = (guards != Guards::default()).then(|| Box::new(guards));
        self.task.timeout = timeout.unwrap_or(DEFAULT_TIMEOUT);
        self.task.retry = retry;
        if let Function::Network(_) = function {
            self.task.supply = Supply::Delegated { reacts: function.reacts() };
        }
        Ok(rollout)
    }
}

fn refuse_local_reboot(
    work: &Work,
    chunk: &Chunk,
    fleet: &Fleet,
    host: usize,
) -> Result<(), Vec<Diagnostic>> {
    let reboots = matches!(work.function, Some(Function::Host(function)) if function.reboots);
    if reboots && fleet.host(host).access.local && fleet.touches_hosts() {
        return Err(vec![
            Diagnostic::error("a run cannot reboot its own controller").at(chunk.location.clone()),
        ]);
    }
    Ok(())
}

/// Results and diagnostics quote states as they were written.
fn hide_credentials(source: &Value, fleet: &Fleet) {
    match source {
        Value::String(text) => {
            url::credentials(text).into_iter().for_each(|it| fleet.secrets().add(it))
        }
        Value::List(items) => items.iter().for_each(|item| hide_credentials(item, fleet)),
        Value::Map(map) => {
            map.keys().chain(map.values()).for_each(|it| hide_credentials(it, fleet))
        }
        _ => {}
    }
}

/// Copies what the function shares with its guards, and moves what only they use.
fn guard_context(arguments: &mut Map, function: Function) -> Map {
    let entry = |name: &'static str| {
        let value = arguments.field(name)?.clone();
        if !function.declares(name) && !function.is_extension() {
            arguments.take(name);
        }
        Some((name, value))
    };
    GUARD_CONTEXT.into_iter().filter_map(entry).collect()
}

/// Settles a guard whose function lives on the controller, such as `pillar.get`.
fn answer_here(guard: &mut Guard, fleet: &Fleet, scope: &Scope) -> Result<(), String> {
    if let Guard::Function { name, arguments, keywords, get_return } = guard
        && !functions::exists(name)
    {
        let value = fleet.tree.call(scope, name, arguments.clone(), keywords.clone())?;
        *guard = Guard::Known(Guard::holds_for(name, &value, get_return.as_deref()));
    }
    Ok(())
}

fn unknown_function(chunk: &Chunk) -> Diagnostic {
    let name = chunk.full_function();
    let fault = Diagnostic::error(format!("there is no state function `{name}`"))
        .at(chunk.location.clone());
    fault.suggest(&name, Function::all().map(Function::name))
}

fn argument_fault(chunk: &Chunk, error: ArgumentError) -> Diagnostic {
    let fault = Diagnostic::error(format!("{}: {error}", chunk.full_function()));
    let fault = fault.at(chunk.location_of(&error.argument).clone());
    let common = Options::parameters().into_iter().map(|option| option.name).chain(REQUISITES);
    match near_name(&error.argument, common).filter(|_| error.unknown) {
        Some(near) => fault.help(format!("did you mean `{near}`?")),
        None => fault,
    }
}
