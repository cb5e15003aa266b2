use super::{STUBBORN, sleepers, wait_until_no_sleeper, wait_until_started};
use crate::support::{Lab, Project, Signal, wait_until};

fn stuck_on_h1() -> Project {
    let project = Project::new();
    project.state(
        "main.sls",
        &format!(
            "
        {{% if grains.id == 'h1' %}}
        work:
          cmd.run: [{{name: \"{STUBBORN}\"}}, {{unless: test -e /started}}]
        /next: file.touch
        {{% else %}}
        dependent:
          test.nop: [{{require: [{{cmd: work, hosts: h1}}]}}]
        /independent: file.touch
        {{% endif %}}
    "
        ),
    );
    project
}

#[test]
fn a_cut_link_is_reported_and_the_runner_stops_its_work() {
    let Some(lab) = Lab::up(2) else { return };
    let project = stuck_on_h1();
    let running = project.on(&lab, &["apply", "main"]).json().spawn();
    wait_until_started(&lab, "h1");
    lab.cut("h1");

    let run = running.wait();
    run.assert_exit(1).assert_says("h1: lost: the link has been silent for 24s");
    run.assert_comment("h1", "work", "outcome unknown").assert_failed("h2", &["dependent"]);
    wait_until_no_sleeper(&lab, "h1");
    wait_until("the runner has left", || {
        lab.sh("h1", "pgrep -fc 'saltmarsh[-]runner' || true") == "0"
    });
    assert!(!lab.exists("h1", "/next") && lab.exists("h2", "/independent"));

    lab.heal("h1");
    lab.assert_clean();
}

#[test]
fn a_quiet_state_outlasts_the_patience_of_both_sides() {
    let project = Project::new();
    project.state("main.sls", "sleep 26: cmd.run");
    project.local(&["apply", "main"]).run().assert_exit(0).assert_says("running for 5s");
}

#[test]
fn a_second_run_is_told_who_holds_the_lock_until_the_controller_is_killed() {
    let Some(lab) = Lab::up(1) else { return };
    let project = stuck_on_h1();
    let running = project.on(&lab, &["apply", "main"]).env("USER", "ann").spawn();
    wait_until_started(&lab, "h1");

    let second = project.on(&lab, &["apply", "main"]).run();
    second.assert_exit(4).assert_says("h1: locked: the lock is held by ann@");
    second.assert_says(&format!("(pid {}) since 20", running.pid()));
    project.on(&lab, &["plan", "main"]).run().assert_exit(2);
    assert_eq!(sleepers(&lab, "h1").lines().count(), 3);

    running.signal(Signal::KILL);
    wait_until_no_sleeper(&lab, "h1");
    lab.assert_clean();
    assert!(!lab.exists("h1", "/next"));
    project
        .on(&lab, &["apply", "main"])
        .json()
        .run()
        .assert_exit(0)
        .assert_changed("h1", &["/next"]);
}

#[test]
fn a_killed_runner_leaves_neither_its_command_nor_its_lock() {
    let Some(lab) = Lab::up(1) else { return };
    let project = stuck_on_h1();
    let running = project.on(&lab, &["apply", "main"]).json().spawn();
    wait_until_started(&lab, "h1");
    lab.sh(
        "h1",
        "kill -9 $(find /proc/[0-9]*/fd -lname /var/lib/saltmarsh/lock 2>/dev/null | cut -d/ -f3)",
    );

    running.wait().assert_exit(1).assert_comment("h1", "work", "outcome unknown");
    wait_until_no_sleeper(&lab, "h1");
    lab.assert_clean();
    project.on(&lab, &["apply", "main"]).run().assert_exit(0);
}

#[test]
fn a_package_transaction_finishes_without_the_controller() {
    let Some(lab) = Lab::up(1) else { return };
    let pause = "DPkg::Pre-Invoke {\"touch /started; until test -e /go; do sleep 0.05; done\";};\n";
    lab.write("h1", "/etc/apt/apt.conf.d/99pause", pause);
    let project = Project::new();
    project.state("main.sls", "lab-hello: pkg.installed\n/next: file.touch\n");
    let running = project.on(&lab, &["apply", "main"]).spawn();
    wait_until_started(&lab, "h1");
    running.signal(Signal::KILL);
    wait_until("the session is gone", || lab.sh("h1", "pgrep -fc '^sshd: root' || true") == "0");

    lab.sh("h1", "sleep 1; touch /go");
    wait_until("the package is installed", || lab.exists("h1", "/usr/bin/lab-hello"));
    lab.assert_clean();
    assert!(!lab.exists("h1", "/next"));
}

#[test]
fn a_damaged_runner_is_replaced() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project.state("main.sls", "ready: test.nop");
    project.on(&lab, &["apply", "main"]).run().assert_exit(0);
    lab.assert_clean();
    lab.sh("h1", "cd /var/lib/saltmarsh; truncate --size 4096 runner-*; touch runner-0123");
    project.on(&lab, &["apply", "main"]).run().assert_exit(0);
    assert_eq!(lab.sh("h1", "ls /var/lib/saltmarsh | wc -l"), "1");
}
