//! `delegate_to`.

use crate::support::{Lab, Project, local_hosts, wait_until};

#[test]
fn it_runs_on_a_host_outside_the_target_in_this_hosts_order_and_rollout() {
    let Some(lab) = Lab::up(3) else { return };
    let project = Project::new();
    project.state("line.jinja", "{{ grains.id }} joined\n").state(
        "main.sls",
        "
        drain:
          cmd.run:
            - name: echo drain {{ grains.id }} >>/root/log
            - delegate_to: h1
            - rollout: {group: web, batch: 1}
            - prereq: [release]
        release:
          file.managed: [{name: /root/release}, {contents: new}, {rollout: {group: web}}]
        rejoin:
          cmd.run:
            - name: echo rejoin {{ grains.id }} >>/root/log
            - delegate_to: h1
            - rollout: {group: web}
            - onchanges: [release]
        card:
          file.managed:
            - name: /root/{{ grains.id }}.card
            - source: salt://line.jinja
            - template: jinja
            - delegate_to: h1
        ",
    );
    let plan = project.on(&lab, &["plan", "main", "--target", "L@h2,h3", "-o", "plan.json"]);
    plan.run().assert_exit(2).assert_says("on h1");
    assert!(!lab.exists("h1", "/root/log") && !lab.exists("h1", "/root/h2.card"));
    lab.on_controller(project.saltmarsh(&["apply", "--plan", "plan.json"])).run().assert_exit(0);
    assert_eq!(lab.read("h1", "/root/log"), "drain h2\nrejoin h2\ndrain h3\nrejoin h3\n");
    assert_eq!(lab.read("h1", "/root/h3.card"), "h3 joined\n");
    assert!(!lab.exists("h1", "/root/release") && !lab.exists("h2", "/root/log"));
    project.on(&lab, &["plan", "main", "--target", "L@h2,h3"]).run().assert_exit(0);
    lab.assert_clean();
}

#[test]
fn a_delegate_that_is_down_blocks_the_state_and_what_needs_it() {
    let Some(lab) = Lab::up(2) else { return };
    let project = Project::new();
    project.state(
        "main.sls",
        "
        drain:
          cmd.run: [{name: 'true'}, {delegate_to: h1}]
        deploy:
          cmd.run: [{name: touch /root/deployed}, {require: [drain]}]
        ",
    );
    lab.cut("h1");
    let run = project
        .on(&lab, &["apply", "main", "--target", "h2", "--connect-timeout", "3s"])
        .json()
        .run();
    lab.heal("h1");
    run.assert_exit(4).assert_comment("h2", "drain", "on h1");
    assert!(!lab.exists("h2", "/root/deployed"));
}

#[test]
fn it_needs_the_delegates_lock() {
    let project = local_hosts(&["lb", "web"]);
    let hold = "hold:\n  cmd.run: [{name: 'touch $ROOT/held; until test -e $ROOT/go; do sleep 0.1; done'}]\n";
    project.state("hold.sls", hold);
    project
        .state("main.sls", "visit:\n  cmd.run: [{name: touch $ROOT/visited}, {delegate_to: lb}]\n");
    let holder = project.with_roots(&["apply", "hold", "--target", "lb"]).spawn();
    wait_until("the lock is taken", || project.path("root/held").exists());
    project
        .with_roots(&["apply", "main", "--target", "web"])
        .run()
        .assert_exit(4)
        .assert_says("locked");
    assert!(!project.path("root/visited").exists());

    let waiter =
        project.with_roots(&["apply", "main", "--target", "web", "--wait-lock", "1m"]).spawn();
    waiter.wait_for_output("lb: waiting up to");
    project.write("root/go", "");
    holder.wait().assert_exit(0);
    waiter.wait().assert_exit(0);
    assert!(project.path("root/visited").exists());
}

#[test]
fn many_hosts_edit_one_file_of_a_target_and_keep_to_their_plan() {
    let project = local_hosts(&["a", "b", "c", "d"]);
    project.write("root/members", "").state(
        "main.sls",
        "member:\n  file.append: [{name: $ROOT/members}, {text: '{{ grains.id }}'}, {delegate_to: a}]\n",
    );
    project
        .with_roots(&["apply", "main", "--confirm", "--target", "not a"])
        .stdin("y\n")
        .run()
        .assert_exit(0);
    assert_eq!(project.read("root/members"), "b\nc\nd\n");
    project.with_roots(&["apply", "main", "--verify"]).run().assert_exit(0);
    assert_eq!(project.read("root/members"), "b\nc\nd\na\n");
}

#[test]
fn guards_retries_timeouts_and_watches_hold_on_the_delegate() {
    let project = local_hosts(&["lb", "web"]);
    project.state(
        "main.sls",
        "
        guarded:
          cmd.run: [{name: 'false'}, {unless: 'true'}, {delegate_to: lb}]
        second-try:
          cmd.run:
            - name: test -e $ROOT/tried || ! touch $ROOT/tried
            - retry: {attempts: 2, interval: 0}
            - delegate_to: lb
        watcher:
          cmd.wait: [{name: 'true'}, {watch: [second-try]}, {delegate_to: lb}]
        idle:
          cmd.wait: [{name: 'false'}, {watch: [guarded]}, {delegate_to: lb}]
        hangs:
          cmd.run: [{name: sleep 600}, {timeout: 1s}, {delegate_to: lb}]
        ",
    );
    let run = project.with_roots(&["apply", "main", "--target", "web"]).json().run();
    run.assert_exit(1).assert_failed("web", &["hangs"]).assert_comment("web", "hangs", "timed out");
    assert_eq!(run.changed("web")[..2], ["second-try", "watcher"], "{run}");
}

#[test]
fn a_delegate_that_is_not_in_the_inventory_is_an_error_with_its_line() {
    let project = local_hosts(&["lb", "web"]);
    project.state(
        "main.sls",
        "visit:\n  cmd.run:\n    - name: touch $ROOT/ran\n    - delegate_to: lbb\n",
    );
    project
        .with_roots(&["apply", "main"])
        .run()
        .assert_exit(1)
        .assert_says("main.sls:4")
        .assert_says("lbb");
    assert!(!project.path("root/ran").exists());
}

#[test]
fn both_keywords_hold_in_a_partial_run_and_in_the_stages_of_an_orchestration() {
    let project = local_hosts(&["lb", "web1", "web2"]);
    project.state(
        "main.sls",
        "
        other:
          cmd.run: [{name: echo other >>$ROOT/log}]
        seed:
          cmd.run: [{name: 'echo seed {{ grains.id }} >>$ROOT/log'}, {run_once: true}]
        join:
          file.append:
            - name: $ROOT/log
            - text: join {{ grains.id }}
            - delegate_to: lb
            - require: [seed]
        ",
    );
    project
        .with_roots(&["apply", "main", "--target", "web*", "--only", "join"])
        .run()
        .assert_exit(0);
    assert_eq!(project.read("root/log"), "seed web1\njoin web1\njoin web2\n");

    project.write("root/log", "").state(
        "stages.sls",
        "
        second:
          salt.state: [{tgt: web2}, {sls: main}]
        both:
          salt.state: [{tgt: 'web*'}, {sls: main}, {require: [second]}]
        ",
    );
    project.with_roots(&["apply", "--orchestrate", "stages"]).run().assert_exit(0);
    let both = "other\nother\nseed web1\njoin web1\n";
    let sorted = |log: &str| {
        let mut lines = Vec::from_iter(log.lines().map(str::to_owned));
        lines.sort();
        lines
    };
    assert_eq!(
        sorted(&project.read("root/log")),
        sorted(&format!("other\nseed web2\njoin web2\n{both}"))
    );
}
