//! Tells a fault in the tree from one that may come only of checking it without a host.

use std::sync::Arc;

use saltmarsh_model::{Chunk, Diagnostic, Severity};

use crate::{Faults, Fleet};

const UNCHECKED: &str = "not checked: ";
/// Words of the faults that no answer of a host can mend.
const CERTAIN: [&str; 9] = [
    "invalid Jinja",
    "there is no filter",
    "there is no function",
    "there is no state function",
    "there is no such execution function",
    "there is no test",
    "` is not supported",
    "slots are not supported",
    "has no argument",
];
/// Words of the faults that come of a state being absent, as one behind a wrong guess would be.
const ABSENT: [&str; 2] = ["matches no state", "no state has that ID"];

/// Whether this is no fault, but a place that only a host's answer can decide.
pub fn is_unchecked(fault: &Diagnostic) -> bool {
    fault.severity == Severity::Warning && fault.message.starts_with(UNCHECKED)
}

/// What of one host rests on stand-ins. With a host to ask, nothing does.
#[derive(Default)]
pub struct Doubts {
    /// The SLS files whose templates were given one.
    files: Vec<Arc<str>>,
    /// Its pillar or its top file was.
    everything: bool,
    /// This machine's grains stand in for its own.
    grains: bool,
}

impl Doubts {
    pub fn of(fleet: &Fleet, host: usize, files: Vec<Arc<str>>, top: bool) -> Self {
        let is_own = fleet.host(host).access.local && fleet.has_python_grains() == Ok(false);
        let grains = !fleet.touches_hosts() && !is_own;
        Self { files, everything: top || fleet.has_guessed_facts(host), grains }
    }

    pub fn cover(&self, chunk: &Chunk) -> bool {
        let places = chunk.argument_locations.iter().map(|(_, location)| location);
        places.chain([&chunk.location]).any(|location| self.files.contains(&location.file))
    }

    /// `is_guessed` says that the fault follows a stand-in, wherever it lies.
    pub fn judge(&self, fault: Diagnostic, is_guessed: bool) -> Diagnostic {
        let says = |words: &[&str]| words.iter().any(|it| fault.message.contains(it));
        let is_slip = fault.help.as_deref().is_some_and(|help| help.starts_with("did you mean"));
        let follows_call = is_guessed
            || self.everything
            || fault.labels.iter().any(|label| self.files.contains(&label.location.file))
            || !self.files.is_empty() && says(&ABSENT) && !is_slip;
        let cause = match () {
            () if fault.severity != Severity::Error || says(&CERTAIN) => return fault,
            () if follows_call => "it follows a call that needs the host, which got a stand-in",
            () if self.grains && says(&["`grains"]) => {
                "this machine's grains stood in for the host's"
            }
            () => return fault,
        };
        let message = format!("{UNCHECKED}{}", fault.message);
        Diagnostic { severity: Severity::Warning, message, ..fault }
            .note(cause)
            .help("`plan` asks the host")
    }

    /// For the faults of hosts whose states were never compiled, such as those in pillar.
    pub fn judge_all(fleet: &Fleet, faults: Faults) -> Faults {
        if fleet.touches_hosts() || faults.is_empty() {
            return faults;
        }
        let places: std::collections::HashMap<&str, usize> =
            (0..fleet.size()).map(|host| (fleet.host(host).id.as_str(), host)).collect();
        let mut judged = Faults::default();
        for (fault, ids) in faults.0 {
            for id in &ids {
                let host = places.get(id.as_str());
                let doubts = host.map(|&host| Self::of(fleet, host, Vec::new(), false));
                judged.add(id, [doubts.unwrap_or_default().judge(fault.clone(), false)]);
            }
            if ids.is_empty() {
                judged.add_general(fault);
            }
        }
        judged
    }
}
