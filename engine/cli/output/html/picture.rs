//! The fleet graph as SVG. Hosts with the same states, results and ties share one lane.

use std::collections::HashMap;
use std::fmt::Write;

use indexmap::{IndexMap, IndexSet};
use petgraph::graphmap::DiGraphMap;
use saltmarsh_fleet::graph::StateRef;
use saltmarsh_fleet::list_hosts;
use saltmarsh_fleet::report::Report;

use super::{class, escape, hosts_attribute};
use crate::output::Style;

const MAX_BOXES: usize = 3000;
const WIDTH: usize = 190;
const HEIGHT: usize = 18;
const COLUMN: usize = WIDTH + 44;
const ROW: usize = HEIGHT + 5;
const MARGIN: usize = 10;
const HEADING: usize = 26;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Node {
    /// Of the first host of its lane.
    State(StateRef),
    Gate(usize),
}

struct Layout {
    graph: DiGraphMap<Node, ()>,
    columns: HashMap<Node, usize>,
    places: HashMap<Node, (usize, usize)>,
}

pub fn write(report: &Report) -> String {
    let mut lanes = lanes(report);
    let (all, mut room) = (lanes.len(), MAX_BOXES);
    lanes.retain(|hosts| {
        room.checked_sub(report.hosts[hosts[0]].results.len()).map(|left| room = left).is_some()
    });
    let note = match all - lanes.len() {
        0 => String::new(),
        left_out => format!(
            "<p class=\"faint\">{left_out} of {all} groups of hosts are too many to draw; <code>saltmarsh show graph</code> has them.</p>"
        ),
    };
    let mut layout = Layout::new(report, &lanes);
    let width = (layout.columns.values().max().unwrap_or(&0) + 1) * COLUMN + MARGIN;
    let gates: Vec<Node> =
        layout.graph.nodes().filter(|node| matches!(node, Node::Gate(_))).collect();
    let mut top = layout.stack(&gates, 0);
    let mut drawn: String = gates.iter().map(|&gate| layout.draw(gate, report)).collect();

    for hosts in &lanes {
        let ids = hosts.iter().map(|&host| report.hosts[host].outline.id.as_str());
        let states: Vec<Node> = (0..report.hosts[hosts[0]].results.len())
            .map(|step| Node::State(StateRef { host: hosts[0], step }))
            .collect();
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
        "<div class=\"panel\"><svg width=\"{width}\" height=\"{top}\" role=\"img\" aria-label=\"The fleet graph\">{drawn}</svg></div>{note}"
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
                (&state.id, &state.requisites, result.as_ref().map(|r| r.outcome.status))
            })
            .collect();
        lanes.entry((shape, ties)).or_default().push(number);
    }
    lanes.into_values().collect()
}

impl Layout {
    fn new(report: &Report, lanes: &[Vec<usize>]) -> Self {
        let firsts: IndexSet<usize> = lanes.iter().map(|hosts| hosts[0]).collect();
        let mut graph = DiGraphMap::new();
        for state in report.state_refs().filter(|state| firsts.contains(&state.host)) {
            graph.add_node(Node::State(state));
            for &step in &report.outline(state).requisites {
                graph.add_edge(Node::State(StateRef { step, ..state }), Node::State(state), ());
            }
        }
        for (gate, state, waits) in
            ties(report).filter(|(_, state, _)| firsts.contains(&state.host))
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
        Self { graph, columns, places: HashMap::new() }
    }

    /// Places `nodes` below `top`, and returns where they end.
    fn stack(&mut self, nodes: &[Node], top: usize) -> usize {
        let mut heights: HashMap<usize, usize> = HashMap::new();
        for node in nodes {
            let (column, height) =
                (self.columns[node], heights.entry(self.columns[node]).or_default());
            self.places.insert(*node, (MARGIN + column * COLUMN, top + 2 + *height));
            *height += ROW;
        }
        top + heights.into_values().max().unwrap_or_default() + 4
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
                let (outline, status) = (
                    report.outline(state),
                    report.result(state).map(|result| result.outcome.status),
                );
                let detail = format!(
                    "{}, {}",
                    outline.function,
                    status.map_or("no result", |status| status.word())
                );
                (status.map_or(Style::Faint, Style::of), &outline.id, detail, 3)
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
