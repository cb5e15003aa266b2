//! Which run a plain `undo` means. The hosts decide, and this machine's records guard against
//! what they cannot know.

use std::collections::{BTreeSet, HashSet};

use saltmarsh_fleet::Fleet;
use saltmarsh_fleet::record::Records;
use saltmarsh_fleet::report::Report;
use saltmarsh_fleet::stored::Origin;
use saltmarsh_fleet::undo::Histories;
use saltmarsh_model::{Diagnostic, Status};

use crate::places;
use crate::project::Project;

pub struct Local<'a> {
    fleet: &'a Fleet,
    records: Records,
}

/// What the record of an undo has in place of its states.
pub fn title(run: &str) -> String {
    format!("undo {run}")
}

impl<'a> Local<'a> {
    pub fn new(project: &'a Project) -> Result<Self, Diagnostic> {
        Ok(Self { fleet: &project.fleet, records: Records::in_folder(&places::state_folder()?) })
    }

    /// The run, and whether an earlier undo of it is unfinished.
    pub async fn default_run(
        &self,
        histories: &Histories,
        targets: &[usize],
    ) -> Result<(String, bool), Diagnostic> {
        let latest = histories.latest();
        let here = std::env::current_dir().unwrap_or_default();
        let since = latest.map_or("", |it| it.run.as_str());
        let is_unknown =
            |id: &String| histories.runs.keys().all(|&it| histories.run(it, id).is_none());
        let mut later =
            self.origins_from(since).filter(|it| it.folder == here && is_unknown(&it.id));
        if let Some(Origin { id, .. }) = later.find(|it| !self.changed(&it.id, targets).is_empty())
        {
            let message = format!("the last run, {id}, is in the history of no host that answered");
            return Err(Diagnostic::error(message).help(
                "to take back an earlier one, name it; `saltmarsh runs list --hosts` shows them",
            ));
        }
        let latest = latest.ok_or_else(|| Diagnostic::error("no targeted host remembers a run"))?;
        let undone = latest.undoes.as_ref().filter(|it| histories.find(it).is_ok());
        let Some(undone) = undone else { return Ok((latest.run.clone(), false)) };

        // It may have been cut short after its last change, which the hosts cannot tell.
        let last_try = self.origins_from(since).find(|it| it.states == [title(undone)]);
        let has_failed =
            last_try.is_some_and(|it| self.records.read(&it.id).is_ok_and(|it| it.exit != Some(0)));
        let resumes = has_failed || histories.remains(self.fleet, undone).await;
        Ok((if resumes { undone } else { &latest.run }.clone(), resumes))
    }

    /// The targets that the run changed, if it was made here.
    pub fn changed(&self, run: &str, targets: &[usize]) -> BTreeSet<usize> {
        let is_ours = self.records.ids().iter().any(|id| id == run);
        let record = is_ours.then(|| self.records.read(run).ok()).flatten();
        record.map(|it| changed(self.fleet, &it.report, targets)).unwrap_or_default()
    }

    /// The newest first.
    fn origins_from(&self, id: &str) -> impl Iterator<Item = Origin> {
        let ids = self.records.ids().into_iter().rev().take_while(move |it| it.as_str() >= id);
        ids.filter_map(|id| self.records.origin(&id).ok())
    }
}

/// A `test` state only claims a change, and so does one that another host ran once for all.
pub fn changed(fleet: &Fleet, report: &Report, targets: &[usize]) -> BTreeSet<usize> {
    let changed = report.targets().filter(|host| {
        host.states().any(|(state, result)| {
            let is_claimed = state.function.starts_with("test.")
                || result.outcome.changes.field("run_once").is_some();
            result.outcome.status == Status::Changed && !is_claimed
        })
    });
    let ids: HashSet<&String> = changed.map(|it| &it.outline.id).collect();
    targets.iter().copied().filter(|&host| ids.contains(&fleet.host(host).id)).collect()
}
