//! zypper.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use saltmarsh_model::Failure;

use super::action::net_requests;
use super::dnf::Dnf;
use super::manager::{Manager, Record, Refreshed};
use super::zypper_output::{complaint, consequences, elements, skipped_repositories};
use super::{
    Consequence, InstallOptions, Offer, Offers, PackageAction, Selection, Tuning, Upgrade, rpm,
};
use crate::cache::lock;
use crate::contended::wait_until_free;
use crate::files::{Contents, TemporaryFile, TemporaryFolder, cannot, temporary_folder};
use crate::process::Command;
use crate::{Attempt, Observer, Result};

const PROGRAM: &str = "/usr/bin/zypper";
const CACHE: &str = "/var/cache/zypp/.";
const HOLDS: &str = "/etc/zypp/locks";
const CONFIGURATION: &str = "/etc/zypp/zypp.conf";
const LOCK_SIGNS: [&str; 1] = ["System management is locked"];
/// Done; or done, but a reboot or a restart is advised, or a repository was left out.
const SUCCESS: [i32; 6] = [0, 100, 101, 102, 103, 106];
const NOT_FOUND: i32 = 104;

pub(super) struct Zypper;

impl Manager for Zypper {
    fn is_present(&self) -> bool {
        Path::new(PROGRAM).exists()
    }

    fn is_configured_by(&self, path: &Path) -> bool {
        path.starts_with("/etc/zypp")
    }

    fn record(&self, attempt: &Attempt) -> Result<Record> {
        let holds = fs::read_to_string(HOLDS).unwrap_or_default();
        let held = Vec::from_iter(holds.lines().filter_map(|it| it.strip_prefix("solvable_name:")));
        rpm::record(
            |name| held.iter().any(|it| saltmarsh_model::wildcard::matches(it.trim(), name)),
            attempt,
        )
    }

    fn compare(&self, a: &str, b: &str) -> Ordering {
        rpm::compare(a, b)
    }

    fn refresh(&self, host: &Observer<'_>) -> Result<Refreshed> {
        refresh(zypper(), host)
    }

    fn identify(&self, file: &Contents, host: &Observer<'_>) -> Result<String> {
        Dnf.identify(file, host)
    }

    fn offers(&self, names: &[&str], release: Option<&str>, host: &Observer<'_>) -> Result<Offers> {
        offers(&query(&copy_of_cache(host)?), names, release, host)
    }

    fn preview(
        &self,
        names: &[&str],
        release: Option<&str>,
        host: &Observer<'_>,
    ) -> Result<Offers> {
        offers(&previewing(host)?, names, release, host)
    }

    fn removal(&self, names: &[&str], host: &Observer<'_>) -> Result<Vec<String>> {
        let cache = copy_of_cache(host)?;
        let rehearsal =
            query(&cache).args(["--disable-repositories", "remove", "--dry-run", "--"]).args(names);
        let several = &host.host.packages.record(host.attempt)?.versions;
        let summary = run(&rehearsal, host)?;
        let named = |(it, version): (Consequence, String)| match several.contains_key(&it.name) {
            true => super::one_version(&it.name, &version),
            false => it.name,
        };
        Ok(consequences(&summary)
            .into_iter()
            .filter(|(it, _)| it.version.is_none())
            .map(named)
            .collect())
    }

    fn rehearse(
        &self,
        packages: &[Selection],
        options: &InstallOptions,
        earlier: &[PackageAction],
        host: &Observer<'_>,
    ) -> Result<Vec<Consequence>> {
        let (mut installs, _) = net_requests(earlier, packages);
        let is_own = |other: &Selection| packages.iter().any(|own| own.name == other.name);
        installs.retain(|it| is_own(it) || it.file.is_some() || it.expected.is_some());
        let cache = copy_of_cache(host)?;
        let is_preview =
            host.previews_packages() && host.would_refresh_package_lists(options.refresh);
        let mut zypper = if is_preview { previewing(host)? } else { query(&cache) };
        if options.change_held {
            let (own, path) =
                (fs::read_to_string(CONFIGURATION).unwrap_or_default(), cache.0.join("zypp.conf"));
            fs::write(&path, own + "\n[main]\nlocksfile.apply = false\n")
                .map_err(cannot("write", &path))?;
            zypper = zypper.env("ZYPP_CONF", path.display().to_string());
        }
        let (command, _staged) = installing(zypper, &["--dry-run"], &installs, options, host)?;
        Ok(consequences(&run(&command, host)?).into_iter().map(|it| it.0).collect())
    }

    fn install(
        &self,
        packages: &[Selection],
        options: &InstallOptions,
        host: &Observer<'_>,
    ) -> Result<()> {
        let (command, _staged) = installing(zypper().protected(), &[], packages, options, host)?;
        let installed = host.packages()?;
        let is_held =
            |name: &String| options.change_held && installed.get(name).is_some_and(|it| it.held);
        let held = Vec::from_iter(packages.iter().map(|it| it.name.clone()).filter(is_held));
        if held.is_empty() {
            return run(&command, host).map(drop);
        }
        // The state's next action holds them again.
        self.hold(&held, false, host)?;
        run(&command, host)
            .map(drop)
            .or_else(|failure| self.hold(&held, true, host).and(Err(failure)))
    }

    fn remove(&self, names: &[String], _purge: bool, host: &Observer<'_>) -> Result<()> {
        run(
            &zypper()
                .protected()
                .args(["--disable-repositories", "remove", "--no-clean-deps", "--"])
                .args(names),
            host,
        )
        .map(drop)
    }

    fn hold(&self, names: &[String], held: bool, host: &Observer<'_>) -> Result<()> {
        let verb = if held { "addlock" } else { "removelock" };
        run(&zypper().protected().args(["--disable-repositories", verb, "--"]).args(names), host)
            .map(drop)
    }
}

/// It never asks, and fetches the lists only when we say so.
fn zypper() -> Command {
    Command::system("zypper").args(["--non-interactive", "--xmlout"])
}

/// zypper writes a log and caches even when it only looks, so those go to `cache`.
fn query(cache: &TemporaryFolder) -> Command {
    zypper().env("ZYPP_LOGFILE", "/dev/null").arg("--cache-dir").arg(&cache.0)
}

fn copy_of_cache(host: &Observer<'_>) -> Result<TemporaryFolder> {
    let folder = TemporaryFolder::new()?;
    if Path::new(CACHE).exists() {
        folder.copy_in(Path::new(CACHE), host.attempt)?;
    }
    Ok(folder)
}

/// On a copy of the lists, which is refreshed once for the whole dry run.
fn previewing(host: &Observer<'_>) -> Result<Command> {
    let known = &host.host.packages;
    if let Some(cache) = &*lock(&known.private_lists) {
        return Ok(query(cache));
    }
    let cache = copy_of_cache(host)?;
    *lock(&known.unreachable) = refresh(query(&cache), host)?.unreachable;
    Ok(query(lock(&known.private_lists).insert(cache)))
}

/// Its exit status, and all that it printed.
fn attempt(command: &Command, host: &Observer<'_>) -> Result<(i32, String)> {
    // With `--xmlout`, even the message about the lock is on the standard output.
    let mut merged = command.clone();
    let line = [
        "-c".into(),
        r#"exec "$0" "$@" >&2"#.into(),
        std::mem::replace(&mut merged.program, "sh".into()),
    ];
    merged.arguments.splice(0..0, line);
    let output = wait_until_free(&merged, "the package lock", &LOCK_SIGNS, host.attempt)?;
    Ok((output.code(), output.stderr_text()))
}

fn checked((code, output): (i32, String)) -> Result<String> {
    match SUCCESS.contains(&code) {
        true => Ok(output),
        false => {
            Err(Failure::new(format!("zypper exited with status {code}: {}", complaint(&output))))
        }
    }
}

fn run(command: &Command, host: &Observer<'_>) -> Result<String> {
    checked(attempt(command, host)?)
}

fn refresh(zypper: Command, host: &Observer<'_>) -> Result<Refreshed> {
    let (code, output) = attempt(&zypper.arg("refresh"), host)?;
    let unreachable = skipped_repositories(&output);
    match checked((code, output)).err() {
        Some(failure)
            if unreachable.is_empty() && !failure.message.contains("no enabled repositories") =>
        {
            Err(failure)
        }
        failure => Ok(Refreshed { unreachable, failure }),
    }
}

fn repositories<'a>(flag: &'a str, release: Option<&'a str>) -> impl Iterator<Item = String> + 'a {
    release
        .into_iter()
        .flat_map(|it| it.split(','))
        .map(move |it| format!("--{flag}={}", it.trim()))
}

fn offers(
    zypper: &Command,
    names: &[&str],
    release: Option<&str>,
    host: &Observer<'_>,
) -> Result<Offers> {
    let zypper = zypper.clone().arg("--no-refresh");
    let search = |more: &[&str], names: &[&str]| {
        let search = zypper.clone().args([
            "search",
            "--details",
            "--match-exact",
            "--case-sensitive",
            "--type=package",
        ]);
        match attempt(
            &search.args(repositories("repo", release)).args(more).arg("--").args(names),
            host,
        )? {
            (NOT_FOUND, _) => Ok(String::new()),
            other => checked(other),
        }
    };
    let listing = attempt(&zypper.clone().arg("repos"), host)?.1;
    let priorities = BTreeMap::from_iter(
        elements(&listing, "repo")
            .map(|it| (it.get("name"), it.get("priority").parse().unwrap_or(99))),
    );
    let (listing, mut builds) =
        (search(&[], names)?, BTreeMap::<String, Vec<(i32, String)>>::new());
    for found in elements(&listing, "solvable")
        .filter(|it| ["noarch", std::env::consts::ARCH].contains(&&*it.get("arch")))
    {
        let priority = priorities.get(&found.get("repository")).copied().unwrap_or(i32::MAX);
        builds
            .entry(found.get("name"))
            .or_default()
            .push((priority, rpm::plain_version(&found.get("edition")).into()));
    }
    let (installed, mut offers) = (host.host.packages.on_disk(host.attempt)?, Offers::new());
    let mut updates = BTreeMap::new();
    if names.iter().any(|name| installed.installed(name).is_some()) {
        // Only zypper knows which updates its rules allow, as it keeps to a package's vendor.
        let listing =
            run(&zypper.clone().arg("list-updates").args(repositories("repo", release)), host)?;
        updates.extend(
            elements(&listing, "update")
                .map(|it| (it.get("name"), rpm::plain_version(&it.get("edition")).to_owned())),
        );
    }
    for name in names {
        let mut builds = builds.get(*name).cloned().unwrap_or_default();
        builds.sort_by(|a, b| rpm::compare(&b.1, &a.1));
        let best = builds.iter().min_by_key(|(priority, _)| *priority).map(|it| it.1.clone());
        let candidate = match installed.installed(name) {
            Some(own) if !own.held => Some(updates.get(*name).unwrap_or(&own.version).clone()),
            _ => best,
        };
        let mut versions = Vec::from_iter(builds.into_iter().map(|it| it.1));
        versions.dedup();
        versions.extend(candidate.clone().filter(|it| !versions.contains(it)));
        if !versions.is_empty()
            || installed.provides(name)
            || elements(&search(&["--provides"], &[name])?, "solvable").next().is_some()
        {
            offers.insert((*name).to_owned(), Offer { candidate, versions });
        }
    }
    Ok(offers)
}

/// Completes `zypper`. The files that are returned must be kept until it has run.
fn installing(
    zypper: Command,
    first: &[&str],
    packages: &[Selection],
    options: &InstallOptions,
    host: &Observer<'_>,
) -> Result<(Command, Vec<TemporaryFile>)> {
    let (release, upgrade) = (options.release.as_deref(), host.attempt.option::<Tuning>().upgrade);
    let (verb, source) = match upgrade {
        None => ("install", "from"),
        Some(Upgrade::Plain) => ("update", "repo"),
        Some(Upgrade::Distribution) => ("dist-upgrade", "from"),
    };
    let mut command =
        (zypper.arg("--no-refresh").args(options.allow_unsigned.then_some("--no-gpg-checks")))
            .args([verb, "--auto-agree-with-licenses"])
            .args(first)
            .args(options.skip_recommended.then_some("--no-recommends"))
            .args(repositories(source, release));
    let mut staged = Vec::new();
    if upgrade.is_some() {
        return Ok((command, staged));
    }
    let pinned = Vec::from_iter(
        packages.iter().filter(|it| it.file.is_none() && !it.version.is_any()).map(|it| &*it.name),
    );
    let offers = if pinned.is_empty() {
        Offers::new()
    } else {
        host.fresh_package_offers(&pinned, release, options.refresh)?
    };
    let is_exact = packages.iter().any(|it| !it.version.is_any());
    command = command
        .args(is_exact.then_some("--oldpackage"))
        .args(options.reinstall.then_some("--force"))
        .arg("--");
    for Selection { name, version, file, .. } in packages {
        if let Some(contents) = file {
            let file = TemporaryFile::new(temporary_folder(), ".rpm", 0o600, contents, host)?;
            command = command.arg(&file.0);
            staged.push(file);
        } else if version.is_any() {
            command = command.arg(name);
        } else {
            let best = offers
                .get(name)
                .map(|offer| host.best_version(offer, version))
                .transpose()?
                .flatten();
            let best = best.ok_or_else(|| Offer::lacking(name, version, offers.get(name)))?;
            command = command.arg(format!("{name}={best}"));
        }
    }
    Ok((command, staged))
}
