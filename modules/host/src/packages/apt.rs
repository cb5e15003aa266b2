//! apt and dpkg.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::path::Path;

use saltmarsh_model::FailureKind;

use super::action::net_requests;
use super::manager::{Record, Refreshed};
use super::{Consequence, InstallOptions, Manager, Offer, Offers, PackageAction, Selection};
use super::{debian_version, dpkg};
use crate::cache::lock;
use crate::contended::{run_when_free, wait_until_free};
use crate::files::{Contents, TemporaryFile, TemporaryFolder, cannot, temporary_folder};
use crate::process::Command;
use crate::{Attempt, Observer, Result};

const LOCK: &str = "the package lock";
const LOCK_SIGNS: [&str; 3] =
    ["Could not get lock", "locked by another process", "lock was locked"];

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
    let mut command = preferring(options.release.as_deref(), apt_get)
        .args(flags.into_iter().filter_map(|(flag, wanted)| wanted.then_some(flag)))
        .args(["install", "--"]);
    let mut staged = Vec::new();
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

/// The addresses of the repositories whose lists `apt-get update` did not renew.
fn failed_repositories(errors: &str) -> Vec<String> {
    let signs = [
        "W: Failed to fetch",
        "E: Failed to fetch",
        "E: The repository",
        "E: Repository",
        "E: Release file",
        "W: An error occurred during the signature verification",
    ];
    let lines = errors.lines().filter(|line| signs.iter().any(|sign| line.starts_with(sign)));
    let address = |line: &str| {
        let url = line.split([' ', '\'']).find(|word| word.contains(":/"))?;
        let folder = url.split("/dists/").next()?.split("/./").next()?;
        Some(folder.trim_end_matches("InRelease").trim_end_matches('/').to_owned())
    };
    Vec::from_iter(BTreeSet::from_iter(lines.filter_map(address)))
}

/// Reads lines such as `Inst name [old] (new origin [arch])` and `Remv name [old]`.
fn parse_simulation(steps: &str) -> Vec<Consequence> {
    let consequence = |line: &str| {
        let mut words = line.split(' ');
        let (verb, name) = (words.next()?, words.next()?.to_owned());
        let version = words.find_map(|word| word.strip_prefix('(')).map(str::to_owned);
        match verb {
            "Inst" => Some(Consequence { name, version: Some(version?) }),
            "Remv" | "Purg" => Some(Consequence { name, version: None }),
            _ => None,
        }
    };
    steps.lines().filter_map(consequence).collect()
}

fn policy(
    apt_cache: Command,
    names: &[&str],
    release: Option<&str>,
    host: &Observer<'_>,
) -> Result<Offers> {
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

/// Never asks a question. needrestart would restart services outside any plan or rollout.
fn unattended(program: &str) -> Command {
    Command::system(program)
        .env("DEBIAN_FRONTEND", "noninteractive")
        .env("APT_LISTBUGS_FRONTEND", "none")
        .env("APT_LISTCHANGES_FRONTEND", "none")
        .env("UCF_FORCE_CONFFOLD", "1")
        .env("NEEDRESTART_SUSPEND", "1")
        .env("NEEDRESTART_MODE", "l")
}

/// Never takes a name for a regular expression.
fn tool(program: &str) -> Command {
    unattended(program).args(["-o", "APT::Cmd::Pattern-Only=true", "-o", "DPkg::Lock::Timeout=0"])
}

/// Keeps apt from saving its view of the installed packages, and from logging.
fn query(program: &str) -> Command {
    tool(program).args(
        ["Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache=", "Dir::Log::Planner="]
            .into_iter()
            .flat_map(|it| ["-o", it]),
    )
}

/// A configuration file that the admin has edited is kept.
fn transaction() -> Command {
    let keep = ["-o", "DPkg::Options::=--force-confold", "-o", "DPkg::Options::=--force-confdef"];
    Command { whole_output: false, ..tool("apt-get").args(["-q", "-y"]).args(keep).protected() }
}

fn preferring(release: Option<&str>, command: Command) -> Command {
    command.args(release.map(|release| format!("--target-release={release}")))
}

fn run(command: &Command, host: &Observer<'_>) -> Result<()> {
    run_when_free(command, LOCK, &LOCK_SIGNS, host.attempt).map(drop)
}

fn parse_policy(text: &str) -> Offers {
    let mut offers: Vec<(String, Offer)> = Vec::new();
    for line in text.lines() {
        if let Some(name) = line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
            offers.push((name.to_owned(), Offer::default()));
        }
        let Some((_, offer)) = offers.last_mut() else { continue };
        if let Some(candidate) = line.strip_prefix("  Candidate: ").filter(|it| *it != "(none)") {
            offer.candidate = Some(candidate.to_owned());
        }
        // The places that have a version are indented further than the version.
        let row = line.strip_prefix(" *** ").or(line.strip_prefix("     "));
        let version = row.and_then(|row| row.split(' ').next()).filter(|it| !it.is_empty());
        offer.versions.extend(version.map(str::to_owned));
    }
    Offers::from_iter(offers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_repositories_that_were_not_renewed() {
        let errors = "W: Failed to fetch http://a:9/./InRelease  Could not connect to a:9\n\
            W: Failed to fetch http://b/debian/dists/x/InRelease  Temporary failure\n\
            E: The repository 'http://b/debian y Release' does not have a Release file.\n\
            W: http://c/dists/x/InRelease: Key is stored in legacy trusted.gpg keyring\n\
            W: Some index files failed to download.";
        assert_eq!(failed_repositories(errors), ["http://a:9", "http://b/debian"]);
    }

    #[test]
    fn reads_candidates_versions_and_virtual_packages() {
        let offers = parse_policy(
            "hello:\n  Installed: 1.0\n  Candidate: 1:1.1\n  Version table:\n     1:1.1 500\n        \
             500 file:/repo ./ Packages\n *** 1.0 100\n        100 /var/lib/dpkg/status\n\
             awk:\n  Installed: (none)\n  Candidate: (none)\n  Version table:\n",
        );
        assert_eq!(offers["hello"].candidate.as_deref(), Some("1:1.1"));
        assert_eq!(offers["hello"].versions, ["1:1.1", "1.0"]);
        assert_eq!(offers["awk"], Offer::default());
    }
}
