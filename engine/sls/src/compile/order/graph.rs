//! The graph that Salt sorts. Node `n` is state `n`; the nodes after the states are the dry runs
//! of `prereq` targets.

use std::collections::HashMap;

use saltmarsh_model::{Chunk, Requisite, RequisiteKind};

use super::Step;

/// Whether Salt has a reaction for this module. If not, it reads `watch` as `require`.
pub fn reacts_in_salt(module: &str) -> bool {
    matches!(
        module,
        "at" | "cmd" | "etcd" | "event" | "module" | "mount" | "pkg" | "service" | "test"
    )
}

/// From a node to one that must come after it.
#[derive(Clone, Copy)]
pub struct Edge<'a> {
    pub to: usize,
    /// Of the requisite's kind, in Salt's list of them.
    pub rank: u8,
    /// The state that has the requisite, and the requisite.
    pub cause: (usize, &'a Requisite),
}

const REQUIRE_RANK: u8 = 3;
const PREREQ_RANK: u8 = 9;

/// `None` for the kinds that make no edge of their own.
fn rank(kind: RequisiteKind, module: &str) -> Option<u8> {
    Some(match kind {
        RequisiteKind::OnFail => 0,
        RequisiteKind::OnFailAny => 1,
        RequisiteKind::OnFailAll => 2,
        RequisiteKind::Require => REQUIRE_RANK,
        RequisiteKind::Watch if !reacts_in_salt(module) => REQUIRE_RANK,
        RequisiteKind::RequireAny => 4,
        RequisiteKind::WatchAny if !reacts_in_salt(module) => 4,
        RequisiteKind::OnChanges => 5,
        RequisiteKind::OnChangesAny => 6,
        RequisiteKind::Watch => 7,
        RequisiteKind::WatchAny => 8,
        RequisiteKind::Prereq => PREREQ_RANK,
        RequisiteKind::Prerequired | RequisiteKind::Listen => return None,
    })
}

pub struct Graph<'a> {
    chunks: &'a [Chunk],
    outgoing: Vec<Vec<Edge<'a>>>,
    /// The state behind each dry run.
    checked: Vec<usize>,
    /// The other way round: a state's dry-run node.
    checks: HashMap<usize, usize>,
}

impl<'a> Graph<'a> {
    pub fn new(chunks: &'a [Chunk]) -> Self {
        let outgoing = vec![Vec::new(); chunks.len()];
        let mut graph = Self { chunks, outgoing, checked: Vec::new(), checks: HashMap::new() };
        for (state, chunk) in chunks.iter().enumerate() {
            let mut ranked: Vec<_> = ranked(chunk).collect();
            // The order in which Salt adds them: require, watch, prereq, onfail, onchanges.
            ranked.sort_by_key(|(rank, _)| {
                [3, 4, 7, 8, 9, 0, 1, 2, 5, 6].iter().position(|it| it == rank)
            });
            let check = graph.checks.get(&state).copied();
            for (rank, requisite) in ranked {
                let cause = (state, requisite);
                if rank == PREREQ_RANK {
                    graph.add_prereq(cause);
                    continue;
                }
                for to in check.into_iter().chain([state]) {
                    graph.outgoing[requisite.target].push(Edge { to, rank, cause });
                }
            }
        }
        graph
    }

    /// The target's dry run, then the state that has the `prereq`, then the target.
    fn add_prereq(&mut self, cause: (usize, &'a Requisite)) {
        let (state, target) = (cause.0, cause.1.target);
        let check =
            self.checks.get(&target).copied().unwrap_or_else(|| self.add_check(target, state));
        self.outgoing[check].push(Edge { to: state, rank: PREREQ_RANK, cause });
        self.outgoing[state].push(Edge { to: target, rank: REQUIRE_RANK, cause });
        if let Some(&to) = self.checks.get(&state) {
            self.outgoing[check].push(Edge { to, rank: PREREQ_RANK, cause });
        }
    }

    /// A dry run waits for all that its state does. States after `current` have no edges yet, and
    /// will give their dry runs a copy as they get them.
    fn add_check(&mut self, state: usize, current: usize) -> usize {
        let check = self.outgoing.len();
        self.outgoing.push(Vec::new());
        self.checked.push(state);
        self.checks.insert(state, check);
        if state < current {
            for (rank, requisite) in ranked(&self.chunks[state]).filter(|it| it.0 != PREREQ_RANK) {
                let edge = Edge { to: check, rank, cause: (state, requisite) };
                self.outgoing[requisite.target].push(edge);
            }
        }
        check
    }

    pub fn step(&self, node: usize) -> Step {
        match node.checked_sub(self.chunks.len()) {
            Some(check) => Step { state: self.checked[check], is_check: true },
            None => Step { state: node, is_check: false },
        }
    }

    pub fn edges_from(&self, node: usize) -> &[Edge<'a>] {
        &self.outgoing[node]
    }

    pub fn incoming_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.outgoing.len()];
        self.outgoing.iter().flatten().for_each(|edge| counts[edge.to] += 1);
        counts
    }
}

fn ranked(chunk: &Chunk) -> impl Iterator<Item = (u8, &Requisite)> {
    chunk.requisites.iter().filter_map(|it| Some((rank(it.kind, &chunk.module)?, it)))
}
