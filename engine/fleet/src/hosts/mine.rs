//! `mine.get`: what the other hosts say of themselves, asked live and once per run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::execution::{Declaration, Kind};
use saltmarsh_model::{Map, Value, arguments};
use saltmarsh_sls::{Facts, Target};
use tokio::sync::OnceCell;

use super::{Fleet, HostEnvironment, HostError, Phase};
use crate::workers::{self, Lane};
use crate::{HostProblem, ProblemKind, joined, locked};

/// Every host offers these without a `mine_functions` entry.
const OFFERED: [&str; 6] = [
    "grains.items",
    "network.get_hostname",
    "network.interfaces",
    "network.ip_addrs",
    "network.ip_addrs6",
    "test.ping",
];

pub fn declaration() -> Declaration {
    let doc = "By host id, what each host that fits the target answers for a mine function.";
    Declaration::new("mine.get", "tgt, fun, tgt_type?, *, skip_unreachable?", doc, Kind::Fleet)
}

arguments! {
    struct Query {
        tgt: Vec<String>,
        fun: String,
        tgt_type | expr_form: String = "glob".to_owned(),
        skip_unreachable: bool = false,
    }
}

#[derive(Clone)]
pub struct Unanswered {
    pub message: String,
    pub problem: Option<HostProblem>,
}

impl From<String> for Unanswered {
    fn from(message: String) -> Self {
        Self { message, problem: None }
    }
}

type Answers = Arc<Vec<(usize, Result<Option<Value>, HostError>)>>;
type Slot = Arc<OnceCell<Result<Answers, String>>>;

/// By phase, target expression and function.
#[derive(Default)]
pub struct Cache(Mutex<HashMap<(Phase, String, String), Slot>>);

pub fn get(
    fleet: &Arc<Fleet>,
    phase: Phase,
    positional: Vec<Value>,
    mut given: Map,
) -> Result<Value, Unanswered> {
    if positional.len() > 3 {
        return Err("it takes a target, a function and a target type".to_owned().into());
    }
    given.extend(["tgt", "fun", "tgt_type"].map(Value::from).into_iter().zip(positional));
    let query = Query::parse(&given).map_err(|errors| ArgumentError::join(&errors))?;
    let expression = compound(&query)?;
    let phase = if phase == Phase::Early { Phase::States } else { phase };

    let key = (phase, expression.clone(), query.fun.clone());
    let slot = Arc::clone(locked(&fleet.mine.0).entry(key).or_default());
    let (own_fleet, alias) = (Arc::clone(fleet), query.fun);
    let shared = async move {
        slot.get_or_init(|| collect(&own_fleet, phase, &expression, &alias)).await.clone()
    };
    // In a task of its own, so that it goes on for the others if this template is abandoned.
    let answers = workers::wait(async { joined(tokio::spawn(shared)).await });
    let mut found = Map::new();
    for (host, answer) in answers.ok_or_else(|| "the render was abandoned".to_owned())??.iter() {
        let id = &fleet.host(*host).id;
        match answer {
            Ok(value) => found.extend(value.clone().map(|value| (id.into(), value))),
            Err(HostError::Problem(_)) if query.skip_unreachable => {}
            // A list of peers that silently lacks one would be written into configuration.
            Err(HostError::Problem(problem)) => {
                let message =
                    format!("its templates need mine.get from {id}, which is {}", problem.kind);
                let remedy =
                    format!("bring {id} back, or pass skip_unreachable=True to do without it");
                let problem = Some(HostProblem::new(ProblemKind::Unready, &message, &remedy));
                return Err(Unanswered { message: format!("{message}; {remedy}"), problem });
            }
            Err(HostError::Faults(faults)) => {
                let faults: Vec<String> = faults.iter().map(ToString::to_string).collect();
                return Err(format!("{id} cannot answer: {}", faults.join("; ")).into());
            }
        }
    }
    Ok(found.into())
}

fn compound(query: &Query) -> Result<String, String> {
    let prefix = match query.tgt_type.as_str() {
        "glob" | "compound" => "",
        "list" => "L@",
        "pcre" => "E@",
        "grain" => "G@",
        "grain_pcre" => "P@",
        "pillar" => "I@",
        "pillar_pcre" => "J@",
        "ipcidr" => "S@",
        "nodegroup" => "N@",
        other => return Err(format!("tgt_type `{other}` is not supported")),
    };
    Ok(format!("{prefix}{}", query.tgt.join(",")))
}

async fn collect(
    fleet: &Arc<Fleet>,
    phase: Phase,
    expression: &str,
    alias: &str,
) -> Result<Answers, String> {
    let target = Arc::new(Target::parse(expression)?);
    let hosts = fleet.matching_during(phase, &target).await.map_err(|faults| {
        faults.0.keys().map(ToString::to_string).collect::<Vec<_>>().join("; ")
    })?;
    let ask = |host| async move { (host, ask(fleet, phase, host, alias).await) };
    Ok(Arc::new(join_all(hosts.into_iter().map(ask)).await))
}

/// `None` if the host does not offer `alias`.
async fn ask(
    fleet: &Arc<Fleet>,
    phase: Phase,
    host: usize,
    alias: &str,
) -> Result<Option<Value>, HostError> {
    let facts = match phase {
        Phase::Pillar => fleet.contact(host).await?.facts.clone(),
        _ => fleet.facts(host).await?,
    };
    let Some((function, arguments, keywords)) = definition(fleet, host, &facts, alias) else {
        return Ok(None);
    };
    let fault =
        |message: String| HostError::Faults(vec![saltmarsh_model::Diagnostic::error(message)]);
    let environment = HostEnvironment::for_mine(fleet, host, phase);
    let (own_fleet, scope) = (Arc::clone(fleet), fleet.scope(facts, Arc::clone(&environment)));
    let call = move || own_fleet.tree.call(&scope, &function, arguments, keywords);
    let value = fleet.workers.run(Lane::Mine, call).await?;
    value
        .map(Some)
        .map_err(|message| environment.problem().map_or(fault(message), HostError::Problem))
}

/// A `mine_functions` entry is a list of arguments or a mapping of keywords. In either,
/// `mine_function` names the function, if the entry's own name is only an alias.
fn definition(
    fleet: &Fleet,
    host: usize,
    facts: &Facts,
    alias: &str,
) -> Option<(String, Vec<Value>, Map)> {
    let in_pillar = || facts.pillar.field("mine_functions")?.as_map()?.field(alias);
    let offered = OFFERED.contains(&alias).then_some(&Value::Null);
    let entry = fleet.host(host).mine_functions.field(alias).or_else(in_pillar).or(offered)?;
    let (mut arguments, mut keywords) = (Vec::new(), Map::new());
    for item in entry.as_list().unwrap_or(std::slice::from_ref(entry)) {
        match item {
            Value::Map(more) => keywords.extend(more.clone()),
            Value::Null => {}
            argument => arguments.push(argument.clone()),
        }
    }
    let function = keywords.take("mine_function").map_or(alias.to_owned(), |name| name.to_string());
    Some((function, arguments, keywords))
}
