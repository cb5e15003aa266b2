//! Works out each host's moves from the histories. No I/O happens here.

use std::collections::{BTreeMap, HashMap};

use saltmarsh_model::history::{Move, StepSummary, moves};

use super::{Histories, Request};
use crate::Fleet;

/// A step of a host's program, and where it is remembered.
#[derive(Clone)]
pub struct Deed {
    /// The host itself, or the step's delegate.
    pub keeper: usize,
    pub run: String,
    /// Its place in that host's memory of that run.
    pub place: usize,
    pub step: StepSummary,
}

/// One host's way back.
#[derive(Default)]
pub struct Route {
    /// In the order in which they were done. Those that stay have `restores` cleared.
    pub deeds: Vec<Deed>,
    /// Their steps are places in `deeds`.
    pub moves: Vec<Move>,
    /// The reactions that wait for other hosts, which come last, each with the hosts and the deeds
    /// that it waits for.
    pub awaited: BTreeMap<usize, Vec<(usize, usize)>>,
}

pub type Routes = BTreeMap<usize, Route>;

/// The steps that `host` took in `run`, at home and on its delegates.
pub fn deeds(fleet: &Fleet, histories: &Histories, run: &str) -> BTreeMap<usize, Vec<Deed>> {
    let (mut all, mut visits) = (BTreeMap::<usize, Vec<Deed>>::new(), Vec::new());
    for &keeper in histories.runs.keys() {
        let steps = histories.run(keeper, run).into_iter().flat_map(|it| &it.steps);
        for (place, step) in steps.enumerate() {
            let mut deed = Deed { keeper, run: run.into(), place, step: step.clone() };
            match deed.step.note.visitor.take() {
                Some(id) => visits.extend(fleet.find(&id).ok().map(|host| (host, deed))),
                // It only says where to look.
                None if step.note.delegate.is_some() => {}
                None => all.entry(keeper).or_default().push(deed),
            }
        }
    }
    for (host, visit) in visits {
        insert(all.entry(host).or_default(), visit);
    }
    all
}

fn insert(deeds: &mut Vec<Deed>, deed: Deed) {
    let later = deeds.iter().position(|it| it.step.note.number > deed.step.note.number);
    deeds.insert(later.unwrap_or(deeds.len()), deed);
}

/// `scope` has each host's first step to go back. Earlier steps stay, though they may react.
pub fn routes(
    fleet: &Fleet,
    histories: &Histories,
    request: &Request,
    scope: &BTreeMap<usize, usize>,
) -> Routes {
    let run = &request.run;
    let mut all = deeds(fleet, histories, run);
    let mut routes = Routes::new();
    for (&host, &from) in scope {
        let mut deeds = all.remove(&host).unwrap_or_default();
        for deed in deeds.iter_mut().filter(|it| it.step.note.number < from) {
            deed.step.restores = false;
            deed.step.lasting.clear();
        }
        routes.insert(host, Route { deeds, ..Route::default() });
    }
    add_late_reactions(fleet, histories, run, &mut routes);
    for route in routes.values_mut() {
        for deed in route.deeds.iter_mut().filter(|it| request.skips(&it.step.note.id)) {
            (deed.step.restores, deed.step.reaction) = (false, None);
            deed.step.lasting.clear();
        }
        route.moves = moves(&Vec::from_iter(route.deeds.iter().map(|it| &it.step)));
    }
    add_reactions_to_others(fleet, &mut routes);
    routes
}

/// The hosts and identities of the watchers of `deed`, a step of `host`.
pub fn watchers<'a>(
    fleet: &'a Fleet,
    host: usize,
    deed: &'a Deed,
) -> impl Iterator<Item = (usize, &'a str)> {
    deed.step.note.watchers.iter().filter_map(move |it| {
        let host = it.host.as_ref().map_or(Some(host), |id| fleet.find(id).ok())?;
        Some((host, it.identity.as_str()))
    })
}

/// A watcher that the run left in debt has reacted in a later run, which so knows how.
fn add_late_reactions(fleet: &Fleet, histories: &Histories, run: &str, routes: &mut Routes) {
    let mut open = Vec::new();
    for (&host, route) in routes.iter() {
        for deed in route.deeds.iter().filter(|it| it.step.restores) {
            open.extend(watchers(fleet, host, deed).map(|(host, it)| (host, it.to_owned())));
        }
    }
    let mut later = Vec::from_iter(
        histories.by_run().into_iter().map(|it| it.0).take_while(|it| it.run != run),
    );
    later.retain(|it| it.undoes.is_none());
    let mut known = HashMap::new();
    while let Some((host, identity)) = open.pop() {
        let Some(route) = routes.get_mut(&host) else { continue };
        if route.deeds.iter().any(|it| it.step.note.identity == identity) {
            continue;
        }
        let reaction = later.iter().rev().find_map(|heading| {
            let all =
                known.entry(&heading.run).or_insert_with(|| deeds(fleet, histories, &heading.run));
            let mut deeds = all.get(&host)?.iter();
            deeds
                .find(|it| it.step.note.identity == identity && it.step.reaction.is_some())
                .cloned()
        });
        if let Some(mut deed) = reaction {
            deed.step.restores = false;
            deed.step.lasting.clear();
            open.extend(watchers(fleet, host, &deed).map(|(host, it)| (host, it.to_owned())));
            route.deeds.push(deed);
        }
    }
}

/// A reaction to another host's change moves to the end, with the reactions that it sets off.
fn add_reactions_to_others(fleet: &Fleet, routes: &mut Routes) {
    let mut open = Vec::new();
    let mut reactions: HashMap<(usize, String), Vec<usize>> = HashMap::new();
    for (&host, route) in routes.iter() {
        open.extend(route.moves.iter().map(|it| (host, it.step)));
        for (place, deed) in
            route.deeds.iter().enumerate().filter(|it| it.1.step.reaction.is_some())
        {
            reactions.entry((host, deed.step.note.identity.clone())).or_default().push(place);
        }
    }
    while let Some((host, place)) = open.pop() {
        let deed = routes[&host].deeds[place].clone();
        let is_late = routes[&host].awaited.contains_key(&place);
        for watcher in deed.step.note.watchers.iter().filter(|it| is_late || it.host.is_some()) {
            let Some(other) = watcher.host.as_ref().map_or(Some(host), |id| fleet.find(id).ok())
            else {
                continue;
            };
            let Some(route) = routes.get_mut(&other) else { continue };
            for &reaction in reactions.get(&(other, watcher.identity.clone())).into_iter().flatten()
            {
                if !route.awaited.contains_key(&reaction) {
                    open.push((other, reaction));
                }
                route
                    .awaited
                    .entry(reaction)
                    .or_default()
                    .extend((other != host).then_some((host, place)));
            }
        }
    }
    for Route { moves, awaited, .. } in routes.values_mut() {
        moves.retain(|it| !(it.reacts && awaited.contains_key(&it.step)));
        moves.extend(awaited.keys().map(|&step| Move { step, reacts: true }));
    }
}

impl Route {
    /// For each host that remembers some of its steps, the places of those that go back.
    pub fn restored(&self) -> BTreeMap<usize, Vec<usize>> {
        let mut places: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for deed in self.deeds.iter().filter(|it| it.step.restores) {
            places.entry(deed.keeper).or_default().push(deed.place);
        }
        places
    }
}
