//! A run that locks its admin out is taken back by the host.

use crate::support::{Finished, Invocation, Lab, Project, Signal, repository, wait_until};

const SSHD: &str = "
    config:
      file.managed: [{name: /etc/ssh/sshd_config.d/groups.conf}, {contents: AllowGroups nobody}]
    ssh:
      service.running: [{watch: [config]}]
";
const SUDOERS: &str = "
    config:
      file.managed: [{name: /etc/sudoers.d/admin}, {contents: 'admin ALL=(ALL NOPASSWD: ALL'}]
";
const NFTABLES: &str = "
    config:
      file.managed:
        - name: /etc/drop.nft
        - contents: |
            flush ruleset
            table inet wall {
              chain in { type filter hook input priority 0; policy drop; }
              chain out { type filter hook output priority 0; policy drop; }
            }
    load:
      cmd.run: [{name: nft -f /etc/drop.nft}, {onchanges: [config]}]
";
/// Holds the run, so that a test can strike in the middle of it.
const PAUSE: &str =
    "pause: {cmd.run: [{name: 'touch /paused; until test -e /go; do sleep 0.1; done'}]}\n";

/// Logs in as `admin`, with sudo.
fn project(lab: &Lab) -> Project {
    let project = Project::new();
    let entry = |host| lab.roster_entry(host, host, "admin", "sudo: true");
    project.write("roster", &String::from_iter(lab.hosts().map(entry)));
    project.write("saltmarsh.yaml", "lockout: undo\nlockout_timeout: 3s\nconnect_timeout: 5s\n");
    project.state("pause.sls", PAUSE).state("sudoers.sls", SUDOERS);
    project
}

/// For a run that must be proven in time, however busy the machine is.
fn patiently(run: Invocation) -> Finished {
    run.args(["--lockout-timeout", "60s"]).run()
}

fn takes_logins(lab: &Lab, host: &str) -> bool {
    let ssh = Invocation::new("ssh").args(["-F"]).args([lab.path("ssh_config")]);
    let login = ssh.args(["-o", "ConnectTimeout=5", &format!("admin@{host}"), "sudo -n true"]);
    lab.on_controller(login).run().status.success()
}

/// Once with the controller looking on, and once with it killed. `look` prints what must come back.
fn comes_back(lab: &Lab, states: &str, look: &str) {
    let (project, before) = (project(lab), lab.sh("h1", look));
    project.state("bad.sls", states);
    let plan = project.on(lab, &["plan", "bad", "--lockout", "off"]).run();
    plan.assert_exit(2).assert_says("and `lockout` is off");

    let run = project.on(lab, &["apply", "bad"]).json().run();
    run.assert_exit(1).assert_says("h1: lock-out").assert_says("the host took this run back");
    run.assert_says("it takes logins again").assert_comment("h1", "lockout", "no new login");
    assert!(takes_logins(lab, "h1"));
    assert_eq!(lab.sh("h1", look), before);

    let run = project.on(lab, &["apply", "bad,pause"]).spawn();
    wait_until("the run pauses", || lab.exists("h1", "/paused"));
    assert_ne!(lab.sh("h1", look), before);
    run.signal(Signal::KILL);
    run.wait().assert_never_says("took back the run");
    let is_over = || {
        lab.exists("h1", "/var/lib/saltmarsh/took-back")
            && !lab.exists("h1", "/var/lib/saltmarsh/lock")
    };
    wait_until("the host has gone back", is_over);
    assert!(takes_logins(lab, "h1"));
    assert_eq!(lab.sh("h1", look), before);
    let runs = project.on(lab, &["runs", "list", "--hosts"]).run();
    runs.assert_exit(0).assert_says("the host itself (no new login was proven)");
    let plan = project.on(lab, &["plan", "bad"]).run();
    plan.assert_exit(2).assert_says("the host took back the run").assert_never_says("is off");
    project.state("fine.sls", "fine: test.nop");
    project
        .on(lab, &["apply", "fine"])
        .run()
        .assert_exit(0)
        .assert_says("the host took back the run");
}

#[test]
fn a_bad_allow_groups_is_taken_back() {
    let Some(lab) = Lab::with_systemd(1) else { return };
    comes_back(&lab, SSHD, "ls /etc/ssh/sshd_config.d");
    lab.assert_clean();
}

#[test]
fn a_broken_sudoers_file_is_taken_back() {
    let Some(lab) = Lab::up(1) else { return };
    comes_back(&lab, SUDOERS, "cat /etc/sudoers.d/admin; stat -c %a /etc/sudoers.d/admin");
    lab.assert_clean();
}

#[test]
fn a_rule_that_drops_every_packet_is_taken_back() {
    let Some(lab) = Lab::up(1) else { return };
    lab.stock(&["nftables", "iptables"]);
    lab.sh(
        "h1",
        "
        apt-get update -qq && apt-get install -qqy nftables iptables
        nft 'add table inet own; add chain inet own in { type filter hook input priority 0; }'
        nft add rule inet own in tcp dport 23 counter drop
        iptables -A INPUT -p tcp --dport 24 -m comment --comment own -j DROP
    ",
    );
    comes_back(
        &lab,
        NFTABLES,
        "nft -s list table inet own || true; nft list tables | sort; iptables -S; ls /etc/*.nft || true",
    );
}

#[test]
fn an_iptables_policy_is_taken_back_and_an_interrupt_is_no_lockout() {
    let Some(lab) = Lab::up(1) else { return };
    lab.stock(&["nftables", "iptables"]);
    lab.sh("h1", "apt-get update -qq && apt-get install -qqy iptables");
    let project = project(&lab);
    project.state("drop.sls", "iptables -P INPUT DROP: cmd.run");
    project.on(&lab, &["apply", "drop"]).run().assert_exit(1).assert_says("takes logins again");
    assert!(lab.sh("h1", "iptables -S").contains("-P INPUT ACCEPT"));

    project.state("good.sls", "/good: file.touch");
    let run = project.on(&lab, &["apply", "good,pause", "--lockout-timeout", "60s"]).spawn();
    wait_until("the run pauses", || lab.exists("h1", "/paused"));
    run.interrupt();
    lab.sh("h1", "touch /go");
    run.wait().assert_exit(130).assert_never_says("lock-out");
    lab.assert_clean();
    assert!(lab.exists("h1", "/good"));
}

#[test]
fn an_armed_runner_outlives_its_session_and_keeps_no_void_debt() {
    let Some(lab) = Lab::with_systemd(1) else { return };
    let project = project(&lab);
    project.state(
        "watcher.sls",
        "
        include: [sudoers, pause]
        react: {cmd.run: [{name: touch /reacted}, {onchanges: [config]}]}
    ",
    );
    let run = project.on(&lab, &["apply", "watcher"]).spawn();
    wait_until("the run pauses", || lab.exists("h1", "/paused"));
    assert!(lab.exists("h1", "/var/lib/saltmarsh/journal"));
    // What logind does to a session's scope. Without logind, sessions are in sshd's own.
    lab.sh(
        "h1",
        r"
        runner=$(grep -o 'saltmarsh-[0-9]*' <(systemctl list-units --type=scope) | head -1)
        kill -HUP ${runner#*-}; kill -TERM ${runner#*-}
        systemctl kill --signal=KILL ssh; systemctl restart ssh
    ",
    );
    run.wait().assert_exit(1).assert_says("the host took this run back").assert_says("sudo");
    assert!(takes_logins(&lab, "h1"));
    assert!(!lab.exists("h1", "/var/lib/saltmarsh/journal") && !lab.exists("h1", "/reacted"));
    lab.assert_clean();
}

#[test]
fn a_good_run_stays_even_if_it_is_long_or_its_connection_is_cut() {
    let Some(lab) = Lab::up(1) else { return };
    let project = project(&lab);
    project.state("good.sls", "/good: {file.managed: [{contents: {{ pillar.get('n', 1) }} }]}");
    project.state("long.sls", "sleep 6: cmd.run");
    project.on(&lab, &["apply", "good,long", "--lockout-timeout", "5s"]).run().assert_exit(0);
    assert_eq!(lab.read("h1", "/good"), "1\n");

    let run = project
        .on(&lab, &["apply", "good,pause", "--pillar", r#"{"n": 2}"#, "--lockout-timeout", "60s"])
        .spawn();
    wait_until("the run pauses", || lab.exists("h1", "/paused"));
    lab.sh("h1", "kill -9 $(pgrep -P $(cat /run/sshd.pid) | xargs -n1 pgrep -P)");
    run.wait().assert_exit(1).assert_says("it takes new logins, and keeps what was changed");
    lab.assert_clean();
    assert_eq!(lab.read("h1", "/good"), "2\n");
}

#[test]
fn the_proof_comes_before_a_reboot_and_before_the_next_batch() {
    let Some(lab) = Lab::up(2) else { return };
    let project = project(&lab);
    project.state("reboot.sls", "reboot: {system.reboot: [{command: touch /rebooted}]}");
    let run = project.on(&lab, &["apply", "sudoers,reboot", "--target", "h1"]).run();
    run.assert_exit(1).assert_says("took this run back");
    assert!(!lab.exists("h1", "/rebooted"));

    let states = |contents: &str| {
        format!(
            "config: {{file.managed: [{{name: /etc/sudoers.d/zz}}, {{contents: '{contents}'}}, {{rollout: {{group: all}}}}]}}\n{PAUSE}"
        )
    };
    project.state("rolled.sls", &states("admin ALL=(ALL) !ALL"));
    lab.sh("h2", "touch /go");
    let run = project.on(&lab, &["apply", "rolled"]).json().run();
    run.assert_exit(1).assert_comment("h2", "config", "h1 took no new login");
    assert!(!lab.exists("h2", "/etc/sudoers.d/zz") && takes_logins(&lab, "h1"));

    // A good batch lets the next one in while its own host is still at work.
    project.state("rolled.sls", &states("# nothing"));
    let run = project.on(&lab, &["apply", "rolled", "--lockout-timeout", "60s"]).spawn();
    wait_until("the second batch has run", || lab.exists("h2", "/etc/sudoers.d/zz"));
    lab.sh("h1", "touch /go");
    run.wait().assert_exit(0);
    lab.assert_clean();
}

#[test]
fn a_proven_run_reboots_and_is_guarded_again_afterwards() {
    let Some(lab) = Lab::up(1) else { return };
    // The sessions end, and the boot id is new.
    lab.write(
        "h1",
        "/reboot",
        r#"
        setsid -f sh -c '
          sleep 0.3; date +%N >/boot-id; mount --bind /boot-id /proc/sys/kernel/random/boot_id
          kill $(pgrep -P $(cat /run/sshd.pid) | xargs -n1 pgrep -P)
        ' </dev/null >/dev/null 2>&1
    "#,
    );
    let project = project(&lab);
    project.state(
        "reboot.sls",
        "/before: file.touch\nreboot: {system.reboot: [{command: sh /reboot}]}",
    );
    let run =
        project.on(&lab, &["apply", "reboot,sudoers", "--lockout-timeout", "6s"]).json().run();
    run.assert_exit(1).assert_changed("h1", &["/before", "reboot", "config"]);
    run.assert_says("took this run back");
    assert!(takes_logins(&lab, "h1") && !lab.exists("h1", "/before"));
    lab.assert_clean();
}

#[test]
fn a_delegate_and_an_undo_are_guarded_too() {
    let Some(lab) = Lab::up(2) else { return };
    let project = project(&lab);
    project.state(
        "far.sls",
        "
        sleep 1: cmd.run
        /etc/sudoers.d/admin: {file.absent: [{delegate_to: h2}]}
    ",
    );
    let run = project.on(&lab, &["apply", "far", "--target", "h1"]).run();
    run.assert_exit(1).assert_says("h2: lock-out");
    assert!(takes_logins(&lab, "h2"));

    // Undoing the run that gave admin its sudo would take that away.
    lab.sh("h1", "rm /etc/sudoers.d/admin");
    project.state(
        "grant.sls",
        "/etc/sudoers.d/admin: {file.managed: [{contents: 'admin ALL=(ALL) NOPASSWD: ALL'}]}",
    );
    let as_root = project.with_roots(&["apply", "grant", "--target", "h1"]).args(["--inventory"]);
    patiently(lab.on_controller(as_root.args([lab.path("roster")]))).assert_exit(0);
    project
        .on(&lab, &["undo", "--target", "h1"])
        .run()
        .assert_exit(1)
        .assert_says("took this run back");
    assert!(takes_logins(&lab, "h1"));
    lab.assert_clean();
}

#[test]
fn warn_reports_and_undoes_nothing_and_off_does_not_look() {
    let Some(lab) = Lab::up(2) else { return };
    let project = project(&lab);
    let run = project.on(&lab, &["apply", "sudoers", "--target", "h1", "--lockout", "warn"]).run();
    run.assert_exit(1).assert_says("no new login was proven").assert_says("nothing was undone");
    project.write("saltmarsh.yaml", "lockout: off\n");
    project.on(&lab, &["plan", "sudoers", "--target", "h2", "-o", "plan"]).run().assert_exit(2);
    lab.on_controller(project.saltmarsh(&["apply", "--plan", "plan"])).run().assert_exit(0);
    lab.assert_clean();
    assert!(!takes_logins(&lab, "h1") && !takes_logins(&lab, "h2"));
}

#[test]
fn a_new_project_is_guarded_and_a_stored_note_is_told_once() {
    let project = Project::new();
    project.saltmarsh(&["init", "new"]).run().assert_exit(0);
    assert!(project.read("new/saltmarsh.yaml").contains("\nlockout: undo\n"));

    // This machine needs no login, so no time is too short.
    project.state("main.sls", "$ROOT/a: file.touch");
    let apply = project.local(&["apply", "main", "--lockout", "undo", "--lockout-timeout", "1ms"]);
    apply.run().assert_exit(0);
    project.local(&["apply", "main", "--lockout-timeout", "0s"]).run().assert_exit(3);
    let folder = project.path("records/hosts").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::copy(repository("tests/formats/took-back-1.json"), folder.join("took-back")).unwrap();
    apply
        .run()
        .assert_exit(0)
        .assert_says("of ann@laptop")
        .assert_says("not undone: load: run a command");
    apply.run().assert_exit(0).assert_never_says("took back");
}
