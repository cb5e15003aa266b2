use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::ShowChanges;
use saltmarsh_model::{Failure, arguments};

use crate::arguments::{Flags, Mode, Ownership, Pattern, Validation, choice, ensure};
use crate::editing::{BackupSuffix, Document};
use crate::{Diff, State};

arguments! {
    /// Inserts, replaces or deletes one line of a file.
    ///
    /// `match`, `before` and `after` pick the lines that hold them, as text or as a regular
    /// expression.
    ///
    /// ```yaml
    /// /etc/ssh/ssh_config:
    ///   file.line:
    ///     - mode: replace
    ///     - match: HashKnownHosts
    ///     - content: HashKnownHosts no
    /// ```
    pub struct Line {
        /// The file's absolute path.
        name: PathBuf,
        /// What to do. `ensure` needs `before` or `after`; `insert` needs those or `location`.
        mode: Operation,
        /// The line.
        content: Option<String>,
        /// The line to replace or delete. By default `content`.
        r#match: Option<String>,
        /// Where `insert` adds the line. It does so on every run.
        location: Option<Location>,
        /// The one line that is to follow it.
        before: Option<String>,
        /// The one line that it is to follow.
        after: Option<String>,
        /// Indents the line like its neighbour.
        indent: bool = true,
        /// Creates the file if it does not exist.
        create: bool = false,
        /// A file that does not exist is not a failure.
        quiet: bool = false,
        owner: Ownership,
        /// The file's permissions.
        file_mode: Option<Mode>,
        /// Keeps the old contents beside the file, with `.bak` or this added to its name.
        backup: BackupSuffix = BackupSuffix::NONE,
        /// If false, the diff is not shown.
        show_changes: ShowChanges = ShowChanges(true),
    }
}

choice! { Operation { Ensure = "ensure", Replace = "replace", Delete = "delete", Insert = "insert" } }
choice! { Location { Start = "start", End = "end" } }

/// A file's lines with their endings, and an empty one if the last is ended.
struct Lines(Vec<String>);

impl Lines {
    fn new(text: &str) -> Self {
        let lines = text.split_inclusive('\n').chain(text.ends_with('\n').then_some(""));
        Self(lines.map(str::to_owned).collect())
    }

    fn get(&self, at: usize) -> &str {
        self.0.get(at).map_or("", String::as_str)
    }

    fn is(&self, at: usize, content: &str) -> bool {
        let bare = |line| str::trim_end_matches(line, ['\r', '\n']);
        self.0.get(at).is_some_and(|line| bare(line) == bare(content))
    }

    fn matching(&self, wanted: &str) -> Result<Vec<usize>> {
        let pattern = Pattern::new(wanted, Flags::DOTALL)?;
        let mut found = Vec::new();
        for (at, line) in self.0.iter().enumerate() {
            if line.contains(wanted) || pattern.is_match(line)? {
                found.push(at);
            }
        }
        Ok(found)
    }

    /// The one line that an argument picks, if it picks any.
    fn anchor(&self, argument: &str, wanted: Option<&String>) -> Result<Option<usize>> {
        let Some(wanted) = wanted.filter(|wanted| !wanted.is_empty()) else { return Ok(None) };
        match self.matching(wanted)?.as_slice() {
            [] => Ok(None),
            [only] => Ok(Some(*only)),
            several => {
                Err(Failure::new(format!("`{argument}` matches {} lines, not one", several.len())))
            }
        }
    }

    fn join(&self) -> String {
        let ended = |(at, line): (usize, &String)| match at + 1 < self.0.len() {
            true if !line.ends_with('\n') => format!("{}\n", line.trim_end()),
            _ => line.clone(),
        };
        self.0.iter().enumerate().map(ended).collect()
    }
}

impl Line {
    fn content(&self) -> &str {
        self.content.as_deref().unwrap_or_default()
    }

    fn indented_like(&self, model: &str) -> String {
        if !self.indent {
            return self.content().to_owned();
        }
        let indent = model.chars().take_while(|c| matches!(c, ' ' | '\t'));
        indent.chain(self.content().trim_start().chars()).collect()
    }

    fn first_match(&self, lines: &Lines) -> Result<Option<usize>> {
        let unanchored = self.before.is_none() && self.after.is_none();
        let given = self.r#match.as_deref().filter(|wanted| !wanted.is_empty());
        match given.unwrap_or(if unanchored { self.content() } else { "" }) {
            "" => Ok(None),
            wanted => Ok(lines.matching(wanted)?.first().copied()),
        }
    }

    fn edit(&self, old: &str) -> Result<String> {
        let mut lines = Lines::new(old);
        match (self.mode, self.location) {
            (Operation::Delete, _) => {
                let doomed = self.first_match(&lines)?.map(|at| lines.get(at).to_owned());
                lines.0.retain(|line| line.is_empty() || Some(line) != doomed.as_ref());
            }
            (Operation::Replace, _) => {
                if let Some(line) = self.first_match(&lines)?.and_then(|at| lines.0.get_mut(at)) {
                    *line = self.indented_like(line);
                }
            }
            (Operation::Insert, Some(Location::Start)) => {
                lines.0.insert(0, format!("{}\n", self.content().trim_end()));
            }
            (Operation::Insert, Some(Location::End)) => {
                lines.0.push(self.indented_like(lines.0.last().map_or("", String::as_str)));
            }
            (Operation::Insert | Operation::Ensure, _) => self.place(&mut lines)?,
        }
        Ok(lines.join())
    }

    fn place(&self, lines: &mut Lines) -> Result<()> {
        let ensures = self.mode == Operation::Ensure;
        let after = lines.anchor("after", self.after.as_ref())?;
        let before = lines.anchor("before", self.before.as_ref())?;
        // Where the line goes, whose indent it takes, and where it is if it is there already.
        let (at, model, present) = match (after, before) {
            (Some(after), Some(before)) if ensures => return self.fill_gap(lines, after, before),
            (_, Some(before)) if ensures => {
                (before, before.saturating_sub(1), before.checked_sub(1))
            }
            (_, Some(before)) => (before, before, before.checked_sub(1)),
            (Some(after), None) => (after + 1, after, Some(after + 1)),
            (None, None) => return Err(Failure::new("no line matches `before` or `after`")),
        };
        let is_ours = |line: &str| self.indent && line.trim() == self.content().trim();
        if !present.is_some_and(|at| lines.is(at, self.content()) || is_ours(lines.get(at))) {
            lines.0.insert(at, self.indented_like(lines.get(model)));
        }
        Ok(())
    }

    fn fill_gap(&self, lines: &mut Lines, after: usize, before: usize) -> Result<()> {
        if !matches!(before.checked_sub(after), Some(1 | 2)) {
            let is_there = (after..before).any(|at| lines.get(at).trim() == self.content().trim());
            let crowded = || Failure::new("`after` and `before` are not one or two lines apart");
            return is_there.then_some(()).ok_or_else(crowded);
        }
        lines.0.splice(after + 1..before, [self.indented_like(lines.get(after))]);
        Ok(())
    }
}

impl State for Line {
    const NAME: &'static str = "file.line";
    type Supplied = ();
    type Observed = Document;

    fn validate(&self) -> Validation {
        let has_content = self.content.is_some() || self.mode == Operation::Delete;
        ensure(has_content, "content", "`content` is required, unless `mode` is delete")?;
        let anchored = self.before.is_some() || self.after.is_some();
        match self.mode {
            Operation::Ensure => ensure(anchored, "mode", "`ensure` needs `before` or `after`"),
            Operation::Insert => ensure(
                anchored || self.location.is_some(),
                "mode",
                "`insert` needs `location`, `before` or `after`",
            ),
            Operation::Replace | Operation::Delete => Ok(()),
        }
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Document> {
        let mut file = Document::observe(&self.name, &self.backup, host)?;
        file.access = self.owner.access(Mode::bits(self.file_mode), host)?;
        Ok(file.showing_changes(*self.show_changes))
    }

    fn diff(&self, file: Document) -> Result<Diff> {
        if self.quiet && !self.create && !file.exists() {
            return Ok(file.left_absent());
        }
        let new = self.edit(if self.create { file.text_or_nothing() } else { file.text()? })?;
        file.rewrite(&new)
    }
}
