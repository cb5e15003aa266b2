//! Writes a random fleet as an inventory and states, for the real compiler.

use std::sync::Arc;

use saltmarsh_fleet::graph::Role;
use saltmarsh_fleet::inventory::{self, Inventory};
use saltmarsh_fleet::transport::Transport;
use saltmarsh_fleet::{Faults, Job, Request, Settings};
use saltmarsh_model::options::Share;
use saltmarsh_model::{Chunk, Map, Need, RequisiteKind as Kind};
use saltmarsh_sls::{Selection, Tree};
use serde_json::{Value, json};

use crate::fleets::{Fleet, Host};

/// Each host has its states in a grain.
const TREE: &[(&str, &[u8])] =
    &[("top.sls", b"base: {'*': [main]}"), ("main.sls", b"{{ grains['states'] }}")];

/// Returns the real fleet too, to be closed.
pub async fn compile(
    fleet: &Fleet,
    transport: Box<dyn Transport>,
) -> (Arc<saltmarsh_fleet::Fleet>, Result<Job, Faults>) {
    let entry = |(number, host): (usize, &Host)| {
        let groups = fleet.matches.iter().filter(|(_, hosts)| hosts.contains(&number));
        inventory::Host {
            id: host.id.clone(),
            groups: groups.map(|(group, _)| group.clone()).collect(),
            grains: Map::new().with("states", states(host)),
            ..Default::default()
        }
    };
    let settings = Settings {
        transport: Some(transport),
        connections: 32,
        grains: Map::new(),
        pillar: Map::new(),
        test: false,
        secrets: Arc::default(),
    };
    let inventory = Inventory { hosts: fleet.hosts.iter().enumerate().map(entry).collect() };
    let real = saltmarsh_fleet::Fleet::new(inventory, Tree::new(&[], &[], TREE).unwrap(), settings);
    let targets = (0..fleet.hosts.len()).filter(|&host| fleet.hosts[host].role != Role::Observed);
    let request = Request {
        selection: Selection::Highstate,
        targets: targets.collect(),
        batching: fleet.batching,
    };
    let job = Job::compile(&real, &request).await;
    (real, job)
}

fn states(host: &Host) -> String {
    let declared = host.chunks.iter().enumerate().filter(|(_, chunk)| !chunk.listener);
    let state = |(place, chunk): (usize, &Chunk)| {
        let chunk = host.written.get(&place).unwrap_or(chunk);
        let listener = host.chunks.iter().filter(|it| it.id == format!("listener_{}", chunk.id));
        let local = chunk.requisites.iter().chain(listener.flat_map(|it| &it.requisites));
        let local = local.filter(|it| it.kind != Kind::Prerequired);
        let local = local
            .map(|it| (keyword(it.kind).to_owned(), json!({"cmd": host.chunks[it.target].id})));
        let remote = chunk.remote_requisites.iter().map(|it| {
            let mut entry =
                json!({"cmd": it.reference.pattern, "hosts": format!("N@{}", it.hosts)});
            it.need.inspect(|need| entry["need"] = need_word(*need));
            (format!("{}{}", keyword(it.kind), if it.inverted { "_in" } else { "" }), entry)
        });
        let mut arguments = host.options[place].as_object().unwrap().clone();
        for (keyword, entry) in local.chain(remote) {
            arguments.entry(keyword).or_insert(json!([])).as_array_mut().unwrap().push(entry);
        }
        if let Some((_, rollout)) = host.rollouts.iter().find(|(chunk, _)| *chunk == place) {
            let (batch, max_fail) = (rollout.batch.map(share), rollout.max_fail.map(share));
            let rollout = json!({"group": rollout.group, "batch": batch, "max_fail": max_fail});
            arguments.insert("rollout".into(), rollout);
        }
        let arguments = arguments.into_iter().map(|(name, value)| json!({name: value}));
        (chunk.id.clone(), json!({"cmd.run": Vec::from_iter(arguments)}))
    };
    Value::Object(declared.map(state).collect()).to_string()
}

fn keyword(kind: Kind) -> &'static str {
    match kind {
        Kind::Require => "require",
        Kind::RequireAny => "require_any",
        Kind::Watch => "watch",
        Kind::OnChanges => "onchanges",
        Kind::OnFail => "onfail",
        Kind::Prereq => "prereq",
        Kind::Listen => "listen",
        other => panic!("{other:?} is not drawn"),
    }
}

fn need_word(need: Need) -> Value {
    match need {
        Need::All => json!("all"),
        Need::Any => json!("any"),
        Need::Majority => json!("majority"),
        Need::Count(count) => json!(count),
    }
}

fn share(share: Share) -> Value {
    match share {
        Share::Hosts(count) => json!(count),
        Share::Percent(percent) => json!(format!("{percent}%")),
    }
}
