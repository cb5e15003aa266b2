//! The functions of `file.*` that tell whether a file is there, and what it holds.

use std::path::{Path, PathBuf};

use base64::Engine;
use saltmarsh_model::pattern::{Flags, Pattern};
use saltmarsh_model::{Failure, Value, arguments};

use super::declare::{functions, is_set};
use crate::files::{Algorithm, Checksum, Kind, LastLink};
use crate::{Observer, Result};

functions! {
    /// Whether any path fits a pattern with wildcards.
    "file.path_exists_glob": any_fits(&["path"]), ReadsHost(|_| false);
    /// Whether the path leads to a regular file.
    "file.file_exists": file_exists(&["path"]), ReadsHost(|_| false);
    /// Whether the path leads to a folder.
    "file.directory_exists": directory_exists(&["path"]), ReadsHost(|_| false);
    /// Whether the path is a symbolic link.
    "file.is_link": is_link(&["path"]), ReadsHost(|_| false);
    /// The target of a symbolic link, as written or fully resolved.
    "file.readlink": readlink(&["path", "canonicalize"]), ReadsHost(|_| "");
    /// A file's contents, as text or as bytes.
    "file.read": read(&["path", "binary"]), ReadsHost(|given| {
        if is_set(given, "binary") { Value::Bytes(Vec::new()) } else { "".into() }
    });
    /// The names in a folder, with `.` and `..`.
    "file.readdir": readdir(&["path"]), ReadsHost(|_| vec![".", ".."]);
    /// Whether a file holds the text.
    "file.contains": contains(&["path", "text"]), ReadsHost(|_| false);
    /// Whether any line of a file matches, once the characters in `lchar` are stripped from its
    /// start.
    "file.contains_regex": contains_regex(&["path", "regex", "lchar"]), ReadsHost(|_| false);
    /// Whether a regular expression matches anywhere in a file.
    "file.search": search(&["path", "pattern", "flags"]), ReadsHost(|_| false);
    /// A file's hash in hexadecimal, by default SHA-256.
    "file.get_hash": get_hash(&["path", "form"]), ReadsHost(|_| "");
    /// Whether a file has this hash.
    "file.check_hash": check_hash(&["path", "file_hash"]), ReadsHost(|_| false);
    /// A file in base64, broken into lines.
    "hashutil.base64_encodefile": base64_encodefile(&["fname"]), ReadsHost(|_| "");
}

arguments! {
    pub(super) struct At {
        path: PathBuf,
    }
}

pub(super) fn absent(path: &Path) -> Failure {
    Failure::missing(format!("{} does not exist", path.display()))
}

/// As in Python, what cannot be looked at is not there.
fn kind_of(path: &Path, last: LastLink, host: &Observer<'_>) -> Option<Kind> {
    let named = Some(path).filter(|path| !path.as_os_str().is_empty())?;
    Some(host.entry(named, last).ok()??.kind)
}

pub(super) fn contents(path: &Path, host: &Observer<'_>) -> Result<Vec<u8>> {
    host.read_file(path)?.ok_or_else(|| absent(path))
}

/// Nothing, for what is not a readable file.
fn searchable_text(path: &Path, host: &Observer<'_>) -> Result<Option<String>> {
    if kind_of(path, LastLink::Follow, host) != Some(Kind::File) {
        return Ok(None);
    }
    Ok(Some(String::from_utf8_lossy(&contents(path, host)?).into_owned()))
}

fn file_exists(At { path }: At, host: &Observer<'_>) -> Result<bool> {
    Ok(kind_of(&path, LastLink::Follow, host) == Some(Kind::File))
}

fn directory_exists(At { path }: At, host: &Observer<'_>) -> Result<bool> {
    Ok(kind_of(&path, LastLink::Follow, host) == Some(Kind::Folder))
}

fn is_link(At { path }: At, host: &Observer<'_>) -> Result<bool> {
    Ok(kind_of(&path, LastLink::Keep, host).is_some_and(|kind| kind.is_link()))
}

arguments! {
    pub(super) struct ReadLink {
        path: PathBuf,
        canonicalize: bool = false,
    }
}

fn readlink(call: ReadLink, host: &Observer<'_>) -> Result<String> {
    let Some(Kind::Link(target)) = kind_of(&call.path, LastLink::Keep, host) else {
        return Err(Failure::new(format!("{} is not a symbolic link", call.path.display())));
    };
    let target =
        if call.canonicalize { host.resolve(&call.path, LastLink::Follow)? } else { target };
    Ok(target.display().to_string())
}

arguments! {
    pub(super) struct Read {
        path: PathBuf,
        binary: bool = false,
    }
}

fn read(Read { path, binary }: Read, host: &Observer<'_>) -> Result<Value> {
    let bytes = contents(&path, host)?;
    if binary {
        return Ok(Value::Bytes(bytes));
    }
    let not_text = |_| Failure::new(format!("{} is not UTF-8; use binary=True", path.display()));
    String::from_utf8(bytes).map(Value::from).map_err(not_text)
}

fn readdir(At { path }: At, host: &Observer<'_>) -> Result<Vec<String>> {
    if kind_of(&path, LastLink::Follow, host) != Some(Kind::Folder) {
        return Err(Failure::missing(format!("{} is not a folder", path.display())));
    }
    let below = host.walk(&host.resolve(&path, LastLink::Follow)?, Some(1))?;
    let names = below.iter().filter_map(|(path, _)| Some(path.file_name()?.display().to_string()));
    Ok([".".to_owned(), "..".to_owned()].into_iter().chain(names).collect())
}

arguments! {
    pub(super) struct Contains {
        path: PathBuf,
        text: String,
    }
}

fn contains(Contains { path, text }: Contains, host: &Observer<'_>) -> Result<bool> {
    Ok(searchable_text(&path, host)?.is_some_and(|all| all.contains(text.trim())))
}

arguments! {
    pub(super) struct ContainsRegex {
        path: PathBuf,
        regex: String,
        lchar: String = String::new(),
    }
}

fn contains_regex(call: ContainsRegex, host: &Observer<'_>) -> Result<bool> {
    let pattern = Pattern::new(&call.regex, Flags::NONE)?;
    for line in searchable_text(&call.path, host)?.unwrap_or_default().lines() {
        if pattern.is_match(line.trim_start_matches(|it| call.lchar.contains(it)))? {
            return Ok(true);
        }
    }
    Ok(false)
}

arguments! {
    pub(super) struct Search {
        path: PathBuf,
        pattern: String,
        flags: Flags = Flags::MULTILINE,
        ignore_if_missing: bool = false,
        multiline: bool = false,
    }
}

fn search(call: Search, host: &Observer<'_>) -> Result<bool> {
    let pattern = format!("{}{}", if call.multiline { "(?m)" } else { "" }, call.pattern);
    match searchable_text(&call.path, host)? {
        Some(text) => Pattern::new(&pattern, call.flags)?.is_match(&text),
        None if call.ignore_if_missing => Ok(false),
        None => Err(absent(&call.path)),
    }
}

arguments! {
    pub(super) struct Hash {
        path: PathBuf,
        form: String = "sha256".to_owned(),
    }
}

pub(super) fn get_hash(Hash { path, form }: Hash, host: &Observer<'_>) -> Result<String> {
    let algorithm = Algorithm::named(&form)
        .ok_or_else(|| Failure::new(format!("`{form}` is not a hash that is supported")))?;
    hash_of(&path, algorithm, host)
}

fn hash_of(path: &Path, algorithm: Algorithm, host: &Observer<'_>) -> Result<String> {
    let contents = host.contents_of(&host.resolve(path, LastLink::Follow)?)?;
    algorithm.hex_of(|sink| host.stream(&contents, sink))
}

arguments! {
    pub(super) struct Expected {
        path: PathBuf,
        file_hash: String,
    }
}

fn check_hash(Expected { path, file_hash }: Expected, host: &Observer<'_>) -> Result<bool> {
    let Checksum { algorithm, hex } = Checksum::parse(&file_hash)
        .ok_or_else(|| Failure::new(format!("`file_hash` is not a hash: {file_hash}")))?;
    Ok(hash_of(&path, algorithm, host)? == hex)
}

arguments! {
    pub(super) struct Encode {
        fname: PathBuf,
    }
}

fn base64_encodefile(Encode { fname }: Encode, host: &Observer<'_>) -> Result<String> {
    const BYTES_PER_LINE: usize = 57;
    let line = |bytes| base64::engine::general_purpose::STANDARD.encode(bytes) + "\n";
    Ok(contents(&fname, host)?.chunks(BYTES_PER_LINE).map(line).collect())
}

fn any_fits(At { path }: At, host: &Observer<'_>) -> Result<bool> {
    Ok(!host.glob(path)?.is_empty())
}
