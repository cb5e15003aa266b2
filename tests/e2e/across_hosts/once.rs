//! `run_once`.

use crate::support::{Lab, Project, local_hosts};

const DEPLOY: &str = "
    release:
      file.managed: [{name: '$ROOT/{{ grains.id }}'}, {contents: '{{ pillar.get(\"release\", 1) }}'}]
    migrate:
      cmd.run:
        - name: sleep 0.3 && test ! -e $ROOT/broken && echo migrate {{ grains.id }} >>$ROOT/log
        - run_once: true
        - repeat_failed: true
        - onchanges: [release]
    restart:
      cmd.run: [{name: 'echo restart >>$ROOT/log'}, {onchanges: [migrate]}]
    serve:
      test.nop: [{require: [migrate]}]
";

#[test]
fn the_first_target_runs_it_and_the_others_wait_and_react() {
    let project = local_hosts(&["a", "b", "c"]);
    project.state("main.sls", DEPLOY);
    let plan = project.with_roots(&["plan", "main", "-o", "plan.json"]).run();
    plan.assert_exit(2).assert_says("run once, by a");
    let run = project.saltmarsh(&["apply", "--plan", "plan.json"]).json().run();
    run.assert_exit(0).assert_changed("c", &["release", "migrate", "restart"]);
    assert_eq!(project.read("root/log"), "migrate a\nrestart\nrestart\nrestart\n");
    project.with_roots(&["plan", "main"]).run().assert_exit(0);

    project.write("root/log", "");
    let others = ["apply", "main", "--target", "L@b,c", "--pillar", r#"{"release": 2}"#];
    project.with_roots(&others).run().assert_exit(0);
    assert_eq!(project.read("root/log"), "migrate b\nrestart\nrestart\n");
}

#[test]
fn its_failure_holds_every_host_back_until_it_succeeds() {
    let project = local_hosts(&["a", "b"]);
    project.state("main.sls", DEPLOY).write("root/broken", "");
    for _ in 0..2 {
        let run = project.with_roots(&["apply", "main"]).json().run();
        assert_eq!(run.assert_exit(1).state("b", "serve")["result"], false, "{run}");
    }
    std::fs::remove_file(project.path("root/broken")).unwrap();
    project.with_roots(&["apply", "main"]).run().assert_exit(0);
    assert_eq!(project.read("root/log"), "migrate a\nrestart\nrestart\n");
}

#[test]
fn each_of_its_names_runs_once_and_a_prereq_on_it_is_refused() {
    let project = local_hosts(&["a", "b"]);
    let once = "seed:\n  cmd.run:\n    - names: [echo 1 >>$ROOT/log, echo 2 >>$ROOT/log]\n    - run_once: true\n";
    project.state("main.sls", once).with_roots(&["apply", "main"]).run().assert_exit(0);
    assert_eq!(project.read("root/log"), "1\n2\n");
    project.state(
        "main.sls",
        &format!("{once}stop:\n  cmd.run: [{{name: 'true'}}, {{prereq: [seed]}}]\n"),
    );
    project.with_roots(&["apply", "main"]).run().assert_exit(3).assert_says("which runs once");
}

#[test]
fn the_next_host_stands_in_for_one_that_is_down() {
    let Some(lab) = Lab::up(3) else { return };
    let project = Project::new();
    project.state("main.sls", "seed:\n  cmd.run: [{name: touch /root/seeded}, {run_once: true}]\n");
    lab.cut("h1");
    let run = project.on(&lab, &["apply", "main", "--connect-timeout", "3s"]).json().run();
    run.assert_exit(4).assert_comment("h3", "seed", "run once, by h2");
    lab.heal("h1");
    assert_eq!(
        ["h1", "h2", "h3"].map(|host| lab.exists(host, "/root/seeded")),
        [false, true, false]
    );
    lab.assert_clean();
}
