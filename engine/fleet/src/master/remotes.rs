//! Which branch of which git remote gives which environment.

use std::path::{Component, Path};

use indexmap::IndexMap;
use saltmarsh_model::arguments::{ArgumentError, Arguments, FromArgument, expected};
use saltmarsh_model::{Map, Value, arguments, url, wildcard};
use saltmarsh_sls::Layout;

use super::git::{Cache, References};
use super::lock::Lock;
use super::{BASE, CHOSEN};

arguments! {
    pub struct Gitfs {
        gitfs_remotes: Vec<Entry<Remote>>,
        gitfs_base: String = "master".to_owned(),
        gitfs_root: Inner,
        gitfs_mountpoint: Inner,
        gitfs_saltenv: Vec<Entry<Mapping>>,
        gitfs_saltenv_whitelist: Vec<Wildcard>,
        gitfs_saltenv_blacklist: Vec<Wildcard>,
        gitfs_disable_saltenv_mapping: bool = false,
    }
}

arguments! {
    struct Remote {
        base: Option<String>,
        root: Option<Inner>,
        mountpoint: Option<Inner>,
        saltenv: Vec<Entry<Mapping>>,
        all_saltenvs: Option<String>,
        saltenv_whitelist: Option<Vec<Wildcard>>,
        saltenv_blacklist: Option<Vec<Wildcard>>,
        disable_saltenv_mapping: Option<bool>,
        // It tells Salt's caches apart.
        _name | name: Option<String>,
    }
}

arguments! {
    /// Where one environment differs from its remote.
    struct Mapping {
        reference | ref: Option<String>,
        root: Option<Inner>,
        mountpoint: Option<Inner>,
    }
}

arguments! {
    pub struct GitPillar {
        git_pillar_base: String = "master".to_owned(),
        git_pillar_branch: String = "master".to_owned(),
        git_pillar_env: Option<String>,
        git_pillar_root: Inner,
    }
}

arguments! {
    struct PillarRemote {
        env: Option<String>,
        root: Option<Inner>,
        mountpoint: Inner,
        fallback: Option<String>,
        _name | name: Option<String>,
    }
}

/// A name, alone or with a list of settings below it.
#[derive(Clone, Debug)]
struct Entry<T> {
    name: String,
    settings: T,
}

impl<T: Arguments> FromArgument for Entry<T> {
    fn kind() -> String {
        "a name, alone or with a list of settings".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let (name, listed) = match value {
            Value::Map(map) if map.len() == 1 => {
                let (name, listed) =
                    map.iter().next().ok_or_else(|| expected(&Self::kind(), value))?;
                (name.to_string(), Vec::<Map>::from_argument(listed)?)
            }
            name => (String::from_argument(name)?, Vec::new()),
        };
        let settings = T::parse(&listed.into_iter().flatten().collect()).map_err(|errors| {
            let shown = name.split(' ').map(url::without_secrets).collect::<Vec<_>>().join(" ");
            format!("{shown}: {}", ArgumentError::join(&errors))
        })?;
        Ok(Self { name, settings })
    }
}

/// A folder inside a repository or a tree. Empty for its top.
#[derive(Clone, Debug, Default)]
struct Inner(String);

impl FromArgument for Inner {
    fn when_absent() -> Option<Self> {
        Some(Self::default())
    }

    fn kind() -> String {
        "a relative path".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let text = String::from_argument(value)?;
        let path = text.trim_start_matches("salt://").trim_matches('/');
        match Path::new(path).components().any(|part| part == Component::ParentDir) {
            true => Err(format!("`{text}` may not have `..`")),
            false => Ok(Self(path.trim_start_matches("./").to_owned())),
        }
    }
}

#[derive(Clone, Debug)]
struct Wildcard(String);

impl FromArgument for Wildcard {
    fn kind() -> String {
        "a name, which may have wildcards".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        match String::from_argument(value)? {
            text if text.contains(['\\', '^', '$', '(', '|', '+', '{']) => {
                Err(format!("`{text}` is a regular expression; list the names, or use `*`"))
            }
            text => Ok(Self(text)),
        }
    }
}

fn fits(patterns: &[Wildcard], name: &str) -> bool {
    patterns.iter().any(|pattern| wildcard::matches(&pattern.0, name))
}

impl Gitfs {
    pub fn has_remotes(&self) -> bool {
        !self.gitfs_remotes.is_empty()
    }

    pub fn update(&self, file: &Path, cache: &Cache<'_>) -> Result<Vec<String>, String> {
        let (earlier, mut lock) = (Lock::load(file)?, Lock::default());
        for remote in &self.gitfs_remotes {
            let repository = cache.open(&remote.name)?;
            lock.remotes.insert(repository.name.clone(), repository.fetch()?);
        }
        lock.save(file)?;
        Ok(lock.moves_since(&earlier))
    }

    /// A remote that the lock lacks is pinned now. `named` are the environments that are known
    /// from elsewhere: only those may be tags.
    pub fn layout(&self, file: &Path, cache: &Cache<'_>, named: &[&str]) -> Result<Layout, String> {
        let earlier = Lock::load(file)?;
        let mut lock = earlier.clone();
        for remote in &self.gitfs_remotes {
            let repository = cache.open(&remote.name)?;
            if !lock.remotes.contains_key(&repository.name) {
                lock.remotes.insert(repository.name.clone(), repository.fetch()?);
            }
        }
        if lock != earlier {
            lock.save(file)?;
        }
        let pins = |remote: &Entry<Remote>| &lock.remotes[&url::without_secrets(&remote.name)];
        let mut all = Vec::from_iter(named.iter().map(|&name| name.to_owned()));
        for remote in self.gitfs_remotes.iter().filter(|it| it.settings.all_saltenvs.is_none()) {
            all.extend(self.environments(&remote.settings, pins(remote), named).into_keys());
        }
        let all = Vec::from_iter(all.iter().map(String::as_str));

        let mut layout = Layout::new();
        for entry in &self.gitfs_remotes {
            let (repository, remote) = (cache.open(&entry.name)?, &entry.settings);
            let named = if remote.all_saltenvs.is_some() { &all } else { named };
            for (name, reference) in self.environments(remote, pins(entry), named) {
                let Some(commit) = pins(entry).commit(&reference) else {
                    return Err(format!(
                        "{} has no branch or tag `{reference}` for the environment `{name}`; set its \
                        `base` or `ref`, or run `saltmarsh lock` if the branch is new",
                        repository.name
                    ));
                };
                let mapped = self.mappings(remote, &name);
                let root = mapped.clone().find_map(|it| it.root.as_ref()).or(remote.root.as_ref());
                let root = &root.unwrap_or(&self.gitfs_root).0;
                let mountpoint = mapped.clone().find_map(|it| it.mountpoint.as_ref());
                let mountpoint =
                    mountpoint.or(remote.mountpoint.as_ref()).unwrap_or(&self.gitfs_mountpoint);
                let checkout = repository.checkout(commit, root, &mountpoint.0)?;
                if checkout.is_none() && name == BASE {
                    return Err(format!(
                        "{} has no folder `{root}` in `{reference}`",
                        repository.name
                    ));
                }
                layout.entry(name.clone()).or_default().extend(checkout);
            }
        }
        Ok(layout)
    }

    /// The branch or tag of each environment that a remote serves.
    fn environments(
        &self,
        remote: &Remote,
        pins: &References,
        named: &[&str],
    ) -> IndexMap<String, String> {
        let allowed = remote.saltenv_whitelist.as_ref().unwrap_or(&self.gitfs_saltenv_whitelist);
        let barred = remote.saltenv_blacklist.as_ref().unwrap_or(&self.gitfs_saltenv_blacklist);
        let base =
            remote.all_saltenvs.as_ref().or(remote.base.as_ref()).unwrap_or(&self.gitfs_base);
        let mut found = IndexMap::from([(BASE.to_owned(), base.clone())]);
        if let Some(reference) = &remote.all_saltenvs {
            found.extend(named.iter().map(|&name| (name.to_owned(), reference.clone())));
        } else if !remote.disable_saltenv_mapping.unwrap_or(self.gitfs_disable_saltenv_mapping) {
            let is_named = |tag: &&String| named.contains(&tag.as_str()) || fits(allowed, tag);
            let names = pins.branches.keys().chain(pins.tags.keys().filter(is_named));
            let names = names.filter(|name| *name != base && *name != BASE);
            found.extend(names.map(|name| (name.clone(), name.clone())));
        }
        for Entry { name, settings } in &self.gitfs_saltenv {
            // It is meant for those remotes that have the branch.
            let reference = settings.reference.clone().filter(|it| pins.commit(it).is_some());
            found.extend(
                reference.filter(|_| remote.all_saltenvs.is_none()).map(|it| (name.clone(), it)),
            );
        }
        for Entry { name, settings } in &remote.saltenv {
            found.extend(settings.reference.clone().map(|it| (name.clone(), it)));
        }
        found.retain(|name, _| (allowed.is_empty() || fits(allowed, name)) && !fits(barred, name));
        found
    }

    /// The remote's own comes first.
    fn mappings<'a>(
        &'a self,
        remote: &'a Remote,
        name: &'a str,
    ) -> impl Iterator<Item = &'a Mapping> + Clone {
        let all = remote.saltenv.iter().chain(&self.gitfs_saltenv);
        all.filter(move |entry| entry.name == name).map(|entry| &entry.settings)
    }
}

impl GitPillar {
    /// Each of `remotes` is at the head of its branch.
    pub fn layout(
        &self,
        remotes: &Value,
        cache: &Cache<'_>,
        chosen: Option<&str>,
    ) -> Result<Layout, String> {
        let mut layout = Layout::new();
        for Entry { name, settings: remote } in Vec::<Entry<PillarRemote>>::from_argument(remotes)?
        {
            let (branch, address) =
                name.split_once(' ').unwrap_or((&self.git_pillar_branch, &name));
            let branch = match (branch, chosen) {
                (CHOSEN, None | Some(BASE)) => &self.git_pillar_base,
                (CHOSEN, Some(chosen)) => chosen,
                _ => branch,
            };
            let repository = cache.open(address.trim())?;
            let heads = repository.fetch()?;
            let commit = heads.commit(branch).or_else(|| heads.commit(remote.fallback.as_ref()?));
            let commit = commit
                .ok_or_else(|| format!("{} has no branch or tag `{branch}`", repository.name))?;
            let root = &remote.root.as_ref().unwrap_or(&self.git_pillar_root).0;
            let checkout = repository.checkout(commit, root, &remote.mountpoint.0)?;
            let checkout = checkout.ok_or_else(|| {
                format!("{} has no folder `{root}` in `{branch}`", repository.name)
            })?;
            let own = if branch == self.git_pillar_base { BASE } else { branch };
            let named =
                remote.env.as_ref().or(self.git_pillar_env.as_ref()).filter(|it| !it.is_empty());
            layout.entry(named.map_or(own, String::as_str).to_owned()).or_default().push(checkout);
        }
        Ok(layout)
    }
}
