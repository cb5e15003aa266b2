//! Reads one chunk's arguments: the options that any state takes are split off, and the rest checked.

use saltmarsh_host_modules::functions;
use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::options::{DEFAULT_TIMEOUT, Guard, Options, Rollout};
use saltmarsh_model::program::{Expected, Guards, Supply, Task};
use saltmarsh_model::{Chunk, Diagnostic, Map, Severity, Value};
use saltmarsh_sls::{Scope, Tree};

use super::declared::Declared;
use super::unknown;
use crate::Fleet;
use crate::functions::Function;

pub struct Work {
    pub task: Task,
    pub function: Option<Function>,
    pub parallel: bool,
    pub failhard: bool,
    /// It is one of several that `names` made.
    pub shares_id: bool,
    /// It has a secret argument, or hides its diff.
    pub is_sensitive: bool,
    pub expected: Vec<Expected>,
    /// They have moved to the host's remarks once the state is prepared.
    pub warnings: Vec<Diagnostic>,
}

impl Work {
    pub(super) fn new(chunk: &Chunk, arguments: Map, tree: &Tree) -> Self {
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
            is_sensitive: false,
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
        self.is_sensitive = declared.is_sensitive(arguments);
        let own = declared.take_own(arguments);
        let options = Options::extract(arguments);
        arguments.extend(own);
        if arguments.field("saltenv").and_then(Value::as_str) == Some("base") {
            arguments.take("saltenv");
        }
        let has_guards =
            options.as_ref().is_ok_and(|o| !o.onlyif.is_empty() || !o.unless.is_empty());
        let context =
            if has_guards { declared.guard_context(arguments, function) } else { Map::new() };
        if let Ok(options) = &options {
            (self.parallel, self.failhard) = (options.parallel, options.failhard);
        }
        let (mut own, mut refusals) = (function.validate(arguments), Vec::new());
        if let Err(errors) = &own
            && errors.iter().any(|error| error.unknown)
        {
            let found = unknown::sift(errors, arguments, function, chunk, fleet).into_iter();
            (refusals, self.warnings) = found.partition(|it| it.severity == Severity::Error);
            own = function.validate(arguments);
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

/// Settles a guard whose function lives on the controller, such as `pillar.get`.
fn answer_here(guard: &mut Guard, fleet: &Fleet, scope: &Scope) -> Result<(), String> {
    if let Guard::Function { name, arguments, keywords, get_return } = guard
        && !functions::exists(name)
    {
        // These would be answered before the run, though earlier states change their answers.
        if ["http.query", "saltutil.cmd"].contains(&name.as_str()) {
            return Err(format!("`{name}` cannot be a guard; use a command"));
        }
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
    fault.at(chunk.location_of(&error.argument).clone())
}
