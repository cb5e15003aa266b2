use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::{ArgumentError, ShowChanges};
use saltmarsh_model::{Value, arguments};

use crate::arguments::{Flags, Pattern, Validation, at_most_one};
use crate::editing::{BackupSuffix, Document, appended};
use crate::{Diff, State};

arguments! {
    /// Replaces what a regular expression matches in a file.
    ///
    /// ```yaml
    /// /etc/ssh/sshd_config:
    ///   file.replace:
    ///     - pattern: '^#?PermitRootLogin .*'
    ///     - repl: PermitRootLogin no
    ///     - append_if_not_found: true
    /// ```
    pub struct Replace {
        /// The file's absolute path.
        name: PathBuf,
        /// A regular expression in Python's syntax.
        pattern: String,
        /// The replacement. `\1` and `\g<name>` stand for groups.
        repl: String,
        /// How many matches to replace. 0 is all.
        count: usize = 0,
        /// The expression's flags.
        flags: Flags = Flags::MULTILINE,
        /// If nothing matches, adds a line at the end.
        append_if_not_found: bool = false,
        /// If nothing matches, adds a line at the start.
        prepend_if_not_found: bool = false,
        /// That line, if it is not `repl`.
        not_found_content: Option<String>,
        /// Keeps the old contents beside the file, with this added to its name.
        backup: BackupSuffix = BackupSuffix::usual(),
        /// If false, the diff is not shown.
        show_changes: ShowChanges = ShowChanges(true),
        /// A file that does not exist is not a failure.
        ignore_if_missing: bool = false,
        /// Backslashes in `repl` are only backslashes.
        backslash_literal: bool = false,
        /// Has no effect: the expression always sees the whole file.
        bufsize: Option<Value>,
    }
}

impl Replace {
    fn edit(&self, old: &str) -> Result<String> {
        let literal = self.backslash_literal.then(|| self.repl.replace('\\', r"\\"));
        let template = literal.as_ref().unwrap_or(&self.repl);
        let (new, matches) =
            Pattern::new(&self.pattern, self.flags)?.replace(old, template, self.count)?;
        let line = format!("{}\n", self.not_found_content.as_ref().unwrap_or(&self.repl));
        let has_line =
            || format!("\n{}\n", old.replace("\r\n", "\n")).contains(&format!("\n{line}"));
        Ok(match () {
            () if matches > 0 || has_line() => new,
            () if self.append_if_not_found => appended(old, &line),
            () if self.prepend_if_not_found => line + old,
            () => new,
        })
    }

    fn mentions_carriage_returns(&self) -> bool {
        let signs = ["\r", r"\r", r"\x0d", r"\x0D"];
        signs.iter().any(|sign| self.pattern.contains(sign) || self.repl.contains(sign))
    }
}

impl State for Replace {
    const NAME: &'static str = "file.replace";
    type Supplied = ();
    type Observed = Document;

    fn validate(&self) -> Validation {
        at_most_one(&[
            ("append_if_not_found", self.append_if_not_found),
            ("prepend_if_not_found", self.prepend_if_not_found),
        ])?;
        Pattern::check(&self.pattern, self.flags)
            .map_err(|it| ArgumentError::new("pattern", it.message))
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Document> {
        Ok(Document::observe(&self.name, &self.backup, host)?.showing_changes(*self.show_changes))
    }

    fn diff(&self, mut file: Document) -> Result<Diff> {
        if self.ignore_if_missing && !file.exists() {
            return Ok(file.left_absent());
        }
        if self.mentions_carriage_returns() {
            file.expose_line_endings();
        }
        if ["\u{feff}", r"\ufeff"].iter().any(|sign| self.pattern.to_lowercase().contains(sign)) {
            file.expose_bom();
        }
        let new = self.edit(file.text()?)?;
        file.rewrite(&new)
    }
}
