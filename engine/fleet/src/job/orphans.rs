//! Gives each thing that a highstate made, and no longer declares, a step at the end of its host.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use indexmap::IndexSet;
use saltmarsh_host_states::{managed_paths, orphans};
use saltmarsh_model::program::Supply;
use saltmarsh_model::wire::orphans::{Claim, FORGOTTEN, Highstate, LISTED, MODULE, Orphan, PRUNED};
use saltmarsh_model::wire::{HostCall, HostReply};
use saltmarsh_model::{Chunk, Diagnostic, Digest, Location, Map};
use saltmarsh_sls::Scope;

use super::work::Work;
use super::{Filter, JobHost, Prepared, StateResources};
use crate::functions::Function;
use crate::hosts::{HostEnvironment, Phase};
use crate::link::wrong_answer;
use crate::{Faults, Fleet};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);
const NO_TOP_ENTRY: &str = "no entry of top.sls matches this host";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Orphans {
    /// The same for every checkout of a project, and different for every other project.
    pub project: String,
    pub treatment: Treatment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    List,
    Prune,
    Forget,
}

type Claims = Result<Vec<Claim>, String>;

pub async fn add(
    fleet: &Arc<Fleet>,
    hosts: &mut [JobHost],
    filter: &Filter,
    remarks: &mut Faults,
) -> Result<(), Faults> {
    let Some(Orphans { project, treatment }) = &filter.orphans else { return Ok(()) };
    let mut noted = Vec::new();
    for (host, entry) in hosts.iter_mut().enumerate().filter(|(_, it)| it.prepared.is_some()) {
        // Two entries of the inventory may be one machine, each with a highstate of its own.
        let project = Digest::of(format!("{project}\n{}", fleet.host(host).id)).to_string();
        entry.highstate = Some(Highstate { project: format!("{project:.16}"), claims: None });
        noted.extend(fleet.reached(host).is_some_and(|it| it.has_ledger).then_some(host));
    }
    if noted.is_empty() || !filter.is_empty() {
        return Ok(());
    }

    let mut claims = gather_claims(fleet, hosts, &noted).await;
    let unmatched = remarks.0.iter().filter(|(fault, _)| fault.message == NO_TOP_ENTRY);
    for host in unmatched.flat_map(|(_, ids)| ids).filter_map(|id| fleet.find(id).ok()) {
        claims.entry(host).and_modify(|claims| *claims = Err(NO_TOP_ENTRY.into()));
    }
    let asked = noted.iter().map(|&host| {
        let claims =
            claims.remove(&host).unwrap_or_else(|| Err("its states cannot be read".into()));
        ask(fleet, host, hosts[host].highstate.clone().unwrap_or_default(), claims)
    });
    let mut faults = Faults::default();
    for (&host, answer) in noted.iter().zip(join_all(asked).await) {
        let id = &fleet.host(host).id;
        match answer {
            Ok((highstate, orphans)) => {
                hosts[host].highstate = Some(highstate);
                let Some(prepared) = hosts[host].prepared.as_mut().and_then(Arc::get_mut) else {
                    continue;
                };
                orphans.into_iter().for_each(|it| add_step(fleet, host, prepared, it, *treatment));
            }
            Err(cause) => {
                let message = format!("what is no longer declared cannot be told: {cause}");
                match treatment {
                    Treatment::List => remarks.add(id, [Diagnostic::warning(message)]),
                    _ => faults.add(id, [Diagnostic::error(message)]),
                }
            }
        }
    }
    if !faults.is_empty() {
        faults.merge(std::mem::take(remarks));
    }
    faults.or_else(())
}

async fn ask(
    fleet: &Fleet,
    host: usize,
    highstate: Highstate,
    claims: Claims,
) -> Result<(Highstate, Vec<Orphan>), String> {
    let highstate = Highstate { claims: Some(claims?), ..highstate };
    let link = fleet.link(host).ok_or("the host was not reached")?;
    match link.ask(HostCall::Orphans(highstate.clone()), ANSWER_TIMEOUT).await {
        Ok(HostReply::Orphans(orphans)) => Ok((highstate, orphans)),
        // The run reports a host that is lost, and goes on with the others.
        Err(_) if link.problem().is_some() => Ok((highstate, Vec::new())),
        other => Err(other.err().unwrap_or_else(wrong_answer).message),
    }
}

/// With those of the states that other hosts delegate to each.
async fn gather_claims(
    fleet: &Arc<Fleet>,
    hosts: &[JobHost],
    noted: &[usize],
) -> HashMap<usize, Claims> {
    // A worker may hold its closure for a moment longer, and the steps can be added only to a
    // `Prepared` that nothing else holds.
    let all =
        Arc::new(std::sync::Mutex::new(Vec::from_iter(hosts.iter().map(|it| it.prepared.clone()))));
    let shared = Arc::clone(&all);
    let gathered = fleet.render(noted, move |fleet, host, scope| {
        let prepared = crate::locked(&shared)[host].clone();
        Ok(prepared.map_or(Ok(Vec::new()), |it| own_claims(fleet, host, scope, &it)))
    });
    let mut claims = HashMap::from_iter(gathered.await.found);
    crate::locked(&all).clear();
    for prepared in hosts.iter().flat_map(|host| &host.prepared) {
        for (chunk, work) in prepared.chunks.iter().zip(&prepared.works) {
            if let Some(Ok(claims)) = work.placement.delegate().and_then(|it| claims.get_mut(&it)) {
                claims.extend(of_state(chunk, work).unwrap_or_default());
                claims.extend(is_recurse(work).then(|| Claim::Tree(chunk.name.clone())));
            }
        }
    }
    claims
}

fn own_claims(fleet: &Arc<Fleet>, host: usize, scope: &Scope, prepared: &Prepared) -> Claims {
    let Prepared { chunks, works, contents, .. } = prepared;
    let environment = HostEnvironment::new(fleet, host, Phase::Early);
    let mut claims = IndexSet::new();
    for (chunk, work) in chunks.iter().zip(works) {
        claims.extend(of_state(chunk, work)?);
        if !is_recurse(work) {
            continue;
        }
        let resources = StateResources {
            tree: &fleet.tree,
            secrets: fleet.secrets(),
            scope,
            environment: &environment,
            contents,
            chunks,
            works,
            chunk,
            turn: None,
            elsewhere: Default::default(),
            found: Default::default(),
        };
        match managed_paths(&work.task.function, &work.task.arguments, &resources) {
            Ok(paths) if !work.has_slots => claims.extend(paths.into_iter().map(Claim::Contents)),
            _ => claims.extend([Claim::Tree(chunk.name.clone())]),
        }
    }
    Ok(claims.into_iter().collect())
}

fn is_recurse(work: &Work) -> bool {
    work.task.function == "file.recurse"
}

fn of_state(chunk: &Chunk, Work { task, plugin, .. }: &Work) -> Claims {
    if let Supply::Refused(_) = task.supply {
        return Err(format!("the state {} has an error", chunk.id));
    }
    let is_built_in = plugin.is_none() && Function::find(&task.function).is_some();
    let claims = orphans::claims(&task.function, &chunk.name, &task.arguments, is_built_in);
    claims.ok_or_else(|| format!("a slot decides what the state {} manages", chunk.id))
}

fn add_step(
    fleet: &Arc<Fleet>,
    host: usize,
    prepared: &mut Prepared,
    orphan: Orphan,
    treatment: Treatment,
) {
    let function = match treatment {
        Treatment::List => LISTED,
        Treatment::Prune => PRUNED,
        Treatment::Forget => FORGOTTEN,
    };
    // One key may be in two files of a user's, and each needs its own result.
    let is_key = |words: &str| words.starts_with("key ");
    let alike =
        prepared.chunks.iter().rev().take_while(|it| is_key(&orphan.words) && is_key(&it.name));
    let id = match alike.filter(|it| it.name == orphan.words).count() {
        0 => orphan.words.clone(),
        earlier => format!("{} ({})", orphan.words, earlier + 1),
    };
    let chunk = Chunk {
        id,
        module: MODULE.into(),
        function: function[MODULE.len() + 1..].into(),
        name: orphan.words,
        location: Location { file: "the host's ledger".into(), line: 0, column: 0 },
        ..Chunk::default()
    };
    let environment = HostEnvironment::new(fleet, host, Phase::Early);
    let mut work =
        Work::new(&chunk, Map::new().with("name", orphan.key), &fleet.tree, &environment);
    (work.function, work.plugin, work.task.supply) = (None, None, Supply::Ready(Vec::new()));
    prepared.chunks.push(chunk);
    prepared.works.push(work.into());
}
