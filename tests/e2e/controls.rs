//! The controls of daily work.

use crate::support::{Lab, Project, local_hosts, repository, wait_until};

#[test]
fn follow_shows_output_by_host_while_the_command_runs() {
    let Some(lab) = Lab::up(2) else { return };
    let project = Project::new();
    let waits = "echo step $((20 + 1)); until test -e /root/go; do sleep 0.1; done; rm /root/go; printf end$((1 + 1)) >&2";
    project.state("main.sls", &format!("long:\n  cmd.run:\n    - name: {waits}\n"));
    for (command, state) in
        [(["apply", "main", "--follow"], ": long"), (["run", "--follow", waits], "")]
    {
        let run = project.on(&lab, &command).spawn();
        for host in ["h1", "h2"] {
            run.wait_for_output(&format!("{host}{state} | step 21"));
            lab.sh(host, "touch /root/go");
        }
        run.wait().assert_exit(0).assert_says(&format!("h2{state} | end2"));
    }
    lab.assert_clean();
}

#[test]
fn follow_masks_secrets_that_come_in_pieces_and_keeps_hidden_output_hidden() {
    let project = Project::new();
    project.write("age-recipients.txt", &project.saltmarsh(&["secret", "keygen"]).run().stdout);
    let secret = project.saltmarsh(&["secret", "encrypt"]).stdin("swordfish-one\nmarlin-two").run();
    project.common_pillar(&format!("key: {}", secret.stdout)).state(
        "main.sls",
        "
        key:
          file.managed: [{name: $ROOT/key}, {contents_pillar: key}]
        slowly:
          cmd.run:
            - name: echo shown$((1 + 1)); head -c 5 $ROOT/key; sleep 0.5; tail -c +6 $ROOT/key | head -c 9; sleep 0.5; tail -c +15 $ROOT/key
        quiet:
          cmd.run: [{name: 'echo hush$((1 + 1))'}, {hide_output: true}]
        ",
    );
    let run = project.local(&["apply", "main", "--follow"]).run();
    run.assert_exit(0).assert_says("| shown2").assert_never_says("hush2");
    run.assert_never_says("sword").assert_never_says("fish-one").assert_never_says("marlin");
}

#[test]
fn the_progress_line_shows_a_long_commands_last_line() {
    let project = Project::new();
    let command = "echo at $((6 * 7)); until test -e $ROOT/go; do sleep 0.1; done";
    project.state("main.sls", &format!("long:\n  cmd.run:\n    - name: {command}\n"));
    let run = project.local(&["apply", "main"]).in_terminal().spawn();
    run.wait_for_output("at 42");
    project.write("root/go", "");
    run.wait().assert_exit(0);
}

#[test]
fn verify_names_what_has_not_settled() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project.state("good.sls", "/root/motd:\n  file.managed: [{contents: hello}]\n");
    project.state("bad.sls", "include: [good]\nrestless:\n  cmd.run: [{name: 'true'}]\n");
    project.on(&lab, &["apply", "good", "--verify"]).run().assert_exit(0).assert_says("verified");
    let run = project.on(&lab, &["apply", "bad", "--verify"]).run();
    run.assert_exit(1)
        .assert_says("not settled after the apply: 1 state")
        .assert_says("h1: restless");

    project.on(&lab, &["plan", "bad", "-o", "plan.json"]).run().assert_exit(2);
    let saved = project.saltmarsh(&["apply", "--plan", "plan.json", "--verify"]);
    lab.on_controller(saved).run().assert_exit(1).assert_says("h1: restless");
    lab.assert_clean();
}

#[test]
fn run_calls_the_functions_that_change_hosts() {
    let Some(lab) = Lab::with_systemd(1) else { return };
    let project = Project::new();
    lab.write("h1", "/etc/systemd/system/app.service", "[Service]\nExecStart=/bin/sleep 600\n");
    lab.sh("h1", "systemctl daemon-reload && systemctl start app");
    let pid = || lab.sh("h1", "systemctl show -p MainPID app");
    let before = pid();
    project.on(&lab, &["run", "service.restart", "app"]).run().assert_exit(0);
    assert_ne!(pid(), before);
    let missing = project.on(&lab, &["run", "service.restart", "name=nothing"]).json().run();
    assert!(
        missing.assert_exit(1).json()["h1"]["error"].to_string().contains("nothing"),
        "{missing}"
    );
    project
        .on(&lab, &["run", "service.restart", "app", "now=1"])
        .run()
        .assert_exit(1)
        .assert_says("argument `now` is not supported");
    lab.assert_clean();
}

#[test]
fn fetch_brings_a_file_from_each_host() {
    let Some(lab) = Lab::up(3) else { return };
    let project = Project::new();
    lab.sh("h1", "head -c 3000000 /dev/zero | tr '\\0' '\\377' >/root/log");
    lab.sh("h2", ": >/root/log");
    let run = project.on(&lab, &["fetch", "/root/log", "logs"]).run();
    run.assert_exit(1).assert_says("h3: ");
    assert_eq!(std::fs::read(project.path("logs/h1/root/log")).unwrap(), vec![255; 3_000_000]);
    assert_eq!(project.read("logs/h2/root/log"), "");
    assert!(!project.path("logs/h3/root/log").exists());
    project.on(&lab, &["fetch", "/root/../etc/passwd", "logs"]).run().assert_exit(3);
    project.on(&lab, &["fetch", "/dev/zero", "logs"]).run().assert_exit(1);
    lab.assert_clean();
}

#[test]
fn wait_lock_waits_for_the_other_run_but_not_for_ever() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    let hold =
        "touch /root/held; until test -e /root/go; do sleep 0.1; done; echo first >>/root/log";
    project.state("hold.sls", &format!("hold:\n  cmd.run:\n    - name: {hold}\n"));
    project.state("main.sls", "next:\n  cmd.run: [{name: echo second >>/root/log}]\n");
    let holder = project.on(&lab, &["apply", "hold"]).spawn();
    wait_until("the lock is taken", || lab.exists("h1", "/root/held"));
    project
        .on(&lab, &["apply", "main", "--wait-lock", "1s"])
        .run()
        .assert_exit(4)
        .assert_says("locked");
    let waiter = project.on(&lab, &["apply", "main", "--wait-lock", "2m"]).spawn();
    waiter.wait_for_output("h1: waiting up to");
    lab.sh("h1", "touch /root/go");
    holder.wait().assert_exit(0);
    waiter.wait().assert_exit(0);
    assert_eq!(lab.read("h1", "/root/log"), "first\nsecond\n");
    lab.assert_clean();
}

#[test]
fn skip_unreachable_lets_mine_get_do_without_a_host_and_says_so() {
    let Some(lab) = Lab::up(2) else { return };
    let project = Project::new();
    let peers = "{{ salt['mine.get']('*', 'network.ip_addrs') | list | join(',') }}";
    project.state("main.sls", &format!("/root/peers:\n  file.managed:\n    - contents: {peers}\n"));
    lab.cut("h2");
    let apply =
        || project.on(&lab, &["apply", "main", "--target", "h1", "--connect-timeout", "3s"]);
    apply().run().assert_exit(4).assert_says("--skip-unreachable");
    apply().args(["--skip-unreachable"]).run().assert_exit(0).assert_says("mine.get leaves out h2");
    lab.heal("h2");
    assert_eq!(lab.read("h1", "/root/peers"), "h1\n");
}

const RELEASE: &str = "
    release:
      file.managed: [{name: $ROOT/release}, {contents: '2'}]
    migrate:
      cmd.run: [{name: test -e $ROOT/mended}, {onchanges: [release]}]
    ship:
      cmd.run: [{name: touch $ROOT/shipped}, {creates: $ROOT/shipped}, {require: [migrate]}]
";

#[test]
fn a_failed_reaction_is_warned_of_until_it_has_succeeded() {
    let project = local_hosts(&["a"]);
    project.state("main.sls", RELEASE).with_roots(&["apply", "main"]).run().assert_exit(1);
    for (command, exit) in [("plan", 2), ("apply", 0), ("apply", 0)] {
        let run = project.with_roots(&[command, "main"]).run();
        run.assert_exit(exit).assert_says("warning").assert_says("repeat_failed");
    }
    project.write("root/mended", "");
    let again = project.with_roots(&["apply", "main", "--repeat-failed"]).json().run();
    again.assert_exit(0).assert_changed("a", &["migrate"]);
    project.with_roots(&["apply", "main"]).run().assert_exit(0).assert_never_says("warning");
}

#[test]
fn with_the_setting_that_init_writes_a_failed_reaction_stays_due_and_blocks() {
    let project = Project::new();
    project.saltmarsh(&["init", "new"]).run().assert_exit(0);
    assert!(project.read("new/saltmarsh.yaml").contains("\nrepeat_failed: true\n"));
    project.write("saltmarsh.yaml", "repeat_failed: true\n").state("main.sls", RELEASE);
    for _ in 0..3 {
        project.local(&["apply", "main"]).run().assert_exit(1);
        assert!(!project.path("root/shipped").exists());
    }
    project.write("root/mended", "").local(&["apply", "main", "--verify"]).run().assert_exit(0);
    assert!(project.path("root/shipped").exists());
}

#[test]
fn a_journal_of_version_1_with_a_failed_state_opens() {
    let Some(lab) = Lab::up(1) else { return };
    let sample = std::fs::read_to_string(repository("tests/formats/journal-1-failed.json"));
    lab.sh("h1", "mkdir -m 700 /var/lib/saltmarsh");
    lab.write("h1", "/var/lib/saltmarsh/journal", &sample.unwrap());
    let project = Project::new();
    let migrate = "[{name: 'true'}, {onchanges: [release]}, {repeat_failed: true}]";
    project.state("main.sls", &format!("release: test.nop\nmigrate:\n  cmd.run: {migrate}\n"));
    for changed in [&["migrate"][..], &[]] {
        project
            .on(&lab, &["apply", "main"])
            .json()
            .run()
            .assert_exit(0)
            .assert_changed("h1", changed);
    }
}
