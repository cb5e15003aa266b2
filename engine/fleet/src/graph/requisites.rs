//! Turns requisites into edges: direct ones within a host, and gates between hosts.

use std::collections::HashMap;

use indexmap::IndexMap;
use saltmarsh_model::program::{Condition, Source};
use saltmarsh_model::{Diagnostic, Need, Reference, RemoteRequisite, RequisiteKind};
use saltmarsh_sls::Index;

use super::draft::Draft;
use super::types::{Edge, Member, Role, Rule, StateRef};
use crate::list_hosts;

/// Requisites that are alike in all of this share one gate.
#[derive(PartialEq, Eq, Hash)]
struct Likeness<'a> {
    kind: RequisiteKind,
    reference: &'a Reference,
    hosts: &'a str,
    need: Option<Need>,
    /// For the `_in` form: the module and ID of the state that declares it.
    declared_by: Option<(&'a str, &'a str)>,
}

pub fn add_local(draft: &mut Draft<'_>) {
    for (state, chunk) in draft.states() {
        for requisite in &chunk.requisites {
            let source = Source::Step(requisite.target);
            draft.add_condition(state, Condition::Requisite(requisite.kind, source));
        }
    }
}

pub fn add_remote(draft: &mut Draft<'_>, matches: &HashMap<String, Vec<usize>>) {
    let mut groups: IndexMap<Likeness, (&RemoteRequisite, Vec<StateRef>)> = IndexMap::new();
    for (state, chunk) in draft.states() {
        for requisite in &chunk.remote_requisites {
            if draft.hosts[state.host].role == Role::Observed {
                assume_quiet(draft, state, requisite);
                continue;
            }
            let RemoteRequisite { kind, reference, hosts, need, .. } = requisite;
            let declared_by = requisite.inverted.then_some((&*chunk.module, &*chunk.id));
            let likeness = Likeness { kind: *kind, reference, hosts, need: *need, declared_by };
            groups.entry(likeness).or_insert((requisite, Vec::new())).1.push(state);
        }
    }

    let mut indexes = HashMap::new();
    for (requisite, declarers) in groups.into_values() {
        let hosts = matches.get(&requisite.hosts).map_or(&[][..], Vec::as_slice);
        let connected = find_members(draft, &mut indexes, requisite, hosts)
            .and_then(|named| connect(draft, requisite, &declarers, named));
        if let Err(fault) = connected {
            for state in &declarers {
                draft.faults.add(draft.hosts[state.host].id, [(*fault).clone()]);
            }
        }
    }
}

/// An observed host is looked at alone: what it waits for counts as met and unchanged.
fn assume_quiet(draft: &mut Draft<'_>, state: StateRef, requisite: &RemoteRequisite) {
    if matches!(requisite.kind, RequisiteKind::OnChanges | RequisiteKind::OnFail)
        && !requisite.inverted
    {
        let rule = Rule::Requisite { kind: requisite.kind, needed: 1 };
        let gate = draft.add_gate(rule, label(requisite), Vec::new(), &requisite.location);
        draft.add_condition(state, Condition::Requisite(requisite.kind, Source::Gate(gate)));
    }
}

fn label(requisite: &RemoteRequisite) -> String {
    format!("{} on {}", requisite.reference, requisite.hosts)
}

fn find_members<'a>(
    draft: &Draft<'a>,
    indexes: &mut HashMap<usize, Index<'a>>,
    requisite: &RemoteRequisite,
    hosts: &[usize],
) -> Result<Vec<Member>, Box<Diagnostic>> {
    let RemoteRequisite { reference, location, hosts: expression, .. } = requisite;
    if hosts.is_empty() {
        let fault =
            Diagnostic::error(format!("`hosts: {expression}` matches no host in the inventory"));
        let known = draft.hosts.iter().map(|host| host.id);
        return Err(fault.at(location.clone()).suggest(expression, known).into());
    }
    // The `_in` form holds back only the hosts that this run changes.
    let concerned = |host: &&usize| !requisite.inverted || draft.hosts[**host].role == Role::Target;
    let members: Vec<Member> = (hosts.iter().filter(concerned))
        .map(|&host| {
            let states = &draft.hosts[host];
            let index = indexes.entry(host).or_insert_with(|| Index::new(states.chunks));
            Member { host, role: states.role, steps: index.find(reference) }
        })
        .collect();

    let lacking =
        members.iter().filter(|member| member.role != Role::Absent && member.steps.is_empty());
    let lacking: Vec<_> = lacking.map(|member| &draft.hosts[member.host]).collect();
    let Some(first) = lacking.first() else { return Ok(members) };
    let hosts = list_hosts(lacking.iter().map(|host| host.id));
    let fault = Diagnostic::error(format!("the requisite `{reference}` names no state on {hosts}"))
        .at(location.clone())
        .note(format!("every host that matches `{expression}` must have it in this run"));
    Err(fault
        .suggest(&reference.pattern, first.chunks.iter().map(|chunk| chunk.id.as_str()))
        .into())
}

fn connect(
    draft: &mut Draft<'_>,
    requisite: &RemoteRequisite,
    declarers: &[StateRef],
    named: Vec<Member>,
) -> Result<(), Box<Diagnostic>> {
    let (members, waiters, label) = if requisite.inverted {
        let members: Vec<Member> = (declarers.chunk_by(|a, b| a.host == b.host))
            .map(|states| Member {
                host: states[0].host,
                role: Role::Target,
                steps: states.iter().map(|state| state.step).collect(),
            })
            .collect();
        let states = |member: Member| {
            member.steps.into_iter().map(move |step| StateRef { host: member.host, step })
        };
        let chunk = draft.chunk(declarers[0]);
        let hosts = list_hosts(members.iter().map(|member| draft.hosts[member.host].id));
        let label = format!("{}: {} on {hosts}", chunk.module, chunk.id);
        (members, named.into_iter().flat_map(states).collect(), label)
    } else {
        (named, declarers.to_vec(), label(requisite))
    };

    let kind = requisite.kind;
    // As within a host, one change or one failure is enough unless the author says otherwise.
    let is_trigger = matches!(kind, RequisiteKind::OnChanges | RequisiteKind::OnFail);
    let need = requisite.need.unwrap_or(if is_trigger { Need::Any } else { Need::All });
    let needed = need.out_of(members.len());
    if needed > members.len() {
        let message =
            format!("`need: {needed}` can never be met: there are {} such hosts", members.len());
        return Err(Diagnostic::error(message).at(requisite.location.clone()).into());
    }
    let gate =
        draft.add_gate(Rule::Requisite { kind, needed }, label, members, &requisite.location);
    for waiter in waiters {
        draft.add_condition(waiter, Condition::Requisite(kind, Source::Gate(gate)));
    }
    Ok(())
}

/// A `prereq` looks ahead at its target, so it must wait for the target's gates as well.
pub fn order_prereqs_after_gates(draft: &mut Draft<'_>) {
    if draft.gates.is_empty() {
        return;
    }
    for (state, _) in draft.states() {
        let conditions = &draft.conditions[state.host];
        let mut ahead = vec![state.step];
        let mut next = 0;
        while let Some(&step) = ahead.get(next) {
            for condition in &conditions[step] {
                match *condition {
                    Condition::Requisite(RequisiteKind::Prereq, Source::Step(target))
                        if !ahead.contains(&target) =>
                    {
                        ahead.push(target);
                    }
                    Condition::Requisite(_, Source::Gate(gate)) if step != state.step => {
                        draft.dag.add_edge(draft.gate_nodes[gate], draft.node(state), Edge::Before);
                    }
                    _ => {}
                }
            }
            next += 1;
        }
    }
}
