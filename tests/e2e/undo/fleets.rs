//! An undo across hosts: rollouts, delegates and watchers.

use super::{logged, run};
use crate::support::{Project, local_hosts};

/// Each web host lists itself in one file on `lb`.
pub fn rolling(rollout: &str) -> Project {
    let project = local_hosts(&["lb", "w1", "w2", "w3"]);
    project.write("root/pool", "top\n").state(
        "main.sls",
        &"
        {% set id = grains.id %}
        {% if id != 'lb' %}
        before:
          file.managed: [{name: '$ROOT/{{ id }}.before'}]
        leave:
          cmd.run:
            - name: echo {{ id }} out >>$ROOT/log
            - undo: echo {{ id }} in >>$ROOT/log
            - delegate_to: lb
            - rollout: ROLLOUT
        conf:
          file.managed: [{name: '$ROOT/{{ id }}'}, {contents: new}, {rollout: {group: g}}]
        listed:
          file.append: [{name: $ROOT/pool}, {text: '{{ id }}'}, {delegate_to: lb}, {rollout: {group: g}}]
        restart:
          cmd.run:
            - name: echo {{ id }} $(cat $ROOT/{{ id }}) >>$ROOT/log
            - onchanges: [conf]
            - rollout: {group: g}
        healthy:
          test.{{ 'fail_without_changes' if pillar.get('bad') == id else 'nop' }}: [{rollout: {group: g}}]
        rejoin:
          cmd.run:
            - name: echo {{ id }} in >>$ROOT/log
            - undo: echo {{ id }} out >>$ROOT/log
            - delegate_to: lb
            - require: [healthy]
            - rollout: {group: g}
        {% endif %}
    "
        .replace("ROLLOUT", rollout),
    );
    for host in ["w1", "w2", "w3"] {
        project.write(&format!("root/{host}"), "old\n");
    }
    project
}

#[test]
fn hosts_go_back_through_their_rollout_and_their_delegate() {
    let project = rolling("{group: g}");
    run(&project, &["apply", "main"]).assert_exit(0);
    assert_eq!(project.read("root/pool"), "top\nw1\nw2\nw3\n");
    logged(&project);
    // That would take w2's line along.
    run(&project, &["undo", "--target", "L@w1,w3"]).assert_exit(5).assert_says("root/pool on lb");
    run(&project, &["undo", "--target", "lb"]).assert_exit(0).assert_says("is a state of w1");
    assert_eq!(logged(&project), "");

    project.saltmarsh(&["undo", "--target", "w*", "--confirm"]).stdin("y\n").run().assert_exit(0);
    assert_eq!(
        logged(&project),
        "w3 out, w3 old, w3 in, w2 out, w2 old, w2 in, w1 out, w1 old, w1 in"
    );
    assert_eq!(project.read("root/pool"), "top\n");
    run(&project, &["undo"]).assert_exit(0);
    assert_eq!(
        logged(&project),
        "w3 out, w3 new, w3 in, w2 out, w2 new, w2 in, w1 out, w1 new, w1 in"
    );
    assert_eq!(project.read("root/pool"), "top\nw1\nw2\nw3\n");
}

#[test]
fn a_host_stays_if_its_delegate_cannot_take_part() {
    let project = rolling("{group: g}");
    run(&project, &["apply", "main", "--target", "w1"]).assert_exit(0);
    let folder = super::history_of(&project, "lb").join(&super::remembered(&project)[0]);
    let log = std::fs::read_to_string(folder.join("log")).unwrap();
    std::fs::write(folder.join("log"), log + "damage\n").unwrap();
    run(&project, &["undo", "--target", "w1"]).assert_exit(4).assert_says("ran on lb");
    assert_eq!(project.read("root/w1"), "new\n");
}

fn watched() -> Project {
    let project = local_hosts(&["db", "web"]);
    project.write("root/db", "old\n").write("root/web", "old\n").state(
        "main.sls",
        "
        conf:
          file.managed: [{name: '$ROOT/{{ grains.id }}'}, {contents: new}]
        {% if grains.id == 'db' %}
        slow:
          cmd.run: [{name: 'true'}, {undo: sleep 0.3}]
        {% else %}
        restart:
          cmd.run:
            - name: echo $(cat $ROOT/db $ROOT/web) >>$ROOT/log
            - onchanges: [conf, {file: conf, hosts: db}]
        {% endif %}
    ",
    );
    project
}

#[test]
fn a_watcher_reacts_once_after_the_other_host_is_back() {
    for flags in [&[][..], &["--batch", "1"]] {
        let project = watched();
        project.saltmarsh(&["apply", "main"]).args(flags).run().assert_exit(0);
        let undone = run(&project, &["undo"]);
        undone.assert_exit(0);
        assert_eq!(logged(&project), "new new, old old");
        assert_eq!(undone.says("--batch"), !flags.is_empty(), "{}", undone.stdout);
    }
}

#[test]
fn a_host_that_has_changed_stays_and_the_others_go_back() {
    let project = watched();
    run(&project, &["apply", "main"]).assert_exit(0);
    run(&project, &["undo", "--test", "--target", "db"]).assert_says("does not react");
    project.write("root/db", "by hand\n");
    project.saltmarsh(&["undo"]).json().run().assert_exit(5).assert_changed("db", &[]);
    assert_eq!(logged(&project), "new new, by hand old");
}
