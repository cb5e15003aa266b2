use crate::support::{Lab, Project, local_hosts, wait_until};

const TOP: &str = "
    base:
      'h1': [db]
      'h[23]': [web]
";
const DB: &str = "
    prepare:
      cmd.run:
        - name: until test -e /go; do sleep 0.05; done; test -s /go
        - unless: test -s /go
    database:
      file.managed:
        - name: /database
        - contents: {{ pillar.get('schema', 'one') }}
        - require: [prepare]
";
const WEB: &str = "
    app:
      file.managed:
        - name: /app
        - contents: up
        - require:
          - file: database
            hosts: h1
    announce:
      test.succeed_without_changes:
        - require: [app]
    unrelated:
      file.managed:
        - name: /unrelated
        - contents: x
";

fn db_and_web() -> Project {
    let project = Project::new();
    project.state("top.sls", TOP).state("db.sls", DB).state("web.sls", WEB);
    project
}

#[test]
fn hosts_wait_for_each_other_and_a_failure_blocks_only_its_dependents() {
    let Some(lab) = Lab::up(3) else { return };
    let project = db_and_web();
    let running = project.on(&lab, &["apply", "highstate"]).spawn();
    running.wait_for_output("h2: app: waiting on h1 for file: database on h1");
    assert!(!lab.exists("h2", "/app"));

    lab.sh("h1", "touch /go");
    let failed = running.wait();
    failed
        .assert_exit(1)
        .assert_says("h1: prepare failed")
        .assert_says("blocked 5 states on 3 hosts");
    failed.assert_says("prepare on h1 → database on h1 → app on h2 → announce on h2");
    assert!(!lab.exists("h3", "/app") && lab.exists("h3", "/unrelated"));

    lab.sh("h1", "echo yes >/go");
    project
        .on(&lab, &["apply", "highstate"])
        .json()
        .run()
        .assert_exit(0)
        .assert_changed("h3", &["app"]);
    lab.assert_clean();
}

#[test]
fn a_host_outside_the_target_is_observed_and_never_changed() {
    let Some(lab) = Lab::up(2) else { return };
    let project = db_and_web();
    lab.sh("h1", "echo yes >/go");
    let only_web = project.on(&lab, &["apply", "web", "--target", "h2"]).json();

    let unmet = only_web.run();
    unmet.assert_exit(1).assert_comment(
        "h2",
        "app",
        "database does not hold on h1, which is outside the target",
    );
    assert_eq!(unmet.json().as_object().unwrap().len(), 1);
    assert!(!lab.exists("h1", "/database"));

    lab.write("h1", "/database", "one\n");
    only_web.run().assert_exit(0).assert_changed("h2", &["app"]);

    lab.cut("h1");
    let unreachable = only_web.args(["--connect-timeout", "1"]).run();
    unreachable.assert_exit(4).assert_failed("h2", &["app", "announce"]);
}

#[test]
fn need_counts_the_hosts() {
    let project = local_hosts(&["db1", "db2", "db3", "web"]);
    project.state(
        "main.sls",
        "
        {% if grains.id != 'web' %}
        member: test.{{ 'fail' if grains.id == 'db2' else 'succeed' }}_without_changes
        {% else %}
        {% for need in ['all', 'any', 'majority', 2, 3] %}
        needs-{{ need }}:
          test.nop:
            - require:
              - {test: member, hosts: 'db*', need: {{ need }} }
        {% endfor %}
        {% endif %}
    ",
    );
    let run = project.with_roots(&["apply", "main"]).json().run();
    run.assert_exit(1).assert_failed("web", &["needs-all", "needs-3"]);
    run.assert_comment(
        "web",
        "needs-all",
        "must hold on 3 of 3 hosts, but member did not succeed on db2",
    );
}

#[test]
fn need_any_does_not_wait_for_the_slowest() {
    let project = local_hosts(&["fast", "slow", "web"]);
    project.state(
        "main.sls",
        "
        {% if grains.id == 'web' %}
        $ROOT/served:
          file.touch:
            - require:
              - {wait: member, hosts: 'L@fast,slow', need: any}
        {% else %}
        member:
          wait.file:
            - name: $ROOT/{{ 'served' if grains.id == 'slow' }}
            - interval: 0.05
        {% endif %}
    ",
    );
    project.with_roots(&["apply", "main"]).run().assert_exit(0);
}

#[test]
fn watch_onchanges_onfail_and_the_in_forms_cross_hosts() {
    let project = local_hosts(&["a1", "a2", "b"]);
    project.state(
        "main.sls",
        "
        {% if grains.id != 'b' %}
        config:
          file.managed:
            - name: $ROOT/{{ grains.id }}
            - contents: {{ pillar[grains.id] }}
            - onchanges_in:
              - {cmd: pushed, hosts: b}
        probe: test.{{ 'fail' if pillar[grains.id] == 'bad' else 'succeed' }}_without_changes
        {% else %}
        pushed:
          cmd.run: [{name: 'true'}]
        watcher:
          cmd.wait: [{name: 'true'}, {watch: [{file: config, hosts: 'a*'}]}]
        on-any:
          cmd.run: [{name: 'true'}, {onchanges: [{file: config, hosts: 'a*'}]}]
        on-all:
          cmd.run: [{name: 'true'}, {onchanges: [{file: config, hosts: 'a*', need: all}]}]
        rescue:
          cmd.run: [{name: 'true'}, {onfail: [{test: probe, hosts: 'a*'}]}]
        {% endif %}
    ",
    );
    let apply =
        |pillar: &str| project.with_roots(&["apply", "main", "--pillar", pillar]).json().run();
    apply(r#"{"a1": 1, "a2": 1}"#).assert_changed("b", &["pushed", "watcher", "on-any", "on-all"]);
    apply(r#"{"a1": 1, "a2": 1}"#).assert_exit(0).assert_changed("b", &[]);
    apply(r#"{"a1": 1, "a2": "bad"}"#)
        .assert_changed("b", &["pushed", "watcher", "on-any", "rescue"]);
}

#[test]
fn hosts_that_need_each_others_later_states_do_not_deadlock() {
    let project = local_hosts(&["a", "b"]);
    project.state(
        "main.sls",
        "
        first:
          test.nop:
            - require:
              - {test: second, hosts: 'not {{ grains.id }}'}
        second: test.nop
    ",
    );
    let run = project.with_roots(&["apply", "main"]).json().run();
    assert_eq!(run.assert_exit(0).states("a").len() + run.states("b").len(), 4);
}

#[test]
fn parallel_states_run_side_by_side_and_are_waited_for() {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        background:
          cmd.run:
            - name: until test -e $ROOT/go; do sleep 0.05; done; touch $ROOT/done
            - parallel: true
        $ROOT/beside: file.touch
        after:
          cmd.run:
            - name: test -e $ROOT/done
            - require: [background]
    ",
    );
    let running = project.local(&["apply", "main"]).spawn();
    wait_until("the next state has run", || project.path("root/beside").exists());
    project.write("root/go", "");
    running.wait().assert_exit(0);
}

#[test]
fn a_live_screen_shows_which_host_waits_on_which() {
    let project = local_hosts(&["db", "web"]);
    project.state(
        "main.sls",
        "
        {% if grains.id == 'db' %}
        ready:
          wait.file: [{name: $ROOT/go}, {interval: 0.05}]
        {% else %}
        app:
          test.nop: [{require: [{wait: ready, hosts: db}]}]
        {% endif %}
    ",
    );
    let running = project.with_roots(&["apply", "main"]).env("NO_COLOR", "1").in_terminal().spawn();
    running.wait_for_output("0/1  app  waiting on db for wait: ready on db");
    project.write("root/go", "");
    running.wait().assert_exit(0);
}
