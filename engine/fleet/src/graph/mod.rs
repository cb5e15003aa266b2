//! All states of all hosts as one graph, built by a few passes and then frozen.
//!
//! An edge between hosts goes through a gate, so N hosts that require M hosts cost N+M edges.

mod draft;
mod order;
mod rebuild;
mod requisites;
mod rollouts;
mod types;
mod undo;

use std::collections::HashMap;

use self::draft::Draft;
pub use self::types::{
    Batching, Edge, Gate, Graph, HostStates, Member, Node, Role, Rule, StateRef,
};
pub(crate) use self::undo::Returning;
use crate::Faults;
use crate::stopwatch::Stopwatch;

impl Graph {
    /// `matches` holds, for each `hosts` expression, the hosts that it names.
    pub fn build(
        hosts: &[HostStates<'_>],
        matches: &HashMap<String, Vec<usize>>,
        batching: Option<Batching>,
    ) -> Result<Self, Faults> {
        let _timer = Stopwatch::start("graph");
        let mut draft = Draft::new(hosts);
        requisites::add_local(&mut draft);
        requisites::add_remote(&mut draft, matches);
        rollouts::add(&mut draft, batching, &Default::default());
        requisites::order_prereqs_after_gates(&mut draft);
        std::mem::take(&mut draft.faults).or_else(())?;
        let orders = order::merge(&draft)?;
        Ok(draft.freeze(orders))
    }
}
