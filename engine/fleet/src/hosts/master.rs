//! What a template would ask of Salt's master, as far as the controller can stand in for one.

use std::sync::Arc;

use saltmarsh_host_modules::functions::bind;
use saltmarsh_model::arguments::Arguments;
use saltmarsh_model::execution::{Declaration, Kind};
use saltmarsh_model::{Map, Value, arguments};

use super::mine::{self, Query, Question, Unanswered};
use super::{Call, Fleet, Phase};

const RUNNERS: &str = "cache.grains, cache.pillar, manage.down, manage.joined, manage.status, \
    manage.up, mine.get and test.arg";

pub fn declarations() -> [Declaration; 4] {
    let declare = |name, arguments, doc| Declaration::new(name, arguments, doc, Kind::Fleet);
    [
        mine::declaration(),
        declare("minion.list", "", "The ids of the inventory's hosts, as `minions`."),
        declare(
            "saltutil.cmd",
            "tgt, fun, arg?, *, tgt_type?, kwarg?",
            "Calls a template function on the hosts that fit the target. By host id, its `ret`.",
        ),
        declare(
            "saltutil.runner",
            "name, arg?, kwarg?",
            "One of the runners that need no master: `cache.grains`, `cache.pillar`, \
            `manage.down`, `manage.joined`, `manage.status`, `manage.up`, `mine.get` and `test.arg`.",
        ),
    ]
}

arguments! {
    struct Runner {
        name: String,
        arg: Vec<Value>,
        kwarg: Map,
    }
}

arguments! {
    struct Command {
        query: Query,
        arg: Vec<Value>,
        kwarg: Map,
    }
}

pub fn call(
    fleet: &Arc<Fleet>,
    phase: Phase,
    function: &str,
    arguments: &[Value],
    keywords: &Map,
) -> Result<Value, Unanswered> {
    match function {
        "minion.list" => {
            read::<Nothing>(&[], arguments, keywords)?;
            let others = ["minions_pre", "minions_rejected", "minions_denied"];
            let mut keys = Map::new().with("minions", ids(fleet));
            others.into_iter().for_each(|key| keys.set(key, Value::List(Vec::new())));
            Ok(keys.into())
        }
        "saltutil.cmd" => {
            let Command { query, arg, kwarg } = read(&["tgt", "fun", "arg"], arguments, keywords)?;
            let call = Call { function: query.fun.clone(), arguments: arg, keywords: kwarg };
            let answers = mine::gather(fleet, phase, &query, Question::Call(call))?;
            let result = |(id, it)| (id, Map::new().with("ret", it).with("retcode", 0));
            Ok(Map::from_iter(answers.into_iter().map(result)).into())
        }
        "saltutil.runner" => {
            let mut given = bind(&["name", "arg", "kwarg"], arguments, keywords)?;
            let Runner { name, arg, mut kwarg } = Runner::extract(&mut given)?;
            kwarg.extend(given);
            runner(fleet, phase, &name, arg, kwarg)
        }
        _ => {
            let query: Query = read(&["tgt", "fun", "tgt_type"], arguments, keywords)?;
            mine::gather(fleet, phase, &query, Question::Mine(query.fun.clone())).map(Value::from)
        }
    }
}

fn runner(
    fleet: &Arc<Fleet>,
    phase: Phase,
    name: &str,
    arguments: Vec<Value>,
    keywords: Map,
) -> Result<Value, Unanswered> {
    let everywhere = |function: &str, skip_unreachable| {
        let mut given = bind(&["tgt", "tgt_type"], &arguments, &keywords)?.with("fun", function);
        given.entry("tgt".into()).or_insert("*".into());
        given.entry("skip_unreachable".into()).or_insert(Value::Bool(skip_unreachable));
        let call = Call { function: function.into(), arguments: Vec::new(), keywords: Map::new() };
        let query = Query::parse(&given)?;
        Ok::<_, Unanswered>((mine::gather(fleet, phase, &query, Question::Call(call))?, query))
    };
    Ok(match name {
        "mine.get" => call(fleet, phase, name, &arguments, &keywords)?,
        "test.arg" => Map::new().with("args", arguments).with("kwargs", keywords).into(),
        "cache.grains" => everywhere("grains.items", false)?.0.into(),
        "cache.pillar" if phase == Phase::Pillar => {
            return Err("pillar cannot be made from the hosts' pillar".to_owned().into());
        }
        "cache.pillar" => everywhere("pillar.items", false)?.0.into(),
        "manage.joined" => read::<Nothing>(&[], &arguments, &keywords).map(|_| ids(fleet))?.into(),
        "manage.up" | "manage.down" | "manage.status" => {
            let (up, query) = everywhere("test.ping", true)?;
            let mut all = mine::targets(fleet, phase, &query)?;
            all.sort();
            let (up, down): (Vec<_>, Vec<_>) =
                all.into_iter().partition(|id| up.field(id).is_some());
            let mut status = Map::new().with("up", up).with("down", down);
            status.take(name.trim_start_matches("manage.")).unwrap_or_else(|| status.into())
        }
        _ => {
            let cause = format!("the runner `{name}` needs Salt's master");
            return Err(format!("{cause}; those that work without one are {RUNNERS}").into());
        }
    })
}

/// The arguments of a function that takes none.
struct Nothing;

impl Arguments for Nothing {
    const DOC: &'static str = "";

    fn read(_: &saltmarsh_model::arguments::Reader<'_>) -> Option<Self> {
        Some(Self)
    }

    fn describe(_: &mut Vec<saltmarsh_model::arguments::Parameter>) {}
}

fn read<T: Arguments>(
    positions: &[&str],
    arguments: &[Value],
    keywords: &Map,
) -> Result<T, Unanswered> {
    Ok(T::parse(&bind(positions, arguments, keywords)?)?)
}

fn ids(fleet: &Fleet) -> Vec<String> {
    let mut ids = Vec::from_iter((0..fleet.size()).map(|host| fleet.host(host).id.clone()));
    ids.sort();
    ids
}
