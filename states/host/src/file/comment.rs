use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use crate::arguments::{Validation, ensure};
use crate::editing::{BackupSuffix, Document, LinePattern};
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
        let (old, mut new) = (file.text()?, String::new());
        if !self.ignore_missing {
            pattern.expect_in(old)?;
        }
        for line in old.split_inclusive('\n') {
            new.extend([if pattern.is_active(line)? { self.char.as_str() } else { "" }, line]);
        }
        file.rewrite(&new)
    }
}
