//! Turns what ssh and sudo printed into a cause and a remedy.

use std::ffi::OsStr;

use saltmarsh_model::shortage::Shortage;

use crate::HostProblem;
use crate::inventory::Access;

/// What to look for, the cause, and the remedy. `{host}` and `{user}` are filled in.
type Clue = (&'static str, &'static str, &'static str);

const CHECK_NETWORK: &str = "check that it is up, and its address and port in the inventory";
const ALLOW_SUDO: &str = "add `{user} ALL=(ALL) NOPASSWD: ALL` to its sudoers";

const SSH: &[Clue] = &[
    (
        "HOST IDENTIFICATION HAS CHANGED",
        "its host key has changed, so this may not be the same machine",
        "if it was reinstalled, verify the new key and drop the old one with `ssh-keygen -R {host}`",
    ),
    (
        "Host key verification failed",
        "its host key is not known",
        "verify the key and add it to known_hosts, for example by running `ssh {host}` once",
    ),
    (
        "UNPROTECTED PRIVATE KEY",
        "ssh will not use a private key that others can read",
        "run `chmod 600` on the key",
    ),
    (
        "Permission denied (",
        "it refused our SSH key (permission denied)",
        "check the user and key in the inventory, the host's authorized_keys, and `ssh-add -l`",
    ),
    (
        "Too many authentication failures",
        "it refused too many SSH keys",
        "name the right key with `priv` in the inventory, and set IdentitiesOnly",
    ),
    (
        "Could not resolve hostname",
        "the name {host} does not resolve",
        "check the inventory and DNS",
    ),
    (
        "Connection refused",
        "connection refused by {host}",
        "check that sshd is running, and its port",
    ),
    ("timed out", "the connection to {host} timed out", CHECK_NETWORK),
    ("No route to host", "there is no route to {host}", CHECK_NETWORK),
    ("Network is unreachable", "the network of {host} is unreachable", CHECK_NETWORK),
];

const GIVE_PASSWORD: &str = "pass --ask-sudo-password, set `sudo_password`, or add `{user} ALL=(ALL) NOPASSWD: ALL` to its sudoers";

const LOGIN: &[Clue] = &[
    ("password is required", "sudo wants a password", GIVE_PASSWORD),
    ("authentication is required", "sudo wants a password", GIVE_PASSWORD),
    (
        "must have a tty",
        "sudo wants a terminal",
        "add `Defaults:{user} !requiretty` to its sudoers",
    ),
    ("sudoers file", "sudo does not allow {user} to become root", ALLOW_SUDO),
    ("is not allowed to", "sudo does not allow {user} to run a shell", ALLOW_SUDO),
    // sudo-rs has words of its own.
    ("I'm afraid I can't do that", "sudo does not allow {user} to run a shell", ALLOW_SUDO),
    (" may not run ", "sudo does not allow {user} to run a shell", ALLOW_SUDO),
    ("interaction required", "sudo wants a password", GIVE_PASSWORD),
    ("sudo: not found", "sudo is not installed", "install it, or connect as root"),
    ("password has expired", "the password of {user} has expired", "log in once and change it"),
];

pub fn ssh_failure(said: &str, access: &Access) -> HostProblem {
    ssh_shortage(said).or_else(|| recognise(SSH, said, access)).unwrap_or_else(|| {
        let remedy = format!("try `ssh -v {}`", access.destination);
        HostProblem::unreachable(format!("ssh failed: {}", gist(said)), remedy)
    })
}

/// Whether the connection ended before the login, for no reason that would last.
pub fn is_dropped(said: &str) -> bool {
    let dropped = ["_exchange_identification", "Connection closed by", "Connection reset by"];
    // When a jump host or a proxy fails for good, ssh also says that the connection was closed.
    let lasting = ["open failed", "not found", "No such file", "Received disconnect"];
    let mut lasting = SSH.iter().map(|(clue, ..)| *clue).chain(lasting);
    dropped.iter().any(|clue| said.contains(clue))
        && !lasting.any(|clue| said.contains(clue))
        && ssh_shortage(said).is_none()
}

pub fn dropped(said: &str, attempts: u32) -> HostProblem {
    HostProblem::unreachable(
        format!("the login was dropped, on attempt {attempts} too: {}", gist(said)),
        "lower --connections, or raise MaxStartups in sshd_config on the host or its jump host",
    )
}

/// ssh runs on the controller, under the same limits as we do.
pub fn ssh_shortage(said: &str) -> Option<HostProblem> {
    let clues = [
        ("Too many open files in system", Shortage::SystemFiles),
        ("Too many open files", Shortage::Descriptors),
        ("shared object file: Error 24", Shortage::Descriptors),
        ("fork failed: Resource temporarily unavailable", Shortage::Processes),
        ("fork: Resource temporarily unavailable", Shortage::Processes),
    ];
    clues.into_iter().find(|(clue, _)| said.contains(clue)).map(|(_, shortage)| shortage.into())
}

/// The words as one would type them, for the debug log.
pub fn shell_line(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let quote = |word: &str| shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into);
    let words = words.into_iter().map(|word| quote(&word.as_ref().to_string_lossy()));
    words.collect::<Vec<_>>().join(" ")
}

pub fn timed_out(access: &Access) -> HostProblem {
    ssh_failure("timed out", access)
}

pub fn login_failure(said: &str, access: &Access) -> Option<HostProblem> {
    recognise(LOGIN, said, access)
}

pub fn runner_failure(said: &str) -> HostProblem {
    let is_forbidden = |line: &str| line.contains("/runner-") && line.contains("not permitted");
    if said.lines().any(is_forbidden) {
        return HostProblem::unreachable(
            format!("the host forbids running the runner: {}", gist(said)),
            "if fapolicyd is on, add a rule that allows programs in the runner's folder",
        );
    }
    HostProblem::unreachable(
        format!("the runner did not start: {}", gist(said)),
        "check that the user has a working shell, and may run commands",
    )
}

fn recognise(clues: &[Clue], said: &str, access: &Access) -> Option<HostProblem> {
    let (_, cause, remedy) = clues.iter().find(|(clue, ..)| said.contains(clue))?;
    let user = access.user.as_deref().unwrap_or("USER");
    let fill = |text: &str| text.replace("{host}", &access.destination).replace("{user}", user);
    Some(HostProblem::unreachable(fill(cause), fill(remedy)))
}

/// The last two lines, which is where programs say why they gave up.
fn gist(said: &str) -> String {
    let lines: Vec<&str> = said.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    match &lines[lines.len().saturating_sub(2)..] {
        [] => "it gave no reason".to_owned(),
        last => last.join(" / "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_refusals_of_sudo_rs_are_recognised() {
        for said in [
            "sudo-rs: I'm sorry ann. I'm afraid I can't do that",
            "Sorry, user ann may not run sudo on web1.",
            "sudo-rs: interactive authentication is required",
        ] {
            assert!(login_failure(said, &Access::default()).unwrap().remedy.contains("sudoers"));
        }
    }

    #[test]
    fn a_forbidden_runner_points_to_fapolicyd() {
        let said = "sh: 1: exec: /var/lib/saltmarsh/runner-1f: Operation not permitted";
        assert!(runner_failure(said).remedy.contains("fapolicyd"));
    }
}
