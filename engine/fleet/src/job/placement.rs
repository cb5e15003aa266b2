//! On which host a state does its work.

use saltmarsh_model::Diagnostic;

use super::work::Work;
use crate::functions::Function;
use crate::hosts::HostEnvironment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Placement {
    Own,
    /// `delegate_to`: this host does it.
    Delegate(usize),
    /// `run_once`: this host's own state does it, and ours only passes its result on.
    Follows(usize),
}

impl Placement {
    pub(super) fn delegated(
        id: &str,
        work: &Work,
        own: &HostEnvironment,
    ) -> Result<Self, Diagnostic> {
        let delegate = own.fleet().find(id)?;
        let refusal = match work.function {
            _ if delegate == own.host() => return Ok(Self::Own),
            Some(Function::Host(function)) if function.reboots => {
                "a state cannot reboot another host; give the state to that host"
            }
            _ if work.plugin.is_some() => "a state in Python can run only on its own host",
            _ => return Ok(Self::Delegate(delegate)),
        };
        Err(Diagnostic::error(format!("`delegate_to`: {refusal}")))
    }

    pub fn delegate(self) -> Option<usize> {
        if let Self::Delegate(host) = self { Some(host) } else { None }
    }
}
