use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use super::{Finished, Invocation, comes_true, has_root, repository, unindent};

/// Throw-away hosts `h1`..`hN` with real sshd. Dropping it takes them down.
pub struct Lab {
    folder: TempDir,
    hosts: Vec<String>,
}

impl Lab {
    /// Hosts that run only sshd. `None` means that the test is skipped for want of root.
    pub fn up(hosts: usize) -> Option<Self> {
        Self::boot(hosts, None)
    }

    pub fn with_systemd(hosts: usize) -> Option<Self> {
        Self::boot(hosts, Some("--systemd"))
    }

    fn boot(count: usize, flag: Option<&str>) -> Option<Self> {
        if !has_root() {
            return None;
        }
        let hosts = (1..=count).map(|number| format!("h{number}")).collect();
        let lab = Self { folder: TempDir::with_prefix("lab-").unwrap(), hosts };
        fs::create_dir(lab.temporary_folder()).unwrap();
        run_downloading(lab.tool("up").args([count.to_string()]).args(flag));
        Some(lab)
    }

    /// Lets apt on every host install these real Debian packages.
    pub fn stock(&self, packages: &[&str]) {
        let stock = Invocation::new(repository("tests/lab/stock"));
        run_downloading(stock.args([self.directory()]).args(packages));
    }

    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.hosts.iter().map(String::as_str)
    }

    pub fn address(&self, host: &str) -> String {
        format!("10.77.0.{}", host.trim_start_matches('h'))
    }

    /// One of the lab's files: `roster`, `ssh_config`, `key` or `known_hosts`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory().join(name)
    }

    /// A roster's entry that reaches `host` as `user`. `more` is further YAML, as in `sudo: true`.
    pub fn roster_entry(&self, id: &str, host: &str, user: &str, more: &str) -> String {
        let (id, address) = (serde_json::to_string(id).unwrap(), self.address(host));
        let (key, known_hosts) = (self.path("key"), self.path("known_hosts"));
        let options = format!("[UserKnownHostsFile={}]", known_hosts.display());
        let access = format!("user: {user}, priv: {}, ssh_options: {options}", key.display());
        format!("{id}: {{host: {address}, {access}, {more}}}\n")
    }

    /// Moves a command to the controller, from where the hosts can be reached. It keeps its pid.
    pub fn on_controller(&self, command: Invocation) -> Invocation {
        let run = [repository("tests/lab/lab"), "run".into(), self.directory()];
        command.under(run).env("TMPDIR", self.temporary_folder())
    }

    /// A command as root inside a host, without SSH.
    pub fn exec(&self, host: &str, command: &[&str]) -> Invocation {
        self.tool("exec").args([host]).args(command)
    }

    /// Runs a script that must succeed, and gives its stdout without the last line break.
    #[track_caller]
    pub fn sh(&self, host: &str, script: &str) -> String {
        self.try_sh(host, script).assert_exit(0).stdout.trim_end_matches('\n').to_owned()
    }

    #[track_caller]
    pub fn try_sh(&self, host: &str, script: &str) -> Finished {
        self.exec(host, &["bash", "-ec", &unindent(script)]).run()
    }

    #[track_caller]
    pub fn read(&self, host: &str, path: &str) -> String {
        self.exec(host, &["cat", "--", path]).run().assert_exit(0).stdout.clone()
    }

    #[track_caller]
    pub fn write(&self, host: &str, path: &str, text: &str) {
        let script = r#"mkdir -p "$(dirname "$0")" && cat >"$0""#;
        self.exec(host, &["sh", "-c", script, path]).stdin(unindent(text)).run().assert_exit(0);
    }

    pub fn exists(&self, host: &str, path: &str) -> bool {
        self.exec(host, &["stat", "--", path]).run().status.success()
    }

    /// Silently drops all packets to and from a host.
    pub fn cut(&self, host: &str) {
        self.tool("cut").args([host]).run().assert_exit(0);
    }

    pub fn heal(&self, host: &str) {
        self.tool("heal").args([host]).run().assert_exit(0);
    }

    /// Adds to each of the controller's round trips; 0 turns that off.
    pub fn delay(&self, milliseconds: u32) {
        self.tool("delay").args([milliseconds.to_string()]).run().assert_exit(0);
    }

    /// Boots all hosts again from a pristine disk.
    pub fn reset(&self) {
        self.tool("reset").run().assert_exit(0);
    }

    pub fn reset_host(&self, host: &str) {
        self.tool("reset").args([host]).run().assert_exit(0);
    }

    /// No process, held lock or temporary file of a run is left on either side.
    #[track_caller]
    pub fn assert_clean(&self) {
        let mut found = Vec::new();
        let clean = comes_true(Duration::from_secs(15), || {
            found = self.leftovers();
            found.is_empty()
        });
        assert!(clean, "left behind:\n{}", found.join("\n"));
    }

    pub fn leftovers(&self) -> Vec<String> {
        let processes = self.controller_processes().into_iter().map(|it| format!("process {it}"));
        let files = fs::read_dir(self.temporary_folder()).unwrap().flatten();
        let files = files.map(|file| format!("file {}", file.path().display()));
        let mut found: Vec<_> =
            processes.chain(files).map(|it| format!("controller: {it}")).collect();
        for host in self.hosts() {
            let report = self.exec(host, &["bash"]).stdin(include_str!("leftovers.sh")).run();
            found.extend(report.assert_exit(0).stdout.lines().map(|it| format!("{host}: {it}")));
        }
        found
    }

    /// The command line of everything that runs on the controller.
    pub fn controller_processes(&self) -> Vec<String> {
        let cgroup = fs::read_to_string(self.path("cgroup")).unwrap();
        let pids = fs::read_to_string(Path::new(cgroup.trim()).join("run/cgroup.procs"));
        let command_line = |pid| fs::read_to_string(format!("/proc/{pid}/cmdline")).ok();
        let pids = pids.unwrap_or_default();
        pids.lines().filter_map(command_line).map(|line| line.replace('\0', " ")).collect()
    }

    fn tool(&self, verb: &str) -> Invocation {
        Invocation::new(repository("tests/lab/lab")).args([verb]).args([self.directory()])
    }

    fn directory(&self) -> PathBuf {
        self.folder.path().join("lab")
    }

    fn temporary_folder(&self) -> PathBuf {
        self.folder.path().join("tmp")
    }
}

/// The first such command on a machine fills the lab's cache from a mirror.
pub fn run_downloading(mut command: Invocation) -> Finished {
    for name in ["LAB_CACHE", "LAB_MIRROR", "LAB_RELEASE"] {
        if let Some(value) = std::env::var_os(name) {
            command = command.env(name, value);
        }
    }
    let finished = command.watchdog(Duration::from_secs(900)).run();
    finished.assert_exit(0);
    finished
}

impl Drop for Lab {
    fn drop(&mut self) {
        let down = self.tool("down").run();
        if !down.status.success() {
            // The tool refuses to delete across a mount point, and so must we.
            self.folder.disable_cleanup(true);
            assert!(std::thread::panicking(), "{down}");
        }
    }
}
