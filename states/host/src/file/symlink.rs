use std::path::PathBuf;

use saltmarsh_host_modules::files::{Access, FileAction, Kind, LastLink, Located, Owner};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, arguments};

use crate::arguments::{Mode, Ownership, Validation, ensure};
use crate::changes::{old_and_new, shown};
use crate::editing::Steps;
use crate::{Diff, State};

arguments! {
    /// Makes a symbolic link.
    ///
    /// A link that points elsewhere is replaced atomically.
    ///
    /// ```yaml
    /// /srv/app/current:
    ///   file.symlink:
    ///     - target: /srv/app/releases/1.4
    ///     - makedirs: true
    /// ```
    pub struct Symlink {
        /// The link's absolute path.
        name: PathBuf,
        /// What it points to. That need not exist.
        target: PathBuf,
        /// Removes a file or folder that is in the way, or an earlier backup.
        force: bool = false,
        /// Moves a file or folder that is in the way to this path, or this name in its folder.
        backupname: Option<PathBuf>,
        /// Creates the folders above the link.
        makedirs: bool = false,
        owner: Ownership,
        /// The mode of the folders that `makedirs` creates.
        mode: Option<Mode>,
        /// Replaces a file that is in the way, as `force` does.
        atomic: bool = false,
        /// Has no effect: a link always keeps the owner that the state does not set.
        inherit_user_and_group: bool = false,
    }
}

pub struct Observed {
    link: Located,
    backup: Option<Located>,
    access: Access,
}

impl State for Symlink {
    const NAME: &'static str = "file.symlink";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        ensure(!self.target.as_os_str().is_empty(), "target", "`target` is empty")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        let link = host.locate(&self.name, LastLink::Keep)?;
        let beside = |name| host.locate(&link.path.with_file_name("").join(name), LastLink::Keep);
        let backup = self.backupname.as_ref().map(beside).transpose()?;
        let access = self.owner.access_with_own_group(host)?;
        Ok(Observed { link, backup, access })
    }

    fn diff(&self, Observed { link, backup, mut access }: Observed) -> Result<Diff> {
        let mut steps = Steps::default();
        let mut old_target = None;
        match (&link.entry, backup) {
            (None, _) => {
                let folders = access.with_mode(Mode::bits(self.mode));
                steps.make_parents(&link, self.makedirs.then_some(&folders))?;
            }
            (Some(entry), backup) => match (&entry.kind, backup) {
                (Kind::Link(target), _) if *target == self.target => {
                    steps.changes = steps.set_access(&link.path, entry, &access);
                    return Ok(steps.finish("update", &self.name));
                }
                (Kind::Link(target), _) => {
                    old_target = Some(shown(target));
                    access.user.get_or_insert(Owner::numeric(entry.uid));
                    access.group.get_or_insert(Owner::numeric(entry.gid));
                }
                (_, Some(backup)) => steps.move_aside(&link.path, &backup, self.force)?,
                (Kind::Folder, None) if self.force => steps.remove(&link.path),
                (kind, None) if *kind != Kind::Folder && (self.force || self.atomic) => {
                    steps.overwrite(&link.path);
                }
                (kind, None) => {
                    return Err(Failure::new(format!(
                        "{} is {}; `force` or `backupname` makes way for the link",
                        self.name.display(),
                        kind.describe()
                    )));
                }
            },
        }
        steps.changes.set("target", old_and_new(old_target, shown(&self.target)));
        steps.push(FileAction::Link { path: link.path, target: self.target.clone(), access });
        Ok(steps.finish("link", &self.name))
    }
}
