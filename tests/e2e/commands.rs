//! `run`, `init` and `completions`, and sudo's password.

use crate::support::{Invocation, Lab, Project, Signal, local_hosts, wait_until};

#[test]
fn run_groups_equal_answers() {
    let Some(lab) = Lab::up(3) else { return };
    let project = Project::new();
    project.common_pillar("colour: green");
    let run = |words: &[&str]| project.on(&lab, &["run"]).args(words).run();

    let grouped = run(&["test $(hostname) != h2 && echo fine"]);
    assert_eq!(grouped.assert_exit(1).stdout, "h1, h3 (2 hosts)\n  fine\nh2\n  exit status 1\n");
    assert_eq!(
        run(&["--out", "json", "--", "uname", "-n"]).assert_exit(0).json()["h3"]["stdout"],
        "h3"
    );
    assert_eq!(run(&["pillar.get", "colour"]).stdout, "h1, h2, h3 (3 hosts)\n  green\n");
    assert_eq!(run(&["-t", "h1", "cmd.run", "pwd | rev", "cwd=/etc"]).stdout, "h1\n  cte/\n");
    run(&["--timeout", "0.5", "setsid sleep 7001 & sleep 7002"])
        .assert_exit(1)
        .assert_says("timed out after 500ms");
    run(&["--batch", "1", "touch /ran; false"]).assert_exit(1).assert_says("2 hosts not run");
    assert!(lab.exists("h1", "/ran") && !lab.exists("h2", "/ran"));
    assert_eq!(lab.sh("h1", "pgrep -fc 'sleep 700[12]' || true"), "0");

    lab.sh("h3", "echo >/root/.ssh/authorized_keys");
    run(&["test.ping"])
        .assert_exit(4)
        .assert_says("h1, h2 (2 hosts)\n  True")
        .assert_says("h3: unreachable");
    lab.assert_clean();
}

#[test]
fn an_interrupted_run_shows_the_answers_of_earlier_batches() {
    let project = local_hosts(&["a", "b", "c"]);
    project.write_executable(
        "work",
        "
        #!/bin/sh
        if test -e $ROOT/first; then touch $ROOT/second; exec sleep 600; fi
        touch $ROOT/first; echo finished
    ",
    );
    let running = project.saltmarsh(&["run", "--batch", "1"]).args([project.path("work")]).spawn();
    wait_until("the second host has started", || project.path("root/second").exists());
    running.signal(Signal::INT);
    let run = running.wait();
    run.assert_exit(130).assert_says("no answer from 2 hosts");
    assert_eq!(run.stdout, "a\n  finished\n");
}

#[test]
fn run_gives_the_line_of_cmd_retcode_to_a_shell() {
    let run = Project::new().local(&["run", "cmd.retcode", "true && exit 7"]).run();
    assert_eq!(run.assert_exit(0).stdout, "local\n  7\n");
}

#[test]
fn init_writes_a_project_that_works_and_overwrites_nothing() {
    let project = Project::new();
    project.saltmarsh(&["init", "site"]).run().assert_exit(0);
    let inside =
        |arguments: &[&str]| project.saltmarsh(arguments).in_folder(&project.path("site")).run();
    inside(&["check"]).assert_exit(0).assert_says("0 errors, 0 warnings");
    let path = format!(r#"{{"hello": {{"path": {:?}}}}}"#, project.path("root/hello"));
    inside(&["apply", "highstate", "--local", "--pillar", &path]).assert_exit(0);
    assert!(project.read("root/hello").starts_with("Hello from local"));

    project.write("site/roster", "mine:\n");
    inside(&["init"]).assert_exit(3).assert_says("already exists");
    assert_eq!(project.read("site/roster"), "mine:\n");
}

#[test]
fn bash_completes_commands_and_flags() {
    let script =
        Project::new().saltmarsh(&["completions", "bash"]).run().assert_exit(0).stdout.clone();
    let ask = "COMP_WORDS=(saltmarsh apply --con); COMP_CWORD=2; _saltmarsh saltmarsh --con apply; echo \"${COMPREPLY[@]}\"";
    Invocation::new("bash")
        .stdin(format!("{script}\n{ask}"))
        .run()
        .assert_exit(0)
        .assert_says("--confirm");
}

#[test]
fn a_sudo_password_is_asked_for_or_comes_from_a_secret() {
    let Some(lab) = Lab::up(1) else { return };
    let password = "pa ss'$word";
    lab.exec("h1", &["chpasswd"]).stdin(format!("admin:{password}\n")).run().assert_exit(0);
    lab.sh("h1", "echo 'admin ALL=(ALL) ALL' >/etc/sudoers.d/admin");
    let project = Project::new();
    project.write("roster", &lab.roster_entry("h1", "h1", "admin", "sudo: true"));
    let whoami = |flags: &[&str]| project.on(&lab, &["run", "id -un; ps -eo args"]).args(flags);

    whoami(&[]).run().assert_exit(4).assert_says("--ask-sudo-password");
    whoami(&["-K"]).stdin("wrong\n").run().assert_exit(4).assert_says("sudo refused the password");
    let asked = whoami(&["-K"]).stdin(format!("{password}\n")).run();
    asked.assert_exit(0).assert_says("h1\n  root\n").assert_never_says("********");

    project.saltmarsh(&["secret", "keygen"]).run().assert_exit(0);
    let secret = project.saltmarsh(&["secret", "encrypt"]).stdin(password).run().stdout.clone();
    project.write("saltmarsh.yaml", &format!("sudo_password: {secret}"));
    whoami(&[]).run().assert_exit(0).assert_says("h1\n  root\n");
    lab.assert_clean();
}
