//! The transactions that give packages their earlier versions, and touch no others.

use std::collections::BTreeMap;

use saltmarsh_model::{Failure, FailureKind};
use serde::{Deserialize, Serialize};

use super::{
    Constraint, InstallOptions, PackageAction, Refresh, Selection, one_version, split_version,
};
use crate::{Observer, Result};

/// What a host has of a package. The history stores it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Standing {
    versions: Vec<String>,
    held: bool,
}

#[derive(Default)]
pub(crate) struct Reversal {
    pub actions: Vec<PackageAction>,
    /// By package.
    pub changes: Vec<(String, String)>,
    /// What stays as it is, and why.
    pub left: Vec<String>,
}

/// An option of an attempt: a removal fails rather than take along a package that it does not name.
#[derive(Clone, Default)]
pub(super) struct OnlyNamed(pub bool);

type Wanted = BTreeMap<String, Standing>;

impl Observer<'_> {
    /// One whose installation broke off counts, and one that left only its configuration does not.
    pub(crate) fn package_standing(&self, name: &str) -> Result<Option<Standing>> {
        let inventory = self.packages()?;
        let Some(package) = inventory.get(name).filter(|it| !it.removed) else { return Ok(None) };
        let several = self.host.packages.versions(name, self)?;
        let versions = several.unwrap_or_else(|| vec![package.version.clone()]);
        Ok(Some(Standing { versions, held: package.held }))
    }

    /// The installation comes first, as a new version may be all that needs what is to go.
    pub(crate) fn reverse_packages(&self, wanted: &Wanted) -> Result<Reversal> {
        self.attempt.set_option(OnlyNamed(true));
        let mut reversal = Reversal::default();
        let (mut missing, mut extra, mut now) = (Vec::new(), Vec::new(), Wanted::new());
        for (name, Standing { versions, .. }) in wanted {
            let own = self.package_standing(name)?.unwrap_or_default();
            let lacking = versions.iter().filter(|it| !own.versions.contains(it));
            missing.extend(lacking.map(|version| (name.as_str(), version.as_str())));
            if versions.is_empty() {
                extra.extend((!own.versions.is_empty()).then(|| name.clone()));
            } else if self.host.packages.versions(name, self)?.is_some() {
                let others = own.versions.iter().filter(|it| !versions.contains(it));
                extra.extend(others.map(|version| one_version(name, version)));
            }
            now.insert(name.clone(), own);
        }

        let (packages, displaced) = self.reinstallable(&missing, &extra, &mut reversal.left)?;
        extra.retain(|name| !displaced.contains(name));
        let is_replaced = |name: &str| {
            packages.iter().any(|it| it.name == name) || displaced.iter().any(|it| it == name)
        };
        let going = self.removable(extra, &is_replaced, &mut reversal.left)?;

        let (mut released, mut held) = (Vec::new(), Vec::new());
        for ((name, was), now) in wanted.iter().zip(now.values()) {
            let moves = is_replaced(name) || going.iter().any(|it| split_version(it).0 == name);
            released.extend((now.held && (moves || !was.held)).then(|| name.clone()));
            let is_there = moves || !now.versions.is_empty();
            held.extend((was.held && is_there && (moves || !now.held)).then(|| name.clone()));
            if was.held != now.held && is_there {
                let verb = if was.held { "hold" } else { "release" };
                reversal.changes.push((name.clone(), verb.into()));
            }
        }
        for Selection { name, version, .. } in &packages {
            reversal.changes.push((name.clone(), format!("install {version}")));
        }
        let gone = going.iter().chain(&displaced);
        reversal.changes.extend(gone.map(|name| (name.clone(), "remove".into())));

        let hold = |names: Vec<String>, held| {
            (!names.is_empty()).then_some(PackageAction::Hold { names, held })
        };
        reversal.actions.extend(hold(released, false));
        reversal.actions.extend((!packages.is_empty()).then(|| installation(packages)));
        // A purge could delete data that the package has gathered since.
        let removal =
            (!going.is_empty()).then_some(PackageAction::Remove { names: going, purge: false });
        reversal.actions.extend(removal.into_iter().chain(hold(held, true)));
        Ok(reversal)
    }

    /// Those of `missing` that can be had, and those of `extra` that would make way for them.
    fn reinstallable(
        &self,
        missing: &[(&str, &str)],
        extra: &[String],
        left: &mut Vec<String>,
    ) -> Result<(Vec<Selection>, Vec<String>)> {
        if missing.is_empty() {
            return Ok(Default::default());
        }
        let names = Vec::from_iter(missing.iter().map(|it| it.0));
        let offers = self.fresh_package_offers(&names, None, Refresh::Once)?;
        let mut packages = Vec::new();
        for &(name, old) in missing {
            if offers.get(name).is_some_and(|offer| offer.versions.iter().any(|it| it == old)) {
                let version = Constraint::parse(old).map_err(Failure::new)?;
                let expected = Some(old.to_owned());
                packages.push(Selection { name: name.into(), version, file: None, expected });
                continue;
            }
            let unreachable = self.unreachable_repositories().join(", ");
            let why = if unreachable.is_empty() { "" } else { " that can be reached" };
            left.push(format!(
                "package {name} cannot go back to {old}, as no repository{why} has that"
            ));
            // A repository that an earlier move brings back may have it.
            if self.package_sources_will_change() {
                self.attempt.note_doubt(Some("the repositories are restored".into()));
            }
        }
        if packages.is_empty() {
            return Ok(Default::default());
        }
        let names = Vec::from_iter(packages.iter().map(|it| it.name.as_str())).join(", ");
        let others = match self.rehearse_packages(&installation(packages.clone())) {
            Err(it) if packages.len() < missing.len() && it.kind != FailureKind::Stopped => {
                left.push(format!("{names} cannot go back without that"));
                return Ok(Default::default());
            }
            others => others?,
        };
        let inventory = self.packages()?;
        let (displaced, harmed): (Vec<_>, Vec<_>) = (others.iter())
            .filter(|it| inventory.get(&it.name).is_some_and(|it| !it.removed))
            .partition(|it| it.version.is_none() && extra.contains(&it.name));
        if !harmed.is_empty() {
            let harmed = Vec::from_iter(harmed.iter().map(|it| it.name.as_str())).join(", ");
            left.push(format!("{names} cannot go back, as that would change or remove {harmed}"));
            return Ok(Default::default());
        }
        Ok((packages, displaced.into_iter().map(|it| it.name.clone()).collect()))
    }

    /// Those of `extra` that no other package needs.
    fn removable(
        &self,
        extra: Vec<String>,
        is_replaced: &dyn Fn(&str) -> bool,
        left: &mut Vec<String>,
    ) -> Result<Vec<String>> {
        let (planned, on_disk) = (self.packages()?, self.host.packages.on_disk(self.attempt)?);
        let needing = |names: &[String]| {
            let removed = match self
                .package_removal(&Vec::from_iter(names.iter().map(String::as_str)))
            {
                // zypper gives up at a lock that is yet to be released. The removal asks again.
                Err(_) if self.uses_zypper() && on_disk.0.values().any(|it| it.held) => Vec::new(),
                removed => removed?,
            };
            let mut others = strangers(removed, &extra);
            // The manager knows nothing of what a dry run has planned.
            others.retain(|it| {
                let name = split_version(it).0;
                let [planned, real] = [&planned, &on_disk].map(|it| it.get(name));
                !is_replaced(name)
                    && planned.zip(real).is_some_and(|(a, b)| !a.removed && a.version == b.version)
            });
            Ok::<_, Failure>(others.join(", "))
        };
        if needing(&extra)?.is_empty() {
            return Ok(extra);
        }
        // Of two that can stand in for each other, one must stay.
        let mut going = Vec::new();
        for name in &extra {
            going.push(name.clone());
            let others = needing(&going)?;
            if !others.is_empty() {
                going.pop();
                left.push(format!("package {name} stays, as removing it would remove {others}"));
            }
        }
        Ok(going)
    }

    pub(super) fn ensure_only_named(&self, names: &[String]) -> Result<()> {
        if !self.attempt.option::<OnlyNamed>().0 {
            return Ok(());
        }
        let all = self.package_removal(&Vec::from_iter(names.iter().map(String::as_str)))?;
        match strangers(all, names).join(", ") {
            others if others.is_empty() => Ok(()),
            others => Err(Failure::new(format!(
                "removing {} would also remove {others}, which the run did not install",
                names.join(", ")
            ))),
        }
    }
}

/// Those of `removed` that `names` do not cover.
fn strangers(mut removed: Vec<String>, names: &[String]) -> Vec<String> {
    removed.retain(|it| !names.iter().any(|name| name == it || name == split_version(it).0));
    removed
}

/// Holds are released first, but a rehearsal comes before that.
fn installation(packages: Vec<Selection>) -> PackageAction {
    let options =
        InstallOptions { skip_recommended: true, change_held: true, ..InstallOptions::default() };
    PackageAction::Install { packages, options }
}
