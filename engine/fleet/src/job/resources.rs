//! The controller as one state of one host sees it.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use saltmarsh_host_modules::Result;
use saltmarsh_host_modules::archive::{Choice, Member};
use saltmarsh_host_modules::extension::Extension;
use saltmarsh_host_modules::files::Algorithm;
use saltmarsh_host_states::{Controller, Format, Template, TreeEntry, managed_paths, slots};
use saltmarsh_model::program::Expected;
use saltmarsh_model::wire::{HostCall, Piece};
use saltmarsh_model::{
    Blob, Chunk, Diagnostic, Failure, FailureKind, Map, RequisiteKind, Value, url,
};
use saltmarsh_secrets::Secrets;
use saltmarsh_sls::{Scope, Tree, json, yaml};

use super::declared::Declared;
use super::work::Work;
use super::{Contents, Shared, environment};
use crate::hosts::files::split_url;
use crate::hosts::{HostEnvironment, Phase};
use crate::{registry, workers};
use std::sync::Arc;

const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// A state reads a source whole only to render or edit it.
const MAX_READ: u64 = 64 * 1024 * 1024;

pub struct StateResources<'a> {
    pub tree: &'a Tree,
    pub secrets: &'a Secrets,
    pub scope: &'a Scope,
    pub environment: &'a HostEnvironment,
    pub contents: &'a Contents,
    pub chunks: &'a [Chunk],
    /// Those of `chunks` that are prepared, which includes the state's requisites.
    pub works: &'a [Shared<Work>],
    pub chunk: &'a Chunk,
    /// At the state's turn: its step, and the deadline for downloads. Before the run there are none.
    pub turn: Option<(usize, Instant)>,
    /// The host that the state runs on, if it is not its own.
    pub elsewhere: Option<usize>,
    pub found: Found,
}

/// What comes to light while a state takes its resources.
#[derive(Default)]
pub struct Found {
    pub expected: RefCell<Vec<Expected>>,
    /// The downloads that the state checks against a hash.
    pub hashed: RefCell<HashSet<String>>,
    /// The last template error, which shows more than a failure's message can.
    pub fault: RefCell<Option<Diagnostic>>,
}

impl StateResources<'_> {
    fn required_file_states(&self) -> impl Iterator<Item = usize> {
        let required = self.chunk.requisites.iter();
        let required =
            required.filter(|r| matches!(r.kind, RequisiteKind::Require | RequisiteKind::Watch));
        required.map(|r| r.target).filter(|target| self.chunks[*target].module == "file")
    }

    pub fn supply(
        &self,
        function: &saltmarsh_host_states::Function,
        arguments: &Map,
    ) -> Result<Vec<u8>> {
        let supplied = match arguments.values().any(slots::is_in) {
            false => (function.supply)(arguments, self),
            true => slots::fill(arguments, self).and_then(|filled| {
                Declared::of(function.name, None, &filled).hide(&filled, self.secrets);
                slots::pack(&filled, &(function.supply)(&filled, self)?)
            }),
        };
        // `Missing` would mean that an earlier state may create it, but this is on the controller.
        supplied.map_err(|failure| match failure.kind {
            FailureKind::Missing => Failure { kind: FailureKind::Other, ..failure },
            _ => failure,
        })
    }

    fn host_file(&self, id: &str, path: &Path) -> Result<Option<Blob>> {
        self.environment.require_trust("a host:// source").map_err(Failure::new)?;
        let fleet = Arc::clone(self.environment.fleet());
        let host = fleet.find(id).map_err(|fault| failure(&fault.message))?;
        if path.file_name().is_none() {
            return Err(Failure::new("a source on a host is written host://HOST/PATH"));
        }
        let (step, deadline) = self.turn.ok_or_else(|| self.environment.postpone())?;
        let (path, timeout) = (path.to_owned(), deadline.saturating_duration_since(Instant::now()));
        let file = workers::wait(async move { fleet.open_file(host, &path, timeout).await });
        let file = file.unwrap_or_else(|| Err(Failure::stopped("the read was abandoned")));
        let file = file.map_err(|it| Failure { message: format!("{id}: {it}"), ..it })?;
        Ok(file.map(|file| self.contents.grant_host_file(file, step)))
    }

    /// Asks the host that the state runs on.
    fn ask(&self, question: HostCall) -> Result<Value> {
        let Some(host) = self.elsewhere else {
            return self.environment.ask(question, READ_TIMEOUT);
        };
        HostEnvironment::new(self.environment.fleet(), host, Phase::States)
            .ask(question, READ_TIMEOUT)
    }
}

fn failure(fault: impl ToString) -> Failure {
    Failure::new(fault.to_string())
}

impl Controller for StateResources<'_> {
    fn file(&self, url: &str) -> Result<Option<Blob>> {
        if let Some((id, path)) = split_url(url) {
            return self.host_file(id, path);
        }
        match (url::is_web(url), self.turn) {
            (false, _) => {
                self.contents.grant_file(self.tree, &environment::qualify(url, self.chunk))
            }
            (true, Some((_, deadline))) => {
                let hashed = self.found.hashed.borrow().contains(url);
                self.contents.grant_download(url, hashed, deadline)
            }
            (true, None) => Err(self.environment.postpone()),
        }
    }

    fn will_verify(&self, url: &str) {
        self.found.hashed.borrow_mut().insert(url.to_owned());
    }

    fn hash(&self, blob: Blob, algorithm: Algorithm) -> Result<String> {
        self.contents.hash(blob, algorithm)
    }

    fn list_archive(&self, archive: Blob, strip: usize) -> Result<Vec<Member>> {
        self.list_chosen(archive, strip, &Choice::default())
    }

    fn list_chosen(&self, archive: Blob, strip: usize, choice: &Choice) -> Result<Vec<Member>> {
        self.contents.list_archive(archive, strip, choice)
    }

    fn tree(&self, url: &str) -> Result<Option<Vec<TreeEntry>>> {
        let convert = |entry: saltmarsh_sls::Entry| TreeEntry {
            path: entry.path,
            is_folder: entry.is_folder,
            mode: entry.mode,
            link: entry.link,
        };
        Ok(self
            .tree
            .list(&environment::qualify(url, self.chunk))
            .map_err(failure)?
            .map(|entries| entries.into_iter().map(convert).collect()))
    }

    fn store(&self, contents: Vec<u8>) -> Blob {
        self.contents.grant_bytes(contents, self.turn.map(|(step, _)| step))
    }

    fn read(&self, blob: Blob) -> Result<Vec<u8>> {
        if blob.size > MAX_READ {
            return Err(Failure::new("a source of more than 64 MiB can only be copied as it is"));
        }
        self.contents.read(Piece { digest: blob.digest, offset: 0, length: blob.size })
    }

    fn expect(&self, blob: Blob, path: Option<&Path>) {
        self.found.expected.borrow_mut().push(Expected { blob, path: path.map(Path::to_owned) });
    }

    fn render(&self, template: Template<'_>, context: &Map) -> Result<String> {
        let template = match template {
            Template::File(url) => saltmarsh_sls::Template::File(url),
            Template::Text(text) => saltmarsh_sls::Template::Text(text),
        };
        let mut context = context.clone();
        context.extend(self.chunk.arguments.clone());
        let rendered = self.tree.render(self.scope, template, &context, self.chunk);
        rendered.map_err(|fault| failure(self.found.fault.borrow_mut().insert(fault)))
    }

    fn call(&self, function: &str, arguments: Vec<Value>, keywords: Map) -> Result<Value> {
        // A state looks at the host that it will change. Its templates do not come through here.
        let is_fact = function.starts_with("grains.") || function.starts_with("pillar.");
        if self.elsewhere.is_some() && !is_fact && registry::on_host(function).is_some() {
            return self.ask(HostCall::Call { function: function.into(), arguments, keywords });
        }
        self.tree.call(self.scope, function, arguments, keywords).map_err(failure)
    }

    fn serialize(&self, format: Format, data: &Value, options: &Map) -> Result<String> {
        match format {
            Format::Json => json::dump(data, options).map_err(failure),
            Format::Yaml => yaml::dump(data, options).map_err(failure),
        }
    }

    fn deserialize(&self, format: Format, text: &str) -> Result<Value> {
        match format {
            Format::Json => json::load(text).map_err(failure),
            Format::Yaml => yaml::load(text, &self.chunk.name).map_err(failure),
        }
    }

    fn merge(
        &self,
        format: Format,
        text: &str,
        data: &Value,
        options: &Map,
    ) -> Result<Option<String>> {
        match format {
            Format::Json => json::merge(text, data, options).map_err(failure),
            Format::Yaml => yaml::merge(text, &self.chunk.name, data, options).map_err(failure),
        }
    }

    fn read_host_file(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        match self.ask(HostCall::ReadFile(path.to_owned()))? {
            Value::Bytes(contents) => Ok(Some(contents)),
            _ => Ok(None),
        }
    }

    fn extension(&self) -> Option<Extension> {
        let function = self.chunk.full_function();
        Some(Extension { file: self.tree.custom_state(&function)?.to_owned(), function })
    }

    fn required_files(&self) -> Vec<String> {
        self.required_file_states().map(|place| self.chunks[place].name.clone()).collect()
    }

    fn required_paths(&self) -> Result<Vec<String>> {
        let mut paths = self.required_files();
        let own = Path::new(&self.chunk.name);
        for place in self.required_file_states() {
            // What lies below this state's folder is kept whole, by its name.
            let is_below =
                Path::new(&self.chunks[place].name).parent().is_some_and(|it| it.starts_with(own));
            if let Some(task) = self.works.get(place).filter(|_| !is_below).map(|it| &it.task) {
                paths.extend(managed_paths(&task.function, &task.arguments, self)?);
            }
        }
        Ok(paths)
    }
}
