//! `secret edit`: a file in the user's editor, with its secrets in the clear.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use saltmarsh_model::Diagnostic;
use saltmarsh_secrets::{Draft, Identity, Recipients};
use tempfile::TempDir;

use super::{Result, failed, rewrite, unreadable};

pub fn run(file: &Path, identity: &Identity, recipients: &Recipients) -> Result<()> {
    let stored = read_or_empty(file)?;
    let draft = Draft::open(&stored, identity).map_err(|why| unreadable(file, &stored, why))?;
    let scratch = private_folder()?;
    let copy = scratch.path().join(file.file_name().unwrap_or("secrets".as_ref()));
    fs::write(&copy, &draft.text).map_err(failed("write", &copy))?;
    run_editor(&copy)?;

    let save = || {
        let edited = fs::read_to_string(&copy).map_err(failed("read", &copy))?;
        let sealed = draft.seal(&edited, recipients).map_err(Diagnostic::error)?;
        if sealed == stored {
            return Ok(());
        }
        if read_or_empty(file)? != stored {
            return Err(Diagnostic::error("something else changed the file while you edited it"));
        }
        rewrite(file, &sealed)
    };
    save().map_err(|fault| {
        fault.note(format!(
            "{} was not saved; your edits are in {}, in the clear, so remove it when done",
            file.display(),
            scratch.keep().display()
        ))
    })
}

fn read_or_empty(file: &Path) -> Result<String> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        read => read.map_err(failed("read", file)),
    }
}

/// In memory if possible, so that no secret reaches a disk.
fn private_folder() -> Result<TempDir> {
    let runtime = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    let mut parents = runtime.into_iter().chain(["/dev/shm".into(), std::env::temp_dir()]);
    let mut private = tempfile::Builder::new();
    private.permissions(PermissionsExt::from_mode(0o700));
    let made = parents.find_map(|parent| private.tempdir_in(parent).ok());
    made.ok_or_else(|| Diagnostic::error("there is no folder for a temporary file"))
}

fn run_editor(file: &Path) -> Result<()> {
    let editor = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    let editor = editor.unwrap_or_else(|| "vi".into());
    // Ctrl-C belongs to the editor, and must not leave the copy behind.
    let _interrupts = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt());
    match std::process::Command::new("sh")
        .args(["-c", &format!("{editor} \"$1\""), "sh"])
        .arg(file)
        .status()
    {
        Ok(status) if status.success() => Ok(()),
        _ => Err(Diagnostic::error(format!("the editor `{editor}` failed; nothing was saved"))),
    }
}
