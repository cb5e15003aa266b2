use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::ShowChanges;
use saltmarsh_model::{Failure, arguments};

use crate::arguments::{Mode, Ownership, Validation, choice, ensure};
use crate::editing::{BackupSuffix, Document, Lines};
use crate::{Diff, State};

arguments! {
    /// Inserts, replaces or deletes one line of a file.
    ///
    /// `match`, `before` and `after` pick the lines that hold them, as text or as a regular
    /// expression. A line is not added again if it is among its anchor's neighbours: those up to a
    /// blank line or the edge of a section.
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

impl Line {
    fn content(&self) -> &str {
        self.content.as_deref().unwrap_or_default()
    }

    fn indented_like(&self, model: &str) -> String {
        let content = match self.content() {
            ended if ended.ends_with('\n') => ended,
            open => open.trim_end(),
        };
        if !self.indent {
            return content.to_owned();
        }
        let indent = model.chars().take_while(|c| matches!(c, ' ' | '\t'));
        indent.chain(content.trim_start().chars()).collect()
    }

    /// Whether the content, which may be several lines, starts at line `at`.
    fn is_at(&self, lines: &Lines, at: usize) -> bool {
        let bare = |line| if self.indent { str::trim(line) } else { str::trim_end(line) };
        let mut wanted = self.content().trim_end().split('\n').zip(at..);
        wanted.all(|(line, at)| lines.0.get(at).is_some_and(|own| bare(own) == bare(line)))
    }

    fn first_match(&self, lines: &Lines) -> Result<Option<usize>> {
        if let Some(wanted) = self.r#match.as_deref().filter(|wanted| !wanted.is_empty()) {
            return Ok(lines.matching(wanted)?.first().copied());
        }
        if self.before.is_some() || self.after.is_some() || self.content().is_empty() {
            return Ok(None);
        }
        let found = lines.matching(self.content())?;
        Ok(found.iter().find(|at| self.is_at(lines, **at)).or(found.first()).copied())
    }

    /// The one line that an argument picks, if it picks any. The added line may match it too.
    fn anchor(&self, lines: &Lines, argument: &str, wanted: Option<&str>) -> Result<Option<usize>> {
        let Some(wanted) = wanted.filter(|wanted| !wanted.is_empty()) else { return Ok(None) };
        let mut found = lines.matching(wanted)?;
        let count = found.len();
        found.retain(|at| count == 1 || !self.is_at(lines, *at));
        match found.as_slice() {
            [] if count == 0 => Ok(None),
            [only] => Ok(Some(*only)),
            _ => Err(Failure::new(format!("`{argument}` matches {count} lines, not one"))),
        }
    }

    fn edit(&self, old: &str) -> Result<String> {
        let mut lines = Lines::new(old);
        match (self.mode, self.location) {
            (Operation::Delete, _) => {
                let doomed = self.first_match(&lines)?.map(|at| lines.get(at).to_owned());
                let doomed = doomed.as_deref().map(|line| line.trim_end_matches('\n'));
                lines
                    .0
                    .retain(|line| line.is_empty() || Some(line.trim_end_matches('\n')) != doomed);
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
        let after = self.anchor(lines, "after", self.after.as_deref())?;
        let before = self.anchor(lines, "before", self.before.as_deref())?;
        let length = self.content().trim_end().lines().count().max(1);
        let is_above = |anchor| {
            let neighbours = lines.neighbours(anchor, (0..anchor).rev(), self.content());
            neighbours
                .iter()
                .filter_map(|at| (at + 1).checked_sub(length))
                .any(|at| self.is_at(lines, at))
        };
        let is_below = |anchor| {
            let neighbours = lines.neighbours(anchor, anchor + 1..lines.0.len(), self.content());
            neighbours.into_iter().any(|at| self.is_at(lines, at))
        };
        // Where the line goes, whose indent it takes, and whether it is there already.
        let (at, model, is_there) = match (after, before) {
            (Some(after), Some(before)) if ensures => return self.fill_gap(lines, after, before),
            (_, Some(before)) if ensures => (before, before.saturating_sub(1), is_above(before)),
            (_, Some(before)) => (before, before, is_above(before)),
            (Some(after), None) => (after + 1, after, is_below(after)),
            (None, None) => return Err(Failure::new("no line matches `before` or `after`")),
        };
        if !is_there {
            lines.0.insert(at, self.indented_like(lines.get(model)));
        }
        Ok(())
    }

    fn fill_gap(&self, lines: &mut Lines, after: usize, before: usize) -> Result<()> {
        if !matches!(before.checked_sub(after), Some(1 | 2)) {
            let is_there = (after..before)
                .any(|at| lines.get(at).trim() == self.content().trim() || self.is_at(lines, at));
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
