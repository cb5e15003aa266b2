use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;
use saltmarsh_model::arguments::ShowChanges;

use crate::arguments::{Flags, Pattern, Validation};
use crate::editing::{BackupSuffix, Document, SnippetSources, appended, as_lines, holds_snippet};
use crate::{Controller, Diff, State};

arguments! {
    /// Adds text to the end of a file, unless the file has it anywhere.
    ///
    /// ```yaml
    /// /etc/bash.bashrc:
    ///   file.append:
    ///     - text: export HISTSIZE=10000
    /// ```
    pub struct Append {
        /// The file's absolute path. It is created if need be.
        name: PathBuf,
        /// The text. Each item of a list is looked for by itself.
        text: Vec<String>,
        sources: SnippetSources,
        /// Creates the folders above the file.
        makedirs: bool = false,
        /// If false, the text is looked for as it is or as a regular expression, and not only
        /// as whole lines.
        ignore_whitespace: bool = true,
        /// If false, the diff is not shown.
        show_changes: ShowChanges = ShowChanges(true),
    }
}

impl Append {
    fn is_in(&self, text: &str, snippet: &str) -> bool {
        if self.ignore_whitespace {
            return holds_snippet(text, snippet);
        }
        let matches = || Pattern::new(snippet, Flags::MULTILINE)?.is_match(text);
        // The snippet gets a final newline when it is added, which the file may lack.
        let bare = snippet.replace("\r\n", "\n");
        text.contains(&bare) || text.ends_with(bare.trim_end_matches('\n')) || matches() == Ok(true)
    }
}

impl State for Append {
    const NAME: &'static str = "file.append";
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
        let new = appended(old, &as_lines(snippets.iter().filter(|it| !self.is_in(old, it))));
        file.rewrite(&new)
    }
}
