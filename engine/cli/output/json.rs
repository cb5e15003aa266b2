//! Results as data, in Salt's shape.

use std::collections::HashMap;

use indexmap::IndexMap;
use saltmarsh_fleet::Faults;
use saltmarsh_fleet::event::StateOutline;
use saltmarsh_fleet::report::{HostReport, Report, StateResult};
use saltmarsh_model::{Diagnostic, Map, Outcome, Severity, Status, Value};
use saltmarsh_secrets::{MASK, Secrets};
use serde::{Serialize, Serializer};

use super::text::is_harmful;

/// `{host: {state key: result}}`, or `{host: [error]}` for a host that never got its states.
pub struct Results<'a>(pub &'a Report);

struct HostResults<'a>(&'a HostReport);

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    result: Option<bool>,
    changes: &'a Map,
    comment: &'a str,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    caveat: Option<&'a str>,
    start_time: String,
    /// In milliseconds.
    duration: f64,
    __id__: &'a str,
    __sls__: &'a str,
    __run_num__: usize,
}

impl Serialize for Results<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.targets().map(|host| (&host.outline.id, HostResults(host))))
    }
}

impl HostResults<'_> {
    /// A script that reads only the states must not take a run that was taken back for a success.
    fn lockout(&self) -> Option<(StateOutline, StateResult)> {
        let problem = self.0.problem.as_ref().filter(|problem| problem.is_lockout())?;
        let state = StateOutline {
            id: "lockout".into(),
            name: "login".into(),
            function: "saltmarsh.proven".into(),
            sls: "".into(),
            location: Default::default(),
            requisites: Vec::new(),
        };
        let last = self.0.results.iter().flatten().next_back()?;
        let outcome = Outcome::new(Status::Failed, problem.to_string());
        Some((state, StateResult { outcome, ..last.clone() }))
    }
}

impl Serialize for HostResults<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if let Some(problem) = self.0.problem.as_ref().filter(|_| self.0.results.is_empty()) {
            return [problem.to_string()].serialize(out);
        }
        let reported =
            self.0.states().filter(|(_, result)| result.outcome.status != Status::Abandoned);
        let lockout = self.lockout();
        let reported = reported.chain(lockout.iter().map(|(state, result)| (state, result)));
        let mut counts = HashMap::new();
        out.collect_map(reported.enumerate().map(|(run_number, (state, result))| {
            let outcome = &result.outcome;
            let started = result
                .finished
                .checked_sub(outcome.duration)
                .and_then(|time| jiff::Zoned::try_from(time).ok());
            let entry = Entry {
                name: &state.name,
                result: outcome.status.result(),
                changes: &outcome.changes,
                comment: &outcome.comment,
                status: outcome.status,
                caveat: outcome.caveat.as_deref(),
                start_time: started
                    .map(|time| time.strftime("%T%.6f").to_string())
                    .unwrap_or_default(),
                duration: outcome.duration.as_micros() as f64 / 1000.0,
                __id__: &state.id,
                __sls__: &state.sls,
                __run_num__: run_number,
            };
            // States that differ only in a secret look alike, and each must keep its result.
            let key = match *counts.entry(state.key()).and_modify(|it| *it += 1).or_insert(1) {
                count if count > 1 && state.key().contains(MASK) => {
                    StateOutline { id: format!("{} ({count})", state.id), ..state.clone() }.key()
                }
                _ => state.key(),
            };
            (key, entry)
        }))
    }
}

/// `{host: [error]}` for input that did not compile.
pub fn errors<'a>(
    faults: &Faults,
    hosts: impl Iterator<Item = &'a str>,
    secrets: &Secrets,
) -> IndexMap<&'a str, Vec<String>> {
    let mut errors: IndexMap<&str, Vec<String>> = hosts.map(|host| (host, Vec::new())).collect();
    for (fault, hosts) in faults.0.iter().filter(|(fault, _)| fault.severity == Severity::Error) {
        let text = redacted(fault, secrets).to_string();
        if hosts.is_empty() {
            errors.values_mut().for_each(|errors| errors.push(text.clone()));
        }
        for host in hosts {
            errors.get_mut(host.as_str()).into_iter().for_each(|errors| errors.push(text.clone()));
        }
    }
    for errors in errors.values_mut().filter(|errors| errors.is_empty()) {
        errors.push("not run: the input did not compile for another host".into());
    }
    errors
}

/// For `check`.
pub fn problems(faults: &Faults, secrets: &Secrets) -> Value {
    let problems = faults.0.iter().map(|(fault, hosts)| {
        let fault = redacted(fault, secrets);
        let location = fault.labels.first().map(|label| &label.location);
        Map::new()
            .with("severity", if fault.severity == Severity::Error { "error" } else { "warning" })
            .with("checked", !saltmarsh_fleet::is_unchecked(&fault))
            .with("message", &fault.message)
            .with("file", location.map(|at| &*at.file))
            .with("line", location.map(|at| at.line))
            .with("help", fault.help.as_deref())
            .with("hosts", hosts.clone())
    });
    problems.collect()
}

fn redacted(fault: &Diagnostic, secrets: &Secrets) -> Diagnostic {
    let mut fault = fault.clone();
    secrets.diagnostic(&mut fault);
    fault
}

/// JSON leaves some control characters as they are, and a terminal would obey them.
pub(super) fn to_string(data: &impl Serialize) -> serde_json::Result<String> {
    let json = serde_json::to_string_pretty(data)? + "\n";
    let is_raw = |character: char| character >= '\x7f' && is_harmful(character);
    if json.is_ascii() && !json.contains('\x7f') {
        return Ok(json);
    }
    let escape = |c: char| if is_raw(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    Ok(json.chars().map(escape).collect())
}
