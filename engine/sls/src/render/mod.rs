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
use crate::{Cipher, Rendering, decrypt};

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

/// `py`, or a renderer of the tree's own.
fn python(job: &Job<'_>, step: &str, input: Stage) -> Result<Stage, Diagnostic> {
    let (renderer, options) = step.split_once(char::is_whitespace).unwrap_or((step, ""));
    let (input, document) = match input {
        Stage::Text(document) => (document.content().into(), document),
        Stage::Data(root, document) => (root.into_value(), document),
    };
    let (source, variables) = (document.source(), job.variables.to_map());
    let rendering =
        Rendering { renderer, options: options.trim(), file: &source.file, input, variables };
    let rendered = job.session.scope.environment.render(rendering);
    let rendered = rendered.ok_or_else(|| unknown_renderer(step, source))?;
    let placed = |fault: Diagnostic| {
        if fault.labels.is_empty() { fault.at(first_line(source)) } else { fault }
    };
    Ok(match rendered.map_err(placed)? {
        Value::String(text) => {
            Stage::Text(Document::plain(Source::inline(&source.file, &text)).without_positions())
        }
        data => Stage::Data(Node::from_value(data), document.without_positions()),
    })
}

fn pipeline<'a>(source: &'a Source, default: &'a str) -> impl Iterator<Item = &'a str> {
    let line = source.text.lines().next().unwrap_or_default();
    let shebang = line.strip_prefix("#!").filter(|rest| !rest.starts_with('/'));
    let names = match shebang.unwrap_or(default).trim() {
        "yaml_jinja" => DEFAULT_PIPELINE,
        "json_jinja" => "jinja|json",
        names => names,
    };
    names.split('|').map(str::trim)
}

fn built_in(step: &str) -> Option<Renderer> {
    RENDERERS.iter().find(|(name, _)| *name == step).map(|(_, renderer)| *renderer)
}

fn unknown_renderer(step: &str, source: &Source) -> Diagnostic {
    let known = RENDERERS.map(|(name, _)| name);
    Diagnostic::error(format!("the renderer `{step}` is not supported"))
        .at(first_line(source))
        .note(format!("the renderers are {}, py, and those in `_renderers`", known.join(", ")))
        .suggest(step, known)
}

/// `is_own` says whether the tree has a renderer of that name.
pub fn check_shebang(source: &Source, is_own: impl Fn(&str) -> bool) -> Result<(), Diagnostic> {
    let is_python = |name: &str| name == "py" || is_own(name);
    let is_known =
        |step: &str| built_in(step).is_some() || step.split_whitespace().take(1).any(is_python);
    let unknown = pipeline(source, DEFAULT_PIPELINE).find(|step| !is_known(step));
    unknown.map_or(Ok(()), |step| Err(unknown_renderer(step, source)))
}

/// A file that has been through all the renderers whose result can differ from host to host.
pub struct Draft<'a> {
    job: Job<'a>,
    stage: Stage,
    /// Empty, or a parser and perhaps `gpg`.
    rest: Vec<&'a str>,
}

impl<'a> Draft<'a> {
    fn new(job: Job<'a>, source: &'a Arc<Source>, default: &'a str) -> Result<Self, Diagnostic> {
        let mut steps = Vec::from_iter(pipeline(source, default));
        let last = steps.iter().rposition(|step| *step != "gpg");
        let parser = last.filter(|&last| matches!(steps[last], "yaml" | "json"));
        let rest = steps.split_off(parser.unwrap_or(steps.len()));
        let stage = run(&job, Stage::Text(Document::plain(source.clone())), &steps)?;
        Ok(Self { job, stage, rest })
    }

    /// The text that alone decides this file's data, if there is one.
    pub fn text(&self) -> Option<&str> {
        match &self.stage {
            Stage::Text(document) if !self.rest.is_empty() => Some(document.content()),
            _ => None,
        }
    }

    /// For a caller that has the data of [`Self::text`] already.
    pub fn into_document(self) -> Document {
        let (Stage::Text(document) | Stage::Data(_, document)) = self.stage;
        if self.rest.first() == Some(&"json") { document.without_positions() } else { document }
    }

    /// A pipeline that ends in text gives that text as its one value.
    pub fn finish(self) -> Result<(Node, Document), Diagnostic> {
        Ok(match run(&self.job, self.stage, &self.rest)? {
            Stage::Data(root, document) => (root, document),
            Stage::Text(document) => (Node::from_value(document.content().into()), document),
        })
    }
}

fn run(job: &Job<'_>, start: Stage, steps: &[&str]) -> Result<Stage, Diagnostic> {
    steps.iter().try_fold(start, |stage, step| match built_in(step) {
        Some(renderer) => renderer(job, stage),
        None => python(job, step, stage),
    })
}
