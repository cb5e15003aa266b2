use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{
    Finished, Invocation, Lab, Project, kubernetes_programs, repository, run_downloading,
};

const WATCHDOG: Duration = Duration::from_secs(1500);
/// For what the cluster does by itself. Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(300);

/// A lab whose hosts have the programs of Kubernetes, and a project that names the formula.
pub struct Site {
    pub lab: Lab,
    pub project: Project,
}

impl Site {
    /// The programs are in /opt/k8s-VERSION. `None` means that the test is skipped.
    pub fn new(hosts: usize, version: &str) -> Option<Self> {
        kubernetes_programs(version)?;
        let site = Self { lab: Lab::with_systemd(hosts)?, project: Project::new() };
        site.supply(version, &[]);
        site.project
            .state("top.sls", "base: {'*': [kubernetes, images]}")
            .state("images.sls", include_str!("lab-images.sls"))
            .state("workload.yaml", include_str!("workload.yaml"))
            .state("workload.sls", include_str!("workload.sls"))
            .pillar("top.sls", "base: {'*': [lab, site]}")
            .pillar("lab.sls", include_str!("lab-pillar.sls"));
        Some(site)
    }

    /// Puts this version's programs on the hosts, by default on all.
    pub fn supply(&self, version: &str, hosts: &[&str]) {
        let tool = Invocation::new(repository("tests/lab/kubernetes")).args([self.lab.path("")]);
        run_downloading(tool.args([programs(version), format!("/opt/k8s-{version}")]).args(hosts));
    }

    /// `settings` is the inside of the pillar `kubernetes`.
    pub fn pillar(&self, settings: &str) -> &Self {
        self.project.pillar("site.sls", &format!("kubernetes: {{{settings}}}\n"));
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Invocation {
        self.project.on(&self.lab, arguments).json().watchdog(WATCHDOG)
    }

    pub fn highstate(&self) -> Finished {
        self.command(&["apply", "highstate"]).run()
    }

    /// Saves a plan of the highstate and applies that. Gives both results.
    #[track_caller]
    pub fn plan_and_apply(&self) -> (Finished, Finished) {
        let plan = self.command(&["plan", "highstate", "-o", "plan"]).run();
        plan.assert_exit(2);
        let apply = self.project.saltmarsh(&["apply", "--plan", "plan"]).json();
        let applied = self.lab.on_controller(apply).watchdog(WATCHDOG).run();
        applied.assert_exit(0);
        (plan, applied)
    }

    #[track_caller]
    pub fn assert_next_plan_is_empty(&self) {
        self.command(&["plan", "highstate"]).run().assert_exit(0);
    }

    /// Two pods behind the Service at 10.96.0.80, on two nodes.
    #[track_caller]
    pub fn deploy_workload(&self) {
        self.command(&["apply", "workload", "--target", "h1"]).run().assert_exit(0);
    }

    pub fn try_kubectl(&self, host: &str, arguments: &str) -> Finished {
        self.lab
            .try_sh(host, &format!("kubectl --kubeconfig /etc/kubernetes/admin.conf {arguments}"))
    }

    /// On h1.
    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        self.try_kubectl("h1", arguments).assert_exit(0).stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {what} -o json"))).unwrap()
    }

    /// Each node as `kubectl get nodes` has it: its name, status and version.
    #[track_caller]
    pub fn nodes(&self) -> Vec<String> {
        let table = self.kubectl("get nodes --no-headers");
        let row = |line: &str| {
            let words: Vec<_> = line.split_whitespace().collect();
            let (minor, _patch) = words[4].rsplit_once('.').unwrap();
            format!("{} {} {minor}", words[0], words[1])
        };
        table.lines().map(row).collect()
    }

    #[track_caller]
    pub fn etcdctl(&self, host: &str, arguments: &str) -> String {
        let tls =
            "--endpoints=https://127.0.0.1:2379 --cacert=ca.crt --cert=member.crt --key=member.key";
        self.lab.sh(host, &format!("cd /etc/etcd/pki; etcdctl {tls} {arguments}"))
    }

    /// The names of etcd's voters. A learner fails the test.
    #[track_caller]
    pub fn voters(&self) -> Vec<String> {
        let list: Value = serde_json::from_str(&self.etcdctl("h1", "member list -w json")).unwrap();
        let members = list["members"].as_array().unwrap();
        assert!(members.iter().all(|it| it["isLearner"] != true), "{list}");
        let mut names: Vec<_> =
            members.iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect();
        names.sort();
        names
    }

    /// What a web server answers a pod, or nothing.
    pub fn fetch(&self, pod: &str, server: &str) -> String {
        let request = format!(r#"printf "GET / HTTP/1.0\r\n\r\n" | nc -w 5 {server}"#);
        let answer = self.try_kubectl("h1", &format!("exec {pod} -- sh -c '{request}'")).stdout;
        answer.lines().last().unwrap_or_default().to_owned()
    }

    /// Runs a command as a unit of the host.
    pub fn in_background(&self, host: &str, unit: &str, command: &str) {
        self.lab.sh(host, &format!("systemd-run --collect --unit {unit} {command}"));
    }
}

/// The folder on this machine that has them.
pub fn programs(version: &str) -> String {
    kubernetes_programs(version).expect("a site needs micromamba")
}

#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(500));
    }
}
