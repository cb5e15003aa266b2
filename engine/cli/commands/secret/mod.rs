//! `secret`: keys, and the encrypted values in pillar files.

mod edit;
mod rekey;

use std::fs::DirBuilder;
use std::io::IsTerminal;
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use saltmarsh_fleet::atomic;
use saltmarsh_model::{Diagnostic, Location};
use saltmarsh_secrets::Identity;

use super::CommandError;
use crate::arguments::{Secret, Settings};
use crate::exit::Exit;
use crate::output::summary::count;
use crate::output::{Output, Style};
use crate::{config, places};

type Result<T> = std::result::Result<T, Diagnostic>;

pub fn run(
    what: Secret,
    flags: Settings,
    output: &Output,
) -> std::result::Result<Exit, CommandError> {
    let config::Completed { mut settings, folder, master } = config::complete(flags)?;
    settings.pillar_root.extend(master.pillar_folders()?);
    let say = |line: &str| output.result(output.text().plain(line).end_line());
    let identity = || Identity::load(&places::identity_file()?).map_err(Diagnostic::error);
    let recipients = || places::recipients(&folder);
    match what {
        Secret::Keygen => {
            keygen(output)?;
            identity()?.recipients().keys().for_each(|key| say(&key));
        }
        Secret::Encrypt => {
            say(&recipients()?.encrypt(&read_value()?).map_err(Diagnostic::error)?)
        }
        Secret::Edit { file } => edit::run(&file, &identity()?, &recipients()?)?,
        Secret::Rekey { paths } => {
            let paths = if paths.is_empty() { rekey::usual_paths(settings) } else { paths };
            let (secrets, files) = rekey::run(&paths, &identity()?, &recipients()?)?;
            say(&format!(
                "encrypted {} in {} anew",
                count(secrets, "secret"),
                count(files, "file")
            ));
        }
    }
    Ok(Exit::Done)
}

fn failed<'a>(verb: &'a str, path: &'a Path) -> impl Fn(std::io::Error) -> Diagnostic + 'a {
    move |error| Diagnostic::error(format!("cannot {verb} {}: {error}", path.display()))
}

/// An identity that exists is never replaced.
fn keygen(output: &Output) -> Result<()> {
    let file = places::identity_file()?;
    if file.exists() {
        return Ok(());
    }
    let write = || {
        DirBuilder::new().recursive(true).mode(0o700).create(file.parent().unwrap_or(&file))?;
        atomic::create_if_missing(&file, &Identity::generate().file_contents(), atomic::PRIVATE)
    };
    write().map_err(failed("write", &file))?;
    let advice = format!(
        "made {}; back it up, and add this public key to {}",
        file.display(),
        places::RECIPIENTS_FILE
    );
    output.message(output.text().put(Style::Faint, &advice).end_line());
    Ok(())
}

/// Never from the command line, which other users and the shell's history can see.
fn read_value() -> Result<String> {
    let value = if std::io::stdin().is_terminal() {
        crate::prompt::hidden("Secret: ")
    } else {
        // One line is a value without its line break. Several, such as a key, stay as they are.
        let without_break =
            |text: String| if text.lines().count() == 1 { text.lines().collect() } else { text };
        std::io::read_to_string(std::io::stdin()).map(without_break)
    };
    match value.map_err(|error| Diagnostic::error(format!("cannot read the secret: {error}")))? {
        value if value.is_empty() => Err(Diagnostic::error("the secret is empty")),
        value => Ok(value),
    }
}

/// For a secret at `stretch` of `text` that does not decrypt.
fn unreadable(file: &Path, text: &str, (stretch, cause): (Range<usize>, String)) -> Diagnostic {
    let line = u32::try_from(text[..stretch.start].matches('\n').count() + 1).unwrap_or_default();
    let location = Location::new(file.display().to_string(), line, 0);
    Diagnostic::error(format!("cannot decrypt this value: {cause}")).at(location)
}

/// Atomically, through any link, and keeping the mode.
fn rewrite(file: &Path, text: &str) -> Result<()> {
    let mode = file.metadata().map_or(0o644, |found| found.permissions().mode());
    atomic::replace(file, text, mode).map_err(failed("write", file))
}
