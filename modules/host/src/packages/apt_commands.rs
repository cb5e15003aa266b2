//! How apt and dpkg are started.

use crate::contended::run_when_free;
use crate::process::Command;
use crate::{Observer, Result};

pub(super) const LOCK: &str = "the package lock";
pub(super) const LOCK_SIGNS: [&str; 3] =
    ["Could not get lock", "locked by another process", "lock was locked"];

/// Never asks a question. needrestart would restart services outside any plan or rollout.
pub(super) fn unattended(program: &str) -> Command {
    Command::system(program)
        .env("DEBIAN_FRONTEND", "noninteractive")
        .env("APT_LISTBUGS_FRONTEND", "none")
        .env("APT_LISTCHANGES_FRONTEND", "none")
        .env("UCF_FORCE_CONFFOLD", "1")
        .env("NEEDRESTART_SUSPEND", "1")
        .env("NEEDRESTART_MODE", "l")
}

/// Never takes a name for a regular expression.
pub(super) fn tool(program: &str) -> Command {
    unattended(program).args(["-o", "APT::Cmd::Pattern-Only=true", "-o", "DPkg::Lock::Timeout=0"])
}

/// Keeps apt from saving its view of the installed packages, and from logging.
pub(super) fn query(program: &str) -> Command {
    tool(program).args(
        ["Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache=", "Dir::Log::Planner="]
            .into_iter()
            .flat_map(|it| ["-o", it]),
    )
}

/// A configuration file that the admin has edited is kept.
pub(super) fn transaction() -> Command {
    let keep = ["-o", "DPkg::Options::=--force-confold", "-o", "DPkg::Options::=--force-confdef"];
    Command { whole_output: false, ..tool("apt-get").args(["-q", "-y"]).args(keep).protected() }
}

pub(super) fn preferring(release: Option<&str>, command: Command) -> Command {
    command.args(release.map(|release| format!("--target-release={release}")))
}

pub(super) fn run(command: &Command, host: &Observer<'_>) -> Result<()> {
    run_when_free(command, LOCK, &LOCK_SIGNS, host.attempt).map(drop)
}
