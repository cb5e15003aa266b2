//! A state function that a program in the tree's `_states` provides.

use saltmarsh_host_modules::extension::Extension;
use saltmarsh_host_modules::files::{Contents, StagedCommand};
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::{Blob, Failure, Map};
use serde::Deserialize;

use crate::function::garbled;
use crate::{Controller, Diff, Function, Loaded, Loader, Report};

/// Stands for all of them. Only the program knows its functions and their arguments.
pub static EXTENSION: Function = Function {
    name: "extension",
    doc: "",
    reacts: true,
    reboots: false,
    parameters: Vec::new,
    validate: |_| Ok(()),
    supply,
    load,
};

pub static LOADER: Loader =
    Loader { name: "extension", reacts: true, reboots: false, service: |_| None, load };

struct Custom {
    extension: Extension,
    program: Blob,
    arguments: Map,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Observed {
    changes: Map,
    comment: Option<String>,
    #[serde(default)]
    destructive: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Applied {
    changes: Option<Map>,
    comment: Option<String>,
}

fn supply(_: &Map, controller: &dyn Controller) -> Result<Vec<u8>> {
    let gone = || Failure::new("the program for this state is gone from `_states`");
    let extension = controller.extension().ok_or_else(gone)?;
    let program = controller.file(&format!("salt://{}", extension.file))?.ok_or_else(gone)?;
    controller.expect(program, None);
    postcard::to_stdvec(&(extension, program)).map_err(garbled)
}

fn load(arguments: &Map, supplied: &[u8]) -> Result<Box<dyn Loaded>> {
    let (extension, program) = postcard::from_bytes(supplied).map_err(garbled)?;
    Ok(Box::new(Custom { extension, program, arguments: arguments.clone() }))
}

impl Custom {
    fn command(&self, operation: &str, details: Map) -> Result<StagedCommand> {
        self.extension.command(Contents::Blob(self.program), operation, &self.arguments, details)
    }

    fn observe(&self, watched_change: bool, host: &Observer<'_>) -> Result<Diff> {
        let details = Map::new().with("watched_change", watched_change);
        let output = host.probe_script(&self.command("observe", details.clone())?)?;
        let Observed { changes, comment, destructive } = self.extension.reply(&output)?;
        if changes.is_empty() {
            return Ok(Diff::unchanged(comment.unwrap_or_else(|| "nothing to change".into())));
        }
        // With the changes in the request, a saved plan holds only while they stay the same.
        let apply = self.command("apply", details.with("changes", changes.clone()))?;
        let comment = comment.unwrap_or_else(|| format!("apply {}", self.extension.function));
        Ok(Diff { destructive, ..Diff::change(comment, changes, vec![Action::Script(apply)]) })
    }
}

impl Loaded for Custom {
    fn plan(&self, host: &Observer<'_>) -> Result<Diff> {
        self.observe(false, host)
    }

    fn plan_reaction(&self, host: &Observer<'_>) -> Result<Diff> {
        self.observe(true, host)
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        let [Action::Script(apply)] = diff.actions.as_slice() else { return diff.perform(host) };
        let Applied { changes, comment } = self.extension.reply(&host.run_script(apply)?)?;
        Ok(Report {
            comment: comment.unwrap_or(diff.comment),
            changes: changes.unwrap_or(diff.changes),
        })
    }
}
