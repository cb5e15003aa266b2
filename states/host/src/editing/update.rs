//! Brings one file to given contents and access.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Access, Contents, FileAction, Kind, Located, StagedCommand};
use saltmarsh_host_modules::process::{Command, default_shell};
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::{FromArgument, Own, ShowChanges, expected};
use saltmarsh_model::{Blob, Map, Value, arguments};

use super::preview::{self, CONTENTS, Showing};
use super::steps::access_changes;
use super::{Backup, Steps};
use crate::Diff;
use crate::arguments::{Mode, Ownership, Validation, ensure};
use crate::changes::{HIDDEN, MAX_DIFFED_FILE, TOO_LARGE, unified_diff};

const NEW_FILE: &str = "New file";

/// A file as it is, and what it lacks.
pub struct Update {
    pub target: Located,
    access: Access,
    /// Only if the file does not have them.
    contents: Option<Contents>,
    comparison: Comparison,
}

enum Comparison {
    Words(&'static str),
    /// No file was there: what happens, and the contents as they may be shown.
    New(&'static str, Value),
    OldAndNew(Vec<u8>, Vec<u8>),
}

impl Update {
    /// Without `contents`, a file that exists keeps its own and a new one is empty. A link at
    /// `target` is replaced.
    pub fn observe(
        target: Located,
        contents: Option<Contents>,
        access: Access,
        showing: Showing,
        host: &Observer<'_>,
    ) -> Result<Self> {
        let is_link = target.kind().is_some_and(Kind::is_link);
        let is_file = !is_link && target.is_file()?;
        let contents = match contents {
            Some(contents) if is_file && host.holds(&target.path, contents.blob()) => None,
            None if target.entry.is_none() => Some(Contents::Bytes(Vec::new())),
            other => other,
        };
        let comparison = match (&contents, &target.entry) {
            (None, _) => Comparison::Words(""),
            (Some(new), None) => Comparison::New(NEW_FILE, preview::observe(new, showing, host)?),
            (Some(new), _) if is_link => Comparison::New(
                "Replace symbolic link with regular file",
                preview::observe(new, showing, host)?,
            ),
            _ if showing == Showing::Nothing => Comparison::Words(HIDDEN),
            (Some(new), Some(old)) if new.size().max(old.size) > MAX_DIFFED_FILE => {
                Comparison::Words(TOO_LARGE)
            }
            (Some(new), _) => {
                Comparison::OldAndNew(host.read_located(&target.path)?, host.read(new)?)
            }
        };
        Ok(Self { target, access, contents, comparison })
    }

    #[cfg(test)]
    pub fn of_texts(
        target: Located,
        old: Option<String>,
        new: Option<String>,
        access: Access,
    ) -> Self {
        let comparison = match (old, new.clone()) {
            (Some(old), Some(new)) => Comparison::OldAndNew(old.into(), new.into()),
            (_, new) => {
                Comparison::New(NEW_FILE, preview::of_bytes(new.unwrap_or_default().as_bytes()))
            }
        };
        Self { target, access, contents: new.map(|new| Contents::Bytes(new.into())), comparison }
    }

    pub fn changes_contents(&self) -> bool {
        self.contents.is_some()
    }

    /// How many bytes of a new file's contents it shows.
    pub fn shown_size(&self) -> usize {
        if let Comparison::New(_, Value::String(text)) = &self.comparison { text.len() } else { 0 }
    }

    /// Adds the actions, and returns what they change. The folders above must be seen to first.
    pub fn make(self, steps: &mut Steps) -> Map {
        let Self { target: Located { path, entry, .. }, access, contents, comparison } = self;
        let Some(contents) = contents else {
            return entry.map(|entry| steps.set_access(&path, &entry, &access)).unwrap_or_default();
        };
        let mut changes = match comparison {
            Comparison::Words(words) => Map::new().with("diff", words),
            Comparison::New(words, shown) => Map::new().with("diff", words).with(CONTENTS, shown),
            Comparison::OldAndNew(old, new) => Map::new().with("diff", unified_diff(&old, &new)),
        };
        changes.extend(access_changes(entry.filter(|it| it.kind == Kind::File).as_ref(), &access));
        steps.push(FileAction::Write { path, contents, access, like: None });
        changes
    }
}

arguments! {
    /// The arguments of the functions that write a whole file.
    pub struct WholeFile {
        owner: Ownership,
        /// Creates the folders above the file.
        makedirs: bool = false,
        /// The mode of those folders. By default it follows from the file's.
        dir_mode: Option<Mode>,
        /// If false, a file that does not exist is not created.
        create: bool = true,
        /// If false, neither the diff nor a new file's contents are shown.
        show_changes | show_diff: ShowChanges = ShowChanges(true),
        /// `minion` keeps the old contents in /var/lib/saltmarsh/file_backup on the host.
        backup: Keep = Keep(false),
        /// A command that must accept the new contents first. It is given the path of a
        /// temporary copy as its last argument.
        check_cmd: Option<Own<String>>,
        /// The folder for that copy.
        tmp_dir: Option<PathBuf>,
        /// The end of that copy's name, such as `.conf`.
        tmp_ext: String = String::new(),
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Keep(pub bool);

impl FromArgument for Keep {
    fn kind() -> String {
        "minion or false".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        match value.as_str() {
            Some("minion" | "both") => Ok(Self(true)),
            _ => bool::from_argument(value).map(Self).map_err(|_| expected(&Self::kind(), value)),
        }
    }
}

impl WholeFile {
    pub fn intent(&self, held: Option<Blob>, showing: Showing, host: &Observer<'_>) -> Result<Map> {
        preview::intent(held, showing.if_allowed(*self.show_changes), host)
    }

    pub fn validate(&self) -> Validation {
        ensure(!self.tmp_ext.contains('/'), "tmp_ext", "`tmp_ext` cannot hold a slash")
    }

    /// `wanted` gives the contents and the mode. It is not asked if the file is not to be created.
    pub fn observe(
        &self,
        target: Located,
        showing: Showing,
        host: &Observer<'_>,
        wanted: impl FnOnce() -> Result<(Option<Contents>, Option<u32>)>,
    ) -> Result<Option<(Update, Option<Backup>)>> {
        if !self.create && target.entry.is_none() {
            return Ok(None);
        }
        let (contents, mode) = wanted()?;
        let access = self.owner.access(mode, host)?;
        let showing = showing.if_allowed(*self.show_changes);
        let update = Update::observe(target, contents, access, showing, host)?;
        let loses_contents = update.changes_contents() && update.target.kind() == Some(&Kind::File);
        let backup = (self.backup.0 && loses_contents)
            .then(|| Backup::in_store(&update.target.path, host))
            .transpose()?;
        Ok(Some((update, backup)))
    }

    pub fn diff(&self, name: &Path, observed: Option<(Update, Option<Backup>)>) -> Result<Diff> {
        let Some((update, backup)) = observed else {
            let name = name.display();
            return Ok(Diff::unchanged(format!("{name} does not exist, and `create` is false")));
        };
        let mut steps = Steps::default();
        if let (Some(line), Some(contents)) = (&self.check_cmd, &update.contents) {
            steps.push(Action::Check(StagedCommand {
                command: Command::shell(default_shell(), &format!("{} \"$0\"", line.trim_end())),
                contents: contents.clone(),
                suffix: self.tmp_ext.clone(),
                folder: self.tmp_dir.clone(),
            }));
        }
        let folder_mode = self.dir_mode.or(update.access.mode.map(|it| Mode(it).for_folders()));
        let folders = update.access.with_mode(Mode::bits(folder_mode));
        steps.make_parents(&update.target, self.makedirs.then_some(&folders))?;
        backup.map_or(Ok(()), |backup| backup.make(&mut steps))?;
        let verb = if update.target.entry.is_some() { "update" } else { "create" };
        steps.changes = update.make(&mut steps);
        Ok(steps.finish(verb, name))
    }
}
