//! One entry of `ext_pillar`.

use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Location, Map, Value};

use super::file_tree::FileTree;
use super::files;
use super::origins::{self, Layer, PillarSource};
use super::stack::Stack;
use crate::render::Session;
use crate::site::{Environments, ExternalPillar, Site};
use crate::{Decrypter, decrypt};

pub struct External {
    kind: Kind,
    location: Location,
}

enum Kind {
    Roots(Arc<Environments>),
    FileTree(FileTree),
    Stack(Stack),
    NodeGroups,
    /// The scope's environment answers it, as the function `ext_pillar.NAME`.
    Outside(String, Value),
}

impl External {
    pub fn open(
        (wanted, location): &(ExternalPillar, Location),
        site: &Arc<Site>,
        decrypter: &Arc<dyn Decrypter>,
    ) -> Result<Self, Diagnostic> {
        let kind = match wanted {
            ExternalPillar::Roots(layout) => {
                Environments::of_pillar(site, layout, decrypter).map(Kind::Roots)
            }
            ExternalPillar::Named(name, settings) => match name.as_str() {
                "file_tree" => FileTree::open(settings, site, decrypter).map(Kind::FileTree),
                "stack" => Stack::open(settings, site, decrypter).map(Kind::Stack),
                "nodegroups" if !settings.is_truthy() => Ok(Kind::NodeGroups),
                _ => Ok(Kind::Outside(name.clone(), settings.clone())),
            },
        };
        Ok(Self {
            kind: kind.map_err(|fault| placed(fault, location))?,
            location: location.clone(),
        })
    }

    /// Where Salt logs a failure and goes on with a part of the pillar, this fails.
    pub fn read(&self, session: &Arc<Session>) -> Result<Map, Vec<Diagnostic>> {
        let data = match &self.kind {
            Kind::Roots(roots) => {
                return files::compile(&Session::new(roots, session.scope.clone()));
            }
            Kind::FileTree(tree) => tree.read(&session.scope),
            Kind::Stack(stack) => stack.read(session),
            Kind::NodeGroups => {
                let groups = session.environments.site.options.nodegroups.of(&session.scope.facts);
                Ok(Map::new().with("nodegroups", groups))
            }
            Kind::Outside(name, settings) => ask(name, settings, session),
        };
        if let (Kind::NodeGroups | Kind::Outside(..), Ok(data)) = (&self.kind, &data) {
            let source = || PillarSource::File(self.location.clone());
            origins::note(&session.scope, || [Layer::whole(data, source())]);
        }
        let decrypted = data.and_then(|mut data| {
            decrypt::map(&mut data, &*session.templates.decrypter).map(|()| data)
        });
        decrypted.map_err(|fault| vec![placed(fault, &self.location)])
    }
}

fn placed(fault: Diagnostic, location: &Location) -> Diagnostic {
    if fault.labels.is_empty() { fault.at(location.clone()) } else { fault }
}

/// As in Salt it is given the host's id, the pillar so far, and then its settings.
fn ask(name: &str, settings: &Value, session: &Session) -> Result<Map, Diagnostic> {
    let (function, scope) = (format!("ext_pillar.{name}"), &session.scope);
    if !scope.environment.knows(&function) {
        let known = "cmd_json, cmd_yaml, file_tree, git, nodegroups, stack and vault";
        return Err(Diagnostic::error(format!(
            "there is no external pillar `{name}` ({function})"
        ))
        .note(format!("there are {known}, and those in the tree's `_pillar`")));
    }
    let mut arguments = vec![(&scope.facts.id).into(), Map::clone(&scope.facts.pillar).into()];
    let mut keywords = Map::new();
    match settings.clone() {
        Value::Map(given) => keywords = given,
        Value::List(given) => arguments.extend(given),
        given => arguments.push(given),
    }
    let failed = |cause| Diagnostic::error(format!("the external pillar `{name}` failed: {cause}"));
    match scope.environment.call(&function, arguments, keywords).map_err(failed)? {
        Value::Map(data) => Ok(data),
        nothing if !nothing.is_truthy() => Ok(Map::new()),
        other => Err(failed(format!("it gave {}, not a mapping", other.kind()))),
    }
}
