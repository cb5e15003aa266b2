//! Limits on what a short declaration can be multiplied into.

use saltmarsh_model::{Chunk, Diagnostic, Location, RequisiteKind};

use super::declaration::{Argument, Content};
use super::order::Step;
use crate::limits;

/// What an argument or a requisite counts for besides its text.
pub const ENTRY_BYTES: usize = 64;

/// The bytes that have been copied from one state to another, on one host.
#[derive(Default)]
pub struct Copied(usize);

impl Copied {
    /// Call it before the copies are made.
    pub fn charge(&mut self, bytes: usize, at: &Location) -> Result<(), Diagnostic> {
        self.0 = self.0.saturating_add(bytes);
        if !self.is_spent() {
            return Ok(());
        }
        let limit = limits::mebibytes(limits::COPIED_BYTES);
        let message = format!(
            "`names`, `use` and `_in` requisites copy more than the limit of {limit} of arguments"
        );
        let help = "put large contents in a file, and name it as the `source`";
        Err(Diagnostic::error(message).at(at.clone()).help(help))
    }

    pub fn is_spent(&self) -> bool {
        self.0 > limits::COPIED_BYTES
    }
}

pub fn bytes_of(argument: &Argument) -> usize {
    let content = match &argument.content {
        Content::Plain(value) => value.footprint(limits::COPIED_BYTES),
        Content::Requisites(_, items) => (items.iter())
            .map(|item| {
                let hosts = item.remote.as_ref().map_or(0, |remote| remote.hosts.len());
                ENTRY_BYTES + item.reference.module.len() + item.reference.pattern.len() + hosts
            })
            .sum(),
        // They are taken out before a call is copied, and `use` leaves them alone.
        Content::Names(_) => 0,
    };
    argument.key.len() + content
}

/// A runner looks ahead along the whole chain before the first of its states can start.
pub fn check_prereq_chains(chunks: &[Chunk], steps: &[Step]) -> Result<(), Diagnostic> {
    let mut lengths = vec![0; chunks.len()];
    // The target of a `prereq` runs later.
    for step in steps.iter().rev().filter(|step| !step.is_check) {
        let requisites = chunks[step.state].requisites.iter();
        for prereq in requisites.filter(|it| it.kind == RequisiteKind::Prereq) {
            lengths[step.state] = lengths[step.state].max(lengths[prereq.target] + 1);
            if lengths[step.state] > limits::PREREQ_CHAIN {
                let limit = limits::PREREQ_CHAIN;
                let message = format!("this chain of `prereq` is longer than the limit of {limit}");
                let help = "use `require` for a plain order, or name the last state directly";
                return Err(Diagnostic::error(message).at(prereq.location.clone()).help(help));
            }
        }
    }
    Ok(())
}
