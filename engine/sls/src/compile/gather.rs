//! Renders SLS files and those that they include, into one set of declarations.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::map::Entry;
use saltmarsh_model::{Diagnostic, Location, Map, Value};

use super::declaration::{Argument, Content, Declaration, High};
use super::{Problems, parse};
use crate::files::Source;
use crate::limits;
use crate::render::{Document, Session};
use crate::yaml::{Kind, Node};

/// Where Salt starts to number states that have no `order`.
const FIRST_POSITION: u32 = 10_000;

pub fn gather(
    session: &Arc<Session>,
    wanted: &[(Arc<str>, String, Option<Location>)],
    problems: &mut Problems,
) -> High {
    let high = High { complete: true, ..High::default() };
    let mut gatherer =
        Gatherer { session, high, seen: HashSet::new(), position: FIRST_POSITION, problems };
    for (environment, pattern, location) in wanted {
        gatherer.visit_matching((environment, pattern), location.as_ref(), &Arc::default());
    }
    gatherer.high
}

struct Gatherer<'a> {
    session: &'a Arc<Session>,
    high: High,
    /// By environment and path.
    seen: HashSet<(Arc<str>, String)>,
    position: u32,
    problems: &'a mut Problems,
}

struct File {
    environment: Arc<str>,
    sls: Arc<str>,
    included_from: Arc<[Arc<str>]>,
    document: Document,
}

impl Gatherer<'_> {
    fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        self.high.complete &= result.is_ok();
        self.problems.keep(result)
    }

    fn visit_matching(
        &mut self,
        (environment, pattern): (&str, &str),
        at: Option<&Location>,
        chain: &Arc<[Arc<str>]>,
    ) {
        let session = self
            .session
            .enter(environment)
            .map_err(|fault| at.cloned().into_iter().fold(fault, Diagnostic::at));
        let Some(session) = self.keep(session) else { return };
        for name in session.roots().expand(pattern) {
            let visited = self.visit(&session, &name, at, chain);
            self.keep(visited);
        }
    }

    fn visit(
        &mut self,
        session: &Arc<Session>,
        name: &str,
        wanted_at: Option<&Location>,
        included_from: &Arc<[Arc<str>]>,
    ) -> Result<(), Diagnostic> {
        let source = session.find_sls(name, included_from.len(), wanted_at)?;
        if !self.seen.insert((session.environment.clone(), source.path.clone())) {
            return Ok(());
        }
        let stand_ins = self.session.scope.environment.stand_ins();
        let loaded = session.load_sls(&source, name, &Map::new());
        if self.session.scope.environment.stand_ins() > stand_ins {
            self.problems.guessed.push(source.file.clone());
        }
        let (root, document) = loaded?;
        let file = File {
            environment: session.environment.clone(),
            sls: name.into(),
            included_from: included_from.clone(),
            document,
        };
        let first = self.high.declarations.len();
        let includes = self.read(root, &file)?;
        let own = first..self.high.declarations.len();

        let chain = [&file.sls].into_iter().chain(&**included_from).cloned().collect();
        for item in includes {
            let location = file.document.locate(&item);
            if let Some((environment, pattern)) = self.keep(included(item, &source, &file)) {
                self.visit_matching((&environment, &pattern), Some(&location), &chain);
            }
        }
        // Numbering comes last, so that what a file includes runs before it.
        let declarations = self.high.declarations.get_range_mut(own).into_iter().flatten();
        for call in declarations.flat_map(|(_, declaration)| &mut declaration.calls) {
            if !call.has("order") {
                call.position = Some(self.position);
                self.position += 1;
            }
        }
        Ok(())
    }

    /// Returns the entries of `include`.
    fn read(&mut self, root: Node, file: &File) -> Result<Vec<Node>, Diagnostic> {
        let entries = file.document.top_level(root, "state IDs")?;
        if self.high.declarations.len() + entries.len() > limits::STATES {
            return Err(too_many_states(file.document.source().whole()));
        }
        self.high.declarations.reserve(entries.len());
        let mut includes = Vec::new();
        for (key, body) in entries {
            let read = match key.as_str() {
                Some("include") => file.document.list(body, "`include`").map(|it| includes = it),
                Some("exclude") => self.exclude(body, &file.document),
                Some("extend") => self.extend(body, file),
                Some(id) if id.starts_with("__") => Ok(()),
                _ => self.declare(key, body, file),
            };
            self.keep(read);
        }
        Ok(includes)
    }

    fn declaration(
        &mut self,
        id: Node,
        body: Node,
        file: &File,
    ) -> Result<(String, Declaration), Diagnostic> {
        let location = file.document.locate(&id);
        let id = file.document.take_text(id, "a state ID")?;
        if body.is_null() {
            let error = Diagnostic::error(format!("nothing is declared under `{id}`"));
            return Err(error.at(location).help("check the indentation of the lines below it"));
        }
        let calls = parse::calls(&id, body, &file.document, self.problems)?;
        let (sls, included_from) = (file.sls.clone(), file.included_from.clone());
        Ok((id, Declaration { sls, included_from, location, calls }))
    }

    fn declare(&mut self, id: Node, body: Node, file: &File) -> Result<(), Diagnostic> {
        let (id, mut declaration) = self.declaration(id, body, file)?;
        // Its files are looked for in the environment that it came from.
        for call in declaration
            .calls
            .iter_mut()
            .filter(|_| self.session.environments.names().nth(1).is_some())
        {
            let (location, content) =
                (call.location.clone(), Content::Plain((&*file.environment).into()));
            call.arguments.push(Argument { key: "__env__".into(), location, content });
        }
        match self.high.declarations.entry(id) {
            Entry::Vacant(free) => drop(free.insert(declaration)),
            Entry::Occupied(first) => self.problems.errors.push(
                Diagnostic::error(format!("the ID `{}` is declared twice", first.key()))
                    .at(declaration.location)
                    .label(first.get().location.clone(), "first declared here")
                    .help("rename one, or change the first with `extend`"),
            ),
        }
        Ok(())
    }

    fn extend(&mut self, body: Node, file: &File) -> Result<(), Diagnostic> {
        for (id, body) in file.document.map(body, "`extend`")? {
            let extension = self.declaration(id, body, file);
            self.high.extensions.extend(self.problems.keep(extension));
        }
        Ok(())
    }

    fn exclude(&mut self, body: Node, document: &Document) -> Result<(), Diagnostic> {
        const WHAT: &str = "an entry of `exclude`";
        for item in document.list(body, "`exclude`")? {
            let (kind, name) = match item.kind {
                Kind::Map(_) => document.single_entry(item, WHAT)?,
                _ => (Node::from_value(Value::from("sls")), item),
            };
            let name = document.take_text(name, WHAT)?;
            match kind.as_str() {
                Some("sls") => self.high.excluded_files.push(name),
                Some("id") => self.high.excluded_ids.push(name),
                _ => return Err(document.error("`exclude` takes `sls:` and `id:`", &kind)),
            }
        }
        Ok(())
    }
}

pub fn too_many_states(location: Location) -> Diagnostic {
    let message = format!("a host has more than the limit of {} states", limits::STATES);
    Diagnostic::error(message).at(location)
}

/// The environment and the name. Each leading dot of a relative name goes up one level from the
/// including file.
fn included(mut item: Node, from: &Source, file: &File) -> Result<(String, String), Diagnostic> {
    const WHAT: &str = "an entry of `include`";
    let (document, mut environment) = (&file.document, file.environment.to_string());
    if let Kind::Map(_) = item.kind {
        let (named, name) = document.single_entry(item, WHAT)?;
        (environment, item) = (document.take_text(named, "an environment")?, name);
    }
    let name = document.text(&item, WHAT)?;
    let relative = name.trim_start_matches('.');
    if relative.len() == name.len() {
        return Ok((environment, name.to_owned()));
    }
    let mut parts: Vec<_> = from.path.split('/').collect();
    let kept = parts.len().checked_sub(name.len() - relative.len());
    parts.truncate(
        kept.ok_or_else(|| document.error(format!("`{name}` is above the root"), &item))?,
    );
    parts.extend(Some(relative).filter(|it| !it.is_empty()));
    Ok((environment, parts.join(".")))
}
