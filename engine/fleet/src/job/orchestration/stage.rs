//! Reads one state of an orchestrate file.

use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::options::Share;
use saltmarsh_model::{
    Chunk, Diagnostic, Location, Map, Reference, RequisiteKind, Value, arguments, wildcard,
};
use saltmarsh_sls::{Compiled, Facts, Scope, Selection};

use super::function::Function;
use crate::Fleet;
use crate::job::environment;

pub struct Stage {
    pub id: String,
    pub sls: Arc<str>,
    pub location: Location,
    /// By their places among all stages.
    pub requisites: Vec<(RequisiteKind, usize)>,
    /// The `Start` of the nested orchestration of which it is a part.
    pub parent: Option<usize>,
    pub parallel: bool,
    pub failhard: bool,
    pub task: Task,
}

pub enum Task {
    States(Box<Hosts>, Run),
    Function(Box<Hosts>, Function),
    Wait(Wait),
    /// An ordinary state, which Salt would run on its master, with the facts that it sees.
    Own(Box<Chunk>, Facts),
    /// A runner that refreshes something of which we keep no copy.
    Needless,
    /// A nested orchestration's stages lie between these two.
    Start(Run),
    End(usize),
    LeftOut,
}

/// What is rendered, and how.
#[derive(Clone)]
pub struct Run {
    pub selection: Selection,
    pub saltenv: Option<String>,
    pub pillar: Map,
    pub exclude: Vec<Reference>,
}

impl Run {
    pub fn compile(&self, fleet: &Fleet, scope: &Scope) -> Result<Compiled, Vec<Diagnostic>> {
        fleet.tree.compile_in(scope, &self.selection, self.saltenv.as_deref(), &self.exclude)
    }
}

arguments! {
    /// What `salt.state` and `salt.function` share.
    pub struct Hosts {
        tgt: Vec<String>,
        tgt_type | expr_form: String = "glob".to_owned(),
        batch: Option<Share>,
        subset: Option<u32>,
        expect_minions: Option<bool>,
        fail_minions: Vec<String>,
        allow_fail: u32 = 0,
        timeout: Option<Duration>,
    }
}

arguments! {
    struct Flow {
        failhard: Option<bool>,
        parallel: bool = false,
    }
}

arguments! {
    struct State {
        sls: Vec<String>,
        highstate: bool = false,
    }
}

arguments! {
    struct RunOptions {
        saltenv: Option<String>,
        pillarenv: Option<String>,
        pillar: Map,
        exclude: Vec<Value>,
        test: bool = false,
    }
}

arguments! {
    pub struct Wait {
        name: String,
        id_list: Vec<String>,
        event_id: String = "id".to_owned(),
        node: String = "master".to_owned(),
        timeout: Duration = Duration::from_secs(300),
    }
}

/// What they ask for is always so: every host is reached over SSH, takes the tree's Python as it
/// is, and runs one stage at a time.
const ALWAYS_SO: [&str; 4] = ["ssh", "sync_mods", "queue", "concurrent"];
const WITHOUT_EFFECT: [(&str, &str); 4] = [
    ("roster", "hosts come from the inventory"),
    ("ret", RECORDED),
    ("ret_config", RECORDED),
    ("ret_kwargs", RECORDED),
];
const RECORDED: &str = "results go into the run's record";
/// Salt acts on these, so no stage may run without them.
const REFUSED: [(&str, &str); 8] = [
    ("onlyif", ON_STATES),
    ("unless", ON_STATES),
    ("creates", ON_STATES),
    ("check_cmd", ON_STATES),
    ("retry", ON_STATES),
    ("fire_event", ON_STATES),
    ("top", "name the SLS in `sls`"),
    ("fail_function", "run a command or a state that fails by itself"),
];
const ON_STATES: &str = "give it to the states that the stage runs";

pub struct Reader<'a> {
    pub fleet: &'a Arc<Fleet>,
    pub chunk: &'a Chunk,
    /// Errors and warnings.
    pub found: &'a mut Vec<Diagnostic>,
}

impl Stage {
    pub fn left_out(chunk: &Chunk, parent: Option<usize>) -> Self {
        Self {
            id: chunk.id.clone(),
            sls: Arc::clone(&chunk.sls),
            location: chunk.location.clone(),
            requisites: Vec::new(),
            parent,
            parallel: false,
            failhard: false,
            task: Task::LeftOut,
        }
    }

    /// A state that does the stage's work on a host.
    pub fn chunk(&self, function: &str, arguments: Map) -> Chunk {
        let (module, function) = function.split_once('.').unwrap_or_default();
        Chunk {
            id: self.id.clone(),
            sls: Arc::clone(&self.sls),
            module: module.into(),
            function: function.into(),
            name: arguments.field("name").map(Value::to_string).unwrap_or_default(),
            arguments,
            location: self.location.clone(),
            ..Chunk::default()
        }
    }
}

impl Reader<'_> {
    /// A stage with an error stays left out.
    pub fn fill(&mut self, stage: &mut Stage, facts: &Facts) -> Option<()> {
        let chunk = self.chunk;
        let refused = [RequisiteKind::Prereq, RequisiteKind::Listen];
        if let Some(found) = chunk.requisites.iter().find(|it| refused.contains(&it.kind)) {
            let message = format!("`{}` is not supported between stages", found.kind.keyword());
            let fault = Diagnostic::error(message).at(found.location.clone());
            self.found.push(fault.help("use `require`, `onchanges` or `onfail`"));
            return None;
        }
        let mut given = chunk.arguments.clone();
        let Flow { failhard, parallel } = self.extract(&mut given)?;
        stage.failhard = failhard.unwrap_or(self.fleet.tree.site().fails_hard());
        // The stages after it must know whether it has failed.
        stage.parallel = parallel && !stage.failhard;
        if chunk.module != "salt" {
            stage.task = self.own(given, facts)?;
            return Some(());
        }
        given.take(environment::KEY);
        stage.task = match chunk.function.as_str() {
            "state" => self.state(given)?,
            "function" => self.function(given)?,
            "wait_for_event" => self.wait(given)?,
            "runner" => self.runner(given, stage, facts)?,
            _ => {
                let help = "those that work are salt.state, salt.function, salt.runner and \
                    salt.wait_for_event";
                return self.refuse("", "it is not supported", help);
            }
        };
        Some(())
    }

    fn state(&mut self, mut given: Map) -> Option<Task> {
        given.take("name");
        let hosts = self.hosts(&mut given);
        let selection = self.extract(&mut given).and_then(|State { sls, highstate }| {
            match (highstate, split(&sls)) {
                (true, _) => Some(Selection::Highstate),
                (false, names) if !names.is_empty() => Some(Selection::Sls(names)),
                _ if given.field("top").is_some() => Some(Selection::Highstate),
                _ => self.refuse("sls", "it names no states", "give `sls`, or `highstate: true`"),
            }
        });
        let run = self.run(selection, given);
        Some(Task::States(hosts?, run?))
    }

    pub fn hosts(&mut self, given: &mut Map) -> Option<Box<Hosts>> {
        let mut hosts: Hosts = self.extract(given)?;
        hosts.fail_minions = split(&hosts.fail_minions);
        if self.chunk.arguments.field("tgt").is_none_or(Value::is_null) {
            return self.refuse("tgt", "argument `tgt` is required", "say which hosts it is for");
        } else if hosts.tgt.len() > 1 && hosts.tgt_type != "list" {
            return self.refuse("tgt", "`tgt` is a list", "add `tgt_type: list`");
        } else if let Some(Err(cause)) = hosts.batch.map(Share::as_batch) {
            return self.refuse("batch", &cause, "leave `batch` out for all hosts at once");
        }
        Some(Box::new(hosts))
    }

    /// Reads all that is left of `given`.
    pub fn run(&mut self, selection: Option<Selection>, mut given: Map) -> Option<Run> {
        let options = self.extract(&mut given);
        self.leftovers(given);
        let (RunOptions { saltenv, pillarenv, pillar, exclude, test }, selection) =
            (options?, selection?);
        let site = self.fleet.tree.site();
        let is_sole = |name: &str, chosen: Option<&str>, all: &saltmarsh_sls::Layout| {
            chosen.map_or(all.keys().all(|it| it == name), |chosen| chosen == name)
        };
        if test && !self.fleet.is_test() {
            let help = "`plan` and `apply --test` try all stages, and `--only` chooses some";
            return self.refuse("test", "a run cannot apply some stages and only try others", help);
        } else if let Some(name) = pillarenv
            && !is_sole(&name, site.chosen_pillarenv(), &site.pillar)
        {
            let cause = "all stages have the run's `pillarenv`";
            return self.refuse("pillarenv", cause, &format!("run with `--pillarenv {name}`"));
        } else if let (Selection::Highstate, Some(name)) = (&selection, &saltenv)
            && !is_sole(name, site.saltenv.as_deref(), &site.states)
        {
            let cause = "a highstate has the run's `saltenv`";
            return self.refuse("saltenv", cause, &format!("run with `--saltenv {name}`"));
        }
        let Some(exclude) = exclusions(&exclude) else {
            let help = "each entry is the name of an SLS, `sls: NAME` or `id: ID`";
            return self.refuse("exclude", "`exclude` cannot be read", help);
        };
        Some(Run { selection, saltenv, pillar, exclude })
    }

    fn wait(&mut self, mut given: Map) -> Option<Task> {
        let wait: Option<Wait> = self.extract(&mut given);
        self.leftovers(given);
        let wait = wait?;
        let is_start = |id: &String| {
            let tags = [format!("salt/minion/{id}/start"), "minion_start".to_owned()];
            wait.name.ends_with("start") && tags.iter().any(|it| wildcard::matches(&wait.name, it))
        };
        if wait.id_list.is_empty() {
            self.refuse("id_list", "`id_list` names no host", "list the hosts to wait for")
        } else if !wait.id_list.iter().all(is_start)
            || wait.event_id != "id"
            || wait.node != "master"
        {
            let cause = "there is no event bus, so only a host's return can be waited for";
            self.refuse("name", cause, "that is `salt/minion/*/start`, with hosts in `id_list`")
        } else if wait.timeout.is_zero() {
            self.refuse("timeout", "`timeout` must be more than 0", "give it in seconds")
        } else {
            Some(Task::Wait(wait))
        }
    }

    fn own(&mut self, given: Map, facts: &Facts) -> Option<Task> {
        let chunk = self.chunk;
        // It is a stage of its own, and would not see which files to spare.
        if given.field("clean").is_some_and(Value::is_truthy) && !chunk.requisites.is_empty() {
            let help = "move these states to an SLS, and run that with `salt.state`";
            return self.refuse("clean", "`clean` cannot see other stages' files", help);
        }
        let own = Chunk { arguments: given, requisites: Vec::new(), ..chunk.clone() };
        Some(Task::Own(Box::new(own), facts.clone()))
    }

    pub fn extract<T: Arguments>(&mut self, given: &mut Map) -> Option<T> {
        T::extract(given).map_err(|errors| self.report(errors)).ok()
    }

    pub fn report(&mut self, errors: Vec<ArgumentError>) {
        for error in errors {
            self.found.push(self.fault(&error.argument, &error.message));
        }
    }

    /// Says something of each argument that nothing has read.
    pub fn leftovers(&mut self, given: Map) {
        let known = [Hosts::parameters(), State::parameters(), RunOptions::parameters()].concat();
        let known = || known.iter().map(|it| it.name).chain(["failhard", "arg", "kwarg"]);
        for (name, _) in given.into_iter().filter(|(_, value)| !value.is_null()) {
            let name = name.to_string();
            let listed = |list: &[(&str, &'static str)]| {
                list.iter().find(|(it, _)| *it == name).map(|(_, text)| *text)
            };
            if let Some(help) = listed(&REFUSED) {
                self.refuse::<()>(&name, &format!("`{name}` is not supported on a stage"), help);
            } else if let Some(cause) = listed(&WITHOUT_EFFECT) {
                self.warn(&name, &format!("`{name}` has no effect: {cause}"));
            } else if ALWAYS_SO.contains(&name.as_str()) {
                continue;
            } else if self.fleet.compatibility().warn_of_unknown_arguments {
                self.warn(&name, &format!("argument `{name}` is unknown, and is ignored"));
            } else {
                let fault = self.fault(&name, &format!("there is no argument `{name}`"));
                self.found.push(fault.suggest(&name, known()));
            }
        }
    }

    pub fn refuse<T>(&mut self, argument: &str, cause: &str, help: &str) -> Option<T> {
        self.found.push(self.fault(argument, cause).help(help));
        None
    }

    pub fn warn(&mut self, argument: &str, message: &str) {
        let severity = saltmarsh_model::Severity::Warning;
        self.found.push(Diagnostic { severity, ..self.fault(argument, message) });
    }

    fn fault(&self, argument: &str, cause: &str) -> Diagnostic {
        Diagnostic::error(format!("{}: {cause}", self.chunk.full_function()))
            .at(self.chunk.location_of(argument).clone())
    }
}

/// Salt takes a list, or one text with commas.
pub fn split(texts: &[String]) -> Vec<String> {
    let parts = texts.iter().flat_map(|text| text.split(',')).map(str::trim);
    parts.filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

fn exclusions(entries: &[Value]) -> Option<Vec<Reference>> {
    let mut found = Vec::new();
    for entry in entries {
        let (module, patterns) = match entry {
            Value::String(names) => ("sls", split(std::slice::from_ref(names))),
            Value::Map(one) if one.len() == 1 => {
                let (kind, name) = one.iter().next()?;
                (kind.as_str().filter(|it| ["sls", "id"].contains(it))?, vec![name.to_string()])
            }
            _ => return None,
        };
        found.extend(
            patterns.into_iter().map(|it| Reference { module: module.into(), pattern: it }),
        );
    }
    Some(found)
}
