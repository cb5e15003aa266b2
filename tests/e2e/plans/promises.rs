//! Where a plan is strict, where it carries a caveat, and where it foresees a refusal.

use std::process::Command;

use crate::support::{Finished, Lab, Project};

fn plan(project: &Project, sls: &str) -> Finished {
    project.state("main.sls", sls).local(&["plan", "main", "-o", "plan"]).json().run()
}

fn apply(project: &Project) -> Finished {
    project.saltmarsh(&["apply", "--plan", "plan"]).json().run()
}

fn caveat(plan: &Finished, id: &str) -> String {
    plan.state("local", id)["caveat"].as_str().unwrap_or_default().to_owned()
}

const CREATIONS: [&str; 4] = [
    "file.directory: [name: $ROOT/data, clean: true]",
    "file.recurse: [name: $ROOT/data, source: 'salt://tree', clean: true]",
    "file.managed: [name: $ROOT/data/db, contents: new, makedirs: true]",
    "file.symlink: [name: $ROOT/data, target: elsewhere, force: true]",
];

#[test]
fn a_creation_does_not_become_a_loss_after_a_command() {
    for state in CREATIONS {
        let project = Project::new();
        project.write("root/old/db", "precious\n").state("tree/file", "");
        project.write("script", "mv $ROOT/old $ROOT/data");
        let planned = plan(&project, &format!("sh $ROOT/../script: cmd.run\nnew: {{{state}}}"));
        assert_eq!(caveat(planned.assert_exit(2), "new"), "");
        apply(&project).assert_exit(5);
        assert_eq!(project.read("root/data/db"), "precious\n", "{state}");
    }
}

#[test]
fn a_command_that_names_the_path_earns_a_caveat_and_the_plan_applies() {
    for state in CREATIONS {
        let project = Project::new();
        project.write("root/old/db", "precious\n").state("tree/file", "");
        let sls = format!("move: {{cmd.run: [name: mv $ROOT/old $ROOT/data]}}\nnew: {{{state}}}");
        let expected = "known after move: what that leaves there may be replaced or removed";
        assert_eq!(caveat(&plan(&project, &sls), "new"), expected);
        apply(&project).assert_exit(0);
    }
}

#[test]
fn a_plan_applies_in_an_unchanged_world() {
    let table = [
        (
            "flag: {file.managed: [name: $ROOT/flag]}
             base: {file.managed: [name: $ROOT/file, contents: new, onlyif: test -e $ROOT/flag]}
             last: {file.append: [name: $ROOT/file, text: more]}",
            "known after base",
            "new\nmore\n",
        ),
        (
            "clear: {cmd.run: [name: sh $ROOT/../clear]}
             last: {cmd.run: [name: echo built >$ROOT/file, creates: $ROOT/file]}",
            "its guard is checked again after clear",
            "built\n",
        ),
        (
            "install: {cmd.run: [name: sh $ROOT/../install]}
             last: {file.managed: [name: $ROOT/conf, contents: ours, require: [install]]}",
            "known after install",
            "old\n",
        ),
        ("last: {file.managed: [name: $ROOT/file, contents: new, backup: minion]}", "", "new\n"),
        (
            "one: {file.append: [name: $ROOT/file, text: one, parallel: true]}
             two: {file.append: [name: $ROOT/file, text: two, parallel: true]}
             last: {file.append: [name: $ROOT/file, text: one, parallel: true]}",
            "",
            "old\none\ntwo\n",
        ),
    ];
    for (sls, expected, contents) in table {
        let project = Project::new();
        project.write("root/file", "old\n").write("clear", "rm $ROOT/file");
        project.write("install", "echo shipped >$ROOT/conf");
        let sls = Vec::from_iter(sls.lines().map(str::trim)).join("\n");
        let said = caveat(&plan(&project, &sls), "last");
        assert!(
            said.starts_with(expected) && said.is_empty() == expected.is_empty(),
            "{sls}: {said}"
        );
        apply(&project).assert_exit(0);
        assert_eq!(project.read("root/file"), contents);
    }
}

#[test]
fn a_state_that_built_on_a_failed_one_fails_and_is_not_stale() {
    let project = Project::new();
    plan(
        &project,
        "
        gate: {file.managed: [name: $ROOT/gate, check_cmd: 'false']}
        first: {file.append: [name: $ROOT/file, text: one, require: [gate]]}
        second: {file.append: [name: $ROOT/file, text: two]}
        other: {file.touch: [name: $ROOT/other]}
        ",
    );
    let applied = apply(&project);
    applied.assert_exit(1).assert_comment("local", "second", "the plan counted on first");
    assert!(project.path("root/other").exists() && !project.path("root/file").exists());
}

#[test]
fn a_link_that_a_blocked_state_leaves_is_no_drift() {
    let project = Project::new();
    project.write("root/elsewhere", "kept");
    std::os::unix::fs::symlink("elsewhere", project.path("root/link")).unwrap();
    plan(
        &project,
        "
        gate: {file.managed: [name: $ROOT/gate, check_cmd: 'false']}
        unlink: {file.absent: [name: $ROOT/link, require: [gate]]}
        create: {file.managed: [name: $ROOT/link, contents: new]}
        ",
    );
    apply(&project).assert_exit(1).assert_comment("local", "create", "the plan counted on unlink");
    assert_eq!(project.read("root/elsewhere"), "kept");
}

#[test]
fn a_failure_is_not_certain_for_a_state_that_may_not_run() {
    let project = Project::new();
    project.write("root/file", "");
    plan(
        &project,
        "
        first: {file.touch: [name: $ROOT/mark]}
        guarded: {file.directory: [name: $ROOT/file, unless: test -e $ROOT/mark]}
        cause: {cmd.run: [name: 'true', unless: test -e $ROOT/mark]}
        triggered: {file.directory: [name: $ROOT/file, onchanges: [cause]]}
        ",
    );
    apply(&project).assert_exit(0).assert_comment("local", "guarded", "unless condition is true");
}

#[test]
fn a_parallel_state_looks_before_a_later_one_changes_its_file() {
    let project = Project::new();
    project.write("root/file", "");
    plan(
        &project,
        "
        slow: {file.managed: [name: $ROOT/file, replace: false, onlyif: sleep 1, parallel: true]}
        quick: {file.absent: [name: $ROOT/file, parallel: true]}
        ",
    );
    apply(&project).assert_exit(0).assert_changed("local", &["quick"]);
}

#[test]
fn what_an_archive_overwrites_is_shown_and_held() {
    for (edited, code, expected) in
        [(None, 0, "shipped\n"), (Some("conf"), 5, "hotfix\n"), (Some("new"), 5, "hotfix\n")]
    {
        let project = Project::new();
        for member in ["conf", "new", "last"] {
            project.write(&format!("app/{member}"), "shipped\n");
        }
        let mut tar = Command::new("tar");
        assert!(
            tar.args(["cf", "states/a.tar", "app"])
                .current_dir(project.path(""))
                .status()
                .unwrap()
                .success()
        );
        project.write("root/app/conf", "old\n");
        let sls = "unpack: {archive.extracted: [name: $ROOT, source: 'salt://a.tar']}";
        let planned = plan(&project, sls).state("local", "unpack");
        assert_eq!(planned["changes"]["overwritten"], serde_json::json!(["app/conf"]));
        project.saltmarsh(&["show", "plan", "plan"]).run().assert_says("1 destructive");
        let path = format!("root/app/{}", edited.unwrap_or("conf"));
        edited.map(|_| project.write(&path, "hotfix\n"));
        project.saltmarsh(&["apply", "--plan", "plan"]).run().assert_exit(code);
        assert_eq!(project.read(&path), expected);
    }
}

#[test]
fn drift_between_two_actions_or_two_attempts_is_caught() {
    let states = [
        // The file's own check_cmd is an action that comes before the write.
        "file.managed: [name: $ROOT/file, contents: new, check_cmd: sh $ROOT/../edit]",
        "file.append: [name: $ROOT/file, text: new, check_cmd: sh $ROOT/../edit && false, \
         retry: {attempts: 2, interval: 0}]",
    ];
    for state in states {
        let project = Project::new();
        project.write("root/file", "old\n").write("edit", "echo by hand >$ROOT/file");
        plan(&project, &format!("one: {{{state}}}")).assert_exit(2);
        apply(&project).assert_exit(5).assert_comment("local", "one", "has changed since the plan");
        assert_eq!(project.read("root/file"), "by hand\n");
    }
}

#[test]
fn a_plan_applies_after_a_new_home_a_moved_one_and_a_purged_package() {
    let Some(lab) = Lab::up(1) else { return };
    lab.sh(
        "h1",
        "useradd -m old
        mkdir -p /tmp/d/DEBIAN /tmp/d/etc/app; touch /tmp/d/etc/app/shipped
        printf 'Package: app\\nVersion: 1\\nArchitecture: all\\n' >/tmp/d/DEBIAN/control
        dpkg-deb -b /tmp/d /tmp/app.deb; dpkg -i /tmp/app.deb; touch /etc/app/ours",
    );
    let project = Project::new();
    project.state(
        "main.sls",
        "
        new: user.present
        old: {user.present: [home: /srv/old, persist_home: true]}
        /home/new/.bashrc: {file.append: [text: umask 077]}
        /srv/old/.bashrc: {file.append: [text: umask 077]}
        app: pkg.purged
        /etc/app: file.absent
        ",
    );
    let planned = project.on(&lab, &["plan", "main", "-o", "plan"]).json().run();
    for (id, caveat) in
        [("/home/new/.bashrc", false), ("/srv/old/.bashrc", false), ("/etc/app", true)]
    {
        assert_eq!(planned.state("h1", id)["caveat"].is_string(), caveat, "{planned}");
    }
    lab.on_controller(project.saltmarsh(&["apply", "--plan", "plan"])).run().assert_exit(0);
    project.on(&lab, &["plan", "main"]).run().assert_exit(0);
}

#[test]
fn a_plan_foresees_what_the_kernel_will_refuse() {
    let Some(lab) = Lab::up(1) else { return };
    lab.sh(
        "h1",
        "mkdir /t && mount -t tmpfs none /t && mkdir -p /t/ro /t/tree/mounted /t/locked
        mount -t tmpfs -o ro none /t/ro && mount -t tmpfs none /t/tree/mounted
        echo old | tee /t/fixed /t/log && chattr +i /t/fixed /t/locked && chattr +a /t/log",
    );
    let project = Project::new();
    let refused = [
        ("/t/fixed", "{file.managed: [contents: new]}", "immutable"),
        ("/t/log", "{file.append: [text: new]}", "append-only"),
        ("/t/locked/new", "file.touch", "immutable"),
        ("/t/ro/new", "file.directory", "read-only"),
        ("/t/tree", "file.absent", "mounted there"),
    ];
    project.state(
        "main.sls",
        &String::from_iter(refused.map(|(id, state, _)| format!("{id}: {state}\n"))),
    );
    let planned = project.on(&lab, &["plan", "main", "-o", "plan"]).json().run();
    let applied = lab.on_controller(project.saltmarsh(&["apply", "--plan", "plan"])).json().run();
    for run in [planned, applied] {
        run.assert_exit(1).assert_failed("h1", &refused.map(|(id, ..)| id));
        refused.iter().for_each(|(id, _, why)| _ = run.assert_comment("h1", id, why));
    }
    project
        .on(&lab, &["apply", "main"])
        .json()
        .run()
        .assert_failed("h1", &refused.map(|(id, ..)| id));

    project.state(
        "main.sls",
        "chattr -i /t/fixed: cmd.run\n/t/fixed: {file.managed: [contents: new]}",
    );
    project
        .on(&lab, &["plan", "main", "-o", "plan"])
        .run()
        .assert_exit(2)
        .assert_says("known after");
    lab.on_controller(project.saltmarsh(&["apply", "--plan", "plan"])).run().assert_exit(0);
    assert_eq!(lab.read("h1", "/t/fixed"), "new\n");
}
