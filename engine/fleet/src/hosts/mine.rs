//! `mine.get`: what the other hosts say of themselves, asked live and once per run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::execution::{Declaration, Kind};
use saltmarsh_model::{Diagnostic, Failure, Map, Value, arguments};
use saltmarsh_sls::Facts;
use tokio::sync::OnceCell;

use super::{Call, Fleet, HostEnvironment, HostError, Phase};
use crate::workers::{self, Lane};
use crate::{HostProblem, ProblemKind, joined, locked};

/// Every host offers these without a `mine_functions` entry.
const OFFERED: [&str; 7] = [
    "grains.items",
    "network.get_hostname",
    "network.interfaces",
    "network.ip_addrs",
    "network.ip_addrs6",
    "network.main_address",
    "test.ping",
];

/// Words of the failures that Salt would not have had, and that so must not lose a host.
const OUR_FAULTS: [&str; 6] = [
    "there is no function",
    "is not supported",
    "timed out",
    "the limit of",
    "abandoned",
    "a mine function cannot",
];

pub fn declaration() -> Declaration {
    let doc = "By host id, what each host that fits the target answers for a mine function.";
    Declaration::new("mine.get", "tgt, fun, tgt_type?, *, skip_unreachable?", doc, Kind::Fleet)
}

arguments! {
    pub struct Query {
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

impl From<Failure> for Unanswered {
    fn from(failure: Failure) -> Self {
        failure.message.into()
    }
}

impl From<Vec<ArgumentError>> for Unanswered {
    fn from(errors: Vec<ArgumentError>) -> Self {
        ArgumentError::join(&errors).into()
    }
}

/// What each host is asked.
pub enum Question {
    /// A name in its `mine_functions`.
    Mine(String),
    Call(Call),
}

type Answers = Arc<Vec<(usize, Result<Option<Value>, HostError>)>>;
type Slot = Arc<OnceCell<Result<Answers, String>>>;

#[derive(Default)]
pub struct Cache {
    /// By phase, target expression and question.
    slots: Mutex<HashMap<(Phase, String, Value), Slot>>,
}

/// The ids of the hosts that fit the query's target.
pub fn targets(fleet: &Arc<Fleet>, phase: Phase, query: &Query) -> Result<Vec<String>, String> {
    let (own_fleet, expression) = (Arc::clone(fleet), compound(query)?);
    let phase = if phase == Phase::Early { Phase::States } else { phase };
    let hosts = workers::wait(async move { matching(&own_fleet, phase, &expression).await });
    let hosts = hosts.ok_or_else(|| "the render was abandoned".to_owned())??;
    Ok(hosts.into_iter().map(|host| fleet.host(host).id.clone()).collect())
}

/// The answers by host id.
pub fn gather(
    fleet: &Arc<Fleet>,
    phase: Phase,
    query: &Query,
    question: Question,
) -> Result<Map, Unanswered> {
    let expression = compound(query)?;
    let phase = if phase == Phase::Early { Phase::States } else { phase };

    let asked = match &question {
        Question::Mine(alias) => alias.into(),
        Question::Call(Call { function, arguments, keywords }) => {
            Value::List(vec![function.into(), arguments.clone().into(), keywords.clone().into()])
        }
    };
    let key = (phase, expression.clone(), asked);
    let slot = Arc::clone(locked(&fleet.mine.slots).entry(key).or_default());
    let own_fleet = Arc::clone(fleet);
    let shared = async move {
        slot.get_or_init(|| collect(&own_fleet, phase, &expression, &question)).await.clone()
    };
    // In a task of its own, so that it goes on for the others if this template is abandoned.
    let answers = workers::wait(async { joined(tokio::spawn(shared)).await });
    let mut found = Map::new();
    for (host, answer) in answers.ok_or_else(|| "the render was abandoned".to_owned())??.iter() {
        let id = &fleet.host(*host).id;
        match answer {
            Ok(value) => found.extend(value.clone().map(|value| (id.into(), value))),
            Err(HostError::Problem(_)) if query.skip_unreachable => {}
            Err(HostError::Problem(problem)) if fleet.compatibility.skip_unreachable => {
                let message = format!("mine.get leaves out {id}, which is {}", problem.kind);
                fleet.warn(Diagnostic::warning(message));
            }
            // A list of peers that silently lacks one would be written into configuration.
            Err(HostError::Problem(problem)) => {
                let message =
                    format!("its templates need mine.get from {id}, which is {}", problem.kind);
                let remedy = format!(
                    "bring {id} back, or do without it: --skip-unreachable, or skip_unreachable=True in the call"
                );
                let problem = Some(HostProblem::new(ProblemKind::Unready, &message, &remedy));
                return Err(Unanswered { message: format!("{message}; {remedy}"), problem });
            }
            Err(HostError::Faults(faults)) => {
                let faults: Vec<String> = faults.iter().map(ToString::to_string).collect();
                return Err(format!("{id} cannot answer: {}", faults.join("; ")).into());
            }
        }
    }
    Ok(found)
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

async fn matching(
    fleet: &Arc<Fleet>,
    phase: Phase,
    expression: &str,
) -> Result<Vec<usize>, String> {
    let target = Arc::new(fleet.tree.target(expression)?);
    fleet
        .matching_during(phase, &target)
        .await
        .map_err(|faults| faults.0.keys().map(ToString::to_string).collect::<Vec<_>>().join("; "))
}

async fn collect(
    fleet: &Arc<Fleet>,
    phase: Phase,
    expression: &str,
    question: &Question,
) -> Result<Answers, String> {
    let hosts = matching(fleet, phase, expression).await?;
    let ask = |host| async move { (host, ask(fleet, phase, host, question).await) };
    Ok(Arc::new(join_all(hosts.into_iter().map(ask)).await))
}

/// `None` if the host does not offer the mine function, or that fails there.
async fn ask(
    fleet: &Arc<Fleet>,
    phase: Phase,
    host: usize,
    question: &Question,
) -> Result<Option<Value>, HostError> {
    let facts = match phase {
        Phase::Pillar => fleet.contact(host).await?.facts.clone(),
        _ => fleet.facts(host).await?,
    };
    let call = match question {
        Question::Mine(alias) => definition(fleet, host, &facts, alias),
        Question::Call(call) => Some(call.clone()),
    };
    let sent = match question {
        Question::Mine(alias) if call.is_none() => Some(alias.clone()),
        _ => None,
    };
    let environment = HostEnvironment::for_mine(fleet, host, phase);
    let (own_fleet, scope) = (Arc::clone(fleet), fleet.scope(facts, Arc::clone(&environment)));
    let call = move || {
        let ask = |function: &str, arguments, keywords| {
            own_fleet.tree.call(&scope, function, arguments, keywords)
        };
        match call {
            Some(call) => ask(&call.function, call.arguments, call.keywords).map(Some),
            None => match ask("mine.sent", vec![sent.into()], Map::new())? {
                Value::Null => Ok(None),
                record => sent_value(&ask(
                    "slsutil.deserialize",
                    vec!["json".into(), record],
                    Map::new(),
                )?),
            },
        }
    };
    let message = match fleet.workers.run(Lane::Mine, call).await? {
        Ok(value) => return Ok(value),
        Err(message) => message,
    };
    match (environment.problem(), question) {
        (Some(problem), _) => Err(HostError::Problem(problem)),
        // As in Salt: trees ask for a certificate that is yet to be made, and wait if there is none.
        (None, Question::Mine(alias)) if !OUR_FAULTS.iter().any(|it| message.contains(it)) => {
            let id = &fleet.host(host).id;
            let warning = format!("`mine.get` of `{alias}` leaves out {id}: {message}");
            fleet.warn(Diagnostic::warning(warning));
            Ok(None)
        }
        _ => Err(HostError::Faults(vec![Diagnostic::error(message)])),
    }
}

/// Reads what `mine.send` has stored.
fn sent_value(record: &Value) -> Result<Option<Value>, String> {
    let field = |name| record.as_map()?.field(name);
    match field("version").and_then(Value::as_int) {
        Some(1) => Ok(field("value").cloned()),
        _ => Err("what `mine.send` stored is of a version that this release cannot read".into()),
    }
}

/// A `mine_functions` entry is a list of arguments or a mapping of keywords. In either,
/// `mine_function` names the function, if the entry's own name is only an alias.
fn definition(fleet: &Fleet, host: usize, facts: &Facts, alias: &str) -> Option<Call> {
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
    // They say who may read the answer, and here only the controller does.
    keywords.take("allow_tgt");
    keywords.take("allow_tgt_type");
    Some(Call { function, arguments, keywords })
}
