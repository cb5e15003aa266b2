//! Salt's run order: a topological sort that takes the ready state with the lowest priority first.

mod cycle;
mod graph;

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use saltmarsh_model::{Chunk, Diagnostic, Value};

use super::expand::{Details, States};
use graph::Graph;
pub use graph::reacts_in_salt;

/// How far `last` lies beyond the states that have no `order`.
const FAR: i128 = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Priority {
    #[default]
    Unset,
    Last,
    Whole(i128),
    Fraction(f64),
}

impl Priority {
    pub fn parse(value: &Value) -> Option<Self> {
        match value {
            Value::Null => Some(Self::Unset),
            Value::Int(number) => i64::try_from(*number).ok().map(|it| Self::Whole(it.into())),
            Value::Float(number) => Some(Self::Fraction(*number)),
            _ if value.as_str() == Some("first") => Some(Self::Whole(0)),
            _ => (value.as_str() == Some("last")).then_some(Self::Last),
        }
    }

    /// `cap` lies beyond every number that the host's states use.
    fn numbered(self, cap: i128) -> Self {
        match self {
            Self::Unset => Self::Whole(cap),
            Self::Last => Self::Whole(cap + FAR),
            number => number,
        }
    }

    fn number(self, cap: i128) -> f64 {
        match self.numbered(cap) {
            Self::Whole(number) => number as f64,
            Self::Fraction(number) => number,
            Self::Unset | Self::Last => f64::INFINITY,
        }
    }
}

/// A place in the order: a state's turn, or the dry run that a `prereq` on it needs.
#[derive(Clone, Copy)]
pub struct Step {
    pub state: usize,
    pub is_check: bool,
}

/// Also settles each state's `priority` to the number that Salt's low state shows.
pub fn sort(states: &mut States) -> Result<Vec<Step>, Diagnostic> {
    let States { chunks, details } = states;
    let cap = details.iter().fold(1, |cap, details| match details.priority {
        Priority::Whole(number) if number >= cap => number + 100,
        _ => cap,
    });
    let graph = Graph::new(chunks);
    let mut waiting = graph.incoming_counts();
    let mut queue = Queue { graph: &graph, chunks, details, cap, ready: BinaryHeap::new() };
    (0..waiting.len()).filter(|node| waiting.get(*node) == Some(&0)).for_each(|it| queue.push(it));
    let mut steps = Vec::with_capacity(waiting.len());
    while let Some(Reverse(next)) = queue.ready.pop() {
        steps.push(graph.step(next.node));
        for edge in graph.edges_from(next.node) {
            let Some(count) = waiting.get_mut(edge.to) else { continue };
            *count -= 1;
            if *count == 0 {
                queue.push(edge.to);
            }
        }
    }
    if steps.len() == waiting.len() {
        Ok(steps)
    } else {
        Err(cycle::describe(&graph, chunks, &waiting))
    }
}

/// Puts the chunks in the order of `steps`, with their requisites pointing to the new places.
pub fn arrange(chunks: Vec<Chunk>, steps: &[Step]) -> Vec<Chunk> {
    let turns = || steps.iter().filter(|step| !step.is_check).map(|step| step.state);
    let mut places = vec![0; chunks.len()];
    for (place, state) in turns().enumerate() {
        places[state] = place;
    }
    let mut unplaced: Vec<_> = chunks.into_iter().map(Some).collect();
    let mut ordered = Vec::with_capacity(unplaced.len());
    ordered.extend(turns().filter_map(|state| unplaced[state].take()));
    for requisite in ordered.iter_mut().flat_map(|chunk| &mut chunk.requisites) {
        requisite.target = places[requisite.target];
    }
    ordered
}

struct Queue<'a> {
    graph: &'a Graph<'a>,
    chunks: &'a [Chunk],
    details: &'a mut [Details],
    cap: i128,
    ready: BinaryHeap<Reverse<Ready<'a>>>,
}

impl Queue<'_> {
    fn push(&mut self, node: usize) {
        let state = self.graph.step(node).state;
        let own = self.settle(state);
        // A state borrows the place of its earliest direct dependent. Salt overlooks a dependent
        // whose kind of requisite ranks below that of an earlier one.
        let (mut borrowed, mut rank) = (own, 0);
        for edge in self.graph.edges_from(node) {
            if edge.rank >= rank {
                rank = edge.rank;
                let dependent = &self.details[self.graph.step(edge.to).state];
                borrowed = borrowed.min(dependent.priority.number(self.cap));
            }
        }
        self.ready.push(Reverse(Ready { borrowed, own, chunk: &self.chunks[state], node }));
    }

    /// Folds in the place within `names`, and counts negative numbers from the end.
    fn settle(&mut self, state: usize) -> f64 {
        let Details { priority, name_order, .. } = &mut self.details[state];
        *priority = priority.numbered(self.cap);
        if let place @ 1.. = std::mem::take(name_order) {
            *priority = Priority::Fraction(priority.number(self.cap) + f64::from(place) / 10_000.0);
        }
        match priority {
            Priority::Whole(number) if *number < 0 => *number += self.cap + FAR,
            Priority::Fraction(number) if *number < 0.0 => *number += (self.cap + FAR) as f64,
            _ => {}
        }
        priority.number(self.cap)
    }
}

struct Ready<'a> {
    borrowed: f64,
    own: f64,
    chunk: &'a Chunk,
    node: usize,
}

impl Ready<'_> {
    fn label(&self) -> impl Iterator<Item = u8> {
        let Chunk { module, name, function, .. } = self.chunk;
        module.bytes().chain(name.bytes()).chain(function.bytes())
    }
}

impl Ord for Ready<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.borrowed.total_cmp(&other.borrowed))
            .then(self.own.total_cmp(&other.own))
            .then_with(|| self.label().cmp(other.label()))
            .then_with(|| self.chunk.key().cmp(&other.chunk.key()))
            .then(self.node.cmp(&other.node))
    }
}

impl PartialOrd for Ready<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ready<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ready<'_> {}
