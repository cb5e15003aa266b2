use std::fs;
use std::time::Duration;

use serde_json::Value;

use crate::support::{Finished, Invocation, Lab, Project, repository, run_downloading, wait_until};

pub const DATA: &str = "/var/lib/etcd/cluster";
const WATCHDOG: Duration = Duration::from_secs(300);
const TLS: &str = "--endpoints=https://127.0.0.1:2379 --cacert=/etc/etcd/pki/ca.crt \
    --cert=/etc/etcd/pki/member.crt --key=/etc/etcd/pki/member.key";

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    /// 3.4, which the lab's hosts have.
    Installed,
    /// 3.5, put in its place.
    Next,
}

/// A lab, and a project whose top file names the formula `etcd`.
pub struct Cluster {
    pub lab: Lab,
    pub project: Project,
    tls: bool,
}

impl Cluster {
    pub fn new(hosts: usize, version: Version, tls: bool) -> Option<Self> {
        let cluster = Self { lab: Lab::with_systemd(hosts)?, project: Project::new(), tls };
        cluster.project.state("top.sls", "base: {'*': [etcd]}");
        for host in cluster.lab.hosts().filter(|_| version == Version::Next) {
            let unpack = cluster.lab.exec(host, &["tar", "-xC", "/usr", "--no-overwrite-dir"]);
            unpack.stdin(next_version_archive()).run().assert_exit(0);
            assert!(cluster.lab.sh(host, "etcd --version").contains("Version: 3.5."));
        }
        Some(cluster)
    }

    /// `settings` is the inside of the pillar `etcd`, but for `tls`.
    pub fn pillar(&self, settings: &str) -> &Self {
        let tls = if self.tls { "" } else { ", tls: false" };
        let pillar = format!("etcd: {{{settings}{tls}}}\ncni: {{network: 10.244.0.0/16}}\n");
        self.project.common_pillar(&pillar);
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Invocation {
        self.project.on(&self.lab, arguments).json().watchdog(WATCHDOG)
    }

    pub fn highstate(&self) -> Finished {
        self.command(&["apply", "highstate"]).run()
    }

    /// Saves a plan of the highstate, which must have changes and no failure.
    #[track_caller]
    pub fn save_plan(&self, target: &str) -> Finished {
        let plan = self.command(&["plan", "highstate", "--target", target, "-o", "plan"]).run();
        plan.assert_exit(2);
        plan
    }

    pub fn apply_plan(&self) -> Finished {
        let apply = self.project.saltmarsh(&["apply", "--plan", "plan"]).json();
        self.lab.on_controller(apply).watchdog(WATCHDOG).run()
    }

    /// Plans or applies one state, with the ID `it`, on one host.
    pub fn one(&self, verb: &str, host: &str, state: &str) -> Finished {
        self.project.state("one.sls", &format!("it: {{{state}}}"));
        self.command(&[verb, "one", "--target", host]).run()
    }

    /// The start of a command line that talks to a host's own member.
    pub fn etcdctl_line(&self) -> String {
        format!("etcdctl {}", if self.tls { TLS } else { "" })
    }

    #[track_caller]
    pub fn etcdctl(&self, host: &str, arguments: &str) -> String {
        self.lab.sh(host, &format!("{} {arguments}", self.etcdctl_line()))
    }

    #[track_caller]
    pub fn status(&self, host: &str) -> Value {
        let all: Value =
            serde_json::from_str(&self.etcdctl(host, "endpoint status -w json")).unwrap();
        all[0]["Status"].clone()
    }

    /// The members as `host` lists them: each one's name, or `learner`.
    #[track_caller]
    pub fn members(&self, host: &str) -> Vec<String> {
        self.etcdctl(host, "get quorum");
        let list: Value = serde_json::from_str(&self.etcdctl(host, "member list -w json")).unwrap();
        let label = |member: &Value| match member["isLearner"] == true {
            true => "learner".to_owned(),
            false => member["name"].as_str().unwrap_or("unstarted voter").to_owned(),
        };
        let mut members: Vec<_> = list["members"].as_array().unwrap().iter().map(label).collect();
        members.sort();
        members
    }

    pub fn process(&self, host: &str) -> String {
        self.lab.sh(host, "systemctl show --value --property MainPID etcd")
    }

    /// Runs a script as a unit of the host, until that is stopped.
    pub fn in_background(&self, host: &str, unit: &str, script: &str) {
        let path = format!("/root/{unit}");
        self.lab.write(host, &path, script);
        self.lab
            .exec(host, &["systemd-run", "--collect", "--unit", unit, "bash", &path])
            .run()
            .assert_exit(0);
    }

    /// Puts a script in etcd's place that first runs one of these lines.
    pub fn wrap_etcd(&self, host: &str, on_version: &str, on_start: &str) {
        let script = format!(
            "#!/bin/sh\ncase $1 in\n--version) {on_version} ;;\n*) {on_start} ;;\nesac\n\
             exec /usr/bin/etcd \"$@\"\n"
        );
        self.lab.write(host, "/usr/local/bin/etcd", &script);
        self.lab.sh(host, "chmod +x /usr/local/bin/etcd");
    }

    /// Accepts connections, and never says anything.
    pub fn listen_silently(&self, host: &str, port: u16) {
        let server = format!(
            "import socket, signal; s = socket.create_server(('', {port})); signal.pause()"
        );
        self.in_background(host, "silent", &format!("exec python3 -c \"{server}\""));
        self.wait_until(host, &format!(": </dev/tcp/127.0.0.1/{port}"));
    }

    #[track_caller]
    pub fn wait_until(&self, host: &str, condition: &str) {
        let script = format!("until {{ {condition}; }} &>/dev/null; do sleep 0.02; done");
        self.lab.sh(host, &script);
    }

    pub fn start_writing(&self, host: &str) {
        let put = format!("{} put counter $((n += 1))", self.etcdctl_line());
        self.in_background(
            host,
            "writer",
            &format!("while sleep 0.2; do {put} &>>/root/writes; done"),
        );
        self.wait_until(host, "test -s /root/writes");
    }

    /// Waits for one more write, so that none is still under way from before.
    #[track_caller]
    pub fn assert_no_write_failed(&self, host: &str) {
        let before = self.lab.read(host, "/root/writes");
        wait_until("the client writes again", || self.lab.read(host, "/root/writes") != before);
        let writes = self.lab.read(host, "/root/writes");
        assert!(writes.lines().all(|line| line == "OK"), "{writes}");
    }

    #[track_caller]
    pub fn assert_converged(&self) {
        let again = self.highstate();
        for host in again.assert_exit(0).json().as_object().unwrap().keys() {
            again.assert_changed(host, &[]);
        }
    }
}

pub fn next_version_archive() -> Vec<u8> {
    let made = run_downloading(Invocation::new(repository("tests/lab/etcd-3.5")));
    fs::read(made.stdout.trim_end()).unwrap()
}
