//! The fleet graph as SVG. Hosts with the same states, results and ties share one lane.

use std::collections::HashMap;
use std::fmt::Write;

use indexmap::{IndexMap, IndexSet};
use petgraph::graphmap::DiGraphMap;
use saltmarsh_fleet::graph::StateRef;
use saltmarsh_fleet::list_hosts;
use saltmarsh_fleet::report::Report;
use saltmarsh_model::Status;

use super::{class, escape, hosts_attribute};
use crate::output::{Style, listing};

const MAX_BOXES: usize = 3000;
const WIDTH: usize = 190;
const HEIGHT: usize = 18;
const COLUMN: usize = WIDTH + 44;
const ROW: usize = HEIGHT + 5;
const MARGIN: usize = 10;
const HEADING: usize = 26;
/// States without ties fill this many columns, where they would make one long one.
const LOOSE_COLUMNS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Node {
    /// Of the first host of its lane.
    State(StateRef),
    Gate(usize),
}

struct Layout {
    graph: DiGraphMap<Node, ()>,
    columns: HashMap<Node, usize>,
    /// In columns.
    width: usize,
    places: HashMap<Node, (usize, usize)>,
}

/// Folded, and twice: the page shows only what changes, or all.
pub fn write(report: &Report) -> String {
    let whole = draw(report, &|_| true);
    if whole.is_empty() {
        return whole;
    }
    let changes = |state| status(report, state).is_some_and(|it| Style::of(it) != Style::Faint);
    let changing = Some(draw(report, &changes)).filter(|drawn| !drawn.is_empty());
    format!(
        "<details id=\"graph\"><summary>Graph</summary><p>\
         <label><input id=\"only-changes\" type=\"checkbox\" checked> Only what changes</label>\
         <label><input id=\"fit\" type=\"checkbox\" checked> Fit to the page</label></p>\
         <div class=\"changing\">{}</div><div class=\"whole\">{whole}</div></details>",
        changing.as_deref().unwrap_or("Nothing changes.")
    )
}

fn status(report: &Report, state: StateRef) -> Option<Status> {
    report.result(state).map(|result| listing::status(&result.outcome))
}

fn draw(report: &Report, is_drawn: &dyn Fn(StateRef) -> bool) -> String {
    let states = |host: usize| {
        let all = (0..report.hosts[host].results.len()).map(move |step| StateRef { host, step });
        all.filter(|state| is_drawn(*state))
    };
    let mut lanes = lanes(report);
    lanes.retain(|hosts| states(hosts[0]).next().is_some());
    let (all, mut room) = (lanes.len(), MAX_BOXES);
    lanes.retain(|hosts| {
        room.checked_sub(states(hosts[0]).count()).map(|left| room = left).is_some()
    });
    let note = match all - lanes.len() {
        0 => String::new(),
        left_out => format!(
            "<p class=\"faint\">{left_out} of {all} groups of hosts are too many to draw; <code>saltmarsh show graph</code> has them.</p>"
        ),
    };
    let mut layout = Layout::new(report, &lanes, is_drawn);
    let width = layout.width * COLUMN + MARGIN;
    let gates: Vec<Node> =
        layout.graph.nodes().filter(|node| matches!(node, Node::Gate(_))).collect();
    let mut top = layout.stack(&gates, 0);
    let mut drawn: String = gates.iter().map(|&gate| layout.draw(gate, report)).collect();

    for hosts in &lanes {
        let ids = hosts.iter().map(|&host| report.hosts[host].outline.id.as_str());
        let states = Vec::from_iter(states(hosts[0]).map(Node::State));
        let bottom = layout.stack(&states, top + HEADING);
        let (attribute, heading, height) =
            (hosts_attribute(ids.clone()), escape(&list_hosts(ids)), bottom - top);
        let _ = write!(
            drawn,
            "<g {attribute}><rect class=\"lane\" x=\"1\" y=\"{top}\" width=\"{}\" height=\"{height}\" rx=\"6\"/>",
            width - 2
        );
        let _ = write!(
            drawn,
            "<text class=\"strong\" x=\"{MARGIN}\" y=\"{}\">{heading}</text>",
            top + 17
        );
        drawn.extend(states.iter().map(|&state| layout.arrows(state)));
        drawn.extend(states.iter().map(|&state| layout.draw(state, report)));
        drawn += "</g>\n";
        top = bottom + MARGIN;
    }
    if lanes.is_empty() {
        return note;
    }
    format!(
        "<div class=\"panel\"><svg width=\"{width}\" height=\"{top}\" viewBox=\"0 0 {width} {top}\" role=\"img\" aria-label=\"The fleet graph\">{drawn}</svg></div>{note}"
    )
}

/// Rollouts are listed beside the graph; in it they would give every batch a lane of its own.
fn ties(report: &Report) -> impl Iterator<Item = (usize, StateRef, bool)> {
    report.gates.iter().enumerate().filter(|(_, gate)| gate.rollout.is_none()).flat_map(
        |(number, gate)| {
            let members = gate.members.iter().map(move |state| (number, *state, false));
            members.chain(gate.waiters.iter().map(move |state| (number, *state, true)))
        },
    )
}

fn lanes(report: &Report) -> Vec<Vec<usize>> {
    let mut ties_of = vec![Vec::new(); report.hosts.len()];
    ties(report)
        .for_each(|(gate, state, waits)| ties_of[state.host].push((gate, state.step, waits)));
    let mut lanes: IndexMap<_, Vec<usize>> = IndexMap::new();
    for ((number, host), ties) in report
        .hosts
        .iter()
        .enumerate()
        .zip(ties_of)
        .filter(|((_, host), _)| !host.results.is_empty())
    {
        let states = host.outline.states.iter().zip(&host.results);
        let shape: Vec<_> = states
            .map(|(state, result)| {
                (
                    &state.id,
                    &state.requisites,
                    result.as_ref().map(|it| listing::status(&it.outcome)),
                )
            })
            .collect();
        lanes.entry((shape, ties)).or_default().push(number);
    }
    lanes.into_values().collect()
}

impl Layout {
    fn new(report: &Report, lanes: &[Vec<usize>], is_drawn: &dyn Fn(StateRef) -> bool) -> Self {
        let firsts: IndexSet<usize> = lanes.iter().map(|hosts| hosts[0]).collect();
        let mut graph = DiGraphMap::new();
        // A state that is not drawn hands its own requisites on to those that require it.
        let mut stand_ins: HashMap<StateRef, IndexSet<StateRef>> = HashMap::new();
        for state in report.state_refs().filter(|state| firsts.contains(&state.host)) {
            let requisites = report.outline(state).requisites.iter();
            let earlier = requisites.filter_map(|&step| stand_ins.get(&StateRef { step, ..state }));
            let mut earlier: IndexSet<StateRef> = earlier.flatten().copied().collect();
            if is_drawn(state) {
                graph.add_node(Node::State(state));
                for from in std::mem::replace(&mut earlier, IndexSet::from([state])) {
                    graph.add_edge(Node::State(from), Node::State(state), ());
                }
            }
            stand_ins.insert(state, earlier);
        }
        for (gate, state, waits) in
            ties(report).filter(|(_, state, _)| firsts.contains(&state.host) && is_drawn(*state))
        {
            let (gate, state) = (Node::Gate(gate), Node::State(state));
            if waits {
                graph.add_edge(gate, state, ())
            } else {
                graph.add_edge(state, gate, ())
            };
        }
        // Each node stands one column to the right of the last that it waits for.
        let mut columns: HashMap<Node, usize> = graph.nodes().map(|node| (node, 0)).collect();
        for node in petgraph::algo::toposort(&graph, None).unwrap_or_default() {
            let before = graph
                .neighbors_directed(node, petgraph::Incoming)
                .map(|earlier| columns[&earlier] + 1)
                .max();
            columns.insert(node, before.unwrap_or(0));
        }
        let width = columns.values().max().map_or(0, |last| last + 1).max(LOOSE_COLUMNS);
        Self { graph, columns, width, places: HashMap::new() }
    }

    /// Places `nodes` below `top`, and returns where they end.
    fn stack(&mut self, nodes: &[Node], top: usize) -> usize {
        let is_tied = |node: &Node| {
            let ways = [petgraph::Incoming, petgraph::Outgoing];
            ways.iter().any(|way| self.graph.neighbors_directed(*node, *way).next().is_some())
        };
        let (tied, loose): (Vec<Node>, Vec<Node>) = nodes.iter().copied().partition(is_tied);
        let place = |column, row| (MARGIN + column * COLUMN, top + 2 + row * ROW);
        let mut rows = vec![0; self.width];
        for node in tied {
            let column = self.columns[&node];
            self.places.insert(node, place(column, rows[column]));
            rows[column] += 1;
        }
        let below = rows.into_iter().max().unwrap_or_default();
        for (number, node) in loose.iter().enumerate() {
            self.places.insert(*node, place(number % self.width, below + number / self.width));
        }
        top + (below + loose.len().div_ceil(self.width)) * ROW + 4
    }

    /// Those that end at `state`, and those from it to a gate.
    fn arrows(&self, state: Node) -> String {
        let incoming =
            self.graph.neighbors_directed(state, petgraph::Incoming).map(|from| (from, state));
        let to_gates = self
            .graph
            .neighbors(state)
            .filter(|to| matches!(to, Node::Gate(_)))
            .map(|to| (state, to));
        let arrow = |(from, to): (Node, Node)| {
            let ((x1, y1), (x2, y2)) = (self.places[&from], self.places[&to]);
            let (x1, y1, y2) = (x1 + WIDTH, y1 + HEIGHT / 2, y2 + HEIGHT / 2);
            let class = if matches!((from, to), (Node::State(_), Node::State(_))) {
                ""
            } else {
                " class=\"wait\""
            };
            format!(
                "<path{class} d=\"M{x1} {y1}C{middle} {y1} {middle} {y2} {x2} {y2}\"/>",
                middle = x1.midpoint(x2)
            )
        };
        incoming.chain(to_gates).map(arrow).collect()
    }

    fn draw(&self, node: Node, report: &Report) -> String {
        let (style, label, detail, radius) = match node {
            Node::Gate(gate) => {
                (Style::Wait, &report.gates[gate].label, "between hosts".to_owned(), HEIGHT / 2)
            }
            Node::State(state) => {
                let (outline, status) = (report.outline(state), status(report, state));
                let detail = format!(
                    "{}, {}",
                    outline.function,
                    status.map_or("no result", |status| status.word())
                );
                let destroys = report.result(state).is_some_and(|it| it.outcome.destructive);
                let style =
                    if destroys { Style::Bad } else { status.map_or(Style::Faint, Style::of) };
                (style, &outline.id, detail, 3)
            }
        };
        let (x, y) = self.places[&node];
        let (class, title, label) = (
            class(style),
            escape(&format!("{label} ({detail})")),
            escape(&console::truncate_str(label, 27, "…")),
        );
        format!(
            "<g class=\"{class}\"><title>{title}</title><rect x=\"{x}\" y=\"{y}\" width=\"{WIDTH}\" height=\"{HEIGHT}\" rx=\"{radius}\"/>\
             <text x=\"{}\" y=\"{}\">{label}</text></g>",
            x + 6,
            y + 13
        )
    }
}
