//! dnf 4 and 5.

use std::cmp::Ordering;
use std::fs;
use std::path::Path;
use std::time::Duration;

use saltmarsh_model::duration;

use super::action::net_requests;
use super::dnf_lists::{self, copy_of_cache, preview_of_cache, query, restricted};
use super::dnf_repositories::for_all;
use super::manager::{Record, Refreshed};
use super::{Consequence, InstallOptions, Manager, Offer, Offers, PackageAction, Tuning};
use super::{Selection, dnf_table, one_version, rpm, split_version};
use crate::contended::run_when_free;
use crate::files::{Contents, TemporaryFile, TemporaryFolder, cannot, temporary_folder};
use crate::process::Command;
use crate::{Attempt, Observer, Result};

const PROGRAM: &str = "/usr/bin/dnf";
const LOCK_SIGNS: [&str; 3] = ["already locked by", "transaction lock", "Waiting for process"];
/// Where dnf 4 writes the id of the process that holds each of its locks.
pub(super) const LOCK_FILES: [&str; 3] = [
    "/var/lib/dnf/rpmdb_lock.pid",
    "/var/cache/dnf/metadata_lock.pid",
    "/var/cache/dnf/download_lock.pid",
];
const DNF5_HOLDS: &str = "/etc/dnf/versionlock.toml";
const HOLD_LISTS: [&str; 2] = ["/etc/dnf/plugins/versionlock.list", DNF5_HOLDS];
/// The lists are fetched when we say so, not when dnf finds them old.
pub(super) const KEEP_LISTS: &[&str] =
    &["--setopt=metadata_expire=-1", "--setopt=*.metadata_expire=-1"];
const NO_REPOSITORIES: &[&str] = &["--disablerepo=*"];
pub(super) const IGNORE_HOLDS: &str = "--disableplugin=versionlock";
/// As with apt, what was installed only for a package's sake stays.
const KEEP_DEPENDENCIES: &str = "--setopt=clean_requirements_on_remove=False";

pub(super) struct Dnf;

impl Manager for Dnf {
    fn is_present(&self) -> bool {
        Path::new(PROGRAM).exists()
    }

    fn is_configured_by(&self, path: &Path) -> bool {
        ["/etc/yum.repos.d", "/etc/dnf", "/etc/pki/rpm-gpg"].iter().any(|it| path.starts_with(it))
    }

    fn record(&self, attempt: &Attempt) -> Result<Record> {
        let lists = HOLD_LISTS.map(|path| fs::read_to_string(path).unwrap_or_default()).join("\n");
        let held = Vec::from_iter(lists.lines().filter_map(held_name));
        rpm::record(|name| held.contains(&name), attempt)
    }

    fn compare(&self, a: &str, b: &str) -> Ordering {
        rpm::compare(a, b)
    }

    fn refresh(&self, host: &Observer<'_>) -> Result<Refreshed> {
        dnf_lists::refresh(&dnf(), host)
    }

    fn may_skip_unreachable(&self, host: &Observer<'_>) -> bool {
        run(&dnf().args(["makecache", "--refresh"]), host).is_ok()
    }

    fn identify(&self, file: &Contents, host: &Observer<'_>) -> Result<String> {
        let file = TemporaryFile::new(temporary_folder(), ".rpm", 0o600, file, host)?;
        let format = "%{NAME} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}";
        let query =
            Command::system("rpm").args(["-qp", "--nosignature", "--nomanifest", "--qf", format]);
        Ok(query.arg(&file.0).run_checked(host.attempt)?.stdout_text().replace(" 0:", " "))
    }

    fn offers(&self, names: &[&str], release: Option<&str>, host: &Observer<'_>) -> Result<Offers> {
        // A refresh leaves out a chosen repository that is otherwise disabled.
        match dnf_lists::offers(&copy_of_cache(host)?, release.is_some(), names, release, host) {
            // Before the first refresh there are no lists, and dnf fails.
            Err(_) if release.is_none() => host.attempt.check().map(|()| Offers::new()),
            offers => offers,
        }
    }

    fn preview(
        &self,
        names: &[&str],
        release: Option<&str>,
        host: &Observer<'_>,
    ) -> Result<Offers> {
        dnf_lists::offers(&preview_of_cache(host)?, true, names, release, host)
    }

    fn removal(&self, names: &[&str], host: &Observer<'_>) -> Result<Vec<String>> {
        let folder = TemporaryFolder::new()?;
        let rehearsal = rehearsal(&folder, host)?
            .args(for_all(NO_REPOSITORIES))
            .args(settings(host))
            .args(["remove"]);
        let table = host.probe(&rehearsal.arg(KEEP_DEPENDENCIES).args(removing(names)))?;
        let several = &host.host.packages.record(host.attempt)?.versions;
        let named = |(name, version): (String, String)| match several.contains_key(&name) {
            true => one_version(&name, &version),
            false => name,
        };
        Ok(dnf_table::removals(&table.stdout_text()).into_iter().map(named).collect())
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
        let folder = if is_preview { preview_of_cache(host) } else { copy_of_cache(host) }?;
        // This also lifts the admin's exclusions, so only a rehearsal may use it.
        let is_held = !held_by_dnf5(&installs, options, host)?.is_empty();
        let unlock = is_held.then_some("--setopt=disable_excludes=*");
        let rehearsal = rehearsal(&folder, host)?.args(for_all(KEEP_LISTS)).args(unlock);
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
        let install = || commands.iter().try_for_each(|command| run(command, host));
        let held = held_by_dnf5(packages, options, host)?;
        if held.is_empty() {
            return install();
        }
        // The state's next action holds the new versions.
        let holds = fs::read(DNF5_HOLDS).map_err(cannot("read", Path::new(DNF5_HOLDS)))?;
        self.hold(&held, false, host)?;
        install().or_else(|failure| {
            fs::write(DNF5_HOLDS, holds).map_err(cannot("restore", Path::new(DNF5_HOLDS)))?;
            Err(failure)
        })
    }

    fn remove(&self, names: &[String], _purge: bool, host: &Observer<'_>) -> Result<()> {
        let remove = transaction()
            .args(for_all(NO_REPOSITORIES))
            .args(settings(host))
            .args(["remove", KEEP_DEPENDENCIES]);
        run(&remove.args(removing(names)), host)
    }

    fn hold(&self, names: &[String], held: bool, host: &Observer<'_>) -> Result<()> {
        let versionlock =
            |verb| transaction().args(for_all(NO_REPOSITORIES)).args(["versionlock", verb]);
        // A hold names a version, so one from before an update must go first.
        let (installed, names) =
            (host.packages()?, Vec::from_iter(names.iter().map(|it| rpm::plain_name(it))));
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
    let dnf = restricted(release, dnf, host)
        .args(flags.into_iter().filter_map(|(it, on)| on.then_some(it)));
    let dnf = dnf.args(settings(host));
    if host.attempt.option::<Tuning>().upgrade.is_some() {
        return Ok((vec![dnf.arg("upgrade")], Vec::new()));
    }
    let (record, mut staged) = (host.host.packages.record(host.attempt)?, Vec::new());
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
            (None, Some(best)) => rpm::with_version(name, best).into(),
            (None, None) if version.is_any() => name.into(),
            (None, None) => return Err(Offer::lacking(name, version, offer)),
        };
        let others = record.versions.get(rpm::plain_name(name)).into_iter().flatten();
        let has_it = record.inventory.installed(name).is_some_and(|it| {
            others.chain([&it.version]).any(|own| match &best {
                Some(best) => best == own,
                None => version.admits(own, &Dnf),
            })
        });
        if options.reinstall && has_it { &mut again } else { &mut new }.push(request);
    }
    let steps = [("install", new), ("reinstall", again)].into_iter().filter(|it| !it.1.is_empty());
    Ok((steps.map(|(verb, requests)| dnf.clone().arg(verb).args(requests)).collect(), staged))
}

/// What the state has set.
pub(super) fn settings(host: &Observer<'_>) -> impl Iterator<Item = String> + use<> {
    host.attempt.option::<Tuning>().settings.into_iter().map(|it| format!("--setopt={it}"))
}

pub(super) fn dnf() -> Command {
    Command::system("dnf").arg("--setopt=exit_on_lock=True")
}

fn transaction() -> Command {
    Command {
        whole_output: false,
        ..dnf().arg("--assumeyes").args(for_all(KEEP_LISTS)).protected()
    }
}

/// Working out a transaction opens dnf's history for writing, so it gets a copy.
fn rehearsal(folder: &TemporaryFolder, host: &Observer<'_>) -> Result<Command> {
    folder.copy_in(Path::new("/var/lib/dnf/."), host.attempt)?;
    let _ = fs::remove_file(folder.0.join("rpmdb_lock.pid"));
    Ok(query(folder).arg(format!("--setopt=persistdir={}", folder.0.display())).arg("--assumeno"))
}

/// A removal's names as dnf reads them.
fn removing(names: &[impl AsRef<str>]) -> impl Iterator<Item = String> {
    names.iter().map(|name| match split_version(name.as_ref()) {
        (name, Some(version)) => rpm::with_version(name, version),
        (name, None) => name.to_owned(),
    })
}

/// The held ones of `packages`, on dnf 5. There holds are no plugin that could be turned off.
fn held_by_dnf5(
    packages: &[Selection],
    options: &InstallOptions,
    host: &Observer<'_>,
) -> Result<Vec<String>> {
    let is_dnf5 = fs::canonicalize(PROGRAM).is_ok_and(|program| program.ends_with("dnf5"));
    let installed = host.host.packages.on_disk(host.attempt)?;
    let names = packages.iter().map(|it| &it.name).filter(|_| is_dnf5 && options.change_held);
    Ok(names.filter(|name| installed.get(name).is_some_and(|it| it.held)).cloned().collect())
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

pub(super) fn run(command: &Command, host: &Observer<'_>) -> Result<()> {
    while let Some(holder) = lock_holder() {
        let limit = duration::describe(host.attempt.limit());
        host.attempt
            .report_waiting(format!("waiting up to {limit} for the package lock: {holder}"));
        host.attempt.sleep(Duration::from_secs(1))?;
    }
    run_when_free(command, "the package lock", &LOCK_SIGNS, host.attempt).map(drop)
}
