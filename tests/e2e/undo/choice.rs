//! Which run a plain `undo` takes back.

use super::{history_of, logged, remembered, run};
use crate::support::{Project, local_hosts};

fn versioned(hosts: &[&str]) -> Project {
    let project = local_hosts(hosts);
    project.state(
        "main.sls",
        "
        conf:
          file.managed: [{name: '$ROOT/{{ grains.id }}'}, {contents: 'v{{ pillar.v }}'}]
        once:
          cmd.run: [{name: 'true'}, {run_once: true}, {onchanges: [conf]}]
    ",
    );
    project
}

fn apply(project: &Project, version: u32, more: &[&str]) {
    let pillar = format!(r#"{{"v": {version}}}"#);
    project.saltmarsh(&["apply", "main", "--pillar", &pillar]).args(more).run().assert_exit(0);
}

fn versions(project: &Project) -> String {
    (project.read("root/a") + &project.read("root/b")).replace('\n', "")
}

#[test]
fn it_is_the_last_that_changed_the_targets_whoever_made_it() {
    let project = versioned(&["a", "b"]);
    apply(&project, 1, &[]);
    apply(&project, 2, &[]);
    apply(&project, 3, &["--target", "b"]);
    apply(&project, 2, &["--target", "a"]);
    // Another admin has no record of them, and a tree that does not render.
    std::fs::remove_dir_all(project.path("records/runs")).unwrap();
    project.common_pillar("{{ broken").state("main.sls", "{{ broken");
    run(&project, &["runs", "list", "--hosts"]).assert_exit(0).assert_says("states on a, b");
    run(&project, &["undo"]).assert_exit(0).assert_never_says("remember");
    assert_eq!(versions(&project), "v2v2");
    run(&project, &["undo", "--target", "a"]).assert_exit(0);
    assert_eq!(versions(&project), "v1v2");
    run(&project, &["undo"]).assert_exit(0).assert_says("going on with the undo");
    assert_eq!(versions(&project), "v1v1");
}

#[test]
fn an_undo_that_failed_is_resumed_and_not_reversed() {
    let project = local_hosts(&["a"]);
    project.state(
        "main.sls",
        "
        {% for id, test in [('one', 'true'), ('two', 'test -e $ROOT/open'), ('three', 'true')] %}
        {{ id }}:
          cmd.run:
            - name: echo {{ id }} >>$ROOT/log
            - undo: {{ test }} && echo not {{ id }} >>$ROOT/log
        {% endfor %}
    ",
    );
    run(&project, &["apply", "main"]).assert_exit(0);
    assert_eq!(logged(&project), "one, two, three");
    run(&project, &["undo"]).assert_exit(1);
    assert_eq!(logged(&project), "not three");
    std::fs::remove_dir_all(project.path("records/runs")).unwrap();
    project.write("root/open", "");
    run(&project, &["undo"]).assert_exit(0).assert_says("going on with the undo");
    assert_eq!(logged(&project), "not two, not one");
}

#[test]
fn a_step_that_can_never_succeed_is_skipped_by_name() {
    let project = local_hosts(&["a"]);
    project.state(
        "main.sls",
        "
        $ROOT/conf: file.managed
        migrate:
          cmd.run: [{name: 'false'}, {onchanges: [$ROOT/last]}]
        $ROOT/last: file.managed
    ",
    );
    let applied = run(&project, &["apply", "main", "--on-failure", "undo"]);
    applied.assert_exit(1).assert_says("not every failed host has gone back");
    run(&project, &["undo", "--skip", "migrat"]).assert_exit(3).assert_says("matches no state");
    assert!(project.path("root/conf").exists());
    run(&project, &["undo", "--skip", "migr*"]).assert_exit(0).assert_says("migrate is skipped");
    assert!(!project.path("root/conf").exists());
}

#[test]
fn an_earlier_run_is_not_taken_for_one_that_the_hosts_do_not_remember() {
    let project = versioned(&["a", "b"]);
    apply(&project, 1, &[]);
    apply(&project, 2, &["--history-runs", "0"]);
    run(&project, &["undo"]).assert_exit(3).assert_says("is in the history of no host");

    apply(&project, 3, &[]);
    let last = remembered(&project).remove(0);
    std::fs::remove_dir_all(history_of(&project, "b").join(last)).unwrap();
    run(&project, &["undo"]).assert_exit(0).assert_says("which does not remember it");
    assert_eq!(versions(&project), "v2v3");
}
