//! `pip.*`

pub mod installed;
pub mod removed;

mod installation;
mod requirement;
mod version;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Kind, LastLink};
use saltmarsh_host_modules::process::{Command, Setting};
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};
use serde::Deserialize;

pub use installation::{Installation, Wanted};

use crate::changes::old_and_new;
use crate::sources::{Source, Sources};
use crate::{Diff, Report};
use requirement::canonical;

arguments! {
    pub struct Environment {
        /// A virtualenv, or the path of a pip. By default that of the host's `python3`.
        bin_env: Option<PathBuf>,
        /// An older name of `bin_env`, which counts more.
        pip_bin: Option<PathBuf>,
        setting: Setting,
    }
}

impl Environment {
    fn pip(&self, host: &Observer<'_>) -> Result<Pip> {
        let Some(path) = self.bin_env.as_ref().or(self.pip_bin.as_ref()) else {
            return Pip::of_python("python3".as_ref(), &self.setting, host);
        };
        match host.entry(path, LastLink::Follow)? {
            None => Err(Failure::missing(format!("{} does not exist", path.display()))),
            Some(entry) if entry.kind == Kind::Folder => {
                Pip::of_python(&path.join("bin/python"), &self.setting, host)
            }
            Some(_)
                if path
                    .file_name()
                    .is_some_and(|it| it.as_encoded_bytes().starts_with(b"python")) =>
            {
                Pip::of_python(path, &self.setting, host)
            }
            Some(_) => Pip::new(Command::new(path), &self.setting, host),
        }
    }
}

/// Versions, by canonical name.
type Packages = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Pip(Command);

impl Pip {
    pub fn of_python(python: &Path, setting: &Setting, host: &Observer<'_>) -> Result<Self> {
        Self::new(Command::new(python).args(["-m", "pip"]), setting, host)
    }

    fn new(command: Command, setting: &Setting, host: &Observer<'_>) -> Result<Self> {
        let command =
            command.env("LC_ALL", "C.UTF-8").args(["--no-input", "--disable-pip-version-check"]);
        setting.apply(command, host).map(Self)
    }

    fn command(&self, verb: &str) -> Command {
        self.0.clone().arg(verb)
    }

    /// What `pip list` prints with `options`. With `--outdated`, the versions are the newer ones.
    fn list(&self, options: &[String], host: &Observer<'_>) -> Result<Packages> {
        #[derive(Deserialize)]
        struct Row {
            name: String,
            version: String,
            latest_version: Option<String>,
        }
        let list = self.command("list").args(["--format=json", "--no-cache-dir"]).args(options);
        let output = host.probe(&list.env("PYTHONDONTWRITEBYTECODE", "1"))?;
        if !output.success() {
            return Err(Failure::missing(format!("cannot run pip: {}", output.complaint())));
        }
        let rows: Vec<Row> = serde_json::from_slice(&output.stdout).map_err(|error| {
            Failure::new(format!("cannot read pip's list of packages: {error}"))
        })?;
        Ok(rows
            .into_iter()
            .map(|it| (canonical(&it.name), it.latest_version.unwrap_or(it.version)))
            .collect())
    }

    /// The pip that an action of ours runs.
    fn behind(action: &Action) -> Option<Self> {
        let command = match action {
            Action::Run(command) => command,
            Action::Script(staged) => &staged.command,
            _ => return None,
        };
        let verb = command.arguments.iter().position(|it| it == "install" || it == "uninstall")?;
        let mut pip = command.clone();
        pip.arguments.truncate(verb);
        Some(Self(pip))
    }
}

/// Performs the diff, and reports what pip really changed, dependencies included.
pub fn transact(diff: Diff, host: &Actor<'_>) -> Result<Report> {
    let mut changes = Map::new();
    for action in &diff.actions {
        let Some(pip) = Pip::behind(action) else {
            host.perform(action)?;
            continue;
        };
        let before = pip.list(&[], &host.observer)?;
        let result = host.perform(action);
        let after = pip.list(&[], &host.observer)?;
        for name in BTreeSet::from_iter(before.keys().chain(after.keys())) {
            let [old, new] = [&before, &after].map(|it| it.get(name).cloned().unwrap_or_default());
            if old != new {
                changes.set(name, old_and_new(old, new));
            }
        }
        result.map_err(|failure| failure.with_changes(changes.clone()))?;
    }
    let mut all = diff.changes;
    all.extend(changes);
    Ok(Report { comment: diff.comment, changes: all })
}

/// The lines of a requirements file that say something.
fn lines_of(
    requirements: &Sources,
    source: Option<&Source>,
    host: &Observer<'_>,
) -> Result<Vec<String>> {
    if source.is_none() {
        return Ok(Vec::new());
    }
    let text = host.read(&requirements.find(host)?.contents)?;
    let text = String::from_utf8_lossy(&text).replace("\\\n", " ");
    let lines = text.lines().map(|line| line.split(" #").next().unwrap_or_default().trim());
    Ok(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(Into::into).collect())
}
