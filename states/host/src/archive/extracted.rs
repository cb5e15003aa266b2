use std::collections::HashSet;
use std::path::{Path, PathBuf};

use saltmarsh_host_modules::archive::{Extraction, Member, MemberKind};
use saltmarsh_host_modules::files::{Access, Contents, Entry, Kind, LastLink, Located};
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, Value, arguments};

use super::options::TarOptions;
use super::record;
use crate::arguments::{Ownership, Validation, at_most_one, choice, ensure};
use crate::changes::shown;
use crate::editing::{Steps, Update};
use crate::sources::{Source, SourceHash, Sources};
use crate::{Controller, Diff, State};

/// How many of the unpacked paths a result lists.
const LISTED: usize = 100;

arguments! {
    /// Unpacks a tar or zip archive, if any of its paths is missing.
    ///
    /// A tar archive may be compressed with gzip, bzip2 or xz. Nothing is ever written outside
    /// the folder. Owners and set-id bits in the archive are not used.
    ///
    /// ```yaml
    /// /opt/app:
    ///   archive.extracted:
    ///     - source: /var/cache/app-1.4.tar.gz
    ///     - options: --strip-components=1
    ///     - enforce_toplevel: false
    /// ```
    pub struct Extracted {
        /// The folder to unpack into. It is created if need be.
        name: PathBuf,
        /// The archive. Of a list, the first that exists is used.
        source: Vec<Source>,
        hash: SourceHash,
        /// Also unpacks if the archive is not among those that were last unpacked there.
        source_hash_update: bool = false,
        /// Does nothing if this path exists.
        if_missing: Option<PathBuf>,
        /// Fails unless all that the archive holds is in one folder.
        enforce_toplevel: bool = true,
        /// `--strip-components=N` leaves out the first N parts of each path, and
        /// `--exclude=PATTERN` some members. Names choose members, as patterns after `--wildcards`.
        options: TarOptions = TarOptions::default(),
        owner: Ownership,
        /// Sets the owner on this path and all below it, instead of on the archive's top folders.
        enforce_ownership_on: Option<PathBuf>,
        /// Unpacks on every run.
        overwrite: bool = false,
        /// Removes what is of another kind than the archive's member of the same path.
        force: bool = false,
        /// Removes the archive's top folders before unpacking.
        clean: bool = false,
        /// Removes the whole folder before unpacking.
        clean_parent: bool = false,
        /// Has no effect: the format is told from the contents.
        archive_format: Option<ArchiveFormat>,
        /// Has no effect: no copy of the archive is kept.
        keep: bool = true,
        /// How many of the unpacked paths are listed. By default 100.
        trim_output: Option<Value>,
    }
}

choice! { ArchiveFormat { Tar = "tar", Zip = "zip" } }

pub struct Observed {
    folder: Located,
    archive: Contents,
    /// Each with what the host has in its place.
    members: Vec<(Member, Option<Entry>)>,
    owner: Access,
    /// What exists and is to belong to `owner`.
    owned: Vec<(PathBuf, Entry)>,
    /// The record of which archive was unpacked, for `source_hash_update`.
    record: Option<Update>,
}

fn is_top(member: &Member) -> bool {
    member.path.components().count() == 1
}

fn fits(member: &Member, entry: &Entry) -> bool {
    match member.kind {
        MemberKind::Folder => entry.kind == Kind::Folder,
        MemberKind::Link(_) => entry.kind.is_link(),
        MemberKind::File | MemberKind::HardLink(_) => entry.kind == Kind::File,
    }
}

impl Extracted {
    fn owned(
        &self,
        folder: &Path,
        members: &[Member],
        host: &Observer<'_>,
    ) -> Result<Vec<(PathBuf, Entry)>> {
        let tops = members.iter().filter(|it| is_top(it)).map(|it| folder.join(&it.path));
        let tops =
            self.enforce_ownership_on.clone().map_or_else(|| tops.collect(), |top| vec![top]);
        let mut owned = Vec::new();
        for top in tops {
            let Located { path, entry: Some(entry), .. } = host.locate(&top, LastLink::Keep)?
            else {
                continue;
            };
            if entry.kind == Kind::Folder {
                owned.extend(host.walk(&path, None)?);
            }
            owned.push((path, entry));
        }
        Ok(owned)
    }

    /// Removes what must go before unpacking, and returns those paths.
    fn clear(&self, observed: &Observed, steps: &mut Steps) -> Result<Vec<PathBuf>> {
        let Observed { folder, archive, members, .. } = observed;
        let mut removed: Vec<PathBuf> = Vec::new();
        removed.extend((self.clean_parent && folder.entry.is_some()).then(|| folder.path.clone()));
        for (member, entry) in members {
            let path = folder.path.join(&member.path);
            match entry {
                _ if removed.last().is_some_and(|above| path.starts_with(above)) => {}
                Some(_) if self.clean => removed.push(path),
                Some(entry) if !fits(member, entry) && self.force => removed.push(path),
                Some(entry) if !fits(member, entry) => {
                    return Err(Failure::new(format!(
                        "{} is {}, unlike the archive's member; `force: true` replaces it",
                        path.display(),
                        entry.kind.describe()
                    )));
                }
                _ => {}
            }
        }
        if let Contents::File(source, _) = archive
            && let Some(above) = removed.iter().find(|path| source.starts_with(path))
        {
            let (above, source) = (above.display(), source.display());
            return Err(Failure::new(format!(
                "will not remove {above}: the archive {source} would go with it"
            )));
        }
        removed.iter().for_each(|path| steps.remove(path));
        Ok(removed)
    }

    fn listing(&self, members: &[Member]) -> Vec<String> {
        let asked = self.trim_output.as_ref().and_then(Value::as_int);
        let limit = asked.and_then(|count| usize::try_from(count).ok()).unwrap_or(LISTED);
        let listed = members.iter().take(limit).map(|member| shown(&member.path));
        let rest = members.len().saturating_sub(limit);
        listed.chain((rest > 0).then(|| format!("and {rest} more"))).collect()
    }
}

impl State for Extracted {
    const NAME: &'static str = "archive.extracted";
    /// With the members of the archive that the controller holds, so that the host needs the
    /// archive itself only to unpack it.
    type Supplied = (Sources, Vec<Member>);
    /// Nothing, if `if_missing` exists.
    type Observed = Option<Observed>;

    fn validate(&self) -> Validation {
        ensure(!self.source.is_empty(), "source", "argument `source` is required")?;
        let inside = self.enforce_ownership_on.as_ref().is_none_or(|it| it.starts_with(&self.name));
        ensure(inside, "enforce_ownership_on", "`enforce_ownership_on` must lie within `name`")?;
        at_most_one(&[("clean", self.clean), ("clean_parent", self.clean_parent)])
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Self::Supplied> {
        if let Some(path) = self.if_missing.as_deref().map(shown) {
            let is = |function| Sources::are_needless(&self.source, function, &path, controller);
            if is("file.directory_exists") || is("file.file_exists") {
                return Ok(Self::Supplied::default());
            }
        }
        let sources = Sources::supply(&self.source, &self.hash, None, controller)?;
        let list =
            |(_, blob)| controller.list_chosen(blob, self.options.strip, &self.options.choice);
        let members = sources.held.map(list).transpose()?;
        Ok((sources, members.unwrap_or_default()))
    }

    fn observe(
        &self,
        (sources, listed): &Self::Supplied,
        host: &Observer<'_>,
    ) -> Result<Self::Observed> {
        if self.if_missing.as_ref().map_or(Ok(false), |path| host.exists(path))? {
            return Ok(None);
        }
        let folder = host.locate(&self.name, LastLink::Follow)?.expect_folder()?;
        if self.clean || self.clean_parent {
            host.note_cleaning(&folder.path);
        }
        host.attempt.set_option(self.options.choice.clone());
        let archive = sources.find(host)?.contents;
        let members = match &archive {
            Contents::Blob(_) => listed.clone(),
            on_host => host.list_archive(on_host, self.options.strip)?,
        };
        let owner = self.owner.access(None, host)?;
        let owned =
            if owner.is_empty() { Vec::new() } else { self.owned(&folder.path, &members, host)? };
        let look = |member: Member| {
            let entry = host.entry(&folder.path.join(&member.path), member.last_link())?;
            Ok((member, entry))
        };
        let record = self
            .source_hash_update
            .then(|| record::observe(&folder.path, &archive, &members, host));
        let members = members.into_iter().map(look).collect::<Result<_>>()?;
        Ok(Some(Observed { record: record.transpose()?, folder, archive, members, owner, owned }))
    }

    fn diff(&self, observed: Self::Observed) -> Result<Diff> {
        let Some(observed) = observed else {
            return Ok(Diff::unchanged("the path in `if_missing` exists"));
        };
        let tops = observed.members.iter().map(|(member, _)| member).filter(|it| is_top(it));
        let tops: Vec<_> = tops.filter(|it| !matches!(it.kind, MemberKind::Link(_))).collect();
        if self.enforce_toplevel
            && (tops.len() > 1 || tops.iter().any(|it| it.kind != MemberKind::Folder))
        {
            return Err(Failure::new(
                "the archive does not have one top folder; `enforce_toplevel: false` allows that",
            ));
        }
        let is_there = |(member, entry): &(Member, Option<Entry>)| {
            entry.as_ref().is_some_and(|it| fits(member, it))
        };
        let unpacks = self.overwrite
            || observed.record.as_ref().is_some_and(Update::changes_contents)
            || !observed.members.iter().all(is_there);
        let mut steps = Steps::default();
        let removed = if unpacks { self.clear(&observed, &mut steps)? } else { Vec::new() };
        let Observed { folder, archive, members, owner, owned, record } = observed;
        let removed: HashSet<&Path> = removed.iter().map(PathBuf::as_path).collect();
        let is_removed = |path: &Path| path.ancestors().any(|above| removed.contains(above));
        let mut overwrites = false;
        for (path, entry) in owned.iter().filter(|(path, _)| !is_removed(path)) {
            if !steps.set_access(path, entry, &owner).is_empty() {
                steps.changes.set("updated ownership", true);
            }
        }
        if unpacks {
            if folder.entry.is_none() || self.clean_parent {
                steps.make_parents(&folder, Some(&owner))?;
                steps.make_folder(&folder.path, &owner);
            }
            let is_replaced = |(member, entry): &&(Member, Option<Entry>)| {
                let path = folder.path.join(&member.path);
                entry.is_some() && member.kind != MemberKind::Folder && !is_removed(&path)
            };
            let replaced =
                Vec::from_iter(members.iter().filter(is_replaced).map(|(it, _)| it.clone()));
            let members: Vec<Member> = members.into_iter().map(|(member, _)| member).collect();
            steps.changes.set("extracted_files", self.listing(&members));
            if !replaced.is_empty() {
                steps.changes.set("overwritten", self.listing(&replaced));
            }
            overwrites = !replaced.is_empty();
            let (into, strip) = (folder.path, self.options.strip);
            steps.push(Action::Extract(Extraction { archive, into, strip, owner, members }));
        }
        if let Some(record) = record {
            steps.make_parents(&record.target, Some(&Access::default().with_mode(Some(0o700))))?;
            record.make(&mut steps);
        }
        let diff = steps.finish(if unpacks { "unpack into" } else { "update" }, &self.name);
        Ok(if overwrites { diff.destructive() } else { diff })
    }
}
