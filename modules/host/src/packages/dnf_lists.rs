//! dnf's package lists: fetching them, and what they offer.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::dnf::{IGNORE_HOLDS, KEEP_LISTS, LOCK_FILES, dnf, run};
use super::dnf_repositories::{Priorities, for_all};
use super::manager::Refreshed;
use super::{Offer, Offers, rpm};
use crate::cache::lock;
use crate::files::TemporaryFolder;
use crate::process::Command;
use crate::{Observer, Result};

const CACHES: [&str; 2] = ["/var/cache/libdnf5", "/var/cache/dnf"];
/// Otherwise dnf may pass over a repository without a word.
const SKIP_NONE: &[&str] = &["--setopt=*.skip_if_unavailable=False"];

/// dnf stops at the first repository that fails, so it is asked again without that one.
pub(super) fn refresh(dnf: &Command, host: &Observer<'_>) -> Result<Refreshed> {
    let mut refreshed = Refreshed::default();
    loop {
        let command = without(&refreshed.unreachable, dnf.clone().args(for_all(SKIP_NONE)));
        let Err(failure) = run(&command.args(["makecache", "--refresh"]), host) else {
            return Ok(refreshed);
        };
        host.attempt.check()?;
        match failed_repository(&failure.message) {
            Some(id) if !refreshed.unreachable.contains(&id) => refreshed.unreachable.push(id),
            _ if refreshed.failure.is_some() && failure.message.contains("no enabled repo") => {
                return Ok(refreshed);
            }
            _ => return Err(failure),
        }
        refreshed.failure.get_or_insert(failure);
    }
}

/// Reads `for repo 'id'` from dnf 4, and `for repository "id"` from dnf 5.
fn failed_repository(errors: &str) -> Option<String> {
    let line = errors.lines().rfind(|line| line.contains("Failed to download metadata"))?;
    line.split_once(" for repo")?.1.split(['\'', '"']).nth(1).map(Into::into)
}

fn without(repositories: &[String], command: Command) -> Command {
    command.args(repositories.iter().map(|id| format!("--setopt={id}.enabled=0")))
}

/// Has `command` use only the `chosen` repositories, or else all that could be reached.
pub(super) fn restricted(chosen: Option<&str>, command: Command, host: &Observer<'_>) -> Command {
    match chosen {
        Some(names) => command.args(for_all(SKIP_NONE)).arg(format!("--repo={names}")),
        None => without(&lock(&host.host.packages.unreachable), command),
    }
}

/// dnf writes logs and caches even when it only looks, so those go to `folder`.
pub(super) fn query(folder: &TemporaryFolder) -> Command {
    let places = ["logdir", "cachedir", "system_cachedir", "persistdir"].into_iter();
    let places =
        places.filter(|place| *place != "persistdir" || !Path::new("/var/lib/dnf").exists());
    dnf().args(places.map(|place| format!("--setopt={place}={}", folder.0.display())))
}

pub(super) fn copy_of_cache(host: &Observer<'_>) -> Result<TemporaryFolder> {
    let folder = TemporaryFolder::new()?;
    if let Some(cache) = CACHES.map(Path::new).into_iter().find(|cache| cache.exists()) {
        folder.copy_in(&cache.join("."), host.attempt)?;
    }
    for lock in LOCK_FILES.iter().filter_map(|path| Path::new(path).file_name()) {
        let _ = fs::remove_file(folder.0.join(lock));
    }
    Ok(folder)
}

/// A copy of the cache as a refresh would leave it. One refresh serves the whole dry run.
pub(super) fn preview_of_cache(host: &Observer<'_>) -> Result<TemporaryFolder> {
    let known = &host.host.packages;
    let earlier = lock(&known.private_lists).as_ref().map(|folder| folder.0.clone());
    let source = match earlier {
        Some(source) => source,
        None => {
            let folder = copy_of_cache(host)?;
            let dnf = query(&folder).arg(format!("--setopt=persistdir={}", folder.0.display()));
            *lock(&known.unreachable) = refresh(&dnf.arg("--assumeyes"), host)?.unreachable;
            lock(&known.private_lists).get_or_insert(folder).0.clone()
        }
    };
    let copy = TemporaryFolder::new()?;
    copy.copy_in(&source.join("."), host.attempt)?;
    Ok(copy)
}

/// What the lists in `cache` have. With `may_fetch`, those that it lacks are fetched.
pub(super) fn offers(
    cache: &TemporaryFolder,
    may_fetch: bool,
    names: &[&str],
    release: Option<&str>,
    host: &Observer<'_>,
) -> Result<Offers> {
    let freshness: &[&str] = if may_fetch { for_all(KEEP_LISTS) } else { &["--cacheonly"] };
    let query = restricted(release, query(cache), host)
        .args(["--quiet", "--assumeyes", IGNORE_HOLDS])
        .args(super::dnf::settings(host))
        .args(freshness)
        .args(["repoquery", "--qf", "%{name} %{arch} %{evr} %{repoid}\\n"]);
    let list = |options: &[&str]| -> Result<String> {
        Ok(query.clone().args(options).run_checked(host.attempt)?.stdout_text())
    };
    let mut offers = parse_offers(&list(names)?, &Priorities::read());
    let installed = host.packages()?;
    for name in names.iter().filter(|name| installed.get(name).is_none()) {
        if !offers.contains_key(*name) && !list(&["--whatprovides", name])?.is_empty() {
            offers.insert((*name).to_owned(), Offer::default());
        }
    }
    // As with apt, the version that the host has is on offer too.
    for (name, package) in names.iter().filter_map(|name| Some((*name, installed.installed(name)?)))
    {
        let offer = offers.entry(name.to_owned()).or_default();
        if offer.versions.is_empty() {
            *offer = Offer {
                candidate: Some(package.version.clone()),
                versions: vec![package.version.clone()],
            };
        }
    }
    for name in names.iter().filter(|name| installed.provides(name)) {
        offers.entry((*name).to_owned()).or_default();
    }
    Ok(offers)
}

/// Each package is on offer under its name, and as `name.architecture`.
fn parse_offers(listing: &str, priorities: &Priorities) -> Offers {
    let mut builds: BTreeMap<String, Vec<(&str, i32)>> = BTreeMap::new();
    for line in listing.lines() {
        if let [name, architecture, version, repository] = Vec::from_iter(line.split(' '))[..]
            && architecture != "src"
        {
            let build = (rpm::plain_version(version), priorities.of(repository));
            for name in [rpm::qualified_name(name, architecture), format!("{name}.{architecture}")]
            {
                builds.entry(name).or_default().push(build);
            }
        }
    }
    let offer = |mut builds: Vec<(&str, i32)>| {
        builds.sort_by(|a, b| rpm::compare(b.0, a.0));
        // The first of equals is taken, which is the newest.
        let candidate = builds.iter().min_by_key(|(_, priority)| *priority).map(|it| it.0.into());
        let mut versions = Vec::from_iter(builds.iter().map(|it| it.0.to_owned()));
        versions.dedup();
        Offer { candidate, versions }
    };
    builds.into_iter().map(|(name, builds)| (name, offer(builds))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn priority_counts_before_version() {
        let listing = "tool noarch 0:1-1 own\ntool noarch 3-1 other\ntool noarch 2-1 own\n";
        let offers = parse_offers(listing, &Priorities::parse("[own]\npriority=1"));
        assert_eq!(offers["tool"].candidate.as_deref(), Some("2-1"));
        assert_eq!(offers["tool.noarch"].versions, ["3-1", "2-1", "1-1"]);
    }

    #[test]
    fn finds_the_repository_that_failed() {
        let four = "Error: Failed to download metadata for repo 'a-b': Cannot download repomd.xml";
        let five = r#"Failed to download metadata (baseurl: "file:///x") for repository "a-b": no"#;
        assert_eq!([four, five].map(|it| failed_repository(it).unwrap()), ["a-b"; 2]);
    }
}
