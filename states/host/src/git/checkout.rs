//! What `git.latest` and `git.cloned` have in common.

use std::path::PathBuf;

use saltmarsh_host_modules::files::{Access, LastLink, Located};
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::{RunAs, Url};
use saltmarsh_model::{Failure, arguments};

use super::{git, within};
use crate::Diff;
use crate::arguments::{Line, Ownership};
use crate::changes::shown;
use crate::editing::Steps;

arguments! {
    pub struct Checkout {
        /// The repository's URL.
        name: Url<Line>,
        /// The folder of the working copy.
        target: PathBuf,
        /// The user to run git as.
        user: RunAs<Option<String>>,
        /// Private SSH keys on the host, to reach the repository with.
        identity: Vec<String>,
    }
}

/// The folder of a working copy, and git as it is to be run.
pub struct Place {
    pub git: Command,
    folder: Located,
    pub is_repository: bool,
    /// What is in a folder that is no repository.
    strays: Vec<PathBuf>,
    new_folder: Access,
}

impl Checkout {
    pub fn observe(&self, host: &Observer<'_>) -> Result<Place> {
        let mut git = git(self.user.as_deref(), host)?;
        if !self.identity.is_empty() {
            // git has a shell read this variable.
            let keys = self.identity.iter().flat_map(|key| ["-i", key]);
            let ssh = shlex::try_join(["ssh", "-oIdentitiesOnly=yes"].into_iter().chain(keys));
            git = git.env(
                "GIT_SSH_COMMAND",
                ssh.map_err(|it| Failure::new(format!("`identity`: {it}")))?,
            );
        }
        let folder = host.locate(&self.target, LastLink::Follow)?.expect_folder()?;
        let is_repository = host.exists(&folder.path.join(".git"))?;
        let is_foreign = folder.entry.is_some() && !is_repository;
        let strays = if is_foreign { host.walk(&folder.path, Some(1))? } else { Vec::new() };
        let strays = strays.into_iter().map(|(path, _)| path).collect();
        let new_folder =
            Ownership { user: self.user.0.clone(), group: None }.access_with_own_group(host)?;
        Ok(Place { git, folder, is_repository, strays, new_folder })
    }

    /// The URL without a password that it may hold.
    pub fn shown_url(url: &str) -> String {
        let parts =
            url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?)));
        match parts {
            Some((scheme, (_, place))) if scheme.starts_with("http") => {
                format!("{scheme}://{place}")
            }
            _ => url.to_owned(),
        }
    }

    /// Clones with `options`. With `force`, what is in the way is removed first.
    pub fn clone_into(&self, place: &Place, options: &[String], force: bool) -> Result<Diff> {
        let (Place { folder, strays, .. }, mut steps) = (place, Steps::default());
        let (url, target) = (Self::shown_url(&self.name), shown(&self.target));
        if !strays.is_empty() && (!force || folder.path.parent().is_none()) {
            return Err(Failure::new(format!(
                "{target} is not empty, and is not a git repository"
            )));
        }
        strays.iter().for_each(|path| steps.remove(path));
        if folder.entry.is_none() {
            steps.make_parents(folder, Some(&place.new_folder))?;
            steps.make_folder(&folder.path, &place.new_folder);
        }
        let clone = place.git.clone().args(["clone", "--quiet"]).args(options);
        steps.push(Action::Run(clone.args(["--", &self.name]).arg(&folder.path)));
        steps.changes.set("new", format!("{url} => {target}"));
        Ok(steps.finish(&format!("clone {url} into"), &self.target))
    }
}

impl Place {
    pub fn command(&self, arguments: &[&str]) -> Command {
        within(&self.folder.path, &self.git).args(arguments)
    }

    /// What git prints, or `None` if it answers with "no". Anything else is an error.
    pub fn ask(&self, arguments: &[&str], host: &Observer<'_>) -> Result<Option<String>> {
        let command = self.command(arguments);
        match host.probe(&command)? {
            output if output.code() == 1 => Ok(None),
            output => Ok(Some(output.checked(&command)?.stdout_text())),
        }
    }

    /// `None` if the head is detached.
    pub fn branch(&self, host: &Observer<'_>) -> Result<Option<String>> {
        self.ask(&["symbolic-ref", "--quiet", "--short", "HEAD"], host)
    }

    pub fn commit(&self, rev: &str, host: &Observer<'_>) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--quiet", "--verify", &format!("{rev}^{{commit}}")], host)
    }
}
