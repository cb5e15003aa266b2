//! The external pillar `file_tree`: folders are mappings, and files are values.

use std::path::PathBuf;
use std::sync::Arc;

use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::{Diagnostic, Location, Map, Value, arguments, wildcard};

use super::merge;
use super::origins::{self, Layer, PillarSource};
use crate::files::Source;
use crate::render::{DEFAULT_PIPELINE, Session, variables};
use crate::site::{BASE, Environments, Layout, Site};
use crate::{Decrypter, Scope, text};

arguments! {
    struct Settings {
        root_dir: PathBuf,
        follow_dir_links: bool = false,
        keep_newline: Vec<Value>,
        template: bool = false,
        render_default: String = DEFAULT_PIPELINE.to_owned(),
        // It only makes Salt log more.
        _debug | debug: bool = false,
    }
}

pub struct FileTree {
    settings: Settings,
    /// A later one is merged over an earlier one.
    folders: Vec<Arc<Environments>>,
}

impl FileTree {
    pub fn open(
        settings: &Value,
        site: &Arc<Site>,
        decrypter: &Arc<dyn Decrypter>,
    ) -> Result<Self, Diagnostic> {
        let settings = Settings::parse(&settings.as_map().cloned().unwrap_or_default())
            .map_err(|it| Diagnostic::error(format!("file_tree: {}", ArgumentError::join(&it))))?;
        let environment = site.chosen_pillarenv().unwrap_or(BASE);
        let root_dir = &settings.root_dir;
        let is_in_a_root = || site.pillar.values().flatten().any(|it| it.join(root_dir).exists());
        let folders = match root_dir.is_absolute() {
            true => vec![root_dir.clone()],
            false if !is_in_a_root() => {
                let message = format!("file_tree: no pillar root has `{}`", root_dir.display());
                return Err(Diagnostic::error(message));
            }
            false => (site.pillar.get(environment).into_iter().flatten())
                .map(|root| root.join(root_dir))
                .filter(|folder| folder.exists())
                .collect(),
        };
        let open = |folder| {
            let layout = Layout::from([(environment.to_owned(), vec![folder])]);
            Environments::of_pillar(site, &layout, decrypter)
        };
        Ok(Self { settings, folders: folders.into_iter().map(open).collect::<Result<_, _>>()? })
    }

    pub fn read(&self, scope: &Scope) -> Result<Map, Diagnostic> {
        let mut pillar = Map::new();
        for environments in &self.folders {
            let session = Session::new(environments, scope.clone());
            let groups = environments.site.options.nodegroups.of(&scope.facts).into_iter();
            let mut places = Vec::from_iter(groups.map(|group| ("nodegroups", group)));
            places.push(("hosts", scope.facts.id.clone()));
            // A name must not lead into another host's folder.
            places.retain(|(_, name)| !name.contains('/') && !name.trim_matches('.').is_empty());
            for (kind, name) in places {
                self.read_folder(&format!("{kind}/{name}"), &session, &mut pillar)?;
            }
        }
        Ok(pillar)
    }

    fn read_folder(
        &self,
        folder: &str,
        session: &Arc<Session>,
        pillar: &mut Map,
    ) -> Result<(), Diagnostic> {
        let mut unfollowed: Vec<String> = Vec::new();
        for entry in session.roots().list(folder)?.unwrap_or_default() {
            if unfollowed.iter().any(|link| entry.path.starts_with(link)) {
                continue;
            }
            if entry.is_folder && entry.link.is_some() && !self.settings.follow_dir_links {
                unfollowed.push(format!("{}/", entry.path));
            }
            let path = format!("{folder}/{}", entry.path);
            let (value, shown) = match session.roots().find(&path)? {
                _ if entry.is_folder => (Map::new().into(), path.as_str().into()),
                Some((shown, file)) => {
                    (self.value(&entry.path, &shown, file.read(&shown)?, session)?, shown)
                }
                None => continue,
            };
            let nest = |inner: Value, key: &str| Map::new().with(key, inner).into();
            if let Value::Map(nested) = entry.path.rsplit('/').fold(value, nest) {
                merge(pillar, &nested);
                let source = || PillarSource::File(Location::new(shown, 0, 0));
                origins::note(&session.scope, || [Layer::whole(&nested, source())]);
            }
        }
        Ok(())
    }

    fn value(
        &self,
        path: &str,
        shown: &str,
        mut contents: Vec<u8>,
        session: &Arc<Session>,
    ) -> Result<Value, Diagnostic> {
        // As in Salt, a file at the top is `./name`.
        let path = if path.contains('/') { path.to_owned() } else { format!("./{path}") };
        let keeps =
            |it: &Value| it.as_bool().unwrap_or_else(|| wildcard::matches(&it.to_string(), &path));
        if !self.settings.keep_newline.iter().any(keeps) {
            contents.pop_if(|last| *last == b'\n');
        }
        if !self.settings.template {
            return Ok(String::from_utf8(contents)
                .map_or_else(|it| Value::Bytes(it.into_bytes()), Value::from));
        }
        let source = Source::inline(shown, &text::decode(&contents, shown)?);
        let variables = variables::for_sls(&source, "", &session.environment, &Map::new());
        Ok(session.load(&source, &self.settings.render_default, &variables)?.0.into_value())
    }
}
