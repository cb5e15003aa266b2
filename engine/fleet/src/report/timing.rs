//! Where a run's time went.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::Duration;

use super::Report;
use crate::graph::StateRef;

/// A host's outcomes may reach us this much later than those of the states that waited for them.
const REPORTING_DELAY: Duration = Duration::from_millis(50);

impl Report {
    /// When the state ran, counted from the start of the run.
    pub fn span(&self, state: StateRef) -> Option<Range<Duration>> {
        let result = self.result(state)?;
        let end = result.finished.duration_since(self.began).unwrap_or_default();
        Some(end.saturating_sub(result.outcome.duration)..end)
    }

    pub fn duration(&self) -> Duration {
        self.state_refs()
            .filter_map(|state| self.span(state))
            .map(|span| span.end)
            .max()
            .unwrap_or_default()
    }

    pub fn state_refs(&self) -> impl Iterator<Item = StateRef> {
        self.hosts.iter().enumerate().flat_map(|(host, report)| {
            (0..report.results.len()).map(move |step| StateRef { host, step })
        })
    }

    /// The states that decided how long the run took: from the last to finish, back through
    /// whatever each had to wait for the longest.
    pub fn critical_path(&self) -> Vec<StateRef> {
        let mut gates_of: HashMap<StateRef, Vec<usize>> = HashMap::new();
        for (number, gate) in self.gates.iter().enumerate() {
            gate.waiters
                .iter()
                .for_each(|waiter| gates_of.entry(*waiter).or_default().push(number));
        }
        let end = |state: &StateRef| self.span(*state).map(|span| span.end);
        let (mut path, mut seen) = (Vec::new(), HashSet::new());
        let mut next = self.state_refs().max_by_key(end);
        while let Some((state, span)) = next
            .filter(|state| seen.insert(*state))
            .and_then(|state| Some((state, self.span(state)?)))
        {
            path.push(state);
            let in_time = |earlier: &StateRef| {
                end(earlier).is_some_and(|end| end <= span.start + REPORTING_DELAY)
            };
            let own = |step| StateRef { step, ..state };
            let previous = (0..state.step).rev().map(own).find(in_time);
            let required = self.outline(state).requisites.iter().copied().map(own);
            let gates = gates_of
                .get(&state)
                .into_iter()
                .flatten()
                .flat_map(|&gate| &self.gates[gate].members);
            next = required.chain(gates.copied()).filter(in_time).chain(previous).max_by_key(end);
        }
        path.reverse();
        path
    }
}
