//! Reads one environment's top file, and those that it includes.

use std::sync::Arc;

use indexmap::IndexMap;
use saltmarsh_model::{Diagnostic, Map, Value};

use super::Assignment;
use crate::Target;
use crate::files::Source;
use crate::render::{Document, Session};
use crate::yaml::{Kind, Node};

/// By environment, what the host gets, each with the `order` of the entry that it came from.
pub type Sections = IndexMap<String, Vec<(i128, Assignment)>>;

/// The sections that `counts` picks. `None` if there is no top file.
pub fn read(
    session: &Arc<Session>,
    counts: &dyn Fn(&str) -> bool,
) -> Result<Option<Sections>, Vec<Diagnostic>> {
    let path = session.environments.site.options.state_top.trim_start_matches("salt://");
    let Some(source) = session.roots().source(path).map_err(|error| vec![error])? else {
        return Ok(None);
    };
    let mut top =
        Top { session, counts, read: Vec::new(), sections: Sections::new(), errors: Vec::new() };
    top.read_file(&source);
    if top.errors.is_empty() { Ok(Some(top.sections)) } else { Err(top.errors) }
}

struct Top<'a> {
    session: &'a Arc<Session>,
    counts: &'a dyn Fn(&str) -> bool,
    read: Vec<String>,
    sections: Sections,
    errors: Vec<Diagnostic>,
}

impl Top<'_> {
    fn read_file(&mut self, source: &Arc<Source>) {
        if self.read.contains(&source.path) {
            return;
        }
        self.read.push(source.path.clone());
        if let Err(error) = self.read_sections(source) {
            self.errors.push(error);
        }
    }

    fn read_sections(&mut self, source: &Arc<Source>) -> Result<(), Diagnostic> {
        let (root, document) = self.session.load_sls(source, "", &Map::new())?;
        let mut included = Vec::new();
        for (key, body) in document.top_level(root, "environments, such as `base`")? {
            if key.as_str() == Some("include") {
                included = document.list(body, "`include`")?;
                continue;
            }
            let environment = document.text(&key, "an environment")?;
            if !body.is_null() && (self.counts)(environment) {
                self.sections.entry(environment.to_owned()).or_default();
                self.read_targets(environment, body, &document)?;
            }
        }
        let roots = self.session.roots();
        for item in included {
            let at = |error| document.place(error, &item);
            for name in roots.expand(document.text(&item, "an SLS name")?) {
                let source = roots.sls(&name).map_err(at)?;
                self.read_file(&source.ok_or_else(|| at(roots.missing_sls(&name)))?);
            }
        }
        Ok(())
    }

    fn read_targets(
        &mut self,
        environment: &str,
        body: Node,
        document: &Document,
    ) -> Result<(), Diagnostic> {
        for (target, items) in document.map(body, "the targets of a top file")? {
            if let Err(error) = self.read_entry(environment, &target, items, document) {
                self.errors.push(error);
            }
        }
        Ok(())
    }

    fn read_entry(
        &mut self,
        environment: &str,
        target: &Node,
        items: Node,
        document: &Document,
    ) -> Result<(), Diagnostic> {
        let entry = Entry::read(items, document, self.session)?;
        let text = target.as_scalar().map(Value::to_string).unwrap_or_default();
        let parsed = Target::parse_as(&entry.matcher, &text)
            .map_err(|message| document.error(message, target))?;
        if !self.session.resolve(parsed).matches(&self.session.scope.facts) {
            return Ok(());
        }
        let (own, _) = self
            .session
            .environments
            .get(Some(environment))
            .map_err(|error| document.place(error, target))?;
        for (other, item) in entry.names {
            let (environment, sls) = (
                other.unwrap_or_else(|| own.clone()),
                document.text(&item, "an SLS name")?.to_owned(),
            );
            let (location, ignore_missing) = (document.locate(&item), entry.ignore_missing);
            let assignment = Assignment { environment, sls, location, ignore_missing };
            self.sections.entry(own.to_string()).or_default().push((entry.order, assignment));
        }
        let mut subfilters = entry.subfilters.into_iter();
        subfilters.try_for_each(|targets| self.read_targets(environment, targets, document))
    }
}

/// The list under one target.
#[derive(Default)]
struct Entry {
    matcher: String,
    order: i128,
    ignore_missing: bool,
    /// Each with its environment, if it names one.
    names: Vec<(Option<Arc<str>>, Node)>,
    subfilters: Vec<Node>,
}

impl Entry {
    fn read(items: Node, document: &Document, session: &Session) -> Result<Self, Diagnostic> {
        let mut entry = Self { matcher: "compound".into(), ..Self::default() };
        let items = match items.kind {
            Kind::Scalar(Value::Null) => Vec::new(),
            Kind::Scalar(_) => vec![items],
            _ => document.list(items, "the SLS names for a target")?,
        };
        for item in items {
            let Kind::Map(options) = item.kind else {
                entry.names.push((None, item));
                continue;
            };
            for (key, value) in options {
                match key.as_str().unwrap_or_default() {
                    "match" => entry.matcher = document.text(&value, "`match`")?.to_owned(),
                    "order" => {
                        let order = value.as_scalar().and_then(|it| it.to_string().parse().ok());
                        entry.order = order
                            .ok_or_else(|| document.error("`order` takes a number", &value))?;
                    }
                    "ignore_missing" => entry.ignore_missing = !value.is_empty(),
                    "subfilter" => entry.subfilters.push(value),
                    name if session.environments.names().any(|it| it == name) => {
                        entry.names.push((Some(name.into()), value));
                    }
                    other => {
                        let message = format!("a top file has no option or environment `{other}`");
                        let known = ["match", "order", "ignore_missing", "subfilter"]
                            .into_iter()
                            .chain(session.environments.names());
                        return Err(document.error(message, &key).suggest(other, known));
                    }
                }
            }
        }
        Ok(entry)
    }
}
