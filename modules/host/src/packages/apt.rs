//! apt and dpkg.

use std::cmp::Ordering;
use std::path::Path;

use saltmarsh_model::FailureKind;

use super::action::net_requests;
use super::apt_commands::{
    LOCK, LOCK_SIGNS, preferring, query, run, tool, transaction, unattended,
};
use super::apt_output::{failed_repositories, parse_policy, parse_simulation};
use super::manager::{Record, Refreshed};
use super::{
    Consequence, InstallOptions, Manager, Offer, Offers, PackageAction, Selection, Tuning, Upgrade,
};
use super::{debian_version, dpkg};
use crate::cache::lock;
use crate::contended::wait_until_free;
use crate::files::{Contents, TemporaryFile, TemporaryFolder, cannot, temporary_folder};
use crate::process::Command;
use crate::{Attempt, Observer, Result};

pub(super) struct Apt;

impl Manager for Apt {
    fn is_present(&self) -> bool {
        // Other distributions offer dpkg as a tool, with an empty record.
        std::fs::metadata(dpkg::STATUS).is_ok_and(|status| status.len() > 0)
    }

    fn is_configured_by(&self, path: &Path) -> bool {
        path.starts_with("/etc/apt") || path.starts_with("/usr/share/keyrings")
    }

    fn record(&self, _: &Attempt) -> Result<Record> {
        Ok(Record { inventory: dpkg::read_status()?.into(), ..Record::default() })
    }

    fn compare(&self, a: &str, b: &str) -> Ordering {
        debian_version::compare(a, b)
    }

    fn refresh(&self, host: &Observer<'_>) -> Result<Refreshed> {
        update(tool("apt-get"), host)
    }

    fn identify(&self, file: &Contents, host: &Observer<'_>) -> Result<String> {
        let file = TemporaryFile::new(temporary_folder(), ".deb", 0o600, file, host)?;
        let show =
            Command::system("dpkg-deb").args(["--showformat=${Package} ${Version}", "--show"]);
        Ok(show.arg(&file.0).run_checked(host.attempt)?.stdout_text())
    }

    fn is_interrupted(&self) -> bool {
        dpkg::is_interrupted()
    }

    fn complete(&self, host: &Observer<'_>) -> Result<()> {
        let configure = ["--force-confold", "--force-confdef", "--configure", "--pending"];
        let dpkg =
            Command { whole_output: false, ..unattended("dpkg").args(configure).protected() };
        match run(&dpkg, host) {
            Err(failure) if failure.kind == FailureKind::Stopped => Err(failure),
            Ok(()) if !dpkg::read_status()?.0.values().any(|it| it.is_unfinished()) => Ok(()),
            // Only apt can fetch what was not yet unpacked.
            _ => run(&transaction().args(["--fix-broken", "--no-remove", "install"]), host),
        }
    }

    fn offers(&self, names: &[&str], release: Option<&str>, host: &Observer<'_>) -> Result<Offers> {
        policy(query("apt-cache"), names, release, host)
    }

    fn preview(
        &self,
        names: &[&str],
        release: Option<&str>,
        host: &Observer<'_>,
    ) -> Result<Offers> {
        policy(previewing("apt-cache", host)?, names, release, host)
    }

    fn removal(&self, names: &[&str], host: &Observer<'_>) -> Result<Vec<String>> {
        let rehearsal = query("apt-get").args(["--simulate", "remove", "--"]).args(names);
        let steps = rehearsal.run_checked(host.attempt)?.stdout_text();
        let removed = parse_simulation(&steps).into_iter().filter(|it| it.version.is_none());
        Ok(removed.map(|it| it.name).collect())
    }

    fn remove(&self, names: &[String], purge: bool, host: &Observer<'_>) -> Result<()> {
        merge_journal(host)?;
        run(&transaction().args([if purge { "purge" } else { "remove" }, "--"]).args(names), host)
    }

    fn hold(&self, names: &[String], held: bool, host: &Observer<'_>) -> Result<()> {
        let verb = if held { "hold" } else { "unhold" };
        run(&tool("apt-mark").args([verb, "--"]).args(names).protected(), host)
    }

    fn rehearse(
        &self,
        packages: &[Selection],
        options: &InstallOptions,
        earlier: &[PackageAction],
        host: &Observer<'_>,
    ) -> Result<Vec<Consequence>> {
        let is_preview =
            host.previews_packages() && host.would_refresh_package_lists(options.refresh);
        let apt = |program| if is_preview { previewing(program, host) } else { Ok(query(program)) };
        let (mut installs, removals) = net_requests(earlier, packages);
        let names = Vec::from_iter(installs.iter().map(|it| it.name.as_str()));
        let offers = policy(apt("apt-cache")?, &names, options.release.as_deref(), host)?;
        // An earlier state may have named a package of a repository that is only planned.
        installs.retain(|it| {
            it.file.is_some()
                || offers.contains_key(&it.name)
                || packages.iter().any(|own| own.name == it.name)
        });
        let rehearsal = apt("apt-get")?.args(["--simulate", "-y"]);
        let (command, _staged) = installing(rehearsal, &installs, options, &offers, host)?;
        let known = host.host.packages.on_disk(host.attempt)?;
        let removals = removals.iter().filter(|name| known.installed(name).is_some());
        let command = command.args(removals.map(|name| format!("{name}-")));
        Ok(parse_simulation(&command.run_checked(host.attempt)?.stdout_text()))
    }

    fn install(
        &self,
        packages: &[Selection],
        options: &InstallOptions,
        host: &Observer<'_>,
    ) -> Result<()> {
        let listed = packages.iter().filter(|it| it.file.is_none()).map(|it| it.name.as_str());
        let offers = host.package_offers(&Vec::from_iter(listed), options.release.as_deref())?;
        // The packages may change while we wait for apt's lock, so apt is held to the plan too.
        let planned = lock(&host.host.packages.last_rehearsal).clone();
        let removes_nothing =
            planned.is_some_and(|(_, all)| all.iter().all(|it| it.version.is_some()));
        let apt = transaction().args(removes_nothing.then_some("--no-remove"));
        let (command, _staged) = installing(apt, packages, options, &offers, host)?;
        merge_journal(host)?;
        run(&command, host)
    }
}

/// Completes `apt_get`. The files that are returned must be kept until it has run.
fn installing(
    apt_get: Command,
    packages: &[Selection],
    options: &InstallOptions,
    offers: &Offers,
    host: &Observer<'_>,
) -> Result<(Command, Vec<TemporaryFile>)> {
    let flags = [
        ("--no-install-recommends", options.skip_recommended),
        ("--allow-unauthenticated", options.allow_unsigned),
        ("--allow-change-held-packages", options.change_held),
        ("--reinstall", options.reinstall),
        ("--allow-downgrades", packages.iter().any(|it| !it.version.is_any())),
    ];
    let command = preferring(options.release.as_deref(), apt_get)
        .args(flags.into_iter().filter_map(|(flag, wanted)| wanted.then_some(flag)));
    let mut staged = Vec::new();
    if let Some(upgrade) = host.attempt.option::<Tuning>().upgrade {
        let verb = if upgrade == Upgrade::Plain { "upgrade" } else { "dist-upgrade" };
        return Ok((command.arg(verb), staged));
    }
    let mut command = command.args(["install", "--"]);
    for package in packages {
        let Some(contents) = &package.file else {
            command = command.arg(request(package, offers.get(&package.name), host)?);
            continue;
        };
        let file = TemporaryFile::new(temporary_folder(), ".deb", 0o600, contents, host)?;
        command = command.arg(&file.0);
        staged.push(file);
    }
    Ok((command, staged))
}

/// `program` on a copy of the lists, which is refreshed once for the whole dry run.
fn previewing(program: &str, host: &Observer<'_>) -> Result<Command> {
    let private =
        |program, folder: &TemporaryFolder| query(program).arg("-c").arg(folder.0.join("apt.conf"));
    if let Some(folder) = &*lock(&host.host.packages.private_lists) {
        return Ok(private(program, folder));
    }
    let folder = TemporaryFolder::new()?;
    // With a copy of the lists, only what has changed is fetched.
    folder.copy_in(Path::new("/var/lib/apt/lists"), host.attempt)?;
    let settings =
        format!("Dir::State::lists \"{}/lists\";\n#clear APT::Update;\n", folder.0.display());
    std::fs::write(folder.0.join("apt.conf"), settings).map_err(cannot("write in", &folder.0))?;
    *lock(&host.host.packages.unreachable) = update(private("apt-get", &folder), host)?.unreachable;
    let command = private(program, &folder);
    *lock(&host.host.packages.private_lists) = Some(folder);
    Ok(command)
}

/// Lets apt work after an interrupted dpkg, without running the script that was interrupted.
fn merge_journal(host: &Observer<'_>) -> Result<()> {
    if !dpkg::is_interrupted() {
        return Ok(());
    }
    run(&unattended("dpkg").arg("--set-selections").protected(), host)
}

/// The exit status tells little: it is 0 after a refused connection, and 100 if one repository
/// of many is gone.
fn update(apt_get: Command, host: &Observer<'_>) -> Result<Refreshed> {
    let command = apt_get.args(["-q", "update"]);
    let output = wait_until_free(&command, LOCK, &LOCK_SIGNS, host.attempt)?;
    let unreachable = failed_repositories(&output.stderr_text());
    match output.checked(&command).err() {
        Some(failure) if unreachable.is_empty() => Err(failure),
        failure => Ok(Refreshed { unreachable, failure }),
    }
}

fn policy(
    apt_cache: Command,
    names: &[&str],
    release: Option<&str>,
    host: &Observer<'_>,
) -> Result<Offers> {
    if names.is_empty() {
        return Ok(Offers::new());
    }
    let query = preferring(release, apt_cache).args(["policy", "--"]).args(names);
    let known = parse_policy(&query.run_checked(host.attempt)?.stdout_text());
    // apt leaves the native architecture out of its answer.
    let offer = |name: &&str| {
        let offer = known.get(*name).or_else(|| known.get(name.split_once(':')?.0))?;
        Some(((*name).to_owned(), offer.clone()))
    };
    Ok(names.iter().filter_map(offer).collect())
}

/// `name` or `name=version`. The lists must know the name, or apt would read it as an instruction.
fn request(package: &Selection, offer: Option<&Offer>, host: &Observer<'_>) -> Result<String> {
    let Selection { name, version, .. } = package;
    let offer = offer.ok_or_else(|| Offer::lacking(name, version, None))?;
    if version.is_any() {
        return Ok(name.clone());
    }
    let best = host.best_version(offer, version)?;
    best.map(|best| format!("{name}={best}"))
        .ok_or_else(|| Offer::lacking(name, version, Some(offer)))
}
