use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Access, Contents, Entry, FileAction, Kind, LastLink, Located};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::ShowChanges;
use saltmarsh_model::{Blob, Failure, Map, arguments};
use serde::{Deserialize, Serialize};

use super::WrittenFile;
use crate::arguments::{FileMode, Mode, Ownership, PathPattern, Validation, ensure};
use crate::changes::shown;
use crate::editing::{Clean, Showing, Steps, Update, intent};
use crate::lossless::text_to_path;
use crate::sources::{Source, Sources, Templating};
use crate::{Controller, Diff, State, TreeEntry};

/// The first copy of a large folder must not travel back whole in its result.
const SHOWN_CONTENTS: usize = 1 << 20;

arguments! {
    /// Copies a folder from the file roots.
    ///
    /// Where the source has a folder and the host a link to one, the files are copied through the
    /// link, and `clean` does not look behind it. No other link inside the folder is followed.
    ///
    /// ```yaml
    /// /srv/www:
    ///   file.recurse:
    ///     - source: salt://site
    ///     - file_mode: '0644'
    ///     - clean: true
    /// ```
    pub struct Recurse {
        /// The folder's absolute path. The folders above it are created.
        name: PathBuf,
        /// The `salt://` folder. Of a list, the first that exists is used.
        source: Vec<Source>,
        owner: Ownership,
        /// The permissions of the folders.
        dir_mode: Option<Mode>,
        /// The permissions of the files. `keep` takes those of each source.
        file_mode: Option<FileMode>,
        /// Has no effect: a link has no mode on Linux.
        sym_mode: Option<Mode>,
        templating: Templating,
        /// Removes what the source lacks, except what the file states that this one requires manage.
        clean: bool = false,
        /// Copies only the paths that match.
        include_pat: Vec<PathPattern>,
        /// Neither copies nor cleans the paths that match.
        exclude_pat: Vec<PathPattern>,
        /// How far to descend: 0 is only what lies in the folder itself.
        maxdepth: Option<usize>,
        /// Creates empty folders too.
        include_empty: bool = false,
        /// Copies links as links, instead of what they point to.
        keep_symlinks: bool = false,
        /// Writes through a link that is in the place of a file, instead of replacing it.
        follow_symlinks: bool = false,
        /// Removes a file or folder that is in the way of such a link.
        force_symlinks: bool = false,
        /// If false, files that exist keep their contents.
        replace: bool = true,
        /// If false, diffs are not shown.
        show_changes: ShowChanges = ShowChanges(true),
        /// If false, the folders above `name` must exist.
        makedirs: bool = true,
    }
}

#[derive(Serialize, Deserialize)]
pub enum Item {
    Folder,
    File { blob: Blob, mode: u32 },
    Link(String),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Supplied {
    /// By their paths inside the folder, so parents come first. Bytes that are not UTF-8 are escaped.
    items: BTreeMap<PathBuf, Item>,
    /// The files that `clean` keeps.
    required: Vec<String>,
}

enum Found {
    Folder(Located),
    File(Update),
    Link(Located, PathBuf),
}

impl Found {
    fn path(&self) -> &Path {
        match self {
            Self::Folder(located) | Self::Link(located, _) => &located.path,
            Self::File(update) => &update.target.path,
        }
    }
}

pub struct Observed {
    top: Located,
    owner: Access,
    found: Vec<Found>,
    clean: Option<(Clean, Vec<(PathBuf, Entry)>)>,
}

impl Recurse {
    fn wants(&self, path: &str) -> Result<bool> {
        Ok(self.maxdepth.is_none_or(|depth| path.matches('/').count() <= depth)
            && (self.include_pat.is_empty() || PathPattern::any_matches(&self.include_pat, path)?)
            && !PathPattern::any_matches(&self.exclude_pat, path)?)
    }

    pub(super) fn written(&self, supplied: Supplied) -> Vec<WrittenFile> {
        let file = |(path, item): (PathBuf, Item)| {
            let Item::File { blob, .. } = item else { return None };
            Some(WrittenFile { path: self.name.join(path), on_host: Vec::new(), held: Some(blob) })
        };
        supplied.items.into_iter().filter_map(file).collect()
    }

    fn showing(&self, room: usize) -> Showing {
        let showing = match room {
            0 => Showing::OnlyDiffs("this state's new files are over 1 MiB together"),
            _ => Showing::All,
        };
        showing.if_allowed(*self.show_changes)
    }

    fn is_kept_link(&self, entry: &TreeEntry) -> bool {
        self.keep_symlinks && entry.link.is_some()
    }

    /// The first source that exists, and what is to be copied from it.
    fn wanted_entries(&self, controller: &dyn Controller) -> Result<(String, Vec<TreeEntry>)> {
        let listing = |source: &Source| {
            controller.tree(&source.url).map(|tree| Some((source.url.clone(), tree?))).transpose()
        };
        let first = self.source.iter().find_map(listing);
        let (root, tree) = first.ok_or_else(|| Sources::none_of(&self.source))??;
        let (mut wanted, mut links) = (Vec::new(), HashSet::new());
        for entry in tree {
            let in_link = Path::new(&entry.path).ancestors().any(|above| links.contains(above));
            if !in_link && self.wants(&entry.path)? {
                links.extend(self.is_kept_link(&entry).then(|| PathBuf::from(&entry.path)));
                wanted.push(entry);
            }
        }
        Ok((root, wanted))
    }

    fn item(
        &self,
        root: &str,
        entry: &TreeEntry,
        controller: &dyn Controller,
    ) -> Result<Option<Item>> {
        if let Some(target) = entry.link.as_ref().filter(|_| self.keep_symlinks) {
            return Ok(Some(Item::Link(target.clone())));
        }
        if entry.is_folder {
            return Ok(self.include_empty.then_some(Item::Folder));
        }
        let (folder, query) = root.split_at(saltmarsh_model::url::split_environment(root).0.len());
        let source = Source::new(&format!(
            "{}/{}{query}",
            folder.strip_suffix('/').unwrap_or(folder),
            entry.path
        ));
        let path = self.name.join(&entry.path);
        let is_template =
            self.templating.is_on() && !source.read(controller)?.is_some_and(|it| is_binary(&it));
        let blob = if is_template {
            let variables = Map::new().with("name", shown(&path));
            let rendered = source.read_rendered(&self.templating, &variables, controller)?;
            rendered.map(|bytes| controller.store(bytes))
        } else {
            controller.file(&source.url)?
        };
        blob.inspect(|blob| controller.expect(*blob, Some(&path)));
        Ok(blob.map(|blob| Item::File { blob, mode: entry.mode }))
    }

    fn look_at(
        &self,
        path: &Path,
        item: &Item,
        owner: &Access,
        room: &mut usize,
        host: &Observer<'_>,
    ) -> Result<Found> {
        let target = host.locate(path, LastLink::Keep)?;
        Ok(match item {
            Item::Folder if target.kind().is_some_and(Kind::is_link) => {
                let end = host.locate(path, LastLink::Follow)?;
                // A link that leads nowhere may be to a disk that is not mounted.
                Found::Folder(if end.entry.is_some() { end } else { target }.expect_folder()?)
            }
            Item::Folder => Found::Folder(target.expect_folder()?),
            Item::Link(to) => Found::Link(target, text_to_path(to)),
            Item::File { blob, mode } => {
                let target = if self.follow_symlinks {
                    host.locate(path, LastLink::Follow)?
                } else {
                    target
                };
                let contents =
                    (self.replace || target.entry.is_none()).then_some(Contents::Blob(*blob));
                let access = owner.with_mode(FileMode::bits(self.file_mode, Some(*mode)));
                let update = Update::observe(target, contents, access, self.showing(*room), host)?;
                *room = room.saturating_sub(update.shown_size());
                Found::File(update)
            }
        })
    }

    fn link(
        &self,
        link: Located,
        target: PathBuf,
        owner: &Access,
        steps: &mut Steps,
    ) -> Result<Map> {
        match link.entry {
            Some(entry) if entry.kind == Kind::Link(target.clone()) => {
                return Ok(steps.set_access(&link.path, &entry, owner));
            }
            None | Some(Entry { kind: Kind::Link(_), .. }) => {}
            Some(_) if self.force_symlinks => steps.remove(&link.path),
            Some(entry) => {
                let (path, kind) = (link.path.display(), entry.kind.describe());
                return Err(Failure::new(format!(
                    "{path} is {kind}; `force_symlinks` replaces it"
                )));
            }
        }
        let changes = Map::new().with("target", shown(&target));
        steps.push(FileAction::Link { path: link.path, target, access: owner.clone() });
        Ok(changes)
    }
}

impl State for Recurse {
    const NAME: &'static str = "file.recurse";
    type Supplied = Supplied;
    type Observed = Observed;

    fn validate(&self) -> Validation {
        let in_roots = |source: &Source| source.url.starts_with("salt://");
        let valid = !self.source.is_empty() && self.source.iter().all(in_roots);
        ensure(valid, "source", "`source` must be a salt:// folder")
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Supplied> {
        let (root, wanted) = self.wanted_entries(controller)?;
        let mut items = BTreeMap::new();
        for entry in &wanted {
            if let Some(item) = self.item(&root, entry, controller)? {
                let path = Path::new(&entry.path);
                let folders = path.ancestors().skip(1).filter(|folder| folder.parent().is_some());
                items.extend(folders.map(|folder| (folder.to_owned(), Item::Folder)));
                items.insert(path.to_owned(), item);
            }
        }
        let required = if self.clean { controller.required_paths()? } else { Vec::new() };
        Ok(Supplied { items, required })
    }

    fn manages(&self, controller: &dyn Controller) -> Result<Vec<String>> {
        let (_, wanted) = self.wanted_entries(controller)?;
        // A folder that is named is kept with all that is in it, so only empty ones are.
        let parents: HashSet<_> =
            wanted.iter().filter_map(|it| Path::new(&it.path).parent()).collect();
        let is_leaf = |entry: &&TreeEntry| {
            !entry.is_folder
                || self.is_kept_link(entry)
                || self.include_empty && !parents.contains(Path::new(&entry.path))
        };
        Ok(wanted.iter().filter(is_leaf).map(|entry| shown(&self.name.join(&entry.path))).collect())
    }

    fn observe(&self, supplied: &Supplied, host: &Observer<'_>) -> Result<Observed> {
        let top = host.locate(&self.name, LastLink::Follow)?.expect_folder()?;
        let owner = self.owner.access(None, host)?;
        let items = || {
            supplied
                .items
                .iter()
                .map(|(path, item)| (top.path.join(text_to_path(&shown(path))), item))
        };
        let mut room = SHOWN_CONTENTS;
        let found = items().map(|(path, item)| self.look_at(&path, item, &owner, &mut room, host));
        let found: Vec<Found> = found.collect::<Result<_>>()?;
        let mut clean = None;
        if self.clean {
            let mut kept = Clean::new(&top.path, &supplied.required, host)?;
            items().for_each(|(path, _)| kept.keep(&path));
            // A link may lead back into the folder.
            found.iter().for_each(|found| kept.keep(found.path()));
            clean = Some((kept, host.walk(&top.path, None)?));
        }
        Ok(Observed { top, owner, found, clean })
    }

    fn intent(&self, supplied: &Supplied, host: &Observer<'_>) -> Result<Map> {
        let (mut files, mut room) = (Map::new(), SHOWN_CONTENTS);
        for (path, item) in &supplied.items {
            let Item::File { blob, .. } = item else { continue };
            files.set(shown(&self.name.join(path)), intent(Some(*blob), self.showing(room), host)?);
            room = room.saturating_sub(usize::try_from(blob.size).unwrap_or(room));
        }
        Ok(files)
    }

    fn diff(&self, Observed { top, owner, found, clean }: Observed) -> Result<Diff> {
        let mut steps = Steps::default();
        let folders = owner.with_mode(Mode::bits(self.dir_mode));
        steps.make_parents(&top, self.makedirs.then_some(&folders))?;
        for item in std::iter::once(Found::Folder(top)).chain(found) {
            let (path, changes) = match item {
                Found::File(update) => (update.target.path.clone(), update.make(&mut steps)),
                Found::Link(link, to) => {
                    (link.path.clone(), self.link(link, to, &owner, &mut steps)?)
                }
                Found::Folder(Located { path, entry: Some(entry), .. }) => {
                    (path.clone(), steps.set_access(&path, &entry, &folders))
                }
                Found::Folder(Located { path, .. }) => {
                    steps.make_folder(&path, &folders);
                    (path, Map::new().with("directory", "new"))
                }
            };
            steps.note(&path, changes);
        }
        if let Some((clean, inside)) = clean {
            clean.strays(&inside, &self.exclude_pat)?.iter().for_each(|path| steps.remove(path));
        }
        Ok(steps.finish("update", &self.name))
    }
}

/// Text in another encoding that has Jinja's marks is not copied unrendered, but refused.
fn is_binary(bytes: &[u8]) -> bool {
    let has_marks = || bytes.windows(2).any(|pair| matches!(pair, b"{{" | b"{%"));
    bytes.contains(&0) || str::from_utf8(bytes).is_err() && !has_marks()
}
