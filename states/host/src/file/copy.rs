use std::path::PathBuf;

use saltmarsh_host_modules::files::{Access, FileAction, Kind, LastLink, Located};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, arguments};

use crate::arguments::{Mode, Ownership};
use crate::changes::shown;
use crate::editing::Steps;
use crate::{Diff, State};

arguments! {
    /// Copies a file or a folder of the host, once.
    ///
    /// ```yaml
    /// /etc/app.conf:
    ///   file.copy:
    ///     - source: /usr/share/doc/app/example.conf
    /// ```
    pub struct Copy {
        /// The absolute path of the copy.
        name: PathBuf,
        /// The absolute path of the original.
        source: PathBuf,
        /// Replaces what is at `name`, on every run. Otherwise that stays.
        force: bool = false,
        /// Creates the folders above the copy.
        makedirs: bool = false,
        /// The copy gets the original's owner and mode, whatever else is given.
        preserve: bool = false,
        owner: Ownership,
        /// The copy's permissions. By default the original's.
        mode: Option<Mode>,
        /// The mode of the folders that `makedirs` creates. By default it follows from the copy's.
        dir_mode: Option<Mode>,
        /// If `name` is a folder, puts the copy inside it.
        subdir: bool = false,
    }
}

pub struct Observed {
    source: Located,
    target: Located,
    /// For the folders above the copy.
    folders: Access,
    /// None if what is at the target stays.
    copies: Vec<FileAction>,
}

impl State for Copy {
    const NAME: &'static str = "file.copy";
    type Supplied = ();
    type Observed = Observed;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        let source = host.locate(&self.source, LastLink::Follow)?;
        let absent = || Failure::missing(format!("{} does not exist", self.source.display()));
        let original_mode = source.entry.as_ref().ok_or_else(absent)?.mode;
        let is_folder =
            host.entry(&self.name, LastLink::Follow)?.is_some_and(|it| it.kind == Kind::Folder);
        let inside = self.source.file_name().filter(|_| self.subdir && is_folder);
        let name = inside.map_or_else(|| self.name.clone(), |name| self.name.join(name));
        let target = host.locate(&name, LastLink::Keep)?;
        let owner = (!self.preserve).then(|| self.owner.access_with_own_group(host)).transpose()?;
        let mode = self.mode.filter(|_| !self.preserve);
        let mut copies = Vec::new();
        if target.entry.is_none() || self.force {
            copies = host.plan_copy(&source.path, &target.path, owner.as_ref())?;
        }
        let mut folders = Access::default();
        if let Some(FileAction::Write { access, .. } | FileAction::MakeFolder { access, .. }) =
            copies.first_mut()
        {
            access.mode = Mode::bits(mode).or(access.mode);
            let derived = mode.unwrap_or(Mode(original_mode)).for_folders();
            folders = access.with_mode(Some(self.dir_mode.unwrap_or(derived).0));
        }
        Ok(Observed { source, target, folders, copies })
    }

    fn diff(&self, Observed { source, target, folders, copies }: Observed) -> Result<Diff> {
        if copies.is_empty() {
            return Ok(Diff::unchanged(format!("{} exists, and stays", target.path.display())));
        }
        let mut steps = Steps::default();
        steps.make_way(&source, &target)?;
        steps.make_parents(&target, self.makedirs.then_some(&folders))?;
        steps.changes.set(shown(&target.path), shown(&self.source));
        copies.into_iter().for_each(|copy| steps.push(copy));
        Ok(steps.finish(&format!("copy {} to", self.source.display()), &self.name))
    }
}
