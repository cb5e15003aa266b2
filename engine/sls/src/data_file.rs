//! A file of data outside any tree, such as a roster, that remembers where its keys are.

mod ansible;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Location, Map, Value};

use crate::files::Source;
use crate::render::{DEFAULT_PIPELINE, Document, Session, variables};
use crate::site::{BASE, Environments, Site};
use crate::yaml::{self, Kind, Node};
use crate::{Environment, Facts, Scope};

pub struct DataFile {
    pub value: Value,
    pub outline: Outline,
}

/// Where a key is written, and where the keys below it are.
pub struct Outline {
    location: Location,
    below: HashMap<Value, Outline>,
}

impl DataFile {
    /// Plain YAML.
    pub fn load(text: &str, file: &str) -> Result<Self, Diagnostic> {
        let document = Document::plain(Source::inline(file, text));
        let root = yaml::parse(text).map_err(|fault| document.fault(fault))?;
        Ok(Self::new(root, &document))
    }

    /// Through the renderers, as for no host. Templates may import files from `folder`.
    pub fn render(text: &str, file: &str, folder: &Path) -> Result<Self, Diagnostic> {
        let site = Arc::new(Site::plain(&[folder.to_owned()], &[]));
        let environments =
            Environments::of_states(&site, &[], &(Arc::new(crate::decrypt::Keyless) as _))?;
        let scope = Scope { facts: Facts::default(), environment: Arc::new(NoHost), test: false };
        let source = Source::inline(file, text);
        let variables = variables::for_sls(&source, "", BASE, &Map::new());
        let (root, document) =
            Session::new(&environments, scope).load(&source, DEFAULT_PIPELINE, &variables)?;
        Ok(Self::new(root, &document))
    }

    fn new(root: Node, document: &Document) -> Self {
        let outline = Outline::of_root(&root, document);
        Self { value: root.into_value(), outline }
    }
}

impl Outline {
    /// For data that came without positions.
    pub fn whole(file: &str) -> Self {
        Self { location: Location::new(file, 0, 0), below: HashMap::new() }
    }

    /// For a whole document.
    pub(crate) fn of_root(root: &Node, document: &Document) -> Self {
        Self::of(root, document.source().whole(), document)
    }

    fn of(node: &Node, location: Location, document: &Document) -> Self {
        let entries = if let Kind::Map(entries) = &node.kind { entries.as_slice() } else { &[] };
        let entry = |(key, value): &(Node, Node)| {
            Some((key.as_scalar()?.clone(), Self::of(value, document.locate(key), document)))
        };
        Self { location, below: entries.iter().filter_map(entry).collect() }
    }

    /// The place of the key that `path` leads to, or of the last one on the way that exists.
    pub fn locate(&self, path: &[&Value]) -> Location {
        let step = path.split_first().and_then(|(key, rest)| Some((self.below.get(key)?, rest)));
        step.map_or_else(|| self.location.clone(), |(below, rest)| below.locate(rest))
    }
}

struct NoHost;

impl Environment for NoHost {
    fn knows(&self, _: &str) -> bool {
        false
    }

    fn call(&self, function: &str, _: Vec<Value>, _: Map) -> Result<Value, String> {
        Err(format!("`{function}` needs a host, and this file is read for none"))
    }
}
