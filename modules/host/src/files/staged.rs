//! Commands that are handed a temporary file.

use std::fs::File;
use std::path::PathBuf;

use saltmarsh_model::Failure;
use serde::Serialize;

use super::attributes::set_owner;
use super::{Contents, TemporaryFile, cannot, temporary_folder};
use crate::process::{Command, Output};
use crate::{Observer, Result};

/// A command whose last argument is the path of a private temporary file.
#[derive(Clone, Debug, Serialize)]
pub struct StagedCommand {
    pub command: Command,
    pub contents: Contents,
    /// Ends the file's name, for programs that go by it.
    pub suffix: String,
    /// Where the file goes, if not in a temporary folder.
    pub folder: Option<PathBuf>,
}

impl StagedCommand {
    pub(crate) fn run(&self, host: &Observer<'_>) -> Result<Output> {
        let folder = self.folder.clone().unwrap_or_else(temporary_folder);
        let staged = TemporaryFile::new(folder, &self.suffix, 0o700, &self.contents, host)?;
        if let Some(identity) = &self.command.identity {
            (File::open(&staged.0).and_then(|file| set_owner(&file, identity.uid, identity.gid)))
                .map_err(cannot("hand over", &staged.0))?;
        }
        self.command.clone().arg(&staged.0).run(host.attempt)
    }

    pub(crate) fn judge(&self, host: &Observer<'_>) -> Result<()> {
        let output = self.run(host)?;
        if output.success() {
            return Ok(());
        }
        let verdict = format!("`check_cmd` {}, so the file was left alone", output.status);
        Err(Failure::new(format!("{verdict}\n{}", output.complaint()).trim_end()))
    }
}
