//! Salt's Jinja on top of minijinja.
//!
//! Three things bridge the two. `rewrite` edits a template's text as it is loaded. `value` gives
//! templates Python's shared, mutable dicts and lists. `filters`, `methods`, `predicates` and
//! `globals` supply what Salt, Jinja and Python have built in.

mod ahead;
pub mod ansible;
pub mod call;
pub mod clock;
mod context;
mod errors;
pub mod filters;
mod formatting;
mod globals;
mod imports;
mod intrinsics;
mod memory;
mod methods;
mod predicates;
mod prepared;
mod rewrite;
mod settings;
pub mod value;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use minijinja::{AutoEscape, Environment, OutputSpan, OutputSpanKind, UndefinedBehavior};
use saltmarsh_model::{Diagnostic, Location};

pub use context::Variables;
pub use memory::Metered;
pub use rewrite::Mentions;
pub use settings::SiteWhitespace;

use crate::Decrypter;
use crate::files::{Roots, Source};
use crate::render::Session;
use crate::{limits, lock};
use prepared::Prepared;
use settings::Whitespace;

/// The templates of one set of roots, each rewritten and parsed once.
pub struct Templates {
    pub roots: Roots,
    pub decrypter: Arc<dyn Decrypter>,
    pub pillar_files: crate::pillar::ParsedFiles,
    /// By the name that minijinja knows each under.
    prepared: Mutex<HashMap<Arc<str>, Arc<Prepared>>>,
    /// The names given to templates that are in no file, by what they are shown as and their text.
    inline: Mutex<HashMap<InlineKey, Arc<str>>>,
    environments: [OnceLock<Environment<'static>>; Whitespace::VARIANTS],
}

type InlineKey = (Arc<str>, Arc<str>);

pub struct Rendered {
    pub text: String,
    /// Where in `text` each piece starts, and where it came from.
    pieces: Vec<Piece>,
    templates: Vec<Arc<Prepared>>,
}

struct Piece {
    start: usize,
    template: usize,
    offset: usize,
    /// Copied from the template, so that offsets within it carry over.
    verbatim: bool,
}

impl Rendered {
    /// What a macro wrote is attributed to the place that called it.
    pub fn locate(&self, offset: usize) -> Option<Location> {
        let index = self.pieces.partition_point(|piece| piece.start <= offset);
        let piece = self.pieces.get(index.checked_sub(1)?)?;
        let within = if piece.verbatim { offset - piece.start } else { 0 };
        Some(self.templates.get(piece.template)?.locate(piece.offset + within))
    }
}

impl Templates {
    pub fn new(roots: Roots, decrypter: Arc<dyn Decrypter>) -> Self {
        let (pillar_files, prepared, inline) = Default::default();
        Self { roots, decrypter, pillar_files, prepared, inline, environments: Default::default() }
    }

    /// `traced` is for an SLS, and keeps what `Rendered::locate` needs.
    pub fn render(
        self: &Arc<Self>,
        session: &Arc<Session>,
        source: &Arc<Source>,
        variables: &Variables,
        traced: bool,
    ) -> Result<Rendered, Diagnostic> {
        let (name, prepared) = self.prepare(source)?;
        let options = &session.environments.site.options;
        let whitespace = prepared.whitespace.over(if traced {
            &options.jinja_sls_env.0
        } else {
            &options.jinja_env.0
        });
        let environment = self.environments[whitespace.index()]
            .get_or_init(|| environment(Arc::downgrade(self), whitespace));
        let context = context::root(session, variables);
        let (mut text, spans) = (environment.get_template(&name))
            .and_then(|template| {
                memory::metered(|| match traced {
                    true => template.render_with_spans(context),
                    false => template.render(context).map(|text| (text, Vec::new())),
                })
            })
            .map_err(|error| errors::explain(&error, self, source))?;
        if text.len() > limits::RENDERED_BYTES {
            return Err(Diagnostic::error(errors::too_large()).at(source.whole()));
        }
        // Jinja drops a template's final newline, and Salt puts it back.
        if source.text.ends_with('\n') {
            text.push('\n');
        }
        Ok(self.trace(text, &spans))
    }

    fn trace(&self, text: String, spans: &[OutputSpan]) -> Rendered {
        let mut templates = indexmap::IndexMap::new();
        let mut pieces = Vec::with_capacity(spans.len());
        for span in spans {
            let template = templates
                .get_index_of(span.name())
                .or_else(|| Some(templates.insert_full(span.name(), self.known(span.name())?).0));
            pieces.extend(template.map(|template| Piece {
                start: span.output_range().start,
                template,
                offset: span.source_range().start,
                verbatim: span.kind() == OutputSpanKind::Raw,
            }));
        }
        Rendered { text, pieces, templates: templates.into_values().collect() }
    }

    fn known(&self, name: &str) -> Option<Arc<Prepared>> {
        lock(&self.prepared).get(name).cloned()
    }

    fn prepare(&self, source: &Arc<Source>) -> Result<(Arc<str>, Arc<Prepared>), Diagnostic> {
        let name: Arc<str> = if source.path.is_empty() {
            let mut inline = lock(&self.inline);
            // No path within the roots starts with a slash.
            let fresh = format!("/{}", inline.len()).into();
            inline.entry((source.file.clone(), source.text.clone())).or_insert(fresh).clone()
        } else {
            source.path.as_str().into()
        };
        if let Some(known) = self.known(&name) {
            return Ok((name, known));
        }
        let prepared = Arc::new(Prepared::new(source.clone())?);
        lock(&self.prepared).insert(name.clone(), prepared.clone());
        Ok((name, prepared))
    }

    /// The rewritten text for minijinja's loader.
    fn load(&self, name: &str) -> Result<Option<String>, Diagnostic> {
        if let Some(known) = self.known(name) {
            return Ok(Some(known.text().to_owned()));
        }
        let Some(source) = self.roots.source(name)? else { return Ok(None) };
        Ok(Some(self.prepare(&source)?.1.text().to_owned()))
    }
}

fn environment(templates: Weak<Templates>, whitespace: Whitespace) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_syntax(whitespace.syntax());
    environment.set_debug(true);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(limits::TEMPLATE_STEPS));
    environment.set_recursion_limit(limits::TEMPLATE_DEPTH);
    environment.set_formatter(value::print);
    environment.set_unknown_method_callback(methods::call);
    environment.set_loader(move |name| match templates.upgrade() {
        _ if name == imports::IMPORTER => Ok(Some(imports::IMPORTER_TEXT.to_owned())),
        Some(templates) => templates.load(name).map_err(errors::carry),
        None => Ok(None),
    });
    filters::register(&mut environment);
    predicates::register(&mut environment);
    globals::register(&mut environment);
    imports::register(&mut environment);
    intrinsics::register(&mut environment);
    environment
}

/// The filters that templates have.
pub fn filter_names() -> impl Iterator<Item = &'static str> {
    filters::names()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_filter_or_global_ignores_a_keyword() {
        let environment = environment(Weak::new(), Whitespace::UNSET);
        let samples = ["'a'", "1", "[1]", "[[1]]", "{'a': 1}", "'10.0.0.0/30'"];
        let accepts_bogus = |form: &str| {
            let accepts = |subject: &str, arguments: String| {
                let text = form.replace("SUBJECT", subject).replace("ARGUMENTS", &arguments);
                environment.render_str(&format!("{{{{ {text} }}}}"), ()).is_ok()
            };
            let lists =
                samples.iter().flat_map(|it| (0..4).map(move |n| format!("{it}, ").repeat(n)));
            lists
                .into_iter()
                .any(|list| samples.iter().any(|it| accepts(it, format!("{list}bogus=1"))))
        };
        let filters = filters::names().map(|name| (name, format!("SUBJECT | {name}(ARGUMENTS)")));
        let globals = environment.globals().map(|(name, _)| (name, format!("{name}(ARGUMENTS)")));
        let take_any = ["format", "method_call", "dict", "namespace", "odict"];
        let accepting = filters.chain(globals).filter(|(_, form)| accepts_bogus(form));
        assert_eq!(accepting.map(|(name, _)| name).collect::<Vec<_>>(), take_any);
    }
}
