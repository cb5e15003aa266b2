//! What only the controller can say of a state that involves a host other than its own.

use std::path::Path;

use saltmarsh_model::program::{Mode, Source};
use saltmarsh_model::wire::ControllerReply;
use saltmarsh_model::{Chunk, Map, Outcome, Status, Value};

use super::state::Run;
use crate::event::Cause;
use crate::graph::StateRef;
use crate::job::Placement;

/// The changes of a file that tell nothing of its contents.
const HARMLESS_CHANGES: [&str; 5] = ["attrs", "group", "known after", "mode", "user"];
const HIDDEN: &str = "<hidden, as not every user can read the source>";

/// The attempt of a `run_once` follower, which is made only if the leader has changed.
pub fn follow(leader: &str, mode: Mode) -> ControllerReply {
    let status = if mode == Mode::Apply { Status::Changed } else { Status::WouldChange };
    let changes = Map::new().with("run_once", leader);
    let result = Ok(Outcome { changes, ..Outcome::new(status, "") });
    ControllerReply::Delegated { result, promise: Default::default(), log: Default::default() }
}

impl Run<'_> {
    /// Names the other host, and hides what came from one in private.
    pub fn amend(&self, state: StateRef, outcome: &mut Outcome, cause: &mut Option<Cause>) {
        let Some((prepared, chunk, work)) = self.job.state(state) else { return };
        if work.reads_hosts && chunk.module == "file" && prepared.contents.is_private(state.step) {
            let count = outcome.changes.len();
            let is_harmless =
                |key: &Value| HARMLESS_CHANGES.iter().any(|it| key.as_str() == Some(it));
            outcome.changes.retain(|key, _| is_harmless(key));
            if outcome.changes.len() < count {
                outcome.changes.set("diff", HIDDEN);
            }
        }
        match work.placement {
            Placement::Own => {}
            Placement::Follows(_) if outcome.status.is_failure() => {}
            Placement::Follows(leader) => {
                if outcome.status == Status::Skipped {
                    outcome.status = Status::Unchanged;
                }
                outcome.comment = format!("run once, by {}", self.job.fleet.host(leader).id);
            }
            Placement::Delegate(delegate) => {
                if outcome.status == Status::Failed {
                    self.blame_delegate(delegate, outcome, cause);
                }
                let id = &self.job.fleet.host(delegate).id;
                outcome.comment = format!("on {id}: {}", outcome.comment);
            }
        }
    }

    fn blame_delegate(&self, delegate: usize, outcome: &mut Outcome, cause: &mut Option<Cause>) {
        let refusal = self.job.hosts[delegate].problem.as_ref();
        if let Some(problem) = refusal.or(self.hosts[delegate].refusal.as_ref()) {
            *outcome = Outcome::new(Status::Blocked, problem.to_string());
            *cause = Some(Cause::Host(delegate));
        } else if let Some(problem) = self.job.fleet.link(delegate).and_then(|it| it.problem()) {
            outcome.status = Status::Unknown;
            outcome.comment = format!("outcome unknown: {}", problem.cause);
        }
    }

    /// Dry run: the last of `host`'s states up to `last` that has work to do and passes `test`.
    pub fn last_pending(
        &self,
        host: usize,
        last: usize,
        test: impl Fn(&Chunk) -> bool,
    ) -> Option<String> {
        let standings = self.hosts[host].standings.iter().rev();
        let pending = standings.filter(|(step, standing)| *step <= last && standing.pending);
        let mut chunks = pending.filter_map(|&(step, _)| self.job.state(StateRef { host, step }));
        let (_, chunk, _) = chunks.find(|(_, chunk, _)| test(chunk))?;
        Some(self.job.fleet.secrets().text(&chunk.id).into())
    }

    /// Dry run: a state that is sure to come before `state`, and may write its `host://` source.
    pub fn writer_of_source(&self, state: StateRef) -> Option<String> {
        let writer = |(id, path): (&str, &Path)| {
            let host = self.job.fleet.find(id).ok()?;
            let may_write = |chunk: &Chunk| {
                chunk.module != "file"
                    || chunk.function == "symlink"
                    || path.starts_with(&chunk.name)
            };
            let writer = self.last_pending(host, self.last_awaited(state, host)?, may_write)?;
            Some(format!("{writer} on {id}"))
        };
        self.job.state(state)?.2.host_sources().into_iter().find_map(writer)
    }

    /// The last step of `host` that `state`, or an earlier one of its own host, waits for.
    fn last_awaited(&self, state: StateRef, host: usize) -> Option<usize> {
        if host == state.host {
            return state.step.checked_sub(1);
        }
        let conditions = self.job.graph.conditions[state.host][..=state.step].iter().flatten();
        let gates = conditions.filter_map(|condition| match condition.source() {
            Source::Gate(gate) => Some(&self.job.graph.gates[gate]),
            Source::Step(_) => None,
        });
        let members = gates.flat_map(|gate| &gate.members).filter(|member| member.host == host);
        members.flat_map(|member| &member.steps).copied().max()
    }
}
