//! Takes a file through the renderers that its first line names.

mod document;
mod session;
pub mod variables;

use std::sync::Arc;

use saltmarsh_model::shortage::Shortage;
use saltmarsh_model::{Diagnostic, Location, Value};

pub use document::Document;
pub use session::Session;

use crate::files::Source;
use crate::jinja::Variables;
use crate::yaml::{self, Fault, Node};
use crate::{Cipher, decrypt};

pub const DEFAULT_PIPELINE: &str = "jinja|yaml";

/// What passes from one renderer to the next. The `Document` says where it came from.
enum Stage {
    Text(Document),
    Data(Node, Document),
}

struct Job<'a> {
    session: &'a Arc<Session>,
    variables: &'a Variables,
}

type Renderer = fn(&Job<'_>, Stage) -> Result<Stage, Diagnostic>;

const RENDERERS: [(&str, Renderer); 4] =
    [("jinja", jinja), ("yaml", yaml), ("json", json), ("gpg", gpg)];

impl Stage {
    fn text(self, renderer: &str) -> Result<Document, Diagnostic> {
        match self {
            Self::Text(document) => Ok(document),
            Self::Data(_, document) => {
                let message = format!("the renderer `{renderer}` needs text, but is given data");
                Err(Diagnostic::error(message).at(first_line(document.source())))
            }
        }
    }
}

fn jinja(job: &Job<'_>, input: Stage) -> Result<Stage, Diagnostic> {
    let source = input.text("jinja")?.into_source();
    let rendered = job.session.templates.render(job.session, &source, job.variables, true)?;
    Ok(Stage::Text(Document::rendered(source, rendered)))
}

fn yaml(_: &Job<'_>, input: Stage) -> Result<Stage, Diagnostic> {
    let document = input.text("yaml")?;
    let root = yaml::parse(document.content()).map_err(|fault| document.fault(fault))?;
    Ok(Stage::Data(root, document))
}

fn json(_: &Job<'_>, input: Stage) -> Result<Stage, Diagnostic> {
    let document = input.text("json")?;
    let text = document.content();
    let body = if text.starts_with("#!") { text.trim_start_matches(|it| it != '\n') } else { text };
    if body.trim().is_empty() {
        return Ok(Stage::Data(Node::from_value(Value::Null), document));
    }
    let value = serde_json::from_str(body).map_err(|error| {
        let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        document.fault(Fault::new(format!("invalid JSON: {cause}"), offset))
    })?;
    Ok(Stage::Data(Node::from_value(value), document.without_positions()))
}

fn gpg(job: &Job<'_>, input: Stage) -> Result<Stage, Diagnostic> {
    let decrypter = &*job.session.templates.decrypter;
    match input {
        Stage::Data(mut root, document) => {
            decrypt::node(&mut root, Cipher::Gpg, decrypter, &document)?;
            Ok(Stage::Data(root, document))
        }
        Stage::Text(document) => match decrypter.decrypt(Cipher::Gpg, document.content()) {
            None => Ok(Stage::Text(document)),
            Some(Ok(plain)) => {
                Ok(Stage::Text(Document::plain(Source::inline(&document.source().file, &plain))))
            }
            Some(Err(cause)) => Err(Shortage::explain_fault(Diagnostic::error(format!(
                "cannot decrypt this file: {cause}"
            )))
            .at(document.source().whole())),
        },
    }
}

fn first_line(source: &Source) -> Location {
    Location::new(source.file.clone(), 1, 0)
}

fn pipeline(source: &Source, default: &str) -> Result<Vec<Renderer>, Diagnostic> {
    let line = source.text.lines().next().unwrap_or_default();
    let shebang = line.strip_prefix("#!").filter(|rest| !rest.starts_with('/'));
    let names = match shebang.unwrap_or(default).trim() {
        "yaml_jinja" => DEFAULT_PIPELINE,
        "json_jinja" => "jinja|json",
        names => names,
    };
    let renderer = |step: &str| {
        let found = RENDERERS.iter().find(|(name, _)| *name == step.trim());
        found.map(|(_, renderer)| *renderer).ok_or_else(|| {
            let known = RENDERERS.map(|(name, _)| name);
            Diagnostic::error(format!("the renderer `{}` is not supported", step.trim()))
                .at(first_line(source))
                .note(format!("the renderers are {}", known.join(", ")))
                .suggest(step.trim(), known)
        })
    };
    names.split('|').map(renderer).collect()
}

pub fn check_shebang(source: &Source) -> Result<(), Diagnostic> {
    pipeline(source, DEFAULT_PIPELINE).map(drop)
}

/// A pipeline that ends in text gives that text as its one value.
fn run(job: &Job<'_>, source: &Arc<Source>, default: &str) -> Result<(Node, Document), Diagnostic> {
    let start = Stage::Text(Document::plain(source.clone()));
    let mut steps = pipeline(source, default)?.into_iter();
    Ok(match steps.try_fold(start, |stage, renderer| renderer(job, stage))? {
        Stage::Data(root, document) => (root, document),
        Stage::Text(document) => (Node::from_value(document.content().into()), document),
    })
}
