//! `pkgrepo.*`

pub mod absent;
pub mod managed;

mod apt;
mod apt_entry;
mod apt_file;
mod apt_stanza;
mod dnf;
mod keys;
mod name;
mod openpgp;

use std::path::PathBuf;

use saltmarsh_host_modules::packages::PackageAction;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments;
use saltmarsh_model::arguments::Url;

use crate::Diff;
use crate::arguments::{Line, Validation, at_most_one, ensure};
use name::Name;

arguments! {
    pub struct Repository {
        /// For apt, the repository's line, such as `deb URL SUITE main`. For dnf and zypper, its id.
        name: Url<Name>,
        /// The repository's file. If another file has it, it is moved. For apt, one that ends in
        /// `.sources` is written in the deb822 form. By default a new repository goes to
        /// /etc/apt/sources.list, or to ID.repo in /etc/yum.repos.d or /etc/zypp/repos.d.
        file: Option<PathBuf>,
        /// Removes all else from `file`.
        clean_file: bool = false,
        /// If false, the repository is listed but turned off.
        enabled: Option<bool>,
        /// The opposite of `enabled`.
        disabled: Option<bool>,
        /// Written with the repository.
        comments: Vec<Line>,
        /// With true, the package lists are fetched as soon as the repository changes.
        /// Otherwise that waits until a package is to be installed.
        refresh | refresh_db: bool = false,
        /// zypper: trusts the key that a new or changed repository is signed with.
        gpgautoimport: bool = false,
        apt: apt::Settings,
        keys: keys::Keys,
        dnf: dnf::Settings,
    }
}

/// The files that list repositories.
pub enum Files {
    Apt(apt::Files),
    Dnf(dnf::Files),
}

impl Repository {
    fn validate(&self) -> Validation {
        at_most_one(&[("enabled", self.enabled.is_some()), ("disabled", self.disabled.is_some())])?;
        ensure(!self.clean_file || self.file.is_some(), "clean_file", "`clean_file` needs `file`")
    }

    fn is_enabled(&self) -> bool {
        self.enabled.unwrap_or(self.disabled != Some(true))
    }

    fn observe(&self, host: &Observer<'_>) -> Result<Files> {
        if host.uses_apt()? {
            return apt::Files::observe(self, host).map(Files::Apt);
        }
        dnf::Files::observe(self, host).map(Files::Dnf)
    }

    fn refreshing(&self, mut diff: Diff) -> Diff {
        if self.refresh && !diff.is_empty() {
            diff.actions.push(Action::Package(PackageAction::Refresh));
        }
        diff
    }
}
