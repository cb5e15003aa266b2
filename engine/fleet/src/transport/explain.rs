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
    ("sudo: not found", "sudo is not installed", "install it, or connect as root"),
    ("password has expired", "the password of {user} has expired", "log in once and change it"),
];

pub fn ssh_failure(said: &str, access: &Access) -> HostProblem {
    ssh_shortage(said).or_else(|| recognise(SSH, said, access)).unwrap_or_else(|| {
        let remedy = format!("try `ssh -v {}`", access.destination);
        HostProblem::unreachable(format!("ssh failed: {}", gist(said)), remedy)
    })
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
