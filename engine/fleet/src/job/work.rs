//! Reads one chunk's arguments: the options that any state takes are split off, and the rest checked.

use saltmarsh_host_modules::functions;
use saltmarsh_host_states::{EXTENSION, slots};
use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::options::{DEFAULT_TIMEOUT, Guard, Options, Rollout, Sequel, Undoing};
use saltmarsh_model::program::{Expected, Guards, Supply, Task};
use saltmarsh_model::{Chunk, Diagnostic, Map, Severity, Value};
use saltmarsh_sls::{PluginFolder, Scope, Tree};

use std::path::Path;

use super::Placement;
use super::declared::{Declared, each_text};
use super::memory::Keywords;
use super::plugin::{Plugin, shared_options};
use super::unknown;
use crate::Fleet;
use crate::functions::Function;
use crate::hosts::HostEnvironment;
use crate::hosts::files::split_url;

/// As with an extension, only the code itself knows its arguments.
const IN_PYTHON: Function = Function::Host(&EXTENSION);

#[derive(Clone)]
pub struct Work {
    pub task: Task,
    pub function: Option<Function>,
    /// If Python does its work.
    pub plugin: Option<Box<Plugin>>,
    pub placement: Placement,
    pub run_once: bool,
    pub repeat_failed: bool,
    pub aggregates: bool,
    /// It has a `host://` source.
    pub reads_hosts: bool,
    pub parallel: bool,
    pub failhard: bool,
    /// It is one of several that `names` made.
    pub shares_id: bool,
    /// It has a secret argument, or hides its diff.
    pub is_sensitive: bool,
    pub has_slots: bool,
    /// The end of the tag that `fire_event` gives it.
    pub event: Option<Box<str>>,
    pub reloads_pillar: bool,
    /// Which of its host's reloads of the pillar comes last before it.
    pub reload: Option<usize>,
    /// What it says about undo, if anything.
    pub undoing: Option<Box<Keywords>>,
    pub expected: Vec<Expected>,
    /// They have moved to the host's remarks once the state is prepared.
    pub warnings: Vec<Diagnostic>,
}

impl Work {
    pub(super) fn new(chunk: &Chunk, arguments: Map, tree: &Tree, host: &HostEnvironment) -> Self {
        let name = chunk.full_function();
        let is_python = host.is_python(PluginFolder::States, &name);
        Self {
            function: if is_python { Some(IN_PYTHON) } else { Function::find_in(tree, &name) },
            plugin: is_python.then(|| Box::new(Plugin::State { optional: Vec::new() })),
            ..Self::plain(name, arguments)
        }
    }

    pub(super) fn plain(name: String, arguments: Map) -> Self {
        Self {
            function: None,
            plugin: None,
            task: Task {
                function: name,
                arguments,
                supply: Supply::Late,
                timeout: DEFAULT_TIMEOUT,
                retry: None,
                guards: None,
            },
            placement: Placement::Own,
            run_once: false,
            repeat_failed: false,
            aggregates: false,
            reads_hosts: false,
            parallel: false,
            failhard: false,
            shares_id: false,
            is_sensitive: false,
            has_slots: false,
            event: None,
            reloads_pillar: false,
            reload: None,
            undoing: None,
            expected: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn interpret(
        &mut self,
        chunk: &Chunk,
        declared: &Declared,
        fleet: &Fleet,
        scope: &Scope,
        host: &HostEnvironment,
    ) -> Result<Option<Rollout>, Vec<Diagnostic>> {
        let mut function = self.function.ok_or_else(|| vec![crate::functions::unknown(chunk)])?;
        let faults = |errors: Vec<ArgumentError>| -> Vec<Diagnostic> {
            errors.into_iter().map(|error| argument_fault(chunk, error)).collect()
        };
        if chunk.listener && !function.reacts() {
            let message =
                format!("`listen` needs a function that reacts, and {} does not", function.name());
            return Err(vec![Diagnostic::error(message).at(chunk.location.clone())]);
        }

        let arguments = &mut self.task.arguments;
        self.has_slots = admit_slots(arguments, function).map_err(|error| faults(vec![error]))?;
        let Sequel { run_once, delegate_to, repeat_failed, fire_event, reload_pillar, aggregate } =
            Sequel::extract(arguments).map_err(faults)?;
        self.undoing = Keywords::extract(arguments).map_err(faults)?;
        (self.run_once, self.reloads_pillar) = (run_once, reload_pillar);
        self.repeat_failed = repeat_failed.unwrap_or(fleet.compatibility().repeat_failed);
        self.aggregates = chunk.module == "pkg"
            && (aggregate.map(|it| it.has_packages()).or(fleet.compatibility().state_aggregate))
                .unwrap_or(fleet.tree.site().aggregates_packages());
        self.reads_hosts = !host_sources(arguments).is_empty();
        self.event = fire_event.filter(Value::is_truthy).map(|tag| match tag {
            Value::Bool(_) => chunk.name.as_str().into(),
            tag => tag.to_string().into(),
        });
        self.is_sensitive = self.reads_hosts || declared.is_sensitive(arguments);
        let shared = self.plugin.as_ref().map(|_| shared_options(arguments));
        let own = declared.take_own(arguments);
        let fails_hard = fleet.tree.site().fails_hard() && arguments.field("failhard").is_none();
        let options = Options::extract(arguments);
        arguments.extend(own);
        let has_guards =
            options.as_ref().is_ok_and(|o| !o.onlyif.is_empty() || !o.unless.is_empty());
        let context =
            if has_guards { declared.guard_context(arguments, function) } else { Map::new() };
        if let Ok(options) = &options {
            (self.parallel, self.failhard) = (options.parallel, options.failhard || fails_hard);
        }
        if let (Some(Plugin::State { optional }), Some(shared)) =
            (self.plugin.as_deref_mut(), shared)
        {
            let taken = shared.keys().filter(|name| !arguments.contains_key(*name));
            optional.extend(taken.map(Value::to_string));
            arguments.extend(shared);
        } else if let Some(plugin) = Plugin::of_calls(&self.task.function, arguments, host) {
            admit_slots(arguments, IN_PYTHON).map_err(|error| faults(vec![error]))?;
            (function, self.function, self.plugin) =
                (IN_PYTHON, Some(IN_PYTHON), Some(plugin.into()));
        }
        let (mut own, mut refusals) = (validate(function, arguments), Vec::new());
        if let Err(errors) = &own
            && errors.iter().any(|error| error.unknown)
        {
            let found = unknown::sift(errors, arguments, function, chunk, fleet).into_iter();
            (refusals, self.warnings) = found.partition(|it| it.severity == Severity::Error);
            own = validate(function, arguments);
        }
        let options = match (options, own) {
            (Ok(options), Ok(())) if refusals.is_empty() => options,
            (options, own) => {
                let errors = options.err().into_iter().chain(own.err()).flatten().collect();
                return Err([faults(errors), refusals].concat());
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
            let answered =
                guards.iter_mut().try_for_each(|guard| answer_here(guard, fleet, scope, host));
            answered.map_err(|cause| {
                faults(vec![ArgumentError::new(keyword, format!("`{keyword}`: {cause}"))])
            })?;
        }
        let guards = Guards { onlyif, unless, creates, check_cmd, context };
        self.task.guards = (guards != Guards::default()).then(|| Box::new(guards));
        self.task.timeout = timeout.unwrap_or(DEFAULT_TIMEOUT);
        self.task.retry = retry;
        if matches!(function, Function::Network(_)) || self.plugin.is_some() {
            self.task.supply = Supply::Delegated { reacts: function.reacts() };
        }
        if let Some(id) = delegate_to {
            self.placement = Placement::delegated(&id, self, host)
                .map_err(|fault| vec![fault.at(chunk.location_of("delegate_to").clone())])?;
        }
        Ok(rollout)
    }

    /// The task as its own host gets it, which is only to ask for it if it is done elsewhere.
    pub fn stand_in(&self) -> Task {
        Task {
            function: self.task.function.clone(),
            arguments: Map::new(),
            supply: Supply::Delegated { reacts: self.function.is_some_and(Function::reacts) },
            timeout: self.task.timeout,
            retry: self.task.retry.clone(),
            guards: None,
        }
    }

    /// The id and the path of each `host://` source.
    pub fn host_sources(&self) -> Vec<(&str, &Path)> {
        if self.reads_hosts { host_sources(&self.task.arguments) } else { Vec::new() }
    }
}

fn host_sources(arguments: &Map) -> Vec<(&str, &Path)> {
    let mut found = Vec::new();
    for value in arguments.values() {
        each_text(value, &mut |text| found.extend(split_url(text)));
    }
    found
}

/// Whether there are any. They are filled as a host's built-in function is supplied.
fn admit_slots(arguments: &Map, function: Function) -> Result<bool, ArgumentError> {
    let mut slotted = arguments.iter().filter(|(_, it)| slots::is_in(it)).peekable();
    if slotted.peek().is_none() {
        return Ok(false);
    }
    let is_filled =
        matches!(function, Function::Host(_)) && Function::find(function.name()).is_some();
    let options = [Options::parameters(), Sequel::parameters(), Undoing::parameters()].concat();
    let is_option =
        |name: &str| options.iter().any(|it| it.name == name) && !function.declares(name);
    let mut names = slotted.map(|(name, _)| name.to_string());
    let Some(name) = names.find(|name| !is_filled || is_option(name)) else { return Ok(true) };
    let message = format!(
        "argument `{name}`: slots are not supported here; call the function in Jinja instead"
    );
    Err(ArgumentError::new(&name, message))
}

/// The value of a slot is checked once it is known.
fn validate(function: Function, arguments: &Map) -> Result<(), Vec<ArgumentError>> {
    let mut errors = function.validate(arguments).err().unwrap_or_default();
    errors.retain(|it| it.unknown || !arguments.field(&it.argument).is_some_and(slots::is_in));
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// Settles a guard whose function lives on the controller, such as `pillar.get`.
fn answer_here(
    guard: &mut Guard,
    fleet: &Fleet,
    scope: &Scope,
    host: &HostEnvironment,
) -> Result<(), String> {
    let Guard::Function { name, arguments, keywords, get_return } = guard else { return Ok(()) };
    // Earlier states change these answers, so they wait for the state's turn.
    if ["http.query", "saltutil.cmd"].contains(&name.as_str())
        || host.is_python(PluginFolder::Modules, name)
    {
        name.insert_str(0, Guard::DELEGATED);
    } else if !functions::exists(name) {
        let value = fleet.tree.call(scope, name, arguments.clone(), keywords.clone())?;
        *guard = Guard::Known(Guard::holds_for(name, &value, get_return.as_deref()));
    }
    Ok(())
}

fn argument_fault(chunk: &Chunk, error: ArgumentError) -> Diagnostic {
    let fault = Diagnostic::error(format!("{}: {error}", chunk.full_function()));
    fault.at(chunk.location_of(&error.argument).clone())
}
