//! The part of `doc` for execution functions.

use saltmarsh_fleet::registry::{self, Declaration, Kind};
use saltmarsh_model::Map;

use super::WIDTH;
use crate::arguments::Format;
use crate::output::{Output, Style, Text};

/// The topic for all of them.
pub const TOPIC: &str = "functions";
/// A module with more functions than this is only listed.
const EXPLAINED: usize = 5;
const PREFACE: &str = "# Execution functions

`saltmarsh doc functions --out markdown` writes this page, and `saltmarsh doc NAME` shows one entry.
If a state function has the same name, `saltmarsh doc salt.NAME` shows only the execution function.

```jinja
{% set port = salt['pillar.get']('web:port', 8080) %}
{% set address = salt.network.ip_addrs(cidr='10.0.0.0/8')[0] %}
```

`?` marks an optional argument, `*name` takes any number, and those after a `*` are given by name.

| Runs on | Called from | In `saltmarsh check` |
| --- | --- | --- |
| controller | templates, guards, `saltmarsh run` | runs as always |
| other hosts | the same; it asks [the fleet](fleets.md#facts-of-other-hosts), Vault or a web server | asks nobody |
| host | the same, and `module.run` | gives a stand-in of the right type |
| host, changes it | `module.run` and `saltmarsh run` | is not called |

Templates and guards run in a plan too, so a command that they run should only look. A function
that changes the host also takes the other arguments of the state function that does its work.
`check` gives empty text for a function in [`_modules`](extending.md).";

/// `topic` is [`TOPIC`], a function or a module. The last two may have `salt.` in front.
pub fn matching(topic: &str) -> Vec<&'static Declaration> {
    let name = topic.strip_prefix("salt.").unwrap_or(topic);
    let fits = |it: &&Declaration| topic == TOPIC || it.name == name || module(it) == name;
    registry::all().filter(fits).collect()
}

pub fn show(functions: &[&Declaration], is_page: bool, format: Format, output: &Output) {
    match (format, functions) {
        (Format::Text, [function]) => output.result(&entry(function)),
        (Format::Text, few) if few.len() <= EXPLAINED => {
            few.iter().for_each(|function| output.result(entry(function).end_line()));
        }
        (Format::Text, _) => output.result(&list(functions)),
        (Format::Markdown, _) => {
            let tables = functions.chunk_by(|one, next| module(one) == module(next)).map(table);
            let page: Vec<String> =
                is_page.then(|| PREFACE.into()).into_iter().chain(tables).collect();
            output.result(output.text().block(0, Style::Plain, &page.join("\n\n")));
        }
        _ => output.data(format, &functions.iter().map(|it| (it.name, data(it))).collect::<Map>()),
    }
}

fn module(function: &Declaration) -> &'static str {
    function.name.split('.').next().unwrap_or_default()
}

fn place(function: &Declaration) -> &'static str {
    match function.kind {
        Kind::Controller => "controller",
        Kind::Fleet => "other hosts",
        Kind::ReadsHost(_) | Kind::RunsCommand(_) | Kind::ChangesHost => "host",
    }
}

fn entry(function: &Declaration) -> Text {
    let place_and_effect = match function.kind {
        Kind::Controller if registry::on_host(function.name).is_some() => {
            "It runs on the controller for a template, and otherwise on the host. It changes nothing."
        }
        Kind::Controller => "It runs on the controller, and changes nothing.",
        Kind::Fleet => "It asks other hosts, or a server.",
        Kind::ReadsHost(_) => "It runs on the host, and changes nothing.",
        Kind::RunsCommand(_) => {
            "It runs on the host, in a plan too, so the command should only look."
        }
        Kind::ChangesHost => {
            "It changes the host, so only `module.run` and `saltmarsh run` can call it."
        }
    };
    let stand_in = function.stand_in().map(|stand_in| {
        let value = serde_json::to_string(&stand_in(&[], &Map::new())).unwrap_or_default();
        format!(" In `saltmarsh check` it gives {value}.")
    });
    let about = format!("{place_and_effect}{}", stand_in.unwrap_or_default());
    let mut text = Text::default();
    text.put(Style::Strong, function.name).plain(&format!("({})", function.arguments)).end_line();
    for paragraph in [function.doc, &about] {
        text.end_line().block(0, Style::Plain, &textwrap::fill(paragraph, WIDTH));
    }
    text
}

fn list(functions: &[&Declaration]) -> Text {
    let width = functions.iter().map(|function| function.name.len()).max().unwrap_or_default();
    let mut text = Text::default();
    for function in functions {
        let summary = function.doc.split_inclusive(". ").next().unwrap_or_default().trim_end();
        text.put(Style::Strong, &format!("{:width$}  ", function.name)).plain(summary).end_line();
    }
    text
}

fn table(functions: &[&Declaration]) -> String {
    let row = |function: &&Declaration| {
        let Declaration { name, arguments, doc, kind, .. } = function;
        let changes = if matches!(kind, Kind::ChangesHost) { ", changes it" } else { "" };
        format!("\n| `{name}({arguments})` | {}{changes} | {doc} |", place(function))
    };
    let (title, rows) = (module(functions[0]), functions.iter().map(row).collect::<String>());
    format!("## {title}\n\n| Function | Runs on | Gives or does |\n| --- | --- | --- |{rows}")
}

fn data(function: &Declaration) -> Map {
    let changes = match function.kind {
        Kind::ChangesHost => "yes",
        Kind::RunsCommand(_) => "if its command does",
        Kind::Controller | Kind::Fleet | Kind::ReadsHost(_) => "no",
    };
    let mut data = Map::new()
        .with("doc", function.doc)
        .with("arguments", &function.arguments)
        .with("runs_on", place(function))
        .with("changes_host", changes);
    if let Some(stand_in) = function.stand_in() {
        data.set("stand_in", stand_in(&[], &Map::new()));
    }
    data
}
