//! `--persist` and `--reuse-control-socket`: which commands log in, and which do not.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, kill_process};

use crate::support::{Invocation, Lab, Project, Signal, wait_until};

struct Bench {
    lab: Lab,
    project: Project,
}

impl Bench {
    fn new(user: &str) -> Option<Self> {
        let bench = Self { lab: Lab::up(1)?, project: Project::new() };
        fs::set_permissions(bench.project.path("tmp"), Permissions::from_mode(0o700)).unwrap();
        bench.project.write("roster", &bench.lab.roster_entry("h1", "h1", user, ""));
        bench.project.write("saltmarsh.yaml", "persist: 5m");
        Some(bench)
    }

    fn saltmarsh(&self, arguments: &[&str]) -> Invocation {
        let command = self.lab.on_controller(self.project.saltmarsh(arguments));
        command.env("XDG_RUNTIME_DIR", self.project.path("tmp"))
    }

    /// The client's port, which tells one connection from another.
    #[track_caller]
    fn port(&self, more: &[&str]) -> String {
        let run = self.saltmarsh(&["run", "echo $SSH_CLIENT"]).args(more).run();
        assert_eq!(run.assert_exit(0).stderr, "");
        let words = run.stdout.split_whitespace().skip_while(|word| *word != "10.77.0.254");
        words.map(str::to_owned).nth(1).unwrap()
    }

    /// All that runs on this lab's controller between two commands.
    fn masters(&self) -> Vec<Pid> {
        let cgroup = fs::read_to_string(self.lab.path("cgroup")).unwrap();
        let pids = fs::read_to_string(format!("{}/run/cgroup.procs", cgroup.trim())).unwrap();
        pids.lines().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap()).collect()
    }

    fn finish(&self) {
        self.saltmarsh(&["disconnect"]).run().assert_exit(0);
        self.lab.assert_clean();
        assert_eq!(fs::read_dir(self.project.path("tmp/saltmarsh-ssh-0")).unwrap().count(), 0);
    }
}

#[test]
fn plan_apply_and_plan_again_cost_one_login() {
    let Some(bench) = Bench::new("root") else { return };
    let Bench { lab, project } = &bench;
    project.write("saltmarsh.yaml", "").state("main.sls", "/one: {file.managed: [contents: a]}");
    // A master that held the pipe would keep `cat` waiting.
    let piped = ["bash", "-o", "pipefail", "-c", r#""$@" 2>&1 3>&1 | cat"#, "-"];
    let plan = bench.saltmarsh(&["plan", "main", "--persist", "5m", "-o", "saved"]);
    plan.under(piped).run().assert_exit(2);
    lab.sh("h1", "mv /root/.ssh /root/closed");
    bench.saltmarsh(&["apply", "--plan", "saved", "--verify"]).run().assert_exit(0);
    bench.saltmarsh(&["plan", "main", "--persist", "5m"]).run().assert_exit(0);
    bench.saltmarsh(&["plan", "main"]).run().assert_exit(4);

    // The kept connection is no proof that anyone can still log in.
    project.state("main.sls", "/one: {file.managed: [contents: b]}");
    let guarded =
        ["apply", "main", "--persist", "5m", "--lockout", "undo", "--lockout-timeout", "1s"];
    bench.saltmarsh(&guarded).run().assert_says("refused our SSH key");
    assert_eq!(lab.read("h1", "/one"), "a\n");
    bench.saltmarsh(&["disconnect", "-t", "h1"]).run().assert_says("closed 1 connection\n");
    bench.saltmarsh(&["plan", "main", "--persist", "5m"]).run().assert_exit(4);

    lab.sh("h1", "mv /root/closed /root/.ssh");
    bench.saltmarsh(&["apply", "main", "--persist", "1s"]).run().assert_exit(0);
    lab.assert_clean();
    fs::set_permissions(project.path("tmp/saltmarsh-ssh-0"), Permissions::from_mode(0o755))
        .unwrap();
    let exposed = bench.saltmarsh(&["plan", "main", "--persist", "5m"]).run();
    exposed.assert_exit(4).assert_says("is not a folder that only you can use");
}

#[test]
fn a_connection_that_is_dead_or_out_of_date_is_replaced() {
    let Some(bench) = Bench::new("admin") else { return };
    let Bench { lab, project } = &bench;
    let mut seen = vec![bench.port(&[])];
    let mut assert_replaced = |why: &str, more: &[&str]| {
        let port = bench.port(more);
        assert!(!seen.contains(&port), "{why}");
        assert_eq!(bench.port(more), port, "{why}");
        seen.push(port);
    };
    bench.masters().into_iter().for_each(|pid| kill_process(pid, Signal::KILL).unwrap());
    assert_replaced("the master was killed", &[]);
    lab.sh("h1", "groupadd crew; usermod -aG crew admin");
    assert_replaced("the user has joined a group", &[]);
    lab.sh("h1", "gpasswd -d admin crew");
    assert_replaced("the user has left a group", &[]);
    let sessions = lab.sh("h1", "pgrep -f '^sshd: admi[n]@' | xargs");
    lab.sh("h1", &format!("kill -STOP {sessions}"));
    assert_replaced("the connection is silent", &[]);
    lab.sh("h1", &format!("kill -KILL {sessions} || true"));
    lab.reset();
    assert_replaced("the host has booted", &[]);

    project.write("roster", &lab.roster_entry("h1", "h1", "root", ""));
    assert_replaced("another user", &[]);
    project.write("ssh_config", "Include $ROOT/more\n").write("root/more", "");
    assert_replaced("another ssh_config", &["--ssh-config", "ssh_config"]);
    project.write("root/more", "Compression yes\n");
    assert_replaced("an included file is edited", &["--ssh-config", "ssh_config"]);
    project.write("roster", &lab.roster_entry("h1", "h1", "root", "port: 23"));
    bench.saltmarsh(&["run", "true"]).run().assert_exit(4);
    bench.finish();
}

#[test]
fn commands_share_a_connection_and_their_work_ends_with_them() {
    let Some(bench) = Bench::new("root") else { return };
    let Bench { lab, project } = &bench;
    let at_once = [(); 3].map(|()| bench.saltmarsh(&["run", "true"]).spawn());
    for running in at_once {
        running.wait().assert_exit(0);
    }
    wait_until("one master is left", || bench.masters().len() == 1);
    let port = bench.port(&[]);

    project.state("main.sls", "sleep 7010: cmd.run");
    let sleeps = || lab.try_sh("h1", "pgrep -fx 'sleep 7010'").status.success();
    for signal in [Signal::TERM, Signal::KILL] {
        let running = bench.saltmarsh(&["apply", "main", "--wait-lock", "1m"]).spawn();
        wait_until("the command has started", sleeps);
        assert_eq!(bench.port(&[]), port);
        running.signal(signal);
        wait_until("the command has ended", || !sleeps());
    }
    assert_eq!(bench.port(&[]), port);
    bench.finish();
}

#[test]
fn the_users_own_connection_is_used_only_on_request() {
    let Some(bench) = Bench::new("root") else { return };
    let Bench { lab, project } = &bench;
    let config = format!("ControlPath $ROOT/own\nInclude {}\n", lab.path("ssh_config").display());
    project.write("ssh_config", &config).write("saltmarsh.yaml", "ssh_config: ssh_config");
    let ssh = |words: &[&str]| {
        let ssh = Invocation::new("ssh").args(["-F"]).args([project.path("ssh_config")]);
        lab.on_controller(ssh.args(words)).run()
    };
    let own = ssh(&["-M", "-o", "ControlPersist=5m", "h1", "echo $SSH_CLIENT"]).stdout;
    let own = own.split(' ').nth(1).unwrap();
    assert_ne!(bench.port(&[]), own);
    assert_ne!(bench.port(&["--persist", "5m"]), own);
    assert_eq!(bench.port(&["--reuse-control-socket"]), own);
    bench.saltmarsh(&["disconnect"]).run().assert_says("closed 1 connection\n");
    ssh(&["-O", "exit", "h1"]).assert_exit(0);
    assert_ne!(bench.port(&["--reuse-control-socket"]), own);
    bench.finish();
}
