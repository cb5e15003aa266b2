//! What `pip.installed` and `virtualenv.managed` have in common.

use std::path::PathBuf;

use saltmarsh_host_modules::files::{Contents, StagedCommand};
use saltmarsh_host_modules::process::Variables;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::Url;
use saltmarsh_model::{Failure, Map, arguments};

use super::requirement::Requirement;
use super::{Packages, Pip, lines_of};
use crate::arguments::{Line, Validation, Word, ensure};
use crate::changes::old_and_new;
use crate::sources::{Source, Sources};
use crate::{Controller, Diff};

arguments! {
    pub struct Installation {
        /// Several requirements, installed together.
        pkgs | pip_pkgs: Url<Option<Vec<Line>>>,
        /// Requirements files.
        requirements: Vec<Source>,
        /// A folder to install into, instead of the environment. pip never replaces what is there.
        target: Option<PathBuf>,
        /// Installs the newest version that meets each requirement.
        upgrade | pip_upgrade: bool = false,
        /// With `upgrade`, installs the packages again on every run.
        force_reinstall: bool = false,
        /// Overwrites what is installed, rather than removing it first.
        ignore_installed | pip_ignore_installed: bool = false,
        /// Leaves out dependencies.
        no_deps: bool = false,
        /// Keeps no cache of downloads.
        no_cache_dir | pip_no_cache_dir: bool = false,
        /// Packages that are built from source, or `:all:`.
        no_binary: Vec<Word>,
        /// The index to use.
        index_url: Url<Option<Word>>,
        /// Further indexes.
        extra_index_url: Url<Vec<Word>>,
        /// Uses no index, but only `find_links`.
        no_index: bool = false,
        /// Folders or pages with package files.
        find_links: Url<Vec<Line>>,
        /// Takes versions that are not final, too.
        pre_releases: bool = false,
        /// Hosts that need no valid certificate.
        trusted_host: Vec<Word>,
        /// The proxy to use.
        proxy: Url<Option<Word>>,
        /// Environment variables for pip.
        env_vars: Vec<Variables>,
        /// Further options of `pip install`, such as `--break-system-packages`.
        extra_args: Url<Vec<Line>>,
    }
}

/// What pip has to do.
pub struct Wanted {
    pip: Pip,
    given: Vec<String>,
    files: Vec<Contents>,
    changes: Map,
    /// Only pip can tell whether some requirement is met.
    undecided: bool,
}

impl Installation {
    pub fn validate(&self, name: Option<&Line>) -> Validation {
        let is_option = self.given(name).iter().any(|it| it.is_empty() || it.starts_with('-'));
        ensure(!is_option, "name", "a requirement can neither be empty nor start with -")
    }

    pub fn supply(&self, controller: &dyn Controller) -> Result<Vec<Sources>> {
        self.requirements.iter().map(|file| Sources::optional(Some(file), controller)).collect()
    }

    fn given(&self, name: Option<&Line>) -> Vec<String> {
        let name = name.filter(|_| self.pkgs.is_none() && self.requirements.is_empty());
        self.pkgs.iter().flatten().chain(name).map(Line::to_string).collect()
    }

    /// The options that say where packages come from.
    fn index_options(&self) -> Vec<String> {
        let valued = |flag: &'static str| move |value: &str| format!("--{flag}={value}");
        let flags = [("--no-index", self.no_index), ("--pre", self.pre_releases)];
        (flags.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_owned()))
            .chain(self.index_url.as_deref().map(valued("index-url")))
            .chain(self.extra_index_url.iter().map(|it| valued("extra-index-url")(it)))
            .chain(self.find_links.iter().map(|it| valued("find-links")(it)))
            .chain(self.trusted_host.iter().map(|it| valued("trusted-host")(it)))
            .chain(self.proxy.as_deref().map(valued("proxy")))
            .collect()
    }

    /// `is_new` says that the environment is yet to be made, so its pip cannot be asked.
    pub fn observe(
        &self,
        name: Option<&Line>,
        (mut pip, is_new): (Pip, bool),
        requirements: &[Sources],
        host: &Observer<'_>,
    ) -> Result<Wanted> {
        pip.0.env.extend(self.env_vars.iter().flat_map(|variables| variables.0.clone()));
        let (given, mut listed) = (self.given(name), Vec::new());
        for (supplied, file) in requirements.iter().zip(&self.requirements) {
            listed.extend(lines_of(supplied, Some(file), host)?);
        }
        let place = Vec::from_iter(self.target.iter().map(|it| format!("--path={}", it.display())));
        let list = |options: &[String], is_needed: bool| match is_needed && !is_new {
            true => pip.list(&[options, &place].concat(), host),
            false => Ok(Packages::new()),
        };
        let installed = list(&[], !given.is_empty() || !listed.is_empty())?;
        let outdated = [self.index_options(), vec!["--outdated".into()]].concat();
        let newer = list(&outdated, self.upgrade && !installed.is_empty())?;
        let (mut changes, mut undecided) = (Map::new(), false);
        for text in given.iter().chain(&listed) {
            let Some(requirement) = Requirement::parse(text) else {
                undecided = true;
                continue;
            };
            let old = installed.get(&requirement.name).cloned().unwrap_or_default();
            let new = match newer.get(&requirement.name) {
                Some(newest) if requirement.admits(newest) => newest,
                _ if !requirement.is_met_in(&installed)
                    || (self.force_reinstall && self.upgrade) =>
                {
                    text
                }
                // Some version short of the newest may be an upgrade that fits.
                newest => {
                    undecided |= newest.is_some() && !text.contains("==");
                    continue;
                }
            };
            if let Some(target) = self.target.as_ref().filter(|_| !old.is_empty()) {
                let (name, target) = (requirement.name, target.display());
                return Err(Failure::new(format!(
                    "pip cannot replace {name} {old} in {target}; remove that folder first"
                )));
            }
            changes.set(&requirement.name, old_and_new(old, new));
        }
        Ok(Wanted {
            pip,
            given,
            files: requirements_files(requirements, host)?,
            changes,
            undecided,
        })
    }

    pub fn diff(&self, Wanted { pip, given, files, changes, undecided }: Wanted) -> Diff {
        if changes.is_empty() && !undecided {
            return Diff::unchanged("the requirements are met");
        }
        let flags = [
            ("--upgrade", self.upgrade),
            ("--force-reinstall", self.force_reinstall),
            ("--ignore-installed", self.ignore_installed),
            ("--no-deps", self.no_deps),
            ("--no-cache-dir", self.no_cache_dir),
        ];
        let mut command = (pip.command("install").args(self.index_options()))
            .args(flags.into_iter().filter_map(|(flag, is_on)| is_on.then_some(flag)))
            .args(self.no_binary.iter().map(|names| format!("--no-binary={names}")))
            .args(self.extra_args.iter().map(Line::to_string))
            .args(self.target.iter().map(|it| format!("--target={}", it.display())))
            .args(given);
        let mut staged = None;
        for file in files {
            match file {
                // It is read where it lies, as it may name files beside it.
                Contents::File(path, _) => command = command.arg("-r").arg(path),
                contents => staged = Some(contents),
            }
        }
        let action = match staged {
            None => Action::Run(command),
            Some(contents) => {
                let (command, suffix) = (command.arg("-r"), ".txt".into());
                Action::Script(StagedCommand { command, contents, suffix, folder: None })
            }
        };
        Diff { undecided, ..Diff::change("install with pip", changes, vec![action]) }
    }
}

/// A command can be given one temporary file, so those that are not on the host are joined.
fn requirements_files(requirements: &[Sources], host: &Observer<'_>) -> Result<Vec<Contents>> {
    let files =
        requirements.iter().map(|it| Ok(it.find(host)?.contents)).collect::<Result<Vec<_>>>()?;
    let (mut files, mut sent): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|it| matches!(it, Contents::File(..)));
    if sent.len() > 1 {
        let texts = sent.iter().map(|it| host.read(it)).collect::<Result<Vec<_>>>()?;
        sent = vec![Contents::Bytes(texts.join(&b'\n'))];
    }
    files.extend(sent);
    Ok(files)
}
