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
    /// A marker counts only as whole words, so `# BEGIN app` leaves `# BEGIN app2` alone. Text that
    /// holds a marker itself is refused.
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

/// What stands before and after `marker` in `line`, if it is not part of a longer name there.
fn around<'a>(line: &'a str, marker: &str, may_follow_text: bool) -> Option<(&'a str, &'a str)> {
    fn goes_on(mut rest: impl Iterator<Item = char>) -> bool {
        let next = rest.find(|c| !"-_./:@+".contains(*c));
        next.is_some_and(char::is_alphanumeric)
    }
    let marker = marker.trim_end_matches('\n');
    let mut places =
        line.match_indices(marker).map(|(at, _)| (&line[..at], &line[at + marker.len()..]));
    places.find(|(before, after)| {
        let starts_inside =
            marker.starts_with(char::is_alphanumeric) && goes_on(before.chars().rev());
        let ends_inside = marker.ends_with(char::is_alphanumeric) && goes_on(after.chars());
        (may_follow_text || !starts_inside) && !ends_inside
    })
}

impl BlockReplace {
    fn start_in<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        around(line, &self.marker_start, false)
    }

    fn end_in<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        around(line, &self.marker_end, self.append_newline == Some(false))
    }

    /// `None` if the text has no block.
    fn refill(&self, old: &str, content: &str) -> Result<Option<String>> {
        // Where a line is just the marker, those that say more belong to something else.
        let is_exact = |line: &str| line.trim() == self.marker_start.trim();
        let has_exact = old.lines().any(is_exact);
        let (mut new, mut found, mut lines) = (String::new(), false, old.split_inclusive('\n'));
        while let Some(line) = lines.next() {
            new += line;
            let start = self.start_in(line).filter(|_| !has_exact || is_exact(line));
            let Some((sign, label)) = start else { continue };
            let mut inside = String::new();
            let (last, before, after) = loop {
                let line = lines.next().ok_or_else(|| self.unended())?;
                // One marker may hold the other, as `# x` and `# x end` do.
                let starts = self.start_in(line).is_some();
                match self.end_in(line) {
                    Some((before, after))
                        if !starts || self.marker_end.contains(&self.marker_start) =>
                    {
                        break (line, before, after);
                    }
                    _ if starts => return Err(self.unended()),
                    _ => inside += line,
                }
            };
            // The same further words on both markers name another block, such as `app two`.
            if label.contains(char::is_alphanumeric) && label.trim() == after.trim() {
                new.extend([&inside, last]);
                continue;
            }
            // What precedes the end marker is content, unless it precedes the start marker too.
            let is_sign = !sign.trim().is_empty() && sign.trim() == before.trim();
            new.extend([content, if is_sign { last } else { &last[before.len()..] }]);
            found = true;
        }
        Ok(found.then_some(new))
    }

    fn unended(&self) -> Failure {
        Failure::new(format!("a block in {} lacks its `{}`", self.name.display(), self.marker_end))
    }

    fn add(&self, old: &str, content: &str) -> Result<String> {
        let [start, end] =
            [&self.marker_start, &self.marker_end].map(|it| it.trim_end_matches('\n'));
        let block = format!("{start}\n{content}{end}\n");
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
        for (name, marker) in
            [("marker_start", &self.marker_start), ("marker_end", &self.marker_end)]
        {
            ensure(!marker.trim().is_empty(), name, &format!("`{name}` is empty"))?;
            ensure(!marker.trim_end().contains('\n'), name, &format!("`{name}` must be one line"))?;
        }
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
        let is_marker = |line: &str| self.start_in(line).or(self.end_in(line)).is_some();
        if let Some(at) = content.lines().position(is_marker) {
            let cause = format!("line {} of the block's text holds one of its markers", at + 1);
            return Err(Failure::new(format!("{cause}, so the block could not be found again")));
        }
        let old = file.text()?;
        let new = self.refill(old, &content)?.map_or_else(|| self.add(old, &content), Ok)?;
        file.rewrite(&new)
    }
}
