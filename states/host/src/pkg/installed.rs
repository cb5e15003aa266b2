use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::arguments::{ArgumentError, FromArgument};
use saltmarsh_model::{Failure, Value, arguments};

use super::installation::{Installation, Observed};
use super::request::{Request, Version, only_entry, package_name};
use crate::arguments::{Validation, at_most_one};
use crate::sources::{Source, SourceHash, Sources};
use crate::{Controller, Diff, Report, State};

arguments! {
    /// Installs packages.
    ///
    /// It never asks a question, keeps configuration files that were edited, and waits if
    /// another program holds the package lock. A virtual package counts as installed if any
    /// package provides it. A run of dpkg that was interrupted is completed first. A repository
    /// that cannot be reached is left out, and named in the result.
    ///
    /// ```yaml
    /// tools:
    ///   pkg.installed:
    ///     - pkgs:
    ///       - curl
    ///       - nginx: 1.22*
    /// ```
    pub struct Installed {
        /// The package, unless `pkgs` or `sources` is given.
        name: String,
        /// Its version: `1.2-1`, `1.2*`, `>=1.2,<2` or `latest`. An epoch counts only if given.
        version: Option<Version>,
        /// Several packages, installed in one transaction.
        pkgs: Option<Vec<Request>>,
        /// Package files. Each is installed unless the host has that version of its package.
        sources: Vec<PackageFile>,
        /// A version newer than the one asked for will do too.
        allow_updates: bool = false,
        installation: Installation,
    }
}

#[derive(Clone, Debug)]
pub struct PackageFile {
    name: String,
    source: Source,
}

impl FromArgument for PackageFile {
    const MARK: Option<saltmarsh_model::arguments::Mark> = Source::MARK;

    fn kind() -> String {
        "{name: source}".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let (name, source) = only_entry(value)?;
        Ok(Self { name: package_name(name)?, source: Source::from_argument(source)? })
    }
}

impl Installed {
    fn requests(&self) -> std::result::Result<Vec<Request>, ArgumentError> {
        let mut requests = Request::all(&self.name, self.version.as_ref(), self.pkgs.as_ref())?;
        for request in requests.iter_mut().filter(|_| self.allow_updates) {
            if let Version::Meeting(constraint) = &mut request.version {
                constraint.allow_newer();
            }
        }
        Ok(requests)
    }
}

impl State for Installed {
    const NAME: &'static str = "pkg.installed";
    /// One for each of `sources`.
    type Supplied = Vec<Sources>;
    type Observed = Observed;

    fn validate(&self) -> Validation {
        at_most_one(&[("pkgs", self.pkgs.is_some()), ("sources", !self.sources.is_empty())])?;
        if self.sources.is_empty() { self.requests().map(drop) } else { Ok(()) }
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Vec<Sources>> {
        let supply = |file: &PackageFile| {
            let sources = std::slice::from_ref(&file.source);
            Sources::supply(sources, &SourceHash::none(), None, controller)
        };
        self.sources.iter().map(supply).collect()
    }

    fn observe(&self, files: &Vec<Sources>, host: &Observer<'_>) -> Result<Observed> {
        if self.sources.is_empty() {
            return self.installation.observe(&self.requests()?, host);
        }
        let names: Vec<&String> = self.sources.iter().map(|file| &file.name).collect();
        let contents = |index: usize| {
            let sources =
                files.get(index).ok_or_else(|| Failure::new("a source was not supplied"))?;
            Ok(sources.find(host)?.contents)
        };
        self.installation.observe_files(&names, contents, self.allow_updates, host)
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        Ok(self.installation.diff(observed, "installed"))
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        super::transact(diff, host)
    }
}
