//! `doc`: the reference, from the state functions' argument types and the registry of execution
//! functions.

mod execution;
mod language;

use saltmarsh_fleet::functions::{Function, advice, substitute};
use saltmarsh_model::arguments::{Arguments, Parameter};
use saltmarsh_model::options::{Options, Sequel};
use saltmarsh_model::{Diagnostic, Map, Value, near_name};

use super::CommandError;
use crate::arguments::{Format, Settings};
use crate::exit::Exit;
use crate::output::{Output, Style, Text};

/// The topic for the arguments that every state takes.
const COMMON: &str = "common";
const REQUIRED: &str = "required";
const WIDTH: usize = 94;
const PREFACE: &str = "# State reference

`saltmarsh doc --out markdown` writes this page, and `saltmarsh doc FUNCTION` shows one entry.
Requisites are in [Writing states](writing-states.md#requisites).";

struct Entry {
    name: &'static str,
    doc: String,
    reacts: bool,
    parameters: Vec<Parameter>,
}

pub fn run(
    topic: Option<&str>,
    settings: &Settings,
    output: &Output,
) -> Result<Exit, CommandError> {
    let format = settings.format(&[Format::Text, Format::Markdown, Format::Json, Format::Yaml])?;
    let functions = topic.map(execution::matching).unwrap_or_default();
    let terms = topic.map(language::matching).unwrap_or_default();
    let entries = match entries(topic) {
        Err(_) if !functions.is_empty() => {
            execution::show(&functions, topic == Some(execution::TOPIC), format, output);
            also_explain(&terms, format, output);
            return Ok(Exit::Done);
        }
        Err(_) if !terms.is_empty() => {
            language::show(&terms, format, output);
            return Ok(Exit::Done);
        }
        entries => entries?,
    };
    match format {
        Format::Markdown => {
            let preface = topic.is_none().then(|| PREFACE.to_owned());
            let page: Vec<String> =
                preface.into_iter().chain(entries.iter().map(Entry::markdown)).collect();
            output.result(output.text().block(0, Style::Plain, &page.join("\n\n")));
        }
        Format::Text if entries.len() == 1 && topic == Some(entries[0].name) => {
            output.result(&entries[0].text())
        }
        Format::Text => {
            let width = entries.iter().map(|entry| entry.name.len()).max().unwrap_or_default();
            let mut text = output.text();
            for entry in &entries {
                text.put(Style::Strong, &format!("{:width$}  ", entry.name))
                    .plain(&entry.summary())
                    .end_line();
            }
            output.result(&text);
        }
        _ => output
            .data(format, &entries.iter().map(|entry| (entry.name, entry.data())).collect::<Map>()),
    }
    // Some names, such as `cmd.run`, are both a state function and an execution function.
    if format == Format::Text && !functions.is_empty() {
        output
            .result(output.text().end_line().put(Style::Faint, "Execution functions:").end_line());
        execution::show(&functions, false, format, output);
    }
    also_explain(&terms, format, output);
    if format == Format::Text && topic.is_none() {
        let topics = language::TOPICS.map(|(name, _)| name).join(", ");
        let more = format!("More topics: {}, {topics}.", execution::TOPIC);
        output.message(output.text().end_line().put(Style::Faint, &more).end_line());
    }
    Ok(Exit::Done)
}

/// A word such as `pillar` names both a module and a part of the language.
fn also_explain(terms: &[language::Term], format: Format, output: &Output) {
    if format == Format::Text && !terms.is_empty() {
        output.result(output.text().end_line());
        language::show(terms, format, output);
    }
}

fn common_parameters() -> Vec<Parameter> {
    [Options::parameters(), Sequel::parameters(), saltmarsh_model::options::Undoing::parameters()]
        .concat()
}

/// `topic` is a function, or a module such as `file`.
fn entries(topic: Option<&str>) -> Result<Vec<Entry>, Diagnostic> {
    let entry = |name, doc: &str, reacts, parameters| {
        let lines: Vec<&str> =
            doc.lines().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
        Entry { name, doc: lines.join("\n"), reacts, parameters }
    };
    let mut entries: Vec<Entry> =
        Function::all().map(|f| entry(f.name(), f.doc(), f.reacts(), f.parameters())).collect();
    entries.sort_by_key(|entry| entry.name);
    entries.insert(0, entry(COMMON, Options::DOC, false, common_parameters()));
    let Some(topic) = topic else { return Ok(entries) };
    let names: Vec<&str> = entries.iter().map(|entry| entry.name).collect();
    entries.retain(|entry| entry.name == topic || entry.name.split('.').next() == Some(topic));
    if entries.is_empty() {
        return Err(unknown(topic, &names));
    }
    Ok(entries)
}

fn unknown(topic: &str, states: &[&str]) -> Diagnostic {
    let functions = || saltmarsh_fleet::registry::all().map(|function| function.name);
    if !topic.contains('.') {
        let help = substitute(&format!("{topic}.*")).unwrap_or(
            "try `saltmarsh doc`, alone or with functions, requisites, keywords, templates or filters",
        );
        let modules =
            states.iter().copied().chain(functions()).filter_map(|it| it.split('.').next());
        let terms = language::all().into_iter().flat_map(|term| term.names);
        let topics = language::TOPICS.map(|(name, _)| name).into_iter().chain([execution::TOPIC]);
        let fault =
            Diagnostic::error(format!("there is no module or keyword `{topic}`")).help(help);
        return match substitute(&format!("{topic}.*")) {
            Some(_) => fault,
            None => fault.suggest(topic, modules.chain(terms).chain(topics)),
        };
    }
    let name = topic.strip_prefix("salt.").filter(|name| name.contains('.')).unwrap_or(topic);
    let near = near_name(name, states.iter().copied().chain(functions()));
    let help = match (substitute(name), saltmarsh_sls::substitute(name), near) {
        (Some(state), Some(other), _) => format!("in a template, {other}; as a state, {state}"),
        (None, Some(other), _) => format!("in a template, {other}"),
        (None, None, Some(near)) => format!("did you mean `{near}`?"),
        _ => advice(name),
    };
    Diagnostic::error(format!("there is no state function `{topic}`")).help(help)
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn spellings(parameter: &Parameter) -> Vec<&'static str> {
    [&[parameter.name], parameter.aliases].concat()
}

/// `name` is never missing, as it defaults to the state's ID.
fn default(parameter: &Parameter) -> Option<String> {
    match parameter.name {
        "name" => Some("the ID".into()),
        _ if parameter.required => Some(REQUIRED.into()),
        _ => parameter.default.clone().filter(|default| !default.is_empty()),
    }
}

impl Entry {
    fn summary(&self) -> String {
        one_line(self.doc.split("\n\n").next().unwrap_or_default())
    }

    fn description(&self) -> String {
        let reaction = if self.reacts { "\n\nIt reacts to `watch` and `listen`." } else { "" };
        format!("{}{reaction}", self.doc.trim_end())
    }

    fn text(&self) -> Text {
        let mut text = Text::default();
        text.put(Style::Strong, self.name).end_line().end_line();
        let mut in_example = false;
        for line in self.description().lines() {
            match (line.starts_with("```"), in_example) {
                (true, _) => in_example = !in_example,
                (false, true) => drop(text.plain("    ").put(Style::Wait, line).end_line()),
                (false, false) => drop(text.plain(line).end_line()),
            }
        }
        text.end_line();
        for parameter in &self.parameters {
            let default = default(parameter)
                .map(|default| {
                    if default == REQUIRED {
                        format!(", {default}")
                    } else {
                        format!(", by default {default}")
                    }
                })
                .unwrap_or_default();
            text.plain("  ").put(Style::Strong, &spellings(parameter).join(", "));
            text.put(Style::Faint, &format!("  {}{default}", parameter.kind)).end_line();
            text.block(6, Style::Plain, &textwrap::fill(&one_line(parameter.doc), WIDTH));
        }
        if self.name != COMMON {
            text.end_line().block(
                0,
                Style::Faint,
                "`saltmarsh doc common` has the arguments that every state takes.",
            );
        }
        text
    }

    fn markdown(&self) -> String {
        let row = |parameter: &Parameter| {
            let names = format!("`{}`", spellings(parameter).join("`, `"));
            let cells = [
                names,
                parameter.kind.clone(),
                default(parameter).unwrap_or_default(),
                one_line(parameter.doc),
            ];
            format!("\n| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
        };
        let rows: String = self.parameters.iter().map(row).collect();
        format!(
            "## {}\n\n{}\n\n| Argument | Type | Default | Meaning |\n| --- | --- | --- | --- |{rows}",
            self.name,
            self.description()
        )
    }

    fn data(&self) -> Map {
        let argument = |parameter: &Parameter| {
            let facts = Map::new()
                .with("aliases", parameter.aliases.to_vec())
                .with("type", &parameter.kind)
                .with("required", parameter.required && parameter.name != "name")
                .with("default", parameter.default.clone())
                .with("doc", one_line(parameter.doc));
            (parameter.name, facts)
        };
        let arguments = Value::from(self.parameters.iter().map(argument).collect::<Map>());
        Map::new()
            .with("summary", self.summary())
            .with("doc", &self.doc)
            .with("reacts", self.reacts)
            .with("arguments", arguments)
    }
}
