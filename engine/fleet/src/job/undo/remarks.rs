//! What an undo says before it starts: all that it will not take back.

use saltmarsh_model::Diagnostic;

use super::route::{Routes, watchers};
use super::{Histories, Request};
use crate::{Faults, Fleet};

const MAX_NAMED: usize = 5;

pub fn on(fleet: &Fleet, histories: &Histories, request: &Request, routes: &Routes) -> Faults {
    let (mut remarks, run) = (Faults::default(), &request.run);
    let mut warn = |host: usize, words: String| {
        remarks.add(&fleet.host(host).id, [Diagnostic::warning(words)])
    };
    for (&host, route) in routes {
        for deed in route.deeds.iter().filter(|it| !it.step.lasting.is_empty()) {
            let (id, lasting) = (&deed.step.note.id, &deed.step.lasting);
            let mut words = lasting[..lasting.len().min(MAX_NAMED)].join(", ");
            if lasting.len() > MAX_NAMED {
                words += &format!(" and {} more", lasting.len() - MAX_NAMED);
            }
            warn(host, format!("{id} cannot be taken back: {words}"));
        }
        for id in route.deeds.iter().map(|it| &it.step.note.id).filter(|id| request.skips(id)) {
            warn(host, format!("{id} is skipped"));
        }
        for deed in route.moves.iter().map(|it| &route.deeds[it.step]) {
            let outside =
                watchers(fleet, host, deed).filter(|it| !request.scope.contains_key(&it.0));
            for (other, _) in outside {
                let id = &deed.step.note.id;
                warn(
                    other,
                    format!(
                        "a state that watches {id} does not react, as its host is not targeted"
                    ),
                );
            }
        }
    }
    for (&host, runs) in &histories.runs {
        let goes_back = request.scope.get(&host).is_some_and(|it| *it != Request::ONLY_REACTS);
        let Some(summary) = histories.run(host, run) else {
            let is_newer = runs.first().is_some_and(|it| it.heading.run > *run);
            if request.changed.contains(&host) {
                warn(
                    host,
                    format!(
                        "run {run} changed the host, which does not remember it; nothing of that is taken back"
                    ),
                );
            } else if goes_back && is_newer && request.changed.is_empty() {
                warn(
                    host,
                    format!(
                        "the host remembers only later runs; if run {run} changed it, that is not taken back"
                    ),
                );
            }
            continue;
        };
        let is_used = || routes.values().flat_map(|it| &it.deeds).any(|it| it.keeper == host);
        if summary.is_incomplete && (goes_back || is_used()) {
            warn(
                host,
                format!("the host could not remember all of run {run}; the rest is not taken back"),
            );
        }
        for note in summary.steps.iter().map(|it| &it.note).filter(|_| goes_back) {
            let id = &note.id;
            if let Some(visitor) = &note.visitor {
                if !fleet.find(visitor).is_ok_and(|it| routes.contains_key(&it)) {
                    warn(
                        host,
                        format!(
                            "{id} stays, as it is a state of {visitor}, which is not taken back"
                        ),
                    );
                }
            } else if let Some(delegate) = &note.delegate {
                let keeper = fleet.find(delegate).ok();
                if keeper.is_none_or(|it| {
                    histories.runs.contains_key(&it) && histories.run(it, run).is_none()
                }) {
                    let why = if keeper.is_some() {
                        "does not remember the run"
                    } else {
                        "is not in the inventory"
                    };
                    warn(
                        host,
                        format!("{id} cannot be taken back: it ran on {delegate}, which {why}"),
                    );
                }
            }
        }
    }
    for &host in histories.problems.keys() {
        warn(host, "nothing is taken back on a host whose history cannot be read".into());
    }
    remarks
}
