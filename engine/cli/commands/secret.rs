//! `secret`: keys, and the encrypted values in pillar files.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{IsTerminal, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use saltmarsh_model::{Diagnostic, Location};
use saltmarsh_secrets::{Identity, Recipients, token};

use super::Halt;
use crate::arguments::{Secret, Settings};
use crate::exit::Exit;
use crate::output::summary::count;
use crate::output::{Output, Style};
use crate::{config, places};

/// While a file is edited, a secret is `DEC[` and a JSON string and `]`.
const IN_THE_CLEAR: &str = "DEC[\"";

type Result<T> = std::result::Result<T, Diagnostic>;

pub fn run(what: Secret, flags: Settings, output: &Output) -> std::result::Result<Exit, Halt> {
    let (settings, folder) = config::complete(flags)?;
    let say = |line: &str| output.result(output.text().plain(line).end_line());
    let identity = || Identity::load(&places::identity_file()?).map_err(Diagnostic::error);
    match what {
        Secret::Keygen => keygen(output)?.recipients().keys().for_each(|key| say(&key)),
        Secret::Encrypt => {
            say(&places::recipients(&folder)?.encrypt(&read_value()?).map_err(Diagnostic::error)?)
        }
        Secret::Edit { file } => edit(&file, &identity()?, &places::recipients(&folder)?)?,
        Secret::Rekey { paths } => {
            let paths = if paths.is_empty() {
                [settings.pillar_root, settings.inventory.into_iter().collect()].concat()
            } else {
                paths
            };
            let (secrets, files) = rekey(&paths, &identity()?, &places::recipients(&folder)?)?;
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
fn keygen(output: &Output) -> Result<Identity> {
    let file = places::identity_file()?;
    if file.exists() {
        return Identity::load(&file).map_err(Diagnostic::error);
    }
    let identity = Identity::generate();
    let write = || {
        DirBuilder::new().recursive(true).mode(0o700).create(file.parent().unwrap_or(&file))?;
        let mut created =
            OpenOptions::new().write(true).create_new(true).mode(0o600).open(&file)?;
        created.write_all(identity.file_contents().as_bytes())?;
        created.sync_all()
    };
    write().map_err(failed("write", &file))?;
    let advice = format!(
        "made {}; back it up, and add this public key to {}",
        file.display(),
        places::RECIPIENTS_FILE
    );
    output.message(output.text().put(Style::Faint, &advice).end_line());
    Ok(identity)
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

fn convert(
    file: &Path,
    text: &str,
    each: impl FnMut(&str) -> std::result::Result<String, String>,
) -> Result<String> {
    token::replace_tokens(text, each).map_err(|(stretch, cause)| {
        let line =
            u32::try_from(text[..stretch.start].matches('\n').count() + 1).unwrap_or_default();
        Diagnostic::error(format!("cannot decrypt this value: {cause}")).at(Location::new(
            file.display().to_string(),
            line,
            0,
        ))
    })
}

fn edit(file: &Path, identity: &Identity, recipients: &Recipients) -> Result<()> {
    let stored = if file.exists() {
        fs::read_to_string(file).map_err(failed("read", file))?
    } else {
        String::new()
    };
    // A value that is not edited keeps its ciphertext, so that the diff shows what changed.
    let mut known: HashMap<String, Vec<String>> = HashMap::new();
    let opened = convert(file, &stored, |token| {
        let plain = identity.decrypt(token)?;
        known.entry(plain.clone()).or_default().insert(0, token.to_owned());
        Ok(format!("DEC[{}]", serde_json::Value::from(plain)))
    })?;

    let in_memory = std::env::var_os("XDG_RUNTIME_DIR")
        .map(PathBuf::from)
        .into_iter()
        .chain(["/dev/shm".into(), std::env::temp_dir()]);
    let private = |parent| {
        tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(parent)
            .ok()
    };
    let scratch = in_memory
        .filter_map(private)
        .next()
        .ok_or_else(|| Diagnostic::error("there is no folder for a temporary file"))?;
    let copy = scratch.path().join(file.file_name().unwrap_or("secrets".as_ref()));
    fs::write(&copy, opened).map_err(failed("write", &copy))?;
    run_editor(&copy)?;

    let edited = fs::read_to_string(&copy).map_err(failed("read", &copy));
    let seal = |plain: &str| {
        known.get_mut(plain).and_then(Vec::pop).map_or_else(|| recipients.encrypt(plain), Ok)
    };
    let saved = edited
        .and_then(|edited| close(&edited, seal))
        .and_then(|sealed| if sealed == stored { Ok(()) } else { replace(file, &sealed) });
    saved.map_err(|fault| {
        let kept = scratch.keep();
        fault.note(format!(
            "{} is unchanged; your edits are in {}, in the clear, so remove it when done",
            file.display(),
            kept.display()
        ))
    })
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

fn close(
    edited: &str,
    mut seal: impl FnMut(&str) -> std::result::Result<String, String>,
) -> Result<String> {
    let (mut sealed, mut rest) = (String::new(), edited);
    while let Some(start) = rest.find("DEC[") {
        let mut strings =
            serde_json::Deserializer::from_str(&rest[start + 4..]).into_iter::<String>();
        let plain = strings
            .next()
            .and_then(std::result::Result::ok)
            .filter(|_| rest[start..].starts_with(IN_THE_CLEAR));
        let after =
            rest.get(start + 4 + strings.byte_offset()..).and_then(|after| after.strip_prefix(']'));
        let (plain, after) = plain.zip(after).ok_or_else(|| {
            let line = edited[..edited.len() - rest.len() + start].matches('\n').count() + 1;
            Diagnostic::error(format!(
                "the secret on line {line} is not of the form DEC[\"a JSON string\"]"
            ))
        })?;
        sealed += &rest[..start];
        sealed += &seal(&plain).map_err(Diagnostic::error)?;
        rest = after;
    }
    Ok(sealed + rest)
}

/// Writes nothing unless every secret could be read. Returns the numbers of secrets and of files.
fn rekey(
    paths: &[PathBuf],
    identity: &Identity,
    recipients: &Recipients,
) -> Result<(usize, usize)> {
    let (mut secrets, mut rewritten) = (0, Vec::new());
    let is_shown = |entry: &walkdir::DirEntry| entry.depth() == 0 || entry.file_name() != ".git";
    for entry in paths.iter().flat_map(|path| {
        walkdir::WalkDir::new(path).follow_links(true).into_iter().filter_entry(is_shown)
    }) {
        let file = entry.map_err(|error| Diagnostic::error(error.to_string()))?.into_path();
        let bytes =
            if file.is_file() { fs::read(&file).map_err(failed("read", &file))? } else { continue };
        let Some(text) = String::from_utf8(bytes).ok().filter(|text| text.contains(token::OPENING))
        else {
            continue;
        };
        let text = convert(&file, &text, |token| {
            secrets += 1;
            recipients.encrypt(&identity.decrypt(token)?)
        })?;
        rewritten.push((file, text));
    }
    rewritten.iter().try_for_each(|(file, text)| replace(file, text))?;
    Ok((secrets, rewritten.len()))
}

/// Atomically, through any link, and keeping the mode.
fn replace(file: &Path, text: &str) -> Result<()> {
    let write = || {
        let real = fs::canonicalize(file).or_else(|_| std::path::absolute(file))?;
        let mut draft = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
        draft.write_all(text.as_bytes())?;
        let mode =
            real.metadata().map_or(PermissionsExt::from_mode(0o644), |found| found.permissions());
        draft.as_file().set_permissions(mode)?;
        draft.as_file().sync_all()?;
        draft.persist(real).map(drop).map_err(|failed| failed.error)
    };
    write().map_err(failed("write", file))
}
