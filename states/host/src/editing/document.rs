//! A text file that is edited in place.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::accounts::User;
use saltmarsh_host_modules::files::{Access, Contents, FileAction, LastLink, Located, Owner};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Failure, Value};

use super::steps::access_changes;
use super::{Backup, Steps, line_endings};
use crate::Diff;
use crate::arguments::own_group;
use crate::changes::{HIDDEN, unified_diff};
use crate::lossless;

/// The byte order mark, which some editors put at the start of a file.
pub const BOM: &str = "\u{feff}";

/// What is added to a file's name to name its backup, or false for no backup.
#[derive(Clone, Debug)]
pub struct BackupSuffix(Option<String>);

impl BackupSuffix {
    pub const NONE: Self = Self(None);

    pub fn usual() -> Self {
        Self(Some(".bak".into()))
    }
}

impl FromArgument for BackupSuffix {
    fn kind() -> String {
        "suffix or false".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        match value {
            _ if !value.is_truthy() => Ok(Self::NONE),
            Value::Bool(true) => Ok(Self::usual()),
            Value::String(suffix) if !suffix.contains('/') => Ok(Self(Some(suffix.clone()))),
            _ => Err(expected("a suffix such as .bak, or false", value)),
        }
    }

    fn show(&self) -> Option<String> {
        Some(self.0.clone().unwrap_or_else(|| "false".into()))
    }
}

/// Edits see text with plain newlines. CRLF, a byte order mark and bytes that are not UTF-8 are put
/// back afterwards.
pub struct Document {
    name: PathBuf,
    target: Located,
    bytes: Vec<u8>,
    text: String,
    hides_crlf: bool,
    hides_bom: bool,
    backup: Option<Backup>,
    /// Whether the folders above a new file are created.
    pub makedirs: bool,
    folders: Access,
    pub show_changes: bool,
    pub access: Access,
}

impl Document {
    pub fn observe(name: &Path, backup: &BackupSuffix, host: &Observer<'_>) -> Result<Self> {
        let target = host.locate(name, LastLink::Follow)?;
        let exists = target.is_file()?;
        let bytes = if exists { host.read_located(&target.path)? } else { Vec::new() };
        if bytes.contains(&0) {
            return Err(Failure::new(format!("{} is not a text file", name.display())));
        }
        let suffix = backup.0.as_ref().filter(|_| exists);
        let backup = suffix.map(|suffix| Backup::beside(&target.path, suffix, host)).transpose()?;
        Ok(Self::new(name, target, bytes, backup))
    }

    pub fn new(name: &Path, target: Located, bytes: Vec<u8>, backup: Option<Backup>) -> Self {
        let text = lossless::decode(&bytes);
        let (hides_crlf, hides_bom) = (text.contains("\r\n"), text.starts_with(BOM));
        let text = text.strip_prefix(BOM).unwrap_or(&text).replace("\r\n", "\n");
        let (name, access) = (name.to_owned(), Access::default());
        Self {
            name,
            target,
            bytes,
            text,
            hides_crlf,
            hides_bom,
            backup,
            makedirs: false,
            folders: Access::default(),
            show_changes: true,
            access,
        }
    }

    /// A configuration file that is created if need be, with the folders above it.
    pub fn with_parents(name: impl AsRef<Path>, host: &Observer<'_>) -> Result<Self> {
        Ok(Self { makedirs: true, ..Self::observe(name.as_ref(), &BackupSuffix::NONE, host)? })
    }

    /// The same, but a new file is for `user` alone, and so are new folders in the user's home.
    pub fn private_to(user: &User, name: &Path, host: &Observer<'_>) -> Result<Self> {
        let mut file = Self::with_parents(name, host)?;
        let access = Access {
            user: Some(Owner { name: user.name.clone(), id: user.uid }),
            group: Some(own_group(&user.name, user.gid)),
            mode: Some(0o600),
        };
        if name.starts_with(&user.home) {
            file.makedirs = host.exists(&user.home)?;
            file.folders = access.with_mode(Some(0o700));
        }
        if !file.exists() {
            file.access = access;
        }
        Ok(file)
    }

    #[must_use]
    pub fn showing_changes(self, show_changes: bool) -> Self {
        Self { show_changes, ..self }
    }

    /// For an edit that is about the line endings themselves.
    pub fn expose_line_endings(&mut self) {
        (self.text, self.hides_crlf) = (self.with_own_endings(), false);
    }

    /// For an edit that is about the byte order mark itself.
    pub fn expose_bom(&mut self) {
        if std::mem::take(&mut self.hides_bom) {
            self.text.insert_str(0, BOM);
        }
    }

    fn with_own_endings(&self) -> String {
        lossless::decode(&self.bytes[if self.hides_bom { BOM.len() } else { 0 }..])
    }

    /// With links followed, so that two names of one file are equal.
    pub fn path(&self) -> &Path {
        &self.target.path
    }

    pub fn exists(&self) -> bool {
        self.target.entry.is_some()
    }

    /// Fails if there is no file.
    pub fn text(&self) -> Result<&str> {
        if !self.exists() {
            return Err(Failure::missing(format!("{} does not exist", self.name.display())));
        }
        Ok(&self.text)
    }

    pub fn text_or_nothing(&self) -> &str {
        &self.text
    }

    pub fn left_absent(&self) -> Diff {
        Diff::unchanged(format!(
            "{} does not exist, so there is nothing to edit",
            self.name.display()
        ))
    }

    pub fn remove(self) -> Diff {
        let mut steps = Steps::default();
        steps.remove(&self.target.path);
        steps.finish("remove", &self.name)
    }

    pub fn remove_lines(self, goes: impl Fn(&str) -> bool) -> Result<Diff> {
        let rest: String = self.text.split_inclusive('\n').filter(|line| !goes(line)).collect();
        self.reduce_to(&rest)
    }

    /// For an edit that only takes away, and so creates no file.
    pub fn reduce_to(self, rest: &str) -> Result<Diff> {
        let diff = if self.exists() { self.rewrite(rest)? } else { self.left_absent() };
        Ok(Diff { destructive: !diff.is_empty(), ..diff })
    }

    /// Gives the file this text, creating it if need be.
    pub fn rewrite(self, new: &str) -> Result<Diff> {
        let mut steps = Steps::default();
        let Located { path, entry, .. } = &self.target;
        if let Some(entry) = entry.as_ref().filter(|_| new == self.text) {
            steps.changes = steps.set_access(path, entry, &self.access);
            return Ok(steps.finish("update", &self.name));
        }
        let mut bytes = Vec::from(if self.hides_bom { BOM } else { "" });
        bytes.extend(match self.hides_crlf {
            true => lossless::encode(&line_endings::restore(&self.with_own_endings(), new)),
            false => lossless::encode(new),
        });
        if entry.is_some() && bytes == self.bytes {
            let unchanged = self.text.clone();
            return self.rewrite(&unchanged);
        }
        let diff = match () {
            () if !self.show_changes => HIDDEN.into(),
            () if entry.is_none() && bytes.is_empty() => "New file".into(),
            () => unified_diff(&self.bytes, &bytes),
        };
        steps.changes.set("diff", diff);
        steps.changes.extend(access_changes(entry.as_ref(), &self.access));
        steps.make_parents(&self.target, self.makedirs.then_some(&self.folders))?;
        self.backup.map_or(Ok(()), |backup| backup.make(&mut steps))?;
        let contents = Contents::Bytes(bytes);
        steps.push(FileAction::Write {
            path: path.clone(),
            contents,
            access: self.access,
            like: None,
        });
        Ok(steps.finish(if entry.is_some() { "edit" } else { "create" }, &self.name))
    }
}

/// `text`, and then `addition` starting on a line of its own.
pub fn appended(text: &str, addition: &str) -> String {
    let is_open = !text.is_empty() && !text.ends_with('\n') && !addition.is_empty();
    format!("{text}{}{addition}", if is_open { "\n" } else { "" })
}

/// `text` with `new` as a line. `judge` answers `None` for a line about something else, and
/// otherwise whether the line may stay; if not, `new` replaces it, but is not repeated.
pub fn with_line(text: &str, new: &str, judge: impl Fn(&str) -> Option<bool>) -> String {
    let new = format!("{new}\n");
    if text.lines().all(|line| judge(line).is_none()) {
        return appended(text, &new);
    }
    let mut is_there = text.lines().any(|line| judge(line) == Some(true));
    let lines = text.split_inclusive('\n').map(|line| match judge(line.trim_end_matches('\n')) {
        Some(false) if std::mem::replace(&mut is_there, true) => "",
        Some(false) => new.as_str(),
        _ => line,
    });
    lines.collect()
}
