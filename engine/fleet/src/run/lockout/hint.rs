//! While `lockout` is off, a plan says when it touches the way in.

use saltmarsh_model::promise::Promise;
use saltmarsh_model::{Diagnostic, Outcome, Status};

use crate::Intent;
use crate::graph::StateRef;
use crate::run::state::Run;

/// Words in the paths, services, packages and commands that concern each.
const SIGNS: [(&str, &[&str]); 3] = [
    ("sshd", &["sshd", "sshd_config", "openssh-server"]),
    ("sudo", &["sudoers", "visudo"]),
    (
        "the firewall",
        &[
            "iptables",
            "ip6tables",
            "iptables-restore",
            "nft",
            "nftables",
            "ufw",
            "firewalld",
            "firewall-cmd",
        ],
    ),
];

impl Run<'_> {
    pub fn mention_lockout(&self, state: StateRef, outcome: &Outcome, promise: &Promise) {
        let (fleet, settings) = (&self.job.fleet, self.job.fleet.compatibility());
        let is_off = !settings.undo_on_lockout && !settings.warn_of_lockout;
        let is_planned =
            matches!(self.options.intent, Intent::DryRun) && outcome.status == Status::WouldChange;
        let Some((_, chunk, work)) = self.job.state(state).filter(|_| is_off && is_planned) else {
            return;
        };
        let host = work.placement.delegate().unwrap_or(state.host);
        let access = &fleet.host(host).access;
        if access.local || !self.job.hosts[state.host].targeted {
            return;
        }
        // Without one in the inventory, ssh has chosen the user.
        let users = match &access.user {
            Some(user) => vec![user.clone()],
            None => std::env::var("USER").into_iter().chain(["root".into()]).collect(),
        };
        let is_login = |name: &str| users.iter().any(|user| user == name);
        let owner = work.task.arguments.field("user").and_then(|it| it.as_str());
        let has_keys = chunk.module == "ssh_auth" && owner.is_some_and(is_login);
        let subjects = promise.effects.iter().map(|effect| effect.subject.as_str());
        let touched = subjects.chain([chunk.module.as_str()]).find_map(|it| way_in(it, &is_login));
        if let Some(what) = touched.or(has_keys.then_some(ACCOUNT)) {
            let warning =
                Diagnostic::warning(format!("this plan touches {what}, and `lockout` is off"));
            let help = "with `lockout: undo`, a host that takes no new login goes back by itself";
            fleet.warn_in_run(host, warning.help(help));
        }
    }
}

const ACCOUNT: &str = "the login's account";

fn way_in(subject: &str, is_login: &dyn Fn(&str) -> bool) -> Option<&'static str> {
    let words =
        Vec::from_iter(subject.split(|it: char| !it.is_alphanumeric() && !"_-".contains(it)));
    let has = |word: &&str| words.contains(word);
    match words.as_slice() {
        ["service", "ssh", ..] => Some("sshd"),
        _ if subject.contains("/etc/ssh/ssh_host_") => Some("sshd"),
        ["group", "sudo" | "wheel"] | ["package", "sudo"] => Some("sudo"),
        _ if subject.strip_prefix("user ").is_some_and(is_login) => Some(ACCOUNT),
        _ if has(&"authorized_keys") && words.iter().any(|it| is_login(it)) => Some(ACCOUNT),
        _ if subject.contains("/etc/pam.d/") => Some(ACCOUNT),
        _ => SIGNS.iter().find(|(_, signs)| signs.iter().any(has)).map(|(what, _)| *what),
    }
}
