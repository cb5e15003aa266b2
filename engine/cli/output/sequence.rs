//! Merges the hosts' results into one list, in an order in which they can happen.
//!
//! Hosts that share a result go through it together. Rollouts are left out of account, as they
//! would repeat each result for every batch.

use indexmap::IndexMap;
use saltmarsh_fleet::event::GateOutline;

/// `steps` has, for each host and step, the number of its result if that is shown. Gives each
/// result with its hosts. One comes twice only if the order between hosts keeps them apart.
pub fn merge(steps: &[Vec<Option<usize>>], gates: &[GateOutline]) -> Vec<(usize, Vec<usize>)> {
    let mut walk = Walk::new(steps, gates);
    let mut merged = Vec::new();
    loop {
        let heads = walk.heads();
        let is_whole = |(result, hosts): &(&usize, &Vec<usize>)| walk.left[**result] == hosts.len();
        let mut due = Vec::from_iter(heads.iter().filter(is_whole));
        if due.is_empty() {
            due.extend(heads.first());
        }
        if due.is_empty() && !walk.force_a_gate() {
            return merged;
        }
        for (&first, hosts) in due {
            let mut next = Some(first);
            // The same hosts go on while they can, so that their heading is not repeated.
            while let Some(result) = next {
                merged.push((result, hosts.clone()));
                walk.left[result] -= hosts.len();
                hosts.iter().for_each(|&host| walk.pass(host));
                next = walk.head(hosts[0]).filter(|&next| {
                    walk.left[next] == hosts.len()
                        && hosts.iter().all(|&host| walk.head(host) == Some(next))
                });
            }
        }
    }
}

#[derive(Clone, Default)]
struct Ties {
    waits_at: Vec<usize>,
    opens: Vec<usize>,
}

struct Walk<'a> {
    steps: &'a [Vec<Option<usize>>],
    ties: Vec<Vec<Ties>>,
    /// Each host's next step.
    places: Vec<usize>,
    /// For each gate, how many of its members are still to come.
    awaited: Vec<usize>,
    /// For each result, how many hosts have yet to reach it.
    left: Vec<usize>,
    passed: usize,
}

impl<'a> Walk<'a> {
    fn new(steps: &'a [Vec<Option<usize>>], gates: &[GateOutline]) -> Self {
        let mut ties = Vec::from_iter(steps.iter().map(|it| vec![Ties::default(); it.len()]));
        for (number, gate) in gates.iter().enumerate().filter(|(_, it)| it.rollout.is_none()) {
            gate.members.iter().for_each(|it| ties[it.host][it.step].opens.push(number));
            gate.waiters.iter().for_each(|it| ties[it.host][it.step].waits_at.push(number));
        }
        let results = || steps.iter().flatten().flatten();
        let mut left = vec![0; results().max().map_or(0, |last| last + 1)];
        results().for_each(|&result| left[result] += 1);
        let awaited = gates.iter().map(|gate| gate.members.len()).collect();
        Self { steps, ties, places: vec![0; steps.len()], awaited, left, passed: 0 }
    }

    /// The results that can come next, with the hosts that have reached them.
    fn heads(&mut self) -> IndexMap<usize, Vec<usize>> {
        loop {
            let (before, mut heads) = (self.passed, IndexMap::<_, Vec<_>>::new());
            for host in 0..self.steps.len() {
                self.head(host).into_iter().for_each(|it| heads.entry(it).or_default().push(host));
            }
            if self.passed == before {
                return heads;
            }
        }
    }

    /// Moves the host past what is not shown. `None` if it has ended, or must wait.
    fn head(&mut self, host: usize) -> Option<usize> {
        while self.closed_gate(host).is_none() {
            match *self.steps[host].get(self.places[host])? {
                Some(result) => return Some(result),
                None => self.pass(host),
            }
        }
        None
    }

    fn closed_gate(&self, host: usize) -> Option<usize> {
        let ties = self.ties[host].get(self.places[host])?;
        ties.waits_at.iter().copied().find(|&gate| self.awaited[gate] > 0)
    }

    fn pass(&mut self, host: usize) {
        for &gate in &self.ties[host][self.places[host]].opens {
            self.awaited[gate] = self.awaited[gate].saturating_sub(1);
        }
        self.places[host] += 1;
        self.passed += 1;
    }

    /// A gate that needs only some of its members may open before the rest have come.
    fn force_a_gate(&mut self) -> bool {
        let gate = (0..self.steps.len()).find_map(|host| self.closed_gate(host));
        gate.map(|gate| self.awaited[gate] = 0).is_some()
    }
}

#[cfg(test)]
mod tests {
    use saltmarsh_fleet::graph::StateRef;

    use super::*;

    fn gate(member: (usize, usize), waiter: (usize, usize)) -> GateOutline {
        let states = |(host, step)| vec![StateRef { host, step }];
        let (members, waiters) = (states(member), states(waiter));
        GateOutline { label: String::new(), rollout: None, members, waiters }
    }

    #[test]
    fn hosts_that_disagree_on_the_order_each_keep_their_own() {
        let merged = merge(&[vec![Some(0), Some(1)], vec![Some(1), Some(0)]], &[]);
        assert_eq!(merged, [(0, vec![0]), (1, vec![0, 1]), (0, vec![1])]);
    }

    #[test]
    fn a_wait_counts_even_between_states_that_are_not_shown() {
        let merged = merge(&[vec![None, Some(0)], vec![Some(1), None]], &[gate((1, 1), (0, 0))]);
        assert_eq!(merged, [(1, vec![1]), (0, vec![0])]);
    }

    #[test]
    fn gates_in_a_circle_lose_no_result() {
        let gates = [gate((1, 0), (0, 0)), gate((0, 0), (1, 0))];
        assert_eq!(merge(&[vec![Some(0)], vec![Some(1)]], &gates), [(0, vec![0]), (1, vec![1])]);
    }
}
