//! A file as a state would render it for a host.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_host_states::WrittenFile;
use saltmarsh_model::program::Supply;
use saltmarsh_model::wire::{HostCall, Piece};
use saltmarsh_model::{Chunk, Diagnostic, Failure, Value};

use crate::Job;
use crate::graph::StateRef;
use crate::job::Prepared;
use crate::job::work::Work;

const READ_TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST: u64 = 64 << 20;
/// The `file` functions that change a part of a file.
const EDITS: [&str; 9] = [
    "append",
    "blockreplace",
    "comment",
    "keyvalue",
    "line",
    "patch",
    "prepend",
    "replace",
    "uncomment",
];

#[derive(Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct RenderedFile {
    /// Of the state that writes it.
    pub id: String,
    pub path: PathBuf,
    /// Not redacted.
    pub contents: Vec<u8>,
}

/// What one host's states have for an ID or a path.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct FileSearch {
    pub files: Vec<RenderedFile>,
    /// The states, each with its function, that fit but write no whole file, or that edit one of `files`.
    pub others: Vec<(String, String)>,
}

impl Job {
    /// The files of the state with the ID `wanted`, or the file with that path. Templates that ask
    /// the host see it as it is now.
    pub async fn render_file(
        self: &Arc<Self>,
        host: usize,
        wanted: &str,
    ) -> Result<FileSearch, Diagnostic> {
        let (mut search, path) = (FileSearch::default(), Path::new(wanted));
        let states = (0..self.graph.orders[host].len()).map(|step| StateRef { host, step });
        let states = Vec::from_iter(states.filter_map(|it| Some((it, self.state(it)?))));
        let mut writers = Vec::new();
        for &(state, (prepared, chunk, work)) in &states {
            let is_named = chunk.id == wanted || Path::new(&chunk.name) == path;
            let may_hold = work.task.function == "file.recurse" && path.starts_with(&chunk.name);
            if !(is_named || may_hold) || !writes_whole_files(work) {
                continue;
            }
            let fault = |failure: Failure| {
                Diagnostic::error(format!("{}: {failure}", chunk.id)).at(chunk.location.clone())
            };
            for file in self.written(state, work).await.map_err(fault)? {
                if is_named || file.path == path {
                    let contents = self.contents(host, prepared, &file).await.map_err(fault)?;
                    let (id, path) = (chunk.id.clone(), file.path);
                    search.files.push(RenderedFile { id, path, contents });
                    writers.push(state);
                }
            }
        }
        let concerns = |chunk: &Chunk| {
            let name = Path::new(&chunk.name);
            if search.files.is_empty() {
                return chunk.id == wanted || name == path;
            }
            let edits = chunk.module == "ini"
                || chunk.module == "file" && EDITS.contains(&chunk.function.as_str());
            edits && search.files.iter().any(|file| file.path == name)
        };
        let others = states.iter().filter(|(state, _)| !writers.contains(state));
        let others = others.map(|(_, (_, chunk, _))| *chunk).filter(|chunk| concerns(chunk));
        search.others = others.map(|chunk| (chunk.id.clone(), chunk.full_function())).collect();
        Ok(search)
    }

    async fn written(
        self: &Arc<Self>,
        state: StateRef,
        work: &Work,
    ) -> Result<Vec<WrittenFile>, Failure> {
        let task = &work.task;
        let supplied = match &task.supply {
            Supply::Ready(supplied) => supplied.clone(),
            Supply::Refused(reason) => return Err(Failure::new(reason)),
            _ => {
                crate::run::supply::supply(self, state, work.function, task.arguments.clone())
                    .await?
            }
        };
        WrittenFile::of(&task.function, &task.arguments, &supplied)
    }

    async fn contents(
        &self,
        host: usize,
        prepared: &Prepared,
        file: &WrittenFile,
    ) -> Result<Vec<u8>, Failure> {
        for path in file.on_host.iter().cloned() {
            let read = self.fleet.render_late(host, prepared.facts.clone(), |_, environment| {
                environment.ask(HostCall::ReadFile(path), READ_TIMEOUT)
            });
            if let Value::Bytes(contents) = read.await? {
                return Ok(contents);
            }
        }
        match (file.held, file.on_host.first()) {
            (Some(blob), _) if blob.size > LARGEST => {
                Err(Failure::new(format!("{} is over 64 MiB", file.path.display())))
            }
            (Some(blob), _) => {
                prepared.contents.read(Piece { digest: blob.digest, offset: 0, length: blob.size })
            }
            (None, Some(path)) => {
                Err(Failure::new(format!("the source {} does not exist yet", path.display())))
            }
            (None, None) => Err(Failure::new("its contents are known only at the state's turn")),
        }
    }
}

fn writes_whole_files(work: &Work) -> bool {
    work.plugin.is_none() && WrittenFile::FUNCTIONS.contains(&work.task.function.as_str())
}
