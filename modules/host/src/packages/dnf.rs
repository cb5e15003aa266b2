//! dnf 4 and 5.

use std::cmp::Ordering;
use std::fs;
use std::path::Path;
use std::time::Duration;

use saltmarsh_model::duration;

use super::action::net_requests;
use super::{Consequence, InstallOptions, Inventory, Manager, Offer, Offers, PackageAction};
use super::{Selection, dnf_table, rpm};
use crate::contended::run_when_free;
use crate::files::{TemporaryFile, TemporaryFolder, temporary_folder};
use crate::process::Command;
use crate::{Attempt, Observer, Result};

const LOCK_SIGNS: [&str; 3] = ["already locked by", "transaction lock", "Waiting for process"];
/// Where dnf 4 writes the id of the process that holds each of its locks.
const LOCK_FILES: [&str; 3] = [
    "/var/lib/dnf/rpmdb_lock.pid",
    "/var/cache/dnf/metadata_lock.pid",
    "/var/cache/dnf/download_lock.pid",
];
const HOLD_LISTS: [&str; 2] = ["/etc/dnf/plugins/versionlock.list", "/etc/dnf/versionlock.toml"];
const CACHES: [&str; 2] = ["/var/cache/libdnf5", "/var/cache/dnf"];
/// The lists are fetched when we say so, not when dnf finds them old.
const KEEP_LISTS: [&str; 2] = ["--setopt=metadata_expire=-1", "--setopt=*.metadata_expire=-1"];
const IGNORE_HOLDS: &str = "--disableplugin=versionlock";
/// As with apt, what was installed only for a package's sake stays.
const KEEP_DEPENDENCIES: &str = "--setopt=clean_requirements_on_remove=False";

pub(super) struct Dnf;

impl Manager for Dnf {
    fn is_present(&self) -> bool {
        Path::new("/usr/bin/dnf").exists()
    }

    fn is_configured_by(&self, path: &Path) -> bool {
        ["/etc/yum.repos.d", "/etc/dnf", "/etc/pki/rpm-gpg"].iter().any(|it| path.starts_with(it))
    }

    fn inventory(&self, attempt: &Attempt) -> Result<Inventory> {
        let lists = HOLD_LISTS.map(|path| fs::read_to_string(path).unwrap_or_default()).join("\n");
        let held = Vec::from_iter(lists.lines().filter_map(held_name));
        rpm::inventory(|name| held.contains(&name), attempt)
    }

    fn compare(&self, a: &str, b: &str) -> Ordering {
        rpm::compare(a, b)
    }

    fn refresh(&self, host: &Observer<'_>) -> Result<()> {
        run(&dnf().args(["makecache", "--refresh"]), host)
    }

    fn offers(&self, names: &[&str], release: Option<&str>, host: &Observer<'_>) -> Result<Offers> {
        // Before the first refresh there are no lists, and dnf fails.
        offers("--cacheonly", names, release, host)
            .or_else(|_| host.attempt.check().map(|()| Offers::new()))
    }

    fn preview(
        &self,
        names: &[&str],
        release: Option<&str>,
        host: &Observer<'_>,
    ) -> Result<Offers> {
        offers("--refresh", names, release, host)
    }

    fn removal(&self, names: &[&str], host: &Observer<'_>) -> Result<Vec<String>> {
        let folder = TemporaryFolder::new()?;
        let rehearsal = rehearsal(&folder, host)?.args(["--disablerepo=*", "remove"]);
        let table = host.probe(&rehearsal.arg(KEEP_DEPENDENCIES).args(names))?.stdout_text();
        Ok(dnf_table::parse(&table).into_iter().map(|it| it.name).collect())
    }

    /// dnf cannot install and remove in one command, so earlier removals are left out.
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
        let is_preview =
            host.previews_packages() && host.would_refresh_package_lists(options.refresh);
        let folder = copy_of_cache(host)?;
        let freshness: &[&str] = if is_preview { &["--refresh"] } else { &KEEP_LISTS };
        let rehearsal = rehearsal(&folder, host)?.args(freshness);
        let (commands, _staged) = installing(rehearsal, &installs, options, host)?;
        let mut consequences = Vec::new();
        for command in commands {
            // Declining the transaction also makes dnf fail, but only after it has shown it.
            let output = host.probe(&command)?;
            let table = dnf_table::parse(&output.stdout_text());
            if table.is_empty() {
                output.checked(&command)?;
            }
            consequences.extend(table);
        }
        Ok(consequences)
    }

    fn install(
        &self,
        packages: &[Selection],
        options: &InstallOptions,
        host: &Observer<'_>,
    ) -> Result<()> {
        let (commands, _staged) = installing(transaction(), packages, options, host)?;
        commands.iter().try_for_each(|command| run(command, host))
    }

    fn remove(&self, names: &[String], _purge: bool, host: &Observer<'_>) -> Result<()> {
        run(&transaction().args(["--disablerepo=*", "remove", KEEP_DEPENDENCIES]).args(names), host)
    }

    fn hold(&self, names: &[String], held: bool, host: &Observer<'_>) -> Result<()> {
        let versionlock = |verb| transaction().args(["--disablerepo=*", "versionlock", verb]);
        // A hold names a version, so one from before an update must go first.
        let installed = host.packages()?;
        let old = Vec::from_iter(
            names.iter().filter(|name| installed.get(name).is_some_and(|it| it.held)),
        );
        if !old.is_empty() {
            run(&versionlock("delete").args(old), host)?;
        }
        if held { run(&versionlock("add").args(names), host) } else { Ok(()) }
    }
}

/// Completes `dnf`. The files that are returned must be kept until the commands have run.
fn installing(
    dnf: Command,
    packages: &[Selection],
    options: &InstallOptions,
    host: &Observer<'_>,
) -> Result<(Vec<Command>, Vec<TemporaryFile>)> {
    let release = options.release.as_deref();
    let pinned = packages.iter().filter(|it| it.file.is_none() && !it.version.is_any());
    let offers = host.fresh_package_offers(
        &Vec::from_iter(pinned.map(|it| it.name.as_str())),
        release,
        options.refresh,
    )?;
    let flags = [
        ("--setopt=install_weak_deps=False", options.skip_recommended),
        ("--nogpgcheck", options.allow_unsigned),
        (IGNORE_HOLDS, options.change_held),
    ];
    let dnf =
        restricted(release, dnf).args(flags.into_iter().filter_map(|(it, on)| on.then_some(it)));
    let (installed, mut staged) = (host.host.packages.on_disk(host.attempt)?, Vec::new());
    let (mut new, mut again) = (Vec::new(), Vec::new());
    for Selection { name, version, file, .. } in packages {
        let offer = offers.get(name);
        let best = offer.map(|offer| host.best_version(offer, version)).transpose()?.flatten();
        let request = match (file, &best) {
            (Some(contents), _) => {
                let file = TemporaryFile::new(temporary_folder(), ".rpm", 0o600, contents, host)?;
                let path = file.0.clone().into_os_string();
                staged.push(file);
                path
            }
            (None, Some(best)) => match name.strip_suffix(".i686") {
                Some(name) => format!("{name}-{best}.i686").into(),
                None => format!("{name}-{best}").into(),
            },
            (None, None) if version.is_any() => name.into(),
            (None, None) => return Err(Offer::lacking(name, version, offer)),
        };
        let has_it = installed
            .installed(name)
            .is_some_and(|it| best.as_ref().is_none_or(|best| *best == it.version));
        if options.reinstall && has_it { &mut again } else { &mut new }.push(request);
    }
    let steps = [("install", new), ("reinstall", again)].into_iter().filter(|it| !it.1.is_empty());
    Ok((steps.map(|(verb, requests)| dnf.clone().arg(verb).args(requests)).collect(), staged))
}

fn dnf() -> Command {
    Command::system("dnf").arg("--setopt=exit_on_lock=True")
}

fn transaction() -> Command {
    Command { whole_output: false, ..dnf().arg("--assumeyes").args(KEEP_LISTS).protected() }
}

/// dnf writes logs and caches even when it only looks, so those go to `folder`.
fn query(folder: &TemporaryFolder) -> Command {
    let places = ["logdir", "cachedir", "system_cachedir", "persistdir"].into_iter();
    let places =
        places.filter(|place| *place != "persistdir" || !Path::new("/var/lib/dnf").exists());
    dnf().args(places.map(|place| format!("--setopt={place}={}", folder.0.display())))
}

/// Working out a transaction opens dnf's history for writing, so it gets a copy.
fn rehearsal(folder: &TemporaryFolder, host: &Observer<'_>) -> Result<Command> {
    folder.copy_in(Path::new("/var/lib/dnf/."), host.attempt)?;
    let _ = fs::remove_file(folder.0.join("rpmdb_lock.pid"));
    Ok(query(folder).arg(format!("--setopt=persistdir={}", folder.0.display())).arg("--assumeno"))
}

fn restricted(repositories: Option<&str>, command: Command) -> Command {
    command.args(repositories.map(|names| format!("--repo={names}")))
}

fn copy_of_cache(host: &Observer<'_>) -> Result<TemporaryFolder> {
    let folder = TemporaryFolder::new()?;
    if let Some(cache) = CACHES.map(Path::new).into_iter().find(|cache| cache.exists()) {
        folder.copy_in(&cache.join("."), host.attempt)?;
    }
    for lock in LOCK_FILES.iter().filter_map(|path| Path::new(path).file_name()) {
        let _ = fs::remove_file(folder.0.join(lock));
    }
    Ok(folder)
}

fn offers(
    freshness: &str,
    names: &[&str],
    release: Option<&str>,
    host: &Observer<'_>,
) -> Result<Offers> {
    let folder = copy_of_cache(host)?;
    let query = restricted(release, query(&folder)).args([
        "--quiet",
        "--assumeyes",
        IGNORE_HOLDS,
        freshness,
    ]);
    let list = |options: &[&str]| -> Result<String> {
        let command =
            query.clone().args(["repoquery", "--qf", "%{name} %{arch} %{evr}\\n"]).args(options);
        Ok(command.run_checked(host.attempt)?.stdout_text())
    };
    let mut offers = parse_offers(&list(names)?);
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

fn parse_offers(listing: &str) -> Offers {
    let mut offers = Offers::new();
    for line in listing.lines() {
        if let [name, architecture, version] = Vec::from_iter(line.split(' '))[..]
            && architecture != "src"
        {
            let offer = offers.entry(rpm::qualified_name(name, architecture)).or_default();
            offer.versions.push(rpm::plain_version(version).into());
        }
    }
    for offer in offers.values_mut() {
        offer.versions.sort_by(|a, b| rpm::compare(b, a));
        offer.versions.dedup();
        offer.candidate = offer.versions.first().cloned();
    }
    offers
}

/// Reads `name-0:1.0-1.*` for dnf 4, and `name = "name"` for dnf 5.
fn held_name(line: &str) -> Option<&str> {
    match line.trim().strip_prefix("name = ") {
        Some(quoted) => Some(quoted.trim_matches('"')),
        None => line.rsplitn(3, '-').nth(2).filter(|_| !line.starts_with(['#', '!'])),
    }
}

fn lock_holder() -> Option<String> {
    LOCK_FILES.iter().find_map(|path| {
        let pid: u32 = fs::read_to_string(path).ok()?.trim().parse().ok()?;
        let name = fs::read_to_string(format!("/proc/{pid}/comm")).ok()?;
        Some(format!("held by process {pid} ({})", name.trim()))
    })
}

fn run(command: &Command, host: &Observer<'_>) -> Result<()> {
    while let Some(holder) = lock_holder() {
        let limit = duration::describe(host.attempt.limit());
        host.attempt
            .report_waiting(format!("waiting up to {limit} for the package lock: {holder}"));
        host.attempt.sleep(Duration::from_secs(1))?;
    }
    run_when_free(command, "the package lock", &LOCK_SIGNS, host.attempt).map(drop)
}
