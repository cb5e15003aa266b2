//! The files of the tree that a helper asks for.

use saltmarsh_model::{Map, Value};
use saltmarsh_sls::{PluginFolder, SourceFile, Tree};

/// They travel in one message.
const MAX_FILES_FOR_SALT: u64 = 32 << 20;

/// A plug-in's text, or null if there is no such file.
pub fn source(tree: &Tree, path: &str) -> Result<Value, String> {
    if PluginFolder::of(path).is_none() || !path.ends_with(".py") || path.contains("..") {
        return Ok(Value::Null);
    }
    let source = tree.plugin_source(path).map_err(|fault| fault.to_string())?;
    Ok(source.map(|[file, text]| Map::new().with("file", &*file).with("text", &*text)).into())
}

/// What `url` names, for the root that `salt-call` is given: each path, its mode, and its contents
/// or null for a folder.
pub fn for_salt(tree: &Tree, url: &str) -> Result<Value, String> {
    let (address, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let address = address.trim_end_matches('/');
    let mut wanted = vec![(address.to_owned(), 0o644)];
    for entry in tree.list(url).map_err(|fault| fault.to_string())?.unwrap_or_default() {
        wanted.push((format!("{address}/{}", entry.path), entry.mode));
    }
    let (mut found, mut total, is_folder) = (Vec::new(), 0, wanted.len() > 1);
    for (address, mode) in wanted {
        let unreadable = |error| format!("cannot read {address}: {error}");
        let contents = match tree.file(&format!("{address}{query}")).map_err(|it| it.to_string())? {
            Some(SourceFile::Shipped(bytes)) => Value::Bytes(bytes.to_vec()),
            Some(SourceFile::Disk(path)) => {
                total += path.metadata().map_err(unreadable)?.len();
                if total > MAX_FILES_FOR_SALT {
                    let limit = MAX_FILES_FOR_SALT >> 20;
                    return Err(format!("{url} is past the limit of {limit} MiB for salt-call"));
                }
                Value::Bytes(std::fs::read(path).map_err(unreadable)?)
            }
            None if is_folder => Value::Null,
            None => continue,
        };
        let path = address.trim_start_matches("salt://").trim_start_matches('/');
        found.push(Value::List(vec![path.into(), mode.into(), contents]));
    }
    Ok(Value::List(found))
}
