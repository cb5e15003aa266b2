//! The versions of packages, and their holds.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::kinds::{Back, Impact, Kind, Survey, Way};
use crate::packages::{PackageAction, Role, Standing, plain_name, split_version};
use crate::{Action, Observer, Result};

pub struct Packages;

pub fn impact(action: &PackageAction, host: &Observer<'_>) -> Result<Impact> {
    let named: Vec<&str> = match action {
        PackageAction::Refresh => return Ok(Impact::default()),
        PackageAction::Install { packages, .. } => packages.iter().map(|it| &*it.name).collect(),
        PackageAction::Remove { names, .. } | PackageAction::Hold { names, .. } => {
            names.iter().map(|name| split_version(name).0).collect()
        }
    };
    // A plan has already worked out the rest. Without one, asking would be slow.
    let others = host.package_consequences(action).unwrap_or_default();
    let names = named.iter().copied().chain(others.iter().map(|it| &*it.name));
    let mut impact = Impact::on(&Packages, names.map(plain_name));
    let at_stake = "what an interrupted transaction did to packages that it did not name";
    // In a joint transaction, only the first state answers for what nobody foresaw.
    let role = host.attempt.option::<Option<Role>>();
    if let Some(of_others) = role.map_or(Some(Vec::new()), |role| role.watches_all_but) {
        impact.survey = Some(Survey::begin(&Packages, of_others.join(" "), at_stake.into(), host)?);
    }
    if matches!(action, PackageAction::Remove { purge: true, .. }) && host.uses_apt()? {
        impact.lasting = Some(format!("purge the configuration and data of {}", named.join(", ")));
    }
    Ok(impact)
}

impl Kind for Packages {
    fn name(&self) -> &'static str {
        "package"
    }

    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        Ok(json!(host.package_standing(name)?))
    }

    /// The scope names the packages to leave out.
    fn members(&self, scope: &str, host: &Observer<'_>) -> Result<BTreeMap<String, Value>> {
        let (inventory, left_out) = (host.packages()?, BTreeSet::from_iter(scope.split(' ')));
        let names = inventory.0.keys().filter(|name| !left_out.contains(name.as_str()));
        names.map(|name| Ok((name.clone(), self.look(name, host)?))).collect()
    }

    fn restore(&self, all: &[Back], way: &mut Way, host: &Observer<'_>) -> Result<()> {
        let mut wanted = BTreeMap::new();
        for back in all {
            let (was, _) = back.values::<Option<Standing>>()?;
            // A state may have spelled `name` as `name:amd64`.
            let inventory = host.packages()?;
            let own = inventory.get(&back.name);
            let known =
                inventory.0.iter().find(|it| own.is_some_and(|own| std::ptr::eq(own, it.1)));
            let name = known.map_or(&back.name, |it| it.0);
            wanted.insert(name.clone(), was.unwrap_or_default());
        }
        let reversal = host.reverse_packages(&wanted)?;
        let removes = |it: &PackageAction| matches!(it, PackageAction::Remove { .. });
        way.destructive |= reversal.actions.iter().any(removes);
        way.actions.extend(reversal.actions.into_iter().map(Action::Package));
        let changes = reversal.changes.into_iter();
        way.changes.extend(changes.map(|(name, words)| (self.describe(&name), words)));
        way.left.extend(reversal.left);
        Ok(())
    }
}
