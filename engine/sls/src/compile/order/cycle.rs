//! Explains why a graph could not be sorted.

use indexmap::IndexMap;
use saltmarsh_model::{Chunk, Diagnostic, RequisiteKind};

use super::graph::{Edge, Graph};

/// `waiting` counts each node's edges from nodes that could not be placed either.
pub fn describe(graph: &Graph<'_>, chunks: &[Chunk], waiting: &[usize]) -> Diagnostic {
    let stuck = || (0..waiting.len()).filter(|node| waiting[*node] > 0);
    let mut blockers: Vec<Option<(usize, &Edge<'_>)>> = vec![None; waiting.len()];
    for node in stuck() {
        for edge in graph.edges_from(node) {
            blockers[edge.to].get_or_insert((node, edge));
        }
    }
    // Every stuck node has a stuck blocker, so following them must come round.
    let mut path = IndexMap::new();
    let mut node = stuck().next().unwrap_or_default();
    while let Some((blocker, edge)) = blockers[node].filter(|_| !path.contains_key(&node)) {
        path.insert(node, edge);
        node = blocker;
    }
    let cycle = path.split_off(path.get_index_of(&node).unwrap_or_default());

    let name = |node: usize| chunks[graph.step(node).state].id.as_str();
    let names: Vec<_> = cycle.keys().chain([&node]).map(|node| name(*node)).collect();
    let error = Diagnostic::error(format!("requisites form a cycle: {}", names.join(" -> ")));
    cycle.values().fold(error, |error, edge| {
        let (owner, requisite) = edge.cause;
        let (owner, target) = (name(owner), name(requisite.target));
        let text = match requisite.kind {
            RequisiteKind::Prereq => format!("`{owner}` has a prereq on `{target}`"),
            kind => format!("`{owner}` waits for `{target}` ({})", kind.keyword()),
        };
        error.label(requisite.location.clone(), text)
    })
}
