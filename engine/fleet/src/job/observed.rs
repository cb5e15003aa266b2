//! Compiles just enough of the hosts outside the target to see whether what is required of them holds.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use saltmarsh_model::{Chunk, Reference};
use saltmarsh_sls::{Compiled, Index, Selection};

use super::prepare::{ContentsByHost, prepare_with};
use super::{Doubts, JobHost, Prepared};
use crate::{Fleet, Gathered};

/// What the targets require of each host that is not one of them.
pub fn wanted(
    hosts: &[JobHost],
    matches: &HashMap<String, Vec<usize>>,
) -> BTreeMap<usize, Vec<Reference>> {
    let chunks = hosts.iter().flat_map(|host| &host.prepared).flat_map(|it| it.chunks.iter());
    let requisites = chunks.flat_map(|chunk| &chunk.remote_requisites).filter(|r| !r.inverted);
    let distinct: HashSet<(&String, &Reference)> =
        requisites.map(|r| (&r.hosts, &r.reference)).collect();
    let mut wanted: BTreeMap<usize, Vec<Reference>> = BTreeMap::new();
    for (expression, reference) in distinct {
        for &host in matches[expression].iter().filter(|&&host| !hosts[host].targeted) {
            wanted.entry(host).or_default().push(reference.clone());
        }
    }
    wanted
}

pub async fn compile(
    fleet: &Arc<Fleet>,
    wanted: BTreeMap<usize, Vec<Reference>>,
    selection: &Selection,
    contents: Arc<ContentsByHost>,
) -> Gathered<Prepared> {
    let outside: Vec<usize> = wanted.keys().copied().collect();
    let (wanted, selection) = (Arc::new(wanted), selection.clone());
    fleet
        .render(&outside, move |fleet, host, scope| {
            let references = &wanted[&host];
            let has_all = |compiled: &Compiled| {
                let index = Index::new(&compiled.chunks);
                references.iter().all(|reference| !index.find(reference).is_empty())
            };
            // The SLS being applied may not be meant for this host; then its highstate has the states.
            let mut compiled = fleet.tree.compile(scope, &selection);
            if selection != Selection::Highstate && !compiled.as_ref().is_ok_and(has_all) {
                compiled = fleet.tree.compile(scope, &Selection::Highstate).or(compiled);
            }
            let doubts = Doubts::of(fleet, host, Vec::new(), scope.environment.stand_ins() > 0);
            let judge = |faults: Vec<_>| {
                Vec::from_iter(faults.into_iter().map(|it| doubts.judge(it, false)))
            };
            let chunks = keep_required(compiled.map_err(judge)?.chunks, references);
            let compiled = Compiled { chunks, warnings: Vec::new() };
            Ok(prepare_with(fleet, host, scope, compiled, contents.of(host), &doubts))
        })
        .await
}

/// The states that `references` name, and those that decide whether they would run.
fn keep_required(chunks: Vec<Chunk>, references: &[Reference]) -> Vec<Chunk> {
    let index = Index::new(&chunks);
    let mut pending: Vec<usize> =
        references.iter().flat_map(|reference| index.find(reference)).collect();
    let mut kept = vec![false; chunks.len()];
    while let Some(chunk) = pending.pop() {
        if !std::mem::replace(&mut kept[chunk], true) {
            pending.extend(chunks[chunk].requisites.iter().map(|requisite| requisite.target));
        }
    }
    let kept_before = |count: &mut usize, keep: &bool| {
        Some(std::mem::replace(count, *count + usize::from(*keep)))
    };
    let places: Vec<usize> = kept.iter().scan(0, kept_before).collect();
    let mut chunks: Vec<Chunk> =
        chunks.into_iter().zip(kept).filter_map(|(c, keep)| keep.then_some(c)).collect();
    for requisite in chunks.iter_mut().flat_map(|chunk| &mut chunk.requisites) {
        requisite.target = places[requisite.target];
    }
    chunks
}
