//! `pkg.held` and `pkg.unheld`

use saltmarsh_host_modules::packages::PackageAction;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, Map, arguments};

use super::request::{Request, Version};
use crate::arguments::Validation;
use crate::changes::old_and_new;
use crate::{Diff, State};

arguments! {
    pub struct Packages {
        /// The package, unless `pkgs` is given.
        name: String,
        /// Several packages.
        pkgs: Option<Vec<Request>>,
    }
}

/// What has to be held, and what released.
pub type Due = [Vec<String>; 2];

impl Packages {
    fn names(&self) -> std::result::Result<Vec<String>, ArgumentError> {
        let name = |request: Request| match request.version == Version::default() {
            true => Ok(request.name),
            false => Err(ArgumentError::new(
                "pkgs",
                "a version is held by pkg.installed, with `hold: true`",
            )),
        };
        Request::all(&self.name, None, self.pkgs.as_ref())?.into_iter().map(name).collect()
    }
}

fn held(host: &Observer<'_>) -> Result<Vec<String>> {
    Ok(host.packages()?.0.iter().filter(|(_, it)| it.held).map(|(name, _)| name.clone()).collect())
}

fn diff([hold, release]: Due) -> Diff {
    let part = |names: Vec<String>, held: bool| {
        let (verb, old, new) =
            if held { ("hold", "install", "hold") } else { ("release", "hold", "install") };
        let changes = Map::from_iter(names.iter().map(|name| (name, old_and_new(old, new))));
        let comment = format!("{verb} {}", names.join(", "));
        Diff::change(comment, changes, vec![Action::Package(PackageAction::Hold { names, held })])
    };
    let parts = [(hold, true), (release, false)].into_iter().filter(|(names, _)| !names.is_empty());
    let whole = parts.map(|(names, held)| part(names, held)).reduce(Diff::and);
    whole.unwrap_or_else(|| Diff::unchanged("the holds are as they should be"))
}

arguments! {
    /// Holds installed packages at their versions. dnf needs its versionlock plugin for that.
    ///
    /// ```yaml
    /// kubelet:
    ///   pkg.held
    /// ```
    pub struct Held {
        packages: Packages,
        /// Releases every other package.
        replace: bool = false,
    }
}

impl State for Held {
    const NAME: &'static str = "pkg.held";
    type Supplied = ();
    type Observed = Due;

    fn validate(&self) -> Validation {
        self.packages.names().map(drop)
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Due> {
        let (names, inventory) = (self.packages.names()?, host.packages()?);
        let (mut hold, mut own) = (Vec::new(), Vec::new());
        for name in names {
            let missing =
                || Failure::missing(format!("{name} is not installed, so it cannot be held"));
            let package = inventory.installed(&name).ok_or_else(missing)?;
            own.push(package);
            hold.extend((!package.held).then_some(name));
        }
        // A package has more than one name, such as `libc6` and `libc6:amd64`.
        let is_own = |name: &str| {
            inventory.get(name).is_some_and(|it| own.iter().any(|own| std::ptr::eq(*own, it)))
        };
        Ok([hold, held(host)?.into_iter().filter(|name| self.replace && !is_own(name)).collect()])
    }

    fn diff(&self, due: Due) -> Result<Diff> {
        Ok(diff(due))
    }
}

arguments! {
    /// Releases held packages.
    ///
    /// ```yaml
    /// kubelet:
    ///   pkg.unheld
    /// ```
    pub struct Unheld {
        packages: Packages,
        /// Releases every package. `name` is then only a label.
        all: bool = false,
    }
}

impl State for Unheld {
    const NAME: &'static str = "pkg.unheld";
    type Supplied = ();
    type Observed = Due;

    fn validate(&self) -> Validation {
        if self.all { Ok(()) } else { self.packages.names().map(drop) }
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Due> {
        let inventory = host.packages()?;
        let mut release = if self.all { held(host)? } else { self.packages.names()? };
        release.retain(|name| inventory.get(name).is_some_and(|it| it.held));
        Ok([Vec::new(), release])
    }

    fn diff(&self, due: Due) -> Result<Diff> {
        Ok(diff(due))
    }
}
