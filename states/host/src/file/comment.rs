use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, arguments};

use super::common::{BackupSuffix, Document, LinePattern};
use crate::shared::{Validation, ensure};
use crate::{Diff, State};

arguments! {
    /// Comments out the lines that start with a match of a regular expression.
    ///
    /// ```yaml
    /// /etc/fstab:
    ///   file.comment:
    ///     - regex: ^/swapfile
    /// ```
    pub struct Comment {
        /// The file's absolute path.
        name: PathBuf,
        /// What the lines start with, in Python's syntax.
        regex: String,
        /// What starts a comment.
        char: String = "#".into(),
        /// Keeps the old contents beside the file, with this added to its name.
        backup: BackupSuffix = BackupSuffix::usual(),
        /// It is not a failure if no line matches, commented or not.
        ignore_missing: bool = false,
    }
}

impl State for Comment {
    const NAME: &'static str = "file.comment";
    type Supplied = ();
    type Observed = Document;

    fn validate(&self) -> Validation {
        ensure(!self.char.is_empty(), "char", "`char` is empty")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Document> {
        Document::observe(&self.name, &self.backup, host)
    }

    fn diff(&self, file: Document) -> Result<Diff> {
        let pattern = LinePattern::new(&self.regex, &self.char)?;
        let (mut new, mut found) = (String::new(), self.ignore_missing);
        for line in file.text()?.split_inclusive('\n') {
            let active = pattern.is_active(line)?;
            found = found || active || pattern.uncommented(line)?.is_some();
            new.extend([if active { self.char.as_str() } else { "" }, line]);
        }
        if !found {
            return Err(Failure::new(format!("no line matches `{}`", self.regex)));
        }
        file.rewrite(&new)
    }
}
