//! Repositories for apt.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use super::Repository;
use super::apt_entry::Entry;
use super::apt_file::{File, MAIN_LIST};
use super::keys::TRUSTED;
use crate::Diff;
use crate::arguments::{Word, joined};

arguments! {
    pub struct Settings {
        /// apt: a Launchpad archive, as `OWNER/NAME`, instead of a line in `name`. It needs
        /// `add-apt-repository` on the host.
        ppa: Option<Word>,
        /// apt: replaces the line's suite.
        dist: Option<Word>,
        /// apt: further components, with commas between them.
        comps: Vec<Word>,
        /// apt: the architectures, with commas between them.
        architectures: Vec<Word>,
        /// apt: the line's `signed-by`.
        signedby: Option<Word>,
        /// apt: the line's `trusted`, which accepts it without a signature.
        trusted: Option<bool>,
    }
}

enum Wanted {
    Entry(Entry),
    Ppa(String),
}

pub struct Files {
    wanted: Wanted,
    /// Where a new entry goes.
    own: File,
    others: Vec<File>,
}

impl Wanted {
    fn of(repository: &Repository) -> Result<Self> {
        let Repository { name, apt, comments, .. } = repository;
        if let Some(ppa) = apt.ppa.as_deref().or(name.strip_prefix("ppa:")) {
            return Ok(Self::Ppa(ppa.trim_start_matches("ppa:").to_owned()));
        }
        let malformed =
            || Failure::new(format!("`{name}` is not a line such as `deb URL SUITE main`"));
        let mut entry = Entry::from_line(name).ok_or_else(malformed)?;
        entry.enabled &= repository.is_enabled();
        entry.suite = apt.dist.as_ref().map_or(entry.suite, Word::to_string);
        for component in apt.comps.iter().flat_map(|it| it.split_terminator(',')) {
            if !entry.components.iter().any(|own| own == component) {
                entry.components.push(component.into());
            }
        }
        let options = [
            ("arch", Some(joined(&apt.architectures, ",")).filter(|it| !it.is_empty())),
            ("signed-by", apt.signedby.as_ref().map(Word::to_string)),
            ("trusted", apt.trusted.map(|trusted| if trusted { "yes" } else { "no" }.into())),
        ];
        for (name, value) in options {
            value.into_iter().for_each(|value| entry.set_option(name, value));
        }
        if !comments.is_empty() {
            entry.comment = joined(comments, " ");
        }
        Ok(Self::Entry(entry))
    }

    fn is(&self, entry: &Entry) -> bool {
        match self {
            Self::Entry(wanted) => wanted.overlaps(entry),
            Self::Ppa(ppa) => {
                entry.uri.contains("launchpad")
                    && entry.uri.trim_end_matches('/').ends_with(&format!("/{ppa}/ubuntu"))
            }
        }
    }
}

impl Files {
    pub fn observe(repository: &Repository, host: &Observer<'_>) -> Result<Self> {
        let own = repository.file.clone().unwrap_or_else(|| MAIN_LIST.into());
        let mut paths = vec![PathBuf::from(MAIN_LIST)];
        for pattern in ["*.list", "*.sources"] {
            paths.extend(host.glob(Path::new("/etc/apt/sources.list.d").join(pattern))?);
        }
        let own = File::observe(own, host)?;
        let mut others =
            paths.into_iter().map(|path| File::observe(path, host)).collect::<Result<Vec<_>>>()?;
        others.retain(|file| !file.is_same_as(&own));
        Ok(Self { wanted: Wanted::of(repository)?, own, others })
    }

    /// Where the repository's keys belong.
    pub fn key_file(&self) -> Option<PathBuf> {
        let Wanted::Entry(entry) = &self.wanted else { return None };
        let named =
            entry.option("signed-by").and_then(|it| it.split(',').find(|it| it.starts_with('/')));
        // The URI may begin with a password.
        let place = entry
            .uri
            .rsplit('@')
            .next()
            .unwrap_or_default()
            .rsplit("://")
            .next()
            .unwrap_or_default();
        let name = place.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        Some(
            named
                .map_or_else(|| format!("{TRUSTED}/{}.gpg", name.trim_matches('-')), Into::into)
                .into(),
        )
    }

    fn files(&mut self) -> impl Iterator<Item = &mut File> {
        std::iter::once(&mut self.own).chain(&mut self.others)
    }

    /// The entry to correct: one that is enabled, if there is a choice.
    fn existing(&self) -> Option<Entry> {
        let entries = std::iter::once(&self.own).chain(&self.others).flat_map(File::entries);
        entries.filter(|entry| self.wanted.is(entry)).min_by_key(|entry| !entry.enabled)
    }

    pub fn add(mut self, repository: &Repository) -> Result<Diff> {
        let wanted = match &self.wanted {
            Wanted::Entry(entry) => entry.clone(),
            Wanted::Ppa(_) if !repository.is_enabled() => return self.disable(),
            Wanted::Ppa(ppa) => return Ok(self.add_ppa(ppa)),
        };
        if repository.clean_file {
            self.own.edit(|entry| wanted.overlaps(&entry).then_some(entry));
        }
        if repository.file.is_some() {
            self.gather(&wanted)?;
        }
        let old = if repository.file.is_some() { self.own.find(&wanted) } else { self.existing() };
        let Some(old) = old else {
            self.own.add(&wanted);
            return self.finish();
        };
        // apt warns of a component that is listed twice.
        let entries = std::iter::once(&self.own).chain(&self.others).flat_map(File::entries);
        let listed = entries.filter(|entry| entry.enabled && wanted.overlaps(entry));
        let listed = Vec::from_iter(listed.flat_map(|entry| entry.components));
        let mut rest = wanted.clone();
        rest.components.retain(|component| !listed.contains(component));
        let mut is_done = false;
        for file in self.files() {
            let is_deb822 = file.is_deb822();
            file.edit(|entry| {
                if entry == old && !std::mem::replace(&mut is_done, true) {
                    return Some(corrected(&entry, &rest, is_deb822));
                }
                // A second entry for the same packages would keep a disabled repository in use.
                let is_second = entry.enabled && wanted.overlaps(&entry);
                let options =
                    Entry { components: Vec::new(), comment: String::new(), ..wanted.clone() };
                Some(match () {
                    () if !is_second => entry,
                    () if wanted.enabled => corrected(&entry, &options, true),
                    () => Entry { enabled: false, ..entry },
                })
            });
        }
        self.finish()
    }

    /// Moves the enabled entries for `wanted` from the other files to its own, with all their
    /// components.
    fn gather(&mut self, wanted: &Entry) -> Result<()> {
        let mut moved = Vec::new();
        for file in &mut self.others {
            let is_deb822 = file.is_deb822();
            file.edit(|entry| {
                if !entry.enabled || !wanted.overlaps(&entry) {
                    return Some(entry);
                }
                moved.push(corrected(
                    &Entry { comment: String::new(), ..entry },
                    wanted,
                    is_deb822,
                ));
                None
            });
        }
        for mut entry in moved {
            if !self.own.is_deb822() {
                if entry.option("signed-by").is_some_and(|key| key.contains('\n')) {
                    let cause = "its key is in its stanza, and a line cannot hold one";
                    return Err(Failure::new(format!("cannot move the repository: {cause}")));
                }
                entry.options.retain(|(_, value)| !value.contains(char::is_whitespace));
                entry.options.iter_mut().for_each(|(name, _)| name.make_ascii_lowercase());
            }
            let Some(own) = self.own.find(wanted) else {
                self.own.add(&entry);
                continue;
            };
            let joined = corrected(&own, &entry, true);
            self.own.edit(|it| Some(if it == own { joined.clone() } else { it }));
        }
        Ok(())
    }

    fn add_ppa(&self, ppa: &str) -> Diff {
        if self.existing().is_some_and(|entry| entry.enabled) {
            return Diff::default();
        }
        let name = format!("ppa:{ppa}");
        let add = Action::Run(Command::system("add-apt-repository").args(["--yes", &name]));
        Diff::change(format!("add {name}"), Map::new().with("repo", name), vec![add])
    }

    fn disable(mut self) -> Result<Diff> {
        let Self { wanted, own, others } = &mut self;
        for file in std::iter::once(own).chain(others) {
            file.edit(|entry| {
                Some(Entry { enabled: entry.enabled && !wanted.is(&entry), ..entry })
            });
        }
        self.finish()
    }

    /// An entry with more components keeps those.
    pub fn remove(mut self) -> Result<Diff> {
        let Self { wanted, own, others } = &mut self;
        for file in std::iter::once(own).chain(others) {
            file.edit(|mut entry| match &*wanted {
                _ if !wanted.is(&entry) => Some(entry),
                Wanted::Ppa(_) => None,
                Wanted::Entry(Entry { components, .. }) => {
                    entry.components.retain(|it| !components.contains(it));
                    Some(entry).filter(|entry| !entry.components.is_empty())
                }
            });
        }
        self.finish().map(|diff| Diff { destructive: !diff.is_empty(), ..diff })
    }

    fn finish(self) -> Result<Diff> {
        let mut files = std::iter::once(self.own).chain(self.others);
        files.try_fold(Diff::default(), |diff, file| Ok(diff.and(file.finish()?)))
    }
}

/// `old` as it must be to meet `wanted`. It loses no components, and a stanza no fields, as a
/// line cannot say all that these can.
fn corrected(old: &Entry, wanted: &Entry, is_deb822: bool) -> Entry {
    let mut new = Entry { enabled: wanted.enabled, ..old.clone() };
    new.options.retain(|(name, _)| is_deb822 || wanted.option(name).is_some());
    wanted.options.iter().for_each(|(name, value)| new.set_option(name, value.clone()));
    new.components
        .extend(wanted.components.iter().filter(|it| !old.components.contains(it)).cloned());
    // A stanza may have other comments besides.
    let has_comment = is_deb822 && new == *old && old.comment.contains(&wanted.comment);
    if !wanted.comment.is_empty() && !has_comment {
        new.comment.clone_from(&wanted.comment);
    }
    new
}
