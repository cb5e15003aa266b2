//! SELinux labels. A file is made under another name, so the policy's rules for its real name
//! have not applied to it.

use std::path::Path;

use saltmarsh_model::FailureKind;

use crate::process::Command;
use crate::{Attempt, Result};

/// Gives new files the labels that the host's policy has for their paths.
pub(crate) fn label_new(paths: &[impl AsRef<Path>], attempt: &Attempt) -> Result<()> {
    if paths.is_empty() || !Path::new("/sys/fs/selinux/enforce").exists() {
        return Ok(());
    }
    for paths in paths.chunks(200) {
        let paths = paths.iter().map(|path| path.as_ref().as_os_str());
        match Command::system("restorecon").arg("--").args(paths).run_checked(attempt) {
            // A container sees its host's SELinux, and has neither its tools nor its policy.
            Err(failure) if failure.kind == FailureKind::Missing => break,
            other => other?,
        };
    }
    Ok(())
}
