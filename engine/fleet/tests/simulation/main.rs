//! Runs the real graph, scheduler and walker over random fleets, with no I/O. Messages are delayed
//! at random, states fail and time out, and hosts are lost.

mod fleets;
mod rules;

use std::collections::{HashMap, VecDeque};

use fastrand::Rng;
use fleets::Fleet;
use rules::Truth;
use saltmarsh_fleet::graph::{Graph, Role, StateRef};
use saltmarsh_fleet::schedule::{Opened, Scheduler};
use saltmarsh_model::program::Flow;
use saltmarsh_model::{
    Chunk, Map, Outcome, Reference, RemoteRequisite, RequisiteKind, Standing, Status,
};
use saltmarsh_runner::walk::{Next, Verdict, Walker};

const FLEETS: usize = 10_000;

struct Runner {
    walker: Walker,
    /// Steps at work, and whether each is only a look ahead.
    running: Vec<(usize, bool)>,
    inbound: VecDeque<Opened>,
    outbound: VecDeque<(usize, Standing)>,
    over: bool,
}

struct Simulation<'a> {
    fleet: &'a Fleet,
    graph: &'a Graph,
    scheduler: Scheduler<'a>,
    runners: Vec<Runner>,
    truth: Truth,
    unheard: usize,
    starts: usize,
}

fn standing(status: Status) -> Standing {
    let changes =
        if status == Status::Changed { Map::new().with("changed", true) } else { Map::new() };
    Outcome { changes, ..Outcome::new(status, "") }.standing()
}

impl<'a> Simulation<'a> {
    fn new(fleet: &'a Fleet, graph: &'a Graph, rng: &mut Rng) -> Self {
        let runners = graph.conditions.iter().map(|steps| {
            let flows = steps.iter().map(|conditions| Flow {
                conditions: conditions.clone(),
                parallel: rng.usize(0..5) == 0,
                failhard: rng.usize(0..10) == 0,
                listener: false,
            });
            let walker = Walker::new(flows.map(|flow| (flow, false)));
            Runner {
                walker,
                running: Vec::new(),
                inbound: VecDeque::new(),
                outbound: VecDeque::new(),
                over: false,
            }
        });
        let sizes = graph.orders.iter().map(Vec::len);
        let truth = Truth {
            started: sizes.clone().map(|size| vec![false; size]).collect(),
            results: sizes.clone().map(|size| vec![None; size]).collect(),
        };
        let scheduler = Scheduler::new(&graph.gates);
        Self {
            fleet,
            graph,
            scheduler,
            runners: runners.collect(),
            truth,
            unheard: sizes.sum(),
            starts: 0,
        }
    }

    fn run(&mut self, rng: &mut Rng) {
        let opened = self.scheduler.begin();
        self.announce(&opened);
        (0..self.runners.len()).for_each(|host| self.advance(host));
        while self.unheard > 0 {
            let has_work = |r: &Runner| r.running.len() + r.inbound.len() + r.outbound.len() > 0;
            let busy: Vec<usize> =
                (0..self.runners.len()).filter(|&host| has_work(&self.runners[host])).collect();
            let host = rng.choice(busy).expect("the run is stuck");
            let runner = &mut self.runners[host];
            match rng.usize(0..150) {
                0 => self.lose(rng.usize(0..self.runners.len())),
                1..50 => runner
                    .inbound
                    .pop_front()
                    .into_iter()
                    .for_each(|gate| runner.walker.open(gate.gate, gate.standing)),
                50..100 => self.hear(host),
                _ => self.end_a_step(host, rng),
            }
            self.advance(host);
        }
    }

    fn advance(&mut self, host: usize) {
        while !self.runners[host].over {
            match self.runners[host].walker.advance() {
                Next::Start { step, verdict: Verdict::Run { .. } } => {
                    let chunk = self.graph.orders[host][step];
                    rules::check_start(self.fleet, &self.truth, host, chunk);
                    assert!(
                        !std::mem::replace(&mut self.truth.started[host][chunk], true),
                        "it started twice"
                    );
                    self.runners[host].running.push((step, false));
                    self.starts += 1;
                }
                Next::Start { step, verdict: Verdict::Skip { .. } } => {
                    self.finish(host, step, Status::Skipped)
                }
                Next::Start { step, verdict: Verdict::Block(_) } => {
                    self.finish(host, step, Status::Blocked)
                }
                Next::Peek { step, .. } => self.runners[host].running.push((step, true)),
                Next::Wait { .. } => return,
                Next::Done => self.lose(host),
            }
        }
    }

    fn end_a_step(&mut self, host: usize, rng: &mut Rng) {
        let runner = &mut self.runners[host];
        let Some(place) = rng.choice(0..runner.running.len()) else { return };
        let (step, peek) = runner.running.swap_remove(place);
        let changed = if peek || self.fleet.hosts[host].role == Role::Observed {
            Status::WouldChange
        } else {
            Status::Changed
        };
        let status = match rng.usize(0..16) {
            0 => Status::Failed,
            1 => Status::TimedOut,
            2..9 => changed,
            _ => Status::Unchanged,
        };
        if peek {
            runner.walker.peeked(step, standing(status))
        } else {
            self.finish(host, step, status)
        }
    }

    fn finish(&mut self, host: usize, step: usize, status: Status) {
        self.runners[host].walker.finish(step, standing(status));
        self.report(host, step, standing(status));
    }

    fn report(&mut self, host: usize, step: usize, standing: Standing) {
        self.truth.results[host][self.graph.orders[host][step]] = Some(standing);
        self.runners[host].outbound.push_back((step, standing));
    }

    /// Ends a host's run. Whatever it has not finished counts as failed.
    fn lose(&mut self, host: usize) {
        self.runners[host].over = true;
        self.runners[host].running.clear();
        for (step, &chunk) in self.graph.orders[host].iter().enumerate() {
            if self.truth.results[host][chunk].is_none() {
                self.report(host, step, standing(Status::NotRun));
            }
        }
    }

    fn hear(&mut self, host: usize) {
        if let Some((step, standing)) = self.runners[host].outbound.pop_front() {
            self.unheard -= 1;
            let opened = self.scheduler.finish(StateRef { host, step }, standing);
            self.announce(&opened);
        }
    }

    fn announce(&mut self, opened: &[Opened]) {
        for opened in opened {
            for waiter in &self.graph.gates[opened.gate].waiters {
                self.runners[waiter.host].inbound.push_back(*opened);
            }
        }
    }
}

#[test]
fn every_run_ends_and_honours_requisites_and_batches() {
    let (mut runs, mut starts, mut gates, mut cycles) = (0, 0, 0, 0);
    for seed in 0.. {
        let rng = &mut Rng::with_seed(seed);
        let fleet = Fleet::random(rng);
        match fleet.graph() {
            Ok(graph) => {
                assert_eq!(
                    fleet.graph().ok().map(|again| again.orders).as_ref(),
                    Some(&graph.orders),
                    "seed {seed}"
                );
                let mut simulation = Simulation::new(&fleet, &graph, rng);
                let ran =
                    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| simulation.run(rng)));
                assert!(ran.is_ok(), "seed {seed}");
                (runs, starts, gates) =
                    (runs + 1, starts + simulation.starts, gates + graph.gates.len());
            }
            Err(faults) => {
                assert!(
                    faults.0.keys().all(|fault| fault.message.contains("cycle")),
                    "seed {seed}: {faults:?}"
                );
                cycles += 1;
            }
        }
        if runs == FLEETS {
            break;
        }
    }
    assert!(
        starts > 5 * FLEETS && gates > FLEETS && cycles > 0,
        "too tame: {starts} {gates} {cycles}"
    );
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
    };
    let hosts = std::iter::repeat_n(chunk("db"), 200)
        .chain(std::iter::repeat_n(web, 300))
        .map(host)
        .collect();
    let matches = HashMap::from([("db*".to_owned(), (0..200).collect())]);
    let fleet = Fleet { hosts, matches, batching: None, ..Fleet::random(&mut Rng::with_seed(0)) };
    assert_eq!(fleet.graph().unwrap().dag.edge_count(), 500);
}
