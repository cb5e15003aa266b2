//! `secret rekey`: every secret encrypted anew, for the current recipients.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use saltmarsh_fleet::inventory::Inventory;
use saltmarsh_model::Diagnostic;
use saltmarsh_secrets::{Identity, Recipients, token};
use walkdir::{DirEntry, WalkDir};

use super::{Result, failed, rewrite, unreadable};
use crate::arguments::Settings;

/// The places from which a run takes secrets.
pub fn usual_paths(settings: Settings) -> Vec<PathBuf> {
    let inventory = settings.inventory.as_deref().map(Inventory::paths).unwrap_or_default();
    settings.pillar_root.into_iter().chain(inventory).chain(settings.config).collect()
}

/// Writes nothing unless every secret could be read. Returns the numbers of secrets and of files.
pub fn run(
    paths: &[PathBuf],
    identity: &Identity,
    recipients: &Recipients,
) -> Result<(usize, usize)> {
    let (mut secrets, mut rewritten) = (0, Vec::new());
    for file in files_below(paths)? {
        let Some(text) = text_with_secrets(&file)? else { continue };
        let anew = token::replace_tokens(&text, |token| {
            secrets += 1;
            recipients.encrypt(&identity.decrypt(token)?)
        });
        let anew = anew.map_err(|why| unreadable(&file, &text, why))?;
        rewritten.push((file, anew));
    }
    rewritten.iter().try_for_each(|(file, text)| rewrite(file, text))?;
    Ok((secrets, rewritten.len()))
}

/// Each once, however many paths lead to it.
fn files_below(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let is_wanted = |entry: &DirEntry| entry.depth() == 0 || entry.file_name() != ".git";
    let walk = |path| WalkDir::new(path).follow_links(true).into_iter().filter_entry(is_wanted);
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for entry in paths.iter().flat_map(walk) {
        let file = entry.map_err(|error| Diagnostic::error(error.to_string()))?.into_path();
        if file.is_file() && seen.insert(fs::canonicalize(&file).map_err(failed("read", &file))?) {
            files.push(file);
        }
    }
    Ok(files)
}

fn text_with_secrets(file: &Path) -> Result<Option<String>> {
    let bytes = fs::read(file).map_err(failed("read", file))?;
    if let Some(text) = str::from_utf8(&bytes).ok().filter(|text| text.contains(token::OPENING)) {
        return Ok(Some(text.to_owned()));
    }
    // A run would read its secrets, so passing it over would leave them with the old keys.
    let name = file.display().to_string();
    if saltmarsh_sls::text::decode(&bytes, &name).is_ok_and(|text| text.contains(token::OPENING)) {
        let fault = Diagnostic::error(format!("{name} has secrets, but is in UTF-16"));
        return Err(fault.help("save it as UTF-8"));
    }
    Ok(None)
}
