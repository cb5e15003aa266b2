use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use crate::arguments::{Validation, ensure};
use crate::editing::{BackupSuffix, Document, LinePattern};
use crate::{Diff, State};

arguments! {
    /// Takes the comment sign off the lines that then start with a match of a regular expression.
    ///
    /// ```yaml
    /// /etc/locale.gen:
    ///   file.uncomment:
    ///     - regex: ^en_US.UTF-8
    /// ```
    pub struct Uncomment {
        /// The file's absolute path.
        name: PathBuf,
        /// What the lines start with after the comment sign, in Python's syntax.
        regex: String,
        /// What starts a comment.
        char: String = "#".into(),
        /// Keeps the old contents beside the file, with this added to its name.
        backup: BackupSuffix = BackupSuffix::usual(),
    }
}

impl State for Uncomment {
    const NAME: &'static str = "file.uncomment";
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
        pattern.expect_in(old)?;
        for line in old.split_inclusive('\n') {
            new += pattern.uncommented(line)?.as_deref().unwrap_or(line);
        }
        file.rewrite(&new)
    }
}
