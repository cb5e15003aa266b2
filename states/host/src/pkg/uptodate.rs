use saltmarsh_host_modules::packages::{Constraint, Selection, Upgrade};
use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::{Failure, arguments};

use super::completion::Completion;
use super::installation::{Installation, Observed};
use super::request::{Request, Version};
use super::{mention, standing};
use crate::arguments::{Validation, ensure};
use crate::{Diff, Report, State};

arguments! {
    /// Upgrades every package, as `apt-get upgrade`, `dnf upgrade` or `zypper update` does.
    ///
    /// Held packages stay. As in Salt, the lists are fetched only with `refresh: true`.
    ///
    /// ```yaml
    /// patches:
    ///   pkg.uptodate:
    ///     - refresh: true
    /// ```
    pub struct UpToDate {
        /// Only names the state.
        name: String,
        /// Upgrades only these, if they are installed.
        pkgs: Option<Vec<Request>>,
        /// For apt and zypper, `dist-upgrade`, which may also install and remove packages.
        dist_upgrade: bool = false,
        installation: Installation,
    }
}

impl UpToDate {
    fn installation(&self) -> Installation {
        Installation {
            refresh: self.installation.refresh.or(Some(false)),
            ..self.installation.clone()
        }
    }
}

impl State for UpToDate {
    const NAME: &'static str = "pkg.uptodate";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        let Installation { hold, update_holds, reinstall, .. } = &self.installation;
        for (name, is_given) in
            [("hold", hold.is_some()), ("update_holds", *update_holds), ("reinstall", *reinstall)]
        {
            ensure(!is_given, name, &format!("pkg.uptodate does not take `{name}`"))?;
        }
        let unversioned = self.pkgs.iter().flatten().all(|it| it.version == Version::default());
        ensure(unversioned, "pkgs", "pkg.uptodate takes no versions; pkg.installed does")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        let (installation, inventory) = (self.installation(), host.packages()?);
        if let Some(requests) = &self.pkgs {
            let free = requests
                .iter()
                .filter(|it| inventory.installed(&it.name).is_some_and(|it| !it.held));
            let latest = free.map(|it| Request { version: Version::Latest, ..it.clone() });
            return installation.observe(&Vec::from_iter(latest), host);
        }
        installation.tune(
            Some(if self.dist_upgrade { Upgrade::Distribution } else { Upgrade::Plain }),
            host,
        );
        let completion = Completion::observe(|_, _| false, host)?;
        let (changes, undecided) = match host.package_upgrades(&installation.options()) {
            Err(_) if completion.is_due() => (Vec::new(), true),
            found => found?,
        };
        let mut observed = Observed {
            undecided,
            completion,
            names: vec!["all packages".into()],
            ..Observed::default()
        };
        for change in changes {
            let old = standing(inventory.get(&change.name));
            match change.version.clone() {
                None => observed.consequences.push((change, old)),
                Some(new) => {
                    let version = Constraint::parse(&new).map_err(Failure::new)?;
                    observed.wanted.push((
                        Selection { name: change.name, version, file: None, expected: Some(new) },
                        old,
                    ));
                }
            }
        }
        if installation.refresh == Some(true) {
            observed.unreachable = host.unreachable_repositories();
        }
        if observed.wanted.is_empty()
            && !observed.unreachable.is_empty()
            && !host.package_sources_may_change()
        {
            return Err(Failure::new(mention(
                "cannot tell whether there are upgrades".into(),
                &observed.unreachable,
            )));
        }
        Ok(observed)
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        Ok(self.installation().diff(observed, "up to date"))
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        super::transact(diff, host)
    }
}
