//! Changes to packages.

use indexmap::IndexMap;
use saltmarsh_model::Digest;
use serde::Serialize;

use super::Constraint;
use super::knowledge::Lists;
use super::manager::manager;
use crate::cache::lock;
use crate::files::Contents;
use crate::{Observer, Result};

#[derive(Clone, Debug, Serialize)]
pub enum PackageAction {
    /// One transaction. Without packages, it completes one that was interrupted.
    Install {
        packages: Vec<Selection>,
        options: InstallOptions,
    },
    /// `name=version` removes one of several versions.
    Remove {
        names: Vec<String>,
        purge: bool,
    },
    Hold {
        names: Vec<String>,
        held: bool,
    },
    /// Fetches the package lists.
    Refresh,
}

#[derive(Clone, Debug, Serialize)]
pub struct Selection {
    pub name: String,
    pub version: Constraint,
    /// A package file to install, instead of one from a repository.
    pub file: Option<Contents>,
    /// The version that the lists promised before any refresh. Only a forecast uses it.
    #[serde(skip)]
    pub expected: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct InstallOptions {
    pub refresh: Refresh,
    /// The release to prefer.
    pub release: Option<String>,
    pub skip_recommended: bool,
    pub allow_unsigned: bool,
    pub change_held: bool,
    pub reinstall: bool,
}

/// When the package lists are fetched again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Refresh {
    Never,
    /// Once in a run, and again if a state has changed the manager's configuration.
    #[default]
    Once,
    /// Also if a command has run since, as that may have added a repository.
    AfterCommands,
}

impl PackageAction {
    /// Completes a transaction that was interrupted.
    pub fn completion() -> Self {
        let options = InstallOptions { refresh: Refresh::Never, ..InstallOptions::default() };
        Self::Install { packages: Vec::new(), options }
    }

    pub fn is_completion(&self) -> bool {
        matches!(self, Self::Install { packages, .. } if packages.is_empty())
    }

    pub(crate) fn describe(&self) -> (String, &'static str) {
        let (names, verb) = match self {
            _ if self.is_completion() => {
                (vec!["transaction that was interrupted".into()], "complete")
            }
            Self::Install { packages, .. } => {
                (packages.iter().map(|package| package.name.clone()).collect(), "install")
            }
            Self::Remove { names, purge } => {
                (names.clone(), if *purge { "purge" } else { "remove" })
            }
            Self::Hold { names, held } => (names.clone(), if *held { "hold" } else { "release" }),
            Self::Refresh => (vec!["lists".into()], "refresh"),
        };
        (format!("package {}", names.join(", ")), verb)
    }

    /// Tells one action from another.
    pub(super) fn key(&self) -> Digest {
        postcard::to_stdvec(self).map_or_else(|_| Digest::of(format!("{self:?}")), Digest::of)
    }

    pub(crate) fn perform(&self, host: &Observer<'_>) -> Result<()> {
        let manager = manager()?;
        match self {
            _ if self.is_completion() => manager.complete(host),
            Self::Install { packages, options } => {
                host.refresh_package_lists(options.refresh)?;
                manager.install(packages, options, host)
            }
            Self::Remove { names, purge } => {
                host.ensure_only_named(names)?;
                manager.remove(names, *purge, host)
            }
            Self::Hold { names, held } => manager.hold(names, *held, host),
            Self::Refresh => {
                *lock(&host.host.packages.lists) = Lists::Stale;
                let failure = host.fetch_package_lists()?;
                failure.filter(|_| !manager.may_skip_unreachable(host)).map_or(Ok(()), Err)
            }
        }
    }
}

/// What is to be installed and what removed, once `earlier` and then `packages` are asked for.
pub(super) fn net_requests(
    earlier: &[PackageAction],
    packages: &[Selection],
) -> (Vec<Selection>, Vec<String>) {
    let mut requests = IndexMap::new();
    let installs = |package: &Selection| (package.name.clone(), Some(package.clone()));
    for action in earlier {
        match action {
            PackageAction::Install { packages, .. } => {
                requests.extend(packages.iter().map(installs))
            }
            PackageAction::Remove { names, .. } => {
                requests.extend(names.iter().map(|name| (name.clone(), None)));
            }
            PackageAction::Hold { .. } | PackageAction::Refresh => {}
        }
    }
    requests.extend(packages.iter().map(installs));
    let removals = requests.iter().filter(|(_, wanted)| wanted.is_none());
    let removals = removals.map(|(name, _)| name.clone()).collect();
    (requests.into_values().flatten().collect(), removals)
}
