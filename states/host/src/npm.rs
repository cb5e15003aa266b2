//! `npm.*`

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use saltmarsh_host_modules::process::{Command, Setting};
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::arguments::Url;
use saltmarsh_model::{Failure, Map, arguments};
use serde::Deserialize;

use crate::arguments::{Line, Validation, Word, ensure};
use crate::changes::old_and_new;
use crate::{Diff, Report, State};

/// Versions, by name.
type Packages = BTreeMap<String, String>;

arguments! {
    pub struct Place {
        /// The project's folder. Without one, packages are global.
        dir: Option<PathBuf>,
        setting: Setting,
    }
}

#[derive(Clone)]
pub struct Npm(Command);

impl Place {
    fn npm(&self, host: &Observer<'_>) -> Result<Npm> {
        // Without `--prefix`, npm would take a project further up for this one.
        let place =
            self.dir.as_ref().map_or("--global".into(), |it| format!("--prefix={}", it.display()));
        let npm = Command::new("npm").args(["--no-update-notifier", "--logs-max=0", &place]);
        let setting =
            Setting { cwd: self.dir.clone().or(self.setting.cwd.clone()), ..self.setting.clone() };
        setting.apply(npm, host).map(Npm)
    }

    fn subject(&self, name: &str) -> String {
        let place = self.dir.as_ref().map(|dir| format!(" in {}", dir.display()));
        format!("npm package {name}{}", place.unwrap_or_default())
    }

    /// Performs the diff, and reports what npm really changed.
    fn transact(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        if diff.actions.is_empty() {
            return diff.perform(host);
        }
        let npm = self.npm(&host.observer)?;
        let before = npm.list(None, &host.observer)?;
        let result = diff.actions.iter().try_for_each(|action| host.perform(action));
        let (after, mut changes) = (npm.list(None, &host.observer)?, diff.changes);
        if result.is_err() {
            changes = Map::new();
        }
        for name in BTreeSet::from_iter(before.keys().chain(after.keys())) {
            let [old, new] = [&before, &after].map(|it| it.get(name).cloned().unwrap_or_default());
            if old != new {
                changes.set(name, old_and_new(old, new));
            }
        }
        result.map_err(|failure| failure.with_changes(changes.clone()))?;
        Ok(Report { comment: diff.comment, changes })
    }
}

impl Npm {
    /// All that is installed, or what meets a requirement such as `a@^2`.
    fn list(&self, requirement: Option<&str>, host: &Observer<'_>) -> Result<Packages> {
        #[derive(Deserialize)]
        struct Node {
            version: Option<String>,
            #[serde(default)]
            dependencies: BTreeMap<String, Node>,
        }
        // It exits with 1 if nothing matches, or anything is amiss with the project.
        let output = host
            .probe(&self.0.clone().args(["ls", "--json", "--depth=0", "--"]).args(requirement))?;
        let root: Node = serde_json::from_slice(&output.stdout).map_err(|_| {
            Failure::new(format!("cannot list npm's packages: {}", output.complaint()))
        })?;
        Ok(root
            .dependencies
            .into_iter()
            .filter_map(|(name, it)| Some((name, it.version?)))
            .collect())
    }
}

/// The name and the range of `name@range`, or `None` if only npm can tell what is meant: a URL, a
/// path or a tag.
fn parse(requirement: &str) -> Option<(&str, Option<&str>)> {
    let (name, range) = match requirement.rsplit_once('@') {
        Some((name, range)) if !name.is_empty() => (name, Some(range)),
        _ => (requirement, None),
    };
    let slashes = usize::from(name.starts_with('@'));
    let is_name = !name.starts_with('.')
        && !name.contains(':')
        && name.matches('/').count() == slashes
        && !name.ends_with(".tgz");
    let is_range = |it: &str| it.starts_with(|c: char| c.is_ascii_digit() || "^~<>=*".contains(c));
    (is_name && range.is_none_or(is_range)).then_some((name, range))
}

arguments! {
    /// Installs packages with npm.
    ///
    /// For a URL, a path or a tag such as `@latest`, npm runs every time, and only real changes are
    /// reported.
    ///
    /// ```yaml
    /// yarn@1.22.22:
    ///   npm.installed
    /// ```
    pub struct Installed {
        /// The package, with `@` and a version or a range if it matters.
        name: Url<Line>,
        /// Several packages, instead of `name`.
        pkgs: Url<Option<Vec<Line>>>,
        /// The registry to use.
        registry: Url<Option<Word>>,
        /// Installs the packages on every run.
        force_reinstall: bool = false,
        place: Place,
    }
}

impl Installed {
    fn requirements(&self) -> &[Line] {
        self.pkgs.as_deref().unwrap_or(std::slice::from_ref(&self.name))
    }
}

impl State for Installed {
    const NAME: &'static str = "npm.installed";
    type Supplied = ();
    /// Each requirement that may not be met, with the version that is there.
    type Observed = (Npm, Vec<(String, String)>);

    fn validate(&self) -> Validation {
        ensure(
            self.requirements().iter().all(|it| !it.is_empty()),
            "name",
            "a package needs a name",
        )
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let npm = self.place.npm(host)?;
        let (installed, mut open) = (npm.list(None, host)?, Vec::new());
        for requirement in self.requirements() {
            let mut old = None;
            if let Some((name, range)) = parse(requirement) {
                // As a requirement that the package is known to meet.
                let known = host.setting(&self.place.subject(name), || {
                    Ok(installed.get(name).map(|version| format!("{name}@{version}")))
                })?;
                old = installed.get(name).filter(|_| known.is_some());
                let is_met = known.is_some_and(|known| range.is_none() || known == **requirement)
                    || old.is_some() && npm.list(Some(requirement), host)?.contains_key(name);
                if is_met && !self.force_reinstall {
                    continue;
                }
            }
            open.push((requirement.to_string(), old.cloned().unwrap_or_default()));
        }
        Ok((npm, open))
    }

    fn diff(&self, (Npm(npm), open): Self::Observed) -> Result<Diff> {
        let mut diff = Diff::unchanged("the packages are installed");
        let install = npm.args(["install", "--no-audit", "--no-fund"]);
        let install = install.args(self.registry.as_deref().map(|it| format!("--registry={it}")));
        for (requirement, old) in &open {
            diff.comment = "install with npm".into();
            let command = install.clone().args(["--", requirement]);
            diff.actions.push(match parse(requirement) {
                Some((name, range)) => {
                    diff.changes.set(name, old_and_new(old, range.unwrap_or("installed")));
                    Action::assign_with_effects(
                        self.place.subject(name),
                        Some(requirement.clone()),
                        command,
                    )
                }
                None => {
                    diff.undecided = true;
                    Action::Run(command)
                }
            });
        }
        Ok(diff)
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        self.place.transact(diff, host)
    }
}

arguments! {
    /// Removes a package that npm has installed.
    ///
    /// ```yaml
    /// left-pad:
    ///   npm.removed
    /// ```
    pub struct Removed {
        /// The package.
        name: Word,
        place: Place,
    }
}

impl State for Removed {
    const NAME: &'static str = "npm.removed";
    type Supplied = ();
    type Observed = (Npm, Option<String>);

    fn validate(&self) -> Validation {
        ensure(
            matches!(parse(&self.name), Some((_, None))),
            "name",
            "give the package's name alone",
        )
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let npm = self.place.npm(host)?;
        let find = || Ok(npm.list(None, host)?.remove(&*self.name));
        let version = host.setting(&self.place.subject(&self.name), find)?;
        Ok((npm, version))
    }

    fn diff(&self, (Npm(npm), version): Self::Observed) -> Result<Diff> {
        let name = &*self.name;
        let Some(version) = version else {
            return Ok(Diff::unchanged(format!("{name} is not installed")));
        };
        let command = npm.args(["uninstall", "--no-audit", "--no-fund", "--", name]);
        let remove = Action::assign_with_effects(self.place.subject(name), None::<String>, command);
        let changes = Map::new().with(name, old_and_new(version, ""));
        Ok(Diff::change(format!("remove {name}"), changes, vec![remove.removing()]).destructive())
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        self.place.transact(diff, host)
    }
}

arguments! {
    /// Installs what a project's package.json asks for, if any of it is missing.
    ///
    /// ```yaml
    /// /srv/app:
    ///   npm.bootstrap
    /// ```
    pub struct Bootstrap {
        /// The project's folder.
        name: PathBuf,
        /// Has no effect: npm's output is shown only if it fails.
        silent: bool = true,
        setting: Setting,
    }
}

impl Bootstrap {
    fn place(&self) -> Place {
        Place { dir: Some(self.name.clone()), setting: self.setting.clone() }
    }
}

impl State for Bootstrap {
    const NAME: &'static str = "npm.bootstrap";
    type Supplied = ();
    /// With whether all is there.
    type Observed = (Npm, bool);

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let (npm, manifest) = (self.place().npm(host)?, self.name.join("package.json"));
        let wanted = host.read_file(&manifest)?;
        let wanted = wanted
            .ok_or_else(|| Failure::missing(format!("{} does not exist", manifest.display())))?;
        // npm sees the disk, and not what a dry run has planned.
        let is_complete = std::fs::read(&manifest).is_ok_and(|on_disk| on_disk == wanted)
            && host.probe(&npm.0.clone().args(["ls", "--all"]))?.success();
        Ok((npm, is_complete))
    }

    fn diff(&self, (Npm(npm), is_complete): Self::Observed) -> Result<Diff> {
        if is_complete {
            return Ok(Diff::unchanged("the packages are installed"));
        }
        let install = Action::Run(npm.args(["install", "--no-audit", "--no-fund"]));
        Ok(Diff { undecided: true, ..Diff::change("install with npm", Map::new(), vec![install]) })
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        self.place().transact(diff, host)
    }
}
