//! Finds earlier runs among the records.

use saltmarsh_fleet::record::{Record, Records};
use saltmarsh_model::Diagnostic;

pub const LAST: &str = "last";

/// By its id, or the start of it. `last` is the newest run made in this folder, or else anywhere.
pub fn find(records: &Records, wanted: &str) -> Result<Record, Diagnostic> {
    let ids = records.ids();
    let here = std::env::current_dir().unwrap_or_default();
    let is_from_here = |id: &&String| records.origin(id).is_ok_and(|origin| origin.folder == here);
    let found: Vec<&String> = match wanted {
        LAST => ids.iter().rfind(is_from_here).or(ids.last()).into_iter().collect(),
        _ => ids.iter().filter(|id| id.starts_with(wanted)).collect(),
    };
    let fault = match found.as_slice() {
        [id] => return records.read(id).map_err(Diagnostic::error),
        [] if wanted == LAST => return Err(Diagnostic::error("no run has been recorded")),
        [] => format!("there is no run `{wanted}`"),
        several => format!("`{wanted}` fits {} runs", several.len()),
    };
    Err(Diagnostic::error(fault).help("`saltmarsh runs list` shows them"))
}

/// The hosts that did not get all the way through with success.
pub fn failed_hosts(record: &Record) -> Vec<String> {
    let failed = record.report.targets().filter(|host| {
        let is_bad = |result: &Option<saltmarsh_fleet::report::StateResult>| {
            result.as_ref().is_none_or(|r| r.outcome.status.is_failure())
        };
        host.problem.is_some() || host.results.iter().any(is_bad)
    });
    failed.map(|host| host.outline.id.clone()).collect()
}
