//! One transaction for several states, in which each has the share that it would have had alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use saltmarsh_model::FailureKind;

use super::apt_commands::{run, unattended};
use super::apt_relations::Relations;
use super::manager::manager;
use super::{Consequence, InstallOptions, Offers, PackageAction, Selection};
use crate::cache::lock;
use crate::process::Command;
use crate::{Action, Actor, Attempt, Observer, Result};

/// What one state asks for.
pub struct Wish {
    /// All the packages that it names, also those that are as it wants them.
    pub names: Vec<String>,
    pub action: Option<PackageAction>,
}

pub struct Joint {
    action: PackageAction,
    /// In the order of the wishes. A state has none if the earlier ones leave it nothing to do.
    pub shares: Vec<Share>,
}

pub struct Share {
    /// Its place among the wishes.
    pub place: usize,
    pub action: PackageAction,
    consequences: Arc<Vec<Consequence>>,
}

/// An option of the attempt of a state that has a share, or may get one.
#[derive(Clone, Default)]
pub(crate) struct Role {
    /// They take the place of a rehearsal of its own.
    pub consequences: Arc<Vec<Consequence>>,
    /// For the first state: the packages of the others.
    pub watches_all_but: Option<Vec<String>>,
}

/// An option of an attempt: the manager is asked once for the packages of all the states.
#[derive(Clone)]
pub(super) struct SharedOffers {
    names: Arc<BTreeSet<String>>,
    known: Arc<Mutex<Option<Offers>>>,
}

enum Division {
    Fits(Joint),
    /// Only so many of the wishes may go together.
    Cut(usize),
}

impl SharedOffers {
    pub fn covers(&self, names: &[&str]) -> bool {
        names.iter().all(|name| self.names.contains(*name))
    }

    /// The states that share these have the same `release`.
    pub fn get(&self, release: Option<&str>, host: &Observer<'_>) -> Result<Offers> {
        if let Some(known) = lock(&self.known).clone() {
            return Ok(known);
        }
        let names = Vec::from_iter(self.names.iter().map(String::as_str));
        let offers = manager()?.offers(&names, release, host)?;
        Ok(lock(&self.known).insert(offers).clone())
    }

    pub fn forget(&self) {
        lock(&self.known).take();
    }
}

impl Observer<'_> {
    /// Only apt's transactions can be divided. One that is broken is for a single state to mend.
    pub fn can_join_transactions(&self) -> Result<bool> {
        Ok(self.uses_apt()?
            && !self.packages_are_interrupted()?
            && !self.packages()?.0.values().any(|it| it.is_unfinished()))
    }

    /// From now on, this attempt observes for several states, which name these packages.
    pub fn observe_together(&self, names: BTreeSet<String>) {
        self.attempt.set_option(Some(SharedOffers { names: names.into(), known: Arc::default() }));
        self.attempt.set_option(Some(Role::default()));
    }

    pub(super) fn shared_offers(&self) -> Option<SharedOffers> {
        self.attempt.option()
    }

    /// Fetches the lists if `action` would.
    pub fn refresh_for(&self, action: &PackageAction) -> Result<()> {
        let PackageAction::Install { options, .. } = action else { return Ok(()) };
        self.refresh_package_lists(options.refresh)
    }

    /// The transaction for as many of the first `wishes` as may go together, if two or more have
    /// a share in it. The first must have an action.
    pub fn join(&self, mut wishes: &[Wish]) -> Result<Option<Joint>> {
        while wishes.iter().filter(|wish| wish.action.is_some()).count() > 1 {
            let division = match &wishes[0].action {
                Some(PackageAction::Install { options, .. }) => {
                    self.divide_install(wishes, options)
                }
                Some(PackageAction::Remove { purge, .. }) => self.divide_removal(wishes, *purge),
                _ => return Ok(None),
            };
            match division {
                Ok(Division::Fits(joint)) => {
                    return Ok(Some(joint).filter(|it| it.shares.len() > 1));
                }
                Ok(Division::Cut(end)) => wishes = &wishes[..end],
                Err(failure) if failure.kind == FailureKind::Stopped => return Err(failure),
                // The state that is at fault will say so when it is alone.
                Err(_) => wishes = &wishes[..wishes.len() / 2],
            }
        }
        Ok(None)
    }

    fn divide_install(&self, wishes: &[Wish], options: &InstallOptions) -> Result<Division> {
        let (mut asked, mut packages) = (Vec::<&[Selection]>::new(), Vec::<Selection>::new());
        for (place, wish) in wishes.iter().enumerate() {
            let own = match &wish.action {
                None => &[][..],
                Some(PackageAction::Install { packages, options: own }) if own == options => {
                    packages
                }
                Some(_) => return Ok(Division::Cut(place)),
            };
            // An earlier state may provide a virtual package, which has no version of its own.
            let is_plain = |it: &Selection| it.expected.is_some() && !it.name.contains(':');
            if options.reinstall || !own.iter().all(is_plain) {
                return Ok(Division::Cut(place));
            }
            for selection in own {
                let is_new = !packages.iter().any(|it| it.name == selection.name);
                packages.extend(is_new.then(|| selection.clone()));
            }
            asked.push(own);
        }
        let named = packages.iter().filter_map(|it| Some((it.name.clone(), it.expected.clone()?)));
        let mut coming = BTreeMap::from_iter(named);
        let action = PackageAction::Install { packages, options: options.clone() };
        let halve = Ok(Division::Cut(wishes.len() / 2));
        for Consequence { name, version } in self.rehearse_packages(&action)?.iter() {
            // Whose conflict it is shows only when the states go one by one.
            let Some(version) = version else { return halve };
            coming.insert(name.clone(), version.clone());
        }

        let (relations, inventory) = (Relations::ask(&coming, self)?, self.packages()?);
        let (mut owners, mut certain) = (BTreeMap::<&str, usize>::new(), BTreeSet::new());
        let mut shares = Vec::new();
        for (place, (wish, own)) in wishes.iter().zip(asked).enumerate() {
            // If an earlier state brings a package, this one must be sure to be content with it.
            let is_settled = |name: &str| {
                let is_content = own.iter().any(|it| it.name == name && it.version.is_any());
                is_content && certain.contains(name) && inventory.installed(name).is_none()
            };
            if wish.names.iter().any(|it| owners.contains_key(it.as_str()) && !is_settled(it)) {
                return Ok(Division::Cut(place));
            }
            let own = Vec::from_iter(own.iter().filter(|it| !owners.contains_key(&*it.name)));
            let names = Vec::from_iter(own.iter().map(|it| it.name.as_str()));
            let mut consequences = Vec::new();
            for name in relations.reach(&names, false) {
                if *owners.entry(name).or_insert(place) == place && !names.contains(&name) {
                    consequences.push(Consequence::new(name.into(), coming.get(name).cloned()));
                }
            }
            certain.extend(relations.reach(&names, true));
            if !own.is_empty() {
                let packages = own.into_iter().cloned().collect();
                let action = PackageAction::Install { packages, options: options.clone() };
                shares.push(Share { place, action, consequences: consequences.into() });
            }
        }
        if !coming.keys().map(String::as_str).eq(owners.keys().copied()) {
            return halve;
        }
        // A state without a share looks at the host later, and must not see the work of later ones.
        let is_overtaken = |(place, wish): &(usize, &Wish)| {
            !shares.iter().any(|share| share.place == *place)
                && wish.names.iter().any(|it| owners.get(it.as_str()).is_some_and(|it| it > place))
        };
        Ok(match wishes.iter().enumerate().find(is_overtaken) {
            Some((place, _)) => Division::Cut(place),
            None => Division::Fits(Joint { action, shares }),
        })
    }

    /// Each state's removal already names the packages that depend on its own.
    fn divide_removal(&self, wishes: &[Wish], purge: bool) -> Result<Division> {
        let (mut all, mut shares) = (Vec::<String>::new(), Vec::new());
        for (place, wish) in wishes.iter().enumerate() {
            let names = match &wish.action {
                None => continue,
                Some(PackageAction::Remove { names, purge: own }) if *own == purge => names,
                Some(_) => return Ok(Division::Cut(place)),
            };
            if names.iter().any(|name| name.contains([':', '='])) {
                return Ok(Division::Cut(place));
            }
            let names = Vec::from_iter(names.iter().filter(|it| !all.contains(it)).cloned());
            all.extend(names.iter().cloned());
            if !names.is_empty() {
                let action = PackageAction::Remove { names, purge };
                shares.push(Share { place, action, consequences: Arc::default() });
            }
        }
        // A package that needs one of two others goes only when both do.
        let going = self.package_removal(&Vec::from_iter(all.iter().map(String::as_str)))?;
        Ok(match going.iter().all(|name| all.contains(name)) {
            true => Division::Fits(Joint {
                action: PackageAction::Remove { names: all, purge },
                shares,
            }),
            false => Division::Cut(wishes.len() / 2),
        })
    }
}

impl Share {
    /// All the packages that it changes.
    pub fn names(&self) -> Vec<String> {
        let mut names = match &self.action {
            PackageAction::Install { packages, .. } => {
                packages.iter().map(|it| it.name.clone()).collect()
            }
            PackageAction::Remove { names, .. } => names.clone(),
            PackageAction::Hold { .. } | PackageAction::Refresh => Vec::new(),
        };
        names.extend(self.consequences.iter().map(|it| it.name.clone()));
        names
    }

    /// Such as "install curl, git".
    pub fn words(&self) -> String {
        let (subject, verb) = self.action.describe();
        format!("{verb} {}", subject.trim_start_matches("package "))
    }

    /// Checks, logs and remembers this share as its state's own action. `rest` does the work.
    pub fn take(&self, actor: &Actor<'_>, rest: impl FnOnce() -> Result<()>) -> Result<()> {
        actor.logged(&Action::Package(self.action.clone()), rest)
    }
}

impl Joint {
    /// Makes `attempt` that of the state with the share at `index`.
    pub fn cast(&self, index: usize, attempt: &Attempt) {
        let of_others = || self.shares[1..].iter().flat_map(Share::names).collect();
        attempt.set_option(Some(Role {
            consequences: Arc::clone(&self.shares[index].consequences),
            watches_all_but: (index == 0).then(of_others),
        }));
    }

    /// Call it from within [`Share::take`] of every share.
    pub fn perform(&self, actor: &Actor<'_>) -> Result<()> {
        let host = &actor.observer;
        let result = self.action.perform(host);
        host.host.packages.forget(&Action::Package(self.action.clone()));
        let has_unfinished =
            || host.packages().is_ok_and(|it| it.0.values().any(|it| it.is_unfinished()));
        if result.is_err()
            && matches!(self.action, PackageAction::Install { .. })
            && has_unfinished()
        {
            // After one package that cannot be unpacked, apt leaves all the others unconfigured.
            let configure = ["--force-confold", "--force-confdef", "--configure", "--pending"];
            let dpkg = unattended("dpkg").args(configure).protected();
            let _ = run(&Command { whole_output: false, ..dpkg }, host);
        }
        result
    }
}
