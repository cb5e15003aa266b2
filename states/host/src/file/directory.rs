use std::path::PathBuf;

use saltmarsh_host_modules::files::{Access, Entry, Kind, LastLink, Located};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use crate::arguments::{Mode, Ownership, PathPattern, Validation, at_most_one, choice, ensure};
use crate::editing::{Clean, Steps};
use crate::{Controller, Diff, State};

arguments! {
    /// Makes a folder, and sets the owner and mode of it and of what it holds.
    ///
    /// Links inside the folder are never followed.
    ///
    /// ```yaml
    /// /srv/www:
    ///   file.directory:
    ///     - user: www-data
    ///     - dir_mode: '0750'
    ///     - file_mode: '0640'
    ///     - recurse: [user, mode]
    /// ```
    pub struct Directory {
        /// The folder's absolute path.
        name: PathBuf,
        owner: Ownership,
        /// The permissions of the folder.
        dir_mode | mode: Option<Mode>,
        /// The permissions of files, with `recurse`. By default those of the folder.
        file_mode: Option<Mode>,
        /// What to set on everything inside too, and what to pass over. `silent` does not list
        /// each change.
        recurse: Vec<Recurse>,
        /// How far `recurse` descends: 1 is only what lies in the folder itself.
        max_depth: Option<usize>,
        /// Leaves the owner and mode of the folder itself alone.
        children_only: bool = false,
        /// Creates the folders above it, with the same owner and mode.
        makedirs: bool = false,
        /// Removes everything inside, except what the file states that this one requires manage.
        clean: bool = false,
        /// What `clean` leaves, by its path inside the folder.
        exclude_pat: Vec<PathPattern>,
        /// Removes a file or link that is in the way, or an earlier backup.
        force: bool = false,
        /// Moves a file or link that is in the way to this path.
        backupname: Option<PathBuf>,
        /// If false, a link to a folder does not count as one.
        allow_symlink: bool = true,
        /// If `name` is a link, sets the owner and mode of the folder that it points to.
        follow_symlinks: bool = false,
    }
}

choice! {
    Recurse {
        User = "user",
        Group = "group",
        Mode = "mode",
        IgnoreFiles = "ignore_files",
        IgnoreDirs = "ignore_dirs",
        Silent = "silent",
    }
}

pub struct Observed {
    folder: Located,
    /// The link at `name`, if the folder was reached through one.
    link: Option<Located>,
    backup: Option<Located>,
    access: Access,
    inside: Vec<(PathBuf, Entry)>,
    clean: Option<Clean>,
}

impl Directory {
    fn recurses(&self, option: Recurse) -> bool {
        self.recurse.contains(&option)
    }

    fn create(&self, observed: &Observed, steps: &mut Steps) -> Result<()> {
        let Observed { folder, backup, access, .. } = observed;
        match (folder.kind(), backup) {
            (None, _) => steps.make_parents(folder, self.makedirs.then_some(access))?,
            (Some(_), Some(backup)) => steps.move_aside(&folder.path, backup, self.force)?,
            (Some(_), None) if self.force => steps.remove(&folder.path),
            (Some(kind), None) => {
                return Err(Failure::new(format!(
                    "{} is {}; `force` or `backupname` makes way for the folder",
                    self.name.display(),
                    kind.describe()
                )));
            }
        }
        steps.make_folder(&folder.path, access);
        steps.note(&self.name, Map::new().with("directory", "new"));
        Ok(())
    }

    /// What `recurse` asks of an entry inside.
    fn inner_access(&self, entry: &Entry, access: &Access) -> Access {
        let (ignored, mode) = match entry.kind {
            Kind::Folder => (Recurse::IgnoreDirs, self.dir_mode),
            _ => (Recurse::IgnoreFiles, self.file_mode.or(self.dir_mode)),
        };
        let sets = |option| self.recurses(option) && !self.recurses(ignored);
        Access {
            user: access.user.clone().filter(|_| sets(Recurse::User)),
            group: access.group.clone().filter(|_| sets(Recurse::Group)),
            mode: Mode::bits(mode).filter(|_| sets(Recurse::Mode)),
        }
    }
}

impl State for Directory {
    const NAME: &'static str = "file.directory";
    /// The files that `clean` keeps.
    type Supplied = Vec<String>;
    type Observed = Observed;

    fn validate(&self) -> Validation {
        at_most_one(&[("max_depth", self.max_depth.is_some()), ("clean", self.clean)])?;
        let ignores_all = self.recurses(Recurse::IgnoreFiles) && self.recurses(Recurse::IgnoreDirs);
        ensure(!ignores_all, "recurse", "`recurse` cannot ignore both files and folders")
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Vec<String>> {
        if self.clean { controller.required_paths() } else { Ok(Vec::new()) }
    }

    fn observe(&self, required: &Vec<String>, host: &Observer<'_>) -> Result<Observed> {
        let (mut folder, mut link) = (host.locate(&self.name, LastLink::Keep)?, None);
        let looks_inside = self.clean || (!self.recurse.is_empty() && self.max_depth != Some(0));
        if folder.kind().is_some_and(Kind::is_link) && self.allow_symlink && !self.force {
            // Anyone's link will do if nothing is changed through it.
            let end = match looks_inside || self.follow_symlinks {
                true => host.locate(&self.name, LastLink::Follow)?,
                false => {
                    Located { entry: host.entry(&self.name, LastLink::Follow)?, ..folder.clone() }
                }
            };
            if end.kind() == Some(&Kind::Folder) {
                link = Some(std::mem::replace(&mut folder, end));
            }
        }
        let inside = match folder.kind() {
            Some(Kind::Folder) if looks_inside => host.walk(&folder.path, self.max_depth)?,
            _ => Vec::new(),
        };
        let backup = self.backupname.as_ref().map(|path| host.locate(path, LastLink::Keep));
        Ok(Observed {
            backup: backup.transpose()?,
            access: self.owner.access(Mode::bits(self.dir_mode), host)?,
            clean: self.clean.then(|| Clean::new(&folder.path, required, host)).transpose()?,
            folder,
            link,
            inside,
        })
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        let mut steps = Steps::default();
        if observed.folder.kind() != Some(&Kind::Folder) {
            self.create(&observed, &mut steps)?;
            return Ok(steps.finish("create", &self.name));
        }
        let Observed { folder, link, access, inside, clean, .. } = observed;
        let top = link.filter(|_| !self.follow_symlinks).unwrap_or(folder);
        if let Some(entry) = top.entry.filter(|_| !self.children_only) {
            steps.changes = steps.set_access(&top.path, &entry, &access);
        }
        let strays = clean.map_or(Ok(Vec::new()), |it| it.strays(&inside, &self.exclude_pat))?;
        strays.iter().for_each(|path| steps.remove(path));
        let stays = |path: &PathBuf| {
            !path.ancestors().any(|above| strays.binary_search_by(|it| (**it).cmp(above)).is_ok())
        };
        for (path, entry) in inside.iter().filter(|(path, _)| stays(path)) {
            let changes = steps.set_access(path, entry, &self.inner_access(entry, &access));
            if !self.recurses(Recurse::Silent) {
                steps.note(path, changes);
            } else if !changes.is_empty() {
                steps.changes.set("recursion", "Changes silenced");
            }
        }
        Ok(steps.finish("update", &self.name))
    }
}
