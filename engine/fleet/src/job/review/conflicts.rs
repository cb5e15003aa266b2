//! Two states that give one file different contents undo each other in every run.

use std::collections::HashMap;
use std::path::PathBuf;

use saltmarsh_host_states::WrittenFile;
use saltmarsh_model::program::Supply;
use saltmarsh_model::{Blob, Chunk, Diagnostic, RequisiteKind, Value};

use crate::job::Prepared;
use crate::job::work::Work;
use crate::{Faults, Job};

/// The arguments that say what a file is made from.
const INPUTS: [&str; 8] = [
    "source",
    "contents",
    "contents_pillar",
    "contents_grains",
    "dataset",
    "dataset_pillar",
    "context",
    "defaults",
];

struct Writer<'a> {
    chunk: &'a Chunk,
    work: &'a Work,
    /// `None` if it takes the host to tell.
    contents: Option<Blob>,
}

impl Job {
    /// A warning for each file that two states of a host write differently.
    pub fn conflicts(&self) -> Faults {
        let mut faults = Faults::default();
        for (host, compiled) in self.hosts.iter().enumerate().filter(|(_, it)| it.targeted) {
            let found = compiled.prepared.as_deref().map(conflicts).unwrap_or_default();
            faults.add(&self.fleet.host(host).id, found);
        }
        faults
    }
}

fn conflicts(prepared: &Prepared) -> Vec<Diagnostic> {
    let mut writers: HashMap<PathBuf, Vec<Writer<'_>>> = HashMap::new();
    let mut found = Vec::new();
    let states = prepared.chunks.iter().zip(&prepared.works);
    for (chunk, work) in states.filter(|(chunk, work)| insists(chunk, work)) {
        for (path, contents) in files(chunk, work) {
            let (writer, earlier) =
                (Writer { chunk, work, contents }, writers.entry(path.clone()).or_default());
            if let Some(rival) = earlier.iter().rev().find(|rival| rival.clashes_with(&writer)) {
                let is_sure = rival.contents.is_some() && writer.contents.is_some();
                let give = if is_sure { "give" } else { "may give" };
                let (path, first, second) = (path.display(), &rival.chunk.id, &chunk.id);
                found.push(
                    Diagnostic::warning(format!("two states {give} {path} different contents"))
                        .label(chunk.location.clone(), format!("{second} writes it"))
                        .label(rival.chunk.location.clone(), format!("{first} writes it too"))
                        .note("each undoes the other, so every run changes the file")
                        .help("keep one, and change it with `extend` or from pillar"),
                );
            }
            earlier.push(writer);
        }
    }
    found
}

/// Whether it sets the whole contents in an ordinary run. A rollback or a maintenance page does not.
fn insists(chunk: &Chunk, work: &Work) -> bool {
    use RequisiteKind::{OnFail, OnFailAll, OnFailAny, Prereq};
    let is_exceptional = |kind| matches!(kind, OnFail | OnFailAny | OnFailAll | Prereq);
    let mut kinds = (chunk.requisites.iter().map(|it| it.kind))
        .chain(chunk.remote_requisites.iter().filter(|it| !it.inverted).map(|it| it.kind));
    let flag = |name| work.task.arguments.field(name).map(Value::is_truthy);
    let only_creates = work.task.guards.as_ref().is_some_and(|it| it.creates.contains(&chunk.name));
    WrittenFile::FUNCTIONS.contains(&work.task.function.as_str())
        && work.plugin.is_none()
        && flag("replace") != Some(false)
        && flag("merge_if_exists") != Some(true)
        && !only_creates
        && !kinds.any(is_exceptional)
}

fn files(chunk: &Chunk, work: &Work) -> Vec<(PathBuf, Option<Blob>)> {
    let task = &work.task;
    match &task.supply {
        Supply::Ready(supplied) => {
            let written = WrittenFile::of(&task.function, &task.arguments, supplied);
            let file = |it: WrittenFile| (it.path, it.held.filter(|_| it.on_host.is_empty()));
            written.into_iter().flatten().map(file).collect()
        }
        Supply::Late if task.function != "file.recurse" => vec![(chunk.name.clone().into(), None)],
        _ => Vec::new(),
    }
}

impl Writer<'_> {
    fn clashes_with(&self, other: &Self) -> bool {
        let differ = match (self.contents, other.contents) {
            (Some(own), Some(others)) => own != others,
            _ => INPUTS.iter().any(|name| self.input(name) != other.input(name)),
        };
        // With a guard on each, they are most likely alternatives.
        differ && !(self.is_guarded() && other.is_guarded())
    }

    fn input(&self, name: &str) -> Option<&Value> {
        self.work.task.arguments.field(name)
    }

    fn is_guarded(&self) -> bool {
        let guards = self.work.task.guards.as_deref();
        guards.is_some_and(|it| !it.onlyif.is_empty() || !it.unless.is_empty())
    }
}
