//! A state that fails, is retried or times out still reports what it did, and is reacted to.

use crate::support::{Lab, Project, Signal, wait_until};

const WATCHERS: &str = "
watcher: {cmd.wait: [name: 'true', watch: [first]]}
follower: {cmd.run: [name: 'true', onchanges: [first]]}
";

/// Checks that both watchers still owe their reaction, once.
fn assert_due(run: impl Fn(&str) -> crate::support::Finished, host: &str) {
    let sls = format!("first: test.nop{WATCHERS}");
    run(&sls).assert_exit(0).assert_changed(host, &["watcher", "follower"]);
    run(&sls).assert_changed(host, &[]);
}

#[test]
fn a_state_that_fails_at_its_second_file_reports_the_first() {
    let Some(lab) = Lab::up(1) else { return };
    lab.sh("h1", "mkdir -p /srv/conf/sub && mount -t tmpfs -o ro none /srv/conf/sub");
    let project = Project::new();
    project.state("conf/a.conf", "new").state("conf/sub/z.conf", "new");
    let run = |sls: &str| project.state("main.sls", sls).on(&lab, &["apply", "main"]).json().run();
    let recurse =
        format!("first: {{file.recurse: [name: /srv/conf, source: 'salt://conf']}}{WATCHERS}");
    let failed = run(&recurse).assert_exit(1).state("h1", "first");
    assert_eq!(failed["changes"], serde_json::json!({"file /srv/conf/a.conf": "write"}));
    assert_due(run, "h1");

    // This time its only action fails, and changes nothing.
    run(&recurse).assert_exit(1).assert_changed("h1", &[]);
    run(&format!("first: test.nop{WATCHERS}")).assert_changed("h1", &[]);
}

#[test]
fn a_call_that_fails_or_a_command_that_times_out_leaves_its_debts() {
    let states = [
        "module.run: [file.touch: [name: $ROOT/touched], cmd.run_all: [cmd: 'false']]",
        "cmd.run: [name: sleep 60, timeout: 1]",
    ];
    for state in states {
        let project = Project::new();
        let run = |sls: &str| project.state("main.sls", sls).local(&["apply", "main"]).json().run();
        run(&format!("first: {{{state}}}{WATCHERS}"))
            .assert_exit(1)
            .assert_changed("local", &["first"]);
        assert_due(run, "local");
    }
}

#[test]
fn a_change_of_two_attempts_ago_is_still_a_change() {
    let project = Project::new();
    project.write("root/file", "").write("third", "echo >>$0.count; test $(wc -l <$0.count) = 3");
    let first = "first: {file.append: [name: $ROOT/file, text: new, check_cmd: sh $ROOT/../third, \
        retry: {attempts: 3, interval: 0}]}";
    let applied = project
        .state("main.sls", &format!("{first}{WATCHERS}"))
        .local(&["apply", "main"])
        .json()
        .run();
    applied.assert_exit(0).assert_changed("local", &["first", "watcher", "follower"]);
}

#[test]
fn a_parallel_state_that_changes_nothing_does_not_void_the_debt_to_another() {
    let project = Project::new();
    project
        .write("slow", "touch $ROOT/began; until test -e $ROOT/second; do sleep 0.05; done; false");
    let run = |sls: &str| {
        let watcher = "watcher: {cmd.wait: [name: 'true', watch: [first, second]]}";
        project
            .state("main.sls", &format!("{sls}\n{watcher}"))
            .local(&["apply", "main"])
            .json()
            .run()
    };
    run("first: {file.managed: [name: $ROOT/first, contents: a, check_cmd: sh $ROOT/../slow, parallel: true]}\n\
         pause: {wait.file: [name: $ROOT/began]}\n\
         second: {file.managed: [name: $ROOT/second]}")
    .assert_changed("local", &["second"]);
    run("first: test.nop\nsecond: test.nop").assert_changed("local", &["watcher"]);
}

#[test]
fn a_debt_survives_edits_to_the_names_of_its_watcher() {
    let (a, b, c) = ("echo a", "echo b", "echo c");
    for (before, after) in
        [(vec![a], vec![a, b]), (vec![a, b], vec![b]), (vec![a, b], vec![c, "true"])]
    {
        let project = Project::new();
        let run = |gate: &str, names: &[&str]| {
            let sls = format!(
                "$ROOT/conf: file.managed\ngate: test.{gate}_without_changes\n\
                 restart: {{cmd.wait: [names: {names:?}, watch: [$ROOT/conf], require: [gate]]}}"
            );
            project.state("main.sls", &sls).local(&["apply", "main"]).json().run().changed("local")
        };
        assert_eq!(run("fail", &before).len(), 1);
        assert_eq!(run("succeed", &after), vec!["restart"; after.len()]);
        assert_eq!(run("succeed", &after), [""; 0]);
    }
}

#[test]
fn the_journal_holds_no_secret() {
    let project = Project::new();
    let sample = |name| crate::support::repository("tests/formats").join(name);
    project
        .common_pillar("")
        .write_bytes("pillar/common.sls", &std::fs::read(sample("secret-1.sls")).unwrap());
    let run = |program: &str| {
        let sls = format!(
            "conf {{{{ pillar.token }}}}: {{file.managed: [name: $ROOT/conf]}}\n\
             login {{{{ pillar.token }}}}: {{cmd.wait: [name: '{program}', watch: [$ROOT/conf]]}}"
        );
        let apply = project.state("main.sls", &sls).local(&["apply", "main"]);
        apply.env("SALTMARSH_IDENTITY", sample("secret-1.identity")).json().run()
    };
    run("false").assert_exit(1);
    let mut files = walkdir::WalkDir::new(project.path("records")).into_iter().map(Result::unwrap);
    let journal =
        std::fs::read_to_string(files.find(|it| it.file_name() == "journal").unwrap().path())
            .unwrap();
    assert!(journal.contains("conf ") && !journal.contains("sample"), "{journal}");
    run("true").assert_exit(0).assert_says("still due");
}

#[test]
fn the_next_run_removes_the_script_of_a_killed_runner() {
    let project = Project::new();
    project.state("script", "#!/bin/sh\ntouch $ROOT/started; exec sleep 60\n");
    project.state("main.sls", "salt://script: cmd.script").state("other.sls", "nothing: test.nop");
    let running = project.local(&["apply", "main"]).spawn();
    wait_until("the script runs", || project.path("root/started").exists());
    let mut locks = walkdir::WalkDir::new(project.path("records")).into_iter().map(Result::unwrap);
    let lock = locks.find(|it| it.file_name() == "lock").unwrap().into_path();
    let holds_lock = |process: &std::fs::DirEntry| {
        let mut open = std::fs::read_dir(process.path().join("fd")).into_iter().flatten().flatten();
        open.any(|file| file.path().read_link().is_ok_and(|path| path == lock))
    };
    let runner = std::fs::read_dir("/proc").unwrap().flatten().find(holds_lock).unwrap();
    let runner =
        rustix::process::Pid::from_raw(runner.file_name().to_str().unwrap().parse().unwrap());
    rustix::process::kill_process(runner.unwrap(), Signal::KILL).unwrap();
    running.wait();
    assert_eq!(project.path("tmp").read_dir().unwrap().count(), 1);
    project.local(&["apply", "other"]).run().assert_exit(0);
    assert_eq!(project.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn a_follower_on_another_host_is_owed_the_change_of_a_state_that_timed_out() {
    let project = crate::support::local_hosts(&["source", "web"]);
    let run = |first: &str| {
        let follower =
            "follower: {cmd.run: [name: 'true', onchanges: [{id: first, hosts: source}]]}";
        let sls = format!(
            "{{% if grains.id == 'source' %}}\nfirst: {first}\n{{% else %}}\n{follower}\n{{% endif %}}"
        );
        project.state("main.sls", &sls).with_roots(&["apply", "main"]).json().run()
    };
    for _ in 0..2 {
        run("{cmd.run: [name: sleep 60, timeout: 1]}").assert_exit(1).assert_changed("web", &[]);
    }
    run("test.nop").assert_exit(0).assert_changed("web", &["follower"]);
    run("test.nop").assert_changed("web", &[]);
}
