use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;
use saltmarsh_model::arguments::ShowChanges;

use crate::arguments::Validation;
use crate::editing::{BackupSuffix, Document, SnippetSources, as_lines, holds_snippet};
use crate::{Controller, Diff, State};

arguments! {
    /// Adds text to the start of a file, unless the file has it anywhere.
    ///
    /// ```yaml
    /// /etc/motd:
    ///   file.prepend:
    ///     - text: Changes to this host are made through its states.
    ///     - header: true
    /// ```
    pub struct Prepend {
        /// The file's absolute path. It is created if need be.
        name: PathBuf,
        /// The text. Each item of a list is looked for by itself.
        text: Vec<String>,
        sources: SnippetSources,
        /// Creates the folders above the file.
        makedirs: bool = false,
        /// The text counts as there only if the file starts with all of it.
        header: bool = false,
        /// If false, the diff is not shown.
        show_changes: ShowChanges = ShowChanges(true),
    }
}

impl State for Prepend {
    const NAME: &'static str = "file.prepend";
    type Supplied = Vec<String>;
    type Observed = (Document, Vec<String>);

    fn validate(&self) -> Validation {
        self.sources.validate()
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Vec<String>> {
        self.sources.read(controller)
    }

    fn observe(&self, read: &Vec<String>, host: &Observer<'_>) -> Result<Self::Observed> {
        let mut file = Document::observe(&self.name, &BackupSuffix::NONE, host)?;
        file.makedirs = self.makedirs;
        let snippets = if self.sources.is_empty() { &self.text } else { read };
        Ok((file.showing_changes(*self.show_changes), snippets.clone()))
    }

    fn diff(&self, (file, snippets): Self::Observed) -> Result<Diff> {
        let old = file.text_or_nothing();
        let head = as_lines(snippets.iter().filter(|it| self.header || !holds_snippet(old, it)));
        let is_there = format!("{old}\n").starts_with(&head);
        let new = if is_there { old.to_owned() } else { head + old };
        file.rewrite(&new)
    }
}
