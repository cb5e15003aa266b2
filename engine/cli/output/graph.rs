//! The fleet's graph as text, DOT and Mermaid.

use petgraph::visit::EdgeRef;
use saltmarsh_fleet::event::HostOutline;
use saltmarsh_fleet::graph::{Edge, Graph, Node, Role, Rule};
use saltmarsh_secrets::Secrets;
use serde::Serialize;

use super::text::harmless;
use super::{Output, Style, Text};

/// Also the JSON form. A node's number is its place in `nodes`.
#[derive(Serialize)]
pub struct Picture {
    nodes: Vec<Spot>,
    edges: Vec<Arrow>,
    /// Each host's heading, and its nodes in run order.
    #[serde(skip)]
    hosts: Vec<(String, Vec<usize>)>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Spot {
    State { host: String, id: String, function: String },
    Gate { label: String },
}

#[derive(Serialize)]
struct Arrow {
    from: usize,
    to: usize,
    label: &'static str,
}

impl Picture {
    pub fn of(graph: &Graph, outline: &[HostOutline], secrets: &Secrets) -> Self {
        let heading = |host: &HostOutline| match host.role {
            Role::Observed => format!("{} (observed)", host.id),
            _ => host.id.clone(),
        };
        let mut hosts: Vec<_> =
            outline.iter().map(|host| (heading(host), vec![0; host.states.len()])).collect();
        let spot = |(number, node): (usize, &Node)| match *node {
            Node::State(state) => {
                hosts[state.host].1[state.step] = number;
                let (host, state) = (&outline[state.host], &outline[state.host].states[state.step]);
                Spot::State {
                    host: host.id.clone(),
                    id: secrets.text(&state.id).into(),
                    function: state.function.clone(),
                }
            }
            Node::Gate(gate) => {
                let gate = &graph.gates[gate];
                let label = secrets.text(&gate.label);
                let label = match gate.rule {
                    Rule::Requisite { needed, .. } => {
                        format!("{label} (need {needed} of {})", gate.members.len())
                    }
                    Rule::Turn { .. } => format!("after {label}"),
                };
                Spot::Gate { label }
            }
        };
        let nodes = graph.dag.node_weights().enumerate().map(spot).collect();
        let edges = graph.dag.edge_references().map(|edge| Arrow {
            from: edge.source().index(),
            to: edge.target().index(),
            label: match edge.weight() {
                Edge::Requisite(kind) => kind.keyword(),
                Edge::Turn => "rollout",
                Edge::Before => "",
            },
        });
        hosts.retain(|(_, states)| !states.is_empty());
        Self { nodes, edges: edges.collect(), hosts }
    }

    pub fn text(&self, output: &Output) -> Text {
        let mut incoming: Vec<Vec<&Arrow>> = self.nodes.iter().map(|_| Vec::new()).collect();
        self.edges.iter().for_each(|arrow| incoming[arrow.to].push(arrow));
        let mut text = output.text();
        for (heading, states) in &self.hosts {
            text.put(Style::Strong, heading).end_line();
            for &node in states {
                let Spot::State { id, function, .. } = &self.nodes[node] else { continue };
                text.plain("  ").plain(id).plain("  ").put(Style::Faint, function).end_line();
                for arrow in incoming[node].iter().filter(|arrow| !arrow.label.is_empty()) {
                    let style = if let Spot::Gate { .. } = self.nodes[arrow.from] {
                        Style::Wait
                    } else {
                        Style::Faint
                    };
                    text.put(style, &format!("      {} {}", arrow.label, self.name(arrow.from)))
                        .end_line();
                }
            }
        }
        for gate in self.gates() {
            text.put(Style::Wait, self.name(gate)).end_line();
            for arrow in &incoming[gate] {
                let host = if let Spot::State { host, .. } = &self.nodes[arrow.from] {
                    format!(" on {host}")
                } else {
                    String::new()
                };
                text.plain(&format!("  waits for {}{host}", self.name(arrow.from))).end_line();
            }
        }
        text
    }

    pub fn dot(&self, output: &Output) -> Text {
        let quote = |text: &str| {
            format!("\"{}\"", harmless(text).replace('\\', "\\\\").replace('"', "\\\""))
        };
        let mut lines = vec![
            "digraph saltmarsh {".to_owned(),
            "  rankdir=LR;".into(),
            "  node [shape=box];".into(),
        ];
        for (number, (heading, states)) in self.hosts.iter().enumerate() {
            lines.extend([
                format!("  subgraph cluster_{number} {{"),
                format!("    label={};", quote(heading)),
            ]);
            lines.extend(
                states
                    .iter()
                    .map(|&node| format!("    n{node} [label={}];", quote(&self.caption(node)))),
            );
            lines.push("  }".into());
        }
        lines.extend(
            self.gates().map(|node| {
                format!("  n{node} [shape=hexagon, label={}];", quote(self.name(node)))
            }),
        );
        lines.extend(
            self.edges.iter().map(|Arrow { from, to, label }| {
                format!("  n{from} -> n{to} [label=\"{label}\"];")
            }),
        );
        lines.push("}".into());
        output.text().block(0, Style::Plain, &lines.join("\n")).clone()
    }

    pub fn mermaid(&self, output: &Output) -> Text {
        let entity = |c: char| {
            if "\"#<>&`\\|".contains(c) { format!("#{};", u32::from(c)) } else { c.into() }
        };
        let quote =
            |text: &str| format!("\"{}\"", harmless(text).chars().map(entity).collect::<String>());
        let mut lines = vec!["flowchart LR".to_owned()];
        for (number, (heading, states)) in self.hosts.iter().enumerate() {
            lines.push(format!("  subgraph h{number}[{}]", quote(heading)));
            lines.extend(
                states.iter().map(|&node| format!("    n{node}[{}]", quote(&self.caption(node)))),
            );
            lines.push("  end".into());
        }
        lines.extend(
            self.gates().map(|node| format!("  n{node}{{{{{}}}}}", quote(self.name(node)))),
        );
        lines.extend(self.edges.iter().map(|Arrow { from, to, label }| match *label {
            "" => format!("  n{from} --> n{to}"),
            _ => format!("  n{from} -->|{label}| n{to}"),
        }));
        output.text().block(0, Style::Plain, &lines.join("\n")).clone()
    }

    fn gates(&self) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(|&node| matches!(self.nodes[node], Spot::Gate { .. }))
    }

    fn name(&self, node: usize) -> &str {
        let (Spot::State { id: name, .. } | Spot::Gate { label: name }) = &self.nodes[node];
        name
    }

    fn caption(&self, node: usize) -> String {
        match &self.nodes[node] {
            Spot::State { id, function, .. } => format!("{id} ({function})"),
            Spot::Gate { label } => label.clone(),
        }
    }
}
