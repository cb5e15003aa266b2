//! Lets parallel states that change the same thing take turns.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use saltmarsh_host_modules::{Attempt, Resource, Result};

use crate::sync::locked;

const CANCEL_POLL: Duration = Duration::from_millis(100);
/// A shorter wait is not worth a line of progress.
const QUIET_POLLS: u32 = 10;

#[derive(Default)]
pub struct Turns {
    /// By the step or the visit that holds them.
    held: Mutex<HashMap<usize, BTreeSet<Resource>>>,
    released: Condvar,
}

/// Dropping it lets the next state have its turn.
pub struct Turn<'a> {
    turns: &'a Turns,
    step: usize,
}

impl Turns {
    /// Takes all of `wanted` at once, so that no two states can wait for each other.
    pub fn take(
        &self,
        step: usize,
        wanted: &BTreeSet<Resource>,
        attempt: &Attempt,
    ) -> Result<Turn<'_>> {
        for polls in 1.. {
            let mut held = locked(&self.held);
            // An earlier attempt of the same step may still be stuck in its turn.
            if !held.iter().any(|(other, its)| *other == step || overlap(its, wanted)) {
                held.insert(step, wanted.clone());
                break;
            }
            drop(self.released.wait_timeout(held, CANCEL_POLL));
            if polls == QUIET_POLLS {
                attempt.report_waiting("waiting for a parallel state that changes the same thing");
            }
            attempt.check()?;
        }
        Ok(Turn { turns: self, step })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        locked(&self.turns.held).remove(&self.step);
        self.turns.released.notify_all();
    }
}

fn overlap(a: &BTreeSet<Resource>, b: &BTreeSet<Resource>) -> bool {
    let covers = |set: &BTreeSet<Resource>, resource: &Resource| match resource {
        Resource::Path(path) => path.ancestors().any(|it| set.contains(&Resource::Path(it.into()))),
        other => set.contains(other),
    };
    a.iter().any(|resource| covers(b, resource)) || b.iter().any(|resource| covers(a, resource))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_and_what_is_in_it_take_turns() {
        let turns = Turns::default();
        let path = |path: &str| BTreeSet::from([Resource::Path(path.into())]);
        let is_free =
            |wanted| turns.take(1, &wanted, &Attempt::unsupervised(Duration::ZERO)).is_ok();
        let held = turns.take(0, &path("/a/b"), &Attempt::unsupervised(Duration::ZERO)).unwrap();
        let wanted = ["/a", "/a/b", "/a/b/c", "/a/bc"].map(path);
        assert_eq!(wanted.clone().map(is_free), [false, false, false, true]);
        drop(held);
        assert_eq!(wanted.map(is_free), [true; 4]);
    }
}
