use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::{Failure, FailureKind, Map, arguments};

use super::checkout::{Checkout, Place};
use super::remote::Revision;
use crate::arguments::{Word, choice};
use crate::changes::{old_and_new, shown};
use crate::{Diff, Report, State};

const IS_ANCESTOR: &str = "--is-ancestor";

arguments! {
    /// Clones a repository, and keeps the working copy at a branch, a tag or a commit.
    ///
    /// Without `force_reset`, nothing is lost: an update that is not a fast-forward fails, as
    /// does one over uncommitted changes. A dry run asks the remote, and fetches nothing.
    ///
    /// ```yaml
    /// https://git.example.org/site.git:
    ///   git.latest:
    ///     - target: /srv/site
    ///     - rev: main
    /// ```
    pub struct Latest {
        checkout: Checkout,
        /// A branch, a tag or a commit of the remote. By default its main branch.
        rev: Word = "HEAD".into(),
        /// The local branch to be on. By default it stays as it is.
        branch: Option<Word>,
        /// The remote's name.
        remote: Word = "origin".into(),
        /// Fetches only this many commits of history.
        depth: Option<u32>,
        /// Also updates submodules.
        submodules: bool = false,
        /// If false, only a tag that `rev` names is fetched.
        fetch_tags: bool = true,
        /// If false, a working copy that exists only fetches `rev`, and stays at its commit.
        update_head: bool = true,
        /// Empties a target that is not a repository.
        force_clone: bool = false,
        /// Discards uncommitted changes when it switches to `branch`.
        force_checkout: bool = false,
        /// Accepts tags that the remote has moved.
        force_fetch: bool = false,
        /// Discards local commits and changes. `remote-changes` does so only for an update.
        force_reset: Reset = Reset::Never,
    }
}

choice! {
    Reset { Never = "false", Always = "true", ForUpdates = "remote-changes" }
}

/// A working copy as it is.
pub struct Local {
    /// `fetch_tags` is off, and the remote is not set up that way.
    fetches_unwanted_tags: bool,
    url: Option<String>,
    commit: Option<String>,
    branch: Option<String>,
    is_dirty: bool,
    has_wanted_commit: bool,
    /// The commit of the local branch that `branch` names, if there is one.
    wanted_branch: Option<String>,
    /// The wanted commit is here already, and the branch cannot be fast-forwarded to it.
    diverged: bool,
}

impl Latest {
    fn observe_local(&self, place: &Place, wanted: &str, host: &Observer<'_>) -> Result<Local> {
        let commit = place.commit("HEAD", host)?;
        let branch = self.branch.as_ref().map(|it| place.commit(&format!("refs/heads/{it}"), host));
        let wanted_branch = branch.transpose()?.flatten();
        let start = if self.branch.is_some() { &wanted_branch } else { &commit };
        let end = place.commit(wanted, host)?;
        let has_wanted_commit = end.is_some();
        let diverged = match (start, end) {
            (Some(start), Some(end)) => {
                place.ask(&["merge-base", IS_ANCESTOR, start, &end], host)?.is_none()
            }
            _ => false,
        };
        let status = place.ask(&["status", "--porcelain", "--untracked-files=no"], host)?;
        let tag_option = || place.ask(&["config", &format!("remote.{}.tagOpt", self.remote)], host);
        Ok(Local {
            fetches_unwanted_tags: !self.fetch_tags
                && tag_option()?.as_deref() != Some("--no-tags"),
            url: place.ask(&["config", "--get", &format!("remote.{}.url", self.remote)], host)?,
            branch: place.branch(host)?,
            is_dirty: status.is_some_and(|status| !status.is_empty()),
            commit,
            wanted_branch,
            has_wanted_commit,
            diverged,
        })
    }

    fn depth(&self) -> Option<String> {
        self.depth.map(|depth| format!("--depth={depth}"))
    }

    fn first_clone(&self, place: &Place, wanted: &Revision) -> Result<Diff> {
        let mut options = vec![format!("--origin={}", self.remote)];
        options.extend(wanted.name().map(|name| format!("--branch={name}")));
        options.extend(self.depth().filter(|_| wanted.name().is_some()));
        options.extend((!self.fetch_tags).then(|| "--no-tags".into()));
        let mut diff = self.checkout.clone_into(place, &options, self.force_clone)?;
        let commit = &wanted.commit;
        diff.actions.push(Action::Run(match &self.branch {
            Some(branch) => place.command(&["checkout", "--quiet", "-B", branch, commit, "--"]),
            None => place.command(&["reset", "--quiet", "--hard", commit, "--"]),
        }));
        diff.changes.set("revision", old_and_new(None::<String>, commit));
        Ok(diff)
    }

    fn set_url(&self, place: &Place, old: Option<&String>) -> Diff {
        let (url, verb) = (&self.checkout.name.0.0, if old.is_some() { "set-url" } else { "add" });
        if old == Some(url) {
            return Diff::unchanged(format!("{} is up to date", shown(&self.checkout.target)));
        }
        let change = old_and_new(old.map(|it| Checkout::shown_url(it)), Checkout::shown_url(url));
        let set = Action::Run(place.command(&["remote", verb, "--", &self.remote, url]));
        let changes = Map::new().with(format!("remotes/{}", self.remote), change);
        Diff::change(format!("set the URL of {}", self.remote), changes, vec![set])
    }

    fn fetch(
        &self,
        place: &Place,
        local: &Local,
        wanted: &Revision,
        is_safe_to_cut: bool,
    ) -> Action {
        // A history that is cut short cannot show that an update is a fast-forward.
        let fetch =
            place.command(&["fetch", "--quiet"]).args(self.depth().filter(|_| is_safe_to_cut));
        let fetch = fetch.args(self.force_fetch.then_some("--force"));
        let fetch = fetch.args((self.fetch_tags && self.depth.is_none()).then_some("--tags"));
        let fetch = fetch.args(local.fetches_unwanted_tags.then_some("--no-tags"));
        let branch = wanted
            .branch
            .as_ref()
            .map(|it| format!("+refs/heads/{it}:refs/remotes/{}/{it}", self.remote));
        let tag = wanted.tag.as_ref().map(|it| format!("refs/tags/{it}:refs/tags/{it}"));
        Action::Run(fetch.args(["--", &self.remote]).args(branch.or(tag)))
    }

    fn update(&self, place: &Place, local: Local, wanted: &Revision) -> Result<Diff> {
        let (commit, target) = (&wanted.commit, shown(&self.checkout.target));
        let switch = self.branch.as_ref().filter(|it| Some(&it.0) != local.branch.as_ref());
        let moves = !local.commit.as_ref().is_some_and(|own| own.starts_with(commit));
        let resets = self.force_reset != Reset::Never;
        if !moves && switch.is_none() && !(local.is_dirty && self.force_reset == Reset::Always) {
            return Ok(Diff::default());
        }
        if local.diverged && !resets {
            return Err(self.no_fast_forward());
        }
        if local.is_dirty && !resets && !(self.force_checkout && switch.is_some()) {
            return Err(Failure::new(format!(
                "{target} has uncommitted changes; `force_reset: true` discards them"
            )));
        }
        let (mut changes, mut actions) = (Map::new(), Vec::new());
        if moves {
            actions.push(self.fetch(place, &local, wanted, resets));
            changes.set("revision", old_and_new(local.commit.clone(), commit));
        }
        let start = if self.branch.is_some() { &local.wanted_branch } else { &local.commit };
        if let Some(start) = start.as_ref().filter(|_| !resets) {
            actions.push(Action::Run(place.command(&["merge-base", IS_ANCESTOR, start, commit])));
        }
        let force = (resets || local.is_dirty).then_some("--force");
        actions.push(Action::Run(match &self.branch {
            Some(branch) => place
                .command(&["checkout", "--quiet"])
                .args(force)
                .args(["-B", branch, commit, "--"]),
            None if resets => place.command(&["reset", "--quiet", "--hard", commit, "--"]),
            None => place.command(&["merge", "--quiet", "--ff-only", commit]),
        }));
        if let Some(branch) = switch {
            changes.set("local branch", old_and_new(local.branch, &branch.0));
        }
        let destructive = local.is_dirty || local.diverged;
        if destructive {
            changes.set("forced update", true);
        }
        Ok(Diff {
            destructive,
            ..Diff::change(format!("update {target} to {commit:.12}"), changes, actions)
        })
    }

    /// For `update_head: false`: no branch moves, though another may be checked out.
    fn fetch_only(&self, place: &Place, local: Local, wanted: &Revision) -> Diff {
        let (commit, mut diff) = (&wanted.commit, Diff::default());
        if !local.has_wanted_commit {
            let fetch = vec![self.fetch(place, &local, wanted, false)];
            diff = Diff::change(
                format!("fetch {commit:.12}"),
                Map::new().with("fetched", commit),
                fetch,
            );
        }
        let Some(branch) = self.branch.as_ref().filter(|it| Some(&it.0) != local.branch.as_ref())
        else {
            return diff;
        };
        let start = local.wanted_branch.as_ref().unwrap_or(commit);
        let checkout =
            place.command(&["checkout", "--quiet"]).args(self.force_checkout.then_some("--force"));
        let checkout = Action::Run(checkout.args(["-B", branch, start, "--"]));
        let changes = Map::new().with("local branch", old_and_new(local.branch, &branch.0));
        let destructive = self.force_checkout && local.is_dirty;
        diff.and(Diff {
            destructive,
            ..Diff::change(format!("check out {branch}"), changes, vec![checkout])
        })
    }

    fn no_fast_forward(&self) -> Failure {
        Failure::new(format!(
            "{} cannot be fast-forwarded to {}; `force_reset: true` discards its own commits",
            shown(&self.checkout.target),
            self.rev
        ))
    }
}

impl State for Latest {
    const NAME: &'static str = "git.latest";
    type Supplied = ();
    type Observed = (Place, Revision, Option<Local>);

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let place = self.checkout.observe(host)?;
        let wanted = Revision::look_up(&self.checkout.name, &self.rev, &place.git, host)?;
        let local = place.is_repository.then(|| self.observe_local(&place, &wanted.commit, host));
        Ok((place, wanted, local.transpose()?))
    }

    fn diff(&self, (place, wanted, local): Self::Observed) -> Result<Diff> {
        let mut diff = match local {
            Some(local) if !self.update_head && local.commit.is_some() => self
                .set_url(&place, local.url.as_ref())
                .and(self.fetch_only(&place, local, &wanted)),
            Some(local) => {
                self.set_url(&place, local.url.as_ref()).and(self.update(&place, local, &wanted)?)
            }
            None => self.first_clone(&place, &wanted)?,
        };
        if self.submodules && !diff.is_empty() {
            let update =
                place.command(&["submodule", "--quiet", "update", "--init", "--recursive"]);
            diff.actions.push(Action::Run(update));
        }
        Ok(diff)
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        for action in &diff.actions {
            let is_check =
                matches!(action, Action::Run(it) if it.arguments.contains(&IS_ANCESTOR.into()));
            host.perform(action).map_err(|failure| match failure.kind {
                FailureKind::Other if is_check => self.no_fast_forward(),
                _ => failure,
            })?;
        }
        Ok(Report { comment: diff.comment, changes: diff.changes })
    }
}
