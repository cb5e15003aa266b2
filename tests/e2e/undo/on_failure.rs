//! Hosts that go back by themselves.

use super::fleets::rolling;
use super::{logged, run};

const BAD: [&str; 2] = ["--pillar", r#"{"bad": "w2"}"#];
const STORY: &str = "w1 out, w1 new, w1 in, w2 out, w2 new, w2 old, w2 in";

#[test]
fn a_failed_host_goes_back_to_before_its_section_and_the_rollout_stops() {
    let project = rolling("{group: g, on_failure: undo, max_fail: 1}");
    let applied = project.saltmarsh(&["apply", "main"]).args(BAD).json().run();
    applied.assert_exit(1).assert_says("taking back w2").assert_says("in spite of `max_fail`");
    assert_eq!(applied.state("w2", "conf")["result"], true);
    assert_eq!(logged(&project), STORY);
    assert_eq!(project.read("root/pool"), "top\nw1\n");
    assert!(project.path("root/w2.before").exists());

    run(&project, &["undo"]).assert_exit(0);
    assert_eq!(logged(&project), "w1 out, w1 old, w1 in");
    assert_eq!(project.read("root/pool"), "top\n");
    assert!(!project.path("root/w2.before").exists());
}

#[test]
fn the_flag_takes_back_the_whole_run_also_from_a_plan() {
    for is_saved in [true, false] {
        let project = rolling("{group: g}");
        // The plan must not foresee the failure.
        let states = project.read("states/main.sls").replace(
            "test.{{ 'fail_without_changes' if pillar.get('bad') == id else 'nop' }}: [",
            "cmd.run: [{name: 'test {{ id }} != w2'}, ",
        );
        project.state("main.sls", &states);
        let applied = if is_saved {
            run(&project, &["plan", "main", "--on-failure", "undo", "-o", "plan"]).assert_exit(2);
            run(&project, &["apply", "--plan", "plan"])
        } else {
            project
                .saltmarsh(&["apply", "main", "--on-failure", "undo", "--confirm"])
                .stdin("y\n")
                .run()
        };
        applied.assert_exit(1).assert_says("taking back w2");
        assert_eq!(logged(&project), STORY);
        let made = ["w1", "w2", "w3"].map(|it| project.path(&format!("root/{it}.before")).exists());
        assert_eq!(made, [true, false, false]);
    }
}

#[test]
fn nothing_goes_back_unless_it_is_asked_for() {
    let project = rolling("{group: g, on_failure: keep}");
    project
        .saltmarsh(&["apply", "main"])
        .args(BAD)
        .run()
        .assert_exit(1)
        .assert_never_says("taking back");
    assert_eq!(project.read("root/w2"), "new\n");
}
