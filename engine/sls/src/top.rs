//! Top files: which SLS files a host gets.

use std::sync::Arc;

use indexmap::IndexMap;
use saltmarsh_model::{Diagnostic, Location, Map, Value};

use crate::Target;
use crate::files::{Source, path};
use crate::render::{Document, Session};
use crate::yaml::{Kind, Node};

pub struct Assignment {
    /// An SLS name, or a glob of them.
    pub sls: String,
    pub location: Location,
    pub ignore_missing: bool,
}

/// `None` if there is no top file.
pub fn assignments(session: &Arc<Session>) -> Result<Option<Vec<Assignment>>, Vec<Diagnostic>> {
    let Some(source) = session.roots().source("top.sls").map_err(|error| vec![error])? else {
        return Ok(None);
    };
    let mut top = Top { session, read: Vec::new(), matched: Vec::new(), errors: Vec::new() };
    top.read_file(&source);
    if !top.errors.is_empty() {
        return Err(top.errors);
    }
    top.matched.sort_by_key(|(order, _)| *order);
    let mut unique = IndexMap::new();
    for (_, assignment) in top.matched {
        unique.entry(assignment.sls.clone()).or_insert(assignment);
    }
    Ok(Some(unique.into_values().collect()))
}

struct Top<'a> {
    session: &'a Arc<Session>,
    read: Vec<String>,
    /// With the `order` of the entry that each came from.
    matched: Vec<(i128, Assignment)>,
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
            if !body.is_null() {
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
        let entry = Entry::read(items, document)?;
        let text = target.as_scalar().map(Value::to_string).unwrap_or_default();
        let parsed = Target::parse_as(&entry.matcher, &text)
            .map_err(|message| document.error(message, target))?;
        if !parsed.matches(&self.session.scope.facts) {
            return Ok(());
        }
        path::check_environment(environment).map_err(|error| document.place(error, target))?;
        for item in entry.names {
            let sls = document.text(&item, "an SLS name")?.to_owned();
            let (location, ignore_missing) = (document.locate(&item), entry.ignore_missing);
            self.matched.push((entry.order, Assignment { sls, location, ignore_missing }));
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
    names: Vec<Node>,
    subfilters: Vec<Node>,
}

impl Entry {
    fn read(items: Node, document: &Document) -> Result<Self, Diagnostic> {
        let mut entry = Self { matcher: "compound".into(), ..Self::default() };
        let items = match items.kind {
            Kind::Scalar(Value::Null) => Vec::new(),
            Kind::Scalar(_) => vec![items],
            _ => document.list(items, "the SLS names for a target")?,
        };
        for item in items {
            let Kind::Map(options) = item.kind else {
                entry.names.push(item);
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
                    "base" => entry.names.push(value),
                    other => {
                        let message = format!("a top file has no option or environment `{other}`");
                        let known = ["match", "order", "ignore_missing", "subfilter", "base"];
                        return Err(document.error(message, &key).suggest(other, known));
                    }
                }
            }
        }
        Ok(entry)
    }
}
