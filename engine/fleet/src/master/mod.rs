//! The `master` section of saltmarsh.yaml: the settings of Salt's master, under their own names.

mod git;
mod lock;
mod remotes;

use std::path::{Path, PathBuf};

use saltmarsh_model::arguments::{ArgumentError, Arguments, FromArgument};
use saltmarsh_model::{Diagnostic, Location, Map, Value, arguments};
use saltmarsh_secrets::Secrets;
use saltmarsh_sls::{DataFile, ExternalPillar, Layout, Outline, Site};

use self::git::Cache;
use self::remotes::{GitPillar, Gitfs};

pub const SECTION: &str = "master";
const BASE: &str = "base";
/// In place of an environment's name, it stands for the one that the user has chosen.
const CHOSEN: &str = "__env__";

arguments! {
    struct Sources {
        file_roots: Map,
        pillar_roots: Map,
        ext_pillar: Vec<Map>,
        fileserver_backend: Vec<String> = vec!["roots".to_owned(), "gitfs".to_owned()],
    }
}

pub struct Master {
    /// It has no roots yet.
    site: Site,
    sources: Sources,
    gitfs: Gitfs,
    git_pillar: GitPillar,
    outline: Outline,
    /// That of saltmarsh.yaml.
    folder: PathBuf,
}

/// What the command line adds.
pub struct Choice<'a> {
    /// They come first among the roots of `base`.
    pub states: &'a [PathBuf],
    pub pillar: &'a [PathBuf],
    pub saltenv: Option<&'a str>,
    pub pillarenv: Option<&'a str>,
    /// Where checkouts are kept.
    pub state_folder: &'a Path,
    pub secrets: &'a Secrets,
}

impl Master {
    pub fn setting_names() -> impl Iterator<Item = &'static str> {
        let own = [Sources::parameters(), Gitfs::parameters(), GitPillar::parameters()].concat();
        own.into_iter().map(|parameter| parameter.name).chain(Site::setting_names())
    }

    /// `config` is the whole of saltmarsh.yaml, which lies in `folder`.
    pub fn read(config: DataFile, folder: &Path) -> Result<Self, Diagnostic> {
        let DataFile { value, outline } = config;
        let refuse = |errors: Vec<ArgumentError>| {
            let setting = errors.first().map_or("", |error| &error.argument);
            let message = ArgumentError::join(&errors).replace("argument `", "setting `");
            Diagnostic::error(message).at(locate(&outline, setting))
        };
        let mut settings = match value.as_map().and_then(|all| all.field(SECTION)) {
            None | Some(Value::Null) => Map::new(),
            Some(section) => Map::from_argument(section).map_err(|cause| {
                Diagnostic::error(format!("`{SECTION}`: {cause}")).at(locate(&outline, ""))
            })?,
        };
        let mut site = Site::default();
        site.configure(&mut settings).map_err(refuse)?;
        let sources = Sources::extract(&mut settings).map_err(refuse)?;
        let gitfs = Gitfs::extract(&mut settings).map_err(refuse)?;
        let git_pillar = GitPillar::extract(&mut settings).map_err(refuse)?;
        if let Some(name) = settings.keys().next().map(Value::to_string) {
            return Err(Diagnostic::error(format!("`{SECTION}` has no setting `{name}`"))
                .at(locate(&outline, &name))
                .note("what only your templates read goes under `opts`")
                .suggest(&name, Self::setting_names()));
        }
        Ok(Self { site, sources, gitfs, git_pillar, outline, folder: folder.to_owned() })
    }

    pub fn gives_states(&self) -> bool {
        !self.sources.file_roots.is_empty() || self.gitfs.has_remotes()
    }

    pub fn gives_pillar(&self) -> bool {
        !self.sources.pillar_roots.is_empty()
    }

    /// The pillar's folders on this machine, in all environments.
    pub fn pillar_folders(&self) -> Result<Vec<PathBuf>, Diagnostic> {
        let layout = self.layout("pillar_roots", &self.sources.pillar_roots, None)?;
        Ok(layout.into_values().flatten().collect())
    }

    /// The file that pins the gitfs remotes, if there are any.
    pub fn lock_file(&self) -> Option<PathBuf> {
        self.gitfs.has_remotes().then(|| self.folder.join(lock::FILE))
    }

    /// Pins each gitfs remote to what it has now. Gives a line for each pin that has moved.
    pub fn update_lock(
        &self,
        state_folder: &Path,
        secrets: &Secrets,
    ) -> Result<Vec<String>, Diagnostic> {
        let none = || Diagnostic::error("there are no `gitfs_remotes` to pin");
        let file = self.lock_file().ok_or_else(none)?;
        let updated = self.gitfs.update(&file, &Cache::new(state_folder, &self.folder, secrets));
        updated.map_err(|cause| self.fault("gitfs_remotes", &cause))
    }

    /// Fetches what is not checked out yet.
    pub fn site(&self, choice: &Choice<'_>) -> Result<Site, Diagnostic> {
        let cache = Cache::new(choice.state_folder, &self.folder, choice.secrets);
        let mut site = self.site.clone();
        site.saltenv = choice.saltenv.map(str::to_owned);
        site.pillarenv = choice.pillarenv.map(str::to_owned);
        site.states = Layout::from([(BASE.to_owned(), choice.states.to_vec())]);
        site.pillar = Layout::from([(BASE.to_owned(), choice.pillar.to_vec())]);

        let roots = self.layout("file_roots", &self.sources.file_roots, choice.saltenv)?;
        for backend in &self.sources.fileserver_backend {
            let layout = match (backend.as_str(), self.lock_file()) {
                ("roots", _) => roots.clone(),
                ("git" | "gitfs", None) => continue,
                ("git" | "gitfs", Some(lock)) => {
                    let named = Vec::from_iter(roots.keys().map(|it| &**it).chain(choice.saltenv));
                    let layout = self.gitfs.layout(&lock, &cache, &named);
                    layout.map_err(|cause| self.fault("gitfs_remotes", &cause))?
                }
                (other, _) => {
                    let cause = format!("there is no backend `{other}`, only roots and gitfs");
                    return Err(self.fault("fileserver_backend", &cause));
                }
            };
            append(&mut site.states, layout);
        }

        let pillarenv = site.chosen_pillarenv().map(str::to_owned);
        let pillarenv = pillarenv.as_deref();
        let pillar = self.layout("pillar_roots", &self.sources.pillar_roots, pillarenv)?;
        append(&mut site.pillar, pillar);
        for (name, settings) in self.sources.ext_pillar.iter().flat_map(|entry| entry.iter()) {
            let external = match name.to_string() {
                name if name == "git" => {
                    let layout =
                        self.git_pillar.layout(settings, &cache, pillarenv.or(choice.saltenv));
                    ExternalPillar::Roots(layout.map_err(|it| self.fault("ext_pillar", &it))?)
                }
                name => ExternalPillar::Named(name, settings.clone()),
            };
            site.external_pillars.push((external, locate(&self.outline, "ext_pillar")));
        }
        let named = pillarenv.filter(|name| !site.pillar.contains_key(*name));
        match named.filter(|_| choice.pillarenv.is_some() && site.external_pillars.is_empty()) {
            Some(name) => Err(Diagnostic::error(format!("the pillar has no environment `{name}`"))
                .suggest(name, site.pillar.keys().map(String::as_str))),
            None => Ok(site),
        }
    }

    fn layout(
        &self,
        setting: &str,
        roots: &Map,
        chosen: Option<&str>,
    ) -> Result<Layout, Diagnostic> {
        let mut layout = Layout::new();
        for (name, folders) in roots.iter() {
            let name = match name.to_string() {
                name if name != CHOSEN => name,
                _ if roots.field(chosen.unwrap_or(BASE)).is_some() => continue,
                _ => chosen.unwrap_or(BASE).to_owned(),
            };
            let refuse = |cause: String| self.fault(setting, &format!("{name}: {cause}"));
            let mut found = Vec::new();
            for folder in Vec::<String>::from_argument(folders).map_err(refuse)? {
                found.extend(expand(&self.folder, &folder.replace(CHOSEN, &name)).map_err(refuse)?);
            }
            layout.insert(name, found);
        }
        Ok(layout)
    }

    fn fault(&self, setting: &str, cause: &str) -> Diagnostic {
        Diagnostic::error(format!("`{setting}`: {cause}")).at(locate(&self.outline, setting))
    }
}

/// The paths that `pattern` names from `folder`, in order of name. One without a wildcard is
/// given whether it exists or not.
pub fn expand(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, String> {
    if glob::Pattern::escape(pattern) == pattern {
        return Ok(vec![folder.join(pattern)]);
    }
    let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let paths = glob::glob_with(&whole.to_string_lossy(), options);
    let paths = paths.map_err(|error| format!("`{pattern}`: {}", error.msg))?;
    paths.map(|path| path.map_err(|error| error.to_string())).collect()
}

fn append(layout: &mut Layout, more: Layout) {
    for (name, roots) in more {
        layout.entry(name).or_default().extend(roots);
    }
}

fn locate(outline: &Outline, setting: &str) -> Location {
    outline.locate(&[&SECTION.into(), &setting.into()])
}
