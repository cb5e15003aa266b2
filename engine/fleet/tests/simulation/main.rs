//! Runs the real compiler, controller and walker over random fleets. Messages are delayed at random,
//! states fail and time out, hosts are locked, lost and rebooted, and runs are stopped. An oracle
//! that reads only the declarations judges every start, and every reaction that is due.

#![cfg(test)]

mod debts;
mod fleets;
mod machines;
mod placements;
mod rules;
mod sls;
mod world;

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::SystemTime;

use debts::Ledger;
use fastrand::Rng;
use fleets::Fleet;
use machines::Machines;
use rules::Truth;
use saltmarsh_fleet::event::Event;
use saltmarsh_fleet::graph::Role;
use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::{Intent, Job, RunOptions};
use saltmarsh_model::{Chunk, Reference, RemoteRequisite, RequisiteKind, Status};
use world::World;

/// Set `SIMULATED_FLEETS` for more, and `FIRST_SEED` to start at a seed that failed.
const FLEETS: usize = 1000;

/// What the fleets came to, to show that they were not too tame.
#[derive(Debug, Default)]
struct Tally {
    fleets: usize,
    cycles: usize,
    starts: usize,
    gates: usize,
    listeners: usize,
    reboots: usize,
    stops: usize,
    late_reactions: [usize; 2],
    recoveries: usize,
    visits: usize,
    followers: usize,
}

/// Two runs with mishaps, and then a calm one that must catch up with all that is due.
async fn simulate(seed: u64, tally: &mut Tally) {
    let rng = &mut Rng::with_seed(seed);
    let fleet = &Fleet::random(rng);
    let (machines, mut ledger, mut orders) = (&Machines::of(fleet), Ledger::default(), None);
    for is_calm in [false, false, true] {
        let (real, job) = sls::compile(fleet, Box::new(machines.clone())).await;
        let job = match job {
            Ok(job) => Arc::new(job),
            Err(faults) => {
                assert!(faults.0.keys().all(|it| it.message.contains("cycle")), "{faults:?}");
                tally.cycles += 1;
                return real.close().await;
            }
        };
        assert!(job.remarks.is_empty(), "{:?}", job.remarks);
        assert_eq!(orders.get_or_insert_with(|| job.graph.orders.clone()), &job.graph.orders);
        let (truth, runners) =
            (Truth::before_run(fleet), fleet.hosts.iter().map(|_| None).collect());
        let mut world =
            World { fleet, machines, ledger: &mut ledger, rng, is_calm, truth, runners };
        let report = run(&job, &mut world).await;
        real.close().await;
        check_report(fleet, &world.truth, &report);
        tally.add(&job, &world.truth, &report);
        tally.visits += world.truth.visits;
        tally.followers += world.truth.followers;
        ledger.next_run();

        if is_calm && fleet.hosts.iter().all(|host| host.role != Role::Absent) {
            assert!(!report.any(Status::is_failure), "a state fails for no reason");
            assert!(ledger.is_empty(), "a reaction is still due");
            let mut journals =
                (0..fleet.hosts.len()).map(|host| machines.get(host).journal.clone());
            assert!(
                journals.all(|debts| debts.iter().all(|debt| debt.watcher.host.is_none())),
                "a debt between hosts is paid but not struck out"
            );
            tally.recoveries += 1;
        }
    }
    tally.fleets += 1;
    tally.late_reactions = [0, 1].map(|at| tally.late_reactions[at] + ledger.late_reactions[at]);
}

async fn run(job: &Arc<Job>, world: &mut World<'_>) -> Report {
    let options =
        RunOptions { intent: Intent::Apply, plan: None, holder: "a test".into(), deadline: None };
    let (stop, mut stops) = tokio::sync::mpsc::channel(1);
    let (mut report, mut finished) = (Report::default(), HashSet::new());
    let mut absorb = |event: Event| {
        if let Event::Finished { state, .. } = &event {
            assert!(finished.insert(*state), "a state finished twice");
        }
        report.absorb(event, SystemTime::UNIX_EPOCH);
    };
    tokio::select! {
        biased;
        () = job.run(&options, &mut stops, &mut absorb) => {}
        () = world.turn(stop) => {}
    }
    report
}

/// Every state has a result: the one that its host reported, and never a false success.
fn check_report(fleet: &Fleet, truth: &Truth, report: &Report) {
    for (host, seen) in report.hosts.iter().enumerate() {
        assert!(seen.problem.as_ref().is_none_or(|it| !it.cause.contains("does not fit")));
        for (state, result) in seen.outline.states.iter().zip(&seen.results) {
            let told = result.as_ref().expect("a state has no result").outcome.standing();
            let chunk = fleet.hosts[host].chunks.iter().position(|it| it.id == state.id).unwrap();
            // The controller knows better than the host whether such a state's work was begun.
            let is_placed = fleet.hosts[host].placements.contains_key(&chunk);
            let ran = truth.results[host][chunk].filter(|_| is_placed).unwrap_or(told).ran;
            let told = saltmarsh_model::Standing { ran, ..told };
            if truth.reported[host][chunk] || !told.failed {
                assert_eq!(Some(told), truth.results[host][chunk], "the report is not true");
            }
        }
    }
}

impl Tally {
    fn add(&mut self, job: &Job, truth: &Truth, report: &Report) {
        let states = report.hosts.iter().flat_map(|host| host.states());
        let changed = states.filter(|(_, result)| result.outcome.status == Status::Changed);
        self.listeners += changed.filter(|(state, _)| state.id.starts_with("listener")).count();
        self.starts += truth.started.iter().flatten().filter(|started| **started).count();
        self.gates += job.graph.gates.len();
        self.reboots += truth.reboots.len();
        self.stops += usize::from(report.stop.is_some());
    }
}

#[test]
fn every_run_ends_and_honours_requisites_batches_and_debts() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let fleets = setting("SIMULATED_FLEETS", FLEETS);
    // On one thread, the seed decides the order of everything.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let mut tally = Tally::default();
    for seed in setting("FIRST_SEED", 0) as u64.. {
        let ran = catch_unwind(AssertUnwindSafe(|| runtime.block_on(simulate(seed, &mut tally))));
        assert!(ran.is_ok(), "seed {seed}");
        if tally.fleets == fleets {
            break;
        }
    }
    println!("{tally:?}");
    let Tally { cycles, starts, gates, listeners, reboots, stops, recoveries, .. } = tally;
    let [local, remote] = tally.late_reactions;
    let rarest = [
        tally.visits,
        tally.followers,
        cycles,
        listeners,
        reboots,
        stops,
        recoveries,
        local,
        remote,
    ]
    .into_iter()
    .min();
    assert!(starts > 15 * fleets && gates > 3 * fleets && rarest > Some(fleets / 30), "too tame");
}

#[test]
fn many_hosts_that_require_many_cost_their_sum_in_edges() {
    let chunk = |id: &str| Chunk { id: id.into(), module: "test".into(), ..Chunk::default() };
    let requisite = RemoteRequisite {
        kind: RequisiteKind::Require,
        inverted: false,
        reference: Reference { module: "test".into(), pattern: "db".into() },
        hosts: "db*".into(),
        need: None,
        location: Default::default(),
    };
    let web = Chunk { remote_requisites: vec![requisite], ..chunk("web") };
    let host = |chunk| fleets::Host {
        id: String::new(),
        role: Role::Target,
        chunks: vec![chunk],
        rollouts: Vec::new(),
        options: Vec::new(),
        placements: HashMap::new(),
        written: HashMap::new(),
    };
    let hosts = std::iter::repeat_n(chunk("db"), 200)
        .chain(std::iter::repeat_n(web, 300))
        .map(host)
        .collect();
    let matches = HashMap::from([("db*".to_owned(), (0..200).collect())]);
    let fleet = Fleet { hosts, matches, batching: None, ..Fleet::random(&mut Rng::with_seed(0)) };
    assert_eq!(fleet.graph().unwrap().dag.edge_count(), 500);
}
