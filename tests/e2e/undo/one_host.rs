//! What an undo does on one host.

use super::{history_of, logged, remembered, run};
use crate::support::{Project, local_hosts, repository};

fn served() -> Project {
    let project = local_hosts(&["h"]);
    project.write("root/conf", "old\n").state(
        "main.sls",
        "
        conf:
          file.managed: [{name: $ROOT/conf}, {contents: new}]
        data:
          file.managed: [{name: $ROOT/data/first}, {contents: first}, {makedirs: true}]
        gate:
          cmd.run: [{name: 'false'}, {onlyif: test -e $ROOT/closed}]
        restart:
          cmd.run: [{name: cat $ROOT/conf >>$ROOT/log}, {onchanges: [conf]}, {require: [gate]}]
    ",
    );
    project
}

#[test]
fn a_run_is_planned_back_taken_back_and_made_again() {
    let project = served();
    run(&project, &["undo"]).assert_exit(3).assert_says("no targeted host remembers a run");
    run(&project, &["apply", "main"]).assert_exit(0);
    run(&project, &["apply", "main"]).assert_exit(0);
    assert_eq!((remembered(&project).len(), logged(&project)), (1, "new".into()));

    run(&project, &["undo", "--test"]).assert_exit(0).assert_says("root/data/first: remove");
    project.saltmarsh(&["undo", "--confirm"]).stdin("n\n").run().assert_exit(130);
    assert_eq!((project.read("root/conf"), logged(&project)), ("new\n".into(), "".into()));

    let undone = project.saltmarsh(&["undo", "--confirm"]).stdin("y\n").json().run();
    undone.assert_exit(0).assert_changed("h", &["data", "conf", "restart"]);
    undone.assert_says("restart cannot be taken back: run a command");
    assert_eq!(logged(&project), "old");
    assert!(!project.path("root/data").exists());
    let first = remembered(&project).pop().unwrap();
    project.saltmarsh(&["undo", &first]).json().run().assert_exit(0).assert_changed("h", &[]);

    run(&project, &["undo"]).assert_exit(0).assert_says(&format!("an undo of {first}"));
    assert_eq!(
        (project.read("root/data/first"), logged(&project)),
        ("first\n".into(), "new".into())
    );
    run(&project, &["runs", "list"]).assert_says(&format!("undo {first}"));
}

#[test]
fn what_others_have_made_since_is_neither_overwritten_nor_deleted() {
    let project = served();
    run(&project, &["apply", "main"]).assert_exit(0);
    project.write("root/conf", "by hand\n").write("root/data/second", "mine");
    for arguments in [&["undo"][..], &["undo", "--test"], &["undo", "--confirm"]] {
        run(&project, arguments).assert_exit(5).assert_says("root/conf");
    }
    assert_eq!(project.read("root/conf") + &project.read("root/data/first"), "by hand\nfirst\n");

    project.write("root/conf", "new\n");
    run(&project, &["undo"]).assert_exit(0).assert_says("root/data stays, as it holds files");
    assert_eq!(project.read("root/conf") + &project.read("root/data/second"), "old\nmine");
    assert!(!project.path("root/data/first").exists());
}

#[test]
fn a_watcher_that_paid_its_debt_in_a_later_run_reacts_once() {
    let project = served();
    project.write("root/closed", "");
    run(&project, &["apply", "main"]).assert_exit(1);
    std::fs::remove_file(project.path("root/closed")).unwrap();
    run(&project, &["apply", "main"]).assert_exit(0);
    assert_eq!(logged(&project), "new");
    let first = remembered(&project).pop().unwrap();
    for reactions in ["old", ""] {
        run(&project, &["undo", &first]).assert_exit(0);
        assert_eq!(logged(&project), reactions);
    }
}

#[test]
fn nothing_that_was_kept_is_shown_or_leaves_its_host() {
    let project = local_hosts(&["h", "other"]);
    project.write("root/key", "MARKER-old").write("root/unkept", "UNKEPT-old").state(
        "main.sls",
        "
        key:
          file.managed: [{name: $ROOT/key}, {contents: MARKER-new}]
        unkept:
          file.managed: [{name: $ROOT/unkept}, {contents: new}, {undoable: false}]
        {% for place in ['h', 'other'] %}
        login on {{ place }}:
          cmd.run:
            - name: echo MARKER-do
            - undo: echo MARKER-undo; echo MARKER-undo >&2; test -e $ROOT/open
            - delegate_to: {{ place }}
        {% endfor %}
    ",
    );
    run(&project, &["apply", "main", "--target", "h", "--keep-runs", "0"]).assert_exit(0);
    let quiet = |arguments: &[&str], exit| {
        let finished =
            project.saltmarsh(arguments).args(["--debug", "--follow", "-v"]).stdin("y\n").run();
        finished.assert_exit(exit).assert_never_says("MARKER");
        finished
    };
    quiet(&["undo", "--test"], 0).assert_says("(undoable: false)");
    quiet(&["undo", "--out", "json"], 1).assert_says("its command failed");
    quiet(&["undo", "--confirm"], 1);
    project.write("root/open", "");
    quiet(&["undo", "--out", "html"], 0);
    assert_eq!(project.read("root/key") + &project.read("root/unkept"), "MARKER-oldnew\n");
    quiet(&["undo"], 0);
    quiet(&["runs", "list", "--hosts", "--out", "json"], 0).assert_says("not_undoable");

    let search = |words: &str, folder: &str| {
        let grep = crate::support::Invocation::new("grep").args(["-rlE", words]);
        grep.args([project.path(folder)]).run().stdout.clone()
    };
    // The second of each pair is the first in base64.
    assert_eq!(search("MARKER|TUFSS0VS", "records/runs"), "");
    assert_ne!(search("TUFSS0VS", "records/hosts"), "");
    assert_eq!(search("UNKEPT|VU5LRVBU", "records"), "");
}

#[test]
fn a_file_that_is_too_large_is_marked_in_the_plan_and_named_by_the_undo() {
    let project = served();
    project.write_bytes("root/conf", &vec![0; 2 << 20]).write("saltmarsh.yaml", "history_size: 1");
    run(&project, &["plan", "main"]).assert_exit(2).assert_says("not undoable: ");
    run(&project, &["apply", "main"]).assert_exit(0).assert_says("too large to keep");
    run(&project, &["undo"]).assert_exit(0).assert_says("root/conf was too large to keep");
    assert_eq!(project.read("root/conf"), "new\n");
    assert!(!project.path("root/data").exists());
}

#[test]
fn bad_keywords_and_flags_are_refused() {
    let project = local_hosts(&["h"]);
    for (arguments, complaint) in [
        ("{undo: 'true'}, {undoable: false}", "exclude each other"),
        ("{undo: ' '}", "must be a command"),
        ("{undoable: perhaps}", "undoable"),
        ("{rollout: {group: g, on_failure: retry}}", "must be `undo` or `keep`"),
    ] {
        project.state("main.sls", &format!("x: {{test.nop: [{arguments}]}}"));
        run(&project, &["check", "main"]).assert_exit(3).assert_says(complaint);
    }
    project.state("main.sls", "x: undo.restore");
    run(&project, &["check", "main"]).assert_exit(3).assert_says("no state function");
    project.state("main.sls", "x: test.nop");
    for flag in ["--on-failure", "--lockout"] {
        let apply = run(&project, &["apply", "main", flag, "undo", "--history-runs", "0"]);
        apply.assert_exit(3).assert_says("needs a history");
    }
    run(&project, &["undo", "--on-failure", "undo"]).assert_exit(3);
    run(&project, &["undo", "../x"]).assert_exit(3).assert_says("remembers a run `../x`");
}

/// The sample's run replaced `conf`, made `data/first`, and set off a command that logs `conf`.
#[test]
fn a_history_of_version_1_is_undone() {
    use std::os::unix::fs::MetadataExt;
    let project = served();
    run(&project, &["apply", "main"]).assert_exit(0);
    let (history, own) = (history_of(&project, "h"), project.path("root").metadata().unwrap());
    std::fs::remove_dir_all(&history).unwrap();
    std::fs::create_dir_all(history.join("20270101-000000-000000000")).unwrap();
    for (path, mode) in [("conf", 0o644), ("data", 0o755), ("data/first", 0o644)] {
        let mode = std::os::unix::fs::PermissionsExt::from_mode(mode);
        std::fs::set_permissions(project.path("root").join(path), mode).unwrap();
    }
    let sample = std::fs::read_to_string(repository("tests/formats/history-1.jsonl")).unwrap();
    let sample = sample
        .replace("/srv/sample", project.path("root").to_str().unwrap())
        .replace(r#""uid":0,"gid":0"#, &format!(r#""uid":{},"gid":{}"#, own.uid(), own.gid()));
    let log = history.join("20270101-000000-000000000/log");

    std::fs::write(&log, sample.replacen(r#""version":1"#, r#""version":2"#, 1)).unwrap();
    run(&project, &["undo", "20270101-0000"]).assert_exit(4).assert_says("needs a newer saltmarsh");
    std::fs::write(&log, sample).unwrap();
    project
        .saltmarsh(&["undo", "20270101-0000"])
        .json()
        .run()
        .assert_exit(0)
        .assert_changed("h", &["data", "conf", "restart"]);
    assert_eq!(logged(&project), "new, old");
    assert!(!project.path("root/data").exists());
}
