//! An undo as a job: its steps are the moves that take a remembered run back.

mod histories;
mod remarks;
mod route;
mod steps;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::join_all;
pub use histories::Histories;
use histories::{ask, unreadable};
use route::Routes;
use saltmarsh_model::Diagnostic;
use saltmarsh_model::history::{Answer, Errand, Question, Summary};
use saltmarsh_model::options::Share;
use saltmarsh_model::wildcard;
use steps::Steps;

use super::{Job, JobHost};
use crate::graph::Batching;
use crate::link::wrong_answer;
use crate::{Faults, Fleet};

/// The function of the steps that look for changes since the run.
pub(super) const CHECK: &str = "check";

pub struct Request {
    pub run: String,
    /// The targets, each with the first of its steps that goes back.
    pub scope: BTreeMap<usize, usize>,
    /// Without one, it goes in the run's own batches.
    pub batching: Option<Batching>,
    /// The targets that the run is known to have changed, whatever they remember.
    pub changed: BTreeSet<usize>,
    /// Globs for the IDs of states that neither go back nor react.
    pub skip: Vec<String>,
}

impl Request {
    fn skips(&self, id: &str) -> bool {
        self.skip.iter().any(|glob| is_named(glob, id))
    }

    /// In `scope`: nothing of the host goes back, but its watchers react.
    pub const ONLY_REACTS: usize = usize::MAX;
}

impl Job {
    /// Changes nothing on any host. `histories` are those of the targets.
    #[doc(hidden)]
    pub async fn undo(
        fleet: &Arc<Fleet>,
        mut histories: Histories,
        request: &Request,
    ) -> Result<Self, Faults> {
        check_globs(&histories, request)?;
        let run = &request.run;
        let delegates = delegates(fleet, &histories, request);
        histories
            .add(fleet, &Vec::from_iter(BTreeSet::from_iter(delegates.iter().map(|it| it.1))))
            .await?;
        for host in Vec::from_iter(histories.runs.keys().copied()) {
            if let Some(damage) = histories.run(host, run).and_then(|it| it.damage.clone()) {
                histories.runs.remove(&host);
                histories.problems.insert(host, unreadable(damage));
            }
        }

        // A host goes all the way back or stays as it is, and its watchers react accordingly.
        let mut scope = request.scope.clone();
        scope.retain(|host, _| histories.runs.contains_key(host));
        let mut routes = route::routes(fleet, &histories, request, &scope);
        let changed = changed_since(fleet, &mut histories, run, &routes).await;
        let mut refused = BTreeMap::new();
        for (&host, route) in &routes {
            let name = |keeper: usize, it: &String| match keeper == host {
                true => it.clone(),
                false => format!("{it} on {}", fleet.host(keeper).id),
            };
            let keepers =
                route.restored().into_keys().filter_map(|it| Some((it, changed.get(&it)?)));
            let changed = Vec::from_iter(
                keepers.flat_map(|(keeper, all)| all.iter().map(move |it| name(keeper, it))),
            );
            refused.extend((!changed.is_empty()).then_some((host, Errand::Refuse { changed })));
        }
        for &(host, delegate) in
            delegates.iter().filter(|it| scope.get(&it.0) != Some(&Request::ONLY_REACTS))
        {
            if let Some(problem) = histories.problems.get(&delegate) {
                let cause = format!(
                    "some of its states ran on {}: {}",
                    fleet.host(delegate).id,
                    problem.cause
                );
                let problem = crate::HostProblem { cause, ..problem.clone() };
                histories.problems.entry(host).or_insert(problem);
            }
        }
        scope.retain(|host, _| {
            !refused.contains_key(host) && !histories.problems.contains_key(host)
        });
        if scope.len() < routes.len() {
            routes = route::routes(fleet, &histories, request, &scope);
        }

        let (restored, mut all_steps) = (restored(&routes), BTreeMap::new());
        let mut hosts = Vec::from_iter((0..fleet.size()).map(|_| JobHost::default()));
        for (&host, &from) in &request.scope {
            let route = routes.get(&host);
            if from == Request::ONLY_REACTS && route.is_none_or(|it| it.moves.is_empty()) {
                continue;
            }
            (hosts[host].targeted, hosts[host].problem) =
                (true, histories.problems.get(&host).cloned());
            let steps = Steps::new(fleet, host, run).filter(|_| hosts[host].problem.is_none());
            let Some(mut steps) = steps else { continue };
            refused.get(&host).into_iter().for_each(|errand| steps.check(fleet, host, errand));
            if let Some(route) = route {
                for keeper in route.restored().into_keys() {
                    steps.check(
                        fleet,
                        keeper,
                        &Errand::Check { run: run.clone(), steps: restored[&keeper].clone() },
                    );
                }
                steps.check_keys(route, &restored);
                steps.follow(route, &restored);
            }
            all_steps.insert(host, steps);
        }
        let batching = request.batching.or_else(|| own_batching(&histories, run));
        let graph = steps::join(fleet, &mut hosts, all_steps, &routes, batching)?;
        let mut job =
            Self::new(fleet, hosts, graph, remarks::on(fleet, &histories, request, &routes));
        job.memory.undoes = Some(run.clone());
        job.settle_memory()?.reach_delegates().await
    }

    /// Whether it has no state, and has reached all of its hosts.
    #[doc(hidden)]
    pub fn is_idle(&self) -> bool {
        self.graph.orders.iter().all(Vec::is_empty) && self.problems().next().is_none()
    }
}

fn is_named(glob: &str, id: &str) -> bool {
    glob == id || wildcard::matches(glob, id)
}

/// A slip in `--skip` would take back the very state that was to stay.
fn check_globs(histories: &Histories, request: &Request) -> Result<(), Diagnostic> {
    let from_then =
        |runs: &'_ Vec<Summary>| runs.iter().position(|it| it.heading.run == request.run);
    let runs =
        histories.runs.values().flat_map(|runs| &runs[from_then(runs).unwrap_or(runs.len())..]);
    let ids = runs.flat_map(|it| &it.steps).map(|it| it.note.id.as_str());
    match request.skip.iter().find(|glob| !ids.clone().any(|id| is_named(glob, id))) {
        Some(glob) => {
            Err(Diagnostic::error(format!("`--skip {glob}` matches no state of that run"))
                .suggest(glob, ids))
        }
        None => Ok(()),
    }
}

/// Each target with the hosts that its states ran on.
fn delegates(fleet: &Fleet, histories: &Histories, request: &Request) -> BTreeSet<(usize, usize)> {
    let mut pairs = BTreeSet::new();
    for &host in request.scope.keys() {
        let steps = histories.run(host, &request.run).into_iter().flat_map(|it| &it.steps);
        let delegates = steps.filter_map(|it| fleet.find(it.note.delegate.as_ref()?).ok());
        pairs.extend(delegates.map(|delegate| (host, delegate)));
    }
    pairs
}

/// For each host, all of its remembered steps that go back, its visitors' too.
fn restored(routes: &Routes) -> BTreeMap<usize, Vec<usize>> {
    let mut all: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (keeper, places) in routes.values().flat_map(route::Route::restored) {
        all.entry(keeper).or_default().extend(places);
    }
    all
}

async fn changed_since(
    fleet: &Fleet,
    histories: &mut Histories,
    run: &str,
    routes: &Routes,
) -> BTreeMap<usize, Vec<String>> {
    let look = async |(host, steps)| {
        (host, ask(fleet, host, Question::Changed { run: run.into(), steps }).await)
    };
    let mut changed = BTreeMap::new();
    for (host, answer) in join_all(restored(routes).into_iter().map(look)).await {
        match answer {
            Ok(Answer::Changed(subjects)) => drop(changed.insert(host, subjects)),
            Ok(_) => drop(histories.problems.insert(host, unreadable(wrong_answer().message))),
            Err(problem) => drop(histories.problems.insert(host, problem)),
        }
    }
    changed
}

fn own_batching(histories: &Histories, run: &str) -> Option<Batching> {
    let summary = histories.runs.keys().find_map(|&host| histories.run(host, run))?;
    let rollout = steps::rollout(summary.heading.batching.as_ref()?);
    Some(Batching { batch: rollout.batch?, max_fail: rollout.max_fail.unwrap_or(Share::Hosts(0)) })
}
