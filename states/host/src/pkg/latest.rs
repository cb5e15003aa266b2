use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::arguments;
use saltmarsh_model::arguments::ArgumentError;

use super::installation::{Installation, Observed};
use super::request::{Request, Version};
use crate::arguments::{Validation, ensure};
use crate::{Diff, Report, State};

arguments! {
    /// Installs packages, or upgrades them to the newest version on offer.
    ///
    /// To learn which that is, even a dry run asks the repositories, unless `refresh` is false.
    /// It leaves the host's package lists as they are. If there is nothing to install but a
    /// repository cannot be reached, the state fails. With dnf, a repository's `priority` counts
    /// before the version.
    ///
    /// ```yaml
    /// ca-certificates:
    ///   pkg.latest
    /// ```
    pub struct Latest {
        /// The package, unless `pkgs` is given.
        name: String,
        /// Several packages, installed in one transaction.
        pkgs: Option<Vec<Request>>,
        /// Leaves out the packages that are not installed.
        only_upgrade: bool = false,
        installation: Installation,
    }
}

impl Latest {
    fn requests(&self) -> std::result::Result<Vec<Request>, ArgumentError> {
        let requests = Request::all(&self.name, None, self.pkgs.as_ref())?;
        let unversioned = requests.iter().all(|request| request.version == Version::default());
        ensure(unversioned, "pkgs", "pkg.latest takes no versions; pkg.installed does")?;
        Ok(requests.into_iter().map(|it| Request { version: Version::Latest, ..it }).collect())
    }
}

impl State for Latest {
    const NAME: &'static str = "pkg.latest";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        self.requests().map(drop)
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        let (mut requests, inventory) = (self.requests()?, host.packages()?);
        requests.retain(|it| !self.only_upgrade || inventory.installed(&it.name).is_some());
        self.installation.observe(&requests, host)
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        Ok(self.installation.diff(observed, "up to date"))
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        super::transact(diff, host)
    }
}
