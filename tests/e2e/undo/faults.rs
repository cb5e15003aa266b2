//! Kills, full disks, and changes at the worst moment.

use rustix::process::{Pid, Signal, kill_process};

use super::run;
use crate::support::{Lab, Project, local_hosts, wait_until};

/// Kills a controller and its one runner as soon as `$ROOT/there` exists.
fn kill(project: &Project, arguments: &[&str]) {
    let running = project.saltmarsh(arguments).spawn();
    wait_until("the command has started", || project.path("root/there").exists());
    let threads = std::fs::read_dir(format!("/proc/{}/task", running.pid())).unwrap();
    let children =
        threads.filter_map(|it| std::fs::read_to_string(it.ok()?.path().join("children")).ok());
    let runner = children.collect::<String>().trim().parse().unwrap();
    kill_process(Pid::from_raw(runner).unwrap(), Signal::KILL).unwrap();
    running.signal(Signal::KILL);
    running.wait();
    std::fs::remove_file(project.path("root/there")).unwrap();
}

#[test]
fn a_killed_run_is_undone_and_a_killed_undo_is_finished() {
    let project = local_hosts(&["h"]);
    project.write("root/first", "old").write("root/gone/file", "old").state(
        "main.sls",
        "
        $ROOT/gone: file.absent
        pause:
          cmd.run:
            - name: 'true'
            - undo: test -e $ROOT/open || { touch $ROOT/there; sleep 60; }
        $ROOT/first:
          file.managed: [{contents: new}]
        last:
          cmd.run: [{name: touch $ROOT/there; sleep 60}]
    ",
    );
    kill(&project, &["apply", "main"]);
    assert_eq!(project.read("root/first"), "new\n");
    kill(&project, &["undo", "--wait-lock", "20s"]);
    assert_eq!(project.read("root/first"), "old");
    assert!(!project.path("root/gone").exists());
    project.write("root/open", "");
    run(&project, &["undo", "--wait-lock", "20s"])
        .assert_exit(0)
        .assert_says("going on with the undo");
    assert_eq!(project.read("root/first") + &project.read("root/gone/file"), "oldold");
}

#[test]
fn a_change_during_the_undo_stops_it() {
    let project = local_hosts(&["h"]);
    project.state(
        "main.sls",
        "
        $ROOT/first: file.managed
        $ROOT/second: file.managed
        meddle:
          cmd.run: [{name: 'true'}, {undo: echo mine >$ROOT/second}]
    ",
    );
    run(&project, &["apply", "main"]).assert_exit(0);
    run(&project, &["undo"]).assert_exit(5).assert_says("second has changed since that run");
    assert_eq!(project.read("root/first") + &project.read("root/second"), "mine\n");
}

#[test]
fn a_full_disk_can_still_be_cleared_unless_the_run_relies_on_undo() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project
        .state("first.sls", "/srv/first: file.managed")
        .state("main.sls", "/var/lib/saltmarsh/filler: file.absent");
    lab.sh(
        "h1",
        "mkdir -p /var/lib/saltmarsh; mount -t tmpfs -o size=64m,mode=700 tmpfs /var/lib/saltmarsh",
    );
    project.on(&lab, &["apply", "first"]).run().assert_exit(0);
    lab.sh("h1", "cat /dev/zero >/var/lib/saltmarsh/filler 2>/dev/null || true");

    for flag in ["--on-failure", "--lockout"] {
        let refused = project.on(&lab, &["apply", "main", flag, "undo"]).run();
        refused.assert_exit(1).assert_says("No space left").assert_says("relies on undo");
        assert!(lab.exists("h1", "/var/lib/saltmarsh/filler"));
    }
    project.on(&lab, &["apply", "main"]).run().assert_exit(0).assert_says("it cannot be undone");
    assert!(!lab.exists("h1", "/var/lib/saltmarsh/filler"));
    project.on(&lab, &["undo"]).run().assert_exit(3).assert_says("is in the history of no host");
    assert!(lab.exists("h1", "/srv/first"));
}
