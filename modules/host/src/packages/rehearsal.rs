//! What an installation would do to packages that it does not name.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use saltmarsh_model::{Failure, FailureKind};

use super::manager::manager;
use super::{Consequence, PackageAction, plain_name};
use crate::cache::lock;
use crate::{Observer, Result};

impl Observer<'_> {
    /// Whether a dry run has planned to change the repositories, or how they are used.
    pub fn package_sources_will_change(&self) -> bool {
        self.host.packages.plans_sources.load(Ordering::Relaxed)
    }

    /// The same, or a command or package that could.
    pub fn package_sources_may_change(&self) -> bool {
        self.package_sources_will_change() || self.host.unknown_after().is_some()
    }

    /// Whether this run makes a plan, and so needs to know what the repositories have now.
    pub fn previews_packages(&self) -> bool {
        self.host.packages.previews.is_some()
    }

    /// The packages that `action` would bring along or remove. Asking is slow, so there are none
    /// in a run that neither makes a plan nor keeps one.
    pub fn package_consequences(&self, action: &PackageAction) -> Result<Arc<Vec<Consequence>>> {
        if let Some(role) = self.attempt.option::<Option<super::Role>>() {
            Ok(role.consequences)
        } else if self.previews_packages() || self.attempt.supervisor().keeps_promise() {
            self.rehearse_packages(action)
        } else {
            Ok(Arc::default())
        }
    }

    pub(super) fn rehearse_packages(
        &self,
        action: &PackageAction,
    ) -> Result<Arc<Vec<Consequence>>> {
        let knowledge = &self.host.packages;
        let is_dry_run = self.previews_packages();
        let PackageAction::Install { packages, options } = action else {
            return Ok(Arc::default());
        };
        if action.is_completion() {
            return Ok(Arc::default());
        }
        let key = action.key();
        if let Some((_, known)) = lock(&knowledge.last_rehearsal).as_ref().filter(|it| it.0 == key)
        {
            return Ok(Arc::clone(known));
        }

        if !is_dry_run {
            self.refresh_package_lists(options.refresh)?;
        }
        let is_upgrade = self.attempt.option::<super::Tuning>().upgrade.is_some();
        let earlier = lock(&knowledge.planned_transactions).clone();
        let earlier = if is_upgrade { Vec::new() } else { earlier };
        let mut consequences = manager()?
            .rehearse(packages, options, &earlier, self)
            // An earlier state may yet add the repository that is lacking.
            .map_err(|failure| match failure.kind {
                FailureKind::Other => Failure { kind: FailureKind::Missing, ..failure },
                _ => failure,
            })?;
        // The manager's answer includes what earlier states of a dry run have planned.
        let inventory = self.packages()?;
        consequences.retain(|Consequence { name, version }| {
            let is_named = |other: &str| other.split(':').next() == name.split(':').next();
            !packages.iter().any(|package| is_named(plain_name(&package.name)))
                && inventory.installed(name).map(|it| &it.version) != version.as_ref()
        });
        consequences.sort_by(|a, b| a.name.cmp(&b.name));
        let consequences = Arc::new(consequences);
        *lock(&knowledge.last_rehearsal) = Some((key, Arc::clone(&consequences)));
        Ok(consequences)
    }
}
