//! What must hold whenever a state starts, worked out from the declarations and not from the graph.

use saltmarsh_fleet::graph::{Batching, Role};
use saltmarsh_model::{Need, RemoteRequisite, RequisiteKind as Kind, Standing};

use crate::fleets::Fleet;

/// What has really happened, by host and chunk.
pub struct Truth {
    pub started: Vec<Vec<bool>>,
    pub results: Vec<Vec<Option<Standing>>>,
    /// The result has been written to the controller.
    pub reported: Vec<Vec<bool>>,
    /// The chunks that rebooted their hosts. The controller knows their results without a report.
    pub reboots: Vec<(usize, usize)>,
    /// How many states a delegate has run, and how many have passed on their leader's change.
    pub visits: usize,
    pub followers: usize,
}

impl Truth {
    pub fn before_run(fleet: &Fleet) -> Self {
        let sizes = || fleet.hosts.iter().map(|host| host.chunks.len());
        Self {
            started: sizes().map(|size| vec![false; size]).collect(),
            results: sizes().map(|size| vec![None; size]).collect(),
            reported: sizes().map(|size| vec![false; size]).collect(),
            reboots: Vec::new(),
            visits: 0,
            followers: 0,
        }
    }
}

pub fn check_start(fleet: &Fleet, truth: &Truth, host: usize, chunk: usize) {
    let declared = &fleet.hosts[host].chunks[chunk];
    for requisite in declared.requisites.iter().filter(|requisite| requisite.kind != Kind::Prereq) {
        let result = truth.results[host][requisite.target].expect("a requisite has not finished");
        let is_strict = matches!(requisite.kind, Kind::Require | Kind::Watch | Kind::Prerequired);
        assert!(!(is_strict && result.failed), "a requisite has failed");
    }
    if fleet.hosts[host].role != Role::Target {
        return;
    }
    for requisite in declared.remote_requisites.iter().filter(|requisite| !requisite.inverted) {
        check_remote(
            fleet,
            truth,
            requisite,
            &fleet.matches[&requisite.hosts],
            &requisite.reference.pattern,
        );
    }
    check_inverted(fleet, truth, host, &declared.id);

    let section = |host: usize| {
        fleet.hosts[host].rollouts.iter().map(|(chunk, _)| *chunk).collect::<Vec<_>>()
    };
    if section(host).contains(&chunk) {
        check_rollout(fleet, truth, host, fleet.rollout, section);
    }
    if let Some(batching) = fleet.batching {
        check_rollout(fleet, truth, host, batching, |host| {
            (0..fleet.hosts[host].chunks.len()).collect()
        });
    }
}

fn check_inverted(fleet: &Fleet, truth: &Truth, host: usize, id: &str) {
    let targets = fleet.hosts.iter().enumerate().filter(|(_, host)| host.role == Role::Target);
    let chunks =
        targets.flat_map(|(number, host)| host.chunks.iter().map(move |chunk| (number, chunk)));
    let all: Vec<_> = chunks
        .flat_map(|(n, chunk)| chunk.remote_requisites.iter().map(move |r| (n, &chunk.id, r)))
        .collect();
    for (_, declarer, requisite) in &all {
        if requisite.inverted
            && requisite.reference.pattern == id
            && fleet.matches[&requisite.hosts].contains(&host)
        {
            let alike = all.iter().filter(|(_, id, other)| id == declarer && other == requisite);
            check_remote(
                fleet,
                truth,
                requisite,
                &alike.map(|(host, ..)| *host).collect::<Vec<_>>(),
                declarer,
            );
        }
    }
}

fn check_remote(
    fleet: &Fleet,
    truth: &Truth,
    requisite: &RemoteRequisite,
    hosts: &[usize],
    id: &str,
) {
    let chunk = |host: usize| fleet.hosts[host].chunks.iter().position(|chunk| chunk.id == id);
    let results: Vec<Option<Standing>> =
        hosts.iter().filter_map(|&host| Some(truth.results[host][chunk(host)?])).collect();
    if requisite.kind != Kind::Require {
        assert!(results.iter().all(Option::is_some), "a state of another host has not finished");
    }
    if matches!(requisite.kind, Kind::Require | Kind::Watch) {
        let met =
            results.iter().flatten().filter(|result| !result.failed && !result.pending).count();
        assert!(
            met >= requisite.need.unwrap_or(Need::All).out_of(hosts.len()),
            "too few hosts have met it"
        );
    }
}

fn check_rollout(
    fleet: &Fleet,
    truth: &Truth,
    host: usize,
    batching: Batching,
    section: impl Fn(usize) -> Vec<usize>,
) {
    let takes_part =
        |host: &usize| fleet.hosts[*host].role == Role::Target && !section(*host).is_empty();
    let hosts: Vec<usize> = (0..fleet.hosts.len()).filter(takes_part).collect();
    let batch = batching.batch.of(hosts.len()).max(1);
    let is_through =
        |host: usize| section(host).iter().all(|&chunk| truth.results[host][chunk].is_some());
    let is_inside = |&&other: &&usize| {
        other == host
            || !is_through(other) && section(other).iter().any(|&c| truth.started[other][c])
    };
    assert!(hosts.iter().filter(is_inside).count() <= batch, "the rollout exceeds its batch");

    let earlier = &hosts
        [..hosts.iter().position(|other| *other == host).expect("it takes part") / batch * batch];
    assert!(earlier.iter().all(|&host| is_through(host)), "a host has overtaken an earlier batch");
    let has_failed = |&&host: &&usize| {
        section(host).iter().any(|&c| truth.results[host][c].is_some_and(|r| r.failed))
    };
    assert!(
        earlier.iter().filter(has_failed).count() <= batching.max_fail.of(hosts.len()),
        "too many have failed"
    );
}
