use super::{STUBBORN, sleepers};
use crate::support::{Lab, Project, wait_until};

#[test]
fn a_timeout_ends_the_whole_tree_of_a_command_a_guard_or_a_template() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project.state("main.sls", &format!("
        command:
          cmd.run: [{{name: \"{STUBBORN}\"}}, {{timeout: 1}}, {{parallel: true}}]
        guard:
          test.succeed_with_changes: [{{unless: \"{STUBBORN}\"}}, {{timeout: 1s}}, {{parallel: true}}]
        polite:
          cmd.run:
            - name: trap 'touch /warned; exit' TERM; sleep 7004 & wait
            - timeout: 1
        later: test.succeed_with_changes
    "));
    let run = project.on(&lab, &["apply", "main"]).json().run();
    run.assert_exit(1).assert_failed("h1", &["command", "guard", "polite"]);
    run.assert_comment("h1", "guard", "timed out after 1s");
    assert_eq!(run.state("h1", "later")["result"], true);
    assert!(lab.exists("h1", "/warned"));
    assert_eq!(sleepers(&lab, "h1"), "");

    project.state(
        "render.sls",
        "{{ salt['cmd.shell']('setsid sleep 7005 & sleep 7006', timeout=1) }}",
    );
    project.on(&lab, &["apply", "render"]).run().assert_exit(3).assert_says("timed out after 1s");
    assert_eq!(sleepers(&lab, "h1"), "");
    lab.assert_clean();
}

#[test]
fn a_daemon_outlives_its_command_and_later_timeouts_and_does_not_hold_the_run() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project.state("main.sls", "
        daemon:
          cmd.run:
            - name: (until test -e /go; do echo tick; sleep 0.05; done; echo last && touch /survived) &
        slow:
          cmd.run: [{name: sleep 7001}, {timeout: 0.3}]
    ");
    project.on(&lab, &["apply", "main"]).json().run().assert_failed("h1", &["slow"]);
    lab.assert_clean();
    lab.sh("h1", "touch /go");
    wait_until("the daemon has written again", || lab.exists("h1", "/survived"));
}

#[test]
fn a_fifo_and_a_blocked_system_call_fail_only_their_states() {
    let Some(lab) = Lab::up(1) else { return };
    lab.sh("h1", "mkfifo /fifo; echo old >/leased");
    // While a lease is held and not given up, the kernel blocks whoever opens the file.
    let hold = "import fcntl, signal, time; signal.signal(signal.SIGIO, signal.SIG_IGN); f = open('/leased', 'r+'); \
                fcntl.fcntl(f, fcntl.F_SETLEASE, fcntl.F_WRLCK); print('held', flush=True); time.sleep(600)";
    let holder = lab.exec("h1", &["python3", "-c", hold]).spawn();
    holder.wait_for_output("held");
    let project = Project::new();
    project.state(
        "main.sls",
        "
        /fifo:
          file.managed: [{contents: new}, {timeout: 2}]
        append:
          file.append: [{name: /fifo}, {text: new}, {timeout: 2}]
        /leased:
          file.managed: [{contents: new}, {timeout: 1}]
        /later: file.touch
    ",
    );
    let run = project.on(&lab, &["apply", "main"]).json().run();
    run.assert_exit(1)
        .assert_failed("h1", &["/fifo", "append", "/leased"])
        .assert_changed("h1", &["/later"]);
    lab.sh("h1", "test -p /fifo");
    lab.assert_clean();
}

#[test]
fn the_deadline_of_a_run_cancels_what_is_running() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project.state("main.sls", "sleep 7001: cmd.run\n/later: file.touch\n");
    project.on(&lab, &["show", "grains"]).run().assert_exit(0);
    let run = project.on(&lab, &["apply", "main", "--deadline", "8"]).json().run();
    run.assert_exit(1).assert_says("stopped by the deadline");
    assert_eq!(run.state("h1", "sleep 7001")["status"], "cancelled");
    assert_eq!(run.state("h1", "/later")["status"], "not_run");
    assert_eq!(sleepers(&lab, "h1"), "");
    lab.assert_clean();
}

#[test]
fn retry_backs_off_and_each_attempt_has_its_own_timeout() {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        flaky:
          cmd.run:
            - name: echo try >>$ROOT/tries; test $(wc -l <$ROOT/tries) = 4 || exec sleep 30
            - timeout: 1
            - retry: {attempts: 5, interval: 50ms, backoff: 2}
    ",
    );
    let run = project.local(&["apply", "main"]).run();
    run.assert_exit(0)
        .assert_says("attempt 3 of 5: timed out after 1s")
        .assert_says("(after 4 attempts)");
    run.assert_says("again in 50ms").assert_says("again in 100ms").assert_says("again in 200ms");
}

#[test]
fn a_keeper_passes_nothing_on_to_its_next_command_and_is_replaced_if_it_dies() {
    let project = Project::new();
    project.state("main.sls", "
        first: {cmd.run: [name: echo $PPID $(umask) $(pwd) $WORD]}
        odd: {cmd.run: [name: echo $PPID, umask: '0137', cwd: $ROOT, env: {WORD: odd}, stdin: unread]}
        again: {cmd.run: [name: echo $PPID $(umask) $(pwd) $WORD $(cat)]}
        fatal: {cmd.run: [name: kill -KILL $PPID]}
        last: {cmd.run: [name: echo $PPID]}
    ");
    let run = project.local(&["apply", "main"]).json().run();
    run.assert_failed("local", &["fatal"]).assert_comment("local", "fatal", "was killed");
    let said = |id| run.state("local", id)["changes"]["stdout"].as_str().unwrap().to_owned();
    assert_eq!(said("again"), said("first"));
    assert!(said("first").starts_with(&format!("{} ", said("odd"))));
    assert_ne!(said("last"), said("odd"));
    assert!(!std::path::Path::new("/proc").join(said("last")).exists());
}
