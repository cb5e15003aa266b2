use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::ShowChanges;
use saltmarsh_model::{Failure, arguments};

use crate::arguments::{Flags, Pattern, Validation, at_most_one, ensure};
use crate::editing::{BackupSuffix, Document, SnippetSources, appended};
use crate::{Controller, Diff, State};

arguments! {
    /// Manages the lines between two markers in a file.
    ///
    /// ```yaml
    /// /etc/hosts:
    ///   file.blockreplace:
    ///     - marker_start: '# BEGIN cluster'
    ///     - marker_end: '# END cluster'
    ///     - content: 10.0.0.5 db
    ///     - append_if_not_found: true
    /// ```
    pub struct BlockReplace {
        /// The file's absolute path.
        name: PathBuf,
        /// The block starts after the line that holds this.
        marker_start: String = "#-- start managed zone --".into(),
        /// The block ends where this stands.
        marker_end: String = "#-- end managed zone --".into(),
        /// The text of the block.
        content: String = String::new(),
        sources: SnippetSources,
        /// If there is no block, adds it at the end.
        append_if_not_found: bool = false,
        /// If there is no block, adds it at the start.
        prepend_if_not_found: bool = false,
        /// If there is no block, adds it before the first line that matches this expression.
        insert_before_match: Option<String>,
        /// If there is no block, adds it after the first line that matches this expression.
        insert_after_match: Option<String>,
        /// Whether a newline is added to the text. By default only if it does not end with one.
        append_newline: Option<bool>,
        /// Keeps the old contents beside the file, with this added to its name.
        backup: BackupSuffix = BackupSuffix::usual(),
        /// If false, the diff is not shown.
        show_changes: ShowChanges = ShowChanges(true),
    }
}

impl BlockReplace {
    /// `None` if the text has no block.
    fn refill(&self, old: &str, content: &str) -> Result<Option<String>> {
        let (mut new, mut inside, mut found) = (String::new(), false, false);
        for line in old.split_inclusive('\n') {
            let end = line.find(&self.marker_end).and_then(|at| line.get(at..));
            // One marker may hold the other, as `# x` and `# x end` do.
            let starts = line.contains(&self.marker_start)
                && !(inside && end.is_some() && self.marker_end.contains(&self.marker_start));
            match end {
                _ if starts && inside => return Err(self.unended()),
                Some(end) if inside => {
                    new.extend([content, end.trim_end_matches('\n'), "\n"]);
                    (inside, found) = (false, true);
                }
                _ if inside => {}
                _ => {
                    new += line;
                    inside = starts;
                }
            }
        }
        if inside { Err(self.unended()) } else { Ok(found.then_some(new)) }
    }

    fn unended(&self) -> Failure {
        Failure::new(format!("a block in {} lacks its `{}`", self.name.display(), self.marker_end))
    }

    fn add(&self, old: &str, content: &str) -> Result<String> {
        let block = format!("{}\n{content}{}\n", self.marker_start, self.marker_end);
        if self.append_if_not_found {
            return Ok(appended(old, &block));
        }
        if self.prepend_if_not_found {
            return Ok(block + old);
        }
        if let Some(anchor) = self.insert_before_match.as_ref().or(self.insert_after_match.as_ref())
        {
            let (pattern, mut start) = (Pattern::new(anchor, Flags::NONE)?, 0);
            for line in old.split_inclusive('\n') {
                if pattern.is_match(line)? {
                    let skip = if self.insert_after_match.is_some() { line.len() } else { 0 };
                    let (head, tail) = old.split_at(start + skip);
                    return Ok(appended(head, &block) + tail);
                }
                start += line.len();
            }
        }
        let name = self.name.display();
        Err(Failure::new(format!("{name} has no `{}`, and no place to add it", self.marker_start)))
    }
}

impl State for BlockReplace {
    const NAME: &'static str = "file.blockreplace";
    /// The text of the sources.
    type Supplied = String;
    type Observed = (Document, String);

    fn validate(&self) -> Validation {
        ensure(!self.marker_start.is_empty(), "marker_start", "`marker_start` is empty")?;
        ensure(!self.marker_end.is_empty(), "marker_end", "`marker_end` is empty")?;
        self.sources.validate()?;
        at_most_one(&[
            ("append_if_not_found", self.append_if_not_found),
            ("prepend_if_not_found", self.prepend_if_not_found),
            ("insert_before_match", self.insert_before_match.is_some()),
            ("insert_after_match", self.insert_after_match.is_some()),
        ])
    }

    fn supply(&self, controller: &dyn Controller) -> Result<String> {
        Ok(self.sources.read(controller)?.concat())
    }

    fn observe(&self, read: &String, host: &Observer<'_>) -> Result<Self::Observed> {
        let file = Document::observe(&self.name, &self.backup, host)?;
        Ok((file.showing_changes(*self.show_changes), format!("{}{read}", self.content)))
    }

    fn diff(&self, (file, content): Self::Observed) -> Result<Diff> {
        let mut content = content.replace("\r\n", "\n");
        if self.append_newline.unwrap_or(!content.ends_with('\n')) {
            content.push('\n');
        }
        let old = file.text()?;
        let new = self.refill(old, &content)?.map_or_else(|| self.add(old, &content), Ok)?;
        file.rewrite(&new)
    }
}
